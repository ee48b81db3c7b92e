"""A DBSCAN clustering, with the choice of what its caller leaves open."""

import sys
from dataclasses import dataclass

from densigraph.algorithms.analysis.knee import knee
from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.dbscan import DensityClusters, density_clusters
from densigraph.algorithms.models.cache import NO_CACHE, Cache
from densigraph.algorithms.models.dataset import Dataset
from densigraph.algorithms.workers import Workers

DEFAULT_MIN_PTS = 5
_MOST_CHOSEN_MIN_PTS = 10_000
LEAST_EPS = sys.float_info.min
"""The eps for a knee of 0. It joins only rows that coincide."""


@dataclass(frozen=True)
class DbscanModel:
    """The clusters at one density."""

    data: Dataset
    eps: float | None
    """None if it was left to choose, and no row has `min_pts` in reach."""
    min_pts: int
    clusters: DensityClusters

    @property
    def labels(self) -> Rows:
        """Each row's cluster, or -1."""
        return self.clusters.labels


def min_pts_for(given: int | None, dimensions: int, *, eps_given: bool) -> int:
    """The given minPts, or the usual one.

    Twice the dimensions is the rule of Sander, Ester, Kriegel and Xu (1998).
    """
    usual = DEFAULT_MIN_PTS if eps_given or not dimensions else 2 * dimensions
    return given or min(usual, _MOST_CHOSEN_MIN_PTS)


def fit_dbscan(
    data: Dataset, eps: float | None, min_pts: int | None, workers: Workers, cache: Cache = NO_CACHE
) -> DbscanModel:
    """The exact clusters. With no `eps`, it is the knee of the k-distance curve.

    >>> import numpy as np
    >>> data = Dataset.of_points(np.array([[0.0], [1], [2], [9]]), "euclidean")
    >>> fit_dbscan(data, 1.0, 3, Workers()).labels.tolist()
    [0, 0, 0, -1]
    """
    min_pts = min_pts_for(min_pts, data.dimensions, eps_given=eps is not None)
    choosing = 0.5 if eps is None else 0.0
    if eps is None:
        stage = workers.phase("core distances", 0.0, choosing)
        eps = knee(data.core_distances(min_pts - 1, stage, cache))
        eps = None if eps is None else max(eps, LEAST_EPS)
    stage = workers.phase("clustering", choosing, 1.0)
    # With no knee there is no core, whatever the eps.
    return DbscanModel(data, eps, min_pts, density_clusters(data.space, eps or 1.0, min_pts, stage))
