from dataclasses import dataclass

from fbrun import Sample, SampleSplit


@dataclass(frozen=True)
class Full(SampleSplit):
    """The whole sample."""

    def split(self, sample: Sample) -> None:
        return None
