"""The further tests, against slow and obvious calculations."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import fbrun
from fbrun_tests import RevisionSource
from fbrun_tests.resampling import Draws, Slope
from fbrun_tests.scatters import binned_scatters
from panels import ROLES, Economy
from support import HISTORY, errors_and_revisions, history, lost, one, sample_rows

UNEQUAL = Economy(firms=80, size_spread=1, common=0.5, missing=0.1)


def with_rival(economy, seed=0):
    table, random = economy.panel(seed), np.random.default_rng(1)
    return table.assign(rival=table.analyst + random.normal(0, 0.2, len(table)), roa=random.normal(size=len(table)))


def run(table, tests, **settings):
    return fbrun.run(table, tests=tests, **ROLES | settings)


def rows_of(results, name="analyst"):
    return errors_and_revisions(results.forecasts.query("forecaster == @name")).dropna(subset="revision")


def slope(rows):
    return smf.ols("error ~ revision + C(year)", rows).fit().params["revision"]


def weighted(formula, rows, size="error_size"):
    """The headline's coefficients: weighted least squares, with a constant and the size."""
    rows = rows.assign(s=rows[size])
    return smf.wls(f"{formula} + s" if rows.s.nunique() > 1 else formula, rows, weights=rows.s**-2).fit().params


@dataclass(frozen=True)
class Samples(fbrun.EfficiencyTest):
    """Keeps each forecaster's sample."""

    variables: tuple[str, ...] = ("revision",)

    def needs(self):
        return fbrun.Needs(variables=self.variables)

    def run(self, sample):
        SEEN[sample.forecaster] = sample
        yield fbrun.Estimate(estimate=0.0)


SEEN = {}


def samples(table, variables=("revision",), **settings):
    SEEN.clear()
    run(table, Samples(variables), **settings)
    return dict(SEEN)


def shared_size(samples):
    return stats.gmean([sample.rows.error_size for sample in samples])


def test_diebold_mariano_is_a_t_test_of_each_years_mean_loss_even_without_revisions():
    table = with_rival(Economy(missing=0.2)).query("target == origin + 1")
    results = run(table, "compare", given=["analyst", "rival"])
    gaps = ((table.actual - table.analyst) ** 2 - (table.actual - table.rival) ** 2).groupby(table.target).mean()
    found, expected = one(results, term="loss", spec="by_period"), stats.ttest_1samp(gaps, 0)
    assert (found.statistic, found.p_value) == pytest.approx((expected.statistic, expected.pvalue))
    assert (found.headline, found.verdict) == (False, "")
    assert one(results, term="loss").verdict == "more accurate"


@pytest.mark.parametrize("loss, power", [("squared", 2), ("absolute", 1)])
def test_the_headline_loss_is_a_weighted_mean_and_a_set_of_two_agrees_with_it(loss, power):
    table, given = with_rival(UNEQUAL), ["analyst", "rival"]
    results = run(table, "compare", given=given, options={"compare.loss": loss})
    both = samples(table, variables=(), given=given)
    weights = shared_size(both.values()) ** -power
    means = {name: np.average(each.rows.error.abs() ** power, weights=weights) for name, each in both.items()}
    found = one(results, term="loss")
    assert found.estimate == pytest.approx(means["analyst"] - means["rival"]) and weights.max() > 3 * weights.min()
    sets = [one(results, term="confidence_set", forecaster=name) for name in given]
    assert [each.estimate for each in sets] == pytest.approx([means[name] for name in given])
    assert [each.p_value for each in sets] == [1, pytest.approx(found.p_value)]
    swapped = one(run(table, "compare", given=given[::-1], options={"compare.loss": loss}), term="loss")
    assert (-swapped.estimate, swapped.p_value) == pytest.approx((found.estimate, found.p_value))


def test_newey_west_means_equal_statsmodels():
    values = pd.Series(np.random.default_rng(0).normal(size=40).cumsum())
    expected = smf.ols("y ~ 1", values.to_frame("y")).fit(
        cov_type="HAC", cov_kwds={"maxlags": 3, "use_correction": True}
    )
    assert fbrun.mean_over_time(values, lags=3).std_error == pytest.approx(expected.bse.iloc[0])


