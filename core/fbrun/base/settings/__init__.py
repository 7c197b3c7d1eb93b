"""What a run can be told. Each setting is declared once, and its flag, keyword and registry key come from that."""

from fbrun.base.settings.checking import checked, complaint, layered
from fbrun.base.settings.dataset import (
    EVERY_COLUMN,
    HEADINGS,
    LATEST,
    NO_COLUMN,
    OWN_PAST,
    Dataset,
    FileFormat,
    Roles,
    Rows,
    Training,
)
from fbrun.base.settings.grid import Grid

__all__ = [
    "EVERY_COLUMN",
    "HEADINGS",
    "LATEST",
    "NO_COLUMN",
    "OWN_PAST",
    "Dataset",
    "FileFormat",
    "Grid",
    "Roles",
    "Rows",
    "Training",
    "checked",
    "complaint",
    "layered",
]
