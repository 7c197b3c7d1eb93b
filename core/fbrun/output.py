"""Writing the five output files, all or none."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fbrun.disk import as_json, file_digest
from fbrun.errors import InputError
from fbrun.forecasts import Forecasts

# The manifest goes last and holds the others' hashes, so that even a power cut leaves no doubt.
FILES = ("results.csv", "forecasts.parquet", "report.html", "tables.tex", "manifest.json")


def check_folder(folder: Path, source: Path | None = None) -> None:
    """Refuse before the work, not after it."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write to {folder}: {existing} is not a writable folder. Choose another --out.")
    for target in (folder / name for name in FILES):
        if target.is_dir():
            raise InputError(f"{target} is a folder, where an output file must go. Move it, or choose another --out.")
        if source and target.exists() and target.samefile(source):
            raise InputError(f"The output would replace the input {source}. Choose another --out.")


def write(
    folder: Path, estimates: pd.DataFrame, forecasts: Forecasts, html: str, tex: str, manifest: Mapping[str, Any]
) -> None:
    check_folder(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".fbrun-", dir=folder) as temporary:
            staging = Path(temporary)
            csv, parquet, page, tables, record = (staging / name for name in FILES)
            _as_text_cells(estimates).to_csv(csv, index=False, lineterminator="\n")
            forecasts.to_parquet(parquet, manifest["data"]["label"])
            page.write_text(html, "utf-8")
            tables.write_text(tex, "utf-8")
            hashes = {path.name: file_digest(path) for path in (csv, parquet, page, tables)}
            record.write_text(as_json({**manifest, "outputs": hashes}, indent=2) + "\n", "utf-8")
            _swap(staging, folder)
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error}. Earlier results there are intact. Free some space, close any "
            "program that has them open, or choose another --out."
        ) from error


def _swap(staging: Path, folder: Path) -> None:
    earlier = staging / "earlier"
    earlier.mkdir()
    try:
        for name in reversed(FILES):
            if os.path.lexists(folder / name):
                (folder / name).replace(earlier / name)
        for name in FILES:
            (staging / name).replace(folder / name)
    except BaseException:  # Ctrl-C too
        for name in FILES:
            if not (staging / name).exists():
                (folder / name).unlink()
            if os.path.lexists(earlier / name):
                (earlier / name).replace(folder / name)
        raise


def _as_text_cells(table: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet would run a cell that starts with = + - or @, so such text gets an apostrophe."""
    table = table.copy()
    for name in table.columns[table.dtypes == "str"]:
        text = table[name]
        table[name] = text.mask(text.str.match(r"[-=+@\t\r]") & ~text.str.fullmatch(r"-[\d.]+"), "'" + text)
    return table
