"""The silhouette (Rousseeuw, 1987): how much nearer a row is to its cluster than to the next."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.lanes import (
    LANES,
    absolute,
    copies,
    item,
    lesser,
    load,
    square_root,
    store,
    where,
)
from densigraph.algorithms.kernels.sorting import ascending
from densigraph.algorithms.points.directions import PARALLEL_CHORD_SQ, merge_parallel
from densigraph.algorithms.points.metrics import (
    MetricName,
    as_points,
    metric_named,
)
from densigraph.algorithms.space import Space
from densigraph.algorithms.workers import Workers

DISTANCES_AT_ONCE = 1 << 19
FEWEST_SOURCES = 8
SUMMED_METRICS: tuple[MetricName, ...] = ("euclidean", "manhattan", "cosine")
"""Those that `silhouette_of_points` takes."""
_EUCLIDEAN, _MANHATTAN, _COSINE = range(3)
_TERMS_AT_ONCE = 1 << 24
"""About how many coordinates one thread compares between two checks for cancelling."""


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
    members, sizes = _members(labels)
    between = np.empty((len(sources), len(sources) if keep_distances else 0))
    widths = np.empty(len(sources))
    block = max(FEWEST_SOURCES, min(256, DISTANCES_AT_ONCE // space.size))

    def fill(start: int, stop: int) -> None:
        table = space.distances(sources[start:stop], workers.alone())
        between[start:stop] = table[:, sources[: between.shape[1]]]
        totals = np.add.reduceat(table.take(members, axis=1), np.cumsum(sizes) - sizes, axis=1)
        place = np.arange(stop - start), labels[sources[start:stop]]
        inside, totals[place] = totals[place], np.inf
        widths[start:stop] = _widths(inside, (totals / sizes).min(axis=1), sizes[place[1]])

    space.distances(sources[:1], workers.alone())  # builds the index once, for all threads
    workers.over(len(sources), block, fill)
    return Silhouette(float(widths.mean()), between)


def silhouette_of_points(
    values: Floats, metric: MetricName, labels: Rows, sources: Rows, workers: Workers
) -> float:
    """The same mean, where each distance is added up as it is found and none is stored."""
    points = metric_named(metric).coordinates(as_points(values))
    if metric == "cosine":
        merge_parallel(points)
    members, sizes = _members(labels)
    by_cluster, kind = points.take(members, axis=0), SUMMED_METRICS.index(metric)

    packets = np.resize(sources, (-(-len(sources) // LANES), LANES))  # spare lanes repeat
    inside, nearest = np.empty(packets.shape), np.empty(packets.shape)

    def fill(start: int, stop: int) -> None:
        for packet in range(start, stop):
            own = labels[packets[packet]].astype(np.float64)
            asking, answers = points[packets[packet]].T.copy(), (inside[packet], nearest[packet])
            _add_up(asking, own, by_cluster, sizes, kind, PARALLEL_CHORD_SQ, *answers)

    workers.over(len(packets), _TERMS_AT_ONCE // (LANES * by_cluster.size) + 1, fill)
    widths = _widths(inside.ravel(), nearest.ravel(), sizes[labels[packets.ravel()]])
    return float(widths[: len(sources)].mean())


def _members(labels: Rows) -> tuple[Rows, Longs]:
    """The clustered rows, cluster by cluster, and the clusters' sizes."""
    members = ascending(labels.astype(np.float64) + 1)[np.count_nonzero(labels < 0) :]
    return members, np.bincount(labels[members])


def _widths(inside: Floats, nearest: Floats, own_size: Longs) -> Floats:
    """From a row's total distance to its own cluster, and its least mean distance to another."""
    return np.where(own_size > 1, contrast(nearest, inside / np.maximum(own_size - 1, 1)), 0.0)


@np.errstate(all="ignore")
def contrast(apart: Floats, within: Floats) -> Floats:
    """(apart - within) / the greater of them, and its limit where one is infinite or both 0."""
    ratio = np.minimum(apart, within) / np.maximum(apart, within)
    return np.where(apart == within, 0.0, np.sign(apart - within) * (1 - ratio))


@kernel
def _add_up(
    sources: Floats,
    own: Floats,
    points: Floats,
    sizes: Longs,
    kind: int,
    parallel: float,
    inside: Floats,
    nearest: Floats,
) -> None:
    """What `_widths` takes, for each column of `sources`. Each cluster is a run of `points`.

    A squared chord is twice the cosine distance, and the silhouette does not depend on the unit.
    """
    stop, within, least = 0, copies(0.0), copies(np.inf)
    for cluster in range(len(sizes)):
        start, stop, total = stop, stop + sizes[cluster], copies(0.0)
        for point in range(start, stop):
            rdist = copies(0.0)
            for dimension in range(len(sources)):
                apart = load(sources, dimension) - item(points, point, dimension)
                rdist = rdist + (absolute(apart) if kind == _MANHATTAN else apart * apart)
            if kind == _EUCLIDEAN:
                rdist = square_root(rdist)
            elif kind == _COSINE:
                rdist = where(rdist <= parallel, 0.0, rdist)
            total = total + rdist
        is_own = load(own, 0) == float(cluster)
        within = where(is_own, total, within)
        least = where(is_own, least, lesser(least, total * (1 / sizes[cluster])))
    store(inside, 0, within)
    store(nearest, 0, least)
