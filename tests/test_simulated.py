"""The simulated source: its stated features, and patterns that follow from its assumptions."""

import pytest

import fbrun
from fbrun_sources import Simulated
from support import one


def test_it_is_seeded():
    first, again, other = (Simulated(firms=20).load(fbrun.Inputs(seed))[0] for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)
    assert Simulated(firms=20, seed=1).load(fbrun.Inputs(5))[0].equals(first)


def test_firms_enter_and_exit_and_earnings_have_heavy_tails():
    table = Simulated().load(fbrun.Inputs())[0].query("horizon == 1 and technical == 0")
    years = table.origin.dt.year
    assert (years.min(), years.max(), set(years.value_counts())) == (1986, 2019, {600})
    assert table.firm.nunique() > 1500 and 0.03 < table.actual.isna().mean() < 0.12
    assert (table.actual - table.eps).kurt() > 5
    assert (table.announced.dropna() > table.target[table.announced.notna()]).all()


def test_monthly_forecasts_improve_as_the_year_goes_by():
    table = Simulated(firms=1500, origins="monthly", horizons=1).load(fbrun.Inputs())[0].query("technical == 0")
    month = table.sort_values("origin").groupby(["firm", "target"]).cumcount()
    mse = ((table.actual - table.analysts) ** 2).groupby(month).mean()
    assert list(mse.index) == list(range(12)) and mse[11] < mse[5] < mse[0]


def slopes(**options):
    options = {f"simulated.{key}": value for key, value in options.items()} | {"cg.specs": "time"}
    splits = ["full", "rd", "age", "tech_2013"]
    return fbrun.run(forecasters="analysts", tests="cg", splits=splits, options=options | {"simulated.firms": 4000})


def test_patterns_follow_from_shrinkage_and_noise():
    results = slopes()
    assert one(results, split="rd", group="high - low").conf_high < 0
    assert one(results, split="age", group="high - low").conf_low > 0
    assert one(results, group="difference-in-differences").conf_high < 0
    unchanged = slopes(penalty=0.1)
    assert one(unchanged, group="difference-in-differences").estimate == pytest.approx(0, abs=0.01)
    assert one(unchanged).estimate < one(results).estimate - 0.1


def test_an_absurd_size_is_refused_at_once():
    with pytest.raises(fbrun.InputError, match="the limit is"):
        fbrun.run(options={"simulated.firms": 10**9})
