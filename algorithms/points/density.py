"""DBSCAN on points: count to `min_pts`, join the cores, then hand out the borders.

No neighbourhood is kept. A *full* node, no wider than eps and with `min_pts` points, is all
core and all one cluster. Elsewhere the count remembers a few points that each one saw, which
joins much of a cluster. `search_links` finds the other links, or proves that there are none.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import NOISE, Mask, Rows
from densigraph.algorithms.kernels.buckets import page_in
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.lanes import LANES, copies, load, store, where
from densigraph.algorithms.kernels.union_find import union_shared
from densigraph.algorithms.kernels.weights import weight_of
from densigraph.algorithms.points.closest import find_closest
from densigraph.algorithms.points.index import Index
from densigraph.algorithms.points.links import (
    Links,
    large_component,
    relabel,
    search_links,
    unlabelled_nodes,
)
from densigraph.algorithms.points.packet import (
    Packet,
    Parts,
    Search,
    box_rdists,
    chunk_length,
    descend,
    first_leaf,
    has_children,
    load_run,
    next_node,
    packets_of,
    padded,
    rdists,
    scan,
    search,
    selected,
)
from densigraph.algorithms.points.tree import LEFT, START, STOP
from densigraph.algorithms.space import DensityGroups
from densigraph.algorithms.weights import MinPts
from densigraph.algorithms.workers import Workers

_SEEN = 4
_SCOUTED = 256  # cores for each scout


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
    packets, chunk = padded(size) // LANES, chunk_length(size)
    counts = _Counts(
        total=np.empty(packets * LANES, np.int32 if min_pts.weights is None else np.float64),
        seen=np.empty((packets, _SEEN, LANES), np.int32),
        counted=np.zeros(packets, np.bool_),
    )
    counts.total[size:] = min_pts.least
    group, is_core = np.empty(size, np.int32), np.empty(size, np.bool_)
    links = Links(group, np.empty(size), np.empty(size, np.int32), np.empty(size), np.empty(size))

    counting = workers.phase("cores", 0, 0.5)

    def join_full(start: int, stop: int) -> None:
        stack = np.empty(index.tree.depth + 1, np.int32)
        _join_full(index, eps_rdist, min_pts, counts.total, group, stack, start, stop)

    counting.over(size, chunk, join_full)
    search(index, size, counting, Search(_count, _counted), limit, min_pts, counts)

    linking = workers.phase("links", 0.5, 0.9)
    shared = counts.total, min_pts.least, eps_rdist, is_core, links
    cores = selected(size, linking, _start_links, *shared)
    if not len(cores):
        return DensityGroups.all_noise(size)
    linking.over(size, chunk, _join_seen, index, eps_rdist, group, is_core, counts)
    _join_rest(index, links, limit, cores, linking)

    bordering = workers.phase("borders", 0.9, 1)
    groups = DensityGroups(np.empty(size, np.int32), np.empty(size, np.bool_))
    page_in(groups, bordering)
    alone = 1 if min_pts.weights is None else -1  # by weight, a count hides a core that weighs 0
    row = index.tree.row
    fringe = selected(size, bordering, _by_row, row, group, is_core, counts.total, alone, groups)
    if len(fringe):
        core_row, _ = find_closest(index, fringe, is_core, limit, bordering)
        chunk = chunk_length(len(fringe))
        bordering.over(len(fringe), chunk, _join_borders, row, fringe, core_row, groups.group)
    return groups


@kernel
def _join_full(
    index: Index,
    eps_rdist: float,
    min_pts: MinPts,
    total: NDArray[Any],
    parent: Rows,
    stack: Rows,
    start: int,
    stop: int,
) -> None:
    """Start a chunk's counts and sets, with each of the largest full nodes as one set of cores."""
    for position in range(np.uint32(start), np.uint32(stop)):
        total[position], parent[position] = 0, position
    tree, stack[0] = index.tree, 0
    height = 0 if index.frame.axes.size else 1  # boxes on the main axes give no upper bound
    while height:
        height -= 1
        node = stack[height]
        first, last, left = tree.nodes[node, START], tree.nodes[node, STOP], tree.nodes[node, LEFT]
        if first >= stop or last <= start or last - first < min_pts.usual_count:
            continue
        diagonal = 0.0  # summed as an rdist is, so that none within the box exceeds it
        for low in range(0, tree.box.shape[1], 2):
            diagonal += _term(index, tree.box[node, low + 1] - tree.box[node, low])
        if diagonal > eps_rdist:
            if left:
                stack[height], stack[height + 1] = left + 1, left
                height += 2
        elif _holds(min_pts, first, last):
            for position in range(np.uint32(max(first, start)), np.uint32(min(last, stop))):
                total[position], parent[position] = min_pts.least, first


