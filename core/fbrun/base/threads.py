"""Spreading array work over cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import joblib
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before thread limits can reach it)
from threadpoolctl import ThreadpoolController

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST_THREADS = 8  # more would only wait for the interpreter's lock


def in_threads(function: Callable[[_Item], _Result], items: Iterable[_Item], jobs: int | None) -> list[_Result]:
    with ThreadPoolExecutor(min(jobs or joblib.cpu_count(), _MOST_THREADS)) as pool:
        return list(pool.map(function, items))


def one_blas_thread() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _libraries().limit(limits=1, user_api="blas")
    return limit


_libraries = cache(ThreadpoolController)  # finding them takes longer than a regression
