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
        tables = pa.concat_tables(self._tables())
        as_text = [each.with_type(pa.large_string()) if each.name in self._texts else each for each in tables.schema]
        frame: pd.DataFrame = tables.cast(pa.schema(as_text)).to_pandas()
        return frame

    def to_parquet(self, path: Path, data: str) -> None:
        if not self.parts:
            self.table().to_parquet(path)
            return
        repetitive = [name for name in self._columns() if name not in ("forecast", "actual")]
        # Statistics would take most of the time. With no stored schema, the labels are read back as plain text.
        options = {"use_dictionary": repetitive, "write_statistics": False, "store_schema": False}
        with parquet.ParquetWriter(path, next(self._tables()).schema, write_batch_size=65_536, **options) as writer:
            for table in self._tables():
                writer.write_table(table)
            writer.add_key_value_metadata({"PANDAS_ATTRS": as_json({"data": data})})

    @property
    def _texts(self) -> list[str]:
        return ["forecaster", "variant", *self.labels]

    def _columns(self) -> list[str]:
        columns = ["forecaster", "variant", "entity", "origin", "target", "horizon", "forecast", "actual"]
        return [*columns, "author"] if "author" in self.labels else columns

    def _tables(self) -> Iterator[pa.Table]:
        """Labels are codes into a dictionary, as Parquet keeps them."""
        labels = {name: pa.array(values, pa.string()) for name, values in self.labels.items()}
        for key, rows in self.parts:
            zeros = np.zeros(len(rows), np.int8)
            columns = {
                name: pa.DictionaryArray.from_arrays(zeros, pa.array([text], pa.string()), safe=False)
                for name, text in zip(("forecaster", "variant"), owner_and_value(key), strict=True)
            }
            columns |= {name: pa.array(Calendar.as_written(rows[name])) for name in ("origin", "target")}
            for name, values in labels.items():
                codes = rows[name].to_numpy(np.int32)
                mask = codes < 0 if name == "author" else None
                columns[name] = pa.DictionaryArray.from_arrays(pa.array(codes, mask=mask), values, safe=False)
            yield pa.table(
                {name: columns[name] if name in columns else pa.array(rows[name]) for name in self._columns()}
            )
