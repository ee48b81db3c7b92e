"""The nearest points to each query, and the rdist within which it has minPts."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Rows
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
from densigraph.algorithms.points.addresses import NO_ADDRESS, address_of, call_at
from densigraph.algorithms.points.index import MAX_LEAF, Index, Points
from densigraph.algorithms.points.packet import (
    Packet,
    Parts,
    Search,
    box_rdists,
    descend,
    first_leaf,
    has_children,
    lane_rows,
    load_run,
    next_node,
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
POSITION, LANE_BITS = range(2)
"""The columns of `Neighbours.entries`."""
_LEAST_POOL = 16
_NO_CORES = MinPts(0, None, 0)


class Neighbours(NamedTuple):
    """The nearest points to each query. Queries share most of theirs, so a packet has one list."""

    entries: Rows
    """The lists, each in no order. The columns are `POSITION` and `LANE_BITS`: a bit for each query
    that lists the point, among the low `LANES` if it is within that one's `core`, else the high."""
    span: Longs
    """For each packet, its first entry and the one after its last."""
    reach: Floats
    """For each query, an rdist that no point off the list is under."""
    core: Floats
    """For each query, the least rdist within which the index has minPts."""


class _Log(NamedTuple):
    """The points that have been among the nearest to some query of a packet."""

    position: Rows
    lanes: Rows
    rdist: Floats


