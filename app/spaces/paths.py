"""Nodes under shortest paths: a subgraph with its edges' weights."""

from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.models.dataset import Graph
from densigraph.algorithms.workers import Workers
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.excerpt import Excerpt
from densigraph.app.spaces.memory import spare_bytes
from densigraph.app.spaces.subgraph import subgraph_of
from densigraph.app.spaces.weights import edge_weights, node_weights
from densigraph.graph_store.snapshot import Snapshot


def read_graph(
    config: DistanceConfig, snapshot: Snapshot, workers: Workers
) -> tuple[Graph, Rows, Rows, list[Notice]]:
    """The graph, the snapshot's row for each of its nodes, its hubs, and notices."""
    rows, size, source, target, used, hubs, notices = subgraph_of(config, snapshot, workers)
    weight = None if config.weight is None else edge_weights(config.weight, snapshot, used, workers)
    is_strength = config.weight_type == "strength"
    if size and not (weight.any() if weight is not None and is_strength else len(source)):
        notices.append(_no_edges_notice(config, snapshot))
    graph = Graph(
        node_count=len(rows),
        source=source,
        target=target,
        weight=weight,
        is_strength=is_strength,
        is_structural=config.metric == "structural",
        size=size,
        node_weights=node_weights(config, snapshot, rows[:size]),
        min_shared=config.min_shared,
        spare_bytes=spare_bytes(config, snapshot),
    )
    return graph, rows, hubs, notices


def _no_edges_notice(config: DistanceConfig, snapshot: Snapshot) -> Notice:
    advice = "To measure between values, give nodeProperty, or latitude and longitude."
    if config.edge_where or config.where:
        advice = "Check the filters: an edge is used only if it and both of its ends pass."
    elif snapshot.edge_count or isinstance(snapshot, Excerpt):
        advice = "If they are linked through other nodes, name those nodes' labels in via."
    message = f"The distance follows edges, and none joins the chosen nodes. {advice}"
    return Notice(code="noEdges", message=message)
