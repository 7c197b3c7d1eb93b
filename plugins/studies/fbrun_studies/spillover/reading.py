"""From the user's files to recommendations with their abnormal returns, and cases linked to brokerages."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from fbrun import InputError, Inputs, Table
from fbrun_events import Design, File, identifiers
from fbrun_sources import in_force, with_live_links_open
from fbrun_studies.spillover.pairs import Sample

_SIDES = {1: "Buy", 2: "Buy", 4: "Sell", 5: "Sell"}
_MOST_LABELS = 12


def _recommendations(inputs: Inputs, files: Mapping[str, File], design: Design) -> pd.DataFrame:
    """The buys and sells that have an abnormal return."""
    table = inputs.read(files["recommendations"], ["estimid", "ireccd", "anndats"], name="the table of recommendations")
    rows = pd.DataFrame(
        {
            "estimid": _folded(table, "estimid"),
            "date": design.local_days(table, "anndats"),
            "code": table.numbers("ireccd"),
        }
    )
    rows = rows.assign(side=rows.code.map(_SIDES))
    rows["permno"] = _permnos(inputs, table, rows.date, files.get("tickers"))
    ledger = inputs.ledger
    stage = table.name
    ledger.start(stage, "rows read", len(rows))
    rows = ledger.keep(rows, rows.side.notna(), stage, "neither a buy nor a sell")
    rows = ledger.keep(rows, rows.estimid.notna(), stage, "no estimid")
    same = rows.assign(**{name: table.text(name) for name in ("amaskcd", "anntims") if table.has(name)})
    rows = ledger.keep(rows, ~same.duplicated() | rows.permno.isna(), stage, "repeats a recommendation")
    measured = design.measure(
        inputs,
        files["returns"],
        events=table.select(rows.index.to_numpy()),
        securities=rows.permno.reset_index(drop=True),
        roles={"date": "anndats"},
    )
    rows = rows.assign(car=measured.table.car.to_numpy(), reason=measured.table.reason.to_numpy())
    for reason in rows.reason[rows.reason != ""].unique():
        rows = ledger.keep(rows, rows.reason != reason, stage, reason)
    return rows


def read_sample(inputs: Inputs, files: Mapping[str, File], design: Design, by: str | None, months: int) -> Sample:
    cases = _cases(inputs, files, design, by)
    rows = _recommendations(inputs, files, design)
    brokerages = pd.Index(rows.estimid.unique()).sort_values()
    linked = cases.assign(estimid=brokerages.get_indexer(pd.Index(cases.estimid))).query("estimid >= 0")
    if linked.empty:
        raise InputError(
            f"None of {cases.case.nunique():,} linked cases has any of the {len(rows):,} recommendations with an "
            "abnormal return. Check that both files have rows, and the links' brokerage and estimid."
        )
    left = linked.case.nunique()
    inputs.ledger.lose("Cases", "the brokerage has no recommendation", cases.case.nunique() - left, left)
    coded = {
        "estimid": brokerages.get_indexer(pd.Index(rows.estimid)),
        "permno": pd.factorize(rows.permno, sort=True)[0],
    }
    return Sample(rows[["date", "side", "car"]].assign(**coded), linked, months)


def _cases(inputs: Inputs, files: Mapping[str, File], design: Design, by: str | None) -> pd.DataFrame:
    needed = ["brokerage", "date", "type"]
    if by:
        needed.append(by)
    table = inputs.read(files["cases"], needed, name="the table of cases")
    links = inputs.read(files["links"], ["brokerage", "estimid"], name="the table of links")
    labels = {"type": _folded(table, "type"), "group": None}
    if by or table.has("gender"):
        labels["group"] = _folded(table, by or "gender")
    cases = pd.DataFrame({"case": np.arange(len(table)), "brokerage": _folded(table, "brokerage"), **labels})
    for name in labels:
        kinds = cases[name].nunique()
        if kinds > _MOST_LABELS:
            column = (by or "gender") if name == "group" else name
            raise InputError(f"{table.name} has {kinds:,} kinds of {column}, and the limit is {_MOST_LABELS}.")
    cases["date"] = design.local_days(table, "date")
    pairs = pd.DataFrame({name: _folded(links, name) for name in ("brokerage", "estimid")}).dropna().drop_duplicates()
    inputs.ledger.start("Cases", "rows read", len(cases))
    cases = inputs.ledger.keep(cases, cases.date.notna(), "Cases", "no date")
    cases = inputs.ledger.keep(cases, cases.brokerage.isin(pairs.brokerage), "Cases", "brokerage not in the links")
    return cases.merge(pairs)


def _permnos(inputs: Inputs, table: Table, dates: pd.Series, tickers: File | None) -> pd.Series:
    if tickers is None:
        if not table.has("permno"):
            raise InputError(f"{table.name} has no permno. Add it, or give the IBES-CRSP link as spillover.tickers.")
        return _identifiers(table, "permno")
    links = inputs.read(tickers, ["ticker", "permno", "sdate", "edate"], name="the table of tickers")
    spans = {name: links.dates(name).dates for name in ("sdate", "edate")}
    score = links.numbers("score") if links.has("score") else 0
    known = pd.DataFrame(
        {"ticker": _folded(links, "ticker"), "permno": _identifiers(links, "permno"), "score": score, **spans}
    )
    asked = pd.DataFrame({"ticker": _folded(table, "ticker"), "origin": dates})
    known = with_live_links_open(known.dropna(subset=["ticker", "permno"]))
    pairs = in_force(asked, known, ["ticker"], "sdate", "edate")
    pairs = pairs.sort_values(["score", "permno"])
    return pairs.permno[~pairs.index.duplicated()].reindex(dates.index)


def _identifiers(table: Table, column: str) -> pd.Series:
    return pd.Series(pd.Categorical.from_codes(*identifiers(table, column))).astype("str")


def _folded(table: Table, column: str) -> pd.Series:
    """The column's identifiers in lower case, since names are typed in either."""
    return _identifiers(table, column).str.lower()
