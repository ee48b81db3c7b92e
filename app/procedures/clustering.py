"""The clustering that a procedure examines: one given by its config, or one already stored."""

from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from densigraph.algorithms.arrays import NOISE, Floats, Longs, Mask, Rows
from densigraph.app.pipeline.record import Call
from densigraph.app.procedures.dbscan import (
    DensityConfig,
    density_bytes,
    density_notices,
    fit_density,
)
from densigraph.app.procedures.hdbscan import (
    HdbscanConfig,
    HierarchyConfig,
    fit_hierarchy,
    hierarchy_bytes,
    hierarchy_notices,
)
from densigraph.app.procedures.per_node import ClusterStats, final_labels
from densigraph.app.schema.errors import NoUsableNodes
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.names import as_integers, node_values, some_nodes
from densigraph.app.spaces.node_space import NodeSpace
from densigraph.graph_store.snapshot import Snapshot

_OWN_KEYS = {
    name: [key for key in config.model_fields if key not in DistanceConfig.model_fields]
    for name, config in (("hdbscan", HierarchyConfig), ("dbscan", DensityConfig))
}


class ClusteringConfig(DensityConfig, HdbscanConfig):
    """The config of `hdbscan` or of `dbscan`."""

    algorithm: Literal["hdbscan", "dbscan"] | None = None
    """Unset: `dbscan` if `eps` or `minPts` is given, else `hdbscan`."""

    @property
    def uses_dbscan(self) -> bool:
        return self.algorithm == "dbscan" or bool(self.eps or self.min_pts)

    @model_validator(mode="after")
    def _one_algorithm(self) -> Self:
        algorithm = self.algorithm or ("dbscan" if self.uses_dbscan else "hdbscan")
        other = "hdbscan" if algorithm == "dbscan" else "dbscan"
        if keys := self.given(*_OWN_KEYS[other]):
            raise ValueError(
                f"{keys[0]} is for {other}, and the rest of the config is {algorithm}'s"
            )
        return self


class LabelsConfig(ClusteringConfig):
    cluster_property: str | None = None
    """Examine the labels stored in this integer property instead. A negative one is noise."""

    keys_for_stored: ClassVar[tuple[str, ...]] = ()
    """The algorithms' keys that have a use beside `clusterProperty`."""

    @model_validator(mode="after")
    def _stored_or_computed(self) -> Self:
        keys = self.given("algorithm", "assign_noise", *_OWN_KEYS["hdbscan"], *_OWN_KEYS["dbscan"])
        keys = [key for key in keys if key not in self.keys_for_stored]
        if self.cluster_property is not None and keys:
            raise ValueError(f"clusterProperty reads stored labels, so {keys[0]} would do nothing")
        return self


class Labels(NamedTuple):
    """A clustering of a space's rows."""

    labels: Rows
    """Each row's place in `names`; -1 for noise, and for a row that is not `known`."""
    names: Longs
    """The clusters' numbers as users know them, rising."""
    known: Mask
    """False for a node with no stored label."""
    noise_count: int
    """The rows that were noise before `assignNoise`."""
    notices: list[Notice]
    core_distance: Floats | None = None
    """Where the clustering found them on its way."""

    def name_of(self, labels: Longs) -> Longs:
        return np.append(self.names, NOISE)[labels]

    def stats(self, nodes: NodeSpace) -> ClusterStats:
        count = int(np.count_nonzero(self.known))
        return ClusterStats(
            node_count=count,
            skipped_count=len(nodes.skipped) + len(self.known) - count,
            exact=nodes.data.embedded is None,
            cluster_count=len(self.names),
            noise_count=self.noise_count,
        )


def labels_of(config: LabelsConfig, nodes: NodeSpace, call: Call) -> Labels:
    if config.cluster_property is not None:
        return _stored(config.cluster_property, nodes, call.snapshot)
    core = None
    if config.uses_dbscan:
        density = fit_density(config, nodes, call)
        labels, notices = density.labels, density_notices(config, nodes, density, call)
    else:
        hierarchy = fit_hierarchy(config, nodes, call)
        labels, notices = hierarchy.labels, hierarchy_notices(config, nodes, hierarchy)
        core = hierarchy.forest.core_distance
    return Labels(
        labels=final_labels(nodes, labels, config.assign_noise, call),
        names=np.arange(labels.max(initial=NOISE) + 1),
        known=np.ones(len(labels), np.bool_),
        noise_count=int(np.count_nonzero(labels < 0)),
        notices=nodes.notices + notices,
        core_distance=core,
    )


def clustering_bytes(config: ClusteringConfig, snapshot: Snapshot) -> int:
    return (density_bytes if config.uses_dbscan else hierarchy_bytes)(config, snapshot)


def _stored(name: str, nodes: NodeSpace, snapshot: Snapshot) -> Labels:
    values = node_values(snapshot, name, "clusterProperty").take(nodes.rows)
    values = as_integers(values, name, "clusterProperty")
    known, numbers = np.asarray(values.is_valid()), np.asarray(values.fill_null(NOISE))
    if len(known) and not known.any():
        raise NoUsableNodes(f"None of the chosen nodes has {name!r}.", field="clusterProperty")
    labels = np.full(len(numbers), NOISE, np.int32)
    names, labels[numbers >= 0] = np.unique(numbers[numbers >= 0], return_inverse=True)
    notices = list(nodes.notices)
    if len(missing := nodes.rows[~known]):
        message = f"Skipped {len(missing):,} with no {name!r}: {some_nodes(snapshot, missing)}."
        notices.append(Notice(code="skippedNodes", message=message))
    return Labels(labels, names, known, int(np.count_nonzero(known & (labels < 0))), notices)
