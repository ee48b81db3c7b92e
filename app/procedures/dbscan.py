"""The `dbscan` procedure."""

import sys
from typing import Annotated, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import Field

from densigraph.algorithms.analysis.knee import knee
from densigraph.algorithms.dbscan import DensityClusters, density_clusters
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.degenerate import noise_notices, one_cluster_notice
from densigraph.app.procedures.per_node import (
    CLUSTER,
    NODE_ID,
    ClusterStats,
    ColumnMakers,
    cluster_counts,
    per_node_result,
    with_noise_assigned,
)
from densigraph.app.schema.models import MAX_NEIGHBOURS, Notice
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.measured import Measured, core_distances_of, measure
from densigraph.app.spaces.memory import shape_of, space_bytes
from densigraph.graph_store.snapshot import Snapshot

Eps = Annotated[float, Field(gt=0)]
MinPts = Annotated[int, Field(ge=1, le=MAX_NEIGHBOURS)]

DEFAULT_MIN_PTS = 5
_LARGE_MIN_PTS = 50
_MOST_SEARCHED = 100_000
"""A larger graph is not searched again for the sake of a notice: it is taken to be connected."""
POINT_TYPES = pa.array(["noise", "border", "core"])


class DensityConfig(DistanceConfig):
    """DBSCAN's parameters."""

    eps: Eps | None = None
    """The radius of a neighbourhood, itself inside. Unset: the knee of the k-distance curve."""
    min_pts: MinPts | None = None
    """The fewest nodes within `eps` of a core, itself included. Unset: 5, or twice the
    dimensions if there are coordinates and no `eps`."""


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


class DensityFit(NamedTuple):
    clusters: DensityClusters
    eps: float | None
    min_pts: int
    notices: list[Notice]


def min_pts_for(given: int | None, dimensions: int, *, eps_given: bool) -> int:
    """Twice the dimensions is the rule of Sander, Ester, Kriegel and Xu (1998)."""
    usual = DEFAULT_MIN_PTS if eps_given or not dimensions else 2 * dimensions
    return given or min(usual, MAX_NEIGHBOURS)


def fit_density(config: DensityConfig, measured: Measured, call: Call) -> DensityFit:
    """Run DBSCAN, choosing what the config leaves open."""
    eps, space, notices = config.eps, measured.space, []
    min_pts = min_pts_for(config.min_pts, measured.dimensions, eps_given=eps is not None)
    if eps is None:
        eps = knee(core_distances_of(measured, min_pts - 1, call, 0.5))
        if eps is not None:
            eps = max(eps, sys.float_info.min)
            notices.append(_choice_notice(eps, min_pts))
    workers = call.workers.phase("clustering", 0.05 if config.eps else 0.5, 0.9)
    clusters = density_clusters(
        space, eps or 1.0, min_pts, workers
    )  # with no knee, any eps will do
    if _is_everything_in_reach(measured, clusters, call):
        cause = f"Cluster 0 holds nearly every node in its reach: eps {eps:g} bridges all gaps."
        advice = "Try a smaller eps; epsSweep shows where it splits."
        if config.min_pts is None and min_pts > _LARGE_MIN_PTS:
            advice = f"minPts {min_pts}, twice the dimensions, hides smaller groups: try 10."
        notices.append(one_cluster_notice(config, cause, advice))
    advice = "Try a smaller minPts or a larger eps; kDistance shows the scale of the distances."
    notices += noise_notices(measured, clusters.sizes, min_pts, advice)
    return DensityFit(clusters, eps, min_pts, notices)


def _choice_notice(eps: float, min_pts: int) -> Notice:
    message = f"Chose eps {eps:.6g}, the knee of the k-distance curve for minPts {min_pts}."
    if eps == sys.float_info.min:
        message = (
            f"The knee of the k-distance curve for minPts {min_pts} is 0, so only nodes at "
            "distance 0 were joined. Give eps, or a larger minPts."
        )
    return Notice(code="epsChosen", message=message)


def _is_everything_in_reach(measured: Measured, clusters: DensityClusters, call: Call) -> bool:
    if len(clusters.sizes) != 1:
        return False
    in_reach = len(measured.rows)
    if not measured.points and clusters.sizes[0] < in_reach <= _MOST_SEARCHED:
        nearest = measured.space.nearest(clusters.labels == 0, call.workers.alone())
        in_reach = int(np.count_nonzero(nearest.row >= 0))
    return bool(clusters.sizes[0] >= 0.98 * in_reach)


def density_bytes(config: DensityConfig, snapshot: Snapshot) -> int:
    shape = shape_of(config, snapshot)
    min_pts = min_pts_for(config.min_pts, shape.dimensions, eps_given=config.eps is not None)
    return space_bytes(config, snapshot, shape, min_pts, forest=False)


def _compute(config: DbscanConfig, call: Call) -> Result:
    measured = measure(config, call)
    fit = fit_density(config, measured, call)
    labels, sizes, is_core = fit.clusters
    makers: ColumnMakers = {
        "cluster": lambda: (
            with_noise_assigned(measured, labels, call) if config.assign_noise else labels
        ),
        "pointType": lambda: POINT_TYPES.take((labels >= 0).astype(np.int8) + is_core),
    }
    core_count = int(np.count_nonzero(is_core))
    stats = DbscanStats(
        **cluster_counts(measured, sizes),
        core_count=core_count,
        border_count=int(sizes.sum()) - core_count,
        eps=fit.eps,
        min_pts=fit.min_pts,
    )
    return per_node_result(measured, makers, stats, fit.notices, call)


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
