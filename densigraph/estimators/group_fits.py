"""The fits of `Grouped`: one for each group, or one for a batch of small ones."""

import sys
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from densigraph.algorithms.arrays import NOISE, Floats, Longs
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.groups import Batch, Span, numbered_by_group
from densigraph.algorithms.models.dbscan import fit_dbscan
from densigraph.algorithms.models.hdbscan import HdbscanSettings, fit_hdbscan
from densigraph.algorithms.workers import Workers
from densigraph.estimators.dbscan import DBSCAN
from densigraph.estimators.density import DensityClusterer
from densigraph.estimators.distances import Distance, features_of
from densigraph.estimators.graphs import is_graph
from densigraph.estimators.hdbscan import HDBSCAN
from densigraph.estimators.inputs import UsedRows

_BATCHED_METRICS = ("euclidean", "manhattan", "cosine", "haversine")


class Split(NamedTuple):
    """The rows to cluster, group by group."""

    given: Any
    """A copy of those rows, or of that part of a matrix; or a graph with the list of its nodes."""
    weights: Floats | None
    rows: Longs
    """The caller's number for each."""
    starts: Longs


class Fitted(NamedTuple):
    labels: Longs
    cluster_counts: Longs
    estimator: DensityClusterer | None = None


def has_enough(estimator: Any, used: UsedRows, group: Longs, weights: Floats | None) -> Any:
    """For each used row, whether the estimator would accept its group."""
    least = sys.float_info.min
    if isinstance(estimator, HDBSCAN):
        size = None if estimator.min_cluster_size == "auto" else estimator.min_cluster_size
        least = estimator.min_samples or size or HdbscanSettings().min_samples + 1
    totals = np.bincount(used.of(group), None if weights is None else used.of(weights))
    return (totals >= least)[used.of(group)]


def split_rows(
    estimator: Any, given: Any, weights: Floats | None, rows: Longs, starts: Longs
) -> Split:
    if is_graph(given):
        given = given, np.fromiter(given, object, len(given))[rows]
    elif estimator.metric != "precomputed":
        given = given.take(rows, axis=0) if isinstance(given, np.ndarray) else given[rows]
    elif given.shape[0] == given.shape[1]:
        given = given[rows][:, rows]
    else:
        raise ValueError(f"The precomputed distance matrix must be square, not {given.shape}.")
    return Split(given, None if weights is None else weights[rows], rows, starts)


def takes_batches(estimator: Any) -> bool:
    """Whether it is exact, has nothing to choose for each group, and searches by a tree."""
    if type(estimator) is HDBSCAN:
        is_fixed = estimator.min_cluster_size != "auto" and estimator.alpha == 1
        is_fixed &= not (estimator.allow_single_cluster or estimator.border_ratio)
    else:
        is_fixed = type(estimator) is DBSCAN and estimator.eps != "auto"
    is_plain = is_fixed and not (estimator.embed or estimator.metric_params or estimator.weight)
    return bool(is_plain and estimator.metric in _BATCHED_METRICS)


def fit_span(split: Split, estimator: Any, workers: Workers, span: Span) -> list[Fitted]:
    if span[1] > span[0] + 1:
        with suppress(InvalidInput):  # if the input is at fault, its group's own fit says so
            return [_fit_batch(split, estimator, workers, span)]
    return [fit_group(split, estimator, workers.threads, group) for group in range(*span)]


def fit_group(split: Split, estimator: Any, threads: int, group: int) -> Fitted:
    rows = slice(*split.starts[group : group + 2])
    if rows.start == rows.stop:
        return Fitted(np.empty(0, np.int64), np.zeros(1, np.int64))
    if isinstance(split.given, tuple):
        graph, nodes = split.given
        own = type(graph)()  # a view of the graph would not keep the nodes' order
        own.add_nodes_from(nodes[rows])
        own.add_edges_from(graph.subgraph(own).edges(data=True))
    else:
        own = split.given[rows, rows] if estimator.metric == "precomputed" else split.given[rows]
    weights = {} if split.weights is None else {"sample_weight": split.weights[rows]}
    fitted = clone(estimator).set_params(n_jobs=threads).fit(own, **weights)
    count = fitted.labels_.max(initial=NOISE) + 1
    return Fitted(fitted.labels_, np.array([count]), fitted)


def _fit_batch(split: Split, estimator: Any, workers: Workers, span: Span) -> Fitted:
    starts = split.starts[span[0] : span[1] + 1]
    rows, count = slice(starts[0], starts[-1]), len(starts) - 1
    weights = None if split.weights is None else split.weights[rows]
    if rows.start == rows.stop:
        return Fitted(np.empty(0, np.int64), np.zeros(count, np.int64))
    features = features_of(split.given[rows], Distance(estimator.metric), weights, workers)
    if not (points := features.data.coordinates):
        raise InvalidInput("These rows are compared pair by pair.")
    group = np.arange(count, dtype=np.int32).repeat(np.diff(starts))
    batch = Batch.of_grouped_points(points, weights, group)
    if isinstance(estimator, DBSCAN):
        eps = float(estimator.eps) * features.unit
        labels = fit_dbscan(batch, eps, int(estimator.min_samples), workers).labels
    else:
        settings = estimator._settings(batch, features.unit)
        no_roots = settings.selection._replace(allow_root=False)  # each is its group's only one
        labels = fit_hdbscan(batch, settings._replace(selection=no_roots), workers).labels
    return Fitted(*numbered_by_group(labels, group, count))
