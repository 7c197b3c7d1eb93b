"""Analysts' forecasts: the consensus, linked to CRSP, and that of each kind of analyst."""

import numpy as np
import pandas as pd

from fbrun import InputError
from fbrun_sources.wrds.crsp import Shares
from fbrun_sources.wrds.joins import in_force, month, period
from fbrun_sources.wrds.raw import Raw

SUMMARY = "statsumu_epsus"
_KINDS = dict.fromkeys(("1", "TRUE", "YES"), "technical") | dict.fromkeys(("0", "FALSE", "NO"), "non_technical")
_HIGH_TECH = (283, 357, 366, 367, 382, 384, 737)  # three-digit SIC codes


def read_consensus(raw: Raw, column: str, more: tuple[str, ...] = ()) -> pd.DataFrame:
    """One row for each permno, origin and horizon."""
    rows = raw.read(SUMMARY, more=more)
    if column not in rows:
        raise InputError(f"The table {SUMMARY} has no {column}. Export it with that, or change wrds.consensus.")
    rows = raw.keep(rows, rows[column].notna(), SUMMARY, f"no {column}")
    rows = rows.assign(origin=rows.statpers, period=period(rows.fpedats), horizon=rows.fpi.astype(np.int64))
    rows = rows.assign(analysts=rows[column]).filter(
        ["ticker", "cusip", "origin", "horizon", "period", "analysts", "numest", *more]
    )
    rows = raw.unique(rows, ["ticker", "origin", "horizon"], SUMMARY)
    rows = raw.unique(rows, ["ticker", "origin", "period"], SUMMARY, first=["horizon"])

    links = raw.read("ibcrsphist").rename(columns={"ncusip": "cusip"})
    pairs = in_force(rows, links.assign(score=links.get("score", 0)), ["ticker", "cusip"], "sdate", "edate")
    pairs = pairs.sort_values(["score", "ticker", "permno"]) if pairs.index.has_duplicates else pairs
    pairs = pairs[~pairs.index.duplicated()]
    rows = raw.keep(rows, rows.index.isin(pairs.index), SUMMARY, "no link to CRSP with this CUSIP at this date")
    rows = rows.assign(permno=pairs.permno, score=pairs.score)
    tickers = rows[["permno", "origin", "score", "ticker"]].drop_duplicates().sort_values(["score", "ticker"])
    spare = pd.MultiIndex.from_frame(tickers[tickers.duplicated(["permno", "origin"])])
    is_spare = (
        pd.MultiIndex.from_frame(rows[list(spare.names)]).isin(spare) if len(spare) else np.zeros(len(rows), bool)
    )
    return raw.keep(rows, ~is_spare, SUMMARY, "another ticker has a better link to the permno").drop(
        columns=["cusip", "score"]
    )


def standing_forecasts(raw: Raw, rows: pd.DataFrame, fresh_days: int) -> pd.DataFrame:
    """For each `row`, the latest forecast of each analyst whose background is known, if it is fresh."""
    people = raw.read("backgrounds")
    people = people.assign(kind=people.technical.map(_KINDS))
    if people.kind.isna().any():
        raise InputError(
            f"backgrounds: technical cannot be '{people.technical[people.kind.isna()].iloc[0]}'. Write 1 or 0."
        )
    people = raw.unique(people, ["analys", "kind"], "backgrounds")
    if people.analys.duplicated().any():
        raise InputError(
            f"backgrounds: analyst {people.analys[people.analys.duplicated()].iloc[0]} is of both kinds. Keep one."
        )

    made = raw.read("detu_epsus", ("the analyst's background is unknown", lambda rows: rows.analys.isin(people.analys)))
    series = ["ticker", "period", "analys"]
    made = raw.unique(made.assign(period=period(made.fpedats)), [*series, "anndats"], "detu_epsus").sort_values(
        "anndats"
    )
    stale = made.anndats + pd.Timedelta(days=fresh_days + 1)
    made = made.assign(
        expires=np.fmin(made.groupby(series).anndats.shift(-1), stale),
        kind=made.analys.map(people.set_index("analys").kind),
    )

    wanted = rows[["ticker", "period", "origin", "permno", "share_factor"]].assign(
        month=month(rows.origin), row=rows.index
    )
    parts = []
    for months_later in range(fresh_days // 28 + 2):
        pairs = made.assign(month=month(made.anndats) + months_later).merge(wanted, on=["ticker", "period", "month"])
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
    """The medians, on the share basis of each row's origin."""
    values = standing.value * (standing.share_factor / shares.at(standing.permno, standing.anndats))
    medians = values.groupby([standing.row, standing.kind]).median().unstack()
    return medians.reindex(index=rows.index, columns=["technical", "non_technical"]).add_prefix("analysts_")
