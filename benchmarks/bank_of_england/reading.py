"""The Bank's two files, as arguments for `fbrun.run`. Nothing here comes from forecast_evaluation."""

from pathlib import Path

import pandas as pd

from cases import BANK, MODELS, K


def arguments(folder: Path, variable: str) -> dict:
    """Growth over four quarters, in percent, always within one vintage."""
    forecasts, outturns = (
        pd.read_parquet(folder / f"{name}.parquet", filters=[("variable", "==", variable)])
        for name in ("forecasts", "outturns")
    )
    key = ["vintage_date", "date"]
    history = outturns.set_index(key).value
    paths = forecasts.pivot(index=key, columns="source", values="value")[[BANK, *MODELS]]
    table = paths.apply(lambda path: growth(path.dropna().combine_first(history)).reindex(path.dropna().index))
    releases = growth(history).dropna().sort_index().reset_index()
    releases = releases[releases.vintage_date <= releases.date + pd.offsets.QuarterEnd(K + 1)].groupby("date").last()
    table = table.join(releases.set_axis(["published", "actual"], axis=1), on="date").reset_index()
    table["horizon"] = table.date.dt.to_period("Q").astype(int) - table.vintage_date.dt.to_period("Q").astype(int)
    roles = {"time": "vintage_date", "target": "date", "outcome": "actual", "known_at": "published"}
    return {"data": table[table.horizon >= 0], "horizon_column": "horizon", "given": [BANK, *MODELS], **roles}


def growth(levels: pd.Series) -> pd.Series:
    return 100 * (levels / levels.rename(lambda date: date + pd.offsets.QuarterEnd(4), level="date") - 1)
