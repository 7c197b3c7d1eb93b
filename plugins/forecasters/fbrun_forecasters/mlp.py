"""The dissertation's neural network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from fbrun import BatchForecaster, Forecast, InputError, Panel, Regularization, Requires, Window
from fbrun_forecasters.extras import TORCH
from fbrun_forecasters.mlp_options import MLPOptions


@dataclass(frozen=True)
class MLP(MLPOptions, BatchForecaster):
    """A neural network with ReLU layers, trained by RMSprop on squared error (torch).

    From chapter 1 of "Machines, Analysts, and Financial Markets", which gives no widths, epochs or scaling.
    Here the predictors and the outcome are standardized.

    Parameters
    ----------
    widths : tuple of int
        The size of each hidden layer.
    learning_rate, weight_decay : float
        As for torch's RMSprop.
    dropout : float
        The share of hidden units that are dropped in training.
    batch_size : int
        The number of rows in each step.
    epochs : int
        The most passes over the training rows.
    patience : int or None
        Stop after this many epochs without improvement on the held-out rows. None trains on all rows to the end.
    validation : float
        The share of rows held out: those whose outcomes came out last.
    ensemble : int
        How many networks, each with its own seed, are averaged.
    device : {"cpu", "cuda"}
        Where to train. With "cuda" and no usable GPU, the run stops.
    """

    heading = "neural network"
    requires = Requires(("torch",), TORCH, cpu_equivalent="mlp with --device cpu", tolerance=0.2)
    learns_changes = True
    regularization = Regularization(("weight_decay", "dropout"), raising="more")
    auto = {"weight_decay": (0, 1e-4, 1e-3, 1e-2), "dropout": (0, 0.1, 0.3), "widths": ((16, 8), (64, 32), (128, 64))}

    @property
    def windows_at_once(self) -> int:  # type: ignore[override]
        return 128 if self.device == "cuda" else 4

    def check(self, panel: Panel) -> None:
        import torch

        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError(
                f"torch {torch.__version__} cannot use the GPU. Install a CUDA build, or use --device cpu."
            )

    @classmethod
    def forecast_many(cls, variants: Sequence[Self], windows: Sequence[Window]) -> Iterator[Sequence[Forecast]]:
        from fbrun_forecasters.networks import train

        by_variant = [train(variant, windows) for variant in variants]
        yield from zip(*by_variant, strict=True)
