"""Write forecast_evaluation's statistics to a CSV file. It runs in that package's environment, without fbrun.

python peer.py FOLDER OUT.csv
"""

import sys
import warnings
from pathlib import Path

import forecast_evaluation as fe
import pandas as pd
from forecast_evaluation.tests.revisions_predictability import revision_test

from cases import BANK, HORIZONS, MODELS, ROLLING_HORIZONS, VARIABLES, WINDOW, K

KEY = ["variable", "source", "horizon"]


def tidy(result, names: dict[str, str]) -> pd.DataFrame:
    table = result.to_df().rename(columns=names)
    table = table.loc[:, ~table.columns.duplicated()]  # rolling results have `source` twice
    table["window"] = table.window_start.astype(str) if "window_start" in table else ""
    return table.melt([*KEY, "window"], list(names.values()), var_name="statistic")


def only(data, **choice):
    data = data.copy()
    data.filter(metrics=["yoy"], **choice)
    return data


def whole_sample(data):
    each = only(data, variables=VARIABLES, sources=[BANK, *MODELS])
    own_rows = {"k": K, "same_date_range": False}
    accuracy = {"n_observations": "n", "mse": "mse", "rmse": "rmse", "mean_abs_error": "mae"}
    yield tidy(fe.compute_accuracy_statistics(each, **own_rows), accuracy)
    yield tidy(fe.bias_analysis(each, **own_rows), {"bias_estimate": "bias", "std_error": "bias, standard error"})
    names = {"forecast_coef": "mz slope", "constant_coef": "mz intercept", "joint_test_fstat": "mz F"}
    yield tidy(fe.weak_efficiency_analysis(each, **own_rows), names | {"forecast_se": "mz slope, standard error"})
    names = {"beta": "cg slope", "beta_se": "cg slope, standard error"}
    yield tidy(fe.revisions_errors_correlation_analysis(each, **own_rows), names)
    for model in MODELS:
        pair = only(data, variables=VARIABLES, sources=[BANK, model])
        names = {"rmse_ratio": "rmse ratio", "dm_statistic": "Diebold-Mariano t"}
        yield tidy(fe.diebold_mariano_table(pair, BANK, k=K), names)


def nordhaus(data):
    """The last revision on the one before. The public function always takes five, whatever `n_revisions` is."""
    paths = only(data, variables=VARIABLES, sources=[BANK]).forecasts.query("metric == 'yoy'")
    paths = paths.assign(horizon=paths.target_minus_vintage.astype(int)).sort_values("vintage_date")
    paths["revision"] = paths.groupby(["variable", "date"]).value.diff()
    for variable in VARIABLES:
        fit, _ = revision_test(paths, variable, BANK, "yoy", n_revisions=1)
        found = {"nordhaus slope": fit.params.iloc[1], "nordhaus slope, standard error": fit.bse.iloc[1]}
        key = {"variable": variable, "source": BANK, "horizon": 0, "window": ""}
        yield pd.DataFrame(key | {"statistic": list(found), "value": list(found.values())})


def rolling(data):
    bank, pair = (only(data, variables=VARIABLES[:1], sources=names) for names in ([BANK], [BANK, MODELS[0]]))
    bias = fe.fluctuation_tests(bank, WINDOW, fe.bias_analysis, {"k": K})
    names = {"bias_estimate": "rolling bias", "test_statistic": "rolling bias, absolute t"}
    yield tidy(bias, names)
    yield tidy(bias, {"critical_value_05": "critical value"}).assign(window="").drop_duplicates()
    slopes = fe.fluctuation_tests(bank, WINDOW, fe.weak_efficiency_analysis, {"k": K})
    yield tidy(slopes, {"forecast_coef": "rolling mz slope"})
    losses = fe.fluctuation_tests(pair, WINDOW, fe.diebold_mariano_table, {"benchmark_model": BANK, "k": K})
    yield tidy(losses, {"rmse_ratio": "rolling rmse ratio", "test_statistic": "rolling Diebold-Mariano, absolute t"})


def main(folder: Path, out: Path) -> None:
    warnings.simplefilter("ignore")
    forecasts, outturns = (pd.read_parquet(folder / f"{name}.parquet") for name in ("forecasts", "outturns"))
    data = fe.ForecastData(outturns, forecasts.drop(columns="unique_id"), data_check=False)
    whole, windows = pd.concat([*whole_sample(data), *nordhaus(data)]), pd.concat(rolling(data))
    kept = [whole[whole.horizon.isin(HORIZONS)], windows[windows.horizon.isin(ROLLING_HORIZONS)]]
    pd.concat(kept).to_csv(out, index=False)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
