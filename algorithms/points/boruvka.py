"""The minimum spanning tree of points under mutual reachability, by Borůvka's rounds.

In each round a component takes its lightest link. Most are on the neighbour lists, and a
link off a point's list weighs at least the list's reach: only points whose bound
is under their component's best link search the tree.

Only `_merge` runs on one thread. It sees components, of which the first round leaves few.
"""

import math

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.kernels.atomics import atomic_min
from densigraph.algorithms.kernels.buckets import Edges, empty_edges
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.lanes import (
    LANES,
    copies,
    floated,
    gather,
    greater,
    lesser,
    load,
    store,
    truncated,
    where,
)
from densigraph.algorithms.kernels.prefetch import prefetch
from densigraph.algorithms.kernels.union_find import find
from densigraph.algorithms.points.index import Index
from densigraph.algorithms.points.links import (
    Links,
    large_component,
    relabel,
    search_links,
    unlabelled_nodes,
)
from densigraph.algorithms.points.neighbours import (
    LANE_BITS,
    MOST_LISTED,
    POSITION,
    Neighbours,
    find_neighbours,
)
from densigraph.algorithms.points.packet import (
    Packet,
    chunk_length,
    load_run,
    own_packet,
    padded,
    rdists,
    selected,
)
from densigraph.algorithms.weights import MinPts
from densigraph.algorithms.workers import Workers

_NO_COMPONENT = -1
_LINE, _PREFETCHED = 8, 64  # entries of the lists: in a cache line, and asked for ahead


def list_length(dimensions: int, min_samples: int) -> int:
    """How many neighbours to list for each point, itself included.

    Places past the core distance save searches, which grow dearer with the dimensions.
    """
    spare = 2 if dimensions <= 3 else 4 if dimensions <= 32 else 8
    return max(min_samples + 1, 4) + spare if min_samples < MOST_LISTED else 4 + 2 * spare


def list_room(dimensions: int, listed: int) -> int:
    """The entries that a packet's list seldom exceeds. In few dimensions its queries share most."""
    return min(2 * dimensions * listed + 2 * LANES, listed * LANES)


