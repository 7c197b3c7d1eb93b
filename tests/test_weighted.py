"""The headline: its slopes against statsmodels, its tests against closed forms, and its weights against the truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import fft, stats

import fbrun
from support import one, sample_rows

GIVEN = {"time": "origin", "target": "target", "outcome": "actual", "given": "f", "lag": "0m"}
FIRMS = GIVEN | {"entity": "firm"}


def table(state, beliefs, size=1.0):
    """Forecasts one and two years ahead. `state` and `beliefs` have a row for each year, and a column for each firm."""
    years, firms = np.indices((len(state) - 2, state.shape[1])).reshape(2, -1)
    parts = []
    for ahead in (1, 2):
        forecasts, actuals = (size * 0.8**ahead * beliefs)[years, firms], (size * state)[years + ahead, firms]
        columns = {"firm": firms, "origin": 1960 + years, "target": 1960 + years + ahead}
        parts.append(
            pd.DataFrame({**columns, "f": forecasts, "actual": actuals, "kind": np.array(["a", "b"])[firms % 2]})
        )
    return pd.concat(parts, ignore_index=True)


def filtered(seed=0, firms=200, years=14, common=0.0, own=1.0, noise=0.0, sticky=0.0):
    """An autoregression, and what the Kalman filter of each firm's own signal believes."""
    random = np.random.default_rng(seed)
    prior = shock = common**2 + own**2
    for _ in range(50):
        gain = prior / (prior + noise**2)
        prior = 0.64 * (1 - gain) * prior + shock
    state = common * random.normal(size=(years + 20, 1)) + own * random.normal(size=(years + 20, firms))
    beliefs = np.zeros_like(state)
    for year in range(1, len(state)):
        state[year] += 0.8 * state[year - 1]
        surprise = state[year] + noise * random.normal(size=firms) - 0.8 * beliefs[year - 1]
        beliefs[year] = 0.8 * beliefs[year - 1] + gain * (1 - sticky) * surprise
    return state[20:], beliefs[20:]


SIZES = np.random.default_rng(1).lognormal(0, 1.5, 200)


@pytest.fixture(scope="module")
def firms():
    return table(*filtered(sticky=0.15), SIZES)


def wls(formula, rows):
    return smf.wls(formula, rows, weights=rows.error_size**-2).fit()


def test_the_slope_is_weighted_least_squares_with_the_size_as_a_control(firms):
    rows = sample_rows(firms, "revision", **FIRMS)
    fit = wls("error ~ revision + error_size", rows)
    assert one(fbrun.run(firms, tests="cg", **FIRMS)).estimate == pytest.approx(fit.params.revision)
    conventional = one(fbrun.run(firms, tests="cg", options={"cg.cluster": "iid"}, **FIRMS))
    assert conventional.std_error == pytest.approx(fit.bse.revision)


def test_each_group_has_its_own_weighted_regression(firms):
    rows = sample_rows(firms, "revision", **FIRMS)
    results = fbrun.run(firms, tests="cg", splits="by", options={"by.column": "kind"}, **FIRMS)
    is_b = rows.entity.astype(int) % 2 == 1
    a, b = (wls("error ~ revision + error_size", rows[wanted]).params.revision for wanted in (~is_b, is_b))
    assert [one(results, group=group).estimate for group in ("a", "b", "b - a")] == pytest.approx([a, b, b - a])


def test_an_intercept_that_is_tested_grows_with_the_size(firms):
    rows, results = sample_rows(firms, **FIRMS), fbrun.run(firms, tests=["mz", "accuracy"], **FIRMS)
    fit = wls("actual ~ 0 + error_size + forecast", rows)
    assert one(results, term="forecast").estimate == pytest.approx(fit.params.forecast)
    assert one(results, term="intercept").estimate == pytest.approx(
        fit.params.error_size * stats.hmean(rows.error_size)
    )
    bias = one(results, term="bias")
    assert bias.estimate == pytest.approx(np.average(rows.error, weights=1 / rows.error_size))
    assert "weighted mean" in bias.note and one(results, term="mse").estimate == pytest.approx((rows.error**2).mean())


def test_sizes_follow_the_true_ones_whatever_the_unit_or_the_order(firms):
    rows = sample_rows(firms, "revision", **FIRMS)
    assert np.corrcoef(np.log(rows.error_size), np.log(SIZES[rows.entity.astype(int)]))[0, 1] > 0.9
    in_cents = firms.assign(f=100 * firms.f, actual=100 * firms.actual).sample(frac=1, random_state=0)
    assert list(sample_rows(in_cents, "revision", **FIRMS).error_size) == pytest.approx(list(rows.error_size))


def test_an_outcome_moves_no_size_until_it_is_public(firms):
    before = sample_rows(firms, "revision", **FIRMS)
    is_wild = (firms.firm == 7) & (firms.target == 1966)
    after = sample_rows(firms.assign(actual=firms.actual.mask(is_wild, 1000 * SIZES[7])), "revision", **FIRMS)
    change, is_own = np.abs(np.log(after.error_size / before.error_size)), before.entity == "7"
    is_public = before.origin >= "1966-12-31"
    assert change[~(is_own & is_public)].max() < 0.3  # through the coefficients that all rows share
    assert change[is_own & (before.origin == "1966-12-31")].item() > 2


def test_a_slope_does_not_depend_on_where_its_regressor_is_zero(firms):
    signal = np.random.default_rng(2).normal(size=len(firms))
    runs = (
        fbrun.run(firms.assign(x=signal + shift), tests="levels", options={"levels.signals": "x"}, **FIRMS)
        for shift in (0, 50)
    )
    first, second = map(one, runs)
    assert (first.estimate, first.p_value) == pytest.approx((second.estimate, second.p_value))


