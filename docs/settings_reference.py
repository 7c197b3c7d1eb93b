"""The page of settings, and their types for editors and type checkers."""

from collections.abc import Iterable

from fbrun.base.settings import Dataset, FileFormat, Grid, Roles, Rows, Training
from fbrun.base.settings.declaring import Declaration, declarations
from fbrun.base.settings.grid import FOR_A_STUDYS_REPORT, FOR_EVERY_GRID_OF_A_STUDY

_PAGE = """\
# Settings

Each setting is a flag, a Python keyword and a key in [registry.toml](running.md#registrytoml). In Python, give a list
where a flag takes several values, and a dict where it takes `NAME=VALUE`.
"""
_SECTIONS = {
    "Columns": (Roles, "datasets"),
    "Rows": (Rows, "datasets"),
    "Files": (FileFormat, "datasets"),
    "Training": (Training, "datasets"),
    "The grid": (Grid, "grids"),
}
_MODULE = '''\
"""The settings as keywords, for editors and type checkers. `make docs` writes this from their declarations."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    import pandas as pd
'''


def page() -> str:
    lines = [_PAGE]
    for title, (model, table) in _SECTIONS.items():
        lines += [f"## {title}\n", f"In the registry, these go under `[{table}.NAME]`.\n"]
        lines += ["| Keyword and key | Flag | Meaning |", "|---|---|---|"]
        for setting in declarations(model).values():
            names = ", or in the registry ".join(f"`{name}`" for name in {setting.name: 0, setting.registry_key: 0})
            flag = f"{setting.flag} {setting.about.metavar}".strip().replace("|", r"\|")
            lines.append(f"| {names} | {f'`{flag}`' if flag else ''} | {setting.description} |")
        lines.append("")
    return "\n".join(lines)


def keywords_module() -> str:
    of_grid = declarations(Grid)
    of_a_study = (*FOR_EVERY_GRID_OF_A_STUDY, *FOR_A_STUDYS_REPORT, "seed")
    classes = [
        _typed_dict("DatasetKeywords", "TypedDict", declarations(Dataset).values()),
        _typed_dict("GridKeywords", "DatasetKeywords", of_grid.values()),
        _typed_dict("StudyKeywords", "DatasetKeywords", map(of_grid.__getitem__, of_a_study)),
    ]
    return "\n\n".join([_MODULE, *classes])


def _typed_dict(name: str, base: str, settings: Iterable[Declaration]) -> str:
    fields = "".join(f"    {setting.name}: {setting.keyword_type}\n" for setting in settings)
    return f"class {name}({base}, total=False):\n{fields}"
