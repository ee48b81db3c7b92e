"""The serial pass up a forest's edges, in which clusters begin, grow and meet.

A *tier* is a run of edges of equal weight, named by the rank of its first edge.
"""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Mask, Rows
from densigraph.algorithms.kernels.buckets import Edges
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import prefetch
from densigraph.algorithms.kernels.union_find import find

_AHEAD = 16
"""How many steps before its use a random read is started."""
NO_RANKS = np.empty(0, np.int32)


class Growth(NamedTuple):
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
    size: Floats
    """The rows that it had before that tier."""
    gained: Floats
    """The rows that came in that tier. They are its parent's if it is adopted in the same one."""
    density: Floats
    """λ of that tier."""
    stability: Floats
    splits: Mask


class Groups(NamedTuple):
    """Disjoint sets of rows, each too small to be a cluster, which join clusters as wholes."""

    link: Rows
    """Leads to a group's head, which holds minus the group's row count, or `-(joined + cluster)`
    once it is in a cluster. With no node weights, that is all that an edge reads at random."""
    joined: int
    """More than any group's row count."""
    exit_edge: Rows
    """For a head in a cluster, the tier in which its group joined."""
    weight: Floats
    """At first the node weights; a head keeps its group's total here. Empty if there are none."""


class Skeleton(NamedTuple):
    """Edges for the serial pass, lightest first."""

    edges: Edges
    rank: Rows
    """Their places among all the forest's edges; or `NO_RANKS`, if they follow each other."""
    first_rank: int
    """Where they then begin."""


class Homes(NamedTuple):
    """For each cluster that was begun, the final number of the one that its rows leave."""

    usual: Rows
    late: Rows
    """That for rows which came as the cluster was adopted. They leave its parent."""
    adopted: Rows
    """The tier of that."""


def no_clusters(room: int) -> Growth:
    """Room for that many clusters. An edge begins one at most."""
    return Growth(
        top=np.zeros(room, np.int32),
        same=np.zeros(room, np.int32),
        parent=np.zeros(room, np.int32),
        begun=np.zeros(room, np.int32),
        tier=np.zeros(room, np.int32),
        size=np.zeros(room),
        gained=np.zeros(room),
        density=np.zeros(room),
        stability=np.zeros(room),
        splits=np.zeros(room, np.bool_),
    )


@kernel
def grow(
    skeleton: Skeleton, least: int, floor: float, groups: Groups, growth: Growth, count: int
) -> int:
    """Add the edges, and return the `count` of clusters begun. A loop begins one from its group."""
    (source, target, weight), rank, first_rank = skeleton
    link, joined, exit_edge, group_weight = groups
    tier, density = 0, 0.0
    for edge in range(len(weight)):
        if edge + 2 * _AHEAD < len(weight):
            for ends in (source, target):
                prefetch(link, ends[edge + 2 * _AHEAD])
                prefetch(link, max(link[ends[edge + _AHEAD]], 0))
                prefetch(exit_edge, ends[edge + _AHEAD])
                if len(group_weight):
                    prefetch(group_weight, ends[edge + _AHEAD])
                    prefetch(group_weight, max(link[ends[edge + _AHEAD]], 0))
        if edge == 0 or weight[edge] != weight[edge - 1]:
            tier, density = (
                rank[edge] if len(rank) else first_rank + edge,
                1 / max(weight[edge], floor),
            )
        one, other = head_of(link, source[edge]), head_of(link, target[edge])
        swap = (one ^ other) * (link[one] > link[other])  # with no branch to guess
        one, other = one ^ swap, other ^ swap
        larger, smaller = -link[one], -link[other]
        if larger < joined:  # two groups, or a loop
            total = size_of(link, group_weight, one)
            if other != one:
                total += size_of(link, group_weight, other)
            if total < least:
                link[one], link[other] = -(larger + smaller), one
                if len(group_weight):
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
                growth.gained[cluster] += size_of(link, group_weight, other)
                link[other], exit_edge[other] = -(joined + cluster), tier
            else:
                rival = find(growth.top, smaller - joined)
                _advance(growth, rival, tier, density)
                count = _meet(growth, max(cluster, rival), min(cluster, rival), count)
    return count


