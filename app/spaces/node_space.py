"""A snapshot's nodes as data to cluster, and the way back from its rows to the snapshot's."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.models.dataset import Dataset
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.context import Context
from densigraph.app.spaces.paths import read_graph
from densigraph.app.spaces.points import Points, read_points, skipped_notices
from densigraph.app.spaces.subgraph import subgraph_state


@dataclass(frozen=True)
class NodeSpace:
    """The nodes of a run, in id order, so that nothing depends on the order of insertion."""

    data: Dataset
    rows: Rows
    """The snapshot's row for each row of the data."""
    skipped: Rows
    notices: list[Notice]
    points: Points | None
    """None under a graph distance."""

    @property
    def nbytes(self) -> int:
        return self.data.nbytes + self.rows.nbytes + self.skipped.nbytes


def node_space_of(config: DistanceConfig, context: Context) -> NodeSpace:
    """The space that the config describes, from the cache where nothing it reads has changed."""
    key = subgraph_state(config, context.snapshot), config.distance_key
    return context.cache.get(key, lambda: _read(key, config, context), lambda made: made.nbytes)


def _read(key: Hashable, config: DistanceConfig, context: Context) -> NodeSpace:
    snapshot, workers = context.snapshot, context.workers.phase("reading", 0.0, 0.05)
    if not config.coordinates:
        graph, rows, notices = read_graph(config, snapshot, workers)
        data = replace(Dataset.of_graph(graph, workers), key=key)
        return NodeSpace(data, rows, np.empty(0, np.int32), notices, None)
    metric = config.point_metric
    points = read_points(config, snapshot, metric)
    data = replace(Dataset.of_points(*points.encoding.coordinates(points.values)), key=key)
    notices = skipped_notices(snapshot, points.skipped, metric)
    return NodeSpace(data, points.rows, points.skipped, notices, points)
