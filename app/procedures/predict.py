"""The `predict` procedure."""

from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from densigraph.algorithms.arrays import NOISE, Floats
from densigraph.algorithms.hierarchy.prediction import LISTED_AT_ONCE
from densigraph.algorithms.models.dbscan import DbscanModel
from densigraph.algorithms.models.hdbscan import HdbscanModel
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.clustering import ClusteringConfig, clustering_bytes
from densigraph.app.procedures.dbscan import density_notices, fit_density
from densigraph.app.procedures.hdbscan import IS_NOISE, OUTLIER_SCORE, fit_hierarchy
from densigraph.app.procedures.per_node import table_of
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice, Stats
from densigraph.app.spaces.memory import shape_of
from densigraph.app.spaces.node_space import NodeSpace, node_space_of
from densigraph.app.spaces.points import Points, check_range
from densigraph.graph_store.snapshot import Snapshot


class PredictConfig(ClusteringConfig):
    points: list[list[float]] = Field(max_length=1_000_000)
    """The new points, before any `transform`: each a list of its coordinates in the order of
    `nodeProperty`, or `[latitude, longitude]`."""

    @model_validator(mode="after")
    def _has_coordinates(self) -> Self:
        if not self.coordinates:
            raise ValueError(
                "A new point has no edges: give nodeProperty, or latitude and longitude"
            )
        return self


class PredictStats(Stats):
    point_count: int
    """The new points."""
    noise_count: int
    """Those found to be in no cluster, whether or not `assignNoise` then gave them one."""
    cluster_count: int
    """The clusters of the fitted nodes."""


def _compute(config: PredictConfig, call: Call) -> Result:
    nodes = node_space_of(config, call)
    assert nodes.points
    if not len(nodes.rows):
        raise Refusal("There are no nodes to place the points among.")
    points = _new_points(config, nodes.points)
    model, notices = _fitted(config, nodes, call)
    workers = call.workers.phase("predicting", 0.95, 1.0)
    found = model.predict(points, workers, call.cache)
    labels, noise = found.labels.copy(), found.labels < 0
    if config.assign_noise:
        nearest = nodes.data.nearest_among(
            model.labels >= 0, found.places[noise], workers, call.cache
        )
        labels[noise] = np.append(model.labels, NOISE)[nearest.row]
    makers = {
        "index": lambda: np.arange(len(points)),
        "cluster": lambda: labels,
        "outlierScore": lambda: found.outlier_score,
        "probability": lambda: found.probability,
        "glosh": lambda: found.glosh,
        "isNoise": lambda: noise,
    }
    stats = PredictStats(
        point_count=len(points),
        noise_count=int(noise.sum()),
        cluster_count=len(model.clusters.sizes),
    )
    return Result(table_of(makers, call), stats, nodes.notices + notices)


def _fitted(
    config: PredictConfig, nodes: NodeSpace, call: Call
) -> tuple[DbscanModel | HdbscanModel, list[Notice]]:
    if not config.uses_dbscan:
        return fit_hierarchy(config, nodes, call), []
    model = call.cache.get(
        (nodes.data.key, "dbscan", config.eps, config.min_pts),
        lambda: fit_density(config, nodes, call),
        lambda model: model.data.nbytes + sum(column.nbytes for column in model.clusters),
    )
    return model, density_notices(config, nodes, model, call)


def _new_points(config: PredictConfig, fitted: Points) -> Floats:
    width = len(fitted.dimensions)
    lengths = np.fromiter(map(len, config.points), np.int64)
    if len(odd := np.flatnonzero(lengths != width)):
        message = f"points[{odd[0]}] has {lengths[odd[0]]} coordinates, and the nodes have {width}."
        raise Refusal(message, field="points")
    encoding = fitted.encoding
    if encoding.columns_of("category", "time").any():
        raise Refusal("points holds plain numbers, and the distance reads text or a time.")
    points = encoding.rescaled(np.array(config.points, np.float64).reshape(-1, width))
    check_range(points, fitted.dimensions, config.point_metric, lambda at: f"points[{at}]")
    if config.metric == "cosine" and len(zero := np.flatnonzero(~points.any(axis=1))):
        raise Refusal(f"points[{zero[0]}] is all zeros, so it has no direction.", field="points")
    return points


def _memory(config: PredictConfig, snapshot: Snapshot) -> int:
    size, dimensions = shape_of(config, snapshot)
    lists = 48 * min(
        len(config.points) * 8 * max(config.min_samples, config.min_pts or 0), LISTED_AT_ONCE
    )
    subset = 32 * size * dimensions if config.uses_dbscan or config.assign_noise else 0
    new = len(config.points) * (40 * dimensions + 150)
    return clustering_bytes(config, snapshot) + lists + subset + new


PREDICT = Procedure(
    name="predict",
    summary="Label and score new points against a clustering, without changing it.",
    config=PredictConfig,
    columns=(
        Column("index", pa.int64(), "The point's place in `points`, from 0."),
        Column("cluster", pa.int64(), "The cluster that it falls in; -1 for noise."),
        OUTLIER_SCORE,
        Column("probability", pa.float64(), "As for `hdbscan`; null under `dbscan`."),
        Column("glosh", pa.float64(), "As for `hdbscan`; null under `dbscan`.", default=False),
        IS_NOISE,
    ),
    stats=PredictStats,
    compute=_compute,
    memory=_memory,
)
