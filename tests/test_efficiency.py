"""Each built-in test and split, end to end, against statsmodels on the saved forecasts."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fbrun
from fbrun_sources import Simulated
from support import HISTORY, TABLE, errors_and_revisions, history, lost, one

CLUSTERED = {f"{test}.cluster": "entity" for test in ("cg", "levels", "mz", "orthogonality", "compare")}


@pytest.fixture(scope="module")
def firms():
    return history(firms=80, years=12, holes=0.1)


def run(firms, tests, forecasters="ridge", options=None, **settings):
    return fbrun.run(
        firms, forecasters=forecasters, tests=tests, options=CLUSTERED | (options or {}), **HISTORY, **settings
    )


def ols(formula, rows):
    return smf.ols(formula, rows).fit(cov_type="cluster", cov_kwds={"groups": pd.factorize(rows.entity)[0]}, use_t=True)


def assert_matches(row, fit, term):
    assert (row.estimate, row.std_error, row.n) == pytest.approx((fit.params[term], fit.bse[term], fit.nobs), rel=1e-7)


def with_columns(rows, firms, horizon=1):
    """Add what the file held at each origin."""
    source = firms.assign(entity=firms.firm, target=firms.fyend + pd.DateOffset(years=horizon))
    return rows.merge(source.drop(columns=["firm", "fyend"]), on=["entity", "target"])


@pytest.mark.parametrize("horizon", [1, 2])
def test_cg(firms, horizon):
    results = run(firms, "cg", horizons=horizon)
    rows = errors_and_revisions(results.forecasts, horizon)
    assert set(results.forecasts.horizon) == {horizon, horizon + 1}
    assert_matches(one(results, spec="time"), ols("error ~ revision + C(year)", rows), "revision")
    assert_matches(one(results, spec="pooled"), ols("error ~ revision", rows), "revision")
    assert list(results.estimates.spec) == ["weighted", "time", "within", "forward", "pooled"]
    assert (
        list(results.estimates.verdict != "") == list(results.estimates.headline) == [True, False, False, False, False]
    )


def test_levels_uses_the_papers_signals_or_else_the_last_outcome(firms):
    results = run(firms, "levels")
    rows = with_columns(results.forecasts.dropna(), firms).eval("error = actual - forecast")
    assert_matches(one(results, term="last_outcome", spec="time"), ols("error ~ eps + C(target.dt.year)", rows), "eps")
    mapped = run(firms, "levels", columns={"investment": "rd"})
    assert_matches(one(mapped, term="investment", spec="time"), ols("error ~ rd + C(target.dt.year)", rows), "rd")


def test_mz_rests_on_the_joint_test(firms):
    results = run(firms, "mz")
    fit = ols("actual ~ forecast", results.forecasts.dropna())
    joint, pooled = fit.f_test("Intercept = 0, forecast = 1"), one(results, term="joint", spec="pooled")
    assert list(results.estimates.query("verdict != ''").term) == ["joint"]
    assert (pooled.statistic, pooled.p_value) == pytest.approx((joint.fvalue, joint.pvalue))
    assert_matches(one(results, term="intercept", spec="pooled"), fit, "Intercept")
    assert one(results, term="forecast", spec="pooled").p_value == pytest.approx(fit.t_test("forecast = 1").pvalue)
    assert set(results.estimates.query("spec not in ('weighted', 'pooled')").term) == {"forecast"}


def test_orthogonality_uses_only_errors_public_at_the_origin(firms):
    results = run(firms, "orthogonality", horizons=2)
    rows = errors_and_revisions(results.forecasts, 2).sort_values("origin")
    past = results.forecasts.query("horizon == 2").dropna().eval("last_error = actual - forecast")
    past = past.assign(origin=(past.target + pd.offsets.MonthEnd(3)).astype(rows.origin.dtype)).sort_values("origin")
    rows = pd.merge_asof(rows, past[["entity", "origin", "last_error"]], on="origin", by="entity").dropna()
    fit = ols("error ~ forecast + revision + last_error + C(year)", rows)
    assert_matches(one(results, term="last_error", spec="time"), fit, "last_error")
    joint = fit.f_test("forecast = 0, revision = 0, last_error = 0")
    assert one(results, term="joint", spec="time").p_value == pytest.approx(joint.pvalue)


def test_accuracy_overall_and_by_year(firms):
    results = run(firms, "accuracy")
    rows = with_columns(results.forecasts.dropna(), firms).eval("error = actual - forecast")
    wins = rows.error.abs() < (rows.actual - rows.eps).abs()
    expected = {"mse": rows.error**2, "mae": rows.error.abs(), "bias": rows.error, "win_rate": wins}
    for term, values in expected.items():
        assert one(results, term=term, spec="pooled").estimate == pytest.approx(values.mean())
        in_2008 = one(results, term=term, period="2008", headline=False)
        assert in_2008.estimate == pytest.approx(values[rows.target.dt.year == 2008].mean())
    assert one(results, term="win_rate").versus == "random_walk"
    assert np.isnan(one(results, term="mse").p_value)


def test_compare_is_the_difference_of_slopes_with_shared_clusters(firms):
    results = run(firms, ["compare", "cg"], ["ridge", "average"], {"average.of": "ridge,random_walk"})
    stacked = pd.concat(errors_and_revisions(rows) for _, rows in results.forecasts.groupby("forecaster"))
    stacked = stacked.assign(
        first=(stacked.forecaster == "ridge") * 1.0, cell=stacked.forecaster + stacked.year.astype(str)
    )
    difference = one(results, test="compare", term="revision", spec="time")
    assert (difference.forecaster, difference.versus) == ("ridge", "average")
    assert_matches(difference, ols("error ~ revision + revision:first + C(cell)", stacked), "revision:first")
    for spec in ("time", "within", "forward", "pooled"):
        ridge, average = (one(results, test="cg", spec=spec, forecaster=name).estimate for name in ("ridge", "average"))
        assert one(results, test="compare", spec=spec).estimate == pytest.approx(ridge - average)


def test_groups_come_from_one_regression_but_within_from_each_subsample(firms):
    firms = firms.assign(kind=np.where(firms.rd > 0.05, "b", "a"))
    results = run(firms, "cg", splits="by", options={"by.column": "kind"})
    rows = with_columns(errors_and_revisions(results.forecasts), firms)
    assert_matches(
        one(results, group="b - a", spec="time"), ols("error ~ revision * kind + C(year)", rows), "revision:kind[T.b]"
    )
    own = smf.ols("error ~ revision:kind + kind + C(year)", rows).fit().params["revision:kind[b]"]
    assert (one(results, group="b", spec="time").estimate, one(results, group="b", spec="time").n) == pytest.approx(
        (own, sum(rows.kind == "b"))
    )

    alone = {
        kind: fbrun.regress(same, "error", ["revision"], entity="entity", time="year").loc["within", "revision"]
        for kind, same in rows.groupby("kind")
    }
    columns = ["estimate", "std_error", "n"]
    assert list(one(results, group="b", spec="within")[columns]) == pytest.approx(list(alone["b"][columns]))
    difference = alone["b"].estimate - alone["a"].estimate
    assert one(results, group="b - a", spec="within").estimate == pytest.approx(difference)


def test_several_groups_get_a_test_of_equality(firms):
    results = run(firms, "cg", splits="by", options={"by.column": "industry"})
    fit = ols("error ~ revision * industry + C(year)", with_columns(errors_and_revisions(results.forecasts), firms))
    equal = fit.f_test("revision:industry[T.I1] = 0, revision:industry[T.I2] = 0")
    assert one(results, group="equal revision", term="joint", spec="time").p_value == pytest.approx(equal.pvalue)


def test_interaction_regression(firms):
    results = run(firms, "cg", splits="rd")
    fit = ols("error ~ revision * rd + C(year)", with_columns(errors_and_revisions(results.forecasts), firms))
    assert_matches(one(results, group="interaction", term="revision:rd", spec="time"), fit, "revision:rd")


class Labels(fbrun.EfficiencyTest):
    """Records the group of each row."""

    def run(self, sample):
        raise AssertionError("a split was expected")

    def run_groups(self, sample):
        self.groups = sample.rows.astype({"entity": str}).set_index(["entity", "origin"]).group
        yield fbrun.Estimate(estimate=0.0)


def labels(frame, split, options=None):
    recorder = Labels()
    results = fbrun.run(frame, forecasters="random_walk", tests=recorder, splits=split, options=options, **HISTORY)
    return recorder.groups, results


def test_breakpoints_use_only_values_public_at_the_origin(firms):
    groups, _ = labels(firms, "rd")
    public = firms.assign(origin=firms.fyend + pd.offsets.MonthEnd(3))
    for (entity, origin), group in groups.sample(60, random_state=0).items():
        pool = public[public.origin.between(origin - pd.DateOffset(years=1), origin)].groupby("firm").rd.last()
        assert group == ("high" if pool[entity] > pool.median() else "low")
    changed, _ = labels(firms.assign(rd=firms.rd.where(firms.fyend < "2006", 9.0)), "rd")
    early = groups.index.get_level_values("origin") < "2006"
    assert changed[early].equals(groups[early]) and not changed.equals(groups)


def test_missing_characteristics_are_counted_or_placed(firms):
    firms = firms.assign(rd=firms.rd.mask(firms.firm < "F010"))
    groups, results = labels(firms, "rd")
    blank = groups.index.get_level_values("entity") < "F010"
    assert groups[blank].isna().all() and lost(results, "in no group") == blank.sum()
    assert set(labels(firms, "rd", {"rd.missing": "high"})[0][blank]) == {"high"}
    assert set(labels(firms, "rd", {"rd.missing": "zero"})[0][blank]) == {"low"}


def test_whole_sample_averages_fix_each_firms_group_and_say_so(firms):
    groups, results = labels(firms, "rd", {"rd.basis": "whole_sample", "rd.cut": "mean"})
    assert groups.groupby("entity").nunique().max() == 1 and set(groups) == {"low", "high"}
    assert any("not known at the origins" in note for note in results.notes)


def test_quantiles_and_periods(firms):
    groups, _ = labels(firms, "by", {"by.column": "rd", "by.quantiles": 4})
    assert groups.value_counts(normalize=True, sort=False).to_dict() == pytest.approx(
        dict.fromkeys(["q1", "q2", "q3", "q4"], 0.25), abs=0.04
    )
    groups, _ = labels(firms, "period", {"period.at": "2008Q3,2004"})
    first_origins = groups.reset_index().groupby("group").origin.min().dt.strftime("%Y-%m").to_dict()
    assert first_origins == {"before 2004": "2000-09", "2004 to before 2008Q3": "2004-03", "from 2008Q3": "2008-09"}


def test_tech_2013_gives_the_difference_in_differences_for_authors_and_a_change_for_models():
    options = {"simulated.firms": 150, "cg.cluster": "entity"}
    results = fbrun.run(
        forecasters=["analysts", "ridge"], tests="cg", splits="tech_2013", options=options, common_rows=False
    )
    analysts = results.forecasts.query("forecaster == 'analysts'")
    rows = pd.concat(errors_and_revisions(same) for _, same in analysts.groupby("author"))
    rows = rows.assign(t=(rows.author == "technical") * 1.0, late=(rows.origin >= "2013") * 1.0)
    fit = ols("error ~ revision * t * late - late + C(year)", rows)
    assert_matches(one(results, group="difference-in-differences", spec="time"), fit, "revision:t:late")
    assert set(results.estimates.query("forecaster == 'ridge'").group) == {"before 2013", "from 2013", "change"}


def test_forecasters_share_rows_after_revisions_and_one_without_any_is_left_out():
    table, _ = Simulated(firms=40).load(fbrun.Inputs())
    table = table.query("author == 'technical'").assign(
        patchy=lambda rows: rows.analysts.mask((rows.horizon == 2) & (rows.origin < "2000")),
        short=lambda rows: rows.analysts.where(rows.horizon == 1),
    )
    settings = TABLE | {"given": ["analysts", "patchy", "short"], "tests": ["cg", "mz"]}
    common, own = fbrun.run(table, **settings), fbrun.run(table, common_rows=False, **settings)
    sizes = [one(results, test="cg", forecaster=name).n for results in (common, own) for name in ("analysts", "patchy")]
    assert sizes[0] == sizes[1] == sizes[3] < sizes[2]
    assert lost(common, "not common") == sizes[2] - sizes[0]
    assert "needs an earlier forecast" in one(common, test="cg", forecaster="short").note
    assert one(common, test="mz", forecaster="patchy", term="joint").n > sizes[2]


def test_scale_divides_by_the_value_at_the_older_origin(firms):
    results = run(firms, "cg", scale="rd")
    rows = with_columns(errors_and_revisions(results.forecasts), firms, horizon=2)
    rows = rows.assign(error=rows.error / rows.rd, revision=rows.revision / rows.rd)
    assert_matches(one(results, spec="time"), ols("error ~ revision + C(year)", rows), "revision")


def test_from_and_until_include_whole_periods(firms):
    results = run(firms, "cg", start=2005, until="2009Q1")
    rows = errors_and_revisions(results.forecasts).query("'2005-01-01' <= origin <= '2009-03-31'")
    assert_matches(one(results, spec="time"), ols("error ~ revision + C(year)", rows), "revision")
