"""Each vector's nearest neighbours, and the nearest fitted vectors of new ones."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.points.metrics import MetricName
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.workers import Workers

Vectors = NDArray[Any]


class Neighbours(NamedTuple):
    """A list for each vector, nearest first. Short lists end in row -1 at infinity."""

    rows: Rows
    distances: NDArray[np.float32]


class NeighbourIndex(NamedTuple):
    """What `nearest_fitted` searches. Every field is a plain array."""

    vectors: Vectors


def nearest_neighbours(
    vectors: Vectors, count: int, metric: MetricName, workers: Workers
) -> Neighbours:
    """The `count` nearest other rows of each row. Ties go to the smallest row."""
    return index_and_neighbours(vectors, count, metric, workers)[1]


def index_and_neighbours(
    vectors: Vectors, count: int, metric: MetricName, workers: Workers
) -> tuple[NeighbourIndex, Neighbours]:
    """An index for `nearest_fitted`, and what `nearest_neighbours` returns."""
    index = NeighbourIndex(vectors)
    rows, distances = nearest_fitted(index, vectors, count + 1, metric, workers)
    own = rows == np.arange(len(rows))[:, None]
    own[:, -1] |= ~own.any(axis=1)
    return index, Neighbours(rows[~own].reshape(-1, count), distances[~own].reshape(-1, count))


def nearest_fitted(
    index: NeighbourIndex, queries: Vectors, count: int, metric: MetricName, workers: Workers
) -> Neighbours:
    """The `count` nearest fitted rows of each new vector, by the metric of the fit."""
    rows, distances = PointSpace(index.vectors, metric).neighbours(queries, count, workers)
    return Neighbours(rows, distances.astype(np.float32))


def search_bytes(size: int, dimensions: int, count: int) -> int:
    """The most memory that a search takes beyond the vectors, its answer included."""
    return size * (32 * dimensions + 32 * count)
