"""Work that depends on which rows there are, and not on their forecasts. A sweep's variants all have the same rows."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from xxhash import xxh3_128_digest


def which(rows: pd.DataFrame) -> Hashable:
    """The same for two tables of forecasts only if they have the same rows, in the same order."""
    first = rows[["horizon", "author"]][:1].astype("str")  # a model's rows have no author
    return xxh3_128_digest(np.ascontiguousarray(rows.row.to_numpy()).data), *first.to_numpy().ravel()


@dataclass
class Shared:
    _found: dict[Hashable, np.ndarray] = field(default_factory=dict)

    def once(self, find: Callable[[], np.ndarray], *key: Hashable) -> np.ndarray:
        if key not in self._found:
            self._found[key] = find()
        return self._found[key]


def at(values: pd.Series, places: np.ndarray) -> np.ndarray:
    """The values at these positions, and a missing one for each -1."""
    return np.asarray(pd.api.extensions.take(values.to_numpy(), places, allow_fill=True))
