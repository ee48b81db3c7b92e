"""DBSCAN on points: count to `min_pts`, join the cores, then hand out the borders.

No neighbourhood is kept. A *full* node, no wider than eps and with `min_pts` points, is all
core and all one cluster. Elsewhere the count remembers a few points that each one saw, which
joins most of a cluster. `search_links` finds the other links, or proves that there are none.
"""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import NOISE, Mask, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.lanes import LANES, copies, load, store, where
from densigraph.algorithms.kernels.union_find import find, flatten, union
from densigraph.algorithms.points.closest import find_closest
from densigraph.algorithms.points.index import Index
from densigraph.algorithms.points.links import Links, search_links, unlabelled_nodes
from densigraph.algorithms.points.packet import (
    Packet,
    Parts,
    Search,
    board_run,
    descend,
    gaps,
    measures,
    packets_of,
    padded,
    scan,
    search,
)
from densigraph.algorithms.space import DensityGroups
from densigraph.algorithms.workers import Workers

_SEEN = 4
_CHUNK = 1 << 15
_SCOUTED = 64


class _Census(NamedTuple):
    counts: Rows
    """By position: the neighbours, counted no further than needed."""
    seen: Rows
    """Some of them. The axes are packet, sample and lane."""
    counted: Mask
    """For each packet: False where full nodes spared it the count."""


def density_groups(index: Index, reach: float, min_pts: int, workers: Workers) -> DensityGroups:
    """The clusters by row, where points are neighbours up to the measure `reach`."""
    size, limit = len(index.tree.row), float(np.nextafter(reach, np.inf))
    packets = padded(size) // LANES
    census = _Census(
        np.zeros(packets * LANES, np.int32),
        np.empty((packets, _SEEN, LANES), np.int32),
        np.zeros(packets, np.bool_),
    )
    full = np.empty((len(index.tree.box), 2), np.int32)
    full = full[: _find_full(index, reach, min_pts, full, census.counts)]
    counting = workers.phase("cores", 0, 0.5)
    search(index, size, counting, Search(_count, _counted), limit, min_pts, census)
    is_core = census.counts[:size] >= min_pts

    linking, group = workers.phase("links", 0.5, 0.9), np.arange(size, dtype=np.int32)
    crossing = linking.over(size, _CHUNK, _join_seen, group, is_core, census)
    _join_listed(group, np.concatenate(crossing), full)
    _join_rest(index, reach, is_core, full, group, linking)

    groups = DensityGroups(np.empty(size, np.int32), np.zeros(size, np.bool_))
    linking.over(size, 4 * _CHUNK, _by_row, index.tree.row, group, is_core, groups)
    fringe = np.flatnonzero((census.counts[:size] > 1) & ~is_core).astype(np.int32)
    if len(fringe) and is_core.any():
        core_row, _ = find_closest(index, fringe, is_core, limit, workers.phase("borders", 0.9, 1))
        groups.group[index.tree.row[fringe]] = np.where(core_row < 0, NOISE, groups.group[core_row])
    return groups


@kernel
def _find_full(index: Index, reach: float, min_pts: int, full: Rows, counts: Rows) -> int:
    """List the largest full nodes as runs of positions, and count their points as cores.

    Nodes come parents first and right to left, so those within a listed run start from `done` on.
    """
    tree, found, done = index.tree, 0, len(index.tree.row)
    if index.frame.axes.size:  # boxes on the main axes do not bound a distance from above
        return 0
    for node in range(len(tree.box) - 1, tree.leaf_count - 1, -1):
        start, stop = tree.span[node, 0], tree.span[node, 1]
        if start >= done or stop - start < min_pts:
            continue
        diagonal = 0.0
        for low in range(0, tree.box.shape[1], 2):
            side = tree.box[node, low + 1] - tree.box[node, low]
            diagonal += side if index.manhattan else side * side
        if diagonal <= reach:
            full[found, 0], full[found, 1] = start, stop
            counts[start:stop] = min_pts
            found, done = found + 1, start
    return found


def _counted(limit: float, min_pts: int, census: _Census, start: int, stop: int) -> Parts:
    packets = packets_of(start, stop)
    return [(census.counts, slice(start, stop)), (census.seen, packets), (census.counted, packets)]


