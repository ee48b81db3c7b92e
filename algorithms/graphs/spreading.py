"""Each node's few nearest sources, found by passing them on from neighbour to neighbour.

A node lists its nearest by (distance, row). An entry is *fresh* until its neighbours have been
offered it, and the lists are final once none is. The order of the offers does not matter, so
the quickest way is used:

- While many are fresh, in *sweeps* on every thread. In each, a node takes what its neighbours
  offer, and then makes its own first fresh entry ready for the next.
- Then by Dijkstra's search, whose cost depends on neither the hops nor the lengths of paths.
"""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Mask, Rows
from densigraph.algorithms.graphs.adjacency import (
    CHUNK,
    Adjacency,
    first_entries,
    length_at,
    prefetch_edges,
)
from densigraph.algorithms.graphs.heap import Heap, empty_heap, is_due, pop_batch, push
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.lanes import LANES, first_lane, load
from densigraph.algorithms.kernels.prefetch import AHEAD, prefetch
from densigraph.algorithms.workers import Workers

SWEEP_GAIN = 128
"""A sweep looks at this many edges in the time that Dijkstra's search offers along one."""
SWEEP_START = 1 << 15
"""Starting a sweep takes as long as looking at this many edges."""
_MOST_OFFERS = 6
"""For each edge and each place in a list. Past that, sweeps are mostly correcting each other."""
_SENT = 0.8
"""The share of the ready offers that a sweep sends, as judged by a sample of `_SAMPLE` nodes."""
_SAMPLE = 1 << 13
_TRIALS = 4
"""For each place in a list, the sweeps with few offers that may be spent while the offers grow."""


class Lists(NamedTuple):
    """Node x has the `width` entries from `x * width`. Unused ones are -1, at infinity.

    Lists are read `LANES` entries at a time, so that many more lie beyond the arrays' ends.
    Lanes past a node's own list, which another thread may be writing, are discarded.
    """

    row: Rows
    """While an entry is fresh, this is the complement (`~`) of its row."""
    distance: Floats
    width: int
    limit: float
    """No entry is farther."""


class _Offers(NamedTuple):
    made: Mask
    """Which nodes have a fresh entry."""
    entry: Floats
    """For each of those, the distance and the row of its first, side by side."""


