"""The files that a forecaster's options name, however they are spelled."""

import glob
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from fbrun.base.disk import file_digest
from fbrun.walk.cache.code import Unidentifiable

_MOST_FILES = 1000
LONGEST_NAME = 4096
_URL = re.compile(r"[A-Za-z][\w+.-]+://")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%\d*[A-Za-z]")  # as in weights-{year}.txt
_Stamps = dict[Path, tuple[int, ...]]


@dataclass(frozen=True)
class NamedFiles:
    """Any text may be a path, so each is tried. One that names nothing today changes the digest once it does."""

    texts: frozenset[str]  # those that name a file, or look as if they might
    digest: str
    stamps: _Stamps

    @classmethod
    def by(cls, texts: Collection[str]) -> "NamedFiles":
        for text in texts:
            if _URL.match(os.path.expandvars(text)):
                raise Unidentifiable("one of its options is a URL, whose content may change")
        try:
            found = {text: _files(text) for text in sorted(texts)}
            stamps = {path: _stamp(path) for files in found.values() for _, path in files}
            contents = [(text, label, file_digest(path)) for text, files in found.items() for label, path in files]
        except OSError as error:
            raise Unidentifiable(f"{error.filename}, which an option names, cannot be read") from error
        likely = frozenset(text for text in texts if found[text] or set(text) & set("./\\~$"))
        return cls(likely, xxh3_128_hexdigest(ascii(contents).encode()), stamps)

    def check_unchanged(self) -> None:
        try:
            stamps = {path: _stamp(path) for text in self.texts for _, path in _files(text)}
        except OSError:
            stamps = {}
        if stamps != self.stamps:
            raise Unidentifiable("a file that an option names changed during the run")


def expanded(text: str) -> str:
    return os.path.expanduser(os.path.expandvars(text))  # noqa: PTH111  (pathlib's raises for an unknown user)


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _files(text: str) -> list[tuple[str, Path]]:
    """Each with a label that does not depend on where the working folder or the home folder is."""
    if len(text) > LONGEST_NAME or "\0" in text:
        return []
    found = set()
    entries = ((root, path) for root in _places(text) for path in _within(root))
    for number, (root, path) in enumerate(entries):
        if number == _MOST_FILES:
            raise Unidentifiable(f"its option {text} names over {_MOST_FILES:,} files")
        if path.is_file():
            found.add((path.relative_to(root.parent).as_posix(), path))
        elif path.exists() and not path.is_dir():
            raise Unidentifiable(f"{path}, which an option names, is not an ordinary file")
    return sorted(found)


def _places(text: str) -> Iterator[Path]:
    """As it stands, and as a list, a pattern or a template, with ~ and environment variables expanded."""
    parts = {text, *(part.strip() for part in re.split(f"[,;{os.pathsep}]", text))}
    for spelling in {*parts, *map(expanded, parts)} - {""}:
        if os.path.lexists(spelling):
            yield Path(spelling)
        pattern = _PLACEHOLDER.sub("*", spelling)
        if set(pattern) & set("*?["):
            yield from map(Path, glob.iglob(pattern, recursive=True))  # noqa: PTH207  (it may be absolute)


def _within(place: Path) -> Iterator[Path]:
    yield place
    if place.is_dir():
        for path in place.iterdir():
            yield from _within(path)
