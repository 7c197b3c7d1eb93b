"""Event studies across exchanges and time zones, against a regression on each exchange's own days."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fbrun import InputError
from fbrun_events import event_study
from support import one
from test_events import by_ols, cars, scattered, wide

WEEKDAYS = pd.bdate_range("2021-01-04", "2022-12-30")
HOLIDAYS = {
    "US": pd.to_datetime(["2022-01-17", "2022-05-30", "2022-07-04", "2022-11-24"]),
    "UK": pd.to_datetime(["2022-04-18", "2022-06-02", "2022-06-03", "2022-08-29"]),
}
NEAR_HOLIDAYS = ["2022-05-31", "2022-06-01", "2022-07-04", "2022-08-30", "2022-10-12", "2022-11-23"]


def listed(us=3, uk=3, own_index=False):
    """Long, with no rows on an exchange's holidays."""
    random, parts = np.random.default_rng(0), []
    world, shock = random.normal(0, 0.01, (2, len(WEEKDAYS)))
    for exchange, count in {"US": us, "UK": uk}.items():
        index = world + random.normal(0, 0.005, len(WEEKDAYS)) if own_index else world
        for number in range(count):
            own = index + shock + random.normal(0, 0.01, len(WEEKDAYS))
            rows = pd.DataFrame({"security": f"{exchange}{number}", "date": WEEKDAYS, "ret": own, "mkt": index})
            parts.append(rows[~rows.date.isin(HOLIDAYS[exchange])].assign(venue=exchange))
    return pd.concat(parts, ignore_index=True)


def events_of(*securities):
    rows = [(name, pd.Timestamp(day), name[:2]) for name in securities for day in NEAR_HOLIDAYS]
    return pd.DataFrame(rows, columns=["security", "date", "venue"])


def regressions(rows, events):
    for event in events.itertuples():
        own = rows[rows.security == event.security]
        day = int(own.date.searchsorted(event.date))
        yield *by_ols(own.ret, own.mkt, day), own.date.to_numpy(), day


def expected(rows, events):
    return [found["car"] for found, *_ in regressions(rows, events)]


def pivoted(rows):
    return rows.pivot(index="date", columns="security", values="ret").join(rows.groupby("date").mkt.first())


def with_holiday_rows(rows):
    every = pd.MultiIndex.from_product([rows.security.unique(), WEEKDAYS], names=["security", "date"])
    dense = rows.set_index(["security", "date"]).reindex(every).reset_index()
    return dense.assign(mkt=dense.groupby("date").mkt.transform("first"), venue=dense.security.str[:2])


