"""The condensed tree (Campello, Moulavi and Sander, 2013), in one pass up the forest's edges.

Unlike the paper's binary tree, it removes all edges of one weight together. So a cluster may
split many ways, and the tree is the same for every minimum spanning forest.

A *tier* is a run of edges of equal weight, named by the index of its first edge.
"""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import prefetch
from densigraph.algorithms.kernels.union_find import find
from densigraph.algorithms.space import Forest

_AHEAD = 16
"""How many steps before its use a random read is started."""
_LEAST_DISTANCE = 1e-290
"""Below this, a sum of λ could overflow."""


class CondensedTree(NamedTuple):
    """The candidate clusters, each before its parent, and where each row leaves them."""

    parent: Rows
    """For each cluster; -1 for a root, which is a connected component."""
    size: Rows
    birth: Floats
    """The distance at which it parts from its parent; infinite for a root."""
    death: Floats
    """The distance at which it splits or dissolves."""
    stability: Floats
    splits: Mask
    home: Rows
    """For each row, the last cluster that holds it; -1 in a component too small to be one."""
    exit_edge: Rows
    """For each row with a home, an edge of the forest at whose weight it leaves."""
    floor: float
    """The distance that stands in for zero."""

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self if isinstance(part, np.ndarray))

    def density(self, distance: Floats) -> Floats:
        """λ at each distance."""
        return 1 / np.maximum(distance, self.floor)


class _Growth(NamedTuple):
    """The clusters while they grow."""

    top: Rows
    """Disjoint sets: the cluster that now holds this one."""
    same: Rows
    """Disjoint sets: the cluster that this one, begun in the same tier, proved to be part of."""
    parent: Rows
    begun: Rows
    """The tier in which it began to grow."""
    tier: Rows
    """The tier in which it last grew, or was adopted."""
    size: Rows
    """The rows that it had before that tier."""
    gained: Rows
    """The rows that came in that tier. They are its parent's if it is adopted in the same one."""
    density: Floats
    """λ of that tier."""
    stability: Floats
    splits: Mask


