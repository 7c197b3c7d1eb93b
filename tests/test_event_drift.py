"""Quantiles, buy-and-hold returns and markers, against plain pandas, statsmodels and scipy."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

from fbrun import InputError
from fbrun_events import event_study
from size_events import announcements, drift_results
from support import lost, real_data

RETURNS, EVENTS = announcements(0, stocks=40, quarters=8, industries=1)
DAYS = pd.DatetimeIndex(RETURNS.date)


def study(returns=RETURNS, events=EVENTS, **settings):
    return event_study(returns, events, **{"market": "market"} | settings)


def rows(*files, **settings):
    return study(*files, **settings).files["events.csv"]


def estimate(results, group, term="bhar"):
    [row] = results.estimates.query("group == @group and term == @term and spec == 'calendar_time'").itertuples()
    return row


def quantiles_by_pandas(events, count=5, days=365, fewest=50):
    found = pd.Series(np.nan, events.index)
    known = events.dropna(subset="surprise")
    for date, today in known.groupby("date"):
        earlier = known.surprise[(known.date < date) & (known.date >= date - pd.Timedelta(days=days))]
        if len(earlier) >= fewest:
            breakpoints = earlier.quantile(np.arange(1, count) / count)
            found[today.index] = [1 + (value > breakpoints).sum() for value in today.surprise]
    return found


def days_held(stock, market, rate, day, first=2, last=60):
    """Each day's change in the value of the stock, less that of a fund with its beta."""
    before = slice(max(day - 166, 0), day - 16)
    fit = sm.OLS((stock - rate).to_numpy()[before], sm.add_constant(market.to_numpy()[before]), missing="drop").fit()
    benchmark = (rate + fit.params[1] * market).iloc[day + first : day + last + 1]
    gap = (1 + stock[benchmark.index].fillna(benchmark)).cumprod() - (1 + benchmark).cumprod()
    return gap.diff().fillna(gap)


def spread_by_statsmodels(days):
    """`days` has a row for each event and day. It refits without each month, and without each firm."""
    length = len(days) / days.event.nunique()
    y, X = length * days.change.to_numpy(), sm.add_constant(days.top.to_numpy(float))
    spread = sm.OLS(y, X).fit().params[1]

    def jackknife(clusters):
        codes = pd.factorize(clusters)[0]
        without = [np.linalg.lstsq(X[codes != code], y[codes != code])[0][1] for code in np.unique(codes)]
        effects = spread - np.array(without)
        shares = pd.crosstab(codes, days.top.to_numpy(), normalize="columns")
        error = np.sqrt((len(effects) - 1) * np.mean(effects**2))
        return effects, error, (1 / (shares**2).sum()).min() - 1

    by_firm = jackknife(days.firm)
    tests = []
    for _, error, freedom in (jackknife(days.date.dt.to_period("M")), by_firm):
        skew = np.sum(by_firm[0] ** 3) / error**3

        def hall(null, error=error, skew=skew):
            t = (spread - null) / error
            return t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6

        critical = stats.t.ppf(0.975, freedom)
        low, high = (optimize.brentq(lambda null, at=at: hall(null) - at, -9, 9) for at in (critical, -critical))
        p_value = 2 * stats.t.sf(abs(hall(0)), freedom)
        tests.append({"estimate": spread, "std_error": error, "p_value": p_value, "conf_low": low, "conf_high": high})
    return max(tests, key=lambda test: test["p_value"])


def assert_equals_an_independent_computation(results, returns, market, rate):
    found = results.files["events.csv"].assign(date=lambda table: pd.to_datetime(table.date))
    pd.testing.assert_series_equal(found["quantile"].astype(float), quantiles_by_pandas(found), check_names=False)
    tails = found[found.bhar.notna() & found["quantile"].isin([1, 5])]
    days = pd.concat(
        days_held(returns[str(event.firm)], market, rate, returns.index.searchsorted(event.date))
        .reset_index(name="change")
        .assign(event=event.Index, firm=event.firm, top=event.quantile == 5)
        for event in tails.itertuples()
    )
    assert np.allclose(days.groupby("event").change.sum(), tails.bhar, rtol=0, atol=1e-10)
    expected = spread_by_statsmodels(days)
    ours = estimate(results, "top less bottom")
    assert {name: getattr(ours, name) for name in expected} == pytest.approx(expected, rel=1e-6)
    for term in ("car", "bhar"):
        means = [estimate(results, f"surprise quantile {number}", term).estimate for number in range(1, 6)]
        assert means == pytest.approx(list(found.groupby("quantile")[term].mean()))
    return len(tails)


