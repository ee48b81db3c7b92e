"""Nodes under shortest paths: the chosen subgraph and its edges' lengths."""

import numpy as np

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.graphs.adjacency import degrees
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.graphs.structural import structural_space
from densigraph.algorithms.hierarchy.numbering import look_up
from densigraph.algorithms.workers import Workers
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import DistanceConfig, listed
from densigraph.app.spaces.names import as_floats, edge_values, labelled, node_name, some_nodes
from densigraph.graph_store.snapshot import Snapshot


def read_graph(
    config: DistanceConfig, snapshot: Snapshot, workers: Workers
) -> tuple[GraphSpace, Rows, list[Notice]]:
    """The space, the snapshot's row for each of its rows, and what to tell the caller."""
    rows, size = _nodes(config, snapshot)
    place = np.full(snapshot.node_count, -1, np.int32)
    place[rows] = np.arange(len(rows), dtype=np.int32)
    ends = [np.require(end, np.int32, ["C", "W"]) for end in snapshot.edge_ends]
    source, target = workers.map(lambda end: look_up(place, end), ends)

    used = np.ones(len(source), np.bool_)
    if len(rows) < snapshot.node_count:
        used = (source >= 0) & (target >= 0)
    if config.edge_labels:
        used &= labelled(snapshot, listed(config.edge_labels), "edgeLabels")
    notices = []
    if config.max_degree:
        hub = degrees(len(rows), source[used], target[used]) > config.max_degree
        if hub.any():
            used &= ~(hub[source] | hub[target])
            notices.append(_hubs_notice(snapshot, rows[hub]))
    length = None
    if config.weight is not None:
        length = _lengths(config.weight, config.weight_type == "strength", snapshot, used)
        used &= length < np.inf
    if not used.all():
        source, target = source[used], target[used]
        length = None if length is None else length[used]
    if size and not len(source):
        notices.append(_no_edges_notice(snapshot))

    if config.metric == "structural":
        return structural_space(len(rows), source, target, workers, size=size), rows[:size], notices
    return GraphSpace(len(rows), source, target, length, size=size), rows[:size], notices


def _nodes(config: DistanceConfig, snapshot: Snapshot) -> tuple[Rows, int]:
    """The nodes to cluster and then those to cross, each in id order; and how many to cluster."""
    order = snapshot.id_order
    if not (config.node_labels or config.via):
        return order, len(order)
    crossed = labelled(snapshot, listed(config.via), "via")[order]
    clustered = ~crossed
    if config.node_labels:
        clustered = labelled(snapshot, listed(config.node_labels), "nodeLabels")[order]
    if len(order) and not clustered.any():
        raise Refusal("via takes in every node, which leaves none to cluster.", field="via")
    return np.concatenate([order[clustered], order[crossed & ~clustered]]), int(clustered.sum())


def _lengths(name: str, strength: bool, snapshot: Snapshot, used: Mask) -> Floats:
    """Each edge's length. That of a strength of 0 is infinite."""
    weight = as_floats(edge_values(snapshot, name, "weight"), name, "weight")
    faults = np.flatnonzero(used & ~((weight >= 0) & (weight < np.inf)))
    if len(faults):
        source, target = (node_name(snapshot, end[faults[0]]) for end in snapshot.edge_ends)
        value = weight[faults[0]]
        fault = "no number" if np.isnan(value) else f"{value:g}"
        others = f", and {len(faults) - 1:,} more edges are at fault" if len(faults) > 1 else ""
        raise Refusal(
            f"weight: the edge from {source} to {target} has {fault} in {name!r}{others}. "
            "Give each edge a finite weight of 0 or more, or leave some out with edgeLabels.",
            field="weight",
        )
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / np.abs(weight) if strength else np.abs(weight)  # abs, for -0.0


def _hubs_notice(snapshot: Snapshot, hubs: Rows) -> Notice:
    message = f"Ignored the edges of {len(hubs):,} over maxDegree: {some_nodes(snapshot, hubs)}."
    return Notice(code="hubsIgnored", message=message)


def _no_edges_notice(snapshot: Snapshot) -> Notice:
    advice = "To measure between values, give nodeProperty, or latitude and longitude."
    if snapshot.edge_count:
        advice = "If they are linked through other nodes, name those nodes' labels in via."
    message = f"The distance follows edges, and none joins the chosen nodes. {advice}"
    return Notice(code="noEdges", message=message)
