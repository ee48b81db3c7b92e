"""The centre of each cluster, as scikit-learn defines it. Rows count by their weights."""

import numpy as np
import scipy

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.models.dataset import Dataset
from densigraph.algorithms.workers import Workers

_DISTANCES_AT_ONCE = 1 << 20


def centroids(points: Floats, labels: Rows, weights: Floats) -> Floats:
    """Each cluster's weighted mean."""
    rows = np.flatnonzero(labels >= 0)
    shape = labels.max() + 1, len(labels)
    shares = scipy.sparse.csr_array((weights[rows], (labels[rows], rows)), shape)
    means: Floats = shares @ points / shares.sum(axis=1)[:, None]
    return means


def medoids(data: Dataset, labels: Rows, weights: Floats, workers: Workers) -> Longs:
    """Each cluster's row with the least weighted sum of distances to its others."""
    by_label = np.argsort(labels, kind="stable").astype(np.int32)
    _, *clusters = np.split(by_label, np.searchsorted(labels[by_label], range(labels.max() + 1)))
    return np.array([_medoid(data, members, weights, workers) for members in clusters], np.int64)


def _medoid(data: Dataset, members: Rows, weights: Floats, workers: Workers) -> int:
    """It takes time in the square of the cluster's size."""
    space, sources, columns = data.space, members, members
    if data.coordinates:
        values, metric = data.coordinates
        space = Dataset.of_points(values[members], metric).space
        sources = columns = np.arange(len(members), dtype=np.int32)

    def totals(start: int, stop: int) -> Floats:
        distances = space.distances(sources[start:stop], workers.alone())
        weighted: Floats = distances[:, columns] * weights[members]
        return np.asarray(weighted.sum(axis=1))

    parts = workers.over(len(members), max(_DISTANCES_AT_ONCE // space.size, 1), totals)
    return int(members[np.concatenate(parts).argmin()])
