"""The Source contract: data that comes from code rather than from one file."""

from abc import ABC, abstractmethod
from typing import ClassVar

import pandas as pd

from fbrun.contracts.plugin import Plugin
from fbrun.settings import Dataset


class Source(Plugin, ABC):
    simulated: ClassVar[bool] = False
    """If true, every output says that the data is simulated."""

    @abstractmethod
    def load(self, seed: int) -> tuple[pd.DataFrame, Dataset]:
        """The table, and the roles of its columns. The user's settings override the latter."""
