"""Spreading array work over cores."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import joblib

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MOST = 8  # beyond it the interpreter's lock, not the cores, sets the pace


def in_threads(function: Callable[[_Item], _Result], items: Iterable[_Item], jobs: int | None) -> list[_Result]:
    with ThreadPoolExecutor(min(jobs or joblib.cpu_count(), _MOST)) as pool:
        return list(pool.map(function, items))
