"""The regression code against dummy variables, brute force, statsmodels and published values."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import fbrun
from fbrun.regression import fixest
from fbrun.regression import structure as layout
from support import clustered_ols, real_data


def messy_panel(seed, firms=45, years=9):
    """Unbalanced, with gaps, firms seen once, a year seen once, and a chain of singletons."""
    random = np.random.default_rng(seed)
    firm, year = np.indices((firms, years)).reshape(2, -1)
    frame = pd.DataFrame({"firm": firm, "year": 2000 + year})
    frame = frame[(random.random(len(frame)) < 0.7) & (frame.year != 2004) & ((frame.firm > 4) | (frame.year == 2001))]
    frame = pd.concat([frame, pd.DataFrame({"firm": [900, 900, 901], "year": [2002, 2020, 2003]})], ignore_index=True)
    size = random.lognormal(0, 0.7, 1000)[frame.firm]
    frame["x"] = size * random.normal(size=len(frame))
    frame["z"] = random.normal(size=len(frame)) + 0.3 * frame.x
    frame["y"] = 0.4 * frame.x + size * random.normal(size=len(frame)) + frame.year % 3 + frame.firm % 5
    return frame


def without_singletons(frame, effects):
    while effects:
        alone = np.any([frame.groupby(name).y.transform("size") == 1 for name in effects], axis=0)
        if not alone.any():
            break
        frame = frame[~alone]
    return frame


def dummies(frame, regressors, effects):
    columns = [pd.get_dummies(frame[name], prefix=name, drop_first=True, dtype=float) for name in effects]
    return pd.concat([frame[regressors], *columns], axis=1).assign(constant=1.0)


def slopes(frame, regressors, effects):
    return np.linalg.lstsq(dummies(frame, regressors, effects), frame.y, rcond=None)[0][: len(regressors)]


def regress(frame, regressors=("x", "z"), **options):
    return fbrun.regress(frame, "y", regressors, entity="firm", time="year", **options)


@pytest.mark.parametrize("seed", range(3))
def test_within_equals_dummy_variables_with_reghdfes_degrees_of_freedom(seed):
    frame = messy_panel(seed)
    kept = without_singletons(frame, ["firm", "year"])
    plain = sm.OLS(kept.y, dummies(kept, ["x", "z"], ["firm", "year"]))
    fit = plain.fit(cov_type="cluster", cov_kwds={"groups": kept.firm, "use_correction": False})
    n, firms, parameters = len(kept), kept.firm.nunique(), 2 + kept.year.nunique()  # firm effects are nested
    errors = fit.bse[["x", "z"]] * np.sqrt(firms / (firms - 1) * (n - 1) / (n - parameters))

    ours = regress(frame).loc["within"]
    assert n < len(frame) - 3
    assert list(ours.n) == [n, n] and list(ours.n_clusters) == [firms, firms]
    assert f"Dropped {len(frame) - n} singletons" in ours.note["x"]
    np.testing.assert_allclose(ours.estimate, fit.params[["x", "z"]], rtol=1e-8)
    np.testing.assert_allclose(ours.std_error, errors, rtol=1e-8)
    np.testing.assert_allclose(ours.p_value, 2 * stats.t.sf(abs(fit.params[["x", "z"]] / errors), firms - 1), rtol=1e-6)
    np.testing.assert_allclose(ours.adj_r2, fit.rsquared_adj, rtol=1e-8)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("spec, effects", [("time", ["year"]), ("pooled", [])])
@pytest.mark.parametrize("controls, copies", [(0, 1), (7, 1), (11, 2)])
def test_jackknife_rule_equals_refitting_without_each_cluster(seed, spec, effects, controls, copies):
    """With many controls, some firms have fewer rows than regressors and some more. Copies share a firm and year."""
    frame = pd.concat([messy_panel(seed + 10 * copy) for copy in range(copies)], ignore_index=True)
    noise = pd.DataFrame(np.random.default_rng(seed).normal(size=(len(frame), controls))).add_prefix("w")
    frame, regressors = frame.join(noise), ["x", "z", *noise]
    kept = without_singletons(frame, effects)
    slope = slopes(kept, regressors, effects)[0]
    own_variation = sm.OLS(kept.x, dummies(kept, regressors[1:], effects)).fit().resid ** 2
    candidates = []
    for dimension in ("firm", "year"):
        clusters = kept[dimension].unique()
        refits = np.array([slopes(kept[kept[dimension] != each], regressors, effects)[0] for each in clusters])
        error = np.sqrt((len(clusters) - 1) / len(clusters) * np.sum((refits - slope) ** 2))
        effective = 1 / np.sum((own_variation.groupby(kept[dimension]).sum() / own_variation.sum()) ** 2)
        p_value, reach = 2 * stats.t.sf(abs(slope) / error, effective - 1), error * stats.t.ppf(0.975, effective - 1)
        candidates.append((p_value, error, len(clusters), effective, reach))

    ours = regress(frame, regressors, specs=[spec]).loc[spec, "x"]
    assert ours.n == len(kept)
    assert ours.estimate == pytest.approx(slope, rel=1e-9)
    assert (ours.p_value, ours.std_error, ours.n_clusters) == pytest.approx(max(candidates)[:3], rel=1e-7)
    assert (ours.effective_entities, ours.effective_periods) == pytest.approx([each[3] for each in candidates])
    assert ours.conf_high - slope == pytest.approx(max(each[4] for each in candidates), rel=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_forward_equals_two_stage_least_squares_on_explicit_dummies(seed):
    frame = messy_panel(seed).query("year < 2020").sort_values(["firm", "year"], ignore_index=True)
    years = pd.get_dummies(frame.year, dtype=float).iloc[:, :-1]
    levels = np.column_stack([frame.y, frame.x, frame.z, years])
    later = [(frame.firm == row.firm) & (frame.year > row.year) for row in frame.itertuples()]
    kept = [i for i, mask in enumerate(later) if mask.any()]
    moved = np.array([levels[i] - levels[later[i]].mean(axis=0) for i in kept])
    y, X, Z = moved[:, 0], moved[:, 1:], levels[kept, 1:]
    bread = np.linalg.inv(Z.T @ X)
    coefficients = bread @ Z.T @ y
    scores = pd.DataFrame(Z * (y - X @ coefficients)[:, None]).groupby(frame.firm[kept].to_numpy()).sum().to_numpy()
    n, firms = len(kept), len(scores)
    errors = np.sqrt(np.diag(bread @ scores.T @ scores @ bread.T) * firms / (firms - 1) * (n - 1) / (n - 2))

    ours = regress(frame, cluster="entity").loc["forward"]
    assert list(ours.n) == [n, n]
    np.testing.assert_allclose(ours.estimate, coefficients[:2], rtol=1e-8)
    np.testing.assert_allclose(ours.std_error, errors[:2], rtol=1e-8)


def test_forward_is_not_identified_for_a_random_walk():
    frame = messy_panel(0)
    frame["x"] = 20 * (frame.firm % 7) + frame.groupby("firm").z.cumsum()
    ours = regress(frame, ["x"]).loc["forward", "x"]
    assert ours.status == "not_applicable" and "Not identified" in ours.note and np.isnan(ours.estimate)


@pytest.mark.parametrize("cluster, groups", [("entity", "firm"), ("time", "year"), ("none", None)])
def test_standard_covariances_equal_statsmodels(cluster, groups):
    frame = messy_panel(1)
    how = {"cov_type": "cluster", "cov_kwds": {"groups": frame[groups]}} if groups else {"cov_type": "HC1"}
    fit = sm.OLS(frame.y, dummies(frame, ["x", "z"], [])).fit(**how)
    np.testing.assert_allclose(regress(frame, cluster=cluster).loc["pooled"].std_error, fit.bse[:2], rtol=1e-8)


def test_time_effects_count_toward_the_small_sample_factor():
    kept = without_singletons(messy_panel(2), ["year"])
    fit = sm.OLS(kept.y, dummies(kept, ["x", "z"], ["year"])).fit(cov_type="cluster", cov_kwds={"groups": kept.firm})
    np.testing.assert_allclose(regress(kept, cluster="entity").loc["time"].std_error, fit.bse[:2], rtol=1e-8)


def test_driscoll_kraay_equals_statsmodels():
    frame = messy_panel(1).query("year < 2020").replace({"year": {2008: 2004}})
    how = {"time": frame.year.to_numpy() - 2000, "maxlags": 2, "use_correction": "cluster"}
    fit = sm.OLS(frame.y, dummies(frame, ["x", "z"], [])).fit(cov_type="hac-groupsum", cov_kwds=how)
    ours = regress(frame, cluster="driscoll_kraay", lags=2).loc["pooled"]
    np.testing.assert_allclose(ours.std_error, fit.bse[:2], rtol=1e-8)


def test_newey_west_counts_lags_on_the_calendar():
    random = np.random.default_rng(0)
    full = pd.DataFrame({"firm": 1, "year": range(90), "x": random.normal(size=90).cumsum(), "constant": 1.0})
    full["y"] = np.convolve(random.normal(size=92), np.ones(3), "valid")
    gap = full.year.isin([10, 11, 40, 41, 42, 70])
    zeroed = full.mul(~gap, axis=0)  # a row of zeros adds nothing, but holds its place
    fit = sm.OLS(zeroed.y, zeroed[["x", "constant"]]).fit(cov_type="HAC", cov_kwds={"maxlags": 3})

    table = regress(full[~gap], ["x"])
    ours = table.loc["pooled", "x"]
    assert ours.headline and ours.inference == "Newey-West, 3 lags"
    assert ours.std_error == pytest.approx(fit.bse["x"] * np.sqrt(84 / 82))
    assert set(table.status[~table.headline]) == {"not_applicable"}


def test_two_way_clustering_never_gives_a_negative_variance():
    tables = [regress(messy_panel(seed, firms=10, years=4), cluster="entity+time") for seed in range(12)]
    repaired = pd.concat(tables).query("note.str.contains('eigenvalues')")
    assert len(repaired) and (repaired.std_error > 0).all()


@pytest.mark.parametrize(
    "cluster, slope, error",
    [("entity", 1.0348, 0.050596), ("time", 1.0348, 0.033389), ("entity+time", 1.0348, 0.053558),
     ("fama_macbeth", 1.035586, 0.033342)],
)  # fmt: skip
def test_petersens_values(cluster, slope, error):
    frame = pd.read_csv(real_data("standard-errors/petersen.txt"), sep=r"\s+", names=["firm", "year", "x", "y"])
    ours = regress(frame, ["x"], cluster=cluster).loc["pooled", "x"]
    assert ours.estimate == pytest.approx(slope, abs=5e-5)
    assert ours.std_error == pytest.approx(error, abs=1e-6)


def test_units_change_no_statistic():
    frame = messy_panel(0)
    rescaled = frame.assign(y=frame.y * 1e11, x=frame.x * 1e-9, z=frame.z * 1e12)
    np.testing.assert_allclose(regress(rescaled).statistic, regress(frame).statistic, rtol=1e-7)


def test_a_collinear_regressor_is_named_and_missing_values_are_counted():
    frame = messy_panel(0).assign(twice=lambda rows: 2 * rows.x, trend=lambda rows: rows.year * 1.5)
    frame.loc[frame.index[20:23], "x"] = np.nan
    ours = regress(frame, ["x", "twice", "trend"]).loc["time"]
    assert list(ours.status) == ["ok", "not_applicable", "not_applicable"]
    assert ours.estimate["x"] == pytest.approx(slopes(frame.dropna(), ["x"], ["year"])[0])
    assert "Dropped 3 rows with a missing value" in ours.note["x"]


def test_one_period_gives_a_slope_but_no_verdict():
    frame = messy_panel(0).query("year == 2001")
    ours = regress(frame, ["x"]).loc["time", "x"]
    assert ours.estimate == pytest.approx(np.polyfit(frame.x, frame.y, 1)[0])
    assert np.isnan(ours.p_value) and "rests on one period" in ours.note


def test_trimmed_slope_drops_the_rows_that_move_it_most():
    frame = without_singletons(messy_panel(3, firms=220), ["year"])
    fit = sm.OLS(frame.y, dummies(frame, ["x"], ["year"])).fit()
    most = np.argsort(-np.abs(fit.get_influence().dfbeta[:, 0]))[:2]
    assert 1000 < len(frame) <= 2000
    expected = slopes(frame.drop(frame.index[most]), ["x"], ["year"])[0]
    assert regress(frame, ["x"]).loc["time", "x"].trimmed_estimate == pytest.approx(expected)


@pytest.mark.parametrize("spec, effects", [("within", "firm + year"), ("time", "year")])
@pytest.mark.parametrize("cluster, column", [("entity", "firm"), ("time", "year")])
@pytest.mark.parametrize("shape", ["dense", "chain", "islands"])
def test_one_way_clusters_equal_a_regression_on_dummies(shape, cluster, column, spec, effects):
    frame = messy_panel(1, firms=200)
    frame["year"] += {"dense": 0, "chain": frame.firm, "islands": 30 * (frame.firm % 3)}[shape]
    expected = clustered_ols(frame, ["x", "z"], effects.split(" + "), column)
    ours = regress(frame, cluster=cluster).loc[spec]
    np.testing.assert_allclose(ours[list(expected)].astype(float), expected, 1e-5)


def test_the_jackknife_and_forward_allow_several_rows_in_a_period():
    frame = pd.concat([messy_panel(0), messy_panel(1)], ignore_index=True).query("year < 2020")
    slope, firms = slopes(frame, ["x", "z"], ["year"])[0], frame.firm.unique()
    refits = np.array([slopes(frame[frame.firm != each], ["x", "z"], ["year"])[0] for each in firms])
    by_year = np.array([slopes(frame[frame.year != each], ["x", "z"], ["year"])[0] for each in frame.year.unique()])
    errors = [np.sqrt((len(each) - 1) * np.mean((each - slope) ** 2)) for each in (refits, by_year)]
    table = regress(frame)
    assert table.std_error["time", "x"] == pytest.approx(errors["period" in table.inference["time", "x"]])

    levels = pd.concat([frame[["y", "x", "z"]], pd.get_dummies(frame.year, dtype=float).iloc[:, :-1]], axis=1)
    later = [levels[(frame.firm == row.firm) & (frame.year > row.year)].mean() for row in frame.itertuples()]
    moved = (levels - np.array(later)).dropna()
    Z = levels.loc[moved.index].iloc[:, 1:]
    expected = np.linalg.solve(Z.T @ moved.iloc[:, 1:], Z.T @ moved.y)[:2]
    np.testing.assert_allclose(table.estimate["forward"], expected, rtol=1e-8)


def test_a_regression_does_not_depend_on_those_before_it():
    frame = messy_panel(0)
    others = [frame.assign(x=frame.z**2), frame.assign(firm=frame.firm // 2), frame.assign(x=frame.x.mask(frame.z > 1))]
    alone = []
    for other in others:
        layout._recent.clear()
        alone.append(regress(other))
    for other, expected in zip(others, alone, strict=True):
        regress(frame)
        pd.testing.assert_frame_equal(regress(other), expected, check_exact=True)


def test_one_regressor_needs_no_list_and_the_index_does_not_matter():
    frame = messy_panel(0).assign(xz=lambda rows: rows.x * rows.z)
    pd.testing.assert_frame_equal(regress(frame.set_axis([0] * len(frame)), "xz"), regress(frame, ["xz"]))


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda frame: frame.drop(columns="z"), "no column 'z'"),
        (lambda frame: frame.assign(x="big"), "column 'x': 'big' is not a number"),
        (lambda frame: frame.assign(year=frame.year + 0.25), "whole period number"),
        (lambda frame: frame.assign(firm=None), "needs an entity"),
        (lambda frame: frame.head(0), "nothing to estimate"),
    ],
)
def test_regress_names_what_is_wrong(change, message):
    with pytest.raises(fbrun.InputError, match=message):
        regress(change(messy_panel(0)))


def test_the_covariance_from_pyfixest_is_whole_with_variances_of_every_size():
    random = np.random.default_rng(0)
    group = np.arange(300) % 3
    x = random.normal(size=300) + 1
    X = np.column_stack([np.where(group == number, values, 0) for values in (1.0, x) for number in range(3)])
    y = random.normal(size=300) * np.array([0, 1e-6, 1e6])[group]  # the first group's variances are 0
    matrix = fixest.covariance(y, X.T, effects=[], clusters={}, as_reghdfe=False)
    np.testing.assert_allclose(matrix[[0, 3]], 0, atol=1e-50)
    for number in (1, 2):
        columns = [number, number + 3]
        alone = sm.OLS(y[group == number], X[group == number][:, columns]).fit(cov_type="HC0")
        np.testing.assert_allclose(matrix[np.ix_(columns, columns)], alone.cov_params() * 300 / 294, rtol=1e-10)


def test_weighted_two_way_effects_equal_weighted_dummy_regressions():
    frame = messy_panel(0).query("firm < 900")
    effects = fbrun.TwoWayEffects.of(frame.assign(entity=frame.firm.astype("category"), time=frame.year))
    weights = np.random.default_rng(0).integers(1, 4, size=(2, len(effects.entity))).astype(float)
    y = frame.y.to_numpy()
    fitted = effects.entity_effects(y, weights)[:, effects.entity.codes]
    fitted += effects.time_effects(y, weights)[:, effects.period.codes]
    dummies = pd.get_dummies(frame[["firm", "year"]].astype(str), drop_first=True, dtype=float).assign(constant=1.0)
    for ours, of_firms in zip(fitted, weights, strict=True):
        expected = sm.WLS(y, dummies, of_firms[effects.entity.codes]).fit().fittedvalues
        np.testing.assert_allclose(ours, expected, atol=1e-7)
