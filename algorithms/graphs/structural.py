"""Edge lengths from shared neighbours: short inside a community, long between two."""

import numpy as np
from numpy.typing import NDArray

from algorithms.arrays import Rows
from algorithms.graphs.adjacency import CHUNK, Adjacency, build_adjacency, prefetch_edges
from algorithms.graphs.kruskal import Edges, add_edge, empty_edges
from algorithms.graphs.prefetch import AHEAD, prefetch
from algorithms.graphs.space import GraphSpace
from algorithms.kernels.jit import inline, kernel
from algorithms.workers import Workers


def structural_space(
    node_count: int, source: Rows, target: Rows, workers: Workers, *, size: int | None = None
) -> GraphSpace:
    """The space where an edge u-v is 1 - |N[u] ∩ N[v]| / sqrt(|N[u]| |N[v]|) long, to 12 places.

    N[] holds a node and its neighbours, `via` nodes included; the fraction is the similarity
    of SCAN (Xu, Yuruk, Feng and Schweiger, 2007). An edge costs the degree of its smaller end.
    """
    graph = build_adjacency(node_count, source, target, None, workers)

    def measure(span: tuple[int, int]) -> Edges:
        edges = empty_edges(graph.stop[span[1] - 1] - graph.start[span[0]])
        return edges.first(_measure(graph, np.zeros(node_count, np.uint8), edges, *span))

    parts = [empty_edges(0), *workers.map(measure, graph.spans(CHUNK // 4))]
    source, target, length = map(np.concatenate, zip(*parts, strict=True))
    return GraphSpace(node_count, source, target, length, size=size)


@kernel
def _measure(
    graph: Adjacency, marked: NDArray[np.uint8], edges: Edges, first: int, last: int
) -> int:
    """List and measure each edge from its larger end, by walking the other's neighbours."""
    count = 0
    for node in range(first, last):
        for entry in range(graph.start[node], graph.stop[node]):
            other = graph.neighbour[entry]
            add_edge(edges, count, node, other, 0.0)
            count += _rank(graph, other) < _rank(graph, node)
    node = first
    for edge in range(count):
        prefetch(graph.start, edges.target[min(edge + AHEAD, count - 1)])
        prefetch_edges(graph, edges.target[min(edge + AHEAD // 2, count - 1)])
        if not edge or edges.source[edge] != node:
            _mark(graph, marked, node, 0)
            node = edges.source[edge]
            _mark(graph, marked, node, 1)
        other, shared = edges.target[edge], 2
        for entry in range(graph.start[other], graph.stop[other]):
            shared += marked[graph.neighbour[entry]]
        exact = 1 - shared / np.sqrt((_degree(graph, node) + 1) * (_degree(graph, other) + 1))
        # Down, but not past a round number that float error has just missed.
        edges.weight[edge] = np.floor(exact * 1e12 + 1e-3) / 1e12
    return count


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
