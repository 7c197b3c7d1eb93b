"""Each row's own past: in the default predictors, in a window's histories, and in the scale that models work in."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import fbrun
from support import forecast_table, lost, real_data

ROLES = {"entity": "firm", "time": "end", "outcome": "eps", "known_at": "filed", "columns": {"share_factor": "factor"}}
QUICK = {"tests": "mz", "jobs": 1, "refit": "1y", "options": {"gbm.n_estimators": 5, "rf.n_estimators": 5}}
KEY = ["forecaster", "entity", "origin", "horizon"]


def filings(firms=25, quarters=32, seed=0):
    """Seasonal earnings per share, with gaps, late filers, stock splits and firms of very different sizes."""
    random = np.random.default_rng(seed)
    firm, quarter = np.indices((firms, quarters)).reshape(2, -1)
    ends = pd.date_range("2005-03-31", periods=quarters, freq="QE")[quarter]
    size = random.lognormal(0, 2, firms)[firm]
    level = 1 + 0.1 * random.normal(size=(firms, quarters)).cumsum(axis=1).ravel()
    factor = np.where(quarter < random.integers(0, 2 * quarters, firms)[firm], 2.0, 1.0)
    days = np.where(random.random(len(firm)) < 0.05, random.integers(100, 400, len(firm)), 30 + firm)
    frame = pd.DataFrame(
        {
            "firm": [f"F{number:02}" for number in firm],
            "quarter": quarter,
            "end": ends,
            "filed": ends + pd.to_timedelta(days, "D"),
            "eps": size
            * factor
            * (level + 0.5 * np.sin(firm + quarter * np.pi / 2) + random.normal(0, 0.1, len(firm))),
            "factor": factor,
            "assets": 20 * size * random.lognormal(0, 0.2, len(firm)),
            "leverage": random.random(len(firm)),
            "sector": np.where(quarter + firm > 45, "new", np.array(["bank", "tech", "oil"])[firm % 3]),
        }
    )
    return frame[random.random(len(frame)) > 0.05].reset_index(drop=True)


def public_outcome(frame, row, quarters_back):
    """Looked up one at a time, on the row's share basis."""
    found = frame[
        (frame.firm == row.firm) & (frame.quarter == row.quarter - quarters_back) & (frame.filed <= row.filed)
    ]
    return found.eps.item() * row.factor / found.factor.item() if len(found) else np.nan


@dataclass(frozen=True)
class Keeps(fbrun.Forecaster):
    windows = []

    def forecast(self, window):
        self.windows.append(window)
        return window.predict_history(4)[:, 0]


def windows_of(data, model=None, **settings):
    Keeps.windows.clear()
    results = fbrun.run(data, forecasters={"keeps": model or Keeps()}, **QUICK | settings)
    return sorted(Keeps.windows, key=lambda window: window.cutoff), results


@pytest.mark.parametrize("settings", [{}, {"window": "2y", "horizons": 3}, {"filters": "leverage > 0.5"}])
def test_a_history_is_what_was_public_at_each_rows_own_origin(settings):
    frame = filings()
    window = windows_of(frame, per="none", min_train=30, **ROLES, **settings)[0][-2]
    by_origin = (
        frame.sort_values("quarter").drop_duplicates(["firm", "filed"], keep="last").set_index(["firm", "filed"])
    )
    for rows, history in ((window.predict, window.predict_history(6)), (window.train, window.train_history(6))):
        own = by_origin.loc[list(zip(rows.entity, rows.origin, strict=True))].reset_index().tail(60)
        expected = [[public_outcome(frame, row, back) for back in range(5, -1, -1)] for row in own.itertuples()]
        assert history[-60:] == pytest.approx(np.array(expected), nan_ok=True)
        assert np.isnan(history).any()


@pytest.mark.parametrize("named", [["leverage"], ["leverage", "assets"]])
def test_beside_a_history_only_a_columns_gaps_are_filled(named):
    frame = filings()
    frame["leverage"] = frame.leverage.mask(np.arange(len(frame)) % 7 == 3)
    windows, _ = windows_of(frame, predictors=["history", *named], per="none", bounds=False, min_train=30, **ROLES)
    window = windows[-2]
    in_the_file = frame.sort_values("quarter").drop_duplicates(["firm", "filed"], keep="last")
    own = in_the_file.set_index(["firm", "filed"]).leverage[
        list(zip(window.train.entity, window.train.origin, strict=True))
    ]
    seen = window.X_train[:, window.predictors.index("leverage")]
    assert own.isna().sum() > 50 and np.isfinite(seen).all()
    np.testing.assert_array_equal(seen[own.notna()], own.dropna())


def test_a_history_in_a_forecast_table_waits_for_each_announcement():
    table = forecast_table()
    roles = {"entity": "firm", "time": "origin", "target": "target", "outcome": "actual", "known_at": "announced"}
    window = windows_of(table, predictors="history", per="none", horizons=2, horizon_column="horizon", **roles)[0][-1]
    outcomes = table.drop_duplicates(["firm", "target"]).set_index(["firm", "target"]).actual
    rows = window.predict
    two_years_before = outcomes[list(zip(rows.entity, rows.target - pd.DateOffset(years=2), strict=True))]
    assert list(window.predict_history(1)[:, 0]) == list(two_years_before) == list(rows.last_outcome)


