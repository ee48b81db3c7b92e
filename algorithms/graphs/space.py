"""A graph as a `Space`."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.checks import as_floats, as_mask, as_rows, check_count, check_eps
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.graphs.adjacency import (
    CHUNK,
    Adjacency,
    build_adjacency,
    checked_ends,
    faulty_lengths,
)
from densigraph.algorithms.graphs.balls import core_distances, cores_under, first_width
from densigraph.algorithms.graphs.chains import without_chains
from densigraph.algorithms.graphs.forest import spanning_forest
from densigraph.algorithms.graphs.joining import joining_distances
from densigraph.algorithms.graphs.path import Path, shortest_path
from densigraph.algorithms.graphs.regions import linked_regions, nearest_sources
from densigraph.algorithms.graphs.shared import BYTES_PER_EDGE, ViaLists, linked_graph, via_lists
from densigraph.algorithms.graphs.steps import convert_to_steps, steps_within
from densigraph.algorithms.graphs.via import SHORTCUT_BYTES, shortcut_graph
from densigraph.algorithms.machine import usable_memory
from densigraph.algorithms.space import DensityGroups, Forest, Nearest
from densigraph.algorithms.weights import MinPts, checked_weights, min_pts_among
from densigraph.algorithms.workers import Workers


class EdgeList(NamedTuple):
    """A graph as `GraphSpace` takes it."""

    node_count: int
    source: Rows
    target: Rows
    length: Floats | None


class _Indexed(NamedTuple):
    graph: Adjacency
    """With its lengths in steps."""
    contracted: Adjacency
    """The same or a smaller one, with the same distances between rows."""
    scale: float
    """The steps in a length of 1."""
    via_lists: ViaLists | None
    """With `min_shared`, the given via nodes, as those of `graph` are then new ones."""


class GraphSpace:
    """Nodes under shortest-path distance. See `Space`.

    Edge i joins `source[i]` and `target[i]`, and is `length[i]` long: finite and not negative,
    or 1 with no lengths. Direction, loops and longer repeats are ignored. Other input raises
    `InvalidInput`.

    - Nodes below `size` are the space's rows. Paths may cross the rest, the *via* nodes, which
      are not counted.
    - A row counts as `weights` rows, where those are given.
    - With `min_shared`, two rows are linked only if they have edges to that many of the same via
      nodes, and paths use only such links. A link is as long as the shortest path through one of
      those via nodes, so it is 2 hops. Edges between two rows or two via nodes are not used.
    - `spare_bytes` is what those two options may take beyond `memory.peak_bytes` before a
      question is refused. By default it is half of the machine's memory.
    - `workers` check the edges.

    The first question indexes the edges. Each then takes O(m log n) for m edges, and at most
    O(minPts²) more for each node. No distances between all pairs are found.

    >>> GraphSpace(3, [0, 1], [1, 2], [0.1, 0.2]).core_distances(2, Workers()).tolist()
    [0.3, 0.2, 0.3]

    Accounts 0 and 1 share the devices 3 and 4, and account 2 has only one of them:

    >>> accounts = GraphSpace(5, [0, 0, 1, 1, 2], [3, 4, 3, 4, 4], size=3, min_shared=2)
    >>> accounts.distances([0], Workers()).tolist()
    [[0.0, 2.0, inf]]
    """

    def __init__(
        self,
        node_count: int,
        source: ArrayLike,
        target: ArrayLike,
        length: ArrayLike | None = None,
        *,
        size: int | None = None,
        weights: ArrayLike | None = None,
        min_shared: int | None = None,
        spare_bytes: int | None = None,
        workers: Workers | None = None,
    ) -> None:
        checking = workers.quiet() if workers else Workers()
        source, target = checked_ends(node_count, source, target, checking)
        length = None if length is None else _checked_lengths(length, len(source), checking)
        self.size = _checked_size(node_count if size is None else size, node_count)
        self.weights = checked_weights(weights, self.size)
        if min_shared is not None:
            check_count(min_shared, 1, "min_shared")
        self._node_count, self._min_shared = int(node_count), min_shared
        self._spare_bytes = spare_bytes
        self._graph: EdgeList | _Indexed = EdgeList(self._node_count, source, target, length)

    @property
    def nbytes(self) -> int:
        held = self._graph
        weight_bytes = 0 if self.weights is None else self.weights.nbytes
        if isinstance(held, EdgeList):
            edge_bytes = 8 if held.length is None and not self._min_shared else 24
            return 8 * held.node_count + edge_bytes * len(held.source) + weight_bytes
        arrays: list[NDArray[Any]] = [held.graph.start, held.graph.neighbour, held.graph.length]
        if (contracted := held.contracted) is not held.graph:
            arrays += [contracted.start, contracted.neighbour, contracted.length]
        if lists := held.via_lists:
            ranks = lists.ranks
            arrays += [lists.via, ranks.start, ranks.stop, ranks.neighbour, ranks.length]
        return sum(map(_held_bytes, arrays)) + weight_bytes

    def core_distances(self, min_samples: int, workers: Workers) -> Floats:
        if not (min_pts := self._min_pts(min_samples)):
            return np.full(self.size, np.inf)
        scale = self._indexed(workers).scale
        core, _ = self._cores(min_pts, workers.phase("core distances", 0.2, 1))
        return core / scale

    def joining_distances(self, min_samples: int, workers: Workers) -> Floats:
        if not (min_pts := self._min_pts(min_samples)):
            return np.full(self.size, np.inf)
        scale = self._indexed(workers).scale
        core, shortcuts = self._cores(min_pts, workers.phase("core distances", 0.2, 0.6))
        stage = workers.phase("joining distances", 0.6, 1)
        return joining_distances(shortcuts, core, min_pts, stage) / scale

    def forest(self, min_samples: int, workers: Workers) -> Forest:
        if not (min_pts := self._min_pts(min_samples)):
            return Forest.without_cores(self.size, self.weights)
        _, graph, scale, _ = self._indexed(workers)
        core, shortcuts = self._cores(min_pts, workers.phase("core distances", 0.2, 0.6))
        stage = workers.phase("spanning forest", 0.6, 1)
        source, target, weight = spanning_forest(graph, shortcuts, core, min_pts, stage)
        if scale != 1:
            for steps in (weight, core):
                stage.over(len(steps), CHUNK // 4, _divide, steps, scale)
        return Forest(source, target, weight, core, self.weights)

    def dbscan(self, eps: float, min_pts: int, workers: Workers) -> DensityGroups:
        check_eps(eps)
        check_count(min_pts, 1, "min_pts")
        if not (needed := min_pts_among(self.size, self.weights, min_pts)):
            return DensityGroups.all_noise(self.size)
        _, graph, scale, _ = self._indexed(workers)
        limit = steps_within(eps, scale)
        bound = math.nextafter(limit, math.inf)
        stage = workers.phase("finding cores", 0.2, 0.7)
        is_core = cores_under(
            self._shortcuts(needed, bound, stage), self.size, needed, bound, stage
        )
        workers = workers.phase("linking cores", 0.7, 1)
        regions = nearest_sources(graph, is_core, limit, workers)
        return DensityGroups(linked_regions(graph, regions, self.size, limit, workers), is_core)

    def nearest(self, among: Mask, workers: Workers) -> Nearest:
        _, graph, scale, _ = self._indexed(workers)
        regions = nearest_sources(graph, as_mask(among, self.size), math.inf, workers)
        return Nearest(regions.row[: self.size], regions.distance[: self.size] / scale)

    def distances(self, sources: ArrayLike, workers: Workers) -> Floats:
        sources = as_rows(sources, self.size, "The sources")
        _, graph, scale, _ = self._indexed(workers.alone())
        distances = np.empty((len(sources), self.size))

        def fill(index: int) -> None:
            regions = nearest_sources(graph, sources[index : index + 1], math.inf, workers.alone())
            np.divide(regions.distance[: self.size], scale, out=distances[index])

        workers.map(fill, range(len(sources)))
        return distances

    def path(self, one: int, other: int, workers: Workers, within: float = math.inf) -> Path | None:
        """A shortest path between two rows; None if none is at most `within` long.

        With `min_shared`, each link is given as all the via nodes that its two ends share. The
        cost is one search, which `within` keeps short.

        >>> accounts = GraphSpace(5, [0, 0, 1, 1, 2], [3, 4, 3, 4, 4], size=3, min_shared=2)
        >>> accounts.path(0, 1, Workers()).crossed.tolist(), accounts.path(0, 2, Workers())
        ([3, 4], None)
        """
        as_rows([one, other], self.size, "The ends of the path")
        check_eps(within)
        graph, _, scale, lists = self._indexed(workers.alone())
        path = shortest_path(graph, one, other, steps_within(within, scale))
        if path is None:
            return None
        crossed = path.crossed
        if lists and one != other:
            parts = []
            for start, end in pairwise([one, *crossed[crossed < self.size], other]):
                parts += [lists.shared_by(start, end), np.array([end], np.int32)]
            crossed = np.concatenate(parts[:-1])
        return Path(crossed, path.length / scale)

    def in_steps(self, workers: Workers) -> tuple[Adjacency, float]:
        """The index of the edges that paths use, and the steps in a length of 1."""
        graph, _, scale, _ = self._indexed(workers)
        return graph, scale

    def followed_edges(self, workers: Workers) -> EdgeList:
        """The edges that paths use, each once. With `min_shared`, the via nodes are new ones.

        >>> edges = GraphSpace(3, [0, 1, 2], [1, 0, 2], [0.5, 0.25, 1]).followed_edges(Workers())
        >>> edges.source.tolist(), edges.target.tolist(), edges.length.tolist()
        ([0], [1], [0.25])
        """
        graph, scale = self.in_steps(workers)
        node_count = len(graph.start)
        source = np.repeat(np.arange(node_count, dtype=np.int32), graph.stop - graph.start)
        once = source < graph.neighbour
        length = graph.length[once] / scale if len(graph.length) else None
        return EdgeList(node_count, source[once], graph.neighbour[once], length)

    def _min_pts(self, min_samples: int) -> MinPts | None:
        check_count(min_samples, 0, "min_samples")
        return min_pts_among(self.size, self.weights, min_samples + 1)

    def _cores(self, min_pts: MinPts, workers: Workers) -> tuple[Floats, Adjacency]:
        """Core distances in steps, and the graph in which their balls were found."""
        shortcuts = self._shortcuts(min_pts, math.inf, workers)
        return core_distances(shortcuts, self.size, min_pts, workers), shortcuts

    def _shortcuts(self, min_pts: MinPts, bound: float, workers: Workers) -> Adjacency:
        most_bytes = SHORTCUT_BYTES * first_width(min_pts) * self._node_count
        if self.weights is not None or self._min_shared:
            most_bytes += self._spare()
        graph = self._indexed(workers).contracted
        return shortcut_graph(graph, self.size, min_pts, bound, most_bytes, workers)

    def _spare(self) -> int:
        return usable_memory() // 2 if self._spare_bytes is None else self._spare_bytes

    def _indexed(self, workers: Workers) -> _Indexed:
        """Index the edges once, and let go of them. Threads that race here build the same."""
        given = self._graph
        if isinstance(given, _Indexed):
            return given
        workers = workers.phase("indexing edges", 0, 0.2)
        graph = build_adjacency(*given, workers)
        scale = convert_to_steps(graph.length, workers)
        lists = None
        if self._min_shared:
            lists = via_lists(graph, self.size, workers)
            most_edges = len(given.source) + self._spare() // BYTES_PER_EDGE
            graph = linked_graph(graph, lists, self._min_shared, most_edges, workers)
        least = min(workers.over(len(graph.length), CHUNK, _least, graph.length), default=1.0)
        graph = graph._replace(least=least)
        contracted = without_chains(graph, self.size, workers)
        self._graph = indexed = _Indexed(graph, contracted, scale, lists)
        return indexed


def _held_bytes(array: NDArray[Any]) -> int:
    """The size of an array, or of the whole of the one that it is a view of."""
    return array.base.nbytes if isinstance(array.base, np.ndarray) else array.nbytes


def _checked_lengths(length: ArrayLike, edge_count: int, workers: Workers) -> Floats:
    if isinstance(length, np.ndarray) and length.dtype == np.float64:
        lengths = np.asarray(length)  # no copy, even if it is read-only
    else:
        lengths = as_floats(length, "The edges' lengths")
    if lengths.shape != (edge_count,):
        raise InvalidInput(
            f"Give one length for each of the {edge_count:,} edges, "
            f"not an array of shape {lengths.shape}."
        )
    if len(faults := faulty_lengths(lengths, workers)):
        fault = faults[0]
        raise InvalidInput(
            f"Edge {fault:,} has the length {lengths[fault]:g}. "
            "Give each edge a finite length of 0 or more."
        )
    return lengths


def _checked_size(size: int, node_count: int) -> int:
    check_count(size, 0, "size")
    if size > node_count:
        raise InvalidInput(f"size is {size:,}, but there are only {node_count:,} nodes.")
    return int(size)


def _least(length: Floats, first: int, last: int) -> float:
    return float(length[first:last].min())


def _divide(steps: Floats, scale: float, first: int, last: int) -> None:
    steps[first:last] /= scale
