"""What a model is fitted on: rows with distances, and the costly stages that follow from them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from densigraph.algorithms.arrays import NOISE, Floats, Rows
from densigraph.algorithms.embedding.placement import Placement
from densigraph.algorithms.embedding.vectors import VectorPlacement
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.graphs.structural import structural_space
from densigraph.algorithms.hierarchy.condensed_tree import CondensedTree, condense
from densigraph.algorithms.hierarchy.numbering import look_up
from densigraph.algorithms.models.cache import Cache
from densigraph.algorithms.points.metrics import METRICS, MetricName
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.space import Forest, Space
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

    def measured_edges(self) -> tuple[Rows, Rows, Floats | None]:
        """The ends and the lengths of the edges. With no weights, no lengths."""
        if self.weight is None or not self.is_strength:
            return self.source, self.target, self.weight
        length = lengths_of(self.weight, is_strength=True)
        if (finite := length < np.inf).all():
            return self.source, self.target, length
        return self.source[finite], self.target[finite], length[finite]


def lengths_of(weight: Floats, is_strength: bool) -> Floats:
    """Lengths as they are, or the inverses of strengths."""
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / np.abs(weight) if is_strength else weight  # abs, for -0.0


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
        options: dict[str, Any] = {
            "size": graph.size,
            "weights": graph.node_weights,
            "min_shared": graph.min_shared,
            "spare_bytes": graph.spare_bytes,
        }
        if graph.is_structural:
            count, source, target = graph[:3]
            return cls(structural_space(count, source, target, workers, **options), graph=graph)
        space = GraphSpace(graph.node_count, *graph.measured_edges(), workers=workers, **options)
        return cls(space, graph=graph)

    @property
    def size(self) -> int:
        return self.space.size

    @property
    def dimensions(self) -> int:
        """The number of coordinates, or 0."""
        return self.coordinates.values.shape[1] if self.coordinates else 0

    @property
    def apart(self) -> float:
        """The distance from which rows are out of each other's reach."""
        return self.embedded.placement.apart if self.embedded else np.inf

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""
        return self.space.nbytes + _bytes_in(self.graph) + _bytes_in(self.embedded)

    def core_distances(self, min_samples: int, workers: Workers, cache: Cache) -> Floats:
        """Each row's distance to its `min_samples`-th nearest other row."""
        key = self.key, "core distances", min_samples
        return cache.get(key, lambda: self.space.core_distances(min_samples, workers))

    def forest(self, min_samples: int, workers: Workers, cache: Cache) -> Forest:
        """The minimum spanning forest under mutual reachability."""
        key = self.key, "forest", min_samples
        return cache.get(key, lambda: self.space.forest(min_samples, workers))

    def condensed_tree(
        self,
        forest: Forest,
        min_samples: int,
        min_cluster_size: int,
        workers: Workers,
        cache: Cache,
    ) -> CondensedTree:
        """The tree of the `forest` for `min_samples`."""
        key = self.key, "tree", min_samples, min_cluster_size
        return cache.get(key, lambda: condense(forest, min_cluster_size, workers))

    def with_noise_assigned(self, labels: Rows, workers: Workers) -> Rows:
        """The labels, where each noise row takes that of its nearest clustered row in reach."""
        clustered = labels >= 0
        if clustered.all() or not clustered.any():
            return labels
        nearest = self.space.nearest(clustered, workers)
        return look_up(np.append(labels, np.int32(NOISE)), nearest.row)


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
