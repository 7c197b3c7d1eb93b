"""The built-in data sources, and the default grid."""

from fbrun import Grid, Source, hookimpl
from fbrun_sources.simulated import Simulated

__all__ = ["Simulated"]


@hookimpl
def register_sources() -> dict[str, type[Source]]:
    return {"simulated": Simulated}


@hookimpl
def register_grids() -> dict[str, Grid]:
    default = Grid(
        data="simulated",
        forecasters=("analysts", "ridge", "gbm", "rf"),
        tests=("cg", "levels", "mz", "accuracy"),
        splits=("full",),
    )
    return {"default": default}
