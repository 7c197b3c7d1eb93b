"""The codes that a user says stand for no value: --missing."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fbrun.base.arrays import Bools, Floats

NO_OTHERS = "none"


@dataclass(frozen=True)
class MissingCodes:
    """Each item is a CODE for every column, or COLUMN=CODE. The code `none` says that there are no others."""

    items: Sequence[str] = ()

    def of(self, column: str) -> list[str]:
        return [code for code in self._stated(column) if code != NO_OTHERS]

    def are_complete(self, column: str) -> bool:
        return NO_OTHERS in self._stated(column)

    def columns(self) -> list[str]:
        return [item.rpartition("=")[0].strip() for item in self.items if "=" in item]

    def among(self, values: Floats, column: str) -> Bools:
        """Which of a column's numbers are codes."""
        found = np.zeros(len(values), bool)
        for code in self.of(column):
            with suppress(ValueError):  # a code of letters
                number = float(code)
                found |= values == number
                if not number.is_integer():
                    found |= values == float(np.float32(number))  # Stata keeps -99.99 in single precision
        return found

    def _stated(self, column: str) -> list[str]:
        parts = (item.rpartition("=") for item in self.items)
        return [code.strip() for name, _, code in parts if name.strip().casefold() in ("", column.casefold())]
