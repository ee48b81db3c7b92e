"""The lightest link from a point to another component: the search of Borůvka and of DBSCAN.

A link weighs the greatest of its rdist, its target's `floor`, and the `proved` that its
source began with. Components only grow, so what a search proves holds for every later round.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.lanes import (
    LANES,
    Lanes,
    first_lane,
    gather,
    greater,
    lane,
    lesser,
    load,
    where,
)
from densigraph.algorithms.kernels.union_find import flatten_span
from densigraph.algorithms.points.index import Index
from densigraph.algorithms.points.packet import (
    Packet,
    Parts,
    Search,
    box_rdists,
    descend,
    first_leaf,
    has_children,
    load_queries,
    next_node,
    rdists,
    scan,
    search,
)
from densigraph.algorithms.points.tree import LEFT, START, STOP, Tree, bottom_up
from densigraph.algorithms.workers import Workers

_MIXED, _EMPTY = -1, -2
_ALL_LANES = (1 << LANES) - 1
_NO_COMPONENTS = np.empty(0)
_SLACK = 1.5  # of the rdist within which a point must look
_USUAL_PATH = 3  # steps from a point's old root to its new one
_SAMPLED = 128
_REMEMBERED = 1024  # components whose best link a chunk keeps track of


class Links(NamedTuple):
    """By position. No link out of a point's component is under both its `weight` and `proved`."""

    component: Rows
    """A forest of disjoint sets, which is flat whenever there is a search."""
    floor: Floats
    """No link to the point is lighter: its core distance. Infinite if it takes no links."""
    target: Rows
    weight: Floats
    """Of the best link known, to `target`; infinite where there is none."""
    proved: Floats
    """How far searches have ruled out a lighter link than `weight`."""


class Nodes(NamedTuple):
    """What lets a search skip a node: its least floor, and the one component in it, if one."""

    floor: Floats
    component: Rows


def unlabelled_nodes(tree: Tree, floor: Floats, workers: Workers) -> Nodes:
    """The nodes' floors, with each node that has a linkable point marked as mixed."""
    nodes = Nodes(np.empty(len(tree.box)), np.empty(len(tree.box), np.int32))
    bottom_up(tree, workers, _least_floors, floor, nodes)
    return nodes


@kernel
def _least_floors(tree: Tree, floor: Floats, nodes: Nodes, first: int, last: int) -> None:
    for node in range(last - 1, first - 1, -1):
        left = tree.nodes[node, LEFT]
        if left:
            least = min(nodes.floor[left], nodes.floor[left + 1])
        else:
            least = np.inf
            for value in floor[tree.nodes[node, START] : tree.nodes[node, STOP]]:
                least = min(least, value)
        nodes.floor[node], nodes.component[node] = least, _MIXED if least < np.inf else _EMPTY


@inline
def _shared(one: int, other: int) -> int:
    return max(one, other) if one == other or min(one, other) == _EMPTY else _MIXED


def relabel(tree: Tree, links: Links, nodes: Nodes, workers: Workers) -> None:
    """After components were joined, give each linkable point and each node its new one."""
    bottom_up(tree, workers, _relabel, links.component, links.floor, nodes.component)


@kernel
def _relabel(tree: Tree, parent: Rows, floor: Floats, label: Rows, first: int, last: int) -> None:
    """A node is marked with the one component of its linkable points, or as mixed or empty."""
    for node in range(last - 1, first - 1, -1):
        old, left = label[node], tree.nodes[node, LEFT]
        if old == _EMPTY or (old >= 0 and parent[old] == old):
            continue
        if left:
            label[node] = _shared(label[left], label[left + 1])
            continue
        start, stop = tree.nodes[node, START], tree.nodes[node, STOP]
        least, most = len(parent), _EMPTY
        for position in range(np.uint32(start), np.uint32(stop)):
            root = parent[position]
            for _ in range(_USUAL_PATH):  # with no branch to mispredict
                root = parent[np.uint32(root)]
            if parent[np.uint32(root)] != root:
                flatten_span(parent, start, stop)
                root = parent[position]
            parent[position], is_linkable = root, floor[position] < np.inf
            least = min(least, root if is_linkable else least)
            most = max(most, root if is_linkable else most)
        label[node] = most if least == most else _MIXED


