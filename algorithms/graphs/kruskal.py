"""Kruskal's method on edges that arrive in any number, in memory linear in the nodes."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.graphs.adjacency import CHUNK
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import AHEAD, prefetch
from densigraph.algorithms.kernels.sorting import ascending
from densigraph.algorithms.kernels.union_find import union
from densigraph.algorithms.workers import Workers


class Edges(NamedTuple):
    source: Rows
    target: Rows
    weight: Floats

    def part(self, start: int, stop: int | None) -> "Edges":
        return Edges(self.source[start:stop], self.target[start:stop], self.weight[start:stop])

    def copy(self) -> "Edges":
        return Edges(self.source.copy(), self.target.copy(), self.weight.copy())


def empty_edges(count: int) -> Edges:
    return Edges(np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count))


@inline
def add_edge(edges: Edges, place: int, source: int, target: int, weight: float) -> None:
    edges.source[place], edges.target[place], edges.weight[place] = source, target, weight


def kruskal_room(size: int, edge_count: int) -> int:
    """How many edges `Kruskal` holds: enough for the usual offers of a sparse graph."""
    return min(2 * size + edge_count, 8 * size)


class Kruskal:
    """Holds edges until its room is full, then only their forest. The earlier edge wins a tie."""

    def __init__(self, size: int, edge_count: int) -> None:
        self._size = size
        self.room = kruskal_room(size, edge_count)
        self._held = empty_edges(self.room)
        self._count = 0

    def add(self, edges: Edges, workers: Workers) -> None:
        while count := min(len(edges.weight), self.room - self._count):
            into = self._held.part(self._count, self._count + count)
            into.source[:], into.target[:], into.weight[:] = edges.part(0, count)
            self._count += count
            edges = edges.part(count, None)
            if self._count == self.room:
                self.add(self.forest(workers), workers)

    def forest(self, workers: Workers) -> Edges:
        """Take out the minimum spanning forest of the edges so far, lightest first."""
        held, self._count = self._held.part(0, self._count), 0
        order = ascending(held.weight)
        forest, parent = empty_edges(self._size), np.arange(self._size, dtype=np.int32)
        count = 0
        for first in range(0, len(order), CHUNK):
            workers.checkpoint(first / len(order))
            count = _join(held, order[first : first + CHUNK], parent, forest, count)
        return forest.part(0, count)


@kernel
def _join(edges: Edges, order: Rows, parent: Rows, forest: Edges, count: int) -> int:
    for rank, edge in enumerate(order):
        if rank + 2 * AHEAD < len(order):
            far, near = order[rank + 2 * AHEAD], order[rank + AHEAD]
            prefetch(edges.source, far)
            prefetch(edges.target, far)
            prefetch(parent, edges.source[near])
            prefetch(parent, edges.target[near])
        if union(parent, edges.source[edge], edges.target[edge]):
            add_edge(forest, count, edges.source[edge], edges.target[edge], edges.weight[edge])
            count += 1
    return count
