"""Where new points would hang in a condensed tree that they do not change."""

from typing import NamedTuple, Protocol

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.hierarchy.condensed_tree import CondensedTree
from densigraph.algorithms.hierarchy.scores import Exits
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.weights import MinPts, min_pts_among
from densigraph.algorithms.workers import Workers

LISTED_AT_ONCE = 1 << 16
"""The most neighbours held at one time, over all the new points."""


class Searchable(Protocol):
    """Rows among which a new point's neighbours can be found."""

    @property
    def size(self) -> int: ...

    @property
    def weights(self) -> Floats | None: ...

    def neighbours(self, queries: Floats, count: int, workers: Workers) -> tuple[Rows, Floats]:
        """The `count` nearest rows to each new point, nearest first, and their distances."""


class Anchors(NamedTuple):
    """For each new point, the fitted row nearest in mutual reachability."""

    row: Rows
    reach: Floats
    core_distance: Floats
    """The new point's own. A point at distance 0 from a fitted row is that row."""


def find_anchors(
    space: Searchable, core: Floats, min_samples: int, points: Floats, workers: Workers
) -> Anchors:
    """List more neighbours of a point until no farther row could be nearer in reachability.

    A new point weighs 1.
    """
    count = points.shape[0]
    anchors = Anchors(np.full(count, -1, np.int32), np.full(count, np.inf), np.full(count, np.inf))
    if not (min_pts := min_pts_among(space.size, space.weights, min_samples + 1)):
        return anchors
    waiting, width = np.arange(count), 2 * (min_pts.usual_count - 1) or 1
    while len(waiting):
        width, unsure = min(width, space.size), []
        for part in np.array_split(waiting, len(waiting) * width // LISTED_AT_ONCE + 1):
            rows, distance = space.neighbours(points[part], width, workers)
            if_new = _radius_holding(min_samples, min_pts, rows, distance)
            own = np.where(distance[:, 0] == 0, core[rows[:, 0]], if_new)
            reach = np.maximum(np.maximum(distance, core[rows]), own[:, None])
            best = np.arange(len(part)), reach.argmin(axis=1)
            anchors.row[part], anchors.reach[part] = rows[best], reach[best]
            anchors.core_distance[part] = own
            unsure.append(part[(distance[:, -1] < reach[best]) & (width < space.size)])
        waiting, width = np.concatenate(unsure), 4 * width
    return anchors


def new_core_distances(space: Searchable, least: int, points: Floats, workers: Workers) -> Floats:
    """The radius around each new point that holds `least` rows, or that much weight.

    The point counts as 1, unless it is at distance 0 from a fitted row, and so is that row.
    """
    core = np.full(points.shape[0], np.inf)
    if not (min_pts := min_pts_among(space.size, space.weights, max(least - 1, 1))):
        return core if least > 1 else np.zeros(len(core))
    waiting, width = np.arange(len(core)), min_pts.usual_count + 1
    while len(waiting):
        width, unsure = min(width, space.size), []
        for part in np.array_split(waiting, len(waiting) * width // LISTED_AT_ONCE + 1):
            rows, distance = space.neighbours(points[part], width, workers)
            if_fitted = _radius_holding(least, min_pts, rows, distance)
            if_new = _radius_holding(least - 1, min_pts, rows, distance)
            core[part] = np.where(distance[:, 0] == 0, if_fitted, if_new)
            unsure.append(part[(core[part] == np.inf) & (distance[:, -1] < np.inf)])
        if width == space.size:
            break
        waiting, width = np.concatenate(unsure), 4 * width
    return core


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
