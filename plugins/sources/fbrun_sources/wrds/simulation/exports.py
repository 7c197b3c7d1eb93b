"""Writing simulated tables: Parquet as a download holds them, or CSV with the habits of WRDS's web forms."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet

from fbrun_sources.wrds.layouts import LAYOUTS
from fbrun_sources.wrds.simulation import vendors
from fbrun_sources.wrds.simulation.market import Market
from fbrun_sources.wrds.source import SIMULATED_MARK


def tables(market: Market, crsp: str, monthly_predictors: bool = True) -> vendors.Tables:
    yield from vendors.ibes(market)
    yield from vendors.compustat(market)
    yield from vendors.treasury(market)
    if monthly_predictors:
        yield from vendors.ratios(market)
        yield from vendors.real_time(market)
    yield from vendors.crsp(market, crsp)


def write(market: Market, folder: Path, crsp: str, suffix: str, monthly_predictors: bool = True) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / SIMULATED_MARK).write_text(
        "These tables are simulated. While this file is here, fbrun's outputs say so.\n"
    )
    (folder / "Siccodes49.txt").write_text(vendors.industry_ranges(market))
    for name, table in tables(market, crsp, monthly_predictors):
        if suffix == "csv":
            exported = pa.Table.from_pandas(_as_exported(name, table), preserve_index=False)
            csv.write_csv(exported, folder / f"{name}.csv", csv.WriteOptions(quoting_style="none"))
        else:
            parquet.write_table(pa.Table.from_pandas(table, preserve_index=False), folder / f"{name}.parquet")


def _as_exported(name: str, table: pd.DataFrame) -> pd.DataFrame:
    table = table.reset_index(drop=True)
    # These vendors' exports have names in capitals, and dates without hyphens.
    old_style = name in LAYOUTS and LAYOUTS[name].schema in ("ibes", "crsp", "wrdsapps")
    for column in table.select_dtypes("datetime").columns:
        days = table[column].astype("date32[pyarrow]").astype("str")
        table[column] = days.str.replace("-", "") if old_style else days
    if "ret" in table:
        table["ret"] = _text(table.ret).mask(table.ret < -1, "B").fillna("C")
    if "dlret" in table:
        table["dlret"] = _text(table.dlret).fillna("S")
    if "linkenddt" in table:
        table["linkenddt"] = table.linkenddt.fillna("E")
    if "divyield" in table:
        table["divyield"] = _text((100 * table.divyield).round(1)) + "%"
    return table.rename(columns=str.upper) if old_style else table


def _text(numbers: pd.Series) -> pd.Series:
    return pd.Series(pa.array(numbers).cast(pa.string()), dtype="str")
