"""Making sure that a worker process would compute what the user's own process would.

A worker imports a forecaster's modules for itself, so it sees no change that was made in memory. One that is kept
between runs may also hold an older file, or have another working folder.
"""

import sys
import threading
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from fbrun.walk.cache.code import Unidentifiable, has_changed, is_library
from fbrun.walk.cache.describing import Name
from fbrun.walk.cache.identity import Identity, Reader
from fbrun.walk.cache.named import NamedFiles

# Within a worker.
_checking = threading.Lock()
_fits_checked: set[str] = set()
_memories_checked: set[str] = set()
_files_seen: dict[frozenset[str], str] = {}


class WorkerDiffers(Exception):
    """A worker's code or files are not the user's. The message says what differs."""


@dataclass(frozen=True)
class Expectation:
    """What a worker's memory and files must hold before it may fit some forecasters."""

    values: Mapping[Name, str]
    files: frozenset[tuple[frozenset[str], str]]  # each variant's texts, with the digest of what they name
    key: str  # the same for any fit of the same code and files
    fit: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of(cls, identities: Sequence[Identity]) -> "Expectation":
        values: dict[Name, str] = {}
        files = set()
        for identity in identities:
            values.update(identity.memory.values)
            # A forecaster that is not cached may name a file that only the workers have.
            if identity.files.stamps or not identity.obstacles:
                files.add((identity.files.texts, identity.files.digest))
        key = " ".join(sorted({identity.memory.digest + identity.files.digest for identity in identities}))
        return cls(values, frozenset(files), key)

    def check(self) -> None:
        """Raise WorkerDiffers if this worker does not match. It is called before each task, but works once a fit."""
        with _checking:
            if self.fit in _fits_checked:
                return
            if self.key not in _memories_checked:  # once is enough: after that, its own fits fill its memos
                self._check_memory()
            self._check_files()
            _memories_checked.add(self.key)
            _fits_checked.add(self.fit)

    def _check_memory(self) -> None:
        for module in sorted({name.module for name in self.values}):
            try:
                import_module(module)
            except Exception as error:
                raise WorkerDiffers(f"they cannot import {module}") from error
        reader = Reader()
        differing = sorted(name for name, digest in self.values.items() if reader.digest_of(name) != digest)
        if differing:
            raise WorkerDiffers(f"{'.'.join(differing[0])} differs there")

    def _check_files(self) -> None:
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(file, str) and Path(file).is_file() and has_changed(Path(file)) and not is_library(name):
                raise WorkerDiffers(f"{file} changed after they started")
        for texts, digest in self.files:
            try:
                here = NamedFiles.by(texts)
            except Unidentifiable as reason:
                raise WorkerDiffers(str(reason)) from None
            if here.digest != digest:
                raise WorkerDiffers("a file that an option names differs there")
            if here.stamps and _files_seen.setdefault(texts, digest) != digest:
                raise WorkerDiffers("until they are restarted, they may remember an older file that an option names")
