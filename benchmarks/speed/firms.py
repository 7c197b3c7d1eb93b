"""Simulated forecast tables in the paper's shape: heavy-tailed predictors, and outcomes announced in season."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

_FIRMS_AT_ONCE = 100
_FIRST_MONTH = np.datetime64("1984-01")
_PERSISTENCE = 0.8


@dataclass(frozen=True)
class Firms:
    firms: int = 3000
    months: int = 432
    predictors: int = 75
    horizons: tuple[int, ...] = (1,)
    period: int = 12  # months from one outcome to the next; with 1, each is known at the next origin
    missing: float = 0.01
    tied: bool = False  # predictors are rounded to halves
    seed: int = 0
    every: int = 1  # months from one origin to the next
    groups: int = 0

    def write(self, path: Path) -> None:
        """In order of firm, as vendors' files are."""
        random = np.random.default_rng(self.seed)
        economy = np.cumsum(random.normal(0, 0.1, (self.predictors // 18, self.months)), axis=1)
        starts = range(0, self.firms, _FIRMS_AT_ONCE)
        tables = (self._table(np.arange(self.firms)[start:][:_FIRMS_AT_ONCE], economy, random) for start in starts)
        first = next(tables)
        with parquet.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)

    def _table(self, firms: np.ndarray, economy: np.ndarray, random: np.random.Generator) -> pa.Table:
        count, annual = len(firms), self.period > 1
        periods = self.months // self.period + max(self.horizons) + 2
        state = random.standard_t(3, (self.predictors, count, periods))
        for period in range(1, periods):
            state[..., period] = _PERSISTENCE * state[..., period - 1] + 0.5 * state[..., period]
        a, b, c, d, e = state[:5]
        earnings = 2 * a + np.abs(b) + np.tanh(c) * d + 0.5 * e + 0.1 * state[5:15].sum(axis=0)
        earnings += random.standard_t(5, earnings.shape)

        year_end = np.where(random.random(count) < 0.65, 11, random.integers(12, size=count)) % self.period
        ends = year_end[:, None] + self.period * (np.arange(periods) - 1)
        announced = _month_end(ends) + annual * random.integers(20, 75, ends.shape)
        origins = _month_end(np.arange(self.months) - 1) + 15 if annual else _month_end(np.arange(self.months))
        awaited = (announced[:, None, :] <= origins[:, None]).sum(axis=2).ravel()
        firm, month = np.indices((count, self.months)).reshape(2, -1)
        firm, month, awaited = (each[month % self.every == 0] for each in (firm, month, awaited))

        values = state[:, firm, awaited] + random.normal(0, 0.3, (self.predictors, len(firm)))
        values = np.round(2 * values) / 2 if self.tied else values
        values[1:][random.random(values[1:].shape) < self.missing] = np.nan
        values[len(values) - len(economy) :] = economy[:, month]
        tables = []
        for horizon in self.horizons:
            cell = firm, awaited + horizon - 1
            columns = {"firm": firms[firm], "origin": origins[month], "target": _month_end(ends[cell])}
            columns |= {"announced": announced[cell], "horizon": np.full(len(firm), horizon), "actual": earnings[cell]}
            if self.groups:
                columns["group"] = np.char.add("g", (firms[firm] % self.groups).astype(str))
            tables.append(pa.table(columns | {f"x{number:03}": column for number, column in enumerate(values)}))
        return pa.concat_tables(tables)


def _month_end(months: np.ndarray) -> np.ndarray:
    return (_FIRST_MONTH + months + 1).astype("datetime64[D]") - 1


def regression_sample(count: int, rows: int) -> dict[str, np.ndarray]:
    """An unbalanced panel of 36 years, with the errors and revisions of `count` forecasters."""
    random = np.random.default_rng(0)
    firms = rows // 12
    lives = random.integers(1, 24, firms)
    firm = np.repeat(np.arange(firms), lives)
    year = 1984 + np.repeat(random.integers(0, 37 - lives), lives) + np.concatenate([np.arange(life) for life in lives])
    revisions = random.standard_t(4, (count, len(firm)))
    errors = 0.05 * revisions + random.standard_t(4, revisions.shape) + random.normal(size=firms)[firm]
    sizes = random.lognormal(size=firms)[firm]
    return {"firm": firm, "year": year, "errors": errors * sizes, "revisions": revisions * sizes, "sizes": sizes}
