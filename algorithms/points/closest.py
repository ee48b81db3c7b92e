"""The nearest of some chosen points, with ties going to the smallest row."""

from typing import Any

import numpy as np

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.lanes import (
    LANES,
    copies,
    lesser,
    square_root,
    store,
    truncated,
    where,
)
from densigraph.algorithms.points.index import Index
from densigraph.algorithms.points.links import unlabelled_nodes
from densigraph.algorithms.points.packet import (
    Packet,
    Parts,
    Search,
    box_rdists,
    chunk_length,
    descend,
    first_leaf,
    has_children,
    load_queries,
    next_node,
    padded,
    rdists,
    scan,
    search,
)
from densigraph.algorithms.workers import Workers


def find_closest(
    index: Index, queries: Rows, among: Mask, limit: float, workers: Workers
) -> tuple[Rows, Floats]:
    """The row and rdist of the nearest position `among`, under `limit`; else -1 and infinity."""
    # With each chosen point's row as its floor, a node knows the smallest row that it offers.
    offered = np.empty(len(among))

    def offer(start: int, stop: int) -> None:
        offered[start:stop] = np.where(among[start:stop], index.tree.row[start:stop], np.inf)

    workers.over(len(among), chunk_length(len(among)), offer)
    least = unlabelled_nodes(index.tree, offered, workers).floor
    row, rdist = np.empty(padded(len(queries)), np.int32), np.empty(padded(len(queries)))
    shared = queries, offered, least, limit, row, rdist
    search(index, len(queries), workers, Search(_search, _written), *shared)
    return row[: len(queries)], rdist[: len(queries)]


def _written(*shared: Any) -> Parts:
    *_, row, rdist, start, stop = shared
    return [(row, slice(start, stop)), (rdist, slice(start, stop))]


@kernel
def _search(
    index: Index,
    packet: Packet,
    queries: Rows,
    offered: Floats,
    least_offered: Floats,
    limit: float,
    rows: Rows,
    found: Floats,
    start: int,
    stop: int,
) -> None:
    """Ties are judged on distances: rdists a rounding error apart can share a square root."""
    for first in range(start, stop, LANES):
        count = min(LANES, stop - first)
        for place in range(count):
            packet.position[place] = queries[first + place]
        load_queries(index, packet, index.points, count)
        node, height = first_leaf(index, packet, count), 0
        bound, row = copies(limit), copies(-1.0)
        best = distance = copies(np.inf)
        while node >= 0:
            lanes, least = 0, least_offered[np.uint32(node)]
            if least < np.inf:
                # A node that is no nearer than the best can win only a tie, with a smaller row.
                needed = where(row < least, lesser(best, bound), bound)
                lanes = box_rdists(index, packet, node) < needed
            if lanes and has_children(index, node):
                height = descend(index, packet, node, lanes, height)
            elif lanes:
                for other in packet.hits.position[: scan(index, packet, node, bound)]:
                    if offered[other] == np.inf:
                        continue
                    rdist = rdists(index, packet, other)
                    candidate = rdist if index.manhattan else square_root(rdist)
                    tied = (candidate == distance) & ~(row < offered[other])
                    better = (rdist < bound) & ((candidate < distance) | tied)
                    row, distance = (
                        where(better, offered[other], row),
                        where(better, candidate, distance),
                    )
                    best = where(better, rdist, best)
                    # Just past every rdist with the same square root, so that ties are seen.
                    bound = lesser(best * (1 + 1e-15) + 1e-300, limit)
            node, height = next_node(index, packet, height, bound)
        store(rows, first, truncated(row))
        store(found, first, best)
