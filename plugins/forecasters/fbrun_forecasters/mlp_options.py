"""The neural network's options, which the modules that train it read too."""

from abc import ABC
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from fbrun import Forecaster

Width = Annotated[int, Field(ge=1, le=4096)]


@dataclass(frozen=True)
class MLPOptions(Forecaster, ABC):
    """`MLP` describes them."""

    widths: Annotated[tuple[Width, ...], Field(min_length=1, max_length=8)] = (64, 32)
    learning_rate: PositiveFloat = 0.001
    weight_decay: NonNegativeFloat = 0.001
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    batch_size: Annotated[int, Field(ge=2, le=65_536)] = 256
    epochs: Annotated[int, Field(ge=1, le=100_000)] = 100
    patience: PositiveInt | None = 10
    validation: Annotated[float, Field(gt=0, lt=1)] = 0.2
    ensemble: Annotated[int, Field(ge=1, le=100)] = 3
    device: Literal["cpu", "cuda"] = "cpu"
