"""Table 1 of "Information Rigidity and the Expectations Formation Process", as its authors built it.

    python examples/coibion_gorodnichenko.py FOLDER

FOLDER holds meanLevel.xlsx and PQvQd.xlsx from the Philadelphia Fed. `fbrun --data spf` defines inflation more
simply, and so gives 1.199 where this gives 1.194.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import fbrun
from fbrun_sources import SPF

source, inputs = SPF(folder=Path(sys.argv[1]), variable="PGDP"), fbrun.Inputs()
survey, prices = source.survey(inputs), source.vintages("PGDP", inputs)
quarters = pd.PeriodIndex(survey.quarter)


def annualized(growth):
    return 400 * (growth - 1)


def forecast(ahead):
    return annualized(survey[ahead + 2] / survey[ahead + 1])


def actual(ahead):
    """As it stood a year later."""
    target = quarters + ahead
    vintage = (target + 4).start_time + pd.DateOffset(months=2)
    return annualized(prices.at(target, vintage) / prices.at(target - 1, vintage))


def compounded(rates):
    return 100 * (np.prod([1 + rate / 400 for rate in rates], axis=0) - 1)


year = range(4)
rows = pd.DataFrame(
    {
        "error": compounded([actual(ahead) - forecast(ahead) for ahead in year]),
        "revision": compounded(map(forecast, year)) - compounded(forecast(ahead + 1).shift() for ahead in year),
    }
)
rows = rows[quarters <= "2013Q2"].dropna()
rows = rows.assign(series=1, time=range(len(rows)))  # the authors close up the gaps
slope = fbrun.regress(rows, "error", ["revision"], entity="series", time="time", lags=5).loc["pooled", "revision"]
print(f"Slope of errors on revisions: {slope.estimate:.4f} ({slope.std_error:.4f}), N {slope.n:.0f}")
