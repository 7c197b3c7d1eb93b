"""What a function's bytecode does, and which globals and modules it uses."""

import dis
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import resolve_name
from types import CodeType, ModuleType

from xxhash import xxh3_128_hexdigest

_IMPORTERS = ("import_module", "__import__")
_NO_EFFECT = ("EXTENDED_ARG", "PUSH_NULL")


@dataclass(frozen=True)
class Bytecode:
    """A summary of a function's code, and of the functions inside it. Its file and line numbers do not count."""

    digest: str
    names: frozenset[str]  # globals and attributes alike
    imports: frozenset[str | None]  # with a leading dot if relative, and None for a name that is computed

    @property
    def chooses_modules(self) -> bool:
        """Whether the modules that it uses are known only when it runs."""
        return None in self.imports or {"sys", "modules"} <= self.names

    def loaded_imports(self, package: str | None) -> Iterator[ModuleType]:
        """The modules that it imports, if they are loaded. Any other cannot have been changed in memory."""
        for name in filter(None, self.imports):
            with suppress(ImportError, KeyError):
                module = sys.modules[resolve_name(name, package)]
                if isinstance(module, ModuleType):
                    yield module


@lru_cache(maxsize=10_000)
def read_bytecode(code: CodeType) -> Bytecode:
    inner = [read_bytecode(constant) for constant in code.co_consts if isinstance(constant, CodeType)]
    constants = [_constant(constant) for constant in code.co_consts]
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags, code.co_varnames, code.co_freevars
    body = code.co_code, code.co_exceptiontable, code.co_names, constants
    return Bytecode(
        digest=xxh3_128_hexdigest(ascii((arguments, body)).encode()),
        names=frozenset(code.co_names).union(*(function.names for function in inner)),
        imports=frozenset(_imports(code)).union(*(function.imports for function in inner)),
    )


def _constant(value: object) -> object:
    if isinstance(value, CodeType):
        return "code", read_bytecode(value).digest
    if isinstance(value, frozenset):  # its order differs between processes
        return "set", sorted(map(ascii, value))
    return value


def _imports(code: CodeType) -> Iterator[str | None]:
    has_statements = dis.opmap["IMPORT_NAME"] in code.co_code[::2]
    if not has_statements and set(_IMPORTERS).isdisjoint(code.co_names):  # disassembling is slow
        return
    steps = [step for step in dis.get_instructions(code) if step.opname not in _NO_EFFECT]
    for position, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level = steps[position - 2].argval
            members = steps[position - 1].argval
            yield "." * level + step.argval
            if members is None:  # `import a.b` binds a
                yield step.argval.partition(".")[0]
        elif step.opname.startswith("LOAD") and step.opname != "LOAD_CONST" and step.argval in _IMPORTERS:
            following = steps[position + 1 : position + 3]
            is_literal = following[0].opname == "LOAD_CONST" and "CALL" in following[-1].opname
            yield str(following[0].argval) if is_literal else None
