"""Which code a package would run: its own files, those of local modules that it imports, and libraries' versions."""

import os
import platform
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

import psutil
from xxhash import xxh3_128

from fbrun.base.started import IMPORTED_AT

# A pattern, since parsing a package would slow every run.
_IMPORT = re.compile(
    rb"""\bfrom +(\w+)[\w.]* +import\b|(?:^|[:;]) *import +([\w., ]+)"""
    rb"""|(?:import_module|__import__)\(\s*["'](\w+)""",
    re.M,
)
_CORE_ARITHMETIC = ("numpy", "pandas")  # the core's other libraries come before a window's key, or after its fit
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
    """Since this process started. The disk and its memory may then hold different code."""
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
    owners = _owners(package)
    return owners if all(map(_has_fixed_versions, owners)) else []


@cache
def code_of(packages: frozenset[str]) -> Code:
    versions, files = {"python": platform.python_version()}, list[Path]()
    waiting, seen = {*packages, *_CORE_ARITHMETIC}, set(sys.stdlib_module_names)
    while waiting := waiting - seen:
        seen.add(name := waiting.pop())
        if owners := _libraries_behind(name):
            for owner in owners:
                _add_library(owner.name, versions, files)
        elif sources := dict(_sources(name)):
            digest = xxh3_128()
            for label, path in sources.items():
                content = path.read_bytes()
                digest.update(f"{label} {len(content)}".encode() + content)
                waiting |= _imports(content) if path.suffix == ".py" and name != "fbrun" else set()
            versions[name] = digest.hexdigest()
            files += sources.values()
        elif name in packages:
            raise Unidentifiable(f"{name} has no source file")
    code = Code(dict(sorted(versions.items())), tuple(files))
    code.check_unchanged()
    return code


def _imports(source: bytes) -> set[str]:
    """Top-level names, wherever they are imported: heavy libraries are imported inside methods."""
    listed = (b"".join(groups).decode().split(",") for groups in _IMPORT.findall(source.expandtabs()))
    return {re.split(r"\W", name.strip())[0] for names in listed for name in names} - {"", "__main__"}


def _locations(name: str) -> list[Path]:
    with suppress(ImportError, ValueError):
        if name != "__main__" and (spec := find_spec(name)):
            return [Path(place) for place in spec.submodule_search_locations or filter(None, [spec.origin])]
    return []


def _sources(name: str) -> Iterator[tuple[str, Path]]:
    size = 0
    for root in _locations(name):
        for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
            label = path.relative_to(root.parent)
            if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in label.parts):
                if (size := size + path.stat().st_size) > _MOST_BYTES:
                    raise Unidentifiable(f"the package {name} holds over {_MOST_BYTES / 1e6:.0f} MB")
                yield label.as_posix(), path


def _owners(name: str) -> list[metadata.Distribution]:
    """The libraries that installed a package's files. An editable install has none, and its version says nothing."""
    return [
        metadata.Distribution.at(folder)
        for place in _locations(name)
        for folder, record in _records(place.parent).items()
        if f"\n{place.name}{'/' if place.is_dir() else ','}".encode() in record
    ]


@cache
def _records(site: Path) -> dict[Path, bytes]:
    """metadata.packages_distributions would take a fifth of a second over these."""
    return {path.parent: b"\n" + path.read_bytes() for path in site.glob("*.dist-info/RECORD")}


def _has_fixed_versions(library: metadata.Distribution) -> bool:
    """Plugins get reinstalled under one version number. So does whatever pip took from a folder or a repository."""
    is_local = library.read_text("direct_url.json") and "conda" not in (library.read_text("INSTALLER") or "")
    return not (is_local or library.entry_points.select(group="fbrun"))


def _add_library(name: str, versions: dict[str, str], files: list[Path]) -> None:
    key = "library " + re.sub(r"[-_.]+", "-", name).lower()
    if key not in versions and (found := _library(name)):
        versions[key], requirements, record = found
        files += record
        for requirement in requirements:
            _add_library(requirement, versions, files)


@cache
def _library(name: str) -> tuple[str, list[str], list[Path]] | None:
    """Its version, what it requires, and the folder that an upgrade would replace."""
    try:
        library = metadata.distribution(name)
    except metadata.PackageNotFoundError:  # required on another platform only
        return None
    fields, folder = library.metadata, getattr(library, "_path", None)
    requirements = [
        re.split(r"[^\w.-]", each)[0] for each in fields.get_all("Requires-Dist", ()) if "extra" not in each
    ]
    return fields["Version"], requirements, [Path(folder)] if isinstance(folder, os.PathLike) else []
