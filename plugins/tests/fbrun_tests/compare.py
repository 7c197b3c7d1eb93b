from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fbrun import LEVEL, EfficiencyTest, Estimate, Needs, Regression, RegressionTest, Sample
from fbrun.formatting import amount, label
from fbrun_tests.clark_west import ClarkWest
from fbrun_tests.clauses import difference_clause
from fbrun_tests.losses import ConfidenceSet, DieboldMariano, Loss
from fbrun_tests.pairs import rivals, slope_difference


@dataclass(frozen=True)
class Compare(RegressionTest):
    """Two forecasters' slopes on revision and their losses, and the set of those that may be the most accurate.

    Parameters
    ----------
    versus : tuple of str
        The forecasters to compare with. By default each meets those listed after it.
    loss : {"squared", "absolute"}
        For Diebold and Mariano's test and the confidence set.
    nested : tuple of str
        Smaller models that the other forecasters nest, for Clark and West's test. They are run even if they are not
        listed. Name the smallest first: each of them is tested only against those before it.
    cluster, lags, specs
        As for `fbrun.Estimation`.
    """

    versus: tuple[str, ...] = ()
    loss: Loss = "squared"
    nested: tuple[str, ...] = ()

    question = "Do forecasters differ in accuracy, or in how they react to news?"
    heading = "Comparisons"
    labels = {
        "revision": "revision",
        "loss": "loss",
        "confidence_set": "loss on the rows that all have",
        "clark_west": "Clark-West gain",
    }
    tests_the_mean = False

    def parts(self) -> list[EfficiencyTest]:
        losses = [
            kind(versus=self.versus, loss=self.loss, cluster=self.cluster, lags=self.lags)
            for kind in (DieboldMariano, ConfidenceSet)
        ]
        return [self, *losses, ClarkWest(versus=self.versus, nested=self.nested, cluster=self.cluster, lags=self.lags)]

    def needs(self) -> Needs:
        return Needs(variables=["revision"], forecasters=self.versus)

    def regressions(self, sample: Sample) -> Iterator[Regression | Estimate]:
        return rivals(sample, self.versus, slope_difference)

    def table_note(self) -> str:
        return (
            f"A line against a rival is the column's slope on revision, or mean {self.loss} error, less the "
            "rival's. The loss on the rows that all have is tested against the lowest."
        )

    def clause(self, row: Any) -> str:
        stands = row.p_value >= LEVEL
        if row.term == "confidence_set":
            return (
                "no rival was significantly more accurate" if stands else "some rival was significantly more accurate"
            )
        if row.term == "clark_west":
            gain = "no significant gain" if stands else f"a gain of {amount(abs(row.estimate))} in squared error"
            return f"there was {gain} over the smaller model {label(row.versus)}"
        quantity = f"weighted mean {self.loss} error" if row.term == "loss" else "slope on revision"
        return difference_clause(row, quantity)
