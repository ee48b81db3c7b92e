"""The lightest link from a point to another component: the search of Borůvka and of DBSCAN.

A link weighs the greatest of its rdist, its target's `floor`, and the `proved` that its
source began with. Components only grow, so what a search proves holds for every later round.
"""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.lanes import (
    LANES,
    Lanes,
    copies,
    first_lane,
    gather,
    greater,
    lane,
    lesser,
    load,
    where,
)
from densigraph.algorithms.points.index import Index
from densigraph.algorithms.points.packet import (
    Packet,
    Parts,
    Search,
    box_rdists,
    descend,
    load_queries,
    rdists,
    scan,
    search,
)
from densigraph.algorithms.points.tree import LEFT, RIGHT, Tree
from densigraph.algorithms.workers import Workers

_MIXED, _EMPTY = -1, -2
_REMEMBERED = 1024  # components whose best link a chunk keeps track of


class Links(NamedTuple):
    """By position. No link out of a point's component is under both its `weight` and `proved`."""

    component: Rows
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


def unlabelled_nodes(tree: Tree, floor: Floats) -> Nodes:
    """The nodes' floors, with each node that has a linkable point marked as mixed."""
    nodes = Nodes(np.empty(len(tree.box)), np.empty(len(tree.box), np.int32))
    _least_floors(tree, floor, nodes)
    return nodes


@kernel
def _least_floors(tree: Tree, floor: Floats, nodes: Nodes) -> None:
    for node in range(len(nodes.floor)):
        if node < tree.leaf_count:
            least = np.inf
            for value in floor[tree.span[node, 0] : tree.span[node, 1]]:
                least = min(least, value)
        else:
            least = min(
                nodes.floor[tree.children[node, LEFT]], nodes.floor[tree.children[node, RIGHT]]
            )
        nodes.floor[node], nodes.component[node] = least, _MIXED if least < np.inf else _EMPTY


@inline
def _shared(one: int, other: int) -> int:
    return max(one, other) if one == other or min(one, other) == _EMPTY else _MIXED


@kernel
def _label_nodes(tree: Tree, links: Links, nodes: Nodes) -> None:
    """Mark each node with the one component of its linkable points, or as mixed or empty."""
    label = nodes.component
    for leaf in range(tree.leaf_count):
        start, stop = tree.span[leaf, 0], tree.span[leaf, 1]
        if label[leaf] == _MIXED:
            label[leaf] = _EMPTY
            for position in range(start, stop):
                if links.floor[position] < np.inf:
                    label[leaf] = _shared(label[leaf], links.component[position])
                    if label[leaf] == _MIXED:
                        break
        elif label[leaf] != _EMPTY:  # one component stays one
            while links.floor[start] == np.inf:
                start += 1
            label[leaf] = links.component[start]
    for node in range(tree.leaf_count, len(label)):
        label[node] = _shared(label[tree.children[node, LEFT]], label[tree.children[node, RIGHT]])


def search_links(
    index: Index,
    links: Links,
    nodes: Nodes,
    queries: Rows,
    lightest: Floats,
    slack: float,
    workers: Workers,
) -> None:
    """Find each component's lightest link from `queries`, if it is under `lightest`.

    A point looks `slack` times as far as it must, which proves more for later rounds.
    """
    _label_nodes(index.tree, links, nodes)
    request = _LinkSearch(links, nodes, queries, lightest, slack)
    search(index, len(queries), workers, Search(_run, _written), request)


class _LinkSearch(NamedTuple):
    links: Links
    nodes: Nodes
    queries: Rows
    lightest: Floats
    slack: float


def _run(index: Index, packet: Packet, request: _LinkSearch, start: int, stop: int) -> None:
    links, nodes, queries, lightest, slack = request
    seen = np.full(_REMEMBERED, -1, np.int32), np.empty(_REMEMBERED)
    _search(index, packet, links, nodes, queries[start:stop], lightest, slack, *seen)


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
    slack: float,
    seen: Rows,
    seen_lightest: Floats,
) -> None:
    """Chunks share no bounds, so which of several equal links is found never depends on timing."""
    count, bound = 0, copies(0.0)
    for query in range(len(queries)):
        position = queries[query]
        component = links.component[position]
        slot = component % _REMEMBERED
        best = seen_lightest[slot] if seen[slot] == component else lightest[component]
        packet.position[count] = position
        bound = where(1 << count, min(best * slack, links.weight[position]), bound)
        count += links.proved[position] < best
        if count == LANES or (count and query == len(queries) - 1):
            _walk(index, packet, links, nodes, where((1 << count) - 1, bound, 0.0), slack, count)
            for position in packet.position[:count]:
                component = links.component[position]
                slot = component % _REMEMBERED
                best = seen_lightest[slot] if seen[slot] == component else lightest[component]
                seen[slot], seen_lightest[slot] = component, min(best, links.weight[position])
            count = 0


@inline
def _walk(
    index: Index, packet: Packet, links: Links, nodes: Nodes, bound: Lanes, slack: float, count: int
) -> None:
    """Find each lane's lightest link under its `bound`.

    A node is skipped if it holds only the lane's own component, or if its least floor or its
    box rules out a link under the bound. Bounds only fall, so the last one is proved.
    """
    height = load_queries(index, packet, index.points, count)
    positions = load(packet.position, 0)
    own, proved = gather(links.component, positions), gather(links.proved, positions)
    target, weight = gather(links.target, positions), gather(links.weight, positions)
    while height:
        height -= 1
        node = packet.stack[height]
        lanes = (greater(proved, nodes.floor[node]) < bound) & ~(own == nodes.component[node])
        if lanes:
            lanes &= box_rdists(index, packet, node) < bound
        if lanes and node >= index.tree.leaf_count:
            height = descend(index, packet, node, lanes, height)
        elif lanes:
            improved = 0
            for hit in range(scan(index, packet, node, where(lanes, bound, 0.0))):
                other = packet.hit[hit]
                least = greater(proved, links.floor[other])
                foreign = ~(own == links.component[other])
                possible = packet.hit_lanes[hit] & foreign & (least < bound)
                if possible:
                    link = greater(least, rdists(index, packet, other))
                    better = possible & (link < bound)
                    target, weight = where(better, other, target), where(better, link, weight)
                    bound, improved = where(better, link, bound), improved | better
            while improved:  # a lane's find is a bound for the lanes of the same component
                place = first_lane(improved)
                kin = own == lane(own, place)
                bound = where(kin, lesser(bound, lane(weight, place) * slack), bound)
                improved &= improved - 1
    for place in range(count):
        position = packet.position[place]
        links.target[position], links.weight[position] = lane(target, place), lane(weight, place)
        links.proved[position] = max(lane(proved, place), lane(bound, place))
