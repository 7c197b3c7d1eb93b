"""The calendar, horizons, revisions and preparation of predictors, on cases worked out line by line."""

import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import fbrun
from support import HISTORY, TABLE, Rows, history, lost


def frame(text):
    return pd.read_csv(io.StringIO(text), sep=r"\s+", dtype=str)


def run(data, *variables, **settings):
    settings = {"forecasters": "random_walk"} | HISTORY | settings if "given" not in settings else TABLE | settings
    return fbrun.run(frame(data) if isinstance(data, str) else data, tests=Rows(variables), **settings)


def lines(rows, *columns):
    rows = rows.sort_values(["entity", "origin", "target"])[list(columns)].astype(object)
    return [" ".join(str(value).removesuffix(" 00:00:00") for value in row) for row in rows.to_numpy()]


def test_leads_follow_the_calendar_through_53_week_years_gaps_and_changed_year_ends():
    results = run("""firm fyend eps
        A 2010-01-02 1
        A 2010-12-25 2
        A 2012-12-29 3
        A 2013-12-28 4
        B 2010-06-30 5
        B 2010-12-31 6
        B 2011-12-31 7""")
    assert lines(results.forecasts, "entity", "origin", "target", "forecast", "actual") == [
        "A 2010-03-31 2010-12-31 1.0 2.0",
        "A 2011-03-31 2011-12-31 2.0 nan",
        "A 2013-03-31 2013-12-31 3.0 4.0",
        "A 2014-03-31 2014-12-31 4.0 nan",
        "B 2010-09-30 2011-06-30 5.0 nan",
        "B 2011-03-31 2011-12-31 6.0 7.0",
        "B 2012-03-31 2012-12-31 7.0 nan",
    ]
    assert lost(results, "outcome unknown") == 4
    assert any("assumed public" in note for note in results.notes)


@pytest.mark.parametrize(
    "periods, origin, target",
    [
        (["2015", "2016"], "2016-03-31", "2016-12-31"),
        (["2015Q3", "2015Q4"], "2015-12-31", "2015-12-31"),
        (["2015-07", "2015-08"], "2015-10-31", "2015-08-31"),
        (["20150630", "20160630"], "2015-09-30", "2016-06-30"),
        (["2015-07-01", "2015-10-01"], "2015-12-31", "2015-12-31"),
        (["2015-01-01", "2016-01-01"], "2016-03-31", "2016-12-31"),
        (["2015-12-01", "2016-12-01"], "2016-03-31", "2016-12-31"),
    ],
)
def test_ways_of_writing_periods(periods, origin, target):
    results = run(pd.DataFrame({"fyend": periods, "eps": [1, 2]}), entity=None)
    assert lines(results.forecasts, "origin", "target", "actual")[0] == f"{origin} {target} 2.0"


def test_late_filings_are_no_forecasts_and_dates_before_the_period_are_dropped():
    data = """firm fyend filed eps
        A 2010-12-31 2012-02-01 1
        A 2011-12-31 2012-02-01 2
        A 2012-12-31 2013-02-01 3
        A 2013-12-31 2013-06-01 4
        A 2014-12-31 . 5"""
    results = run(data, known_at="filed", horizons=[1, 2])
    assert not results.forecasts.duplicated(["entity", "origin", "target"]).any()
    assert set(results.forecasts.forecast) == {2, 3}
    steps = ("already public", "the same day", "before the period ended", "no filed")
    assert [lost(results, step) for step in steps] == [1, 1, 1, 1]


@pytest.mark.parametrize("keep, actual", [("first", 1.0), ("last", 9.0)])
def test_duplicates_are_chosen_by_the_date_made_public(keep, actual):
    data = """firm fyend filed eps
        A 2009-12-31 2010-02-01 3
        A 2010-12-31 2011-05-01 9
        A 2010-12-31 2011-02-01 1
        A 2011-12-31 2012-02-01 2"""
    with pytest.raises(fbrun.InputError, match=r"1 repeated \(firm, fyend\) key: \(A, 2010-12-31\) at rows 2 and 3"):
        run(data, known_at="filed")
    results = run(data, known_at="filed", duplicates=keep)
    assert lines(results.forecasts, "origin", "forecast", "actual")[:2] == [
        f"2010-02-01 3.0 {actual}",
        "2011-02-01 1.0 2.0",
    ]
    assert lost(results, "repeated key") == 1


