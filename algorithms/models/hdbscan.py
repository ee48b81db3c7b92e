"""HDBSCAN (Campello, Moulavi and Sander, 2013): forest, condensed tree, selection."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import NOISE, Floats, Mask, Rows
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.hierarchy import scores
from densigraph.algorithms.hierarchy.borders import border_limits, with_borders
from densigraph.algorithms.hierarchy.condensed_tree import CondensedTree
from densigraph.algorithms.hierarchy.level_scores import ties_of_edges
from densigraph.algorithms.hierarchy.levels import Level, find_levels
from densigraph.algorithms.hierarchy.numbering import Numbering, look_up, number_clusters
from densigraph.algorithms.hierarchy.selection import Selection, select
from densigraph.algorithms.models.cache import NO_CACHE, Cache
from densigraph.algorithms.models.dataset import Dataset
from densigraph.algorithms.space import Forest, Nearest
from densigraph.algorithms.workers import Workers

_SCORED_AT_ONCE = 1 << 15


class HdbscanSettings(NamedTuple):
    min_cluster_size: int | None = 5
    """None is that of the best level."""
    min_samples: int = 5
    """A row's core distance is the distance to this many other rows."""
    selection: Selection = Selection()
    border_ratio: float = 0.0
    """See `hierarchy/borders.py`. With 0, no noise joins a cluster."""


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
    min_cluster_size: int
    """The one that was given or chosen."""
    levels: list[Level] | None
    """Those that it was chosen from."""
    border_limits: Floats | None
    """For each cluster, the greatest core distance at which noise joins it; then one for noise."""

    @property
    def labels(self) -> Rows:
        """Each row's cluster, or -1."""
        return self.clusters.labels

    @cached_property
    def exits(self) -> scores.Exits:
        return scores.exits_of(self.tree)

    def outlier_scores(self, workers: Workers | None = None) -> Floats:
        """1 for noise, else c / (c + 1) for core distance c."""
        labels, core = self.labels, self.forest.core_distance
        return self._scored(lambda rows: scores.outlier_scores(labels[rows], core[rows]), workers)

    def probabilities(self, workers: Workers | None = None) -> Floats:
        """How firmly each row belongs: 1 if it stays until its cluster ends, 0 for noise."""
        tree, branches = self.tree, self.clusters.groups

        def score(rows: slice) -> Floats:
            exits = scores.exits_of(tree, rows)
            return scores.probabilities(tree, branches, self.labels[rows], exits)

        return self._scored(score, workers)

    def glosh(self, workers: Workers | None = None) -> Floats:
        """How outlying each row is beside the densest part of its last branch, from 0 to 1."""
        embedded = self.data.embedded
        if embedded and embedded.vectors:  # the places hide how far off an outlier was
            return embedded.vectors.glosh()
        tree, peaks = self.tree, scores.peak_densities(self.tree)
        return self._scored(
            lambda rows: scores.glosh(tree, scores.exits_of(tree, rows), peaks), workers
        )

    def _scored(self, score: Callable[[slice], Floats], workers: Workers | None) -> Floats:
        """The `score` of every row, in runs that stay in a core's cache."""
        found = np.empty(len(self.labels))

        def fill(start: int, stop: int) -> None:
            found[start:stop] = score(slice(start, stop))

        (workers or Workers()).over(len(found), _SCORED_AT_ONCE, fill)
        return found

    def listed_levels(self, workers: Workers, cache: Cache) -> list[Level]:
        """The distinct clusterings that other sizes give, from fine to coarse."""
        data, settings, forest = self.data, self.settings, self.forest

        def recounted(level: Level) -> Level:
            at_size = settings._replace(min_cluster_size=level.min_cluster_size)
            labels = model_of_forest(data, at_size, forest, workers, cache).labels
            return level._replace(noise_count=int(np.count_nonzero(labels < 0)))

        levels = self.levels or _levels(data, settings, forest, workers, cache)
        return list(map(recounted, levels)) if settings.border_ratio else levels

    @cached_property
    def cluster_of_branch(self) -> Rows:
        """The cluster that holds each branch, or -1; then one more -1."""
        number = np.full(len(self.holder), NOISE, np.int32)
        number[self.clusters.groups] = np.arange(len(self.clusters.groups))
        return look_up(number, self.holder)

    def labels_without_borders(self) -> Rows:
        """The labels that the tree alone gives."""
        labels = look_up(self.cluster_of_branch, self.tree.home)
        labels[self.exits.distance > self.reach] = NOISE
        return labels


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
    end = 0.95 if settings.min_cluster_size else 0.7
    forest = data.forest(settings.min_samples, workers.phase("forest", 0.0, end), cache)
    return model_of_forest(data, settings, forest, workers.phase("selecting", end, 1.0), cache)


