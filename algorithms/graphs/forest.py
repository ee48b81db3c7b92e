"""The minimum spanning forest under mutual reachability, from a few offered edges a node.

Call a clustered node a core at level L if its core distance is at most L, and call a node's
nearest clustered node its owner. Take two cores s and t at most L apart, and look along a
shortest path between them.

- If every node's owner is a core, the owners form a chain from s to t with links of at most L.
  So offer a *crossing* wherever an edge joins the nodes of two owners.
- Otherwise some node x has an owner that is no core, and then s and t are both inside the ball
  of x. (Were that ball full short of either, all its members would be within L of the owner.)
  So offer *bypasses* between the members of each ball.

Every offer weighs at least its ends' mutual reachability, so Kruskal's method on them is exact.
"""

from collections.abc import Callable
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.graphs.adjacency import Adjacency, length_at
from densigraph.algorithms.graphs.balls import (
    LANES,
    Balls,
    begin,
    first_width,
    in_balls,
    search,
    searches_per_chunk,
)
from densigraph.algorithms.graphs.kruskal import Kruskal
from densigraph.algorithms.kernels.buckets import Edges, add_edge, empty_edges
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import prefetch
from densigraph.algorithms.weights import MinPts
from densigraph.algorithms.workers import Workers

_FEWEST_OFFERS, _MOST_OFFERS = 1 << 15, 1 << 16
"""In a chunk."""


class Owners(NamedTuple):
    """The core distance of each clustered node, and the owner of each via node."""

    core: Floats
    row: Rows
    distance: Floats


