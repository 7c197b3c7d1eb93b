"""The Source contract: data that comes from code, or from several files."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from fbrun.base.disk import file_digest, user_path
from fbrun.base.errors import InputError
from fbrun.base.ledger import Ledger
from fbrun.base.messages import suggest
from fbrun.base.settings import Dataset
from fbrun.contracts.plugin import Plugin
from fbrun.data.files.headers import Named
from fbrun.data.files.opening import configured_table, read_table
from fbrun.data.frames import frame_digest
from fbrun.data.table import Table


@dataclass(frozen=True)
class Inputs:
    """What a source is handed: the run's seed, its account of lost rows, and a way to read files."""

    seed: int = 0
    settings: Dataset = field(default_factory=Dataset)
    ledger: Ledger = field(default_factory=Ledger)
    files: dict[str, str] = field(default_factory=dict)  # each one's hash, for the manifest
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Put here, by name, any further table that a study may want."""

    def read(
        self,
        data: Path | pd.DataFrame,
        columns: Named,
        only: Sequence[str] = (),
        sheet: str | None = None,
        name: str = "the DataFrame",
    ) -> Table:
        """A file that holds `columns`, read as any of the user's is. With `only`, other columns may be left unread.

        A tuple among `columns` lists the names that one may have. A DataFrame may stand in for the file, under `name`.
        """
        if isinstance(data, pd.DataFrame):
            self.files[name] = frame_digest(data)
            return configured_table(Table.of(data, name), columns, self.settings)
        if not (path := user_path(data)).is_file():
            raise InputError(f"'{data}' is not a file. {suggest(str(data), map(str, path.parent.glob('*.*')))}")
        self.record(path)
        return read_table(path, columns, self.settings.model_copy(update={"sheet": sheet}), only)

    def record(self, path: Path) -> None:
        self.files[str(path)] = file_digest(path)


class Source(Plugin, ABC):
    @property
    def simulated(self) -> bool:
        """If true, every output says that the data is simulated."""
        return False

    def label(self, name: str) -> str:
        """What the outputs call its data."""
        return name

    @abstractmethod
    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        """The table, and the roles of its columns. The user's settings override the latter."""
