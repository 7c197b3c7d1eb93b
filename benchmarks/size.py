"""How often each test rejects at the 5% level, through the whole pipeline: python benchmarks/size.py [MULTIPLE]

MULTIPLE scales the number of samples. The row of SEC filings needs sec/annual.csv in the folder FBRUN_TEST_DATA.
"""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import designs
from designs import Draw
from panels import Economy

LEVEL = 0.05
Design = Callable[..., Draw]


class Key(NamedTuple):
    """Where a p-value is among the estimates."""

    test: str
    term: str
    spec: str = "weighted"
    split: str = "full"
    group: str = "all"


CG = {"cg": Key("cg", "revision")}
HEADLINES = CG | {"levels": Key("levels", "forecast"), "mz": Key("mz", "joint"), "bias": Key("accuracy", "bias")}
WITH_EFFECTS = {"time": Key("cg", "revision", "time"), "within": Key("cg", "revision", "within")}
FURTHER = {
    "group": Key("cg", "revision", split="by", group="high"),
    "difference": Key("cg", "revision", split="by", group="high - low"),
    "interaction": Key("cg", "revision:earnings", split="by", group="interaction"),
    "orthogonality": Key("orthogonality", "joint"),
}
LOSS = {"loss": Key("compare", "loss")}


@dataclass(frozen=True)
class Row:
    name: str
    design: Design
    fault: Mapping[str, float]  # the design's keywords that make the null false
    # Rows that are close to a target get more samples.
    size_samples: int = 200
    power_samples: int = 100


def p_values(draw: Draw, columns: Mapping[str, Key]) -> pd.Series:
    """From one run of just the tests, splits and specs that the columns need. NaN where a verdict was withheld."""
    keys = list(columns.values())
    tests, splits = sorted({key.test for key in keys}), sorted({key.split for key in keys})
    options = {f"{test}.specs": sorted({key.spec for key in keys if key.test == test} - {"weighted"}) for test in tests}
    if "levels" in tests:
        options["levels.signals"] = sorted({key.term for key in keys if key.test == "levels"})
    if "accuracy" in tests:
        options["accuracy.benchmark"] = "analyst"  # or a random walk would be forecast too
    if "by" in splits:
        options["by.column"] = "earnings"
    estimates = draw.run(tests=tests, splits=splits, options=options).estimates
    overall = estimates[(estimates.period == "all") & (estimates.forecaster == "analyst")]
    found = dict(zip(overall[list(Key._fields)].itertuples(index=False), overall.p_value, strict=True))
    return pd.Series({name: found.get(key, np.nan) for name, key in columns.items()})


def simulate(design: Design, columns: Mapping[str, Key], samples: int, **fault: float) -> pd.DataFrame:
    """A row of p-values for each of the seeds from 0 up."""
    return pd.DataFrame(p_values(design(seed, **fault), columns) for seed in range(samples))


def rows() -> Iterator[Row]:
    shrunk, slow = {"penalty": 0.1}, {"sticky": 0.4}
    lognormal = partial(designs.economy, size_spread=1.5)
    yield Row("Equal sizes", designs.economy, shrunk, size_samples=250, power_samples=1000)
    yield Row("Lognormal sizes", lognormal, shrunk, size_samples=250, power_samples=600)
    yield Row("Unequal loadings", partial(designs.economy, common=0.5), shrunk)
    filings = Path(os.environ.get("FBRUN_TEST_DATA", "")) / "sec" / "annual.csv"
    if filings.exists():
        yield Row(
            "SEC filings, signs flipped", partial(designs.filings, path=filings), {"slope": 0.2}, power_samples=200
        )

    own = designs.own_signals
    yield Row("Own signals, 300 x 30, weak factor", partial(own, firms=300, periods=30, common=0.3), slow)
    yield Row("Own signals, 20 x 80, strong factor", partial(own, firms=20, periods=80, common=1, own=0.5), slow)
    yield Row(
        "Own signals, 300 x 8, strong factor", partial(own, firms=300, periods=8, common=1), slow, size_samples=400
    )

    yield Row("Staggered fiscal years", designs.staggered, shrunk, size_samples=1500)
    yield Row("Skewed errors", partial(lognormal, shocks="skewed"), shrunk)
    yield Row("Tenfold growth", partial(lognormal, growing=0.2, level=1.0), shrunk)
    yield Row("Survey, 20 x 30", designs.survey, slow)
    yield Row("25 years, sizes, loadings, gaps", partial(lognormal, years=25, common=0.5, missing=0.15), shrunk)
    yield Row("Fat tails", partial(lognormal, shocks="fat-tailed"), shrunk)

    yield _series(41, 4, 0.8)
    yield _series(20, 1, 0.8)
    yield replace(_series(20, 2, 0.95), size_samples=1500)
    yield _series(20, 8, 0.95, volatile=True)
    yield _series(41, 4, 0.95)
    yield _series(41, 8, 0.95, volatile=True)
    yield _series(80, 1, 0.95, volatile=True)
    yield _series(80, 4, 0.95)
    yield _series(160, 1, 0.8)
    yield _series(160, 8, 0.95, volatile=True)


