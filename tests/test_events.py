"""Event studies, against statsmodels, scipy and the published values of R's estudy2."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

from fbrun import InputError
from fbrun_events import EventStudy, event_study
from size_events import EVENTS, event_p_values, group_p_values
from support import lost, one, real_data

DAYS = pd.bdate_range("2019-01-01", periods=400).drop(pd.Timestamp("2019-12-25"))


def wide(stocks=12, holes=0.0):
    random = np.random.default_rng(0)
    market, size, shared = random.normal(0, 0.01, (3, len(DAYS), 1))
    values = market * random.normal(1, 0.3, stocks) + size / 2 + shared + random.normal(0, 0.02, (len(DAYS), stocks))
    values[random.random(values.shape) < holes] = np.nan
    return pd.DataFrame(values, columns=[f"S{n}" for n in range(stocks)]).assign(date=DAYS, mkt=market, smb=size)


def long(returns):
    return returns.melt(["date", "mkt", "smb"], var_name="permno", value_name="ret")


def scattered(count=40, stocks=12):
    random = np.random.default_rng(1)
    days = DAYS[random.integers(170, 390, count)]
    return pd.DataFrame({"security": [f"S{n % stocks}" for n in range(count)], "date": days})


def cars(returns, events, **settings):
    return event_study(returns, events, **{"market": "mkt"} | settings).files["events.csv"]


def by_ols(y, X, day, window=(-1, 1), estimation=150, gap=15):
    """With a dummy for each day of the window, whose coefficients are the abnormal returns."""
    start = day + window[0]
    rows = [*range(max(start - gap - estimation, 0), start - gap), *range(start, day + window[1] + 1)]
    length = window[1] - window[0] + 1
    design = np.column_stack([np.ones(len(rows)), np.asarray(X)[rows], np.eye(len(rows))[:, -length:]])
    fit = sm.OLS(np.asarray(y)[rows], design, missing="drop").fit()
    total = fit.t_test(np.arange(design.shape[1]) >= design.shape[1] - length)
    return {"car": total.effect[0], "scar": total.tvalue.item(), "alpha": fit.params[0], "beta": fit.params[1]}, fit


@pytest.mark.parametrize(
    "settings, factors",
    [({}, ["mkt"]), ({"model": "factor", "factor_columns": "smb"}, ["mkt", "smb"])],
)
@pytest.mark.parametrize("timing", [{}, {"window": (2, 6), "estimation": 60, "gap": 0}])
def test_each_event_equals_a_regression_of_its_own(settings, factors, timing):
    returns = wide(holes=0.03)
    found = cars(returns, scattered(), **settings, **timing)
    assert set(found.reason) == {"", "missing return in the window"}
    for event in found[found.reason == ""].itertuples():
        expected, _ = by_ols(returns[event.security], returns[factors], DAYS.get_loc(event.date), **timing)
        assert {name: getattr(event, name) for name in expected} == pytest.approx(expected, rel=1e-8)


def test_market_adjusted_returns_are_differences():
    returns = wide()
    for event in cars(returns, scattered(), model="market-adjusted").itertuples():
        day = DAYS.get_loc(event.date)
        assert event.car == pytest.approx((returns[event.security] - returns.mkt)[day - 1 : day + 2].sum())


def test_long_wide_percent_and_a_factor_file_agree():
    returns, events = wide(holes=0.03), scattered()
    expected = cars(returns, events).car
    assert np.allclose(cars(long(returns).sample(frac=1, random_state=0), events).car, expected, equal_nan=True)
    percent = returns.assign(**{name: 100 * returns[name] for name in returns.columns.drop("date")})
    assert np.allclose(cars(percent, events, percent=True).car, expected, equal_nan=True)
    apart = cars(returns.drop(columns="mkt"), events, factors=percent[["date", "mkt"]])
    assert np.allclose(apart.car, expected, equal_nan=True)
    with pytest.raises(InputError, match="--percent"):
        cars(percent, events)


def test_a_wide_table_may_have_thousands_of_columns_in_any_case():
    returns, events = wide(stocks=1500), scattered(1500, stocks=1500)
    assert np.allclose(cars(returns.rename(columns=str.lower), events).car, cars(long(returns), events).car)


def test_crsp_codes_are_missing_returns():
    returns, events = long(wide()), scattered()
    coded = returns.assign(ret=returns.ret.astype("str"))
    coded.loc[::50, "ret"], coded.loc[7::90, "ret"] = "C", "-99"
    returns.loc[coded.ret.isin(["C", "-99"]), "ret"] = np.nan
    coded.rename(columns={"date": "DlyCalDt", "ret": "DlyRet"}).to_csv("dsf.csv", index=False)
    assert np.allclose(cars("dsf.csv", events).car, cars(returns, events).car, equal_nan=True)


def test_the_statistics_follow_their_formulas():
    returns, day = wide(), 300
    results = event_study(returns, scattered(12).assign(date=DAYS[day]), market="mkt")
    each = [by_ols(returns[f"S{n}"], returns.mkt, day) for n in range(12)]
    car, scar = (np.array([found[name] for found, _ in each]) for name in ("car", "scar"))
    correlation = np.corrcoef([fit.resid[:150] for _, fit in each])[np.triu_indices(12, 1)].mean()
    bmp = stats.ttest_1samp(scar, 0).statistic
    expected = {
        "t": stats.ttest_1samp(car, 0).statistic,
        "patell": scar.sum() / np.sqrt(12 * 148 / 146),
        "bmp": bmp,
        "kolari_pynnonen": bmp * np.sqrt((1 - correlation) / (1 + 11 * correlation)),
    }
    assert correlation > 0.1
    assert {spec: one(results, spec=spec).statistic for spec in expected} == pytest.approx(expected)
    assert one(results, spec="t").p_value == pytest.approx(stats.ttest_1samp(car, 0).pvalue)
    assert one(results, spec="sign").p_value == pytest.approx(stats.binomtest(int((car > 0).sum()), 12).pvalue)
    assert one(results).spec == "kolari_pynnonen"


def test_only_kolari_and_pynnonens_test_keeps_its_size_when_events_share_days():
    rejected = pd.DataFrame(event_p_values(*EVENTS["five days, volatile"], seed) for seed in range(50)) < 0.05
    assert rejected.kolari_pynnonen.sum() <= stats.binom.ppf(0.995, 50, 0.05)
    assert rejected.bmp.mean() > 0.15 and rejected.patell.mean() > 0.3
    assert sum(event_p_values(*EVENTS["power"], seed).kolari_pynnonen < 0.05 for seed in range(10)) >= 7


@pytest.mark.parametrize(
    "stamp, time, day",
    [
        ("2019-12-20", "", "2019-12-20"),
        ("2019-12-21", "", "2019-12-23"),  # a Saturday
        ("2019-12-25", "", "2019-12-26"),
        ("2019-12-20", "15:59:59", "2019-12-20"),
        ("2019-12-20", "16:00", "2019-12-23"),
        ("2019-12-24", "4:30 PM", "2019-12-26"),
        ("2019-12-24", "12:30 AM", "2019-12-24"),
        ("2019-12-22", "18:00", "2019-12-23"),
        ("2019-12-19 17:05:00", "", "2019-12-20"),
        ("2019-12-19T20:30:00Z", "", "2019-12-19"),  # 15:30 in New York
        ("2019-12-19T21:30:00Z", "", "2019-12-20"),
        (pd.Timestamp("2019-12-19 20:30", tz="UTC"), "", "2019-12-19"),
        ("2019-12-19", "20:30:00Z", "2019-12-19"),
        ("2019-12-19", "13:30-08:00", "2019-12-20"),
        ("2019-12-19", pd.Timestamp("2019-12-19 20:30", tz="UTC").timetz(), "2019-12-19"),
        ("2019-12-19", pd.Timestamp("2019-12-20 01:30", tz="UTC"), "2019-12-20"),
        ("2019-12-19 17:05:00", "00:00:00", "2019-12-20"),
    ],
)
def test_an_event_falls_on_the_first_day_that_the_market_can_react(stamp, time, day):
    found = cars(wide(), pd.DataFrame({"security": ["S0"], "date": [stamp], "time": [time]}))
    assert found.event_day[0] == pd.Timestamp(day)


def test_events_with_no_time_are_counted_and_not_guessed_against_the_evidence():
    returns = wide()
    events = pd.DataFrame({"security": "S0", "date": DAYS[300], "time": ["17:00", "18:00", "09:00", "00:00:00", ""]})
    notes = event_study(returns, events, market="mkt").manifest["notes"]
    assert any("no time of day" in note and "2 of 5" in note for note in notes)
    for window in ((0, 0), (-1, 0), (1, 5)):
        with pytest.raises(InputError, match="--untimed drop"):
            cars(returns, events, window=window)
    assert cars(returns, events[2:], window=(0, 0)).car.notna().all()
    assert cars(returns, events, window=(0, 0), untimed="after-close").event_day[3] == DAYS[301]
    assert cars(returns, events, window=(0, 0), untimed="before-close").event_day[3] == DAYS[300]
    assert list(cars(returns, events, untimed="drop").reason) == ["", "", "", "no time of day", "no time of day"]


def test_polars_frames():
    polars = pytest.importorskip("polars")
    returns, events = wide(), scattered()
    frames = [polars.from_pandas(each) for each in (returns.drop(columns="mkt"), events, returns[["date", "mkt"]])]
    assert np.allclose(cars(*frames[:2], factors=frames[2]).car, cars(returns, events).car)


def test_every_event_has_a_return_or_a_reason():
    returns = wide()
    returns.loc[300, "S1"] = returns.loc[:220, "S2"] = np.nan
    events = {
        "": ("S0", DAYS[300]),
        "no security": (None, DAYS[300]),
        "no date": ("S0", None),
        "security not in the returns": ("ZZ", DAYS[300]),
        "date not covered by the returns": ("S0", DAYS[0] - pd.Timedelta(days=1)),
        "window not covered by the returns": ("S0", DAYS[-1]),
        "missing return in the window": ("S1", DAYS[301]),
        "too few estimation days": ("S2", DAYS[300]),
    }
    results = event_study(returns, pd.DataFrame(events.values(), columns=["security", "date"]), market="mkt")
    found = results.files["events.csv"]
    assert list(found.reason) == list(events) and list(found.car.notna()) == [True] + [False] * 7
    assert [lost(results, reason) for reason in list(events)[2:]] == [1] * 6


def test_an_event_does_not_jump_a_hole_in_the_returns():
    returns = wide().drop(range(300, 330))
    found = cars(returns, pd.DataFrame({"security": "S0", "date": DAYS[[250, 299, 310]]}))
    assert list(found.reason) == ["", "window not covered by the returns", "date not covered by the returns"]


@pytest.mark.parametrize("absent", ["blank", "left out"])
def test_a_day_on_which_only_the_market_has_a_return_is_no_holiday(absent):
    market, returns = wide()[["date", "mkt"]], wide().drop(columns=["mkt", "smb"]).drop(300)
    returns = returns.reindex(market.index).assign(date=DAYS) if absent == "blank" else returns
    found = cars(returns, pd.DataFrame({"security": "S0", "date": DAYS[298:303]}), factors=market)
    assert list(found.car.isna()) == [False, True, True, True, False]


def test_groups_equal_separate_studies():
    events = scattered().assign(kind=["up", "down"] * 20)
    together = event_study(wide(), events, market="mkt", by="kind")
    alone = event_study(wide(), events[events.kind == "up"], market="mkt")
    assert one(together, group="kind up").statistic == pytest.approx(one(alone).statistic)


def test_the_difference_of_groups_on_separate_days_is_welchs_test():
    events = scattered().assign(date=DAYS[170:370:5], kind=["up", "down"] * 20)
    results = event_study(wide(), events, market="mkt", by="kind")
    found = results.files["events.csv"]
    welch = stats.ttest_ind(found.car[1::2], found.car[::2], equal_var=False)
    assert one(results, group="kind down less kind up").p_value == pytest.approx(welch.pvalue)
    assert "kind down less kind up" in results.report.exhibits[0].findings[-1]


def test_the_difference_of_groups_keeps_its_size_when_each_has_its_own_days():
    assert sum(group_p_values(seed).own_days < 0.05 for seed in range(30)) <= stats.binom.ppf(0.995, 30, 0.05)


def test_the_report_opens_with_the_sample_and_labels_change_no_stored_name():
    events = scattered().assign(doc_type=["a_1", "<b>"] * 20)
    results = event_study(wide(), events, market="mkt", by="doc_type", labels={"doc_type": r"form \1"}, digits=1)
    assert results.report.sample["Events"].startswith(f"40, of 12 securities, from {events.date.min():%Y-%m-%d}")
    means, gap = (panel.cells for panel in results.report.exhibits[0].panels)
    assert list(means.Group) == ["all events", r"form \1 <b>", r"form \1 a_1"]
    assert gap.Groups[0] == r"form \1 <b> less form \1 a_1" and "doc_type a_1" in set(results.estimates.group)
    assert means["Mean, %"][0] == f"{100 * results.files['events.csv'].car.mean():z.1f}"


def test_a_negative_mean_is_not_said_to_be_a_rise():
    returns, events = wide(), scattered(12).assign(date=DAYS[200:380:15])
    returns["S0"] *= 10
    for event in events.itertuples():
        returns.loc[returns.date == event.date, event.security] = -0.99 if event.security == "S0" else 0.07
    results = event_study(returns, events, market="mkt", window=(0, 0))
    assert one(results, spec="t").estimate < 0 and one(results).verdict == "prices rise"
    assert "the other sign" in results.report.exhibits[0].findings[0]


@pytest.mark.parametrize(
    "change, settings, message",
    [
        (lambda rows: pd.concat([rows, rows[:1].assign(ret=0.5)]), {}, "two different returns on one day"),
        (lambda rows: rows.assign(ret=30 + rows.ret), {}, "If they are prices"),
        (lambda rows: rows.assign(date=rows.date.dt.strftime("%Y-%m")), {}, "Give days"),
        (lambda rows: rows.assign(permno="other"), {}, "two different returns|not in the returns"),
        (lambda rows: rows.assign(mkt=0.01), {}, "the market does not vary"),
        (lambda rows: rows, {"market": "mkr"}, "mkt"),
        (lambda rows: rows, {"window": "1,-1"}, "first day comes after its last"),
        (lambda rows: rows, {"model": "factor"}, "needs factors"),
    ],
)
def test_bad_input_names_its_cause(change, settings, message):
    with pytest.raises(InputError, match=message):
        cars(change(long(wide())), scattered(), **settings)


def test_the_command_keeps_the_users_columns_and_never_replaces_their_file(cli):
    wide().to_csv("returns.csv", index=False)
    scattered().assign(car="=1+1", cusip="001690").to_csv("events.csv", index=False)
    line, before = "events --returns returns.csv --events events.csv --market mkt --window -2,2", Path("events.csv")
    assert "Kolari" in cli(line).output
    saved = pd.read_csv("fbrun-out/events.csv", dtype={"cusip": "str"})
    assert set(saved.car_given) == {"'=1+1"} and set(saved.cusip) == {"001690"}
    assert np.allclose(saved.car, cars(wide(), scattered(), window=(-2, 2)).car)
    assert Path("fbrun-out/figures/car-path.pdf").exists()
    text = before.read_text()
    assert cli(line, "--out", ".").exit_code == 0 and before.read_text() == text
    assert np.allclose(pd.read_csv("events.new.csv").car, saved.car)


def test_real_filings_equal_a_regression_for_each():
    paths = [real_data(f"events/{name}.csv") for name in ("returns_daily", "filings", "factors_daily")]
    roles = {"security": "symbol", "date": "archive_date"}
    found = event_study(*paths[:2], factors=paths[2], event_columns=roles).files["events.csv"].query("reason == ''")
    returns = pd.read_csv(paths[0], index_col="date", parse_dates=True, keep_default_na=False, na_values=[""])
    factors = pd.read_csv(paths[2], index_col="date", parse_dates=True, date_format="%Y%m%d").reindex(returns.index)
    excess, days = returns.sub(factors.RF / 100, axis=0), returns.index.searchsorted(pd.to_datetime(found.archive_date))
    market = factors["Mkt-RF"] / 100
    expected = [by_ols(excess[name], market, day)[0] for name, day in zip(found.symbol, days, strict=True)]
    assert len(found) > 2000
    assert np.allclose(found[["car", "scar", "alpha", "beta"]], pd.DataFrame(expected), rtol=1e-7, atol=1e-11)


def test_estudy2():
    returns = pd.read_csv(real_data("events/estudy2_log_returns.csv"))
    before = int((returns.date <= "2020-03-13").sum())
    events = pd.DataFrame({"security": returns.columns[1:-1], "date": "2020-03-16"})
    rows = event_study(returns, events, market="^GSPC", estimation=before, gap=0, window=(0, 4)).estimates
    rows = rows[rows.term == "abnormal_return"].set_index("spec")
    means = [0.02329740, -0.03157867, -0.01617850, 0.07672027, 0.05840545]
    patell = [2.5507399, -2.9495613, 0.3283654, 8.4216222, 6.3196352]
    boehmer = [1.20471169, -1.17531339, 0.07606284, 2.16657728, 8.65212561]
    assert list(rows.estimate["t"]) == pytest.approx(means, abs=1e-8)
    assert list(rows.statistic["patell"]) == pytest.approx(patell, rel=0.005)
    assert list(rows.statistic["bmp"]) == pytest.approx(boehmer, rel=0.005)

    # estudy2 divides the squared residuals by n - 1, and takes the market's mean and spread over days before a stock
    # was listed too. With those two changes, the same abnormal returns give its figures.
    market, scaled, counts = returns["^GSPC"], [], returns[:before].count()[events.security]
    leverage = (market[before : before + 5] - market[:before].mean()) ** 2 / (before * market[:before].var(ddof=0))
    for name, count in counts.items():
        _, fit = by_ols(returns[name], market, before, (0, 4), before, 0)
        scaled.append(fit.params[2:] / np.sqrt(fit.ssr / (count - 1) * (1 + 1 / count + leverage)))
    assert list(np.sum(scaled, axis=0) / np.sqrt(sum((counts - 2) / (counts - 4)))) == pytest.approx(patell, abs=1e-7)
    assert list(stats.ttest_1samp(scaled, 0).statistic) == pytest.approx(boehmer, abs=1e-7)


def test_help_describes_every_setting():
    described = {line.partition(" : ")[0] for line in event_study.__doc__.splitlines()}
    assert {field.name for field in fields(EventStudy)} <= described
