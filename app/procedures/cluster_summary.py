"""The `clusterSummary` procedure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from pydantic import Field

from densigraph.algorithms.analysis.profile import first_rows, mean_and_median
from densigraph.algorithms.analysis.typical import shared_nodes
from densigraph.algorithms.arrays import Floats, Longs
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures import profiles
from densigraph.app.procedures.clustering import Labels, LabelsConfig, clustering_bytes, labels_of
from densigraph.app.procedures.edge_profiles import edge_profiles
from densigraph.app.procedures.per_node import ClusterStats, node_ids, to_arrow
from densigraph.app.procedures.profiles import NOT_NUMBERS, Columns, Described, Membership
from densigraph.app.procedures.saved_clustering import (
    saved_clustering,
    saved_clustering_bytes,
    with_saved_distance,
)
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import Names, listed
from densigraph.app.spaces.memory import shape_of, width_of
from densigraph.app.spaces.names import node_values, stray_word
from densigraph.app.spaces.node_space import NodeSpace, node_space_of
from densigraph.app.spaces.points import read_numbers
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.values import TIMESTAMP


class ClusterSummaryConfig(LabelsConfig):
    properties: Names | None = None
    """The node properties to describe. Unset: the coordinates that are not vectors."""
    edge_properties: Names | None = None
    """The properties to describe of the run's edges that touch each cluster, label by label."""
    text_property: str | None = None
    """The property that holds each node's text, for `keywords` and `exemplarTexts`."""
    exemplar_count: int = Field(3, ge=0, le=1000)
    """The most exemplars to name for each cluster."""
    value_count: int = Field(5, ge=1, le=1000)
    """The most entries in `commonest`, `keywords` and `shared`."""

    model: str | None = None
    """Describe the clusters of this saved model."""

    keys_for_stored = ("minSamples",)


