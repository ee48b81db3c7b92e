"""Density-based clustering validation (Moulavi, Jaskowiak, Campello, Zimek and Sander, 2014).

It compares each cluster's sparsest inner link with its densest link to another cluster, so it
does not favour round clusters as the silhouette does. It needs every pair's distance.
"""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.analysis.profile import first_rows
from densigraph.algorithms.analysis.silhouette import contrast
from densigraph.algorithms.arrays import Floats, Longs, Mask, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.space import Space
from densigraph.algorithms.workers import Workers

_ROWS_OF_A_SHAPE = 30
_ROWS_OF_A_PATCH = 500
CORES_AT_ONCE = 1 << 14
"""About how many distances a thread copies to find core distances."""
_AT_ONCE = 1 << 19
"""About how many distances one call of a kernel reads."""


class _Tree(NamedTuple):
    """A cluster's spanning tree, over the places of its members."""

    order: Longs
    """Those in the tree, as they came; then the rest, ascending."""
    parent: Longs
    weight: Floats
    """The reachability to the parent."""
    length: Floats
    """The distance to it."""


def dbcv_sample(
    space: Space, labels: Rows, shuffled: Rows, count: int, workers: Workers
) -> tuple[Rows, Floats]:
    """At most `count` of the clustered rows `shuffled`, and how many each cluster stands for.

    Large clusters are thinned. That would leave nothing of small ones, so some of those stand
    for them all, and are taken in patches so that each keeps the clusters next to it.
    """
    own = labels[shuffled]
    sizes = np.bincount(own)
    quota = sizes * min(count, len(own)) // len(own)
    least = np.minimum(sizes, np.clip(count // 10, 2, _ROWS_OF_A_SHAPE))
    weights = sizes.astype(np.float64)
    if len(small := np.flatnonzero(quota < least)):
        quota[small] = 0
        room = count - quota.sum()
        seeds = np.zeros(len(labels), np.bool_)
        seeds[shuffled[quota[own] == 0][: 1 + room // _ROWS_OF_A_PATCH]] = True
        away = np.full(len(sizes), np.inf)
        np.minimum.at(away, own, space.nearest(seeds, workers).distance[shuffled])
        small = np.random.default_rng(0).permutation(small)
        small = small[np.argsort(away[small], kind="stable")]
        taken = small[np.cumsum(least[small]) <= room]
        quota[taken], weights[small] = least[taken], 0
        weights[taken] = sizes[taken] * sizes[small].sum() / max(sizes[taken].sum(), 1)
    rows, _ = first_rows(own, len(sizes), np.zeros(len(own)), quota)
    return np.sort(shuffled[rows]), weights


def dbcv(
    between: Floats, labels: Rows, shares: Floats, dimensions: int, workers: Workers
) -> float | None:
    """The score of some clustered rows, given their distances, from -1 to 1.

    `shares` holds each cluster's share of all rows, noise included. Clusters with fewer than
    two rows here are taken to score as the rest do; None unless two clusters remain.
    """
    scored = np.flatnonzero(np.bincount(labels) > 1)
    if len(scored) < 2:
        return None
    core, inner = np.zeros(len(labels)), np.zeros(len(labels), np.bool_)
    between = np.ascontiguousarray(between)

    def sparseness_of(cluster: int) -> float:
        members = np.flatnonzero(labels == cluster)

        def fill(start: int, stop: int) -> None:
            rows = members[start:stop]
            core[rows] = _cores(between[np.ix_(rows, members)], dimensions)

        workers.alone().over(len(members), CORES_AT_ONCE // len(members) + 1, fill)
        sparseness, inner[members] = _sparseness(between, core[members], members, workers.alone())
        return sparseness

    sparseness = np.array(workers.map(sparseness_of, scored.tolist()))
    rows, reach = np.flatnonzero(inner), np.full(len(labels), np.inf)
    workers.over(
        len(rows), _AT_ONCE // len(rows) + 1, _reach_others, between, labels, core, rows, reach
    )
    separation = np.full(len(shares), np.inf)
    np.minimum.at(separation, labels, reach)
    validity = contrast(separation[scored], sparseness)
    return float(np.average(validity, weights=shares[scored]) * shares.sum())


def _cores(distances: Floats, dimensions: int) -> Floats:
    """The all-points core distance of each row. Entries of 0 add nothing to its sum.

    They are left out of it, so that where they lie does not show in its rounding.
    """
    is_apart = distances > 0
    counts = np.count_nonzero(is_apart, axis=1)
    core = np.zeros(len(distances))
    for count in np.unique(counts[counts > 0]):
        rows = counts == count
        apart = distances[is_apart & rows[:, None]].reshape(-1, count)
        least = apart.min(axis=1)
        with np.errstate(invalid="ignore"):
            mean = np.sum((least[:, None] / apart) ** dimensions, axis=1) / (distances.shape[1] - 1)
        core[rows] = np.where(least < np.inf, least * mean ** (-1 / dimensions), np.inf)
    return core


def _sparseness(
    between: Floats, core: Floats, members: Longs, workers: Workers
) -> tuple[float, Mask]:
    """The heaviest edge between inner rows of the cluster's tree; and those rows.

    A tree too small to have such an edge counts all its edges, and one with no inner row, all.
    """
    count = len(members)
    tree = _Tree(np.arange(count), np.zeros(count, np.int64), *np.full((2, count), np.inf))
    workers.over(count - 1, _AT_ONCE // count + 1, _add_rows, between, core, members, tree)
    weight, parent = tree.weight[1:], tree.parent[1:]
    inner = np.bincount(parent, minlength=count) + (np.arange(count) > 0) > 1
    links = weight[inner[1:] & inner[parent]]
    return float((links if len(links) else weight).max()), inner | ~inner.any()


@kernel
def _add_rows(
    between: Floats, core: Floats, members: Longs, tree: _Tree, start: int, stop: int
) -> None:
    """Some steps of Prim's method, in turn.

    Reachabilities tie often, and the paper leaves open which tree to take. Here the shorter
    edge wins, and then the earlier row.
    """
    order, parent, weight, length = tree
    for step in range(start, stop):
        row, best = order[step], step + 1
        distances = between[members[row]]
        for place in range(step + 1, len(order)):
            other = order[place]
            distance = distances[members[other]]
            reach = max(distance, core[other], core[row])
            if reach < weight[other] or (reach == weight[other] and distance < length[other]):
                parent[other], weight[other], length[other] = row, reach, distance
            least = order[best]
            if weight[other] < weight[least] or (
                weight[other] == weight[least] and length[other] < length[least]
            ):
                best = place
        chosen = order[best]
        for place in range(best, step + 1, -1):
            order[place] = order[place - 1]
        order[step + 1] = chosen


@kernel
def _reach_others(
    between: Floats, labels: Rows, core: Floats, rows: Longs, reach: Floats, start: int, stop: int
) -> None:
    """For some of `rows`, the least reachability to one of them in another cluster."""
    for row in rows[start:stop]:
        distances, least = between[row], np.inf
        for other in rows:
            if distances[other] < least and labels[other] != labels[row]:
                least = min(least, max(distances[other], core[other]))
        reach[row] = max(least, core[row])
