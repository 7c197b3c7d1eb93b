"""A neural network against Hou, van Dijk and Zhang's regression, on earnings from SEC filings.

    python examples/network_and_hvz.py annual.csv

The file has a row for each ticker and period_end, with the columns below. It holds no prices, so errors are divided
by assets.
"""

import sys

import fbrun

ITEMS = "netIncome revenue opIncome ocf capex assets equity cash dividends accruals"

results = fbrun.run(
    sys.argv[1],
    entity="ticker",
    time="period_end",
    outcome="netIncome",
    # A firm that pays no dividend leaves the item blank.
    derive={"dividends": "fill(dividendsPaid, 0)", "accruals": "netIncome - ocf"},
    predictors=ITEMS.split(),
    refit="1y",
    window="10y",
    forecasters=["mlp", "hvz", "random_walk"],
    tests={"means": "averages", "medians": "averages"},
    options={"means.versus": "hvz", "medians.versus": "hvz", "medians.statistic": "median"},
    scale="assets",
)
print(results)
