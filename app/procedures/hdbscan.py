"""The `hdbscan` procedure."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import pyarrow as pa
from pydantic import Field, model_validator

from densigraph.algorithms.hierarchy.selection import Selection
from densigraph.algorithms.models.hdbscan import HdbscanModel, HdbscanSettings, fit_hdbscan
from densigraph.app.pipeline.record import Call, Column, Fit, Procedure, Result
from densigraph.app.procedures.degenerate import (
    dominance,
    no_structure_notices,
    noise_notices,
    one_cluster_notice,
)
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

_MANY_DIMENSIONS = 16

Size = Annotated[int, Field(ge=2, le=2**53)]
MinSamples = Annotated[int, Field(ge=1, le=2**53)]


class HierarchyConfig(DistanceConfig):
    """HDBSCAN's parameters."""

    min_cluster_size: Size | Literal["auto"] = 5
    """The fewest nodes in a cluster. `auto` is the best of `levels`."""
    min_samples: MinSamples = 5
    """A node's core distance is the distance to this many other nodes: at most 10,000, unless
    they have weights."""
    cluster_selection_method: Literal["eom", "leaf"] = "eom"
    """`eom` takes the most stable clusters; `leaf` takes the finest."""
    cluster_selection_epsilon: float = Field(0.0, ge=0)
    """Clusters that part at a smaller distance than this stay one."""
    max_cluster_size: Size | None = None
    """A cluster with more nodes gives way to its parts, or to noise if it has none."""
    allow_single_cluster: bool | None = None
    """Whether a whole connected component may be a cluster. Unset: only if it never splits."""
    border_ratio: float = Field(0.0, ge=0)
    """Noise joins the nearest cluster if both its core distance and its distance to that cluster
    are at most this many times the cluster's typical core distance."""

    @model_validator(mode="after")
    def _sizes_in_order(self) -> Self:
        least = 2 if self.min_cluster_size == "auto" else self.min_cluster_size
        if self.max_cluster_size and self.max_cluster_size < least:
            raise ValueError(f"maxClusterSize is below minClusterSize, {self.min_cluster_size}")
        return self


class HdbscanConfig(HierarchyConfig):
    assign_noise: bool = False
    """Give each noise node the cluster of its nearest clustered node. `isNoise` still marks it."""


class HdbscanStats(ClusterStats):
    avg_outlier_score: float | None
    """The mean of `outlierScore`; null with no nodes."""
    min_cluster_size: int
    """The `minClusterSize` used."""


def settings_of(config: HierarchyConfig) -> HdbscanSettings:
    size = None if config.min_cluster_size == "auto" else config.min_cluster_size
    selection = Selection(
        config.cluster_selection_method,
        config.cluster_selection_epsilon,
        config.max_cluster_size,
        config.allow_single_cluster,
    )
    return HdbscanSettings(size, config.min_samples, selection, config.border_ratio)


def fit_hierarchy(config: HierarchyConfig, nodes: NodeSpace, call: Call) -> HdbscanModel:
    """Run HDBSCAN, from the latest stage that the cache holds."""
    workers = call.workers.phase("forest", reading_share(config), 0.9)
    return fit_hdbscan(nodes.data, settings_of(config), workers, call.cache)


def hierarchy_notices(config: HierarchyConfig, nodes: NodeSpace, fit: HdbscanModel) -> list[Notice]:
    if len(fit.clusters.sizes) and (unstructured := no_structure_notices(nodes, fit.levels)):
        return unstructured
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
        finer = 'Try clusterSelectionMethod "leaf", or another size from levels.'
        notices.append(one_cluster_notice(config, crowded, finer))
    elif config.max_cluster_size or config.allow_single_cluster is False:
        advice += " maxClusterSize and allowSingleCluster false also rule clusters out."
    if nodes.data.dimensions > _MANY_DIMENSIONS and not config.embedding:
        advice += " In so many dimensions, the procedure auto usually does better."
    needed = max(fit.min_cluster_size, config.min_samples + 1)
    return notices + noise_notices(nodes, fit.labels, needed, advice)


def hierarchy_bytes(config: HierarchyConfig, snapshot: Snapshot) -> int:
    """The peak memory of a fit: the forest's search, which frees more than later stages need."""
    shape = shape_of(config, snapshot)
    return space_bytes(config, snapshot, shape, config.min_samples, forest=True)


def _compute(config: HdbscanConfig, call: Call) -> Result:
    nodes = node_space_of(config, call)
    fit = fit_hierarchy(config, nodes, call)
    scoring = call.workers.phase("scoring", 0.9, 0.9)
    labels, scores = fit.labels, fit.outlier_scores(scoring)
    makers: ColumnMakers = {
        "cluster": lambda: final_labels(nodes, labels, config.assign_noise, call),
        "outlierScore": lambda: scores,
        "probability": lambda: fit.probabilities(scoring),
        "glosh": lambda: fit.glosh(scoring),
        "coreDistance": lambda: fit.forest.core_distance,
        "isNoise": lambda: labels < 0,
    }
    stats = HdbscanStats(
        **cluster_counts(nodes, labels),
        min_cluster_size=fit.min_cluster_size,
        avg_outlier_score=float(scores.mean()) if len(scores) else None,
    )
    result = per_node_result(nodes, makers, stats, hierarchy_notices(config, nodes, fit), call)
    return replace(result, fits=lambda: [Fit(nodes, fit, config)])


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
