"""The paper's monthly panel, from raw tables."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import Dataset, InputError, Inputs, Source, Vintages
from fbrun.calendar import MONTHLY
from fbrun_sources.labels import ACCOUNTS, EPS, FIRMS
from fbrun_sources.realtime import newest, real_time_series
from fbrun_sources.wrds import accounts
from fbrun_sources.wrds.analysts import SUMMARY, consensus_by_kind, coverage, read_consensus, standing_forecasts
from fbrun_sources.wrds.backgrounds import has_backgrounds, technical_from
from fbrun_sources.wrds.crsp import Crsp, crsp_format, read_crsp
from fbrun_sources.wrds.delistings import with_delistings
from fbrun_sources.wrds.earnings import Earnings
from fbrun_sources.wrds.joins import looked_up
from fbrun_sources.wrds.layouts import CRSP_TABLES
from fbrun_sources.wrds.raw import Raw

SIMULATED_MARK = "SIMULATED.txt"
MACRO = {"gdp": "ROUTPUT", "consumption": "RCON", "production": "ipt", "unemployment": "ruc"}
_FIRM_MONTH = ["permno", "origin"]


@dataclass(frozen=True)
class WRDS(Source):
    """Analysts' monthly consensus with 75 predictors, from raw IBES, CRSP and Compustat tables.

    The panel of "Behavioral Machine Learning? Regularization and Forecast Bias". Defaults follow its appendix.

    Parameters
    ----------
    folder : Path
        The folder of raw tables.
    consensus : {"mean", "median"}
        Which of IBES's summaries is the analysts' forecast.
    financials : bool
        Whether to keep firms with SIC codes 6000-6999.
    per_share : bool
        Whether to add 26 amounts per share as predictors.
    macro : bool
        Whether to add four real-time macroeconomic predictors, which need their workbooks.
    winsorize : float
        The share of each tail of the ratios, the return and the 26 amounts that is clipped, within each month.
    undated_splits : {"drop", "month_start"}
        For a split whose day is unknown: drop what is dated in its month, or take it to open the month.
    accounts_lag : int
        Months from a fiscal year's end until its Compustat items count as public.
    fresh_days : int
        How long an analyst's forecast counts toward the technical or non-technical consensus.
    technical_skills : bool
        Whether a skill in the table `degrees` makes an analyst technical, as a degree does.
    first_year, last_year : int
        The years of the origins to keep.
    """

    folder: Path = Path()
    consensus: Literal["mean", "median"] = "mean"
    financials: bool = True
    per_share: bool = False
    macro: bool = True
    winsorize: Annotated[float, Field(ge=0, lt=0.5)] = 0.01
    undated_splits: Literal["drop", "month_start"] = "drop"
    accounts_lag: Annotated[int, Field(ge=1, le=24)] = 4
    fresh_days: Annotated[int, Field(ge=1, le=366)] = 180
    technical_skills: bool = True
    first_year: int = 1900
    last_year: int = 2200

    @property
    def simulated(self) -> bool:
        return (self.folder.expanduser() / SIMULATED_MARK).exists()

    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        raw = Raw(self.folder.expanduser(), inputs)
        raw.require(_needed_tables(raw))
        macro = {}
        if self.macro:
            macro = {name: real_time_series([raw.folder], series, inputs) for name, series in MACRO.items()}

        crsp = read_crsp(raw, guess_splits=self.undated_splits == "month_start", more=("shrout", "mthdelflg"))
        inputs.tables["returns"] = partial(_monthly_returns, raw, crsp.returns)
        rows, origins = self._sample(raw, crsp)
        earnings = Earnings(raw, crsp.shares)
        predictors = self._predictors(raw, origins, earnings, macro)

        # Last, so that the month's other firms are winsorized as they would have been at the time.
        rows = _kept(raw, rows, rows.share_factor.notna(), "share basis unknown, as in the month of an undated split")
        by_kind, traced = self._by_background(raw, rows, origins, crsp)
        columns = {
            "permno": rows.permno,
            "origin": rows.origin,
            "target": pd.Series(MONTHLY.last_day(rows.period), rows.index),
            "horizon": rows.horizon,
            **earnings.outcomes(rows),
            "analysts": rows.analysts,
            **by_kind,
            **traced,
            "investment_change": rows.investment_change,
            "consensus": rows.analysts,
        }
        table = {name: values.to_numpy() for name, values in columns.items()}
        place = rows.place.to_numpy()
        for name in ("gvkey", "industry", "share_factor", *accounts.CHARACTERISTICS):
            table[name] = origins[name].to_numpy().take(place)
        if origins.market_equity.notna().any():
            table["market_equity"] = origins.market_equity.to_numpy().take(place)
        names = tuple(predictors)
        for name in names:
            table[name] = predictors.pop(name).take(place)  # popped, so that memory never holds them all twice
        inputs.labels.update(FIRMS | ACCOUNTS, outcome=EPS)
        return pd.DataFrame(table, copy=False), Dataset(
            entity="permno",
            time="origin",
            target="target",
            outcome="actual",
            known_at="announced",
            horizon_column="horizon",
            given=("analysts",),
            also_given=tuple(by_kind.columns),
            predictors=("consensus", *names),
            realized=("investment_change",),
            columns={"price": "prc"},
            frequency="annual",
            window="12m,24m,48m",
        )

    def _by_background(
        self, raw: Raw, rows: pd.DataFrame, origins: pd.DataFrame, crsp: Crsp
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The consensus of each kind of analyst, and the share whose kind is known. Either may have no columns."""
        no_columns = rows[[]]
        if not has_backgrounds(raw):
            return no_columns, no_columns
        standing = standing_forecasts(raw, rows, technical_from(raw, self.technical_skills), self.fresh_days)
        by_kind = consensus_by_kind(standing, rows, crsp.shares)
        raw.inputs.tables["coverage"] = coverage(standing, rows, origins)
        if "numest" not in rows:
            return by_kind, no_columns
        known = standing.row.value_counts().reindex(rows.index, fill_value=0)
        return by_kind, (known / rows.numest).clip(upper=1).to_frame("traced")

    def _sample(self, raw: Raw, crsp: Crsp) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The forecasts, and their firm-months. A forecast's `place` is its firm-month's position."""
        rows = read_consensus(raw, {"mean": "meanest", "median": "medest"}[self.consensus])
        in_years = rows.origin.dt.year.between(self.first_year, self.last_year)
        rows = raw.keep(rows, in_years, SUMMARY, "outside the years chosen")
        # The month before: needing this month's record would select the firms that last until its end.
        stock = looked_up(crsp.stocks, rows.index, permno=rows.permno, month=MONTHLY.period_of(rows.origin) - 1)
        rows = rows.join(stock[["date", "ret", "prc", "siccd"]])
        rows["market_equity"] = (stock.prc * stock.shrout / 1000).where(stock.shrout > 0)  # in millions
        rows = raw.keep(rows, rows.prc.notna(), SUMMARY, "not a priced common stock at the last month end")

        origins = rows.drop_duplicates(_FIRM_MONTH).sort_values(_FIRM_MONTH, ignore_index=True)
        gvkeys = accounts.linked_gvkeys(raw, origins)
        years = accounts.fiscal_years(raw, self.accounts_lag)
        origins = origins.join(accounts.characteristics(years, gvkeys, origins.origin))
        sic = origins.sich.fillna(origins.siccd)
        origins = origins.assign(
            sic=sic, industry=accounts.industries(raw, sic), share_factor=crsp.shares.at(origins.permno, origins.origin)
        )
        origins["prc"] *= origins.share_factor / crsp.shares.at(origins.permno, origins.date)
        if not self.financials:
            origins = origins[~sic.between(6000, 6999)].reset_index(drop=True)

        places = origins[[*_FIRM_MONTH, "gvkey", "share_factor"]].assign(place=origins.index)
        rows = rows.filter([*_FIRM_MONTH, "ticker", "horizon", "period", "analysts", "numest"])
        rows = rows.merge(places, how="left", on=_FIRM_MONTH)
        rows["investment_change"] = accounts.investment_change(years, rows)
        rows = _kept(raw, rows, rows.place.notna(), "a financial firm")
        return rows.astype({"place": np.int64}).sort_values(["place", "horizon"], ignore_index=True), origins

    def _predictors(
        self, raw: Raw, origins: pd.DataFrame, earnings: Earnings, macro: dict[str, Vintages]
    ) -> dict[str, np.ndarray]:
        ratios = accounts.ratios(raw, origins)
        amounts = accounts.per_share(ratios, origins.prc) if self.per_share else origins[[]]
        months = [np.asarray(rows) for rows in origins.groupby(MONTHLY.period_of(origins.origin)).indices.values()]
        predictors = {
            str(name): self._winsorized(values, months)
            for name, values in {**ratios, **amounts, "ret": origins.ret}.items()
        }
        # These are not winsorized: with outcomes unclipped, that would bias the forecasts for high-priced shares.
        predictors |= {"prc": origins.prc.to_numpy(), "last_eps": earnings.last_public(origins).to_numpy()}
        ends, place = np.unique(MONTHLY.last_day(MONTHLY.period_of(origins.origin) - 1), return_inverse=True)
        for name, vintages in macro.items():
            predictors[name] = newest(vintages, pd.DatetimeIndex(ends), growth=name != "unemployment")[place]
        return predictors

    def _winsorized(self, column: pd.Series, months: list[np.ndarray]) -> np.ndarray:
        values = column.to_numpy(copy=True)
        if not self.winsorize:
            return values
        for rows in months:
            in_month = values[rows]
            known = np.sort(in_month[~np.isnan(in_month)])
            if len(known):
                tail = int(self.winsorize * len(known))
                values[rows] = in_month.clip(known[tail], known[-1 - tail])
        return values


def _monthly_returns(raw: Raw, returns: pd.DataFrame) -> pd.DataFrame:
    """Every stock's, with its delisting return. Only a test of returns needs the table of delistings."""
    monthly = with_delistings(raw, returns)
    return pd.DataFrame({"permno": monthly.permno, "date": MONTHLY.last_day(monthly.month), "ret": monthly.ret})


def _needed_tables(raw: Raw) -> list[str]:
    prices = CRSP_TABLES[crsp_format(raw)].prices
    names = [SUMMARY, "actu_epsus", "ibcrsphist", prices, "ccmxpf_linktable", "funda", "firm_ratio"]
    if has_backgrounds(raw):
        names.append("detu_epsus")
    return names


def _kept(raw: Raw, rows: pd.DataFrame, wanted: pd.Series, reason: str) -> pd.DataFrame:
    rows = raw.keep(rows, wanted, SUMMARY, reason)
    if rows.empty:
        first = raw.inputs.ledger.attrition().query("left == 0").iloc[0]
        raise InputError(f"No forecast is left. {first.stage} has no rows after: {first.step}. Check that export.")
    return rows
