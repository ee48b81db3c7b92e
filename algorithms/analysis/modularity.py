"""Modularity (Newman and Girvan, 2004): how many more edges lie inside clusters than by chance."""

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows


def modularity(labels: Rows, source: Rows, target: Rows, strength: Floats | None) -> float | None:
    """From -0.5 to 1, with each noise row as a cluster of its own; None with no edges.

    Direction and loops are ignored, and of repeated edges the strongest counts.

    >>> ends = np.array([[0, 2], [1, 3]], np.int32)
    >>> modularity(np.array([0, 0, 1, 1], np.int32), *ends, None)
    0.5
    """
    size, kept = len(labels), source != target
    pair = (
        np.minimum(source, target)[kept].astype(np.int64) * size + np.maximum(source, target)[kept]
    )
    if strength is None:
        pair = np.unique(pair)
        weight = np.ones(len(pair))
    else:
        pair, place = np.unique(pair, return_inverse=True)
        weight = np.zeros(len(pair))
        np.maximum.at(weight, place, strength[kept])
    if not weight.any():
        return None
    weight /= weight.max()  # so that no sum overflows
    group = np.where(labels < 0, size + np.arange(size), labels)
    one, other = group[pair // size], group[pair % size]
    degree = np.bincount(one, weight, 2 * size) + np.bincount(other, weight, 2 * size)
    total = weight.sum()
    return float(weight[one == other].sum() / total - np.square(degree / (2 * total)).sum())
