from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fbrun import LEVEL, VARIABLES, Needs, Regression, RegressionTest, Sample
from fbrun.formatting import amount

_PAPER_SIGNALS = ("investment", "debt_issuance")


@dataclass(frozen=True)
class Levels(RegressionTest):
    """The error on the level of one signal at a time.

        actual - forecast = a + b signal + u

    Table 9 of "Behavioral Machine Learning? Regularization and Forecast Bias". With b < 0 the signal gets too
    much weight.

    Parameters
    ----------
    signals : tuple of str
        Any columns or forecasters; `forecast`, `revision`, `last_outcome` or `last_error`; or formulas of these, such
        as `(analysts - rf) / price`. By default they are `investment` and `debt_issuance`, or the latest public
        outcome if the data has neither.
    cluster, lags, specs
        As for `fbrun.Estimation`.
    """

    signals: tuple[str, ...] = ()

    question = "Does the level of a signal predict errors?"
    heading = "Errors on signals"

    def needs(self) -> Needs:
        # Columns are not listed, so that a gap in one drops the row from that signal's regression alone.
        return Needs(variables=[signal for signal in self.signals if signal in VARIABLES], signals=self.signals)

    def regressions(self, sample: Sample) -> Iterator[Regression]:
        defaults = [signal for signal in _PAPER_SIGNALS if sample.panel.has(signal)] or ["last_outcome"]
        for signal in self.signals or defaults:
            yield Regression(
                sample.rows,
                outcome=sample.rows.error,
                slopes={signal: sample.numbers(signal)},
                claims={signal: f"{signal} does not predict errors (slope 0)"},
                signs=("overreaction", "underreaction"),
            )

    def table_note(self) -> str:
        return (
            "The dependent variable is the forecast error: the actual less the forecast. Each signal has its own "
            "regression."
        )

    def clause(self, row: Any) -> str:
        signal = self.term_label(row.term)
        if row.p_value >= LEVEL:
            return f"{signal} did not significantly predict errors"
        reacted, side = ("overreacted", "high") if row.estimate < 0 else ("underreacted", "low")
        return f"forecasts {reacted} to {signal}: each unit left them too {side} by {amount(abs(row.estimate))}"
