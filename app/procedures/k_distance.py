"""The `kDistance` procedure."""

from functools import cache

import numpy as np
import pyarrow as pa

from densigraph.algorithms.analysis.knee import knee
from densigraph.algorithms.kernels.sorting import ascending
from densigraph.algorithms.models.dbscan import min_pts_for
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.dbscan import MinPts
from densigraph.app.procedures.per_node import NODE_ID, NodeStats, node_counts, node_ids, table_of
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.memory import shape_of, space_bytes
from densigraph.app.spaces.node_space import node_space_of, reading_share
from densigraph.graph_store.snapshot import Snapshot


class KDistanceConfig(DistanceConfig):
    min_pts: MinPts | None = None
    """DBSCAN's `minPts`, which counts the node itself. Unset: twice the dimensions, or 5 under
    a graph distance."""


class KDistanceStats(NodeStats):
    knee: float | None
    """The distance at which the curve lies farthest below the line between its ends."""
    min_pts: int
    """The `minPts` used."""


def _compute(config: KDistanceConfig, call: Call) -> Result:
    nodes = node_space_of(config, call)
    min_pts = min_pts_for(config.min_pts, nodes.data.dimensions, eps_given=False)
    workers = call.workers.phase("core distances", reading_share(config), 0.95)
    distance = nodes.data.core_distances(min_pts - 1, workers, call.cache)
    order = cache(lambda: ascending(distance))
    makers = {
        "rank": lambda: np.arange(len(distance)),
        "nodeId": lambda: node_ids(nodes, order(), call),
        "distance": lambda: distance[order()],
    }
    stats = KDistanceStats(**node_counts(nodes), knee=knee(distance), min_pts=min_pts)
    return Result(table_of(makers, call), stats, nodes.notices)


def _memory(config: KDistanceConfig, snapshot: Snapshot) -> int:
    shape = shape_of(config, snapshot)
    min_pts = min_pts_for(config.min_pts, shape.dimensions, eps_given=False)
    return space_bytes(config, snapshot, shape, min_pts, forest=False)


K_DISTANCE = Procedure(
    name="kDistance",
    summary="Sort the nodes by the least eps that makes each a core, and find the curve's knee.",
    config=KDistanceConfig,
    columns=(
        Column("rank", pa.int64(), "The node's place on the curve, from 0."),
        NODE_ID,
        Column(
            "distance",
            pa.float64(),
            "To its (minPts - 1)-th nearest other node; null if too few are in reach.",
        ),
    ),
    stats=KDistanceStats,
    compute=_compute,
    memory=_memory,
)
