"""Writes the files that are made from the code's own declarations: make docs"""

from collections.abc import Callable
from pathlib import Path

import api_reference
import command_reference
import settings_reference

ROOT = Path(__file__).resolve().parents[1]
FILES: dict[str, Callable[[], str]] = {
    "core/fbrun/base/settings/keywords.py": settings_reference.keywords_module,
    "docs/settings.md": settings_reference.page,
    "docs/commands.md": command_reference.page,
    "docs/api.md": api_reference.page,
}

if __name__ == "__main__":
    for name, make in FILES.items():
        (ROOT / name).write_text(make(), "utf-8")