def test_a_split_leaves_errors_and_revisions_on_one_share_basis():
    data = """firm fyend eps factor
        A 2010 8 4
        A 2011 4 2
        A 2012 2.5 1"""
    run(data, "revision", "last_error", columns={"share_factor": "factor"})
    assert lines(Rows.seen[-1], "actual", "error", "revision", "last_error") == ["5.0 1.0 0.0 0.0"]


IBES = """firm origin target actual announced mean
    A 2000-03-16 2000-12-31 1 2001-02-20 1.1
    A 2000-03-16 2001-12-31 2 2002-02-10 1.2
    A 2000-04-20 2001-12-31 2 2002-02-10 1.3
    A 2001-02-15 2000-12-31 1 2001-02-20 1.4
    A 2001-02-15 2001-12-31 2 2002-02-10 1.5
    A 2001-03-15 2001-12-31 2 2002-02-10 1.7
    A 2001-04-19 2001-12-31 2 2002-02-10 2.1
    A 2001-05-17 2001-12-31 2 2002-02-10 2.2
    A 2002-02-14 2001-12-31 2 2002-02-10 2.0
    A 2006-05-18 2006-12-31 3 2007-02-01 3.1"""


def test_horizons_count_from_the_last_public_outcome():
    results = run(IBES, given="mean", known_at="announced", horizons=[0, 1, 2])
    assert lines(results.forecasts, "forecast", "horizon") == [
        *("1.1 1", "1.2 2", "1.3 2", "1.4 1", "1.5 2", "1.7 1", "2.1 1", "2.2 1", "3.1 1")
    ]
    assert lost(results, "already public") == 1


def test_without_announcement_dates_horizons_are_periods_rounded_up():
    results = run(frame(IBES).drop(columns="announced"), given="mean", horizons=[0, 1, 2])
    assert list(results.forecasts.sort_values("forecast").horizon) == [1, 2, 2, 0, 1, 1, 0, 1, 1, 1]


@pytest.mark.parametrize("origins, revisions", [("first", [0.5]), ("last", [0.7]), ("all", [0.5, 0.8])])
def test_which_origins_form_a_revision(origins, revisions):
    run(IBES, "revision", given="mean", known_at="announced", origins=origins)
    assert list(Rows.seen[-1].revision) == pytest.approx(revisions)


def test_revisions_stay_within_an_author_and_must_be_strictly_earlier():
    data = """firm who origin target actual h guess
        A x 2000 2002 5 2 1
        A y 2000 2002 5 2 10
        A x 2001 2002 5 1 3
        A y 2001 2002 5 1 17
        A z 2001 2002 5 1 50
        A w 2002-03-01 2002 5 2 1"""
    data = frame(data).replace({"origin": {"2000": "2000-12-31", "2001": "2001-12-31"}})
    data.loc[len(data)] = ["A", "w", "2001-12-31", "2002", "5", "1", "2"]
    results = run(data, "revision", given="guess", author="who", horizon_column="h")
    assert lines(Rows.seen[-1], "author", "revision") == ["x 2.0", "y 7.0"]
    assert lost(results, "no earlier forecast") == 2


@pytest.mark.parametrize(
    "settings",
    [
        {"forecasters": "ridge", "predictors": "actual"},
        {"forecasters": "ridge", "predictors": "twice", "derive": {"twice": "2 * actual"}},
        {"filters": "actual > 0"},
        {"scale": "actual"},
        {"splits": "by", "options": {"by.column": "actual"}},
    ],
)
def test_a_tables_outcome_cannot_be_used_as_if_known(settings):
    with pytest.raises(fbrun.InputError, match="not known at the origin"):
        run(IBES, given="mean", **settings)


