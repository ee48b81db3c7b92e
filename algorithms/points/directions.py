"""Parallel vectors, which rounding has set a hair apart, made into equal points again.

Scaling a vector rounds each coordinate, so its copies point in slightly different directions.
HDBSCAN has no scale of its own, and would find clusters in those differences.
"""

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import AHEAD, prefetch
from densigraph.algorithms.kernels.sorting import ascending

PARALLEL_CHORD = 2.0**-22
"""Unit vectors this near are parallel: the most that two roundings of each to float32 can do."""
PARALLEL_CHORD_SQ = PARALLEL_CHORD**2
_MOST_COMPARED = 32


def merge_parallel(units: Floats) -> None:
    """Give parallel unit vectors the coordinates of one of them, in place.

    Their distances to every other point then tie exactly, as those of duplicates do. Parallel
    vectors are as near along any one line, so each is compared with the few just before it on a
    fixed one. A pair that is missed in a crowd is still 0 apart, by the metric's own rule.
    """
    line = np.random.default_rng(0).normal(size=units.shape[1])
    along = np.einsum("ij,j->i", units, line / np.linalg.norm(line))
    along += 2  # `ascending` takes no negative values
    _merge(units, along, ascending(along))


@kernel
def _merge(units: Floats, along: Floats, order: Rows) -> None:
    """The rows that keep their coordinates are gathered at the front of `order`."""
    kept = 0
    for rank in range(len(order)):
        prefetch(along, order[min(rank + AHEAD, len(order) - 1)])
        row, match = order[rank], -1
        for earlier in range(kept - 1, max(kept - _MOST_COMPARED, 0) - 1, -1):
            if along[row] - along[order[earlier]] > PARALLEL_CHORD:
                break
            if _are_parallel(units, row, order[earlier]):
                match = order[earlier]
                break
        if match < 0:
            order[kept] = row
            kept += 1
        else:
            for dimension in range(units.shape[1]):
                units[row, dimension] = units[match, dimension]


@inline
def _are_parallel(units: Floats, one: int, other: int) -> bool:
    chord_sq = 0.0
    for dimension in range(units.shape[1]):
        chord_sq += (units[one, dimension] - units[other, dimension]) ** 2
        if chord_sq > PARALLEL_CHORD_SQ:
            return False
    return True
