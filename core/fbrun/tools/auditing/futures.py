"""The same panel with another future."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fbrun.base.arrays import Floats
from fbrun.base.ledger import Ledger
from fbrun.data.panels.panel import Panel
from fbrun.data.table import Table


def scrambled(panel: Panel, date: pd.Timestamp, predictors: Sequence[str]) -> Panel:
    """With noise in place of each predictor, given forecast and outcome that was not public by `date`."""
    rows = panel.unfiltered
    table = panel.table.select(rows.row.to_numpy())
    outcome, horizon = (name and table.find(name) for name in (panel.outcome_column, panel.dataset.horizon_column))
    for name in {table.find(name) for name in (*predictors, *panel.given, panel.outcome_column)} - {horizon}:
        values = table.numbers(name)
        table.overwrite(
            name, np.where((rows.known_at if name == outcome else rows.origin) <= date, values, _noise(values))
        )
    return _rebuilt(panel, table)


def truncated(panel: Panel, date: pd.Timestamp) -> Panel:
    """As the data stood at `date`."""
    rows = panel.unfiltered[panel.unfiltered.origin <= date]
    table = panel.table.select(rows.row.to_numpy())
    table.overwrite(panel.outcome_column, np.where(rows.known_at <= date, rows.value, np.nan))
    return _rebuilt(panel, table)


def _noise(values: Floats) -> Floats:
    """Equal values get equal noise, so that authors still agree about an outcome."""
    codes, distinct = pd.factorize(values)
    size = np.abs(distinct).max(initial=0) or 1
    return np.asarray(np.append(np.random.default_rng(0).uniform(-size, 3 * size, len(distinct)), np.nan)[codes])


def _rebuilt(panel: Panel, table: Table) -> Panel:
    # The table already has its derived columns. What was inferred from the whole is held fixed.
    predictors = None if panel.dataset.predictors is None else panel.predictors
    fixed: dict[str, object] = {"frequency": panel.frequency, "predictors": predictors, "derive": {}, "discard": ()}
    fixed["dated"] = panel.dated
    return type(panel)(table, panel.dataset.model_copy(update=fixed), Ledger(), panel.names)
