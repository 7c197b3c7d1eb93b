from collections.abc import Iterator

import pandas as pd

from fbrun.formatting import label


def at_the_ends(estimates: pd.DataFrame) -> pd.DataFrame:
    """Those at the nearest and the furthest horizon, since a figure for each of many would go unread."""
    return estimates[estimates.horizon.isin([estimates.horizon.min(), estimates.horizon.max()])]


def cells(estimates: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The estimates of each forecaster, horizon and group, with those three in words."""
    for (name, horizon, group), rows in estimates.groupby(["forecaster", "horizon", "group"], sort=False):
        description = f"{label(str(name))} at horizon {horizon}"
        if group != "all":
            description += f" ({label(str(group))})"
        yield description, rows
