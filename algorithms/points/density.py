"""DBSCAN on points: count to `min_pts`, join the cores, then hand out the borders.

No neighbourhood is kept. A *full* node, no wider than eps and with `min_pts` points, is all
core and all one cluster. Elsewhere the count remembers a few points that each one saw, which
joins most of a cluster. `search_links` finds the other links, or proves that there are none.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import NOISE, Mask, Rows
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.lanes import LANES, copies, load, store, where
from densigraph.algorithms.kernels.union_find import find, flatten, union
from densigraph.algorithms.kernels.weights import weight_of
from densigraph.algorithms.points.closest import find_closest
from densigraph.algorithms.points.index import Index
from densigraph.algorithms.points.links import Links, search_links, unlabelled_nodes
from densigraph.algorithms.points.packet import (
    Packet,
    Parts,
    Search,
    box_rdists,
    descend,
    load_run,
    packets_of,
    padded,
    rdists,
    scan,
    search,
)
from densigraph.algorithms.space import DensityGroups
from densigraph.algorithms.weights import MinPts
from densigraph.algorithms.workers import Workers

_SEEN = 4
_CHUNK = 1 << 15
_SCOUTED = 64


class _Counts(NamedTuple):
    total: NDArray[Any]
    """By position: the neighbours or their weight, counted no further than needed."""
    seen: Rows
    """Some of them. The axes are packet, sample and lane."""
    counted: Mask
    """For each packet: False where full nodes spared it the count."""


def density_groups(
    index: Index, eps_rdist: float, min_pts: MinPts, workers: Workers
) -> DensityGroups:
    """The clusters by row, where points are neighbours up to `eps_rdist`."""
    size, limit = len(index.tree.row), float(np.nextafter(eps_rdist, np.inf))
    packets = padded(size) // LANES
    counts = _Counts(
        total=np.zeros(packets * LANES, np.int32 if min_pts.weights is None else np.float64),
        seen=np.empty((packets, _SEEN, LANES), np.int32),
        counted=np.zeros(packets, np.bool_),
    )
    full = np.empty((len(index.tree.box), 2), np.int32)
    full = full[: _find_full(index, eps_rdist, min_pts, full, counts.total)]
    counting = workers.phase("cores", 0, 0.5)
    search(index, size, counting, Search(_count, _counted), limit, min_pts, counts)
    is_core = counts.total[:size] >= min_pts.least

    linking, group = workers.phase("links", 0.5, 0.9), np.arange(size, dtype=np.int32)
    crossing = linking.over(size, _CHUNK, _join_seen, group, is_core, counts)
    _join_listed(group, np.concatenate(crossing), full)
    _join_rest(index, eps_rdist, is_core, full, group, linking)

    groups = DensityGroups(np.empty(size, np.int32), np.zeros(size, np.bool_))
    linking.over(size, 4 * _CHUNK, _by_row, index.tree.row, group, is_core, groups)
    may_border = ~is_core
    if min_pts.weights is None:  # by weight, a count does not show a core that weighs 0
        may_border &= counts.total[:size] > 1
    fringe = np.flatnonzero(may_border).astype(np.int32)
    if len(fringe) and is_core.any():
        core_row, _ = find_closest(index, fringe, is_core, limit, workers.phase("borders", 0.9, 1))
        groups.group[index.tree.row[fringe]] = np.where(core_row < 0, NOISE, groups.group[core_row])
    return groups


@kernel
def _find_full(
    index: Index, eps_rdist: float, min_pts: MinPts, full: Rows, total: NDArray[Any]
) -> int:
    """List the largest full nodes as runs of positions, and count their points as cores.

    Nodes come parents first and right to left, so those within a listed run start from `done` on.
    """
    tree, found, done = index.tree, 0, len(index.tree.row)
    if index.frame.axes.size:  # boxes on the main axes do not bound a distance from above
        return 0
    for node in range(len(tree.box) - 1, tree.leaf_count - 1, -1):
        start, stop = tree.span[node, 0], tree.span[node, 1]
        if start >= done or stop - start < min_pts.usual_count:
            continue
        diagonal = 0.0  # summed as an rdist is, so that none within the box exceeds it
        for low in range(0, tree.box.shape[1], 2):
            side = tree.box[node, low + 1] - tree.box[node, low]
            diagonal += side if index.manhattan else side * side
        if diagonal <= eps_rdist and _holds(min_pts, start, stop):
            full[found, 0], full[found, 1] = start, stop
            total[start:stop] = min_pts.least
            found, done = found + 1, start
    return found


@inline
def _holds(min_pts: MinPts, start: int, stop: int) -> bool:
    """Whether a run of positions makes up minPts."""
    total = 0.0
    for position in range(start, stop):
        total += weight_of(min_pts.weights, position)
        if total >= min_pts.least:
            return True
    return False


def _counted(limit: float, min_pts: MinPts, counts: _Counts, start: int, stop: int) -> Parts:
    packets = packets_of(start, stop)
    return [(counts.total, slice(start, stop)), (counts.seen, packets), (counts.counted, packets)]


@kernel
def _count(
    index: Index,
    packet: Packet,
    limit: float,
    min_pts: MinPts,
    counts: _Counts,
    start: int,
    stop: int,
) -> None:
    """Count the neighbours under the rdist `limit`. A lane that has minPts is switched off."""
    least = min_pts.least
    for first in range(start, stop, LANES):
        count, sample = load(counts.total, first), counts.seen[first // LANES]
        if not count < least:
            continue
        count = where(count < least, 0, count)  # as it is already, unless this is a second try
        height = load_run(index, packet, index.points, first)
        for place in range(_SEEN):
            store(sample, place, load(packet.position, 0))
        while height and count < least:
            height -= 1
            node, bound = packet.stack[height], where(count < least, copies(limit), 0.0)
            lanes = box_rdists(index, packet, node) < bound
            if lanes and node >= index.tree.leaf_count:
                height = descend(index, packet, node, lanes, height)
            elif lanes:
                for other in packet.hit[: scan(index, packet, node, bound)]:
                    inside, place = rdists(index, packet, other) < limit, other % _SEEN
                    count = where(inside, count + weight_of(min_pts.weights, other), count)
                    store(sample, place, where(inside, other, load(sample, place)))
                    if not count < least:
                        break
        store(counts.total, first, count)
        counts.counted[first // LANES] = True


def _join_seen(parent: Rows, is_core: Mask, counts: _Counts, start: int, stop: int) -> Rows:
    """Join the cores within one chunk, and return the pairs that leave it."""
    crossing = np.empty(((stop - start) * _SEEN, 2), np.int32)
    return crossing[: _join_chunk(parent, is_core, counts, crossing, start, stop)].copy()


@kernel
def _join_chunk(
    parent: Rows, is_core: Mask, counts: _Counts, crossing: Rows, start: int, stop: int
) -> int:
    count = 0
    for first in range(start, stop, LANES):
        if not counts.counted[first // LANES]:
            continue
        for place in range(min(LANES, stop - first)):
            position = first + place
            if not is_core[position]:
                continue
            for other in counts.seen[first // LANES, :, place]:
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
    index: Index, eps_rdist: float, is_core: Mask, full: Rows, parent: Rows, workers: Workers
) -> None:
    """Point each core at the least position in its cluster.

    A link has two ends, so one component need not search. Scouts from the large full nodes
    go first, to grow a large one for that part.
    """
    cores = np.flatnonzero(is_core).astype(np.int32)
    # With `eps_rdist` as every core's floor, the first link found is as light as any.
    floor = np.where(is_core, eps_rdist, np.inf)
    links = Links(
        component=parent,
        floor=floor,
        target=np.empty_like(parent),
        weight=np.full(len(parent), np.inf),
        proved=floor.copy(),
    )
    nodes = unlabelled_nodes(index.tree, floor)
    limits = np.full(len(parent), np.nextafter(eps_rdist, np.inf))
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
