"""How far two labellings of the same rows agree."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Mask, Rows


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


def adjusted_mutual_information(table: CrossTable, cells: Mask) -> float | None:
    """The measure of Vinh, Epps and Bailey (2010) over some cells.

    It is 1 for one partition and 0 by chance, and is scaled by the mean of the two entropies.
    """
    cluster, kind, size = (column[cells] for column in table)
    if not len(size):
        return None
    one, other = (np.bincount(side + 1, size).astype(np.int64) for side in (cluster, kind))
    one, other = one[one > 0], other[other > 0]
    if len(one) == len(other) == len(size):
        return 1.0
    mean_entropy = (_entropy(one) + _entropy(other)) / 2
    mutual, expected = 2 * mean_entropy - _entropy(size), _expected_information(one, other)
    return (mutual - expected) / (mean_entropy - expected)


def _entropy(sizes: Longs) -> float:
    shares = sizes / sizes.sum()
    return float(-(shares * np.log(shares)).sum())


def _expected_information(one: Longs, other: Longs) -> float:
    """The mean mutual information of random partitions with these sizes.

    Groups of equal size are taken together, and overlaps too unlikely to count are left out. So
    the cost is near linear in the number of rows, where all pairs of groups would be quadratic.
    """
    from scipy.special import gammaln

    total, expected = int(one.sum()), 0.0
    log_factorial = gammaln(np.arange(1, total + 2))
    sizes, repeats = np.unique(other, return_counts=True)
    for size, repeat in zip(*np.unique(one, return_counts=True), strict=True):
        mean = size * sizes / total
        margin = 10 * np.sqrt(mean) + 15
        least = np.maximum(np.maximum(size + sizes - total, 1), (mean - margin).astype(np.int64))
        most = np.minimum(np.minimum(size, sizes), (mean + margin).astype(np.int64))
        counts = most - least + 1
        of = np.repeat(np.arange(len(sizes)), counts)
        overlap = np.arange(len(of)) - (counts.cumsum() - counts - least)[of]
        log_chance = _log_choose(log_factorial, size, overlap)
        log_chance += _log_choose(log_factorial, total - size, sizes[of] - overlap)
        log_chance -= _log_choose(log_factorial, total, sizes[of])
        information = overlap / total * np.log(overlap / mean[of])
        expected += repeat * float((repeats[of] * information * np.exp(log_chance)).sum())
    return float(expected)


def _log_choose(log_factorial: Floats, count: int, chosen: Longs) -> Floats:
    ways: Floats = log_factorial[count] - log_factorial[chosen] - log_factorial[count - chosen]
    return ways


def _pairs(sizes: Longs) -> int:
    return int((sizes * (sizes - 1) // 2).sum())
