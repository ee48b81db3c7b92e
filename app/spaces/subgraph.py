"""Which nodes and edges are in a run. Every procedure chooses them here."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Mask, Rows
from densigraph.algorithms.graphs.adjacency import degrees
from densigraph.algorithms.hierarchy.numbering import look_up
from densigraph.algorithms.workers import Workers
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import DistanceConfig, NodesConfig, listed
from densigraph.app.spaces.names import labelled, some_nodes
from densigraph.graph_store.snapshot import Snapshot


class Subgraph(NamedTuple):
    """The chosen nodes, numbered from 0, and the chosen edges among them."""

    rows: Rows
    """The snapshot's row of each node: those to cluster, then the via nodes, each in id order."""
    size: int
    """How many are to be clustered."""
    source: Rows
    target: Rows
    edges: Mask
    """Which of the snapshot's edges these are."""
    notices: list[Notice]


def chosen_count(config: NodesConfig, snapshot: Snapshot) -> int:
    """At least the number of nodes to cluster."""
    chosen = _chosen(config, snapshot)
    return snapshot.node_count if chosen is None else int(np.count_nonzero(chosen))


def chosen_rows(config: NodesConfig, snapshot: Snapshot) -> Rows:
    """The snapshot's rows of the nodes to cluster, in id order."""
    order, chosen = snapshot.id_order, _chosen(config, snapshot)
    return order if chosen is None else order[chosen[order]]


def subgraph_of(config: DistanceConfig, snapshot: Snapshot, workers: Workers) -> Subgraph:
    """The nodes and edges that paths may use."""
    rows, size = _with_via_nodes(config, snapshot)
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
        degree = degrees(len(rows), source[used], target[used])
        hub = degree > _degree_caps(config, snapshot, rows, size)
        if hub.any():
            used &= ~(hub[source] | hub[target])
            notices.append(_hubs_notice(snapshot, rows[hub]))
    if not used.all():
        source, target = source[used], target[used]
    return Subgraph(rows, size, source, target, used, notices)


def _chosen(config: NodesConfig, snapshot: Snapshot) -> Mask | None:
    """Which nodes to cluster; None for all."""
    if not config.node_labels:
        return None
    return labelled(snapshot, listed(config.node_labels), "nodeLabels")


def _with_via_nodes(config: DistanceConfig, snapshot: Snapshot) -> tuple[Rows, int]:
    """The rows of the nodes to cluster and then of those to cross; and how many to cluster."""
    if not config.via:
        rows = chosen_rows(config, snapshot)
        return rows, len(rows)
    crossed = labelled(snapshot, listed(config.via), "via")
    chosen = _chosen(config, snapshot)
    chosen = ~crossed if chosen is None else chosen
    if snapshot.node_count and not chosen.any():
        raise Refusal("via takes in every node, which leaves none to cluster.", field="via")
    order, crossed = snapshot.id_order, crossed & ~chosen
    return np.concatenate([order[chosen[order]], order[crossed[order]]]), int(chosen.sum())


def _degree_caps(config: DistanceConfig, snapshot: Snapshot, rows: Rows, size: int) -> Rows:
    """The most neighbours that each node may have. Of several caps, the least holds."""
    no_cap = np.iinfo(np.int32).max
    caps = np.full(len(rows), no_cap, np.int32)
    if isinstance(config.max_degree, int):
        caps[size if config.via else 0 :] = min(config.max_degree, no_cap)
    elif config.max_degree:
        for label, cap in config.max_degree.items():
            capped = labelled(snapshot, (label,), "maxDegree")[rows]
            caps[capped] = np.minimum(caps[capped], min(cap, no_cap))
    return caps


def _hubs_notice(snapshot: Snapshot, hubs: Rows) -> Notice:
    message = f"Ignored the edges of {len(hubs):,} over maxDegree: {some_nodes(snapshot, hubs)}."
    return Notice(code="hubsIgnored", message=message)
