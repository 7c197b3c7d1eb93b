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


@dataclass(frozen=True)
class Holding:
    """The windows kept for one forecaster class under one version of its code."""

    name: str
    windows: int
    size: int
    written: datetime

    def __str__(self) -> str:
        kind, _, code = self.name.rpartition("-")
        return f"{kind:24} code {code[:8]}   last written {self.written:%Y-%m-%d %H:%M}   {amount([self])}"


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
        files = []
        for path in shelf.iterdir():
            with suppress(FileNotFoundError):  # another run is at work
                files.append(path.stat())
        if files:
            written = datetime.fromtimestamp(max(file.st_mtime for file in files))
            size = sum(file.st_size for file in files)
            held.append(Holding(shelf.name, windows=len(files), size=size, written=written))
    return held


def clear(folder: Path) -> None:
    try:
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)
    except OSError as error:
        raise InputError(f"Cannot clear {folder}: {error}. Stop any run that uses it, and try again.") from error