def test_a_drift_table_equals_an_independent_computation():
    returns = RETURNS.copy()
    returns.loc[::37, "3"] = returns.loc[420:, "4"] = np.nan
    results = study(returns, sort="surprise")
    assert (
        assert_equals_an_independent_computation(
            results, returns.set_index("date"), RETURNS.set_index("date").market, 0
        )
        > 80
    )


def test_real_filings_equal_an_independent_computation():
    paths = [real_data(f"events/{name}.csv") for name in ("returns_daily", "filings", "factors_daily")]
    returns, filings, factors = (pd.read_csv(path, keep_default_na=False, na_values=[""]) for path in paths)
    filings = filings[~filings.amend].sort_values("end_date")
    profitability = filings.net_income / filings.assets * np.where(filings.period_focus == "FY", 1, 4)
    events = pd.DataFrame(
        {"firm": filings.symbol, "date": filings.archive_date, "surprise": profitability.groupby(filings.symbol).diff()}
    )
    results = event_study(paths[0], events.reset_index(drop=True), factors=paths[2], sort="surprise")
    returns = returns.set_index(pd.to_datetime(returns.pop("date")))
    factors = (
        factors.set_index(pd.to_datetime(factors.pop("date").astype("str"), format="%Y%m%d")).reindex(returns.index)
        / 100
    )
    assert assert_equals_an_independent_computation(results, returns, factors["Mkt-RF"], factors.RF) > 700


def test_later_events_and_returns_change_no_earlier_quantile_or_return():
    cut = EVENTS.date.sort_values().iloc[200]
    later = EVENTS.date > cut
    first_that_day = EVENTS.index[EVENTS.date == cut][0]
    changed = EVENTS.assign(surprise=EVENTS.surprise.mask(later | (EVENTS.index == first_that_day), 5.0))
    returns = RETURNS.copy()
    returns.iloc[DAYS.get_loc(cut) + 61 :, :20] = np.nan
    before, after = rows(sort="surprise"), rows(returns, changed, sort="surprise")
    kept = ~later & (EVENTS.index != first_that_day)
    pd.testing.assert_frame_equal(before[kept], after[kept])
    assert not before["quantile"].equals(after["quantile"])


def test_breakpoints_follow_the_settings_and_events_without_them_are_counted():
    events = EVENTS.assign(surprise=EVENTS.surprise.round().mask(EVENTS.index % 50 == 0))  # with ties
    results = study(RETURNS, events, sort="surprise", quantiles=3, breakpoint_days=100, min_earlier=35)
    expected = quantiles_by_pandas(events, 3, 100, 35)
    assert np.array_equal(results.files["events.csv"]["quantile"].astype(float), expected, equal_nan=True)
    assert lost(results, "no surprise") == 7 and lost(results, "too few earlier events") == expected.isna().sum() - 7


def test_what_happens_to_a_stock_after_it_is_bought_never_removes_it():
    days = DAYS[:40]
    returns = pd.DataFrame({"date": days, "market": np.tile([0.01, -0.02], 20)})
    for name in ("whole", "gap", "gone", "paid", "included", "later", "halted", "new"):
        returns[name] = 0.03
    returns.loc[23, "gap"] = returns.loc[21, "halted"] = returns.loc[:21, "new"] = np.nan
    returns.loc[24:, ["gone", "paid", "included", "later"]] = np.nan
    returns.loc[24, "included"] = -0.3
    delistings = pd.DataFrame(
        {
            "permno": ["paid", "included", "later", "whole"],
            "dlstdt": days[[23, 23, 30, 39]],
            "dlret": [-0.3] * 3 + ["A"],
        }
    )
    events = pd.DataFrame({"firm": returns.columns[2:], "date": days[20]})
    settings = {"model": "market-adjusted", "hold": (2, 5)}
    results = study(returns, events, delistings=delistings, **settings)
    found = results.files["events.csv"].set_index("firm")
    growth = {
        "whole": 1.03**4,
        "gap": 1.03**3 * 0.98,
        "gone": 1.03**2 * 1.01 * 0.98,
        "paid": 1.03**2 * 0.7 * 0.98,
        "included": 1.03**2 * 0.7 * 0.98,
        "later": 1.03**2 * 1.01 * 0.98,
        "new": 1.03**4,
    }
    assert (found.bhar.dropna() + (1.01 * 0.98) ** 2).to_dict() == pytest.approx(growth)
    assert found.bhar_reason["halted"] == "not trading when the holding period starts"
    assert any("benchmark: 4. A delisting return is added to 1" in note for note in results.manifest["notes"])

    long = returns.melt(["date", "market"], var_name="permno", value_name="ret")
    long["DLRET"] = np.where((long.permno == "paid") & (long.date == days[23]), "-0.3", "")
    assert np.allclose(rows(long, events, **settings).bhar, found.bhar, equal_nan=True)


