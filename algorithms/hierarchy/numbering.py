"""The one numbering of clusters: from 0, largest first, ties by smallest row."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import NOISE, Floats, Rows
from densigraph.algorithms.kernels.jit import kernel


class Numbering(NamedTuple):
    labels: Rows
    """For each row, its cluster, or -1."""
    sizes: NDArray[Any]
    """For each cluster, its rows or their weight."""
    groups: Rows
    """For each cluster, the group that it was."""


def number_clusters(group: Rows, group_count: int, weights: Floats | None = None) -> Numbering:
    """Number the groups that have rows, by their count or their `weights`, in linear time.

    A group is below `group_count`; -1 is noise.

    >>> group = np.array([2, -1, 0, 0], np.int32)
    >>> number_clusters(group, 3).labels.tolist()
    [1, -1, 0, 0]
    >>> number_clusters(group, 3, np.array([5.0, 1, 1, 1])).labels.tolist()
    [0, -1, 1, 1]
    """
    tally, met = np.zeros(group_count + 1, np.int32), np.empty(group_count + 1, np.int32)
    met = met[: _tally(group, tally, met)]
    met = met[met != NOISE]
    sizes = tally[met] if weights is None else np.bincount(group + 1, weights)[met + 1]
    order = np.argsort(-sizes, kind="stable")
    groups, sizes = met[order], sizes[order]
    tally[groups], tally[NOISE] = np.arange(len(groups)), NOISE
    return Numbering(look_up(tally, group), sizes, groups)


def look_up(table: Rows, index: Rows) -> Rows:
    """`table[index]`, without numpy's widened copy of the index."""
    found = np.empty(len(index), np.int32)
    _look_up(table, index, found)
    return found


@kernel
def _tally(group: Rows, tally: Rows, met: Rows) -> int:
    """Count each group's rows, and list the groups in the order of their first rows."""
    count = 0
    for value in group:
        if not tally[value]:
            met[count] = value
            count += 1
        tally[value] += 1
    return count


@kernel
def _look_up(table: Rows, index: Rows, found: Rows) -> None:
    for row in range(len(index)):
        found[row] = table[index[row]]
