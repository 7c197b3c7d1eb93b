"""Every built-in passes `fbrun.testing.check`, and broken plugins do not."""

import numpy as np
import pytest
from sklearn.linear_model import SGDRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fbrun
import fbrun_valuation
import leaky
from fbrun.config.catalog import Catalog
from fbrun.testing import check

ENTRIES = Catalog.installed().entries
QUICK = {"n_estimators": 10, "epochs": 5, "column": "industry"}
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


class Careless(fbrun.EfficiencyTest):
    def run(self, sample):
        yield from [fbrun.Estimate(estimate=np.random.default_rng().normal(), p_value=1.5)] * 2


@pytest.mark.parametrize(
    "plugin, faults",
    [
        (leaky.ScalesOnNewRows, ["LOOK-AHEAD"]),
        (leaky.PoolsWindows, ["LOOK-AHEAD"]),
        (leaky.ReadsOutcomes, ["LOOK-AHEAD"]),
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
