"""The `evaluate` procedure."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from densigraph.algorithms.analysis.agreement import (
    adjusted_mutual_information,
    adjusted_rand_index,
    cross_table,
)
from densigraph.algorithms.analysis.dbcv import CORES_AT_ONCE, dbcv, dbcv_sample
from densigraph.algorithms.analysis.modularity import modularity
from densigraph.algorithms.analysis.silhouette import (
    DISTANCES_AT_ONCE,
    FEWEST_SOURCES,
    SUMMED_METRICS,
    silhouette,
    silhouette_of_points,
)
from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.points.space import PointSpace
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.clustering import Labels, LabelsConfig, clustering_bytes, labels_of
from densigraph.app.procedures.per_node import ClusterStats, table_of
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.memory import THREADS, Shape, shape_of
from densigraph.app.spaces.names import node_values
from densigraph.app.spaces.node_space import NodeSpace, node_space_of
from densigraph.graph_store.snapshot import Snapshot

_DBCV_SAMPLE = 3_000
_WORK = 200_000_000
"""About how many distances, or steps along edges, a silhouette may take before it is sampled."""
_GRAPH_DIMENSIONS = 2
"""DBCV's exponent where there are no coordinates."""


class EvaluateConfig(LabelsConfig):
    class_property: str | None = None
    """The property that holds each node's known class."""
    sample_size: int | None = Field(None, ge=2, le=50_000)
    """Score at most this many clustered nodes. Unset: as many as take a few seconds."""


class EvaluateStats(ClusterStats):
    silhouette: float | None
    """The mean silhouette of the clustered nodes, from -1 to 1; null under two clusters."""
    dbcv: float | None
    """Density-based validity, from -1 to 1, which noise lowers; null under two clusters."""
    sampled: bool
    """Whether either of those was estimated from a sample."""
    adjusted_rand_index: float | None
    """Agreement with `classProperty`, with noise as one group: 1 is perfect, 0 is chance."""
    adjusted_rand_index_clustered: float | None
    """The same on the clustered nodes alone."""
    adjusted_mutual_information: float | None
    """Agreement with `classProperty` by shared information, with noise as one group."""
    modularity: float | None
    """Of the edges among the clustered nodes, with each noise node alone; null with none."""


class _Scores(NamedTuple):
    silhouette: float | None = None
    dbcv: float | None = None
    sampling: Notice | None = None


def _compute(config: EvaluateConfig, call: Call) -> Result:
    nodes = node_space_of(config, call)
    classes, class_names = _classes(config.class_property, nodes, call.snapshot)
    found = labels_of(config, nodes, call)
    table = cross_table(found.labels[found.known], classes[found.known])
    scores = _scores(config, nodes, found, call)
    stats = EvaluateStats(
        **found.stats(nodes).model_dump(by_alias=False),
        silhouette=scores.silhouette,
        dbcv=scores.dbcv,
        sampled=scores.sampling is not None,
        adjusted_rand_index=adjusted_rand_index(table, table.kind >= 0),
        adjusted_rand_index_clustered=adjusted_rand_index(
            table, (table.kind >= 0) & (table.cluster >= 0)
        ),
        adjusted_mutual_information=adjusted_mutual_information(table, table.kind >= 0),
        modularity=_modularity(nodes, found),
    )
    notices = found.notices + ([scores.sampling] if scores.sampling else [])
    if config.class_property is not None and (unclassed := int(table.size[table.kind < 0].sum())):
        message = f"The scores of agreement leave out {unclassed:,} with no class."
        notices.append(Notice(code="missingClasses", message=message))
    makers = {
        "cluster": lambda: found.name_of(table.cluster),
        "class": lambda: class_names.take(pa.array(table.kind, mask=table.kind < 0)),
        "count": lambda: table.size,
    }
    return Result(table_of(makers, call), stats, notices)


def _modularity(nodes: NodeSpace, found: Labels) -> float | None:
    graph = nodes.data.graph
    if graph is None:
        return None
    among = np.maximum(graph.source, graph.target) < len(found.labels)  # not via nodes
    strength = graph.weight[among] if graph.is_strength and graph.weight is not None else None
    return modularity(found.labels, graph.source[among], graph.target[among], strength)


