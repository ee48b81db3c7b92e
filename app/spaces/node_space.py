"""A snapshot's nodes as data to cluster, and the way back from its rows to the snapshot's."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace

import numpy as np

from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.groups import Batch
from densigraph.algorithms.models.dataset import Dataset
from densigraph.algorithms.models.embedded import graph_dataset, points_dataset
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.context import Context
from densigraph.app.spaces.excerpt import batch_groups
from densigraph.app.spaces.paths import read_graph
from densigraph.app.spaces.points import Points, read_points, skipped_notices
from densigraph.app.spaces.subgraph import subgraph_state
from densigraph.app.spaces.weights import node_weights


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
    via: Rows = field(default_factory=lambda: np.empty(0, np.int32))
    """The snapshot's row for each via node of the graph."""
    hubs: Rows = field(default_factory=lambda: np.empty(0, np.int32))
    """The nodes of the graph whose edges were left out for `maxDegree`."""

    @property
    def nbytes(self) -> int:
        return self.data.nbytes + self.rows.nbytes + self.skipped.nbytes + self.via.nbytes


def node_space_of(config: DistanceConfig, context: Context) -> NodeSpace:
    """The space that the config describes, from the cache where nothing it reads has changed."""
    assert config.partition_by is None, "with_groups runs each group without it"
    key = subgraph_state(config, context.snapshot), config.distance_key
    return context.cache.get(key, lambda: _read(key, config, context))


def reading_share(config: DistanceConfig) -> float:
    """The share of a run's progress at which its space is ready."""
    return 0.7 if config.embedding else 0.05


def _read(key: Hashable, config: DistanceConfig, context: Context) -> NodeSpace:
    snapshot, workers = context.snapshot, context.workers.phase("reading", 0, reading_share(config))
    if not config.coordinates:
        graph, rows, hubs, notices = read_graph(config, snapshot, workers)
        data = graph_dataset(graph, config.embedding, workers)
        rows, via = rows[: data.size], rows[data.size :]
        if (group := batch_groups(snapshot, rows)) is not None:
            data = Batch.of_grouped_graph(data, group)
        return NodeSpace(replace(data, key=key), rows, rows[:0], notices, None, via, hubs)
    metric = config.point_metric
    points = read_points(config, snapshot, metric)
    weights = node_weights(config, snapshot, points.rows)
    coordinates = points.encoding.coordinates(points.values)
    if (group := batch_groups(snapshot, points.rows)) is not None:
        data = Batch.of_grouped_points(coordinates, weights, group)
    else:
        data = points_dataset(coordinates, weights, config.embedding, workers)
    notices = skipped_notices(snapshot, points.skipped, metric) + _time_notices(config)
    return NodeSpace(replace(data, key=key), points.rows, points.skipped, notices, points)


def _time_notices(config: DistanceConfig) -> list[Notice]:
    """Beside other coordinates, the worth of a second decides the clusters."""
    if config.time is None or config.time_scale or len(config.coordinates) == 1:
        return []
    unit = "metre" if config.latitude else "unit of the other coordinates"
    message = (
        f"A second counts as one {unit}. For timeScale, divide the distance that you call near by "
        "the seconds that you call near."
    )
    return [Notice(code="timeScaleAssumed", message=message)]
