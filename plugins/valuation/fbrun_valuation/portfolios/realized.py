"""Portfolios whose returns are in a realized column. Each row's return starts at its own origin."""

import numpy as np
import pandas as pd

from fbrun import NotApplicable, Sample
from fbrun.calendar import Calendar
from fbrun_valuation.portfolios.sorting import DAY, DAYS, EQUAL, VALUE, Performance, mean_returns, quantiles_of

_ADVICE = "To sort stocks with different origins together, give a file in portfolios.returns."
_OR_ELSE = "portfolios.rebalance=1m does so too, but ranks a month's early stocks against its later ones."
_LONGEST = 20 * 366 * DAY  # that a return may run


def realized_returns(sample: Sample, column: str, percent: bool = False) -> pd.Series:
    returns = sample.realized(column) / (100 if percent else 1)
    if (returns < -1).any():
        raise NotApplicable(f"{column} has values below -1. Give returns as decimals, with missing codes blank.")
    return returns


def follow_realized(
    sample: Sample, stage: str, stocks: pd.DataFrame, count: int, span: str, gap: str, together: str | None
) -> Performance:
    """Sort the `stocks` of each origin, or of each block of the span `together`, and pool the sorts of each `gap`.

    `stocks` has the columns entity, origin, signal, gain and perhaps weight.
    """
    ledger, calendar = sample.panel.ledger, sample.panel.calendar
    formations = calendar.blocks(stocks.origin, together) if together else stocks.origin
    members = stocks.assign(
        formed=stocks.origin.groupby(np.asarray(formations)).transform("max"),
        portfolio=quantiles_of(stocks.signal, formations, count),
    )
    members = ledger.keep(members, members.portfolio.notna(), stage, f"fewer than {count} stocks to sort")
    if members.empty:
        raise NotApplicable(f"No origin has {count} stocks with a signal. {_ADVICE} {_OR_ELSE}")
    if len(members) < len(stocks) / 2:
        ledger.warn(f"Most origins have fewer than {count} stocks, and so make no portfolios. {_ADVICE}")
    if (members.origin < members.formed).any():
        ledger.warn(f"Stocks are ranked against some whose signals came out later in the same {together}. {_ADVICE}")

    earning = ledger.keep(members, members.gain.notna(), stage, "in a portfolio, but with no return")
    if earning.empty:
        raise NotApplicable("No stock in a portfolio has a return.")
    earning = earning.assign(period=pd.factorize(calendar.blocks(earning.formed, gap), sort=True)[0])
    gains = {EQUAL: earning.gain}
    if "weight" in earning:
        # Sizes count within a sort. Between the sorts of a period, the number of stocks does.
        sorts = earning.weight.groupby([earning.formed, earning.portfolio])
        gains[VALUE] = earning.gain * earning.weight / sorts.transform("mean")
        weighted = gains[VALUE].count()
        ledger.lose(stage, "no weight, so in equal-weighted returns only", len(earning) - weighted, weighted)

    windows = earning.groupby(["period", "origin"]).size().rename("share").reset_index()
    starts = windows.origin.to_numpy().astype(DAYS)
    means = {name: mean_returns(gain, earning.period, earning.portfolio, count) for name, gain in gains.items()}
    return Performance(
        members=members.drop(columns="gain"),
        returns=means,
        counts={name: gain.groupby(earning.portfolio).count() for name, gain in gains.items()},
        dates=earning.formed.groupby(earning.period).max().to_numpy(),
        windows=windows.assign(start=starts, end=_after(calendar, starts, span)),
        overlap=_overlap(calendar, earning, span),
    )


def _after(calendar: Calendar, days: np.ndarray, span: str) -> np.ndarray:
    """The day a span later. From a month's end, that is a month's end."""
    candidates = np.arange(days.min(), days.max() + _LONGEST)
    return np.asarray(candidates[np.searchsorted(calendar.before(candidates, span), days, side="right") - 1])


def _overlap(calendar: Calendar, rows: pd.DataFrame, span: str) -> float:
    """The periods that a return lasts beyond the first, and a fraction more if a period's origins are staggered."""
    days = pd.Series(rows.origin.to_numpy().astype(DAYS).astype(np.int64), rows.index)
    middles = days.groupby(rows.period).mean().to_numpy()
    if len(middles) < 2:
        return 0.0
    places = np.arange(len(middles))
    rounded = middles.round().astype(np.int64)
    reached = calendar.before(rounded.astype(DAYS), span).astype(DAYS).astype(np.int64)
    lengths = (places - np.interp(reached, rounded, places, left=np.nan))[reached >= rounded[0]]
    length = np.median(lengths) if len(lengths) else len(middles)
    stagger = np.std(days - middles[rows.period]) / np.median(np.diff(middles))
    return max(round(float(length - 1 + stagger), 1), 0.0)
