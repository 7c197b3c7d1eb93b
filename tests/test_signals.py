"""Forecasts, and the gaps between them, as signals in tests and splits."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import fbrun
from support import TABLE, forecast_table, lost, one

ROLES = TABLE | {"known_at": "announced", "horizon_column": "horizon", "given": "consensus", "predictors": "consensus"}
BIAS = "(consensus - ridge) / price"
KEY = ["entity", "origin", "target"]


@dataclass(frozen=True)
class Seen(fbrun.EfficiencyTest):
    signal: str

    rows = []

    def needs(self):
        return fbrun.Needs(signals=self.signal)

    def run(self, sample):
        self.rows.append(sample.rows.assign(signal=sample.numbers(self.signal)))
        yield fbrun.Estimate(estimate=0.0)


def seen(data, signal, **settings):
    fbrun.run(data, tests=Seen(signal), **ROLES | settings)
    return Seen.rows[-1]


@pytest.fixture(scope="module")
def table():
    rows = forecast_table()
    return rows.assign(p=np.random.default_rng(2).uniform(10, 50, len(rows)), sector=rows.firm.str[-1] + "x")


@pytest.fixture(scope="module")
def by_hand(table):
    made = fbrun.run(table, forecasters="ridge", tests="mz", cache=False, **ROLES).forecasts
    rows = table.query("horizon == 1").rename(columns={"firm": "entity"})
    rows = rows.merge(made[[*KEY, "forecast"]], how="left")
    return rows.assign(bias=(rows.consensus - rows.forecast) / rows.p, error=rows.actual - rows.consensus)


def test_a_forecaster_in_a_signal_is_run_but_not_tested(table, by_hand):
    options = {"levels.signals": f"{BIAS}, max(ridge, min(3, 4))", "orthogonality.regressors": f"last_outcome,{BIAS}"}
    results = fbrun.run(table, tests=["levels", "orthogonality"], options=options, columns={"price": "p"}, **ROLES)
    assert set(results.estimates.forecaster) == {"consensus"}
    found, expected = one(results, test="levels", spec="pooled", term=BIAS), smf.ols("error ~ bias", by_hand).fit()
    assert (found.estimate, found.n) == pytest.approx((expected.params.bias, expected.nobs))
    floored = smf.ols("error ~ np.maximum(forecast, 3)", by_hand).fit().params.iloc[1]
    assert one(results, spec="pooled", term="max(ridge, min(3, 4))").estimate == pytest.approx(floored)
    rows = by_hand.assign(last=by_hand.groupby("entity").actual.shift())
    joint = smf.ols("error ~ last + bias", rows).fit().params.bias
    assert one(results, test="orthogonality", spec="pooled", term=BIAS).estimate == pytest.approx(joint)
    assert lost(results, "no value of max(") == by_hand.bias.isna().sum() > 0


def test_a_split_on_a_gap_takes_breakpoints_from_all_that_were_forecast(table, by_hand):
    unreported = (table.firm < "F020") & (table.target > "2005")
    options = {"by.column": "(consensus - ridge) / p"}
    hidden = table.assign(actual=table.actual.mask(unreported & (table.target > "2009")))
    results = fbrun.run(hidden, tests="mz", splits="by", options=options, **ROLES)
    rows = by_hand.dropna(subset="bias")
    high = rows[rows.bias > rows.groupby("origin").bias.transform("median")]
    high = high[(high.entity >= "F020") | (high.target < "2009")]
    found = one(results, spec="pooled", group="high", term="forecast")
    assert (found.n, found.estimate) == pytest.approx((len(high), np.polyfit(high.consensus, high.actual, 1)[0]))


def test_a_formula_is_in_the_datas_units_whatever_the_scale(table):
    plain, scaled = (seen(table, "forecast - ridge + revision", scale=scale) for scale in (None, "p"))
    assert plain.signal.count() > 100
    pd.testing.assert_series_equal(plain.signal, scaled.signal)


def test_the_gap_is_on_each_origins_share_basis(table):
    factor = np.where((table.firm < "F030") & (table.origin < "2005"), 2.0, 1.0)
    split = table.assign(share_factor=factor, **{name: table[name] * factor for name in ("actual", "consensus", "p")})
    before, after = (seen(rows, "(consensus - random_walk) / p") for rows in (table, split))
    assert before.signal.count() > 100
    pd.testing.assert_series_equal(before.signal, after.signal)


def test_a_model_is_set_against_the_mean_of_authors_and_each_author_against_the_model(table):
    authors = pd.concat([table.assign(who="a"), table.assign(who="b", consensus=table.consensus + 1)])
    settings = {"author": "who", "predictors": "p"}
    alone = seen(table, "consensus - random_walk").signal
    each = seen(authors, "consensus - random_walk", **settings)
    np.testing.assert_allclose(each.signal[each.author == "b"], alone + 1)
    model = seen(authors, "consensus - forecast", forecasters="random_walk", **settings)
    np.testing.assert_allclose(model.signal, alone.dropna() + 0.5)


@pytest.mark.parametrize(
    "signal, message",
    [
        ("actual - ridge", "not known at the origin"),
        ("consensus - rigde", "no forecaster has that name. Did you mean 'ridge'"),
        ("consensus - rf", "could be the column or the forecaster"),
        ("consensus - lag(ridge, 1)", "only --derive can"),
        ("consensus -", "cannot be read"),
        ("ridge / sector", "sector"),
    ],
)
def test_a_faulty_signal_is_refused(table, signal, message):
    with pytest.raises(fbrun.InputError, match=message):
        seen(table.assign(rf=0.01), signal)
