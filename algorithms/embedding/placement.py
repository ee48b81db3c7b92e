"""What `embed` makes, and the space in which it is measured."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Longs, Mask, Rows
from densigraph.algorithms.hierarchy.level_scores import Ties
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.space import Forest, Nearest
from densigraph.algorithms.workers import Workers


class Placement(NamedTuple):
    places: Floats
    """For each row. For a graph, the `via` nodes follow the rows that are clustered."""
    ties: Ties | None
    """The graph that was placed, by which levels are scored. A saved model does not keep it."""
    apart: float = np.inf
    """Places this far apart are in different components of a graph, and no others are."""


class PlacedSpace(PointSpace):
    """Places under Euclidean distance, where rows of different components cannot reach each other.

    The components that have cores all meet at the distance `apart`, in one step. So each competes
    with its parts as any cluster does, and no chance group of small ones becomes a cluster.
    """

    def __init__(self, places: Floats, apart: float, weights: Floats | None = None) -> None:
        super().__init__(places, "euclidean", weights)
        self._places, self.apart = places, apart

    def core_distances(self, min_samples: int, workers: Workers) -> Floats:
        return self._within_reach(super().core_distances(min_samples, workers))

    def forest(self, min_samples: int, workers: Workers) -> Forest:
        forest = super().forest(min_samples, workers)
        if self.apart == np.inf:
            return forest
        core = self._within_reach(forest.core_distance)
        kept = np.searchsorted(forest.weight, self.apart)
        cores = np.flatnonzero(core < np.inf).astype(np.int32)
        component = component_at(self._places[cores], self.apart)
        heads = cores[np.unique(component, return_index=True)[1]]
        return forest._replace(
            source=np.append(forest.source[:kept], heads[:-1]),
            target=np.append(forest.target[:kept], heads[1:]),
            weight=np.append(forest.weight[:kept], np.full(len(heads[1:]), self.apart)),
            core_distance=core,
            layout=None,
        )

    def nearest(self, among: Mask, workers: Workers) -> Nearest:
        row, distance = super().nearest(among, workers)
        return Nearest(np.where(distance < self.apart, row, -1), self._within_reach(distance))

    def _within_reach(self, distances: Floats) -> Floats:
        return np.where(distances < self.apart, distances, np.inf)


def set_apart(places: Floats, component: Rows) -> float:
    """Move each component to its own point of a grid, in place, and return `Placement.apart`."""
    apart = 2 * float(np.sqrt(np.square(places).sum(axis=1).max(initial=0))) + 1
    if places.shape[1] == 1:
        places[:, 0] += 2 * apart * component
    else:
        side = int(np.sqrt(component.max(initial=0))) + 1
        places[:, :2] += 2 * apart * np.column_stack(np.divmod(component, side))
    return apart


def component_at(places: Floats, apart: float) -> Longs:
    """A number that the places of one component share: their point of the grid."""
    cell = np.rint(places[:, :2] / (2 * apart)).astype(np.int64)
    return cell[:, 0] << 32 | cell[:, -1]


def best_supported(places: Floats, rows: Rows, weights: NDArray[np.floating]) -> Rows:
    """From each list of `rows`, the one whose place has most of the list's weight near it.

    A mean of the places could fall in the gap between two clusters, and this cannot.
    """
    support = np.zeros(rows.shape)
    _add_support(places[rows], weights.astype(np.float64), support)
    best: Rows = rows[np.arange(len(rows)), np.where(weights > 0, support, -1).argmax(axis=1)]
    return best


@kernel
def _add_support(around: Floats, weights: Floats, support: Floats) -> None:
    """Each entry of a list gets every entry's weight, less as their places are farther apart."""
    lists, width, dimensions = around.shape
    for each in range(lists):
        for one in range(width):
            support[each, one] += weights[each, one]
            for other in range(one + 1, width):
                dist_sq = 0.0
                for dimension in range(dimensions):
                    dist_sq += (around[each, one, dimension] - around[each, other, dimension]) ** 2
                nearness = 1 / (1 + 4 * dist_sq)
                support[each, one] += weights[each, other] * nearness
                support[each, other] += weights[each, one] * nearness


def placement_bytes(node_count: int, edge_count: int, dimensions: int) -> int:
    """An upper bound for the memory of placing a graph, with the answer but not the edges given."""
    return node_count * (150 + 40 * max(dimensions, 8)) + 170 * edge_count + (1 << 20)
