"""Kruskal's method on edges that arrive in any number, in memory linear in the nodes.

The edges go to buckets by weight, and a batch of buckets is taken at a time. Those that the
lighter batches have made needless are dropped unsorted (Osipov, Sanders and Singler, 2009).
Borůvka's rounds then let all threads work on the rest, until few are left. The order of the edges
has no ties, so there is one minimum forest, and every way finds it.
"""

from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Longs, Mask, Rows
from densigraph.algorithms.kernels.atomics import atomic_min
from densigraph.algorithms.kernels.buckets import CHUNK, Edges, add_edge, empty_edges
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import AHEAD, prefetch
from densigraph.algorithms.kernels.sorting import by_weight, sort_in_place
from densigraph.algorithms.kernels.union_find import find, separate, union
from densigraph.algorithms.workers import Workers

_BATCH = 28
"""The buckets in a batch. More keep more threads busy, and fewer drop more edges unsorted."""
_FEW = 1 << 13
"""So many edges are quicker to join in turn than by another round."""
_NO_RANK = np.iinfo(np.int32).max


def kruskal_room(size: int, edge_count: int) -> int:
    """How many edges `Kruskal` holds: enough for the usual offers of a sparse graph."""
    return min(size + max(size, edge_count), max(8 * size, 1 << 22))


class Kruskal:
    """Holds edges until its room is full, then only their forest. The earlier edge wins a tie."""

    def __init__(self, size: int, edge_count: int) -> None:
        self._size = size
        self.room = kruskal_room(size, edge_count)
        self._held: list[Edges] = []
        self._count = 0

    def add(self, parts: Iterable[Edges], workers: Workers) -> None:
        """Hold these arrays themselves. Short ones cost more for each edge."""
        for part in parts:
            for chunk in part.chunks():
                if self._count + len(chunk.weight) > self.room:
                    so_far = self.forest(workers)
                    self._held, self._count = so_far.chunks(), len(so_far.weight)
                self._held.append(chunk)
                self._count += len(chunk.weight)

    def forest(self, workers: Workers) -> Edges:
        """Take out the minimum spanning forest of the edges so far, lightest first."""
        if not self._count:
            return empty_edges(0)
        edges, starts = by_weight(self._held, workers.phase(workers.name, 0, 0.3))
        self._held, self._count = [], 0
        trees = _Trees(np.empty(self._size, np.int32), np.empty(self._size, np.int32))
        workers.over(self._size, 2 * CHUNK, _plant, trees)
        found: list[Edges] = []
        for first in range(0, len(starts) - 1, _BATCH):
            bounds = starts[first : first + _BATCH + 1]
            done, ending = (0.3 + 0.7 * bound / starts[-1] for bound in (bounds[0], bounds[-1]))
            found += _join_batch(edges, bounds, trees, workers.phase(workers.name, done, ending))
            if sum(len(part.weight) for part in found) == self._size - 1:
                break
        return _concatenated(found, workers.phase(workers.name, 1, 1))


class _Trees(NamedTuple):
    parent: Rows
    """Disjoint sets of the nodes."""
    lightest: Rows
    """For a root, the least rank of an edge out of its tree in this round, or `_NO_RANK`."""


class _Undecided(NamedTuple):
    """Edges that may yet join two trees, in order. An end is any node of its tree."""

    one: Rows
    other: Rows
    rank: Rows
    """The edge's place in its batch."""
    start: Longs
    stop: Longs
    """The places of each bucket's edges."""


def _join_batch(edges: Edges, bounds: list[int], trees: _Trees, workers: Workers) -> list[Edges]:
    """The forest's edges in the buckets between these bounds. They overwrite the buckets."""
    batch, starts = edges.part(bounds[0], bounds[-1]), np.array(bounds, np.int64) - bounds[0]
    size, buckets = len(batch.weight), range(len(bounds) - 1)
    one, other, rank = np.empty((3, size), np.int32)
    undecided = _Undecided(one, other, rank, starts[:-1], starts[1:].copy())
    is_taken = np.empty(size, np.bool_)

    def prepare(bucket: int) -> Edges:
        part = edges.part(bounds[bucket], bounds[bucket + 1])
        if bounds[0]:
            part = part.part(0, _keep_links(part, trees.parent))
        sort_in_place(part)
        _enter(part, bucket, undecided, is_taken)
        return part

    def taken(bucket: int) -> Edges:
        part, start = parts[bucket], starts[bucket]
        return part.part(0, _keep(part, is_taken[start : start + len(part.weight)]))

    parts = workers.map(prepare, buckets)
    while (left := int((undecided.stop - undecided.start).sum())) > _FEW:
        step = len(buckets) * _FEW // left + 1  # threads would queue for the GIL after fewer edges
        workers.over(len(buckets), step, _propose, undecided, trees)
        workers.over(len(buckets), step, _accept, undecided, trees, is_taken)
    _join_in_turn(undecided, trees.parent, is_taken)
    return workers.map(taken, buckets)