@dataclass(frozen=True)
class _Summary:
    """The nodes in groups: the clusters, then the noise, and then the nodes with no label."""

    config: ClusterSummaryConfig
    nodes: NodeSpace
    found: Labels
    call: Call

    @cached_property
    def groups(self) -> Membership:
        labels, count = self.found.labels, len(self.found.names)
        return Membership(
            np.where(labels >= 0, labels, count + ~self.found.known).astype(np.int32), count + 2
        )

    @cached_property
    def sizes(self) -> Longs:
        return np.bincount(self.groups.of_row, minlength=self.groups.total)

    def per_property(self) -> Iterator[Described]:
        """The node properties, and then those of the edges."""
        config, snapshot, rows = self.config, self.call.snapshot, self.nodes.rows
        workers = self.call.workers.phase("describing", 0.95, 1.0)
        for name in _properties(config, snapshot):
            values = node_values(snapshot, name, "properties")
            if values.type in NOT_NUMBERS and not stray_word(values):
                yield (
                    name,
                    None,
                    profiles.other_profile(values.take(rows), self.groups, config.value_count),
                )
                continue
            block, dimensions = read_numbers(snapshot, name, "properties", rows)
            for dimension, numbers in zip(dimensions, block.T, strict=True):
                workers.checkpoint(0.0)
                is_longitude = name == config.longitude or profiles.is_named_longitude(
                    name, numbers
                )
                yield (
                    dimension,
                    None,
                    profiles.number_profile(numbers, self.groups, is_longitude=is_longitude),
                )
        if config.edge_properties:
            members = Membership(
                np.full(snapshot.node_count, self.groups.total - 1, np.int32), self.groups.total
            )
            members.of_row[rows] = self.groups.of_row
            names = listed(config.edge_properties)
            yield from edge_profiles(names, config, members, config.value_count, self.call)

    def per_cluster(self) -> Columns:
        """The columns that describe a whole cluster, of those that the call will read."""
        config, wanted = self.config, self.call.columns
        columns = {"size": to_arrow(self.sizes)}
        if (weights := self.nodes.data.space.weights) is not None:
            columns["weight"] = to_arrow(
                np.bincount(self.groups.of_row, weights, self.groups.total)
            )
        if wanted & {"exemplars", "exemplarTexts"}:
            rows, offsets = self._exemplars
            columns["exemplars"] = pa.ListArray.from_arrays(
                offsets, node_ids(self.nodes, rows, self.call)
            )
        if config.text_property is not None:
            columns |= self._texts(config.text_property)
        if config.via and wanted & {"strength", "shared", "sharedCounts"}:
            columns |= self._shared()
        elif "strength" in (config.yield_ or ()):
            columns["strength"] = self._strength(self._density_strength())
        return columns

    @cached_property
    def _core_distance(self) -> Floats:
        if self.found.core_distance is not None:
            return self.found.core_distance
        workers = self.call.workers.phase("core distances", 0.05, 1.0)
        return self.nodes.data.core_distances(self.config.min_samples, workers, self.call.cache)

    @cached_property
    def _exemplars(self) -> tuple[Longs, Longs]:
        groups, count = self.groups, self.config.exemplar_count
        core = self._core_distance if count else np.zeros(len(groups.of_row))
        key = np.where(groups.of_row == len(self.found.names), -core, core)
        return first_rows(groups.of_row, groups.total, key, count)

    def _texts(self, name: str) -> Columns:
        texts = node_values(self.call.snapshot, name, "textProperty").take(self.nodes.rows)
        words = profiles.keywords_of(texts, name, self.groups, self.config.value_count)
        rows, offsets = self._exemplars
        return {
            "keywords": words,
            "exemplarTexts": pa.ListArray.from_arrays(offsets, texts.take(rows)),
        }

    def _density_strength(self) -> Floats:
        core = self._core_distance
        _, own = mean_and_median(self.groups.of_row, self.groups.total, core)
        _, (usual,) = mean_and_median(np.zeros(len(core), np.int32), 1, core)
        with np.errstate(invalid="ignore"):
            share = np.where(own == usual, 0.5, usual / (usual + own))
        return share * self.sizes

    def _strength(self, strength: Floats) -> pa.Array:
        return to_arrow(
            np.where(np.arange(len(strength)) < len(self.found.names), strength, np.nan)
        )

    def _shared(self) -> Columns:
        graph = self.nodes.data.graph
        assert graph
        size, groups = len(self.nodes.rows), self.groups
        row, via = np.minimum(graph.source, graph.target), np.maximum(graph.source, graph.target)
        crossing = (row < size) & (via >= size)
        edges = row[crossing], via[crossing] - size
        ranked, strength = shared_nodes(
            groups.of_row, groups.total, *edges, self.config.value_count
        )
        ids = self.call.snapshot.node_ids.take(self.nodes.via[ranked.value])
        return {
            "strength": self._strength(strength),
            "shared": pa.ListArray.from_arrays(ranked.offsets, ids),
            "sharedCounts": profiles.counts_of(ranked),
        }


def _properties(config: ClusterSummaryConfig, snapshot: Snapshot) -> list[str]:
    types = snapshot.node_types
    scalars = [
        name for name in config.coordinates if not pa.types.is_list(types.get(name, pa.null()))
    ]
    return list(dict.fromkeys(listed(config.properties))) or scalars


