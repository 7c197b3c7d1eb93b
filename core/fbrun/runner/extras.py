"""A test's findings, figures and further files. One that fails does so alone."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
import pyarrow as pa

from fbrun.base.disk import slug
from fbrun.base.errors import NotApplicable
from fbrun.base.messages import some_of
from fbrun.base.naming import Naming
from fbrun.contracts.charts import Chart
from fbrun.contracts.estimate import ALL, Estimate
from fbrun.contracts.forecaster import Forecaster
from fbrun.formatting import label, listing
from fbrun.runner.cells import Cells
from fbrun.runner.job import Job

_OUR_OWN = ("results.csv", "forecasts.parquet", "coefficients.parquet", "next.csv")
_MOST_NAMED = 6
_log = logging.getLogger("fbrun")


def naming_of(job: Job) -> Naming:
    """The user's labels, over the plugins'. A sweep's variants take their forecaster's and their option's labels."""
    naming = Naming({**job.data.labels, **job.headings, **job.plan.labels}, job.plan.digits)
    with naming.applied():
        variants = {
            str(variant): f"{label(variant.forecaster)} with {label(variant.option)} {variant.value}"
            for sweep in job.sweeps.values()
            for variant in sweep
        }
    return replace(naming, labels={**variants, **naming.labels})


@dataclass
class Extras:
    findings: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # by test and split
    charts: dict[tuple[str, str], list[Chart]] = field(default_factory=dict)
    files: dict[str, pd.DataFrame] = field(default_factory=dict)
    failures: list[dict[str, Any]] = field(default_factory=list)  # rows for results.csv
    _caveats: dict[str, list[str]] = field(default_factory=dict)  # the tests whose findings have each

    @classmethod
    def of(cls, cells: Cells, estimates: pd.DataFrame, models: Mapping[str, Forecaster], naming: Naming) -> "Extras":
        """They are made at once, since the samples are not kept."""
        extras, has_files = cls(), set()
        done = estimates[estimates.status == "ok"]
        for _, rows in done.groupby(["test", "split"], sort=False):
            name = rows.test.iloc[0]
            cell = name, rows.split.iloc[0]
            test, samples = cells.tests[name], cells.whole_samples[cell]
            with naming.applied():
                split_labels = cells.splits[cell[1]].labels
            with extras._alone("findings", rows), naming.applied(split_labels):
                found = test.findings(rows[rows.headline & (rows.period == ALL)])
                extras.findings[cell] = [found] if isinstance(found, str) else list(map(str, found or ()))
            if any(part.tests_the_mean for part in test.parts()):
                others = [each for each in rows.forecaster.unique() if not _aims_at_mean(each, models)]
                extras._add_caveat(cell, [naming.labels.get(each, each) for each in others])
            with extras._alone("charts", rows), naming.applied(split_labels):
                extras.charts[cell] = list(map(_checked_chart, test.charts(rows.copy(deep=False), samples)))
            if samples and name not in has_files:
                has_files.add(name)
                with extras._alone("files", rows):
                    for file, table in test.files(samples).items():
                        _check_file(file, table)
                        is_taken = file in extras.files or file in _OUR_OWN
                        extras.files[f"{slug(name)}-{file}" if is_taken else file] = table
        return extras

    def notes(self) -> Iterator[str]:
        """The caveats again, for the terminal and the manifest, which have no findings."""
        for caveat, tests in self._caveats.items():
            yield f"In {listing(dict.fromkeys(tests))}: {caveat}"

    def _add_caveat(self, cell: tuple[str, str], forecasters: list[str]) -> None:
        if not forecasters:
            return
        verb, subject = ("does", "it is") if len(forecasters) == 1 else ("do", "they are")
        names = some_of(forecasters, _MOST_NAMED)
        caveat = f"{names} {verb} not aim at the mean, so {subject} not expected to pass a test of the mean error."
        self.findings.setdefault(cell, []).append(caveat)
        self._caveats.setdefault(caveat, []).append(cell[0])

    @contextmanager
    def _alone(self, piece: str, rows: pd.DataFrame) -> Iterator[None]:
        try:
            yield
        except NotApplicable:
            pass
        except Exception as error:
            key = {name: rows[name].iloc[0] for name in ("forecaster", "test", "split", "horizon")}
            _log.warning("the %s of %s failed", piece, key["test"], exc_info=error)
            note = f"The {piece} of {key['test']} failed: {type(error).__name__}: {error}"
            self.failures.append(key | vars(Estimate(spec="", term=piece, status="failed", note=note)))


def _aims_at_mean(name: str, models: Mapping[str, Forecaster]) -> bool:
    if name not in models:  # it came with the data, so its loss is unknown
        return True
    model = models[name]
    # A fixed rule inherits its components' aims. One that is fitted to them has a loss of its own.
    inherited = () if model.trains else model.components()
    return model.aims_at_mean and all(_aims_at_mean(part, models) for part in inherited)


def _checked_chart(chart: object) -> Chart:
    if not isinstance(chart, Chart):
        raise TypeError(f"it gave a {type(chart).__name__}, not an fbrun.Chart")
    return chart


def _check_file(name: str, table: object) -> None:
    """Now, since a file that cannot be written would take the others with it."""
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"{name} is a {type(table).__name__}, not a DataFrame")
    if not name.endswith((".csv", ".parquet")) or name.startswith("/") or ".." in name:
        raise ValueError(f"'{name}' must be a name within the output folder that ends in .csv or .parquet")
    if name.endswith(".parquet"):
        pa.Table.from_pandas(table, preserve_index=False)
