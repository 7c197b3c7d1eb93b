"""A test's findings, figures and further files. One that fails does so alone."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from fbrun.base.disk import slug
from fbrun.base.errors import NotApplicable
from fbrun.contracts.charts import Chart
from fbrun.contracts.estimate import ALL, Estimate
from fbrun.runner.cells import Cells

_OUR_OWN = ("results.csv", "forecasts.parquet", "coefficients.parquet", "next.csv")
_log = logging.getLogger("fbrun")


@dataclass
class Extras:
    findings: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # by test and split
    charts: dict[tuple[str, str], list[Chart]] = field(default_factory=dict)
    files: dict[str, pd.DataFrame] = field(default_factory=dict)
    failures: list[dict[str, Any]] = field(default_factory=list)  # rows for results.csv

    @classmethod
    def of(cls, cells: Cells, estimates: pd.DataFrame) -> "Extras":
        """They are made at once, since the samples are not kept."""
        extras, has_files = cls(), set()
        done = estimates[estimates.status == "ok"]
        for _, rows in done.groupby(["test", "split"], sort=False):
            name = rows.test.iloc[0]
            cell = name, rows.split.iloc[0]
            test, samples = cells.tests[name], cells.whole_samples[cell]
            with extras._alone("findings", rows):
                found = test.findings(rows[rows.headline & (rows.period == ALL)])
                extras.findings[cell] = [found] if isinstance(found, str) else list(map(str, found or ()))
            with extras._alone("charts", rows):
                extras.charts[cell] = list(map(_checked_chart, test.charts(rows.copy(deep=False), samples)))
            if samples and name not in has_files:
                has_files.add(name)
                with extras._alone("files", rows):
                    for file, table in test.files(samples).items():
                        _check_file(file, table)
                        is_taken = file in extras.files or file in _OUR_OWN
                        extras.files[f"{slug(name)}-{file}" if is_taken else file] = table
        return extras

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
