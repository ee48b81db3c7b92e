"""Vectors placed by the graph of their nearest neighbours, with their outliers set aside.

Equal vectors are one node, and nodes are numbered by a hash of their content. So the places do
not depend on the order of the rows.

The pulls would draw an outlier into whichever cluster is least far from it. So its *spacing*,
the mean distance to its nearest neighbours, is measured among the vectors themselves, and a
node that is much more widely spaced than the region around it is thrown clear.
"""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.embedding.forces import Forces, place_nodes
from densigraph.algorithms.embedding.placement import Placement, best_supported, placement_bytes
from densigraph.algorithms.embedding.settings import Embedding
from densigraph.algorithms.hierarchy.level_scores import Ties, sample_ties
from densigraph.algorithms.neighbours.search import (
    NeighbourIndex,
    Neighbours,
    distinct_neighbours,
    nearest_fitted,
    search_bytes,
)
from densigraph.algorithms.neighbours.vectors import Vectors
from densigraph.algorithms.workers import Workers

_FORCES = Forces(decay=4.0, push=0.4)
_FINENESS = 0.2
"""Twice a graph's, since a fixed number of neighbours reaches across small clusters."""
_FEW_VECTORS = 30
_SPACING_NEIGHBOURS = 10
_REGION_STEPS = 8
_LEAST_OUTLYING_RATIO = 1.5
_THROW = 0.5
"""How far a node at the limit of its spacing is thrown: about the gap between two clusters."""
_FARTHEST_THROW = 20.0
_CHUNK = 2048


class Spacing(NamedTuple):
    """How far each row is from its neighbours, and how far it may be before it is an outlier."""

    own: Floats
    limit: Floats
    densest: float
    """The spacing of the densest hundredth of the distinct vectors."""


class VectorPlacement(NamedTuple):
    placement: Placement
    spacing: Spacing
    search: NeighbourIndex
    neighbour_count: int

    def glosh(self) -> Floats:
        """How outlying each row is among the vectors themselves: 1 - densest / own spacing."""
        return _glosh(self.spacing.own, self.spacing.densest)


class NewPlaces(NamedTuple):
    places: Floats
    glosh: Floats


