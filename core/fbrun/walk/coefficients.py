"""Linear models' coefficients, window by window."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fbrun.contracts.variant import owner_and_value
from fbrun.data.calendar import DATE, Calendar

INTERCEPT = "(intercept)"


class Coefficients(NamedTuple):
    forecaster: str
    horizon: int
    cutoff: pd.Timestamp
    predictors: tuple[str, ...]
    values: ArrayLike  # the intercept is last


def as_table(fits: Sequence[Coefficients]) -> pd.DataFrame:
    """coefficients.parquet. Labels are categories, since a sweep has millions of rows."""
    fits = sorted(fits, key=lambda fit: (fit.horizon, fit.cutoff))
    counts = [len(fit.predictors) + 1 for fit in fits]
    owners = {fit.forecaster: owner_and_value(fit.forecaster) for fit in fits}
    codes: dict[str, int] = {}
    coded = {
        names: [codes.setdefault(name, len(codes)) for name in (*names, INTERCEPT)]
        for names in dict.fromkeys(fit.predictors for fit in fits)
    }
    each_fit = pd.DataFrame(
        {
            "forecaster": pd.Categorical([owners[fit.forecaster][0] for fit in fits]),
            "variant": pd.Categorical([owners[fit.forecaster][1] for fit in fits]),
            "horizon": np.array([fit.horizon for fit in fits], np.int64),
            "cutoff": Calendar.as_written(pd.DatetimeIndex([fit.cutoff for fit in fits]).to_numpy(DATE)),
        }
    )
    places = np.concatenate([np.empty(0, np.int64), *(coded[fit.predictors] for fit in fits)])
    return (
        each_fit.take(np.repeat(np.arange(len(fits)), counts))
        .reset_index(drop=True)
        .assign(
            predictor=pd.Categorical.from_codes(places, pd.Index(list(codes))),
            coefficient=np.concatenate([np.empty(0), *(np.asarray(fit.values) for fit in fits)]),
        )
    )
