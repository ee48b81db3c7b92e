"""Space cut into boxes of like load, where a box's load is its own points and its halo's."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Mask, Rows

_QUANTILES = np.linspace(0, 1, 33)[1:-1]
_LEAST_GAIN = 0.9


class Cut(NamedTuple):
    """Points under `value` belong to the node `low`, and the others to `high`."""

    axis: int
    value: float
    low: int
    high: int


class Cuts(NamedTuple):
    """A k-d tree, root first. A node is a `Cut`, or the number of a partition."""

    nodes: list[Cut | int]
    partitions: int
    halo: float


class Members(NamedTuple):
    """The points in a box or its halo."""

    rows: Rows
    is_own: Mask


def plan_cuts(sample: Floats, halo: float, most: float) -> Cuts:
    """Cut until no box has over `most` of the sample, or no cut would lighten it much."""
    nodes: list[Cut | int] = [0]
    waiting, count = [(0, _everyone(sample))], 0
    while waiting:
        node, members = waiting.pop()
        if len(members.rows) > most and (best := _best_cut(sample, members, halo)):
            nodes[node] = cut = Cut(*best, len(nodes), len(nodes) + 1)
            nodes += [0, 0]
            waiting += _sides(sample, members, cut, halo)
        else:
            nodes[node], count = count, count + 1
    return Cuts(nodes, count, halo)


def members_of(cuts: Cuts, points: Floats) -> Iterator[tuple[int, Members]]:
    """Each partition that has some of the points. A point is the own of exactly one."""
    waiting = [(0, _everyone(points))]
    while waiting:
        node, members = waiting.pop()
        if isinstance(cut := cuts.nodes[node], int):
            yield cut, members
        else:
            sides = _sides(points, members, cut, cuts.halo)
            waiting += [(child, inside) for child, inside in sides if len(inside.rows)]


def _everyone(points: Floats) -> Members:
    return Members(np.arange(len(points), dtype=np.int32), np.ones(len(points), np.bool_))


def _sides(points: Floats, members: Members, cut: Cut, halo: float) -> list[tuple[int, Members]]:
    """Each child of a cut with its members. Rounding never carries `value ± halo` past one."""
    values = points[:, cut.axis].take(members.rows)
    is_low = values < cut.value
    low = np.flatnonzero(values <= cut.value + halo)
    high = np.flatnonzero(values >= cut.value - halo)
    return [
        (cut.low, Members(members.rows.take(low), (members.is_own & is_low).take(low))),
        (cut.high, Members(members.rows.take(high), (members.is_own & ~is_low).take(high))),
    ]


def _best_cut(sample: Floats, members: Members, halo: float) -> tuple[int, float] | None:
    """The least sum of squared loads: even sides, and no crowd in a halo that both would get."""
    best, least = None, np.inf
    for axis, values in enumerate(sample[members.rows].T):
        own, ordered = np.sort(values[members.is_own]), np.sort(values)
        tried = own[(_QUANTILES * len(own)).astype(int)]
        tried = np.concatenate([tried, tried - 1.01 * halo, tried + 1.01 * halo])
        low = ordered.searchsorted(tried + halo, "right") / len(ordered)
        high = 1 - ordered.searchsorted(tried - halo) / len(ordered)
        useful = (np.maximum(low, high) < _LEAST_GAIN) & (own[0] < tried) & (tried <= own[-1])
        cost = np.where(useful, low**2 + high**2, np.inf)
        if cost.min() < least:
            best, least = (axis, float(tried[cost.argmin()])), cost.min()
    return best
