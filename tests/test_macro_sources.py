"""Macro forecasts from the files as published, against values that were computed without fbrun."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fbrun
from support import ROOT, one, real_data, sample_rows


@pytest.fixture
def documented(cli, no_figures):
    """Runs the manual's command that has some words, and returns its estimates."""

    def run(words, folder):
        Path("downloads").symlink_to(real_data(folder).parent)
        lines = (ROOT / "docs" / "macro.md").read_text().replace("\\\n", " ").splitlines()
        line = next(line for line in lines if line.startswith("fbrun ") and words in re.sub(" +", " ", line))
        result = cli("", *shlex.split(line, comments=True)[1:])
        assert result.exit_code == 0, result.output
        return (
            pd.read_csv("fbrun-out/results.csv").query("period == 'all' and headline").set_index(["forecaster", "term"])
        )

    return run


def test_romer_and_romers_regression(documented):
    found = documented("greenbook.spf=median", "greenbook").loc["greenbook"]
    assert list(found.estimate[["forecast", "other"]]) == pytest.approx([1.3785, -0.3694], abs=5e-5)
    assert set(found.n) == {93}


def test_the_ecbs_respondents_between_the_first_two_rounds(documented):
    found = documented("quarter == 2", "ecb-spf").loc["ecb_spf", "revision"]
    assert (found.estimate, found.n) == (pytest.approx(0.5197, abs=5e-5), 819)


def test_an_autoregression_on_fred_md(documented):
    found = documented("--window 30y", "fred-md").loc["ols", "mse"]
    assert (found.estimate, found.n) == (pytest.approx(0.064439, abs=5e-7), 311)


def test_the_bank_of_englands_bias_and_slope(documented):
    found = documented("--release 13", "boe").loc["mpr"].estimate
    assert (found.bias / 100, found.revision) == pytest.approx((0.007026, 0.210560), abs=5e-7)


def test_the_imfs_editions(documented):
    found = documented("weodat.csv", "weo").query("horizon == 1").loc["prediction"]
    rows = (
        pd.read_csv(real_data("weo/weodat.csv")).query("target == 'ngdp_rpch'").sort_values("horizon", ascending=False)
    )
    rows["revision"] = rows.groupby(["country", "target_year"]).prediction.diff()
    rows = rows[rows.horizon < 1].dropna(subset=["revision", "tv_1"])
    pooled = pd.read_csv("fbrun-out/results.csv").query("test == 'cg' and spec == 'pooled' and horizon == 1")
    assert found.n["revision"] == len(rows)
    assert pooled.estimate.item() == pytest.approx(np.polyfit(rows.revision, rows.tv_1 - rows.prediction, 1)[0])


def prices():
    """They rise 1% a quarter."""
    quarters = pd.period_range("1998Q1", "2004Q4", freq="Q")
    matrix = {"DATE": quarters.strftime("%Y:Q%q")}
    for vintage in quarters[8:]:
        matrix[vintage.strftime("CPI%yQ%q")] = pd.Series(1.01 ** np.arange(len(quarters))).where(quarters < vintage)
    pd.DataFrame(matrix).to_excel("cpiQvQd.xlsx", index=False)


def table_of(source, **options):
    return fbrun.check(source, options={f"{source}.{key}": value for key, value in options.items()}).table


def test_the_surveys_rates_of_inflation_are_compounded_with_the_published_ones():
    prices()
    rates = np.array([9.0, 1, 2, 3, 4, 5])
    survey = pd.DataFrame([{"YEAR": 2001, "QUARTER": 1} | {f"CPI{n + 1}": rate for n, rate in enumerate(rates)}])
    survey.to_excel("meanLevel.xlsx", sheet_name="CPI", index=False)
    factors = np.append([1.01] * 3, (1 + rates[1:] / 100) ** 0.25)
    yearly, quarterly = (table_of("spf", variable="CPI", growth=growth) for growth in ("year", "quarter"))
    np.testing.assert_allclose(yearly.spf, [100 * (factors[h : h + 4].prod() - 1) for h in range(5)])
    np.testing.assert_allclose(quarterly.spf, rates[1:])
    np.testing.assert_allclose([yearly.actual, quarterly.actual], 100 * (1.01**4 - 1))


def test_an_interest_rate_comes_from_freds_file_and_a_returning_number_is_someone_else():
    months = pd.date_range("1989-01-01", "2003-12-01", freq="MS")
    pd.DataFrame({"observation_date": months, "TB3MS": months.month}).to_csv("TB3MS.csv", index=False)
    answers = pd.DataFrame({"YEAR": [1990, 1992, 2000, 2001], "QUARTER": 1, "ID": 7})
    answers.assign(**{f"TBILL{n}": n for n in range(1, 7)}).to_excel("Individual_TBILL.xlsx", index=False)
    options = {"variable": "TBILL", "level": "individual"}
    rows = table_of("spf", **options, outturns="TB3MS.csv").query("horizon == 1")
    assert list(rows.respondent) == ["7", "7", "7 from 2000Q1", "7 from 2000Q1"]
    assert set(rows.actual) == {5} and set(rows.spf) == {3}
    assert set(table_of("spf", **options, outturns="TB3MS.csv", new_after=10).respondent) == {"7"}
    with pytest.raises(fbrun.InputError, match="download from FRED that has the column TB3MS"):
        table_of("spf", **options)


