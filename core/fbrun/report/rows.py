"""In a line or two: how many rows were read and used, and where most of the others went."""

from collections.abc import Iterator, Sequence

import pandas as pd

from fbrun.base.messages import count

_LARGE = 0.25  # the share of rows whose loss is worth a mention
_ASKED_FOR = ("filtered out", "discarded")
_READING = r"\w+ read$"
_MOST_TABLES = 3


def summary(attrition: pd.DataFrame, tested: Sequence[tuple[int, Sequence[str]]] = (), built: str = "") -> list[str]:
    """`tested` has each sample's size, with the ledger's stages that led to it. The horizon's stage comes first."""
    lines = []
    for stage, steps in _readings(attrition, built).items():
        read = steps.left.iloc[0]
        kept = steps.left.iloc[-1]
        line = f"{read:,} {steps.step.iloc[0]} from {stage}, and {kept:,} kept."
        if _is_large(read, kept):
            line += f" {_main_loss(steps)}"
        lines.append(line)
    if tested:
        lines.append(_sample_sizes(attrition, tested))
    return lines


def _sample_sizes(attrition: pd.DataFrame, tested: Sequence[tuple[int, Sequence[str]]]) -> str:
    fewest, stages = min(tested)
    most = max(size for size, _ in tested)
    sizes = f"{fewest:,} to {most:,} forecasts" if fewest < most else count(most, "forecast")
    horizon_steps = attrition[attrition.stage.isin(stages[:1])]
    sample_steps = attrition[attrition.stage.isin(stages[1:])]
    # A model has one row where the horizon has one for each author, so the count starts from the model's own.
    possible = sample_steps.left.iloc[0] + horizon_steps.lost.sum()
    if not _is_large(possible, fewest):
        return f"Each test used {sizes}."
    loss = _main_loss(pd.concat([horizon_steps, sample_steps]))
    if fewest < most:
        return f"Each test used {sizes}. The smallest sample could have had {possible:,}. {loss}"
    return f"Each test used {sizes}, of {possible:,} possible. {loss}"


def large_losses(attrition: pd.DataFrame) -> Iterator[str]:
    """A sentence on each large loss that the user did not ask for, in the last table read and at each horizon."""
    last_table = list(_readings(attrition))[-1:]
    horizons = attrition.stage[attrition.stage.str.startswith("horizon")].unique()
    for stage in [*last_table, *horizons]:
        steps = attrition[(attrition.stage == stage) & ~attrition.step.str.startswith(_ASKED_FOR)]
        rows = steps.left.iloc[0]
        lost = steps.lost.sum()
        if lost and _is_large(rows, rows - lost):
            yield f"Lost from {stage}: {lost:,} of {count(rows, 'row')}. {_main_loss(steps)}"


def _readings(attrition: pd.DataFrame, built: str = "") -> dict[str, pd.DataFrame]:
    """The steps of each table that was read. If a source read many, only those of the table that it built."""
    if attrition.empty:
        return {}
    stages = list(attrition.stage[attrition.step.str.contains(_READING)].unique())
    if len(stages) > _MOST_TABLES:
        stages = [built] if built in stages else stages[-1:]
    return {stage: attrition[attrition.stage == stage] for stage in stages}


def _is_large(before: int, after: int) -> bool:
    return after < (1 - _LARGE) * before


def _main_loss(steps: pd.DataFrame) -> str:
    worst = steps.iloc[int(steps.lost.argmax())]
    return f"The largest loss is {worst.lost:,}: {worst.step}."
