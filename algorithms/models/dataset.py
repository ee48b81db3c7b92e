"""What a model is fitted on: rows with distances, and the costly stages that follow from them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from densigraph.algorithms.arrays import NOISE, Floats, Mask, Rows
from densigraph.algorithms.embedding.placement import Placement
from densigraph.algorithms.embedding.vectors import VectorPlacement, place_new_vectors
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.graphs.structural import structural_space
from densigraph.algorithms.hierarchy.condensed_tree import CondensedTree, condense
from densigraph.algorithms.hierarchy.numbering import look_up
from densigraph.algorithms.models.cache import Cache
from densigraph.algorithms.points.metrics import METRICS, MetricName
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.precomputed.space import PrecomputedSpace
from densigraph.algorithms.space import Forest, Nearest, Space
from densigraph.algorithms.workers import Workers


class Graph(NamedTuple):
    """Nodes numbered from 0, and the edges between them."""

    node_count: int
    source: Rows
    target: Rows
    weight: Floats | None = None
    """Finite and not negative. None counts hops."""
    is_strength: bool = False
    """Whether an edge is 1 / weight long. One of strength 0 is then no edge."""
    is_structural: bool = False
    """Whether edges take their lengths from their ends' shared neighbours."""
    size: int | None = None
    """The nodes to cluster, which come first; paths only cross the rest. None is all."""
    node_weights: Floats | None = None
    """How many nodes each of those counts as."""
    min_shared: int | None = None
    """How many of the rest two of those must share to be linked. None follows every edge."""
    spare_bytes: int | None = None
    """The memory that those two may take beyond the estimate: see `GraphSpace`."""


class Coordinates(NamedTuple):
    """The points of a space."""

    values: Floats
    metric: MetricName


class Embedded(NamedTuple):
    """What a space of places was made from."""

    placement: Placement
    vectors: VectorPlacement | None = None
    """None for a graph."""
    metric: MetricName = "euclidean"
    """That of the vectors."""


@dataclass(frozen=True)
class Dataset:
    """Rows with distances. Each stage is taken from the caller's cache if it is there."""

    space: Space
    coordinates: Coordinates | None = None
    """None where the distances are a graph's, or were given."""
    graph: Graph | None = None
    embedded: Embedded | None = None
    """None where distances are exact."""
    key: Hashable = field(default_factory=object)
    """Equal only for equal data."""

    @classmethod
    def of_points(
        cls, points: Floats, metric: MetricName, weights: Floats | None = None
    ) -> "Dataset":
        return cls(PointSpace(points, metric, weights), Coordinates(points, metric))

    @classmethod
    def of_graph(cls, graph: Graph, workers: Workers) -> "Dataset":
        """Nodes under the length of the shortest path."""
        count, source, target, length = graph.node_count, graph.source, graph.target, graph.weight
        options: dict[str, Any] = {
            "size": graph.size,
            "weights": graph.node_weights,
            "min_shared": graph.min_shared,
            "spare_bytes": graph.spare_bytes,
        }
        if graph.is_structural:
            return cls(structural_space(count, source, target, workers, **options), graph=graph)
        if length is not None and graph.is_strength:
            with np.errstate(divide="ignore", over="ignore"):
                length = 1 / np.abs(length)  # abs, for -0.0
            if not (finite := length < np.inf).all():
                source, target, length = source[finite], target[finite], length[finite]
        return cls(GraphSpace(count, source, target, length, **options), graph=graph)

    @property
    def size(self) -> int:
        return self.space.size

    @property
    def dimensions(self) -> int:
        """The number of coordinates, or 0."""
        return self.coordinates.values.shape[1] if self.coordinates else 0

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        return self.space.nbytes + _bytes_in(self.graph) + _bytes_in(self.embedded)

    def core_distances(self, min_samples: int, workers: Workers, cache: Cache) -> Floats:
        """Each row's distance to its `min_samples`-th nearest other row."""
        return cache.get(
            (self.key, "core distances", min_samples),
            lambda: self.space.core_distances(min_samples, workers),
            lambda distances: distances.nbytes,
        )

    def forest(self, min_samples: int, workers: Workers, cache: Cache) -> Forest:
        """The minimum spanning forest under mutual reachability."""
        return cache.get(
            (self.key, "forest", min_samples),
            lambda: self.space.forest(min_samples, workers),
            lambda forest: forest.nbytes,
        )

    def condensed_tree(
        self, forest: Forest, min_samples: int, min_cluster_size: int, cache: Cache
    ) -> CondensedTree:
        """The tree of the `forest` for `min_samples`."""
        return cache.get(
            (self.key, "tree", min_samples, min_cluster_size),
            lambda: condense(forest, min_cluster_size),
            lambda tree: tree.nbytes,
        )

    def with_noise_assigned(self, labels: Rows, workers: Workers) -> Rows:
        """The labels, where each noise row takes that of its nearest clustered row in reach."""
        clustered = labels >= 0
        if clustered.all() or not clustered.any():
            return labels
        nearest = self.space.nearest(clustered, workers)
        return look_up(np.append(labels, np.int32(NOISE)), nearest.row)

    def locate(self, points: Floats, workers: Workers) -> tuple[Floats, Floats | None]:
        """New points as the space measures them; and if it is a placement, their GLOSH scores."""
        if not self.embedded or not self.embedded.vectors:
            return points, None
        vectors, metric = searchable(Coordinates(points, self.embedded.metric))
        return place_new_vectors(self.embedded.vectors, vectors, metric, workers)

    def point_space(self) -> PointSpace | PrecomputedSpace:
        """The space in which new points can be measured."""
        if not isinstance(self.space, PointSpace | PrecomputedSpace):
            raise InvalidInput("New points cannot be placed among rows that have no coordinates.")
        return self.space

    def nearest_among(self, among: Mask, points: Floats, workers: Workers, cache: Cache) -> Nearest:
        """Each new point's nearest row of `among`."""
        if isinstance(self.space, PrecomputedSpace):
            return self.space.nearest_to(points, among, workers)
        assert self.coordinates
        values, metric = self.coordinates
        space = cache.get(
            (self.key, "subset", np.packbits(among).tobytes()),
            lambda: PointSpace(values[among], metric),
            lambda space: space.nbytes + len(among),
        )
        place, distance = space.neighbours(points, 1, workers)
        rows = np.append(np.flatnonzero(among), -1).astype(np.int32)
        return Nearest(rows[place[:, 0]], distance[:, 0])


def searchable(points: Coordinates) -> Coordinates:
    """The same, or for places on the globe, unit vectors with the same order of neighbours."""
    if points.metric != "haversine":
        return points
    return Coordinates(METRICS["haversine"].coordinates(points.values), "euclidean")


def _bytes_in(part: object) -> int:
    """Of the arrays in nested tuples."""
    if isinstance(part, tuple):
        return sum(map(_bytes_in, part))
    return part.nbytes if isinstance(part, np.ndarray) else 0