def test_unequal_sizes_cost_the_headline_little_and_the_report_says_why_the_other_specs_miss(firms):
    results = fbrun.run(firms, tests="cg", **FIRMS)
    slope, truth = one(results), 0.15 / 0.85
    assert slope.verdict == "underreaction" and slope.conf_low < truth < slope.conf_high
    assert one(results, spec="time").p_value > 0.05
    said = " ".join(results.report.exhibits[-1].caveats)
    assert "With time effects, the test does not reject for f" in said and "a few entities carry the estimate" in said


def mean_of(values, horizon):
    rows = pd.DataFrame({"entity": 0, "author": None, "time": range(len(values)), "actual": values})
    return fbrun.Estimation().headline(
        fbrun.Regression(rows.assign(origin=rows.time), rows.actual, intercept="m"), horizon
    )


def test_the_mean_of_a_series_has_students_test_and_with_overlap_the_cosine_test():
    values = np.random.default_rng(0).normal(0.3, 1, 41)
    student, found = stats.ttest_1samp(values, 0), mean_of(values, horizon=1)
    assert (found.p_value, found.conf_low, found.conf_high) == pytest.approx(
        (student.pvalue, *student.confidence_interval())
    )
    power = stats.nct.sf(stats.t.ppf(0.975, 40), 40, found.detectable / found.std_error)
    assert power == pytest.approx(0.8, abs=0.005)

    found = mean_of(values, horizon=4)
    slowest = fft.dct(values, norm="ortho")[1:8]  # 40 / (1 + 1.5 x 3) rounds to 7
    assert (found.std_error, found.df) == pytest.approx((np.sqrt(np.mean(slowest**2) / 41), 7))


@pytest.mark.parametrize("design", [{"firms": 1, "years": 40}, {"common": 1.0, "noise": 1.5, "firms": 30}])
@pytest.mark.parametrize("seed", range(4))
def test_the_interval_holds_just_the_nulls_that_stand(design, seed):
    rows = sample_rows(table(*filtered(seed, **design)), "revision", **FIRMS)

    def tested(null):
        regression = fbrun.Regression(rows, rows.error, {"forecast": rows.forecast}, nulls={"forecast": null})
        return fbrun.Estimation().headline(regression, horizon=1)

    found = tested(0)
    assert [tested(end).p_value for end in (found.conf_low, found.conf_high)] == pytest.approx([0.05, 0.05])


def test_respondents_whose_outcomes_were_rounded_get_the_surveys_answer():
    survey = table(*filtered(firms=20, years=60, common=1, own=0, noise=1.5))
    rounded = survey.assign(actual=survey.actual.mask(survey.firm < 2, survey.actual.round(1)))
    exact, results = (fbrun.run(each, tests="cg", **FIRMS) for each in (survey, rounded))
    assert one(exact).estimate == pytest.approx(one(exact, spec="pooled").estimate)
    assert one(results).estimate == pytest.approx(one(exact).estimate, abs=0.002)
    assert one(results).verdict == "not rejected" and one(results, spec="time").p_value < 0.001
    said = " ".join(results.report.exhibits[-1].findings + results.report.exhibits[-1].caveats)
    assert f"An effect of up to {one(results).detectable:.3f} could go undetected" in said
    assert "With time effects, the test rejects for f" in said and "may not have seen" in said


def test_an_estimate_that_one_period_carries_has_no_verdict_and_names_it():
    frame = table(*filtered(firms=40)).assign(x=np.random.default_rng(0).normal(size=960))
    frame.loc[(frame.firm == 7) & (frame.origin == 1965), "x"] = 500
    results = fbrun.run(frame, tests="levels", options={"levels.signals": "x"}, **FIRMS)
    found = one(results)
    assert found.verdict == "" and np.isnan(found.p_value) and np.isfinite(found.estimate)
    assert "No verdict: the period 1966-12-31 carries 100% of the estimate, most of it through 7" in found.note
    assert "No verdict on f at horizon 1: the period 1966-12" in " ".join(results.report.exhibits[-1].findings)


def test_two_periods_give_no_verdict_unless_entities_are_said_to_be_independent():
    frame = table(*filtered(years=5, sticky=0.3))
    assert "the rows amount to 2 periods" in one(fbrun.run(frame, tests="cg", **FIRMS)).note
    assert one(fbrun.run(frame, tests="cg", options={"cg.cluster": "entity"}, **FIRMS)).verdict == "underreaction"


def test_weights_leave_out_errors_that_the_forecaster_never_saw():
    settings = {"tests": "levels", "options": {"levels.signals": "forecast", "levels.specs": ()}, **FIRMS}
    slopes = [
        one(fbrun.run(table(*filtered(seed, years=40, noise=1.5), SIZES), **settings)).estimate for seed in range(4)
    ]
    assert np.mean(slopes) == pytest.approx(0, abs=0.04)  # with them it is -0.1


def test_a_report_says_when_the_plain_loss_favours_the_other_forecaster(firms):
    noise = np.random.default_rng(3).normal(size=len(firms)) * SIZES[firms.firm]
    is_large = SIZES[firms.firm] > np.quantile(SIZES, 0.9)
    both = firms.assign(f=firms.f + noise * ~is_large, rival=firms.f + noise * is_large)
    results = fbrun.run(both, tests="compare", **FIRMS | {"given": ["f", "rival"]})
    assert one(results, term="loss").verdict == "less accurate"
    assert one(results, term="loss", spec="by_period").estimate < 0
    assert "they lean the other way" in " ".join(results.report.exhibits[-1].caveats)
