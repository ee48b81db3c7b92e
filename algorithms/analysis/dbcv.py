"""Density-based clustering validation (Moulavi, Jaskowiak, Campello, Zimek and Sander, 2014).

It compares each cluster's sparsest inner link with its densest link to another cluster, so it
does not favour round clusters as the silhouette does. It needs every pair's distance.
"""

import numpy as np

from densigraph.algorithms.analysis.profile import first_rows
from densigraph.algorithms.analysis.silhouette import contrast
from densigraph.algorithms.arrays import Floats, Longs, Mask, Rows
from densigraph.algorithms.space import Space
from densigraph.algorithms.workers import Workers

_ROWS_OF_A_SHAPE = 30
_ROWS_OF_A_PATCH = 500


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
    sparseness = np.empty(len(scored))
    for place, cluster in enumerate(scored):
        workers.checkpoint(place / len(scored))
        members = np.flatnonzero(labels == cluster)
        core[members] = [_core(between[row, members], dimensions) for row in members]
        sparseness[place], inner[members] = _sparseness(between, core, members, workers.alone())

    separation = np.full(len(shares), np.inf)
    for row in np.flatnonzero(inner):
        reach = np.maximum(between[row], core)[inner & (labels != labels[row])].min()
        separation[labels[row]] = min(separation[labels[row]], max(reach, core[row]))
    validity = contrast(separation[scored], sparseness)
    return float(np.average(validity, weights=shares[scored]) * shares.sum())


def _core(distances: Floats, dimensions: int) -> float:
    """The all-points core distance. Rows at distance 0 add nothing to its sum."""
    apart = distances[distances > 0]
    least = apart.min() if len(apart) else 0.0
    if least in (0.0, np.inf):
        return float(least)
    mean = np.sum((least / apart) ** dimensions) / (len(distances) - 1)
    return float(least * mean ** (-1 / dimensions))


def _sparseness(
    between: Floats, core: Floats, members: Longs, workers: Workers
) -> tuple[float, Mask]:
    """The heaviest edge between inner rows of the cluster's tree, by Prim; and those rows.

    A tree too small to have such an edge counts all its edges, and one with no inner row, all.
    Reachabilities tie often, and the paper leaves open which tree to take. Here the shorter
    edge wins: a key is complex, and numpy orders those by the real part and then the other.
    """
    count, core = len(members), core[members]
    best, parent = np.full(count, complex(np.inf, np.inf)), np.zeros(count, np.int64)
    waiting, row = np.arange(1, count), 0
    while len(waiting):
        workers.checkpoint(0.0)
        key = np.empty(len(waiting), np.complex128)
        key.imag = between[members[row], members[waiting]]
        key.real = np.maximum(np.maximum(key.imag, core[waiting]), core[row])
        nearer = key < best[waiting]
        best[waiting[nearer]], parent[waiting[nearer]] = key[nearer], row
        row = waiting[best[waiting].argmin()]
        waiting = waiting[waiting != row]
    weight, parent = best.real[1:], parent[1:]
    inner = np.bincount(parent, minlength=count) + (np.arange(count) > 0) > 1
    links = weight[inner[1:] & inner[parent]]
    return float((links if len(links) else weight).max()), inner | ~inner.any()
