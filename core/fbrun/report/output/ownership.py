"""Which files in a folder fbrun wrote, which of those are untouched, and which a run read."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fbrun.base.disk import as_json, file_digest, user_path

MANIFEST = "manifest.json"
STAGING_PREFIX = ".fbrun-saving-"
JOURNAL = "journal.json"  # in a staging folder: what was fbrun's, and what was about to be


@dataclass(frozen=True)
class Written:
    """The names that fbrun has written in a folder, each with the hashes that it is known to have had."""

    folder: Path
    hashes: dict[str, list[str]]

    @classmethod
    def of(cls, folder: Path) -> "Written":
        """Read them from the folder's manifest, and from the journal of any save that was killed."""
        written = cls(folder, {})
        written._add_manifest()
        for journal in folder.glob(f"{STAGING_PREFIX}*/{JOURNAL}"):
            for name, hashes in _read_object(journal).items():
                written.add(name, hashes)
        return written

    def add(self, name: str, hashes: Iterable[str]) -> None:
        # A list that came from elsewhere must not reach outside the folder, or into a hidden one.
        path = Path(name)
        if path.parts and not path.anchor and not any(part.startswith(".") for part in path.parts):
            self.hashes[name] = list({*self.hashes.get(name, ()), *hashes})

    def is_untouched(self, name: str) -> bool:
        path = self.folder / name
        return path.is_file() and not path.is_symlink() and file_digest(path) in self.hashes.get(name, ())

    def _add_manifest(self) -> None:
        path = self.folder / MANIFEST
        manifest = _read_object(path)
        outputs = manifest.get("outputs")
        if "format_version" not in manifest or not isinstance(outputs, dict) or "results.csv" not in outputs:
            return
        # In a manifest that has no checksums, an edit shows only if it changed the layout of the text.
        actual = _checksums(manifest)
        stated = manifest.get("checksums", actual)
        is_untouched = stated == actual and path.read_text("utf-8", "replace") == _text(manifest)
        self.add(MANIFEST, [file_digest(path)] if is_untouched else [])
        list_is_untouched = isinstance(stated, dict) and stated.get("outputs") == actual["outputs"]
        for name, digest in outputs.items():
            self.add(name, [str(digest)] if list_is_untouched else [])


def manifest_text(manifest: Mapping[str, Any], outputs: Mapping[str, str]) -> str:
    """The manifest's JSON, with the other files' hashes and its own checksums, so that an edit to any of them shows."""
    content = json.loads(as_json({**manifest, "outputs": outputs}))
    return _text(content | {"checksums": _checksums(content)})


def _checksums(manifest: Mapping[str, Any]) -> dict[str, str]:
    rest = {key: value for key, value in manifest.items() if key not in ("outputs", "checksums")}
    parts = {"outputs": manifest["outputs"], "rest": rest}
    return {name: hashlib.sha256(as_json(part).encode()).hexdigest() for name, part in parts.items()}


def _text(manifest: Mapping[str, Any]) -> str:
    return as_json(manifest, indent=2) + "\n"


def _read_object(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def inputs_in(manifest: Mapping[str, Any]) -> Iterator[Path]:
    """What a run may have read: its data, its registry, and whatever a plugin's option names."""
    data = manifest["data"]
    registry = manifest.get("registry") or {}
    yield from paths_in([data.get("path"), *data.get("files", ()), registry.get("path")])
    yield from paths_in(list(_options_in(manifest)))


def _options_in(section: Mapping[str, Any]) -> Iterator[object]:
    for key, value in section.items():
        if key == "options":
            yield value
        elif isinstance(value, Mapping):
            yield from _options_in(value)


def paths_in(value: object) -> Iterator[Path]:
    """Each path within an option's value, and each text, since it may be one."""
    if isinstance(value, str | os.PathLike):
        yield user_path(value)
    elif isinstance(value, Mapping):
        yield from paths_in(list(value.values()))
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from paths_in(item)


class RunInputs:
    """The files that a run read, by whatever link or spelling they were named."""

    def __init__(self, paths: Iterable[Path | None]) -> None:
        # Unlike pathlib's, this test accepts text that is too long to be a name.
        self._files = {path for path in paths if path and os.path.isfile(path)}  # noqa: PTH113

    def include(self, path: Path) -> bool:
        """Whether moving this file or folder would move one of them."""
        if path.is_dir():
            return any(path.resolve() in file.resolve().parents for file in self._files)
        return path.exists() and any(path.samefile(file) for file in self._files)
