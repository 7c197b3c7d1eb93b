"""Size and power of `fluctuation`.

    python benchmarks/size_fluctuation.py [SAMPLES [WORD ...]]

Power takes half as many samples. Words choose the designs whose names hold one of them.
Each cell has the percent rejected by three tests: in every window, of a change, and the published one.
For `rmse_ratio`, two rivals add noise of their own to the design's forecast.
"""

import sys
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd

import designs
from designs import Draw
from fbrun.regression.error_sizes import error_sizes
from fbrun_tests import Fluctuation
from panels import autoregression

TERMS = ["bias", "revision", "forecast", "rmse_ratio"]
KINDS = ["", "_change", "_usual"]
PANEL = SimpleNamespace(calendar=None)  # only figures use it


def series(periods, horizon, persistence, **features):
    return partial(designs.series, periods=periods, horizon=horizon, persistence=persistence, **features)


def crisis(seed: int) -> Draw:
    """Independent errors, of which two are fifteen times the usual size."""
    draw = designs.series(seed, 80, 1, 0.8)
    table = draw.table
    scale = np.where(table.target.isin(designs.QUARTERS[[65, 66]]), 15, 1)
    nearest = table.sort_values("origin").groupby("target").analyst.transform("last")
    return replace(draw, table=table.assign(actual=nearest + scale * (table.actual - nearest)))


UNEQUAL = {"size_spread": 1.5, "common": 0.5, "missing": 0.15}
RATIONAL = {
    "20 quarters, horizon 1, persistence 0.8": series(20, 1, 0.8),
    "41 quarters, horizon 1, persistence 0.95": series(41, 1, 0.95),
    "41 quarters, horizon 4, persistence 0.95": series(41, 4, 0.95),
    "80 quarters, horizon 1, persistence 0.8": series(80, 1, 0.8),
    "80 quarters, horizon 1, persistence 0.95, volatile": series(80, 1, 0.95, volatile=True),
    "80 quarters, horizon 1, a crisis": crisis,
    "80 quarters, horizon 4, persistence 0.5": series(80, 4, 0.5),
    "80 quarters, horizon 4, persistence 0.95": series(80, 4, 0.95),
    "200 quarters, horizon 4, persistence 0.8": series(200, 4, 0.8),
    "200 quarters, horizon 8, persistence 0.95, volatile": series(200, 8, 0.95, volatile=True),
    "Survey, 20 x 80": partial(designs.survey, periods=80),
    "Own signals, 20 x 80, strong factor": partial(designs.own_signals, firms=20, periods=80, common=1),
    "Unequal firms, 8 years": partial(designs.economy, firms=100, **UNEQUAL),
    "Unequal firms, 8 staggered fiscal years": designs.staggered,
    "Unequal firms, 25 years": partial(designs.economy, firms=100, years=25, **UNEQUAL),
    "Unequal firms, 25 years, horizon 2, skewed": partial(
        designs.economy, horizon=2, firms=100, years=25, shocks="skewed", size_spread=1.5
    ),
}
# The forecaster underreacts, and one rival is the worse, but by the same amount throughout.
STEADY = {
    "Steady, 80 quarters, horizon 1": series(80, 1, 0.8, sticky=0.4),
    "Steady, 80 quarters, horizon 4": series(80, 4, 0.8, sticky=0.4),
    "Steady, unequal firms, 25 years": partial(designs.economy, firms=100, years=25, penalty=0.3, **UNEQUAL),
}
# Each with the size of a break, in standard deviations of the error.
BREAKS = {
    "Break, 41 quarters, horizon 1": (series(41, 1, 0.8), 1.0),
    "Break, 80 quarters, horizon 1": (series(80, 1, 0.8), 1.0),
    "Break, 80 quarters, horizon 4": (series(80, 4, 0.8), 1.0),
    "Break, 200 quarters, horizon 4": (series(200, 4, 0.8), 1.0),
    "Break, survey, 20 x 80": (partial(designs.survey, periods=80), 1.0),
    "Break, unequal firms, 25 years": (partial(designs.economy, firms=100, years=25, size_spread=1.5), 0.2),
}


def with_rivals(draw: Draw, seed: int, worse=1.0) -> Draw:
    """The noise has an autocorrelation of 0.5, and is half the size of the error."""
    table, random = draw.table, np.random.default_rng([seed, 1])
    units = pd.factorize(table.get("author", table.firm))[0]
    origins = pd.factorize(table.origin, sort=True)[0]
    shape = origins.max() + 1, units.max() + 1
    spread = 0.5 * error_size(table)
    first, second = (spread * autoregression(random.normal(size=shape), 0.5)[origins, units] for _ in range(2))
    table = table.assign(first=table.analyst + worse * first, second=table.analyst + second)
    return replace(draw, table=table, other_roles=draw.other_roles | {"given": ["first", "second"]})