@kernel
def _count(
    index: Index, packet: Packet, limit: float, min_pts: int, census: _Census, start: int, stop: int
) -> None:
    for first in range(start, stop, LANES):
        count, sample = load(census.counts, first), census.seen[first // LANES]
        if not count < min_pts:
            continue
        count = where(count < min_pts, 0, count)  # as it is already, unless this is a second try
        height = board_run(index, packet, index.points, first)
        for place in range(_SEEN):
            store(sample, place, load(packet.position, 0))
        while height and count < min_pts:
            height -= 1
            node, bound = packet.stack[height], where(count < min_pts, copies(limit), 0.0)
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
        store(census.counts, first, count)
        census.counted[first // LANES] = True


def _join_seen(parent: Rows, is_core: Mask, census: _Census, start: int, stop: int) -> Rows:
    """Join the cores within one chunk, and return the pairs that leave it."""
    crossing = np.empty(((stop - start) * _SEEN, 2), np.int32)
    return crossing[: _join_chunk(parent, is_core, census, crossing, start, stop)].copy()


@kernel
def _join_chunk(
    parent: Rows, is_core: Mask, census: _Census, crossing: Rows, start: int, stop: int
) -> int:
    count = 0
    for first in range(start, stop, LANES):
        for place in range(min(LANES, stop - first) * census.counted[first // LANES]):
            position = first + place
            for other in census.seen[first // LANES, : _SEEN * is_core[position], place]:
                if not is_core[other]:
                    continue
                if not start <= other < stop:
                    crossing[count, 0], crossing[count, 1] = position, other
                    count += 1
                elif parent[other] != parent[position]:
                    union(parent, position, other)
    return count


@kernel
def _join_listed(parent: Rows, pairs: Rows, runs: Rows) -> None:
    for pair in range(len(pairs)):
        union(parent, pairs[pair, 0], pairs[pair, 1])
    for run in range(len(runs)):
        start = runs[run, 0]
        for position in range(start + 1, runs[run, 1]):
            if parent[position] == position:
                parent[position] = start
            else:
                union(parent, start, position)


def _join_rest(
    index: Index, reach: float, is_core: Mask, full: Rows, parent: Rows, workers: Workers
) -> None:
    """Point each core at the least position in its cluster.

    A link has two ends, so one component need not search. Scouts from the large full nodes
    go first, to grow a large one for that part.
    """
    cores = np.flatnonzero(is_core).astype(np.int32)
    # With `reach` as every core's floor, the first link found is as light as any.
    floor = np.where(is_core, reach, np.inf)
    links = Links(parent, floor, np.empty_like(parent), np.full(len(parent), np.inf), floor.copy())
    nodes = unlabelled_nodes(index.tree, floor)
    limits = np.full(len(parent), np.nextafter(reach, np.inf))
    scouts = full[full[:, 1] - full[:, 0] >= _SCOUTED, 0][::-1].copy()
    sample = cores[:: len(cores) // 256 + 1].copy()
    flatten(parent)
    for queries in (scouts, cores) if len(scouts) else (cores,):
        resting = _commonest(np.sort(parent[sample]))
        while len(queries := queries[: _unproved(links, queries, resting)]):
            search_links(index, links, nodes, queries, limits, 1.0, workers)
            _join_found(links, queries)


@kernel
def _commonest(ordered: Rows) -> int:
    best, longest, begin = 0, 0, 0
    for place in range(len(ordered)):
        begin = begin if ordered[place] == ordered[begin] else place
        if place - begin >= longest:
            best, longest = ordered[place], place - begin
    return best


@kernel
def _join_found(links: Links, queries: Rows) -> None:
    joined = False
    for position in queries:
        if links.weight[position] < np.inf:
            joined |= union(links.component, position, links.target[position])
            links.weight[position] = np.inf
    if joined:
        flatten(links.component)


@kernel
def _unproved(links: Links, queries: Rows, resting: int) -> int:
    """Keep the points outside the component of `resting` that may still have a link."""
    kept, component = 0, find(links.component, resting)
    for position in queries:
        if links.component[position] != component:
            queries[kept] = position
            kept += links.proved[position] == links.floor[position]
    return kept


@kernel
def _by_row(
    row: Rows, group: Rows, is_core: Mask, groups: DensityGroups, start: int, stop: int
) -> None:
    for position in range(start, stop):
        groups.group[row[position]] = group[position] if is_core[position] else NOISE
        groups.is_core[row[position]] = is_core[position]
