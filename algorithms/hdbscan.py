"""HDBSCAN (Campello, Moulavi and Sander, 2013): forest, condensed tree, selection."""

from typing import NamedTuple

from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.hierarchy.condensed_tree import CondensedTree, condense
from densigraph.algorithms.hierarchy.numbering import Numbering, look_up, number_clusters
from densigraph.algorithms.hierarchy.selection import Selection, select
from densigraph.algorithms.space import Forest, Space
from densigraph.algorithms.workers import Workers


class Hierarchy(NamedTuple):
    """Every stage of one run."""

    forest: Forest
    tree: CondensedTree
    holder: Rows
    """For each cluster of the tree, the chosen one that holds it, or -1."""
    clusters: Numbering
    """Its groups are clusters of the tree."""


def hdbscan(space: Space, min_cluster_size: int, min_samples: int, workers: Workers) -> Rows:
    """Each row's cluster by excess of mass, or -1. `min_samples` counts other rows."""
    forest = space.forest(min_samples, workers)
    return extract(forest, condense(forest, min_cluster_size), Selection()).clusters.labels


def extract(forest: Forest, tree: CondensedTree, selection: Selection) -> Hierarchy:
    """Choose clusters from the tree and number them."""
    holder = select(tree, selection)
    clusters = number_clusters(look_up(holder, tree.home), len(tree.parent))
    return Hierarchy(forest, tree, holder, clusters)
