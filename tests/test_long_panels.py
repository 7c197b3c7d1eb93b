"""The methods that scale to thousands of periods, against dense matrices on small, untidy samples."""

import gc
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import pytest

import fbrun
from fbrun.regression import forward_effects, structure, two_way
from fbrun.regression.fit import Design, least_squares
from fbrun.regression.forward import forward_iv
from fbrun.regression.overlap import bartlett, overlap_correction
from fbrun.regression.series import persistent_mean

# From each row's entity, its origin and a random whole number, to its target's period.
TARGETS = {
    "one origin a target": lambda entity, origin, noise: origin,
    "several origins a target": lambda entity, origin, noise: origin // 3,
    "neighbours out of order": lambda entity, origin, noise: origin + noise % 2,
    "no order": lambda entity, origin, noise: noise,
    "islands": lambda entity, origin, noise: 3 * origin + entity % 3,
}


def untidy_rows(seed, count, targets="one origin a target", entities=12, origins=25):
    """With gaps and repeats. Where rows are few, some periods hold only entities' last rows."""
    random = np.random.default_rng(seed)
    entity, origin, noise = (random.integers(limit, size=count) for limit in (entities, origins, origins))
    rows = pd.DataFrame({"entity": entity, "author": -1, "origin": origin})
    rows["time"] = TARGETS[targets](entity, origin, noise)
    return rows.assign(x=random.normal(size=count), actual=random.normal(size=count))


def design_of(rows):
    layout = structure.layout_of(rows, grouped=False, kept=np.ones(len(rows), bool))
    return Design(rows[["x", "actual"]].to_numpy().T.copy(), layout)


def dummies(labels):
    return pd.get_dummies(labels).to_numpy(float)


def periods_with_gaps(count):
    return np.cumsum(np.random.default_rng(count).choice([1, 1, 1, 3, 12], count))


def bartlett_weights(periods, lags):
    return np.maximum(1 - np.abs(periods[:, None] - periods) / (lags + 1), 0)


@pytest.mark.parametrize("targets", TARGETS)
@pytest.mark.parametrize("count", [70, 300])
@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("seed", range(3))
def test_forward_deviations_match_the_pseudo_inverse_of_the_dummies(targets, count, layers, seed):
    rows = untidy_rows(seed, count * layers, targets).assign(layer=lambda rows: rows.index % layers)
    unit, origin = (rows.entity * layers + rows.layer).to_numpy(), rows.origin.to_numpy()
    is_later = (unit[:, None] == unit) & (origin[:, None] < origin)
    used = is_later.any(axis=1)
    deviations = np.eye(len(rows))[used] - is_later[used] / is_later[used].sum(axis=1, keepdims=True)
    levels = dummies(rows.time * layers + rows.layer)[:, :-layers]
    moved = deviations @ levels
    net = np.eye(used.sum()) - moved @ np.linalg.pinv(levels[used].T @ moved, rcond=1e-10) @ levels[used].T
    y, x, instrument = net @ deviations @ rows.actual, net @ deviations @ rows.x, rows.x[used].to_numpy() @ net
    slope = instrument @ y / (instrument @ x)

    fit = forward_iv(design_of(rows), time_effects=True)
    np.testing.assert_allclose(fit.coefficients, slope, rtol=1e-8)
    np.testing.assert_allclose(fit.residuals, y - slope * x, atol=1e-8)
    np.testing.assert_allclose(fit.basis[0], instrument / np.linalg.norm(instrument), atol=1e-9)


def test_forward_deviations_state_their_limit_on_periods_out_of_order(monkeypatch):
    monkeypatch.setattr(forward_effects, "_WIDEST_BLOCK", 10)
    forward_iv(design_of(untidy_rows(0, 301, "several origins a target", origins=90)), time_effects=True)
    with pytest.raises(fbrun.NotApplicable, match="a run of 25 periods, and forward deviations allow up to 10"):
        forward_iv(design_of(untidy_rows(0, 301, "no order")), time_effects=True)


@pytest.mark.parametrize("targets", ["one origin a target", "islands"])
@pytest.mark.parametrize("count", [150, 1500])
@pytest.mark.parametrize("most_factored", [0, 500])
def test_two_way_effects_match_dummies_whether_factored_or_iterated(targets, count, most_factored, monkeypatch):
    monkeypatch.setattr(two_way, "_MOST_FACTORED", most_factored)
    rows = untidy_rows(0, count, targets, entities=60, origins=50).astype({"entity": "category"})
    effects = fbrun.TwoWayEffects.of(rows)
    both = np.hstack([dummies(rows.entity), dummies(rows.time)])
    values = np.array([rows.x, rows.time**2, np.zeros(count)])
    expected = values - values @ both @ np.linalg.pinv(both, rcond=1e-10)
    np.testing.assert_allclose(effects.demeaned(values), expected, atol=1e-8)
    assert effects.parameters == np.linalg.matrix_rank(both)


