"""Size and power of `fluctuation`, through the whole pipeline.

    python benchmarks/size_fluctuation.py [SAMPLES [WORD ...]]

Power takes half as many samples. Words choose the designs whose names hold one of them.
Each cell has the percent rejected by three tests: in every window, of a change, and the published one.
For `rmse_ratio`, two rivals add noise of their own to the design's forecast.
"""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import designs
from designs import Draw
from panels import autoregression

TERMS = ["bias", "revision", "forecast", "rmse_ratio"]
QUARTER_ENDS = pd.Series(pd.PeriodIndex(designs.QUARTERS, freq="Q").end_time.normalize(), designs.QUARTERS)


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


def p_values(draw: Draw, terms: list[str]) -> pd.Series:
    options = {"fluctuation.terms": terms} | ({"fluctuation.benchmark": "second"} if "rmse_ratio" in terms else {})
    if draw.table.target.iloc[0] in QUARTER_ENDS:  # dates are quicker to read than text
        dates = {column: draw.table[column].map(QUARTER_ENDS) for column in ("origin", "target")}
        draw = replace(draw, table=draw.table.assign(**dates))
    forecaster = "first" if "rmse_ratio" in terms else "analyst"
    rows = draw.run(forecasters=forecaster, tests="fluctuation", options=options).estimates
    return rows.set_index(rows.term.where(rows.headline, rows.term.replace("loss", "rmse_ratio") + "_usual")).p_value


def without_a_break(design, seed: int, worse: float = 1.0) -> pd.Series:
    draw = design(seed)
    return pd.concat([p_values(draw, TERMS[:3]), p_values(with_rivals(draw, seed, worse), TERMS[3:])])


def after_a_break(case, seed: int) -> pd.Series:
    design, amount = case
    return pd.concat([p_values(with_break(design(seed), seed, term, amount), [term]) for term in TERMS])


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
                cells = [
                    " / ".join(f"{rates[term + kind]:.0f}" for kind in ("", "_change", "_usual")) for term in TERMS
                ]
                print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200, sys.argv[2:])