def test_the_confidence_set_drops_the_worse_and_keeps_twins_together():
    table = with_rival(Economy(firms=100, years=25)).assign(twin=lambda table: table.analyst)
    results = run(table, "compare", given=["analyst", "rival", "twin"])
    rows = results.estimates.query("term == 'confidence_set'")
    # Twice the pair's p, for two rivals; only roughly, since the sizes are now the mean of three.
    assert rows.p_value.iloc[1] / one(results, term="loss", versus="rival").p_value == pytest.approx(2, rel=0.1)
    assert list(rows.p_value.round(2)) == [1, 0, 1] and rows.verdict.iloc[1] == "outside the confidence set"


def test_encompassing():
    table = with_rival(Economy(size_spread=1))
    results = run(table, "encompassing", given=["rival", "analyst"])
    expected = smf.ols("actual ~ rival + analyst + C(target)", table.query("target == origin + 1")).fit().params
    found = [one(results, term=term, spec="time") for term in ("forecast", "other")]
    assert [each.estimate for each in found] == pytest.approx(list(expected[["rival", "analyst"]]))
    both = samples(table, variables=(), given=["rival", "analyst"])
    rows = both["rival"].rows.assign(other=both["analyst"].rows.forecast, error_size=shared_size(both.values()))
    expected = weighted("actual ~ forecast + other", rows)[["forecast", "other"]]
    assert [one(results, term=term).estimate for term in expected.index] == pytest.approx(list(expected))
    assert "For analyst, forecasts added information to those of rival" in " ".join(
        results.report.exhibits[-1].findings
    )


def test_influence_names_the_row_the_firm_and_the_year_that_matter():
    table = Economy(firms=80, size_spread=0.6).panel(0)
    table.loc[(table.firm == 7) & (table.origin == 2004) & (table.target == 2005), "analyst"] += 30
    results = run(table, "influence")
    rows = samples(table)["analyst"].rows.assign(year=lambda rows: rows.target.dt.year)

    def headline(kept):
        return pytest.approx(weighted("error ~ revision", rows[kept]).revision)

    for term, note, kept in [
        ("without a year", "Without 2005.", rows.year != 2005),
        ("without an entity", "Without 7.", rows.entity != "7"),
        ("without a row", "Without 7 at 2004-12-31 for 2005-12-31.", (rows.entity != "7") | (rows.year != 2005)),
    ]:
        assert (one(results, term=term).note, one(results, term=term).estimate) == (note, headline(kept))
    assert one(results, period="2003", spec="weighted").estimate == headline(rows.year != 2003)
    ranks = rows[["error", "revision"]].div(rows.error_size, axis=0).assign(s=rows.error_size).rank()
    assert one(results, term="ranks").estimate == pytest.approx(
        smf.ols("error ~ revision + s", ranks).fit().params.revision
    )


def test_the_binned_scatter_lies_along_the_headlines_line(monkeypatch):
    monkeypatch.setattr("fbrun_tests.scatters._FEWEST_IN_A_BIN", 1)
    monkeypatch.setattr("fbrun_tests.scatters._BINS", 10_000)  # a bin for each row
    table = UNEQUAL.panel(0).eval("analyst = analyst + 0.3 * size * (target - origin)")
    results = run(table, "cg")
    (chart,) = binned_scatters(results.estimates, list(samples(table).values()))
    points, line = chart.plots[0].series
    assert np.polyfit(points.x, points.y, 1) == pytest.approx([one(results).estimate, 0])
    assert np.polyfit(line.x, line.y, 1) == pytest.approx([one(results).estimate, 0])


def test_real_time_corrects_with_the_past_alone():
    settings = HISTORY | {"forecasters": "random_walk", "known_at": "filed"}
    results = fbrun.run(history(), tests="real_time", **settings)
    rows = sample_rows(history(), "revision", **settings)

    def size(row):
        so_far = rows[rows.origin <= row.origin]
        own = so_far[so_far.entity == row.entity]
        return np.sqrt(np.nanmean(np.square([*own.revision, *own.last_error, so_far.revision.abs().median()])))

    rows = rows.assign(past_size=[size(row) for row in rows.itertuples()], entity=rows.entity.astype(str))
    rows = rows.merge(history(), left_on=["entity", "target"], right_on=["firm", "fyend"])
    pasts = {origin: rows[rows.filed <= origin] for origin in rows.origin.unique()}
    slopes = rows.origin.map(
        {at: weighted("error ~ revision", past, "past_size").revision for at, past in pasts.items() if len(past) >= 100}
    )
    after = ((rows.error - slopes * rows.revision) ** 2).dropna()
    assert one(results, term="corrected_mse").estimate == pytest.approx(after.mean())
    assert lost(results, "too few public errors") == slopes.isna().sum() > 0
    rows = rows.loc[after.index]
    gains = rows.error**2 - after
    assert one(results, term="gain").estimate == pytest.approx(np.average(gains, weights=rows.error_size**-2))
    assert one(results, term="gain", spec="pooled").estimate == pytest.approx(gains.mean())