def test_a_holding_period_past_the_data_is_not_taken_for_a_delisting():
    returns = RETURNS.copy()
    returns.iloc[600:, :40] = np.nan
    found = rows(returns, hold=(2, 60))
    assert list(found.bhar.notna()) == list(DAYS.get_indexer(EVENTS.date) + 60 < 600)


def test_each_exchange_is_held_over_its_own_days_and_markers_need_no_close():
    long = RETURNS.melt(["date", "market"], var_name="permno", value_name="ret")
    long["venue"] = np.where(long.permno.astype(int) < 20, "A", "B")
    long = long[(long.venue == "A") | ~long.date.isin(DAYS[::30])]
    events = EVENTS.assign(when=["bmo", "amc"] * 160)
    together = rows(long, events, hold=(2, 60), exchange="venue")
    alone = rows(long[long.venue == "B"], events[events.firm >= 20], hold=(2, 60))
    assert np.allclose(together.bhar[events.firm >= 20], alone.bhar) and set(together.days_traded) == {59}


def test_past_returns_do_not_pass_for_a_reversal():
    """Surprises that follow the stock's own earlier returns, and no drift."""
    returns, events = announcements(1, stocks=100, quarters=10)
    past = (returns.iloc[:, :100].sub(returns.market, axis=0)).rolling(150).sum().shift(17).to_numpy()
    events["surprise"] = past[returns.date.searchsorted(events.date), events.firm]
    results = study(returns, events, sort="surprise", window=(2, 60))
    assert estimate(results, "top less bottom", "car").estimate < -0.1
    assert abs(estimate(results, "top less bottom").estimate) < 0.04
    assert "read the BHAR" in " ".join(results.report.warnings)


def test_the_spread_keeps_its_size_and_finds_a_planted_drift():
    small = {"stocks": 60, "quarters": 12}
    null = pd.DataFrame(drift_results({"industries": 2, "last": 120} | small, seed) for seed in range(25)) < 0.05
    assert null.fbrun.sum() <= stats.binom.ppf(0.995, 25, 0.05) < null.welch.sum()
    planted = pd.DataFrame(drift_results(small | {"drift": 0.1}, seed) for seed in range(5))
    assert (planted.fbrun < 0.05).all() and planted.estimate.mean() == pytest.approx(0.1, abs=0.02)


def test_groups_share_breakpoints_and_their_spreads_are_compared():
    events = EVENTS.assign(size=np.where(EVENTS.firm < 20, "big", "small"))
    results = study(RETURNS, events, sort="surprise", by="size")
    found = results.files["events.csv"]
    assert found["quantile"].equals(rows(sort="surprise")["quantile"])
    means = found.groupby(["size", "quantile"]).bhar.mean().unstack()
    spreads = means[5] - means[1]
    assert estimate(results, "size big, top less bottom").estimate == pytest.approx(spreads.big)
    difference = estimate(results, "size big less size small, top less bottom")
    assert difference.estimate == pytest.approx(spreads.big - spreads.small) and 0 < difference.p_value < 1
    held = study(RETURNS, events, hold=(2, 60), by="size")
    assert estimate(held, "size big").estimate == pytest.approx(found.bhar[events["size"] == "big"].mean())


