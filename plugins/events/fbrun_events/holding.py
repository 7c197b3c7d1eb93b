"""Buy-and-hold abnormal returns: a dollar in the security, less a dollar in its benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun import Floats, Ledger
from fbrun_events.abnormal import by_value
from fbrun_events.markets import Market
from fbrun_events.placing import is_uncovered

_MANY_STOPS = 0.2  # of the events: more than delistings explain


@dataclass(frozen=True)
class Held:
    """A row for each event."""

    daily: Floats  # each day's change in the gap between the two holdings. They sum to the BHAR, or are NaN.
    traded: np.ndarray  # days with a return
    stopped: np.ndarray  # whether its returns stop before the last day
    paid: np.ndarray  # whether a delisting return was added
    reasons: np.ndarray  # why it has no BHAR, or ""


def buy_and_hold(
    markets: Sequence[Market],
    exchanges: np.ndarray,
    securities: np.ndarray,
    days: np.ndarray,
    betas: Floats,
    hold: range,
) -> Held:
    """The benchmark earns the risk-free rate, plus the factors times `betas`.

    It leaves out the model's intercept. That is the stock's past luck, which is related to its news, and over a long
    period would pass for a reversal. Nothing that befalls a security after it is bought can remove its event: on
    a day with no return, and after its last, the money earns the benchmark.
    """
    count = len(days)
    daily = np.full((count, len(hold)), np.nan)
    traded = np.zeros(count, np.int64)
    stopped, paid, uncovered, unpriced, no_market = np.zeros((5, count), bool)
    for exchange, on_exchange in by_value(exchanges):
        market = markets[exchange]
        returns = market.returns
        uncovered[on_exchange] = is_uncovered(market.calendar, days[on_exchange], hold[0], hold[-1])
        # The market's column may run on after every security's has ended.
        last_days = market.days.take(days[on_exchange] + hold[-1], mode="clip")
        uncovered[on_exchange] |= last_days > returns.last[market.members].max()
        covered = on_exchange[~uncovered[on_exchange]]
        for day, on_day in by_value(days[covered]):
            events = covered[on_day]
            held = securities[events]
            dates = market.days[day + hold.start : day + hold.stop]
            # After a halt, the first return would hold news from before the purchase.
            eve = market.days[[max(day + hold.start - 1, 0)]]
            unpriced[events] = np.isnan(returns.on(held, eve)[:, 0]) & (returns.first[held] != dates[0])

            own = returns.on(held, dates)
            benchmark = market.risk_free[dates] + betas[events] @ market.factors[dates].T
            no_market[events] = np.isnan(market.factors[dates]).any() or np.isnan(market.risk_free[dates]).any()
            has_return = ~np.isnan(own)
            traded[events] = has_return.sum(axis=1)
            stopped[events] = ~has_return[:, -1]
            growth = 1 + np.where(has_return, own, benchmark)
            paid[events] = _add_delisting_returns(growth, market, held, dates)
            gaps = np.cumprod(growth, axis=1) - np.cumprod(1 + benchmark, axis=1)
            daily[events] = np.diff(gaps, axis=1, prepend=0)
    obstacles = {
        "holding period not covered by the returns": uncovered,
        "not trading when the holding period starts": unpriced,
        "no market return in the holding period": no_market,
        "too few estimation days": np.isnan(betas).any(axis=1),
    }
    reasons = np.select(list(obstacles.values()), list(obstacles), "")
    kept = reasons == ""
    daily[~kept] = np.nan
    return Held(daily, traded, stopped & kept, paid & kept, reasons)


def _add_delisting_returns(growth: Floats, market: Market, securities: np.ndarray, dates: np.ndarray) -> np.ndarray:
    """Put each on the first day after its delisting, if that is one of `dates`. Returns which rows have one."""
    if market.delistings is None:
        return np.zeros(len(securities), bool)
    payments = market.delistings.returns[securities]
    columns = np.searchsorted(market.returns.days[dates], market.delistings.dates[securities], side="right")
    paid = ~np.isnan(payments) & (columns < len(dates))
    growth[paid, columns[paid]] = 1 + payments[paid]
    return np.asarray(paid)


def account_for_gaps(held: Held, ledger: Ledger) -> None:
    kept = held.reasons == ""
    halted = np.count_nonzero(kept & ~held.stopped & (held.traded < held.daily.shape[1]))
    if halted:
        ledger.note(
            f"Events with missing returns in the holding period, which earn the benchmark on those days: {halted:,}."
        )
    stopped = np.count_nonzero(held.stopped)
    if not stopped:
        return
    paid = np.count_nonzero(held.paid)
    note = f"Events whose returns stop in the holding period, and then earn the benchmark: {stopped:,}."
    if paid:
        note += f" A delisting return is added to {paid:,} of them."
    else:
        note += " None has a delisting return to add. CRSP's legacy daily file needs --delistings for those."
    ledger.note(note)
    if stopped > _MANY_STOPS * kept.sum():
        ledger.warn(
            f"The returns of {stopped / kept.sum():.0%} of the events stop in the holding period. If the file holds "
            "only the days near each event, export more days or shorten --hold."
        )


def as_columns(held: Held) -> pd.DataFrame:
    days_traded = pd.Series(held.traded, dtype="Int64").where(held.reasons == "")
    return pd.DataFrame({"bhar": held.daily.sum(axis=1), "days_traded": days_traded, "bhar_reason": held.reasons})
