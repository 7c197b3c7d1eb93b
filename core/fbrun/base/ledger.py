"""The run's account of itself: every row lost, and every assumption made."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from fbrun.base.selecting import rows_at


class _Step(NamedTuple):
    stage: str
    step: str
    lost: int
    left: int


@dataclass
class Ledger:
    """A run's record of the rows that it lost and the assumptions that it made, for the report.

    A source has it as `inputs.ledger`, and any other plugin as `panel.ledger`. Rows are counted in stages. A stage is
    a label, such as a file's name: `start` opens it, and `keep` or `lose` adds each step. A repeated sentence or step
    is reported once.

    Attributes
    ----------
    notes : list of str
        What was assumed or done.
    warnings : list of str
        What looks wrong, but may be real.
    objections : list of str
        Problems in the data that would change the answer. `fbrun check` lists them, and a run stops at them.
    """

    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)
    _steps: list[_Step] = field(default_factory=list)

    def note(self, text: str) -> None:
        """Add a sentence, `text`, on something that was assumed or done."""
        if text not in self.notes:
            self.notes.append(text)

    def warn(self, text: str) -> None:
        """Add a sentence, `text`, on something that looks wrong but may be real."""
        if text not in self.warnings:
            self.warnings.append(text)

    def object(self, text: str) -> None:
        """Add a sentence, `text`, on a problem in the data that would change the answer. Name the fix in it."""
        if text not in self.objections:
            self.objections.append(text)

    def start(self, stage: str, what: str, rows: int) -> None:
        """Open a stage with its first count of rows.

        Parameters
        ----------
        stage : str
            The stage's label, such as a file's name.
        what : str
            What is counted, such as "rows read".
        rows : int
            How many there are.
        """
        self._steps.append(_Step(stage, what, lost=0, left=rows))

    def lose(self, stage: str, reason: str, lost: int, left: int) -> None:
        """Count rows that were dropped. Nothing is recorded if none were.

        Parameters
        ----------
        stage : str
            The label that was given to `start`.
        reason : str
            Why they were dropped, such as "no price".
        lost, left : int
            How many were dropped, and how many remain.
        """
        if lost:
            self._steps.append(_Step(stage, reason, lost=int(lost), left=int(left)))

    def keep(self, rows: pd.DataFrame, wanted: pd.Series, stage: str, reason: str) -> pd.DataFrame:
        """Select some rows, and count the others as lost.

        Parameters
        ----------
        rows : DataFrame
        wanted : Series of bool
            True for each row to keep.
        stage : str
            The label that was given to `start`.
        reason : str
            Why the others are dropped, such as "no price".

        Returns
        -------
        DataFrame
            The wanted rows.
        """
        positions = pd.Series(np.arange(len(rows)), rows.index)[wanted]
        kept = rows_at(rows, positions.to_numpy())
        self.lose(stage, reason, lost=len(rows) - len(kept), left=len(kept))
        return kept

    def attrition(self) -> pd.DataFrame:
        """The count of rows at every step.

        Returns
        -------
        DataFrame
            A line for each step, grouped by stage, with the columns `stage`, `step`, `lost` and `left`.
        """
        stages = list(dict.fromkeys(step.stage for step in self._steps))
        steps = sorted(dict.fromkeys(self._steps), key=lambda step: stages.index(step.stage))
        return pd.DataFrame(steps, columns=["stage", "step", "lost", "left"])
