"""Sharing windows out among GPUs, one process each."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

import joblib
from joblib.externals.loky import ProcessPoolExecutor

_Result = TypeVar("_Result")
_work: list[Callable[[int], Any]] = []  # within a GPU's process, the one piece of work that it last received


def on_gpus(work: Callable[[int], _Result], tasks: int, gpus: Sequence[str]) -> Iterator[_Result]:
    """Run work(0), work(1), ..., each on whichever GPU is free. The data inside `work` travels once to each GPU."""
    processes = [_process(gpu) for gpu in gpus]
    free: SimpleQueue[Any] = SimpleQueue()

    def run(task: int) -> Any:
        process = free.get()
        try:
            return process.submit(_run, task).result()
        finally:
            free.put(process)

    try:
        deliveries = [process.submit(_receive, work) for process in processes]
        for process, delivery in zip(processes, deliveries, strict=True):
            delivery.result()
            free.put(process)
        parallel = joblib.Parallel(len(gpus), backend="threading", return_as="generator")
        yield from parallel(map(joblib.delayed(run), range(tasks)))
    except BaseException:
        # A CUDA error poisons its process, so the next forecaster gets new ones.
        for process in processes:
            process.shutdown(kill_workers=True)
        _process.cache_clear()
        raise


@cache
def _process(gpu: str) -> Any:
    """Kept between forecasters and horizons, since CUDA takes seconds to start."""
    return ProcessPoolExecutor(1, env={"CUDA_VISIBLE_DEVICES": gpu, "OMP_NUM_THREADS": "1"})


def _receive(work: Callable[[int], Any]) -> None:
    _work[:] = [work]


def _run(task: int) -> Any:
    return _work[0](task)
