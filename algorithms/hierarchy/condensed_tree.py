"""The condensed tree (Campello, Moulavi and Sander, 2013), in one pass up the forest's edges.

Unlike the paper's binary tree, it removes all edges of one weight together. So a cluster may
split many ways, and the tree is the same for every minimum spanning forest.

A *tier* is a run of edges of equal weight, named by the index of its first edge.

With node weights a size is a total weight. The copies of a row would be joined at its core
distance, so a row that is heavy enough to be a cluster by itself gets a loop of that weight.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.checks import check_count
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import prefetch
from densigraph.algorithms.kernels.union_find import find
from densigraph.algorithms.space import Forest
from densigraph.algorithms.weights import MOST_WEIGHT, summable

_AHEAD = 16
"""How many steps before its use a random read is started."""
_LEAST_DISTANCE = 1e-290
"""Below this, a sum of λ could overflow."""
_SIZE_PLACES = 6
"""Sizes are rounded to these decimal places, which undoes the rounding up of weights."""


class CondensedTree(NamedTuple):
    """The candidate clusters, each before its parent, and where each row leaves them."""

    parent: Rows
    """For each cluster; -1 for a root, which is a connected component."""
    size: NDArray[Any]
    """Its rows at birth: a count, or with node weights their total as a float."""
    birth: Floats
    """The distance at which it parts from its parent; infinite for a root."""
    death: Floats
    """The distance at which it splits or dissolves."""
    stability: Floats
    splits: Mask
    home: Rows
    """For each row, the last cluster that holds it; -1 in a component too small to be one."""
    exit_edge: Rows
    """For each row with a home, the place in `level` of the distance at which it leaves."""
    level: Floats
    """The weights of the forest's edges, and among them those of heavy rows' loops."""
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
    size: NDArray[Any]
    """The rows that it had before that tier."""
    gained: NDArray[Any]
    """The rows that came in that tier. They are its parent's if it is adopted in the same one."""
    density: Floats
    """λ of that tier."""
    stability: Floats
    splits: Mask


class _Groups(NamedTuple):
    """Disjoint sets of rows, each too small to be a cluster, which join clusters as wholes."""

    link: Rows
    """Leads to a group's head, which holds minus the group's row count, or `-(joined + cluster)`
    once it is in a cluster. With no node weights, that is all that an edge reads at random."""
    joined: int
    """More than any group's row count."""
    exit_edge: Rows
    """For a head, the tier in which its group joined a cluster."""


