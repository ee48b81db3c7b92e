"""Edge lengths from shared neighbours: short inside a community, long between two."""

import numpy as np
from numpy.typing import NDArray

from algorithms.arrays import Floats, Rows
from algorithms.graphs.adjacency import CHUNK, Adjacency, build_adjacency
from algorithms.graphs.space import GraphSpace
from algorithms.kernels.jit import kernel
from algorithms.workers import Workers


def structural_space(
    node_count: int, source: Rows, target: Rows, workers: Workers, *, size: int | None = None
) -> GraphSpace:
    """The space where an edge u-v is 1 - |N[u] ∩ N[v]| / sqrt(|N[u]| |N[v]|) long, to 12 places.

    N[] holds a node and its neighbours, `via` nodes included; the fraction is the similarity
    of SCAN (Xu, Yuruk, Feng and Schweiger, 2007). An edge costs the degree of its smaller end.
    """
    graph = build_adjacency(node_count, source, target, None, workers)
    length = np.full(len(graph.neighbour), -1.0)

    def measure(span: tuple[int, int]) -> None:
        _measure(graph, np.zeros(node_count, np.uint8), length, *span)

    workers.map(measure, graph.spans(CHUNK // 4))
    measured = np.flatnonzero(length >= 0)
    source = np.repeat(np.arange(node_count, dtype=np.int32), graph.stop - graph.start)[measured]
    return GraphSpace(node_count, source, graph.neighbour[measured], length[measured], size=size)


@kernel
def _measure(
    graph: Adjacency, marked: NDArray[np.uint8], length: Floats, first: int, last: int
) -> None:
    """Measure each edge from its larger end, by walking the other's neighbours."""
    for node in range(first, last):
        start, stop = graph.start[node], graph.stop[node]
        for entry in range(start, stop):
            marked[graph.neighbour[entry]] = 1
        for entry in range(start, stop):
            other = graph.neighbour[entry]
            degree = graph.stop[other] - graph.start[other]
            if (degree, other) < (stop - start, node):
                shared = 2
                for beyond in range(graph.start[other], graph.stop[other]):
                    shared += marked[graph.neighbour[beyond]]
                exact = 1 - shared / np.sqrt((degree + 1) * (stop - start + 1))
                # Down, but not past a round number that float error has just missed.
                length[entry] = np.floor(exact * 1e12 + 1e-3) / 1e12
        for entry in range(start, stop):
            marked[graph.neighbour[entry]] = 0
