"""New points and new nodes, as queries for their neighbours among the fitted rows."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.embedding.graphs import place_new_nodes
from densigraph.algorithms.embedding.vectors import place_new_vectors
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.graphs.adjacency import Adjacency, build_adjacency
from densigraph.algorithms.graphs.new_nodes import (
    Links,
    nearest_rows,
    nearest_source,
    shared_links,
    structural_links,
)
from densigraph.algorithms.graphs.regions import nearest_sources
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.graphs.steps import convert_to_steps
from densigraph.algorithms.graphs.structural import structural_edges
from densigraph.algorithms.hierarchy.prediction import MOST_TIED, batches
from densigraph.algorithms.models.cache import KeepAll
from densigraph.algorithms.models.dataset import Coordinates, Dataset, Graph, lengths_of, searchable
from densigraph.algorithms.points.building import build_tree
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.precomputed.space import PrecomputedSpace
from densigraph.algorithms.space import Nearest
from densigraph.algorithms.workers import Workers

Value = TypeVar("Value")

_LINKS_FOR_A_PLACE = 30
_FEW_POINTS = 2000
_ORDERING_COLUMNS = 8
_ORDERING_LEAF = 128


class NewEdges(NamedTuple):
    """`count` new nodes, by their edges to the nodes of a fitted graph."""

    node_count: int
    new: NDArray[np.integer]
    known: Rows
    weight: Floats | None = None
    """Of the same kind as the graph's."""


class Subset(NamedTuple):
    """Some fitted rows. What is built to search them is kept under their name."""

    name: str
    rows: Mask


class PointQueries:
    """New points. Under `embed` they have been given places."""

    settles_ties = False

    def __init__(
        self, search: "Search", points: Any, glosh: Floats | None, workers: Workers
    ) -> None:
        space = search.data.space
        assert isinstance(space, PointSpace | PrecomputedSpace)
        self._search, self._space, self.points, self.glosh = search, space, points, glosh
        self.count: int = points.shape[0]
        self.order = np.arange(self.count, dtype=np.int32)
        if isinstance(space, PointSpace) and self.count > _FEW_POINTS:
            # Queries are searched in packets, which pay only if their points are near each other.
            leading = np.array(points[:, :_ORDERING_COLUMNS], np.float64, order="C")
            self.order = build_tree(leading, _ORDERING_LEAF, workers)[0].row

    def neighbours(self, which: Rows, count: int, workers: Workers) -> tuple[Rows, Floats]:
        rows, distances = self._space.neighbours(self.points[which], count, workers)
        return rows, self._within_reach(distances)

    def nearest(self, among: Subset, which: Rows, workers: Workers) -> Nearest:
        """The nearest row of `among` to each of some queries."""
        if isinstance(self._space, PrecomputedSpace):
            return self._space.nearest_to(self.points[which], among.rows, workers)
        space, rows = self._search.kept(among.name, lambda: self._subspace(among.rows))
        place, distance = _smallest_nearest(space, self.points[which], workers)
        distance = self._within_reach(distance)
        return Nearest(np.where(distance < np.inf, rows[place], -1), distance)

    def _subspace(self, among: Mask) -> tuple[PointSpace, Rows]:
        assert self._search.data.coordinates
        values, metric = self._search.data.coordinates
        rows = np.append(np.flatnonzero(among), -1).astype(np.int32)
        return PointSpace(values[among], metric), rows

    def _within_reach(self, distances: Floats) -> Floats:
        apart = self._search.data.apart
        return distances if apart == np.inf else np.where(distances < apart, distances, np.inf)


def _smallest_nearest(space: PointSpace, points: Floats, workers: Workers) -> Nearest:
    """Which of equally near rows a search lists depends on the other points, so list them all."""
    nearest = Nearest(np.empty(len(points), np.int32), np.empty(len(points)))
    waiting, width = np.arange(len(points), dtype=np.int32), 2
    while len(waiting):
        unsure = []
        for part in batches(waiting, width):
            rows, distance = space.neighbours(points[part], width, workers)
            is_tied = distance == distance[:, :1]
            nearest.row[part] = np.where(is_tied, rows, space.size).min(axis=1)
            nearest.distance[part] = distance[:, 0]
            unsure.append(part[is_tied[:, -1] & (width < min(MOST_TIED, space.size))])
        waiting, width = np.concatenate(unsure), 4 * width
    return nearest


