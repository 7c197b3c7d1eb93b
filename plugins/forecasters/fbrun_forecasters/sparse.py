"""Lasso and elastic net."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Self

from pydantic import Field, PositiveFloat

from fbrun import BatchForecaster, Floats, Forecast, Regularization, Standardized, Window

_MOST_SWEEPS = 1_000_000


@dataclass(frozen=True)
class ElasticNet(BatchForecaster):
    """scikit-learn's ElasticNet, with predictors and outcome standardized, so that alpha has no units.

    Parameters
    ----------
    alpha : float
        The strength of the penalty.
    l1_ratio : float
        The share of the penalty that is on absolute values. The rest is on squares.
    """

    alpha: PositiveFloat = 0.01
    l1_ratio: Annotated[float, Field(gt=0, le=1)] = 0.5

    learns_changes = True
    regularization = Regularization(("alpha",), raising="more")
    auto = {"alpha": (1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1), "l1_ratio": (0.1, 0.5, 0.9)}
    releases_gil = True
    windows_at_once = 1

    @classmethod
    def forecast_many(cls, variants: Sequence[Self], windows: Sequence[Window]) -> Iterator[list[Forecast]]:
        for window in windows:
            data = Standardized(window)
            gram = data.X.T @ data.X
            cross = data.X.T @ data.y
            yield [data.fitted(variant._coefficients(data, gram, cross)) for variant in variants]

    def _coefficients(self, data: Standardized, gram: Floats, cross: Floats) -> Floats:
        from sklearn.linear_model import enet_path

        # Each fit starts from zero: a warm start would make a result depend on the other variants.
        _, path, _, (sweeps,) = enet_path(
            data.X,
            data.y,
            l1_ratio=self.l1_ratio,
            alphas=[self.alpha],
            precompute=gram,
            Xy=cross,
            check_input=False,
            return_n_iter=True,
            tol=1e-8,
            max_iter=_MOST_SWEEPS,
        )
        if sweeps >= _MOST_SWEEPS:
            raise ArithmeticError(f"coordinate descent did not converge at alpha={self.alpha:g}; raise alpha")
        coefficients: Floats = path[:, 0]
        return coefficients


@dataclass(frozen=True)
class Lasso(ElasticNet):
    """The lasso, with predictors and outcome standardized, so that alpha has no units.

    Parameters
    ----------
    alpha : float
        The strength of the penalty.
    """

    l1_ratio: float = field(default=1.0, init=False)

    auto = {"alpha": ElasticNet.auto["alpha"]}
