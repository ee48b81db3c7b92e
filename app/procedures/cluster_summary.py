"""The `clusterSummary` procedure."""

import numpy as np
import pyarrow as pa
from pydantic import Field

from densigraph.algorithms.analysis.profile import first_rows, mean_and_median
from densigraph.algorithms.arrays import Floats, Rows
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.clustering import Labels, LabelsConfig, clustering_bytes, labels_of
from densigraph.app.procedures.per_node import ClusterStats, node_ids, table_of
from densigraph.app.spaces.config import Names, listed
from densigraph.app.spaces.memory import shape_of, width_of
from densigraph.app.spaces.node_space import NodeSpace, node_space_of
from densigraph.app.spaces.points import read_numbers
from densigraph.graph_store.snapshot import Snapshot


class ClusterSummaryConfig(LabelsConfig):
    properties: Names | None = None
    """The numeric properties to describe. Unset: the coordinates that are not vectors."""
    exemplar_count: int = Field(3, ge=0, le=1000)
    """The most exemplars to name for each cluster."""

    keys_for_stored = ("minSamples",)


def _properties(config: ClusterSummaryConfig, snapshot: Snapshot) -> list[str]:
    types = snapshot.node_types
    scalars = [name for name in config.coordinates if types.get(name) in (pa.int64(), pa.float64())]
    return list(dict.fromkeys(listed(config.properties))) or scalars


def _compute(config: ClusterSummaryConfig, call: Call) -> Result:
    nodes = node_space_of(config, call)
    found = labels_of(config, nodes, call)
    count = len(found.names)
    # After the clusters come the noise, and then the skipped nodes, which get no row.
    groups = np.where(found.labels >= 0, found.labels, count + ~found.known).astype(np.int32)
    sizes = np.bincount(groups, minlength=count + 2)
    names, means, medians = _describe(config, nodes, groups, count + 2, call)
    group = np.flatnonzero(sizes[:-1]).repeat(len(names))
    place = np.arange(len(group)) % len(names)
    makers = {
        "cluster": lambda: found.name_of(group),
        "size": lambda: sizes[group],
        "property": lambda: pa.array(names, pa.string()).take(place),
        "mean": lambda: means[place, group],
        "median": lambda: medians[place, group],
        "exemplars": lambda: _exemplars(config, nodes, groups, found, call).take(group),
    }
    return Result(table_of(makers, call), found.stats(nodes), found.notices)


def _describe(
    config: ClusterSummaryConfig, nodes: NodeSpace, groups: Rows, count: int, call: Call
) -> tuple[list[str | None], Floats, Floats]:
    """Each property's name, and its mean and median in each group. With none, one of nulls."""
    names: list[str | None] = []
    profiles = []
    for name in _properties(config, call.snapshot):
        block, dimensions = read_numbers(call.snapshot, name, "properties", nodes.rows)
        names += dimensions
        workers = call.workers.phase("describing", 0.95, 1.0)
        profiles += workers.map(
            lambda values: mean_and_median(groups, count, values), list(block.T)
        )
    table = np.array(profiles) if names else np.full((1, 2, count), np.nan)
    return names or [None], table[:, 0], table[:, 1]


def _exemplars(
    config: ClusterSummaryConfig, nodes: NodeSpace, groups: Rows, found: Labels, call: Call
) -> pa.Array:
    core, noise = found.core_distance, len(found.names)
    if core is None:
        min_samples = config.min_samples if config.exemplar_count else 0
        workers = call.workers.phase("core distances", 0.05, 1.0)
        core = nodes.data.core_distances(min_samples, workers, call.cache)
    key = np.where(groups == noise, -core, core)
    rows, offsets = first_rows(groups, noise + 2, key, config.exemplar_count)
    return pa.ListArray.from_arrays(offsets, node_ids(nodes, rows, call))


def _memory(config: ClusterSummaryConfig, snapshot: Snapshot) -> int:
    size = shape_of(config, snapshot).size
    widths = [width_of(snapshot, name) for name in _properties(config, snapshot)]
    return clustering_bytes(config, snapshot) + size * (
        8 * max(widths, default=0) + 20 * sum(widths)
    )


CLUSTER_SUMMARY = Procedure(
    name="clusterSummary",
    summary="Describe each cluster, then the noise: a row for each property, in its own units.",
    config=ClusterSummaryConfig,
    columns=(
        Column("cluster", pa.int64(), "The cluster; -1 for noise."),
        Column("size", pa.int64(), "Its nodes."),
        Column("property", pa.string(), "The property described; null if there is none."),
        Column("mean", pa.float64(), "The mean over its nodes that have a finite value."),
        Column("median", pa.float64(), "The median over the same nodes."),
        Column(
            "exemplars",
            pa.list_(pa.string()),
            "The ids of its densest nodes, by core distance; for noise, the most isolated.",
        ),
    ),
    stats=ClusterStats,
    compute=_compute,
    memory=_memory,
)
