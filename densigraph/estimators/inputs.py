"""What `fit` was given, checked and turned into data for the algorithms."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import validate_data

from densigraph.algorithms.arrays import NOISE, Floats, Longs, Mask
from densigraph.algorithms.models.embedded import graph_dataset
from densigraph.algorithms.workers import Workers
from densigraph.estimators.base import over_rows
from densigraph.estimators.distances import Distance, Features, features_of
from densigraph.estimators.graphs import graph_of

INFINITE, MISSING = -2, -3
"""scikit-learn's labels for a row with an infinity, and for one with NaN."""
_KEPT_TYPES = tuple(map(np.dtype, (np.float64, np.float32, np.int8)))


@dataclass(frozen=True)
class UsedRows:
    """Which of the caller's rows the data's rows are."""

    count: int
    rows: Longs | None = None
    """None where they are all of them, in order."""
    unused_labels: Longs | None = None
    """For each of the caller's rows, its label if it is not used."""

    def of(self, given: Any) -> Any:
        """The used rows of an array."""
        return given if self.rows is None else given[self.rows]

    def only(self, kept: Mask) -> "UsedRows":
        """Those of the used rows. The others are noise."""
        return self if kept.all() else replace(self, rows=self.originals(np.flatnonzero(kept)))

    def originals(self, rows: NDArray[Any]) -> Longs:
        """The caller's number for each of these rows of the data."""
        return rows.astype(np.int64, copy=False) if self.rows is None else self.rows[rows]

    def places(self) -> Longs:
        """For each of the caller's rows, its row in the data or -1; then one more -1."""
        rows = np.arange(self.count) if self.rows is None else self.rows
        places = np.full(self.count + 1, -1)
        places[rows] = np.arange(len(rows))
        return places

    def labels(self, labels: NDArray[Any]) -> Longs:
        """The label of each of the caller's rows."""
        if self.rows is None:
            return labels.astype(np.int64, copy=False)
        spread = self._unused_labels.copy()
        spread[self.rows] = labels
        return spread

    def scores(self, scores: Floats, if_unused: float) -> Floats:
        """The same for a score, or a row of them. A row with NaN gets NaN."""
        if self.rows is None:
            return scores
        spread = np.full((self.count, *scores.shape[1:]), if_unused, np.float64)
        spread[self._unused_labels == MISSING] = np.nan
        spread[self.rows] = scores
        return spread

    @property
    def _unused_labels(self) -> Longs:
        return np.full(self.count, NOISE) if self.unused_labels is None else self.unused_labels


def checked_rows(estimator: Any, X: Any, *, fitting: bool) -> Any:
    """`X` as a 2-d array or a CSR matrix. The columns of new rows must be those of the fit."""
    is_kept = not sparse.issparse(X) and getattr(X, "dtype", np.object_) in _KEPT_TYPES
    if is_kept and _is_plain_table(estimator, X, fitting):
        estimator.n_features_in_ = X.shape[1]
        return X  # scikit-learn's checks would take longer than a small fit, and find nothing
    return validated(
        estimator,
        X,
        reset=fitting,
        accept_sparse="csr",
        dtype=X.dtype if is_kept else np.float64,
        ensure_all_finite=False,
    )


def validated(estimator: Any, X: Any, **options: Any) -> Any:
    """scikit-learn's check, where a masked value is NaN and an error names a frame's column."""
    if np.ma.is_masked(X):
        X, options["dtype"] = X.astype(np.float64).filled(np.nan), np.float64
    try:
        return validate_data(estimator, X, **options)
    except (TypeError, ValueError):
        for name, column in X.items() if hasattr(X, "iloc") and X.ndim == 2 else ():
            if not _holds_numbers(column):
                raise ValueError(
                    f"The column {name!r} holds {column.dtype} values that are not numbers. "
                    "Leave it out, or convert it to numbers."
                ) from None
        raise


def _holds_numbers(column: Any) -> bool:
    try:
        column.astype(np.float64)
    except (TypeError, ValueError):
        return False
    return True


def _is_plain_table(estimator: Any, X: Any, fitting: bool) -> bool:
    """Whether `X` is a numpy table that is not empty, and its columns raise no question."""
    if type(X) is not np.ndarray or X.ndim != 2 or not X.size:
        return False
    is_as_wide = fitting or X.shape[1] == getattr(estimator, "n_features_in_", None)
    return is_as_wide and not hasattr(estimator, "feature_names_in_")


def finite_rows(rows: Any, workers: Workers) -> UsedRows:
    """The rows with neither NaN nor an infinity."""
    values = rows.data if sparse.issparse(rows) else rows
    if all(over_rows(values, workers, lambda run: np.isfinite(values[run]).all())):
        return UsedRows(rows.shape[0])
    missing, infinite = (_rows_where(rows, test(values)) for test in (np.isnan, np.isinf))
    unused_labels = np.select([missing, infinite], [MISSING, INFINITE], NOISE)
    return UsedRows(rows.shape[0], np.flatnonzero(unused_labels == NOISE), unused_labels)


def _rows_where(rows: Any, marked: Mask) -> Mask:
    if not sparse.issparse(rows):
        return np.asarray(marked.any(axis=1))
    counts: Longs = np.diff(np.append(0, marked.cumsum())[rows.indptr])
    return counts > 0


def read_rows(
    rows: Any, used: UsedRows, distance: Distance, weights: Floats | None, workers: Workers
) -> Features:
    """The used rows as data."""
    if used.rows is not None and not len(used.rows):
        empty = np.flatnonzero(not sparse.issparse(rows) and np.isnan(rows).all(axis=0))
        cause = f" Column {empty[0]}, counting from 0, holds only NaN." if len(empty) else ""
        raise ValueError(
            f"Every row holds NaN, an infinity or no direction: none can be clustered.{cause}"
        )
    weights = None if weights is None else used.of(weights)
    return features_of(used.of(rows), distance, weights, workers)


def read_graph(
    graph: Any, distance: Distance, weights: Floats | None, workers: Workers
) -> tuple[Features, UsedRows]:
    """The nodes of a networkx graph as data. A placement takes them in the order of their names."""
    nodes, used = list(graph), UsedRows(len(graph))
    if distance.embed:
        names = list(map(str, nodes))
        order = sorted(range(len(nodes)), key=names.__getitem__)
        nodes, used = list(map(nodes.__getitem__, order)), UsedRows(len(nodes), np.array(order))
    weights = None if weights is None else used.of(weights)
    edges = graph_of(graph, nodes, distance)._replace(node_weights=weights)
    return Features(graph_dataset(edges, distance.embedding, workers), None), used
