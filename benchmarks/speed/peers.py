"""The baselines, as a careful researcher would script them: windows side by side on every core, one thread each."""

import importlib
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import joblib
import numpy as np
import pandas as pd
from pyarrow import parquet

from contender import Job, Timed, serve
from pricing import slow_rates, valuation_sample

Model = Callable[..., np.ndarray]
BOOSTING = {"n_estimators": 100, "learning_rate": 0.1, "max_depth": 3}
LIGHTGBM = BOOSTING | {"num_leaves": 8, "min_child_samples": 5, "verbosity": -1, "force_col_wise": True}


def ridge(X: np.ndarray, y: np.ndarray, new: np.ndarray, alphas: tuple[float, ...] = (30,)) -> np.ndarray:
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler()
    X, new = scaler.fit_transform(X), scaler.transform(new)
    return [Ridge(alpha).fit(X, y).predict(new) for alpha in alphas][-1]


def exact_boosting(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    from sklearn.ensemble import GradientBoostingRegressor

    return GradientBoostingRegressor(**BOOSTING, min_samples_leaf=5, random_state=0).fit(X, y).predict(new)


def lightgbm(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    from lightgbm import LGBMRegressor

    return LGBMRegressor(**LIGHTGBM, n_jobs=1).fit(X, y).booster_.predict(new, num_threads=1)


def forest(library: str, X: np.ndarray, y: np.ndarray, new: np.ndarray, n_estimators: int = 200) -> np.ndarray:
    share = min(1.0, max(0.05, 1000 / len(y)))
    options = {"max_depth": 7, "min_samples_leaf": 5, "max_samples": share, "n_jobs": 1, "random_state": 0}
    model = importlib.import_module(f"{library}.ensemble").RandomForestRegressor(n_estimators, **options)
    return model.fit(X, y).predict(new)


def network(
    X: np.ndarray, y: np.ndarray, new: np.ndarray, epochs: int, ensemble: int, device: str = "cpu", **_: Any
) -> np.ndarray:
    import torch
    from torch import nn

    torch.set_num_threads(1)
    scaled = (X - X.mean(0)) / X.std(0), (new - X.mean(0)) / X.std(0), (y[:, None] - y.mean()) / y.std()
    old, fresh, outcomes = (torch.tensor(values, dtype=torch.float32, device=device) for values in scaled)
    forecasts = []
    for seed in range(ensemble):
        torch.manual_seed(seed)
        layers = nn.Linear(X.shape[1], 64), nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 1)
        model = nn.Sequential(*layers).to(device)
        optimizer = torch.optim.RMSprop(model.parameters(), lr=0.001, weight_decay=0.001)
        for _epoch in range(epochs):
            for batch in torch.randperm(len(y), device=device).split(256):
                optimizer.zero_grad()
                nn.functional.mse_loss(model(old[batch]), outcomes[batch]).backward()
                optimizer.step()
        forecasts.append(model(fresh).detach().cpu().numpy()[:, 0])
    return y.mean() + y.std() * np.mean(forecasts, axis=0)


def read(job: Job, horizon: int) -> pd.DataFrame:
    frame = parquet.read_table(job.data, filters=[("horizon", "=", horizon)]).to_pandas(date_as_object=False)
    frame = frame.sort_values(["origin", "firm"], ignore_index=True)
    predictors = frame[job.predictors]
    if predictors.isna().any(axis=None):
        frame[job.predictors] = predictors.fillna(predictors.groupby(frame.origin).transform("median"))
    return frame


def walk(model: Model, job: Job) -> Timed:
    """With a `sample` of windows, their time is scaled up to all windows in proportion to training rows."""
    workers = 1 if job.options.get("device") == "cuda" else joblib.cpu_count()
    model, parallel = partial(model, **job.options), joblib.Parallel(workers, batch_size=1)
    toy = np.random.default_rng(0).normal(size=(300, 5))
    parallel(joblib.delayed(model)(toy, toy[:, 0], toy) for _ in range(2 * workers))  # starts workers, and imports
    reading, fitting, made = 0.0, 0.0, []
    for horizon, months in job.windows.items():
        started = perf_counter()
        frame = read(job, int(horizon))
        X, y = np.ascontiguousarray(frame[job.predictors]), frame.actual.to_numpy()
        origins, announced = frame.origin.to_numpy(), frame.announced.to_numpy()
        blocks = origins.astype("datetime64[M]").astype(int) // job.refit
        starts, windows = np.unique(blocks, return_index=True)[1], []
        for start, stop in zip(starts, [*starts[1:], len(frame)], strict=True):
            cutoff = pd.Timestamp(origins[start])
            first = np.searchsorted(origins, (cutoff - pd.DateOffset(months=months)).to_numpy()) if months else 0
            past = first + np.flatnonzero(announced[first:start] <= origins[start])
            windows += [(past, slice(start, stop))] if len(past) >= 100 else []
        chosen = windows
        if job.sample and job.sample < len(windows):
            chosen = [windows[int((number + 0.5) * len(windows) / job.sample)] for number in range(job.sample)]
        prepared = perf_counter()
        timed = parallel(joblib.delayed(_timed)(model, X, y, past, new) for past, new in chosen)
        # A few windows cannot keep every core busy to the end, so a sample is credited with a perfect division.
        spent = perf_counter() - prepared if chosen is windows else sum(each for each, _ in timed) / workers
        scale = sum(len(past) for past, _ in windows) / sum(len(past) for past, _ in chosen)
        reading, fitting = reading + prepared - started, fitting + spent * scale
        rows = pd.concat(frame.iloc[new][["firm", "origin", "target", "horizon", "actual"]] for _, new in chosen)
        made.append(rows.assign(forecast=np.concatenate([forecasts for _, forecasts in timed])))
    return Timed(pd.concat(made), reading + fitting, fitting)


def _timed(model: Model, X: np.ndarray, y: np.ndarray, past: np.ndarray, new: slice) -> tuple[float, np.ndarray]:
    started = perf_counter()
    forecasts = model(X[past], y[past], X[new])
    return perf_counter() - started, forecasts


def mlforecast(job: Job) -> Timed:
    """It cannot wait for announcements, so it needs outcomes that are known at the next origin."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast

    started = perf_counter()
    frame = read(job, 1)
    series = frame[["firm", "target", "actual", *job.predictors]].astype({"target": "datetime64[ns]"})
    model = MLForecast({"forecast": LGBMRegressor(**LIGHTGBM, n_jobs=joblib.cpu_count())}, freq="ME")
    roles = {"id_col": "firm", "time_col": "target", "target_col": "actual", "static_features": []}
    steps = {"n_windows": series.target.nunique() - 1, "h": 1, "refit": job.refit, "input_size": job.windows["1"]}
    made = model.cross_validation(series, **steps, **roles)
    return Timed(made.rename(columns={"cutoff": "origin"}).assign(horizon=1), perf_counter() - started)


def feols(rows: pd.DataFrame, effects: str) -> tuple[float, float]:
    """With no effects, it is the headline's weighted regression."""
    import pyfixest

    if effects:
        fit = pyfixest.feols(f"error ~ revision | {effects}", rows, vcov={"CRV1": "firm"})
    else:
        fit = pyfixest.feols("error ~ revision + size", rows, weights="weight", vcov={"CRV1": "firm"})
    return fit.coef()["revision"], fit.se()["revision"]


def regressions(job: Job) -> Timed:
    sample, effects = dict(np.load(job.data)), {"weighted": "", "within": "firm + year"}[job.options["spec"]]
    sizes = sample["sizes"]
    keys = pd.DataFrame({"firm": sample["firm"], "year": sample["year"], "size": sizes, "weight": sizes**-2})
    pairs = zip(sample["errors"], sample["revisions"], strict=True)
    tables = [keys.assign(error=error, revision=revision) for error, revision in pairs]
    feols(tables[0], effects)
    started = perf_counter()
    results = [feols(rows, effects) for rows in tables]
    return Timed(pd.DataFrame(results, columns=["estimate", "std_error"]), perf_counter() - started)


def brentq(job: Job) -> Timed:
    firms = valuation_sample(job.options["rows"])
    started = perf_counter()
    rates = [slow_rates(firm) for firm in firms.itertuples()]
    return Timed(pd.DataFrame(rates), perf_counter() - started)


def event_loop(prepare: Callable[..., Callable[[int], float]], job: Job) -> Timed:
    """The loop's time is scaled to all the events, and divided by the number of cores."""
    importlib.import_module("statsmodels.api")
    started = perf_counter()
    read = pd.read_parquet if job.data.endswith(".parquet") else partial(pd.read_csv, engine="pyarrow")
    car = prepare(read(job.data), events := read(job.options["events"]))
    prepared = perf_counter()
    cars = [car(event) for event in range(job.sample)]
    loop = (perf_counter() - prepared) * len(events) / len(cars) / joblib.cpu_count()
    return Timed(pd.DataFrame({"car": cars}), prepared - started + loop)


def on_frames(rows: pd.DataFrame, events: pd.DataFrame) -> Callable[[int], float]:
    import statsmodels.api as sm

    securities = {permno: own.set_index("date") for permno, own in rows.groupby("permno")}

    def car(event: int) -> float:
        own = securities[events.security[event]]
        day = own.index.searchsorted(events.date[event])
        before, window = own.iloc[day - 166 : day - 16], own.iloc[day - 1 : day + 2]
        alpha, beta = sm.OLS(before.ret, sm.add_constant(before.vwretd), missing="drop").fit().params
        return (window.ret - alpha - beta * window.vwretd).sum(skipna=False)

    return car


def on_arrays(rows: pd.DataFrame, events: pd.DataFrame) -> Callable[[int], float]:
    import statsmodels.api as sm

    wide = rows.pivot(index="date", columns="permno", values="ret")
    returns, market = wide.to_numpy().T, sm.add_constant(rows.groupby("date").vwretd.first().to_numpy())
    securities, days = wide.columns.get_indexer(events.security), wide.index.searchsorted(events.date)

    def car(event: int) -> float:
        own, day = returns[securities[event]], days[event]
        fit = sm.OLS(own[day - 166 : day - 16], market[day - 166 : day - 16], missing="drop").fit()
        return (own[day - 1 : day + 2] - fit.predict(market[day - 1 : day + 2])).sum()

    return car


def paper(job: Job) -> Timed:
    """Three models at three horizons, then each one's CG regressions. Ridge's forecasts stand in for all three."""
    linear = walk(ridge, replace(job, sample=None))
    seconds = linear.seconds + sum(walk(model, job).fitting for model in (exact_boosting, partial(forest, "sklearn")))
    started, first, results = perf_counter(), linear.results.drop_duplicates(["firm", "target", "horizon"]), []
    for horizon in (1, 2):
        now, before = (first[first.horizon == each] for each in (horizon, horizon + 1))
        rows = now.merge(before, on=["firm", "target"], suffixes=("", "_before"))
        rows = rows.assign(error=rows.actual - rows.forecast, revision=rows.forecast - rows.forecast_before)
        fits = [feols(rows.assign(year=rows.target.dt.year), "firm + year") for _ in range(3)]
        results.append(fits[0])
    return Timed(pd.DataFrame(results, columns=["estimate", "std_error"]), seconds + perf_counter() - started)


def sweep(job: Job) -> Timed:
    seconds = walk(partial(ridge, alphas=tuple(np.linspace(0.1, 40, 41))), job).seconds
    return Timed(pd.DataFrame(), seconds)


MODELS = {
    "Ridge": ridge,
    "GradientBoostingRegressor": exact_boosting,
    "LightGBM": lightgbm,
    "RandomForestRegressor": partial(forest, "sklearn"),
    "scikit-learn-intelex": partial(forest, "sklearnex"),
    "torch": network,
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*singleton fixed effect")
    others = {
        "mlforecast": mlforecast,
        "brentq": brentq,
        "pyfixest": regressions,
        "script": paper,
        "Ridge sweep": sweep,
    }
    others |= {"statsmodels": partial(event_loop, on_frames), "statsmodels on arrays": partial(event_loop, on_arrays)}
    serve({name: partial(walk, model) for name, model in MODELS.items()} | others)
