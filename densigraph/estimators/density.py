"""What HDBSCAN and DBSCAN share: any input, new rows, lasting labels, reasons and files."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import compress
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.utils import Tags
from sklearn.utils.validation import assert_all_finite, check_is_fitted

from densigraph.algorithms.arrays import NOISE, Floats, Longs, Mask
from densigraph.algorithms.models.cache import KeepAll, Value
from densigraph.algorithms.models.explanation import Explanation, Link, explain
from densigraph.algorithms.models.lasting_ids import NO_IDS, Earlier, keep_ids
from densigraph.algorithms.models.new_rows import NewEdges
from densigraph.algorithms.models.predictor import Model, Predictor
from densigraph.algorithms.models.stored import StoredFit
from densigraph.algorithms.workers import Workers
from densigraph.estimators.base import Clusterer, over_rows, sample_weights
from densigraph.estimators.distances import Distance, Features, dense
from densigraph.estimators.graphs import edges_of, is_graph
from densigraph.estimators.identity import Change, RowIds, listed_changes
from densigraph.estimators.inputs import UsedRows, checked_rows, finite_rows, read_graph, read_rows
from densigraph.estimators.saving import is_attribute, restore_estimator, stored_estimator
from densigraph.model_file import read_model, write_model


def derived(method: Callable[[Any], Value]) -> "cached_property[Value]":
    """A property of a fitted estimator, computed once for each fit and left out of pickles."""

    def get(estimator: "DensityClusterer") -> Value:
        check_is_fitted(estimator)
        return estimator._cache.get(method.__name__, lambda: method(estimator))

    return cast("cached_property[Value]", property(get, doc=method.__doc__))


class DensityClusterer(Clusterer):
    """An estimator that gives each row one label, by any distance."""

    metric: Any
    labels_: Longs
    cluster_ids_: Longs
    """After `refit`, the label of each cluster from the largest, as in `centroids_`."""
    changes_: list[Change]

    _takes_nan = False
    _keeps_weightless = True
    _distance: Distance
    _features: Features
    _used: UsedRows
    _model: Model
    _cache: KeepAll
    _row_ids: RowIds | None
    _next_id: int

    @derived
    def embedding_(self) -> Floats:
        """Each row's place, where `embed` made one. Unused rows have NaN."""
        data = self._model.data
        if not data.embedded or not data.coordinates:
            raise AttributeError("There is no embedding_, as this fit did not embed.")
        return self._used.scores(data.coordinates.values, np.nan)

    def predict(self, X: Any, nodes: Iterable[Any] | None = None) -> Longs:
        """The cluster that each new row falls in, or -1. The clusters do not change.

        A row that equals a fitted one gets that row's label. Under `metric="precomputed"`, `X`
        has a row for each new sample, with its distances to the fitted ones.

        After a fit on a graph, `X` is a graph, and the answer is for its `nodes`, by default all.
        A new node is placed by its edges to the nodes of the fit. So is one of those that has
        gained an edge to another; the rest get their labels.
        """
        check_is_fitted(self)
        prepare = self._features.prepare
        if (prepare is None) != is_graph(X) or (prepare and nodes is not None):
            raise ValueError("predict takes a graph after a fit on a graph, and otherwise rows.")
        if prepare is None:
            return self._predict_nodes(X, list(X if nodes is None else nodes))
        rows = self._checked(X, fitting=False)
        with self._workers() as workers:
            used = self._usable_rows(rows, workers)
            if used.rows is not None and not len(used.rows):
                return used.labels(np.empty(0))
            found = self._predictor.predict(prepare(used.of(rows)), workers)
        return used.labels(self._ids_of(found.labels))

    def refit(self, X: Any, ids: Iterable[Any] | None = None, **fit_params: Any) -> Self:
        """Fit new data, on which the clusters keep the labels that they had.

        An old label goes to the new cluster with which it shares most rows, and any other cluster
        gets a label never used before. `changes_` says what became of each. Rows are matched by
        their `ids`: by default a graph's nodes, or a pandas frame's index. It may be the first fit.
        """
        row_ids = RowIds.of(X) if ids is None else RowIds(list(ids))
        if row_ids is None:
            raise ValueError("refit must know which row is which. Give ids, one for each row.")
        count = X.shape[0] if hasattr(X, "shape") else len(X)
        if len(row_ids.ids) != count or (is_graph(X) and ids is not None):
            raise ValueError(f"Give one id for each of the {count:,} rows. A graph has its own.")
        row_ids.check_distinct()
        earlier, next_id = Earlier.of(NO_IDS, np.full(count, -1)), 0
        if hasattr(self, "labels_"):
            if self._row_ids is None:
                raise ValueError("The last fit had no ids. Make it with refit(X, ids), not fit.")
            self._row_ids.check_distinct()
            earlier = Earlier.of(self.labels_, self._row_ids.rows_of(row_ids.ids))
            next_id = self._next_id
        fitted = clone(self).fit(X, **fit_params)  # so that a failure leaves this one as it was
        kept = keep_ids(np.maximum(fitted.labels_, NOISE), earlier, next_id)
        self._forget()
        self.__dict__.update(vars(fitted))
        self.cluster_ids_, self._next_id, self._row_ids = kept.ids, kept.next_id, row_ids
        self.labels_ = self._used.labels(self._ids_of(self._model.labels))
        self.changes_ = listed_changes(kept.changes)
        return self

    def explain(self, row: Any) -> Explanation:
        """Why a row or a node of a graph is in its cluster or in none.

        Rows are named as `refit` matches them: by a pandas frame's index, or the `ids` that were
        given. Other rows are named by their numbers, from 0.

        The answer has `links`, a chain to the cluster's `densest` row. Each link has `source`,
        `target`, `distance` and, in a graph, the nodes that it goes `through`. Noise has one link
        to the nearest `cluster`, which it `missed_by` some distance.
        """
        check_is_fitted(self)
        if named := self._row_ids:
            named.check_distinct()
        number = named.rows_of([row])[0] if named else row
        is_row = isinstance(number, Integral) and 0 <= int(number) < self._used.count
        if not is_row or self._places[number] < 0:
            if self._features.prepare is None:
                raise ValueError(f"{row!r} is not among the nodes that were clustered.")
            how = "its label in the frame's index, or its id" if named else "its number"
            raise ValueError(f"{row!r} is not among the rows that were clustered. Give {how}.")
        with self._workers() as workers:
            found = explain(self._predictor, int(self._places[number]), workers)

        def name(place: int) -> Any:
            number = int(self._used.originals(np.array(place)))
            return named.id_of(number) if named else number

        unit = self._features.unit
        links = [
            Link(name(source), name(target), distance / unit, list(map(name, through)))
            for source, target, distance, through in found.links
        ]
        densest = None if found.densest is None else name(found.densest)
        cluster = int(self._ids_of(np.array(found.cluster)))
        return Explanation(links, cluster, densest, found.missed_by and found.missed_by / unit)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator to a file, without pickle. Later releases can `load` it."""
        check_is_fitted(self)
        stored, path = stored_estimator(self), Path(path).resolve()
        with TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            write_model(draft, "estimator", *stored)
            draft.replace(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The estimator that `save` wrote. No code in the file is run."""
        stored, estimator = StoredFit(*read_model(Path(path), "estimator")), cls()
        if (saved := stored.description["class"]) != cls.__name__:
            raise ValueError(f"{path} was saved by {saved}. Read it with {saved}.load.")
        with estimator._workers() as workers:
            restore_estimator(estimator, stored, workers)
        return estimator

    @property
    def _predictor(self) -> Predictor:
        return self._cache.get("predictor", lambda: Predictor(self._model))

    @property
    def _places(self) -> Longs:
        return self._cache.get("places", self._used.places)

    def _ids_of(self, labels: NDArray[Any]) -> NDArray[Any]:
        """The model's labels as the caller knows them."""
        if not hasattr(self, "cluster_ids_"):
            return labels
        ids = self._cache.get("ids", lambda: np.append(self.cluster_ids_, NOISE))
        return np.asarray(ids[labels])

    def _predict_nodes(self, graph: Any, nodes: list[Any]) -> Longs:
        assert self._row_ids
        rows = self._row_ids.rows_of(nodes)
        labels, is_new = self.labels_[rows], (rows < 0) | self._have_gained_edges(graph, nodes)
        asked = RowIds(list(dict.fromkeys(compress(nodes, is_new))))
        if absent := [node for node in asked.ids if node not in graph]:
            raise ValueError(f"The node {absent[0]!r} is neither in the fit nor in this graph.")
        new, far_ends, weight = edges_of(graph, list(asked.ids), self._distance.weight)
        known = self._places[self._row_ids.rows_of(far_ends)].astype(np.int32)
        used = (known >= 0) & (known != self._places[self._row_ids.rows_of(asked.ids)][new])
        edges = NewEdges(
            len(asked.ids), new[used], known[used], None if weight is None else weight[used]
        )
        with self._workers() as workers:
            found = self._ids_of(self._predictor.predict(edges, workers).labels)
        labels[is_new] = found[asked.rows_of(compress(nodes, is_new))]
        return labels

    def _have_gained_edges(self, graph: Any, nodes: list[Any]) -> Mask:
        """Which nodes are in the fit, and have an edge within it that the fit had not."""
        assert self._row_ids
        places = self._places[self._row_ids.rows_of(nodes)]
        fitted = [node for node in dict.fromkeys(compress(nodes, places >= 0)) if node in graph]
        at, far_ends, _ = edges_of(graph, fitted, None)
        near = self._places[self._row_ids.rows_of(fitted)][at]
        far = self._places[self._row_ids.rows_of(far_ends)]
        is_within = (far >= 0) & (far != near)
        pairs = _pairs(near[is_within], far[is_within])
        known = self._cache.get("pairs", self._fitted_pairs)
        return np.isin(places, near[is_within][known[known.searchsorted(pairs)] != pairs])

    def _fitted_pairs(self) -> Longs:
        """The fit's edges as `_pairs`, ascending, and then a number greater than any."""
        graph = self._model.data.graph
        assert graph
        return np.append(np.sort(_pairs(graph.source, graph.target)), np.iinfo(np.int64).max)

    def _forget(self, but: tuple[str, ...] = ()) -> None:
        """Remove the attributes of an earlier fit."""
        for name in filter(is_attribute, vars(self).keys() - but):
            delattr(self, name)

    def _checked(self, X: Any, *, fitting: bool) -> Any:
        """The rows of `X` as numbers, or a graph as it is."""
        return X if is_graph(X) else checked_rows(self, X, fitting=fitting)

    def _finite_rows(self, rows: Any, workers: Workers) -> UsedRows:
        """Those with neither NaN nor an infinity, if the estimator can leave the others out."""
        used = finite_rows(rows, workers)
        if used.rows is not None and not self._takes_nan:
            with config_context(assume_finite=False):
                assert_all_finite(rows, estimator_name=type(self).__name__, input_name="X")
        return used

    def _usable_rows(self, rows: Any, workers: Workers) -> UsedRows:
        """Those that can be measured. In a precomputed matrix, an infinity means out of reach."""
        if self._distance.metric == "precomputed":
            return UsedRows(rows.shape[0])
        used = self._finite_rows(rows, workers)
        if self._distance.metric != "cosine" or not self._distance.embed:
            return used
        return used.only(np.asarray(dense(used.of(rows)).any(axis=1)))

    def _read(
        self, given: Any, distance: Distance, sample_weight: Any, workers: Workers
    ) -> tuple[Features, UsedRows, Workers]:
        """The data, the rows that it has, and the workers for the rest of the fit."""
        weights = sample_weights(sample_weight, len(given) if is_graph(given) else given.shape[0])
        share = 0.7 if distance.embed else 0.0
        stage, self._distance = workers.phase("reading", 0, share), distance
        if is_graph(given):
            features, used = read_graph(given, distance, weights, stage)
        elif distance.weight is not None or distance.metric == "structural":
            raise ValueError('weight and metric="structural" are for a networkx graph.')
        else:
            used = self._usable_rows(given, workers)
            if (
                weights is not None
                and not self._keeps_weightless
                and distance.metric != "precomputed"
            ):
                used = used.only(used.of(weights) > 0)
            features = read_rows(given, used, distance, weights, stage)
        return features, used, workers.phase("clustering", share, 1)

    def _keep(
        self, X: Any, features: Features, used: UsedRows, model: Model, workers: Workers
    ) -> None:
        self._forget(but=() if is_graph(X) else ("n_features_in_", "feature_names_in_"))
        self._row_ids, self._next_id = RowIds.of(X), 0
        self._features, self._used, self._model, self._cache = features, used, model, KeepAll()
        self.labels_ = used.labels(_widened(model.labels, workers))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_matrix = self.metric == "precomputed"
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_matrix
        tags.input_tags.allow_nan = self._takes_nan and not is_matrix
        return tags


def _widened(labels: NDArray[Any], workers: Workers) -> Longs:
    wide = np.empty(len(labels), np.int64)
    over_rows(wide, workers, lambda run: np.copyto(wide[run], labels[run]))
    return wide


def _pairs(one: NDArray[Any], other: NDArray[Any]) -> Longs:
    """A number for each pair of rows, whichever comes first."""
    return np.asarray(np.minimum(one, other).astype(np.int64) << 32 | np.maximum(one, other))
