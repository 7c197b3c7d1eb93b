from collections.abc import Iterator
from dataclasses import dataclass

from fbrun import EfficiencyTest, Estimate, Needs, Panel, Sample

STATISTICS = {"mean": "mean", "std": "sd", "25%": "p25", "50%": "median", "75%": "p75", "min": "min", "max": "max"}


@dataclass(frozen=True)
class Summary(EfficiencyTest):
    """The mean, standard deviation, quartiles and range of the sample's variables, or of any columns.

    Parameters
    ----------
    of : tuple of str
        The variables or columns to describe. In the results, `spec` names each one.
    """

    of: tuple[str, ...] = ("actual", "forecast", "error")

    question = "What does the sample look like?"
    heading = "Summary statistics"
    labels = {"mean": "mean", "sd": "SD", "p25": "P25", "median": "median", "p75": "P75", "min": "min", "max": "max"}
    side_by_side = True

    def needs(self) -> Needs:
        return Needs(variables=self.of)

    def check(self, panel: Panel) -> None:
        panel.require_numbers([name for name in self.of if name not in ("actual", "error")])

    def run(self, sample: Sample) -> Iterator[Estimate]:
        for name in self.of:
            column = sample.rows[name] if name in ("actual", "error") else sample.numbers(name)
            values = column.dropna()
            statistics = values.describe()[list(STATISTICS)].dropna().rename(STATISTICS)
            for statistic, value in statistics.items():
                yield Estimate(spec=name, term=str(statistic), estimate=value, n=len(values))
