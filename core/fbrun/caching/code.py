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

import fbrun

# A pattern, since parsing fbrun's own source would add a fifth of a second to every run.
_IMPORT = re.compile(
    rb"""\bfrom +(\w+)[\w.]* +import\b|(?:^|[:;]) *import +([\w., ]+)|import_module\(\s*["'](\w+)""", re.M
)
_MOST_BYTES = 200e6
# The system gives a process's start only to the second.
_STARTED = min(psutil.Process().create_time() + 1, fbrun._IMPORTED_AT)


class Unidentifiable(Exception):
    """There is no telling what code would run, so nothing may be kept or reused."""


@dataclass(frozen=True)
class Code:
    versions: Mapping[str, str]  # a library's version, or a digest of source
    files: tuple[Path, ...]

    def check_unchanged(self) -> None:
        """After an edit, the disk and this process's memory may hold different code."""
        for path in self.files:
            with suppress(FileNotFoundError):
                status = path.stat()
                if max(status.st_mtime, status.st_ctime) < _STARTED:
                    continue
            raise Unidentifiable(f"{path} changed after Python started")


@cache
def code_of(packages: frozenset[str]) -> Code:
    versions, files = {"python": platform.python_version()}, list[Path]()
    waiting, seen = set(packages), set(sys.stdlib_module_names)
    while waiting := waiting - seen:
        seen.add(name := waiting.pop())
        if name in _libraries() and _is_installed(name) and not _is_plugin(name):
            for library in _libraries()[name]:
                _add_library(library, versions, files)
        elif sources := dict(_sources(name)):
            digest = xxh3_128()
            for label, path in sources.items():
                content = path.read_bytes()
                digest.update(f"{label} {len(content)}".encode() + content)
                waiting |= _imports(content) if path.suffix == ".py" else set()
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


def _is_installed(name: str) -> bool:
    """Copied into the environment, as opposed to an editable install, whose version says nothing."""
    homes = {Path(str(metadata.distribution(library).locate_file(name))) for library in _libraries()[name]}
    return all(place in homes or place.with_name(name) in homes for place in _locations(name))


def _is_plugin(name: str) -> bool:
    """Plugins get reinstalled under one version number. So does all that comes from a folder or a repository."""
    owners = map(metadata.distribution, _libraries()[name])
    return any(owner.entry_points.select(group="fbrun") or _is_local_build(owner) for owner in owners)


def _is_local_build(library: metadata.Distribution) -> bool:
    # conda's builds record a folder too, but never change under one version.
    return bool(library.read_text("direct_url.json")) and "conda" not in (library.read_text("INSTALLER") or "")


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


_libraries = cache(metadata.packages_distributions)
