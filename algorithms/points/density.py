"""DBSCAN on points: count to `min_pts`, join the cores, then hand out the borders.

No neighbourhood is kept. The count remembers a few points that each one saw, which joins
most of a cluster; `search_links` finds the rest, or proves that there is none.
"""

import numpy as np

from algorithms.arrays import NOISE, Mask, Rows
from algorithms.kernels.jit import kernel
from algorithms.kernels.union_find import flatten, union
from algorithms.points.closest import find_closest
from algorithms.points.index import Index
from algorithms.points.lanes import LANES, copies, load, store, where
from algorithms.points.links import Links, search_links, unlabelled_nodes
from algorithms.points.packet import (
    Packet,
    board_run,
    descend,
    gaps,
    measures,
    padded,
    scan,
    search,
)
from algorithms.space import DensityGroups
from algorithms.workers import Workers

_SEEN = 4
_CHUNK = 1 << 15


def density_groups(index: Index, reach: float, min_pts: int, workers: Workers) -> DensityGroups:
    """The clusters by row, where points are neighbours up to the measure `reach`."""
    size, limit = len(index.points), float(np.nextafter(reach, np.inf))
    counts = np.empty(padded(size), np.int32)
    seen = np.empty((len(counts) // LANES, _SEEN, LANES), np.int32)
    search(index, size, workers.phase("cores", 0, 0.5), _count, limit, min_pts, counts, seen)
    is_core = counts[:size] >= min_pts
    group = _join_cores(index, reach, is_core, seen, workers.phase("links", 0.5, 0.9))

    groups = DensityGroups(np.empty(size, np.int32), np.empty(size, np.bool_))
    _by_row(index.tree.row, group, is_core, groups)
    fringe = np.flatnonzero((counts[:size] > 1) & ~is_core).astype(np.int32)
    if len(fringe) and is_core.any():
        core_row, _ = find_closest(index, fringe, is_core, limit, workers.phase("borders", 0.9, 1))
        groups.group[index.tree.row[fringe]] = np.where(core_row < 0, NOISE, groups.group[core_row])
    return groups


@kernel
def _count(
    index: Index,
    packet: Packet,
    limit: float,
    min_pts: int,
    counts: Rows,
    seen: Rows,
    start: int,
    stop: int,
) -> None:
    for first in range(start, stop, LANES):
        height = board_run(index, packet, index.points, index.tree.points, first)
        bound, count, sample = copies(limit), copies(np.int32(0)), seen[first // LANES]
        for place in range(_SEEN):
            store(sample, place, load(packet.position, 0))
        while height and count < min_pts:
            height -= 1
            node = packet.stack[height]
            lanes = gaps(index, packet, node) < bound
            if lanes and node >= index.tree.leaf_count:
                height = descend(index, packet, node, lanes, height)
            elif lanes:
                for other in packet.hit[: scan(index, packet, node, bound)]:
                    inside, place = measures(index, packet, other) < limit, other % _SEEN
                    count = where(inside, count + 1, count)
                    store(sample, place, where(inside, other, load(sample, place)))
                    if not count < min_pts:
                        break
                bound = where(count < min_pts, bound, 0.0)
        store(counts, first, count)


def _join_cores(index: Index, reach: float, is_core: Mask, seen: Rows, workers: Workers) -> Rows:
    """For each core's position, the least position in its cluster."""
    size = len(is_core)
    parent = np.arange(size, dtype=np.int32)
    for crossing in workers.over(size, _CHUNK, _join_seen, parent, is_core, seen):
        _join_pairs(parent, crossing)
    # With `reach` as every core's floor, the first link found is as light as any.
    floor = np.where(is_core, reach, np.inf)
    links = Links(parent, floor, np.empty_like(parent), np.full(size, np.inf), floor.copy())
    nodes = unlabelled_nodes(index.tree, floor)
    limit = np.full(size, np.nextafter(reach, np.inf))
    # A link has two ends, so one component need not search: that of a typical core.
    flatten(parent)
    queries = np.flatnonzero(is_core).astype(np.int32)
    sample = parent[queries[:: len(queries) // 256 + 1]]
    roots, votes = np.unique(sample, return_counts=True)
    resting = int(roots[votes.argmax()]) if len(roots) else 0
    while len(queries := queries[: _unproved(links, queries, resting)]):
        search_links(index, links, nodes, queries, limit, 1.0, workers)
        _join_found(links, queries)
        flatten(parent)
    return parent


def _join_seen(parent: Rows, is_core: Mask, seen: Rows, start: int, stop: int) -> Rows:
    """Join the cores within one chunk, and return the pairs that leave it."""
    crossing = np.empty(((stop - start) * _SEEN, 2), np.int32)
    return crossing[: _join_chunk(parent, is_core, seen, crossing, start, stop)].copy()


@kernel
def _join_chunk(
    parent: Rows, is_core: Mask, seen: Rows, crossing: Rows, start: int, stop: int
) -> int:
    count = 0
    for position in range(start, stop):
        if is_core[position]:
            for other in seen[position // LANES, :, position % LANES]:
                if not is_core[other]:
                    continue
                if not start <= other < stop:
                    crossing[count, 0], crossing[count, 1] = position, other
                    count += 1
                elif parent[other] != parent[position]:
                    union(parent, position, other)
    return count


@kernel
def _join_pairs(parent: Rows, pairs: Rows) -> None:
    for pair in range(len(pairs)):
        union(parent, pairs[pair, 0], pairs[pair, 1])


@kernel
def _join_found(links: Links, queries: Rows) -> None:
    for position in queries:
        if links.weight[position] < np.inf:
            union(links.component, position, links.target[position])
            links.weight[position] = np.inf


@kernel
def _unproved(links: Links, queries: Rows, resting: int) -> int:
    """Keep the points outside the component of `resting` that may still have a link."""
    kept = 0
    for position in queries:
        queries[kept] = position
        unproved = links.proved[position] == links.floor[position]
        kept += unproved & (links.component[position] != links.component[resting])
    return kept


@kernel
def _by_row(row: Rows, group: Rows, is_core: Mask, groups: DensityGroups) -> None:
    for position in range(len(row)):
        groups.group[row[position]] = group[position] if is_core[position] else NOISE
        groups.is_core[row[position]] = is_core[position]
