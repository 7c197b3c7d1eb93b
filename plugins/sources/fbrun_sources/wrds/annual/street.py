"""The two panels whose outcome is IBES's earnings, and which hold the analysts' forecasts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fbrun import Dataset
from fbrun.calendar import ANNUAL, MONTHLY
from fbrun_sources.wrds.accounts import linked_gvkeys, read_reports
from fbrun_sources.wrds.analysts import SUMMARY
from fbrun_sources.wrds.annual.statements import JUNE
from fbrun_sources.wrds.crsp import Crsp
from fbrun_sources.wrds.earnings import Earnings
from fbrun_sources.wrds.joins import latest, looked_up
from fbrun_sources.wrds.layouts import LAYOUTS, QUARTERLY_ITEMS
from fbrun_sources.wrds.raw import Raw

TABLE = Dataset(
    entity="gvkey",
    time="origin",
    target="target",
    outcome="actual",
    known_at="announced",
    horizon_column="horizon",
    given=("analysts",),
    frequency="annual",
    window="119m",
    window_by="known_at",
    refit="1y",
)
_GROWTH = replace(
    LAYOUTS[SUMMARY],
    description="IBES long-term growth",
    keys="ticker statpers fpi meanest",
    needed="",
    optional="",
    wanted={"measure": ("EPS",), "fpi": ("0",)},
)
_STALE_DAYS = 190
_BEST_FILLED = 25


def in_june(raw: Raw, crsp: Crsp, consensus: pd.DataFrame, firms: pd.DataFrame) -> pd.DataFrame:
    """June's consensus beside the firm's accounts, in millions at June's number of shares."""
    firms = firms.dropna(subset="permno").astype({"permno": np.int64}).drop_duplicates(["permno", "june"], keep="last")
    accounts = looked_up(firms.drop(columns="origin"), consensus.index, permno=consensus.permno, june=consensus.june)
    rows = consensus[["ticker", "origin", "horizon", "period", "analysts", "share_factor"]]
    rows = rows.join(accounts.rename(columns={"period": "reported"}))
    rows = raw.keep(rows, rows.market_equity.notna(), SUMMARY, "no listed firm with accounts")
    aligned = rows.period == ANNUAL.later(rows.reported, rows.horizon)
    rows = raw.keep(rows, aligned, SUMMARY, "not for the years that follow the accounts")
    rows = raw.keep(rows, rows.analysts.notna(), SUMMARY, "share basis unknown")
    outcomes = Earnings(raw, crsp.shares).outcomes(rows)
    shares = rows.market_equity / rows.prc

    growth = raw.read(
        SUMMARY, ("not in June", lambda rows: MONTHLY.period_of(rows.statpers) % 12 == JUNE), layout=_GROWTH
    )
    growth = (
        growth.assign(june=MONTHLY.period_of(growth.statpers))
        .sort_values("meanest")
        .drop_duplicates(["ticker", "june"])
    )
    return rows.drop(columns=["ticker", "period", "reported"]).assign(
        target=MONTHLY.last_day(rows.period),
        analysts=rows.analysts * shares,
        actual=outcomes.actual * shares,
        announced=outcomes.announced,
        share_factor=rows.share_factor * shares,
        long_term_growth=looked_up(growth, rows.index, ticker=rows.ticker, june=rows.june).meanest / 100,
    )


def at_year_end(raw: Raw, crsp: Crsp, consensus: pd.DataFrame) -> tuple[pd.DataFrame, Dataset]:
    """The consensus in each fiscal year's last month, beside the latest quarterly statement then public."""
    last = (consensus.horizon == 1) & (MONTHLY.period_of(consensus.origin) == consensus.period)
    rows = raw.keep(consensus, last, SUMMARY, "not in the last month of the year forecast")
    rows = rows.assign(gvkey=linked_gvkeys(raw, rows), share_factor=crsp.shares.at(rows.permno, rows.origin))
    quarters = read_reports(raw, QUARTERLY_ITEMS)
    quarters = raw.keep(quarters, quarters.rdq >= quarters.datadate, "fundq", "dated before its period ended")
    items = [name for name in QUARTERLY_ITEMS if name in quarters]
    report = latest(quarters.sort_values("period"), rows.gvkey, rows.origin, "rdq", _STALE_DAYS)
    rows = raw.keep(rows.join(report[items]), report.rdq.notna(), SUMMARY, "no recent quarterly statement")
    rows = raw.unique(rows, ["gvkey", "period"], SUMMARY)
    table = rows[["gvkey", "origin", "horizon", "analysts", *items]].assign(target=MONTHLY.last_day(rows.period))
    choice = {} if raw.inputs.settings.predictors else {"predictors": tuple(items), "best_filled": _BEST_FILLED}
    return table.join(Earnings(raw, crsp.shares).outcomes(rows)), TABLE.model_copy(update=choice)
