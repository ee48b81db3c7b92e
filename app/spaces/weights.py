"""The weights of nodes and of edges: finite, and not negative."""

from collections.abc import Callable

import numpy as np

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.graphs.adjacency import faulty_lengths
from densigraph.algorithms.workers import Workers
from densigraph.app.schema.errors import Refusal
from densigraph.app.spaces.config import NodesConfig
from densigraph.app.spaces.names import as_floats, edge_values, node_name, node_values
from densigraph.graph_store.snapshot import Snapshot

_WORDS = {"nodeWeight": ("node", "where"), "weight": ("edge", "edgeWhere")}
"""For each key, what it weighs, and the key that filters those."""


def node_weights(config: NodesConfig, snapshot: Snapshot, rows: Rows) -> Floats | None:
    """The `nodeWeight` of these nodes, or None."""
    name = config.node_weight
    if name is None:
        return None
    weights = as_floats(node_values(snapshot, name, "nodeWeight"), name, "nodeWeight").take(rows)
    check_weights(weights, name, "nodeWeight", lambda at: f"node {node_name(snapshot, rows[at])}")
    return weights


def edge_weights(name: str, snapshot: Snapshot, used: Mask, workers: Workers) -> Floats:
    """The weights of the edges in use."""

    def edge_name(at: int) -> str:
        source, target = (node_name(snapshot, end[used][at]) for end in snapshot.edge_ends)
        return f"the edge from {source} to {target}"

    weights = as_floats(edge_values(snapshot, name, "weight"), name, "weight")
    weights = weights if used.all() else weights[used]
    check_weights(weights, name, "weight", edge_name, workers)
    return weights


def check_weights(
    weights: Floats,
    name: str,
    key: str,
    subject: Callable[[int], str],
    workers: Workers | None = None,
) -> None:
    """Refuse the first weight that is missing, negative or infinite. `subject` names its owner."""
    faults = faulty_lengths(weights, workers or Workers())
    if not len(faults):
        return
    value, (kind, filter_key) = weights[faults[0]], _WORDS[key]
    fault = "no number" if np.isnan(value) else f"{value:g}"
    others = f", and {len(faults) - 1:,} more {kind}s are at fault" if len(faults) > 1 else ""
    raise Refusal(
        f"{key}: {subject(faults[0])} has {fault} in {name!r}{others}. Give each {kind} a finite "
        f"weight of 0 or more, or leave some out with {filter_key}.",
        field=key,
    )
