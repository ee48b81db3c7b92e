"""Condensing on every thread where very many edges tie, as hop counts do.

Within a tier the order of edges does not matter, but only which groups and clusters end up in one
component. So threads find a wide tier's components together, and each is then joined at once.
"""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.hierarchy.growth import (
    NO_RANKS,
    Groups,
    Growth,
    Skeleton,
    grow,
    head_of,
    join_clusters,
)
from densigraph.algorithms.kernels.atomics import atomic_add, compare_and_swap
from densigraph.algorithms.kernels.buckets import Edges
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import AHEAD, prefetch
from densigraph.algorithms.kernels.union_find import find, separate
from densigraph.algorithms.workers import Workers

_CHUNK = 1 << 13
_FEWEST_EDGES = 1 << 18
"""A smaller forest is condensed as quickly in one pass."""
_STRETCHES = 64
"""A tier is wide if it covers one of so many equal stretches of the edges."""


class _Components(NamedTuple):
    """Disjoint sets, in which the clusters come first so that they are the roots."""

    parent: Rows
    first_row: int
    """The member that row 0 is."""
    gained: Rows
    """For a cluster that is a root, the rows of the groups in its set."""
    top: Rows
    """That of `Growth`."""


def grow_by_tiers(
    edges: Edges, least: int, floor: float, groups: Groups, growth: Growth, workers: Workers
) -> int:
    """Add all the edges as `grow` would, and return the count of clusters begun."""

    def grow_serially(part: Edges, first_rank: int, count: int) -> int:
        return grow(Skeleton(part, NO_RANKS, first_rank), least, floor, groups, growth, count)

    tiers = [] if len(groups.weight) else _wide_tiers(edges.weight)  # floats have no atomic sum
    if not tiers:
        return grow_serially(edges, 0, 0)
    count, done, room = 0, 0, len(growth.top)
    parent = np.empty(room + len(groups.link), np.int32)
    workers.over(len(parent), 8 * _CHUNK, separate, parent)
    for start, stop in tiers:
        count, weight = grow_serially(edges.part(done, start), done, count), edges.weight[start]
        separate(parent, 0, count)
        components = _Components(parent, room, np.zeros(count, np.int32), growth.top)
        heads = _join_tier(edges.part(start, stop), start, least, groups, components, workers)
        density = 1 / max(float(weight), floor)
        count = join_clusters(parent, components.gained, start, density, growth)
        # A loop at its head begins a cluster from each group that is now large enough.
        count = grow_serially(Edges(heads, heads, np.full(len(heads), weight)), start, count)
        done = stop
    return grow_serially(edges.part(done, None), done, count)


def _wide_tiers(weight: Floats) -> list[tuple[int, int]]:
    """The first rank of each, and the one after its last."""
    if len(weight) < _FEWEST_EDGES:
        return []
    sample = weight[:: len(weight) // _STRETCHES + 1]
    repeated = np.unique(sample[1:][sample[1:] == sample[:-1]])
    starts, stops = weight.searchsorted(repeated, "left"), weight.searchsorted(repeated, "right")
    return list(zip(starts.tolist(), stops.tolist(), strict=True))


def _join_tier(
    edges: Edges, tier: int, least: int, groups: Groups, components: _Components, workers: Workers
) -> Rows:
    """Join each group to its component's root. Return the heads that are now large enough."""
    hung = np.empty(len(edges.weight), np.int32)
    chunk = max(_CHUNK, len(hung) // 32 + 1)

    def gather(start: int, stop: int) -> Rows:
        part = hung[start:stop]
        return part[: _gather(part, tier, least, groups, components)]

    workers.over(len(hung), chunk, _connect, edges, groups, components, hung)
    return np.sort(np.concatenate(workers.over(len(hung), chunk, gather)))


@kernel
def _connect(
    edges: Edges, groups: Groups, components: _Components, hung: Rows, start: int, stop: int
) -> None:
    """Join the sets at each edge's ends, and note the root that is one no more.

    In a forest they are always two sets. So each member that is not a root is noted once.
    """
    link, parent, first_row = groups.link, components.parent, components.first_row
    for edge in range(start, stop):
        coming = min(edge + AHEAD, stop - 1)
        for end in (edges.source[coming], edges.target[coming]):
            prefetch(link, end)
            prefetch(parent, first_row + end)
        one = _member(groups, components, edges.source[edge])
        other = _member(groups, components, edges.target[edge])
        while True:
            one, other = find(parent, one), find(parent, other)
            hung[edge] = greater = max(one, other)
            if compare_and_swap(parent, greater, greater, min(one, other)):
                break


@inline
def _member(groups: Groups, components: _Components, row: int) -> int:
    head = head_of(groups.link, row)
    cluster = -groups.link[head] - groups.joined
    return components.first_row + head if cluster < 0 else find(components.top, cluster)


@kernel
def _gather(hung: Rows, tier: int, least: int, groups: Groups, components: _Components) -> int:
    """Hang these groups on their roots. Count the heads that reach `least`, which overwrite them.

    Threads would queue to add to a large root, so the rows for the last such are `held` back.
    """
    link, parent, first_row = groups.link, components.parent, components.first_row
    count, large, held = 0, -1, 0
    for place in range(len(hung)):
        coming = hung[min(place + AHEAD, len(hung) - 1)]
        prefetch(parent, coming)
        prefetch(link, coming - first_row)
        prefetch(groups.exit_edge, coming - first_row)
        head = hung[place] - first_row
        if head < 0:
            continue
        root, size = find(parent, hung[place]), -link[head]
        link[head] = root - first_row if root >= first_row else -(groups.joined + root)
        groups.exit_edge[head] = tier
        if root == large:
            held += size
            continue
        before = _add(link, components, root, size)
        if root < first_row or before + size >= least:
            if root >= first_row and before < least:
                hung[count] = root - first_row
                count += 1
            if held:
                _add(link, components, large, held)
            large, held = root, 0
    if held:
        _add(link, components, large, held)
    return count


@inline
def _add(link: Rows, components: _Components, root: int, size: int) -> int:
    """Add rows to a root, and return those that it had."""
    if root < components.first_row:
        return atomic_add(components.gained, root, size)  # type: ignore[no-any-return]
    return -atomic_add(link, root - components.first_row, -size)  # type: ignore[no-any-return]
