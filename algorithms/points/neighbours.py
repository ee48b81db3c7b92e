"""The nearest points to each query, and the rdist within which it has minPts."""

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
from densigraph.algorithms.kernels.weights import weight_of
from densigraph.algorithms.points.index import Index, Points
from densigraph.algorithms.points.packet import (
    Packet,
    Parts,
    Search,
    box_rdists,
    descend,
    has_children,
    lane_rows,
    load_run,
    packets_of,
    padded,
    rdists,
    scan,
    search,
)
from densigraph.algorithms.weights import MinPts
from densigraph.algorithms.workers import Workers

MOST_LISTED = 40
"""Past this rank, keeping a list costs more than sorting a pool does."""
_LEAST_POOL = 16
_NO_CORES = MinPts(0, None, 0)


class Neighbours(NamedTuple):
    """Lists of positions, nearest first. The axes are packet, place in the list, and lane."""

    position: Rows
    rdist: Floats
    """Of the last places. The first minPts, where that is a count, are left out: a link to one
    of them weighs at least `core` anyway."""
    core: Floats
    """For each query, the least rdist within which the index has minPts."""


def find_neighbours(
    index: Index, queries: Points, listed: int, workers: Workers, min_pts: MinPts = _NO_CORES
) -> Neighbours:
    """The `listed` nearest to each query. The index has that many, and `min_pts` by position."""
    packets = padded(len(queries.exact)) // LANES
    left_out = min(min_pts.least, listed) if min_pts.weights is None else 0
    found = Neighbours(
        position=np.empty((packets, listed, LANES), np.int32),
        rdist=np.empty((packets, listed - left_out, LANES)),
        core=np.empty(packets * LANES),
    )
    cost = 128 + min_pts.usual_count + listed * listed // 16
    kind = Search(_run, _written, (1 << 21) // cost)
    lightest = 1 if min_pts.weights is None else min_pts.weights.min()
    is_pooled = bool(listed * lightest < min_pts.least)  # a list may fall short of `min_pts`
    search(index, len(queries.exact), workers, kind, queries, found, min_pts, is_pooled)
    return found


def core_rdists(index: Index, min_pts: MinPts, workers: Workers) -> Floats:
    """For each position, the least rdist within which there is `min_pts`."""
    fits_list = min_pts.weights is None and min_pts.least <= MOST_LISTED
    near = find_neighbours(index, index.points, min_pts.least if fits_list else 1, workers, min_pts)
    return near.core[: len(index.tree.row)]


def _run(
    index: Index,
    packet: Packet,
    queries: Points,
    found: Neighbours,
    min_pts: MinPts,
    is_pooled: bool,
    start: int,
    stop: int,
) -> None:
    """By weight, no one knows how many points a query needs. So the pool grows on demand."""
    listed, is_weighted = found.position.shape[1], min_pts.weights is not None
    lists = lane_rows(listed), lane_rows(listed, np.int32)
    room = max(2 * min_pts.usual_count, _LEAST_POOL) if is_pooled else 0
    while start < stop:
        pool = lane_rows(room), lane_rows(room) if is_weighted else None
        start = _search(index, packet, queries, found, *lists, *pool, min_pts, start, stop)
        room *= 2


def _written(
    queries: Points, found: Neighbours, min_pts: MinPts, is_pooled: bool, start: int, stop: int
) -> Parts:
    packets = packets_of(start, stop)
    whole = slice(start, padded(stop))
    return [(found.position, packets), (found.rdist, packets), (found.core, whole)]


@inline
def _insert(best: Floats, positions: Rows, rdist: Lanes, position: int) -> None:
    """Put a point into each lane's sorted list, in the lanes where it belongs there."""
    before, carried = copies(0.0), copies(np.int32(position))
    for place in range(len(best)):
        old, old_position = load(best, place), load(positions, place)
        here = rdist < old
        store(best, place, lesser(old, greater(before, rdist)))
        store(positions, place, where(here, carried, old_position))
        before, carried = old, where(here, old_position, carried)


@kernel
def _sort(pool: Floats, pool_weight: Floats | None, count: int) -> None:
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
                        if pool_weight is not None:
                            _swap_lanes(pool_weight, low, low + step, other < one)
            step //= 2
        run *= 2


@inline
def _swap_lanes(rows: Floats, low: int, high: int, lanes: int) -> None:
    one, other = load(rows, low), load(rows, high)
    store(rows, low, where(lanes, other, one))
    store(rows, high, where(lanes, one, other))


@inline
def _cut_pool(
    pool: Floats, pool_weight: Floats | None, count: int, least: int
) -> tuple[Lanes, int]:
    """Each lane's rdist at which the pool reaches `least`, and how many rows are still needed.

    More points can only lower that rdist, so the rows past it will never matter.
    """
    _sort(pool, pool_weight, count)
    if pool_weight is None:
        return load(pool, least - 1), least
    core, total, kept = copies(0.0), copies(0.0), 0
    while kept < count and total < least:
        core = where(total < least, load(pool, kept), core)
        total = total + load(pool_weight, kept)
        kept += 1
    return where(total < least, np.inf, core), kept


@kernel
def _search(
    index: Index,
    packet: Packet,
    queries: Points,
    found: Neighbours,
    best: Floats,
    positions: Rows,
    pool: Floats,
    pool_weight: Floats | None,
    min_pts: MinPts,
    start: int,
    stop: int,
) -> int:
    """Answer queries until `stop`, or until the pool is too small; return where that was.

    A core distance that is not on the list is found in `pool`, which is cut back whenever it
    has doubled. A lane's bound is the farther of its list's end and its core distance so far.
    """
    listed, is_pooled, cut_at = len(best), len(pool) > 0, len(pool)
    for first in range(start, stop, LANES):
        bound = core = copies(np.inf)
        pooled = 0
        for place in range(listed):
            store(best, place, bound)
        height = load_run(index, packet, queries, first)
        while height:
            height -= 1
            node = packet.stack[height]
            lanes = box_rdists(index, packet, node) < bound
            if lanes and has_children(index, node):
                height = descend(index, packet, node, lanes, height)
            elif lanes:
                for hit in range(scan(index, packet, node, bound)):
                    other = packet.hit[hit]
                    rdist = rdists(index, packet, other)
                    if rdist < load(best, listed - 1):
                        _insert(best, positions, rdist, other)
                    if is_pooled and weight_of(min_pts.weights, other):
                        store(pool, pooled, rdist)
                        if pool_weight is not None:
                            store(pool_weight, pooled, copies(weight_of(min_pts.weights, other)))
                        pooled += (rdist < core) != 0
                        if pooled == cut_at:
                            core, pooled = _cut_pool(pool, pool_weight, pooled, min_pts.least)
                            cut_at = max(2 * pooled, _LEAST_POOL)
                            if cut_at > len(pool):
                                return first
                bound = load(best, listed - 1)
                if is_pooled:
                    bound = greater(bound, core)

        left_out = listed - found.rdist.shape[1]
        for place in range(listed):
            store(found.position[first // LANES], place, load(positions, place))
        for place in range(left_out, listed):
            store(found.rdist[first // LANES], place - left_out, load(best, place))
        if is_pooled:
            store(found.core, first, _cut_pool(pool, pool_weight, pooled, min_pts.least)[0])
        elif pool_weight is None:
            store(found.core, first, load(best, max(min_pts.least - 1, 0)))
        else:
            _cores_by_weight(best, positions, min_pts, found.core[first:])
    return stop


@inline
def _cores_by_weight(best: Floats, positions: Rows, min_pts: MinPts, core: Floats) -> None:
    """Each lane's rdist at which its list, which has enough, reaches the weight of `min_pts`."""
    for lane in range(LANES):
        total, place = 0.0, 0
        while total < min_pts.least:
            total += weight_of(min_pts.weights, positions[place, lane])
            place += 1
        core[lane] = best[place - 1, lane]
