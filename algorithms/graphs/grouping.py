"""A graph's edges by the groups of their nodes, where every group may cross the via nodes."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Longs, Rows
from densigraph.algorithms.kernels.jit import inline, kernel


class Members(NamedTuple):
    """The clustered nodes of a batch: `size` of them, in order of `rank` from `first` on."""

    rank: Rows
    first: int
    size: int


def sorted_by_owner(owner: Rows, count: int) -> tuple[Longs, Rows]:
    """Where the places of each of `count` owners begin, and those places, owner by owner.

    >>> starts, places = sorted_by_owner(np.array([2, 0, 2], np.int32), 3)
    >>> starts.tolist(), places.tolist()
    ([0, 1, 1, 3], [1, 0, 2])
    """
    starts, places = np.zeros(count + 2, np.int64), np.empty(len(owner), np.int32)
    _counting_sort(owner, starts, places)
    return starts[:-1], places


def edge_groups(source: Rows, target: Rows, group: Rows, count: int) -> Rows:
    """Each edge's group: `count` between two via nodes, and `count + 1` between two groups.

    `group` is that of each clustered node, below `count`. The via nodes come after those.
    """
    found = np.empty(len(source), np.int32)
    _edge_groups(source, target, group, count, found)
    return found


def touched_components(
    source: Rows, target: Rows, starts: Longs, edges: Rows, size: int, component: Rows
) -> tuple[Longs, Rows]:
    """For each list of edges, the distinct components of via nodes that they lead to.

    Both are lists end to end, with where each starts. Via node `size + i` is in `component[i]`.
    """
    found_starts, found = np.zeros_like(starts), np.empty(len(edges), np.int32)
    seen_by = np.full(len(component), -1, np.int32)
    _touch(source, target, starts, edges, size, component, seen_by, found_starts, found)
    return found_starts, found[: found_starts[-1]].copy()


def ends_in_batch(
    source: Rows, target: Rows, edges: Rows, group: Rows, members: Members, copies: Longs
) -> tuple[Rows, Rows]:
    """The ends of some `edges`, each of a `group`, as numbered in a batch of those groups.

    The batch has its `members`, and then each group's own `copies` of via nodes, which are given
    as `group << 32 | node`.
    """
    slots = np.full(4 << len(copies).bit_length(), -1, np.int32)
    _index(copies, slots)
    ends = np.empty_like(edges), np.empty_like(edges)
    for end, found in zip((source, target), ends, strict=True):
        _renumber(end, edges, group, members, copies, slots, found)
    return ends


@kernel
def _counting_sort(owner: Rows, starts: Longs, places: Rows) -> None:
    for value in owner:
        starts[value + 2] += 1
    for value in range(2, len(starts)):
        starts[value] += starts[value - 1]
    for place, value in enumerate(owner):
        places[starts[value + 1]] = place
        starts[value + 1] += 1


@kernel
def _edge_groups(source: Rows, target: Rows, group: Rows, count: int, found: Rows) -> None:
    for edge in range(len(found)):
        low, high = min(source[edge], target[edge]), max(source[edge], target[edge])
        found[edge] = group[low] if low < len(group) else count
        if high < len(group) and group[high] != found[edge]:
            found[edge] = count + 1


@kernel
def _touch(
    source: Rows,
    target: Rows,
    starts: Longs,
    edges: Rows,
    size: int,
    component: Rows,
    seen_by: Rows,
    found_starts: Longs,
    found: Rows,
) -> None:
    count = 0
    for group in range(len(starts) - 1):
        for edge in edges[starts[group] : starts[group + 1]]:
            via = max(source[edge], target[edge]) - size
            if via >= 0:
                found[count] = touched = component[via]
                count += seen_by[touched] != group
                seen_by[touched] = group
        found_starts[group + 1] = count


@inline
def _slot(copies: Longs, slots: Rows, copy: int) -> int:
    """Where a hash table has the copy's place in `copies`, or has room for it."""
    slot = (copy * 0x2545F4914F6CDD1D >> 32) & (len(slots) - 1)
    while slots[slot] >= 0 and copies[slots[slot]] != copy:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def _index(copies: Longs, slots: Rows) -> None:
    for place, copy in enumerate(copies):
        slots[_slot(copies, slots, copy)] = place


@kernel
def _renumber(
    end: Rows, edges: Rows, group: Rows, members: Members, copies: Longs, slots: Rows, found: Rows
) -> None:
    for edge in range(len(edges)):
        found[edge] = end[edges[edge]]
    for edge, node in enumerate(found):
        if node < len(members.rank):
            found[edge] = members.rank[node] - members.first
        else:
            found[edge] = members.size + slots[_slot(copies, slots, group[edge] << 32 | node)]
