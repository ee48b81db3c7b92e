"""DBSCAN's counts at many values of eps, from one forest."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs
from densigraph.algorithms.space import Forest

_NEARLY_ALL = 0.9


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


def widest_plateau(eps: Floats, counts: Sweep, row_count: int, fewest: int) -> Plateau | None:
    """The widest in eps with at least `fewest` clusters; the first of equals. `eps` ascends.

    A plateau spans at least two values, none of which leaves nearly all rows as noise.
    """
    is_telling = counts.noise_count < _NEARLY_ALL * row_count
    cluster_count = np.where(is_telling, counts.cluster_count, 0)
    plateaus = []
    for count, steps in groupby(range(len(eps)), lambda step: int(cluster_count[step])):
        run = eps[list(steps)]
        if count >= fewest and len(run) > 1:
            plateaus.append(Plateau(float(run[0]), float(run[-1]), count))
    return max(plateaus, key=lambda run: float(f"{run.last - run.first:.9g}"), default=None)