def test_later_outcomes_move_the_sizes_but_not_an_earlier_correction():
    table = UNEQUAL.panel(0)
    changed = table.assign(actual=table.actual.where(table.target < 2007, table.actual * table["size"]))
    settings = {"splits": "period", "options": {"period.at": "2006", "real_time.min_rows": 30}}
    first, second = (run(each, "real_time", **settings) for each in (table, changed))
    for term, is_same in {"corrected_mse": True, "gain": False}.items():
        before, after = (one(each, term=term, group="before 2006").estimate for each in (first, second))
        assert (before == pytest.approx(after, rel=1e-12)) == is_same


def test_real_time_on_a_series_corrects_by_least_squares():
    table = Economy(firms=1, years=60, penalty=0.5).panel(0)
    rows = samples(table)["analyst"].rows
    pasts = (rows[rows.known_at <= origin] for origin in rows.origin)
    slopes = [np.polyfit(past.revision, past.error, 1)[0] if len(past) >= 20 else np.nan for past in pasts]
    found = one(run(table, "real_time", options={"real_time.min_rows": 20}), term="corrected_mse")
    assert found.estimate == pytest.approx(((rows.error - slopes * rows.revision) ** 2).mean())


def test_refitting_is_the_new_model_less_the_old_one_on_the_same_row():
    table = Economy(firms=60, noise=0.5).panel(0)
    settings = {"forecasters": "ols", "predictors": ["signal"], "min_train": 50}
    results = run(table, "revision_source", **settings)
    made, rows = table.query("target == origin + 1"), rows_of(results, "ols")
    rows = rows.merge(made.assign(entity=made.firm.astype(str), year=made.target)[["entity", "year", "signal"]])
    old = {
        year: np.polyfit(*made.query("target <= @year - 2")[["signal", "actual"]].to_numpy().T, 1)
        for year in range(2004, 2010)
    }
    rows = rows[rows.year.isin(old)]
    rows["refitting"] = rows.forecast - [
        np.polyval(old[year], x) for year, x in zip(rows.year, rows.signal, strict=True)
    ]
    expected = smf.ols("error ~ I(revision - refitting) + refitting + C(year)", rows).fit().params
    terms = ("inputs", "refitting")
    assert [one(results, term=term, spec="time").estimate for term in terms] == pytest.approx(list(expected[-2:]))

    class Replayed(Samples):
        def needs(self):
            return RevisionSource().needs()

    run(table, Replayed(), **settings)
    sized = SEEN["ols"].rows.eval("inputs = revision - refitting")
    expected = weighted("error ~ inputs + refitting", sized)
    assert [one(results, term=term).estimate for term in terms] == pytest.approx(list(expected[list(terms)]))


@pytest.mark.parametrize("name", ["gbm", "rf"])
def test_a_model_that_is_never_refitted_has_no_refitting(name):
    frame = history(years=14).query("firm != 'F000'")
    options = {f"{name}.n_estimators": 5}
    results = fbrun.run(
        frame, forecasters=name, tests="revision_source", refit="10y", start=2012, options=options, **HISTORY
    )
    assert one(results, term="refitting_share").estimate == 0 and one(results, term="inputs").status == "ok"


@pytest.mark.parametrize(
    "option, verdict",
    [({}, "not rejected"), ({"reaction": 1.3}, "slope below the range"), ({"penalty": 1}, "slope above the range")],
)
def test_frontier_accepts_the_rational_regularizer_whom_cg_rejects(option, verdict):
    options = {f"signals.{key}": value for key, value in ({"periods": 20, "horizons": 2} | option).items()}
    results = fbrun.run("signals", tests=["cg", "frontier"], options=options, out="out")
    assert one(results, term="distance").verdict == verdict and one(results, test="cg").p_value < 0.001


