"""How often `portfolios` finds a spread or an alpha where there is none, and whether it recovers a planted one.

python benchmarks/size_portfolios.py [PANELS]

Each panel has 100 stocks with fat-tailed returns, unequal sizes, and betas on a market whose volatility clusters.
It is sorted into quintiles on each of 20 independent signals.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import signal as filters

import fbrun
from fbrun_valuation import Portfolios

FIRMS = 100
SIGNALS = 20
PREMIUM = 1.0  # percent a month, of the top fifth over the bottom fifth
TERMS = ["equal_spread", "value_spread", "equal_alpha", "value_alpha"]


@dataclass(frozen=True)
class Design:
    months: int = 120
    persistence: float = 0.0  # of the signal, from month to month
    held: int = 1  # months
    realized: bool = False  # whether returns are a column, and not a table
    staggered: bool = False  # one origin a year, in a month that differs between firms


DESIGNS = {
    "A table of returns, held one month": Design(),
    "The same, held 12 months; persistent signal": Design(held=12, persistence=0.98),
    "12-month realized returns, every month": Design(held=12, realized=True),
    "The same; persistent signal": Design(held=12, realized=True, persistence=0.98),
    "The same, but one origin a year, staggered": Design(240, held=12, realized=True, persistence=0.98, staggered=True),
}


class Unreported(Portfolios):
    """Without the findings, figure and files, which would take most of the time."""

    def findings(self, headlines):
        return []

    def charts(self, estimates, samples):
        return iter(())

    def files(self, samples):
        return {}


def simulate(design: Design, seed: int, premium: float = 0, signals: int = SIGNALS) -> pd.DataFrame:
    """The test's estimates for each signal. The `premium` is paid on the first."""
    random = np.random.default_rng(seed)
    months = pd.date_range("1990-01-31", periods=design.months + design.held, freq="ME")
    volatility = np.exp(filters.lfilter([0.12], [1, -0.9], random.normal(size=len(months))))
    market = 0.005 + 0.04 * volatility * random.normal(size=len(months))
    own = 0.06 * volatility[:, None] * random.standard_t(5, (len(months), FIRMS))
    returns = market[:, None] * random.normal(1, 0.3, FIRMS) + own
    shocks = random.normal(size=(signals, design.months + 200, FIRMS))
    values = filters.lfilter([1], [1, -design.persistence], shocks, axis=1)[:, 200:]
    fifths = values[0].argsort().argsort() * 5 // FIRMS
    returns[1 : design.months + 1] += premium / 100 * (fifths - 2) / 4
    returns = pd.DataFrame(returns.clip(-0.95), months, [f"F{firm}" for firm in range(FIRMS)])

    keys = pd.MultiIndex.from_product([months[: design.months], returns.columns], names=["origin", "firm"])
    rows = pd.DataFrame({f"x{at}": each.ravel() for at, each in enumerate(values)}, keys).reset_index()
    ahead = np.expm1(np.log1p(returns).rolling(design.held).sum().shift(-design.held))
    rows["later"] = ahead[: design.months].to_numpy().ravel()
    rows["market_equity"] = np.tile(random.lognormal(0, 1, FIRMS), design.months)
    rows = rows.assign(target=rows.origin + pd.offsets.MonthEnd(1), said=0.0)
    if design.staggered:
        rows = rows[rows.origin.dt.month == np.tile(np.resize([3, 3, 3, 6, 9], FIRMS), design.months)]

    options = {"realized": "later", "span": f"{design.held}m"}
    if not design.realized:
        table = returns.melt(var_name="firm", value_name="ret", ignore_index=False)
        options = {"returns": table, "hold": design.held}
    factors = pd.DataFrame({"Mkt-RF": market}, months)
    tests = {f"x{at}": Unreported(signal=f"x{at}", factors=factors, **options) for at in range(signals)}
    roles = {"entity": "firm", "time": "origin", "target": "target", "given": "said", "frequency": "monthly"}
    return fbrun.run(rows, tests=tests, realized="later", lag="0m", cache=False, jobs=1, **roles).headlines


def main(panels: int) -> None:
    print(f"| Design | {' | '.join(TERMS)} |")
    for place, (name, design) in enumerate(DESIGNS.items()):
        found = pd.concat(simulate(design, 1000 * place + seed) for seed in range(panels))
        rejected = (found.p_value < fbrun.LEVEL).groupby(found.term).mean()
        print(f"| {name} | {' | '.join(f'{100 * rejected[term]:.1f}' for term in TERMS)} |", flush=True)

    found = pd.concat(simulate(Design(), 10_000 + seed, PREMIUM, signals=1) for seed in range(4 * panels))
    found = found.assign(covers=(found.conf_low < PREMIUM) & (found.conf_high > PREMIUM), detected=found.p_value < 0.05)
    means = found.groupby("term")[["estimate", "covers", "detected"]].mean().loc[TERMS]
    print(f"A premium of {PREMIUM}:\n{means.round(3).T}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 75)
