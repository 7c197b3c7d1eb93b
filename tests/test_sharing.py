"""Work shared between windows changes no forecast, on windows large enough to take the shared paths."""

import numpy as np
import pandas as pd
import pytest

import fbrun
from fbrun_forecasters import Boosting, Ridge, SklearnBoosting, SklearnRidge

ROLES = {"entity": "firm", "time": "month", "outcome": "y", "lag": "0m", "tests": "accuracy", "jobs": 1}
ROLES["predictors"] = "all"
DATE = pd.Timestamp("2002-05-31")


def monthly(firms=400, months=34):
    """Next month's outcome depends on heavy-tailed predictors, one in dollars, and on a rising common one."""
    random = np.random.default_rng(0)
    month, firm = np.indices((months, firms)).reshape(2, -1)
    frame = pd.DataFrame(random.standard_t(4, (len(firm), 6)), columns=list("abcdef"))
    truth = np.abs(frame.a) + np.tanh(frame.b) + 2 * np.sin(month / 2)
    frame = frame.assign(
        b=1e11 + 1e9 * frame.b, prices=100.0 + month, y=truth.shift(firms) + frame.f.iloc[::-1].values / 4
    )
    frame.loc[random.random(len(frame)) < 0.05, "c"] = np.nan
    return frame.assign(firm=firm, month=pd.date_range("2000-01", periods=months, freq="ME")[month])


def forecasts(frame, model, **settings):
    results = fbrun.run(frame, forecasters=model, **ROLES | settings)
    assert not results.failures
    return results.forecasts.set_index(["origin", "entity"])


@pytest.mark.parametrize("window", ["3m", "14m", "expanding"])
def test_later_rows_move_no_bin_or_shared_moment(window):
    frame, models = monthly(), [Boosting(n_estimators=10), Ridge()]
    future, columns = frame.month > DATE, ["a", "b", "c", "prices", "y"]
    wild, empty = frame.copy(), frame.copy()
    wild.loc[future, columns] *= -1e3
    empty.loc[future, columns[:-1]] = np.nan
    original, *others = (
        forecasts(each, models, window=window).query("origin <= @DATE").forecast
        for each in (frame, wild, empty, frame[~future])
    )
    for other in others:
        pd.testing.assert_series_equal(other, original, check_exact=True)


class Alone(fbrun.Forecaster):
    def __init__(self, model):
        self.model = model

    def forecast(self, window):
        return self.model.forecast(window)


@pytest.mark.parametrize("settings", [{"window": "14m"}, {"window": "8m", "winsorize": 0.01}])
@pytest.mark.parametrize("model", [Boosting(n_estimators=10), Ridge()])
def test_a_window_gives_the_same_alone_as_among_its_neighbours(model, settings):
    frame = monthly()
    assert forecasts(frame, model, **settings).forecast.equals(forecasts(frame, Alone(model), **settings).forecast)


@pytest.mark.parametrize("settings", [{}, {"window": "14m"}, {"window": "8m", "winsorize": 0.01, "refit": "1q"}])
def test_ridge_from_shared_moments_equals_scikit_learns(settings):
    frame = monthly()
    frame.loc[frame.month < "2000-09", "d"] = np.nan  # unfilled cells, whose value depends on the window
    frame.loc[frame.firm % 2 == 0, "month"] -= pd.Timedelta(days=3)
    settings = settings | {
        "known_at": "filed",
        "lag": "1m",
        "frame": frame.assign(filed=frame.month + pd.to_timedelta(frame.firm % 20, "D")),
    }
    ours, reference = (forecasts(model=model, **settings).forecast for model in (Ridge(), SklearnRidge()))
    np.testing.assert_allclose(ours, reference, rtol=1e-8, atol=1e-8)


def test_a_drifting_predictor_is_cut_afresh():
    def mse(model):
        made = forecasts(monthly(), model, window="12m").query("origin >= '2001'")
        return np.mean((made.actual - made.forecast) ** 2)

    assert mse(Boosting(n_estimators=30)) == pytest.approx(mse(SklearnBoosting(n_estimators=30)), rel=0.02)


@pytest.mark.parametrize("alpha", [30, "auto"])
def test_long_expanding_windows_merge_their_older_blocks(alpha):
    class Blocks(fbrun.Forecaster):
        def forecast(self, window):
            assert sum(map(len, window.blocks)) == window.n_train
            return np.full(window.n_predict, len(window.blocks))

    frame = monthly(firms=20, months=150)
    frame.loc[frame.month.between("2000-03", "2001-09"), "d"] = np.nan  # too long a gap to be filled
    ours, reference = (
        forecasts(frame, name, options={f"{name}.alpha": alpha}, refit="2m").forecast
        for name in ("ridge", "sklearn_ridge")
    )
    np.testing.assert_allclose(ours, reference, rtol=1e-8, atol=1e-8)
    assert forecasts(frame, Blocks()).forecast.max() < 60  # of 149 months
    early = forecasts(frame[frame.month < "2007"], "ridge", options={"ridge.alpha": alpha}, refit="2m").forecast
    assert early.equals(ours[early.index])


@pytest.mark.parametrize("window", ["4m,9m", ["4m", "9m"]])
def test_each_horizon_can_have_its_own_window(window):
    together = forecasts(monthly(firms=60), Ridge(), window=window, horizons=[1, 2, 3])
    for horizon, span in {1: "4m", 2: "9m", 3: "9m"}.items():
        alone = forecasts(monthly(firms=60), Ridge(), window=span, horizons=horizon)
        assert together.forecast[together.horizon == horizon].equals(alone.forecast)


@pytest.mark.parametrize("fill", ["median", "mean"])
def test_gaps_are_filled_from_the_industrys_cross_section(fill):
    class Shows(fbrun.Forecaster):
        def forecast(self, window):
            return window.X_predict[:, window.predictors.index("c")]

    frame = monthly(firms=90, months=4)
    frame["industry"] = (frame.firm % 7).where(frame.firm > 8)
    frame.loc[(frame.industry == 3) | (frame.firm == 2), "c"] = np.nan
    expected = frame.c.fillna(frame.groupby(["month", "industry"]).c.transform(fill))
    expected = expected.fillna(frame.groupby("month").c.transform(fill))
    expected.index = pd.MultiIndex.from_arrays([frame.month, frame.firm.astype("str")])
    shown = forecasts(frame, Shows(), fill=fill, bounds=False).forecast
    np.testing.assert_allclose(shown, expected[shown.index])
