"""Edge lengths from shared neighbours: short inside a community, long between two."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from densigraph.algorithms.arrays import Mask
from densigraph.algorithms.graphs.adjacency import (
    CHUNK,
    Adjacency,
    build_adjacency,
    checked_ends,
    neighbour_ahead,
    prefetch_edges,
)
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.kernels.buckets import Edges, add_edge, empty_edges
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import AHEAD, prefetch
from densigraph.algorithms.workers import Workers


def structural_space(
    node_count: int,
    source: ArrayLike,
    target: ArrayLike,
    workers: Workers,
    *,
    size: int | None = None,
    weights: ArrayLike | None = None,
    min_shared: int | None = None,
    spare_bytes: int | None = None,
) -> GraphSpace:
    """The space where an edge u-v is 1 - |N[u] ∩ N[v]| / sqrt(|N[u]| |N[v]|) long, to 12 places.

    N[] holds a node and its neighbours, `via` nodes included; the fraction is the similarity
    of SCAN (Xu, Yuruk, Feng and Schweiger, 2007). An edge costs the degree of its smaller end.
    The keywords are those of `GraphSpace`, and change no edge's length.

    >>> triangle_with_tail = structural_space(4, [0, 0, 1, 2], [1, 2, 2, 3], Workers())
    >>> triangle_with_tail.forest(0, Workers()).weight.round(3).tolist()
    [0.0, 0.134, 0.293]
    """
    source, target = checked_ends(node_count, source, target, workers)
    workers = workers.phase("comparing neighbours", 0, 1)
    graph = build_adjacency(node_count, source, target, None, workers.phase(workers.name, 0, 0.2))
    edges = structural_edges(graph, workers.phase(workers.name, 0.2, 1))
    return GraphSpace(
        node_count,
        *edges,
        size=size,
        weights=weights,
        min_shared=min_shared,
        spare_bytes=spare_bytes,
        workers=workers,
    )


def structural_edges(graph: Adjacency, workers: Workers) -> Edges:
    """Each edge once, with the length that `structural_space` gives it."""
    edges, spans = empty_edges(len(graph.neighbour) // 2), graph.spans(CHUNK // 4)
    is_listed = np.empty(len(graph.neighbour), np.bool_)
    listing = workers.phase(workers.name, 0, 0.1)
    starts = np.cumsum([0, *listing.map(lambda span: _choose(graph, is_listed, *span), spans)])

    def list_edges(index: int) -> None:
        _list_edges(graph, is_listed, edges, starts[index], *spans[index])

    listing.map(list_edges, range(len(spans)))

    def fill(first: int, last: int) -> None:
        _fill_lengths(graph, np.zeros(len(graph.start), np.uint8), edges, first, last)

    workers.phase(workers.name, 0.1, 1).over(len(edges.weight), CHUNK // 8, fill)
    return edges


@kernel
def _choose(graph: Adjacency, is_listed: Mask, first: int, last: int) -> int:
    """Mark each edge's entry at the end with more neighbours, and count the marks."""
    count = 0
    for node in range(first, last):
        for entry in range(graph.start[node], graph.stop[node]):
            prefetch(graph.start, neighbour_ahead(graph, entry))
            is_listed[entry] = _rank(graph, graph.neighbour[entry]) < _rank(graph, node)
            count += is_listed[entry]
    return count


@kernel
def _list_edges(
    graph: Adjacency, is_listed: Mask, edges: Edges, place: int, first: int, last: int
) -> None:
    for node in range(first, last):
        for entry in range(graph.start[node], graph.stop[node]):
            if is_listed[entry]:
                add_edge(edges, place, node, graph.neighbour[entry], 0.0)
                place += 1


@kernel
def _fill_lengths(
    graph: Adjacency, marked: NDArray[np.uint8], edges: Edges, first: int, last: int
) -> None:
    """Mark each source's neighbours once, and count the marks around each of its targets."""
    node = edges.source[first]
    _mark(graph, marked, node, 1)
    for edge in range(first, last):
        prefetch(graph.start, edges.target[min(edge + AHEAD, last - 1)])
        prefetch_edges(graph, edges.target[min(edge + AHEAD // 2, last - 1)])
        if edges.source[edge] != node:
            _mark(graph, marked, node, 0)
            node = edges.source[edge]
            _mark(graph, marked, node, 1)
        other, shared = edges.target[edge], 2
        for entry in range(graph.start[other], graph.stop[other]):
            shared += marked[graph.neighbour[entry]]
        exact = 1 - shared / np.sqrt((_degree(graph, node) + 1) * (_degree(graph, other) + 1))
        # Down, but not past a round number that float error has just missed.
        edges.weight[edge] = np.floor(exact * 1e12 + 1e-3) / 1e12


@inline
def _degree(graph: Adjacency, node: int) -> int:
    return int(graph.stop[node] - graph.start[node])


@inline
def _rank(graph: Adjacency, node: int) -> int:
    return _degree(graph, node) << 32 | node


@inline
def _mark(graph: Adjacency, marked: NDArray[np.uint8], node: int, value: int) -> None:
    for entry in range(graph.start[node], graph.stop[node]):
        marked[graph.neighbour[entry]] = value
