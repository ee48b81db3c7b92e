"""Shortcuts past the nodes that paths may cross but that are not counted.

A search for a ball could wander among such nodes for as long as the graph is large. So each
node gets edges straight to the nearest clustered nodes that it reaches across them alone.
"""

import math

import numpy as np

from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.graphs.adjacency import Adjacency, length_at, neighbour_ahead
from densigraph.algorithms.graphs.balls import first_width
from densigraph.algorithms.graphs.spreading import (
    Lists,
    admit,
    list_spans,
    nearest_lists,
    prefetch_list,
)
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.weights import MinPts
from densigraph.algorithms.workers import Workers

SHORTCUT_BYTES = 12


def shortcut_graph(
    graph: Adjacency, size: int, min_pts: MinPts, bound: float, most_bytes: int, workers: Workers
) -> Adjacency:
    """A graph with the same balls under `bound`, whose edges end at clustered nodes.

    A node's shortcuts may stop once they make up minPts, as no ball then reaches past them. By
    weight, the table is widened until all do. Past `most_bytes`, it raises `InvalidInput`.
    """
    if size == len(graph.start):
        return graph
    width = first_width(min_pts)
    while SHORTCUT_BYTES * width * len(graph.start) <= most_bytes:
        shortcuts = _shortcuts(graph, size, width, bound, workers)
        if min_pts.weights is None or _hold_enough(
            shortcuts, width, min_pts.weights, min_pts.least
        ):
            return shortcuts
        del shortcuts
        width = min(2 * width, size + 1)
    raise InvalidInput(
        f"Lists of the {width:,} nearest nodes across via nodes do not fit in memory. Give a "
        "smaller minPts or minSamples, or leave out the nodes that weigh least."
    )


@kernel
def _hold_enough(shortcuts: Adjacency, width: int, weights: Floats, least: int) -> bool:
    """Whether each list that was cut short weighs `least`, with its node if that is clustered."""
    for node in range(len(shortcuts.start)):
        if shortcuts.stop[node] - shortcuts.start[node] == width:
            total = weights[node] if node < len(weights) else 0.0
            for entry in range(shortcuts.start[node], shortcuts.stop[node]):
                total += weights[shortcuts.neighbour[entry]]
                if total >= least:
                    break
            if total < least:
                return False
    return True


def _shortcuts(
    graph: Adjacency, size: int, width: int, bound: float, workers: Workers
) -> Adjacency:
    is_via = np.ones(len(graph.start), np.bool_)
    is_via[:size] = False
    lists = nearest_lists(graph, ~is_via, is_via, width, math.nextafter(bound, 0), workers)
    start, stop = np.empty_like(graph.start), np.empty_like(graph.start)
    shortcuts = Adjacency(start, stop, lists.row, lists.distance)
    spans = list_spans(graph, width)
    least = workers.map(lambda span: _finish(graph, size, lists, shortcuts, *span), spans)
    return shortcuts._replace(least=min(least))


@kernel
def _finish(
    graph: Adjacency, size: int, lists: Lists, shortcuts: Adjacency, first: int, last: int
) -> float:
    """Fill the lists of clustered nodes, and bound all. Returns the shortest of those filled."""
    least = np.inf
    for node in range(first, last):
        start = stop = node * lists.width
        if node < size:
            _take_shortcuts(graph, size, lists, node)
            least = min(least, lists.distance[start])
        for entry in range(start, start + lists.width):
            stop += lists.row[entry] >= 0
        shortcuts.start[node], shortcuts.stop[node] = start, stop
    return least


@inline
def _take_shortcuts(graph: Adjacency, size: int, lists: Lists, node: int) -> None:
    """Replace a clustered node's list by its clustered neighbours and the others' shortcuts."""
    width = lists.width
    lists.row[node * width], lists.distance[node * width] = -1, np.inf
    for entry in range(graph.start[node], graph.stop[node]):
        prefetch_list(lists, neighbour_ahead(graph, entry))
        other, length = graph.neighbour[entry], length_at(graph, entry)
        if other < size:
            _take(lists, node, other, length)
            continue
        for shortcut in range(other * width, (other + 1) * width):
            if not _take(lists, node, lists.row[shortcut], length + lists.distance[shortcut]):
                break


@inline
def _take(lists: Lists, node: int, row: int, distance: float) -> bool:
    """False if the row is too far. A full list has no need of one that ties with its last."""
    if distance > lists.limit or distance >= lists.distance[(node + 1) * lists.width - 1]:
        return False
    if row != node:
        admit(lists, node, row, distance, row)
    return True
