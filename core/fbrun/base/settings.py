"""What a run can be told. A flag, a registry key and a Python keyword share each name."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from fbrun.base.errors import InputError
from fbrun.base.messages import suggest

OWN_PAST, EVERY_COLUMN = "history", "all"  # words that --predictors takes
NO_COLUMN = "none"  # as in --column share_factor=none
_MONTHS_IN = {"m": 1, "q": 3, "y": 12}


def months(duration: str) -> int:
    match = re.fullmatch(r"(\d{1,3})([mqy])", duration.lower())
    if not match:
        raise ValueError("write a number of months, quarters or years, such as 18m, 2q or 10y")
    return int(match[1]) * _MONTHS_IN[match[2]]


def _duration(least: int, *words: str) -> Callable[[str], str]:
    def check(value: str) -> str:
        if value not in words and months(value) < least:
            raise ValueError(f"it must be at least {least}m")
        return value

    return check


def _spans(value: Any) -> str:
    spans = [str(span).strip() for span in (value if isinstance(value, list | tuple) else str(value).split(","))]
    return ",".join(map(_duration(1, "expanding"), spans or [""]))


def _listed(value: Any) -> Any:
    """Let one item stand for a list of one."""
    return value if isinstance(value, list | tuple | range) or hasattr(value, "tolist") else [value]


def _date_layout(layout: str) -> str:
    if layout.lower() in ("excel", "sas", "stata"):
        return layout.lower()
    with suppress(ValueError, re.error):
        if datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(layout), layout).year == 2001:
            return layout
    raise ValueError(
        "write it with %Y or %y for the year, %m or %b for the month and %d for the day; "
        "or excel, sas or stata for counts of days"
    )


Horizon = Annotated[int, Field(ge=-12, le=240)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Text = Annotated[str, BeforeValidator(str)]  # TOML reads 2013 and 2013-01-01 as a number and a date


class Dataset(BaseModel):
    """How to read one table: the columns' roles, and the walk-forward calendar."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    entity: str | None = None
    time: str | None = None
    outcome: str | None = None
    target: str | None = None
    known_at: str | None = None
    author: str | None = None
    horizon_column: str | None = None
    given: Names = ()
    also_given: Names = ()  # tested only when named
    ahead: dict[Horizon, str] = {}  # by horizon, the columns of forecasts made in the row's period
    earlier: dict[Horizon, str] = {}  # or those made for it
    predictors: Names | None = None
    trusted: Names = ()  # predictors that look like future outcomes, but were known at the origin
    realized: Names = ()  # known only after the origin: tests may explain them, and nothing may use them
    columns: dict[str, str] = {}

    derive: dict[str, str] = {}
    discard: Names = ()
    filters: Names = ()
    duplicates: Literal["refuse", "first", "last"] = "refuse"
    frequency: Literal["annual", "semiannual", "quarterly", "monthly"] | None = None
    dated: Literal["start", "end"] | None = None
    lag: Annotated[Text, AfterValidator(_duration(0))] = "3m"

    window: Annotated[str, BeforeValidator(_spans)] = "expanding"
    window_by: Literal["origin", "known_at"] = "origin"
    refit: Annotated[Text, AfterValidator(_duration(1))] = "1m"
    min_train: Annotated[int, Field(ge=2)] = 100
    fill: Literal["median", "mean"] = "median"
    best_filled: Annotated[int, Field(ge=1)] | None = None
    max_correlation: Annotated[float, Field(gt=0, le=1)] | None = None
    bounds: bool = True
    winsorize: Annotated[float, Field(ge=0, lt=0.5)] = 0.0

    missing: Annotated[tuple[Text, ...], BeforeValidator(_listed)] = ()
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    date_format: Annotated[str, AfterValidator(_date_layout)] | None = None
    sheet: Text | None = None

    def window_months(self, horizon: int) -> int | None:
        """None if it expands. Several spans are for horizons 1, 2, ..., and the last holds for any beyond."""
        spans = self.window.split(",")
        span = spans[min(max(horizon, 1), len(spans)) - 1]
        return None if span == "expanding" else months(span)

    def named_columns(self) -> list[str]:
        """The columns that the file itself must hold."""
        roles = [self.entity, self.time, self.outcome, self.target, self.known_at, self.author]
        named = [
            *roles,
            self.horizon_column,
            *self.given,
            *self.also_given,
            *self.ahead.values(),
            *self.earlier.values(),
            *(name for name in self.predictors or () if name not in (OWN_PAST, EVERY_COLUMN)),
            *self.realized,
            *(name for name in self.columns.values() if name != NO_COLUMN),
        ]
        derived = {name.casefold() for name in self.derive}
        return [name for name in named if name and name.casefold() not in derived]


class Grid(BaseModel):
    """Which forecasters, tests and splits to cross, and on which rows."""

    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True)

    data: str | None = None
    forecasters: Names = ()
    tests: Names = ()
    splits: Names = ()
    horizons: Annotated[
        tuple[Horizon, ...],
        BeforeValidator(_listed),
        Field(min_length=1),
        AfterValidator(lambda each: tuple(dict.fromkeys(each))),
    ] = (1,)
    start: Text | None = Field(default=None, validation_alias="from")
    until: Text | None = None
    origins: Literal["first", "last", "all"] = "first"
    common_rows: bool = True
    require: Annotated[tuple[Literal["revision", "last_error", "last_outcome"], ...], BeforeValidator(_listed)] = ()
    scale: str | None = None
    winsorize_sample: Annotated[float, Field(ge=0, lt=0.5)] = 0.0
    seed: Annotated[int, Field(ge=0)] = 0
    sweep: dict[str, Any] = {}
    device: Literal["cpu", "cuda"] | None = None


_Settings = TypeVar("_Settings", bound=BaseModel)


def checked(model: type[_Settings], values: Mapping[str, Any], also: Iterable[str] = ()) -> _Settings:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            raise InputError(f"Unknown setting '{key}'. {suggest(key, [*also, *model.model_fields])}") from None
        raise InputError(complaint(key, first["input"], error)) from None


def layered(*layers: _Settings) -> _Settings:
    """Combine settings, so that what a later layer sets explicitly overrides the earlier ones."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.model_dump(exclude_unset=True).items():
            merged[key] = merged.get(key, {}) | value if isinstance(value, dict) and key != "sweep" else value
    return type(layers[0]).model_validate(merged)


def complaint(key: str, value: object, error: ValidationError) -> str:
    reasons = dict.fromkeys(problem["msg"].removeprefix("Value error, ") for problem in error.errors())
    reason = ", or ".join(text[0].lower() + text[1:] for text in reasons).replace("input should", "it should")
    return f"{key} cannot be {value!r}: {reason.replace('field required', 'it needs more values')}."
