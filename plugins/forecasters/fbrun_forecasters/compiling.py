"""How the tree kernels are compiled.

Their indices are unsigned in the hot loops, since numba tests a signed one for being negative.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import ParamSpec, TypeVar, cast

import numba

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_SHARED_FILES = ("bins.py", "compiling.py", "splitting.py")
_SHARED_VERSION = zlib.crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _SHARED_FILES))


def kernel(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Compile at the first call, to code that runs outside Python's lock and is kept on disk for later runs."""
    # numba notices edits only to a kernel's own file, but it builds in the kernels and constants of the shared ones.
    function.__qualname__ += f"_{_SHARED_VERSION}"
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    # If neither the install nor the home folder is writable, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Callable[_Arguments, _Result], compiled)