def test_events_in_one_week_get_no_verdict():
    results = study(RETURNS, EVENTS[:40].assign(date=DAYS[300]), hold=(0, 2))
    assert np.isnan(estimate(results, "all").p_value) and "too few weeks" in estimate(results, "all").note


EARLY = ["bmo", "BMO", "Before Market Open", "BeforeMarket", "time-pre-market", "pre-market", "BTO", "Before Open"]
DURING = ["dmh", "DMT", "During Market"]
LATE = ["amc", " AMC ", "After Market Close", "AfterMarket", "time-after-hours", "post-market", "After Hours", "16:05"]
UNKNOWN = ["", "--", "TNS", "TAS", "Time Not Supplied", "time-not-supplied", "N/A"]


@pytest.mark.parametrize("column", ["time", "Earnings Call Time"])
def test_markers_as_vendors_write_them(column):
    markers = [*EARLY, *DURING, *LATE, *UNKNOWN]
    pd.DataFrame({"symbol": "0", "date": "2011-03-04", column: markers, "period": "after"}).to_csv("e.csv", index=False)
    found = rows(RETURNS, "e.csv", untimed="drop")
    assert list(found.event_day.dt.day) == [7 if marker in LATE else 4 for marker in markers]  # a Friday, or Monday
    assert list(found.reason == "no time of day") == [marker in UNKNOWN for marker in markers]


def test_a_marker_outranks_a_placeholder_time_and_labels_are_no_markers():
    events = pd.DataFrame({"firm": "0", "date": ["2011-03-03 12:00", "2011-03-03 17:00"], "hour": ["amc", "bmo"]})
    assert list(rows(RETURNS, events).event_day.dt.day) == [4, 3]
    assert list(rows(RETURNS, events.assign(hour=["after", "before"])).event_day.dt.day) == [3, 4]
    assert list(rows(RETURNS, events.drop(columns="hour").assign(Ticker="AMC")).event_day.dt.day) == [3, 4]


@pytest.mark.parametrize(
    "columns, settings, message",
    [
        ({"when": ["amc"] * 319 + ["after market open"]}, {}, "'after market open' is not a time of day"),
        ({"when": "amc", "call": "bmo"}, {}, "both 'when' and 'call'"),
        ({"when": ["amc"] * 319 + [""]}, {"hold": (1, 60)}, "the holding period holds only one of days 0 and 1"),
        ({"surprise": "beat"}, {"sort": "surprise"}, "For labels, use --by"),
        ({"surprise": 1.0}, {"sort": "surprise"}, "few distinct values"),
        ({"surprise": EVENTS.surprise.mask(EVENTS.firm == 0, -999)}, {"sort": "surprise"}, "--missing -999"),
        ({}, {"sort": "suprise"}, "surprise"),
        ({}, {"by": "surprise"}, "use --sort"),
        ({}, {"sort": "surprise", "min_earlier": 1000}, "lower --min-earlier"),
        ({}, {"quantiles": 10}, "need --sort"),
        ({}, {"hold": (2, 1000)}, "Shorten --hold"),
        ({}, {"hold": (-60, 0)}, "Raise --gap"),
        ({}, {"hold": (60, 2)}, "first day comes after its last"),
        ({}, {"hold": (2, 9), "delistings": pd.DataFrame({"permno": [1], "date": DAYS[9], "dlret": -30})}, "100%"),
    ],
)
def test_bad_input_names_its_cause(columns, settings, message):
    with pytest.raises(InputError, match=message):
        study(RETURNS, EVENTS.assign(**columns), **settings)


def test_one_command_gives_the_table_and_the_figure(cli):
    RETURNS.to_csv("returns.csv", index=False)
    EVENTS.assign(marker=["bmo", "amc"] * 160).to_csv("announcements.csv", index=False)
    result = cli("events --returns returns.csv --events announcements.csv --market market --sort surprise")
    means = pd.read_csv("fbrun-out/events.csv").groupby("quantile").bhar.mean()
    [line] = [line for line in result.stdout.splitlines() if line.startswith("Top less bottom")]
    assert f"{100 * (means[5] - means[1]):.2f}" in line
    assert {"drift.pdf", "drift-spread.pdf"} < {path.name for path in Path("fbrun-out/figures").iterdir()}
