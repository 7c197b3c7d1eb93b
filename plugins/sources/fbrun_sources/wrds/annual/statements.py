"""Compustat's fiscal years: when each counts as public, and what follows from the accounts alone."""

import numpy as np
import pandas as pd

from fbrun.calendar import MONTHLY
from fbrun_sources.wrds.accounts import read_reports
from fbrun_sources.wrds.joins import looked_up
from fbrun_sources.wrds.layouts import ITEMS
from fbrun_sources.wrds.raw import Raw

JUNE = 5  # a month's number modulo 12, counting January as 0
_NEEDED = ("ib", "ceq", "dvt", "csho", "act", "che", "lct", "dlc", "dp")
_ZERO_IF_BLANK = ["dlc", "dltt", "txp", "ivao", "ivst", "pstk", "mib", "spi"]
_OPTIONAL = ("at", "lt", "capx", "oancf", "sale", "rect", "ppegt")
_CASH_FLOW_YEAR = 1988
_SMOOTHNESS_YEARS = 10
_FEWEST_YEARS = 5
_FEWEST_IN_INDUSTRY = 20


def next_june(months: np.ndarray | pd.Series) -> np.ndarray:
    """The first June in or after each month."""
    return np.asarray(months + (JUNE - months) % 12)


def read_years(raw: Raw) -> pd.DataFrame:
    """A year that ends by March is public at the end of June, unless its earnings are known to have come out later."""
    years = raw.unique(raw.read("funda", more=ITEMS, needing=_NEEDED), ["gvkey", "datadate"], "funda")
    years = raw.unique(
        years.assign(period=MONTHLY.period_ending_near(years.datadate.to_numpy())), ["gvkey", "period"], "funda"
    )
    years = raw.keep(years, years.ib.notna() | years["at"].notna(), "funda", "no earnings and no assets")
    years = years.sort_values(["gvkey", "period"], ignore_index=True)
    june = next_june(years.period + 3)
    if raw.files("fundq"):
        reported = looked_up(read_reports(raw), years.index, gvkey=years.gvkey, period=years.period).rdq
        late = (reported > MONTHLY.last_day(june)).to_numpy()
        june = np.where(late, next_june(MONTHLY.period_of(reported.fillna(years.datadate))), june)
        if late.any():
            raw.inputs.ledger.note(
                f"{late.sum():,} fiscal years were announced after June, and count as public a June later."
            )
    return years.assign(june=june, origin=MONTHLY.last_day(june))


def measures(years: pd.DataFrame, special_items: bool) -> pd.DataFrame:
    """The models' inputs, and the characteristics that need no market data."""
    items = dict.fromkeys([*_NEEDED, *_OPTIONAL, *_ZERO_IF_BLANK])
    now = years.reindex(columns=list(items))
    now[_ZERO_IF_BLANK] = now[_ZERO_IF_BLANK].fillna(0)
    now["working"] = (now.act - now.che) - (now.lct - now.dlc)
    non_current = (now["at"] - now.act - now.ivao) - (now["lt"] - now.lct - now.dltt)
    now["net_assets"] = now.working + non_current + (now.ivst + now.ivao) - (now.dltt + now.dlc + now.pstk)
    last = _earlier(years, now, 1)
    change = now - last
    assets = last["at"].where(last["at"] > 0)

    from_cash_flow = (now.ib - now.oancf).where(years.fyear >= _CASH_FLOW_YEAR)
    accruals = from_cash_flow.fillna(change.working + change.txp - now.dp)
    earnings = now.ib if special_items else now.ib - now.spi
    book = now.ceq.where(now.ceq > 0)
    scaled = pd.DataFrame({"earnings": now.ib / assets, "cash_flow": (now.ib - accruals) / assets})
    jones = pd.DataFrame(
        {"one": 1, "sales": change.sale, "plant": now.ppegt, "accruals": accruals, "credit": change.rect}
    )
    return pd.DataFrame(
        {
            "earnings": earnings,
            "accruals": accruals,
            "total_accruals": change.net_assets,
            "pays_dividends": (now.dvt > 0).astype(float).where(now.dvt.notna()),
            "loss": (earnings < 0).astype(float).where(earnings.notna()),
            "leverage": (now.dltt + now.dlc) / book,
            "noa": (now.dlc + now.dltt + now.mib + now.pstk + now.ceq - now.che) / assets,
            "capex": now.capx / assets,
            "asset_growth": change["at"] / assets,
            "scaled_accruals": accruals / assets,
            "smoothness": -_volatility_ratio(years, scaled),
            "accruals_quality": -_abnormal(jones.div(assets, axis=0), [years.june, years.industry]).abs(),
        }
    )


def _earlier(years: pd.DataFrame, values: pd.DataFrame, back: int) -> pd.DataFrame:
    """The firm's values `back` years before, if they were public by now. A changed year end leaves a gap."""
    key = years.gvkey.to_numpy() * 10_000 + years.period.to_numpy()
    place = pd.Index(key).get_indexer(pd.Index(key - 12 * back))
    known = (place >= 0) & (years.june.to_numpy()[place] <= years.june.to_numpy())
    return pd.DataFrame(np.where(known[:, None], values.to_numpy(float)[place], np.nan), values.index, values.columns)


def _volatility_ratio(years: pd.DataFrame, scaled: pd.DataFrame) -> pd.Series:
    """The standard deviation of earnings over that of cash flow, in the past years that have both."""
    scaled = scaled.dropna().reindex(scaled.index)
    past = np.ma.masked_invalid([_earlier(years, scaled, back).to_numpy() for back in range(_SMOOTHNESS_YEARS)])
    earnings_sd, cash_flow_sd = past.std(axis=0).T
    ratio = pd.Series((earnings_sd / cash_flow_sd).filled(np.nan), scaled.index)
    return ratio.where(past.count(axis=0)[:, 0] >= _FEWEST_YEARS)


def _abnormal(scaled: pd.DataFrame, cells: list[pd.Series]) -> pd.Series:
    """The modified Jones model, by industry and year: fitted on sales, and applied to cash sales."""
    values = scaled.to_numpy()
    residuals = np.full(len(scaled), np.nan)
    complete = ~np.isnan(values[:, :4]).any(axis=1)
    for members in scaled.groupby(cells).indices.values():
        rows = members[complete[members]]
        if len(rows) >= _FEWEST_IN_INDUSTRY:
            X = values[rows, :3]
            accruals = values[rows, 3]
            credit = values[rows, 4]
            slopes = np.linalg.lstsq(X, accruals)[0]
            residuals[rows] = accruals - X @ slopes + slopes[1] * credit
    return pd.Series(residuals, scaled.index)
