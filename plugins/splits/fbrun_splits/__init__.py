"""The built-in sample splits."""

from fbrun import SampleSplit, hookimpl
from fbrun_splits.characteristics import Age, By, ResearchIntensity
from fbrun_splits.full import Full
from fbrun_splits.periods import Period, Technical2013

__all__ = ["Age", "By", "Full", "Period", "ResearchIntensity", "Technical2013"]


@hookimpl
def register_splits() -> dict[str, type[SampleSplit]]:
    return {"full": Full, "rd": ResearchIntensity, "age": Age, "tech_2013": Technical2013, "period": Period, "by": By}
