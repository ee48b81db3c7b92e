"""Density-based clustering validation (Moulavi, Jaskowiak, Campello, Zimek and Sander, 2014).

It compares each cluster's sparsest inner link with its densest link to another cluster, so it
does not favour round clusters as the silhouette does. It needs every pair's distance.
"""

import numpy as np

from algorithms.analysis.silhouette import contrast
from algorithms.arrays import Floats, Longs, Mask, Rows
from algorithms.workers import Workers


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
        sparseness[place], inner[members] = _sparseness(between, core, members, workers)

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
    """
    count, core = len(members), core[members]
    weight, parent = np.full(count, np.inf), np.zeros(count, np.int64)
    waiting, row = np.arange(1, count), 0
    while len(waiting):
        workers.alone().checkpoint(0.0)
        reach = np.maximum(
            np.maximum(between[members[row], members[waiting]], core[waiting]), core[row]
        )
        nearer = reach < weight[waiting]
        weight[waiting[nearer]], parent[waiting[nearer]] = reach[nearer], row
        row = waiting[weight[waiting].argmin()]
        waiting = waiting[waiting != row]
    weight, parent = weight[1:], parent[1:]
    inner = np.bincount(parent, minlength=count) + (np.arange(count) > 0) > 1
    links = weight[inner[1:] & inner[parent]]
    return float((links if len(links) else weight).max()), inner | ~inner.any()
