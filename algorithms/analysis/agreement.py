"""How far two labellings of the same rows agree."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Longs, Mask, Rows


class CrossTable(NamedTuple):
    """The pairs of a cluster and a class that occur, in order, and how often."""

    cluster: Longs
    kind: Longs
    size: Longs


def cross_table(labels: Rows, classes: Rows) -> CrossTable:
    """Both labellings count from -1."""
    width = int(classes.max(initial=0)) + 2
    pairs, size = np.unique(labels.astype(np.int64) * width + classes + 1, return_counts=True)
    return CrossTable(pairs // width, pairs % width - 1, size)


def adjusted_rand_index(table: CrossTable, cells: Mask) -> float | None:
    """The index of Hubert and Arabie (1985) over some cells: 1 for one partition, 0 by chance."""
    cluster, kind, size = (column[cells] for column in table)
    if not len(size):
        return None
    both, every = _pairs(size), _pairs(size.sum(keepdims=True))
    one, other = (_pairs(np.bincount(side + 1, size).astype(np.int64)) for side in (cluster, kind))
    room = every * (one + other) - 2 * one * other
    return 2 * (every * both - one * other) / room if room else 1.0


def _pairs(sizes: Longs) -> int:
    return int((sizes * (sizes - 1) // 2).sum())
