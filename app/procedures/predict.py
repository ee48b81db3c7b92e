"""The `predict` procedure."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from densigraph.algorithms.arrays import NOISE, Floats, Mask, Rows
from densigraph.algorithms.hierarchy.prediction import LISTED_AT_ONCE, find_anchors, predicted_exits
from densigraph.algorithms.hierarchy.scores import glosh, outlier_scores, probabilities
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.space import Nearest
from densigraph.algorithms.transform import apply
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.clustering import ClusteringConfig, clustering_bytes
from densigraph.app.procedures.dbscan import fit_density
from densigraph.app.procedures.hdbscan import IS_NOISE, OUTLIER_SCORE, fit_hierarchy
from densigraph.app.procedures.per_node import table_of
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice, Stats
from densigraph.app.spaces.measured import Measured, measure
from densigraph.app.spaces.memory import shape_of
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


class _Fitted(NamedTuple):
    """The nodes that new points are placed among."""

    measured: Measured
    points: Points
    space: PointSpace


class _Prediction(NamedTuple):
    labels: Rows
    core_distance: Floats
    probability: Floats
    glosh: Floats
    fitted_labels: Rows
    notices: list[Notice]


def _compute(config: PredictConfig, call: Call) -> Result:
    measured = measure(config, call)
    assert measured.points and isinstance(measured.space, PointSpace)
    if not len(measured.rows):
        raise Refusal("There are no nodes to place the points among.")
    fitted = _Fitted(measured, measured.points, measured.space)
    points = _new_points(config, fitted.points)
    found = (_by_density if config.uses_dbscan else _by_hierarchy)(config, fitted, points, call)
    labels, noise = found.labels.copy(), found.labels < 0
    if config.assign_noise:
        nearest = _nearest(config, fitted, found.fitted_labels >= 0, points[noise], call)
        labels[noise] = np.append(found.fitted_labels, NOISE)[nearest.row]
    makers = {
        "index": lambda: np.arange(len(points)),
        "cluster": lambda: labels,
        "outlierScore": lambda: outlier_scores(found.labels, found.core_distance),
        "probability": lambda: found.probability,
        "glosh": lambda: found.glosh,
        "isNoise": lambda: noise,
    }
    stats = PredictStats(
        point_count=len(points),
        noise_count=int(noise.sum()),
        cluster_count=int(found.fitted_labels.max()) + 1,
    )
    return Result(table_of(makers, call), stats, measured.notices + found.notices)


def _new_points(config: PredictConfig, fitted: Points) -> Floats:
    width = len(fitted.dimensions)
    lengths = np.fromiter(map(len, config.points), np.int64)
    if len(odd := np.flatnonzero(lengths != width)):
        message = f"points[{odd[0]}] has {lengths[odd[0]]} coordinates, and the nodes have {width}."
        raise Refusal(message, field="points")
    points = apply(np.array(config.points, np.float64).reshape(-1, width), fitted.steps)
    check_range(points, fitted.dimensions, config.point_metric, lambda at: f"points[{at}]")
    if config.metric == "cosine" and len(zero := np.flatnonzero(~points.any(axis=1))):
        raise Refusal(f"points[{zero[0]}] is all zeros, so it has no direction.", field="points")
    return points


def _by_hierarchy(
    config: PredictConfig, fitted: _Fitted, points: Floats, call: Call
) -> _Prediction:
    forest, tree, holder, clusters = fit_hierarchy(config, fitted.measured, call)
    workers = call.workers.phase("predicting", 0.95, 1.0)
    anchors = find_anchors(fitted.space, forest.core_distance, config.min_samples, points, workers)
    exits = predicted_exits(tree, forest, anchors)
    number = np.full(len(holder), NOISE, np.int32)
    number[clusters.groups] = np.arange(len(clusters.groups))
    labels = number[holder[exits.home]]
    # A chosen root has no edge of its own, so it ends where its farthest node does.
    span = max(forest.weight.max(initial=0.0), config.cluster_selection_epsilon)
    labels[exits.distance > span] = NOISE
    probability = np.where(labels < 0, 0.0, probabilities(tree, holder, exits))
    return _Prediction(
        labels, anchors.core_distance, probability, glosh(tree, exits), clusters.labels, []
    )


def _by_density(config: PredictConfig, fitted: _Fitted, points: Floats, call: Call) -> _Prediction:
    fit = call.cache.get(
        (fitted.measured.key, "dbscan", config.eps, config.min_pts),
        lambda: fit_density(config, fitted.measured, call),
        lambda fit: sum(column.nbytes for column in fit.clusters),
    )
    row, distance = _nearest(config, fitted, fit.clusters.is_core, points, call)
    labels = np.where(distance <= (fit.eps or 0.0), fit.clusters.labels[row], NOISE)
    core = np.empty(len(points))
    workers, chunk = call.workers.phase("predicting", 0.95, 1.0), LISTED_AT_ONCE // fit.min_pts
    for start in range(0, len(points), chunk):
        near = fitted.space.neighbours(points[start : start + chunk], fit.min_pts, workers)[1]
        # The point counts towards minPts, unless it is a fitted node and so listed already.
        others = near[:, -2] if fit.min_pts > 1 else 0.0
        core[start : start + chunk] = np.where(near[:, 0] == 0, near[:, -1], others)
    none = np.full(len(points), np.nan)
    return _Prediction(labels, core, none, none, fit.clusters.labels, fit.notices)


def _nearest(
    config: PredictConfig, fitted: _Fitted, among: Mask, points: Floats, call: Call
) -> Nearest:
    """Each point's nearest fitted row of `among`."""
    space = call.cache.get(
        (fitted.measured.key, np.packbits(among).tobytes()),
        lambda: PointSpace(fitted.points.values[among], config.point_metric),
        lambda space: space.nbytes + len(among),
    )
    place, distance = space.neighbours(points, 1, call.workers.phase("predicting", 0.95, 1.0))
    rows = np.append(np.flatnonzero(among), -1).astype(np.int32)
    return Nearest(rows[place[:, 0]], distance[:, 0])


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
