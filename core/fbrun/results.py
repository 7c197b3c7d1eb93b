"""What a run returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from fbrun import output
from fbrun.contracts.test import EfficiencyTest
from fbrun.forecasts import Forecasts
from fbrun.report import html, latex, terminal
from fbrun.report.layout import Report, lay_out


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    estimates: pd.DataFrame
    """results.csv: one row for each estimate."""
    _forecasts: Forecasts
    attrition: pd.DataFrame
    """The rows lost at each step, with the reason."""
    notes: list[str]
    manifest: dict[str, Any]
    _tests: Mapping[str, EfficiencyTest] = field(default_factory=dict)

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """forecasts.parquet."""
        return self._forecasts.table()

    @property
    def headlines(self) -> pd.DataFrame:
        """The estimates that carry the verdicts."""
        return self.estimates[self.estimates.headline]

    @property
    def details(self) -> pd.DataFrame:
        """What forecasters reported about each window, such as tuned values."""
        windows = [{**each, **each["details"]} for each in self.manifest["details"]]
        return pd.DataFrame(windows).drop(columns="details", errors="ignore")

    @property
    def has_estimates(self) -> bool:
        return bool((self.estimates.status == "ok").any())

    @property
    def failures(self) -> list[str]:
        """Why cells crashed, if any did."""
        return list(self.estimates.note[self.estimates.status == "failed"].unique())

    @cached_property
    def report(self) -> Report:
        return lay_out(self.estimates, self._tests, self.manifest, self.attrition, self.notes)

    def save(self, folder: str | Path) -> None:
        """Write the five output files, replacing an earlier set as a whole."""
        pages = html.page(self.report), latex.document(self.report)
        output.write(Path(folder), self.estimates, self._forecasts, *pages, self.manifest)

    def __repr__(self) -> str:
        return terminal.plain(terminal.report_parts(self.report))

    def _repr_html_(self) -> str:
        return html.fragment(self.report)