def _compute(config: ClusterSummaryConfig, call: Call) -> Result:
    if config.model is None:
        nodes = node_space_of(config, call)
        found = labels_of(config, nodes, call)
    else:
        nodes, found, call = saved_clustering(config.model, call)
    summary = _Summary(config, nodes, found, call)
    described = list(summary.per_property()) or [(None, None, {})]
    names, labels, profiled = zip(*described, strict=True)
    # A row for each group that has nodes, and each property.
    group = np.flatnonzero(summary.sizes[:-1]).repeat(len(names))
    place = np.arange(len(group)) % len(names)
    columns = {name: values.take(group) for name, values in summary.per_cluster().items()}
    columns["cluster"] = to_arrow(found.name_of(group))
    columns["property"] = pa.array(names, pa.string()).take(place)
    if config.edge_properties:
        columns["edgeLabel"] = pa.array(labels, pa.string()).take(place)
    total = summary.groups.total
    for column in CLUSTER_SUMMARY.columns:
        is_promised = column.name in (config.yield_ or ("mean", "median"))
        if column.name not in columns and (
            is_promised or any(column.name in each for each in profiled)
        ):
            parts = [each.get(column.name, pa.nulls(total, column.type)) for each in profiled]
            columns[column.name] = pa.concat_arrays(parts).take(place * total + group)
    return Result(
        pa.table(columns), found.stats(nodes), found.notices + _label_notices(config, labels)
    )


def _label_notices(config: ClusterSummaryConfig, labels: Sequence[str | None]) -> list[Notice]:
    """Without their labels, the rows of one event's edges look like repeats."""
    count = len(set(labels) - {None})
    if count < 2 or not config.yield_ or "edgeLabel" in config.yield_:
        return []
    message = (
        f"Each cluster has a row for each of {count:,} edge labels, so a total over the rows may "
        "count an event several times. Yield edgeLabel to tell them apart."
    )
    return [Notice(code="rowsByEdgeLabel", message=message)]


def _memory(config: ClusterSummaryConfig, snapshot: Snapshot) -> int:
    if config.model is None:
        size, clustering = shape_of(config, snapshot).size, clustering_bytes(config, snapshot)
    else:
        size, clustering = snapshot.node_count, saved_clustering_bytes(config.model, snapshot)
    names = _properties(config, snapshot)
    others = [name for name in names if snapshot.node_types.get(name) in NOT_NUMBERS]
    widths = [width_of(snapshot, name) for name in names if name not in others]
    needed = size * (8 * max(widths, default=0) + 20 * sum(widths))
    needed += sum(64 * size + 3 * snapshot.stored_node_property(name).nbytes for name in others)
    if config.via or config.edge_properties:
        needed += (240 if config.edge_properties else 64) * snapshot.edge_count
    if config.text_property is not None:
        needed += 16 * node_values(snapshot, config.text_property, "textProperty").nbytes
    return clustering + needed


def _complete(config: ClusterSummaryConfig, snapshot: Snapshot) -> ClusterSummaryConfig:
    return config if config.model is None else with_saved_distance(config, config.model, snapshot)


_TEXTS, _COUNTS = pa.list_(pa.string()), pa.list_(pa.int64())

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
            _TEXTS,
            "The ids of its densest nodes, by core distance; for noise, the most isolated.",
        ),
        Column(
            "strength",
            pa.float64(),
            "With `via`, or on request: greater for a larger and tighter cluster.",
        ),
        Column("weight", pa.float64(), "With `nodeWeight`: the total of its nodes."),
        Column("commonest", _TEXTS, "For text and booleans: the commonest values."),
        Column("commonestCounts", _COUNTS, "How many have each of those."),
        Column("earliest", TIMESTAMP, "For timestamps: the first."),
        Column("latest", TIMESTAMP, "For timestamps: the last."),
        Column(
            "edgeLabel", pa.string(), "With `edgeProperties`: the label of the edges described."
        ),
        Column("sum", pa.float64(), "For numbers on edges: their total."),
        Column("shared", _TEXTS, "With `via`: the via nodes that most tie its nodes together."),
        Column("sharedCounts", _COUNTS, "How many of its nodes have an edge to each of those."),
        Column("keywords", _TEXTS, "With `textProperty`: the words that set its texts apart."),
        Column("exemplarTexts", _TEXTS, "With `textProperty`: the text of each exemplar."),
    ),
    stats=ClusterStats,
    compute=_compute,
    memory=_memory,
    complete=_complete,
)
