"""A node's ball: its nearest nodes up to minPts, itself first, found by a search that stops early.

Every edge must lead to a clustered node (see `via`). Then no search reads more than a ball's
width of any node's edges, so a hub costs no more than another node.

By count, a ball's width is minPts. By weight it is not known beforehand, so searches that find
it too small are run again in wider balls.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Mask, Rows
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.graphs.adjacency import (
    Adjacency,
    length_at,
    prefetch_bounds,
    prefetch_edges,
)
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.weights import weight_of
from densigraph.algorithms.weights import MinPts
from densigraph.algorithms.workers import Outcome, Workers

LANES = 16
"""Searches advance side by side, so that one's wait for memory covers the others'."""
MOST_MEMBERS = 1 << 18
"""A ball is widened no further. Searches this wide from many nodes would take hours."""


class Balls(NamedTuple):
    """The state of the searches, a lane to each."""

    bound: Floats
    """Members are nearer than this."""
    size: Longs
    row: Rows
    """The first `size` are the members, nearest first."""
    distance: Floats
    seen: Longs
    """A hash set of the members, each marked with the origin so that it needs no clearing."""
    cursor: Longs
    """For each member, the first of its edges that may lead to a new one."""
    waiting: Longs
    queue: Rows
    reach: Floats
    """`queue` is a binary heap of the `waiting` members, by where their cursor's edge ends."""
    min_pts: MinPts
    lacking: Floats
    """With node weights, how much more the ball needs."""
    overflowed: Mask
    """One flag: whether a ball ran out of room while it still lacked weight."""


def first_width(min_pts: MinPts) -> int:
    """The width that all balls have by count, and that most need no more than by weight."""
    if min_pts.weights is None:
        return min_pts.least
    return min(2 * min_pts.usual_count + 2, len(min_pts.weights) + 1)


