"""Points as a `Space`: rows and distances outside, positions and rdists inside."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.checks import as_mask, as_rows, check_count, check_eps
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.kernels.buckets import CHUNK, Edges, page_in
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.lanes import LANES, lane
from densigraph.algorithms.kernels.sorting import sorted_edges
from densigraph.algorithms.points.boruvka import spanning_tree
from densigraph.algorithms.points.closest import find_closest
from densigraph.algorithms.points.density import density_groups
from densigraph.algorithms.points.directions import merge_parallel
from densigraph.algorithms.points.index import Index, build_index
from densigraph.algorithms.points.links import Links, relabel, search_links, unlabelled_nodes
from densigraph.algorithms.points.metrics import Metric, MetricName, as_points, metric_named
from densigraph.algorithms.points.nearest_rows import nearest_rows
from densigraph.algorithms.points.neighbours import core_rdists
from densigraph.algorithms.points.packet import Packet, load_queries, own_packet, rdists
from densigraph.algorithms.space import DensityGroups, Forest, Layout, Nearest
from densigraph.algorithms.weights import MinPts, checked_weights, min_pts_among
from densigraph.algorithms.workers import Workers

_FEWEST_LAID_OUT = 1 << 18
"""A smaller forest is condensed as quickly in one pass."""


class PointSpace:
    """Points under Euclidean, Manhattan, cosine or haversine distance. See `Space`.

    `points` has a row for each, of finite numbers. For cosine none is all zeros, and vectors
    that are parallel but for rounding to float32 are 0 apart. For haversine a point is a
    latitude and a longitude in degrees, and distances are in metres. A row counts as `weights`
    rows, where those are given. Anything else raises `InvalidInput`.

    The first question builds a k-d tree, in O(n log n). Each one then takes about that long
    in few dimensions, and up to O(n²) in many. Memory is linear.

    >>> space = PointSpace([[0.0], [1.0], [3.0]])
    >>> space.core_distances(2, Workers()).tolist()
    [3.0, 2.0, 3.0]
    >>> PointSpace([[0.0], [1.0], [3.0]], weights=[1, 2, 3]).core_distances(2, Workers()).tolist()
    [1.0, 1.0, 0.0]
    """

    def __init__(
        self, points: ArrayLike, metric: MetricName = "euclidean", weights: ArrayLike | None = None
    ) -> None:
        self._metric_name = metric
        given = as_points(points)
        self._column_count = given.shape[1]
        self._points = self._metric.coordinates(given)
        if metric == "cosine" and len(given):
            merge_parallel(self._points)
        self.weights = checked_weights(weights, len(given))
        self._built: Index | None = None

    def __getstate__(self) -> dict[str, Any]:
        """The index is left out of a pickle, and built again when it is needed."""
        return vars(self) | {"_built": None}

    @property
    def _metric(self) -> Metric:
        return metric_named(self._metric_name)

    @property
    def size(self) -> int:
        return len(self._points)

    @property
    def nbytes(self) -> int:
        return 4 * self._points.nbytes + (16 if self.weights is None else 24) * self.size

    def core_distances(self, min_samples: int, workers: Workers) -> Floats:
        check_count(min_samples, 0, "min_samples")
        if not (min_pts := self._min_pts(min_samples + 1, workers)):
            return np.full(self.size, np.inf)
        index = self._index(workers)
        core = core_rdists(index, min_pts, workers.phase("core distances", 0.1, 1))
        return self._distances_by_row(index, core, workers)

    def joining_distances(self, min_samples: int, workers: Workers) -> Floats:
        """Each point's lightest link to any other, where only the other's core distance counts."""
        check_count(min_samples, 0, "min_samples")
        if not (min_pts := self._min_pts(min_samples + 1, workers)):
            return np.full(self.size, np.inf)
        index, each = self._index(workers), np.arange(self.size, dtype=np.int32)
        core = core_rdists(index, min_pts, workers.phase("core distances", 0.1, 0.6))
        links = Links(
            component=each,
            floor=core,
            target=each.copy(),
            weight=core.copy(),
            proved=np.zeros(self.size),
        )
        stage = workers.phase("borders", 0.6, 1)
        nodes = unlabelled_nodes(index.tree, core, stage)
        relabel(index.tree, links, nodes, stage)
        search_links(index, links, nodes, each, stage)
        return self._distances_by_row(index, links.weight, workers)

    def forest(self, min_samples: int, workers: Workers) -> Forest:
        check_count(min_samples, 0, "min_samples")
        if not (min_pts := self._min_pts(min_samples + 1, workers)):
            return Forest.without_cores(self.size, self.weights)
        index = self._index(workers)
        edges, core = spanning_tree(index, min_pts, workers.phase("spanning tree", 0.1, 1))
        workers, row = workers.phase("spanning tree", 1, 1), index.tree.row
        by_position = sorted_edges(edges, workers)
        source, target = np.empty_like(by_position.source), np.empty_like(by_position.target)
        by_row = Edges(source, target, by_position.weight)

        def convert(start: int, stop: int) -> None:
            one, other, rdist = by_position.part(start, stop)
            by_row.put(start, Edges(row.take(one), row.take(other), self._metric.distance(rdist)))

        workers.over(len(source), CHUNK, convert)
        layout = Layout(by_position.source, by_position.target, row)
        core = self._distances_by_row(index, core, workers)
        return Forest(
            *by_row, core, self.weights, layout if self.size >= _FEWEST_LAID_OUT else None
        )

    def dbscan(self, eps: float, min_pts: int, workers: Workers) -> DensityGroups:
        check_eps(eps)
        check_count(min_pts, 1, "min_pts")
        if not (needed := self._min_pts(min_pts, workers)):
            return DensityGroups.all_noise(self.size)
        index, eps_rdist = self._index(workers), self._metric.rdist_within(eps)
        return density_groups(index, eps_rdist, needed, workers.phase("cores", 0.1, 1))

    def nearest(self, among: Mask, workers: Workers) -> Nearest:
        among = as_mask(among, self.size)
        rows = np.where(among, np.arange(self.size, dtype=np.int32), -1)
        nearest = Nearest(rows, np.where(among, 0.0, np.inf))
        if among.any():
            index = self._index(workers)
            chosen = among[index.tree.row]
            others = np.flatnonzero(~chosen).astype(np.int32)
            row, rdist = find_closest(index, others, chosen, np.inf, workers)
            nearest.row[index.tree.row[others]] = row
            nearest.distance[index.tree.row[others]] = self._metric.distance(rdist)
        return nearest

    def distances(self, sources: ArrayLike, workers: Workers) -> Floats:
        sources = as_rows(sources, self.size, "The sources")
        table = np.empty((len(sources), self.size))
        if len(sources):
            index = self._index(workers)
            position = np.empty(self.size, np.int32)
            position[index.tree.row] = np.arange(self.size)
            asked = position[sources]

            def fill(start: int, stop: int) -> None:
                _tabulate(index, own_packet(index), asked, table, start, stop)
                table[start:stop] = self._metric.distance(table[start:stop])

            workers.over(len(sources), LANES, fill)
        return table

    def neighbours(self, queries: ArrayLike, count: int, workers: Workers) -> tuple[Rows, Floats]:
        """The `count` nearest rows to each new point, nearest first, and their distances.

        Past the last row, the lists hold -1 at infinity. Equally near rows are in a fixed order.

        >>> rows, distances = PointSpace([[0.0], [1.0], [3.0]]).neighbours([[2.5]], 2, Workers())
        >>> rows.tolist(), distances.tolist()
        ([[2, 1]], [[0.5, 1.5]])
        """
        check_count(count, 0, "The number of neighbours")
        given = as_points(queries)
        rows = np.full((len(given), count), -1, np.int32)
        distances = np.full(rows.shape, np.inf)
        if len(given) and (listed := min(count, self.size)):
            if given.shape[1] != self._column_count:
                raise InvalidInput(
                    f"The new points have {given.shape[1]:,} columns, "
                    f"and the known ones {self._column_count:,}."
                )
            points = self._metric.coordinates(given)
            rows[:, :listed], rdist = nearest_rows(self._index(workers), points, listed, workers)
            distances[:, :listed] = self._metric.distance(rdist)
        return rows, distances

    def _min_pts(self, least: int, workers: Workers) -> MinPts | None:
        """With its weights by position in the tree. None if no point can be a core."""
        min_pts = min_pts_among(self.size, self.weights, least)
        return min_pts.reordered(self._index(workers).tree.row) if min_pts else None

    def _index(self, workers: Workers) -> Index:
        if self._built is None:
            stage = workers.phase("index", 0, 0.1)
            self._built = build_index(self._points, self._metric_name == "manhattan", stage)
        return self._built

    def _distances_by_row(self, index: Index, rdist: Floats, workers: Workers) -> Floats:
        distance, workers = np.empty(self.size), workers.phase(workers.name, 1, 1)

        def fill(start: int, stop: int) -> None:
            distance[index.tree.row[start:stop]] = self._metric.distance(rdist[start:stop])

        page_in([distance], workers)
        workers.over(self.size, CHUNK, fill)
        return distance


@kernel
def _tabulate(
    index: Index, packet: Packet, sources: Rows, table: Floats, start: int, stop: int
) -> None:
    for place in range(stop - start):
        packet.position[place] = sources[start + place]
    load_queries(index, packet, index.points, stop - start)
    for position in range(len(index.tree.row)):
        rdist = rdists(index, packet, position)
        for place in range(stop - start):
            table[start + place, index.tree.row[position]] = lane(rdist, place)
