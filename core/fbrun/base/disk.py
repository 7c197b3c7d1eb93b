"""Helpers for the files that fbrun writes and keeps track of."""

import hashlib
import json
import os
import re
from collections.abc import Container
from itertools import count
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111  (pathlib's raises for a name such as ~$book.xlsx)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def as_json(value: object, indent: int | None = None) -> str:
    return json.dumps(
        value, indent=indent, default=lambda each: each.tolist() if hasattr(each, "tolist") else str(each)
    )


def slug(text: str) -> str:
    """Safe in a file's name, and in a script that names the file."""
    return re.sub("[^A-Za-z0-9]+", "-", text).strip("-")[:80] or "x"


def unused(name: str, taken: Container[str]) -> str:
    return next(each for number in count(1) if (each := name + f".{number}" * (number > 1)) not in taken)
