"""The Bank of England's inflation forecasts (`mpr`) against those of six of its models, a year ahead.

    python examples/bank_of_england.py FOLDER

FOLDER holds forecasts.parquet and outturns.parquet from the Bank's forecast_evaluation project.
"""

import sys
from pathlib import Path

import pandas as pd

import fbrun

forecasts, outturns = (
    pd.read_parquet(Path(sys.argv[1], f"{name}.parquet")).query("variable == 'cpisa'")
    for name in ("forecasts", "outturns")
)


def inflation(levels):
    """Over four quarters. Both levels are from one vintage, since the index is rebased and revised."""
    year_before = levels.rename(lambda date: date + pd.offsets.QuarterEnd(4), level="date")
    return 100 * (levels / year_before - 1)


key = ["vintage_date", "date"]
history = outturns.set_index(key).value
paths = forecasts.pivot(index=key, columns="source", values="value")
# Where the year began before the forecast was made, its starting level is that vintage's outturn.
table = paths.apply(lambda path: inflation(path.dropna().combine_first(history)).reindex(path.dropna().index))
first_release = inflation(history).dropna().reset_index().groupby("date").first()
table = table.join(first_release.set_axis(["published", "actual"], axis=1), on="date").reset_index()
table["horizon"] = table.date.dt.to_period("Q").astype("int64") - table.vintage_date.dt.to_period("Q").astype("int64")

sources = ["mpr", *paths.columns.drop("mpr")]
roles = {"time": "vintage_date", "target": "date", "outcome": "actual", "known_at": "published"}
print(
    fbrun.run(
        table,
        **roles,
        horizon_column="horizon",
        given=sources,
        tests=["accuracy", "cg"],
        horizons=4,
        options={"accuracy.benchmark": "mpr"},
    )
)
