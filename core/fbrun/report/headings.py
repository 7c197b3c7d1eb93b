"""Labels that name a table's heading by its text, as in --label "Entity effects=Firm effects"."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from fbrun.base.naming import Naming
from fbrun.contracts.exhibits import Exhibit, TextTable


def relabelled(exhibits: Sequence[Exhibit], naming: Naming) -> list[Exhibit]:
    """With labels for the headings of rows and columns. One that has served as a name is not applied again."""
    unspent = {text: new for text, new in naming.labels.items() if text not in naming.asked_for}

    def heading(text: str) -> str:
        if text.strip() not in unspent:
            return text
        naming.asked_for.add(text.strip())
        return unspent[text.strip()]

    def table(source: TextTable) -> TextTable:
        cells = source.cells.rename(columns=lambda header: heading(str(header)))
        if len(cells.columns) and source.cells.columns[0] not in source.numeric:
            cells.isetitem(0, cells.iloc[:, 0].map(heading).to_numpy())
        above = [[(heading(text), span) for text, span in line] for line in source.above]
        return replace(source, cells=cells, numeric=frozenset(map(heading, source.numeric)), above=above)

    return [
        replace(
            exhibit,
            panels=list(map(table, exhibit.panels)),
            details=list(map(table, exhibit.details)),
            brief=None if exhibit.brief is None else list(map(table, exhibit.brief)),
        )
        for exhibit in exhibits
    ]


def unused(names: Collection[str], naming: Naming) -> list[str]:
    """A warning for each of the user's labels that named nothing."""
    spare = [name for name in names if name not in naming.asked_for]
    return [f"Nothing in this report is called '{name}', so its label is unused." for name in spare]
