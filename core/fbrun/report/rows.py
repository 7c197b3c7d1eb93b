"""In a line or two: how many rows were read and used, and where most of the others went."""

from collections.abc import Iterator, Sequence

import pandas as pd

from fbrun.base.messages import count

_LARGE = 0.25  # of the rows
_CHOSEN = ("filtered out", "discarded")
_READING = r"\w+ read$"


def summary(attrition: pd.DataFrame, tested: Sequence[tuple[int, Sequence[str]]] = ()) -> list[str]:
    """`tested` has each sample's size, with the ledger's stages that led to it."""
    lines = []
    for stage, steps in _readings(attrition).items():
        read, kept = steps.left.iloc[0], steps.left.iloc[-1]
        line = f"{read:,} {steps.step.iloc[0]} from {stage}, and {kept:,} kept."
        lines.append(f"{line} {_main_loss(steps)}" if _is_large(read, kept) else line)
    if not tested:
        return lines
    (fewest, stages), most = min(tested), max(tested)[0]
    sizes = f"{fewest:,} to {most:,} forecasts" if fewest < most else count(most, "forecast")
    line = f"Each test used {sizes}."
    of_horizon, of_sample = (attrition[attrition.stage.isin(some)] for some in (stages[:1], stages[1:]))
    # A model has one row where the horizon has one for each author, so the count starts from the model's own.
    possible = of_sample.left.iloc[0] + of_horizon.lost.sum()
    if _is_large(possible, fewest):
        line = f"{line[:-1]}, of {possible:,} possible. {_main_loss(pd.concat([of_horizon, of_sample]))}"
    return [*lines, line]


def large_losses(attrition: pd.DataFrame) -> Iterator[str]:
    """Of the last table read, and of each horizon: those that the user did not ask for."""
    stages = [*list(_readings(attrition))[-1:], *attrition.stage[attrition.stage.str.startswith("horizon")].unique()]
    for stage in stages:
        steps = attrition[(attrition.stage == stage) & ~attrition.step.str.startswith(_CHOSEN)]
        rows, lost = steps.left.iloc[0], steps.lost.sum()
        if lost and _is_large(rows, rows - lost):
            yield f"Lost from {stage}: {lost:,} of {count(rows, 'row')}. {_main_loss(steps)}"


def _readings(attrition: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each table that was read. Of a source's many, only the one that it built."""
    stages = list(attrition.stage[attrition.step.str.contains(_READING)].unique()) if len(attrition) else []
    return {stage: attrition[attrition.stage == stage] for stage in (stages if len(stages) < 4 else stages[-1:])}


def _is_large(before: int, after: int) -> bool:
    return after < (1 - _LARGE) * before


def _main_loss(steps: pd.DataFrame) -> str:
    worst = steps.iloc[int(steps.lost.argmax())]
    return f"The largest loss is {worst.lost:,}: {worst.step}."
