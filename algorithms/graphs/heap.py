"""A priority queue of nodes, each in it at most once, that outlives a kernel call."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.graphs.adjacency import Adjacency, prefetch_edges
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import prefetch


class Heap(NamedTuple):
    """A binary heap by (key, tie)."""

    key: Floats
    tie: Rows
    node: Rows
    place: Rows
    """For each node, where it is in the heap, or -1."""
    size: Longs
    """One number: how many nodes wait."""
    batch: Rows


def empty_heap(node_count: int) -> Heap:
    tie, node = np.empty(node_count, np.int32), np.empty(node_count, np.int32)
    place = np.full(node_count, -1, np.int32)
    return Heap(
        np.empty(node_count), tie, node, place, np.zeros(1, np.int64), np.empty(16, np.int32)
    )


@kernel
def push(heap: Heap, node: int, key: float, tie: int) -> None:
    """Add a node, or bring it forward: its (key, tie) must not grow."""
    place = heap.place[node]
    if place < 0:
        place = heap.size[0]
        heap.size[0] += 1
    while place and _precedes(key, tie, heap, (place - 1) >> 1):
        _move(heap, (place - 1) >> 1, place)
        place = (place - 1) >> 1
    heap.key[place], heap.tie[place], heap.node[place], heap.place[node] = key, tie, node, place


@kernel
def pop_batch(heap: Heap, graph: Adjacency) -> int:
    """Move the first few nodes to `batch`, fetch their edges together, and count them.

    The caller asks `is_due` of each in turn, which keeps the order exact.
    """
    batch = heap.batch[: 1 + heap.size[0] // 64]
    for index in range(len(batch)):
        batch[index] = pop(heap)
        prefetch(graph.start, batch[index])
    for node in batch:
        prefetch_edges(graph, node)
    return len(batch)


@inline
def is_due(heap: Heap, node: int, key: float, tie: int) -> bool:
    """Whether a node of the batch still comes first. If not, it goes back."""
    pushed_again = heap.place[node] >= 0
    overtaken = pushed_again or (heap.size[0] > 0 and (heap.key[0], heap.tie[0]) < (key, tie))
    if overtaken:
        push(heap, node, key, tie)
    return not overtaken


@inline
def pop(heap: Heap) -> int:
    """Take out the first node."""
    first, place = heap.node[0], 0
    heap.size[0] -= 1
    last = heap.size[0]
    while 2 * place + 1 < last:
        child = 2 * place + 1
        child += _precedes(heap.key[child + 1], heap.tie[child + 1], heap, child)
        if child == last or not _precedes(heap.key[child], heap.tie[child], heap, last):
            break
        _move(heap, child, place)
        place = child
    _move(heap, last, place)
    heap.place[first] = -1
    return int(first)


@inline
def _precedes(key: float, tie: int, heap: Heap, place: int) -> bool:
    return bool((key < heap.key[place]) | ((key == heap.key[place]) & (tie < heap.tie[place])))


@inline
def _move(heap: Heap, old: int, new: int) -> None:
    heap.key[new], heap.tie[new], heap.node[new] = heap.key[old], heap.tie[old], heap.node[old]
    heap.place[heap.node[new]] = new
