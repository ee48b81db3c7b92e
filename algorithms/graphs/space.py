"""A graph as a `Space`."""

import math
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import NOISE, Floats, Mask, Rows
from densigraph.algorithms.graphs.adjacency import Adjacency, build_adjacency
from densigraph.algorithms.graphs.balls import core_distances, cores_under
from densigraph.algorithms.graphs.forest import spanning_forest
from densigraph.algorithms.graphs.joining import joining_distances
from densigraph.algorithms.graphs.kruskal import empty_edges
from densigraph.algorithms.graphs.regions import linked_sources, nearest_sources
from densigraph.algorithms.graphs.steps import convert_to_steps, steps_within
from densigraph.algorithms.graphs.via import shortcut_graph
from densigraph.algorithms.space import DensityGroups, Forest, Nearest
from densigraph.algorithms.workers import Workers


class _Given(NamedTuple):
    node_count: int
    source: Rows
    target: Rows
    length: Floats | None


class _Indexed(NamedTuple):
    graph: Adjacency
    """With its lengths in steps."""
    scale: float
    """The steps in a length of 1."""


class GraphSpace:
    """Nodes under shortest-path distance. Direction, loops and longer repeats are ignored.

    Nodes below `size` are the space's rows; paths may cross the rest, which are not counted.
    `length` is finite and not negative, or None for hop count. The first question indexes
    the edges.
    """

    def __init__(
        self,
        node_count: int,
        source: Rows,
        target: Rows,
        length: Floats | None = None,
        *,
        size: int | None = None,
    ) -> None:
        self.size = node_count if size is None else size
        self.nbytes = 8 * node_count + (8 if length is None else 24) * len(source)
        self._graph: _Given | _Indexed = _Given(node_count, source, target, length)

    def core_distances(self, min_samples: int, workers: Workers) -> Floats:
        if min_samples >= self.size:
            return np.full(self.size, np.inf)
        _, scale = self._indexed(workers)
        return self._cores(min_samples, workers.phase("core distances", 0.2, 1))[0] / scale

    def joining_distances(self, min_samples: int, workers: Workers) -> Floats:
        if min_samples >= self.size:
            return np.full(self.size, np.inf)
        _, scale = self._indexed(workers)
        core, shortcuts = self._cores(min_samples, workers.phase("core distances", 0.2, 0.6))
        stage = workers.phase("joining distances", 0.6, 1)
        return joining_distances(shortcuts, core, min_samples + 1, stage) / scale

    def forest(self, min_samples: int, workers: Workers) -> Forest:
        if min_samples >= self.size:
            return Forest(*empty_edges(0), np.full(self.size, np.inf))
        graph, scale = self._indexed(workers)
        core, shortcuts = self._cores(min_samples, workers.phase("core distances", 0.2, 0.6))
        stage = workers.phase("spanning forest", 0.6, 1)
        source, target, weight = spanning_forest(graph, shortcuts, core, min_samples + 1, stage)
        return Forest(source, target, weight / scale, core / scale)

    def dbscan(self, eps: float, min_pts: int, workers: Workers) -> DensityGroups:
        if min_pts > self.size:
            return DensityGroups(np.full(self.size, NOISE, np.int32), np.zeros(self.size, bool))
        graph, scale = self._indexed(workers)
        limit = steps_within(eps, scale)
        bound = math.nextafter(limit, math.inf)
        stage = workers.phase("finding cores", 0.2, 0.7)
        shortcuts = shortcut_graph(graph, self.size, min_pts, bound, stage)
        is_core = cores_under(shortcuts, self.size, min_pts - 1, bound, stage)
        workers = workers.phase("linking cores", 0.7, 1)
        regions = nearest_sources(graph, _rows(is_core), limit, workers)
        nearest = regions.row[: self.size]
        group = linked_sources(graph, regions, limit, workers)[nearest]
        group[nearest < 0] = NOISE
        return DensityGroups(group, is_core)

    def nearest(self, among: Mask, workers: Workers) -> Nearest:
        graph, scale = self._indexed(workers)
        regions = nearest_sources(graph, _rows(among), math.inf, workers)
        return Nearest(regions.row[: self.size], regions.distance[: self.size] / scale)

    def distances(self, sources: Rows, workers: Workers) -> Floats:
        graph, scale = self._indexed(workers.alone())
        distances = np.empty((len(sources), self.size))

        def fill(index: int) -> None:
            regions = nearest_sources(graph, sources[index : index + 1], math.inf, workers.alone())
            np.divide(regions.distance[: self.size], scale, out=distances[index])

        workers.map(fill, range(len(sources)))
        return distances

    def _cores(self, min_samples: int, workers: Workers) -> tuple[Floats, Adjacency]:
        """Core distances in steps, and the graph in which their balls were found."""
        graph, _ = self._indexed(workers)
        shortcuts = shortcut_graph(graph, self.size, min_samples + 1, math.inf, workers)
        return core_distances(shortcuts, self.size, min_samples, workers), shortcuts

    def _indexed(self, workers: Workers) -> _Indexed:
        """Index the edges once, and let go of them. Threads that race here build the same."""
        given = self._graph
        if isinstance(given, _Indexed):
            return given
        workers = workers.phase("indexing edges", 0, 0.2)
        graph = build_adjacency(*given, workers)
        scale = convert_to_steps(graph.length, workers)
        least = float(graph.length.min()) if len(graph.length) else 1.0
        self._graph = indexed = _Indexed(graph._replace(least=least), scale)
        return indexed


def _rows(mask: Mask) -> Rows:
    return np.flatnonzero(mask).astype(np.int32)
