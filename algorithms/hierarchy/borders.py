"""Border rows: noise that is the thin edge of a cluster, and not background.

Where two clusters touch, HDBSCAN ends both at the density of the pass between them, and all
that is thinner becomes noise. That can be a third of two plain Gaussians.
"""

import numpy as np

from densigraph.algorithms.arrays import NOISE, Floats, Rows
from densigraph.algorithms.space import Forest


def border_limits(labels: Rows, forest: Forest, ratio: float) -> Floats:
    """For each cluster, `ratio` times the geometric mean of its rows' positive core distances.

    One more entry, of -1, lets the answer be indexed by a label of noise.
    """
    count = int(labels.max(initial=NOISE)) + 1
    rows = np.flatnonzero((labels >= 0) & (forest.core_distance > 0))
    weights = np.ones(len(rows)) if forest.node_weights is None else forest.node_weights[rows]
    logs = np.bincount(labels[rows], weights * np.log(forest.core_distance[rows]), count)
    totals = np.bincount(labels[rows], weights, count)
    means = np.divide(logs, totals, out=np.full(count, -np.inf), where=totals > 0)
    return np.append(ratio * np.exp(means), -1.0)


def with_borders(labels: Rows, nearest: Rows, reach: Floats, limits: Floats) -> Rows:
    """The labels, where noise joins its `nearest` cluster if its `reach` is within the limit.

    That is the greater of its core distance and its distance to the cluster's nearest row.
    It serves fitted and new points alike.
    """
    return np.where((labels == NOISE) & (reach <= limits[nearest]), nearest, labels)
