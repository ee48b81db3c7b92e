"""scikit-learn's metrics and precomputed matrices, as data for the algorithms."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.embedding.settings import Embedding
from densigraph.algorithms.models.dataset import Coordinates, Dataset
from densigraph.algorithms.models.embedded import points_dataset
from densigraph.algorithms.points.metrics import EARTH_RADIUS_M, MetricName
from densigraph.algorithms.precomputed.space import PrecomputedSpace
from densigraph.algorithms.transform import Step, apply, fit_transform
from densigraph.algorithms.weights import checked_weights
from densigraph.algorithms.workers import Workers

_OWN_METRICS: Mapping[str, MetricName] = {
    "euclidean": "euclidean",
    "l2": "euclidean",
    "manhattan": "manhattan",
    "cityblock": "manhattan",
    "l1": "manhattan",
    "cosine": "cosine",
    "haversine": "haversine",
}
_ROUNDING = 1e-6
"""How far below 0 a distance such as 1 - cosine may come out, in float32."""
_MOST_DENSE_COLUMNS = 64
"""Sparse features with no more columns than this are made dense, and searched by the tree."""


class Distance(NamedTuple):
    """How an estimator's parameters say to measure."""

    metric: str | Callable[..., float]
    params: Mapping[str, Any] = {}
    alpha: float = 1.0
    weight: str | None = None
    weight_type: str = "length"
    embed: bool | Mapping[str, int] = False
    standardize: bool = False

    @property
    def embedding(self) -> Embedding | None:
        if not isinstance(self.embed, Mapping):
            return Embedding() if self.embed else None
        if not all(
            key in Embedding._fields and isinstance(self.embed[key], Integral) for key in self.embed
        ):
            raise ValueError(
                f"embed takes whole numbers for {Embedding._fields}, not {self.embed}."
            )
        return Embedding(**self.embed)


class Features(NamedTuple):
    """Rows as data to cluster, and the way to prepare new rows likewise."""

    data: Dataset
    prepare: Callable[[Any], Any] | None
    """None for a graph."""
    unit: float = 1.0
    """The caller's unit of distance, in the data's."""
    points: Any = None
    """The prepared rows, from which the data can be made again."""
    metric: MetricName | None = None
    """Theirs, if the tree searches it."""
    steps: Sequence[Step] = ()


def features_of(
    rows: Any, distance: Distance, weights: Floats | None, workers: Workers
) -> Features:
    """Finite rows, dense or CSR. A metric that the tree cannot search takes quadratic time."""
    own, embedding = _own_metric(rows, distance), distance.embedding
    if not own:
        if embedding:
            raise ValueError("embed takes the metrics euclidean, manhattan, cosine and haversine.")
        weights = checked_weights(weights, rows.shape[0])
        if distance.metric == "precomputed":
            matrix = _symmetric(rows)
            space = PrecomputedSpace(matrix, alpha=distance.alpha, weights=weights)
            return Features(Dataset(space), _checked_distances, points=matrix)
        return Features(Dataset(_function_space(rows, distance, weights)), _unchanged, points=rows)
    steps: list[Step] = []
    if distance.standardize:
        _, steps = fit_transform(dense(rows).astype(np.float64), ["standardize"], any_order=True)
    points = _prepared(own, steps, rows)
    data = points_dataset(Coordinates(points, own), weights, embedding, workers)
    return measured_by(data, points, own, steps)


def measured_by(data: Dataset, points: Floats, metric: MetricName, steps: list[Step]) -> Features:
    """The features of data that was made from prepared `points`."""
    unit = EARTH_RADIUS_M if metric == "haversine" and not data.embedded else 1.0
    return Features(data, partial(_prepared, metric, steps), unit, points, metric, steps)


def _prepared(metric: MetricName, steps: list[Step], rows: Any) -> Floats:
    return _degrees(rows) if metric == "haversine" else apply(dense(rows), steps)


def dense(rows: Any) -> Floats:
    array: Floats = rows.toarray() if sparse.issparse(rows) else rows
    return array


def _unchanged(rows: Any) -> Any:
    return rows


def _own_metric(rows: Any, distance: Distance) -> MetricName | None:
    name, params = distance.metric, dict(distance.params)
    if name in ("minkowski", "p"):
        name = {1: "manhattan", 2: "euclidean"}.get(params.pop("p", 2), name)
    if not isinstance(name, str) or params or distance.alpha != 1:
        return None
    if distance.embed:
        return _OWN_METRICS.get(name)
    if sparse.issparse(rows) and rows.shape[1] > _MOST_DENSE_COLUMNS:
        return None
    if name == "cosine" and not dense(rows).any(axis=1).all():
        return None  # scikit-learn puts a row of zeros at distance 1 from every other
    return _OWN_METRICS.get(name)


def _degrees(radians: Any) -> Floats:
    degrees: Floats = np.degrees(dense(radians), dtype=np.float64)
    if degrees.shape[1] != 2 or (np.abs(degrees[:, 0]) > 90).any():
        raise ValueError(
            "The haversine metric takes two columns, latitude and then longitude, in radians. "
            "Convert degrees with numpy.radians."
        )
    return degrees


def _function_space(rows: Any, distance: Distance, weights: Floats | None) -> PrecomputedSpace:
    from sklearn.metrics import pairwise_distances

    params = dict(distance.params)
    if distance.metric == "seuclidean" and "V" not in params:
        params["V"] = np.var(rows, axis=0, ddof=1)
    if distance.metric == "mahalanobis" and "VI" not in params:
        params["VI"] = np.linalg.inv(params.pop("V") if "V" in params else np.cov(rows.T))
    metric = {"p": "minkowski", "infinity": "chebyshev"}.get(str(distance.metric), distance.metric)
    rows = rows.astype(np.float64)
    to_all = partial(pairwise_distances, Y=rows, metric=metric, **params)
    return PrecomputedSpace(rows, to_all, alpha=distance.alpha, weights=weights)


def _symmetric(matrix: Any) -> Any:
    """A row is 0 from itself. Where the two entries of a pair differ, the smaller counts."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"The precomputed distance matrix must be square, but it has shape {matrix.shape}."
        )
    matrix = _checked_distances(matrix)
    if sparse.issparse(matrix):
        return _symmetric_sparse(matrix)
    matrix = np.minimum(matrix, matrix.T, dtype=np.float64)
    np.fill_diagonal(matrix, 0.0)
    return matrix


def _checked_distances(matrix: Any) -> Any:
    least = np.min(matrix.data if sparse.issparse(matrix) else matrix, initial=0)
    if np.isnan(least):
        raise ValueError("The precomputed distances hold NaN. Give infinity for a missing one.")
    if least < -_ROUNDING:
        raise ValueError("Negative values in data: a precomputed distance cannot be negative.")
    if least < 0:
        matrix = abs(matrix)
    return matrix.sorted_indices() if sparse.issparse(matrix) else matrix


def _symmetric_sparse(matrix: Any) -> Any:
    """Each stored pair in both directions, and the diagonal. A stored zero is a distance."""
    entries, size = matrix.tocoo(), matrix.shape[0]
    each = np.arange(size, dtype=np.int64)
    row = np.concatenate([entries.row, entries.col, each])
    column = np.concatenate([entries.col, entries.row, each])
    distance = np.concatenate([entries.data, entries.data, np.zeros(size)])
    pair = row * size + column
    order = np.argsort(pair)
    firsts = np.flatnonzero(np.diff(pair[order], prepend=-1))
    least, kept = np.minimum.reduceat(distance[order], firsts), order[firsts]
    return sparse.csr_array((least, (row[kept], column[kept])), matrix.shape)
