"""From a forecaster's sample to what the valuation models take."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fbrun import Needs, NotApplicable, Panel, Sample
from fbrun.calendar import MONTHLY
from fbrun_valuation.models import FORECASTS, Valuation, refuse_percentages
from fbrun_valuation.units import assets_fit, check_panel

_REAL_RATE = 0.03
_ROE_YEARS = 10
_FEWEST_IN_INDUSTRY = 10
_RATES = ("growth", "treasury_yield", "industry_roe", "long_term_growth")
_AMOUNTS = ("book", "payout", "dividends", "earnings", "assets")
ROLES = ("market_equity", *_AMOUNTS, *_RATES)


@dataclass(frozen=True, kw_only=True)
class Valued(Valuation):
    """What the tests of implied rates share."""

    def valuation_needs(self, *others: str | None) -> Needs:
        return Needs(forecasters=list(filter(None, others)), further_horizons=(1, 2, 3, 4), outcome=False)

    def check(self, panel: Panel) -> None:
        if self.check_units:
            check_panel(panel)

    def rates_of(self, sample: Sample) -> pd.DataFrame:
        firms = valuation_inputs(sample)
        panel = sample.panel
        if self.check_units and "dividends" in firms and "assets" in firms and not assets_fit(panel):
            firms = firms.drop(columns="assets")
            panel.ledger.note(
                f"{panel.column('assets')} seems to be in another unit than {panel.column('market_equity')}, so it "
                "gives no payout ratio after a loss. Convert it with --derive, and name the copy with --column."
            )
        # The whole panel's units have been checked. One group of it, or one poor model, may well look odd.
        return replace(self, check_units=False).rates(firms)


def valuation_inputs(sample: Sample) -> pd.DataFrame:
    panel = sample.panel
    if sample.horizon != 1 or panel.frequency != "annual":
        raise NotApplicable("An implied cost of capital is tested at horizon 1, on annual forecasts.")
    firms = pd.DataFrame({name: sample.numbers(name) for name in (*_AMOUNTS, *_RATES) if panel.has(name)})
    firms["market_equity"] = sample.numbers("market_equity")
    for name in filter(panel.has, ("treasury_yield", "long_term_growth")):  # Valuation.rates checks those it takes
        refuse_percentages(name, firms[name].to_numpy())
    for year, name in enumerate(FORECASTS, start=1):
        firms[name] = sample.forecasts(year)
        if year > 2 and "long_term_growth" in firms and sample.forecaster in panel.given:
            last = firms[FORECASTS[year - 2]]
            firms[name] = firms[name].fillna(last.where(last > 0) * (1 + firms.long_term_growth))
            panel.ledger.note(f"Where {sample.forecaster} lacks years 3 to 5, earnings grow at long_term_growth.")
    records = panel.rows(1)
    if "earnings" not in firms:
        firms["earnings"] = records.last_outcome.set_axis(records.row).reindex(sample.rows.row).to_numpy()
    if "growth" not in firms and "treasury_yield" in firms:
        firms["growth"] = firms.treasury_yield - _REAL_RATE
    if "industry_roe" not in firms and "book" in firms:
        firms["industry_roe"] = industry_roe(panel, records).reindex(sample.rows.row).to_numpy()
    return firms


def industry_roe(panel: Panel, records: pd.DataFrame) -> pd.Series:
    """By table row: the industry's median positive return on opening book equity, in the past ten years."""
    earnings = panel.numbers("earnings")[records.row] if panel.has("earnings") else records.last_outcome
    if panel.has("industry"):
        industry = panel.table.text(panel.column("industry")).to_numpy()[records.row]
    else:
        industry = np.full(len(records), "")
        panel.ledger.note("With no industry column, GLS fades each firm's ROE to the median of all firms.")
    rows = records.assign(
        earnings=earnings / records.share_factor,
        book=panel.numbers("book")[records.row] / records.share_factor,
        industry=industry,
        month=MONTHLY.period_of(records.origin),
        period=panel.calendar.period_ending(records.target),
    )
    years = rows.drop_duplicates(["entity", "period"])
    opening = years[["entity", "book"]].assign(period=panel.calendar.later(years.period, 1))
    years = years.drop(columns="book").merge(opening, on=["entity", "period"]).query("earnings > 0 and book > 0")
    pools = dict(list(years.assign(roe=years.earnings / years.book).groupby("industry")))
    medians = pd.Series(np.nan, rows.index)
    for name, firms in rows.groupby("industry"):
        if name in pools:
            cutoffs = firms.origin.groupby(firms.month).min()
            medians[firms.index] = firms.month.map(_trailing_medians(pools[name], cutoffs))
    return medians.set_axis(rows.row)


def _trailing_medians(pool: pd.DataFrame, cutoffs: pd.Series) -> pd.Series:
    """The median ROE in the ten years up to each cutoff. `pool` is sorted by origin."""
    roe = pool.roe.to_numpy()
    starts = pool.origin.searchsorted(MONTHLY.before(cutoffs, f"{_ROE_YEARS}y"), side="right")
    stops = pool.origin.searchsorted(cutoffs, side="right")
    medians = [
        np.median(roe[start:stop]) if stop - start >= _FEWEST_IN_INDUSTRY else np.nan
        for start, stop in zip(starts, stops, strict=True)
    ]
    return pd.Series(medians, cutoffs.index)