class NodeQueries:
    """New nodes under shortest paths."""

    glosh, settles_ties = None, True

    def __init__(self, search: "Search", links: Links, workers: Workers) -> None:
        space = search.data.space
        assert isinstance(space, GraphSpace)
        self._search, self._size = search, space.size
        self._graph, self._scale = space.in_steps(workers)
        self._links = links.in_steps(self._scale)
        self.count = len(links.start) - 1
        self.order = np.arange(self.count, dtype=np.int32)

    def neighbours(self, which: Rows, count: int, workers: Workers) -> tuple[Rows, Floats]:
        links = self._search.followed(self._links.of_some(which), count, None, workers)
        rows, distances = nearest_rows(self._graph, self._size, links, count, workers)
        return rows, distances / self._scale

    def nearest(self, among: Subset, which: Rows, workers: Workers) -> Nearest:
        """The nearest row of `among` to each of some queries."""

        def find_regions() -> Nearest:
            sources = np.flatnonzero(among.rows).astype(np.int32)
            return nearest_sources(self._graph, sources, np.inf, workers)

        links = self._search.followed(self._links.of_some(which), 1, among.rows, workers)
        row, distance = nearest_source(self._search.kept(among.name, find_regions), links)
        return Nearest(row, distance / self._scale)


class Search:
    """Makes queries among a dataset's rows. Each index that they need is built once."""

    def __init__(self, data: Dataset) -> None:
        self.data, self._indexes = data, KeepAll()

    def kept(self, name: str, make: Callable[[], Value]) -> Value:
        """What was made under this name, or else `make()`."""
        return self._indexes.get(name, make)

    def queries(self, new: Floats | NewEdges, workers: Workers) -> PointQueries | NodeQueries:
        embedded = self.data.embedded
        if isinstance(new, NewEdges) != (self.data.graph is not None):
            raise InvalidInput("A fit on a graph takes new edges, and any other takes new points.")
        if isinstance(new, NewEdges):
            if embedded:
                return PointQueries(self, self._places(new, workers), None, workers)
            return NodeQueries(self, self._links(new, workers), workers)
        if embedded and embedded.vectors:
            vectors, metric = searchable(Coordinates(new, embedded.metric))
            places, glosh = place_new_vectors(embedded.vectors, vectors, metric, workers)
            return PointQueries(self, places, glosh, workers)
        return PointQueries(self, new, None, workers)

    def followed(self, links: Links, enough: int, wanted: Mask | None, workers: Workers) -> Links:
        """The links that paths follow: under `min_shared`, those to the rows that share enough."""
        if not (min_shared := self._graph.min_shared):
            return links
        graph, size = self._measured_edges(workers)[0], self.data.size
        return shared_links(graph, size, links, min_shared, workers, enough=enough, wanted=wanted)

    @cached_property
    def _graph(self) -> Graph:
        assert self.data.graph
        if self.data.embedded:  # a placement does not read structural lengths
            return self.data.graph._replace(is_structural=False)
        return self.data.graph

    def _links(self, new: NewEdges, workers: Workers) -> Links:
        length = np.ones(len(new.new))
        if new.weight is not None:
            length = lengths_of(new.weight, self._graph.is_strength)
        is_edge = length < np.inf
        links = Links.of(new.node_count, new.new[is_edge], new.known[is_edge], length[is_edge])
        if self._graph.is_structural:
            return structural_links(self._bare_edges(workers), links, workers)
        return links

    def _places(self, new: NewEdges, workers: Workers) -> Floats:
        assert self.data.embedded
        links = self._links(new, workers)
        if self._graph.min_shared:
            links = links.in_steps(self._measured_edges(workers)[1])
            links = self.followed(links, _LINKS_FOR_A_PLACE, None, workers)
        placement, strength = self.data.embedded.placement, lengths_of(links.length, True)
        nodes = links.new.astype(np.int32)
        return place_new_nodes(placement, new.node_count, nodes, links.known, strength, workers)

    def _bare_edges(self, workers: Workers) -> Adjacency:
        """The graph by hop count."""
        count, source, target = self._graph[:3]
        return self.kept("bare", lambda: build_adjacency(count, source, target, None, workers))

    def _measured_edges(self, workers: Workers) -> tuple[Adjacency, float]:
        """The graph before `min_shared`, in steps; and the steps in a length of 1."""

        def build() -> tuple[Adjacency, float]:
            graph = self._graph
            edges = graph.measured_edges()
            if graph.is_structural:
                edges = structural_edges(self._bare_edges(workers), workers)
            adjacency = build_adjacency(graph.node_count, *edges, workers)
            return adjacency, convert_to_steps(adjacency.length, workers)

        return self.kept("measured", build)