@dataclass(frozen=True)
class KeepsChanges(Keeps):
    learns_changes = True


@pytest.mark.parametrize("per", ["history", "assets", "none"])
@pytest.mark.parametrize("model", [Keeps(), KeepsChanges()])
def test_a_models_units_are_undone_in_its_forecasts(per, model):
    frame = filings()
    forecasts = windows_of(frame, model, per=per, **ROLES)[1].forecasts.tail(80)
    rows = forecasts.merge(frame, left_on=["entity", "origin"], right_on=["firm", "filed"])
    assert list(rows.forecast) == pytest.approx([public_outcome(frame, row, 3) for row in rows.itertuples()])


def test_only_a_model_that_asks_for_changes_gets_outcomes_less_the_latest():
    plain, changes = (windows_of(filings(), model, **ROLES)[0][-1] for model in (Keeps(), KeepsChanges()))
    assert not changes.train.last_outcome.any()
    assert plain.y_train - plain.train.last_outcome.to_numpy() == pytest.approx(changes.y_train)


def test_default_forecasts_follow_each_entitys_unit():
    frame = filings()
    units = frame.firm.map(lambda name: 10.0 ** (int(name[1:]) % 7))
    plain, rescaled = (
        fbrun.run(each, forecasters="ridge", **ROLES, **QUICK).forecasts
        for each in (frame, frame.assign(eps=frame.eps * units))
    )
    assert rescaled.forecast.to_numpy() == pytest.approx(
        plain.forecast * 10.0 ** (plain.entity.str[1:].astype(int) % 7)
    )


def test_per_a_column_equals_least_squares_on_ratios_by_hand():
    frame = filings().assign(factor=1.0)
    frame.loc[::50, "assets"] = 0
    settings = {"predictors": ["eps", "leverage"], "per": "assets", "bounds": False}
    results = fbrun.run(frame, forecasters="ols", **ROLES, **QUICK, **settings)
    ahead = frame.assign(quarter=frame.quarter - 1)[["firm", "quarter", "eps", "filed"]]
    rows = frame.merge(ahead, on=["firm", "quarter"], suffixes=("", "_next")).query("filed_next > filed and assets > 0")
    found = results.forecasts[results.forecasts.origin.dt.year == 2011]
    train = rows[rows.filed_next <= found.origin.min()]

    def design(rows):
        return np.column_stack([rows.eps / rows.assets, rows.leverage, np.ones(len(rows))])

    slopes = np.linalg.lstsq(design(train), train.eps_next / train.assets)[0]
    new = found.merge(frame, left_on=["entity", "origin"], right_on=["firm", "filed"])
    assert new.forecast.to_numpy() == pytest.approx(design(new) @ slopes * new.assets.to_numpy())
    assert list(results.coefficients.query("cutoff.dt.year == 2011").coefficient) == pytest.approx(list(slopes))
    assert lost(results, "assets is missing or not positive") > 10
    assert any("too: eps. Left as they are: leverage" in note for note in results.notes)


def test_the_user_can_say_which_predictors_are_amounts():
    settings = {"forecasters": "ridge", "predictors": ["history", "assets", "leverage"], "amounts": "leverage"}
    assert any(
        "too: leverage. Left as they are: assets" in note
        for note in fbrun.run(filings(), **settings, **ROLES, **QUICK).notes
    )


def test_clipping_is_stated_and_never_touches_what_is_scored():
    frame = filings().assign(factor=1.0)
    frame.loc[300, "eps"] *= 500
    results = fbrun.run(frame, forecasters="ridge", **ROLES, **QUICK)
    assert any("were clipped for training" in note for note in results.notes)
    assert frame.eps[300] in set(fbrun.run(frame, forecasters="ridge", min_train=20, **ROLES, **QUICK).forecasts.actual)


def test_an_entity_whose_outcomes_are_all_zero_is_forecast_to_stay_there():
    frame = filings()
    frame.loc[frame.firm == "F03", "eps"] = 0.0
    forecasts = fbrun.run(frame, forecasters="ridge", **ROLES, **QUICK).forecasts
    assert set(forecasts.forecast[forecasts.entity == "F03"]) == {0} and forecasts.forecast.notna().all()


SETTINGS = [
    {},
    {"predictors": ["history", "assets", "leverage", "sector"]},
    {"predictors": ["history", "all"], "per": "assets", "window": "3y"},
    {
        "predictors": ["up", "trend"],
        "per": "history",
        "derive": {"up": "growth(eps, 4)", "trend": "mean(diff(eps, 1), 3)"},
    },
]


