"""The one numbering of clusters: from 0, largest first, ties by smallest row."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import NOISE, Floats, Rows
from densigraph.algorithms.kernels.atomics import atomic_add, atomic_min
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.workers import Workers

_CHUNK = 1 << 16
_SLOTS = 1 << 11


class Numbering(NamedTuple):
    labels: Rows
    """For each row, its cluster, or -1."""
    sizes: NDArray[Any]
    """For each cluster, its rows or their weight."""
    groups: Rows
    """For each cluster, the group that it was."""


def number_clusters(
    group: Rows, group_count: int, weights: Floats | None = None, workers: Workers | None = None
) -> Numbering:
    """Number the groups that have rows, by their count or their `weights`, in linear time.

    A group is below `group_count`; -1 is noise.

    >>> group = np.array([2, -1, 0, 0], np.int32)
    >>> number_clusters(group, 3).labels.tolist()
    [1, -1, 0, 0]
    >>> number_clusters(group, 3, np.array([5.0, 1, 1, 1])).labels.tolist()
    [0, -1, 1, 1]
    """
    workers = workers or Workers()
    tally, first = np.zeros(group_count + 1, np.int32), np.zeros(group_count + 1, np.int32)

    def count(start: int, stop: int) -> None:
        held, counts = np.zeros(_SLOTS, np.int32), np.zeros(_SLOTS, np.int32)
        _tally(group, held, counts, tally, first, start, stop)

    workers.over(len(group), _CHUNK, count)
    first_rows = first[:-1][tally[:-1] > 0]
    first_rows.sort()
    met = group.take(first_rows).astype(np.intp)
    sizes = tally[met] if weights is None else np.bincount(group + 1, weights)[met + 1]
    order = (-sizes).argsort(kind="stable")
    groups, sizes = met[order], sizes[order]
    tally[groups], tally[NOISE] = np.arange(len(groups)), NOISE
    return Numbering(look_up(tally, group, workers), sizes, groups.astype(np.int32))


def look_up(table: Rows, index: Rows, workers: Workers | None = None) -> Rows:
    """`table[index]`, without numpy's widened copy of the index."""
    found = np.empty(len(index), np.int32)
    (workers or Workers()).over(len(index), _CHUNK, _look_up, table, index, found)
    return found


@kernel
def _tally(
    group: Rows, held: Rows, count: Rows, tally: Rows, first: Rows, start: int, stop: int
) -> None:
    """Add some rows to their groups' `tally`, and lower `first` to a row counted from the end.

    Threads would queue for a large group's entry. So a slot counts for the group that it has
    `held` last, until another group needs it.
    """
    for row in range(start, stop):
        own = group[row] if group[row] >= 0 else len(tally) - 1
        slot = own & (_SLOTS - 1)
        if held[slot] != own or not count[slot]:
            if count[slot]:
                atomic_add(tally, held[slot], count[slot])
            if row - len(group) < first[own]:
                atomic_min(first, own, row - len(group))
            held[slot], count[slot] = own, 0
        count[slot] += 1
    for slot in range(_SLOTS):
        if count[slot]:
            atomic_add(tally, held[slot], count[slot])


@kernel
def _look_up(table: Rows, index: Rows, found: Rows, start: int, stop: int) -> None:
    for row in range(start, stop):
        found[np.uint64(row)] = table[index[np.uint64(row)]]
