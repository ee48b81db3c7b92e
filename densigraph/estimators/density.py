"""What HDBSCAN and DBSCAN share: taking any input, and labelling new rows."""

from typing import Any

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from densigraph.algorithms.arrays import Floats, Longs
from densigraph.algorithms.models.cache import KeepAll
from densigraph.algorithms.models.dbscan import DbscanModel
from densigraph.algorithms.models.hdbscan import HdbscanModel
from densigraph.algorithms.models.predictor import Predictor
from densigraph.algorithms.workers import Workers
from densigraph.estimators.base import Clusterer, sample_weights
from densigraph.estimators.distances import Distance, Features
from densigraph.estimators.graphs import is_graph
from densigraph.estimators.inputs import UsedRows, checked_rows, read_graph, read_rows, usable_rows


class DensityClusterer(Clusterer):
    """An estimator that gives each row one label, by any distance."""

    metric: Any
    labels_: Longs

    _takes_nan = False
    _keeps_weightless = True
    _distance: Distance
    _features: Features
    _used: UsedRows
    _model: HdbscanModel | DbscanModel
    _cache: KeepAll

    @property
    def embedding_(self) -> Floats:
        """Each row's place, where `embed` made one. Unused rows have NaN."""
        check_is_fitted(self)
        data = self._model.data
        if not data.embedded or not data.coordinates:
            raise AttributeError("There is no embedding_, as this fit did not embed.")
        return self._used.scores(data.coordinates.values, np.nan)

    def predict(self, X: Any) -> Longs:
        """The cluster that each new row falls in, or -1. The clusters do not change.

        A row that equals a fitted one gets that row's label. Under `metric="precomputed"`, `X`
        has a row for each new sample, with its distances to the fitted ones.
        """
        check_is_fitted(self)
        prepare = self._features.prepare
        if prepare is None or is_graph(X):
            raise ValueError("predict takes rows, after a fit on rows: not a graph.")
        rows = self._checked(X, fitting=False)
        used = usable_rows(rows, self._distance)
        if used.rows is not None and not len(used.rows):
            return used.labels(np.empty(0))
        with self._workers() as workers:
            found = self._predictor.predict(prepare(used.of(rows)), workers)
        return used.labels(found.labels)

    @property
    def _predictor(self) -> Predictor:
        return self._cache.get("predictor", lambda: Predictor(self._model), lambda _: 0)

    def _checked(self, X: Any, *, fitting: bool) -> Any:
        """The rows of `X` as numbers, or a graph as it is."""
        if is_graph(X):
            return X
        finite = not self._takes_nan and self.metric != "precomputed"
        return checked_rows(self, X, fitting=fitting, finite=finite)

    def _read(
        self, given: Any, distance: Distance, sample_weight: Any, workers: Workers
    ) -> tuple[Features, UsedRows, Workers]:
        """The data, the rows that it has, and the workers for the rest of the fit."""
        weights = sample_weights(sample_weight, len(given) if is_graph(given) else given.shape[0])
        share = 0.7 if distance.embed else 0.0
        stage, self._distance = workers.phase("reading", 0, share), distance
        if is_graph(given):
            for name in ("n_features_in_", "feature_names_in_"):  # of an earlier fit
                self.__dict__.pop(name, None)
            features, used = read_graph(given, distance, weights, stage)
        elif distance.weight is not None or distance.metric == "structural":
            raise ValueError('weight and metric="structural" are for a networkx graph.')
        else:
            used = usable_rows(given, distance)
            if (
                weights is not None
                and not self._keeps_weightless
                and distance.metric != "precomputed"
            ):
                used = used.only(used.of(weights) > 0)
            features = read_rows(given, used, distance, weights, stage)
        return features, used, workers.phase("clustering", share, 1)

    def _keep(self, features: Features, used: UsedRows, model: HdbscanModel | DbscanModel) -> None:
        self._features, self._used, self._model, self._cache = features, used, model, KeepAll()
        self.labels_ = used.labels(model.labels)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        is_matrix = self.metric == "precomputed"
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_matrix
        tags.input_tags.allow_nan = self._takes_nan and not is_matrix
        return tags
