"""Accuracy with default settings, on real data: python benchmarks/accuracy DATA_FOLDER PEERS_PYTHON.

The folder holds sec/quarterly.csv, sec/annual.csv and fred-md/current.csv. The interpreter has the packages in
benchmarks/speed/peers.txt.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

import fbrun
from real_data import Panel, as_filed, beside_peers

MODELS = ["ridge", "gbm", "rf"]
_KEY = ["unique_id", "ds"]


def main(folder: Path, peers: str) -> None:
    print("| Data | Forecasts | " + " | ".join(MODELS) + " |\n|---|--:|--:|--:|--:|")
    for name, (data, roles) in as_filed(folder).items():
        errors = _errors(fbrun.run(data, forecasters=[*MODELS, "random_walk"], tests="mz", cache=False, **roles))
        mse, mae = (errors**2).mean(), errors.abs().mean()
        cells = [f"{mse[model] / mse.random_walk:.2f}, {mae[model] / mae.random_walk:.2f}" for model in MODELS]
        print(f"| {name} | {len(errors):,} | {' | '.join(cells)} |", flush=True)

    print("\n| Data | Forecaster | MSE | MAE | Typical series | Seconds |\n|---|---|--:|--:|--:|--:|")
    for name, panel in beside_peers(folder).items():
        made = {model: _ours(panel, model) for model in ["random_walk", *MODELS, "lgbm"]}
        made |= {peer: _theirs(panel, peer, peers) for peer in ("mlforecast", "mlforecast, differenced", "AutoETS")}
        forecasts = pd.concat({model: values for model, (values, _) in made.items()}, axis=1, join="inner").dropna()
        errors = forecasts.sub(panel.rows.set_index(_KEY).y.reindex(forecasts.index), axis=0)
        by_series = errors.abs().groupby("unique_id").mean()
        by_series = by_series[by_series.random_walk > 0]
        typical = np.exp(np.log(by_series.div(by_series.random_walk, axis=0)).mean())
        mse, mae = (errors**2).mean(), errors.abs().mean()
        for model, (_, seconds) in list(made.items())[1:]:
            ratios = f"{mse[model] / mse.random_walk:.3f} | {mae[model] / mae.random_walk:.3f} | {typical[model]:.3f}"
            print(f"| {name} ({len(errors):,}) | {model} | {ratios} | {seconds:.1f} |", flush=True)


def _errors(results: fbrun.Results) -> pd.DataFrame:
    rows = results.forecasts.assign(error=lambda rows: rows.actual - rows.forecast)
    return rows.pivot(index=["entity", "origin"], columns="forecaster", values="error").dropna()


def _ours(panel: Panel, model: str) -> tuple[pd.Series, float]:
    started = perf_counter()
    roles = {"entity": "unique_id", "time": "ds", "outcome": "y", "lag": 0, "refit": "1y", "missing": "none"}
    rows = fbrun.run(
        panel.rows, forecasters=model, tests="mz", options={"mz.specs": []}, cache=False, **roles
    ).forecasts
    return rows.rename(columns={"entity": "unique_id", "target": "ds"}).set_index(
        _KEY
    ).forecast, perf_counter() - started


def _theirs(panel: Panel, peer: str, python: str) -> tuple[pd.Series, float]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        panel.rows.to_parquet(path)
        line = [python, "-I", Path(__file__).with_name("peers.py"), peer, path, str(panel.season), str(panel.years)]
        seconds = float(subprocess.run(line, check=True, capture_output=True, text=True).stdout.split()[-1])
        rows = pd.read_parquet(path).astype({"ds": "datetime64[s]", "unique_id": "str"})
    return rows.set_index(_KEY).forecast, seconds


main(Path(sys.argv[1]), sys.argv[2])
