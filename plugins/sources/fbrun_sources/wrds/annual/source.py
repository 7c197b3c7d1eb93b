from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from fbrun import Dataset, InputError, Inputs, Source
from fbrun_sources.labels import EPS, FIRMS
from fbrun_sources.wrds.accounts import industries
from fbrun_sources.wrds.analysts import SUMMARY, read_consensus
from fbrun_sources.wrds.annual import listings, statements, street
from fbrun_sources.wrds.annual.returns import HELD, Returns
from fbrun_sources.wrds.crsp import Crsp, crsp_format, read_crsp
from fbrun_sources.wrds.joins import looked_up
from fbrun_sources.wrds.layouts import CRSP_TABLES, ITEMS
from fbrun_sources.wrds.raw import Raw
from fbrun_sources.wrds.source import SIMULATED_MARK

View = Literal["accounts", "analysts", "quarterly"]
_ROLES = {"assets": "at", "book": "ceq", "dividends": "dvt", "shares": "csho", "price": "prc"}
_HISTORY = Dataset(
    entity="gvkey",
    time="datadate",
    outcome="earnings",
    known_at="origin",
    realized=tuple(HELD),
    columns=_ROLES,
    filters=("market_equity > 0",),
    frequency="annual",
    window="119m",  # ten Junes
    window_by="known_at",
    refit="1y",
)
_CHOICE = {"best_filled": 70, "max_correlation": 0.9}


@dataclass(frozen=True)
class Annual(Source):
    """Firms' accounts each June, with market equity, returns and characteristics, from raw WRDS tables.

    The panel of chapter 1 of "Machines, Analysts, and Financial Markets".

    Parameters
    ----------
    folder : Path
        The folder of raw tables.
    view : {"accounts", "analysts", "quarterly"}
        `analysts` has June's consensus. `quarterly` has the year's last consensus, with quarterly statements.
    special_items : bool
        If false, they are taken out of earnings.
    """

    folder: Path = Path()
    view: View = "accounts"
    special_items: bool = True

    @property
    def simulated(self) -> bool:
        return (self.folder.expanduser() / SIMULATED_MARK).exists()

    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        raw = Raw(self.folder.expanduser(), inputs)
        raw.require(self.lacking(self.view))
        inputs.labels.update(FIRMS, outcome=self._outcome)
        needing: tuple[str, ...] = ("shrout", "permco")
        if crsp_format(raw) == "ciz" and self.view != "quarterly":
            needing += ("mthdelflg",)
        crsp = read_crsp(raw, guess_splits=False, needing=needing)
        has_analysts = raw.files(SUMMARY) and raw.files("ibcrsphist")
        consensus = read_consensus(raw, "meanest", more=("stdev",)) if has_analysts else None
        if self.view == "quarterly" and consensus is not None:
            table, roles = street.at_year_end(raw, crsp, consensus)
            return _labelled(table), roles

        june = None if consensus is None else listings.june_consensus(consensus, crsp)
        firms = self._firms(raw, crsp, june)
        items = [name for name in ("at", "capx", "xrd", "dltis", "dltr", *ITEMS) if name in firms]
        if self.view == "analysts" and june is not None:
            firms = firms.drop(columns=[name for name in items if name not in _ROLES.values()])
            roles = street.TABLE.model_copy(update={"realized": _HISTORY.realized, "columns": _ROLES})
            return _labelled(street.in_june(raw, crsp, june, firms)), roles
        choice = {} if inputs.settings.predictors else {"predictors": tuple(items), **_CHOICE}
        return _labelled(firms.drop(columns="period")), _HISTORY.model_copy(update=choice)

    @property
    def _outcome(self) -> str:
        if self.view != "accounts":
            return EPS if self.view == "quarterly" else "IBES's earnings, in millions of dollars"
        items = "extraordinary" if self.special_items else "extraordinary and special"
        return f"income before {items} items, in millions of dollars"

    def lacking(self, view: View) -> list[str]:
        """The tables that a view needs, and the folder does not have."""
        raw = Raw(self.folder.expanduser(), Inputs())
        layout = crsp_format(raw)
        needed = [CRSP_TABLES[layout].prices, "ccmxpf_linktable"]
        if view == "quarterly":
            needed.append("fundq")
        else:
            needed += ["funda", CRSP_TABLES[layout].delistings]
        if view != "accounts":
            needed += [SUMMARY, "actu_epsus", "ibcrsphist"]
        return [name for name in needed if not raw.files(name)]

    def _firms(self, raw: Raw, crsp: Crsp, june: pd.DataFrame | None) -> pd.DataFrame:
        """Unlisted years stay, since they hold the outcomes of earlier forecasts."""
        stocks = listings.market_equity(crsp)
        years = statements.read_years(raw)
        listed = listings.june_listings(raw, stocks)
        years = raw.keep(years, years.gvkey.isin(listed.gvkey), "funda", "never a listed common stock in June")
        years = years.reset_index(drop=True)
        listing = looked_up(listed, years.index, gvkey=years.gvkey, june=years.june).drop(columns=["gvkey", "june"])
        if listing.permno.isna().all():
            raise InputError(
                "No fiscal year belongs to a stock that was listed the next June. Check the link table, "
                "funda's dates, and CRSP's dates and prices."
            )
        years = years.join(listing.drop(columns="siccd"))
        sic = years.sich.fillna(listing.siccd) if "sich" in years else listing.siccd
        is_listed = years.permno.notna()
        years["industry"] = industries(raw, sic.where(is_listed)).where(is_listed)

        live = years.dropna(subset="permno").astype({"permno": np.int64})
        at_year_end = looked_up(stocks, live.index, permno=live.permno, month=live.period).market_equity
        book_to_market = live.ceq.where(live.ceq > 0) / at_year_end
        parts = [
            statements.measures(years, self.special_items),
            Returns(raw, crsp).around(live.permno, live.june),
            pd.DataFrame({"size": live.market_equity, "log_bm": book_to_market}).apply(np.log),
            listings.treasury_yields(raw, years.june),
        ]
        if june is not None:
            parts.append(listings.following(june, live))
        return pd.concat([years, *parts], axis=1)


def _labelled(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise InputError(
            "No forecast is left once the tables are linked. `fbrun check --data wrds` shows where rows go."
        )
    gvkeys = table.gvkey.astype(np.int64).astype("str").str.zfill(6)
    return table.drop(columns=["june", "sich"], errors="ignore").assign(gvkey=gvkeys).reset_index(drop=True)
