"""Shortcuts past the nodes that paths may cross but that are not counted.

A search for a ball could wander among such nodes for as long as the graph is large. So each
node gets edges straight to the nearest clustered nodes that it reaches across them alone.
"""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.graphs.adjacency import (
    CHUNK,
    Adjacency,
    first_entries,
    length_at,
    neighbour_ahead,
)
from densigraph.algorithms.graphs.balls import first_width
from densigraph.algorithms.graphs.heap import Heap, empty_heap, is_due, pop_batch, push
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import prefetch
from densigraph.algorithms.weights import MinPts
from densigraph.algorithms.workers import Workers

SHORTCUT_BYTES = 12


class Table(NamedTuple):
    """Shortcuts in the making: up to `width` for each node, all under `bound`."""

    shortcuts: Adjacency
    size: int
    width: int
    bound: float


def shortcut_graph(
    graph: Adjacency, size: int, min_pts: MinPts, bound: float, most_bytes: int, workers: Workers
) -> Adjacency:
    """A graph with the same balls under `bound`, whose edges end at clustered nodes.

    A node's shortcuts may stop once they make up minPts, as no ball then reaches past them. By
    weight, the table is widened until all do. Past `most_bytes`, it raises `InvalidInput`.
    """
    if size == len(graph.start):
        return graph
    width = first_width(min_pts)
    while SHORTCUT_BYTES * width * len(graph.start) <= most_bytes:
        shortcuts = _shortcuts(graph, size, width, bound, workers)
        if min_pts.weights is None or _hold_enough(
            shortcuts, width, min_pts.weights, min_pts.least
        ):
            return shortcuts
        del shortcuts
        width = min(2 * width, size + 1)
    raise InvalidInput(
        f"Lists of the {width:,} nearest nodes across via nodes do not fit in memory. Give a "
        "smaller minPts or minSamples, or leave out the nodes that weigh least."
    )


@kernel
def _hold_enough(shortcuts: Adjacency, width: int, weights: Floats, least: int) -> bool:
    """Whether each list that was cut short weighs `least`, with its node if that is clustered."""
    for node in range(len(shortcuts.start)):
        if shortcuts.stop[node] - shortcuts.start[node] == width:
            total = weights[node] if node < len(weights) else 0.0
            for entry in range(shortcuts.start[node], shortcuts.stop[node]):
                total += weights[shortcuts.neighbour[entry]]
                if total >= least:
                    break
            if total < least:
                return False
    return True


