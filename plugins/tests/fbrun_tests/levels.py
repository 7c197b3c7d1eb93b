from collections.abc import Iterator
from dataclasses import dataclass

from fbrun import VARIABLES, Needs, Panel, Regression, RegressionTest, Sample

_PAPER_SIGNALS = ("investment", "debt_issuance")


@dataclass(frozen=True)
class Levels(RegressionTest):
    """The error on the level of one signal at a time.

        actual - forecast = a + b signal + u

    Table 9 of "Behavioral Machine Learning? Regularization and Forecast Bias". With b < 0 the signal gets too
    much weight. By default the signals are investment and debt_issuance, or else the latest public outcome.
    """

    signals: tuple[str, ...] = ()

    question = "Does the level of a signal predict errors?"

    def needs(self) -> Needs:
        # A column's gaps cost only its own regression their rows.
        return Needs(variables=[signal for signal in self.signals if signal in VARIABLES])

    def check(self, panel: Panel) -> None:
        panel.require_numbers(self.signals)

    def regressions(self, sample: Sample) -> Iterator[Regression]:
        for signal in self.signals or list(filter(sample.panel.has, _PAPER_SIGNALS)) or ["last_outcome"]:
            yield Regression(
                sample.rows,
                outcome=sample.rows.error,
                slopes={signal: sample.numbers(signal)},
                claims={signal: f"{signal} does not predict errors (slope 0)"},
                signs=("overreaction", "underreaction"),
            )
