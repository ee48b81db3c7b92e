"""The nearest points to each query, and the measure at a given rank."""

from typing import NamedTuple

import numpy as np

from algorithms.arrays import Floats, Rows
from algorithms.kernels.jit import inline, kernel
from algorithms.points.index import Index
from algorithms.points.lanes import LANES, Lanes, copies, greater, lesser, load, store, where
from algorithms.points.packet import (
    Packet,
    board_run,
    descend,
    gaps,
    lane_rows,
    measures,
    padded,
    scan,
    search,
)
from algorithms.workers import Workers


class Neighbours(NamedTuple):
    """Lists of positions, nearest first. The axes are packet, place in the list, and lane."""

    position: Rows
    beyond: Floats
    """The measures of the places past the rank."""
    ranked: Floats
    """For each query, the measure of its `rank`-th nearest point, counting from 1."""


def find_neighbours(
    index: Index, points: Floats, guide: Floats, listed: int, rank: int, workers: Workers
) -> Neighbours:
    """The `listed` nearest to each query. The index has at least `listed` and `rank` points."""
    packets = padded(len(points)) // LANES
    found = Neighbours(
        np.empty((packets, listed, LANES), np.int32),
        np.empty((packets, max(listed - rank, 0), LANES)),
        np.empty(packets * LANES),
    )

    def run(index: Index, packet: Packet, start: int, stop: int) -> None:
        lists = lane_rows(listed), lane_rows(listed, np.int32)
        pool = lane_rows(2 * rank if rank > listed else 0)
        _search(index, packet, points, guide, found, *lists, pool, rank, start, stop)

    search(index, len(points), workers, run)
    return found


@inline
def _insert(best: Floats, positions: Rows, measure: Lanes, position: int) -> None:
    """Put a point into each lane's sorted list, from the far end, where it belongs there."""
    place = len(best) - 1
    old, old_position = load(best, place), load(positions, place)
    here = measure < old
    while place and here:
        before, before_position = load(best, place - 1), load(positions, place - 1)
        earlier = measure < before
        store(best, place, lesser(old, greater(before, measure)))
        store(
            positions, place, where(earlier, before_position, where(here, position, old_position))
        )
        old, old_position, here, place = before, before_position, earlier, place - 1
    store(best, place, lesser(old, measure))
    store(positions, place, where(here, position, old_position))


@kernel
def _sort(pool: Floats, count: int) -> None:
    """Sort each lane of the first `count` rows, by Batcher's odd-even merging network."""
    run = 1
    while run < count:
        step = run
        while step:
            for block in range(step % run, count - step, 2 * step):
                if (block ^ (block + step)) < 2 * run:
                    for low in range(block, min(block + step, count - step)):
                        one, other = load(pool, low), load(pool, low + step)
                        store(pool, low, lesser(one, other))
                        store(pool, low + step, greater(one, other))
            step //= 2
        run *= 2


@kernel
def _search(
    index: Index,
    packet: Packet,
    points: Floats,
    guide: Floats,
    found: Neighbours,
    best: Floats,
    positions: Rows,
    pool: Floats,
    rank: int,
    start: int,
    stop: int,
) -> None:
    """A rank past the list is found in `pool`, which is cut back to `rank` whenever it fills."""
    listed = len(best)
    for first in range(start, stop, LANES):
        bound, pooled = copies(np.inf), 0
        for place in range(listed):
            store(best, place, bound)
        height = board_run(index, packet, points, guide, first)
        while height:
            height -= 1
            node = packet.stack[height]
            lanes = gaps(index, packet, node) < bound
            if lanes and node >= index.tree.leaf_count:
                height = descend(index, packet, node, lanes, height)
            elif lanes:
                for hit in range(scan(index, packet, node, bound)):
                    measure = measures(index, packet, packet.hit[hit])
                    _insert(best, positions, measure, packet.hit[hit])
                    if rank > listed:
                        store(pool, pooled, measure)
                        pooled += (measure < bound) != 0
                        if pooled == len(pool):
                            _sort(pool, pooled)
                            bound, pooled = load(pool, rank - 1), rank
                if rank <= listed:
                    bound = load(best, listed - 1)

        for place in range(listed):
            store(found.position[first // LANES], place, load(positions, place))
        for place in range(rank, listed):
            store(found.beyond[first // LANES], place - rank, load(best, place))
        _sort(pool, pooled)
        store(found.ranked, first, load(pool if rank > listed else best, max(rank - 1, 0)))
