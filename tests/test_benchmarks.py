"""`seasonal_walk`, `ar` and `lgbm`, against other software and against slow, obvious calculations."""

from dataclasses import dataclass

import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy import signal
from statsmodels.api import OLS, add_constant
from statsmodels.tsa.ar_model import AutoReg

import fbrun
from fbrun.testing import check
from fbrun_forecasters import Autoregression, LightGBM, SeasonalWalk, histories
from support import ROLES, history, real_data

QUARTERS = pd.date_range("2000-03-31", periods=48, freq="QE")
HISTORY = {"entity": "firm", "time": "quarter", "outcome": "y"}


def quarterly(firms=3, holes=0.0):
    random = np.random.default_rng(0)
    noise = signal.lfilter([1], [1, -0.5], random.normal(size=(firms, len(QUARTERS))))
    values = 50 + noise + np.resize([0, 3, -2, 1], len(QUARTERS))
    frame = pd.DataFrame(values, columns=QUARTERS).rename_axis(index="firm", columns="quarter").stack()
    frame = frame.reset_index(name="y").assign(firm=lambda rows: "F" + rows.firm.astype("str"))
    return frame[random.random(len(frame)) >= holes]


def single(values):
    return pd.DataFrame({"firm": "F0", "quarter": QUARTERS[: len(values)], "y": values})


def run(data, model, horizon=1, **settings):
    settings = HISTORY | {"cache": False, "jobs": 1} | settings
    return fbrun.run(data, forecasters={"model": model}, tests="summary", horizons=horizon, **settings)


def forecasts(data, model, horizon=1, **settings):
    made = run(data, model, horizon, **settings).forecasts
    return made[made.horizon == horizon].set_index(["entity", "target"]).forecast


def public_pasts(data, horizon):
    """Each row's entity and target, and the entity's outcomes until its origin, with NaN in the gaps."""
    for firm, rows in data.groupby("firm"):
        outcomes = rows.set_index("quarter").y.reindex(QUARTERS)
        for quarter in rows.quarter:
            yield (firm, quarter + pd.offsets.QuarterEnd(horizon)), outcomes[:quarter].to_numpy()


def assert_forecasts(found, expected):
    expected = {key: value for key, value in expected.items() if not np.isnan(value)}
    assert len(expected) > 20
    assert found.to_dict() == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("drift", [False, True])
@pytest.mark.parametrize("horizon", [1, 3, 4, 6])
def test_the_seasonal_walk_takes_the_latest_outcome_of_the_targets_season(horizon, drift):
    data, expected = quarterly(holes=0.3), {}
    for key, past in public_pasts(data, horizon):
        past = pd.Series(past[-40:] if drift else past[-12:])
        years_back = (len(past) - 1 + horizon - past.dropna().index) / 4
        same_season = [back for back in zip(years_back, past.dropna(), strict=True) if back[0] % 1 == 0]
        if same_season:
            years, value = same_season[-1]
            expected[key] = value + (years * past.diff(4).mean() if drift else 0)
    assert_forecasts(forecasts(data, SeasonalWalk(drift=drift), horizon), expected)


def test_without_seasons_it_is_the_random_walk():
    for data, model, roles in (history(holes=0.2), SeasonalWalk(), ROLES), (quarterly(), SeasonalWalk(season=1), {}):
        assert forecasts(data, model, 2, **roles).equals(forecasts(data, "random_walk", 2, **roles))


def autoreg(values, order, steps):
    return AutoReg(values, order).fit().forecast(steps)


@pytest.mark.parametrize("order, horizon", [(1, 1), (4, 1), (2, 5)])
def test_ar_equals_statsmodels(order, horizon):
    data = quarterly()
    expected = {
        key: autoreg(past[-30:], order, horizon)[-1]
        for key, past in public_pasts(data, horizon)
        if len(past) - order >= 15
    }
    assert_forecasts(forecasts(data, Autoregression(order=order, periods=30, min_observations=15), horizon), expected)


@pytest.mark.parametrize("horizon", [1, 6])
def test_fosters_model_is_an_autoregression_of_seasonal_differences(horizon):
    data, expected = quarterly(), {}
    for key, past in public_pasts(data, horizon):
        if len(past) >= 20:
            path = list(past[-40:])
            for change in autoreg(np.subtract(path[4:], path[:-4]), 1, horizon):
                path.append(path[-4] + change)
            expected[key] = path[-1]
    assert_forecasts(forecasts(data, Autoregression(seasonal=True, min_observations=15), horizon), expected)


def test_ar_leaves_out_observations_that_touch_a_gap():
    data, expected = quarterly(holes=0.15), {}
    for key, past in public_pasts(data, 1):
        y = pd.Series(past[-40:])
        rows = pd.DataFrame({"y": y, "first": y.shift(1), "second": y.shift(2)}).dropna()
        if len(rows) >= 12:
            slopes = OLS(rows.y, add_constant(rows[["first", "second"]])).fit().params
            expected[key] = slopes @ np.array([1, past[-1], past[-2]])
    assert np.isnan(list(expected.values())).any()
    assert_forecasts(forecasts(data, Autoregression(order=2, min_observations=12)), expected)


