"""What a fitted model says of new points and nodes, which do not change it."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import NOISE, Floats, Mask, Rows
from densigraph.algorithms.hierarchy import scores
from densigraph.algorithms.hierarchy.borders import with_borders
from densigraph.algorithms.hierarchy.prediction import (
    find_anchors,
    new_core_distances,
    predicted_exits,
)
from densigraph.algorithms.models.dbscan import DbscanModel
from densigraph.algorithms.models.hdbscan import HdbscanModel
from densigraph.algorithms.models.new_rows import (
    NewEdges,
    NodeQueries,
    PointQueries,
    Search,
    Subset,
)
from densigraph.algorithms.weights import MinPts, min_pts_among
from densigraph.algorithms.workers import Workers

Model = HdbscanModel | DbscanModel
_Queries = PointQueries | NodeQueries


class Prediction(NamedTuple):
    """One entry for each row. A score that the model does not have is NaN."""

    labels: Rows
    is_noise: Mask
    """Whether or not it was then assigned to a cluster."""
    outlier_score: Floats
    probability: Floats
    glosh: Floats


class _Placed(NamedTuple):
    labels: Rows
    core_distance: Floats
    same_as: Rows
    """The fitted row at distance 0, or -1."""
    exits: scores.Exits | None


class Predictor:
    """A model, with what its predictions need.

    The first call builds the indexes. After that the cost of a call does not grow with the fit,
    beyond the depth of a tree. It may be called from several threads.

    >>> from densigraph.algorithms.models.dataset import Dataset
    >>> from densigraph.algorithms.models.dbscan import fit_dbscan
    >>> data = Dataset.of_points(np.array([[0.0], [1], [2], [9]]), "euclidean")
    >>> predictor = Predictor(fit_dbscan(data, 1.0, 3, Workers()))
    >>> predictor.predict(np.array([[1.5], [5]]), Workers()).labels.tolist()
    [0, -1]
    """

    def __init__(self, model: Model) -> None:
        self.model, self.search = model, Search(model.data)

    def predict(
        self, new: Floats | NewEdges, workers: Workers, *, assign_noise: bool = False
    ) -> Prediction:
        """Label each new point or node on its own. One at distance 0 from a fitted row is that row.

        Under HDBSCAN it hangs in the tree by the row nearest to it in mutual reachability. Under
        DBSCAN it takes the cluster of its nearest core, if that is within eps.
        """
        model, queries = self.model, self.search.queries(new, workers)
        if isinstance(model, HdbscanModel):
            placed = self._in_tree(model, queries, workers)
        else:
            placed = self._by_cores(model, queries, workers)
        labels, is_fitted = placed.labels, placed.same_as >= 0
        fitted = placed.same_as[is_fitted]
        labels[is_fitted] = model.labels[fitted]
        found = self._scored(labels, placed.core_distance, placed.exits, queries.glosh)
        if assign_noise and found.is_noise.any():
            noise = queries.order[(found.is_noise & ~is_fitted)[queries.order]]
            labels[noise] = self._label_of(queries.nearest(self._clustered, noise, workers).row)
            if len(fitted):
                labels[is_fitted] = self._assigned(workers)[fitted]
        return found

    def of_fitted(self, rows: Rows, workers: Workers, *, assign_noise: bool = False) -> Prediction:
        """The labels and scores that some rows have in the fit."""
        model, exits, glosh = self.model, None, None
        if isinstance(model, HdbscanModel):
            embedded = model.data.embedded
            exits = scores.Exits(model.exits.home[rows], model.exits.distance[rows])
            if embedded and embedded.vectors:
                glosh = self.search.kept("glosh", model.glosh)[rows]
        found = self._scored(model.labels[rows], self.core_distances(workers)[rows], exits, glosh)
        return found._replace(labels=self._assigned(workers)[rows]) if assign_noise else found

    def core_distances(self, workers: Workers) -> Floats:
        """Those of the fitted rows. Under DBSCAN, the least eps at which each is a core."""
        if isinstance(self.model, HdbscanModel):
            return self.model.forest.core_distance
        space, others = self.model.data.space, self.model.min_pts - 1
        return self.search.kept("core distances", lambda: space.core_distances(others, workers))

    @cached_property
    def members(self) -> Subset:
        """The rows that hold their clusters together: all but the borders and the noise."""
        if isinstance(self.model, HdbscanModel):
            return Subset("members", self.model.labels_without_borders() >= 0)
        return Subset("members", self.model.clusters.is_core)

    def _in_tree(self, model: HdbscanModel, queries: _Queries, workers: Workers) -> _Placed:
        core = model.forest.core_distance
        anchors = find_anchors(queries, core, self._min_pts, workers)
        exits = predicted_exits(model.tree, anchors)
        labels = model.cluster_of_branch[exits.home]
        labels[exits.distance > model.reach] = NOISE
        noise = queries.order[((labels < 0) & (anchors.same_as < 0))[queries.order]]
        if model.border_limits is not None and len(noise):
            row, distance = queries.nearest(self.members, noise, workers)
            nearest, reach = self._label_of(row), np.maximum(anchors.core_distance[noise], distance)
            labels[noise] = with_borders(labels[noise], nearest, reach, model.border_limits)
        return _Placed(labels, anchors.core_distance, anchors.same_as, exits)

    def _by_cores(self, model: DbscanModel, queries: _Queries, workers: Workers) -> _Placed:
        size = model.data.size
        core, same_as = new_core_distances(queries, size, model.min_pts, self._min_pts, workers)
        row, distance = queries.nearest(self.members, queries.order, workers)
        labels = np.empty(queries.count, np.int32)
        labels[queries.order] = self._label_of(np.where(distance <= (model.eps or 0.0), row, -1))
        return _Placed(labels, core, same_as, None)

    def _scored(
        self, labels: Rows, core_distance: Floats, exits: scores.Exits | None, glosh: Floats | None
    ) -> Prediction:
        model, outlier_score = self.model, scores.outlier_scores(labels, core_distance)
        if exits is None or isinstance(model, DbscanModel):
            no_score = np.full(len(labels), np.nan)
            return Prediction(labels, labels < 0, outlier_score, no_score, no_score)
        probability = scores.probabilities(model.tree, model.clusters.groups, labels, exits)
        if glosh is None:
            peaks = self.search.kept("peaks", lambda: scores.peak_densities(model.tree))
            glosh = scores.glosh(model.tree, exits, peaks)
        return Prediction(labels, labels < 0, outlier_score, probability, glosh)

    def _label_of(self, rows: Rows) -> Rows:
        return np.where(rows < 0, np.int32(NOISE), self.model.labels[rows])

    def _assigned(self, workers: Workers) -> Rows:
        data, labels = self.model.data, self.model.labels
        return self.search.kept("assigned", lambda: data.with_noise_assigned(labels, workers))

    @cached_property
    def _clustered(self) -> Subset:
        return Subset("clustered", self.model.labels >= 0)

    @cached_property
    def _min_pts(self) -> MinPts | None:
        """What the fitted rows must make up around a fitted row, or under DBSCAN a new one."""
        model, space = self.model, self.model.data.space
        if isinstance(model, HdbscanModel):
            return min_pts_among(space.size, space.weights, model.settings.min_samples + 1)
        return min_pts_among(space.size, space.weights, max(model.min_pts - 1, 1))