def spanning_tree(index: Index, min_pts: MinPts, workers: Workers) -> tuple[Edges, Floats]:
    """The tree's edges between positions, in no order, and each position's core. All in rdists."""
    size, dimensions = index.points.exact.shape
    listed = min(list_length(dimensions, min_pts.usual_count - 1), size)
    stage = workers.phase("core distances", 0, 0.6)
    near = find_neighbours(
        index, index.points, listed, list_room(dimensions, listed), stage, min_pts
    )

    core, chunk = near.core, chunk_length(size)
    component, target = np.empty(len(core), np.int32), np.empty(len(core), np.int32)
    links = Links(component, core, target, np.empty(len(core)), near.reach)
    lightest = np.empty(size)  # by root: the weight of its component's lightest known link
    # A root's place holds the edge by which it stopped being one.
    edges = empty_edges(size)
    bits = links.weight.view(np.int64), lightest.view(np.int64)
    listing = padded(min(chunk, (1 << 24) // (listed * dimensions) + 1))

    def consult(resting: int, start: int, stop: int) -> None:
        _consult_lists(index, own_packet(index), near, links, resting, start, stop)
        if resting != _NO_COMPONENT:
            _offer_links(component, *bits, start, stop)

    stage = workers.phase("spanning tree", 0.6, 0.6)
    stage.over(len(core), chunk, _start_alone, links, lightest)
    stage.over(size, listing, consult, _NO_COMPONENT)
    count = size - sum(stage.over(size, chunk, _join_sure_links, links, edges))
    nodes = unlabelled_nodes(index.tree, core, stage)
    spread = np.arange(0, size, size // 1024 + 2, dtype=np.int32)

    while count > 1:
        done = 0.6 + 0.4 * (1 - math.log(count) / math.log(size))
        stage = workers.phase("spanning tree", done, done)
        relabel(index.tree, links, nodes, stage)
        resting = large_component(links, spread)
        lightest[resting] = -1.0  # no link is lighter, so its points sit out the round
        stage.over(size, listing, consult, resting)
        queries = selected(size, stage, _contenders, links, lightest)
        search_links(index, links, nodes, queries, stage, lightest)
        finalists = selected(len(queries), stage, _finalists, component, *bits, queries)
        count -= _merge(links, lightest, finalists, component[finalists], edges)
        lightest[resting] = np.inf

    root = 0  # the one place with no edge takes the last
    while component[root] != root:
        root = component[root]
    for column in edges:
        column[root] = column[-1]
    return edges.part(0, size - 1), core[:size]


def _start_alone(links: Links, lightest: Floats, start: int, stop: int) -> None:
    """Make each point a component, whose link is yet to be looked up. Spare lanes repeat."""
    run, itself = slice(start, stop), np.arange(start, stop, dtype=np.int32)
    itself[len(lightest) - start :] = len(lightest) - 1
    links.component[run] = links.target[run] = itself
    links.weight[run], lightest[run] = 0.0, np.inf
    # A link off a point's list is no lighter than the list's reach, nor than its core distance.
    np.maximum(links.proved[run], links.floor[run], out=links.proved[run])


@kernel
def _consult_lists(
    index: Index,
    packet: Packet,
    near: Neighbours,
    links: Links,
    resting: int,
    start: int,
    stop: int,
) -> None:
    """Give each point whose link now ends in its own component the best one on its list."""
    for first in range(start, stop, LANES):
        own, target = load(links.component, first), load(links.target, first)
        weight = load(links.weight, first)
        stale = (weight < np.inf) & ~(own == resting)
        if stale:
            stale &= own == gather(links.component, target)
        if not stale:
            continue
        span, count = near.span[first // LANES], 0
        listed = near.entries[span[0] : span[1]]
        for entry in range(span[1], span[1] + _PREFETCHED, _LINE):
            prefetch(near.entries, 2 * (entry + _PREFETCHED))
        # Targets are kept as floats, as a comparison of one type of lanes stays in its registers.
        least, best = copies(np.inf), copies(0.0)
        for entry in range(len(listed)):
            other = np.uint32(listed[entry, POSITION])
            inside = own == links.component[other]
            lanes = listed[entry, LANE_BITS] & ~(inside | inside << LANES)
            # A point that has joined all the lanes which listed it is dropped for good.
            listed[np.uint32(count), POSITION], listed[np.uint32(count), LANE_BITS] = other, lanes
            count += lanes != 0
            core = where(lanes, copies(links.floor[other]), np.inf)
            least, best = lesser(core, least), where(core < least, other, best)
        span[1] = span[0] + count
        # Within a core distance, the rdist adds nothing to a link.
        floor = load(links.floor, first)
        weight, best = (
            where(stale, greater(least, floor), weight),
            where(stale, best, floated(target)),
        )

        wanted = stale & (floor < weight)
        if count and wanted:
            load_run(index, packet, index.points, first)
        for entry in range(count if wanted else 0):
            lanes = wanted & (listed[entry, LANE_BITS] >> LANES)  # which drops the copied sign
            if lanes:
                other = np.uint32(listed[entry, POSITION])
                link = greater(rdists(index, packet, other), links.floor[other])
                link = where(lanes, link, np.inf)
                best, weight = where(link < weight, other, best), lesser(link, weight)
        store(links.target, first, truncated(best))
        store(links.weight, first, weight)


@kernel
def _join_sure_links(links: Links, edges: Edges, start: int, stop: int) -> int:
    """The first round: take and count the links that the lists prove to be their source's lightest.

    A link is taken only towards a point with a lesser weight, or position, so none closes a cycle.
    """
    count = 0
    for position in range(np.uint32(start), np.uint32(stop)):
        target, weight = links.target[position], links.weight[position]
        onward = links.weight[np.uint32(target)]
        is_downhill = (onward < weight) | ((onward == weight) & (target < position))
        is_taken = is_downhill & (weight <= links.proved[position]) & (weight < np.inf)
        links.component[position] = target if is_taken else np.int32(position)
        edges.source[position], edges.target[position] = position, target
        edges.weight[position] = weight
        if is_taken & (weight == 0):  # of many equal points, one can search for them all
            links.proved[position] = np.inf
        count += is_taken
    return count


@kernel
def _offer_links(
    components: Rows, weight_bits: Longs, lightest_bits: Longs, start: int, stop: int
) -> None:
    """Lower each component's lightest weight to its points'. Weights sort as their bits do."""
    for position in range(np.uint32(start), np.uint32(stop)):
        component = np.uint32(components[position])
        if weight_bits[position] < lightest_bits[component]:
            atomic_min(lightest_bits, component, weight_bits[position])


@kernel
def _contenders(links: Links, lightest: Floats, found: Rows, start: int, stop: int) -> int:
    """List the points that have their component's lightest known link, or may have a lighter."""
    count = 0
    for position in range(np.uint32(start), np.uint32(stop)):
        best = lightest[np.uint32(links.component[position])]
        found[np.uint32(count)] = position
        count += (links.proved[position] < best) | (links.weight[position] == best)
    return count


@kernel
def _finalists(
    components: Rows,
    weight_bits: Longs,
    lightest_bits: Longs,
    queries: Rows,
    found: Rows,
    start: int,
    stop: int,
) -> int:
    """Offer the queries' links, and list the lightest so far: one of each run in a component.

    The list depends on the timing of other chunks, but always has a component's first lightest.
    """
    count, last = 0, _NO_COMPONENT
    for position in queries[start:stop]:
        component, weight = components[np.uint32(position)], weight_bits[np.uint32(position)]
        lightest = lightest_bits[np.uint32(component)]
        if weight < lightest:
            atomic_min(lightest_bits, component, weight)
        if weight <= lightest:
            if component != last:
                found[count], count, last = position, count + 1, component
            elif weight < weight_bits[found[count - 1]]:
                found[count - 1] = position
    return count


@kernel
def _merge(links: Links, lightest: Floats, finalists: Rows, components: Rows, edges: Edges) -> int:
    """Add each component's first lightest link, clear `lightest`, and count the new edges.

    These links can close a cycle only if all in it weigh the same, so any one may be left out.
    """
    count = 0
    for place in range(len(finalists)):
        source, component = finalists[place], components[place]
        target, weight = links.target[source], links.weight[source]
        if weight == lightest[component] < np.inf:
            lightest[component] = np.inf
            root, other = find(links.component, component), find(links.component, target)
            if root != other:
                links.component[root] = other
                edges.source[root], edges.target[root], edges.weight[root] = source, target, weight
                count += 1
    return count