def test_both_reach_across_periods_that_are_not_yet_public():
    data = quarterly()
    table = data.assign(
        origin=data.quarter - pd.offsets.QuarterEnd(1), out=data.quarter + pd.DateOffset(months=4), expert=50.0, h=1
    )
    roles = {"time": "origin", "target": "quarter", "known_at": "out", "given": "expert", "horizon_column": "h"}
    for model in Autoregression(order=2, periods=100), Autoregression(seasonal=True, periods=100), SeasonalWalk(True):
        found = forecasts(table, model, 1, **roles).sort_index().loc[:, QUARTERS[20] : QUARTERS[38]]
        expected = forecasts(data, model, 3)[found.index]
        assert len(found) == 3 * 19 and found.to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-9)


@pytest.mark.parametrize(
    "values",
    [np.zeros(20), np.full(20, 1e11 / 3), 1e11 + 0.25 * np.arange(20), np.resize([0.1, 0.7], 20)],
    ids=["zero", "constant", "trend", "alternating"],
)
def test_ar_continues_a_history_whose_lags_are_collinear(values):
    found = forecasts(single(values), Autoregression(order=3), 2)[:-2]
    assert len(found) == 4 and found.to_numpy() == pytest.approx(values[-4:], rel=1e-14, abs=1e-9)


def test_an_explosive_forecast_is_bounded_and_counted():
    results = run(single(3.0 ** np.arange(8)), Autoregression())
    assert results.forecasts.query("horizon == 1").forecast.tolist() == pytest.approx([2 * 3**6 - 1, 2 * 3**7 - 1])
    assert results.details.query("horizon == 1").bounded.sum() == 2


@pytest.mark.parametrize("model", [Autoregression(order=3), Autoregression(seasonal=True), SeasonalWalk(drift=True)])
def test_a_row_has_the_same_bits_whatever_rows_are_beside_it(model, monkeypatch):
    data = quarterly(firms=11, holes=0.05)
    together = forecasts(data, model, 2, refit="5y")
    assert together.loc[["F7"]].equals(forecasts(data[data.firm == "F7"], model, 2))
    monkeypatch.setattr(histories, "_CELLS_AT_ONCE", 400)
    assert together.equals(forecasts(data, model, 2, refit="5y"))


def test_options_that_could_give_no_forecast_are_refused():
    with pytest.raises(fbrun.InputError, match="needs 51 periods"):
        run(quarterly(), Autoregression(order=12))
    with pytest.raises(fbrun.InputError, match="at least 3"):
        run(quarterly(), "ar", options={"model.order": 2, "model.min_observations": 2})


def test_ar_on_us_inflation():
    prices = pd.read_csv(real_data("fred-md/current.csv"), skiprows=[1])
    data = pd.DataFrame({"month": pd.to_datetime(prices.sasdate), "y": 100 * np.log(prices.CPIAUCSL).diff()})
    data = data[data.month.dt.year.between(1960, 2015)]
    settings = {"entity": None, "time": "month", "lag": "0m"}
    found = forecasts(data, Autoregression(order=4, periods=364), **settings).to_numpy()[-312:-1]
    values = data.y.to_numpy()
    expected = [autoreg(values[:end][-364:], 4, 1)[0] for end in range(len(values) - 311, len(values))]
    assert found == pytest.approx(expected, rel=1e-9)
    assert np.mean((values[-311:] - found) ** 2) == pytest.approx(0.064439, rel=0.01)  # refitted only yearly


@dataclass(frozen=True)
class Direct(fbrun.Forecaster):
    """LightGBM's own estimator, on the outcomes as they are."""

    objective: str = "regression"

    accepts_missing = True
    accepts_categories = True

    def forecast(self, window):
        X, y = window.X_train, window.y_train
        assert np.isnan(X).any() and window.categorical
        model = lightgbm.LGBMRegressor(objective=self.objective, n_jobs=1, verbosity=-1)
        level = 0
        if self.objective == "huber":
            level, distances = np.median(y), np.abs(y - np.median(y))
            model.set_params(alpha=0.9 * 1.4826 * np.median(distances[distances > 0]), boost_from_average=False)
        model.fit(X, y - level, categorical_feature=list(window.categorical))
        return level + model.predict(window.X_predict)


def boosted(model, factor=1.0):
    data = history(firms=150, years=6, holes=0.1)
    data["eps"] = factor * (data.eps + 2 * (data.industry == "I1"))
    settings = {"predictors": ["signal", "assets", "industry"], "refit": "1y", "min_train": 300}
    return forecasts(data, model, **ROLES | settings).to_numpy() / factor


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("loss, objective", [("squared", "l2"), ("absolute", "l1"), ("huber", "huber")])
def test_lgbm_is_lightgbm_with_its_defaults_in_any_units(loss, objective):
    found = boosted(LightGBM(loss=loss))
    # Rescaling changes the rounding, which decides between splits that divide the training rows alike.
    assert np.mean(np.abs(found - boosted(Direct(objective))) < 1e-5) > 0.95
    assert np.array_equal(found, boosted(LightGBM(loss=loss), factor=2.0**37))


@pytest.mark.parametrize(
    "model", [SeasonalWalk(drift=True, season=2), Autoregression(seasonal=True, min_observations=2)]
)
def test_other_settings_keep_the_contract(model):
    check(model)
