"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996).

Unlike the paper's, a border row joins its nearest core, so the order of rows does not matter.
"""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from densigraph.algorithms.arrays import Mask, Rows
from densigraph.algorithms.hierarchy.numbering import number_clusters
from densigraph.algorithms.space import Space
from densigraph.algorithms.workers import Workers


class DensityClusters(NamedTuple):
    labels: Rows
    """For each row, its cluster, or -1."""
    sizes: NDArray[Any]
    """For each cluster, its rows or their weight."""
    is_core: Mask


def dbscan(space: Space, eps: float, min_pts: int, workers: Workers) -> Rows:
    """Each row's cluster, or -1. `min_pts` counts the row itself, and `eps` is inside."""
    return density_clusters(space, eps, min_pts, workers).labels


def density_clusters(space: Space, eps: float, min_pts: int, workers: Workers) -> DensityClusters:
    """The labels, with the clusters' sizes and which rows are cores."""
    group, is_core = space.dbscan(eps, min_pts, workers)
    labels, sizes, _ = number_clusters(group, space.size, space.weights, workers)
    return DensityClusters(labels, sizes, is_core)
