"""Points as a `Space`: rows and distances outside, positions and measures inside."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.lanes import LANES, lane
from densigraph.algorithms.kernels.sorting import ascending
from densigraph.algorithms.points.boruvka import spanning_tree
from densigraph.algorithms.points.closest import find_closest
from densigraph.algorithms.points.density import density_groups
from densigraph.algorithms.points.index import Index, build_index, in_frame
from densigraph.algorithms.points.links import Links, search_links, unlabelled_nodes
from densigraph.algorithms.points.metrics import METRICS, MetricName
from densigraph.algorithms.points.neighbours import core_measures, find_neighbours
from densigraph.algorithms.points.packet import Packet, board, measures, own_packet
from densigraph.algorithms.space import DensityGroups, Forest, Nearest
from densigraph.algorithms.workers import Workers


class PointSpace:
    """Finite points, one a row. The index is built by the first question that needs it.

    For cosine no point is zero. For haversine a point is a latitude and a longitude in
    degrees, and distances are in metres.
    """

    def __init__(self, points: Floats, metric: MetricName = "euclidean") -> None:
        self._metric, self._manhattan = METRICS[metric], metric == "manhattan"
        self._points = self._coordinates(points)
        self._built: Index | None = None

    @property
    def size(self) -> int:
        return len(self._points)

    @property
    def nbytes(self) -> int:
        return 4 * self._points.nbytes + 16 * self.size

    def core_distances(self, min_samples: int, workers: Workers) -> Floats:
        if min_samples >= self.size:
            return np.full(self.size, np.inf)
        index = self._index(workers)
        core = core_measures(index, min_samples, workers.phase("core distances", 0.1, 1))
        return self._distances_by_row(index, core)

    def joining_distances(self, min_samples: int, workers: Workers) -> Floats:
        """Each point's lightest link to any other, where only the other's core distance counts."""
        if min_samples >= self.size:
            return np.full(self.size, np.inf)
        index, each = self._index(workers), np.arange(self.size, dtype=np.int32)
        core = core_measures(index, min_samples, workers.phase("core distances", 0.1, 0.6))
        links = Links(each, core, each.copy(), core.copy(), np.zeros(self.size))
        nodes, stage = unlabelled_nodes(index.tree, core), workers.phase("borders", 0.6, 1)
        search_links(index, links, nodes, each, core, 1.0, stage)
        return self._distances_by_row(index, links.weight)

    def forest(self, min_samples: int, workers: Workers) -> Forest:
        if min_samples >= self.size:
            none = np.empty(0, np.int32)
            return Forest(none, none, np.empty(0), np.full(self.size, np.inf))
        index = self._index(workers)
        edges, core = spanning_tree(index, min_samples, workers.phase("spanning tree", 0.1, 1))
        order, row = ascending(edges.weight), index.tree.row
        return Forest(
            row.take(edges.source).take(order),
            row.take(edges.target).take(order),
            self._metric.distance(edges.weight.take(order)),
            self._distances_by_row(index, core),
        )

    def dbscan(self, eps: float, min_pts: int, workers: Workers) -> DensityGroups:
        if min_pts > self.size:
            return DensityGroups(np.full(self.size, -1, np.int32), np.zeros(self.size, np.bool_))
        index, reach = self._index(workers), self._metric.reach(eps)
        return density_groups(index, reach, min_pts, workers.phase("cores", 0.1, 1))

    def nearest(self, among: Mask, workers: Workers) -> Nearest:
        rows = np.where(among, np.arange(self.size, dtype=np.int32), -1)
        nearest = Nearest(rows, np.where(among, 0.0, np.inf))
        if among.any():
            index = self._index(workers)
            chosen = among[index.tree.row]
            others = np.flatnonzero(~chosen).astype(np.int32)
            row, measure = find_closest(index, others, chosen, np.inf, workers)
            nearest.row[index.tree.row[others]] = row
            nearest.distance[index.tree.row[others]] = self._metric.distance(measure)
        return nearest

    def distances(self, sources: Rows, workers: Workers) -> Floats:
        table = np.empty((len(sources), self.size))
        if len(sources):
            index = self._index(workers)
            position = np.empty(self.size, np.int32)
            position[index.tree.row] = np.arange(self.size)
            shared = position[sources], table
            workers.over(
                len(sources), LANES, lambda *run: _tabulate(index, own_packet(index), *shared, *run)
            )
        return self._metric.distance(table)

    def neighbours(self, queries: Floats, count: int, workers: Workers) -> tuple[Rows, Floats]:
        """The `count` nearest rows to each new point, nearest first, and their distances."""
        rows = np.full((len(queries), count), -1, np.int32)
        distances = np.full(rows.shape, np.inf)
        if len(queries) and (listed := min(count, self.size)):
            index = self._index(workers)
            points, row = in_frame(index.frame, self._coordinates(queries), workers)
            near = find_neighbours(index, points, listed, 0, workers)
            rows[row, :listed] = index.tree.row[_by_query(near.position)[: len(row)]]
            distances[row, :listed] = self._metric.distance(_by_query(near.beyond)[: len(row)])
        return rows, distances

    def _coordinates(self, points: Floats) -> Floats:
        points = self._metric.coordinates(np.asarray(points, np.float64))
        return np.require(points, requirements=["C", "W", "A"])

    def _index(self, workers: Workers) -> Index:
        if self._built is None:
            stage = workers.phase("index", 0, 0.1)
            self._built = build_index(self._points, self._manhattan, stage)
        return self._built

    def _distances_by_row(self, index: Index, measure: Floats) -> Floats:
        distance = np.empty(self.size)
        distance[index.tree.row] = self._metric.distance(measure)
        return distance


def _by_query(lists: NDArray[Any]) -> NDArray[Any]:
    return lists.transpose(0, 2, 1).reshape(-1, lists.shape[1])


@kernel
def _tabulate(
    index: Index, packet: Packet, sources: Rows, table: Floats, start: int, stop: int
) -> None:
    for place in range(stop - start):
        packet.position[place] = sources[start + place]
    board(index, packet, index.points, stop - start)
    for position in range(len(index.tree.row)):
        measure = measures(index, packet, position)
        for place in range(stop - start):
            table[start + place, index.tree.row[position]] = lane(measure, place)