def condense(forest: Forest, min_cluster_size: int) -> CondensedTree:
    """The tree of the components with at least `min_cluster_size` rows, or that much weight.

    As the distance falls, a cluster splits where it breaks into two or more parts of that size.
    Smaller parts just leave it. Edges of equal weight go at once. The cost is linear.

    >>> rows = np.array([0, 2, 1], np.int32)
    >>> tree = condense(Forest(rows, rows + 1, np.array([1.0, 1.0, 4.0]), np.zeros(4)), 2)
    >>> tree.parent.tolist(), tree.size.tolist(), tree.birth.tolist()
    ([2, 2, -1], [2, 2, 4], [4.0, 4.0, inf])
    """
    check_count(min_cluster_size, 2, "min_cluster_size")
    size, floor = len(forest.core_distance), _floor(forest)
    if forest.node_weights is None:
        least = joined = int(min(min_cluster_size, size + 2))
        source, target, weight = forest.source, forest.target, forest.weight
        group_weight, growth = None, _no_clusters(size // least, np.int32)
    else:
        least, joined = int(min(min_cluster_size, 2 * MOST_WEIGHT)), size + 2
        group_weight = summable(forest.node_weights, least)
        source, target, weight = _with_loops(forest, group_weight >= least)
        growth = _no_clusters(min(size, int(group_weight.sum() / least) + 1), np.float64)
    groups = _Groups(np.full(size, -1, np.int32), joined, np.zeros(size, np.int32))
    count = _grow(source, target, weight, least, floor, groups, group_weight, growth)

    growth = _Growth._make(column[:count] for column in growth)
    kept = np.flatnonzero(growth.same == np.arange(count))
    number = np.full(count + 1, -1, np.int32)  # the last entry maps -1 to -1
    number[kept] = np.arange(len(kept))
    home = np.empty(size, np.int32)
    _finish(growth, number, groups, home)
    parent = number[growth.parent[kept]]
    return CondensedTree(
        parent=parent,
        size=growth.size[kept].round(_SIZE_PLACES),
        birth=np.where(parent < 0, np.inf, weight[growth.tier[kept]]),
        death=weight[growth.begun[kept]],
        stability=growth.stability[kept],
        splits=growth.splits[kept],
        home=home,
        exit_edge=groups.exit_edge,
        level=weight,
        floor=floor,
    )


def _floor(forest: Forest) -> float:
    """Half of the least distance over 0 at which anything is joined, be it a row's own copies."""
    first = np.searchsorted(forest.weight, 0.0, "right")
    least = float(forest.weight[first]) if first < len(forest.weight) else np.inf
    if forest.node_weights is not None:
        has_copies = (forest.node_weights >= 2) & (forest.core_distance > 0)
        least = float(forest.core_distance.min(where=has_copies, initial=least))
    return max(least / 2, _LEAST_DISTANCE) if least < np.inf else 1.0


def _with_loops(forest: Forest, is_heavy: Mask) -> tuple[Rows, Rows, Floats]:
    """The forest's edges, and a loop for each heavy row that comes before its other edges."""
    heavy = np.flatnonzero(is_heavy & (forest.core_distance < np.inf))
    heavy = heavy[np.argsort(forest.core_distance[heavy], kind="stable")]
    core = forest.core_distance[heavy]
    places = np.searchsorted(forest.weight, core, "left")
    return (
        np.insert(forest.source, places, heavy),
        np.insert(forest.target, places, heavy),
        np.insert(forest.weight, places, core),
    )


def _no_clusters(most_leaves: int, size_type: type) -> _Growth:
    """Room for a tree with that many leaves, and so with fewer other clusters."""
    room = 2 * most_leaves
    return _Growth(
        top=np.zeros(room, np.int32),
        same=np.zeros(room, np.int32),
        parent=np.zeros(room, np.int32),
        begun=np.zeros(room, np.int32),
        tier=np.zeros(room, np.int32),
        size=np.zeros(room, size_type),
        gained=np.zeros(room, size_type),
        density=np.zeros(room),
        stability=np.zeros(room),
        splits=np.zeros(room, np.bool_),
    )


@kernel
def _grow(
    source: Rows,
    target: Rows,
    weight: Floats,
    least: int,
    floor: float,
    groups: _Groups,
    group_weight: Floats | None,
    growth: _Growth,
) -> int:
    """Add the edges, lightest first, and count the clusters begun.

    `group_weight` begins as the node weights, and a head keeps its group's total there.
    """
    link, joined, exit_edge = groups
    count = tier = 0
    for edge in range(len(weight)):
        if edge + 2 * _AHEAD < len(weight):
            for ends in (source, target):
                prefetch(link, ends[edge + 2 * _AHEAD])
                prefetch(link, max(link[ends[edge + _AHEAD]], 0))
                if group_weight is not None:
                    prefetch(group_weight, ends[edge + _AHEAD])
                    prefetch(group_weight, max(link[ends[edge + _AHEAD]], 0))
        if weight[edge] != weight[tier]:
            tier = edge
        density = 1 / max(weight[edge], floor)
        one, other = _head(link, source[edge]), _head(link, target[edge])
        if link[one] > link[other]:
            one, other = other, one
        larger, smaller = -link[one], -link[other]
        if larger < joined:  # two groups, or a loop
            total = _size(link, group_weight, one)
            if other != one:
                total += _size(link, group_weight, other)
            if total < least:
                link[one], link[other] = -(larger + smaller), one
                if group_weight is not None:
                    group_weight[one] = total
            else:
                _begin(growth, count, tier, density)
                growth.gained[count] = total
                link[one] = link[other] = -(joined + count)
                exit_edge[one] = exit_edge[other] = tier
                count += 1
        else:
            cluster = find(growth.top, larger - joined)
            _advance(growth, cluster, tier, density)
            if smaller < joined:
                growth.gained[cluster] += _size(link, group_weight, other)
                link[other], exit_edge[other] = -(joined + cluster), tier
            else:
                rival = find(growth.top, smaller - joined)
                _advance(growth, rival, tier, density)
                count = _meet(growth, cluster, rival, count)
    return count


@inline
def _size(link: Rows, group_weight: Floats | None, head: int) -> Any:
    """The row count or the weight of a group that is in no cluster."""
    if group_weight is None:
        return -link[head]
    return group_weight[head]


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
def _finish(growth: _Growth, number: Rows, groups: _Groups, home: Rows) -> None:
    """Carry the roots on to λ = 0, and give each row its home by the clusters' final numbers."""
    link, joined, exit_edge = groups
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
        if -link[head] >= joined:
            cluster = growth.same[-link[head] - joined]
            # A row that came as its cluster was adopted has left the parent, not the cluster.
            late = exit_edge[row] == growth.tier[cluster]
            home[row] = number[growth.parent[cluster] if late else cluster]
