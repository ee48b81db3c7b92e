"""The HDBSCAN estimator."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy import sparse
from scipy.linalg import issymmetric
from sklearn.utils._param_validation import Interval, StrOptions

from densigraph.algorithms.analysis.centres import centroids, medoids
from densigraph.algorithms.hierarchy.selection import Selection
from densigraph.algorithms.models.dataset import Dataset
from densigraph.algorithms.models.hdbscan import HdbscanSettings, fit_hdbscan
from densigraph.algorithms.workers import Workers
from densigraph.estimators.base import DISTANCE, RUNNING, SEARCH, Constraints, at_least
from densigraph.estimators.distances import Distance, dense
from densigraph.estimators.graphs import is_graph
from densigraph.estimators.hierarchical import HierarchicalClusterer


@dataclass(eq=False, repr=False)
class HDBSCAN(HierarchicalClusterer):
    """Clusters of any shape and density, and the noise between them.

    This is exact HDBSCAN (Campello, Moulavi and Sander, 2013), with scikit-learn's parameters.
    Clusters are numbered from the largest, and ties go to the earlier row. The time is near
    linear in few dimensions, and quadratic in hundreds.

    Parameters
    ----------
    min_cluster_size : int or "auto", default=5
        The fewest rows in a cluster. "auto" is the best of `levels_`.
    min_samples : int, default=None
        A row's core distance is that to this many rows, itself included. None is
        `min_cluster_size`, or 6 if that is "auto".
    cluster_selection_epsilon : float, default=0.0
        Clusters that part at a smaller distance than this stay one.
    max_cluster_size : int, default=None
        A cluster with more rows gives way to its parts.
    metric : str or callable, default="euclidean"
        Euclidean, Manhattan, cosine and haversine (radians) are fast. Any other metric of
        scikit-learn's, and "precomputed", compares all pairs. A graph takes "structural".
    metric_params : dict, default=None
        Arguments of the metric.
    alpha : float, default=1.0
        Divides distances, but not core distances. Other values than 1 compare all pairs.
    algorithm, leaf_size, copy
        Accepted as in scikit-learn. They change nothing, and the input is never changed.
    n_jobs : int, default=None
        The threads to use. None is all cores. The result is the same for any number.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        The most stable clusters, or the finest.
    allow_single_cluster : bool, default=False
        Whether all the data may be one cluster.
    store_centers : {"centroid", "medoid", "both"}, default=None
        Which of `centroids_` and `medoids_` to compute.
    border_ratio : float, default=0.0
        Noise joins the nearest cluster if both its core distance and its distance to that cluster
        are at most this many times the cluster's typical core distance.
    embed : bool or dict, default=False
        Whether to measure in a placement of the nearest neighbours, or of a graph's edges. That
        is not exact. A dict may set its "neighbours", "dimensions" and "seed".
    weight : str, default=None
        For a graph, the edge attribute to take shortest paths over. None counts hops.
    weight_type : {"length", "strength"}, default="length"
        An edge of strength w is 1 / w long.
    progress : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster: -1 for noise, -2 for a row with an infinity, -3 for one with NaN.
    levels_, embedding_, probabilities_, outlier_scores_, condensed_tree_, minimum_spanning_tree_
        See each of these.
    centroids_, medoids_ : ndarray of shape (n_clusters, n_features)
        Each cluster's mean, and its row nearest to the others, weighted by `probabilities_`.

    Examples
    --------
    >>> X = [[0], [1], [2], [20], [21], [22], [23], [90]]
    >>> model = HDBSCAN(min_cluster_size=3).fit(X)
    >>> model.labels_.tolist()
    [1, 1, 1, 0, 0, 0, 0, -1]
    >>> model.predict([[1.5], [200]]).tolist()
    [1, -1]
    """

    min_cluster_size: int | Literal["auto"] = 5
    min_samples: int | None = None
    cluster_selection_epsilon: float = 0.0
    max_cluster_size: int | None = None
    metric: str | Callable[..., float] = "euclidean"
    metric_params: dict[str, Any] | None = None
    alpha: float = 1.0
    algorithm: str = "auto"
    leaf_size: int = 40
    n_jobs: int | None = None
    cluster_selection_method: Literal["eom", "leaf"] = "eom"
    allow_single_cluster: bool = False
    store_centers: Literal["centroid", "medoid", "both"] | None = None
    copy: bool = True
    _: KW_ONLY
    border_ratio: float = 0.0
    embed: bool | dict[str, int] = False
    weight: str | None = None
    weight_type: Literal["length", "strength"] = "length"
    progress: bool = False

    _parameter_constraints: ClassVar[Constraints] = {
        "min_cluster_size": [at_least(2), StrOptions({"auto"})],
        "min_samples": [at_least(1), None],
        "cluster_selection_epsilon": [Interval(Real, 0, None, closed="left")],
        "max_cluster_size": [at_least(1), None],
        "alpha": [Interval(Real, 0, None, closed="neither")],
        "cluster_selection_method": [StrOptions({"eom", "leaf"})],
        "allow_single_cluster": ["boolean"],
        "store_centers": [StrOptions({"centroid", "medoid", "both"}), None],
        "border_ratio": [Interval(Real, 0, None, closed="left")],
        "copy": ["boolean"],
        **DISTANCE,
        **SEARCH,
        **RUNNING,
    }

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Cluster an array, a data frame, a distance matrix or a networkx graph. `y` is unused.

        A row counts as `sample_weight` copies of itself, so one of weight 0 is left out as noise.
        """
        self._validate_params()
        given = self._checked(X, fitting=True)
        self._check_combination(given)
        params, alpha = self.metric_params or {}, self.alpha
        distance = Distance(self.metric, params, alpha, self.weight, self.weight_type, self.embed)
        with self._workers() as workers:
            features, used, rest = self._read(given, distance, sample_weight, workers)
            settings = self._settings(features.data, features.unit)
            self._keep(X, features, used, fit_hdbscan(features.data, settings, rest), workers)
            if self.store_centers:
                self._store_centers(used.of(given), workers)
        return self

    def _settings(self, data: Dataset, unit: float) -> HdbscanSettings:
        least = None if self.min_cluster_size == "auto" else int(self.min_cluster_size)
        min_samples = self.min_samples or least or HdbscanSettings().min_samples + 1
        size = data.size if data.space.weights is None else int(data.space.weights.sum())
        if min_samples > size:
            raise ValueError(
                f"min_samples ({min_samples}) must be at most the number of usable rows, and "
                f"n_samples={size}. Left out, it is min_cluster_size."
            )
        selection = Selection(
            self.cluster_selection_method,
            self.cluster_selection_epsilon * unit,
            self.max_cluster_size,
            allow_root=True if self.allow_single_cluster else None,
            only_root="core" if self.allow_single_cluster else "never",
        )
        return HdbscanSettings(least, int(min_samples) - 1, selection, self.border_ratio)

    def _check_combination(self, given: Any) -> None:
        """Refuse what scikit-learn's HDBSCAN refuses, so that a call means the same in both."""
        is_matrix = self.metric == "precomputed"
        if self.store_centers and (is_matrix or is_graph(given)):
            raise ValueError(
                "Cannot store centers when using a precomputed distance matrix or a graph."
            )
        if self.algorithm in ("kd_tree", "ball_tree"):
            from sklearn.neighbors import BallTree, KDTree

            tree = KDTree if self.algorithm == "kd_tree" else BallTree
            if self.metric not in tree.valid_metrics:
                raise ValueError(
                    f"{self.metric} is not a valid metric for a {self.algorithm}. Leave "
                    "algorithm out: it changes nothing."
                )
        is_square = is_matrix and not is_graph(given) and given.shape[0] == given.shape[1]
        if is_square and not _is_symmetric(given):
            raise ValueError(
                "The precomputed distance matrix must be symmetric, but some values differ from "
                "those across its diagonal."
            )

    def _store_centers(self, rows: Any, workers: Workers) -> None:
        model, points = self._model, dense(rows).astype(np.float64)
        probability, weights = model.probabilities(workers), model.data.space.weights
        if weights is not None:
            probability = probability * weights
        if self.store_centers != "medoid":
            self.centroids_ = centroids(points, model.labels, probability)
        if self.store_centers != "centroid":
            self.medoids_ = points[medoids(model.data, model.labels, probability, workers)]


def _is_symmetric(matrix: Any) -> bool:
    """But for rounding. A sparse matrix may hold a pair once, as a neighbour graph does."""
    if sparse.issparse(matrix) or np.isnan(matrix.min()):
        return True
    return bool(issymmetric(matrix) or np.allclose(matrix, matrix.T, rtol=1e-5, atol=1e-8))
