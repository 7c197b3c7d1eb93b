"""Forecasts kept on disk: a folder (a shelf) for each forecaster's code, and in it a file for each window.

A file is a checksum, a line of JSON that lists its variants with their details, and then as raw doubles their
forecasts and coefficients.
Reading one runs no code. Each appears whole or not at all, so runs need no lock to share them.
"""

import json
import os
import re
import uuid
from collections import defaultdict
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from xxhash import xxh3_128_digest, xxh3_128_hexdigest

from fbrun.base.disk import as_json
from fbrun.base.errors import InputError
from fbrun.contracts.forecaster import Forecast, Forecaster
from fbrun.contracts.window import Window
from fbrun.walk.cache.code import Code, Unidentifiable
from fbrun.walk.cache.folder import size_limit, trim
from fbrun.walk.cache.identity import Identity, identify
from fbrun.walk.calling import is_costly
from fbrun.walk.tuning import Tuned

_CHECKSUM_BYTES = 16
_DOUBLE = "<f8"
_SLACK = 0.1  # of the limit, left free so that the folder is seldom looked through


@dataclass(frozen=True)
class _Shelved:
    """Where one forecaster's windows are kept."""

    model: Forecaster
    identity: Identity
    state: str
    code: Code
    shelf: Path


class Cache:
    def __init__(self, folder: Path | None, models: Mapping[str, Forecaster]) -> None:
        self.folder = folder
        self.uncached: dict[str, str] = {}  # why not, by forecaster
        self._entries: dict[str, _Shelved] = {}
        self._last_loaded: set[str] = set()
        if not folder:
            return
        self._limit = size_limit()
        self._room = 0.0  # bytes that may be written before the cache is trimmed
        trained = {name: model for name, model in models.items() if is_costly(model)}
        for (name, model), identity in zip(trained.items(), identify(trained.values()), strict=True):
            try:
                code = identity.code()
            except Unidentifiable as reason:
                self.uncached[name] = str(reason)
            else:
                shelf = folder / _shelf_name(model, code)
                self._entries[name] = _Shelved(model, identity, state=identity.state, code=code, shelf=shelf)

    def load(self, names: set[str], window: Window) -> dict[str, Forecast]:
        if names != self._last_loaded:  # other forecasters may have run meanwhile
            self._last_loaded = names
            self._drop_altered(names)
        loaded: dict[str, Forecast] = {}
        for shelf, entries in self._by_shelf(names).items():
            kept = _read(shelf, window)
            loaded |= {name: kept[entry.state] for name, entry in entries.items() if entry.state in kept}
        return loaded

    def save(self, by_window: Mapping[Window, Mapping[str, Forecast]]) -> None:
        names = next(iter(by_window.values())).keys()  # every window has the same forecasters
        for shelf, entries in self._by_shelf(names).items():
            try:
                # If a file was edited during the run, a worker that started late may have read the new version.
                next(iter(entries.values())).code.check_unchanged()
                for entry in entries.values():
                    entry.identity.files.check_unchanged()
                for window, forecasts in by_window.items():
                    new = {entry.state: forecasts[name] for name, entry in entries.items()}
                    self._make_room(shelf.parent, _write(shelf, window, _read(shelf, window) | new))
            except Unidentifiable as reason:
                for name in entries:
                    self._drop(name, reason)
            except OSError as error:
                raise InputError(
                    f"Cannot write to the cache in {shelf.parent}: {error.strerror}. The windows already there "
                    "are kept. Free some space, choose another folder with --cache, or run with --no-cache."
                ) from error

    def _make_room(self, folder: Path, written: int) -> None:
        self._room -= written
        if self._room < 0:
            self._room = _SLACK * self._limit
            trim(folder, self._limit - self._room)

    def _by_shelf(self, names: Container[str]) -> dict[Path, dict[str, _Shelved]]:
        shelves: dict[Path, dict[str, _Shelved]] = defaultdict(dict)
        for name, entry in self._entries.items():
            if name in names:
                shelves[entry.shelf][name] = entry
        return shelves

    def _drop_altered(self, names: set[str]) -> None:
        entries = {name: entry for name, entry in self._entries.items() if name in names}
        identities = identify(entry.model for entry in entries.values())
        for (name, entry), now in zip(entries.items(), identities, strict=True):
            try:
                entry.identity.check_same_code(now)
            except Unidentifiable as reason:
                self._drop(name, reason)

    def _drop(self, name: str, reason: Unidentifiable) -> None:
        del self._entries[name]
        self.uncached[name] = str(reason)


def _shelf_name(model: Forecaster, code: Code) -> str:
    kind = type(model.candidates[0] if isinstance(model, Tuned) else model)
    version = xxh3_128_hexdigest(as_json(code.versions).encode())
    return f"{re.sub('[^A-Za-z0-9]', '_', kind.__name__)[:60]}-{version}"


def _read(shelf: Path, window: Window) -> dict[str, Forecast]:
    """A window's forecasts, by each variant's state. It is empty if the file is absent or damaged."""
    path = shelf / window._digest.hex()
    try:
        content = path.read_bytes()
    except OSError:
        return {}
    with suppress(OSError):  # the cache may be read-only
        os.utime(path)  # so that it is among the last to be evicted
    checksum = content[:_CHECKSUM_BYTES]
    body = content[_CHECKSUM_BYTES:]
    if checksum != _checksum(body, shelf, window):
        return {}
    header, _, numbers = body.partition(b"\n")
    values, forecasts = np.frombuffer(numbers, _DOUBLE), {}
    for state, (details, n_coefficients) in json.loads(header).items():
        own, coefficients, values = np.split(values, [window.n_predict, window.n_predict + n_coefficients])
        forecasts[state] = Forecast(own, details, coefficients if n_coefficients else None)
    return forecasts


def _write(shelf: Path, window: Window, forecasts: Mapping[str, Forecast]) -> int:
    """Returns the file's size."""
    coefficients = {state: () if made.coefficients is None else made.coefficients for state, made in forecasts.items()}
    header = as_json({state: [dict(made.details), np.size(coefficients[state])] for state, made in forecasts.items()})
    arrays = (array for state, made in forecasts.items() for array in (made.values, coefficients[state]))
    numbers = (np.ascontiguousarray(array, _DOUBLE).data for array in arrays)
    body = b"".join([header.encode(), b"\n", *numbers])
    shelf.mkdir(parents=True, exist_ok=True)
    partial = shelf / f"{uuid.uuid4().hex}.partial"
    try:
        with suppress(FileNotFoundError):  # the cache was cleared meanwhile
            partial.write_bytes(_checksum(body, shelf, window) + body)
            partial.replace(shelf / window._digest.hex())
    finally:
        partial.unlink(missing_ok=True)
    return _CHECKSUM_BYTES + len(body)


def _checksum(body: bytes, shelf: Path, window: Window) -> bytes:
    """It covers the file's place too, so that one copied over another is not believed."""
    return xxh3_128_digest(shelf.name.encode() + window._digest + xxh3_128_digest(body))
