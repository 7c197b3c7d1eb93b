"""Where the cache is, and what it holds. No numerical library is imported."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from platformdirs import user_cache_path

from fbrun.base.disk import user_path
from fbrun.base.errors import InputError
from fbrun.base.messages import count

_OURS = "fbrun-forecasts"  # so that clearing never touches a user's own files
_USUAL_GB = 10
_MOST_WINDOWS = 200_000  # more would be slow to look through


@dataclass(frozen=True)
class Holding:
    """The windows kept for one forecaster class under one version of its code."""

    name: str
    windows: int
    size: int
    used: datetime

    def __str__(self) -> str:
        kind, _, code = self.name.rpartition("-")
        return f"{kind:24} code {code[:8]}   last used {self.used:%Y-%m-%d %H:%M}   {amount([self])}"


def amount(held: list[Holding]) -> str:
    windows = sum(holding.windows for holding in held)
    size = sum(holding.size for holding in held)
    return f"{count(windows, 'window')} ({size / 1e6:,.1f} MB)"


def locate(choice: bool | str | Path = True) -> Path | None:
    """The chosen folder, or else that of FBRUN_CACHE, or else the user's own. None if the cache is off."""
    if choice is True:
        choice = os.environ.get("FBRUN_CACHE") or user_cache_path("fbrun")
    if choice in (False, "off"):
        return None
    return user_path(str(choice)).absolute() / _OURS


def holdings(folder: Path) -> list[Holding]:
    held = []
    for shelf in sorted(folder.glob("*/")):
        files = [status for _, status in _files_on(shelf)]
        if files:
            used = datetime.fromtimestamp(max(file.st_mtime for file in files))
            size = sum(file.st_size for file in files)
            held.append(Holding(shelf.name, windows=len(files), size=size, used=used))
    return held


def size_limit() -> float:
    """In bytes."""
    stated = os.environ.get("FBRUN_CACHE_GB") or _USUAL_GB
    with suppress(ValueError):
        if float(stated) > 0:
            return float(stated) * 1e9
    raise InputError(f"FBRUN_CACHE_GB is '{stated}'. Make it a positive number of gigabytes, such as {_USUAL_GB}.")


def trim(folder: Path, limit: float) -> None:
    """Delete the windows that have gone unused for longest, until the rest are within the limits."""
    files = [file for shelf in folder.glob("*/") for file in _files_on(shelf)]
    total = 0
    for number, (path, status) in enumerate(sorted(files, key=lambda file: -file[1].st_mtime_ns)):
        total += status.st_size
        if total > limit or number >= _MOST_WINDOWS:
            with suppress(OSError):  # it is another user's, or another run was quicker
                Path(path).unlink()


def _files_on(shelf: Path) -> list[tuple[str, os.stat_result]]:
    files = []
    with suppress(FileNotFoundError), os.scandir(shelf) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):  # another run is at work
                files.append((entry.path, entry.stat()))
    return files


def clear(folder: Path) -> None:
    try:
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
    except OSError as error:
        raise InputError(f"Cannot clear {folder}: {error}. Stop any run that uses it, and try again.") from error
