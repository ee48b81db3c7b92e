"""The `subclu` procedure."""

from math import comb
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from densigraph.algorithms.arrays import NOISE, Longs, Rows
from densigraph.algorithms.models.dbscan import DEFAULT_MIN_PTS
from densigraph.algorithms.subclu import LABEL_BYTES, Memberships, Search, subclu
from densigraph.app.pipeline.record import Call, Column, NodeValues, Procedure, Result
from densigraph.app.procedures.dbscan import Eps, MinPts
from densigraph.app.procedures.per_node import (
    NODE_ID,
    ClusterStats,
    snapshot_order,
    table_of,
    to_arrow,
)
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import Names, NodesConfig
from densigraph.app.spaces.memory import THREADS, Shape, index_bytes, neighbour_count, shape_of
from densigraph.app.spaces.points import Points, read_points, skipped_notices
from densigraph.app.spaces.weights import node_weights
from densigraph.graph_store.snapshot import Snapshot

_MOST_ROWS = 5_000_000
"""The limit on memberships, unless ten for each node is more."""


class SubcluConfig(NodesConfig):
    """SUBCLU's parameters."""

    node_property: Names
    """The dimensions: a vector property, or a list of numeric ones."""
    metric: Literal["euclidean", "manhattan"] = "euclidean"
    """The distance within a subspace."""
    eps: Eps
    """The radius of a neighbourhood, the same in every subspace."""
    min_pts: MinPts = DEFAULT_MIN_PTS
    """The fewest nodes within `eps` of a core, itself included."""
    keep_redundant: bool = False
    """List a node in every subspace where it is clustered, not only in the largest."""
    max_candidates: int = Field(10_000, ge=1, le=1_000_000)
    """Refuse a run that would search more subspaces than this."""


class SubcluStats(ClusterStats):
    subspace_count: int
    """The subspaces that hold a listed cluster."""
    candidate_count: int
    """The subspaces searched."""


def _most_rows(size: int) -> int:
    return max(_MOST_ROWS, 10 * size)


def _compute(config: SubcluConfig, call: Call) -> Result:
    points = read_points(config, call.snapshot, config.metric)
    size = len(points.rows)
    search = Search(
        config.eps,
        config.min_pts,
        config.metric,
        config.keep_redundant,
        config.max_candidates,
        _most_rows(size),
    )
    weights = node_weights(config, call.snapshot, points.rows)
    found = subclu(points.values, search, call.workers.phase("subspaces", 0.0, 0.95), weights)
    counts = np.bincount(found.row, minlength=size)
    stats = SubcluStats(
        node_count=size,
        skipped_count=len(points.skipped),
        cluster_count=len(found.subspace_of),
        noise_count=int(np.count_nonzero(counts == 0)),
        subspace_count=len(found.subspaces),
        candidate_count=found.candidate_count,
    )
    notices = skipped_notices(call.snapshot, points.skipped, config.metric) + _notices(
        stats, found, points
    )
    if not call.columns:
        return Result(pa.table({}), stats, notices)

    rows, lists = _clusters_by_node(points, found, counts, call.snapshot)
    cluster = np.asarray(lists.values)
    makers = {
        "nodeId": lambda: call.snapshot.node_ids.take(rows.repeat(np.diff(lists.offsets))),
        "cluster": lambda: cluster,
        "subspace": lambda: _subspaces(config, points, found).take(
            np.append(found.subspace_of, len(found.subspaces))[cluster]
        ),
    }
    values = NodeValues(rows, {"cluster": lists}, points.skipped)
    return Result(table_of(makers, call), stats, notices, lambda: values)


def _clusters_by_node(
    points: Points, found: Memberships, counts: Longs, snapshot: Snapshot
) -> tuple[Rows, pa.ListArray]:
    """The nodes in the snapshot's order, each with its clusters, or with -1 alone."""
    cluster = np.insert(found.cluster, np.cumsum(counts)[counts == 0], NOISE)
    offsets = np.append(0, np.cumsum(np.maximum(counts, 1)))
    order = snapshot_order(points.rows, snapshot.node_count)
    return points.rows[order], pa.ListArray.from_arrays(offsets, to_arrow(cluster)).take(order)


def _subspaces(config: SubcluConfig, points: Points, found: Memberships) -> pa.Array:
    """Each subspace as users know it, and then the empty one of noise."""
    subspaces = [*found.subspaces, ()]
    if len(config.coordinates) == 1 and points.dimensions != list(config.coordinates):
        return pa.array(subspaces, pa.list_(pa.int64()))
    names = [[points.dimensions[dimension] for dimension in subspace] for subspace in subspaces]
    return pa.array(names, pa.list_(pa.string()))


def _notices(stats: SubcluStats, found: Memberships, points: Points) -> list[Notice]:
    if stats.node_count and not stats.cluster_count:
        message = "No dimension holds a cluster. Try a larger eps or a smaller minPts."
        return [Notice(code="mostlyNoise", message=message)]
    if stats.cluster_count == 1 and len(found.subspaces[0]) == len(points.dimensions):
        message = "The only cluster spans every dimension. Try a smaller eps."
        return [Notice(code="oneCluster", message=message)]
    return []


def _memory(config: SubcluConfig, snapshot: Snapshot) -> int:
    """For data that prunes nothing: how many subspaces hold clusters is not known beforehand."""
    size, dimensions = shape_of(config, snapshot)
    few = min(dimensions, 24)
    widest = min(comb(few, few // 2), config.max_candidates)
    listed = min(2**few, config.max_candidates) if config.keep_redundant else widest
    depth = min(dimensions, config.max_candidates.bit_length())
    name_bytes = 12 + max(len(name.encode()) for name in config.coordinates)
    min_pts, weighs = neighbour_count(config, snapshot, config.min_pts), bool(config.node_weight)
    each = index_bytes(Shape(size, depth), min_pts, forest=False, weighs=weighs) + 16 * size * depth
    searching = min(THREADS.get(), widest) * each
    levels = 2 * min(3 * widest * size, LABEL_BYTES) + 3 * widest * (size // 8 + 400)
    table = min(size * listed, _most_rows(size)) * (50 + name_bytes * (depth + 1) // 2)
    return 24 * size * dimensions + max(searching + levels, table)


SUBCLU = Procedure(
    name="subclu",
    summary="Find clusters that exist in only some of the dimensions.",
    config=SubcluConfig,
    columns=(
        NODE_ID,
        Column(
            "cluster",
            pa.int64(),
            "One of its clusters, or -1 if it has none. A write stores the list of them all.",
        ),
        Column(
            "subspace",
            pa.list_(pa.string()),
            "The cluster's dimensions: their names, or their positions from 0 in a vector.",
            other_type=pa.list_(pa.int64()),
        ),
    ),
    stats=SubcluStats,
    compute=_compute,
    memory=_memory,
    writable=("cluster",),
)