def spanning_forest(
    graph: Adjacency, shortcuts: Adjacency, core: Floats, min_pts: MinPts, workers: Workers
) -> Edges:
    """The forest's edges, lightest first. `shortcuts` is the graph in which balls are found."""
    size, node_count = len(core), len(graph.start)
    owners = Owners(core, np.empty(node_count, np.int32), np.empty(node_count))
    kruskal = Kruskal(size, len(graph.neighbour) // 2)
    chunk = offers_per_chunk(kruskal.room)
    workers.over(node_count - size, chunk, _find_owners, shortcuts, owners)

    def crossings(first: int, last: int) -> list[Edges]:
        offers = empty_edges(graph.stop[last - 1] - graph.start[first])
        return [offers.part(0, _crossings(graph, owners, offers, first, last)).copy()]

    def from_balls(balls: Balls, first: int, last: int) -> Edges:
        width = balls.row.shape[1]
        offers, front = empty_edges((last - first) * width), np.empty(width, np.int64)
        count = _bypass_clustered(shortcuts, core, balls, front, offers, first, last)
        return offers.part(0, count).copy()

    def bypasses(first: int, last: int) -> list[Edges]:
        if first < size:
            return in_balls(from_balls, min_pts, workers, first, last)
        offers, front = empty_edges((last - first) * via_width), np.empty(via_width, np.int64)
        return [offers.part(0, _bypass_via(shortcuts, owners, front, offers, first, last)).copy()]

    via_width = max(len(shortcuts.neighbour) // node_count, 1)
    ball_chunk = min(searches_per_chunk(size, min_pts), chunk // first_width(min_pts))
    spans = _spans(0, size, ball_chunk) + _spans(size, node_count, chunk // via_width)
    _offer(kruskal, crossings, graph.spans(chunk), workers.phase(workers.name, 0, 0.2))
    _offer(kruskal, bypasses, spans, workers.phase(workers.name, 0.2, 0.8))
    return kruskal.forest(workers.phase(workers.name, 0.8, 1))


def _spans(first: int, last: int, chunk: int) -> list[tuple[int, int]]:
    return list(pairwise([*range(first, last, max(chunk, 1)), last]))


def offers_per_chunk(room: int) -> int:
    """As many as leave chunks enough, since threads queue for the GIL between short chunks."""
    return min(max(room // 96, _FEWEST_OFFERS), _MOST_OFFERS)


def wave_chunks(room: int) -> int:
    """How many chunks are found at once: many for the threads, but few beside Kruskal's room."""
    return min(max(room // offers_per_chunk(room) // 2, 4), 96)


def _offer(
    kruskal: Kruskal,
    find: Callable[[int, int], list[Edges]],
    spans: list[tuple[int, int]],
    workers: Workers,
) -> None:
    """Find offers on every thread, a few spans at a time, and hand them over in order."""
    step = wave_chunks(kruskal.room)
    for first in range(0, len(spans), step):
        last = min(first + step, len(spans))
        wave = workers.phase(workers.name, first / len(spans), last / len(spans))
        kruskal.add(chain(*wave.map(lambda span: find(*span), spans[first:last])), wave)


@kernel
def _find_owners(shortcuts: Adjacency, owners: Owners, first: int, last: int) -> None:
    """A via node's first shortcut leads to its owner. An unused one leads to -1."""
    for via in range(len(owners.core) + first, len(owners.core) + last):
        nearest = shortcuts.start[via]
        owners.row[via], owners.distance[via] = (
            shortcuts.neighbour[nearest],
            shortcuts.length[nearest],
        )


@kernel
def _crossings(graph: Adjacency, owners: Owners, offers: Edges, first: int, last: int) -> int:
    count, core = 0, owners.core
    for node in range(first, last):
        owner, reached = _owner(owners, node)
        if owner < 0 or core[owner] == np.inf:
            continue
        for entry in range(graph.start[node], graph.stop[node]):
            rival, beyond = _owner(owners, graph.neighbour[entry])
            add_edge(offers, count, owner, rival, reached + length_at(graph, entry) + beyond)
            count += owner < rival
    for offer in range(count):
        ends = max(core[offers.source[offer]], core[offers.target[offer]])
        offers.weight[offer] = max(offers.weight[offer], ends)
    return count


@inline
def _owner(owners: Owners, node: int) -> tuple[int, float]:
    return (node, 0.0) if node < len(owners.core) else (owners.row[node], owners.distance[node])


@kernel
def _bypass_clustered(
    shortcuts: Adjacency,
    core: Floats,
    balls: Balls,
    front: Longs,
    offers: Edges,
    first: int,
    last: int,
) -> int:
    count = lanes = 0
    for node in range(first, last):
        radius = _radius(shortcuts, node, core[node])
        if radius > 0:
            lanes = begin(balls, lanes, node, radius)
        if lanes == LANES or node == last - 1:
            if not search(shortcuts, balls, lanes):
                break
            for lane in range(lanes):
                for member in range(balls.size[lane]):
                    prefetch(core, balls.row[lane, member])
            for lane in range(lanes):
                rows, distances = balls.row[lane, : balls.size[lane]], balls.distance[lane]
                count = _link(rows, distances, core, core[rows[0]], front, offers, count)
            lanes = 0
    return count


@kernel
def _bypass_via(
    shortcuts: Adjacency, owners: Owners, front: Longs, offers: Edges, first: int, last: int
) -> int:
    """A path with a clustered node inside is offered there, so shortcuts serve as the ball."""
    count, core = 0, owners.core
    for via in range(first, last):
        start, stop = shortcuts.start[via], shortcuts.stop[via]
        if stop - start > 1 and core[owners.row[via]] < np.inf:
            rows, distances = shortcuts.neighbour[start:stop], shortcuts.length[start:stop]
            count = _link(rows, distances, core, core[owners.row[via]], front, offers, count)
    return count


@inline
def _radius(shortcuts: Adjacency, node: int, level: float) -> float:
    """How far to look for the ends of a path under `level` that runs through a clustered node.

    Where no core lies inside a path, any clustered node inside may offer it. So leave it to the
    one nearest its middle, which is at most half of one of its own edges off.
    """
    start, stop = shortcuts.start[node], shortcuts.stop[node]
    if stop - start < 2 or level == np.inf:
        return 0.0
    room, longest = level - length_at(shortcuts, start), -np.inf
    for entry in range(start + 1, stop):
        if length_at(shortcuts, entry) >= room:
            break
        longest = length_at(shortcuts, entry)
    return min(room, (level + longest) / 2)


@kernel
def _link(
    rows: Rows,
    distances: Floats,
    core: Floats,
    level: float,
    front: Longs,
    offers: Edges,
    count: int,
) -> int:
    """Offer each member of a ball its lightest edge under `level` to a nearer member.

    At any level, those edges lead every member that has a partner to the nearest core. `front`
    stacks the members that may yet be a best partner: ever farther, with ever less core distance.
    """
    depth = 0
    for member in range(len(rows)):
        row, distance = rows[member], distances[member]
        if core[row] >= level:
            continue
        while depth > 1 and distance + distances[front[depth - 1]] >= core[rows[front[depth - 2]]]:
            depth -= 1
        if depth:
            partner = rows[front[depth - 1]]
            weight = max(distance + distances[front[depth - 1]], core[partner], core[row])
            add_edge(offers, count, partner, row, weight)
            count += weight < level
            if core[row] >= core[partner]:
                continue
        front[depth] = member
        depth += 1
    return count
