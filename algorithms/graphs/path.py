"""One shortest path, node by node, to show why two nodes are near."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.graphs.adjacency import Adjacency, length_at
from densigraph.algorithms.graphs.heap import Heap, empty_heap, pop, push
from densigraph.algorithms.kernels.jit import kernel


class Path(NamedTuple):
    crossed: Rows
    """The nodes between its ends, in order."""
    length: float


def shortest_path(graph: Adjacency, start: int, end: int, limit: float) -> Path | None:
    """A path from `start` to `end`; None if they are over `limit` apart.

    Of equal paths it takes the same one whatever order the edges came in.
    """
    node_count = len(graph.start)
    distance, onward = np.full(node_count, np.inf), np.empty(node_count, np.int32)
    _search_back(graph, int(start), int(end), limit, empty_heap(node_count), distance, onward)
    if distance[start] == np.inf:
        return None
    nodes = [int(start)]
    while nodes[-1] != end:
        nodes.append(int(onward[nodes[-1]]))
    return Path(np.array(nodes[1:-1], np.int32), float(distance[start]))


@kernel
def _search_back(
    graph: Adjacency, start: int, end: int, limit: float, heap: Heap, distance: Floats, onward: Rows
) -> None:
    """Dijkstra's search from `end`, until it reaches `start`."""
    distance[end] = 0.0
    push(heap, end, 0.0, end)
    while heap.size[0] and heap.key[0] < distance[start]:
        node = pop(heap)
        for entry in range(graph.start[node], graph.stop[node]):
            other, reached = graph.neighbour[entry], distance[node] + length_at(graph, entry)
            if reached > limit:
                break
            if reached < distance[other]:
                distance[other], onward[other] = reached, node
                push(heap, other, reached, other)
