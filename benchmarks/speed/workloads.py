"""What is timed, and against what."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from daily import Daily
from firms import Firms

PAPER_WINDOWS = {1: 12, 2: 24, 3: 48}


@dataclass(frozen=True)
class Baseline:
    name: str
    sample: int | None = None


@dataclass(frozen=True)
class Market:
    rows: int
    events: int
    kind: str


@dataclass(frozen=True)
class Workload:
    name: str
    contender: str
    data: Firms | Daily | Market | tuple[int, int] | None  # or how many regressions, of how many rows
    baselines: tuple[Baseline, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    expanding: bool = False
    refit: int = 1


def peers(quick: bool) -> list[Workload]:
    firms, ten_years = (1000, 48) if quick else (3000, 120)
    full, short = Firms(firms, 120 if quick else 432), Firms(firms, ten_years)
    alphas = {"alphas": np.linspace(0.1, 40, 41).tolist()}
    exact, lightgbm = Baseline("GradientBoostingRegressor", 2 if quick else 4), Baseline("LightGBM")
    forests = Baseline("RandomForestRegressor", 2 if quick else 6), Baseline("scikit-learn-intelex", 10)
    monthly, regressions = Firms(firms, 24 if quick else 48, period=1), (9 if quick else 81, 100_000)
    market = (2_000_000, 50_000) if quick else (20_000_000, 500_000)
    loops = Baseline("statsmodels", 5000), Baseline("statsmodels on arrays", sample=5000)
    tables = {"forecaster": "ridge,gbm,rf", "test": "cg", "horizon": "1,2"}
    paper = [Workload("tables", "command", replace(short, horizons=(1, 2, 3)), (Baseline("script", 2),), tables)]
    return [
        Workload("ridge, 41 penalties", "ridge", full, (Baseline("Ridge", 10 if quick else 50),), alphas),
        Workload("ridge, one penalty", "ridge", full, (Baseline("Ridge"),)),
        Workload("gbm", "gbm", short, (exact, lightgbm)),
        Workload("gbm, monthly outcomes", "gbm", monthly, (lightgbm, Baseline("mlforecast"))),
        Workload("gbm, yearly refits", "gbm", short, (Baseline("LightGBM"),), refit=12),
        Workload("rf", "rf", short, forests, {"n_estimators": 100 if quick else 500}),
        _networks("mlp", firms // 10, 12 if quick else 48, {"epochs": 4 if quick else 20}),
        Workload("regressions, headline", "regressions", regressions, (Baseline("pyfixest"),), {"spec": "weighted"}),
        Workload("regressions, within", "regressions", regressions, (Baseline("pyfixest"),), {"spec": "within"}),
        Workload("five ICCs", "icc", None, (Baseline("brentq"),), {"rows": 20_000 if quick else 200_000}),
        *(Workload(f"events, {kind}", "events", Market(*market, kind), loops) for kind in ("parquet", "csv")),
        *paper[: not quick],
    ]


def commands(quick: bool) -> list[Workload]:
    """Whole commands. The baseline of a sweep only forecasts, at the two horizons that `cg` needs."""
    sweep = {"sweep": "ridge.alpha=0.1:40:41"}
    long, wide = Firms(300, 120 if quick else 840, horizons=(1, 2)), Firms(3000, 48 if quick else 432, horizons=(1, 2))
    loop = (Baseline("Ridge sweep", 6),)
    ridge = {"forecaster": "ridge", "test": "cg,accuracy"}
    return [
        Workload("sweep, 70 years, expanding", "command", long, loop, sweep, expanding=True),
        Workload("sweep, the paper's size", "command", wide, loop, sweep),
        Workload("start-up", "plain", None, options={"set": "simulated.firms=10", "forecaster": "analysts"}),
        Workload("default grid", "plain", None),
        *(
            Workload(f"{months} months", "command", Firms(300, months, horizons=(1, 2)), options=ridge, expanding=True)
            for months in (120, 1200)
        ),
        *(
            Workload(
                f"{groups} groups",
                "command",
                Firms(5000, 456, 15, (1, 2), every=12, groups=groups),
                options=ridge | {"split": "by", "set": "by.column=group"},
                refit=12,
            )
            for groups in (6, 60)
        ),
    ]


def shapes(quick: bool) -> list[Workload]:
    scale = 4 if quick else 1
    panels = {
        "5 predictors": Firms(3000 // scale, 96, 5, seed=1),
        "300 predictors": Firms(1000 // scale, 48, 300, seed=2),
        "expanding": Firms(500 // scale, 120, 40, seed=3),
        "tied and missing": Firms(2000 // scale, 60, 40, missing=0.3, tied=True, seed=4),
        "large windows": Firms(8000 // scale, 30, 30, period=1, seed=5),
        "small windows": Firms(100 // scale, 240, 20, seed=6),
    }
    peers = {"ridge": Baseline("Ridge"), "gbm": Baseline("LightGBM"), "rf": Baseline("scikit-learn-intelex", sample=10)}
    return [
        Workload(f"{model}, {shape}", model, firms, (peer,), expanding=shape == "expanding")
        for shape, firms in panels.items()
        for model, peer in peers.items()
    ]


def scale(quick: bool) -> list[Workload]:
    flags = {"forecaster": "ridge,gbm", "test": "cg,accuracy", "horizon": "1,2", "jobs": 2}
    raw = {"simulate": f"--firms {500 if quick else 5300} --from 1980 --until 2023"}
    daily = Workload("daily series", "daily", Daily(100 if quick else 1000, 10))
    return [Workload("WRDS panel", "wrds", None, options=raw), daily] + [
        Workload(f"ridge and gbm, {firms} firms", "command", Firms(firms, horizons=(1, 2, 3)), options=flags)
        for firms in ((30, 300) if quick else (300, 3000))
    ]


def gpu(quick: bool) -> list[Workload]:
    networks = _networks("mlp, GPU", 300, 12 if quick else 51, {"epochs": 20, "device": "cuda"}, (1, 2, 3, 4, 5))
    firms = Firms(300 if quick else 3000, 120)
    return [
        networks,
        replace(networks, name="mlp, all cores", baselines=(), options=networks.options | {"device": "cpu"}),
        Workload("xgb_gbm, GPU", "xgb_gbm", firms, (Baseline("LightGBM"),)),
        Workload("gbm, all cores", "gbm", firms),
    ]


def _networks(name: str, firms: int, years: int, options: dict[str, Any], horizons: tuple[int, ...] = (1,)) -> Workload:
    """The dissertation's: yearly refits on ten years of rows. A fixed number of epochs makes the work equal."""
    options = options | {"ensemble": 3, "patience": None}
    return Workload(
        name,
        "mlp",
        Firms(firms, 12 * years, 38, horizons),
        (Baseline("torch", 4 if len(horizons) == 1 else 2),),
        options,
        refit=12,
    )


SUITES = {"peers": peers, "commands": commands, "shapes": shapes, "scale": scale, "gpu": gpu}
