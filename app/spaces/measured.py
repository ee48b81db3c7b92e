"""A snapshot's nodes as a space, and the way back from its rows to the snapshot's."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.space import Forest, Space
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import DistanceConfig, listed
from densigraph.app.spaces.context import Context
from densigraph.app.spaces.paths import read_graph
from densigraph.app.spaces.points import Points, read_points, skipped_notices


@dataclass(frozen=True)
class Measured:
    """A space whose rows are in id order, so that nothing depends on the order of insertion."""

    key: Hashable
    """Equal only for equal spaces."""
    space: Space
    rows: Rows
    """The snapshot's row for each row of the space."""
    skipped: Rows
    notices: list[Notice]
    points: Points | None
    """None under a graph distance."""

    @property
    def dimensions(self) -> int:
        """0 under a graph distance."""
        return len(self.points.dimensions) if self.points else 0

    @property
    def nbytes(self) -> int:
        return self.space.nbytes + self.rows.nbytes + self.skipped.nbytes


def measure(config: DistanceConfig, call: Context) -> Measured:
    """The space that the config describes, from the cache where nothing it reads has changed."""
    state = call.snapshot.fingerprint(config.coordinates, listed(config.weight))
    key = state, config.distance_key
    return call.cache.get(key, lambda: _measure(key, config, call), lambda made: made.nbytes)


def forest_of(measured: Measured, min_samples: int, call: Context) -> Forest:
    """The space's mutual-reachability forest, from the cache if it is there."""
    return call.cache.get(
        (measured.key, min_samples),
        lambda: measured.space.forest(min_samples, call.workers.phase("forest", 0.05, 0.9)),
        lambda forest: sum(column.nbytes for column in forest),
    )


def core_distances_of(measured: Measured, min_samples: int, call: Context, end: float) -> Floats:
    """The space's core distances, from the cache if they are there. Progress runs to `end`."""
    workers = call.workers.phase("core distances", 0.05, end)
    return call.cache.get(
        (measured.key, "cores", min_samples),
        lambda: measured.space.core_distances(min_samples, workers),
        lambda distances: distances.nbytes,
    )


def _measure(key: Hashable, config: DistanceConfig, call: Context) -> Measured:
    workers = call.workers.phase("reading", 0.0, 0.05)
    if not config.coordinates:
        space, rows, notices = read_graph(config, call.snapshot, workers)
        return Measured(key, space, rows, np.empty(0, np.int32), notices, None)
    metric = config.point_metric
    points = read_points(config, call.snapshot, metric)
    notices = skipped_notices(call.snapshot, points.skipped, metric)
    return Measured(
        key, PointSpace(points.values, metric), points.rows, points.skipped, notices, points
    )