def _series(periods: int, horizon: int, persistence: float, volatile: bool = False) -> Row:
    name = f"{periods} quarters, horizon {horizon}, persistence {persistence}"
    if volatile:
        name += ", volatile"
    design = partial(designs.series, periods=periods, horizon=horizon, persistence=persistence, volatile=volatile)
    return Row(name, design, {"sticky": 0.5})


def size(found: pd.Series) -> str:
    """Among the samples with a verdict, so that withholding one cannot flatter a test."""
    if found.isna().all():
        return "-"
    return _percent((found.dropna() < LEVEL).mean(), found)


def power(found: pd.Series) -> str:
    """Among all samples, for the same reason."""
    return _percent((found < LEVEL).mean(), found)


def _percent(rate: float, found: pd.Series) -> str:
    withheld = found.isna().mean()
    return f"{100 * rate:.1f} [{100 * withheld:.1f}]" if withheld else f"{100 * rate:.1f}"


def _print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_table(multiple: float) -> None:
    _print_row("Design", *HEADLINES, "Power of cg", *WITH_EFFECTS, "Samples")
    for row in rows():
        null = simulate(row.design, HEADLINES | WITH_EFFECTS, round(multiple * row.size_samples))
        faulty = simulate(row.design, CG, round(multiple * row.power_samples), **row.fault)
        headlines = [size(null[name]) for name in HEADLINES]
        with_effects = [size(null[name]) for name in WITH_EFFECTS]
        _print_row(row.name, *headlines, power(faulty.cg), *with_effects, f"{len(null)}; {len(faulty)}")


def print_further_tests(multiple: float) -> None:
    null = simulate(partial(designs.economy, size_spread=1.5), FURTHER, round(multiple * 200))
    for name in FURTHER:
        print(f"Lognormal sizes, {name}: size {size(null[name])} in {len(null)} samples", flush=True)


def print_loss_test(multiple: float) -> None:
    short_series = Row("41 quarters", partial(designs.rivals, firms=1, periods=41), {"worse": 2})
    panel = Row("300 x 8", partial(designs.rivals, firms=300, periods=8, size_spread=1.5), {"worse": 1.2})
    for row in (short_series, panel):
        null = simulate(row.design, LOSS, round(multiple * row.size_samples))
        faulty = simulate(row.design, LOSS, round(multiple * row.power_samples), **row.fault)
        rates = f"size {size(null.loss)} in {len(null)} samples, power {power(faulty.loss)} in {len(faulty)}"
        print(f"Loss test, {row.name}: {rates}", flush=True)


def print_slopes(multiple: float) -> None:
    """Weights must not move the slope from equation 10's."""
    _print_row("Noise", "Penalty", "Equation 10", "Mean slope", "Its standard error")
    for noise, penalty in product((0.25, 0.5, 1), (0, 0.1, 0.3, 0.5)):
        economy = Economy(noise=noise, penalty=penalty, size_spread=1.5)
        draws = (Draw(economy.panel(seed)) for seed in range(round(multiple * 30)))
        slopes = pd.concat(draw.run(tests="cg", options={"cg.specs": ()}).headlines.estimate for draw in draws)
        numbers = [f"{number:.3f}" for number in (economy.true_slope(), slopes.mean(), slopes.sem())]
        _print_row(str(noise), str(penalty), *numbers)


def main(multiple: float) -> None:
    print("Percent rejected. In brackets, the percent of samples with no verdict.")
    print_table(multiple)
    print_further_tests(multiple)
    print_loss_test(multiple)
    print_slopes(multiple)


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 1)
