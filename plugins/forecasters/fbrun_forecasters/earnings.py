"""The cross-sectional earnings models of the accounting literature: pooled least squares on a few named items."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from fbrun import Floats, Forecast, Forecaster, Standardized, Window

_DUMMIES = ["pays_dividends", "loss"]


@dataclass(frozen=True)
class CrossSectional(Forecaster):
    """A row that lacks an item is neither trained on nor forecast. Earnings are the latest public outcome."""

    winsorize: Annotated[float, Field(ge=0, lt=0.5)] = 0.0
    """The share of each tail that is clipped within each year of the training rows."""
    predict_from: Literal["raw", "winsorized"] = "raw"
    """`winsorized` clips the rows to predict at the last training year's limits."""

    accepts_missing = True
    releases_gil = True

    @abstractmethod
    def regressors(self, items: pd.DataFrame) -> pd.DataFrame: ...

    def divisor(self, items: pd.DataFrame) -> pd.Series:
        return pd.Series(1.0, items.index)

    def forecast(self, window: Window) -> Forecast:
        old, new = (
            pd.DataFrame(X, columns=list(window.predictors)).assign(earnings=rows.last_outcome)
            for X, rows in ((window.X_train, window.train), (window.X_predict, window.predict))
        )
        train = self.regressors(old).assign(outcome=window.y_train / self.divisor(old)).dropna()
        X = self.regressors(new)
        if len(train) <= 2 * train.shape[1]:
            return Forecast(np.full(len(X), np.nan))
        if self.winsorize:
            years = window.train.origin.dt.year[train.index]
            levels = train.drop(columns=_DUMMIES, errors="ignore").groupby(years)
            low, high = (levels.quantile(share) for share in (self.winsorize, 1 - self.winsorize))
            train[low.columns] = np.clip(train[low.columns], low.loc[years].to_numpy(), high.loc[years].to_numpy())
            if self.predict_from == "winsorized":
                X = X.clip(low.iloc[-1].reindex(X.columns), high.iloc[-1].reindex(X.columns), axis=1)
        slopes, intercept = _least_squares(train[X.columns].to_numpy(), train.outcome.to_numpy())
        values = ((X.to_numpy() * slopes).sum(axis=1) + intercept) * self.divisor(new)
        return Forecast(
            values, {"rows": len(train), "intercept": intercept, **dict(zip(X.columns, slopes, strict=True))}
        )


@dataclass(frozen=True)
class HVZ(CrossSectional):
    """Hou, van Dijk and Zhang (2012): earnings on assets, dividends, earnings, accruals and two dummies, in dollars."""

    def inputs(self) -> tuple[str, ...]:
        return "assets", "dividends", "accruals"

    def regressors(self, items: pd.DataFrame) -> pd.DataFrame:
        return items.assign(pays_dividends=(items.dividends > 0) * 1.0, loss=(items.earnings < 0) * 1.0)


@dataclass(frozen=True)
class EarningsPersistence(CrossSectional):
    """Li and Mohanram (2014): earnings per share on itself, with its own intercept and slope after a loss."""

    per: str | None = "shares"
    """Later earnings too are divided by today's, so splits do not matter. None if the data is per share already."""

    def inputs(self) -> tuple[str, ...]:
        return (self.per,) if self.per else ()

    def divisor(self, items: pd.DataFrame) -> pd.Series:
        return items[self.per].where(items[self.per] > 0) if self.per else super().divisor(items)

    def regressors(self, items: pd.DataFrame) -> pd.DataFrame:
        amounts = items.drop(columns=[self.per] if self.per else []).div(self.divisor(items), axis=0)
        return amounts.assign(loss=(amounts.earnings < 0) * 1.0, loss_earnings=amounts.earnings.clip(upper=0))


@dataclass(frozen=True)
class ResidualIncome(EarningsPersistence):
    """Li and Mohanram (2014): `ep`, with book equity and total accruals per share."""

    def inputs(self) -> tuple[str, ...]:
        return "book", "total_accruals", *super().inputs()


def _least_squares(X: Floats, y: Floats) -> tuple[Floats, float]:
    """At unit scale, since dollars stand beside dummies."""
    means = X.mean(axis=0)
    factors = Standardized.factors(means, X.std(axis=0))
    slopes = np.linalg.lstsq((X - means) * factors, y - y.mean(), rcond=1e-10)[0] * factors
    return slopes, float(y.mean() - means @ slopes)
