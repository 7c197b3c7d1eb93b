"""What makes one forecaster the same as another: its options, the files they name, and its code as it is in memory.

Code on disk is not enough, since a running program can assign to any module or class.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from fbrun.contracts.window import Window
from fbrun.data.store import Features
from fbrun.walk.cache.code import Code, Unidentifiable, code_of, is_library
from fbrun.walk.cache.describing import ABSENT, Description, Name
from fbrun.walk.cache.named import NamedFiles, expanded

_HANDED_TO_EVERY_MODEL = (Window, Features)


@dataclass(frozen=True)
class Memory:
    """Every global and class that a forecaster's code can reach, with a digest of what each holds."""

    values: Mapping[Name, str]
    packages: frozenset[str]
    obstacles: tuple[str, ...]

    @property
    def digest(self) -> str:
        return xxh3_128_hexdigest(ascii(sorted(self.values.items())).encode())


# A fit may import a module or fill a memo. That is no change of code, so this maps the memory after a fit to the memory
# before it. The key has the named files' digest too, since a memo may hold what one of those files used to say.
_before_fitting: dict[tuple[str, str], Memory] = {}


@dataclass(frozen=True)
class Identity:
    options: str  # a digest of its class's name and its options
    files: NamedFiles
    held: Memory  # as it was when this identity was taken
    memory: Memory  # the same, without what fits have imported or memoized
    packages: frozenset[str]  # those that define it, its options and what it reaches
    obstacles: tuple[str, ...]  # why it cannot be cached

    @property
    def state(self) -> str:
        return xxh3_128_hexdigest(f"{self.options} {self.files.digest} {self.memory.digest}".encode())

    def code(self) -> Code:
        """Raises Unidentifiable if the same state might give other forecasts in another run."""
        if self.obstacles:
            raise Unidentifiable(self.obstacles[0])
        code = code_of(self.packages)
        code.check_unchanged()
        return code

    def stands_for(self, later: "Identity") -> None:
        """Record that the later identity's memory is this one's, changed only by fitting."""
        _before_fitting[later.held.digest, self.files.digest] = self.memory

    def check_same_code(self, later: "Identity") -> None:
        """Within a run, another forecaster's fit may have imported more of it, but must not have altered it."""
        if self.held.values.items() <= later.held.values.items():
            self.stands_for(later)
        elif later.memory != self.memory:
            raise Unidentifiable("its code was changed in memory during the run")


class Reader:
    """Memory at one moment. Each name is described once, however many forecasters reach it."""

    def __init__(self) -> None:
        self._described: dict[Name, tuple[str, Description]] = {}

    def identify(self, model: object) -> Identity:
        description = Description()
        options = description.of((model, _HANDED_TO_EVERY_MODEL))
        held = self._reached_from(description.names)
        obstacles = list(description.obstacles)
        obstacles += [f"part of it has no lasting name: {name}" for name in description.unnamed]
        obstacles += [f"its option {path} is not a file or a folder" for path in description.paths if _is_absent(path)]
        try:
            files = NamedFiles.by(description.texts | description.paths)
        except Unidentifiable as reason:
            files = NamedFiles.by(())
            obstacles.append(str(reason))
        memory = _before_fitting.get((held.digest, files.digest), held)
        return Identity(
            options=options,
            files=files,
            held=held,
            memory=memory,
            packages=memory.packages | description.packages,
            obstacles=(*obstacles, *memory.obstacles),
        )

    def digest_of(self, name: Name) -> str:
        if name not in self._described:
            description = Description(name)
            value = name.value()
            digest = "absent" if value is ABSENT else description.of(value)
            self._described[name] = digest, description
        return self._described[name][0]

    def _reached_from(self, names: Iterable[Name]) -> Memory:
        values: dict[Name, str] = {}
        packages: set[str] = set()
        obstacles: set[str] = set()
        waiting = list(names)
        while waiting:
            name = waiting.pop()
            if name in values:
                continue
            values[name] = self.digest_of(name)
            description = self._described[name][1]
            waiting += description.names
            packages |= {name.module.partition(".")[0], *description.packages}
            obstacles.update(description.obstacles)
        local = frozenset(package for package in packages if not is_library(package))
        return Memory(values, local, tuple(sorted(obstacles)))


def identify(models: Iterable[object]) -> list[Identity]:
    reader = Reader()
    return [reader.identify(model) for model in models]


@contextmanager
def being_fitted(models: Sequence[object]) -> Iterator[list[Identity]]:
    """Give the models' identities, and afterwards record that what the fit did to memory was no change of code."""
    before = identify(models)
    was_abandoned = False
    try:
        yield before
    except GeneratorExit:  # it may come much later, when the user has changed the code
        was_abandoned = True
        raise
    finally:
        if not was_abandoned:
            for earlier, later in zip(before, identify(models), strict=True):
                earlier.stands_for(later)


def _is_absent(path: str) -> bool:
    try:
        return not (Path(path).exists() or Path(expanded(path)).exists())
    except OSError:
        return True
