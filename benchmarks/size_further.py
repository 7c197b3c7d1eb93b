"""Size and power of the further tests, through the whole pipeline.

    python benchmarks/size_further.py [PANELS [CASE ...]]

Each case adds to an economy what its test needs, with the null true or, if `effect`, false.
"""

import sys
from dataclasses import dataclass, replace

import joblib
import numpy as np
import pandas as pd
from scipy import signal

import fbrun
from panels import PERSISTENCE, ROLES, Economy

PLAIN, HARD = Economy(), Economy(size_spread=1.5, common=0.5, missing=0.15)
# A column of the table: the economy, the horizon, and whether the null is false.
DESIGNS = {
    "plain": (PLAIN, 1, False),
    "hard": (HARD, 1, False),
    "hard, horizon 2": (HARD, 2, False),
    "power": (PLAIN, 1, True),
}
TRAINED = {"predictors": ["signal"], "min_train": 50, "jobs": 1}


@dataclass(frozen=True)
class Trial:
    economy: Economy
    horizon: int
    effect: bool
    seed: int

    def table(self, **changes):
        return replace(self.economy, **changes).panel(self.seed, self.horizon)

    def noisy(self, table, spread, stream):
        return table.analyst + spread * table["size"] * np.random.default_rng([self.seed, stream]).normal(
            size=len(table)
        )

    def rejects(self, table, test, term, verdict=None, **settings):
        """None if the test gave no p-value."""
        has_specs = test in ("cg", "compare", "encompassing", "revision_source")
        options = {f"{test}.specs": ()} if has_specs else {}  # the headline alone is quicker
        settings["options"] = options | settings.get("options", {})
        rows = fbrun.run(table, tests=test, horizons=self.horizon, cache=False, **ROLES | settings).headlines
        rows = rows[(rows.term == term) & rows.p_value.notna()]
        return None if rows.empty else rows.p_value.iloc[0] < 0.05 and verdict in (None, rows.verdict.iloc[0])


@dataclass(frozen=True)
class Jittered(fbrun.Forecaster):
    """Its option changes nothing but its noise, unless it `shrinks`."""

    level: int = 0
    shrinks: float = 0

    def forecast(self, window):
        signal = window.X_predict[:, 0]
        noise = 0.1 * np.random.default_rng([window.seed, self.level]).normal(size=len(signal))
        return signal * (PERSISTENCE**window.horizon * (1 - self.shrinks * self.level) + noise)


def loss(trial):
    table = trial.table()
    table = table.assign(first=trial.noisy(table, 0.3 + 0.05 * trial.effect, 1), second=trial.noisy(table, 0.3, 2))
    return trial.rejects(table, "compare", "loss", given=["first", "second"])


def confidence_set(trial):
    table = trial.table(years=20, firms=100)
    names = ["first", "second", "third"]
    spreads = [0.3 + 0.05 * trial.effect, 0.3, 0.3]
    table = table.assign(**{name: trial.noisy(table, spreads[at], at) for at, name in enumerate(names)})
    return trial.rejects(table, "compare", "confidence_set", given=names)


def clark_west(trial):
    """The larger model adds noise to the rational forecast, or else the smaller one shrinks it by a tenth."""
    table = trial.table()
    table = table.assign(large=trial.noisy(table, 0.1, 1), small=table.analyst * (1 - 0.1 * trial.effect))
    options = {"compare.nested": "small"}
    return trial.rejects(table, "compare", "clark_west", given=["large", "small"], options=options)


def clark_west_series(trial):
    """An AR(2) against the AR(1) that it nests, on 100 years. The second lag's slope is 0, or else 0.3."""
    shocks = np.random.default_rng(trial.seed).normal(size=150)
    values = signal.lfilter([1], [1, -0.5, -0.3 * trial.effect], shocks)[50:]
    options = {"large.order": 2, "large.min_observations": 20, "large.periods": 100, "ar.periods": 100}
    rows = fbrun.run(
        pd.DataFrame({"year": np.arange(1920, 2020), "y": values}),
        time="year",
        outcome="y",
        forecasters={"large": "ar", "ar": "ar"},
        tests="compare",
        horizons=trial.horizon,
        options=options | {"compare.nested": "ar", "compare.specs": ()},
        cache=False,
        jobs=1,
    ).headlines
    p_value = rows.p_value[rows.term == "clark_west"].iloc[0]
    return None if np.isnan(p_value) else p_value < 0.05