def test_frontier_ranks_and_tests_the_settings_with_one_size_for_each_row():
    table, values = replace(UNEQUAL, noise=0.5, missing=0).panel(0), [0, 0.3, 1, 3]
    settings = {"predictors": ["signal"], "min_train": 50, "start": 2004}
    results = run(table, ["cg", "frontier"], options={"frontier.values": values}, **settings)
    swept = samples(table, forecasters="ridge", sweep={"ridge.penalty": values}, **settings)
    sizes = shared_size(swept.values())
    rows = results.estimates.query("test == 'frontier' and versus != ''")
    slopes = [weighted("error ~ revision", each.rows.assign(error_size=sizes)).revision for each in swept.values()]
    losses = [np.average(each.rows.error**2, weights=sizes**-2) for each in swept.values()]
    assert list(rows.estimate[rows.term == "revision"]) == pytest.approx(slopes)
    assert list(rows.estimate[rows.term == "weighted_mse"]) == pytest.approx(losses)
    assert one(results, term="lowest_weighted_mse").estimate == pytest.approx(min(losses))
    assert one(results, term="lowest_mse").estimate == rows.estimate[rows.term == "mse"].min()
    own = samples(table, **settings)["analyst"].rows.merge(next(iter(swept.values())).rows[["entity", "target"]])
    found = one(results, test="frontier", term="revision")
    assert found.estimate == pytest.approx(weighted("error ~ revision", own).revision)


def test_frontier_gives_no_verdict_if_the_best_setting_is_the_last_and_needs_predictors():
    table = Economy(firms=40, years=12).panel(0)
    noise = {f"noise{number}": np.random.default_rng(number + 1).normal(size=len(table)) for number in range(15)}
    results = run(
        table.assign(**noise),
        "frontier",
        predictors=list(noise),
        min_train=30,
        options={"frontier.values": [0, 0.1, 1]},
    )
    assert one(results, term="distance").verdict == "" and "range is open" in one(results, term="distance").note
    assert "--predictors" in one(run(table, ["cg", "frontier"]), test="frontier").note


def test_trend_is_the_line_through_the_slopes_in_order_of_regularization():
    sweep = {"ridge.penalty": [1, 0, 0.3, 0.1]}
    results = run(Economy(missing=0.1).panel(0), ["cg", "trend"], predictors=["signal"], sweep=sweep)
    assert one(results, term="rank").spec == "weighted" and one(results, term="rank").verdict
    for spec in ("weighted", "time", "within"):
        slopes = [one(results, test="cg", variant=value, spec=spec).estimate for value in ("0", "0.1", "0.3", "1")]
        line = stats.linregress(range(4), slopes)
        assert one(results, term="rank", spec=spec).estimate == pytest.approx(line.slope)
        assert one(results, term="rank_independent", spec=spec).std_error == pytest.approx(line.stderr)


def test_a_bootstrap_draw_equals_a_regression_on_repeated_firms():
    rows = rows_of(run(Economy(firms=30, missing=0.2).panel(0), "cg"))
    effects = fbrun.TwoWayEffects.of(rows.assign(entity=rows.entity.astype("category"), time=rows.year))
    weights = np.random.default_rng(0).integers(3, size=len(effects.entity))
    repeated = rows.iloc[np.repeat(np.arange(len(rows)), weights[effects.entity.codes])]
    draws = Draws(effects, weights[None] * 1.0, np.ones((1, len(effects.period))))
    for spec, dummies in {"time": "C(year)", "within": "C(year) + C(entity)"}.items():
        expected = smf.ols(f"error ~ revision + {dummies}", repeated).fit().params["revision"]
        assert draws.slope(rows.error.to_numpy(), rows.revision.to_numpy(), spec) == pytest.approx([expected])


