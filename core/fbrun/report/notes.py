"""The note under a table: what was estimated, on what scale, in which groups, with what weights and inference."""

from collections.abc import Iterator

import pandas as pd

from fbrun.contracts.estimate import INTERACTION
from fbrun.formatting import STARS, listing
from fbrun.report.digits import BENEATH, Beneath
from fbrun.report.words import Words

_WEIGHTS = "each row is divided by the size that its error was likely to have, as judged at the origin"
_METHODS = {"cosines by period": "equal-weighted cosines by period"}


def method(rows: pd.DataFrame, words: Words, beneath: Beneath, has_weights: bool) -> Iterator[str]:
    """Sentences on the weights and inference of these estimates."""
    done = rows[rows.status == "ok"]
    if (done.group == INTERACTION).any():
        yield "The interaction is a regression of its own, on all the groups' rows."
    weighted = done[done.spec == "weighted"]
    if words.test.side_by_side:  # its means include rates, which that spec leaves unweighted
        weighted = weighted[weighted.note.str.contains("is a weighted mean")]
    if not has_weights:
        yield "Rows have equal weights."
    elif len(weighted):
        if len(weighted) == len(done):
            yield f"Weights: {_WEIGHTS}."
        elif done.spec[done.term.isin(weighted.term)].nunique() > 1:
            yield f"In the weighted estimates, {_WEIGHTS}."
        else:
            yield f"For the {listing(map(words.term, weighted.term.unique()))}, {_WEIGHTS}. The rest have no weights."
    tested = done[done.p_value.notna()]
    if tested.empty:
        return
    yield f"{BENEATH[beneath]} are in parentheses."
    if beneath != "p" and tested.std_error.isna().any():
        yield "A test with no standard error has its p-value in square brackets."
    methods = [_METHODS.get(name, name) for name in sorted(set(tested.inference) - {""})]
    if methods:
        yield f"Inference: {'; '.join(methods)}."
    if (tested.spec == "weighted").any() and getattr(words.test, "cluster", None) == "auto":
        yield (
            "A verdict's p-value is the most cautious of up to three tests, so it may be larger than the "
            "standard error implies."
        )
    yield STARS
