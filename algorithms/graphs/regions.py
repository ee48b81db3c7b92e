"""Every node's nearest source, by one search from all the sources at once."""

import numpy as np

from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.graphs.adjacency import (
    CHUNK,
    Adjacency,
    first_entries,
    length_at,
    neighbour_ahead,
)
from densigraph.algorithms.graphs.heap import Heap, empty_heap, is_due, pop_batch, push
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import prefetch
from densigraph.algorithms.kernels.union_find import flatten, union
from densigraph.algorithms.space import Nearest
from densigraph.algorithms.workers import Workers


def nearest_sources(graph: Adjacency, sources: Rows, limit: float, workers: Workers) -> Nearest:
    """Each node's nearest source within `limit`: the smallest of equals, or the node itself."""
    node_count = len(graph.start)
    regions = Nearest(np.full(node_count, -1, np.int32), np.full(node_count, np.inf))
    regions.row[sources], regions.distance[sources] = sources, 0.0
    if len(sources) < node_count:
        heap = empty_heap(node_count)
        spans = graph.spans()
        workers.map(lambda span: _adopt(graph, limit, regions, *span), spans)
        workers.alone().map(lambda span: _relax_adopted(graph, limit, regions, heap, *span), spans)
        while _spread(graph, limit, regions, heap):
            workers.checkpoint(0.0)
        regions.row[sources] = sources
    return regions


def linked_sources(graph: Adjacency, regions: Nearest, limit: float, workers: Workers) -> Rows:
    """For each source, the smallest that it reaches by leaps of at most `limit` between sources.

    Along such a leap every node is at least as near its own source as the leap's ends, so it
    is enough to try the edges where two regions meet.
    """
    parent = np.arange(len(graph.start), dtype=np.int32)
    workers.alone().map(lambda span: _link(graph, regions, limit, parent, *span), graph.spans())
    flatten(parent)
    return parent


@kernel
def _adopt(graph: Adjacency, limit: float, regions: Nearest, first: int, last: int) -> None:
    """Give each other node the nearest source among its neighbours."""
    for node in range(first, last):
        for entry in range(graph.start[node], graph.stop[node]):
            length, other = length_at(graph, entry), graph.neighbour[entry]
            if regions.row[node] == node or length > min(limit, regions.distance[node]):
                break
            nearer = (length, other) < (regions.distance[node], regions.row[node])
            if nearer and regions.row[other] == other:
                regions.distance[node], regions.row[node] = length, other


@kernel
def _relax_adopted(
    graph: Adjacency, limit: float, regions: Nearest, heap: Heap, first: int, last: int
) -> None:
    """Relax each adopted node once, in any order: often that leaves few to queue.

    Across an edge of length zero, a source too has more to give: its smaller row.
    """
    for node in range(first, last):
        if regions.row[node] >= 0 and (regions.row[node] != node or graph.least == 0):
            _relax(graph, limit, regions, heap, node)


@kernel
def _spread(graph: Adjacency, limit: float, regions: Nearest, heap: Heap) -> bool:
    """Dijkstra's search, for a moment. True if there is more to do."""
    work = 0
    while heap.size[0] and work < CHUNK:
        batch = heap.batch[: pop_batch(heap, graph)]
        for node in batch:
            for entry in first_entries(graph, node):
                prefetch(regions.distance, graph.neighbour[entry])
                prefetch(regions.row, graph.neighbour[entry])
        for node in batch:
            if is_due(heap, node, regions.distance[node], regions.row[node]):
                _relax(graph, limit, regions, heap, node)
                work += graph.stop[node] - graph.start[node]
        work += len(batch)
    return bool(heap.size[0])


@inline
def _relax(graph: Adjacency, limit: float, regions: Nearest, heap: Heap, node: int) -> None:
    source, reached = regions.row[node], regions.distance[node]
    for entry in range(graph.start[node], graph.stop[node]):
        distance, other = reached + length_at(graph, entry), graph.neighbour[entry]
        if distance > limit:
            break
        if (distance, source) < (regions.distance[other], regions.row[other]):
            regions.distance[other], regions.row[other] = distance, source
            if distance + graph.least <= limit:
                push(heap, other, distance, source)


@kernel
def _link(
    graph: Adjacency, regions: Nearest, limit: float, parent: Rows, first: int, last: int
) -> None:
    for node in range(first, last):
        for entry in range(graph.start[node], graph.stop[node]):
            distance = regions.distance[node] + length_at(graph, entry)
            other = graph.neighbour[entry]
            soon = neighbour_ahead(graph, entry)
            prefetch(regions.distance, soon)
            prefetch(regions.row, soon)
            prefetch(parent, soon)
            if distance > limit:
                break
            if other < node and distance + regions.distance[other] <= limit:
                union(parent, regions.row[node], regions.row[other])