def encompassing(trial):
    table = trial.table()
    table = table.assign(first=trial.noisy(table, 0.1 * trial.effect, 1), second=trial.noisy(table, 0.3, 2))
    return trial.rejects(table, "encompassing", "other", given=["first", "second"])


def averages(trial):
    table = trial.table()
    return trial.rejects(table.assign(analyst=table.analyst + 0.04 * trial.effect), "averages", "bias")


def real_effects(trial):
    table = trial.table(noise=1, years=30)
    unrelated = trial.noisy(table, 1, 1) - table.analyst
    table["investment_change"] = unrelated + 0.25 * trial.effect * (table.actual - table.analyst)
    return trial.rejects(
        table, "real_effects", "predicted_error", realized=["investment_change"], options={"real_effects.draws": 199}
    )


def ranks(trial):
    options = {"influence.entities": 0, "influence.rows": 0}
    return trial.rejects(trial.table(penalty=0.1 * trial.effect), "influence", "ranks", options=options)


def inputs(trial):
    options = {"ridge.penalty": 0.1 * trial.effect}
    return trial.rejects(
        trial.table(years=10), "revision_source", "inputs", forecasters="ridge", options=options, **TRAINED
    )


def refitting(trial):
    """Least squares on all the past makes good use of new rows. On the last year alone, it chases noise."""
    table, window = trial.table(years=50, firms=40), "6m" if trial.effect else "expanding"
    return trial.rejects(
        table,
        "revision_source",
        "refitting",
        forecasters="ols",
        window=window,
        window_by="known_at",
        **TRAINED | {"min_train": 30},
    )


def real_time(trial):
    return trial.rejects(trial.table(penalty=0.4 * trial.effect), "real_time", "gain", "correction helps")


def frontier(trial):
    """The forecaster shrinks a noisy signal by just the right amount, or else overreacts by a quarter."""
    table = trial.table(noise=0.25, years=10)
    table["analyst"] *= 1 + 0.25 * trial.effect
    return trial.rejects(table, "frontier", "distance", options={"frontier.values": [0, 0.03, 0.1, 0.3, 1]}, **TRAINED)


def trend(trial):
    swept = {"forecasters": {"model": Jittered(shrinks=0.05 * trial.effect)}, "sweep": {"model.level": [0, 1, 2, 3]}}
    return trial.rejects(trial.table(years=10), "trend", "rank", options={"trend.draws": 199}, **swept, **TRAINED)


def wild_entity(trial):
    table = trial.table(firms=8, years=40, penalty=0.3 * trial.effect)
    return trial.rejects(table, "cg", "revision", options={"cg.cluster": "wild_entity"})


def wild_time(trial):
    return trial.rejects(trial.table(penalty=0.1 * trial.effect), "cg", "revision", options={"cg.cluster": "wild_time"})


CASES = [loss, confidence_set, encompassing, averages, real_effects, ranks, inputs, refitting, real_time, frontier]
CASES += [clark_west, clark_west_series, trend, wild_entity, wild_time]


def main(panels: int, names: list[str]) -> None:
    print("case", *DESIGNS, sep=" | ")
    for case in [case for case in CASES if case.__name__ in names or not names]:
        rates = []
        for design in DESIGNS.values():
            found = pd.Series(joblib.Parallel(-1)(joblib.delayed(case)(Trial(*design, seed)) for seed in range(panels)))
            untested = f" ({100 * found.isna().mean():.0f}% untested)" * bool(found.isna().any())
            rates.append(f"{100 * found.eq(True).mean():.1f}{untested}")
        print(case.__name__, *rates, sep=" | ", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400, sys.argv[2:])
