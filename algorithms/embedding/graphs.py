"""A graph placed by its own edges, where an edge among shared neighbours pulls hardest."""

import numpy as np
import scipy
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.embedding.forces import Forces, place_nodes
from densigraph.algorithms.embedding.placement import (
    PlacedSpace,
    Placement,
    best_supported,
    set_apart,
)
from densigraph.algorithms.embedding.settings import Embedding
from densigraph.algorithms.graphs.adjacency import build_adjacency
from densigraph.algorithms.graphs.structural import structural_edges
from densigraph.algorithms.hierarchy.level_scores import sample_ties
from densigraph.algorithms.workers import Workers

_FORCES = Forces(decay=1.5, push=0.35)
_LEAST_SIMILARITY = 0.2
"""Added to each edge's structural similarity, so that every edge pulls."""
_STRENGTH_RANGE = 1e3
"""No edge counts for more than this many of the median edge, or for less than its inverse."""
_MOST_LISTED = 30
"""How many of a new node's edges decide its place."""
_CHUNK = 2048


def embed_graph(
    node_count: int,
    source: Rows,
    target: Rows,
    strength: Floats | None,
    embedding: Embedding,
    workers: Workers,
    *,
    size: int | None = None,
) -> Placement:
    """A place for each node. The first `size` are to be clustered, and the rest are `via` nodes.

    Direction and loops are ignored, and of repeated edges the strongest counts. A strength may be
    infinite, and one of 0 is no edge. The order of the edges does not matter.

    >>> ends = np.array([[0, 1, 2], [1, 2, 0]], np.int32)
    >>> embed_graph(3, *ends, None, Embedding(dimensions=2), Workers()).places.shape
    (3, 2)
    """
    embedding.check()
    if strength is not None:
        kept = strength > 0
        source, target, strength = source[kept], target[kept], strength[kept]
    stage = workers.phase("comparing neighbours", 0, 0.1)
    # The adjacency keeps the least length of repeated edges, which is here the greatest strength.
    lengths = None if strength is None else -strength
    adjacency = build_adjacency(node_count, source, target, lengths, stage)
    start = np.append(adjacency.start, len(adjacency.neighbour))
    weight = np.ones(start[-1]) if strength is None else _in_range(-adjacency.length)
    shape = node_count, node_count
    graph = scipy.sparse.csr_array((weight.astype(np.float32), adjacency.neighbour, start), shape)

    edges = structural_edges(adjacency, workers.phase("comparing neighbours", 0.1, 0.2))
    similarity = (_LEAST_SIMILARITY + 1 - edges.weight).astype(np.float32)
    pulls = scipy.sparse.csr_array((similarity, (edges.source, edges.target)), shape)
    del adjacency, edges, similarity, weight
    pulls = pulls + pulls.T
    if strength is not None:
        pulls = pulls * graph
    places = place_nodes(pulls, _FORCES, embedding, workers.phase("placing", 0.2, 0.95))
    apart = set_apart(
        places, scipy.sparse.csgraph.connected_components(graph, connection="strong")[1]
    )

    row_of_node = np.arange(node_count, dtype=np.int32)
    if size is not None and size < node_count:
        # In the score, a via node sides with the clustered row that is nearest to it.
        stage = workers.phase("placing", 0.95, 1)
        row_of_node = PlacedSpace(places, apart).nearest(row_of_node < size, stage).row
    chance = 0.12 + 0.9 / max(node_count, 1) ** 0.5  # as measured on random graphs
    ties = sample_ties(graph, row_of_node)._replace(chance_lifetime=chance)
    return Placement(places, ties, apart)


def place_new_nodes(
    fitted: Placement,
    count: int,
    new_node: Rows,
    known_node: Rows,
    strength: Floats | None,
    workers: Workers,
) -> Floats:
    """Places for `count` new nodes, by their edges to fitted nodes, which do not move.

    Each takes the place of its best supported neighbour. One with no edge is out of all reach.
    """
    strength = np.ones(len(new_node)) if strength is None else strength.clip(max=1e30)
    order = np.lexsort((-strength, known_node, new_node))
    pairs = new_node[order].astype(np.int64) << 32 | known_node[order]
    order = order[np.unique(pairs, return_index=True)[1]]
    order = order[np.lexsort((-strength[order], new_node[order]))]
    rank = np.arange(len(order)) - np.searchsorted(new_node[order], new_node[order])
    order, rank = order[rank < _MOST_LISTED], rank[rank < _MOST_LISTED]

    shape = count, rank.max(initial=0) + 1
    rows, weights = np.zeros(shape, np.int32), np.zeros(shape)
    rows[new_node[order], rank], weights[new_node[order], rank] = known_node[order], strength[order]
    places = np.full((count, fitted.places.shape[1]), -4 * fitted.apart)
    linked = np.flatnonzero(weights[:, 0] > 0)

    def place(start: int, stop: int) -> None:
        nodes = linked[start:stop]
        places[nodes] = fitted.places[best_supported(fitted.places, rows[nodes], weights[nodes])]

    workers.over(len(linked), _CHUNK, place)
    return places


def _in_range(strength: Floats) -> NDArray[np.float64]:
    """The strengths as multiples of their median, within `_STRENGTH_RANGE`."""
    finite = strength[strength < np.inf]
    with np.errstate(over="ignore"):
        relative = strength / (np.median(finite) if len(finite) else 1.0)
    return relative.clip(1 / _STRENGTH_RANGE, _STRENGTH_RANGE)
