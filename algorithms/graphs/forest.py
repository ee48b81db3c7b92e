"""The minimum spanning forest under mutual reachability, from a few offered edges a node.

Call a clustered node a core at level L if its core distance is at most L, and call a node's
nearest clustered node its owner. Take two cores s and t at most L apart, and look along a
shortest path between them.

- If every node's owner is a core, the owners form a chain from s to t with links of at most L.
  So offer a *crossing* wherever an edge joins the nodes of two owners.
- Otherwise some node x has an owner that is no core, and then s and t are both inside the ball
  of x: were the ball full by the farther of them, that owner would be a core. So offer
  *bypasses* between the members of each ball.

Every offer weighs at least its ends' mutual reachability, so Kruskal's method on them is exact.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from algorithms.arrays import Floats, Rows
from algorithms.graphs.adjacency import Adjacency, length_at
from algorithms.graphs.balls import Ball, empty_ball, search, searches_per_chunk
from algorithms.graphs.regions import nearest_sources
from algorithms.kernels.jit import inline, kernel
from algorithms.kernels.sorting import ascending
from algorithms.kernels.union_find import union
from algorithms.space import Nearest
from algorithms.workers import Workers


class Edges(NamedTuple):
    source: Rows
    target: Rows
    weight: Floats


def spanning_forest(
    graph: Adjacency, shortcuts: Adjacency, core: Floats, width: int, workers: Workers
) -> Edges:
    """The forest's edges, lightest first. Offers are sifted in batches, which bounds memory."""
    size = len(core)
    held, count = [_empty(0)], 0
    for offers in _offers(graph, shortcuts, core, width, workers):
        held.append(offers)
        count += len(offers.weight)
        if count > 6 * size + (1 << 20):
            held, count = [_kruskal(held, size)], 0
    return _kruskal(held, size)


def _offers(
    graph: Adjacency, shortcuts: Adjacency, core: Floats, width: int, workers: Workers
) -> Iterator[Edges]:
    owners = nearest_sources(graph, np.arange(len(core), dtype=np.int32), np.inf, workers)

    def crossings(span: tuple[int, int]) -> Edges:
        offers = _empty(graph.stop[span[1] - 1] - graph.start[span[0]])
        return _first(offers, _crossings(graph, owners, core, offers, *span))

    def bypasses(first: int) -> Edges:
        last = min(first + chunk, len(graph.start))
        offers, ball, front = _empty((last - first) * width), empty_ball(width), empty_ball(width)
        return _first(offers, _bypasses(shortcuts, owners, core, ball, front, offers, first, last))

    chunk = searches_per_chunk(width)
    spans, starts = graph.spans(), range(0, len(graph.start), chunk)
    for wave in range(0, len(spans), 8):
        yield from workers.map(crossings, spans[wave : wave + 8])
    for wave in range(0, len(starts), 8):
        yield from workers.map(bypasses, starts[wave : wave + 8])


def _empty(count: int) -> Edges:
    return Edges(np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count))


def _first(edges: Edges, count: int) -> Edges:
    return Edges(*(column[:count].copy() for column in edges))


def _kruskal(parts: list[Edges], size: int) -> Edges:
    offers = Edges(*map(np.concatenate, zip(*parts, strict=True)))
    forest, parent = _empty(size), np.arange(size, dtype=np.int32)
    return _first(forest, _join(offers, ascending(offers.weight), parent, forest))


@inline
def _add(edges: Edges, count: int, source: int, target: int, weight: float) -> int:
    edges.source[count], edges.target[count], edges.weight[count] = source, target, weight
    return count + 1


@kernel
def _join(offers: Edges, order: Rows, parent: Rows, forest: Edges) -> int:
    count = 0
    for offer in order:
        source, target = offers.source[offer], offers.target[offer]
        if union(parent, source, target):
            count = _add(forest, count, source, target, offers.weight[offer])
    return count


@kernel
def _crossings(
    graph: Adjacency, owners: Nearest, core: Floats, offers: Edges, first: int, last: int
) -> int:
    count = 0
    for node in range(first, last):
        owner = owners.row[node]
        if owner < 0 or core[owner] == np.inf:
            continue
        for entry in range(graph.start[node], graph.stop[node]):
            other = graph.neighbour[entry]
            rival = owners.row[other]
            if owner < rival:
                distance = owners.distance[node] + length_at(graph, entry) + owners.distance[other]
                count = _add(offers, count, owner, rival, max(distance, core[owner], core[rival]))
    return count


@kernel
def _bypasses(
    shortcuts: Adjacency,
    owners: Nearest,
    core: Floats,
    ball: Ball,
    front: Ball,
    offers: Edges,
    first: int,
    last: int,
) -> int:
    """Offer each member of a ball its lightest edge, through the centre, to a nearer member.

    At any level those edges lead every member that has a partner to the nearest core. Only
    members with a smaller core distance than all before them, the `front`, can be that end.
    """
    count = 0
    for node in range(first, last):
        owner = owners.row[node]
        if owner < 0 or not 2 * shortcuts.least < core[owner] < np.inf:
            continue
        level, leaders = core[owner], 0
        for member in range(search(shortcuts, len(core), node, level - shortcuts.least, ball)):
            row, distance = ball.row[member], ball.distance[member]
            if core[row] >= level:
                continue
            weight, partner = level, -1
            for leader in range(leaders):
                through = max(distance + front.distance[leader], core[front.row[leader]])
                if through < weight:
                    weight, partner = through, front.row[leader]
            if partner >= 0:
                count = _add(offers, count, partner, row, max(weight, core[row]))
            if not leaders or core[row] < core[front.row[leaders - 1]]:
                front.row[leaders], front.distance[leaders] = row, distance
                leaders += 1
    return count
