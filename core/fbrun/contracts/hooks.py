"""The pluggy hooks. They only register things by name; all else is ordinary method calls."""

from collections.abc import Mapping, Sequence

import pluggy

from fbrun.base.settings import Grid
from fbrun.contracts.exporter import Exporter
from fbrun.contracts.forecaster import Forecaster
from fbrun.contracts.source import Source
from fbrun.contracts.split import SampleSplit
from fbrun.contracts.study import Study
from fbrun.contracts.test import EfficiencyTest

GROUP = "fbrun"
hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)


@_hookspec
def register_forecasters() -> Mapping[str, type[Forecaster]] | None:
    """Forecaster classes, by the names that --forecaster takes."""


@_hookspec
def register_tests() -> Mapping[str, type[EfficiencyTest]] | None:
    """EfficiencyTest classes, by the names that --test takes."""


@_hookspec
def register_splits() -> Mapping[str, type[SampleSplit]] | None:
    """SampleSplit classes, by the names that --split takes."""


@_hookspec
def register_sources() -> Mapping[str, type[Source]] | None:
    """Source classes, by the names that --data takes."""


@_hookspec
def register_studies() -> Mapping[str, type[Study]] | None:
    """Study classes, by the names that `fbrun study` takes."""


@_hookspec
def register_exporters() -> Mapping[str, Exporter] | None:
    """Functions that make files from the regressions that ran. --export-sample calls each."""


@_hookspec
def register_grids() -> Mapping[str, Grid] | None:
    """Grids, by the names that --grid takes. The one called `default` fills in what a run leaves unsaid."""


@_hookspec
def register_aliases() -> Mapping[str, Sequence[str]] | None:
    """For each column role, the names that vendors give it, the likeliest first.

    `fbrun init` proposes from them. Those under `realized` and `share_factor` are never predictors.
    """
