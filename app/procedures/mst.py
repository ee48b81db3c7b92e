"""The `mst` procedure."""

import numpy as np
import pyarrow as pa

from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.hdbscan import HdbscanConfig, hierarchy_bytes
from densigraph.app.procedures.per_node import NodeStats, node_counts, node_ids, table_of
from densigraph.app.spaces.measured import forest_of, measure


class MstStats(NodeStats):
    edge_count: int
    """The edges of the forest."""
    component_count: int
    """Its trees. A node with too few others in reach is a tree of its own."""
    total_weight: float
    """The sum of its weights."""


def _compute(config: HdbscanConfig, call: Call) -> Result:
    measured = measure(config, call)
    source, target, weight, _ = forest_of(measured, config.min_samples, call)
    stats = MstStats(
        **node_counts(measured),
        edge_count=len(weight),
        component_count=len(measured.rows) - len(weight),
        total_weight=float(weight.sum()),
    )
    makers = {
        "source": lambda: node_ids(measured, np.minimum(source, target), call),
        "target": lambda: node_ids(measured, np.maximum(source, target), call),
        "weight": lambda: weight,
    }
    return Result(table_of(makers, call), stats, measured.notices)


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
