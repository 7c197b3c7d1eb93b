"""fbrun's statistics beside those of the Bank of England's forecast_evaluation, on the Bank's own data.

    python benchmarks/bank_of_england FOLDER PYTHON

FOLDER holds forecasts.parquet and outturns.parquet. PYTHON is an interpreter that has forecast_evaluation. fbrun's
numbers are put into that package's conventions, which docs/peers.md lists. The exit status is 1 if any then differs.
"""

import math
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

import fbrun
from cases import BANK, HORIZONS, MODELS, ROLLING_HORIZONS, VARIABLES, WINDOW
from fbrun_tests.suprema import in_the_limit
from reading import arguments

KEY = ["variable", "source", "horizon", "window", "statistic"]
PERCENT = 100  # the package works in fractions
TOLERANCES = {"critical value": 0.03}  # both are simulated; everything else must agree to rounding


def run(data: dict, horizon: int, tests: list[str], options: dict, forecasters=(BANK, *MODELS)) -> fbrun.Results:
    settings = {"forecasters": forecasters, "common_rows": False, "jobs": 1, "cache": False}
    return fbrun.run(**data, horizons=horizon, tests=tests, options=options, **settings)


def whole_sample(data: dict, horizon: int):
    tests = ["accuracy", "mz", "cg"]
    options = {f"{test}.lags": horizon for test in tests} | {"accuracy.benchmark": BANK}
    estimates = run(data, horizon, tests, options).estimates.query("spec == 'pooled' and period == 'all'")
    for source, rows in estimates.groupby("forecaster"):
        of = {row.term: row for row in rows.itertuples()}
        found = {
            "n": of["mse"].n,
            "mse": of["mse"].estimate / PERCENT**2,
            "rmse": of["rmse"].estimate / PERCENT,
            "mae": of["mae"].estimate / PERCENT,
            "bias": of["bias"].estimate / PERCENT,
            "bias, standard error": uncorrected(of["bias"], coefficients=1) / PERCENT,
            "mz slope": of["forecast"].estimate,
            "mz intercept": of["intercept"].estimate / PERCENT,
            "mz slope, standard error": uncorrected(of["forecast"], coefficients=2),
            "mz F": of["joint"].statistic * of["joint"].n / (of["joint"].n - 2),
            "cg slope": of["revision"].estimate,
            "cg slope, standard error": uncorrected(of["revision"], coefficients=2),
        }
        if source != BANK:
            found["rmse ratio"] = math.sqrt(1 - of["r2_oos"].estimate)
        yield from ((source, "", name, value) for name, value in found.items())


def uncorrected(row, coefficients: int) -> float:
    """The standard error without the factor n / (n - k)."""
    return row.std_error * math.sqrt(1 - coefficients / row.n)


def nordhaus(data: dict):
    (row,) = run(data, 0, ["nordhaus"], {"nordhaus.lags": 1}, [BANK]).estimates.query("spec == 'pooled'").itertuples()
    yield BANK, "", "nordhaus slope", row.estimate
    yield BANK, "", "nordhaus slope, standard error", uncorrected(row, coefficients=2)


def diebold_mariano(data: dict, horizon: int):
    def with_lags(lags: int) -> pd.DataFrame:
        rows = run(data, horizon, ["compare"], {"compare.versus": BANK, "compare.lags": lags}, MODELS).estimates
        return rows.query("spec == 'by_period' and term == 'loss'")

    for row, shorter in zip(with_lags(horizon).itertuples(), with_lags(max(horizon - 1, 0)).itertuples(), strict=True):
        variances = uncorrected(row, coefficients=1) ** 2, uncorrected(shorter, coefficients=1) ** 2
        yield row.forecaster, "", "Diebold-Mariano t", as_harvey(row.estimate, *variances, row.n, horizon)


def as_harvey(mean: float, variance: float, with_a_lag_less: float, n: int, lags: int) -> float:
    """Harvey, Leybourne and Newbold's t. Equal weights on the lags are a difference of two sets of Bartlett's."""
    equal_weights = (lags + 1) * variance - lags * with_a_lag_less
    correction = (n - 1 - 2 * lags + lags * (lags + 1) / n) / n
    return mean * math.sqrt(correction / (equal_weights if equal_weights >= 0 else variance))


def rolling(data: dict, horizon: int):
    def with_lags(lags: int) -> pd.DataFrame:
        options = {"fluctuation.window": WINDOW, "fluctuation.lags": lags, "fluctuation.benchmark": BANK}
        return run(data, horizon, ["fluctuation"], options, [BANK, MODELS[0]]).files["fluctuation.csv"]

    for row, shorter in zip(with_lags(horizon).itertuples(), with_lags(max(horizon - 1, 0)).itertuples(), strict=True):
        found = {}
        if (row.forecaster, row.term) == (BANK, "bias"):
            found = {"rolling bias": row.estimate / PERCENT, "rolling bias, absolute t": abs(row.newey_west_t)}
        elif (row.forecaster, row.term) == (BANK, "forecast"):
            found = {"rolling mz slope": 1 + row.estimate}
        elif row.term == "rmse_ratio":
            variances = ((each.newey_west_estimate / each.newey_west_t) ** 2 for each in (row, shorter))
            statistic = as_harvey(row.newey_west_estimate, *variances, row.n, horizon)
            found = {"rolling rmse ratio": row.estimate, "rolling Diebold-Mariano, absolute t": abs(statistic)}
        first_origin = str((row.first_target - pd.offsets.QuarterEnd(horizon)).date())
        yield from ((row.forecaster, first_origin, name, value) for name, value in found.items())


def ours(folder: Path) -> pd.DataFrame:
    rows = []
    for variable in VARIABLES:
        data = arguments(folder, variable)
        for horizon in HORIZONS:
            found = [*whole_sample(data, horizon), *diebold_mariano(data, horizon)]
            if horizon == 0:
                found += nordhaus(data)
            if variable == VARIABLES[0] and horizon in ROLLING_HORIZONS:
                found += rolling(data, horizon)
            rows += [(variable, source, horizon, window, name, value) for source, window, name, value in found]
    table = pd.DataFrame(rows, columns=[*KEY, "ours"])
    windows = ((table.statistic == "rolling bias") & (table.horizon == 0)).sum()
    critical = in_the_limit(WINDOW / (windows + WINDOW - 1)).critical_value
    table.loc[len(table)] = [VARIABLES[0], BANK, 0, "", "critical value", critical]
    return table


def theirs(folder: Path, python: str) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "peer.csv")
        subprocess.run([python, Path(__file__).with_name("peer.py"), folder, out], check=True)
        return pd.read_csv(out).fillna({"window": ""}).rename(columns={"value": "theirs"})


def main(folder: Path, python: str) -> int:
    both = theirs(folder, python).merge(ours(folder), on=KEY, how="outer")
    both["gap"] = (both.ours / both.theirs - 1).abs()
    summary = both.groupby("statistic").agg(
        theirs=("theirs", "count"), ours=("ours", "count"), compared=("gap", "count"), largest_gap=("gap", "max")
    )
    print(summary.to_string(), end="\n\n")
    print(both.query("variable == 'cpisa' and horizon in (0, 4) and window == ''").to_string(index=False))
    differing = both[both.gap > both.statistic.map(TOLERANCES).fillna(1e-6)]
    if len(differing):
        print("\nThese differ:", differing.to_string(index=False), sep="\n")
    return int(len(differing) > 0 or not summary.compared.all())


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
