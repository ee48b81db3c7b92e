"""The `outline` procedure."""

from typing import Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.points.metrics import EARTH_RADIUS_M
from densigraph.app.models.config import saved_model
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.clustering import Labels, LabelsConfig, clustering_bytes, labels_of
from densigraph.app.procedures.per_node import ClusterStats, table_of
from densigraph.app.procedures.saved_clustering import (
    saved_clustering,
    saved_clustering_bytes,
    with_saved_distance,
)
from densigraph.app.schema.errors import Refusal
from densigraph.app.spaces.config import listed
from densigraph.app.spaces.memory import shape_of
from densigraph.app.spaces.node_space import NodeSpace, node_space_of
from densigraph.app.spaces.points import read_numbers
from densigraph.graph_store.snapshot import Snapshot

_NO_PLANE = "An outline needs latitude and longitude, or two in nodeProperty"
_BYTES_A_NODE = 1000
"""At worst, each is in the triangulation from which a concave hull is carved."""


class OutlineConfig(LabelsConfig):
    model: str | None = None
    """Outline the clusters of this saved model, by the coordinates of its fit."""
    hull: Literal["concave", "convex"] = "concave"
    """A concave hull follows the bends of a cluster. A convex one is its simplest shape."""
    hull_ratio: float = Field(0.3, ge=0, le=1)
    """How loosely a concave hull fits: from 0, the tightest, to 1, the convex hull."""
    margin: float = Field(0, ge=0, le=1e100)
    """The room to leave around the points, in their units: metres, for places."""

    @model_validator(mode="after")
    def _has_a_plane(self) -> Self:
        if self.model is None and not self.latitude and not self.node_property:
            raise ValueError(_NO_PLANE)
        if self.hull == "convex" and self.given("hull_ratio"):
            raise ValueError("hullRatio is for a concave hull")
        return self


def _axes(config: OutlineConfig) -> tuple[str, ...]:
    """The properties to draw by: longitude and latitude, or else x and y."""
    if config.latitude and config.longitude:
        return config.longitude, config.latitude
    return listed(config.node_property)


def _compute(config: OutlineConfig, call: Call) -> Result:
    if config.model is None:
        nodes = node_space_of(config, call)
        points = _points(config, nodes, call)
        found = labels_of(config, nodes, call)
    else:
        nodes, found, call = saved_clustering(config.model, call)
        points = _points(config, nodes, call)
    sizes = np.bincount(found.labels[found.labels >= 0], minlength=len(found.names))
    makers = {
        "cluster": lambda: found.names,
        "size": lambda: sizes,
        "geometry": lambda: _outlines(config, points, found, call),
    }
    return Result(table_of(makers, call), found.stats(nodes), found.notices)


def _points(config: OutlineConfig, nodes: NodeSpace, call: Call) -> Floats:
    """The two coordinates as they are stored, with NaN for a gap that the run filled."""
    columns = (
        read_numbers(call.snapshot, name, "nodeProperty", nodes.rows) for name in _axes(config)
    )
    points = np.hstack([values for values, _ in columns])
    if (width := points.shape[1]) != 2 and len(nodes.rows):
        raise Refusal(
            f"An outline needs two coordinates, and nodeProperty has {width}. Write the clusters "
            "first, then give their clusterProperty and the two coordinates to draw them by.",
            field="nodeProperty",
        )
    return points


def _outlines(config: OutlineConfig, points: Floats, found: Labels, call: Call) -> pa.Array:
    import shapely  # which takes a while, and no other procedure needs

    from densigraph.algorithms.outlines import HullSettings, planar_outline, spherical_outline

    settings = HullSettings(1.0 if config.hull == "convex" else config.hull_ratio, config.margin)
    on_globe = settings._replace(margin=min(config.margin / EARTH_RADIUS_M, np.pi))

    def outline(members: Floats) -> str | None:
        if not len(members):
            return None
        if config.latitude:
            shape = spherical_outline(members[:, 1], members[:, 0], on_globe)
        else:
            shape = planar_outline(members, settings)
        return str(shapely.to_wkt(shape, rounding_precision=-1))

    labels = np.where(np.isfinite(points).all(axis=1), found.labels, -1)
    order = np.argsort(labels, kind="stable")
    starts = labels[order].searchsorted(np.arange(len(found.names)))
    _noise, *clusters = np.split(points[order], starts)
    return pa.array(call.workers.phase("outlining", 0.9, 1.0).map(outline, clusters), pa.string())


def _memory(config: OutlineConfig, snapshot: Snapshot) -> int:
    if config.model is None:
        return clustering_bytes(config, snapshot) + _BYTES_A_NODE * shape_of(config, snapshot).size
    size = len(saved_model(snapshot, config.model).arrays["nodeIds"])
    return saved_clustering_bytes(config.model, snapshot) + _BYTES_A_NODE * size


def _complete(config: OutlineConfig, snapshot: Snapshot) -> OutlineConfig:
    if config.model is None:
        return config
    config = with_saved_distance(config, config.model, snapshot)
    if not _axes(config):
        raise Refusal(f"{_NO_PLANE}, and the model {config.model!r} has neither.", field="model")
    return config


OUTLINE = Procedure(
    name="outline",
    summary="Draw a polygon around each cluster, for a map.",
    config=OutlineConfig,
    columns=(
        Column("cluster", pa.int64(), "The cluster. Noise has no row."),
        Column("size", pa.int64(), "Its nodes."),
        Column(
            "geometry",
            pa.string(),
            "A polygon that holds its nodes, in WKT. For places it is in longitude and latitude, "
            "and in several parts where the antimeridian cuts it.",
        ),
    ),
    stats=ClusterStats,
    compute=_compute,
    memory=_memory,
    complete=_complete,
)
