"""What makes one forecaster the same as another, across runs."""

import io
import pickle
import sys
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

from xxhash import xxh3_128_hexdigest

from fbrun.caching.code import Code, Unidentifiable, code_of
from fbrun.disk import file_digest
from fbrun.estimators import Estimator


@dataclass(frozen=True)
class Identity:
    state: str  # a digest of its class and options
    packages: frozenset[str]  # those that define it and its options
    code: Code


def identify(model: object) -> Identity:
    """Raises Unidentifiable for a model that has any part defined in a notebook, a script or a function."""
    describer = _Describer(description := io.BytesIO())
    try:
        describer.dump(model)
    except (pickle.PickleError, TypeError, AttributeError, ValueError, RecursionError, OSError) as error:
        raise Unidentifiable(f"part of it has no lasting name: {error}") from error
    packages = frozenset(describer.packages)
    code = code_of(packages)
    code.check_unchanged()
    return Identity(xxh3_128_hexdigest(description.getvalue()), packages, code)


class _Describer(pickle.Pickler):
    """Pickle reaches all of an object's state, however nested. The result is only hashed, never loaded."""

    def __init__(self, output: io.BytesIO) -> None:
        super().__init__(output, protocol=5)
        self.fast = True  # no memo, which would tell equal objects from identical ones
        self.packages = {"fbrun"}

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, type) and issubclass(value, Estimator):
            return value.template, value.parameters
        if isinstance(value, type | FunctionType):
            if value.__module__ == "__main__":
                raise Unidentifiable(f"{value.__qualname__} is defined in a notebook or script, not in a module")
            self._note(value)
        elif not getattr(value, "cacheable", True):
            raise Unidentifiable(f"{type(value).__name__} declares that it is not cacheable")
        elif isinstance(value, str | Path) and _is_file(value):
            return str(value).encode(), file_digest(Path(value)).encode()
        elif isinstance(value, Path):
            raise Unidentifiable(f"its option {value} is not a file")
        return None

    def _note(self, definition: type | FunctionType) -> None:
        package = definition.__module__.partition(".")[0]
        if package not in sys.stdlib_module_names:
            self.packages.add(package)


def _is_file(value: str | Path) -> bool:
    try:
        return Path(value).is_file()
    except OSError:  # too long to be a name
        return False
