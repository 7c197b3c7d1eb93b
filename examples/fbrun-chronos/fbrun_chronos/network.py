"""Finding a model's weights, and loading them once in a process."""

from functools import cache
from pathlib import Path
from typing import Any

import fbrun


def hub_commit(name: str, revision: str) -> str:
    """The commit that a revision stands for now, or offline the one last seen. No weights are downloaded."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except (OSError, ValueError) as error:
        raise fbrun.InputError(
            f"{name} is not a folder, and its revision '{revision}' could not be fetched from huggingface.co: {error}"
        ) from error


class Network:
    """A loaded model. `stamps` tell one state of a folder from another."""

    def __init__(self, source: str, commit: str | None, device: str, stamps: tuple[object, ...]) -> None:
        from chronos import BaseChronosPipeline, ForecastType

        self._arguments = source, commit, device, stamps
        try:
            self._pipeline = BaseChronosPipeline.from_pretrained(source, revision=commit, device_map=device)
        except (OSError, ValueError) as error:
            raise fbrun.InputError(f"{source} could not be loaded as a Chronos model: {error}") from error
        if self._pipeline.forecast_type != ForecastType.QUANTILES:
            raise fbrun.InputError(f"{source} draws its forecasts at random. Use a Chronos-2 or Chronos-Bolt model.")

    def __reduce__(self) -> tuple[Any, ...]:
        """fbrun's cache reads a package's memos as pickle would. This spares it the weights."""
        return Network, self._arguments

    def median(self, history: fbrun.Floats, steps: int) -> float:
        """The median of the outcome so many periods after the history's last."""
        import torch

        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # the number of threads changes the order of sums, and so the rounding
        try:
            series = torch.tensor(history, dtype=torch.float32)
            quantiles, _ = self._pipeline.predict_quantiles([series], prediction_length=steps, quantile_levels=[0.5])
        finally:
            torch.set_num_threads(threads)
        return float(quantiles[0].flatten()[-1])


@cache
def _remembered(source: str, commit: str | None, device: str, stamps: tuple[object, ...]) -> Network:
    return Network(source, commit, device, stamps)


def loaded(model: str, commit: str | None, device: str) -> Network:
    """A commit on huggingface.co, or with no commit a folder. A folder is loaded again if its files have changed."""
    if commit is not None:
        return _remembered(model, commit, device, ())
    folder = Path(model).expanduser().resolve()
    files = {path.name: path.stat() for path in sorted(folder.iterdir())}
    stamps = tuple((name, status.st_size, status.st_ctime_ns, status.st_mtime_ns) for name, status in files.items())
    return _remembered(str(folder), None, device, stamps)
