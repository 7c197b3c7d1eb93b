"""Size and power of the errors of `characteristics`: python benchmarks/size_characteristics.py [DRAWS]

The percent of series of yearly slopes whose mean is found to differ from 0.
"""

import sys

import numpy as np
import pandas as pd
from scipy import linalg

import fbrun
from fbrun_valuation import icc

YEARS = (10, 20, 30, 45)


def autoregressive(persistence, draws, mean=0.0):
    correlations = linalg.toeplitz(persistence ** np.arange(max(YEARS)))
    return np.random.default_rng(0).multivariate_normal(np.full(max(YEARS), mean), correlations, draws)


def lifelong_noise(draws):
    """Slopes of simulated firms' composite rates on a random number that each firm keeps for life."""
    rates = icc(options={"simulated_annual.first_year": 1972}, cache=False).files["icc.parquet"]
    rates = rates.dropna(subset="composite")
    firm, names = pd.factorize(rates.entity)
    year = rates.origin.dt.year
    slopes = []
    for numbers in np.random.default_rng(0).normal(size=(draws, len(names))):
        x = pd.Series(numbers[firm], rates.index)
        x -= x.groupby(year).transform("mean")
        slopes.append((x * rates.composite).groupby(year).sum() / (x**2).groupby(year).sum())
    return np.array(slopes)


def rejected(slopes, years, lags):
    series = (fbrun.Yearly("slope", pd.Series(each[-years:]), years, claim="0", persistent=True) for each in slopes)
    return 100 * np.mean([each.mean(lags).p_value < fbrun.LEVEL for each in series])


def main(draws):
    cases = {f"Autocorrelation {each}": autoregressive(each, draws) for each in (0, 0.5, 0.9)}
    cases["Lifelong noise"] = lifelong_noise(draws)
    cases["Power: a mean of two SDs, autocorrelation 0.5"] = autoregressive(0.5, draws, mean=2)
    print("The default, and three Newey-West lags, at", YEARS, "years")
    for label, slopes in cases.items():
        cells = [f"{rejected(slopes, years, None):.1f} ({rejected(slopes, years, 3):.0f})" for years in YEARS]
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)
