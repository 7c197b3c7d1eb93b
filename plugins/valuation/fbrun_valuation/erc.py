from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fbrun import LEVEL, Sample, Yearly, YearlyTest
from fbrun.formatting import label
from fbrun_valuation.deciles import buy_and_hold

_FEWEST = 10


@dataclass(frozen=True)
class EarningsResponse(YearlyTest):
    """The annual earnings response coefficient: how far returns move with the forecast's error.

        buy-and-hold return over the horizon = a + b error / market equity + u

    Each year's errors are given unit variance. A higher b marks a forecast nearer to what the market expected.
    It takes the options of `fbrun.YearlyTest`.
    """

    question = "Do returns respond to the forecasts' errors?"
    heading = "Earnings response"
    labels = {
        "erc": "response coefficient",
        "erc_difference": "difference in response",
        "lower erc": "weaker response",
        "higher erc": "stronger response",
    }

    def series(self, sample: Sample) -> Iterator[Yearly]:
        rows = sample.rows.assign(gain=buy_and_hold(sample, sample.horizon), year=sample.rows.origin.dt.year)
        if not sample.scale:
            size = sample.numbers("market_equity")
            rows["error"] = rows.error / size.where(size > 0)
        rows = sample.panel.ledger.keep(rows, (rows.error + rows.gain).notna(), sample.stage, "erc: no price or return")
        years = rows[["error", "gain"]].groupby(rows.year)
        demeaned = rows[["error", "gain"]] - years.transform("mean")
        sizes = years.size()
        error_sds = years.error.std()
        covariances = (demeaned.error * demeaned.gain).groupby(rows.year).sum() / (sizes - 1)
        slopes = covariances / error_sds.where(error_sds > 0)
        yield Yearly(
            "erc",
            slopes[sizes >= _FEWEST],
            n=int(sizes[sizes >= _FEWEST].sum()),
            overlap=sample.horizon - 1,
            claim="returns do not respond to errors",
            signs=("returns move against errors", "returns respond"),
            compared=True,
        )

    def clause(self, row: Any) -> str:
        stands, size = row.p_value >= LEVEL, f"{100 * abs(row.estimate):.1f} percentage points"
        if not row.versus:
            if stands:
                return "returns did not respond significantly to errors"
            return f"returns {'rose' if row.estimate > 0 else 'fell'} by {size} for each standard deviation of error"
        if stands:
            return f"the response of returns did not differ significantly from that for {label(row.versus)}"
        side = "stronger" if row.estimate > 0 else "weaker"
        return f"the response of returns was {size} {side} than that for {label(row.versus)}"

    def table_note(self) -> str:
        return "The mean of yearly slopes of returns on errors, which are scaled by price and given unit variance."
