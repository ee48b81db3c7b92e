"""Where new points would hang in a condensed tree that they do not change."""

from typing import NamedTuple, Protocol

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.hierarchy.condensed_tree import CondensedTree
from densigraph.algorithms.hierarchy.scores import Exits
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.weights import MinPts
from densigraph.algorithms.workers import Workers

LISTED_AT_ONCE = 1 << 16
"""The most neighbours held at one time, over all the new points."""
MOST_TIED = 100
"""The most equally near rows that are listed to find the smallest. Only copies are more."""


class Queries(Protocol):
    """New points, numbered from 0, whose neighbours among the fitted rows can be found."""

    @property
    def count(self) -> int: ...

    @property
    def order(self) -> Rows:
        """All of them, in an order in which they are quick to search for."""

    @property
    def settles_ties(self) -> bool:
        """Whether a list that ends among equally near rows always has the same ones."""

    def neighbours(self, which: Rows, count: int, workers: Workers) -> tuple[Rows, Floats]:
        """The `count` nearest rows to each of some points, nearest first, and their distances."""


class Anchors(NamedTuple):
    """For each new point, the fitted row nearest in mutual reachability."""

    row: Rows
    reach: Floats
    core_distance: Floats
    """The new point's own."""
    same_as: Rows
    """A fitted row at distance 0, which the point is then taken to be; or -1."""


def find_anchors(
    queries: Queries, core: Floats, min_pts: MinPts | None, workers: Workers
) -> Anchors:
    """List more neighbours of a point until no farther row could be nearer in reachability.

    Ties go to the nearest row, and then to the smallest.
    `min_pts` is that of the fit, or None if its rows fall short of it. A new point weighs 1.
    """
    nowhere, far = np.full(queries.count, -1, np.int32), np.full(queries.count, np.inf)
    anchors = Anchors(nowhere, far, far.copy(), nowhere.copy())
    if not min_pts:
        return anchors
    waiting, width = queries.order, 2 * (min_pts.usual_count - 1) or 1
    while len(waiting):
        width, unsure = min(width, len(core)), []
        for part in batches(waiting, width):
            rows, distance = queries.neighbours(part, width, workers)
            is_fitted = distance[:, 0] == 0
            if_new = _radius_holding(min_pts.least - 1, min_pts, rows, distance)
            own = np.where(is_fitted, core[rows[:, 0]], if_new)
            reach = np.maximum(np.maximum(distance, core[rows]), own[:, None])
            best = np.arange(len(part)), reach.argmin(axis=1)
            is_tied = (reach == reach[best][:, None]) & (distance == distance[best][:, None])
            anchors.row[part] = np.where(is_tied, rows, len(core)).min(axis=1)
            anchors.reach[part] = reach[best]
            anchors.core_distance[part] = own
            anchors.same_as[part[is_fitted]] = rows[is_fitted, 0]
            is_unsure = distance[:, -1] < reach[best]
            if not queries.settles_ties and width < MOST_TIED:
                is_unsure |= (
                    (distance[:, -1] == distance[best]) & (distance[best] < np.inf) & ~is_fitted
                )
            unsure.append(part[is_unsure & (width < len(core))])
        waiting, width = np.concatenate(unsure), 4 * width
    return anchors


def new_core_distances(
    queries: Queries, size: int, least: int, others: MinPts | None, workers: Workers
) -> tuple[Floats, Rows]:
    """The radius around each new point that holds `least` rows, or that much weight; and the
    fitted row at distance 0, or -1.

    The point counts as 1, unless it is that row. `others` is the `MinPts` of `least` - 1.
    """
    core, same_as = np.full(queries.count, np.inf), np.full(queries.count, -1, np.int32)
    if not others:
        return core if least > 1 else np.zeros(len(core)), same_as
    waiting, width = queries.order, others.usual_count + 1
    while len(waiting):
        width, unsure = min(width, size), []
        for part in batches(waiting, width):
            rows, distance = queries.neighbours(part, width, workers)
            is_fitted = distance[:, 0] == 0
            if_fitted = _radius_holding(least, others, rows, distance)
            if_new = _radius_holding(least - 1, others, rows, distance)
            core[part] = np.where(is_fitted, if_fitted, if_new)
            same_as[part[is_fitted]] = rows[is_fitted, 0]
            unsure.append(part[(core[part] == np.inf) & (distance[:, -1] < np.inf)])
        if width == size:
            break
        waiting, width = np.concatenate(unsure), 4 * width
    return core, same_as


def batches(points: Rows, width: int) -> list[Rows]:
    """The points in batches whose lists of `width` neighbours fit in `LISTED_AT_ONCE`."""
    step = max(LISTED_AT_ONCE // width, 1)
    return [points[start : start + step] for start in range(0, len(points), step)]


def _radius_holding(least: int, min_pts: MinPts, rows: Rows, distance: Floats) -> Floats:
    """For each list of neighbours, the distance at which it makes up `least`, or infinity."""
    if not least:
        return np.zeros(len(rows))
    if min_pts.weights is None:
        return distance[:, least - 1] if least <= rows.shape[1] else np.full(len(rows), np.inf)
    enough = min_pts.weights[rows].cumsum(axis=1) >= least
    radius: Floats = np.where(enough, distance, np.inf).min(axis=1)
    return radius


def predicted_exits(tree: CondensedTree, anchors: Anchors) -> Exits:
    """A point leaves the tree with its anchor, or sooner if it is farther than that from it."""
    home = np.where(anchors.row < 0, np.int32(-1), tree.home[anchors.row])
    distance, housed = np.full(len(home), np.inf), home >= 0
    anchor_leaves = tree.level[tree.exit_edge[anchors.row[housed]]]
    distance[housed] = np.maximum(anchor_leaves, anchors.reach[housed])
    _climb(tree.parent, tree.birth, distance, home)
    return Exits(home, distance)


@kernel
def _climb(parent: Rows, birth: Floats, distance: Floats, home: Rows) -> None:
    for point in range(len(home)):
        while home[point] >= 0 and birth[home[point]] <= distance[point]:
            home[point] = parent[home[point]]
