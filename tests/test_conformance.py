"""Every built-in passes `fbrun.testing.check`, and broken plugins do not."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import SGDRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fbrun
import fbrun_valuation
import leaky
from fbrun.config.catalog import Catalog
from fbrun.testing import SETTINGS, check, example

ENTRIES = Catalog.installed().entries
QUICK = {"n_estimators": 10, "epochs": 5, "column": "industry", "signal": "forecast / price", "rebalance": "1y"}
# Columns for the roles of the earnings models and of the tests that use prices.
STAND_INS = {
    "columns": {
        "dividends": "rd",
        "accruals": "signal",
        "total_accruals": "signal",
        "shares": "price",
        "book": "price",
    },
    "derive": {"market_equity": "price", "size": "log(price)", "return_1": "rd"},
    "realized": ["return_1"],
}


def quick(plugin):
    return plugin(**{key: value for key, value in QUICK.items() if key in plugin.__dataclass_fields__})


@pytest.mark.parametrize(
    "entry",
    [
        pytest.param(entry, id=name, marks=[pytest.mark.gpu] * (entry.device == "cuda"))
        for kind in ("forecaster", "test", "split")
        for name, entry in ENTRIES[kind].items()
    ],
)
def test_built_ins(entry):
    if entry.obstacle:
        pytest.skip(entry.obstacle)
    check(quick(entry.plugin), options={"gbm.n_estimators": 10, "rf.n_estimators": 10}, **STAND_INS)


def test_xgboost_on_the_cpu():
    pytest.importorskip("xgboost")
    check(ENTRIES["forecaster"]["xgb_gbm"].plugin(n_estimators=10, device="cpu"))


def test_a_tuned_forecaster_and_a_random_estimator():
    check(ENTRIES["forecaster"]["ridge"].plugin(alpha="auto"))
    check(make_pipeline(StandardScaler(), SGDRegressor()))


class Unpicklable(fbrun.Forecaster):
    def __reduce__(self):
        raise TypeError("holds a connection")

    def forecast(self, window):
        return window.predict.last_outcome


class ManyDiffers(fbrun.Forecaster):
    def forecast(self, window):
        return window.predict.last_outcome

    @classmethod
    def forecast_many(cls, variants, windows):
        return ([window.predict.last_outcome * 0.9] for window in windows)


class DividesByConstants(fbrun.Forecaster):
    def forecast(self, window):
        raise ZeroDivisionError("a constant column")


class OneTooFew(fbrun.Forecaster):
    def forecast(self, window):
        return window.predict.last_outcome.to_numpy()[1:]


class ForecastsTheTrainingRows(fbrun.Forecaster):
    def forecast(self, window):
        return pd.Series(window.y_train)


@dataclass(frozen=True)
class Seasonal(fbrun.Forecaster):
    """The mean of the target's season over five unbroken years, corrected by that rule's mean error in training."""

    frequency: str = "quarterly"
    leaks: bool = False

    def forecast(self, window):
        if window.calendar.frequency != self.frequency:
            raise fbrun.NotApplicable(f"It needs {self.frequency} data.")
        season = window.calendar.season

        def rule(history):
            return np.where(np.isnan(history).any(axis=1), np.nan, history[:, ::season].mean(axis=1))

        errors = pd.Series(window.y_train - rule(window.train_history(5 * season)))
        forecasts = pd.Series(rule(window.predict_history(5 * season)) + errors.mean())
        return forecasts.groupby(window.predict.entity).transform("mean") if self.leaks else forecasts


class RefusesAllButYears(fbrun.Forecaster):
    def check(self, panel):
        if panel.calendar.frequency != "annual":
            raise fbrun.InputError("It needs annual data.")

    def forecast(self, window):
        return window.X_predict[:, window.predictors.index("signal")]


class CrashesOnQuarters(fbrun.Forecaster):
    def forecast(self, window):
        return window.predict.last_outcome * {"annual": 1}[window.calendar.frequency]


class Careless(fbrun.EfficiencyTest):
    def run(self, sample):
        yield from [fbrun.Estimate(estimate=np.random.default_rng().normal(), p_value=1.5)] * 2


@pytest.mark.parametrize(
    "plugin, faults",
    [
        (leaky.ScalesOnNewRows, ["LOOK-AHEAD"]),
        (leaky.PoolsWindows, ["LOOK-AHEAD"]),
        (leaky.ReadsOutcomes, ["LOOK-AHEAD"]),
        (leaky.CentresHistories, ["LOOK-AHEAD"]),
        (leaky.ReadsTheNextRowsHistory, ["On quarterly data", "LOOK-AHEAD"]),
        (Seasonal(leaks=True), ["On quarterly data", "LOOK-AHEAD"]),
        (Seasonal("monthly"), ["On annual data", "On quarterly data", "needs monthly data", "pass a frequency"]),
        (CrashesOnQuarters, ["On quarterly data: It crashed", "KeyError"]),
        (OneTooFew, ["Return one value for each row"]),
        (ForecastsTheTrainingRows, ["Return one value for each row"]),
        (leaky.Unseeded, ["NOT REPEATABLE"]),
        (leaky.SplitsOnOutcomes, ["LOOK-AHEAD"]),
        (leaky.SplitsOnTheWholeSamplesMedian, ["LOOK-AHEAD"]),
        (Unpicklable, ["two workers"]),
        (ManyDiffers, ["each window alone"]),
        (DividesByConstants, ["ZeroDivisionError: a constant column"]),
        (fbrun_valuation.Rates, ["does not apply", "market_equity"]),
        (Careless, ["same key", "outside 0 to 1", "without its hypothesis", "run again"]),
    ],
)
def test_broken_plugins_fail_with_the_reason(plugin, faults):
    with pytest.raises(AssertionError) as failure:
        check(plugin)
    assert [fault for fault in faults if fault not in str(failure.value)] == []


@pytest.mark.parametrize("plugin", [Seasonal, RefusesAllButYears])
def test_a_forecaster_need_apply_to_only_one_sample(plugin):
    check(plugin)


def test_a_refusal_of_every_sample_is_raised():
    with pytest.raises(fbrun.InputError, match="needs annual data"):
        check(RefusesAllButYears, frequency="monthly")
    with pytest.raises(fbrun.InputError, match="no frequency 'hourly'"):
        check(Seasonal, frequency="hourly")


@pytest.mark.parametrize(
    "frequency", ["daily", "business", "weekly", "2w", "monthly", "semiannual", "annual", "5y", "integer"]
)
def test_other_frequencies_tell_honest_from_leaky(frequency):
    check(ENTRIES["forecaster"]["ridge"].plugin, frequency=frequency)
    with pytest.raises(AssertionError, match="LOOK-AHEAD"):
        check(leaky.ReadsTheNextRowsHistory, frequency=frequency)


def test_a_monthly_model_has_five_years_to_learn_from():
    check(Seasonal("monthly"), frequency="monthly")


def test_the_quarterly_sample_has_gaps_late_filers_and_a_split():
    frame = example("quarterly")
    steps = frame.groupby("firm")[["period", "filed", "share_factor"]].diff()
    assert (steps.period > pd.Timedelta(days=100)).any()
    assert (steps.filed < pd.Timedelta(0)).any()
    assert (steps.share_factor < 0).any()
    assert list(frame) == [*example(), "share_factor"]
    assert not fbrun.run(frame, forecasters="random_walk", tests="accuracy", **SETTINGS).failures
