"""Small datasets and look-ups that several test files share."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, stats

import fbrun

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("FBRUN_TEST_DATA", ROOT.parent / "shared" / "data"))
ROLES = {"entity": "firm", "time": "fyend", "outcome": "eps"}
HISTORY = ROLES | {"predictors": "all"}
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


def forecast_table(firms=60):
    """A consensus each April for this year and the next. It learns slowly about positive, persistent earnings."""
    years = history(firms).assign(year=lambda rows: rows.fyend.dt.year)
    random = np.random.default_rng(1)
    actual = 3 + years.eps / 2
    parts = []
    for horizon in (1, 2):
        columns = {
            "firm": years.firm,
            "origin": pd.to_datetime((years.year - horizon + 1).astype("str") + "-04-15"),
            "target": pd.to_datetime(years.year.astype("str") + "-12-31"),
            "announced": pd.to_datetime((years.year + 1).astype("str") + "-02-10"),
            "horizon": horizon,
            "actual": actual,
            "consensus": 4 + (actual - 4) / (horizon + 1) + random.normal(0, 0.1, len(years)),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts).sort_values(["firm", "origin", "target"], ignore_index=True)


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


def clustered_ols(rows, regressors, effects, cluster):
    """y on the regressors and a dummy for each effect, by statsmodels, with reghdfe's conventions for one-way clusters.

    Those drop singletons, and leave the effects that are nested in the clusters out of the count of parameters.
    """
    import statsmodels.api as sm

    rows = rows.dropna(subset=["y", *regressors])
    while True:
        alone = np.any([rows.groupby(name).y.transform("size") == 1 for name in effects], axis=0)
        if not alone.any():
            break
        rows = rows[~alone]
    dummies = pd.get_dummies(rows[effects].astype("category"), dtype=float).to_numpy()
    design = np.column_stack([rows[regressors], linalg.orth(dummies)])
    fit = sm.OLS(rows.y.to_numpy(), design).fit(
        cov_type="cluster", cov_kwds={"groups": pd.factorize(rows[cluster])[0], "use_correction": False}
    )
    counted = [name for name in effects if rows.groupby(name)[cluster].nunique().max() > 1]
    parameters = len(regressors) + 1 + sum(rows[name].nunique() - 1 for name in counted)
    n, clusters = len(rows), rows[cluster].nunique()
    estimates = fit.params[: len(regressors)]
    errors = fit.bse[: len(regressors)] * np.sqrt(clusters / (clusters - 1) * (n - 1) / (n - parameters))
    p_values = 2 * stats.t.sf(np.abs(estimates / errors), clusters - 1)
    return pd.DataFrame({"estimate": estimates, "std_error": errors, "p_value": p_values, "n": n}, regressors)
