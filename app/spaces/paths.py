"""Nodes under shortest paths: a subgraph with its edges' weights."""

import numpy as np

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.models.dataset import Graph
from densigraph.algorithms.workers import Workers
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.excerpt import Excerpt
from densigraph.app.spaces.memory import spare_bytes
from densigraph.app.spaces.names import as_floats, edge_values, node_name
from densigraph.app.spaces.subgraph import subgraph_of
from densigraph.app.spaces.weights import node_weights
from densigraph.graph_store.snapshot import Snapshot


def read_graph(
    config: DistanceConfig, snapshot: Snapshot, workers: Workers
) -> tuple[Graph, Rows, Rows, list[Notice]]:
    """The graph, the snapshot's row for each of its nodes, its hubs, and notices."""
    rows, size, source, target, used, hubs, notices = subgraph_of(config, snapshot, workers)
    weight = None if config.weight is None else _weights(config.weight, snapshot, used)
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


def _weights(name: str, snapshot: Snapshot, used: Mask) -> Floats:
    """The weights of the edges in use."""
    weight = as_floats(edge_values(snapshot, name, "weight"), name, "weight")
    faults = np.flatnonzero(used & ~((weight >= 0) & (weight < np.inf)))
    if len(faults):
        source, target = (node_name(snapshot, end[faults[0]]) for end in snapshot.edge_ends)
        value = weight[faults[0]]
        fault = "no number" if np.isnan(value) else f"{value:g}"
        others = f", and {len(faults) - 1:,} more edges are at fault" if len(faults) > 1 else ""
        raise Refusal(
            f"weight: the edge from {source} to {target} has {fault} in {name!r}{others}. "
            "Give each edge a finite weight of 0 or more, or leave some out with edgeWhere.",
            field="weight",
        )
    return weight if used.all() else weight[used]


def _no_edges_notice(config: DistanceConfig, snapshot: Snapshot) -> Notice:
    advice = "To measure between values, give nodeProperty, or latitude and longitude."
    if config.edge_where or config.where:
        advice = "Check the filters: an edge is used only if it and both of its ends pass."
    elif snapshot.edge_count or isinstance(snapshot, Excerpt):
        advice = "If they are linked through other nodes, name those nodes' labels in via."
    message = f"The distance follows edges, and none joins the chosen nodes. {advice}"
    return Notice(code="noEdges", message=message)
