"""Which runs can fit many small groups at once, and each group's stats from such a fit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.arrays import Rows
from densigraph.app.spaces.config import DistanceConfig
from densigraph.graph_store.snapshot import Snapshot

StatsByGroup = dict[str, list[Any]]
"""For each statistic, by its key in the API, each group's value."""


class Batching(NamedTuple):
    """How a procedure that labels each node takes batches."""

    applies: Callable[[Any], bool]
    """Whether the config leaves nothing to be chosen for each group."""
    columns: frozenset[str]
    """Those that `stats` reads."""
    stats: Callable[[pa.Table, Rows, int], StatsByGroup]
    """From a batch's rows, the group of each and the count of groups: what differs by group."""


def is_plain_distance(config: DistanceConfig, snapshot: Snapshot) -> bool:
    """Whether nothing but a transform has to be fitted to each group."""
    kinds = [snapshot.node_types.get(name) for name in config.coordinates]
    has_categories = pa.string() in kinds or pa.bool_() in kinds
    return not (config.embed or config.time or config.missing != "skip" or has_categories)


def _counts(group: Rows, count: int, marked: pa.ChunkedArray) -> list[int]:
    counts: list[int] = np.bincount(group[np.asarray(marked)], minlength=count).tolist()
    return counts


def _has_size_and_no_borders(config: Any) -> bool:
    """A fit that has just one cluster gets another border, which a batch would hide."""
    return config.min_cluster_size != "auto" and not config.border_ratio


def _hdbscan_stats(table: pa.Table, group: Rows, count: int) -> StatsByGroup:
    sizes = np.bincount(group, minlength=count)
    sums = np.bincount(group, np.asarray(table["outlierScore"]), count)
    return {
        "noiseCount": _counts(group, count, table["isNoise"]),
        "avgOutlierScore": pa.array(sums / sizes.clip(1), mask=sizes == 0).to_pylist(),
    }


def _has_eps(config: Any) -> bool:
    return config.eps is not None


def _dbscan_stats(table: pa.Table, group: Rows, count: int) -> StatsByGroup:
    return {
        f"{kind}Count": _counts(group, count, pc.equal(table["pointType"], kind))
        for kind in ("noise", "core", "border")
    }


HDBSCAN_BATCHES = Batching(
    _has_size_and_no_borders, frozenset({"isNoise", "outlierScore"}), _hdbscan_stats
)
DBSCAN_BATCHES = Batching(_has_eps, frozenset({"pointType"}), _dbscan_stats)