@inline
def _term(index: Index, difference: float) -> float:
    return abs(difference) if index.manhattan else difference * difference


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
        node, height = first_leaf(index, packet, load_run(index, packet, index.points, first)), 0
        for place in range(_SEEN):
            store(sample, place, load(packet.position, 0))
        bound = where(count < least, copies(limit), 0.0)
        while node >= 0 and count < least:
            lanes = box_rdists(index, packet, node) < bound
            if lanes and has_children(index, node):
                height = descend(index, packet, node, lanes, height)
            elif lanes:
                for other in packet.hits.position[: scan(index, packet, node, bound)]:
                    inside, place = rdists(index, packet, other) < limit, other % _SEEN
                    count = where(inside, count + weight_of(min_pts.weights, other), count)
                    store(sample, place, where(inside, other, load(sample, place)))
                    if not count < least:
                        break
                bound = where(count < least, copies(limit), 0.0)
            node, height = next_node(index, packet, height, bound)
        store(counts.total, first, count)
        counts.counted[first // LANES] = True


@kernel
def _start_links(
    total: NDArray[Any],
    least: int,
    eps_rdist: float,
    is_core: Mask,
    links: Links,
    cores: Rows,
    start: int,
    stop: int,
) -> int:
    """Mark, list and count the cores.

    With `eps_rdist` as every core's floor, the first link found is as light as any.
    """
    count, limit = 0, np.nextafter(eps_rdist, np.inf)
    for position in range(np.uint32(start), np.uint32(stop)):
        is_core[position] = total[position] >= least
        links.floor[position] = links.proved[position] = eps_rdist if is_core[position] else np.inf
        links.weight[position] = limit
        cores[np.uint32(count)] = position
        count += is_core[position]
    return count


@kernel
def _join_seen(
    index: Index,
    eps_rdist: float,
    parent: Rows,
    is_core: Mask,
    counts: _Counts,
    start: int,
    stop: int,
) -> None:
    """Join each core to the cores that it saw or, if it never looked, to the one before it."""
    exact = index.points.exact
    for position in range(max(start, 1), stop):
        packet, place, before = position // LANES, position % LANES, position - 1
        if not is_core[position]:
            continue
        if counts.counted[packet]:
            for sample in range(_SEEN):
                other = counts.seen[packet, sample, place]
                if (parent[np.uint32(other)] != parent[position]) & is_core[np.uint32(other)]:
                    union_shared(parent, position, other)
        elif parent[before] != parent[position] and is_core[before]:
            rdist = 0.0
            for dimension in range(exact.shape[1]):
                rdist += _term(index, exact[position, dimension] - exact[before, dimension])
            if rdist <= eps_rdist:
                union_shared(parent, position, before)


def _join_rest(index: Index, links: Links, limit: float, cores: Rows, workers: Workers) -> None:
    """Point each core at the least position in its cluster.

    A core that finds no link never will. The others search again, once their links are joined.
    """
    nodes = unlabelled_nodes(index.tree, links.floor, workers)
    relabel(index.tree, links, nodes, workers)

    def linked(queries: Rows) -> Rows:
        search_links(index, links, nodes, queries, workers)
        found = selected(len(queries), workers, _join_found, links, limit, queries)
        if len(found):
            relabel(index.tree, links, nodes, workers)
        return found

    # With a wide eps, a few scouts find nearly every link. More go out while most find one.
    if len(cores) > _SCOUTED * LANES // 2:
        for first in range(0, _SCOUTED, _SCOUTED // 4):
            scouts = cores[first::_SCOUTED].copy()
            if len(linked(scouts)) < 0.7 * len(scouts):
                break
    queries, resting = cores, large_component(links, cores)
    while len(queries := selected(len(queries), workers, _searching, links, queries, resting)):
        if not len(queries := linked(queries)):
            break


@kernel
def _searching(links: Links, queries: Rows, resting: int, kept: Rows, start: int, stop: int) -> int:
    """List the queries outside the component of `resting`."""
    count, component = 0, links.component[resting]
    for position in queries[start:stop]:
        kept[np.uint32(count)] = position
        count += links.component[np.uint32(position)] != component
    return count


@kernel
def _join_found(
    links: Links, limit: float, queries: Rows, kept: Rows, start: int, stop: int
) -> int:
    """Join and list the queries that found a link."""
    count = 0
    for position in queries[start:stop]:
        if links.weight[position] < limit:
            union_shared(links.component, position, links.target[position])
            links.weight[position], kept[count] = limit, position
            count += 1
    return count


@kernel
def _by_row(
    row: Rows,
    group: Rows,
    is_core: Mask,
    total: NDArray[Any],
    alone: int,
    groups: DensityGroups,
    fringe: Rows,
    start: int,
    stop: int,
) -> int:
    """Give the cores' rows their groups. List and count the other points that are not `alone`."""
    count = 0
    for position in range(np.uint32(start), np.uint32(stop)):
        place = np.uint32(row[position])
        groups.group[place] = group[position] if is_core[position] else NOISE
        groups.is_core[place] = is_core[position]
        fringe[np.uint32(count)] = position
        count += (total[position] > alone) & ~is_core[position]
    return count


def _join_borders(
    row: Rows, fringe: Rows, core_row: Rows, group: Rows, start: int, stop: int
) -> None:
    is_border = core_row[start:stop] >= 0
    group[row[fringe[start:stop][is_border]]] = group[core_row[start:stop][is_border]]
