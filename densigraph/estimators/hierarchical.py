"""The attributes of an estimator that has fitted HDBSCAN. Each is computed when first read."""

from numbers import Integral

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from densigraph.algorithms.arrays import Floats, Longs
from densigraph.algorithms.hierarchy.cut import cut_forest
from densigraph.algorithms.hierarchy.levels import Level
from densigraph.algorithms.hierarchy.listing import list_tree
from densigraph.algorithms.models.cache import NO_CACHE
from densigraph.algorithms.models.hdbscan import HdbscanModel, model_of_forest
from densigraph.estimators.density import DensityClusterer, derived


class HierarchicalClusterer(DensityClusterer):
    """An estimator whose clusters are branches of a condensed tree."""

    _takes_nan = True
    _keeps_weightless = False
    _model: HdbscanModel

    @derived
    def probabilities_(self) -> Floats:
        """How firmly each row belongs: 1 if it stays until its cluster ends, 0 for noise."""
        with self._workers(quiet=True) as workers:
            return self._used.scores(self._model.probabilities(workers), 0)

    @derived
    def outlier_scores_(self) -> Floats:
        """How outlying each row is (GLOSH), from 0 to 1. It ranks noise too."""
        with self._workers(quiet=True) as workers:
            return self._used.scores(self._model.glosh(workers), 1)

    @derived
    def condensed_tree_(self) -> NDArray[np.void]:
        """The hierarchy, with the fields `parent`, `child`, `lambda_val` and `child_size`.

        As in the hdbscan package, a number below the count of rows is a row, and the branches
        are numbered on from there. Each connected component is a root, and is nobody's child.
        """
        model, used = self._model, self._used
        listing = list_tree(model.tree, model.exits, model.data.space.weights)
        branches = used.count + np.arange(len(listing.branches))
        fields = {
            "parent": used.count + listing.parent,
            "child": np.concatenate([branches, used.originals(np.arange(model.data.size))]),
            "lambda_val": listing.density * self._features.unit,
            "child_size": listing.size,
        }
        table = np.empty(len(listing.parent), [(name, of.dtype) for name, of in fields.items()])
        for name, values in fields.items():
            table[name] = values
        return table[listing.parent >= 0]

    @derived
    def minimum_spanning_tree_(self) -> Floats:
        """The edges under mutual reachability, lightest first: two rows and a weight each."""
        forest, originals = self._model.forest, self._used.originals
        weight = forest.weight / self._features.unit
        return np.column_stack([originals(forest.source), originals(forest.target), weight])

    @derived
    def min_cluster_size_(self) -> int:
        """The size that was given or chosen."""
        return self._model.min_cluster_size

    @derived
    def levels_(self) -> list[Level]:
        """The few distinct clusterings that other sizes give, from fine to coarse.

        Each has `min_cluster_size`, `cluster_count`, `noise_count`, `score` and `chosen`. If no
        score is above 0, the data has no clusters beyond what chance gives.
        """
        with self._workers() as workers:
            return self._model.listed_levels(workers, NO_CACHE)

    def labels_at(self, min_cluster_size: int) -> Longs:
        """The labels that another size gives, such as another level's. No search is redone."""
        check_is_fitted(self)
        check_scalar(min_cluster_size, "min_cluster_size", Integral, min_val=2)
        model = self._model
        settings = model.settings._replace(min_cluster_size=int(min_cluster_size))
        with self._workers() as workers:
            other = model_of_forest(model.data, settings, model.forest, workers, NO_CACHE)
        return self._used.labels(other.labels)

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Longs:
        """DBSCAN's clusters of core rows alone, for an eps just under `cut_distance`."""
        check_is_fitted(self)
        distance = cut_distance * self._features.unit
        return self._used.labels(cut_forest(self._model.forest, distance, min_cluster_size))
