"""Portfolios that are formed on fixed dates, and followed through a table of returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fbrun import Floats, InputError, NotApplicable, Sample
from fbrun.calendar import Calendar
from fbrun_valuation.portfolios.dated import DAILY
from fbrun_valuation.portfolios.sorting import DAY, DAYS, EQUAL, VALUE, Performance, quantiles_of
from fbrun_valuation.portfolios.stock_returns import StockReturns

_MOST_PLACES = 15_000_000
_LONGEST = 11 * 366 * DAY  # beyond the last origin, in which to look for formations


@dataclass(frozen=True)
class Schedule:
    rebalance: str
    max_age: str
    hold: int
    skip: int


def follow_held(
    sample: Sample, stage: str, stocks: pd.DataFrame, count: int, market: StockReturns, schedule: Schedule
) -> Performance:
    """`stocks` has the columns entity, origin, signal and perhaps weight."""
    ledger = sample.panel.ledger
    formations = _formations(sample.panel.calendar, stocks.origin, schedule.rebalance)
    members = _standing(sample, stage, stocks, formations, schedule.max_age)
    members["portfolio"] = quantiles_of(members.signal, members.formation, count)
    stage += ", places"
    ledger.start(stage, "stocks at each formation", len(members))
    members = ledger.keep(members, members.portfolio.notna(), stage, f"fewer than {count} stocks to sort")
    if members.empty:
        raise NotApplicable(f"No formation has {count} stocks with a signal.")
    if "weight" in members:
        members["weight"] *= market.growth(members.entity, members.origin, formations[members.formation])

    weightings = [EQUAL, VALUE] if "weight" in members else [EQUAL]
    entities, portfolios = members.entity.to_numpy(), members.portfolio.to_numpy(np.int64)
    weights = np.array([np.ones(len(members)), members.get("weight", np.ones(len(members)))])[: len(weightings)]
    totals = np.zeros((len(weightings), count, len(market.ends)))
    cohorts = np.zeros_like(totals)
    is_held, has_return, gaps = np.zeros(len(members), bool), np.zeros(len(members), bool), 0
    for rows, periods in _holdings(members, formations, market, schedule):
        returns = market.of(entities[rows], periods)
        earned = _bought_and_held(returns, weights[:, rows], portfolios[rows], count)
        totals[:, :, periods] += np.nan_to_num(earned)
        cohorts[:, :, periods] += ~np.isnan(earned)
        missing = np.isnan(returns)
        is_held[rows], has_return[rows] = True, ~missing.all(axis=1)
        gaps += int(missing[has_return[rows]].sum())

    left = int(has_return.sum())
    ledger.lose(stage, f"formed when {market.name} has no period to hold", (~is_held).sum(), is_held.sum())
    ledger.lose(stage, "in a portfolio, but with no return", is_held.sum() - left, left)
    if not left:
        raise NotApplicable(f"{market.name} has no return of any stock after its origin. Check the dates.")
    if gaps:
        ledger.note(f"Returns missing for part of the time that a stock was held ({sample.stage}): {gaps:,}.")
    counted = has_return & ~np.isnan(weights)
    ledger.lose(stage, "no weight, so in equal-weighted returns only", left - counted[-1].sum(), counted[-1].sum())

    invested = np.flatnonzero(cohorts[0].any(axis=0))
    periods = np.arange(invested[0], invested[-1] + 1)
    means = (totals / np.where(cohorts > 0, cohorts, np.nan))[:, :, periods]
    ends = market.ends[periods]
    # A day's return goes with that day's factors alone, even if the table lacks the day before.
    starts = ends - DAY if market.length == DAILY else market.starts[periods]
    return Performance(
        members=members.assign(formed=formations[members.formation]).drop(columns="formation"),
        returns={name: pd.DataFrame(means[at].T, columns=range(1, count + 1)) for at, name in enumerate(weightings)},
        counts={name: pd.Series(np.bincount(portfolios[counted[at]])) for at, name in enumerate(weightings)},
        dates=ends,
        windows=pd.DataFrame({"period": periods - periods[0], "start": starts, "end": ends, "share": 1}),
    )


def _formations(calendar: Calendar, origins: pd.Series, rebalance: str) -> np.ndarray:
    """The last day of each block of time, from the first origin on."""
    days = origins.to_numpy().astype(DAYS)
    days = np.arange(days.min(), days.max() + _LONGEST)
    return np.asarray(days[:-1][np.diff(calendar.blocks(days, rebalance)) != 0])


def _standing(sample: Sample, stage: str, stocks: pd.DataFrame, formations: np.ndarray, max_age: str) -> pd.DataFrame:
    """A row for each stock at each formation at which it is its entity's latest, and still fresh."""
    panel = sample.panel
    # All of the data's rows, so that one with no signal, or in another group of a split, still ends an older one.
    records = panel.rows(sample.horizon)[["entity", "origin"]].drop_duplicates()
    records["replaced"] = records.groupby("entity").origin.shift(-1)
    replaced = stocks[["entity", "origin"]].merge(records, how="left").replaced.to_numpy().astype(DAYS)
    origins = stocks.origin.to_numpy().astype(DAYS)
    first = np.searchsorted(formations, origins)
    stale = np.searchsorted(panel.calendar.before(formations + DAY, max_age), origins, side="right")
    stop = np.minimum(np.maximum(stale, first + 1), np.searchsorted(formations, replaced))  # NaT sorts last
    lives = stop - first
    panel.ledger.lose(stage, "replaced by a newer row before a formation", (lives == 0).sum(), (lives > 0).sum())
    if lives.sum() > _MOST_PLACES:
        raise InputError(
            f"The portfolios would have {lives.sum():,} places in all, and the most is {_MOST_PLACES:,}. "
            "Lengthen portfolios.rebalance, or test fewer years with --from and --until."
        )
    rows = np.repeat(np.arange(len(stocks)), lives)
    formation = np.arange(len(rows)) - np.repeat(np.cumsum(lives) - stop, lives)
    order = np.argsort(formation, kind="stable")
    return stocks.iloc[rows[order]].reset_index(drop=True).assign(formation=formation[order])


