"""Which GPUs there are, and whether a forecaster can run here. No model library is imported."""

import ctypes
import os
import sys
from functools import cache
from importlib.util import find_spec

from fbrun.contracts.forecaster import Requires


@cache
def visible_gpus() -> tuple[str, ...]:
    """Each GPU as CUDA_VISIBLE_DEVICES names it. The driver is asked, since cuML imports happily without one."""
    count = ctypes.c_int()
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return ()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return ()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return tuple(listed.split(",")[: count.value] if listed else map(str, range(count.value)))


def obstacle(requires: Requires, device: str) -> str:
    """Why a forecaster cannot run here and what to do about it, or nothing if it can."""
    reasons = [f"{module} is not installed" for module in requires.modules if find_spec(module) is None]
    remedies = [f"Install it with: {requires.install}."] if requires.install else []
    if device == "cuda" and not visible_gpus():
        if not reasons:
            remedies = [f"On a machine with one, install it with: {requires.install}."] if remedies else []
        reasons.append("no NVIDIA GPU was found")
    if device == "cuda" and requires.cpu_equivalent:
        remedies.append(f"On a CPU, use {requires.cpu_equivalent}.")
    return " ".join([f"{', and '.join(reasons)}.", *remedies]) if reasons else ""