def _classes(name: str | None, nodes: NodeSpace, snapshot: Snapshot) -> tuple[Rows, pa.Array]:
    """Each row's class, or -1, and the classes' names in rising order."""
    if name is None:
        return np.full(len(nodes.rows), -1, np.int32), pa.array([], pa.string())
    values = node_values(snapshot, name, "classProperty").take(nodes.rows)
    if pa.types.is_list(values.type):
        raise Refusal(f"classProperty: {name!r} holds lists, not classes.", field="classProperty")
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    names = pc.unique(values).drop_null().sort()
    return np.asarray(pc.index_in(values, names).fill_null(-1)), names.cast(pa.string())


def _sample_sizes(config: EvaluateConfig, shape: Shape, snapshot: Snapshot) -> tuple[int, int]:
    """The most nodes to score by silhouette and by DBCV."""
    if config.sample_size:
        return config.sample_size, config.sample_size
    if shape.dimensions:
        return max(200, _WORK // (1 + shape.size * (1 + shape.dimensions // 32))), _DBCV_SAMPLE
    searches = _WORK // (1 + snapshot.node_count + snapshot.edge_count)
    return (min(max(32, searches), _DBCV_SAMPLE),) * 2


def _scores(config: EvaluateConfig, nodes: NodeSpace, found: Labels, call: Call) -> _Scores:
    if len(found.names) < 2 or any(notice.code == "noEdges" for notice in nodes.notices):
        return _Scores()
    labels, points = found.labels, nodes.data.coordinates
    clustered = np.random.default_rng(0).permutation(np.flatnonzero(labels >= 0).astype(np.int32))
    counts = _sample_sizes(config, Shape(len(labels), nodes.data.dimensions), call.snapshot)
    space, workers = nodes.data.space, call.workers.phase("scoring", 0.95, 1.0)
    sources = np.sort(clustered[: counts[0]])
    sample, weights = dbcv_sample(space, labels, clustered, counts[1], workers)
    shared = not points and np.array_equal(sources, sample)
    if points and points.metric in SUMMED_METRICS:
        mean = silhouette_of_points(*points, labels, sources, workers)
    else:
        mean, between = silhouette(space, labels, sources, workers, keep_distances=shared)
    if points:
        among = PointSpace(points.values[sample], points.metric)
        between = among.distances(np.arange(len(sample), dtype=np.int32), workers)
    elif not shared:
        between = silhouette(space, labels, sample, workers, keep_distances=True).between
    shares = weights / np.count_nonzero(found.known)
    validity = dbcv(
        between, labels[sample], shares, nodes.data.dimensions or _GRAPH_DIMENSIONS, workers
    )
    if min(counts) >= len(clustered):
        return _Scores(mean, validity)
    message = (
        f"Of the {len(clustered):,} clustered nodes, the silhouette used {len(sources):,} and "
        f"DBCV {len(sample):,}, drawn at random with a fixed seed. sampleSize sets how many."
    )
    return _Scores(mean, validity, Notice(code="sampled", message=message))


def _memory(config: EvaluateConfig, snapshot: Snapshot) -> int:
    shape = shape_of(config, snapshot)
    sample = min(shape.size, _sample_sizes(config, shape, snapshot)[1])
    clustering = clustering_bytes(config, snapshot)
    table = 8 * (sample**2 + 4 * min(CORES_AT_ONCE * THREADS.get(), sample**2))
    if shape.dimensions and config.point_metric in SUMMED_METRICS and not config.embed:
        # By then the fit has let go of all but the points, their index and its results.
        fitted = min(clustering, 8 * shape.size * (6 * shape.dimensions + 12))
        return max(clustering, fitted + max(16 * shape.size * shape.dimensions, table))
    block = max(FEWEST_SOURCES * shape.size, min(256 * shape.size, DISTANCES_AT_ONCE))
    copies = 4 if config.point_metric == "haversine" else 2  # converting to metres takes two
    scoring = 8 * copies * min(block * THREADS.get(), shape.size**2) + table
    edges = 0 if shape.dimensions else 64 * snapshot.edge_count  # for modularity
    return clustering + max(scoring, edges)


EVALUATE = Procedure(
    name="evaluate",
    summary="Score a clustering, in the stats, and cross its clusters with known classes.",
    config=EvaluateConfig,
    columns=(
        Column("cluster", pa.int64(), "The cluster; -1 for noise."),
        Column("class", pa.string(), "A value of `classProperty`, as text; null for none."),
        Column("count", pa.int64(), "The nodes of that class in that cluster."),
    ),
    stats=EvaluateStats,
    compute=_compute,
    memory=_memory,
)
