"""The `mst` procedure."""

import numpy as np
import pyarrow as pa

from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.hdbscan import HdbscanConfig, hierarchy_bytes
from densigraph.app.procedures.per_node import NodeStats, node_counts, node_ids, table_of
from densigraph.app.spaces.node_space import node_space_of, reading_share


class MstStats(NodeStats):
    edge_count: int
    """The edges of the forest."""
    component_count: int
    """Its trees. A node with too few others in reach is a tree of its own."""
    total_weight: float
    """The sum of its weights."""


def _compute(config: HdbscanConfig, call: Call) -> Result:
    nodes = node_space_of(config, call)
    workers = call.workers.phase("forest", reading_share(config), 0.9)
    forest = nodes.data.forest(config.min_samples, workers, call.cache)
    source, target, weight = forest.source, forest.target, forest.weight
    stats = MstStats(
        **node_counts(nodes),
        edge_count=len(weight),
        component_count=len(nodes.rows) - len(weight),
        total_weight=float(weight.sum()),
    )
    makers = {
        "source": lambda: node_ids(nodes, np.minimum(source, target), call),
        "target": lambda: node_ids(nodes, np.maximum(source, target), call),
        "weight": lambda: weight,
    }
    return Result(table_of(makers, call), stats, nodes.notices)


MST = Procedure(
    name="mst",
    summary="List HDBSCAN's minimum spanning forest, lightest edge first.",
    config=HdbscanConfig,
    columns=(
        Column("source", pa.string(), "The end with the smaller id."),
        Column("target", pa.string(), "The other end."),
        Column("weight", pa.float64(), "The greatest of their distance and their core distances."),
    ),
    stats=MstStats,
    compute=_compute,
    memory=hierarchy_bytes,
)
