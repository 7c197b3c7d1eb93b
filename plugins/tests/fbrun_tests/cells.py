from collections.abc import Iterator

import pandas as pd


def cells(estimates: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The estimates of each forecaster, horizon and group, with those three in words."""
    for (name, horizon, group), rows in estimates.groupby(["forecaster", "horizon", "group"], sort=False):
        description = f"{name} at horizon {horizon}"
        if group != "all":
            description += f" ({group})"
        yield description, rows
