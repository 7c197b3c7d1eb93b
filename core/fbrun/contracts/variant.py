"""How a sweep's forecasters are known."""

from collections.abc import Iterable
from typing import Literal, Self


class Variant(str):
    """The key of one value of a sweep. It serves wherever a forecaster's name does, and prints as one.

    Attributes
    ----------
    forecaster, option, value : str
        The forecaster that is swept, its option, and this value as it was typed.
    """

    forecaster: str
    option: str
    value: str

    def __new__(cls, forecaster: str, option: str, value: str) -> Self:
        variant = super().__new__(cls, f"{forecaster} {option}={value}")
        variant.forecaster, variant.option, variant.value = forecaster, option, value
        return variant

    def __getnewargs__(self) -> tuple[str, str, str]:  # type: ignore[override]
        return self.forecaster, self.option, self.value


class Sweep(list[Variant]):
    """The variants of one swept option.

    Attributes
    ----------
    raising : "more", "less" or None
        Whether raising the option regularizes more or less, if the model declares it.
    is_ordered : bool
        Whether the variants run from the least regularized to the most. If not, they are as the user listed them.
    """

    def __init__(
        self, variants: Iterable[Variant], is_ordered: bool, raising: Literal["more", "less"] | None = None
    ) -> None:
        super().__init__(variants)
        self.is_ordered = is_ordered
        self.raising = raising


def owner_and_value(name: str) -> tuple[str, str]:
    """What the output files call the forecaster and the variant."""
    return (name.forecaster, name.value) if isinstance(name, Variant) else (name, "")
