"""Sizes beyond which work is refused before it starts, instead of running for weeks or being killed."""

import psutil

from fbrun.base.errors import InputError

MOST_CELLS = 100_000
MOST_PREDICTORS = 50_000
LARGEST_NUMBER = 1e50  # the variance of a squared error is a fourth power, and must not overflow
MOST_FORECASTERS = 200  # in a long table, which gets a column for each
MOST_GROUPS = 60
MOST_CATEGORIES = 1000  # of a predictor that becomes dummies
MOST_VALUES = 200  # of a sweep, or to tune among


def at_most(most: int, amount: int, noun: str, *, owner: str, fix: str) -> None:
    if amount > most:
        raise InputError(f"{owner} has {amount:,} {noun}, and the limit is {most:,}. {fix}")


def in_memory(size: int, what: str, fix: str) -> None:
    """Refuse a `size` in bytes above half of the memory. The other half is for the copies that any work makes."""
    total = psutil.virtual_memory().total
    if size > total / 2:
        raise InputError(
            f"{what} would take at least {size / 1e9:,.1f} GB, and the limit is half of this machine's "
            f"{total / 1e9:,.1f} GB of memory. {fix}"
        )
