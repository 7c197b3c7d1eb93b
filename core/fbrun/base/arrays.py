"""Names for array types, and one setting for their memory."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Dates: TypeAlias = NDArray[np.datetime64]
Durations: TypeAlias = NDArray[np.timedelta64]

# Once glibc has freed a block this large, it reuses the memory of smaller ones instead of asking the system afresh for
# each. That nearly halves the time of a regression. The block is never touched, so it costs nothing.
np.empty(32_000_000, np.uint8)
