"""DBSCAN's counts at many values of eps, from one forest."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs
from densigraph.algorithms.space import Forest


class Sweep(NamedTuple):
    """One entry for each eps."""

    cluster_count: Longs
    noise_count: Longs
    core_count: Longs


class Plateau(NamedTuple):
    """A run of swept values that all give one number of clusters."""

    first: float
    last: float
    cluster_count: int


def sweep(forest: Forest, joining: Floats, eps: Floats) -> Sweep:
    """The counts for the forest's `min_samples` + 1 as minPts.

    The edges within eps span the cores within eps, so the clusters number the difference.
    `joining` is the least eps at which each row is a core or a border.
    """
    cores = np.searchsorted(np.sort(forest.core_distance), eps, "right")
    edges = np.searchsorted(forest.weight, eps, "right")
    joined = np.searchsorted(np.sort(joining), eps, "right")
    return Sweep(cores - edges, len(joining) - joined, cores)


def widest_plateau(eps: Floats, cluster_count: Longs, fewest: int) -> Plateau | None:
    """The widest in eps with at least `fewest` clusters; the first of equals. `eps` ascends."""
    plateaus = []
    for count, steps in groupby(range(len(eps)), lambda step: int(cluster_count[step])):
        run = eps[list(steps)]
        if count >= fewest:
            plateaus.append(Plateau(float(run[0]), float(run[-1]), count))
    return max(plateaus, key=lambda run: float(f"{run.last - run.first:.9g}"), default=None)