@pytest.mark.parametrize("settings", SETTINGS)
def test_changing_anything_filed_later_moves_no_earlier_forecast(settings):
    frame, random, date = filings(), np.random.default_rng(1), pd.Timestamp("2009-08-10")
    is_later = frame.filed > date
    changed = frame.copy()
    for column in ("eps", "assets", "leverage", "factor"):
        changed.loc[is_later, column] *= random.choice([1, 3, 50], is_later.sum())
    changed.loc[is_later, "sector"] = random.choice(["aardvark", "tech", "zoo"], is_later.sum())
    changed.loc[is_later, "filed"] += pd.to_timedelta(random.integers(0, 200, is_later.sum()), "D")
    settings = {"forecasters": ["ridge", "gbm", "rf"], "horizons": [1, 2], **ROLES, **QUICK, **settings}

    def earlier(data):
        return fbrun.run(data, **settings).forecasts.loc[lambda rows: rows.origin <= date].set_index(KEY).forecast

    expected = earlier(frame)
    assert len(expected) > 1000 and earlier(changed).equals(expected) and earlier(frame[~is_later]).equals(expected)
    del settings["tests"]
    assert fbrun.audit(frame, **settings | {"forecasters": "ridge"}).passed


@dataclass(frozen=True)
class Oldest(fbrun.Forecaster):
    def forecast(self, window):
        return np.nansum(window.predict_history(40), axis=1)


def test_the_cache_notices_an_old_outcome_that_only_a_history_reaches(tmp_path):
    frame = filings()
    settings = {"forecasters": Oldest(), "predictors": "leverage", "window": "1y", "min_train": 20, **ROLES, **QUICK}
    assert not fbrun.run(frame, cache=tmp_path, **settings).manifest["cache"]["uncached"]
    assert not fbrun.run(frame, cache=tmp_path, **settings).manifest["cache"]["fitted"]
    frame.loc[0, "eps"] += 1
    assert fbrun.run(frame, cache=tmp_path, **settings).forecasts.equals(fbrun.run(frame, **settings).forecasts)


def test_a_forecaster_in_the_registry_has_predictors_of_its_own(tmp_path):
    registry = tmp_path / "own.toml"
    registry.write_text('[forecasters.ratios]\nuse = "ridge"\npredictors = ["eps", "leverage"]\nper = "assets"\n')
    both = fbrun.run(filings(), forecasters=["ratios", "ridge"], registry=registry, **ROLES, **QUICK).forecasts
    for name, settings in {"ratios": {"predictors": ["eps", "leverage"], "per": "assets"}, "ridge": {}}.items():
        alone = fbrun.run(filings(), forecasters="ridge", **settings, **ROLES, **QUICK).forecasts
        assert list(both.forecast[both.forecaster == name]) == list(alone.forecast)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"random_walk.predictors": "eps"}, "chooses its own inputs"),
        ({"ridge.predictors": "eps,factor"}, "share factor"),
        ({"ridge.per": "asets"}, "Did you mean 'assets'"),
        ({"ridge.predictors": "peek"}, "looks like an outcome"),
    ],
)
def test_a_forecasters_own_predictors_are_checked_as_the_runs_are(options, message):
    frame = filings().assign(peek=lambda rows: rows.groupby("firm").eps.shift(-1))
    with pytest.raises(fbrun.InputError, match=message):
        fbrun.run(frame, forecasters=["ridge", "random_walk"], **ROLES, **QUICK | {"options": options})


def test_on_real_filings_a_run_repeats_exactly():
    roles = {"entity": "ticker", "time": "period_end", "outcome": "netIncome", "realized": "return_1"}
    path = real_data("sec/annual_with_returns.csv")
    first, second = (
        fbrun.run(path, predictors=["history", "assets"], forecasters="ridge", tests="cg", **roles) for _ in range(2)
    )
    pd.testing.assert_frame_equal(first.forecasts, second.forecasts, check_exact=True)


def test_on_real_filings_the_defaults_beat_the_random_walk():
    roles = {"entity": "ticker", "time": "period_end", "outcome": "net_income", "known_at": "available_date"}
    models = ["ridge", "gbm", "rf", "random_walk"]
    path = real_data("sec/quarterly.csv")
    results = fbrun.run(path, forecasters=models, tests="accuracy", duplicates="first", refit="1y", **roles)
    mse = results.headlines.query("term == 'mse'").set_index("forecaster").estimate
    assert (mse / mse.random_walk).drop("random_walk").max() < 0.7


def test_a_smooth_series_is_sized_by_its_changes():
    class One(fbrun.Forecaster):
        def forecast(self, window):
            return np.ones(window.n_predict)

    years, steps = np.arange(1980, 2020), np.arange(40)
    series = {"smooth": 1000 + 2.0 * steps, "rough": 10 + 5 * (-1.0) ** steps}
    frame = pd.concat(pd.DataFrame({"id": name, "year": years, "y": y}) for name, y in series.items())
    made = fbrun.run(
        frame, entity="id", time="year", outcome="y", forecasters=One(), tests="mz", min_train=20
    ).forecasts
    assert made.groupby("entity").forecast.last().to_dict() == pytest.approx({"smooth": 8 * 2, "rough": 9})
