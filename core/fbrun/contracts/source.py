"""The Source contract: data that comes from code, or from several files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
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
from fbrun.data.missing_codes import missing_codes_among
from fbrun.data.table import Table

FurtherTable = pd.DataFrame | Callable[[], pd.DataFrame]


@dataclass(frozen=True)
class Inputs:
    """What `Source.load` is given: the run's seed, its account of lost rows, and a way to read files.

    Attributes
    ----------
    seed : int
        Seed every random draw with this.
    settings : Dataset
        The user's settings. `read` follows those that say how to parse a file.
    ledger : Ledger
        Count here every row that the source drops, with `ledger.keep`.
    files : dict of str to str
        The hash of each file that was read, for the manifest. `read` and `record` fill it.
    tables : dict
        Put here, by name, any further table that a study or a test may want, or a function that builds it on demand.
    labels : dict of str to str
        Put here what reports should call your columns. Under "outcome", say what is forecast and in what units. Under
        "entities" and "authors", say what those are, as in "firms". The user's --label overrides them.
    """

    seed: int = 0
    settings: Dataset = field(default_factory=Dataset)
    ledger: Ledger = field(default_factory=Ledger)
    files: dict[str, str] = field(default_factory=dict)
    tables: dict[str, FurtherTable] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)

    def table(self, name: str) -> pd.DataFrame:
        """The source's further table of this `name`, which must be among `tables`."""
        table = self.tables[name]
        return table if isinstance(table, pd.DataFrame) else table()

    def read(
        self,
        data: Path | pd.DataFrame,
        columns: Named,
        only: Sequence[str] = (),
        sheet: str | None = None,
        name: str = "the DataFrame",
    ) -> Table:
        """Read a file by the same rules as the user's own data, and record its hash.

        Parameters
        ----------
        data : Path or DataFrame
            The file, or a DataFrame that stands in for it.
        columns : sequence
            The columns that it must hold. An item may be a tuple of the names that one column may have.
        only : sequence of str, optional
            If given, columns other than these may be left unread, to save time and memory.
        sheet : str, optional
            The sheet to read from a workbook.
        name : str, optional
            What messages and the manifest call a DataFrame.

        Returns
        -------
        Table
            Its `numbers`, `dates` and `text` methods give the columns.

        Raises
        ------
        InputError
            If the file does not exist or cannot be read.
        """
        if isinstance(data, pd.DataFrame):
            self.files[name] = frame_digest(data)
            return configured_table(Table.of(data, name), columns, self.settings)
        path = user_path(data)
        if not path.is_file():
            raise InputError(f"'{data}' is not a file. {suggest(str(data), map(str, path.parent.glob('*.*')))}")
        self.record(path)
        return read_table(path, columns, self.settings.model_copy(update={"sheet": sheet}), only)

    def refuse_missing_codes(self, table: Table, columns: Sequence[str]) -> None:
        """Stop at values such as -999 in columns that you will reshape, while a message can still name their line."""
        lines = np.arange(len(table))
        records = pd.DataFrame({"row": lines, "entity": lines, "period": 0})
        for column in columns:
            objection = missing_codes_among(table, table.find(column), records)
            if objection:
                raise InputError(objection)

    def record(self, path: Path) -> None:
        """Put the hash of the file at `path` in the manifest. Call it for a file that you open without `read`."""
        self.files[str(path)] = file_digest(path)


class Source(Plugin, ABC):
    """The base class of data that is simulated, or built from several files.

    Subclass it as a frozen dataclass and write `load(inputs)`. The dataclass's fields are the source's options. An
    option of type `Path` is relative to the registry that sets it. The first line of your docstring is the summary
    in `fbrun list`.
    """

    @property
    def simulated(self) -> bool:
        """Whether the data is simulated. If so, every output says so. False unless overridden."""
        return False

    def label(self, name: str) -> str:
        """Return what the outputs call the data. By default that is `name`, under which the source is registered."""
        return name

    @abstractmethod
    def load(self, inputs: Inputs) -> tuple[pd.DataFrame, Dataset]:
        """Build the data.

        Parameters
        ----------
        inputs : Inputs
            The run's seed, a reader for files, and the ledger in which to count dropped rows.

        Returns
        -------
        table : DataFrame
        dataset : Dataset
            The roles of the table's columns. The user's settings override these.
        """
