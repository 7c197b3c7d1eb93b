"""The boosting kernel against scikit-learn's exact boosting, on the same codes."""

import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor

import fbrun
from fbrun_forecasters import boosted_trees
from fbrun_forecasters.bins import BINS, coded
from fbrun_forecasters.boosted_trees import BoostedTrees
from support import HISTORY, history


def sample(rows=1500, seed=0):
    """Eleven predictors, which fill more than a block: heavy tails, ties, a dummy, a constant and a repeat."""
    random = np.random.default_rng(seed)
    X = random.standard_t(3, (rows, 11))
    X[:, 1] = np.round(X[:, 1])
    X[:, 2] = X[:, 2] > 1
    X[:, 3] = 7
    X[:, 9] = X[:, 0]
    y = np.abs(X[:, 0]) + X[:, 1] * X[:, 2] + np.tanh(X[:, 10]) + random.standard_t(5, rows)
    return coded(X, X[:1])[0], y


def both(codes, y, new, trees=40, rate=0.1, depth=3, leaf=5):
    exact = GradientBoostingRegressor(n_estimators=trees, learning_rate=rate, max_depth=depth, min_samples_leaf=leaf)
    ours = BoostedTrees(codes, np.ascontiguousarray(new)).forecasts(y, trees, rate, depth, leaf)
    return ours, exact.set_params(random_state=0).fit(codes.T, y).predict(new.T)


@pytest.mark.parametrize("depth", range(1, 9))
@pytest.mark.parametrize("outcomes", ["plain", "near 1e11", "one wild"])
def test_it_equals_exact_boosting(depth, outcomes):
    codes, y = sample(seed=depth)
    unit = 1e9 if outcomes == "near 1e11" else 1
    if outcomes == "near 1e11":
        y = 1e11 + unit * y
    if outcomes == "one wild":
        y[17] = 1e5
    # On the training rows, since two splits that divide those alike may divide new rows differently.
    ours, exact = both(codes, y, codes, depth=depth)
    np.testing.assert_allclose(ours, exact, rtol=0, atol=1e-8 * unit)


def test_a_high_level_costs_no_digit_of_the_variation():
    codes, y = sample()
    y = np.round(y * 1024) / 1024  # so that adding the level is exact
    plain, exact = both(codes, y, codes)
    raised = BoostedTrees(codes, codes).forecasts(y + 1e11, 40, 0.1, 3, 5)
    np.testing.assert_allclose(raised - 1e11, exact, rtol=0, atol=2 * np.spacing(1e11))
    np.testing.assert_allclose(plain, exact, rtol=0, atol=1e-8)


def test_new_rows_are_cut_midway_across_empty_bins():
    random = np.random.default_rng(0)
    codes = random.choice([0, 3, 10, 11, 40, 200, 255], (2, 4000)).astype(np.uint8)
    new = random.integers(BINS, size=(2, 3000), dtype=np.uint8)
    ours, exact = both(codes, np.sin(codes[0]) * np.cos(codes[1]) + random.normal(size=4000), new, leaf=30)
    np.testing.assert_allclose(ours, exact, rtol=0, atol=1e-8)


def test_residuals_that_outgrow_their_room_are_scaled_again(monkeypatch):
    stages, boost = [], boosted_trees._boost
    monkeypatch.setattr(boosted_trees, "_boost", lambda *arguments: stages.append(boost(*arguments)) or stages[-1])
    codes, y = sample()
    y[17] = 1e4
    ours, exact = both(codes, y, codes, trees=25, rate=1.9, depth=2, leaf=100)
    assert len(stages) > 1 and sum(stages) == 25
    np.testing.assert_allclose(ours, exact, rtol=0, atol=1e-8)


def test_two_million_rows_lose_nothing_that_matters():
    random = np.random.default_rng(0)
    codes = random.integers(2, size=(1, 2**21), dtype=np.uint8)
    y = codes[0] + random.normal(size=2**21)
    means = np.bincount(codes[0], y) / np.bincount(codes[0])
    ours = BoostedTrees(codes, np.array([[0, 1]], np.uint8)).forecasts(y, 10, 0.2, 2, 5)
    np.testing.assert_allclose(ours, means + 0.8**10 * (y.mean() - means), atol=1e-5)


@pytest.mark.parametrize("predictors, leaf, spread", [(11, 5, 0), (11, 10**12, 1), (0, 5, 1)])
def test_with_nothing_to_split_it_gives_the_mean(predictors, leaf, spread):
    codes, y = sample()
    y = 3 + spread * y
    made = BoostedTrees(codes[:predictors], codes[:predictors]).forecasts(y, 10, 0.1, 3, leaf)
    np.testing.assert_allclose(made, y.mean(), rtol=1e-12)


def test_bins_keep_order_and_are_finest_in_the_tails():
    values = np.random.default_rng(0).lognormal(size=(50_000, 1))
    codes, new = coded(values, np.array([[-1.0], [1e9], values[5]]))
    counts = np.bincount(codes[0])
    assert (np.diff(codes[0, values[:, 0].argsort()].astype(int)) >= 0).all()
    assert len(counts) == BINS and counts[[0, -1]].max() <= 3 and 290 < counts.max() < 320
    assert list(new[0]) == [0, BINS - 1, codes[0, 5]]


@pytest.mark.parametrize("tied", [-2.0, 0.3, 2.0])
def test_many_tied_values_get_a_bin_to_themselves(tied):
    values = np.random.default_rng(0).normal(size=(9000, 1)).clip(-2, 2)
    values[:2000] = tied
    codes = coded(values, values)[0][0]
    assert np.array_equal(codes == codes[0], values[:, 0] == tied)


def test_few_distinct_values_each_get_a_bin():
    values = np.random.default_rng(0).permutation(np.repeat(np.arange(BINS), np.arange(BINS) % 7 + 1))[:, None]
    assert np.array_equal(coded(values**2.0, values**2.0)[1][0], values[:, 0])


def test_the_kernels_load_where_nothing_is_writable():
    """numba is told to look only in a folder that it is not given, as if the others were read-only."""
    script = (
        "import numpy as np; from fbrun_forecasters import boosted_trees, trees; "
        "print(boosted_trees._leaf_value((12 << 4) + 3, 4, 0.5), boosted_trees._leaf_value.stats.cache_path)"
    )
    environment = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split() == ["2", "None"]


def test_only_lgbm_needs_openmp_and_it_says_how_to_get_it(monkeypatch, tmp_path):
    (tmp_path / "lightgbm.py").write_text("raise OSError('Library not loaded: libomp.dylib')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    assert not fbrun.run(history(), options={"rf.n_estimators": 2}, **HISTORY).failures
    with pytest.raises(fbrun.InputError, match="brew install libomp"):
        fbrun.run(history(), forecasters="lgbm", **HISTORY)
