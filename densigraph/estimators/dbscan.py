"""The DBSCAN estimator."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from itertools import accumulate
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions

from densigraph.algorithms.arrays import Longs, Mask
from densigraph.algorithms.models.dbscan import fit_dbscan
from densigraph.algorithms.workers import Workers
from densigraph.estimators.base import DISTANCE, RUNNING, SEARCH, Constraints, at_least, over_rows
from densigraph.estimators.density import DensityClusterer
from densigraph.estimators.distances import Distance
from densigraph.estimators.graphs import is_graph


@dataclass(eq=False, repr=False)
class DBSCAN(DensityClusterer):
    """The clusters at one density: core rows, their borders, and noise.

    This is exact DBSCAN (Ester, Kriegel, Sander and Xu, 1996), with scikit-learn's parameters.
    A border row joins its nearest core, and ties go to the earlier row. Clusters are numbered
    from the largest. No neighbourhood is stored, so a wide `eps` costs no memory.

    Parameters
    ----------
    eps : float or "auto", default=0.5
        The radius of a neighbourhood, itself inside. "auto" is the knee of the k-distance curve.
    min_samples : int, default=5
        The fewest rows within `eps` of a core, itself included.
    metric : str or callable, default="euclidean"
        Euclidean, Manhattan, cosine and haversine (radians) are fast. Any other metric of
        scikit-learn's, and "precomputed", compares all pairs. A graph takes "structural".
    metric_params : dict, default=None
        Arguments of the metric.
    algorithm, leaf_size
        Accepted as in scikit-learn. They change nothing.
    p : float, default=None
        The power of the "minkowski" metric, unless `metric_params` has one. None is 2.
    n_jobs : int, default=None
        The threads to use. None is all cores. The result is the same for any number.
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
        Each row's cluster, or -1 for noise.
    core_sample_indices_ : ndarray of shape (n_core_samples,)
        The core rows.
    components_ : ndarray of shape (n_core_samples, n_features)
        Their values. A graph has none.
    eps_ : float
        The radius that was used. NaN if it was "auto" and no row could be a core.

    Examples
    --------
    >>> model = DBSCAN(eps=1, min_samples=3).fit([[0], [1], [2], [9]])
    >>> model.labels_.tolist(), model.core_sample_indices_.tolist()
    ([0, 0, 0, -1], [1])
    """

    eps: float | Literal["auto"] = 0.5
    _: KW_ONLY
    min_samples: int = 5
    metric: str | Callable[..., float] = "euclidean"
    metric_params: dict[str, Any] | None = None
    algorithm: str = "auto"
    leaf_size: int = 30
    p: float | None = None
    n_jobs: int | None = None
    embed: bool | dict[str, int] = False
    weight: str | None = None
    weight_type: Literal["length", "strength"] = "length"
    progress: bool = False

    _parameter_constraints: ClassVar[Constraints] = {
        "eps": [Interval(Real, 0, None, closed="neither"), StrOptions({"auto"})],
        "min_samples": [at_least(1)],
        "p": [Interval(Real, 0, np.inf, closed="both"), None],
        **DISTANCE,
        **SEARCH,
        **RUNNING,
    }

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Cluster an array, a data frame, a distance matrix or a networkx graph. `y` is unused.

        A row counts as `sample_weight` copies of itself.
        """
        self._validate_params()
        given = self._checked(X, fitting=True)
        power = {"p": self.p} if self.metric == "minkowski" and self.p is not None else {}
        params = power | (self.metric_params or {})
        distance = Distance(self.metric, params, 1.0, self.weight, self.weight_type, self.embed)
        with self._workers() as workers:
            features, used, rest = self._read(given, distance, sample_weight, workers)
            eps = None if self.eps == "auto" else float(self.eps) * features.unit
            model = fit_dbscan(features.data, eps, int(self.min_samples), rest)
            self._keep(X, features, used, model, workers)
            self.eps_ = (model.eps or np.nan) / features.unit
            cores = used.originals(_marked_rows(model.clusters.is_core, workers))
            self.core_sample_indices_ = cores = cores if used.rows is None else np.sort(cores)
            self.components_ = _copy_of_rows(given, cores, workers)
        return self


def _marked_rows(marked: Mask, workers: Workers) -> Longs:
    """`np.flatnonzero(marked)`, on all threads."""
    runs = over_rows(marked, workers, lambda run: (run, np.count_nonzero(marked[run])))
    if len(runs) < 2:
        return marked.nonzero()[0]
    ends = list(accumulate(count for _, count in runs))
    rows = np.empty(ends[-1], np.int64)
    places = {
        run.start: rows[end - count : end] for (run, count), end in zip(runs, ends, strict=True)
    }
    over_rows(
        marked, workers, lambda run: np.add(marked[run].nonzero()[0], run.start, places[run.start])
    )
    return rows


def _copy_of_rows(given: Any, rows: Longs, workers: Workers) -> Any:
    if is_graph(given):
        return np.empty((0, 0))
    if not len(rows):
        return np.empty((0, given.shape[1]))
    if not isinstance(given, np.ndarray) or not given.flags.c_contiguous:
        return given[rows]
    copy = np.empty((len(rows), given.shape[1]), given.dtype)
    # "clip" changes no row here, and spares numpy a buffer.
    over_rows(copy, workers, lambda run: given.take(rows[run], 0, copy[run], mode="clip"))
    return copy