def large_component(links: Links, positions: Rows) -> int:
    """The commonest component in a sample of some positions.

    A link has two ends, so one component need not search. This one has the most to save.
    """
    sample = links.component[positions[:: max(len(positions) // _SAMPLED, LANES)]]
    return int(Counter(sample.tolist()).most_common(1)[0][0])


def search_links(
    index: Index,
    links: Links,
    nodes: Nodes,
    queries: Rows,
    workers: Workers,
    lightest: Floats = _NO_COMPONENTS,
) -> None:
    """Find the lightest link from each query, if it is under its `weight`. Call `relabel` first.

    With each component's `lightest` known link, only the lightest of a component is sure to be
    found. A point then looks farther than it must, which proves more for later rounds.
    """
    request = _LinkSearch(links, nodes, queries, lightest)
    search(index, len(queries), workers, Search(_run, _written), request)


class _LinkSearch(NamedTuple):
    links: Links
    nodes: Nodes
    queries: Rows
    lightest: Floats


def _run(index: Index, packet: Packet, request: _LinkSearch, start: int, stop: int) -> None:
    links, nodes, queries, lightest = request
    seen = np.empty(_REMEMBERED, np.int32), np.empty(_REMEMBERED)
    _search(index, packet, links, nodes, queries[start:stop], lightest, *seen, np.zeros(LANES))


def _written(request: _LinkSearch, start: int, stop: int) -> Parts:
    links, positions = request.links, request.queries[start:stop]
    return [(links.target, positions), (links.weight, positions), (links.proved, positions)]


@kernel
def _search(
    index: Index,
    packet: Packet,
    links: Links,
    nodes: Nodes,
    queries: Rows,
    lightest: Floats,
    seen: Rows,
    seen_lightest: Floats,
    bounds: Floats,
) -> None:
    """Chunks share no bounds, so which of several equal links is found never depends on timing."""
    count, is_shared = 0, len(lightest) > 0
    for entry in range(_REMEMBERED):
        seen[entry] = -1
    for query in range(len(queries)):
        position, best = np.uint32(queries[query]), np.inf
        if is_shared:
            component = np.uint32(links.component[position])
            slot = np.uint32(component % _REMEMBERED)
            best = seen_lightest[slot] if seen[slot] == component else lightest[component]
        packet.position[np.uint32(count)] = position
        bounds[np.uint32(count)] = min(best * _SLACK, links.weight[position])
        count += links.proved[position] < best
        if count == LANES or (count and query == len(queries) - 1):
            bound = where((1 << count) - 1, load(bounds, 0), 0.0)
            _walk(index, packet, links, nodes, bound, is_shared, count)
            for place in range(count if is_shared else 0):
                position = np.uint32(packet.position[place])
                component = np.uint32(links.component[position])
                slot = np.uint32(component % _REMEMBERED)
                best = seen_lightest[slot] if seen[slot] == component else lightest[component]
                seen[slot], seen_lightest[slot] = component, min(best, links.weight[position])
            count = 0


@inline
def _walk(
    index: Index,
    packet: Packet,
    links: Links,
    nodes: Nodes,
    bound: Lanes,
    is_shared: bool,
    count: int,
) -> None:
    """Find each lane's lightest link under its `bound`.

    A node is skipped if it holds only the lane's own component, or if its least floor or its
    box rules out a link under the bound. Bounds only fall, so the last one is proved.
    """
    load_queries(index, packet, index.points, count)
    node, height = first_leaf(index, packet, count), 0
    positions = load(packet.position, 0)
    own, proved = gather(links.component, positions), gather(links.proved, positions)
    target, weight = gather(links.target, positions), gather(links.weight, positions)
    while node >= 0:
        lanes = ~(own == nodes.component[np.uint32(node)]) & _ALL_LANES
        if lanes:
            least = greater(proved, nodes.floor[np.uint32(node)])
            lanes &= greater(least, box_rdists(index, packet, node)) < bound
        if lanes and has_children(index, node):
            height = descend(index, packet, node, lanes, height)
        elif lanes:
            improved = 0
            for hit in range(scan(index, packet, node, where(lanes, bound, 0.0))):
                other = np.uint32(packet.hits.position[hit])
                least = greater(proved, links.floor[other])
                foreign = ~(own == links.component[other])
                possible = packet.hits.lanes[hit] & foreign & (least < bound)
                if possible:
                    link = greater(least, rdists(index, packet, other))
                    better = possible & (link < bound)
                    target, weight = where(better, other, target), where(better, link, weight)
                    bound, improved = where(better, link, bound), improved | better
            # A lane's find is a bound for the lanes of the same component.
            while is_shared and improved:
                place = first_lane(improved)
                kin = own == lane(own, place)
                bound = where(kin, lesser(bound, lane(weight, place) * _SLACK), bound)
                improved &= improved - 1
        node, height = next_node(index, packet, height, where(proved < bound, bound, 0.0))
    for place in range(count):
        position = packet.position[place]
        links.target[position], links.weight[position] = lane(target, place), lane(weight, place)
        links.proved[position] = max(lane(proved, place), lane(bound, place))