def model_of_forest(
    data: Dataset, settings: HdbscanSettings, forest: Forest, workers: Workers, cache: Cache
) -> HdbscanModel:
    """The fit, given the data's forest for the settings' `min_samples`."""
    size, levels = settings.min_cluster_size, None
    if size is None:
        levels = _levels(data, settings, forest, workers, cache)
        size = next(level.min_cluster_size for level in levels if level.chosen)
    tree = data.condensed_tree(forest, settings.min_samples, size, workers, cache)
    holder, clusters, reach = choose_clusters(forest, tree, settings.selection, workers)
    limits = None
    if settings.border_ratio:
        limits = border_limits(clusters.labels, forest, settings.border_ratio)
        if len(clusters.groups) == 1 and tree.birth[clusters.groups[0]] == np.inf and limits[0]:
            reach = min(reach, float(limits[0]))  # a root has no edge, so the limit is one
            group = np.where(scores.exits_of(tree).distance > reach, NOISE, clusters.labels)
            labels, sizes, before = number_clusters(group, 1, forest.node_weights)
            clusters = Numbering(labels, sizes, clusters.groups[before])
        clusters, limits = _with_borders(data, forest, clusters, limits, workers)
    return HdbscanModel(data, settings, forest, tree, holder, clusters, reach, size, levels, limits)


def _levels(
    data: Dataset, settings: HdbscanSettings, forest: Forest, workers: Workers, cache: Cache
) -> list[Level]:
    """The distinct clusterings that other sizes give. Their counts of noise ignore borders."""
    min_samples, selection = settings.min_samples, settings.selection

    def find() -> list[Level]:
        ties = None
        if data.embedded:
            if (ties := data.embedded.placement.ties) is None:
                raise InvalidInput("A saved model does not keep what levels are scored by. Refit.")
        elif data.graph:
            ties = ties_of_edges(data.size, data.graph.source, data.graph.target)
        return find_levels(data.space, forest, min_samples, selection, ties, workers)

    return cache.get((data.key, "levels", min_samples, selection), find, lambda _: 1024)


def _with_borders(
    data: Dataset, forest: Forest, clusters: Numbering, limits: Floats, workers: Workers
) -> tuple[Numbering, Floats]:
    """The clusters with their borders, numbered anew; and their limits in that numbering."""
    near = _nearest_member(data, clusters.labels >= 0, workers)
    nearest = look_up(np.append(clusters.labels, np.int32(NOISE)), near.row)
    reach = np.maximum(forest.core_distance, near.distance)
    labels = with_borders(clusters.labels, nearest, reach, limits)
    labels, sizes, before = number_clusters(labels, len(clusters.groups), forest.node_weights)
    return Numbering(labels, sizes, clusters.groups[before]), limits[np.append(before, NOISE)]


def _nearest_member(data: Dataset, is_member: Mask, workers: Workers) -> Nearest:
    """Each row's nearest member. Between points, ties go by their coordinates, not their rows."""
    if data.embedded or not data.coordinates or is_member.all() or not is_member.any():
        return data.space.nearest(is_member, workers)
    values, metric = data.coordinates
    slant = np.sqrt(np.arange(values.shape[1]) + np.pi)  # along which no two of a grid are level
    order = np.argsort((values * slant).sum(axis=1)).astype(np.int32)
    row, distance = Dataset.of_points(values[order], metric).space.nearest(
        is_member[order], workers
    )
    nearest = Nearest(np.empty_like(row), np.empty_like(distance))
    nearest.row[order], nearest.distance[order] = order[row], distance
    return nearest


def choose_clusters(
    forest: Forest, tree: CondensedTree, selection: Selection, workers: Workers
) -> tuple[Rows, Numbering, float]:
    """A model's `holder`, `clusters` and `reach`."""
    holder = select(tree, selection)
    group = look_up(holder, tree.home, workers)
    # A chosen root has no edge of its own, so it ends where its farthest row does.
    reach = max(float(tree.level[-1]) if len(tree.level) else 0.0, selection.epsilon)
    roots = np.flatnonzero(tree.parent < 0)
    if selection.only_root == "core" and len(roots) == 1 and holder[roots[0]] >= 0:
        reach = selection.epsilon or float(tree.death[roots[0]])
        group[scores.exits_of(tree).distance > reach] = NOISE
    return holder, number_clusters(group, len(tree.parent), forest.node_weights, workers), reach
