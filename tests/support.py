"""Small datasets and look-ups that several test files share."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbrun

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("FBRUN_TEST_DATA", ROOT.parent / "shared" / "data"))
HISTORY = {"entity": "firm", "time": "fyend", "outcome": "eps"}
TABLE = {"entity": "firm", "time": "origin", "target": "target", "outcome": "actual"}


def real_data(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is third-party data; point FBRUN_TEST_DATA to a folder that has it")
    return DATA / name


def history(firms=60, years=10, seed=0, holes=0.0):
    """Firms with December and June year ends, each filing on its own date."""
    random = np.random.default_rng(seed)
    rows = []
    for firm in range(firms):
        state = random.normal()
        for year in range(2000, 2000 + years):
            state = 0.8 * state + 0.6 * random.normal()
            fyend = pd.Timestamp(year, 12, 31) if firm % 4 else pd.Timestamp(year, 6, 30)
            rows.append(
                {
                    "firm": f"F{firm:03}",
                    "fyend": fyend,
                    "filed": fyend + pd.Timedelta(days=int(random.integers(35, 80))),
                    "eps": 2 + state + 0.3 * random.standard_t(5),
                    "signal": state + 0.5 * random.normal(),
                    "assets": 1e10 * random.lognormal(),
                    "rd": random.lognormal(-3, 1),
                    "industry": f"I{firm % 3}",
                }
            )
    frame = pd.DataFrame(rows)
    for column in ("signal", "assets"):
        frame.loc[random.random(len(frame)) < holes, column] = np.nan
    return frame[random.random(len(frame)) >= holes / 2].reset_index(drop=True)


@dataclass(frozen=True)
class Rows(fbrun.EfficiencyTest):
    """Keeps the rows that a test is handed."""

    variables: tuple[str, ...] = ()

    seen = []

    def needs(self):
        return fbrun.Needs(variables=self.variables)

    def run(self, sample):
        self.seen.append(sample.rows)
        yield fbrun.Estimate(estimate=0.0)


def sample_rows(data, *variables, **settings):
    fbrun.run(data, tests=Rows(variables), **settings)
    return Rows.seen[-1]


def one(results, **key):
    """The single row of results with this key; by default the overall, headline one."""
    rows = results.estimates
    defaults = {"period": "all", "group": "all"} | ({} if "spec" in key else {"headline": True})
    for column, value in (defaults | key).items():
        rows = rows[rows[column] == value]
    assert len(rows) == 1, rows.to_string()
    return rows.iloc[0]


def lost(results, step):
    """Rows lost at the steps whose reason contains this text."""
    return int(results.attrition.lost[results.attrition.step.str.contains(step, regex=False)].sum())


def errors_and_revisions(forecasts, horizon=1):
    """Worked out again from forecasts.parquet, for one forecaster with one origin at each horizon."""
    now, before = (forecasts[forecasts.horizon == h] for h in (horizon, horizon + 1))
    rows = now.merge(before[["entity", "target", "forecast"]], on=["entity", "target"], suffixes=("", "_before"))
    rows = rows.assign(error=rows.actual - rows.forecast, revision=rows.forecast - rows.forecast_before)
    return rows.dropna(subset="error").assign(year=rows.target.dt.year).reset_index(drop=True)


def feols(formula, effects, rows, **settings):
    """pyfixest 0.60 miscounts nested effects unless they are listed in an order that depends on Python's hash seed."""
    import pyfixest

    for order in (effects, effects[::-1]):
        fit = pyfixest.feols(f"{formula} | {'+'.join(order)}", rows, **settings)
        if f"({order[0]})" in fit._k_fe.index[0]:
            return fit
    raise AssertionError("pyfixest kept neither order of the effects")
