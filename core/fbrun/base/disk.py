"""Helpers for the files that fbrun writes and keeps track of."""

import hashlib
import json
import os
import re
from collections.abc import Container
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  (pathlib's raises for a name such as ~$book.xlsx)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(value, indent=indent, default=_jsonable)


def _jsonable(value: object) -> object:
    """NumPy's arrays and numbers become Python's, and anything else becomes text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def slug(text: str) -> str:
    """The text in a form that is safe in a file's name, and in a script that names the file."""
    return re.sub("[^A-Za-z0-9]+", "-", text).strip("-")[:80] or "x"


def unused(name: str, taken: Container[str]) -> str:
    """The first of name, name.2, name.3... that is not taken."""
    candidate = name
    number = 1
    while candidate in taken:
        number += 1
        candidate = f"{name}.{number}"
    return candidate