def find_neighbours(
    index: Index,
    queries: Points,
    listed: int,
    room: int,
    workers: Workers,
    min_pts: MinPts = _NO_CORES,
) -> Neighbours:
    """The `listed` nearest to each query. The index has that many, and `min_pts` by position.

    The packets of a chunk share `room` entries for each. One that finds too few left has an empty
    list and a reach of 0. With `LANES` times `listed`, none does.
    """
    packets = padded(len(queries.exact)) // LANES
    found = Neighbours(
        entries=np.empty((packets * room, 2), np.int32),
        span=np.empty((packets, 2), np.int64),
        reach=np.empty(packets * LANES),
        core=np.empty(packets * LANES),
    )
    cost = 128 + min_pts.usual_count + listed * listed // 16
    kind = Search(_run, _written, (1 << 21) // cost)
    lightest = 1 if min_pts.weights is None else min_pts.weights.min()
    is_pooled = bool(listed * lightest < min_pts.least)  # a list may fall short of `min_pts`
    search(index, len(queries.exact), workers, kind, queries, found, listed, min_pts, is_pooled)
    return found


def core_rdists(index: Index, min_pts: MinPts, workers: Workers) -> Floats:
    """For each position, the least rdist within which there is `min_pts`."""
    fits_list = min_pts.weights is None and min_pts.least <= MOST_LISTED
    listed = min_pts.least if fits_list else 1
    near = find_neighbours(index, index.points, listed, 0, workers, min_pts)
    return near.core[: len(index.tree.row)]


def _run(
    index: Index,
    packet: Packet,
    queries: Points,
    found: Neighbours,
    listed: int,
    min_pts: MinPts,
    is_pooled: bool,
    start: int,
    stop: int,
) -> None:
    """By weight, no one knows how many points a query needs. So the pool grows on demand."""
    best, logged = lane_rows(listed), 2 * listed * LANES + MAX_LEAF
    log = _Log(np.empty(logged, np.int32), np.empty(logged, np.int32), lane_rows(logged))
    found.span[start // LANES] = _entries_of(found, start, stop).start
    is_weighted = min_pts.weights is not None
    room = max(2 * min_pts.usual_count, _LEAST_POOL) if is_pooled else 0
    while start < stop:
        pool = lane_rows(room), lane_rows(room) if is_weighted else None
        sort = address_of(_sort, *pool, 0) if is_pooled else NO_ADDRESS
        start = _search(index, packet, queries, found, best, log, sort, *pool, min_pts, start, stop)
        room *= 2


def _entries_of(found: Neighbours, start: int, stop: int) -> slice:
    """The entries that a chunk of queries may fill."""
    room, packets = len(found.entries) // len(found.span), packets_of(start, stop)
    return slice(packets.start * room, packets.stop * room)


def _written(
    queries: Points,
    found: Neighbours,
    listed: int,
    min_pts: MinPts,
    is_pooled: bool,
    start: int,
    stop: int,
) -> Parts:
    whole = slice(start, padded(stop))
    parts = _entries_of(found, start, stop), packets_of(start, stop), whole, whole
    return list(zip(found, parts, strict=True))


@inline
def _insert(best: Floats, rdist: Lanes) -> None:
    """Put an rdist into each lane's sorted list, in the lanes where it belongs there."""
    before = copies(0.0)
    for place in range(len(best)):
        old = load(best, place)
        store(best, place, lesser(old, greater(before, rdist)))
        before = old


@inline
def _cut_log(log: _Log, count: int, best: Floats) -> int:
    """Keep the points whose rdists are in `best`, and count them: at most its size."""
    last, ties, kept = load(best, len(best) - 1), copies(0.0), 0
    for place in range(len(best)):
        ties = where(load(best, place) == last, ties + 1, ties)
    for entry in range(count):
        rdist = load(log.rdist, entry)
        store(log.rdist, kept, rdist)
        log.position[np.uint32(kept)] = log.position[entry]
        is_tie = rdist == last
        lanes = copies(0.0) < where(is_tie, ties, last - rdist)
        log.lanes[np.uint32(kept)] = lanes
        kept += lanes != 0
        ties = where(is_tie, ties - 1, ties)
    return kept


@kernel
def _sort(pool: Floats, pool_weight: Floats | None, count: int) -> int:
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
    return count


@inline
def _swap_lanes(rows: Floats, low: int, high: int, lanes: int) -> None:
    one, other = load(rows, low), load(rows, high)
    store(rows, low, where(lanes, other, one))
    store(rows, high, where(lanes, one, other))


@inline
def _cut_pool(
    sort: int, pool: Floats, pool_weight: Floats | None, count: int, least: int
) -> tuple[Lanes, int]:
    """Each lane's rdist at which the pool reaches `least`, and how many rows are still needed.

    More points can only lower that rdist, so the rows past it will never matter. `sort` is
    the address of `_sort`.
    """
    call_at(sort, pool, pool_weight, count)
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
    log: _Log,
    sort: int,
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
    entry_limit = len(found.entries) // len(found.span) * ((stop - 1) // LANES + 1)
    for first in range(start, stop, LANES):
        bound = core = copies(np.inf)
        pooled = logged = 0
        for place in range(listed):
            store(best, place, bound)
        node, height = first_leaf(index, packet, load_run(index, packet, queries, first)), 0
        while node >= 0:
            lanes = box_rdists(index, packet, node) < bound
            if lanes and has_children(index, node):
                height = descend(index, packet, node, lanes, height)
            elif lanes:
                for hit in range(scan(index, packet, node, bound)):
                    other = packet.hits.position[hit]
                    rdist = rdists(index, packet, other)
                    if not is_pooled or rdist < load(best, listed - 1):
                        _insert(best, rdist)
                        store(log.rdist, logged, rdist)
                        log.position[np.uint32(logged)] = other
                        logged += 1
                    if is_pooled and weight_of(min_pts.weights, other):
                        store(pool, pooled, rdist)
                        if pool_weight is not None:
                            store(pool_weight, pooled, copies(weight_of(min_pts.weights, other)))
                        pooled += (rdist < core) != 0
                        if pooled == cut_at:
                            core, pooled = _cut_pool(sort, pool, pool_weight, pooled, min_pts.least)
                            cut_at = max(2 * pooled, _LEAST_POOL)
                            if cut_at > len(pool):
                                return first
                bound = load(best, listed - 1)
                if is_pooled:
                    bound = greater(bound, core)
            node, height = next_node(index, packet, height, bound)
            if node < 0 or logged > len(log.position) - MAX_LEAF:
                logged = _cut_log(log, logged, best)

        if is_pooled:
            core = _cut_pool(sort, pool, pool_weight, pooled, min_pts.least)[0]
        elif pool_weight is None:
            core = load(best, max(min_pts.least - 1, 0))
        else:
            core = _cores_by_weight(best, log, logged, min_pts)
        store(found.core, first, core)

        begin, reach = found.span[first // LANES, 0], load(best, listed - 1)
        if begin + logged > entry_limit:
            logged, reach = 0, copies(0.0)
        entries = found.entries[begin:]
        for entry in range(logged):
            within = load(log.rdist, entry) <= core
            entries[entry, POSITION] = log.position[entry]
            entries[entry, LANE_BITS] = within | (log.lanes[entry] & ~within) << LANES
        store(found.reach, first, reach)
        found.span[first // LANES, 1] = begin + logged
        if first + LANES < stop:
            found.span[first // LANES + 1, 0] = begin + logged
    return stop


@inline
def _cores_by_weight(best: Floats, log: _Log, count: int, min_pts: MinPts) -> Lanes:
    """Each lane's rdist at which its list, which has enough, reaches the weight of `min_pts`.

    It is found by bisection over the places in `best`.
    """
    core, too_few, step = load(best, len(best) - 1), copies(0.0), 1
    while 2 * step < len(best):
        step *= 2
    while step:
        tried, total = core, copies(0.0)
        for place in range(step - 1, len(best), 2 * step):
            tried = where(too_few == place + 1 - step, load(best, place), tried)
        for entry in range(count):
            more = total + weight_of(min_pts.weights, log.position[entry])
            total = where(load(log.rdist, entry) <= tried, more, total)
        is_short = total < min_pts.least
        core, too_few = where(is_short, core, tried), where(is_short, too_few + step, too_few)
        step //= 2
    return core
