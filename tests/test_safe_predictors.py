"""By default no later value reaches a model, and one that the user names by mistake stops the run."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import fbrun
from support import ROLES, TABLE, forecast_table, history, one

RIDGE = {"forecasters": "ridge", "tests": "accuracy"}


def predictors_of(results):
    return list(results.manifest["dataset"]["predictors"])


def with_next_year(frame, years=1):
    return frame.assign(ahead=frame.groupby("firm").eps.shift(-years))


def test_by_default_a_column_of_next_years_outcome_changes_nothing():
    results = fbrun.run(with_next_year(history()), **ROLES, **RIDGE)
    alone = fbrun.run(history()[["firm", "fyend", "eps"]], **ROLES, **RIDGE)
    assert results.forecasts.equals(alone.forecasts) and predictors_of(results) == ["eps"]
    assert any("5 other columns went unused" in note and "--predictors history,all" in note for note in results.notes)
    assert "'ahead' looks like an outcome" in repr(fbrun.check(with_next_year(history()), **ROLES))


def test_history_and_all():
    frame = history().assign(code=lambda rows: rows.firm.str[1:].astype(int), return_1=0.1, stamp=20151231)
    assert predictors_of(fbrun.run(frame, predictors=["history", "rd"], **ROLES, **RIDGE)) == ["eps", "rd"]
    assert predictors_of(fbrun.run(frame, predictors="rd", **ROLES, **RIDGE)) == ["rd"]
    every = fbrun.run(frame, predictors="all", **ROLES, **RIDGE)
    assert predictors_of(every) == ["assets", "eps", "rd", "signal"]
    assert any("code (a code), return_1 (known only later), stamp (dates)" in note for note in every.notes)


def test_a_column_called_all_is_still_a_column():
    frame = history().rename(columns={"signal": "all"})
    assert predictors_of(fbrun.run(frame, predictors="all", **ROLES, **RIDGE)) == ["all"]


@pytest.mark.parametrize("predictors", ["all", ["history", "ahead"], "ahead"])
@pytest.mark.parametrize("years, disguise", [(1, "ahead"), (3, "ahead"), (1, "100 * ahead + 3"), (1, "ahead - eps")])
def test_a_predictor_that_is_the_future_outcome_stops_the_run(predictors, years, disguise):
    frame = with_next_year(history(), years).eval(f"ahead = {disguise}")
    with pytest.raises(fbrun.InputError, match=r"'ahead' looks like an outcome.*--trusted ahead"):
        fbrun.run(frame, predictors=predictors, **ROLES, **RIDGE)


def test_the_users_word_settles_it():
    results = fbrun.run(with_next_year(history()), predictors="ahead", trusted="ahead", **ROLES, **RIDGE)
    assert one(results, term="mse").estimate < 0.05


def test_a_tables_surprise_column_is_no_predictor():
    table = forecast_table().eval("surprise = actual - consensus")
    with pytest.raises(fbrun.InputError, match=r"'surprise'.*difference from consensus"):
        fbrun.run(table, given="consensus", predictors="all", known_at="announced", **TABLE, **RIDGE)


def test_later_returns_are_never_predictors_filters_or_splits():
    frame = history().assign(return_1=np.random.default_rng(0).normal(size=600))
    misuses = [
        {"predictors": "return_1"},
        {"predictors": "gross", "derive": {"gross": "1 + return_1"}},
        {"filters": "return_1 > 0"},
        {"splits": "by", "options": {"by.column": "return_1"}},
        {"predictors": "signal", "columns": {"return_2": "signal"}},
    ]
    for misuse in misuses:
        with pytest.raises(fbrun.InputError, match="not known at the origin"):
            fbrun.run(frame, **ROLES, **RIDGE, **misuse)
    past = fbrun.run(frame, predictors="return_1", columns={"return_1": "none"}, **ROLES, **RIDGE)
    assert predictors_of(past) == ["return_1"]


def test_a_later_return_as_the_outcome_needs_a_lag():
    frame, roles = history().rename(columns={"eps": "return_1"}), ROLES | {"outcome": "return_1"}
    with pytest.raises(fbrun.InputError, match="--lag"):
        fbrun.run(frame, **roles, **RIDGE)
    assert fbrun.run(frame, lag="15m", **roles, **RIDGE).has_estimates


def test_a_share_factor_is_never_a_predictor():
    frame = history().assign(cfacshr=lambda rows: np.where(rows.fyend < "2005", 2.0, 1.0))
    settings = {"columns": {"share_factor": "none"}, **ROLES, **RIDGE}
    every = fbrun.run(frame, predictors="all", derive={"adjusted": "rd / cfacshr"}, **settings)
    assert predictors_of(every) == ["assets", "eps", "rd", "signal"]
    with pytest.raises(fbrun.InputError, match="tells of later splits"):
        fbrun.run(frame, predictors="cfacshr", **settings)


def test_init_proposes_no_later_column():
    with_next_year(history()).assign(return_1=lambda rows: rows.rd, ajex=1.5).to_csv("firms.csv", index=False)
    line = next(line for line in fbrun.init("firms.csv").splitlines() if line.startswith("# predictors"))
    assert tomllib.loads(line[2:])["predictors"] == ["history", "signal", "assets", "rd"]


def test_the_audit_names_the_predictors_that_it_checked():
    audit = fbrun.audit(with_next_year(history()), forecasters="ridge", **ROLES)
    assert audit.passed and "Predictors: eps." in repr(audit)


def test_the_leak_screen_agrees_with_a_regression_on_ranks():
    frame = with_next_year(history())
    frame["ahead"] += np.random.default_rng(1).normal(0, 0.12, len(frame))
    frame.loc[::7, "ahead"] = np.nan
    ranks = frame.assign(hidden=frame.groupby("firm").eps.shift(-1))[["ahead", "hidden", "eps"]].dropna().rank()
    left = [ranks[name] - np.polyval(np.polyfit(ranks.eps, ranks[name], 1), ranks.eps) for name in ("ahead", "hidden")]
    expected = pd.Series.corr(*left)
    with pytest.raises(fbrun.InputError, match=f"rank correlation {expected:.2f} with its level"):
        fbrun.run(frame, predictors="ahead", **ROLES, **RIDGE)
