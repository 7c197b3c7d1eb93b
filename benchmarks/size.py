"""How often each test rejects at the 5% level, through the whole pipeline: python benchmarks/size.py [PANELS]"""

import sys

import joblib
import pandas as pd

import fbrun
from panels import ROLES, Economy

DESIGNS = {
    "rational": Economy(),
    "lognormal sizes": Economy(size_spread=1.5),
    "unequal loadings": Economy(common=0.5),
    "both, with gaps": Economy(size_spread=1.5, common=0.5, missing=0.15),
    "penalty 0.1 (power)": Economy(penalty=0.1),
}
# A column of the table: test, split, group, spec, term.
COLUMNS = {
    "cg": ("cg", "full", "all", "time", "revision"),
    "within": ("cg", "full", "all", "within", "revision"),
    "forward": ("cg", "full", "all", "forward", "revision"),
    "group": ("cg", "by", "high", "time", "revision"),
    "difference": ("cg", "by", "high - low", "time", "revision"),
    "interaction": ("cg", "by", "interaction", "time", "revision:earnings"),
    "levels": ("levels", "full", "all", "time", "earnings"),
    "mz": ("mz", "full", "all", "pooled", "joint"),
    "orthogonality": ("orthogonality", "full", "all", "time", "joint"),
    "bias": ("accuracy", "full", "all", "pooled", "bias"),
}


def p_values(economy: Economy, horizon: int, seed: int) -> pd.Series:
    options = {"by.column": "earnings", "levels.signals": "earnings", "accuracy.benchmark": "analyst"}
    options |= {f"{test}.specs": "pooled" for test in ("levels", "mz")} | {"orthogonality.specs": "time"}
    tests = sorted({key[0] for key in COLUMNS.values()})
    table = economy.panel(seed, horizon)
    results = fbrun.run(table, tests=tests, splits=["full", "by"], horizons=horizon, options=options, **ROLES)
    found = results.estimates.query("period == 'all'").set_index(["test", "split", "group", "spec", "term"]).p_value
    return found.reindex(list(COLUMNS.values())).set_axis(list(COLUMNS))


def main(panels: int) -> None:
    rates = {}
    for horizon in (1, 2):
        for name, economy in DESIGNS.items():
            tasks = (joblib.delayed(p_values)(economy, horizon, seed) for seed in range(panels))
            found = pd.DataFrame(joblib.Parallel(-1)(tasks))
            rates[name, horizon] = 100 * (found < 0.05).sum() / found.notna().sum()
    print(pd.DataFrame(rates).T.round(1).to_string())


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