def test_which_greenbooks_are_used_and_how_they_are_revised():
    prices()
    dates = [20010124, 20010314, 20010509, 20010620]
    columns = [*(f"B{n}" for n in range(1, 5)), *(f"F{n}" for n in range(10))]
    books = pd.DataFrame({f"gPCPI{name}": [1.0, 2, 4, 8] for name in columns}).assign(GBdate=dates, gPCPIB1=3.0)
    books.to_excel("GBweb_Row_Format.xlsx", sheet_name="gPCPI", index=False)
    for edition, expected in {"middle": [1, 4], "first": [1, 4], "last": [2, 8]}.items():
        assert list(table_of("greenbook", variable="CPI", edition=edition).query("horizon == 0").greenbook) == expected
    yearly = table_of("greenbook", variable="CPI", growth="year").query("horizon == 2").greenbook
    assert yearly.iloc[0] == pytest.approx(100 * ((1.03 * 1.01**3) ** 0.25 - 1))
    options = {"greenbook.variable": "CPI", "greenbook.edition": "all"}
    assert list(sample_rows("greenbook", "revision", options=options).revision) == [1, 2, 4]


def ecb_round(name, point, month="Mar"):
    year = int(name[:4])
    lines = []
    for title, shift in {"INFLATION EXPECTATIONS": 0, "GROWTH EXPECTATIONS": 20, "EXPECTED UNEMPLOYMENT": 5}.items():
        lines += [f"{title},,,", "TARGET_PERIOD,FCT_SOURCE,POINT,T0_0"]
        targets = (year, year + 1, f"{year + 1}{month}")
        lines += [f"{target},{who},{point + shift + who}," for target in targets for who in (1, 2)]
        lines.append(",,,")
    Path(f"{name}.csv").write_text("\n".join(lines))


def test_no_revision_spans_a_missing_round_and_sections_stay_apart():
    for name, point in {"2020Q1": 1, "2020Q2": 2, "2020Q4": 4, "2021Q1": 8}.items():
        ecb_round(name, point)
    months = pd.period_range("2019-01", "2022-12", freq="M")
    pd.DataFrame({"TIME_PERIOD": months, "OBS_VALUE": months.year - 2010}).to_csv("rate.csv", index=False)
    rows = sample_rows("ecb_spf", "revision", options={"ecb_spf.variable": "UNEMP", "ecb_spf.outturns": "rate.csv"})
    assert rows[["forecast", "revision", "actual"]].to_numpy().tolist() == [[8.5, 1, 10], [14.5, 4, 11]]

    vintages = pd.DataFrame({"year": [2020, 2020, 2021], "out": ["2021-02", "2022-02", "2022-02"], "u": [3, 4, 5]})
    settings = {"outturns": vintages, "outturn_period": "year", "vintage": "out", "outcome": "u", "release": "latest"}
    assert list(sample_rows("ecb_spf", "revision", options={"ecb_spf.variable": "UNEMP"}, **settings).actual) == [4, 5]


def test_a_rolling_target_is_scored_on_its_own_month():
    ecb_round("2020Q2", 1, "Mar")
    ecb_round("2020Q3", 1, "Jun")
    months = pd.period_range("2019-01", "2022-12", freq="M")
    index = pd.Series(100 + np.arange(48.0) ** 2, months)
    index.rename("OBS_VALUE").rename_axis("TIME_PERIOD").to_csv("hicp.csv")
    rows = sample_rows("ecb_spf", options={"ecb_spf.target": "rolling"}, horizons=4)
    assert list(rows.actual) == pytest.approx(list(100 * index.pct_change(12)[["2021-03", "2021-06"]]))


def test_fred_mds_codes_and_its_late_series():
    x = np.array([1.0, 2, 6, 12, 36, 72])
    rows = [f"{month}/1/2000," + ",".join([str(value)] * 8) for month, value in enumerate(x, start=1)]
    rows[-1] = rows[-1].removesuffix("72.0")
    Path("current.csv").write_text(
        "\n".join(["sasdate,a,b,c,d,e,f,g,late", "Transform:,1,2,3,4,5,6,7,1", *rows, ",,,,,,,,"])
    )
    table = table_of("fred_md", variable="a")
    expected = [72, 36, 12, np.log(72), 100 * np.log(2), 100 * np.log(2 / 3), -100, 36]
    assert list(table.iloc[-1][[*"abcdefg", "late"]]) == pytest.approx(expected)
    assert table.date.iloc[-1] == pd.Timestamp("2000-06-30")
    assert fbrun.check("fred_md", options={"fred_md.variable": "late"})._panel.lag == "2m"


def test_models_on_the_greenbooks_dates_pass_the_audit():
    options = {"greenbook.folder": real_data("greenbook"), "greenbook.variable": "RGDP", "greenbook.release": 3}
    assert fbrun.audit("greenbook", options=options, forecasters="ridge", refit="5y", at="1995Q1").passed
    results = fbrun.run("greenbook", options=options, forecasters=["greenbook", "ar"], tests="accuracy", horizons=0)
    assert (
        one(results, forecaster="greenbook", term="mse").estimate < one(results, forecaster="ar", term="mse").estimate
    )
