"""Which code a package would run: its own files, those of local modules that it imports, and libraries' versions."""

import os
import platform
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import psutil
from xxhash import xxh3_128

from fbrun.base.started import IMPORTED_AT

# Imports are found by a pattern, since parsing a package would slow every run.
_IMPORT = re.compile(
    rb"""\bfrom +(\w+)[\w.]* +import\b|(?:^|[:;]) *import +([\w., ]+)"""
    rb"""|(?:import_module|__import__)\(\s*["'](\w+)""",
    re.M,
)
_CORE_ARITHMETIC = ("numpy", "pandas")  # the core's other libraries play no part between a window and its forecasts
_MOST_BYTES = 200e6
# The system gives a process's start only to the second.
_STARTED = min(psutil.Process().create_time() + 1, IMPORTED_AT)


class Unidentifiable(Exception):
    """There is no telling what code would run, so nothing may be kept or reused."""


@dataclass(frozen=True)
class Code:
    versions: Mapping[str, str]  # a library's version, or a digest of source
    files: tuple[Path, ...]

    def check_unchanged(self) -> None:
        for path in self.files:
            if has_changed(path):
                raise Unidentifiable(f"{path} changed after Python started")


def has_changed(path: Path) -> bool:
    """Whether a file changed after this process started. The disk and the process may then hold different code."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return True
    return max(status.st_mtime, status.st_ctime) >= _STARTED


def is_library(module: str) -> bool:
    """Whether a version number says what this module's code is."""
    package = module.partition(".")[0]
    return package in sys.stdlib_module_names or bool(_libraries_behind(package))


@cache
def _libraries_behind(package: str) -> list[metadata.Distribution]:
    """The libraries that installed a package, provided that their version numbers identify its code."""
    owners = _owners(package)
    return owners if all(map(_has_fixed_versions, owners)) else []


@cache
def code_of(packages: frozenset[str]) -> Code:
    """The versions and files of some packages, and of all that they import."""
    versions = {"python": platform.python_version()}
    files: list[Path] = []
    seen = set(sys.stdlib_module_names)
    waiting = {*packages, *_CORE_ARITHMETIC} - seen
    while waiting:
        name = waiting.pop()
        seen.add(name)
        libraries = _libraries_behind(name)
        if libraries:
            for library in libraries:
                _add_library(library.name, versions, files)
            continue

        sources = dict(_sources(name))
        if not sources:
            if name in packages:
                raise Unidentifiable(f"{name} has no source file")
            continue
        digest = xxh3_128()
        for label, path in sources.items():
            content = path.read_bytes()
            digest.update(f"{label} {len(content)}".encode() + content)
            if path.suffix == ".py" and name != "fbrun":
                waiting |= _imports(content) - seen
        versions[name] = digest.hexdigest()
        files += sources.values()
    code = Code(dict(sorted(versions.items())), tuple(files))
    code.check_unchanged()
    return code


def _imports(source: bytes) -> set[str]:
    """The top-level packages that a file imports anywhere. Heavy libraries are imported inside methods."""
    packages = set()
    for groups in _IMPORT.findall(source.expandtabs()):
        for name in b"".join(groups).decode().split(","):
            packages.add(re.split(r"\W", name.strip())[0])
    return packages - {"", "__main__"}


def _locations(name: str) -> list[Path]:
    """A package's folders, or a lone module's file."""
    if name == "__main__":
        return []
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    if spec.submodule_search_locations:
        return [Path(place) for place in spec.submodule_search_locations]
    return [Path(spec.origin)] if spec.origin else []


def _sources(name: str) -> Iterator[tuple[str, Path]]:
    """Each file of a package, with a label that does not depend on where the package is."""
    size = 0
    for root in _locations(name):
        paths = sorted(root.rglob("*")) if root.is_dir() else [root]
        for path in paths:
            label = path.relative_to(root.parent)
            if not path.is_file() or any(part.startswith((".", "__pycache__")) for part in label.parts):
                continue
            size += path.stat().st_size
            if size > _MOST_BYTES:
                raise Unidentifiable(f"the package {name} holds over {_MOST_BYTES / 1e6:.0f} MB")
            yield label.as_posix(), path


def _owners(name: str) -> list[metadata.Distribution]:
    """The libraries that installed a package's files. An editable install has none, and its version says nothing."""
    owners: list[metadata.Distribution] = []
    for place in _locations(name):
        # Each line of a RECORD starts with a file's path, followed by a comma.
        line_start = f"\n{place.name}/" if place.is_dir() else f"\n{place.name},"
        for folder, record in _records(place.parent).items():
            if line_start.encode() in record:
                owners.append(metadata.Distribution.at(folder))
    return owners


@cache
def _records(site: Path) -> dict[Path, bytes]:
    """Each library's list of files. metadata.packages_distributions would take a fifth of a second to read them."""
    return {path.parent: b"\n" + path.read_bytes() for path in site.glob("*.dist-info/RECORD")}


def _has_fixed_versions(library: metadata.Distribution) -> bool:
    """False for a plugin, and for what pip took from a folder or repository: those change under one version number."""
    is_local = library.read_text("direct_url.json") and "conda" not in (library.read_text("INSTALLER") or "")
    return not (is_local or library.entry_points.select(group="fbrun"))


def _add_library(name: str, versions: dict[str, str], files: list[Path]) -> None:
    key = "library " + re.sub(r"[-_.]+", "-", name).lower()
    if key in versions:
        return
    library = _library(name)
    if library is None:
        return
    versions[key] = library.version
    files += library.folders
    for requirement in library.requirements:
        _add_library(requirement, versions, files)


class _Library(NamedTuple):
    version: str
    requirements: list[str]
    folders: list[Path]  # the folder of its metadata, which an upgrade would replace; empty if it has none


@cache
def _library(name: str) -> _Library | None:
    try:
        library = metadata.distribution(name)
    except metadata.PackageNotFoundError:  # required on another platform only
        return None
    fields = library.metadata
    required = [line for line in fields.get_all("Requires-Dist", ()) if "extra" not in line]
    folder = getattr(library, "_path", None)
    return _Library(
        version=fields["Version"],
        requirements=[re.split(r"[^\w.-]", line)[0] for line in required],
        folders=[Path(folder)] if isinstance(folder, os.PathLike) else [],
    )
