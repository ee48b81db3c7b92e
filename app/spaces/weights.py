"""How many nodes each node counts as."""

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.app.schema.errors import Refusal
from densigraph.app.spaces.config import NodesConfig
from densigraph.app.spaces.names import as_floats, node_name, node_values
from densigraph.graph_store.snapshot import Snapshot


def node_weights(config: NodesConfig, snapshot: Snapshot, rows: Rows) -> Floats | None:
    """The `nodeWeight` of these nodes, or None. One that is missing or negative is refused."""
    name = config.node_weight
    if name is None:
        return None
    weights = as_floats(node_values(snapshot, name, "nodeWeight"), name, "nodeWeight").take(rows)
    faults = np.flatnonzero(~((weights >= 0) & (weights < np.inf)))
    if len(faults):
        value = weights[faults[0]]
        fault = "no number" if np.isnan(value) else f"{value:g}"
        others = f", and {len(faults) - 1:,} more nodes are at fault" if len(faults) > 1 else ""
        raise Refusal(
            f"nodeWeight: node {node_name(snapshot, rows[faults[0]])} has {fault} in {name!r}"
            f"{others}. Give each a finite weight of 0 or more, or leave some out with where.",
            field="nodeWeight",
        )
    return weights
