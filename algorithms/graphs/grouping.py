"""A graph's edges by the groups of their nodes, where every group may cross the via nodes."""

import numpy as np

from densigraph.algorithms.arrays import Longs, Rows
from densigraph.algorithms.kernels.jit import kernel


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


def places_in_batch(
    end: Rows, edges: Rows, group: Rows, rank: Rows, ranks: range, starts: Longs, via: Rows
) -> Rows:
    """One `end` of some `edges`, as numbered in a batch where each `group` has its own via nodes.

    The batch has the clustered nodes whose `rank` is among `ranks`, and then `via`, which is an
    ascending list for each group.
    """
    found = np.empty_like(edges)
    _find_places(end, edges, group, rank, ranks.start, len(ranks), starts, via, found)
    return found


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


@kernel
def _find_places(
    end: Rows,
    edges: Rows,
    group: Rows,
    rank: Rows,
    first_rank: int,
    size: int,
    starts: Longs,
    via: Rows,
    found: Rows,
) -> None:
    for edge in range(len(edges)):
        node = end[edges[edge]]
        if node < len(rank):
            found[edge] = rank[node] - first_rank
            continue
        place, left = starts[group[edge]], starts[group[edge] + 1] - starts[group[edge]]
        while left > 1:
            half = left >> 1
            place += half * (via[place + half] <= node)
            left -= half
        found[edge] = size + place
