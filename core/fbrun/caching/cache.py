"""Forecasts kept on disk: a folder for each forecaster's code, and in it a file for each window.

A file is a checksum, a line of JSON that lists its variants with their details, and their forecasts as raw doubles.
Reading one runs no code. Each appears whole or not at all, so runs need no lock to share them.
"""

import json
import re
import uuid
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from xxhash import xxh3_128_digest, xxh3_128_hexdigest

from fbrun.caching.code import Code, Unidentifiable
from fbrun.caching.identity import identify
from fbrun.contracts.forecaster import Forecast, Forecaster
from fbrun.disk import as_json
from fbrun.errors import InputError
from fbrun.walk.tuning import Tuned
from fbrun.walk.window import Window

_CHECKSUM_BYTES = 16
_DOUBLE = "<f8"


class Cache:
    def __init__(self, folder: Path | None, models: Mapping[str, Forecaster]) -> None:
        self.folder = folder
        self.uncached: dict[str, str] = {}  # why not, by forecaster
        self._states: dict[str, str] = {}
        self._shelves: dict[Path, list[str]] = defaultdict(list)
        self._code: dict[Path, Code] = {}
        for name, model in models.items() if folder else ():
            try:
                if folder and model.trains:  # the others are quicker to compute than to read
                    self._admit(name, model, folder)
            except Unidentifiable as reason:
                self.uncached[name] = str(reason)

    def _admit(self, name: str, model: Forecaster, folder: Path) -> None:
        identity, kind = identify(model), type(model.candidates[0] if isinstance(model, Tuned) else model)
        version = xxh3_128_hexdigest(as_json(identity.code.versions).encode())
        shelf = folder / f"{re.sub('[^A-Za-z0-9]', '_', kind.__name__)[:60]}-{version}"
        self._states[name], self._code[shelf] = identity.state, identity.code
        self._shelves[shelf].append(name)

    def load(self, names: set[str], window: Window) -> dict[str, Forecast]:
        found: dict[str, Forecast] = {}
        for shelf, residents in self._shelves.items():
            if wanted := names.intersection(residents):
                kept = _read(shelf, window)
                found |= {name: kept[self._states[name]] for name in wanted if self._states[name] in kept}
        return found

    def save(self, made: Mapping[Window, Mapping[str, Forecast]]) -> None:
        for shelf, residents in list(self._shelves.items()):
            if not (names := [name for name in residents if name in next(iter(made.values()))]):
                continue
            try:
                self._code[shelf].check_unchanged()  # a worker that started late would have read the edit
                for window, forecasts in made.items():
                    _write(
                        shelf, window, _read(shelf, window) | {self._states[name]: forecasts[name] for name in names}
                    )
            except Unidentifiable as reason:
                self.uncached |= dict.fromkeys(self._shelves.pop(shelf), str(reason))
            except OSError as error:
                raise InputError(
                    f"Cannot write to the cache in {shelf.parent}: {error.strerror}. The windows already there "
                    "are kept. Free some space, choose another folder with --cache, or run with --no-cache."
                ) from error


def _read(shelf: Path, window: Window) -> dict[str, Forecast]:
    """Nothing, if the file is absent or damaged."""
    try:
        content = (shelf / window._digest.hex()).read_bytes()
    except OSError:
        return {}
    checksum, body = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    if checksum != _checksum(body, shelf, window):
        return {}
    header, _, numbers = body.partition(b"\n")
    values = np.frombuffer(numbers, _DOUBLE).reshape(-1, window.n_predict)
    return {
        state: Forecast(row, details) for (state, details), row in zip(json.loads(header).items(), values, strict=True)
    }


def _write(shelf: Path, window: Window, forecasts: Mapping[str, Forecast]) -> None:
    header = as_json({state: dict(forecast.details) for state, forecast in forecasts.items()})
    numbers = (np.ascontiguousarray(forecast.values, _DOUBLE).data for forecast in forecasts.values())
    body = b"".join([header.encode(), b"\n", *numbers])
    shelf.mkdir(parents=True, exist_ok=True)
    partial = shelf / f"{uuid.uuid4().hex}.partial"
    try:
        with suppress(FileNotFoundError):  # the cache was cleared meanwhile
            partial.write_bytes(_checksum(body, shelf, window) + body)
            partial.replace(shelf / window._digest.hex())
    finally:
        partial.unlink(missing_ok=True)


def _checksum(body: bytes, shelf: Path, window: Window) -> bytes:
    """It covers the file's place too, so that one copied over another is not believed."""
    return xxh3_128_digest(shelf.name.encode() + window._digest + xxh3_128_digest(body))
