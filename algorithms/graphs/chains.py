"""The same distances between clustered nodes, across fewer via nodes.

A via node with two edges is only a bend in a path, and one with fewer leads nowhere. On roads
most are such, so each chain of them becomes one edge.
"""

import numpy as np

from densigraph.algorithms.arrays import Longs, Mask, Rows
from densigraph.algorithms.graphs.adjacency import (
    CHUNK,
    Adjacency,
    build_adjacency,
    length_at,
    prefetch_edges,
)
from densigraph.algorithms.graphs.steps import are_whole
from densigraph.algorithms.kernels.buckets import Edges, add_edge, empty_edges
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.prefetch import AHEAD, prefetch
from densigraph.algorithms.workers import Workers

_ENTRIES_A_BEND = 16
"""A graph with more entries than this for each node of a chain is not worth building anew."""


def without_chains(graph: Adjacency, size: int, workers: Workers) -> Adjacency:
    """The graph itself, or a smaller one in which the nodes below `size` keep their numbers.

    A junction that loses a dead end may become a bend, so this repeats while the graph shrinks.
    """
    if size < len(graph.start) and not are_whole(graph.length, 1.0, workers):
        return graph  # fractions of a step would round otherwise if added in another order
    while size < len(graph.start):
        kept = np.ones(len(graph.start), np.bool_)
        chained = workers.over(len(kept) - size, CHUNK // 8, _mark_chains, graph, size, kept)
        if _ENTRIES_A_BEND * sum(chained) <= len(graph.neighbour):
            break
        graph = _contracted(graph, kept, workers)
    return graph


def _contracted(graph: Adjacency, kept: Mask, workers: Workers) -> Adjacency:
    nodes, number = np.flatnonzero(kept), np.empty(len(kept), np.int32)
    number[nodes] = np.arange(len(nodes), dtype=np.int32)

    def walk(origins: Longs) -> Edges:
        room = (graph.stop[origins] - graph.start[origins]).sum()
        walks, behind, found = empty_edges(room), np.empty(room, np.int32), empty_edges(room)
        return found.part(0, _walk(graph, kept, number, walks, behind, found, origins)).copy()

    parts = np.array_split(nodes, min(len(graph.neighbour) * 8 // CHUNK + 1, len(nodes) or 1))
    columns = list(zip(*workers.map(walk, parts), strict=True))
    source, target, length = workers.map(np.concatenate, columns)
    del columns
    smaller = build_adjacency(len(nodes), source, target, length, workers)
    return smaller._replace(least=graph.least)


@kernel
def _mark_chains(graph: Adjacency, size: int, kept: Mask, first: int, last: int) -> int:
    """Keep only the via nodes with three edges or more. Count the others that meet a via node."""
    chained = 0
    for via in range(size + first, size + last):
        start, stop = graph.start[via], graph.stop[via]
        kept[via] = stop - start > 2
        if 0 < stop - start <= 2:
            chained += max(graph.neighbour[start], graph.neighbour[stop - 1]) >= size
    return chained


@kernel
def _walk(
    graph: Adjacency,
    kept: Mask,
    number: Rows,
    walks: Edges,
    behind: Rows,
    found: Edges,
    origins: Longs,
) -> int:
    """Follow each edge of `origins` to the next kept node. All walks take a step in turn.

    `number` is each kept node's new one, and `behind` is the node that a walk has just left.
    """
    walking = count = 0
    for node in origins:
        for entry in range(graph.start[node], graph.stop[node]):
            add_edge(walks, walking, node, graph.neighbour[entry], length_at(graph, entry))
            behind[walking] = node
            walking += 1
    while walking:
        going_on = 0
        for walk in range(walking):
            prefetch(graph.start, walks.target[min(walk + AHEAD, walking - 1)])
            prefetch_edges(graph, walks.target[min(walk + AHEAD // 2, walking - 1)])
            origin, node, length = walks.source[walk], walks.target[walk], walks.weight[walk]
            if kept[node]:
                add_edge(found, count, number[origin], number[node], length)
                count += origin < node
            elif graph.stop[node] - graph.start[node] == 2:
                entry = graph.start[node] + (graph.neighbour[graph.start[node]] == behind[walk])
                length += length_at(graph, entry)
                add_edge(walks, going_on, origin, graph.neighbour[entry], length)
                behind[going_on] = node
                going_on += 1
        walking = going_on
    return count
