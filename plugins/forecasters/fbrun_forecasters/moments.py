"""Each window's means and cross-products, summed from those of blocks that it shares with its neighbours."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fbrun import Block, Floats, Window


class Moments(NamedTuple):
    """The last column is the outcome's. Products are about the means, or dollar amounts would lose their digits."""

    rows: int
    means: Floats
    products: Floats


def moments_of(windows: Sequence[Window]) -> Iterator[Moments]:
    known: dict[Block, Moments] = {}
    for window in windows:
        # A block with fewer rows than this is quicker to multiply again than to keep.
        blocks, least = window.blocks, len(window.predictors) // 4 + 8
        known = {block: known.get(block) or _measured([block]) for block in blocks if len(block) >= least}
        small = [block for block in blocks if len(block) < least]
        yield _combined([*known.values(), *([_measured(small)] if small else [])])


def _measured(blocks: Sequence[Block]) -> Moments:
    X, y = Block.rows(blocks)
    values = np.column_stack([X, y])
    values -= (means := values.mean(axis=0))
    return Moments(len(values), means, values.T @ values)


def _combined(parts: Sequence[Moments]) -> Moments:
    """Chan, Golub and LeVeque (1979): the products within the parts, plus those between their means."""
    rows, means = np.array([part.rows for part in parts]), np.array([part.means for part in parts])
    mean = means[0] + rows @ (means - means[0]) / rows.sum()
    apart = (means - mean) * np.sqrt(rows)[:, None]
    products = apart.T @ apart
    for part in parts:
        products += part.products
    return Moments(int(rows.sum()), mean, products)
