"""The files that a forecaster's options name, however they are spelled."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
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
            files = {text: _files(text) for text in sorted(texts)}
            stamps = _stamps(files.values())
            contents = []
            for text, labelled in files.items():
                contents += [(text, label, file_digest(path)) for label, path in labelled]
        except OSError as error:
            raise Unidentifiable(f"{error.filename}, which an option names, cannot be read") from error
        likely_paths = frozenset(text for text in texts if files[text] or set(text) & set("./\\~$"))
        return cls(texts=likely_paths, digest=xxh3_128_hexdigest(ascii(contents).encode()), stamps=stamps)

    def check_unchanged(self) -> None:
        try:
            stamps = _stamps(map(_files, self.texts))
        except OSError:
            stamps = {}
        if stamps != self.stamps:
            raise Unidentifiable("a file that an option names changed during the run")


def expanded(text: str) -> str:
    return os.path.expanduser(os.path.expandvars(text))  # noqa: PTH111  (pathlib's raises for an unknown user)


def _stamps(lists_of_files: Iterable[list[tuple[str, Path]]]) -> _Stamps:
    """Each file's size and times, which show a change without reading it."""
    stamps: _Stamps = {}
    for _, path in chain.from_iterable(lists_of_files):
        status = path.stat()
        stamps[path] = status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return stamps


def _files(text: str) -> list[tuple[str, Path]]:
    """The files that a text names, each with a label that does not depend on the working folder or the home folder."""
    if len(text) > LONGEST_NAME or "\0" in text:
        return []
    files = set()
    n_seen = 0
    for root in _places(text):
        for path in _within(root):
            n_seen += 1
            if n_seen > _MOST_FILES:
                raise Unidentifiable(f"its option {text} names over {_MOST_FILES:,} files")
            if path.is_file():
                files.add((path.relative_to(root.parent).as_posix(), path))
            elif path.exists() and not path.is_dir():
                raise Unidentifiable(f"{path}, which an option names, is not an ordinary file")
    return sorted(files)


def _places(text: str) -> Iterator[Path]:
    """What a text names as a path, a list, a pattern or a template, with and without ~ and $VARIABLES expanded."""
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
