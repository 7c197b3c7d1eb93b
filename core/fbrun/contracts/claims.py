"""What a study's document claims, and the rules by which a run's estimates judge it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import pandas as pd

from fbrun.contracts.estimate import LEVEL
from fbrun.formatting import stated

Verdict = Literal["agrees", "disagrees", "cannot tell"]
_MOST_LISTED = 3
_MOST_DECIMALS = 8
_WORST_FIRST: tuple[Verdict, ...] = ("disagrees", "cannot tell", "agrees")


@dataclass(frozen=True)
class Judgement:
    """Whether a run bears out a claim. The class methods apply the usual rules.

    Parameters
    ----------
    verdict : {"agrees", "disagrees", "cannot tell"}
    evidence : str
        The numbers that decide it, or why there are none.
    """

    verdict: Verdict
    evidence: str

    def __post_init__(self) -> None:
        if self.verdict not in _WORST_FIRST:
            raise ValueError(f"a verdict is one of {', '.join(_WORST_FIRST)}, not {self.verdict!r}")

    @classmethod
    def of_effect(
        cls, estimates: Mapping[str, Any], sign: Literal["positive", "negative", "either"], size: float | None = None
    ) -> Self:
        """Judge a claim that every one of some estimates differs from its null.

        The run agrees if each does so at 5%, with the claimed sign. It disagrees if any has the other sign at 5%
        divided by their number, or does not show the effect and has an interval that rules out `size`.

        Parameters
        ----------
        estimates : dict
            Rows of `Results.estimates`, or `Estimate`s, each under the words that name it. None is a missing one.
        sign : {"positive", "negative", "either"}
        size : float, optional
            How large the document says that the effect is, whatever its sign.
        """

        def has_the_sign(row: Any) -> bool:
            side = row.estimate if pd.isna(row.statistic) else row.statistic
            return sign in ("either", "positive" if side > 0 else "negative")

        def verdict(row: Any) -> Verdict:
            if has_the_sign(row) and row.p_value < LEVEL:
                return "agrees"
            is_opposite = not has_the_sign(row) and row.p_value < LEVEL / len(estimates)
            is_too_small = (
                size is not None
                and (sign == "negative" or row.conf_high < abs(size))
                and (sign == "positive" or row.conf_low > -abs(size))
            )
            return "disagrees" if is_opposite or is_too_small else "cannot tell"

        judgement = cls._of_each(estimates, verdict)
        if size is None or judgement.verdict == "agrees" or not estimates:
            return judgement
        claimed = -abs(size) if sign == "negative" else abs(size)
        evidence = f"{judgement.evidence} Claimed: {claimed:g}."
        made = [row for row in estimates.values() if row is not None and row.status == "ok"]
        if judgement.verdict == "disagrees" and all(map(has_the_sign, made)):
            evidence += " The sign is as claimed, but not the size."
        return cls(judgement.verdict, evidence)

    @classmethod
    def of_no_effect(cls, estimates: Mapping[str, Any], margin: float, exactly: bool = False) -> Self:
        """Judge a claim that every one of some estimates is near 0. A test that merely fails to reject is no support.

        The run agrees if each 95% interval lies within `margin` of 0, and disagrees if any lies wholly beyond it.

        Parameters
        ----------
        estimates : dict
            As for `of_effect`.
        margin : float
            The least size that would matter.
        exactly : bool
            Whether any effect at all contradicts the claim, as in a placebo. The run then also disagrees if an
            estimate differs from 0 at 5% divided by their number.
        """

        def verdict(row: Any) -> Verdict:
            if row.conf_low > margin or row.conf_high < -margin or (exactly and row.p_value < LEVEL / len(estimates)):
                return "disagrees"
            return "agrees" if -margin < row.conf_low and row.conf_high < margin else "cannot tell"

        return cls._of_each(estimates, verdict)

    @classmethod
    def of_all(cls, parts: Sequence["Judgement"]) -> Self:
        """Judge a claim that holds only if all its `parts` do."""
        verdict = min((part.verdict for part in parts), key=_WORST_FIRST.index)
        return cls(verdict, " ".join(part.evidence for part in parts))

    @classmethod
    def _of_each(cls, estimates: Mapping[str, Any], verdict: Callable[[Any], Verdict]) -> Self:
        if not estimates:
            return cls("cannot tell", "The run has no estimate that bears on it.")
        parts = [
            Judgement(verdict(row), f"{label}: {_figures(row)}.")
            if row is not None and row.status == "ok" and pd.notna(row.p_value)
            else Judgement("cannot tell", f"{label}: the sample allows no test.")
            for label, row in estimates.items()
        ]
        overall = cls.of_all(parts)
        if len(parts) <= _MOST_LISTED:
            return overall
        verdicts = [part.verdict for part in parts]
        count = f"Of {len(parts)} estimates, {verdicts.count('agrees')} for and {verdicts.count('disagrees')} against."
        return cls(overall.verdict, f"{count} {parts[verdicts.index(overall.verdict)].evidence}")


def _figures(row: Any) -> str:
    if pd.isna(row.estimate):  # a joint test
        text = stated(row.p_value)
    elif pd.isna(row.conf_low) or pd.isna(row.conf_high):
        text = f"{_rounded(row.estimate, row.estimate)} ({stated(row.p_value)})"
    else:
        scale = min(abs(row.estimate - row.conf_low), abs(row.conf_high - row.estimate))
        estimate, low, high = (_rounded(value, scale) for value in (row.estimate, row.conf_low, row.conf_high))
        text = f"{estimate} [{low}, {high}]"
    return f"{text}, which rests on a few rows" if pd.notna(row.rests_on_few_rows) and row.rests_on_few_rows else text


def _rounded(value: float, scale: float) -> str:
    """With the decimals that give `scale` two significant digits."""
    decimals = 1 - math.floor(math.log10(abs(scale))) if 0 < abs(scale) < math.inf else 3
    return f"{value:,.{min(max(decimals, 0), _MOST_DECIMALS)}f}"


@dataclass(frozen=True)
class Claim:
    """One thing that a study's document says. `Study.claims` returns them.

    Parameters
    ----------
    statement : str
        One plain sentence, for a reader who has not seen the document.
    tables : str or sequence of str
        The exhibits that decide it, such as "Table 3". Unless all of them were made, the run cannot tell.
    judge : callable
        From the run's estimates to a `Judgement`. It is given the rows of results.csv, whose column `grid` has the
        names passed to `Bench.grid` and `Bench.record`. It may raise NotApplicable.
    """

    statement: str
    tables: str | Sequence[str]
    judge: Callable[[pd.DataFrame], Judgement]
