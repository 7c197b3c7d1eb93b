"""Published slopes from the Survey of Professional Forecasters: a single series, and a panel with one outcome."""

import pandas as pd
import pytest

import fbrun
from support import one, real_data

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
    slope = one(fbrun.run(table, until="2013Q2", **ROLES))
    assert (slope.spec, slope.inference, slope.n, slope.verdict) == (
        "pooled",
        "Newey-West, 5 lags",
        172,
        "underreaction",
    )
    assert slope.estimate == pytest.approx(1.1990, abs=5e-5)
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
    slope = one(results)
    assert (slope.spec, slope.inference, slope.n) == ("pooled", "Driscoll-Kraay, 5 lags", 5348)
    assert slope.estimate == pytest.approx(0.3413, abs=5e-5)
    assert one(results, spec="time").status == "not_applicable"
    assert one(results, spec="within").estimate > 0.25
