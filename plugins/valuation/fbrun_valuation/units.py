"""Refusing amounts that are not in the unit of market equity."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fbrun import Floats, InputError, Panel

# The bounds of the median firm's amount over its market equity. They are wider than any market's.
_PLAUSIBLE = {"earnings": (0.008, 0.8), "book": (0.05, 10), "dividends": (0.002, 0.5), "assets": (0.08, 100)}
_MANY_FIRMS = 10
_LEEWAY_FOR_FEW = 20  # a few firms may all be unusual
_MOST_FORECAST_GROWTH = 8  # the median forecast's size over that of earnings, or the reverse


@dataclass(frozen=True)
class Amount:
    column: str
    kind: str
    values: Floats
    is_forecast: bool = False


def check_panel(panel: Panel) -> None:
    """A model's forecasts are in the outcome's unit, so they need no check of their own."""
    if panel.frequency != "annual" or not panel.has("market_equity"):
        return
    records = panel.records
    rows = records.row.to_numpy()
    columns = {
        role: panel.numbers(role)[rows] for role in ("earnings", "book", "dividends", "payout") if panel.has(role)
    }
    amounts = [Amount(panel.column(role), role, columns[role]) for role in _used(columns)]
    amounts.append(Amount(panel.outcome_column, "earnings", panel.table.numbers(panel.outcome_column)[rows]))
    horizons = records.horizon.to_numpy() if "horizon" in records else np.ones(len(rows))
    for name, values in panel.given.items():
        for horizon in range(1, 6):
            at_horizon = np.where(horizons == horizon, values[rows], np.nan)
            amounts.append(Amount(f"{name} for year {horizon}", "earnings", at_horizon, is_forecast=True))
    price = Amount(panel.column("market_equity"), "market_equity", panel.numbers("market_equity")[rows])
    fix = (
        'To convert a column, derive a copy and name it, as in --derive "dollars=COLUMN * 1e6" --column ROLE=dollars. '
        "If the units do agree, set check_units=false for each test, as in --set icc.check_units=false."
    )
    _refuse_mixed(price, amounts, records.entity.nunique(), fix)


def assets_fit(panel: Panel) -> bool:
    """Assets serve only the few firms that pay dividends after a loss, so a run can go on without them."""
    rows = panel.records.row.to_numpy()
    ratio = _typical_ratio(panel.numbers("assets")[rows], panel.numbers("market_equity")[rows])
    return not _is_odd(ratio, _PLAUSIBLE["assets"], panel.records.entity.nunique())


def check_columns(columns: Mapping[str, Floats], forecasts: tuple[str, ...]) -> None:
    """For a table with the names that `Valuation.rates` takes."""
    amounts = [Amount(name, name, columns[name]) for name in _used(columns)]
    amounts += [Amount(name, "earnings", columns[name], is_forecast=True) for name in forecasts if name in columns]
    price = Amount("market_equity", "market_equity", columns["market_equity"])
    _refuse_mixed(price, amounts, len(price.values), "If the units do agree, pass check_units=False.")


def _used(columns: Mapping[str, Floats]) -> list[str]:
    """The roles that enter a rate. Dividends and assets serve only to work out a payout ratio that is not given."""
    has_payouts = "payout" in columns and not np.isnan(columns["payout"]).any()
    unused = ("dividends", "assets") if has_payouts or "dividends" not in columns else ()
    return [role for role in _PLAUSIBLE if role in columns and role not in unused]


def _refuse_mixed(price: Amount, amounts: list[Amount], firms: int, fix: str) -> None:
    ratios = [(amount, price, _PLAUSIBLE[amount.kind]) for amount in amounts]
    # Earnings are the closer yardstick, which shows forecasts per share even for firms with few millions of shares.
    earnings = next((amount for amount in amounts if amount.kind == "earnings" and not amount.is_forecast), None)
    if earnings is not None:
        growth = 1 / _MOST_FORECAST_GROWTH, _MOST_FORECAST_GROWTH
        ratios += [(amount, earnings, growth) for amount in amounts if amount.is_forecast]
    odd: dict[str, str] = {}
    for amount, yardstick, bounds in ratios:
        ratio = _typical_ratio(amount.values, yardstick.values)
        if _is_odd(ratio, bounds, firms):
            odd.setdefault(amount.column, f"{amount.column} is typically {ratio:.2g} times {yardstick.column}")
    if odd:
        raise InputError(
            f"The amounts seem to be in different units: {'; '.join(odd.values())}. Put them all in one unit, and all "
            f"in total or all per share. {fix}"
        )


def _is_odd(ratio: float, bounds: tuple[float, float], firms: int) -> bool:
    leeway = 1 if firms >= _MANY_FIRMS else _LEEWAY_FOR_FEW
    low, high = bounds
    return ratio < low / leeway or ratio > high * leeway


def _typical_ratio(amounts: Floats, yardsticks: Floats) -> float:
    """The median ratio of their sizes, where neither is 0 or missing. NaN if there is no such row."""
    amounts = np.abs(amounts)
    yardsticks = np.abs(yardsticks)
    usable = (amounts > 0) & (yardsticks > 0)
    return float(np.median(amounts[usable] / yardsticks[usable])) if usable.any() else np.nan
