"""The silhouette (Rousseeuw, 1987): how much nearer a row is to its cluster than to the next."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.space import Space
from densigraph.algorithms.workers import Workers

DISTANCES_AT_ONCE = 1 << 19
FEWEST_SOURCES = 8


class Silhouette(NamedTuple):
    mean: float
    between: Floats
    """The distances among the sources, where they were asked for."""


def silhouette(
    space: Space, labels: Rows, sources: Rows, workers: Workers, *, keep_distances: bool
) -> Silhouette:
    """The mean over `sources`, each measured against all clustered rows. Needs two clusters.

    A row alone in its cluster scores 0, and one that can reach no other cluster scores 1.
    """
    members = np.argsort(labels, kind="stable")[np.count_nonzero(labels < 0) :]
    sizes = np.bincount(labels[members])
    between = np.empty((len(sources), len(sources) if keep_distances else 0))
    widths = np.empty(len(sources))
    block = max(FEWEST_SOURCES, min(256, DISTANCES_AT_ONCE // space.size))

    def fill(start: int, stop: int) -> None:
        table = space.distances(sources[start:stop], workers.alone())
        between[start:stop] = table[:, sources[: between.shape[1]]]
        totals = np.add.reduceat(table.take(members, axis=1), np.cumsum(sizes) - sizes, axis=1)
        widths[start:stop] = _widths(totals, sizes, labels[sources[start:stop]])

    space.distances(sources[:1], workers.alone())  # builds the index once, for all threads
    workers.over(len(sources), block, fill)
    return Silhouette(float(widths.mean()), between)


def _widths(totals: Floats, sizes: Longs, own: Rows) -> Floats:
    place = np.arange(len(own)), own
    inside = totals[place] / np.maximum(sizes[own] - 1, 1)
    totals[place] = np.inf
    return np.where(sizes[own] > 1, contrast((totals / sizes).min(axis=1), inside), 0.0)


@np.errstate(all="ignore")
def contrast(apart: Floats, within: Floats) -> Floats:
    """(apart - within) / the greater of them, and its limit where one is infinite or both 0."""
    ratio = np.minimum(apart, within) / np.maximum(apart, within)
    return np.where(apart == within, 0.0, np.sign(apart - within) * (1 - ratio))
