"""The estimator that needs no tuning."""

import logging
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from scipy import sparse
from sklearn.utils._param_validation import StrOptions

from densigraph.algorithms.embedding.settings import auto_settings
from densigraph.algorithms.hierarchy.selection import Selection
from densigraph.algorithms.models.auto import WEIGHT_NAMES, choose_measure, weight_type_of
from densigraph.algorithms.models.hdbscan import HdbscanSettings, fit_hdbscan
from densigraph.algorithms.workers import Workers
from densigraph.estimators.base import RUNNING, Constraints, at_least
from densigraph.estimators.distances import Distance, dense
from densigraph.estimators.graphs import has_weights, is_graph
from densigraph.estimators.hierarchical import HierarchicalClusterer
from densigraph.estimators.inputs import finite_rows

_LOG = logging.getLogger("densigraph")
_AUTO = StrOptions({"auto"})


@dataclass(eq=False, repr=False)
class AutoHDBSCAN(HierarchicalClusterer):
    """Good clusters with no tuning: HDBSCAN, with its settings chosen from the data.

    Embeddings, wide tables and graphs are first placed in a few dimensions by their neighbours.
    That step is not exact, but the result is the same for any order of rows and any number of
    threads. The time is near linear. Any parameter that is given stands.

    Parameters
    ----------
    min_cluster_size : int or "auto", default="auto"
        The fewest rows in a cluster. "auto" is the best of `levels_`.
    min_samples : int or "auto", default="auto"
        As for `HDBSCAN`. "auto" is 6, or less among very few rows.
    metric : {"auto", "euclidean", "manhattan", "cosine", "haversine"}, default="auto"
        "auto" is cosine for embeddings. Otherwise it is Euclidean, and columns whose spreads
        differ widely are standardized.
    embed : bool, dict or "auto", default="auto"
        As for `HDBSCAN`. "auto" is True for a graph, and for more than three columns
        unless their clusters are plain without it.
    weight : str or None, default="auto"
        For a graph, the edge attribute to use. "auto" is "weight", "strength", "length" or
        "distance", if it is positive on every edge.
    weight_type : {"auto", "length", "strength"}, default="auto"
        "auto" is a strength, unless the attribute is named like a length.
    n_jobs : int, default=None
        The threads to use. None is all cores.
    progress : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster: -1 for noise, -2 for a row with an infinity, -3 for one with NaN.
    has_structure_ : bool
        False if no level is better than chance. The rows are then not divided, and a warning is
        logged.
    metric_ : str or None
        The metric that was used; None for a graph.
    standardized_ : bool
        Whether the columns were standardized.
    min_cluster_size_, levels_, embedding_, probabilities_, outlier_scores_, condensed_tree_
        See each of these.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> X, _ = make_blobs(600, n_features=100, centers=3, random_state=0)
    >>> np.bincount(AutoHDBSCAN().fit_predict(X)).tolist()
    [200, 200, 200]
    """

    min_cluster_size: int | Literal["auto"] = "auto"
    _: KW_ONLY
    min_samples: int | Literal["auto"] = "auto"
    metric: Literal["auto", "euclidean", "manhattan", "cosine", "haversine"] = "auto"
    embed: bool | dict[str, int] | Literal["auto"] = "auto"
    weight: str | None = "auto"
    weight_type: Literal["auto", "length", "strength"] = "auto"
    n_jobs: int | None = None
    progress: bool = False

    _parameter_constraints: ClassVar[Constraints] = {
        "min_cluster_size": [at_least(2), _AUTO],
        "min_samples": [at_least(1), _AUTO],
        "metric": [StrOptions({"auto", "euclidean", "manhattan", "cosine", "haversine"})],
        "embed": ["boolean", dict, _AUTO],
        "weight": [str, None],
        "weight_type": [StrOptions({"auto", "length", "strength"})],
        **RUNNING,
    }

    def fit(self, X: Any, y: object = None) -> Self:
        """Cluster an array, a data frame or a networkx graph. `y` is unused."""
        self._validate_params()
        given = self._checked(X, fitting=True)
        if sparse.issparse(given):
            given = dense(given.astype(np.float32))
        usable = given if is_graph(given) else finite_rows(given, Workers()).of(given)
        distance, dimensions = self._chosen_distance(usable)
        auto = auto_settings(len(usable), dimensions)
        distance = distance._replace(embed=auto.embed if self.embed == "auto" else self.embed)
        settings = HdbscanSettings(
            None if self.min_cluster_size == "auto" else int(self.min_cluster_size),
            auto.min_samples if self.min_samples == "auto" else int(self.min_samples) - 1,
            Selection(auto.method),
            auto.border_ratio,
        )
        with self._workers() as workers:
            features, used, rest = self._read(given, distance, None, workers)
            self._keep(X, features, used, fit_hdbscan(features.data, settings, rest), workers)
        self.metric_ = None if is_graph(given) else distance.metric
        self.standardized_ = distance.standardize
        self.has_structure_ = self._model.levels is None or any(
            level.score > 0 for level in self._model.levels
        )
        if not self.has_structure_:
            _LOG.warning("No division of these rows is clearer than chance would give.")
        return self

    def _chosen_distance(self, given: Any) -> tuple[Distance, int | None]:
        """The distance, and the dimensions that the rows span; None for a graph."""
        weight = self.weight
        if weight == "auto":
            names = WEIGHT_NAMES if is_graph(given) else ()
            weight = next((name for name in names if has_weights(given, name)), None)
        kind = weight_type_of(weight or "") if self.weight_type == "auto" else self.weight_type
        if is_graph(given):
            return Distance(self.metric, weight=weight, weight_type=kind), None
        if self.metric in ("cosine", "haversine"):
            return Distance(self.metric, weight=weight), given.shape[1]
        metric, standardize, dimensions = choose_measure(given)
        if self.metric != "auto":
            return Distance(self.metric, weight=weight), dimensions
        return Distance(metric, weight=weight, standardize=standardize), dimensions
