"""Published slopes from the Survey of Professional Forecasters: a single series, and a panel with one outcome."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fbrun
from fbrun_sources import SPF
from support import ROOT, lost, one, real_data

ROLES = {"time": "origin", "target": "target", "outcome": "actual", "given": "survey", "horizons": 3, "tests": "cg"}


def workbook(name):
    return pd.read_excel(real_data(name), engine="calamine")


def quarters(survey):
    return pd.PeriodIndex.from_fields(year=survey.YEAR.astype(int), quarter=survey.QUARTER.astype(int), freq="Q")


def vintage(table, prefix, quarter):
    return table.get(f"{prefix}{quarter.year % 100:02}Q{quarter.quarter}", pd.Series(dtype=float))


def test_mean_inflation_forecasts_underreact():
    survey, prices = workbook("spf/mean_PGDP_level.xlsx"), workbook("realtime/PQvQd.xlsx")
    prices.index = pd.PeriodIndex(prices.DATE.str.replace(":", ""), freq="Q")
    rows = []
    for origin, row in zip(quarters(survey), survey.itertuples(), strict=True):
        for ahead, growth in ((3, row.PGDP5 / row.PGDP1), (4, row.PGDP6 / row.PGDP2)):
            level = vintage(prices, "P", origin + ahead + 1).reindex([origin + ahead - 4, origin + ahead])
            rows.append(
                (str(origin), str(origin + ahead), 100 * (growth - 1), 100 * (level.iloc[1] / level.iloc[0] - 1))
            )
    table = pd.DataFrame(rows, columns=["origin", "target", "survey", "actual"])
    results = fbrun.run(table, until="2013Q2", **ROLES)
    headline, slope = one(results), one(results, spec="pooled")
    assert (slope.inference, slope.n, headline.verdict) == ("Newey-West, 5 lags", 172, "underreaction")
    assert [headline.estimate, slope.estimate] == pytest.approx([1.1990, 1.1990], abs=5e-5)
    assert slope.std_error == pytest.approx(0.5136, abs=5e-3)  # statsmodels, which closes up the four gaps


@pytest.mark.parametrize("role", ["entity", "author"])
def test_respondents_who_forecast_one_outcome_get_no_time_effects(role):
    survey, rates = workbook("spf/Individual_UNEMP.xlsx"), workbook("realtime/rucQvMd.xlsx")
    rates.index = pd.PeriodIndex(rates.DATE.str.replace(":", "-"), freq="M").asfreq("Q")
    parts = []
    for ahead in (3, 4):
        targets = quarters(survey) + ahead
        actuals = {target: vintage(rates, "RUC", target + 1).get(target, pd.Series()).mean() for target in set(targets)}
        columns = {"who": survey.ID, "origin": quarters(survey), "target": targets, "actual": targets.map(actuals)}
        parts.append(pd.DataFrame({**columns, "survey": survey[f"UNEMP{ahead + 2}"]}))
    results = fbrun.run(pd.concat(parts), until="2016Q4", **{role: "who"}, **ROLES)
    slope = one(results, spec="pooled")
    assert (slope.inference, slope.n) == ("Driscoll-Kraay, 5 lags", 5348)
    assert [one(results).estimate, slope.estimate] == pytest.approx([0.3413, 0.3413], abs=5e-5)
    assert one(results, spec="time").status == "not_applicable"
    assert one(results, spec="within").estimate > 0.25


def spf(horizons=3, tests="cg", forecasters="spf", **settings):
    options = {f"spf.{key}": settings.pop(key) for key in list(settings) if key in SPF.__dataclass_fields__}
    options.setdefault("spf.folder", real_data("spf"))
    return fbrun.run("spf", options=options, horizons=horizons, tests=tests, forecasters=forecasters, **settings)


@pytest.mark.parametrize(
    "settings, slope, n",
    [
        ({"until": "2013Q2"}, 1.1990, 172),
        ({"until": "2013Q2", "release": 4}, 1.2253, 173),
        ({"until": "2016Q4", "variable": "UNEMP", "level": "individual"}, 0.3413, 5348),
    ],
)
def test_the_source_gives_those_slopes_from_the_workbooks_as_downloaded(settings, slope, n):
    headline = one(spf(**settings))
    assert (headline.estimate, headline.n) == (pytest.approx(slope, abs=5e-5), n)


def test_screened_respondents_come_near_bordalo_gennaioli_ma_and_shleifers_slope():
    results = spf(until="2016Q4", variable="UNEMP", level="individual", outlier_iqr=5, min_rows=10)
    assert one(results).estimate == pytest.approx(0.337, abs=0.01) and lost(results, "interquartile") > 0


def test_a_model_forecasts_the_surveys_targets_without_look_ahead():
    options = {
        "spf.folder": real_data("spf"),
        "spf.variable": "RGDP",
        "spf.level": "median",
        "spf.also": "INDPROD,UNEMP",
    }
    results = fbrun.run("spf", options=options, forecasters=["spf", "ridge"], tests="accuracy", horizons=0)
    assert len(results.manifest["dataset"]["predictors"]) == 12
    assert one(results, forecaster="spf", term="mse").estimate < one(results, forecaster="ridge", term="mse").estimate
    assert set(fbrun.audit("spf", options=options, forecasters="ridge").movements.moved) == {0}


def test_growth_is_chained_and_never_crosses_a_change_of_base():
    """Prices rise 1% a quarter and are rebased in 2001Q2. The survey expects 2% a quarter, on a base of its own."""
    quarters = pd.period_range("1999Q1", "2002Q4", freq="Q")
    prices = pd.DataFrame({"DATE": quarters.strftime("%Y:Q%q")})
    for vintage in quarters[6:]:
        base = 100 if vintage < pd.Period("2001Q2") else 37
        prices[vintage.strftime("P%yQ%q")] = pd.Series(base * 1.01 ** np.arange(16)).where(quarters < vintage)
    prices.to_excel("PQvQd.xlsx", index=False, na_rep="#N/A")
    survey = pd.DataFrame({"YEAR": 2001, "QUARTER": [1], **{f"PGDP{n}": 55 * 1.02**n for n in range(1, 7)}})
    survey.to_excel("meanLevel (1).xlsx", sheet_name="PGDP", index=False)
    rows = fbrun.check("spf").table
    np.testing.assert_allclose(rows.spf, [100 * (1.02**n * 1.01 ** (4 - n) - 1) for n in (1, 2, 3, 4, 4)])
    np.testing.assert_allclose(rows.actual, 100 * (1.01**4 - 1))
    np.testing.assert_allclose(rows.PGDP_1, 400 * np.log(1.01))
    assert [f"{day:%Y-%m-%d}" for day in rows.iloc[1][["origin", "target", "published"]]] == [
        "2001-02-15",
        "2001-06-30",
        "2001-08-15",
    ]
    with pytest.raises(fbrun.InputError, match=r"no Individual_PGDP\.xlsx"):
        fbrun.check("spf", options={"spf.level": "individual"})


def test_the_script_that_follows_coibion_and_gorodnichenko():
    script = ROOT / "examples" / "coibion_gorodnichenko.py"
    run = subprocess.run([sys.executable, script, real_data("spf").parent], capture_output=True, text=True)
    assert run.returncode == 0 and "1.1942 (0.4966), N 173" in run.stdout, run.stderr
