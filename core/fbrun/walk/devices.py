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
    if driver.cuInit(0) != 0 or driver.cuDeviceGetCount(ctypes.byref(count)) != 0:  # error codes
        return ()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed:
        return tuple(listed.split(",")[: count.value])
    return tuple(str(number) for number in range(count.value))


def obstacle(requires: Requires, device: str) -> str:
    """Why a forecaster cannot run here and what to do about it. It is empty if the forecaster can run."""
    absent = [module for module in requires.modules if find_spec(module) is None]
    reasons = [f"{module} is not installed" for module in absent]
    if device == "cuda" and not visible_gpus():
        reasons.append("no NVIDIA GPU was found")
    if not reasons:
        return ""

    sentences = [f"{', and '.join(reasons)}."]
    if requires.install and absent:
        sentences.append(f"Install it with: {requires.install}.")
    elif requires.install:
        sentences.append(f"On a machine with one, install it with: {requires.install}.")
    if device == "cuda" and requires.cpu_equivalent:
        sentences.append(f"On a CPU, use {requires.cpu_equivalent}.")
    return " ".join(sentences)
