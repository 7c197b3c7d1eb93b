"""Each firm's listing at the end of June: its stock, its market equity, and the analysts who follow it."""

import numpy as np
import pandas as pd

from fbrun import InputError
from fbrun.calendar import MONTHLY
from fbrun_sources.folders import data_files
from fbrun_sources.wrds.accounts import linked_gvkeys
from fbrun_sources.wrds.annual.statements import JUNE
from fbrun_sources.wrds.crsp import Crsp
from fbrun_sources.wrds.joins import looked_up
from fbrun_sources.wrds.raw import Raw


def market_equity(crsp: Crsp) -> pd.DataFrame:
    """In millions, as Compustat's amounts are, and over all of a company's classes of common stock."""
    stocks = crsp.stocks
    class_equity = (stocks.prc * stocks.shrout / 1000).where(stocks.shrout > 0)
    company_equity = class_equity.groupby([stocks.permco, stocks.month]).transform("sum", min_count=1)
    return stocks.assign(class_equity=class_equity, market_equity=company_equity)


def june_listings(raw: Raw, stocks: pd.DataFrame) -> pd.DataFrame:
    """One row for each gvkey and June, from the company's largest class of stock."""
    rows = stocks[stocks.month % 12 == JUNE].rename(columns={"month": "june"})
    rows = rows.assign(gvkey=linked_gvkeys(raw, rows.assign(origin=rows.date)))
    rows = rows.dropna(subset=["gvkey", "market_equity"])
    rows = rows.sort_values(["class_equity", "permno"], ascending=False).drop_duplicates(["gvkey", "june"])
    return rows[["gvkey", "june", "permno", "prc", "siccd", "market_equity"]].astype({"gvkey": np.int64})


def june_consensus(consensus: pd.DataFrame, crsp: Crsp) -> pd.DataFrame:
    """June's forecasts, with amounts per share on the basis of its last day."""
    rows = consensus.assign(june=MONTHLY.period_of(consensus.origin)).query(f"june % 12 == {JUNE}")
    ends = pd.Series(MONTHLY.last_day(rows.june), rows.index)
    factor = crsp.shares.at(rows.permno, ends)
    rebasing = factor / crsp.shares.at(rows.permno, rows.origin)
    amounts = {name: rows[name] * rebasing for name in ("analysts", "stdev") if name in rows}
    rows = rows.assign(**amounts, origin=ends, share_factor=factor)
    return rows.drop_duplicates(["permno", "june", "horizon"], keep="last")


def following(consensus: pd.DataFrame, firms: pd.DataFrame) -> pd.DataFrame:
    """Analysts' coverage and dispersion. Coverage is 0 for a firm that IBES lacks, but unknown in a June it lacks."""
    matched = looked_up(consensus[consensus.horizon == 1], firms.index, permno=firms.permno, june=firms.june)
    columns = {}
    if "numest" in matched:
        columns["analyst_coverage"] = matched.numest.fillna(0).where(firms.june.isin(consensus.june))
    if "stdev" in matched:
        columns["analyst_dispersion"] = matched.stdev / firms.prc
    return pd.DataFrame(columns, firms.index)


def treasury_yields(raw: Raw, junes: pd.Series) -> pd.DataFrame:
    """June's ten-year yield, from FRED's monthly series GS10."""
    files = data_files([raw.folder], "GS10")
    if not files:
        raw.inputs.ledger.note(
            "There is no Treasury yield, which two of the valuation models need. Add FRED's GS10.csv."
        )
        return pd.DataFrame(index=junes.index)
    table = raw.inputs.read(files[0], ["GS10"])
    date_column = next(filter(table.has, ("observation_date", "date")), None)
    if not date_column:
        raise InputError(f"{files[0].name} has no column observation_date or DATE. Download it again from FRED.")
    yields = pd.Series(table.numbers("GS10") / 100).groupby(MONTHLY.period_of(table.dates(date_column).dates)).mean()
    return junes.map(yields).to_frame("treasury_yield")
