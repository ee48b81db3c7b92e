"""Every node's nearest source, and the sources whose regions meet."""

import numpy as np

from densigraph.algorithms.arrays import NOISE, Mask, Rows
from densigraph.algorithms.graphs.adjacency import CHUNK, Adjacency, length_at
from densigraph.algorithms.graphs.spreading import nearest_lists
from densigraph.algorithms.kernels.buckets import Edges, add_edge, empty_edges
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.prefetch import AHEAD, prefetch
from densigraph.algorithms.kernels.union_find import find, separate, union_shared
from densigraph.algorithms.space import Nearest
from densigraph.algorithms.workers import Workers


def nearest_sources(
    graph: Adjacency, sources: Rows | Mask, limit: float, workers: Workers
) -> Nearest:
    """Each node's nearest source within `limit`: the smallest of equals, or the node itself.

    The sources are some nodes, or a mask of the first nodes.
    """
    is_source = np.zeros(len(graph.start), np.bool_)
    if sources.dtype == np.bool_:
        is_source[: len(sources)] = sources
    else:
        is_source[sources] = True
    # Across an edge of length zero, a source has more to give than itself: a smaller row.
    relays = ~is_source if graph.least else np.ones_like(is_source)
    row, distance, *_ = nearest_lists(graph, is_source, relays, 1, limit, workers)
    if not graph.least:
        row[is_source] = np.flatnonzero(is_source)
    return Nearest(row, distance)


def linked_regions(
    graph: Adjacency, regions: Nearest, size: int, limit: float, workers: Workers
) -> Rows:
    """For each node below `size`, the smallest source that its own reaches, or -1 if it has none.

    Sources reach each other by leaps of at most `limit`. Along such a leap every node is at least
    as near its own source as the leap's ends, so it is enough to try the edges where two regions
    meet.
    """
    parent, group = np.empty(size, np.int32), np.empty(size, np.int32)

    def link(span: tuple[int, int]) -> None:
        first, last = span
        leaps = empty_edges(graph.stop[last - 1] - graph.start[first])
        count = _leaps(graph, regions, limit, leaps, first, last)
        _link(parent, leaps.source[:count], leaps.target[:count])

    workers.over(size, CHUNK // 4, separate, parent)
    workers.map(link, graph.spans(CHUNK // 4))
    workers.over(size, CHUNK // 4, _roots, parent, regions.row, group)
    return group


@kernel
def _leaps(
    graph: Adjacency, regions: Nearest, limit: float, leaps: Edges, first: int, last: int
) -> int:
    """List and count the pairs of sources that these nodes' edges put within `limit`."""
    tried = count = 0
    for node in range(first, last):
        for entry in range(graph.start[node], graph.stop[node]):
            distance = regions.distance[node] + length_at(graph, entry)
            if distance > limit:
                break
            add_edge(leaps, tried, regions.row[node], graph.neighbour[entry], distance)
            tried += graph.neighbour[entry] < node
    for leap in range(tried):
        soon = leaps.target[min(leap + 2 * AHEAD, tried - 1)]
        prefetch(regions.distance, soon)
        prefetch(regions.row, soon)
        one, other = leaps.source[leap], regions.row[leaps.target[leap]]
        distance = leaps.weight[leap] + regions.distance[leaps.target[leap]]
        add_edge(leaps, count, one, other, distance)
        count += (distance <= limit) & (one != other)
    return count


@kernel
def _link(parent: Rows, one: Rows, other: Rows) -> None:
    """Join the sets of each pair. Other threads write to `parent`, so it is fetched well ahead."""
    last = len(one) - 1
    for pair in range(len(one)):
        prefetch(parent, other[min(pair + 2 * AHEAD, last)])
        prefetch(parent, parent[other[min(pair + AHEAD // 2, last)]])
        union_shared(parent, one[pair], other[pair])


@kernel
def _roots(parent: Rows, source: Rows, group: Rows, first: int, last: int) -> None:
    for node in range(first, last):
        prefetch(parent, source[min(node + AHEAD, last - 1)])
        group[node] = NOISE if source[node] < 0 else find(parent, source[node])
