"""How firmly each row belongs, from the place where it leaves the condensed tree."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.hierarchy.condensed_tree import CondensedTree
from densigraph.algorithms.kernels.jit import kernel

_ALL = slice(None)


class Exits(NamedTuple):
    """For each row, its last cluster in the tree and the distance at which it leaves."""

    home: Rows
    distance: Floats
    """Infinite where the home is -1."""


def exits_of(tree: CondensedTree, rows: slice = _ALL) -> Exits:
    home = tree.home[rows]
    distance = tree.level.take(tree.exit_edge[rows]) if len(tree.level) else np.empty(len(home))
    distance[home < 0] = np.inf
    return Exits(home, distance)


def outlier_scores(labels: Rows, core_distance: Floats) -> Floats:
    """1 for noise, else c / (c + 1) for core distance c."""
    scores = np.empty(len(labels))
    _fill_outlier_scores(labels, core_distance, scores)
    return scores


def probabilities(tree: CondensedTree, branches: Rows, labels: Rows, exits: Exits) -> Floats:
    """A row's λ as a share of that at which its cluster ends, at most 1; 0 for noise.

    `branches` has each cluster's place in the tree.
    """
    if not len(branches):
        return np.zeros(len(labels))
    ending = tree.density(tree.death.take(branches.take(labels)))
    return np.where(labels < 0, 0.0, np.minimum(tree.density(exits.distance) / ending, 1.0))


def glosh(tree: CondensedTree, exits: Exits, peaks: Floats) -> Floats:
    """1 - λ / the greatest λ in the row's last cluster (Campello et al., 2015)."""
    peak: Floats = peaks.take(exits.home)
    return 1 - tree.density(exits.distance) / peak


def peak_densities(tree: CondensedTree) -> Floats:
    """The greatest λ in each cluster; then 1, for the rows that are in none."""
    return np.append(subtree_maxima(tree, tree.density(tree.death)), 1.0)


def subtree_maxima(tree: CondensedTree, values: Floats) -> Floats:
    """For each cluster, the greatest value of itself and the clusters beneath it."""
    peak = np.append(values, 0.0)  # the roots write to the extra entry
    _raise_peaks(tree.parent, peak)
    return peak[:-1]


@kernel
def _fill_outlier_scores(labels: Rows, core_distance: Floats, scores: Floats) -> None:
    for row in range(len(labels)):
        score = core_distance[row] / (core_distance[row] + 1)
        scores[row] = 1.0 if labels[row] < 0 else score


@kernel
def _raise_peaks(parent: Rows, peak: Floats) -> None:
    for cluster in range(len(parent)):
        peak[parent[cluster]] = max(peak[parent[cluster]], peak[cluster])