def test_filters_choose_origins_and_discard_removes_records():
    data = """firm fyend eps kind
        A 2010 1 good
        A 2011 -2 good
        A 2011 7 bad
        A 2012 3 good"""
    results = run(data, discard="kind == 'bad'", derive={"a b": "-eps"}, filters="not (`a b` > 0)")
    assert lines(results.forecasts, "forecast", "actual") == ["1.0 -2.0", "3.0 nan"]
    assert (lost(results, "discarded"), lost(results, "filtered out")) == (1, 1)


@pytest.mark.parametrize("formula", ["eps.shift(-1)", "eps[0]", "mean(eps)", "open('x')", "eps +"])
def test_formulas_cannot_leave_their_row(formula):
    with pytest.raises(fbrun.InputError, match="The formula"):
        run(history(), derive={"x": formula})


@dataclass(frozen=True)
class Spy(fbrun.Forecaster):
    def forecast(self, window):
        for key, row in zip(window.predict[["entity", "origin"]].to_numpy(), window.X_predict, strict=True):
            SEEN[tuple(key)] = dict(zip(window.predictors, row, strict=True))
        return np.zeros(len(window.predict))


class SpyOfGaps(Spy):
    accepts_missing = True


SEEN = {}


def predictors_seen(data, spy=None, **settings):
    SEEN.clear()
    results = run(data, forecasters=spy or Spy(), jobs=1, **settings)
    return pd.DataFrame(SEEN).T, results


def test_default_predictors_leave_out_identifiers_dates_and_text():
    data = history().assign(
        cik=lambda rows: rows.firm.str[1:].astype(int),
        cusip=lambda rows: rows.firm.str[1:].replace("007", "00Z"),
        stamp=lambda rows: rows.filed.dt.strftime("%Y%m%d").astype(int),
        employees=lambda rows: np.arange(len(rows)),
    )
    assert list(predictors_seen(data)[0]) == ["assets", "employees", "eps", "rd", "signal"]


@pytest.mark.parametrize("by_industry", [True, False])
def test_gaps_are_filled_with_medians_public_at_the_cutoff(by_industry):
    data = history(holes=0.2)
    seen, _ = predictors_seen(data if by_industry else data.drop(columns="industry"), known_at="filed")
    gaps = data[data.signal.isna() & (data.fyend > "2004")]
    assert len(gaps) > 30
    for row in gaps.itertuples():
        cutoff = data.filed[data.filed.dt.to_period("M") == row.filed.to_period("M")].min()
        pool = data[data.filed.between(cutoff - pd.DateOffset(years=1), cutoff)].groupby("firm").tail(1)
        expected = pool.signal[(pool.industry == row.industry) | (not by_industry)].median()
        assert seen.signal[row.firm, row.filed] == pytest.approx(expected)
    raw, _ = predictors_seen(data, SpyOfGaps(), known_at="filed")
    assert raw.signal[list(zip(gaps.firm, gaps.filed, strict=True))].isna().all()


def test_one_filing_error_is_bounded_and_named():
    data = history()
    wild = (data.firm == "F001") & (data.fyend == "2009-12-31")
    data.loc[wild, "signal"] = 2.77e6
    key, training = ("F001", pd.Timestamp("2010-03-31")), data.signal[data.fyend < "2009"]
    seen, results = predictors_seen(data)
    assert seen.signal[key] == pytest.approx(2 * training.max() - training.min())
    assert any("signal = 2.77e+06 for F001 at 2010-03-31 (row 20)" in note for note in results.notes)
    assert predictors_seen(data, bounds=False)[0].signal[key] == 2.77e6
    assert predictors_seen(data, winsorize=0.05)[0].signal[key] == pytest.approx(training.quantile(0.95))


def test_every_row_is_accounted_for():
    results = fbrun.run(history(holes=0.2), forecasters=["ridge", "random_walk"], tests="cg", start=2004, **HISTORY)
    for _, steps in results.attrition.groupby("stage"):
        assert list(steps.left.shift()[1:] - steps.lost[1:]) == list(steps.left[1:])
    last = results.attrition.groupby("stage").left.last()
    assert set(results.headlines.n) == {last["ridge, horizon 1, with revision"]}
