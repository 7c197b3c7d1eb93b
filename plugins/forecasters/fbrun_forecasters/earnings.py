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
    """The base of these models. Earnings are the latest public outcome.

    A row that lacks an item is neither trained on nor forecast.
    """

    winsorize: Annotated[float, Field(ge=0, lt=0.5)] = 0.0
    predict_from: Literal["raw", "winsorized"] = "raw"

    accepts_missing = True
    releases_gil = True

    @abstractmethod
    def regressors(self, items: pd.DataFrame) -> pd.DataFrame:
        """The regressors, from a table of the model's `inputs` and `earnings`."""

    def divisor(self, items: pd.DataFrame) -> pd.Series:
        """What each row's outcome is divided by for the fit, and its forecast multiplied by afterwards."""
        return pd.Series(1.0, items.index)

    def forecast(self, window: Window) -> Forecast:
        names = list(window.predictors)
        train_items = pd.DataFrame(window.X_train, columns=names).assign(earnings=window.train.last_outcome)
        new_items = pd.DataFrame(window.X_predict, columns=names).assign(earnings=window.predict.last_outcome)
        train = self.regressors(train_items).assign(outcome=window.y_train / self.divisor(train_items)).dropna()
        new = self.regressors(new_items)
        if len(train) <= 2 * train.shape[1]:
            return Forecast(np.full(len(new), np.nan))

        if self.winsorize:
            years = window.train.origin.dt.year[train.index]
            by_year = train.drop(columns=_DUMMIES, errors="ignore").groupby(years)
            low = by_year.quantile(self.winsorize)
            high = by_year.quantile(1 - self.winsorize)
            train[low.columns] = np.clip(train[low.columns], low.loc[years].to_numpy(), high.loc[years].to_numpy())
            if self.predict_from == "winsorized":
                new = new.clip(low.iloc[-1].reindex(new.columns), high.iloc[-1].reindex(new.columns), axis=1)

        slopes, intercept = _least_squares(train[new.columns].to_numpy(), train.outcome.to_numpy())
        values = ((new.to_numpy() * slopes).sum(axis=1) + intercept) * self.divisor(new_items)
        coefficients = dict(zip(new.columns, slopes, strict=True))
        return Forecast(values, {"rows": len(train), "intercept": intercept, **coefficients})


@dataclass(frozen=True)
class HVZ(CrossSectional):
    """Hou, van Dijk and Zhang (2012): earnings on assets, dividends, earnings, accruals and two dummies, in dollars.

    It needs the roles `assets`, `dividends` and `accruals`.

    Parameters
    ----------
    winsorize : float
        The share of each tail that is clipped within each year of the training rows.
    predict_from : {"raw", "winsorized"}
        "winsorized" also clips the rows to predict, at the last training year's limits.
    """

    heading = "HVZ"

    def inputs(self) -> tuple[str, ...]:
        return "assets", "dividends", "accruals"

    def regressors(self, items: pd.DataFrame) -> pd.DataFrame:
        return items.assign(pays_dividends=(items.dividends > 0).astype(float), loss=(items.earnings < 0).astype(float))


@dataclass(frozen=True)
class EarningsPersistence(CrossSectional):
    """Li and Mohanram (2014): earnings per share on itself, with its own intercept and slope after a loss.

    Parameters
    ----------
    winsorize, predict_from
        As for `HVZ`.
    per : str or None
        The column of shares. Later earnings are divided by today's shares too, so splits do not matter. Use None if
        the data is per share already.
    """

    per: str | None = "shares"

    heading = "earnings persistence"

    def inputs(self) -> tuple[str, ...]:
        return (self.per,) if self.per else ()

    def divisor(self, items: pd.DataFrame) -> pd.Series:
        if not self.per:
            return super().divisor(items)
        shares = items[self.per]
        return shares.where(shares > 0)

    def regressors(self, items: pd.DataFrame) -> pd.DataFrame:
        amounts = items.drop(columns=self.per) if self.per else items
        amounts = amounts.div(self.divisor(items), axis=0)
        return amounts.assign(loss=(amounts.earnings < 0).astype(float), loss_earnings=amounts.earnings.clip(upper=0))


@dataclass(frozen=True)
class ResidualIncome(EarningsPersistence):
    """Li and Mohanram (2014): `ep`, with book equity and total accruals per share.

    It needs the roles `book` and `total_accruals`.

    Parameters
    ----------
    winsorize, predict_from
        As for `HVZ`.
    per : str or None
        The column of shares. Later earnings are divided by today's shares too, so splits do not matter. Use None if
        the data is per share already.
    """

    heading = "residual income"

    def inputs(self) -> tuple[str, ...]:
        return "book", "total_accruals", *super().inputs()


def _least_squares(X: Floats, y: Floats) -> tuple[Floats, float]:
    """The slopes and the intercept. They are solved for on standardized columns, since dollars stand beside dummies."""
    means = X.mean(axis=0)
    factors = Standardized.factors(means, X.std(axis=0))
    slopes = np.linalg.lstsq((X - means) * factors, y - y.mean(), rcond=1e-10)[0] * factors
    return slopes, float(y.mean() - means @ slopes)
