"""Checking an output folder before the work, and saving into it afterwards."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from fbrun.base.disk import file_digest
from fbrun.base.errors import InputError
from fbrun.base.messages import printable
from fbrun.report.output import formats
from fbrun.report.output.formats import Content
from fbrun.report.output.moving import Swap, in_the_way, other_names
from fbrun.report.output.ownership import MANIFEST, STAGING_PREFIX, RunInputs, Written, manifest_text

FILES = ("results.csv", "forecasts.parquet", "report.html", "tables.tex", MANIFEST)
_LOCK = ".fbrun-lock"


def check_folder(folder: Path, *inputs: Path | None) -> None:
    """Raise InputError if the output could not be saved there. This is called before the work, so none is wasted."""
    _check_writable(folder)
    if folder.exists():
        with _locked(folder):
            _check_names(Written.of(folder), RunInputs(inputs))


def write(folder: Path, files: Mapping[str, Content], manifest: Mapping[str, Any], inputs: Iterable[Path]) -> None:
    """Replace the earlier set. The inputs, edited files and files that are not fbrun's are all kept."""
    _check_writable(folder)
    run_inputs = RunInputs(inputs)
    with _locked(folder):
        written = Written.of(folder)
        _check_names(written, run_inputs)
        files, notices = _clear_of_inputs(folder, files, run_inputs)
        staging = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=folder))
        try:
            hashes = _stage(staging / "new", files, manifest)
        except BaseException:
            shutil.rmtree(staging, ignore_errors=True)
            raise
        swap = Swap(written, staging, run_inputs)
        swap.run(hashes)
        for notice in (*notices, *swap.notices):
            print(printable(notice), file=sys.stderr)
        swap.clear_away()


def _check_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder. Choose another --out.")


def _check_names(written: Written, inputs: RunInputs) -> None:
    targets = [written.folder / name for name in FILES]
    for target in targets:
        if target.is_dir():
            raise InputError(f"{target} is a folder, where an output file must go. Move it, or choose another --out.")
        if inputs.include(target):
            raise InputError(f"The output would replace the input {target}. Choose another --out.")
    foreign = [str(target) for target in targets if os.path.lexists(target) and target.name not in written.hashes]
    if foreign:
        raise InputError(
            f"The output would replace {', '.join(foreign)}, which no readable {MANIFEST} there lists as fbrun's. "
            "Choose another --out, or move what is in the way."
        )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """One save at a time. The system releases the lock if its process dies."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / _LOCK):
            try:
                yield
            finally:
                # Safe as the last step: filelock starts again if the file that it waited for is gone.
                with suppress(OSError):
                    (folder / _LOCK).unlink()
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error}. Earlier results there are intact. Free some space, close any "
            "program that has them open, or choose another --out."
        ) from error


def _clear_of_inputs(
    folder: Path, files: Mapping[str, Content], inputs: RunInputs
) -> tuple[dict[str, Content], list[str]]:
    """The files, renamed where they would replace an input, and a notice of each renaming.

    The input must keep its name, or the same command would next read fbrun's output. A subfolder is renamed as a
    whole, since its scripts name the files beside them.
    """

    def first_input_among(names: Iterable[str]) -> Path | None:
        for name in names:
            blocking = in_the_way(folder, name)
            if blocking and inputs.include(folder / blocking):
                return folder / blocking
        return None

    placed: dict[str, Content] = {}
    notices = []
    for top in dict.fromkeys(name.partition("/")[0] for name in files):
        endings = [name.removeprefix(top) for name in files if name.partition("/")[0] == top]
        clash = first_input_among(top + ending for ending in endings)
        chosen = top
        alternatives = other_names(top, "new")
        while first_input_among(chosen + ending for ending in endings):
            chosen = next(alternatives)
        if clash:
            notices.append(f"{clash} is an input of this run, so the new {top} is written as {folder / chosen}.")
        placed |= {chosen + ending: files[top + ending] for ending in endings}
    return placed, notices


def _stage(place: Path, files: Mapping[str, Content], manifest: Mapping[str, Any]) -> dict[str, str]:
    """Write every file out of sight, and give their hashes."""
    for name, content in files.items():
        formats.save(content, place / name)
    hashes = {name: file_digest(place / name) for name in files}
    formats.save(manifest_text(manifest, hashes).encode(), place / MANIFEST)
    return hashes | {MANIFEST: file_digest(place / MANIFEST)}
