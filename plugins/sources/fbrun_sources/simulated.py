"""The model economy as a forecast table, with analysts."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, NonNegativeInt

from fbrun import Dataset, Inputs, Source
from fbrun.calendar import MONTHLY
from fbrun_sources.economy import COMMON_SHARE, INNOVATION, MEAN_EARNINGS, PERSISTENCE, simulate_economy
from fbrun_sources.labels import ACCOUNTS, EPS, FIRMS
from fbrun_sources.processes import check_size, january_of

_FIRST_YEAR = 1986
_LAST_YEAR = 2019
_ADOPTION_YEAR = 2013
_JUDGEMENT = 0.1  # the standard deviation of the noise in each group of analysts' view
_ACCOUNTS = ("eps", "previous_eps", "price", "book", "roa", "leverage", "stock_return")
_ROLES = ("rd", "age", "investment", "debt_issuance")


@dataclass(frozen=True)
class Simulated(Source):
    """Simulated firms and analysts, 1986-2019. Not real data.

    Analysts follow equation 7 of the paper: they weight the signal by 1 / (1 + noise variance + penalty).

    Parameters
    ----------
    firms : int
        How many are listed at any time.
    origins : {"annual", "monthly"}
        How often forecasts are made.
    horizons : int
        How many years ahead they reach.
    penalty : float
        The analysts' shrinkage.
    technical_penalty : float
        The shrinkage of technical analysts from 2013 on.
    seed : int, optional
        Set it to hold the data fixed while the run's seed varies.
    common_share : float
        The share of the standard deviation of the average firm's news that comes from a shock to all firms.
    """

    firms: Annotated[int, Field(ge=2)] = 600
    origins: Literal["annual", "monthly"] = "annual"
    horizons: Annotated[int, Field(ge=1, le=6)] = 3
    penalty: NonNegativeFloat = 0.6
    technical_penalty: NonNegativeFloat = 0.1
    seed: NonNegativeInt | None = None
    common_share: Annotated[float, Field(ge=0, le=1)] = COMMON_SHARE

    @property
    def simulated(self) -> bool:
        return True

    def __post_init__(self) -> None:
        check_size(self.firms * (_LAST_YEAR - _FIRST_YEAR + 1) * self._months * self.horizons * 2)

    @property
    def _months(self) -> int:
        return 12 if self.origins == "monthly" else 1

    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        random = np.random.default_rng(inputs.seed if self.seed is None else self.seed)
        years = simulate_economy(self.firms, _FIRST_YEAR - 1, _LAST_YEAR, random, self.common_share)
        years = years.set_index(["firm", "year"], drop=False)
        # A fiscal year is reported early in the next, which is when forecasts are made from it.
        years["announced"] = MONTHLY.first_day(_report_month(years)) + pd.to_timedelta(years.report_day - 1, "D")
        years["bm"] = years.book / years.price
        origins = self._origins(years, random)
        table = pd.concat([self._forecasts(origins, years, h) for h in range(1, self.horizons + 1)], ignore_index=True)
        inputs.tables["coverage"] = _coverage(years, random)
        inputs.labels.update(FIRMS | ACCOUNTS, outcome=EPS, authors="groups of analysts")
        return table, Dataset(
            entity="firm",
            time="origin",
            target="target",
            outcome="actual",
            known_at="announced",
            horizon_column="horizon",
            author="author",
            given=("analysts",),
            predictors=("signal", *_ACCOUNTS, *_ROLES),
            frequency="annual",
        )

    def _origins(self, years: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
        """One row for each firm, origin and group of analysts, with their view of next year's fundamental."""
        reported = years[years.year < _LAST_YEAR]
        news = _ahead(years, reported, 1).news.to_numpy()
        news = np.where(np.isnan(news), random.normal(0, INNOVATION, len(news)), news)  # of firms about to exit
        judgements = random.normal(0, _JUDGEMENT, (2, len(reported)))
        rumour = np.zeros(len(reported))
        parts = []
        for month in range(self._months):
            # Next year's news leaks out month by month, as a Brownian bridge; half is out by the last.
            if month:
                months_left = 24 - (month - 1)
                step_sd = INNOVATION * np.sqrt((1 - 1 / months_left) / 24)
                rumour += (news - rumour) / months_left + random.normal(0, step_sd, len(news))
            origin = pd.Series(MONTHLY.last_day(_report_month(reported) + month), reported.index)
            signal = reported.signal + rumour / PERSISTENCE
            seen = reported["size"] * (MEAN_EARNINGS + signal)
            for technical, author in enumerate(("non_technical", "technical")):
                penalty = np.full(len(reported), self.penalty, float)
                if technical:
                    penalty[origin.dt.year >= _ADOPTION_YEAR] = self.technical_penalty
                weight = 1 / (1 + reported.noise**2 + penalty)
                view = PERSISTENCE * weight * (signal + judgements[technical])
                parts.append(reported.assign(origin=origin, author=author, technical=technical, view=view, signal=seen))
        origins = pd.concat(parts, ignore_index=True)
        return origins.query(f"origin < '{_LAST_YEAR + 1}'")

    def _forecasts(self, origins: pd.DataFrame, years: pd.DataFrame, horizon: int) -> pd.DataFrame:
        outcomes = _ahead(years, origins, horizon)
        return origins[["origin", "author", "technical", "signal", "bm", *_ACCOUNTS, *_ROLES]].assign(
            firm="SIM" + origins.firm.astype("str").str.zfill(6),
            target=MONTHLY.last_day(january_of(origins.year + horizon) + 11),
            horizon=horizon,
            analysts=origins["size"] * (MEAN_EARNINGS + PERSISTENCE ** (horizon - 1) * origins.view),
            actual=outcomes.eps,
            announced=outcomes.announced,
        )


def _coverage(years: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Who follows which firm. A fifth of analysts are technical, and they lean toward firms that do research."""
    rows = years.reset_index(drop=True)
    team = max(len(years) // 1000, 2)
    high_tech = rows.usual_rd > 0.08
    technical = random.random(len(rows)) < np.where(high_tech, 0.4, 0.15)
    analyst = np.where(technical, random.integers(team, size=len(rows)), random.integers(team, 5 * team, len(rows)))
    return pd.DataFrame(
        {
            "analyst": analyst,
            "technical": technical,
            "year": rows.year + 1,
            "entity": rows.firm,
            "age": rows.age,
            "assets": rows.book / (1 - rows.leverage),
            "high_tech": high_tech,
        }
    )


def _ahead(years: pd.DataFrame, rows: pd.DataFrame, horizon: int) -> pd.DataFrame:
    later = pd.MultiIndex.from_arrays([rows.firm, rows.year + horizon])
    return pd.DataFrame(
        {name: years[name].reindex(later).to_numpy() for name in ("news", "eps", "announced")}, rows.index
    )


def _report_month(years: pd.DataFrame) -> np.ndarray:
    return np.asarray(january_of(years.year + 1) + years.report_month - 1)
