"""Shortcuts past the nodes that paths may cross but that are not counted.

A search for a ball could wander among such nodes for as long as the graph is large. So each
node gets edges straight to the nearest clustered nodes that it reaches across them alone.
"""

import numpy as np

from algorithms.arrays import Rows
from algorithms.graphs.adjacency import CHUNK, Adjacency, length_at
from algorithms.graphs.balls import Ball, admit
from algorithms.graphs.heap import Heap, empty_heap, pop, push
from algorithms.kernels.jit import inline, kernel
from algorithms.workers import Workers


def shortcut_graph(
    graph: Adjacency, size: int, width: int, bound: float, workers: Workers
) -> Adjacency:
    """A graph with the same balls of `width` under `bound`, whose edges end at clustered nodes."""
    node_count = len(graph.start)
    if size == node_count:
        return graph
    start = np.arange(node_count, dtype=np.int64) * width
    neighbour, length = np.empty(node_count * width, np.int32), np.empty(node_count * width)
    shortcuts = Adjacency(start, start.copy(), neighbour, length, graph.least)
    spans = graph.spans(max(CHUNK * 16 // width**2, 1))
    heap, passed_on = empty_heap(node_count), np.zeros(node_count, np.int32)

    workers.map(lambda span: _take_neighbours(graph, size, width, bound, shortcuts, *span), spans)
    _queue_chained(graph, size, shortcuts, heap)
    while heap.count[0]:
        workers.checkpoint(0.0)
        _pass_on(graph, size, width, bound, shortcuts, heap, passed_on)
    workers.map(lambda span: _take_shortcuts(graph, size, width, bound, shortcuts, *span), spans)
    return shortcuts


@kernel
def _offer(
    shortcuts: Adjacency, width: int, bound: float, node: int, row: int, distance: float
) -> bool:
    """Give `node` a shortcut to `row`. False where that, and so any longer one, is too long."""
    start = shortcuts.start[node]
    count = shortcuts.stop[node] - start
    if distance >= (bound if count < width else shortcuts.length[start + width - 1]):
        return False
    ball = Ball(shortcuts.neighbour[start : start + width], shortcuts.length[start : start + width])
    shortcuts.stop[node] = start + admit(ball, count, row, distance)
    return True


@kernel
def _take_neighbours(
    graph: Adjacency,
    size: int,
    width: int,
    bound: float,
    shortcuts: Adjacency,
    first: int,
    last: int,
) -> None:
    for node in range(first, last):
        for entry in range(graph.start[node], graph.stop[node]):
            row, length = np.int64(graph.neighbour[entry]), length_at(graph, entry)
            if row < size and not _offer(shortcuts, width, bound, node, row, length):
                break


@kernel
def _queue_chained(graph: Adjacency, size: int, shortcuts: Adjacency, heap: Heap) -> None:
    """Queue the via nodes that have another as a neighbour."""
    for node in range(size, len(graph.start)):
        for entry in range(graph.start[node], graph.stop[node]):
            if graph.neighbour[entry] >= size:
                _queue(shortcuts, heap, node, 0)
                break


@inline
def _queue(shortcuts: Adjacency, heap: Heap, node: int, passed_on: int) -> None:
    entry = shortcuts.start[node] + passed_on
    if entry < shortcuts.stop[node]:
        push(heap, node, shortcuts.length[entry], 0)


@kernel
def _pass_on(
    graph: Adjacency,
    size: int,
    width: int,
    bound: float,
    shortcuts: Adjacency,
    heap: Heap,
    passed_on: Rows,
) -> None:
    """Pass shortcuts among via nodes, shortest first, so that each is final when it is passed."""
    work = 0
    while heap.count[0] and work < CHUNK * 16:
        node = pop(heap)
        shortcut = shortcuts.start[node] + passed_on[node]
        row, reached = np.int64(shortcuts.neighbour[shortcut]), shortcuts.length[shortcut]
        passed_on[node] += 1
        _queue(shortcuts, heap, node, passed_on[node])
        for entry in range(graph.start[node], graph.stop[node]):
            other, distance = np.int64(graph.neighbour[entry]), reached + length_at(graph, entry)
            if other >= size and _offer(shortcuts, width, bound, other, row, distance):
                _queue(shortcuts, heap, other, passed_on[other])
        work += (graph.stop[node] - graph.start[node]) * (16 + width)


@kernel
def _take_shortcuts(
    graph: Adjacency,
    size: int,
    width: int,
    bound: float,
    shortcuts: Adjacency,
    first: int,
    last: int,
) -> None:
    """Give each clustered node the shortcuts of its via neighbours."""
    for node in range(first, min(last, size)):
        for entry in range(graph.start[node], graph.stop[node]):
            via, reached = graph.neighbour[entry], length_at(graph, entry)
            if via < size:
                continue
            for shortcut in range(shortcuts.start[via], shortcuts.stop[via]):
                row = np.int64(shortcuts.neighbour[shortcut])
                distance = reached + shortcuts.length[shortcut]
                if row != node and not _offer(shortcuts, width, bound, node, row, distance):
                    break
