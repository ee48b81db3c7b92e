"""A node's ball: its few nearest clustered nodes, found by a search that stops early."""

from typing import NamedTuple

import numpy as np

from algorithms.arrays import Floats, Rows
from algorithms.graphs.adjacency import Adjacency, length_at
from algorithms.kernels.jit import inline, kernel
from algorithms.workers import Workers


class Ball(NamedTuple):
    """Room for a fixed number of distinct nodes, nearest first."""

    row: Rows
    distance: Floats


def empty_ball(width: int) -> Ball:
    return Ball(np.empty(width, np.int32), np.empty(width))


def searches_per_chunk(width: int) -> int:
    """A search walks up to `width` edges from each of `width` nodes."""
    return max(1, min(1 << 14, (1 << 23) // width**2))


def core_distances(
    graph: Adjacency, size: int, min_samples: int, bound: float, workers: Workers
) -> Floats:
    """Each clustered node's core distance where that is under `bound`, else infinity."""
    core = np.empty(size)

    def fill(first: int, last: int) -> None:
        _fill_cores(graph, bound, empty_ball(min_samples + 1), core, first, last)

    workers.over(size, searches_per_chunk(min_samples + 1), fill)
    return core


@inline
def admit(ball: Ball, count: int, row: int, distance: float) -> int:
    """Put `row` among the ball's `count` members unless it is there as near; the new count.

    A full ball loses its last member, which the caller has found to be farther.
    """
    place = count - 1
    while place >= 0 and ball.row[place] != row:
        place -= 1
    if place < 0:
        count = min(count + 1, len(ball.row))
        place = count - 1
    elif ball.distance[place] <= distance:
        return count
    while place and ball.distance[place - 1] > distance:
        ball.row[place], ball.distance[place] = ball.row[place - 1], ball.distance[place - 1]
        place -= 1
    ball.row[place], ball.distance[place] = row, distance
    return count


@kernel
def search(graph: Adjacency, size: int, origin: int, bound: float, ball: Ball) -> int:
    """Fill the ball with the nearest nodes under `bound` from `origin`, and count them.

    This is Dijkstra's search with the ball as its queue. Every edge must lead to a clustered
    node. Then a ball's width of edges from one node fills the ball, so a hub costs no more.
    """
    ball.row[0], ball.distance[0] = origin, 0.0
    count = settled = int(origin < size)
    node, reached, width = origin, 0.0, len(ball.row)
    while settled < width and reached + graph.least < bound:
        for entry in range(graph.start[node], graph.stop[node]):
            distance = reached + length_at(graph, entry)
            if distance >= bound:
                break
            count = admit(ball, count, graph.neighbour[entry], distance)
            if count == width:
                bound = ball.distance[width - 1]
        if settled == count:
            break
        node, reached = ball.row[settled], ball.distance[settled]
        settled += 1
    return count


@kernel
def _fill_cores(
    graph: Adjacency, bound: float, ball: Ball, core: Floats, first: int, last: int
) -> None:
    for node in range(first, last):
        count = search(graph, len(core), node, bound, ball)
        core[node] = ball.distance[count - 1] if count == len(ball.row) else np.inf
