"""Signals: formulas over what was known at the origin, in which a forecaster's name stands for its forecast."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats
from fbrun.base.errors import InputError
from fbrun.base.messages import suggest
from fbrun.data.formulas.formula import Formula, NeedsCalendar, names_in
from fbrun.data.panels.columns import VARIABLES
from fbrun.data.panels.panel import KEY, Panel
from fbrun.data.table import Table


@dataclass(frozen=True)
class Signal:
    text: str
    formula: str
    columns: tuple[str, ...]  # or roles
    variables: tuple[str, ...]
    forecasters: Mapping[str, str]  # by the name as it was written

    @classmethod
    def of(cls, text: str, panel: Panel, models: Collection[str]) -> "Signal":
        """Settle what each name in the text stands for, among the variables, the columns and these `models`."""
        formula = f"`{text}`" if text in models or text in panel.given else text  # such a name may hold a hyphen
        given = {panel.table.find(name): name for name in panel.given}
        columns, variables, forecasters = [], [], {}
        for name in names_in(formula):
            if name in VARIABLES:
                variables.append(name)
            elif panel.table.has(name) and panel.table.find(name) in given:
                forecasters[name] = given[panel.table.find(name)]
            elif panel.has(name) and name in models:
                raise InputError(
                    f"In the signal '{text}', {name} could be the column or the forecaster. For the column, --derive a "
                    f'copy. For the forecaster, give it another name in the registry: use = "{name}".'
                )
            elif panel.has(name):
                panel.numbers(name)  # refuses text, and what was not known at the origin
                columns.append(name)
            elif name in models:
                forecasters[name] = name
            else:
                hint = suggest(name, [*panel.table.distinct_columns, *VARIABLES, *models])
                raise InputError(f"{panel.table.name} has no column '{name}', and no forecaster has that name. {hint}")
        signal = cls(text, formula, tuple(columns), tuple(variables), forecasters)
        signal._evaluated({name: np.ones(1) for name in (*columns, *variables, *forecasters)}, 1)  # before any training
        return signal

    @property
    def needs_errors(self) -> bool:
        """Whether only a sample's rows have what it takes."""
        return bool(set(self.variables) - {"forecast"})

    def at(self, rows: pd.DataFrame, panel: Panel, own: str, forecasts: Callable[[str], pd.DataFrame]) -> Floats:
        """Its value in each row, in the data's own units. `own` names the forecaster that is being tested."""
        values = {name: panel.numbers(name)[rows.row] for name in self.columns}
        forecasters = dict(self.forecasters)
        for name in self.variables:
            if name == "forecast":
                forecasters[name] = own
            else:
                values[name] = (rows[name] * rows.get("divisor", 1.0)).to_numpy()
        for name, forecaster in forecasters.items():
            values[name] = _matched(rows, forecasts(forecaster), has_authors=bool(panel.dataset.author))
        return self._evaluated(values, len(rows))

    def _evaluated(self, values: Mapping[str, Floats], count: int) -> Floats:
        table = Table.of(pd.DataFrame(values, pd.RangeIndex(count)), f"the signal '{self.text}'")
        try:
            result = Formula(self.formula, table).values
        except NeedsCalendar:
            raise InputError(
                f"The signal '{self.text}' looks back, which only --derive can do. Derive that part as a column."
            ) from None
        return np.where(np.isfinite(result), result, np.nan)


def _matched(rows: pd.DataFrame, made: pd.DataFrame, has_authors: bool) -> Floats:
    """For each row, the forecast with its entity, origin and target, which is therefore on its share basis.

    Of several authors' forecasts, a row with an author takes that author's, and a model's row takes their mean.
    """
    key = KEY
    if has_authors and made.author.max() >= 0:
        if rows.author.max() >= 0:
            key = [*KEY, "author"]
        else:
            made = made.groupby(KEY).forecast.mean().reset_index()
    return rows[key].merge(made[[*key, "forecast"]], how="left", on=key).forecast.to_numpy(np.float64)
