"""Size and power of the event-study and spillover tests.

Usage: python benchmarks/size_events.py [SAMPLES] [drift]. With `drift`, it measures the tests of quantiles instead.
"""

import sys

import joblib
import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy import stats

import fbrun
from fbrun_events import event_study

# How many days the 100 events fall on, their volatility against other days', and their abnormal return.
EVENTS = {
    "separate days": (100, 1, 0),
    "five days": (5, 1, 0),
    "volatile": (100, 2, 0),
    "five days, volatile": (5, 2, 0),
    "power": (100, 1, 0.01),
}
# Departures from 120 stocks that announce each quarter for four years, and are held over days 2 to 60.
DRIFTS = {
    "noise": {},
    "industries": {"industries": 1},
    "industries, held a year": {"industries": 1, "last": 250},
    "industries, one date a quarter": {"industries": 1, "season": 1},
    "industries, 18 months": {"industries": 1, "quarters": 6},
    "skewed, held a year": {"skewed": True, "last": 250},
    "power": {"drift": 0.05},
    "power, industries": {"drift": 0.05, "industries": 1},
}


def simulated(days, volatility, effect, seed):
    """The stocks share an industry shock, which makes their residuals' correlation 0.08."""
    random, dates, stocks = np.random.default_rng(seed), pd.bdate_range("2010-01-01", periods=1200), np.arange(100)
    market, industry = random.normal(0, 0.01, (2, len(dates), 1))
    residuals = (0.3 * industry + random.normal(0, 0.01, (len(dates), len(stocks)))) * random.lognormal(0.5, 0.4, 100)
    when = random.choice(np.arange(200, 1190), days, replace=False)[stocks % days]
    for day in (-1, 0, 1):
        residuals[when + day, stocks] *= volatility
    residuals[when, stocks] += effect
    returns = pd.DataFrame(market + residuals, columns=stocks.astype(str)).assign(date=dates, market=market)
    return returns, pd.DataFrame({"security": stocks, "date": dates[when]})


def event_p_values(days, volatility, effect, seed):
    rows = event_study(*simulated(days, volatility, effect, seed), market="market").estimates
    return rows[rows.term == "car"].set_index("spec").p_value


def group_p_values(seed):
    """Of the difference between two alike groups of events on four days, which they share or do not."""
    returns, events = simulated(4, 1, 0, seed)
    found = {}
    for name, kind in {"own_days": events.security % 2, "shared_days": events.security // 50}.items():
        rows = event_study(returns, events.assign(kind=kind), market="market", by="kind").estimates
        found[name] = rows.p_value[rows.term == "difference"].item()
    return pd.Series(found)


def announcements(seed, industries=0, last=60, season=20, quarters=16, skewed=False, drift=0.0, stocks=120):
    """Returns and quarterly announcements, which fall within a `season` of so many days.

    With `industries`, five industries have common returns, and common surprises that last. If `skewed`, stocks with
    high surprises are up to three times as volatile and have rare jumps, and a fifth of all stocks are delisted.
    `drift` is about the expected BHAR of the top quintile less that of the bottom one.
    """
    random = np.random.default_rng(seed)
    dates = pd.bdate_range("2010-01-01", periods=200 + 63 * quarters + last)
    industry = np.arange(stocks) % 5
    days = 170 + 63 * np.arange(quarters)[:, None] + random.integers(0, season, (quarters, stocks))
    common = random.normal(size=5) + random.normal(size=(quarters, 5))
    surprises = random.normal(size=days.shape) + industries * common[:, industry]
    market = random.normal(0.0003, 0.01, (len(dates), 1))
    residuals = random.normal(0, 0.015, (len(dates), stocks))
    if skewed:
        riskiness = random.random(stocks)
        surprises += 4 * riskiness
        residuals += 0.4 * ((random.random(residuals.shape) < 0.002) - 0.002) * riskiness
        residuals *= 1 + 2 * riskiness
    residuals += industries * random.normal(0, 0.008, (len(dates), 5))[:, industry]
    # The mean of a normal's top fifth is 1.4 standard deviations.
    daily_drift = drift * surprises / surprises.std() / 2.8 / (last - 1)
    for day in range(2, last + 1):
        residuals[days + day, np.arange(stocks)] += daily_drift
    values = market * random.normal(1, 0.3, stocks) + residuals
    if skewed:
        values[np.arange(len(dates))[:, None] > random.integers(0, 5 * len(dates), stocks)] = np.nan
    returns = pd.DataFrame(values, columns=np.arange(stocks).astype(str)).assign(date=dates, market=market)
    firms = np.tile(np.arange(stocks), quarters)
    return returns, pd.DataFrame({"firm": firms, "date": dates[days.ravel()], "surprise": surprises.ravel()})


def drift_results(design, seed):
    """The p-values of top less bottom by three tests, and of the top quintile's own mean by two; and the estimate."""
    hold = (2, design.get("last", 60))
    returns, announced = announcements(seed, **design)
    results = event_study(returns, announced, market="market", sort="surprise", hold=hold)
    ours = results.estimates.query("term == 'bhar'").set_index("group")
    events = results.files["events.csv"].dropna(subset=["bhar", "quantile"]).query("quantile in (1, 5)")
    is_top = (events["quantile"] == 5).to_numpy(float)
    top, bottom = events.bhar[is_top == 1], events.bhar[is_top == 0]
    quarters = (returns.date.searchsorted(events.date) - 170) // 63
    clustered = sm.OLS(events.bhar.to_numpy(), sm.add_constant(is_top)).fit(
        cov_type="cluster", cov_kwds={"groups": quarters}, use_t=True
    )
    return {
        "welch": stats.ttest_ind(top, bottom, equal_var=False).pvalue,
        "by_season": clustered.pvalues[1],
        "fbrun": ours.p_value["top less bottom"],
        "top_t": stats.ttest_1samp(top, 0).pvalue,
        "top_fbrun": ours.p_value["surprise quantile 5"],
        "estimate": ours.estimate["top less bottom"],
    }


def drift_table(samples, names=DRIFTS):
    for name in names:
        design = DRIFTS[name]
        found = joblib.Parallel(-1)(joblib.delayed(drift_results)(design, seed) for seed in range(samples))
        found = pd.DataFrame(found)
        rejected = 100 * (found.drop(columns="estimate") < 0.05).mean()
        untested = found.fbrun.isna().sum()
        print(
            f"{name}: {rejected.round(1).to_dict()}, mean {found.estimate.mean():.2%}, untested {untested}", flush=True
        )


def spillover_p_values(planted, seed, stocks=100):
    options = {"spillover.planted": planted, "spillover.stocks": stocks}
    rows = fbrun.study("spillover", tables=["10", "S1"], options=options, seed=seed).estimates
    rows = rows[(rows.term == "difference") & (rows.group == "all")]
    return rows.set_index(["grid", "period", "spec", "test"]).p_value


def main(samples):
    def percent(case, *arguments):
        found = joblib.Parallel(-1)(joblib.delayed(case)(*arguments, seed) for seed in range(samples))
        return 100 * (pd.DataFrame(found) < 0.05).mean()

    print(pd.DataFrame({name: percent(event_p_values, *design) for name, design in EVENTS.items()}).T, flush=True)
    print(percent(group_p_values), flush=True)
    print(pd.DataFrame({planted: percent(spillover_p_values, planted) for planted in (0, 0.25)}))


if __name__ == "__main__":
    run = drift_table if sys.argv[2:] == ["drift"] else main
    run(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