def error_size(table: pd.DataFrame) -> pd.Series:
    size = table.get("size", 1)
    return size * ((table.actual - table.analyst) / size).std()


def with_break(draw: Draw, seed: int, term: str, amount: float) -> Draw:
    """In the last third of the targets, the term moves by `amount` standard deviations of the error."""
    table = draw.table.sort_values("origin")
    is_late = table.target.rank(method="dense", pct=True) > 2 / 3
    shift = amount * error_size(table) * is_late
    if term == "rmse_ratio":
        noise = 0.5 * error_size(table)
        return with_rivals(
            replace(draw, table=table), seed, worse=np.sqrt(1 + 3 * shift * error_size(table) / noise**2)
        )
    if term != "bias":
        forecasts = table.groupby([table.get("author", table.firm), "target"]).analyst
        regressor = forecasts.transform("last") - (forecasts.transform("first") if term == "revision" else 0)
        regressor = regressor / table.get("size", 1)
        shift = shift * (regressor - regressor.mean()) / regressor.std()
    table = table.assign(actual=table.actual + shift)
    if "author" in table:  # all of a survey's authors share one outcome
        table["actual"] = table.groupby("target").actual.transform("mean")
    return replace(draw, table=table)


def scored(draw: Draw, forecaster: str) -> pd.DataFrame:
    """The rows that a run would hand to the test. A run spends ten times the test's time on reading and screening."""
    table, size = draw.table, len(draw.table)
    codes = pd.factorize(np.concatenate([table.origin, table.target]), sort=True)[0]
    origin, target = codes[:size], codes[size:]
    times = pd.factorize(table.target.str[:4], sort=True)[0] if "-" in str(table.target.iloc[0]) else target
    unit, forecasts = table.get("author", table.firm).to_numpy(), table[forecaster].to_numpy()
    errors, is_near = table.actual.to_numpy() - forecasts, target - origin == (target - origin).min()
    older, public = np.full((2, unit.max() + 1, codes.max() + 1), np.nan)
    older[unit[~is_near], target[~is_near]] = forecasts[~is_near]
    public[unit[is_near], target[is_near]] = errors[is_near]
    columns = {
        "entity": unit,
        "author": np.zeros(size, int),
        "time": times,
        "target": times.astype("datetime64[D]"),
        "actual": table.actual.to_numpy(),
        "forecast": forecasts,
        "error": errors,
        "revision": forecasts - older[unit, target],
        "last_error": public[unit, origin],
    }
    near = np.flatnonzero(is_near)[np.argsort(origin[is_near], kind="stable")]
    return pd.DataFrame({name: values[near] for name, values in columns.items()})


def p_values(draw: Draw, terms: list[str]) -> dict[str, float]:
    found = {}
    all_rows = scored(draw, "first" if "rmse_ratio" in terms else "analyst")
    for term in terms:
        rows = all_rows.dropna(subset="revision") if term == "revision" else all_rows.assign(revision=np.nan)
        rows["error_size"] = error_sizes(rows)
        pair = None
        if term == "rmse_ratio":
            theirs = scored(draw, "second").assign(revision=np.nan)
            pair = rows.assign(error_size=np.sqrt(rows.error_size * error_sizes(theirs))), theirs
        sample = SimpleNamespace(
            forecaster="", rows=rows, overlap=draw.horizon - 1, panel=PANEL, paired=lambda _, pair=pair: pair
        )
        estimates = Fluctuation(terms=(term,)).run(sample)
        found |= {term + kind: estimate.p_value for kind, estimate in zip(KINDS, estimates, strict=True)}
    return found


def without_a_break(design, seed: int, worse: float = 1.0) -> dict[str, float]:
    draw = design(seed)
    return p_values(draw, TERMS[:3]) | p_values(with_rivals(draw, seed, worse), TERMS[3:])


def after_a_break(case, seed: int) -> dict[str, float]:
    design, amount = case
    draw, found = design(seed), {}
    for term in TERMS:
        found |= p_values(with_break(draw, seed, term, amount), [term])
    return found


def main(samples: int, words: list[str]) -> None:
    print("| Design |", " | ".join(TERMS), "|")
    for cases, trial in (
        (RATIONAL, without_a_break),
        (STEADY, partial(without_a_break, worse=2)),
        (BREAKS, after_a_break),
    ):
        for name, case in cases.items():
            if not words or any(word in name for word in words):
                found = pd.DataFrame(
                    [trial(case, seed) for seed in range(samples // 2 if cases is BREAKS else samples)]
                )
                rates = 100 * (found < 0.05).mean()
                cells = [" / ".join(f"{rates[term + kind]:.0f}" for kind in KINDS) for term in TERMS]
                print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200, sys.argv[2:])