def _plant(trees: _Trees, start: int, stop: int) -> None:
    separate(trees.parent, start, stop)
    trees.lightest[start:stop] = _NO_RANK


def _concatenated(parts: list[Edges], workers: Workers) -> Edges:
    starts = [0, *accumulate(len(part.weight) for part in parts)]
    whole = empty_edges(starts[-1])
    workers.map(lambda index: whole.put(starts[index], parts[index]), range(len(parts)))
    return whole


@kernel
def _keep_links(edges: Edges, parent: Rows) -> int:
    """Move the edges between two trees to the front, and count them."""
    source, target, weight = edges
    count = 0
    for edge in range(len(weight)):
        _look_ahead(parent, source, target, edge)
        one, other = source[edge], target[edge]
        add_edge(edges, count, one, other, weight[edge])
        count += _root(parent, one) != _root(parent, other)
    return count


@inline
def _root(parent: Rows, node: int) -> int:
    """`find`, where the first steps are taken unasked: that is quicker than a wrong guess."""
    above = np.uint32(parent[np.uint32(node)])
    beyond = np.uint32(parent[above])
    root = parent[beyond]
    if parent[np.uint32(root)] != root:
        root = parent[above] = find(parent, parent[above])
    return root  # type: ignore[no-any-return]


@kernel
def _keep(edges: Edges, is_kept: Mask) -> int:
    """Move the marked edges to the front, and count them."""
    count = 0
    for edge in range(len(is_kept)):
        add_edge(edges, count, edges.source[edge], edges.target[edge], edges.weight[edge])
        count += is_kept[edge]
    return count


@kernel
def _enter(edges: Edges, bucket: int, undecided: _Undecided, is_taken: Mask) -> None:
    """Make these the bucket's undecided edges."""
    start = undecided.start[bucket]
    undecided.stop[bucket] = start + len(edges.weight)
    ones, others, ranks = _in_bucket(undecided, bucket)
    for edge in range(len(ranks)):
        ones[edge], others[edge], ranks[edge] = edges.source[edge], edges.target[edge], start + edge
    is_taken[start : start + len(ranks)] = False


@inline
def _in_bucket(edges: _Undecided, bucket: int) -> tuple[Rows, Rows, Rows]:
    start, stop = edges.start[bucket], edges.stop[bucket]
    return edges.one[start:stop], edges.other[start:stop], edges.rank[start:stop]


@kernel
def _propose(edges: _Undecided, trees: _Trees, first: int, last: int) -> None:
    """Offer some buckets' edges to both their trees. Keep those between two, with roots as ends."""
    parent, lightest = trees
    for bucket in range(first, last):
        ones, others, ranks = _in_bucket(edges, bucket)
        count = 0
        for edge in range(len(ranks)):
            _look_ahead(parent, ones, others, edge)
            one, other = _root(parent, ones[edge]), _root(parent, others[edge])
            ones[count], others[count], ranks[count] = max(one, other), min(one, other), ranks[edge]
            count += one != other
        for edge in range(count):
            _look_ahead(lightest, ones, others, edge)
            for root in (ones[edge], others[edge]):
                if ranks[edge] < lightest[root]:
                    atomic_min(lightest, root, ranks[edge])
        edges.stop[bucket] = edges.start[bucket] + count


@kernel
def _accept(edges: _Undecided, trees: _Trees, is_taken: Mask, first: int, last: int) -> None:
    """Hang each tree on the far end of its lightest edge. Keep the other edges.

    A tree has one such edge, so no two threads write one entry. Ranks fall along a chain of them,
    so the only cycle would be two trees that chose the same edge, and then only one is hung. It is
    the greater root, so that a large tree seldom changes its root.
    """
    parent, lightest = trees
    for bucket in range(first, last):
        ones, others, ranks = _in_bucket(edges, bucket)
        count = 0
        for edge in range(len(ranks)):
            _look_ahead(lightest, ones, others, edge)
            one, other, rank = ones[edge], others[edge], ranks[edge]
            by_one, by_other = lightest[one] == rank, lightest[other] == rank
            if by_one | by_other:
                hung, holder = (one, other) if by_one else (other, one)
                parent[hung], is_taken[rank] = holder, True
                lightest[hung] = lightest[other if by_other else one] = _NO_RANK
            else:
                ones[count], others[count], ranks[count] = one, other, rank
                count += 1
        edges.stop[bucket] = edges.start[bucket] + count


@kernel
def _join_in_turn(edges: _Undecided, parent: Rows, is_taken: Mask) -> None:
    for bucket in range(len(edges.start)):
        ones, others, ranks = _in_bucket(edges, bucket)
        for edge in range(len(ranks)):
            _look_ahead(parent, ones, others, edge)
            is_taken[ranks[edge]] = union(parent, ones[edge], others[edge])


@inline
def _look_ahead(by_node: Rows, one: Rows, other: Rows, edge: int) -> None:
    coming = min(edge + AHEAD, len(one) - 1)
    prefetch(by_node, one[coming])
    prefetch(by_node, other[coming])