LAYOUTS = {
    "long": lambda rows: (rows, {}),
    "blank on holidays": lambda rows: (with_holiday_rows(rows), {}),
    "wide": lambda rows: (pivoted(rows), {}),
    "factor file": lambda rows: (rows.drop(columns="mkt"), {"factors": pivoted(rows)[["mkt"]]}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("exchange", [None, "venue"])
def test_each_exchange_has_its_own_days_and_a_halt_is_still_missing(layout, exchange):
    rows, events = listed(), events_of("US0", "UK0")
    halted = (rows.security == "US0") & (rows.date == "2022-10-13")
    returns, settings = LAYOUTS[layout](rows[~halted])
    found = cars(returns, events, exchange=exchange, **settings)
    assert list(found.index[found.car.isna()]) == [4] and found.reason[4] == "missing return in the window"
    rows.loc[halted, "ret"] = np.nan
    assert list(found.car.drop(4)) == pytest.approx(expected(rows, events.drop(4)))


def test_one_foreign_stock_moves_no_other_and_its_own_gaps_are_not_guessed():
    rows, events = listed(uk=1), events_of("US0", "UK0")
    found, right = cars(rows, events), pd.Series(expected(rows, events))
    assert list(found.index[found.reason == "holiday or halt in the window"]) == [7, 9]
    assert list(found.car.drop([7, 9])) == pytest.approx(list(right.drop([7, 9])))
    assert list(cars(rows, events, exchange="venue").car) == pytest.approx(list(right))


def test_a_factor_file_shows_its_own_exchanges_holidays():
    rows, events = listed(us=1, uk=1), events_of("US0")
    found = cars(rows.drop(columns="mkt"), events, factors=rows.query("venue == 'US'")[["date", "mkt"]])
    assert list(found.car) == pytest.approx(expected(rows, events))


@pytest.mark.parametrize("uk", [1, 3])
def test_each_exchange_has_its_own_index(uk):
    rows, events = listed(uk=uk, own_index=True), events_of("US0", "UK0")
    right = pytest.approx(expected(rows, events))
    assert list(cars(rows, events).car) == right
    assert list(cars(padded(rows), events).car) == right
    indexes = rows[["date", "venue", "mkt"]].drop_duplicates()
    assert list(cars(rows.drop(columns="mkt"), events, factors=indexes, exchange="venue").car) == right
    columns = pivoted(rows).drop(columns="mkt").join(indexes.pivot(index="date", columns="venue", values="mkt"))
    named = {"market": None, "exchange": "venue", "exchange_markets": {"US": "US", "UK": "UK"}}
    assert list(cars(columns, events, **named).car) == right
    assert list(cars(columns.fillna(0), events, **named).car) == right


def padded(rows):
    """With 0 for the index and the stocks on their holidays."""
    return with_holiday_rows(rows)[["security", "date"]].merge(rows, how="left").fillna({"ret": 0, "mkt": 0})


def test_stocks_that_are_halted_together_are_no_exchange():
    rows, events = listed(us=5, uk=0), events_of("US0")
    halted = rows.security.isin(["US0", "US1"]) & rows.date.isin(pd.to_datetime(["2022-08-31", "2022-10-13"]))
    assert list(cars(rows[~halted], events).car.isna()) == [False, False, False, True, True, False]


@pytest.mark.parametrize(
    "change, settings, message",
    [
        (lambda rows: rows.assign(mkt=rows.mkt.mask(rows.index == 9, 0.03)), {}, "'mkt' has two different returns"),
        (
            lambda rows: rows.assign(venue=rows.venue.mask(rows.index == 9, "UK")),
            {"exchange": "venue"},
            "two exchanges",
        ),
        (lambda rows: rows, {"exchange": "venue", "exchange_closes": {"LSE": "16:30"}}, "Choose from: US, UK"),
        (lambda rows: rows, {"exchange_closes": {"UK": "16:30"}}, "need --exchange"),
    ],
)
def test_bad_input_names_its_cause(change, settings, message):
    with pytest.raises(InputError, match=message):
        cars(change(listed()), events_of("US0"), **settings)


def test_kolari_and_pynnonen_pair_events_by_date():
    rows = listed()
    events = pd.DataFrame({"security": rows.security.unique()})
    events["date"] = pd.to_datetime(
        ["2022-06-01", "2022-06-02", "2022-09-14", "2022-06-01", "2022-05-30", "2022-09-15"]
    )
    scars, residuals, windows = [], [], []
    for found, fit, dates, day in regressions(rows, events):
        scars.append(found["scar"])
        residuals.append(pd.Series(fit.resid[:150] / np.sqrt(fit.ssr), dates[day - 166 : day - 16]))
        windows.append(set(dates[day - 1 : day + 2]))
    pairs = [
        150 * (residuals[i] * residuals[j]).mean() * len(shared) / 3 if (shared := windows[i] & windows[j]) else 0
        for i, j in combinations(range(6), 2)
    ]
    r = np.mean(pairs)
    statistic = stats.ttest_1samp(scars, 0).statistic * np.sqrt((1 - r) / (1 + 5 * r))
    assert r > 0.05 and one(event_study(rows, events, market="mkt")).statistic == pytest.approx(statistic)


def test_each_exchange_has_its_own_clock():
    rows, events = listed(), pd.DataFrame({"security": ["US0", "UK0"], "date": "2022-10-12 17:00Z"})
    with pytest.raises(InputError, match="--exchange COLUMN"):
        cars(rows, events)
    settings = {"exchange": "venue", "exchange_timezones": {"US": "America/New_York", "UK": "Europe/London"}}
    with pytest.raises(InputError, match="--exchange-close US="):
        cars(rows, events, **settings)
    settings["exchange_closes"] = {"US": "16:00", "UK": "16:30"}
    assert list(cars(rows, events, **settings).event_day.dt.day) == [12, 13]
    assert list(cars(rows, events.assign(date="2022-10-12 16:15"), **settings).event_day.dt.day) == [13, 12]
    assert list(cars(rows, events.assign(date="2022-10-12 07:00")).event_day.dt.day) == [12, 12]


def test_each_exchanges_returns_have_their_own_zone():
    rows, events = listed(), events_of("US0", "UK0")
    zones = {"US": "America/New_York", "UK": "Europe/London"}
    parts = [own.date.dt.tz_localize(zones[name]).dt.tz_convert("UTC") for name, own in rows.groupby("venue")]
    in_utc = rows.assign(date=pd.concat(parts))
    found = cars(in_utc, events, exchange="venue", exchange_timezones=zones)
    assert list(found.car) == pytest.approx(expected(rows, events))
    with pytest.raises(InputError, match="--exchange-timezone"):
        cars(in_utc, events, exchange="venue", timezone="America/New_York")


@pytest.mark.parametrize("saved", ["frame", "csv", "parquet", "factors"])
def test_returns_that_state_a_zone_are_instants(saved):
    plain, events, settings = wide(), scattered(), {}
    returns = plain.assign(date=plain.date.dt.tz_localize("Europe/Berlin").dt.tz_convert("UTC"))
    if saved == "factors":
        returns, settings = plain.drop(columns="mkt"), {"factors": returns[["date", "mkt"]]}
    elif saved != "frame":
        getattr(returns, f"to_{saved}")(f"returns.{saved}", index=False)
        returns = f"returns.{saved}"
    assert np.allclose(cars(returns, events, timezone="Europe/Berlin", **settings).car, cars(plain, events).car)
    with pytest.raises(InputError, match="--timezone"):
        cars(returns, events, **settings)


@pytest.mark.parametrize("zone, hour", [("UTC", 0), ("Asia/Tokyo", 0), ("Asia/Tokyo", 9), ("UTC", 21)])
def test_midnights_and_closing_times_keep_their_day(zone, hour):
    plain, events = wide(), scattered()
    returns = plain.assign(date=(plain.date + pd.Timedelta(hours=hour)).dt.tz_localize(zone))
    assert np.allclose(cars(returns, events.assign(date=events.date.dt.tz_localize(zone))).car, cars(plain, events).car)


def test_returns_on_a_foreign_clock_do_not_get_new_yorks_close():
    returns = wide().assign(date=lambda rows: rows.date.dt.tz_localize("Asia/Tokyo"))
    events = pd.DataFrame({"security": ["S0"], "date": ["2019-12-19 16:10+09:00"]})
    with pytest.raises(InputError, match="--timezone and --close"):
        cars(returns, events)
    assert cars(returns, events, timezone="Asia/Tokyo", close="15:00").event_day[0].day == 20