def condense(forest: Forest, min_cluster_size: int) -> CondensedTree:
    """The tree of the components with at least `min_cluster_size` (2 or more) rows."""
    size, weight = len(forest.core_distance), forest.weight
    least = min(min_cluster_size, size + 2)
    positive = weight[np.searchsorted(weight, 0.0, "right") :]
    floor = max(float(positive[0]) / 2, _LEAST_DISTANCE) if len(positive) else 1.0

    room = 2 * (size // least)
    kinds = [np.int32] * 7 + [np.float64, np.float64, np.bool_]
    growth = _Growth._make(np.zeros(room, kind) for kind in kinds)
    link, exit_edge = np.full(size, -1, np.int32), np.zeros(size, np.int32)
    count = _grow(forest.source, forest.target, weight, least, floor, link, exit_edge, growth)

    growth = _Growth._make(column[:count] for column in growth)
    kept = np.flatnonzero(growth.same == np.arange(count))
    number = np.full(count + 1, -1, np.int32)  # the last entry maps -1 to -1
    number[kept] = np.arange(len(kept))
    home = np.empty(size, np.int32)
    _finish(growth, number, least, link, exit_edge, home)
    parent = number[growth.parent[kept]]
    return CondensedTree(
        parent=parent,
        size=growth.size[kept],
        birth=np.where(parent < 0, np.inf, weight[growth.tier[kept]]),
        death=weight[growth.begun[kept]],
        stability=growth.stability[kept],
        splits=growth.splits[kept],
        home=home,
        exit_edge=exit_edge,
        floor=floor,
    )


@kernel
def _grow(
    source: Rows,
    target: Rows,
    weight: Floats,
    least: int,
    floor: float,
    link: Rows,
    exit_edge: Rows,
    growth: _Growth,
) -> int:
    """Add the edges, lightest first, and count the clusters begun.

    Rows form groups of fewer than `least`, each of which joins a cluster as a whole. `link`
    leads to a group's head, where it holds minus the size, or `-(least + cluster)` once joined.
    That one small array is all that an edge reads at random.
    """
    count = tier = 0
    for edge in range(len(weight)):
        if edge + 2 * _AHEAD < len(weight):
            for ends in (source, target):
                prefetch(link, ends[edge + 2 * _AHEAD])
                prefetch(link, max(link[ends[edge + _AHEAD]], 0))
        if weight[edge] != weight[tier]:
            tier = edge
        density = 1 / max(weight[edge], floor)
        one, other = _head(link, source[edge]), _head(link, target[edge])
        if link[one] > link[other]:
            one, other = other, one
        larger, smaller = -link[one], -link[other]
        if larger + smaller < least:
            link[one], link[other] = -(larger + smaller), one
        elif larger < least:
            _begin(growth, count, tier, density)
            growth.gained[count] = larger + smaller
            link[one] = link[other] = -(least + count)
            exit_edge[one] = exit_edge[other] = tier
            count += 1
        else:
            cluster = find(growth.top, larger - least)
            _advance(growth, cluster, tier, density)
            if smaller < least:
                growth.gained[cluster] += smaller
                link[other], exit_edge[other] = -(least + cluster), tier
            else:
                rival = find(growth.top, smaller - least)
                _advance(growth, rival, tier, density)
                count = _meet(growth, cluster, rival, count)
    return count


@inline
def _head(link: Rows, row: int) -> int:
    while link[row] >= 0:
        row = link[row]
    return row


@inline
def _begin(growth: _Growth, cluster: int, tier: int, density: float) -> None:
    growth.top[cluster] = growth.same[cluster] = cluster
    growth.begun[cluster] = growth.tier[cluster] = tier
    growth.parent[cluster], growth.density[cluster] = -1, density


@inline
def _advance(growth: _Growth, cluster: int, tier: int, density: float) -> None:
    """Bring a cluster to `tier`: all that it has so far stayed in it over that span of λ."""
    if growth.tier[cluster] != tier:
        growth.size[cluster] += growth.gained[cluster]
        growth.stability[cluster] += growth.size[cluster] * (growth.density[cluster] - density)
        growth.tier[cluster], growth.density[cluster], growth.gained[cluster] = tier, density, 0


@inline
def _meet(growth: _Growth, one: int, other: int, count: int) -> int:
    """Join two clusters. One of size 0 began in this tier, and so is nobody's child."""
    if growth.size[one] and growth.size[other]:
        _begin(growth, count, growth.tier[one], growth.density[one])
        _absorb(growth, count, one)
        _absorb(growth, count, other)
        return count + 1
    # A new parent takes in anything; an older cluster takes in a new leaf.
    if not growth.size[one] and not growth.splits[one]:
        one, other = other, one
    if not growth.size[other] and growth.splits[other]:
        one, other = other, one
    _absorb(growth, one, other)
    return count


@inline
def _absorb(growth: _Growth, holder: int, cluster: int) -> None:
    growth.top[cluster] = holder
    growth.gained[holder] += growth.size[cluster] + growth.gained[cluster]
    if growth.size[cluster]:
        growth.parent[cluster], growth.splits[holder] = holder, True
    else:
        growth.same[cluster] = holder


@kernel
def _finish(
    growth: _Growth, number: Rows, least: int, link: Rows, exit_edge: Rows, home: Rows
) -> None:
    """Carry the roots on to λ = 0, and give each row its home by the clusters' final numbers."""
    for cluster in range(len(growth.top)):
        growth.same[cluster] = find(growth.same, cluster)
        if growth.top[cluster] == cluster:
            _advance(growth, cluster, -1, 0.0)
        elif growth.parent[cluster] >= 0:
            growth.parent[cluster] = find(growth.same, growth.parent[cluster])
    for row in range(len(link)):
        coming = max(link[min(row + 2 * _AHEAD, len(link) - 1)], 0)
        prefetch(link, coming)
        prefetch(exit_edge, coming)
        head = _head(link, row)
        home[row], exit_edge[row] = -1, exit_edge[head]
        if -link[head] >= least:
            cluster = growth.same[-link[head] - least]
            late = exit_edge[row] == growth.tier[cluster]
            home[row] = number[growth.parent[cluster] if late else cluster]
