"""Each window's means and cross-products, summed from those of blocks that it shares with its neighbours."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fbrun import Block, Floats, Window


class Moments(NamedTuple):
    """Of the predictors and, last, the outcome. Products are centred, or dollar amounts would lose their digits."""

    rows: int
    means: Floats
    products: Floats


def moments_of(windows: Sequence[Window]) -> Iterator[Moments]:
    known: dict[Block, Moments] = {}
    for window in windows:
        # A block with fewer rows than this is quicker to multiply again than to keep.
        fewest_rows = len(window.predictors) // 4 + 8
        blocks = window.blocks
        large = [block for block in blocks if len(block) >= fewest_rows]
        small = [block for block in blocks if len(block) < fewest_rows]
        known = {block: known.get(block) or _measured([block]) for block in large}
        parts = list(known.values())
        if small:
            parts.append(_measured(small))
        yield _combined(parts)


def _measured(blocks: Sequence[Block]) -> Moments:
    X, y = Block.rows(blocks)
    values = np.column_stack([X, y])
    means = values.mean(axis=0)
    values -= means
    return Moments(len(values), means, values.T @ values)


def _combined(parts: Sequence[Moments]) -> Moments:
    """Chan, Golub and LeVeque (1979): the products within the parts, plus those between their means."""
    rows = np.array([part.rows for part in parts])
    means = np.array([part.means for part in parts])
    mean = means[0] + rows @ (means - means[0]) / rows.sum()
    apart = (means - mean) * np.sqrt(rows)[:, None]
    products = apart.T @ apart
    for part in parts:
        products += part.products
    return Moments(int(rows.sum()), mean, products)
