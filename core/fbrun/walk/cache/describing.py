"""A digest of any value as it is in memory, functions and classes included, that is the same in every process."""

import copyreg
import gc
import os
import pickle
import sys
from collections.abc import Iterator
from types import FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

from xxhash import xxh3_128

from fbrun.walk.cache.bytecode import read_bytecode
from fbrun.walk.cache.code import is_library
from fbrun.walk.cache.named import LONGEST_NAME
from fbrun.walk.estimators import Estimator

ABSENT = object()
_FBRUN = sys.modules["fbrun"]  # it imports every layer, so no layer imports it
_PLAIN = (type(None), bool, int, float, complex, type(Ellipsis))
_WITHOUT_STATE = ("lock", "RLock", "_lru_list_elem", "_abc_data")
_READS_GLOBALS_BY_TEXT = {"globals", "eval", "exec"}
_COMMANDS = ("run", "study", "audit", "check", "init")  # they reach all of fbrun, and are no part of a fit


class Name(NamedTuple):
    """A place that can be assigned to: a module's global, or an attribute of one."""

    module: str
    path: str

    def value(self) -> Any:
        value: Any = sys.modules.get(self.module, ABSENT)
        if value is _FBRUN:  # its names are imported on first use
            return getattr(_FBRUN, self.path, ABSENT)
        for part in self.path.split("."):
            value = getattr(value, "__dict__", {}).get(part, ABSENT)
        return value


