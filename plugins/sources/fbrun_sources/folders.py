"""Finding downloaded files by name."""

import re
from collections.abc import Sequence
from pathlib import Path

from fbrun import InputError

_FORMATS = r"\.(parquet|pq|dta|sas7bdat|xpt|xlsx|xlsm|xls|ods|zip|(csv|tsv|txt)(\.(gz|bz2|zst|zip))?)"


def data_files(folders: Sequence[Path], stem: str) -> list[Path]:
    """The files in the folders, or one level down, whose name matches the pattern `stem`, ignoring case."""
    matches = set()
    for folder in map(Path.expanduser, folders):
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder. Check the source's `folder` option.")
        paths = (*folder.glob("*"), *folder.glob("[!.]*/*"))
        matches |= {path for path in paths if re.fullmatch(f"(?:{stem}){_FORMATS}", path.name, re.IGNORECASE)}
    return sorted(matches)


def with_neighbours(folder: Path, *names: str) -> list[Path]:
    """The folder, and those beside it that have these names."""
    own = folder.expanduser().resolve()
    return [folder, *(own.parent / name for name in names if name != own.name and (own.parent / name).is_dir())]
