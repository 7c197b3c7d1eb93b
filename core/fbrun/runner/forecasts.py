"""A run's forecasts, in parts: a long sweep's would not fit in memory as one table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from fbrun.base.disk import as_json
from fbrun.base.errors import NotApplicable
from fbrun.contracts.variant import owner_and_value
from fbrun.data.calendar import Calendar
from fbrun.data.panels.panel import Panel, as_last_stated
from fbrun.walk.engine import Engine, ForecasterFailed


@dataclass(frozen=True)
class Forecasts:
    parts: Sequence[tuple[str, pd.DataFrame]]  # a forecaster, and its rows at one horizon
    labels: Mapping[str, np.ndarray]  # of the entities, and of any authors

    @classmethod
    def of(cls, engine: Engine, names: Sequence[str], horizons: Iterable[int]) -> "Forecasts":
        parts = []
        for horizon in horizons:
            for name in names:
                with suppress(NotApplicable, ForecasterFailed):
                    parts.append((name, as_last_stated(engine.forecasts(name, horizon))))
        return cls(parts, cls.labels_of(engine.panel))

    @staticmethod
    def labels_of(panel: Panel) -> dict[str, np.ndarray]:
        if panel.dataset.author:
            return {"entity": panel.entities, "author": panel.authors}
        return {"entity": panel.entities}

    def table(self) -> pd.DataFrame:
        if not self.parts:
            return pd.DataFrame(columns=self._columns())
        frame: pd.DataFrame = pa.concat_tables(self._tables()).to_pandas()
        return frame

    def to_parquet(self, path: Path, data: str) -> None:
        if not self.parts:
            self.table().to_parquet(path)
            return
        about = {"PANDAS_ATTRS": as_json({"data": data})}
        schema = next(self._tables()).schema.with_metadata(about)
        repetitive = [name for name in self._columns() if name not in ("forecast", "actual")]
        with parquet.ParquetWriter(path, schema, use_dictionary=repetitive) as writer:
            for table in self._tables():
                writer.write_table(table)

    def _columns(self) -> list[str]:
        columns = ["forecaster", "variant", "entity", "origin", "target", "horizon", "forecast", "actual"]
        return [*columns, "author"] if "author" in self.labels else columns

    def _tables(self) -> Iterator[pa.Table]:
        labels = {name: pa.array(values, pa.large_string()) for name, values in self.labels.items()}
        for key, rows in self.parts:
            forecaster, variant = owner_and_value(key)
            constants = {"forecaster": forecaster, "variant": variant}
            columns = {
                name: pa.repeat(pa.scalar(text, pa.large_string()), len(rows)) for name, text in constants.items()
            }
            columns |= {name: pa.array(Calendar.as_written(rows[name])) for name in ("origin", "target")}
            for name, values in labels.items():
                codes = rows[name].to_numpy()
                columns[name] = values.take(pa.array(codes, mask=codes < 0))
            yield pa.table(
                {name: columns[name] if name in columns else pa.array(rows[name]) for name in self._columns()}
            )
