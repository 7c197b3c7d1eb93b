"""How a setting is declared, and the types that several of them share."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.fields import FieldInfo


class Settings(BaseModel):
    # Validators are built on first use, which `fbrun --help` never comes to.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, populate_by_name=True, defer_build=True)


@dataclass(frozen=True)
class About:
    """What a setting's flag, keyword and entry in the manual need, beyond its type and default."""

    description: str
    metavar: str = ""
    flag: str | None = None  # if it is not the setting's name; "" for no flag
    has_commas: bool = False  # its items may, so its flag is repeated instead
    accepts: str = ""  # its type as a keyword, if that is wider than its annotation suggests


@dataclass(frozen=True)
class Declaration:
    name: str
    field: FieldInfo
    about: About

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}" if self.about.flag is None else self.about.flag

    @property
    def registry_key(self) -> str:
        return str(self.field.validation_alias or self.name)

    @property
    def kind(self) -> Literal["list", "pairs", "switch", "value"]:
        origins = {get_origin(each) or each for each in _alternatives(self.field.annotation)}
        if tuple in origins:
            return "list"
        if dict in origins:
            return "pairs"
        return "switch" if bool in origins else "value"

    @property
    def description(self) -> str:
        """With the default, if it has one to speak of."""
        default = self.field.default
        if self.kind == "switch":
            default = "on" if default else "off"
        elif isinstance(default, tuple):
            default = ",".join(map(str, default))
        elif isinstance(default, float):
            default = f"{default:g}"
        return self.about.description if default in (None, "", {}) else f"{self.about.description} Default: {default}."

    @property
    def keyword_type(self) -> str:
        """As Python source."""
        if self.about.accepts:
            return self.about.accepts
        return " | ".join(map(_loosely, _alternatives(self.field.annotation)))


def declarations(model: type[BaseModel]) -> dict[str, Declaration]:
    return {
        name: Declaration(name, field, about)
        for name, field in model.model_fields.items()
        for about in field.metadata
        if isinstance(about, About)
    }


def _alternatives(annotation: Any) -> list[Any]:
    """The members of a union, without their validators."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return _alternatives(get_args(annotation)[0])
    if origin in (None, Literal, tuple, dict):
        return [annotation]
    return [member for each in get_args(annotation) for member in _alternatives(each)]


def _loosely(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return "Literal[" + ", ".join(f'"{choice}"' for choice in arguments) + "]"
    if origin is None:
        return "None" if annotation is type(None) else str(annotation.__name__)
    first = _loosely(_alternatives(arguments[0])[0])
    return f"{first} | Sequence[{first}]" if origin is tuple else f"Mapping[{first}, {_loosely(arguments[1])}]"


def listed(value: Any) -> Any:
    """Let one item stand for a list of one."""
    return value if isinstance(value, list | tuple | range) or hasattr(value, "tolist") else [value]


Horizon = Annotated[int, Field(ge=-12, le=1000)]
Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
Text = Annotated[str, BeforeValidator(str)]  # TOML reads 2013 and 2013-01-01 as a number and a date
Share = Annotated[float, Field(ge=0, lt=0.5)]  # of each tail
