"""The `dbscan` procedure."""

from dataclasses import replace
from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import Field

from densigraph.algorithms.dbscan import DensityClusters
from densigraph.algorithms.models.dbscan import LEAST_EPS, DbscanModel, fit_dbscan, min_pts_for
from densigraph.app.pipeline.record import Call, Column, Fit, Procedure, Result
from densigraph.app.procedures.degenerate import dominance, noise_notices, one_cluster_notice
from densigraph.app.procedures.per_node import (
    CLUSTER,
    NODE_ID,
    ClusterStats,
    ColumnMakers,
    cluster_counts,
    final_labels,
    per_node_result,
)
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.memory import shape_of, space_bytes
from densigraph.app.spaces.node_space import NodeSpace, node_space_of, reading_share
from densigraph.graph_store.snapshot import Snapshot

Eps = Annotated[float, Field(gt=0)]
MinPts = Annotated[int, Field(ge=1, le=2**53)]

_LARGE_MIN_PTS = 50
_MOST_SEARCHED = 100_000
"""A larger graph is not searched again for the sake of a notice: it is taken to be connected."""
POINT_TYPES = pa.array(["noise", "border", "core"])


class DensityConfig(DistanceConfig):
    """DBSCAN's parameters."""

    eps: Eps | None = None
    """The radius of a neighbourhood, itself inside. Unset: the knee of the k-distance curve."""
    min_pts: MinPts | None = None
    """The fewest nodes within `eps` of a core, itself included: at most 10,000, unless
    they have weights. Unset: 5, or twice the dimensions if there are coordinates and no `eps`."""


class DbscanConfig(DensityConfig):
    assign_noise: bool = False
    """Give each noise node the cluster of its nearest clustered node. `pointType` stays `noise`."""


class DbscanStats(ClusterStats):
    core_count: int
    """The nodes with `minPts` nodes within `eps`."""
    border_count: int
    """The other nodes within `eps` of a core."""
    eps: float | None
    """The radius used; null if it was left to choose and no node has `minPts` in reach."""
    min_pts: int
    """The `minPts` used."""


def fit_density(config: DensityConfig, nodes: NodeSpace, call: Call) -> DbscanModel:
    """Run DBSCAN, choosing what the config leaves open."""
    workers = call.workers.phase("clustering", reading_share(config), 0.9)
    return fit_dbscan(nodes.data, config.eps, config.min_pts, workers, call.cache)


def density_notices(
    config: DensityConfig, nodes: NodeSpace, fit: DbscanModel, call: Call
) -> list[Notice]:
    """What was chosen for the caller, and why a result says little."""
    eps, min_pts, notices = fit.eps, fit.min_pts, []
    if config.eps is None and eps is not None:
        notices.append(_choice_notice(eps, min_pts))
    cause = dominance(nodes, fit.clusters.sizes)
    if _is_everything_in_reach(nodes, fit.clusters, call):
        cause = f"Cluster 0 holds nearly every node in its reach: eps {eps:g} bridges all gaps."
    if cause:
        advice = "Try a smaller eps; epsSweep shows where it splits."
        if config.min_pts is None and min_pts > _LARGE_MIN_PTS:
            advice = f"minPts {min_pts}, twice the dimensions, hides smaller groups: try 10."
        notices.append(one_cluster_notice(config, cause, advice))
    advice = "Try a smaller minPts or a larger eps; kDistance shows the scale of the distances."
    return notices + noise_notices(nodes, fit.labels, min_pts, advice)


def _choice_notice(eps: float, min_pts: int) -> Notice:
    message = f"Chose eps {eps:.6g}, the knee of the k-distance curve for minPts {min_pts}."
    if eps == LEAST_EPS:
        message = (
            f"The knee of the k-distance curve for minPts {min_pts} is 0, so only nodes at "
            "distance 0 were joined. Give eps, or a larger minPts."
        )
    return Notice(code="epsChosen", message=message)


def _is_everything_in_reach(nodes: NodeSpace, clusters: DensityClusters, call: Call) -> bool:
    if len(clusters.sizes) != 1:
        return False
    in_reach, size = len(nodes.rows), np.count_nonzero(clusters.labels == 0)
    if not nodes.points and size < in_reach <= _MOST_SEARCHED:
        nearest = nodes.data.space.nearest(clusters.labels == 0, call.workers.alone())
        in_reach = int(np.count_nonzero(nearest.row >= 0))
    return bool(size >= 0.98 * in_reach)


def density_bytes(config: DensityConfig, snapshot: Snapshot) -> int:
    shape = shape_of(config, snapshot)
    min_pts = min_pts_for(config.min_pts, shape.dimensions, eps_given=config.eps is not None)
    return space_bytes(config, snapshot, shape, min_pts, forest=False)


def _compute(config: DbscanConfig, call: Call) -> Result:
    nodes = node_space_of(config, call)
    fit = fit_density(config, nodes, call)
    labels, _, is_core = fit.clusters
    makers: ColumnMakers = {
        "cluster": lambda: final_labels(nodes, labels, config.assign_noise, call),
        "pointType": lambda: pa.DictionaryArray.from_arrays(
            (labels >= 0).astype(np.int8) + is_core, POINT_TYPES, safe=False
        ),
    }
    core_count = int(np.count_nonzero(is_core))
    stats = DbscanStats(
        **cluster_counts(nodes, labels),
        core_count=core_count,
        border_count=int(np.count_nonzero(labels >= 0)) - core_count,
        eps=fit.eps,
        min_pts=fit.min_pts,
    )
    result = per_node_result(nodes, makers, stats, density_notices(config, nodes, fit, call), call)
    return replace(result, fits=lambda: [Fit(nodes, fit, config)])


DBSCAN = Procedure(
    name="dbscan",
    summary="Find the clusters at one density: core nodes, their borders, and noise.",
    config=DbscanConfig,
    columns=(NODE_ID, CLUSTER, Column("pointType", pa.string(), "`core`, `border` or `noise`.")),
    stats=DbscanStats,
    compute=_compute,
    memory=density_bytes,
    writable=("cluster", "pointType"),
)
