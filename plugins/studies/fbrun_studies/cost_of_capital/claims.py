"""What the dissertation's first chapter claims, and the estimates that decide each claim. Sizes are from its tables."""

from collections.abc import Callable, Sequence
from typing import Literal

import pandas as pd

from fbrun import Claim, Judgement, Source
from fbrun_sources import Annual, SimulatedAnnual
from fbrun_studies.journal import pick

BACKGROUND = (
    "This report checks chapter 1 of the dissertation “Machines, Analysts, and Financial Markets”. A stock's implied "
    "cost of capital is the discount rate at which forecasts of its earnings justify its price. Better forecasts "
    "should give a rate that better predicts its return. The chapter compares a neural network's forecasts with those "
    "of the linear model of Hou, van Dijk and Zhang (2012), and with analysts'. The spread is the yearly return of "
    "the tenth of stocks with the highest rate, less that of the tenth with the lowest, so 0.03 is three percentage "
    "points. Forecast errors are divided by market equity, and each difference is the network's less its rival's."
)


def claims_about(network: str) -> list[Claim]:
    def judge(
        what: str,
        sign: Literal["positive", "negative"],
        size: float | None,
        years: Sequence[int] = (1,),
        forecaster: str = network,
        **key: object,
    ) -> Callable[[pd.DataFrame], Judgement]:
        def judgement(estimates: pd.DataFrame) -> Judgement:
            rows = {}
            for year in years:
                label = f"{what}, year {year}" if len(years) > 1 else what
                rows[label] = pick(estimates, forecaster=forecaster, horizon=year, headline=True, **key)
            return Judgement.of_effect(rows, sign, size)

        return judgement

    bias = {"test": "means", "term": "absolute_bias_difference"}
    every = (1, 2, 3)
    return [
        Claim(
            "An implied cost of capital predicts returns better when its earnings forecasts come from a neural network "
            "than from a linear model.",
            "Table 4",
            judge("Difference in spreads", "positive", 0.0247, grid="compared", term="spread_1y_difference"),
        ),
        Claim(
            "Stocks to which the network gives a higher cost of capital earn more in the next year.",
            "Table 4",
            judge("Spread", "positive", 0.0685, grid="deciles", term="spread_1y"),
        ),
        Claim(
            "A year ahead, the network forecasts earnings more accurately than the linear model.",
            "Table 3",
            judge(
                "Difference in absolute error", "negative", 0.0236, grid="quality", test="means", term="mae_difference"
            ),
        ),
        Claim(
            "The network is less biased than the linear model.",
            "Table 3",
            judge("Difference in absolute bias", "negative", None, every, network, grid="quality", **bias),
        ),
        Claim(
            "The network is closer to what the market expects: returns respond more to its surprises.",
            "Table 3",
            judge("Difference in response", "positive", 0.0123, every, grid="quality", term="erc_difference"),
        ),
        Claim(
            "The network's forecast holds information that analysts miss.",
            "Table 7",
            judge("Its weight beside theirs", "positive", 0.064, forecaster="analysts", grid="quarterly", term="other"),
        ),
        Claim(
            "The network is less biased than analysts.",
            "Table 8",
            judge("Difference in absolute bias", "negative", None, (1, 2), network, grid="against_analysts", **bias),
        ),
        Claim(
            "The network is less biased even when it has only the linear model's six variables.",
            "Table 9",
            judge("Difference in absolute bias", "negative", None, every, f"{network}_six", grid="six", **bias),
        ),
    ]


def built_in(source: Source | None) -> list[str]:
    if not isinstance(source, Annual | SimulatedAnnual):
        return []
    rates = "Each firm has a discount rate of its own, which sets both its price and its expected return (claim 2)."
    if isinstance(source, SimulatedAnnual) and not source.rate_spread:
        rates = "Not built in: any difference between firms' discount rates (claim 2)."
    return [
        "Earnings follow a linear process, so there is no pattern for a network to find that the linear model would "
        "miss. The run is therefore not expected to agree with claims 1, 3-5 and 8.",
        rates,
        "Analysts learn part of the coming year's earnings as it passes, but see the rest only through a noisy signal, "
        "which they shrink. So the accounts hold information that they miss (claim 6).",
        "Not built in: optimism among analysts (claim 7).",
    ]
