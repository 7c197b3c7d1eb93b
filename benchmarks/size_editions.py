"""Size and power on forecasts that are made in several editions, through the whole pipeline.

    python benchmarks/size_editions.py [SAMPLES [DESIGN ...]]

Each edition brings a shock that moves every open target. Shocks are skewed and heavy-tailed, and the last one comes
after the target has ended. A rational forecast is the sum of the news so far. A sticky one keeps 30% of its last value.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import signal

import fbrun

STICKINESS = 0.3
ROLES = {"entity": "country", "time": "origin", "target": "target", "outcome": "actual", "given": "forecast"}
TERMS = {"nordhaus": "last_revision", "cg": "revision", "mz": "joint"}


@dataclass(frozen=True)
class Design:
    targets: int
    months_apart: int  # the editions
    months_long: int = 12  # the targets
    editions: int = 12  # of each target
    countries: int = 1
    respondents: int = 1
    horizon: int = 1
    published: tuple[int, ...] = ()  # the horizons that the table holds, if not all

    def table(self, seed, stickiness):
        random = np.random.default_rng(seed)
        per_target = self.months_long // self.months_apart
        times = per_target * np.arange(self.targets)[:, None] + np.arange(self.editions + 2)

        def news(*shape):
            shocks = (random.gamma(4, size=(*shape, times.max() + 1)) - 4) / 2
            return shocks[..., times] * np.linspace(0.4, 1, self.editions + 2)

        sizes = random.lognormal(0, 0.7, (self.countries, 1, 1, 1))
        public = news(1, 1) + news(self.countries, 1)
        private = 0.5 * news(self.countries, self.respondents) * (self.respondents > 1)
        actual = (sizes * (public + private.sum(axis=1, keepdims=True))).sum(axis=-1, keepdims=True)
        rational = (sizes * (public + private)).cumsum(axis=-1)[..., : self.editions]
        forecast = signal.lfilter([1 - stickiness], [1, -stickiness], rational)

        country, respondent, target, edition = np.indices(forecast.shape).reshape(4, -1)
        end = np.datetime64("1980-01") + (target + 1) * self.months_long
        origin = end - (self.editions - edition) * self.months_apart
        rows = pd.DataFrame(
            {
                "country": country,
                "respondent": respondent,
                "origin": origin.astype("datetime64[D]") + 14,
                "target": end.astype("datetime64[D]") - 1,
                "forecast": forecast.ravel(),
                "actual": np.broadcast_to(actual, forecast.shape).ravel(),
            }
        )
        return rows[np.isin(self.editions - edition, self.published)] if self.published else rows

    def rejections(self, seed, stickiness):
        results = fbrun.run(
            self.table(seed, stickiness),
            **ROLES,
            author="respondent" if self.respondents > 1 else None,
            tests=list(TERMS),
            options={f"{test}.specs": () for test in TERMS},
            horizons=self.horizon,
            cache=False,
        )
        p_values = results.headlines.set_index(["test", "term"]).p_value
        return {test: p_values.get((test, term), np.nan) < 0.05 for test, term in TERMS.items()}


DESIGNS = {
    "series": Design(targets=30, months_apart=3),
    "series, next year": Design(targets=30, months_apart=3, horizon=2),
    "countries": Design(targets=35, months_apart=6, editions=4, countries=7),
    "survey": Design(targets=25, months_apart=3, editions=8, respondents=30),
    "quarters": Design(targets=120, months_apart=3, months_long=3, editions=6, horizon=4),
    "rolling": Design(targets=100, months_apart=3, months_long=3, horizon=4, published=(4, 8, 12)),
}


def main(samples=1000, *names):
    print("Percent rejected at 5%: rational / sticky")
    for name in names or DESIGNS:
        size, power = (
            100 * pd.DataFrame([DESIGNS[name].rejections(seed, stickiness) for seed in range(count)]).mean()
            for stickiness, count in ((0, int(samples)), (STICKINESS, int(samples) // 2))
        )
        print(f"{name:20}", *(f"{test} {size[test]:.1f} / {power[test]:.0f}  " for test in TERMS), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