def _shortcuts(
    graph: Adjacency, size: int, width: int, bound: float, workers: Workers
) -> Adjacency:
    node_count = len(graph.start)
    start = np.arange(node_count, dtype=np.int64) * width
    neighbour, length = np.empty(node_count * width, np.int32), np.empty(node_count * width)
    table = Table(Adjacency(start, start.copy(), neighbour, length), size, width, bound)
    spans = graph.spans(max(CHUNK * 256 // (16 + width) ** 2, 1))
    heap, passed = empty_heap(node_count), np.zeros(node_count, np.int32)

    workers.map(lambda span: _take_neighbours(graph, table, *span), spans)
    _queue_chained(graph, table, heap)
    while _pass_on(graph, table, heap, passed):
        workers.checkpoint(0.0)
    workers.map(lambda span: _take_shortcuts(graph, table, *span), spans)
    nearest = length[start[:size][table.shortcuts.stop[:size] > start[:size]]]
    return table.shortcuts._replace(least=float(nearest.min(initial=np.inf)))


@inline
def _prefetch_shortcuts(table: Table, node: int) -> None:
    prefetch(table.shortcuts.stop, node)
    for entry in (node * table.width, (node + 1) * table.width - 1):
        prefetch(table.shortcuts.neighbour, entry)
        prefetch(table.shortcuts.length, entry)


@inline
def _has_room(table: Table, node: int, distance: float) -> bool:
    """Whether a shortcut of this length would be among the node's shortest."""
    end = (node + 1) * table.width
    full = table.shortcuts.stop[node] == end
    return bool(distance < (table.shortcuts.length[end - 1] if full else table.bound))


@inline
def _admit(table: Table, node: int, row: int, distance: float) -> int:
    """Insert a shortcut that has room, and return its rank: the width if one as short is there."""
    rows, lengths = table.shortcuts.neighbour, table.shortcuts.length
    start, stop = node * table.width, table.shortcuts.stop[node]
    place = stop - 1
    while place >= start and rows[place] != row:
        place -= 1
    if place < start:
        place = min(stop, start + table.width - 1)
        table.shortcuts.stop[node] = place + 1
    elif lengths[place] <= distance:
        return table.width
    while place > start and lengths[place - 1] > distance:
        rows[place], lengths[place] = rows[place - 1], lengths[place - 1]
        place -= 1
    rows[place], lengths[place] = row, distance
    return int(place - start)


@kernel
def _take_neighbours(graph: Adjacency, table: Table, first: int, last: int) -> None:
    shortcuts = table.shortcuts
    for node in range(first, last):
        for entry in range(graph.start[node], graph.stop[node]):
            row, length = graph.neighbour[entry], length_at(graph, entry)
            if row < table.size and _has_room(table, node, length):
                place = shortcuts.stop[node]
                shortcuts.neighbour[place], shortcuts.length[place] = row, length
                shortcuts.stop[node] += 1


@kernel
def _queue_chained(graph: Adjacency, table: Table, heap: Heap) -> None:
    """Queue the via nodes that have another as a neighbour."""
    for node in range(table.size, len(graph.start)):
        for entry in range(graph.start[node], graph.stop[node]):
            if graph.neighbour[entry] >= table.size:
                _queue(table, heap, node, 0)
                break


@inline
def _queue(table: Table, heap: Heap, node: int, rank: int) -> None:
    entry = node * table.width + rank
    if entry < table.shortcuts.stop[node]:
        push(heap, node, table.shortcuts.length[entry], 0)


@kernel
def _pass_on(graph: Adjacency, table: Table, heap: Heap, passed: Rows) -> bool:
    """Pass shortcuts among via nodes, shortest first, for a moment. True if some are left.

    `passed` counts how many of each node's first shortcuts its neighbours have been given.
    """
    work = 0
    while heap.size[0] and work < CHUNK * 64:
        batch = heap.batch[: pop_batch(heap, graph)]
        for node in batch:
            _prefetch_shortcuts(table, node)
            prefetch(passed, node)
            for entry in first_entries(graph, node):
                _prefetch_shortcuts(table, graph.neighbour[entry])
                prefetch(passed, graph.neighbour[entry])
        for node in batch:
            work += 64
            if is_due(heap, node, table.shortcuts.length[node * table.width + passed[node]], 0):
                work += _pass_from(graph, table, heap, passed, node)
    return bool(heap.size[0])


@inline
def _pass_from(graph: Adjacency, table: Table, heap: Heap, passed: Rows, node: int) -> int:
    """Pass on what a node has not yet, or from a hub a moment's worth; about the work done.

    Only the first is sure to be final, but shortcuts that travel together save turns.
    """
    shortcuts, degree = table.shortcuts, graph.stop[node] - graph.start[node]
    begin = node * table.width + passed[node]
    end = min(shortcuts.stop[node], begin + 1 + CHUNK // table.width // degree)
    passed[node] += end - begin
    _queue(table, heap, node, passed[node])
    for entry in range(graph.start[node], graph.stop[node]):
        other, length = graph.neighbour[entry], length_at(graph, entry)
        if other < table.size:
            continue
        for shortcut in range(begin, end):
            distance = length + shortcuts.length[shortcut]
            if not _has_room(table, other, distance):
                break
            rank = _admit(table, other, shortcuts.neighbour[shortcut], distance)
            if rank <= passed[other]:
                passed[other] = rank
                _queue(table, heap, other, rank)
    return int(degree * (end - begin) * (16 + table.width))


@kernel
def _take_shortcuts(graph: Adjacency, table: Table, first: int, last: int) -> None:
    """Give each clustered node the shortcuts of its via neighbours."""
    shortcuts = table.shortcuts
    for node in range(first, min(last, table.size)):
        for entry in range(graph.start[node], graph.stop[node]):
            _prefetch_shortcuts(table, neighbour_ahead(graph, entry))
            via, length = graph.neighbour[entry], length_at(graph, entry)
            if via < table.size:
                continue
            for shortcut in range(via * table.width, shortcuts.stop[via]):
                row, distance = shortcuts.neighbour[shortcut], length + shortcuts.length[shortcut]
                if not _has_room(table, node, distance):
                    break
                if row != node:
                    _admit(table, node, row, distance)
