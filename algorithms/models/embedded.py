"""Data measured in a placement of its neighbour graph, which is what `embed` asks for."""

from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.embedding.graphs import embed_graph
from densigraph.algorithms.embedding.placement import PlacedSpace
from densigraph.algorithms.embedding.settings import Embedding
from densigraph.algorithms.embedding.vectors import embed_vectors
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.models.dataset import (
    Coordinates,
    Dataset,
    Embedded,
    Graph,
    lengths_of,
    searchable,
)
from densigraph.algorithms.weights import checked_weights
from densigraph.algorithms.workers import Workers


def points_dataset(
    points: Coordinates, weights: Floats | None, embedding: Embedding | None, workers: Workers
) -> Dataset:
    """Points as they are, or with an `embedding`, placed by their nearest neighbours."""
    if embedding is None or not len(points.values):
        return Dataset.of_points(*points, weights)
    weights = checked_weights(weights, len(points.values))
    vectors = embed_vectors(*searchable(points), embedding, workers, weights)
    embedded = Embedded(vectors.placement, vectors, points.metric)
    return placed_dataset(embedded, len(points.values), weights, None)


def graph_dataset(graph: Graph, embedding: Embedding | None, workers: Workers) -> Dataset:
    """Nodes under shortest paths, or with an `embedding`, placed by their edges."""
    if embedding is None or not graph.node_count:
        return Dataset.of_graph(graph, workers)
    count, source, target, weight = graph.node_count, graph.source, graph.target, graph.weight
    is_strength = graph.is_strength
    if graph.min_shared:
        linked = Dataset.of_graph(graph._replace(is_structural=False), workers).space
        assert isinstance(linked, GraphSpace)
        (count, source, target, weight), is_strength = linked.followed_edges(workers.alone()), False
    if weight is not None and not is_strength:
        weight = lengths_of(weight, is_strength=True)  # and the inverses of lengths are strengths
    size = graph.node_count if graph.size is None else graph.size
    placement = embed_graph(count, source, target, weight, embedding, workers, size=size)
    return placed_dataset(Embedded(placement), size, graph.node_weights, graph)


def placed_dataset(
    embedded: Embedded, size: int, weights: Floats | None, graph: Graph | None
) -> Dataset:
    """The first `size` places, as data."""
    places = embedded.placement.places[:size]
    space = PlacedSpace(places, embedded.placement.apart, weights)
    return Dataset(space, Coordinates(places, "euclidean"), graph, embedded)
