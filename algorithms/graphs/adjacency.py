"""Each node's distinct neighbours, nearest first: the same whatever order the edges came in."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.checks import MOST_NODES, as_rows, check_count
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.graphs.blocks import neighbour_lists
from densigraph.algorithms.kernels.jit import inline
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
def prefetch_bounds(graph: Adjacency, node: int) -> None:
    prefetch(graph.start, node)
    prefetch(graph.stop, node)


@inline
def prefetch_edges(graph: Adjacency, node: int) -> None:
    """Fetch a node's first few entries, which may lie in two lines of the cache."""
    for entry in (graph.start[node], min(graph.start[node] + 7, graph.stop[node] - 1)):
        prefetch(graph.neighbour, entry)
        if len(graph.length):
            prefetch(graph.length, entry)


@inline
def neighbour_ahead(graph: Adjacency, entry: int) -> int:
    """The node that a walk over all entries will soon meet."""
    return int(graph.neighbour[min(entry + AHEAD, len(graph.neighbour) - 1)])


@inline
def first_entries(graph: Adjacency, node: int) -> range:
    """The entries whose far ends are worth prefetching."""
    return range(graph.start[node], min(graph.stop[node], graph.start[node] + AHEAD))


def checked_ends(
    node_count: int, source: ArrayLike, target: ArrayLike, workers: Workers
) -> tuple[Rows, Rows]:
    """The ends of the edges as `build_adjacency` takes them, or `InvalidInput`."""
    check_count(node_count, 0, "The number of nodes")
    if node_count > MOST_NODES:
        raise InvalidInput(f"There are {node_count:,} nodes, and the most is {MOST_NODES:,}.")
    sources = _checked_nodes(source, node_count, "The edges' sources", workers)
    targets = _checked_nodes(target, node_count, "The edges' targets", workers)
    if len(sources) != len(targets):
        raise InvalidInput(f"The edges have {len(sources):,} sources and {len(targets):,} targets.")
    return sources, targets


def _checked_nodes(values: ArrayLike, count: int, name: str, workers: Workers) -> Rows:
    given = np.asarray(values)
    if given.ndim != 1 or len(given) <= CHUNK:
        return as_rows(given, count, name)
    workers.over(
        len(given), CHUNK, lambda first, last: len(as_rows(given[first:last], count, name))
    )
    return np.require(given, np.int32, ["C", "W", "A"])


def faulty_lengths(length: Floats, workers: Workers) -> Longs:
    """The places of the values that are negative, infinite or NaN."""

    def is_sound(first: int, last: int) -> bool:
        return bool(length[first:last].min() >= 0 and length[first:last].max() < np.inf)

    if all(workers.over(len(length), CHUNK, is_sound)):
        return np.empty(0, np.int64)
    return np.flatnonzero(~((length >= 0) & (length < np.inf)))


def build_adjacency(
    node_count: int, source: Rows, target: Rows, length: Floats | None, workers: Workers
) -> Adjacency:
    """The undirected graph with no loops, and only the shortest of repeated edges."""
    source, target = (np.require(ends, np.int32, ["C", "W"]) for ends in (source, target))
    given = np.empty(0) if length is None else length
    offsets, neighbour, lengths = neighbour_lists(node_count, source, target, given, workers)
    return Adjacency(offsets[:-1], offsets[1:], neighbour, lengths)


def degrees(node_count: int, source: ArrayLike, target: ArrayLike) -> Rows:
    """How many distinct other nodes each node shares an edge with.

    >>> degrees(3, [0, 0, 1, 2], [1, 1, 2, 2]).tolist()
    [1, 2, 1]
    """
    ends = checked_ends(node_count, source, target, Workers())
    graph = build_adjacency(node_count, *ends, None, Workers())
    return (graph.stop - graph.start).astype(np.int32)