def test_effects_are_removed_along_a_long_chain_of_brief_entities():
    entity = np.repeat(np.arange(2000), 3)
    rows = pd.DataFrame({"entity": pd.Categorical(entity), "time": entity + np.tile([0, 1, 2], 2000)})
    only_effects = np.sin(entity) + rows.time.to_numpy() / 2000
    np.testing.assert_allclose(fbrun.TwoWayEffects.of(rows).demeaned(only_effects[None]), 0, atol=1e-10)


@pytest.mark.parametrize("count", [2, 7, 300])
@pytest.mark.parametrize("lags", [0, 0.3, 1, 2.5, 29, 1000])
def test_bartlett_sums_match_the_matrix_of_weights(count, lags):
    periods = periods_with_gaps(count)
    scores = np.random.default_rng(0).normal(size=(count, 3))
    expected = scores.T @ bartlett_weights(periods, lags) @ scores
    np.testing.assert_allclose(bartlett(scores, periods, lags), expected, rtol=1e-9)


@pytest.mark.parametrize("count", [2, 7, 300])
@pytest.mark.parametrize("overlap", [0.3, 1, 2.5, 29, 1000])
def test_the_overlap_correction_matches_the_dense_traces(count, overlap):
    periods = periods_with_gaps(count)
    weights, centre = bartlett_weights(periods, overlap), np.eye(count) - 1 / count
    form = np.linalg.matrix_power(centre @ weights @ centre, 2)
    inflation = weights.sum() / np.trace(form) * (count - 1) / count
    df_share = np.trace(form) ** 2 / np.trace(form @ form) / (count - 1)
    np.testing.assert_allclose(overlap_correction(periods, overlap), [inflation, df_share], rtol=1e-9)


def test_a_persistent_mean_matches_the_matrix_of_correlations():
    periods = periods_with_gaps(80)
    values = np.random.default_rng(0).normal(size=80)
    waves = np.cos(np.pi * np.outer([1, 2, 3], np.arange(80) + 0.5) / 80)
    correlations = 0.9 ** np.abs(periods[:, None] - periods)
    variance = np.mean(correlations.mean() / np.diag(waves @ correlations @ waves.T) * (waves @ values) ** 2)
    assert persistent_mean(pd.Series(values, periods)).std_error == pytest.approx(np.sqrt(variance), rel=1e-10)


def test_a_mean_over_time_does_not_depend_on_the_order_of_the_periods():
    values = pd.Series(np.random.default_rng(0).normal(size=300), periods_with_gaps(300))
    shuffled = values.sample(frac=1, random_state=0)
    assert fbrun.mean_over_time(shuffled, 4).std_error == fbrun.mean_over_time(values, 4).std_error


def test_fama_macbeth_averages_each_periods_slope():
    rows = untidy_rows(0, 400)
    slopes = pd.Series({time: np.polyfit(part.x, part.actual, 1)[0] for time, part in rows.groupby("time")})
    table = fbrun.regress(rows, "actual", "x", entity="entity", time="time", cluster="fama_macbeth")
    np.testing.assert_allclose(
        table.loc[("pooled", "x"), ["estimate", "std_error"]].tolist(), [slopes.mean(), slopes.sem()]
    )


def estimates_of(rows, horizon):
    return fbrun.Estimation().estimate(fbrun.Regression(rows, rows.actual, {"x": rows.x}), horizon)


def test_large_layouts_are_not_hoarded_and_give_the_same_numbers(monkeypatch):
    rows = untidy_rows(0, 400)
    expected = estimates_of(rows, 3)
    monkeypatch.setattr(structure, "_MANY_ROWS", 100)
    estimates_of(rows.iloc[1:], 3)
    assert repr(estimates_of(rows, 3)) == repr(expected)
    (layout,) = structure._recent.values()
    assert not layout._cache


def test_a_layout_is_freed_without_the_garbage_collector():
    design = design_of(untidy_rows(0, 400)).take(np.arange(399))
    layout = weakref.ref(design.layout)
    gc.disable()
    try:
        least_squares(design, ("entity", "time"))
        forward_iv(design, time_effects=True)
        del design
        assert layout() is None
    finally:
        gc.enable()


def test_no_spec_forms_a_matrix_of_all_periods():
    periods = 6000
    rows = untidy_rows(0, 6 * periods, entities=8, origins=periods)
    tracemalloc.start()
    try:
        results = estimates_of(rows, 30)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert all(result.std_error > 0 for result in results)
    assert peak < 8 * periods**2 / 4
