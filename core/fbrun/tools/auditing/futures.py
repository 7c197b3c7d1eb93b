"""The same panel with another future."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats
from fbrun.base.ledger import Ledger
from fbrun.data.panels.panel import Panel
from fbrun.data.table import Table


def scrambled(panel: Panel, date: pd.Timestamp, predictors: Sequence[str]) -> Panel:
    """The panel with noise in place of each predictor, given forecast and outcome that was not public by `date`."""
    rows = panel.unfiltered
    table = panel.table.select(rows.row.to_numpy())
    outcome = table.find(panel.outcome_column)
    columns = {table.find(name) for name in (*predictors, *panel.given, panel.outcome_column)}
    if panel.dataset.horizon_column:
        columns.discard(table.find(panel.dataset.horizon_column))
    for column in columns:
        if not table.is_numeric(column) or column in map(table.find, panel.dataset.categories):
            labels = table.text(column)
            table.set_column(
                column,
                labels.where(rows.origin.to_numpy() <= date, "later " + labels.iloc[::-1].set_axis(labels.index)),
            )
            continue
        values = table.numbers(column)
        public_at = rows.known_at if column == outcome else rows.origin
        table.overwrite(column, np.where(public_at <= date, values, _noise(values)))
    return _rebuilt(
        panel, table, lambda records: records.value.where(records.vintage <= date, _noise(records.value.to_numpy()))
    )


def truncated(panel: Panel, date: pd.Timestamp) -> Panel:
    """The panel as its data stood at `date`."""
    rows = panel.unfiltered[panel.unfiltered.origin <= date]
    table = panel.table.select(rows.row.to_numpy())
    table.overwrite(panel.outcome_column, np.where(rows.known_at <= date, rows.value, np.nan))
    return _rebuilt(panel, table, lambda records: records.value.where(records.vintage <= date))


def _noise(values: Floats) -> Floats:
    """Equal values get equal noise, so that authors still agree about an outcome."""
    codes, distinct = pd.factorize(values)
    size = np.abs(distinct).max(initial=0) or 1
    noise = np.random.default_rng(0).uniform(-size, 3 * size, len(distinct))
    return np.asarray(np.append(noise, np.nan)[codes])  # a missing value has the code -1, and so stays missing


def _rebuilt(panel: Panel, table: Table, changed: Callable[[pd.DataFrame], pd.Series]) -> Panel:
    """`changed` gives other values for the records of any vintages."""
    # The table already has its derived columns. What was inferred from the whole is held fixed.
    fixed: dict[str, object] = {
        "lag": panel.lag,
        "derive": {},
        "discard": (),
        "forecaster_column": None,
    }
    if panel.vintages is not None:
        records = panel.vintages.records
        vintages = panel.vintages.with_records(records.assign(value=changed(records)))
        fixed |= {"outturns": vintages, "vintage": None, "growth": None}
    rebuilt = type(panel)(table, panel.dataset.model_copy(update=fixed), Ledger(), panel.names, panel.dating)
    rebuilt.choose_as(panel)
    return rebuilt
