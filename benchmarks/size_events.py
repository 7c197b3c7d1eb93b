"""Size and power of the event-study and spillover tests: python benchmarks/size_events.py [SAMPLES]"""

import sys

import joblib
import numpy as np
import pandas as pd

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
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
