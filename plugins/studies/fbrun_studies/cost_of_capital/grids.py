"""The dissertation's grids."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd

from fbrun import Bench, GridResults, Groups, NotApplicable, Sample, SampleSplit
from fbrun_sources import Annual, SimulatedAnnual
from fbrun_studies.journal import published

QUALITY = {"means": "averages", "medians": "averages", "erc": "erc"}
_SETTINGS = {"hvz.winsorize": 0.01}
MEDIANS = {"medians.statistic": "median"}


class Among(SampleSplit):
    """The rows for which another run has both a forecast and an outcome."""

    def __init__(self, forecasts: pd.DataFrame) -> None:
        self.keys = pd.MultiIndex.from_frame(forecasts.dropna(subset="actual")[["entity", "origin", "horizon"]])

    def split(self, sample: Sample) -> Groups:
        shared = pd.MultiIndex.from_frame(sample.rows[list(self.keys.names)]).isin(self.keys)
        return Groups(pd.Series("common", sample.rows.index).where(shared))


@dataclass(frozen=True)
class Grids:
    bench: Bench
    network: str
    linear: str
    show_published: bool

    @property
    def names(self) -> dict[str, str]:
        return {
            self.network: "Network" if self.network == "mlp" else f"Network ({self.network})",
            self.linear: "Linear model" if self.linear == "hvz" else f"Linear ({self.linear})",
        }

    def quoted(self, key: str) -> Mapping[str, str] | None:
        return published("cost-of-capital")[key] if self.show_published else None

    def run(self, name: str, options: Mapping[str, Any] | None = None, **settings: Any) -> pd.DataFrame:
        settings.setdefault("forecasters", list(self.names))
        return self.bench.grid(name, options=_SETTINGS | dict(options or {}), **settings)

    def quality(self, name: str, versus: str | None = None, **settings: Any) -> pd.DataFrame:
        self.bench.panel.column("market_equity")  # raises NotApplicable if the data lacks it
        options: dict[str, Any] = {f"{test}.versus": versus for test in QUALITY}
        return self.run(name, options | MEDIANS, tests=QUALITY, scale="market_equity", **settings)

    def deciles(self) -> pd.DataFrame:
        return self.run("deciles", {"deciles.models": "composite"}, tests="deciles", common_rows=False)

    def compared_deciles(self) -> pd.DataFrame:
        options = {"compared.models": "composite", "compared.versus": self.linear}
        return self.run("compared", options, tests={"compared": "deciles"}, common_rows=False)

    def trimmed_deciles(self) -> pd.DataFrame:
        options = {"trimmed.models": "composite", "trimmed.trim": 0.01}
        return self.run("trimmed", options, tests={"trimmed": "deciles"}, common_rows=False)

    def portfolios(self) -> pd.DataFrame:
        """The five models, without the composite's deciles."""
        options = {"deciles.models": "gordon,gls,ct,mpeg,oj", "icc_correlations.versus": self.linear}
        return self.run("portfolios", options, tests=["icc", "deciles", "icc_correlations"], common_rows=False)

    def other_view(
        self, view: Literal["analysts", "quarterly"], options: Mapping[str, Any] | None = None, **settings: Any
    ) -> GridResults:
        """A grid on another panel from the same raw tables."""
        source = self.bench.source
        if not isinstance(source, Annual | SimulatedAnnual):
            raise NotApplicable("It needs IBES's forecasts, and so the raw tables of the source wrds_annual.")
        if isinstance(source, Annual):
            absent = source.lacking(view)
            if absent:
                raise NotApplicable(f"It needs these raw tables: {', '.join(absent)}.")
        options = {**_SETTINGS, **(options or {})}
        results = self.bench.run(replace(source, view=view), cached=True, options=options, **settings)
        self.bench.record(view, results.estimates)
        if not results.has_estimates:
            raise NotApplicable(results.estimates.note.iloc[0])
        return results
