"""Where new points would hang in a condensed tree that they do not change."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.hierarchy.condensed_tree import CondensedTree
from densigraph.algorithms.hierarchy.scores import Exits, exits_of
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.space import Forest
from densigraph.algorithms.workers import Workers

LISTED_AT_ONCE = 1 << 16
"""The most neighbours held at one time, over all the new points."""


class Anchors(NamedTuple):
    """For each new point, the fitted row nearest in mutual reachability."""

    row: Rows
    reach: Floats
    core_distance: Floats
    """The new point's own. A point at distance 0 from a fitted row is that row."""


def find_anchors(
    space: PointSpace, core: Floats, min_samples: int, points: Floats, workers: Workers
) -> Anchors:
    """List more neighbours of a point until no farther row could be nearer in reachability."""
    count = len(points)
    anchors = Anchors(np.full(count, -1, np.int32), np.full(count, np.inf), np.full(count, np.inf))
    waiting, width = np.arange(count if min_samples < space.size else 0), 2 * min_samples
    while len(waiting):
        width, unsure = min(width, space.size), []
        for part in np.array_split(waiting, len(waiting) * width // LISTED_AT_ONCE + 1):
            rows, distance = space.neighbours(points[part], width, workers)
            own = np.where(distance[:, 0] == 0, core[rows[:, 0]], distance[:, min_samples - 1])
            reach = np.maximum(np.maximum(distance, core[rows]), own[:, None])
            best = np.arange(len(part)), reach.argmin(axis=1)
            anchors.row[part], anchors.reach[part] = rows[best], reach[best]
            anchors.core_distance[part] = own
            unsure.append(part[(distance[:, -1] < reach[best]) & (width < space.size)])
        waiting, width = np.concatenate(unsure), 4 * width
    return anchors


def predicted_exits(tree: CondensedTree, forest: Forest, anchors: Anchors) -> Exits:
    """A point leaves the tree with its anchor, or sooner if it is farther than that from it."""
    fitted = exits_of(tree, forest)
    home = np.append(fitted.home, np.int32(-1))[anchors.row]
    distance = np.maximum(np.append(fitted.distance, np.inf)[anchors.row], anchors.reach)
    _climb(tree.parent, tree.birth, distance, home)
    return Exits(home, distance)


@kernel
def _climb(parent: Rows, birth: Floats, distance: Floats, home: Rows) -> None:
    for point in range(len(home)):
        while home[point] >= 0 and birth[home[point]] <= distance[point]:
            home[point] = parent[home[point]]
