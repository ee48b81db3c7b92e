"""The `hdbscan` procedure."""

from typing import Annotated, Literal, Self

import pyarrow as pa
from pydantic import Field, model_validator

from densigraph.algorithms.hierarchy.selection import Selection
from densigraph.algorithms.models.hdbscan import HdbscanModel, HdbscanSettings, fit_hdbscan
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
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
from densigraph.app.schema.models import MAX_NEIGHBOURS, Notice
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.memory import shape_of, space_bytes
from densigraph.app.spaces.node_space import NodeSpace, node_space_of
from densigraph.graph_store.snapshot import Snapshot

_Size = Annotated[int, Field(ge=2, le=2**31 - 1)]


class HierarchyConfig(DistanceConfig):
    """HDBSCAN's parameters."""

    min_cluster_size: _Size = 5
    """The fewest nodes in a cluster."""
    min_samples: int = Field(5, ge=1, le=MAX_NEIGHBOURS)
    """A node's core distance is the distance to this many other nodes."""
    cluster_selection_method: Literal["eom", "leaf"] = "eom"
    """`eom` takes the most stable clusters; `leaf` takes the finest."""
    cluster_selection_epsilon: float = Field(0.0, ge=0)
    """Clusters that part at a smaller distance than this stay one."""
    max_cluster_size: _Size | None = None
    """A cluster with more nodes gives way to its parts, or to noise if it has none."""
    allow_single_cluster: bool | None = None
    """Whether a whole connected component may be a cluster. Unset: only if it never splits."""

    @model_validator(mode="after")
    def _sizes_in_order(self) -> Self:
        if self.max_cluster_size and self.max_cluster_size < self.min_cluster_size:
            raise ValueError(f"maxClusterSize is below minClusterSize, {self.min_cluster_size}")
        return self


class HdbscanConfig(HierarchyConfig):
    assign_noise: bool = False
    """Give each noise node the cluster of its nearest clustered node. `isNoise` still marks it."""


class HdbscanStats(ClusterStats):
    avg_outlier_score: float | None
    """The mean of `outlierScore`; null with no nodes."""


def fit_hierarchy(config: HierarchyConfig, nodes: NodeSpace, call: Call) -> HdbscanModel:
    """Run HDBSCAN, from the latest stage that the cache holds."""
    selection = Selection(
        config.cluster_selection_method,
        config.cluster_selection_epsilon,
        config.max_cluster_size,
        config.allow_single_cluster,
    )
    settings = HdbscanSettings(config.min_cluster_size, config.min_samples, selection)
    return fit_hdbscan(nodes.data, settings, call.workers.phase("forest", 0.05, 0.9), call.cache)


def hierarchy_notices(config: HierarchyConfig, nodes: NodeSpace, fit: HdbscanModel) -> list[Notice]:
    sizes, groups = fit.clusters.sizes, fit.clusters.groups
    advice = "Try a smaller minSamples or minClusterSize."
    dominant = len(sizes) == 1 or (len(sizes) > 1 and 2 * sizes[0] > len(nodes.rows))
    notices = []
    if dominant and fit.tree.parent[groups[0]] < 0:
        whole = "all the nodes" if config.coordinates else "a whole connected component"
        cause = f"Cluster 0 is just {whole}: it never splits into two of minClusterSize."
        if fit.tree.splits[groups[0]]:
            cause = f"Cluster 0 is just {whole}, which allowSingleCluster let win over its parts."
            advice = "Leave allowSingleCluster out to see them."
        notices.append(one_cluster_notice(config, cause, advice))
    elif crowded := dominance(nodes, sizes):
        finer = 'Try the procedure auto, or clusterSelectionMethod "leaf".'
        notices.append(one_cluster_notice(config, crowded, finer))
    elif config.max_cluster_size or config.allow_single_cluster is False:
        advice += " maxClusterSize and allowSingleCluster false also rule clusters out."
    needed = max(config.min_cluster_size, config.min_samples + 1)
    return notices + noise_notices(nodes, sizes, needed, advice)


def hierarchy_bytes(config: HierarchyConfig, snapshot: Snapshot) -> int:
    """The peak memory of a fit: the forest's search, which frees more than later stages need."""
    shape = shape_of(config, snapshot)
    return space_bytes(config, snapshot, shape, config.min_samples, forest=True)


def _compute(config: HdbscanConfig, call: Call) -> Result:
    nodes = node_space_of(config, call)
    fit = fit_hierarchy(config, nodes, call)
    labels, scores = fit.labels, fit.outlier_scores()
    makers: ColumnMakers = {
        "cluster": lambda: final_labels(nodes, labels, config.assign_noise, call),
        "outlierScore": lambda: scores,
        "probability": fit.probabilities,
        "glosh": fit.glosh,
        "coreDistance": lambda: fit.forest.core_distance,
        "isNoise": lambda: labels < 0,
    }
    stats = HdbscanStats(
        **cluster_counts(nodes, fit.clusters.sizes),
        avg_outlier_score=float(scores.mean()) if len(scores) else None,
    )
    return per_node_result(nodes, makers, stats, hierarchy_notices(config, nodes, fit), call)


OUTLIER_SCORE = Column(
    "outlierScore", pa.float64(), "1 for noise, else c / (c + 1) for its core distance c."
)
IS_NOISE = Column("isNoise", pa.bool_(), "Whether it was noise before assignNoise.", default=False)

HDBSCAN = Procedure(
    name="hdbscan",
    summary="Find clusters of any shape and density, and the noise between them.",
    config=HdbscanConfig,
    columns=(
        NODE_ID,
        CLUSTER,
        OUTLIER_SCORE,
        Column(
            "probability",
            pa.float64(),
            "How firmly it belongs: 1 if it stays until its cluster ends, 0 for noise.",
            default=False,
        ),
        Column(
            "glosh",
            pa.float64(),
            "How outlying it is beside the densest part of its last branch, from 0 to 1.",
            default=False,
        ),
        Column(
            "coreDistance",
            pa.float64(),
            "The distance to its minSamples-th nearest other node; null if too few are in reach.",
            default=False,
        ),
        IS_NOISE,
    ),
    stats=HdbscanStats,
    compute=_compute,
    memory=hierarchy_bytes,
    writable=("cluster", "outlierScore", "probability", "glosh", "coreDistance", "isNoise"),
)
