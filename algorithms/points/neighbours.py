"""The nearest points to each query, and the measure at a given rank."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.lanes import (
    LANES,
    Lanes,
    copies,
    greater,
    lesser,
    load,
    store,
    where,
)
from densigraph.algorithms.points.index import Index, Points
from densigraph.algorithms.points.packet import (
    Packet,
    Parts,
    Search,
    board_run,
    descend,
    gaps,
    lane_rows,
    measures,
    packets_of,
    padded,
    scan,
    search,
)
from densigraph.algorithms.workers import Workers

MOST_LISTED = 40
"""Past this rank, keeping a list costs more than sorting a pool does."""


class Neighbours(NamedTuple):
    """Lists of positions, nearest first. The axes are packet, place in the list, and lane."""

    position: Rows
    beyond: Floats
    """The measures of the places past the rank."""
    ranked: Floats
    """For each query, the measure of its `rank`-th nearest point, counting from 1."""


def find_neighbours(
    index: Index, queries: Points, listed: int, rank: int, workers: Workers
) -> Neighbours:
    """The `listed` nearest to each query. The index has at least `listed` and `rank` points."""
    packets = padded(len(queries.exact)) // LANES
    found = Neighbours(
        np.empty((packets, listed, LANES), np.int32),
        np.empty((packets, max(listed - rank, 0), LANES)),
        np.empty(packets * LANES),
    )

    kind = Search(_run, _written, (1 << 21) // (128 + rank + listed * listed // 16))
    search(index, len(queries.exact), workers, kind, queries, found, rank)
    return found


def core_measures(index: Index, min_samples: int, workers: Workers) -> Floats:
    """Each position's measure to its `min_samples`-th nearest other point."""
    rank = min_samples + 1
    near = find_neighbours(index, index.points, rank if rank <= MOST_LISTED else 1, rank, workers)
    return near.ranked[: len(index.tree.row)]


def _run(
    index: Index,
    packet: Packet,
    queries: Points,
    found: Neighbours,
    rank: int,
    start: int,
    stop: int,
) -> None:
    listed = found.position.shape[1]
    lists = lane_rows(listed), lane_rows(listed, np.int32)
    pool = lane_rows(2 * rank if rank > listed else 0)
    _search(index, packet, queries, found, *lists, pool, rank, start, stop)


def _written(queries: Points, found: Neighbours, rank: int, start: int, stop: int) -> Parts:
    packets = packets_of(start, stop)
    whole = slice(start, padded(stop))
    return [(found.position, packets), (found.beyond, packets), (found.ranked, whole)]


@inline
def _insert(best: Floats, positions: Rows, measure: Lanes, position: int) -> None:
    """Put a point into each lane's sorted list, in the lanes where it belongs there."""
    before, carried = copies(0.0), copies(np.int32(position))
    for place in range(len(best)):
        old, old_position = load(best, place), load(positions, place)
        here = measure < old
        store(best, place, lesser(old, greater(before, measure)))
        store(positions, place, where(here, carried, old_position))
        before, carried = old, where(here, old_position, carried)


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
    queries: Points,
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
        height = board_run(index, packet, queries, first)
        while height:
            height -= 1
            node = packet.stack[height]
            lanes = gaps(index, packet, node) < bound
            if lanes and node >= index.tree.leaf_count:
                height = descend(index, packet, node, lanes, height)
            elif lanes:
                for hit in range(scan(index, packet, node, bound)):
                    measure = measures(index, packet, packet.hit[hit])
                    if measure < load(best, listed - 1):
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
