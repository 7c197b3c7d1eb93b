"""How the tree kernels are compiled.

Their indices are unsigned in the hot loops, since numba tests a signed one for being negative.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

import numba

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def kernel(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile at the first call, to code that runs outside Python's lock and is kept on disk for later runs."""
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    # If neither the install nor the home folder is writable, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Callable[_Arguments, _Result], compiled)