@pytest.mark.parametrize("spread", [0, 1])
def test_a_weighted_draw_equals_a_regression_on_repeated_firms_and_years(spread):
    rows = samples(UNEQUAL.panel(0))["analyst"].rows
    rows = rows.assign(error_size=rows.error_size**spread)
    effects, random = fbrun.TwoWayEffects.of(rows), np.random.default_rng(0)
    firms, years = random.integers(3, size=len(effects.entity)), random.integers(3, size=len(effects.period))
    repeated = rows.iloc[np.repeat(np.arange(len(rows)), firms[effects.entity.codes] * years[effects.period.codes])]
    expected = weighted("error ~ revision", repeated) if spread else smf.ols("error ~ revision", repeated).fit().params
    found = Slope.of(rows, "weighted")(Draws(effects, firms[None] * 1.0, years[None] * 1.0))
    assert found == pytest.approx([expected.revision])


def test_real_effects_are_two_regressions():
    table = with_rival(Economy(firms=200, noise=1, missing=0.1, size_spread=0.5))
    table["investment"] = table.signal + 0.1 * table.earnings
    results = run(table, "real_effects", known_at="target", options={"real_effects.draws": 50})
    states = table.assign(entity=table.firm.astype(str))[["entity", "origin", "investment"]].drop_duplicates()
    rows = rows_of(results).merge(
        table.query("target == origin + 1").assign(entity=lambda t: t.firm.astype(str), year=lambda t: t.target)[
            ["entity", "year", "investment", "roa"]
        ]
    )
    rows = rows.merge(states.rename(columns={"origin": "year", "investment": "later"}), how="left")
    for spec, effects in {"time": "C(year)", "within": "C(year) + C(entity)"}.items():
        rows["predicted_error"] = smf.ols(f"error ~ revision + {effects}", rows).fit().fittedvalues
        second = smf.ols("I(later - investment) ~ predicted_error + roa + C(year)", rows.dropna(subset="later")).fit()
        for term in ("predicted_error", "roa"):
            found = one(results, term=term, spec=spec)
            assert (found.estimate, found.n) == (pytest.approx(second.params[term]), second.nobs)

    sizes = samples(table, known_at="target")["analyst"].rows[["entity", "target", "error_size"]]
    rows = rows.merge(sizes.astype({"entity": str}))
    first = weighted("error ~ revision", rows).revision
    rows = rows.assign(predicted_error=first * rows.revision).dropna(subset="later")
    second = weighted("I(later - investment) ~ predicted_error + roa", rows)
    found = [one(results, term=term).estimate for term in ("revision", "predicted_error", "roa")]
    assert found == pytest.approx([first, second.predicted_error, second.roa])
    assert list(results.estimates.query("verdict != ''").spec) == ["weighted"]


def test_investment_that_takes_a_quarter_of_the_error_has_that_coefficient():
    table = replace(UNEQUAL, penalty=1, years=20).panel(0).eval("investment_change = (actual - analyst) / 4")
    results = run(table, "real_effects", realized=["investment_change"], options={"real_effects.draws": 50})
    assert one(results, term="predicted_error").estimate == pytest.approx(0.25)


def test_what_is_realized_later_reaches_no_model_split_or_filter():
    frame = history().assign(investment_change=lambda frame: frame.eps.shift(-1))
    settings = HISTORY | {"forecasters": "ridge", "tests": "real_effects"}
    with pytest.raises(fbrun.InputError, match="--realized rd_change"):
        fbrun.run(frame.assign(rd_change=frame.rd.diff()), options={"real_effects.of": "rd"}, **settings)
    settings |= {"derive": {"twice": "2 * investment_change"}}
    assert fbrun.run(frame, **settings).manifest["dataset"]["predictors"] == ("assets", "eps", "rd", "signal")
    for use in ({"predictors": "twice"}, {"filters": "twice > 0"}, {"splits": "by", "options": {"by.column": "twice"}}):
        with pytest.raises(fbrun.InputError, match="not known at the origin"):
            fbrun.run(frame, **settings | use)


def test_averages_weigh_years_alike_and_summary_describes():
    table = with_rival(Economy(missing=0.3))
    options = {"averages.statistic": "median", "averages.versus": "rival"}
    results = run(table, ["averages", "summary"], options=options, scale="size", also_given=["rival"])
    rows = table.query("target == origin + 1")
    ours, theirs = ((rows.actual - rows[name]).abs().groupby(rows.origin).median() for name in ("analyst", "rival"))
    assert one(results, term="mae").estimate == pytest.approx(ours.mean())
    assert one(results, term="mae_difference").p_value == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)
    assert one(results, spec="forecast", term="p25").estimate == pytest.approx(rows.analyst.quantile(0.25))
