"""Analysts' forecasts: the consensus, linked to CRSP, and that of each kind of analyst."""

import numpy as np
import pandas as pd

from fbrun import InputError
from fbrun.calendar import MONTHLY
from fbrun_sources.wrds.crsp import Shares
from fbrun_sources.wrds.joins import in_force, with_live_links_open
from fbrun_sources.wrds.raw import Raw

SUMMARY = "statsumu_epsus"
_HIGH_TECH = (283, 357, 366, 367, 382, 384, 737)  # three-digit SIC codes


def read_consensus(raw: Raw, column: str, more: tuple[str, ...] = ()) -> pd.DataFrame:
    """One row for each permno, origin and horizon."""
    rows = raw.read(SUMMARY, more=more)
    if column not in rows:
        raise InputError(f"The table {SUMMARY} has no {column}. Export it with that, or change wrds.consensus.")
    rows = raw.keep(rows, rows[column].notna(), SUMMARY, f"no {column}")
    rows = rows.assign(
        origin=rows.statpers,
        period=MONTHLY.period_ending_near(rows.fpedats.to_numpy()),
        horizon=rows.fpi.astype(np.int64),
    )
    rows = rows.assign(analysts=rows[column]).filter(
        ["ticker", "cusip", "origin", "horizon", "period", "analysts", "numest", *more]
    )
    rows = raw.unique(rows, ["ticker", "origin", "horizon"], SUMMARY)
    rows = raw.unique(rows, ["ticker", "origin", "period"], SUMMARY, first=["horizon"])
    return _with_permnos(raw, rows)


def _with_permnos(raw: Raw, rows: pd.DataFrame) -> pd.DataFrame:
    """Each ticker takes its best link, which has the lowest score. Each permno then keeps its best ticker."""
    stated = raw.read("ibcrsphist").rename(columns={"ncusip": "cusip"})
    links = with_live_links_open(stated).assign(stated_end=stated.edate)
    pairs = in_force(rows, links.assign(score=links.get("score", 0)), ["ticker", "cusip"], "sdate", "edate")
    if pairs.index.has_duplicates:
        pairs = pairs.sort_values(["score", "ticker", "permno"])
        pairs = pairs[~pairs.index.duplicated()]
    extended = int((pairs.origin > pairs.stated_end).sum())
    if extended:
        raw.inputs.ledger.note(
            f"The IBES-CRSP link ends on {stated.edate.max():%Y-%m-%d}. Links in force that day are taken to go on, "
            f"which links {extended:,} later forecasts."
        )
    rows = raw.keep(rows, rows.index.isin(pairs.index), SUMMARY, "no link to CRSP with this CUSIP at this date")
    rows = rows.assign(permno=pairs.permno, score=pairs.score)

    key = ["permno", "origin", "score", "ticker"]
    tickers = rows[key].drop_duplicates().sort_values(["score", "ticker"])
    worse = tickers[tickers.duplicated(["permno", "origin"])]
    if len(worse):
        is_worse = pd.MultiIndex.from_frame(rows[key]).isin(pd.MultiIndex.from_frame(worse))
        rows = raw.keep(rows, ~is_worse, SUMMARY, "another ticker has a better link to the permno")
    return rows.drop(columns=["cusip", "score"])


def standing_forecasts(raw: Raw, rows: pd.DataFrame, technical_from: pd.Series, fresh_days: int) -> pd.DataFrame:
    """For each `row`, the latest forecast of each analyst who is in `technical_from`, if it is fresh."""
    has_background = ("the analyst's background is unknown", lambda rows: rows.analys.isin(technical_from.index))
    forecasts = raw.read("detu_epsus", has_background)
    forecasts = forecasts.assign(period=MONTHLY.period_ending_near(forecasts.fpedats.to_numpy()))
    series = ["ticker", "period", "analys"]
    forecasts = raw.unique(forecasts, [*series, "anndats"], "detu_epsus").sort_values("anndats")
    revised = forecasts.groupby(series).anndats.shift(-1)
    stale = forecasts.anndats + pd.Timedelta(days=fresh_days + 1)
    is_technical = forecasts.anndats.dt.year >= forecasts.analys.map(technical_from)
    forecasts = forecasts.assign(
        expires=np.fmin(revised, stale), kind=is_technical.map({True: "technical", False: "non_technical"})
    )

    wanted = rows[["ticker", "period", "origin", "permno", "share_factor"]]
    wanted = wanted.assign(month=MONTHLY.period_of(rows.origin), row=rows.index)
    # Joining a month at a time avoids pairing every forecast with every origin.
    parts = []
    for months_later in range(fresh_days // 28 + 2):
        shifted = forecasts.assign(month=MONTHLY.period_of(forecasts.anndats) + months_later)
        pairs = shifted.merge(wanted, on=["ticker", "period", "month"])
        pairs = pairs[(pairs.anndats <= pairs.origin) & (pairs.origin < pairs.expires)]
        parts.append(pairs[["row", "analys", "kind", "permno", "anndats", "value", "share_factor"]])
    return pd.concat(parts, ignore_index=True)


def coverage(standing: pd.DataFrame, rows: pd.DataFrame, origins: pd.DataFrame) -> pd.DataFrame:
    """One row for each analyst, year and firm, as the firm stood at the year's first forecast."""
    first = standing.assign(year=standing.anndats.dt.year, place=rows.place.loc[standing.row].to_numpy())
    first = first.sort_values("place").drop_duplicates(["analys", "year", "permno"]).reset_index(drop=True)
    firms = origins.iloc[first.place].reset_index(drop=True)
    high_tech = (firms.sic // 10).isin(_HIGH_TECH).where(firms.sic.notna()).astype(float)
    who = {"analyst": first.analys, "technical": first.kind == "technical", "year": first.year, "entity": first.permno}
    return pd.DataFrame(who).assign(age=firms.age, assets=firms["at"], high_tech=high_tech)


def consensus_by_kind(standing: pd.DataFrame, rows: pd.DataFrame, shares: Shares) -> pd.DataFrame:
    """The median forecast of each kind of analyst, on the share basis of each row's origin."""
    values = standing.value * (standing.share_factor / shares.at(standing.permno, standing.anndats))
    medians = values.groupby([standing.row, standing.kind]).median().unstack()
    return medians.reindex(index=rows.index, columns=["technical", "non_technical"]).add_prefix("analysts_")
