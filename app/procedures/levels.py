"""The `levels` procedure."""

import numpy as np
import pyarrow as pa

from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.degenerate import no_structure_notices
from densigraph.app.procedures.hdbscan import HdbscanConfig, fit_hierarchy, hierarchy_bytes
from densigraph.app.procedures.per_node import NodeStats, node_counts, table_of
from densigraph.app.spaces.node_space import node_space_of


class LevelsStats(NodeStats):
    level_count: int
    """The levels listed."""
    min_cluster_size: int
    """That of the chosen level."""


def _compute(config: HdbscanConfig, call: Call) -> Result:
    nodes = node_space_of(config, call)
    fit = fit_hierarchy(config.model_copy(update={"min_cluster_size": "auto"}), nodes, call)
    levels = fit.listed_levels(call.workers.phase("levels", 0.9, 1), call.cache)
    makers = {
        "minClusterSize": lambda: np.array([level.min_cluster_size for level in levels]),
        "clusterCount": lambda: np.array([level.cluster_count for level in levels]),
        "noiseCount": lambda: np.array([level.noise_count for level in levels]),
        "score": lambda: np.array([level.score for level in levels]),
        "chosen": lambda: np.array([level.chosen for level in levels]),
    }
    stats = LevelsStats(
        **node_counts(nodes), level_count=len(levels), min_cluster_size=fit.min_cluster_size
    )
    return Result(
        table_of(makers, call), stats, nodes.notices + no_structure_notices(nodes, levels)
    )


LEVELS = Procedure(
    name="levels",
    summary="List the few distinct clusterings that HDBSCAN gives, from fine to coarse.",
    config=HdbscanConfig,
    columns=(
        Column("minClusterSize", pa.int64(), "The size with which `hdbscan` gives this level."),
        Column("clusterCount", pa.int64(), "Its clusters."),
        Column("noiseCount", pa.int64(), "The nodes that it leaves as noise."),
        Column("score", pa.float64(), "Greater is better; 0 is no better than chance."),
        Column("chosen", pa.bool_(), 'Whether `minClusterSize: "auto"` takes it.'),
    ),
    stats=LevelsStats,
    compute=_compute,
    memory=hierarchy_bytes,
)