def in_balls(
    attempt: Callable[[Balls, int, int], Outcome],
    min_pts: MinPts,
    workers: Workers,
    first: int,
    last: int,
) -> list[Outcome]:
    """`attempt(balls, first, last)`, or if that overflows, the same on parts with wider balls."""
    outcomes, waiting = [], [(first, last, first_width(min_pts))]
    while waiting:
        first, last, width = waiting.pop()
        balls = _empty_balls(min_pts, width)
        outcome = attempt(balls, first, last)
        if not balls.overflowed[0]:
            outcomes.append(outcome)
            continue
        if width >= MOST_MEMBERS:
            raise InvalidInput(
                f"A node's {width:,} nearest nodes together weigh less than {min_pts.least:,}. "
                "Give a smaller minPts or minSamples, or leave out the nodes that weigh least."
            )
        workers.alone().checkpoint(0.0)
        step, wider = max((last - first + 3) // 4, LANES), min(4 * width, MOST_MEMBERS)
        waiting += [(at, min(at + step, last), wider) for at in reversed(range(first, last, step))]
    return outcomes


def _empty_balls(min_pts: MinPts, width: int) -> Balls:
    shape = LANES, width
    return Balls(
        bound=np.empty(LANES),
        size=np.empty(LANES, np.int64),
        row=np.empty(shape, np.int32),
        distance=np.empty(shape),
        seen=np.full((LANES, 4 << width.bit_length()), -1, np.int64),
        cursor=np.empty(shape, np.int64),
        waiting=np.empty(LANES, np.int64),
        queue=np.empty(shape, np.int32),
        reach=np.empty(shape),
        min_pts=min_pts,
        lacking=np.empty(LANES),
        overflowed=np.zeros(1, np.bool_),
    )


def searches_per_chunk(size: int, min_pts: MinPts) -> int:
    """How many of `size` searches take a moment, and leave chunks enough for many threads.

    Each may read a ball's width of edges from each member.
    """
    shared_out = min(max(size // 64, 1 << 11), 1 << 13)
    return max(LANES, min(shared_out, (1 << 25) // first_width(min_pts) ** 2))


def core_distances(graph: Adjacency, size: int, min_pts: MinPts, workers: Workers) -> Floats:
    """For each clustered node, the least radius that holds `min_pts`."""
    return _radii(graph, size, min_pts, np.inf, workers)


def cores_under(
    graph: Adjacency, size: int, min_pts: MinPts, bound: float, workers: Workers
) -> Mask:
    """Which clustered nodes have a core distance under `bound`."""
    return _radii(graph, size, min_pts, bound, workers) < bound


def _radii(graph: Adjacency, size: int, min_pts: MinPts, bound: float, workers: Workers) -> Floats:
    radius = np.zeros(size)

    def fill(balls: Balls, first: int, last: int) -> None:
        _fill_radii(graph, bound, balls, radius, first, last)
        if balls.overflowed[0]:  # or the next attempt would take an infinite cap as proved
            radius[first:last] = 0.0

    if first_width(min_pts) > 1:
        workers.over(size, searches_per_chunk(size, min_pts), in_balls, fill, min_pts, workers)
    return radius


@kernel
def _fill_radii(
    graph: Adjacency, bound: float, balls: Balls, radius: Floats, first: int, last: int
) -> None:
    """Core distances: exact with no bound, and otherwise just on the right side of it."""
    lanes = 0
    for node in range(first, last):
        start, degree = graph.start[node], graph.stop[node] - graph.start[node]
        # Enough edges of its own cap a node's radius, and only two in a row could lower that.
        cap = _radius_by_edges(graph, balls.min_pts.weights, balls.min_pts.least, node)
        decided = cap < bound < np.inf or radius[node] == np.inf
        radius[node] = cap
        if degree and not decided and length_at(graph, start) + graph.least < min(cap, bound):
            lanes = begin(balls, lanes, node, min(cap, bound))
        if lanes == LANES or node == last - 1:
            if not search(graph, balls, lanes):
                return
            for lane in range(lanes):
                if _has_min_pts(balls, lane):
                    radius[balls.row[lane, 0]] = balls.distance[lane, balls.size[lane] - 1]
                elif balls.bound[lane] == np.inf:  # a whole component, too small for any core
                    for member in range(balls.size[lane]):
                        radius[balls.row[lane, member]] = np.inf
            lanes = 0


@inline
def _radius_by_edges(graph: Adjacency, weights: Floats | None, least: int, node: int) -> float:
    """The radius at which a node and its neighbours alone make up `least`, or infinity."""
    start, stop = graph.start[node], graph.stop[node]
    if weights is None:
        last = start + least - 2
        return length_at(graph, last) if last < stop else np.inf
    total, radius = weights[node], 0.0
    for entry in range(start, stop):
        if total >= least:
            break
        total, radius = total + weights[graph.neighbour[entry]], length_at(graph, entry)
    return radius if total >= least else np.inf


@inline
def _has_min_pts(balls: Balls, lane: int) -> bool:
    if balls.min_pts.weights is None:
        return bool(balls.size[lane] == balls.row.shape[1])
    return bool(balls.lacking[lane] <= 0)


@inline
def _is_full(balls: Balls, lane: int) -> bool:
    return bool(balls.size[lane] == balls.row.shape[1]) or _has_min_pts(balls, lane)


@inline
def begin(balls: Balls, lanes: int, origin: int, bound: float) -> int:
    """Start a search in the next lane, and return how many are in use."""
    balls.size[lanes] = balls.waiting[lanes] = 0
    balls.row[lanes, 0], balls.bound[lanes] = origin, bound
    balls.lacking[lanes] = balls.min_pts.least
    _add(balls, lanes, origin, 0.0)
    return lanes + 1


@kernel
def search(graph: Adjacency, balls: Balls, lanes: int) -> bool:
    """Complete the ball in each lane. False if one has overflowed."""
    for member in range(balls.row.shape[1] - 1):
        active = False
        for lane in range(lanes):
            _prefetch_ahead(graph, balls, lanes, lane, member)
            if member < balls.size[lane] and not _is_full(balls, lane):
                active = True
                if len(graph.length):
                    _add_nearest(graph, balls, lane, member)
                else:
                    _add_neighbours(graph, balls, lane, member)
        if not active:
            break
    for lane in range(lanes):
        if _is_full(balls, lane) and not _has_min_pts(balls, lane):
            balls.overflowed[0] = True
    return not balls.overflowed[0]


@inline
def _prefetch_ahead(graph: Adjacency, balls: Balls, lanes: int, lane: int, member: int) -> None:
    """Fetch the edges that will be read half of the lanes later, while the others work."""
    lane += lanes >> 1
    if lane >= lanes:
        lane, member = lane - lanes, member + 1
    if member < balls.size[lane] < balls.row.shape[1]:
        prefetch_edges(graph, balls.row[lane, member])


@inline
def _add_neighbours(graph: Adjacency, balls: Balls, lane: int, member: int) -> None:
    """A step of breadth-first search."""
    node, distance = balls.row[lane, member], balls.distance[lane, member] + 1
    if distance < balls.bound[lane]:
        for entry in range(graph.start[node], graph.stop[node]):
            _add(balls, lane, graph.neighbour[entry], distance)
            prefetch_bounds(graph, graph.neighbour[entry])
            if _is_full(balls, lane):
                break


@inline
def _add_nearest(graph: Adjacency, balls: Balls, lane: int, newest: int) -> None:
    """A step of Dijkstra's search, with only each member's next edge in the queue."""
    balls.cursor[lane, newest] = graph.start[balls.row[lane, newest]]
    reach = _advance(graph, balls, lane, newest)
    if reach < np.inf:
        balls.waiting[lane] += 1
        _rise(balls, lane, balls.waiting[lane] - 1, newest, reach)
    while balls.waiting[lane] and balls.size[lane] == newest + 1:
        member = balls.queue[lane, 0]
        _add(balls, lane, graph.neighbour[balls.cursor[lane, member]], balls.reach[lane, 0])
        balls.cursor[lane, member] += 1
        reach = _advance(graph, balls, lane, member)
        if reach == np.inf:
            balls.waiting[lane] = last = balls.waiting[lane] - 1
            member, reach = balls.queue[lane, last], balls.reach[lane, last]
        _rise(balls, lane, _sink_first(balls, lane), member, reach)


@inline
def _advance(graph: Adjacency, balls: Balls, lane: int, member: int) -> float:
    """Move a cursor to the next edge that leaves the ball: where it ends, or infinity."""
    for entry in range(balls.cursor[lane, member], graph.stop[balls.row[lane, member]]):
        reach: float = balls.distance[lane, member] + graph.length[entry]
        if reach >= balls.bound[lane]:
            break
        if not _look_up(balls, lane, graph.neighbour[entry])[0]:
            balls.cursor[lane, member] = entry
            prefetch_bounds(graph, graph.neighbour[entry])
            return reach
    return np.inf


@inline
def _sink_first(balls: Balls, lane: int) -> int:
    """Drop the queue's first, and return the leaf that is left vacant."""
    place, last = 0, balls.waiting[lane] - 1
    while 2 * place < last:
        child = 2 * place + 1
        child += balls.reach[lane, min(child + 1, last)] < balls.reach[lane, child]
        balls.queue[lane, place] = balls.queue[lane, child]
        balls.reach[lane, place] = balls.reach[lane, child]
        place = child
    return place


@inline
def _rise(balls: Balls, lane: int, place: int, member: int, reach: float) -> None:
    while place and balls.reach[lane, (place - 1) >> 1] > reach:
        balls.queue[lane, place] = balls.queue[lane, (place - 1) >> 1]
        balls.reach[lane, place] = balls.reach[lane, (place - 1) >> 1]
        place = (place - 1) >> 1
    balls.queue[lane, place], balls.reach[lane, place] = member, reach


@inline
def _look_up(balls: Balls, lane: int, row: int) -> tuple[bool, int, int]:
    """Whether `row` is a member; its slot in `seen`; and its mark there."""
    origin, mask = balls.row[lane, 0], balls.seen.shape[1] - 1
    slot, mark = (row * 0x9E3779B1 >> 16) & mask, origin << 32 | row
    while balls.seen[lane, slot] != mark and balls.seen[lane, slot] >> 32 == origin:
        slot = (slot + 1) & mask
    return balls.seen[lane, slot] == mark, slot, mark


@inline
def _add(balls: Balls, lane: int, row: int, distance: float) -> None:
    """Make `row` the last member, unless it is one already."""
    known, slot, mark = _look_up(balls, lane, row)
    count = balls.size[lane]
    balls.seen[lane, slot] = mark
    balls.row[lane, count], balls.distance[lane, count] = row, distance
    balls.size[lane] += not known
    if balls.min_pts.weights is not None and not known:
        balls.lacking[lane] -= weight_of(balls.min_pts.weights, row)
