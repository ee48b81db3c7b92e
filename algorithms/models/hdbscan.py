"""HDBSCAN (Campello, Moulavi and Sander, 2013): forest, condensed tree, selection."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import NOISE, Floats, Rows
from densigraph.algorithms.hierarchy import scores
from densigraph.algorithms.hierarchy.condensed_tree import CondensedTree
from densigraph.algorithms.hierarchy.numbering import Numbering, look_up, number_clusters
from densigraph.algorithms.hierarchy.prediction import find_anchors, predicted_exits
from densigraph.algorithms.hierarchy.selection import Selection, select
from densigraph.algorithms.models.dataset import NO_CACHE, Cache, Dataset
from densigraph.algorithms.models.prediction import Prediction
from densigraph.algorithms.space import Forest
from densigraph.algorithms.workers import Workers


class HdbscanSettings(NamedTuple):
    min_cluster_size: int = 5
    min_samples: int = 5
    """A row's core distance is the distance to this many other rows."""
    selection: Selection = Selection()


@dataclass(frozen=True)
class HdbscanModel:
    """Every stage of one fit, from which the labels and scores of old and new rows follow."""

    data: Dataset
    settings: HdbscanSettings
    forest: Forest
    tree: CondensedTree
    holder: Rows
    """For each branch of the tree, the chosen one that holds it, or -1."""
    clusters: Numbering
    """Its groups are branches of the tree."""
    reach: float
    """A row that leaves the tree at a greater distance is noise."""

    @property
    def labels(self) -> Rows:
        """Each row's cluster, or -1."""
        return self.clusters.labels

    @cached_property
    def exits(self) -> scores.Exits:
        return scores.exits_of(self.tree)

    def outlier_scores(self) -> Floats:
        """1 for noise, else c / (c + 1) for core distance c."""
        return scores.outlier_scores(self.labels, self.forest.core_distance)

    def probabilities(self) -> Floats:
        """How firmly each row belongs: 1 if it stays until its cluster ends, 0 for noise."""
        return self._probabilities(self.labels, self.exits)

    def glosh(self) -> Floats:
        """How outlying each row is beside the densest part of its last branch, from 0 to 1."""
        return scores.glosh(self.tree, self.exits)

    def predict(self, points: Floats, workers: Workers, cache: Cache = NO_CACHE) -> Prediction:
        """Hang each new point in the tree, by the row nearest to it in mutual reachability."""
        space, forest, tree = self.data.point_space(), self.forest, self.tree
        min_samples = self.settings.min_samples
        anchors = find_anchors(space, forest.core_distance, min_samples, points, workers)
        exits = predicted_exits(tree, anchors)
        number = np.full(len(self.holder), NOISE, np.int32)
        number[self.clusters.groups] = np.arange(len(self.clusters.groups))
        labels = number[self.holder[exits.home]]
        labels[exits.distance > self.reach] = NOISE
        probability = self._probabilities(labels, exits)
        return Prediction(labels, anchors.core_distance, probability, scores.glosh(tree, exits))

    def _probabilities(self, labels: Rows, exits: scores.Exits) -> Floats:
        return np.where(labels < 0, 0.0, scores.probabilities(self.tree, self.holder, exits))


def fit_hdbscan(
    data: Dataset, settings: HdbscanSettings, workers: Workers, cache: Cache = NO_CACHE
) -> HdbscanModel:
    """The exact clusters, numbered from the largest; ties go to the smallest row.

    Nearly all the cost is the forest's, so a fit that finds it in the `cache` is quick.

    >>> points = np.array([[0.0], [1], [2], [20], [21], [22], [23], [90]])
    >>> data = Dataset.of_points(points, "euclidean")
    >>> fit_hdbscan(data, HdbscanSettings(3, 1), Workers()).labels.tolist()
    [1, 1, 1, 0, 0, 0, 0, -1]
    """
    forest = data.forest(settings.min_samples, workers.phase("forest", 0.0, 0.95), cache)
    workers.phase("selecting", 0.95, 1.0)
    tree = data.condensed_tree(forest, settings.min_samples, settings.min_cluster_size, cache)
    return HdbscanModel(
        data, settings, forest, tree, *choose_clusters(forest, tree, settings.selection)
    )


def choose_clusters(
    forest: Forest, tree: CondensedTree, selection: Selection
) -> tuple[Rows, Numbering, float]:
    """A model's `holder`, `clusters` and `reach`."""
    holder = select(tree, selection)
    group = look_up(holder, tree.home)
    # A chosen root has no edge of its own, so it ends where its farthest row does.
    reach = max(float(tree.level[-1]) if len(tree.level) else 0.0, selection.epsilon)
    roots = np.flatnonzero(tree.parent < 0)
    if selection.only_root == "core" and len(roots) == 1 and holder[roots[0]] >= 0:
        reach = selection.epsilon or float(tree.death[roots[0]])
        group[scores.exits_of(tree).distance > reach] = NOISE
    return holder, number_clusters(group, len(tree.parent), forest.node_weights), reach
