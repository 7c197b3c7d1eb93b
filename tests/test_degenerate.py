"""Tiny, constant and ragged samples get an answer or a reason, never a crash or a warning."""

import numpy as np
import pytest

import fbrun
from support import HISTORY, history

TESTS = ["cg", "levels", "mz", "orthogonality", "accuracy", "compare"]
CLUSTERS = ["auto", "entity", "time", "entity+time", "none", "driscoll_kraay", "fama_macbeth"]
FURTHER = ["encompassing", "influence", "revision_source", "real_time", "frontier"]
MORE_CLUSTERS = ["auto", "iid", "wild_entity", "wild_time"]


def awkward(seed):
    random = np.random.default_rng(seed)
    frame = history(random.choice([1, 2, 3, 5, 9]), random.choice([3, 4, 6, 12]), seed, holes=random.choice([0, 0.5]))
    oddities = [
        {},
        {"eps": 1.5},
        {"eps": frame.fyend.dt.year * 1.0},
        {"eps": (frame.eps > 2) * 1.0},
        {"eps": frame.eps.mask(random.random(len(frame)) < 0.3)},
        {"rd": 0.0, "signal": np.nan},
        {"error": frame.rd, "revision": frame.rd, "group": frame.rd, "origin": frame.rd, "a + b": frame.rd},
    ]
    return frame.assign(**oddities[random.integers(len(oddities))])


@pytest.mark.parametrize("seed", [*range(14), 130])
def test_awkward_samples(seed):
    options = {f"{test}.cluster": CLUSTERS[seed % len(CLUSTERS)] for test in TESTS}
    options |= {"by.column": "industry", "rf.n_estimators": 2, "gbm.n_estimators": 2, "average.of": "rf,gbm,ols"}
    grid = {
        "forecasters": ["ridge", "random_walk", "average"],
        "tests": TESTS,
        "splits": ["full", "rd", "period", "by"],
    }
    check(seed, options, grid)


@pytest.mark.parametrize("seed", range(8))
def test_awkward_samples_in_the_further_tests(seed):
    options = {f"{test}.cluster": MORE_CLUSTERS[seed % len(MORE_CLUSTERS)] for test in FURTHER}
    options |= {"real_effects.of": "rd", "real_effects.draws": 50, "trend.draws": 50, "real_time.min_rows": 10}
    grid = {
        "forecasters": ["ridge", "random_walk"],
        "tests": [*FURTHER, "real_effects", "trend", "averages", "summary", "fluctuation"],
        "splits": ["full", "period"],
        "sweep": {"ridge.alpha": [1, 10]},
        "export_sample": True,
    }
    check(seed, options | {"frontier.values": "0,1", "influence.entities": 2, "influence.rows": 1}, grid)


def check(seed, options, grid):
    try:
        results = fbrun.run(awkward(seed), options=options, min_train=2, horizons=1 + seed % 2, **grid, **HISTORY)
    except fbrun.InputError as refusal:
        assert "Nothing could be estimated" in str(refusal) or "--frequency" in str(refusal)
        return
    assert results.failures == []
    rows = results.estimates
    assert (rows.note[rows.status != "ok"] != "").all()
    estimated = rows[rows.status == "ok"]
    assert np.isfinite(estimated.estimate.fillna(estimated.statistic)).all()
    assert (estimated.p_value.dropna().between(0, 1)).all() and estimated.p_value[estimated.verdict != ""].notna().all()
    assert "Outcome: " in repr(results) and results.report.exhibits[-1].panels
    if seed % 8 == 0:
        results.save("out")
