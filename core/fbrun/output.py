"""Writing a set of output files, all or none."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from fbrun.disk import as_json, file_digest
from fbrun.errors import InputError

MANIFEST = "manifest.json"  # it goes last and holds the others' hashes, so that even a power cut leaves no doubt
FILES = ("results.csv", "forecasts.parquet", "report.html", "tables.tex", MANIFEST)
Content = bytes | pd.DataFrame | Callable[[Path], None]
_OUR_KIND_OF_NAME = re.compile(r"(\w[\w-]*/)*\w[\w.-]*", re.ASCII)


def check_folder(folder: Path, *sources: Path | None, names: Iterable[str] = FILES) -> None:
    """Refuse before the work, not after it."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder. Choose another --out.")
    for target in (folder / name for name in names):
        if target.is_dir():
            raise InputError(f"{target} is a folder, where an output file must go. Move it, or choose another --out.")
        if target.exists() and any(source and target.samefile(source) for source in sources):
            raise InputError(f"The output would replace the input {target}. Choose another --out.")


def write(folder: Path, files: Mapping[str, Content], manifest: Mapping[str, Any]) -> None:
    """The files of the earlier set go too, unless they were edited."""
    inputs = filter(None, [manifest["data"].get("path"), *manifest["data"].get("files", ())])
    check_folder(folder, *filter(Path.exists, map(Path, inputs)), names=[*files, MANIFEST])
    try:
        earlier = _untouched(folder)
        for name in files:
            if name not in (*FILES, *earlier) and os.path.lexists(folder / name):
                raise InputError(
                    f"{folder / name} has been edited, or is not fbrun's, and would be replaced. Move it, or choose "
                    "another --out."
                )
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".fbrun-", dir=folder) as temporary:
            new, old = Path(temporary, "new"), Path(temporary, "old")
            for name, content in files.items():
                _save(content, _with_parent(new / name))
            hashes = {name: file_digest(new / name) for name in files}
            (new / MANIFEST).write_text(as_json({**manifest, "outputs": hashes}, indent=2) + "\n", "utf-8")
            leaving = [name for name in dict.fromkeys([MANIFEST, *files, *earlier]) if os.path.lexists(folder / name)]
            arrivals = [(new / name, folder / name) for name in (*files, MANIFEST)]
            _move_all([*((folder / name, old / name) for name in leaving), *arrivals])
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error}. Earlier results there are intact. Free some space, close any "
            "program that has them open, or choose another --out."
        ) from error


def _untouched(folder: Path) -> list[str]:
    """The files that the folder's manifest lists, and that are still as they were written."""
    try:
        listed = dict(json.loads((folder / MANIFEST).read_bytes())["outputs"])
    except (OSError, ValueError, LookupError, TypeError):
        return []
    present = [name for name in listed if _OUR_KIND_OF_NAME.fullmatch(name) and (folder / name).is_file()]
    return [name for name in present if file_digest(folder / name) == listed[name]]


def _save(content: Content, path: Path) -> None:
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif not isinstance(content, pd.DataFrame):
        content(path)
    elif path.suffix == ".parquet":
        content.to_parquet(path, index=False)
    else:
        _as_text_cells(content).to_csv(path, index=False, lineterminator="\n")


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            source.replace(_with_parent(target))
    except BaseException:  # Ctrl-C too
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                target.replace(source)
        raise
    finally:
        top = moves[-1][1].parent
        subfolders = {each for move in begun for path in move for each in path.parents if top in each.parents}
        for subfolder in sorted(subfolders, reverse=True):
            with suppress(OSError):  # it is not empty
                subfolder.rmdir()


def _with_parent(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _as_text_cells(table: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet would run a cell that starts with = + - or @, so such text gets an apostrophe."""
    table = table.set_axis(_inert(pd.Series(table.columns)), axis=1)
    for position, (_, column) in enumerate(table.items()):
        if column.dtype.kind == "O":
            table.isetitem(position, _inert(column).array)
    return table


def _inert(cells: pd.Series) -> pd.Series:
    text = cells.astype("str")
    is_number = text.str.fullmatch(r"[-+]\d*\.?\d+([eE][-+]?\d+)?")
    return text.mask(text.str.match(r"[-=+@\t\r]") & ~is_number, "'" + text)
