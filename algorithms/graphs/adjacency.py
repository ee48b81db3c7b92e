"""Each node's distinct neighbours, nearest first: the same whatever order the edges came in."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.checks import MOST_NODES, as_rows, check_count
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import AHEAD, prefetch
from densigraph.algorithms.workers import Workers

CHUNK = 1 << 18
"""How many edges a kernel walks between two checkpoints."""


class Adjacency(NamedTuple):
    """Node x's edges are the entries `start[x]` to `stop[x]`, in order of length."""

    start: Longs
    stop: Longs
    neighbour: Rows
    length: Floats
    """Empty where every edge is 1 long."""
    least: float = 0.0
    """No edge that leaves a clustered node is shorter."""

    def spans(self, chunk: int = CHUNK) -> list[tuple[int, int]]:
        """Ranges of nodes that cover the graph, each with about `chunk` entries."""
        cuts = np.searchsorted(self.start, range(chunk, len(self.neighbour), chunk))
        return list(pairwise(sorted({0, *cuts.tolist(), len(self.start)})))


@inline
def length_at(graph: Adjacency, entry: int) -> float:
    return graph.length[entry] if len(graph.length) else 1.0


@inline
def prefetch_edges(graph: Adjacency, node: int) -> None:
    prefetch(graph.neighbour, graph.start[node])
    if len(graph.length):
        prefetch(graph.length, graph.start[node])


@inline
def neighbour_ahead(graph: Adjacency, entry: int) -> int:
    """The node that a walk over all entries will soon meet."""
    return int(graph.neighbour[min(entry + AHEAD, len(graph.neighbour) - 1)])


@inline
def first_entries(graph: Adjacency, node: int) -> range:
    """The entries whose far ends are worth prefetching."""
    return range(graph.start[node], min(graph.stop[node], graph.start[node] + AHEAD))


def checked_ends(node_count: int, source: ArrayLike, target: ArrayLike) -> tuple[Rows, Rows]:
    """The ends of the edges as `build_adjacency` takes them, or `InvalidInput`."""
    check_count(node_count, 0, "The number of nodes")
    if node_count > MOST_NODES:
        raise InvalidInput(f"There are {node_count:,} nodes, and the most is {MOST_NODES:,}.")
    sources = as_rows(source, node_count, "The edges' sources")
    targets = as_rows(target, node_count, "The edges' targets")
    if len(sources) != len(targets):
        raise InvalidInput(f"The edges have {len(sources):,} sources and {len(targets):,} targets.")
    return sources, targets


def build_adjacency(
    node_count: int, source: Rows, target: Rows, length: Floats | None, workers: Workers
) -> Adjacency:
    """The undirected graph with no loops, and only the shortest of repeated edges."""
    source, target = (np.require(ends, np.int32, ["C", "W"]) for ends in (source, target))
    given = np.empty(0) if length is None else np.require(length, np.float64, ["C", "W"])
    offsets = np.zeros(node_count + 1, np.int64)
    workers.alone().over(len(source), CHUNK, _count, source, target, offsets)
    np.cumsum(offsets, out=offsets)
    neighbour = np.empty(offsets[-1], np.int32)
    lengths = np.empty(offsets[-1] if len(given) else 0)
    graph = Adjacency(offsets[:-1], offsets[1:], neighbour, lengths)
    workers.alone().over(len(source), CHUNK, _scatter, source, target, given, graph)

    spans = graph.spans()
    workers.map(lambda span: _sort(graph, *span), spans)
    kept, seen_by = np.zeros_like(offsets), np.full(node_count, -1, np.int32)
    workers.alone().map(lambda span: _drop_repeats(graph, kept, seen_by, *span), spans)
    return Adjacency(kept[:-1], kept[1:], neighbour[: kept[-1]], lengths[: kept[-1]])


def degrees(node_count: int, source: ArrayLike, target: ArrayLike) -> Rows:
    """How many distinct other nodes each node shares an edge with.

    >>> degrees(3, [0, 0, 1, 2], [1, 1, 2, 2]).tolist()
    [1, 2, 1]
    """
    graph = build_adjacency(node_count, *checked_ends(node_count, source, target), None, Workers())
    return (graph.stop - graph.start).astype(np.int32)


@kernel
def _count(source: Rows, target: Rows, counts: Longs, first: int, last: int) -> None:
    for edge in range(first, last):
        for ends in (source, target):
            prefetch(counts, ends[min(edge + AHEAD, last - 1)])
        if source[edge] != target[edge]:
            counts[source[edge]] += 1
            counts[target[edge]] += 1


@kernel
def _scatter(
    source: Rows, target: Rows, length: Floats, graph: Adjacency, first: int, last: int
) -> None:
    """Fill each node's entries from the back, which brings its `start` down into place."""
    for edge in range(first, last):
        if edge + 2 * AHEAD < last:
            for ends in (source, target):
                prefetch(graph.start, ends[edge + 2 * AHEAD])
                prefetch_edges(graph, ends[edge + AHEAD])
        one, other = source[edge], target[edge]
        if one != other:
            graph.start[one] -= 1
            graph.start[other] -= 1
            graph.neighbour[graph.start[one]] = other
            graph.neighbour[graph.start[other]] = one
            if len(length):
                graph.length[graph.start[one]] = graph.length[graph.start[other]] = length[edge]


@kernel
def _sort(graph: Adjacency, first: int, last: int) -> None:
    """Shell's sort by (length, neighbour), which on the usual short list is insertion."""
    for node in range(first, last):
        start, stop = graph.start[node], graph.stop[node]
        gap = 1
        while gap * 24 < stop - start:
            gap = gap * 3 + 1
        while gap:
            for entry in range(start + gap, stop):
                length, neighbour, place = length_at(graph, entry), graph.neighbour[entry], entry
                while place - gap >= start:
                    earlier_length = length_at(graph, place - gap)
                    earlier = graph.neighbour[place - gap]
                    if (earlier_length, earlier) <= (length, neighbour):
                        break
                    _put(graph, place, earlier, earlier_length)
                    place -= gap
                _put(graph, place, neighbour, length)
            gap //= 3


@kernel
def _drop_repeats(graph: Adjacency, kept: Longs, seen_by: Rows, first: int, last: int) -> None:
    """Close up each neighbour's first entry, in place. `kept` receives the new offsets."""
    for node in range(first, last):
        place = kept[node]
        for entry in range(graph.start[node], graph.stop[node]):
            prefetch(seen_by, neighbour_ahead(graph, entry))
            neighbour = graph.neighbour[entry]
            _put(graph, place, neighbour, length_at(graph, entry))
            place += seen_by[neighbour] != node
            seen_by[neighbour] = node
        kept[node + 1] = place


@inline
def _put(graph: Adjacency, entry: int, neighbour: int, length: float) -> None:
    graph.neighbour[entry] = neighbour
    if len(graph.length):
        graph.length[entry] = length