def _holdings(
    members: pd.DataFrame, formations: np.ndarray, market: StockReturns, schedule: Schedule
) -> list[tuple[slice, np.ndarray]]:
    """For each formation that is traded: its rows of `members`, and the periods in which they are held."""
    bounds = np.searchsorted(members.formation, np.arange(len(formations) + 1))
    # A week that ends on Sunday can be traded on Friday, unless a signal came out in between.
    days = np.busday_offset(formations, 0, roll="backward")
    np.maximum.at(days, members.formation.to_numpy(), members.origin.to_numpy().astype(DAYS))
    firsts = market.first_after(days) + schedule.skip
    is_covered = (days >= market.starts[0]) & (firsts < len(market.ends))
    turns = np.append(np.unique(firsts[is_covered]), len(market.ends))
    # Of several formations with no trading between them, the last takes effect.
    traded = {firsts[at]: at for at in np.flatnonzero(is_covered & (np.diff(bounds) > 0))}
    holdings = []
    for first, at in traded.items():
        stop = turns[min(int(np.searchsorted(turns, first)) + schedule.hold, len(turns) - 1)]
        holdings.append((slice(bounds[at], bounds[at + 1]), np.arange(first, stop)))
    return holdings


def _bought_and_held(returns: Floats, weights: Floats, portfolios: np.ndarray, count: int) -> Floats:
    """By weighting, portfolio and period. Weights grow with returns, and a stock with no return is left out."""
    gains = np.nan_to_num(returns)
    grown = np.ones_like(gains)
    np.cumprod(1 + gains[:, :-1], axis=1, out=grown[:, 1:])
    grown[np.isnan(returns)] = 0
    bought = np.nan_to_num(weights)[:, None, :] * (portfolios == np.arange(1, count + 1)[:, None])
    values = bought @ grown
    return np.asarray(bought @ (grown * gains) / np.where(values > 0, values, np.nan))