@kernel
def join_clusters(sets: Rows, gained: Rows, tier: int, density: float, growth: Growth) -> int:
    """Give the clusters so far their `gained` rows, join those in one set, and count them anew."""
    count = len(gained)
    for cluster in range(len(gained)):
        root = find(sets, cluster)
        if gained[cluster] or root != cluster:
            holder = find(growth.top, root)
            _advance(growth, holder, tier, density)
            growth.gained[holder] += gained[cluster]
            if root != cluster:
                _advance(growth, cluster, tier, density)
                count = _meet(growth, cluster, holder, count)
    return count


@inline
def size_of(link: Rows, group_weight: Floats, head: int) -> float:
    """The row count or the weight of a group that is in no cluster."""
    return group_weight[head] if len(group_weight) else -link[head]  # type: ignore[no-any-return]


@inline
def head_of(link: Rows, row: int) -> int:
    """The first step has no branch: a head's link is negative, so all its high bits are set."""
    head = max(link[row], row & link[row] >> 31)
    while link[head] >= 0:
        head = link[head]
    return head  # type: ignore[no-any-return]


@inline
def _begin(growth: Growth, cluster: int, tier: int, density: float) -> None:
    growth.top[cluster] = growth.same[cluster] = cluster
    growth.begun[cluster] = growth.tier[cluster] = tier
    growth.parent[cluster], growth.density[cluster] = -1, density


@inline
def _advance(growth: Growth, cluster: int, tier: int, density: float) -> None:
    """Bring a cluster to `tier`: all that it has so far stayed in it over that span of λ."""
    if growth.tier[cluster] != tier:
        growth.size[cluster] += growth.gained[cluster]
        growth.stability[cluster] += growth.size[cluster] * (growth.density[cluster] - density)
        growth.tier[cluster], growth.density[cluster], growth.gained[cluster] = tier, density, 0


@inline
def _meet(growth: Growth, one: int, other: int, count: int) -> int:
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
def _absorb(growth: Growth, holder: int, cluster: int) -> None:
    growth.top[cluster] = holder
    growth.gained[holder] += growth.size[cluster] + growth.gained[cluster]
    if growth.size[cluster]:
        growth.parent[cluster], growth.splits[holder] = holder, True
    else:
        growth.same[cluster] = holder


@kernel
def finish(growth: Growth, homes: Homes, kept: Longs) -> int:
    """Carry the roots on to λ = 0, and number the clusters that are `kept`: no part of another."""
    count = 0
    for cluster in range(len(kept)):
        if growth.top[cluster] == cluster:
            _advance(growth, cluster, -1, 0.0)
        if growth.same[cluster] == cluster:
            kept[count], homes.usual[cluster] = cluster, count
            count += 1
    for cluster in range(len(kept)):
        whole = find(growth.same, cluster)
        parent = growth.parent[whole]
        homes.usual[cluster], homes.adopted[cluster] = homes.usual[whole], growth.tier[whole]
        homes.late[cluster] = homes.usual[find(growth.same, parent)] if parent >= 0 else -1
    return count


@kernel
def find_exits(
    groups: Groups, homes: Homes, row: Rows, home: Rows, exit_edge: Rows, start: int, stop: int
) -> None:
    """Give some members of the groups their last cluster, and the tier at which they leave it.

    `row` has each member's place in those two answers. It is empty if members are rows.
    """
    link, joined = groups.link, groups.joined
    for member in range(start, stop):
        coming = min(member + 2 * _AHEAD, stop - 1)
        if len(row):
            prefetch(home, row[coming])
            prefetch(exit_edge, row[coming])
        else:
            prefetch(link, max(link[coming], 0))
            prefetch(groups.exit_edge, max(link[coming], 0))
        head, place = head_of(link, member), row[member] if len(row) else member
        cluster, tier = -link[head] - joined, groups.exit_edge[head]
        if cluster < 0:
            home[place], exit_edge[place] = -1, 0
        else:
            is_late = tier == homes.adopted[cluster]
            home[place] = homes.late[cluster] if is_late else homes.usual[cluster]
            exit_edge[place] = tier
