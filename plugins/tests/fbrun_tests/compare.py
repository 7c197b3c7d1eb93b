from collections.abc import Iterator
from dataclasses import dataclass

from fbrun import EfficiencyTest, Estimate, Needs, Regression, RegressionTest, Sample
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
    cluster, lags, specs
        As for `fbrun.Estimation`.
    """

    versus: tuple[str, ...] = ()
    loss: Loss = "squared"

    question = "Do forecasters differ in accuracy, or in how they react to news?"

    def parts(self) -> list[EfficiencyTest]:
        losses = [
            kind(versus=self.versus, loss=self.loss, cluster=self.cluster, lags=self.lags)
            for kind in (DieboldMariano, ConfidenceSet)
        ]
        return [self, *losses]

    def needs(self) -> Needs:
        return Needs(variables=["revision"], forecasters=self.versus)

    def regressions(self, sample: Sample) -> Iterator[Regression | Estimate]:
        return rivals(sample, self.versus, slope_difference)