def embed_vectors(
    vectors: Vectors,
    metric: str,
    embedding: Embedding,
    workers: Workers,
    weights: Floats | None = None,
) -> VectorPlacement:
    """A place for each vector, by cosine, Euclidean or Manhattan neighbours.

    A row counts as `weights` copies of itself. Beside the search, the time is linear.

    >>> vectors = np.random.default_rng(0).normal(size=(100, 20))
    >>> embed_vectors(vectors, "cosine", Embedding(), Workers()).placement.places.shape
    (100, 8)
    """
    embedding.check()
    stage = workers.phase("neighbours", 0, 0.6)
    found = distinct_neighbours(vectors, embedding.neighbours, metric, stage)
    index, first_rows, node_of_row, lists = found
    del found
    # Among few vectors, a long list would reach across every gap.
    count = min(embedding.neighbours, max(len(first_rows) // 5, 2), max(len(first_rows) - 1, 1))
    lists = Neighbours(np.ascontiguousarray(lists.rows[:, :count]), lists.distances[:, :count])
    if len(first_rows) < 2:
        lists = Neighbours(np.zeros_like(lists.rows), np.zeros_like(lists.distances))

    stage = workers.phase("linking neighbours", 0.6, 0.68)
    growth = _growth(lists.distances)
    spacing = _spacing(lists, growth, stage)
    graph = _as_matrix(lists.rows, _link_weights(lists.distances))
    del lists
    stage.checkpoint(0.5)
    graph = graph + graph.T
    places = place_nodes(graph, _FORCES, embedding, workers.phase("placing", 0.68, 1))

    throw = _throw(spacing.own, spacing.limit, embedding.dimensions)
    places += _scattered(throw, embedding)
    # Outliers are left out of the score. A few vectors with many copies have no graph to speak of.
    row_count = len(vectors) if weights is None else weights.sum()
    are_stacks = len(first_rows) <= min(_FEW_VECTORS, row_count / 3)
    ties = sample_ties(graph, np.where((throw > 0) | are_stacks, -1, first_rows))
    ties = _calibrated(ties, len(first_rows), growth / 2 if metric == "cosine" else growth)
    by_row = Spacing(spacing.own[node_of_row], spacing.limit[node_of_row], spacing.densest)
    return VectorPlacement(Placement(places[node_of_row], ties), by_row, index, count)


def place_new_vectors(
    fitted: VectorPlacement, vectors: Vectors, metric: str, workers: Workers
) -> NewPlaces:
    """Places for new vectors, each on its own, beside fitted ones that do not move.

    A new vector takes the place of its best supported neighbour, and is thrown clear of it if it
    is an outlier there. A copy or near copy of a fitted vector has that vector's place and score.
    """
    old_places, spacing = fitted.placement.places, fitted.spacing
    dimensions = old_places.shape[1]
    stage = workers.phase("neighbours", 0, 0.8)
    lists = nearest_fitted(fitted.search, vectors, fitted.neighbour_count, metric, stage)
    new = NewPlaces(np.empty((len(vectors), dimensions)), np.empty(len(vectors)))

    def place(start: int, stop: int) -> None:
        rows, distances = (
            fitted.search.first_rows[lists.rows[start:stop]],
            lists.distances[start:stop],
        )
        is_known = distances[:, 0] <= 0.1 * spacing.own[rows[:, 0]]
        anchor = best_supported(old_places, rows, _link_weights(distances))
        anchor[is_known] = rows[is_known, 0]
        own = np.where(is_known, spacing.own[anchor], _own_spacing(distances))
        throw = _throw(own, spacing.limit[rows].mean(axis=1), dimensions)
        throw[is_known] = 0
        new.places[start:stop] = old_places[anchor] - throw[:, None] / np.sqrt(dimensions)
        new.glosh[start:stop] = _glosh(own, spacing.densest)

    workers.phase("placing", 0.8, 1).over(len(vectors), _CHUNK, place)
    return new


def embedding_bytes(size: int, dimensions: int, embedding: Embedding) -> int:
    """An upper bound for the memory of `embed_vectors`, beside the vectors."""
    links = 40 * size * embedding.neighbours
    placing = placement_bytes(size, 0, embedding.dimensions) + links
    return search_bytes(size, dimensions, embedding.neighbours) + placing


def _link_weights(distances: NDArray[np.float32]) -> NDArray[np.float32]:
    """1 / √rank, and less in proportion for a neighbour that is farther than the fourth."""
    count = distances.shape[1]
    near = distances[:, min(3, count // 2), None]
    weights = np.divide(near, distances, out=np.ones_like(distances), where=distances > near)
    np.maximum(weights, 0.05, out=weights)
    weights /= np.sqrt(np.arange(1, count + 1, dtype=np.float32))
    return weights


def _as_matrix(rows: Rows, values: NDArray[np.float32]) -> "scipy.sparse.csr_array":
    size, count = rows.shape
    start = np.arange(size + 1, dtype=np.int32 if rows.size < 2**31 else np.int64) * count
    return scipy.sparse.csr_array((values.ravel(), rows.ravel(), start), (size, size))


def _own_spacing(distances: NDArray[np.float32]) -> Floats:
    spacing: Floats = distances[:, :_SPACING_NEIGHBOURS].mean(axis=1, dtype=np.float64)
    return spacing.clip(1e-30)


def _spacing(lists: Neighbours, growth: float, workers: Workers) -> Spacing:
    """A node's region is where a short walk along nearest neighbours leads, which is inwards.

    So a sparse cluster is its own region, and a sparse fringe is not.
    """
    own = _own_spacing(lists.distances)
    if not len(own):
        return Spacing(own, own, 0.0)
    nearest = lists.rows[:, :_SPACING_NEIGHBOURS]
    steps = _as_matrix(nearest, np.full(nearest.shape, 1 / nearest.shape[1], np.float32))
    region = own.astype(np.float32)
    for _ in range(_REGION_STEPS):
        workers.checkpoint(0.0)
        region = steps @ region
    densest, median = np.quantile(own, [0.01, 0.5])
    # A clump of near copies must not make outliers of the ordinary vectors around it.
    region = np.maximum(region, 0.75 * median)
    ratios = own / region
    middle, upper = np.quantile(ratios, [0.5, 0.75])
    # In few dimensions even a Gaussian's tail is widely spaced.
    tail = _LEAST_OUTLYING_RATIO + 20 * min(growth, 0.5) ** 2
    limit = max(upper * np.sqrt(upper / middle), tail)
    return Spacing(own, limit * region, float(densest))


def _throw(own: Floats, limit: Floats, dimensions: int) -> Floats:
    """How far to move each node. In a picture's few dimensions it would only land elsewhere."""
    if dimensions <= 3:
        return np.zeros(len(own))
    squared = np.square(np.minimum(own / limit, 10))
    throw = np.minimum(_THROW * np.square(np.square(squared)), _FARTHEST_THROW)
    return np.where(own > limit, throw, 0.0)


def _scattered(throw: Floats, embedding: Embedding) -> Floats:
    """Moves in random directions, of one to four times each throw.

    Outliers then thin out steadily with distance. On one shell they would form chance clusters.
    """
    random = np.random.default_rng([embedding.seed, 1])
    directions = random.random((len(throw), embedding.dimensions)) - 0.5
    lengths = throw / random.uniform(0.25, 1, len(throw))
    moves: Floats = directions * (lengths / np.sqrt(np.square(directions).sum(axis=1)))[:, None]
    return moves


def _glosh(own: Floats, densest: float) -> Floats:
    return (1 - densest / own).clip(0)


def _growth(distances: NDArray[np.float32]) -> float:
    """The power of the rank with which distances grow along the lists.

    For Euclidean distance it is 1 over the vectors' own dimension, and for cosine twice that.
    """
    size, count = distances.shape
    if count < 4:
        return 1.0  # too few to tell, so assume the worst
    sample = distances[:: 1 + size // 10_000, [count // 4 - 1, count // 2 - 1, count - 1]]
    # The lesser of two doublings, since a list may cross a gap in one of them.
    return float(np.median(np.diff(np.log2(sample.clip(1e-30))), axis=0).min())


def _calibrated(ties: Ties, size: int, inverse_dimension: float) -> Ties:
    """With the lifetimes that chance gives so many vectors, as measured on random ones.

    A placement tears a sheet sooner than a ball, and beyond ten dimensions it tears nothing.
    """
    for_few = min(1 + 20 / max(size, 1) ** 0.5, 3)
    return ties._replace(
        fineness=_FINENESS,
        chance_lifetime=min(0.12 + 1.2 * for_few * inverse_dimension, 2),
        firm_lifetime=float(np.clip(4 * for_few * (inverse_dimension - 0.1), 0, 3)),
    )
