"""Daily returns in CRSP's long layout, and events among them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

_DAYS = 5000


def write_market(folder: Path, rows: int, events: int, kind: str) -> tuple[Path, Path]:
    random, days, stocks = np.random.default_rng(0), pd.bdate_range("2000-01-01", periods=_DAYS).date, rows // _DAYS
    market = random.normal(0.0003, 0.01, _DAYS).round(6)
    returns = (
        (random.normal(1, 0.3, (stocks, 1)) * market + 0.015 * random.standard_t(4, (stocks, _DAYS)))
        .clip(-0.95)
        .round(6)
    )
    dates = pa.array(days)
    tables = {
        "returns": {
            "permno": np.repeat(10_000 + np.arange(stocks), _DAYS),
            "date": pa.concat_arrays([dates] * stocks),
            "ret": pa.array(returns.ravel(), mask=random.random(rows) < 0.005),
            "vwretd": np.tile(market, stocks),
        },
        "events": {
            "security": 10_000 + random.integers(stocks, size=events),
            "date": dates.take(random.integers(170, _DAYS - 2, events)),
        },
    }
    for name, columns in tables.items():
        {"csv": csv.write_csv, "parquet": parquet.write_table}[kind](pa.table(columns), folder / f"{name}.{kind}")
    return folder / f"returns.{kind}", folder / f"events.{kind}"
