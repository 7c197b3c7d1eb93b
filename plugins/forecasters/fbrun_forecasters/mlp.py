"""The dissertation's neural network."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from fbrun import BatchForecaster, Forecast, InputError, Panel, Regularization, Requires, Window
from fbrun_forecasters.extras import TORCH

Width = Annotated[int, Field(ge=1, le=4096)]


@dataclass(frozen=True)
class MLP(BatchForecaster):
    """A neural network with ReLU layers, trained by RMSprop on squared error (torch).

    From chapter 1 of "Machines, Analysts, and Financial Markets", which gives no widths, epochs or scaling.
    """

    widths: Annotated[tuple[Width, ...], Field(min_length=1, max_length=8)] = (64, 32)
    learning_rate: PositiveFloat = 0.001
    weight_decay: NonNegativeFloat = 0.001
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    batch_size: Annotated[int, Field(ge=2, le=65_536)] = 256
    epochs: Annotated[int, Field(ge=1, le=100_000)] = 100
    patience: PositiveInt | None = 10
    """Stop after this many epochs without improvement on the held-out rows. None trains on all rows to the end."""
    validation: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share of rows held out: those whose outcomes came out last."""
    ensemble: Annotated[int, Field(ge=1, le=100)] = 3
    """How many seeds to average."""
    device: Literal["cpu", "cuda"] = "cpu"

    requires = Requires(("torch",), TORCH, cpu_equivalent="mlp with --device cpu")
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

        yield from zip(*(train(variant, windows) for variant in variants), strict=True)
