"""The run's account of itself: every row lost, and every assumption made."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass
class Ledger:
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """What looks wrong, but may be real."""
    objections: list[str] = field(default_factory=list)
    """What would change the answer. `check` lists them, and a run stops at them."""
    _steps: list[tuple[str, str, int, int]] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def object(self, text: str) -> None:
        if text not in self.objections:
            self.objections.append(text)

    def start(self, stage: str, what: str, rows: int) -> None:
        self._steps.append((stage, what, 0, rows))

    def lose(self, stage: str, reason: str, lost: int, left: int) -> None:
        if lost:
            self._steps.append((stage, reason, int(lost), int(left)))

    def keep(self, rows: pd.DataFrame, wanted: pd.Series, stage: str, reason: str) -> pd.DataFrame:
        """The wanted rows. The others are counted under `reason`."""
        kept = rows if wanted.all() else rows[wanted]
        self.lose(stage, reason, len(rows) - len(kept), len(kept))
        return kept

    def attrition(self) -> pd.DataFrame:
        stages = list(dict.fromkeys(step[0] for step in self._steps))
        steps = sorted(dict.fromkeys(self._steps), key=lambda step: stages.index(step[0]))
        return pd.DataFrame(steps, columns=["stage", "step", "lost", "left"])
