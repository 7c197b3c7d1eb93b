"""What a run returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from fbrun.contracts.exhibits import Report
from fbrun.report import html, output, pages, terminal
from fbrun.report.sample import Extent
from fbrun.runner.forecasts import Forecasts
from fbrun.runner.live import NEXT
from fbrun.walk import coefficients


@dataclass(frozen=True, repr=False, eq=False)
class Results:
    """What `run` and `study` return. Printing it shows the report.

    Attributes
    ----------
    estimates : DataFrame
        results.csv: one row for each estimate.
    attrition : DataFrame
        The rows lost at each step, with the reason.
    manifest : dict
        manifest.json: all that is needed to repeat the run.
    files : dict
        Further files to save, such as the exported sample.
    """

    estimates: pd.DataFrame
    _forecasts: Forecasts
    attrition: pd.DataFrame
    manifest: dict[str, Any]
    _lay_out: Callable[[], Report]
    files: Mapping[str, output.Content] = field(default_factory=dict)
    _coefficients: Sequence[coefficients.Coefficients] = ()
    _extent: Extent = field(default_factory=Extent)
    _working_folder: Path = field(default_factory=Path.cwd)  # where the manifest's relative paths start
    _undrawn: list[str] = field(default_factory=list)

    @cached_property
    def forecasts(self) -> pd.DataFrame:
        """forecasts.parquet: one row for each forecast."""
        return self._forecasts.table()

    @property
    def next(self) -> pd.DataFrame:
        """next.csv: the forecasts whose outcomes are still to come, with intervals. It is empty if there are none."""
        live = self.files.get(NEXT)
        return live if isinstance(live, pd.DataFrame) else pd.DataFrame()

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """coefficients.parquet: linear models' slopes and intercepts, in every window."""
        return coefficients.as_table(self._coefficients)

    @property
    def notes(self) -> list[str]:
        """How the data was read and the models were trained."""
        return list(self.manifest["notes"])

    @property
    def warnings(self) -> list[str]:
        """What looks wrong in the data, but may be real."""
        return list(self.manifest["warnings"])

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
        """Whether any cell gave an estimate."""
        return bool((self.estimates.status == "ok").any())

    @property
    def failures(self) -> list[str]:
        """Why cells crashed, if any did; and after saving, why any figure could not be drawn."""
        return [*self.estimates.note[self.estimates.status == "failed"].unique(), *self._undrawn]

    @cached_property
    def report(self) -> Report:
        """The findings, tables and figures that report.html shows."""
        return self._lay_out()

    def save(self, folder: str | Path) -> None:
        """Write the output files, replacing an earlier set as a whole. No file of your own is lost."""
        forecasts = partial(self._forecasts.to_parquet, data=self.manifest["data"]["label"])
        tables: dict[str, output.Content] = {"results.csv": self.estimates, "forecasts.parquet": forecasts}
        if self._coefficients:
            tables["coefficients.parquet"] = self.coefficients
        inputs = [self._working_folder / path for path in output.inputs_in(self.manifest)]
        report_files, self._undrawn[:] = pages.files(self.report)
        output.write(Path(folder), {**tables, **report_files, **self.files}, self.manifest, inputs)

    def __repr__(self) -> str:
        return terminal.plain(terminal.report_parts(self.report))

    def _repr_html_(self) -> str:
        return html.fragment(self.report)
