"""What `fit` was given, checked and turned into data for the algorithms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import validate_data

from densigraph.algorithms.arrays import Floats, Longs, Mask
from densigraph.algorithms.models.dataset import Dataset
from densigraph.algorithms.workers import Workers
from densigraph.estimators.distances import Distance, Features, features_of
from densigraph.estimators.graphs import graph_of

INFINITE, MISSING = -2, -3
"""scikit-learn's labels for a row with an infinity, and for one with NaN."""


@dataclass(frozen=True)
class UsedRows:
    """Which of the caller's rows the data's rows are."""

    count: int
    rows: Longs | None = None
    """None where they are all of them, in order."""
    missing: Mask | None = None
    """Which have NaN. The other unused rows have an infinity."""

    def of(self, given: Any) -> Any:
        """The used rows of an array."""
        return given if self.rows is None else given[self.rows]

    def originals(self, rows: NDArray[Any]) -> Longs:
        """The caller's number for each of these rows of the data."""
        return rows.astype(np.int64) if self.rows is None else self.rows[rows]

    def labels(self, labels: NDArray[Any]) -> Longs:
        return self._spread(labels.astype(np.int64), INFINITE, MISSING)

    def scores(self, scores: Floats, if_infinite: float) -> Floats:
        return self._spread(scores, if_infinite, np.nan)

    def _spread(self, values: NDArray[Any], if_infinite: float, if_missing: float) -> NDArray[Any]:
        if self.rows is None:
            return values
        spread = np.full(self.count, if_infinite, values.dtype)
        if self.missing is not None:
            spread[self.missing] = if_missing
        spread[self.rows] = values
        return spread


def checked_rows(estimator: Any, X: Any, *, fitting: bool, finite: bool) -> Any:
    """`X` as a 2-d array or a CSR matrix. The columns of new rows must be those of the fit."""
    is_narrow = not sparse.issparse(X) and getattr(X, "dtype", None) in (np.float32, np.int8)
    return validate_data(
        estimator,
        X,
        reset=fitting,
        accept_sparse="csr",
        dtype=X.dtype if is_narrow else np.float64,
        ensure_all_finite=finite,
    )


def finite_rows(rows: Any) -> UsedRows:
    """The rows with neither NaN nor an infinity."""
    values = rows.data if sparse.issparse(rows) else rows
    if np.isfinite([values.min(initial=0), values.max(initial=0)]).all():
        return UsedRows(rows.shape[0])
    missing, infinite = (_rows_where(rows, test(values)) for test in (np.isnan, np.isinf))
    return UsedRows(rows.shape[0], np.flatnonzero(~missing & ~infinite), missing)


def _rows_where(rows: Any, marked: Mask) -> Mask:
    if not sparse.issparse(rows):
        return np.asarray(marked.any(axis=1))
    counts: Longs = np.diff(np.append(0, marked.cumsum())[rows.indptr])
    return counts > 0


def read_rows(rows: Any, distance: Distance) -> tuple[Features, UsedRows]:
    """The usable rows as data. In a precomputed matrix, an infinity only means out of reach."""
    used = UsedRows(rows.shape[0]) if distance.metric == "precomputed" else finite_rows(rows)
    if used.rows is not None and not len(used.rows):
        raise ValueError("Every row holds NaN or an infinity, so there is nothing to cluster.")
    return features_of(used.of(rows), distance), used


def read_graph(estimator: Any, graph: Any, workers: Workers) -> tuple[Features, UsedRows]:
    """The nodes of a networkx graph as data, under the estimator's `metric` and `weight`."""
    for name in ("n_features_in_", "feature_names_in_"):  # of an earlier fit
        vars(estimator).pop(name, None)
    nodes = list(graph)
    edges = graph_of(graph, nodes, estimator.metric, estimator.weight, estimator.weight_type)
    return Features(Dataset.of_graph(edges, workers), None), UsedRows(len(nodes))
