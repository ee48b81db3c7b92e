"""The estimator that clusters each group of rows alone."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import OrdinalEncoder
from sklearn.utils.validation import check_is_fitted

from densigraph.algorithms.arrays import NOISE, Longs
from densigraph.algorithms.groups import order_by_group, run_spans, spans_of, starts_of
from densigraph.algorithms.workers import Workers
from densigraph.estimators.base import RUNNING, Clusterer, Constraints, sample_weights
from densigraph.estimators.density import DensityClusterer
from densigraph.estimators.graphs import is_graph
from densigraph.estimators.group_fits import (
    Fitted,
    fit_group,
    fit_span,
    has_enough,
    split_rows,
    takes_batches,
)
from densigraph.estimators.inputs import UsedRows, checked_rows

_MISSING = -2


@dataclass(eq=False, repr=False)
class Grouped(Clusterer):
    """Another estimator, fitted to each group of rows alone.

    The labels are those of separate fits, numbered on from group to group. Groups run in
    parallel, and exact `HDBSCAN` and `DBSCAN` fit many small ones at once. A group with too few
    rows for a cluster is noise.

    Parameters
    ----------
    estimator : HDBSCAN, DBSCAN or AutoHDBSCAN
        What to fit to each group. It is left as it is.
    n_jobs : int, default=None
        The threads to use. None is all cores. The result is the same for any number.
    progress : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, or -1 for noise. No two groups share a cluster's number.
    groups_ : ndarray of shape (n_groups,) or (n_groups, n_columns)
        The groups, ascending, with a missing value last.
    cluster_groups_ : ndarray of shape (n_clusters,)
        For each cluster, its group's place in `groups_`.

    Examples
    --------
    >>> from densigraph import DBSCAN
    >>> model = Grouped(DBSCAN(eps=1, min_samples=2))
    >>> model.fit_predict([[0], [1], [0], [1], [2]], groups=["DE", "DE", "FR", "FR", "IT"]).tolist()
    [0, 0, 1, 1, -1]
    >>> model.predict([[0.5], [0.5]], groups=["FR", "ES"]).tolist()
    [1, -1]
    """

    estimator: DensityClusterer
    _: KW_ONLY
    n_jobs: int | None = None
    progress: bool = False

    _parameter_constraints: ClassVar[Constraints] = {"estimator": [DensityClusterer], **RUNNING}

    def fit(self, X: Any, y: object = None, *, groups: Any, sample_weight: Any = None) -> Self:
        """Cluster what the estimator takes. `groups` has a value, or several, for each row."""
        self._validate_params()
        self.estimator._validate_params()
        self._template = template = clone(self.estimator).set_params(progress=False)
        is_rows = not is_graph(X) and template.metric != "precomputed"
        given = X if is_graph(X) else checked_rows(self, X, fitting=True)
        size = len(given) if is_graph(given) else given.shape[0]
        group, weights = self._learn_groups(groups, size), sample_weights(sample_weight, size)

        used = template._finite_rows(given, Workers()) if is_rows else UsedRows(size)
        if is_rows and weights is not None and not template._keeps_weightless:
            used = used.only(used.of(weights) > 0)
        used = used.only(has_enough(template, used, group, weights))
        order, count = order_by_group(used.of(group), len(self.groups_)), len(self.groups_)
        self._split = split = split_rows(
            template, given, weights, used.originals(order), starts_of(used.of(group), count)
        )
        width = given.shape[1] if is_rows else 0
        spans = spans_of(np.diff(split.starts), width, batched=is_rows and takes_batches(template))
        with self._workers() as workers:
            by_span = run_spans(fit_span, split, template, spans, workers)
        fits = [fit for some in by_span for fit in some]
        self._keep(fits, UsedRows(size, split.rows, used.unused_labels))
        return self

    def predict(self, X: Any, *, groups: Any) -> Longs:
        """The cluster that each new row falls in within its group; -1 in an unknown group."""
        check_is_fitted(self)
        if is_graph(X) or isinstance(self._split.given, tuple):
            raise ValueError("predict takes rows, after a fit on rows: not a graph.")
        rows = checked_rows(self, X, fitting=False)
        group, labels = self._places(groups, rows.shape[0]), np.full(rows.shape[0], NOISE)
        order = np.argsort(group, kind="stable")
        places, starts = np.unique(group[order], return_index=True)
        for place, members in zip(places.tolist(), np.split(order, starts[1:]), strict=True):
            if place >= 0 and (estimator := self._estimator_at(place)) is not None:
                new = rows[members]
                if estimator.metric == "precomputed":
                    new = new[:, self._split.rows[slice(*self._split.starts[place : place + 2])]]
                found, first = estimator.predict(new), self.cluster_groups_.searchsorted(place)
                labels[members] = np.where(found < 0, found, found + first)
        return labels

    def estimator_of(self, group: Any) -> DensityClusterer | None:
        """One group's own fit, with all its attributes. None if the group has too few rows."""
        check_is_fitted(self)
        if (place := int(self._places([group], 1)[0])) < 0:
            raise KeyError(f"There is no group {group!r}.")
        return self._estimator_at(place)

    def _estimator_at(self, place: int) -> DensityClusterer | None:
        """A group that was in a batch is fitted alone when it is first asked for."""
        if self._estimators[place] is None:
            self._estimators[place] = fit_group(self._split, self._template, 1, place).estimator
        return self._estimators[place]

    def _keep(self, fits: list[Fitted], used: UsedRows) -> None:
        firsts = np.cumsum([0, *(fit.cluster_counts.sum() for fit in fits[:-1])])
        labels = np.concatenate([fit.labels for fit in fits])
        shifts = firsts.repeat([len(fit.labels) for fit in fits])
        self.labels_ = used.labels(np.where(labels < 0, labels, labels + shifts))
        counts = np.concatenate([fit.cluster_counts for fit in fits])
        self.cluster_groups_ = np.arange(len(counts)).repeat(counts)
        self._estimators = [fit.estimator for fit in fits for _ in fit.cluster_counts]

    def _learn_groups(self, groups: Any, size: int) -> Longs:
        """Set `groups_`, and return each row's place in it."""
        self._encoder = OrdinalEncoder(
            dtype=np.int64,
            handle_unknown="use_encoded_value",
            unknown_value=-1,
            encoded_missing_value=_MISSING,
        )
        table = _as_table(groups, size)
        keys = self._keys(self._encoder.fit_transform(table))
        self._known_keys, group = np.unique(keys, return_inverse=True)
        member = np.empty(len(self._known_keys), np.int64)
        member[group] = np.arange(size)
        self.groups_ = table[member] if table.shape[1] > 1 else table[member, 0]
        return group

    def _places(self, groups: Any, size: int) -> Longs:
        """Each row's place in `groups_`, or -1."""
        codes = self._encoder.transform(_as_table(groups, size))
        keys = self._keys(codes)
        places = self._known_keys.searchsorted(keys).clip(max=len(self._known_keys) - 1)
        return np.where(self._known_keys[places] == keys, places, -1)

    def _keys(self, codes: Longs) -> Longs:
        """One number for each row. The codes for missing and unknown wrap round to the end."""
        shape = [len(categories) + 2 for categories in self._encoder.categories_]
        return np.asarray(np.ravel_multi_index(tuple(codes.T), shape, mode="wrap"))


def _as_table(groups: Any, size: int) -> Any:
    """A row of values for each row, where NaN stands for every kind of missing value."""
    if hasattr(groups, "isna") and (groups.ndim > 1 or groups.isna().any()):  # pandas
        groups = groups.astype(object).where(groups.notna(), None)
    table = np.asarray(groups, None if hasattr(groups, "__array__") else object)
    if table.dtype == object:
        table = np.where(np.equal(table, np.array(None)), np.nan, table)
    if table.ndim not in (1, 2) or len(table) != size:
        raise ValueError(
            f"groups needs a value, or a row of values, for each of the {size:,} rows. "
            f"It has the shape {table.shape}."
        )
    return table.reshape(size, -1)