def nearest_lists(
    graph: Adjacency, is_source: Mask, relays: Mask, width: int, limit: float, workers: Workers
) -> Lists:
    """The nearest sources of each node that `relays`, by paths across such nodes.

    Every other node must be a source, and lists only itself.
    """
    count, entries = len(graph.start), len(graph.neighbour)
    room = count * width + LANES
    lists = Lists(np.empty(room, np.int32), np.empty(room), width, limit)
    ready, due = (_Offers(np.empty(count, np.bool_), np.empty((count, 2))) for _ in range(2))
    spans = list_spans(graph, width)

    def sweep(span: tuple[int, int]) -> int:
        first, last = span
        room = graph.stop[last - 1] - graph.start[first] + 1
        incoming = _Incoming(
            np.empty(room, np.int64), np.empty(room, np.int32), np.empty(last - first, np.int32)
        )
        return _sweep(graph, relays, lists, due, ready, incoming, first, last)

    waiting = sum(
        workers.map(lambda span: _adopt(graph, is_source, relays, lists, ready, *span), spans)
    )
    allowed, earlier = _MOST_OFFERS * width * entries, 0
    trials = _TRIALS * width if entries > SWEEP_START else 0
    while allowed > 0:
        if SWEEP_GAIN * waiting <= entries + SWEEP_START:
            if waiting <= earlier or not trials:
                break
            trials -= 1
        allowed -= waiting
        horizon = _horizon(ready) if len(graph.length) else np.inf
        workers.over(count, CHUNK // 8, _send, ready, horizon, due)
        earlier, waiting = waiting, sum(workers.map(sweep, spans))
    if waiting:
        fresh = np.flatnonzero(ready.made)
        del ready, due
        heap = empty_heap(count)
        _queue_all(lists, heap, fresh)
        while _pass_on(graph, relays, lists, heap):
            workers.checkpoint(0.0)
    return lists._replace(row=lists.row[:-LANES], distance=lists.distance[:-LANES])


def _horizon(ready: _Offers) -> float:
    """The farthest offer to send. Those beyond it wait, as nearer ones may yet replace them."""
    sample = slice(None, None, len(ready.made) // _SAMPLE + 1)
    distances = np.sort(ready.entry[sample, 0][ready.made[sample]])
    return float(distances[int(len(distances) * _SENT)]) if len(distances) else np.inf


def list_spans(graph: Adjacency, width: int) -> list[tuple[int, int]]:
    """Ranges of nodes whose lists take a moment to fill from those of their neighbours."""
    return graph.spans(max(CHUNK * 96 // (16 + width) ** 2, 1))


@inline
def prefetch_list(lists: Lists, node: int) -> None:
    start = node * lists.width
    for entry in (start, start + LANES - 1):
        prefetch(lists.row, entry)
        prefetch(lists.distance, entry)
    prefetch(lists.distance, start + LANES // 2)


@inline
def has_room(lists: Lists, node: int, row: int, distance: float) -> bool:
    """Whether a row at this distance would be among the node's nearest."""
    return bool(
        _precedes(lists, row, distance, (node + 1) * lists.width - 1) & (distance <= lists.limit)
    )


@inline
def admit(lists: Lists, node: int, row: int, distance: float, stored: int) -> bool:
    """Insert a row that has room, written as `stored`. False if it is there and no farther."""
    start = node * lists.width
    place = start + lists.width - 1
    for at in range(start, start + lists.width, LANES):
        rows = load(lists.row, at)
        same_or_unused = (rows == row) | (rows == ~row) | (load(lists.distance, at) == np.inf)
        place = min(place, at + first_lane(same_or_unused) if same_or_unused else place)
    if not _precedes(lists, row, distance, place):
        return False
    while place > start and _precedes(lists, row, distance, place - 1):
        lists.row[place], lists.distance[place] = lists.row[place - 1], lists.distance[place - 1]
        place -= 1
    lists.row[place], lists.distance[place] = stored, distance
    return True


@inline
def _row_at(lists: Lists, entry: int) -> int:
    return int(lists.row[entry] ^ (lists.row[entry] >> 31))


@inline
def _precedes(lists: Lists, row: int, distance: float, entry: int) -> bool:
    listed = lists.distance[entry]
    return bool((distance < listed) | ((distance == listed) & (row < _row_at(lists, entry))))


@inline
def _first_fresh(lists: Lists, node: int) -> int:
    """The entry, or -1."""
    stop = (node + 1) * lists.width
    for at in range(node * lists.width, stop, LANES):
        negative = load(lists.row, at) < 0
        if negative:
            entry = at + first_lane(negative)
            return entry if entry < stop and lists.distance[entry] < np.inf else -1
    return -1


@inline
def _offer(lists: Lists, offers: _Offers, node: int, shortest: float) -> None:
    """Make the first fresh entry ready, if it is within the limit beyond the `shortest` edge."""
    entry, offers.made[node] = _first_fresh(lists, node), False
    if entry < 0:
        return
    if shortest < np.inf and lists.distance[entry] + shortest <= lists.limit:
        offers.made[node] = True
        offers.entry[node, 0], offers.entry[node, 1] = lists.distance[entry], ~lists.row[entry]
        return
    while entry < (node + 1) * lists.width and lists.distance[entry] < np.inf:
        lists.row[entry] = _row_at(lists, entry)
        entry += 1


@inline
def _waiting(graph: Adjacency, ready: _Offers, first: int, last: int) -> int:
    """The edges of the nodes that have an offer ready."""
    count = 0
    for node in range(first, last):
        count += ready.made[node] * (graph.stop[node] - graph.start[node])
    return count


@kernel
def _adopt(
    graph: Adjacency,
    is_source: Mask,
    relays: Mask,
    lists: Lists,
    offers: _Offers,
    first: int,
    last: int,
) -> int:
    """List the sources among each node's neighbours. Returns `_waiting`."""
    entries = slice(first * lists.width, last * lists.width)
    lists.row[entries], lists.distance[entries], offers.made[first:last] = -1, np.inf, False
    for node in range(first, last):
        if is_source[node]:
            lists.row[node * lists.width], lists.distance[node * lists.width] = node, 0.0
        if not relays[node]:
            continue
        shortest = np.inf
        for entry in range(graph.start[node], graph.stop[node]):
            other, length = graph.neighbour[entry], length_at(graph, entry)
            if length > lists.limit:
                break
            shortest = min(shortest, length if relays[other] else np.inf)
            if is_source[other] & has_room(lists, node, other, length):
                admit(lists, node, other, length, ~other)
        _offer(lists, offers, node, shortest)
    return _waiting(graph, offers, first, last)


@kernel
def _send(ready: _Offers, horizon: float, due: _Offers, first: int, last: int) -> None:
    for node in range(first, last):
        due.made[node] = ready.made[node] & (ready.entry[node, 0] <= horizon)
        due.entry[node, 0], due.entry[node, 1] = ready.entry[node, 0], ready.entry[node, 1]


class _Incoming(NamedTuple):
    """The offers that come to a range of nodes in one sweep."""

    entry: Longs
    """The entries of the graph along which an offer comes."""
    before: Rows
    """For each entry of the range, how many of those precede it."""
    node: Rows
    """The nodes that have something to do."""


@kernel
def _sweep(
    graph: Adjacency,
    relays: Mask,
    lists: Lists,
    due: _Offers,
    ready: _Offers,
    incoming: _Incoming,
    first: int,
    last: int,
) -> int:
    """Take the offers that are `due`, and make the next `ready`. Returns `_waiting`."""
    base, count, busy = graph.start[first], 0, 0
    incoming.before[0] = 0
    for entry in range(base, graph.stop[last - 1]):
        incoming.entry[count] = entry
        count += due.made[graph.neighbour[entry]]
        incoming.before[entry + 1 - base] = count
    for node in range(first, last):
        has_offer = (
            incoming.before[graph.start[node] - base] < incoming.before[graph.stop[node] - base]
        )
        incoming.node[busy] = node
        busy += (has_offer & relays[node]) | due.made[node]
    for turn in range(busy):
        node, soon = incoming.node[turn], incoming.node[min(turn + AHEAD // 2, busy - 1)]
        prefetch_list(lists, soon)
        prefetch_edges(graph, soon)
        prefetch(ready.entry, 2 * soon)
        if due.made[node]:
            lists.row[_first_fresh(lists, node)] ^= -1
        start, stop = graph.start[node], graph.stop[node]
        for offer in range(incoming.before[start - base], incoming.before[stop - base]):
            prefetch(due.entry, 2 * graph.neighbour[incoming.entry[min(offer + AHEAD, count - 1)]])
            entry = incoming.entry[offer]
            other = graph.neighbour[entry]
            distance = due.entry[other, 0] + length_at(graph, entry)
            row = int(due.entry[other, 1])
            if has_room(lists, node, row, distance):
                admit(lists, node, row, distance, ~row)
        _offer(lists, ready, node, length_at(graph, start))
    return _waiting(graph, ready, first, last)


@kernel
def _queue_all(lists: Lists, heap: Heap, nodes: Longs) -> None:
    for node in nodes:
        _queue(lists, heap, node)


@inline
def _queue(lists: Lists, heap: Heap, node: int) -> None:
    entry = _first_fresh(lists, node)
    if entry >= 0:
        push(heap, node, lists.distance[entry], ~lists.row[entry])


@kernel
def _pass_on(graph: Adjacency, relays: Mask, lists: Lists, heap: Heap) -> bool:
    """Dijkstra's search, for a moment. True if there is more to do."""
    work = 0
    while heap.size[0] and work < CHUNK * 64:
        batch = heap.batch[: pop_batch(heap, graph)]
        for node in batch:
            prefetch_list(lists, node)
            for entry in first_entries(graph, node):
                prefetch_list(lists, graph.neighbour[entry])
        for node in batch:
            work += 64
            fresh = _first_fresh(lists, node)
            if is_due(heap, node, lists.distance[fresh], ~lists.row[fresh]):
                work += _pass_from(graph, relays, lists, heap, node, fresh)
    return bool(heap.size[0])


@inline
def _pass_from(
    graph: Adjacency, relays: Mask, lists: Lists, heap: Heap, node: int, fresh: int
) -> int:
    """Pass on a node's entries from `fresh`, or from a hub a moment's worth; about the work done.

    Only the first is sure to be final, but entries that travel together save turns.
    """
    degree, end = graph.stop[node] - graph.start[node], fresh
    most = min((node + 1) * lists.width, fresh + 1 + CHUNK // lists.width // degree)
    while end < most and lists.row[end] < 0 and lists.distance[end] < np.inf:
        lists.row[end] ^= -1
        end += 1
    _queue(lists, heap, node)
    for entry in range(graph.start[node], graph.stop[node]):
        other, length, changed = graph.neighbour[entry], length_at(graph, entry), False
        for passed in range(fresh, end):
            row, distance = lists.row[passed], lists.distance[passed] + length
            if not (has_room(lists, other, row, distance) and relays[other]):
                break
            changed |= admit(lists, other, row, distance, ~row)
        if changed:
            _queue(lists, heap, other)
    return int(degree * (end - fresh) * (16 + lists.width))
