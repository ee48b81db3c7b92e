"""The clusters of a forest at one distance."""

import numpy as np
import scipy

from densigraph.algorithms.arrays import NOISE, Longs, Rows
from densigraph.algorithms.hierarchy.numbering import number_clusters
from densigraph.algorithms.space import Forest
from densigraph.algorithms.weights import summable


def components(size: int, source: Rows | Longs, target: Rows | Longs) -> Rows:
    """A number for each row, from 0 with no gaps, shared by the rows that these edges connect."""
    graph = scipy.sparse.coo_array((np.ones(len(source), np.bool_), (source, target)), (size, size))
    component: Rows = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    return component


def cut_forest(forest: Forest, distance: float, min_cluster_size: int) -> Rows:
    """Label the trees that the edges lighter than `distance` make. Small ones are noise."""
    size, kept = len(forest.core_distance), np.searchsorted(forest.weight, distance)
    tree = components(size, forest.source[:kept], forest.target[:kept])
    if forest.node_weights is None:
        is_noise = np.bincount(tree)[tree] < min_cluster_size
    else:  # a heavy row is a tree by itself only once its copies would be joined
        total = np.bincount(tree, summable(forest.node_weights, min_cluster_size))
        is_noise = (total[tree] < min_cluster_size) | (forest.core_distance >= distance)
    tree[is_noise] = NOISE
    return number_clusters(tree, size, forest.node_weights).labels
