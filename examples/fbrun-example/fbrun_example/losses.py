from dataclasses import dataclass

import pandas as pd

import fbrun


@dataclass(frozen=True)
class Losses(fbrun.SampleSplit):
    """Entities whose latest public outcome was a loss, and the others."""

    threshold: float = 0.0

    def split(self, sample: fbrun.Sample) -> fbrun.Groups:
        edges = [-float("inf"), self.threshold, float("inf")]
        return fbrun.Groups(pd.cut(sample.rows.last_outcome, edges, right=False, labels=["loss", "profit"]))
