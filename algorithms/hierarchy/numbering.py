"""The one numbering of clusters: from 0, largest first, ties by smallest row."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import NOISE, Rows
from densigraph.algorithms.kernels.jit import kernel


class Numbering(NamedTuple):
    labels: Rows
    """For each row, its cluster, or -1."""
    sizes: Rows
    """For each cluster."""
    groups: Rows
    """For each cluster, the group that it was."""


def number_clusters(group: Rows, group_count: int) -> Numbering:
    """Number the groups that have rows. A group is below `group_count`; -1 is noise."""
    tally, met = np.zeros(group_count + 1, np.int32), np.empty(group_count + 1, np.int32)
    met = met[: _tally(group, tally, met)]
    met = met[met != NOISE]
    groups = met[np.argsort(-tally[met], kind="stable")]
    sizes = tally[groups]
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