class Description:
    """Takes the digest of one value, and collects the names, packages, texts and paths that the value reaches.

    A part that has a Name enters the digest as that name only. It is listed in `names`, to be described separately.
    Libraries are identified by their versions, so nothing in one is listed, except a function patched in from outside.
    """

    def __init__(self, defining: Name | None = None) -> None:
        self.names: set[Name] = set()
        self.packages: set[str] = set()
        self.texts: set[str] = set()
        self.paths: set[str] = set()
        self.unnamed: list[str] = []  # functions and classes that another process could not import
        self.obstacles: list[str] = []  # why the digest cannot be relied on
        self._defining = defining
        self._hash = xxh3_128()
        self._seen: dict[int, tuple[int, object]] = {}  # each is kept alive, so that its id is not used again

    def of(self, value: object) -> str:
        try:
            self._add(value)
        except RecursionError:
            self.obstacles.append("part of it is nested too deeply to compare")
            return ""
        return self._hash.hexdigest()

    def _write(self, *parts: object) -> None:
        self._hash.update(ascii(parts).encode())

    def _add(self, value: Any) -> None:
        kind = type(value)
        if kind in _PLAIN:
            self._write(hex(value) if kind is int else value)
        elif kind is str:
            self._write(value)
            self.texts.add(value)
        elif kind in (bytes, bytearray, pickle.PickleBuffer):
            content = pickle.PickleBuffer(value).raw()
            self._write("bytes", len(content))
            self._hash.update(content)
            if kind is bytes and len(value) < LONGEST_NAME and value.isascii() and value.decode().isprintable():
                self.texts.add(value.decode())
        elif kind is tuple:
            self._add_each("tuple", value)
        elif kind in (set, frozenset):
            self._write(kind.__name__, sorted(self._digest_alone(member) for member in value))
        elif id(value) in self._seen:
            self._write("again", self._seen[id(value)][0])
        else:
            self._seen[id(value)] = len(self._seen), value
            self._add_object(value)

    def _add_each(self, label: str, values: Any) -> None:
        self._write(label, len(values))
        for value in values:
            self._add(value)

    def _digest_alone(self, value: object) -> str:
        """The digest of a set's member. It must not depend on the members before, whose order varies by process."""
        outer_hash = self._hash
        outer_seen = self._seen
        self._hash = xxh3_128()
        self._seen = dict(outer_seen)
        self._add(value)
        digest = self._hash.hexdigest()
        self._hash = outer_hash
        self._seen = outer_seen
        return digest

    def _add_object(self, value: Any) -> None:
        kind = type(value)
        if kind is list:
            self._add_each("list", value)
        elif kind in (dict, MappingProxyType):
            self._add_each("dict", list(value.items()))
        elif isinstance(value, ModuleType):
            self._write("module", value.__name__)
            self._note_whole_module(value.__name__)
        elif isinstance(value, type | FunctionType):
            self._add_definition(value)
        elif kind in (classmethod, staticmethod):
            self._add_each(kind.__name__, [value.__func__])
        elif isinstance(value, property):
            self._add_each("property", [value.fget, value.fset, value.fdel])
        elif kind.__name__ in _WITHOUT_STATE:
            self._write(kind.__name__)
        elif kind.__name__ == "_lru_cache_wrapper" and _is_local_function(value.__wrapped__):
            # What it remembers may have come from code that has since been changed back.
            remembered = [part for part in gc.get_referents(value) if not isinstance(part, type)]
            self._add_each("memo", [part for part in remembered if part is not vars(value)])
        elif kind.__module__.startswith("numba.") and hasattr(value, "__wrapped__"):
            # Compiling fixes the values of its globals, so it matters whether that has happened. One that is kept on
            # disk had them fixed long before, and may be loaded for another forecaster's sake.
            is_kept = getattr(getattr(value, "stats", None), "cache_path", None)
            self._add_each("compiled", [value.__wrapped__, 0 if is_kept else len(getattr(value, "signatures", ()))])
        else:
            self._add_instance(value)

    def _add_instance(self, value: Any) -> None:
        """Take an object apart as pickle would, which reaches all of its state."""
        kind = type(value)
        if getattr(kind, "cacheable", None) is not None and not value.cacheable:
            self.obstacles.append(f"{kind.__name__} declares that it is not cacheable")
        if isinstance(value, os.PathLike):
            self.paths.add(os.fsdecode(value))
            if is_library(kind.__module__):
                self._write("path", os.fsdecode(value))
                return
        try:
            reducer = copyreg.dispatch_table.get(kind)
            parts: Any = reducer(value) if reducer else value.__reduce_ex__(5)
        except Exception:  # each class refuses in its own way
            self.obstacles.append(f"it uses a {kind.__name__}, whose state cannot be compared")
            self._write(kind.__name__)
            return
        if isinstance(parts, str):
            self._write("global", getattr(value, "__module__", None), parts)
            return
        build, arguments, state, items, pairs = (*parts, None, None, None)[:5]  # the last three are optional
        self._add_each("instance", [kind, build, arguments, tuple(items or ()), tuple(pairs or ())])
        if type(state) is dict:
            self._add_attributes(state)
        else:
            self._add(state)

    def _add_attributes(self, attributes: dict[Any, Any]) -> None:
        self._write("attributes", len(attributes))
        for name in sorted(attributes, key=str):
            self._write(name)
            self._add(attributes[name])

    def _add_definition(self, value: type | FunctionType) -> None:
        name = Name(str(value.__module__), value.__qualname__)
        if isinstance(value, type) and Estimator in value.__bases__ and "template" in vars(value):
            self._add_each("estimator", [Estimator, vars(value)["template"], vars(value)["parameters"]])
            return
        self._write("definition", *name)
        if name.module in sys.modules:
            self.packages.add(name.module.partition(".")[0])
        if name.path in _COMMANDS and name.module.startswith("fbrun."):
            return
        if name.module == "__main__":
            self.obstacles.append(f"{name.path} is defined in a notebook or script, not in a module")
        is_importable = name.module != "__main__" and name.value() is value
        if "<" in name.path or not (is_importable or is_library(name.module)):
            self.unnamed.append(name.path)

        if isinstance(value, type) and is_library(name.module):
            self._note_patches_to_class(value)
        elif is_importable and is_library(name.module) and not _is_local_function(value):
            return
        elif is_importable and name != self._defining and "." not in name.path:
            self.names.add(name)
        elif isinstance(value, type):
            self._add_each("class", [type(value), *value.__bases__])
            self._add_attributes(_behaviour(value))
        else:
            self._add_function(value)

    def _add_function(self, function: FunctionType) -> None:
        code = read_bytecode(function.__code__)
        self._write(code.digest)
        self._add_each("function", [function.__defaults__, function.__kwdefaults__, tuple(_closed_over(function))])
        self._add_attributes(_behaviour(function))

        namespace = function.__globals__
        module = str(namespace.get("__name__"))
        if is_library(module):
            return
        used = {name: namespace[name] for name in code.names if name in namespace and not name.startswith("__")}
        if module != "__main__" and getattr(sys.modules.get(module), "__dict__", None) is namespace:
            self.names.update(Name(module, name) for name in used)
            if code.names & _READS_GLOBALS_BY_TEXT:
                self._note_whole_module(module)
        else:
            self._add_attributes(used)
        if code.chooses_modules:
            self.obstacles.append(f"{function.__qualname__} chooses which module to use as it runs")
            for name in list(sys.modules):
                if not name.startswith(("fbrun", "__")):
                    self._note_whole_module(name)
        imported = list(code.loaded_imports(namespace.get("__package__")))
        for imported_module in imported:
            self._note_whole_module(imported_module.__name__)
        for value in (*imported, *used.values()):
            if isinstance(value, ModuleType):
                self._note_attributes_used(value, code.names)

    def _note_whole_module(self, module: str) -> None:
        if module == "__main__":
            self.obstacles.append("it reads from the notebook or script")
        elif module not in sys.modules and not is_library(module):
            self.obstacles.append(f"it uses a module {module} that cannot be imported")
        elif module != "fbrun" and not is_library(module):
            names = getattr(sys.modules[module], "__dict__", ())
            self.names.update(Name(module, name) for name in names if not name.startswith("__"))

    def _note_attributes_used(self, module: ModuleType, used: frozenset[str]) -> None:
        """List only the attributes that are used of a library or of fbrun, which are too large to describe whole."""
        if module is _FBRUN:
            self.names.update(Name("fbrun", name) for name in used.intersection(dir(_FBRUN)).difference(_COMMANDS))
        elif is_library(module.__name__):
            for name in used.intersection(vars(module)):
                value = vars(module)[name]
                if isinstance(value, type):
                    self._note_patches_to_class(value)
                elif isinstance(value, ModuleType) and value.__name__.startswith(f"{module.__name__}."):
                    self._note_attributes_used(value, used)
                elif _is_local_function(value):
                    self.names.add(Name(module.__name__, name))

    def _note_patches_to_class(self, kind: type) -> None:
        for base in kind.__mro__[:-1]:
            for name, value in vars(base).items():
                if _is_local_function(value):
                    self.names.add(Name(base.__module__, f"{base.__qualname__}.{name}"))


def _is_local_function(value: Any) -> bool:
    if type(value) in (classmethod, staticmethod):
        value = value.__func__
    elif type(value) is property:
        value = value.fget
    if type(value) is not FunctionType:
        return False
    module = value.__globals__.get("__name__")
    return module in sys.modules and not is_library(module)


def _behaviour(definition: type | FunctionType) -> dict[str, object]:
    """Its attributes, without Python's own notes such as __slotnames__, which come and go with use."""
    return {
        name: value
        for name, value in vars(definition).items()
        if not name.startswith("__") or isinstance(value, FunctionType | classmethod | staticmethod)
    }


def _closed_over(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # not assigned yet
            yield None
