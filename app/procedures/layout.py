"""The `layout` procedure: where to draw each node."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import Field

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.embedding.settings import Embedding
from densigraph.algorithms.embedding.vectors import embed_vectors, embedding_bytes
from densigraph.algorithms.layout.components import framed, principal_components
from densigraph.algorithms.models.dataset import searchable
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.per_node import NODE_ID, NodeStats
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.schema.validation import unknown
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.memory import shape_of
from densigraph.app.spaces.node_space import NodeSpace, node_space_of
from densigraph.app.spaces.points import Points
from densigraph.app.spaces.subgraph import subgraph_of, subgraph_state
from densigraph.graph_store.snapshot import Snapshot

MOST_POINTS = 200_000
MOST_GRAPH_NODES = 25_000
_MOST_PROJECTED = 16
"""Longer vectors are drawn by `embed`, since two principal components keep too little of them."""
_FLATTEST = 5
"""Points that are more than this much wider than tall, or the reverse, are stretched to fit."""


class LayoutConfig(DistanceConfig):
    max_nodes: int | None = Field(None, ge=1, le=MOST_POINTS)
    """Past this many nodes, a sample is placed. Unset: 200,000 points or 25,000 of a graph."""
    max_edges: int = Field(50_000, ge=0, le=1_000_000)
    """Past this many edges, `links` holds a sample."""
    subspace: Annotated[list[str] | list[int], Field(min_length=1, max_length=10_000)] | None = None
    """Only these of the coordinates, as `subclu` names them."""


class LayoutStats(NodeStats):
    shown_count: int
    """The rows: fewer than `nodeCount` in a sample."""
    x_axis: str | None
    """What `x` is; null where its value means nothing."""
    y_axis: str | None
    """What `y` is; null where its value means nothing."""
    aspect: float | None
    """How long to draw a unit of `y`, in units of `x`; null to fill the frame."""
    kind: Literal["points", "places", "graph"]
    """What was laid out."""


class _Placed(NamedTuple):
    rows: Rows
    places: Floats
    stats: LayoutStats
    notices: list[Notice]
    more: Mapping[str, pa.Array]


def _compute(config: LayoutConfig, call: Call) -> Result:
    if config.coordinates:
        placed = _points(config, call)
    elif config.subspace:
        raise Refusal("subspace chooses among coordinates: give nodeProperty.", field="subspace")
    else:
        limits = config.max_nodes, config.max_edges
        placed = call.cache.get(
            ("layout", subgraph_state(config, call.snapshot), config.distance_key, *limits),
            lambda: _graph(config, call),
            lambda made: 32 * len(made.rows) + made.more["links"].nbytes,
        )
    x, y = placed.places.T
    columns = {"nodeId": call.snapshot.node_ids.take(placed.rows), "x": x, "y": y}
    return Result(pa.table(columns | dict(placed.more)), placed.stats, placed.notices)


def _points(config: LayoutConfig, call: Call) -> _Placed:
    nodes = node_space_of(config.model_copy(update={"embed": False}), call)
    assert nodes.points
    size, most = len(nodes.rows), config.max_nodes or MOST_POINTS
    kept = _sample(size, most)
    kept = kept[np.argsort(nodes.rows[kept])]  # in the snapshot's order, like the labels
    columns = _subspace(config, nodes.points)
    on_globe = config.point_metric == "haversine" and sorted(columns) == [0, 1]
    if len(kept) and (embedding := _embedding(config, len(columns))):
        plane = call.cache.get(
            ("layout", nodes.data.key, embedding, most),
            lambda: _embedded(nodes, kept, embedding, call),
            lambda made: made[0].nbytes,
        )
    else:
        values, names = _values(config, nodes.points, kept, columns)
        plane = _map(values, names) if on_globe else _flat(values, names, call)
    places, x_axis, y_axis, aspect = plane
    stats = LayoutStats(
        node_count=size,
        skipped_count=len(nodes.skipped),
        shown_count=len(kept),
        x_axis=x_axis,
        y_axis=y_axis,
        aspect=aspect,
        kind="places" if on_globe else "points",
    )
    notices = _sampled(size > most, f"a random {most:,} of the {size:,} nodes")
    more = {
        "isVia": pa.array(np.zeros(len(kept), np.bool_)),
        "links": _lists(np.zeros(len(kept) + 1, np.int32), kept[:0]),
    }
    return _Placed(nodes.rows[kept], places, stats, nodes.notices + notices, more)


_Plane = tuple[Floats, str | None, str | None, float | None]
"""The places, the axes' titles and the aspect."""


def _embedding(config: LayoutConfig, dimensions: int) -> Embedding | None:
    """The placement to draw points by, or None to draw them by their values."""
    if config.subspace or config.point_metric == "haversine" or dimensions <= 2:
        return None
    is_long = dimensions > _MOST_PROJECTED and not config.given("embed")
    embedding = config.embedding or (Embedding() if is_long else None)
    return embedding and embedding._replace(dimensions=2)


def _embedded(nodes: NodeSpace, kept: Rows, embedding: Embedding, call: Call) -> _Plane:
    assert nodes.points
    values = nodes.points.values
    is_whole = len(kept) == len(values)
    coordinates = nodes.points.encoding.coordinates(values if is_whole else values[kept])
    workers = call.workers.phase("placing", 0.05, 1.0)
    places = embed_vectors(*searchable(coordinates), embedding, workers).placement.places
    return framed(places[kept] if is_whole else places), None, None, None


def _values(
    config: LayoutConfig, points: Points, kept: Rows, columns: list[int]
) -> tuple[Floats, list[str]]:
    """Some rows and columns of the points, as they are measured, and the columns' titles."""
    values = points.values[kept[:, None], columns].astype(np.float64, copy=False)
    rescaled = f" ({', '.join(config.transforms)})" if config.transforms else ""
    is_projected = len(columns) > 2
    if (
        is_projected
        and not config.subspace
        and points.encoding.columns_of("category", "time").any()
    ):
        values = points.encoding.coordinates(values).values
    if is_projected and config.point_metric == "cosine":
        values /= np.linalg.norm(values, axis=1, keepdims=True).clip(1e-300)
    return values, [points.dimensions[column] + rescaled for column in columns]


def _flat(values: Floats, names: list[str], call: Call) -> _Plane:
    if len(names) == 1 or not len(values):
        spread = np.random.default_rng(0).random(len(values))
        return np.column_stack([values[:, 0], spread]), names[0], None, None
    if len(names) > 2:
        values, shares = principal_components(values, call.workers.phase("projecting", 0.1, 1.0))
        names = [
            f"{rank} principal component, {share:.0%} of the variance"
            for rank, share in zip(("first", "second"), shares, strict=True)
        ]
    short, long = sorted(np.ptp(values, axis=0))
    return values, names[0], names[1], 1.0 if long <= _FLATTEST * short else None


def _map(values: Floats, names: list[str]) -> _Plane:
    """Longitude by latitude. Places on both sides of the 180th meridian stay side by side."""
    if not len(values):
        return values, names[1], names[0], 1.0
    latitude, longitude = values.T
    if np.ptp(longitude % 360) < 180 < np.ptp(longitude):
        longitude = longitude % 360
    middle = np.clip((latitude.min() + latitude.max()) / 2, -85, 85)
    aspect = float(1 / np.cos(np.radians(middle)))
    return np.column_stack([longitude, latitude]), names[1], names[0], aspect


def _subspace(config: LayoutConfig, points: Points) -> list[int]:
    columns = {str(column): column for column in range(len(points.dimensions))}
    columns |= {name: column for column, name in enumerate(points.dimensions)}
    for name in map(str, config.subspace or ()):
        if name not in columns:
            raise Refusal(unknown("dimension", name, points.dimensions), field="subspace")
    chosen = (columns[str(name)] for name in config.subspace or ())
    shown = 2 if config.point_metric == "haversine" else len(points.dimensions)  # a map has no time
    return list(dict.fromkeys(chosen)) or list(range(shown))


def _graph(config: LayoutConfig, call: Call) -> _Placed:
    from densigraph.algorithms.layout import forces  # scipy loads with the first layout

    snapshot, workers = call.snapshot, call.workers.phase("laying out", 0.0, 1.0)
    subgraph = subgraph_of(config, snapshot, workers)
    rows, via = subgraph.rows, np.zeros(snapshot.node_count, np.bool_)
    via[rows[subgraph.size :]] = True
    links = forces.undirected(len(rows), subgraph.source, subgraph.target)
    size, most = len(rows), config.max_nodes or MOST_GRAPH_NODES
    if size > most:
        kept = forces.around_hub(links, most)
        rows, links = rows[kept], links[kept][:, kept]
    places = forces.force_layout(links, workers)

    start, end = links.nonzero()
    drawn = np.flatnonzero(start < end)
    edge_count = len(drawn)
    drawn = drawn[_sample(edge_count, config.max_edges)]
    offsets = np.searchsorted(start[drawn], np.arange(len(rows) + 1)).astype(np.int32)
    stats = LayoutStats(
        node_count=size,
        skipped_count=0,
        shown_count=len(rows),
        x_axis=None,
        y_axis=None,
        aspect=0.75,  # screens are wide, and a graph's shape means little
        kind="graph",
    )
    notices = [
        *_sampled(size > most, f"the {most:,} of {size:,} nodes nearest the best-connected one"),
        *_sampled(edge_count > len(drawn), f"a random {len(drawn):,} of {edge_count:,} edges"),
    ]
    more = {"isVia": pa.array(via[rows]), "links": _lists(offsets, end[drawn])}
    return _Placed(rows, places, stats, notices, more)


def _sample(size: int, most: int) -> Rows:
    """At most `most` of `range(size)`, ascending, and the same ones each time."""
    if size <= most:
        return np.arange(size, dtype=np.int32)
    return np.sort(np.random.default_rng(0).choice(size, most, replace=False)).astype(np.int32)


def _sampled(is_so: bool, what: str) -> list[Notice]:
    return [Notice(code="sampled", message=f"The picture shows {what}.")] if is_so else []


def _lists(offsets: Rows, values: Rows) -> pa.Array:
    return pa.ListArray.from_arrays(offsets, values.astype(np.int64))


def _memory(config: LayoutConfig, snapshot: Snapshot) -> int:
    if not config.coordinates:
        shown = min(snapshot.node_count, config.max_nodes or MOST_GRAPH_NODES)
        return (8 << 20) + 600 * shown + 40 * snapshot.node_count + 80 * snapshot.edge_count
    size, dimensions = shape_of(config, snapshot)
    shown = min(size, config.max_nodes or MOST_POINTS)
    embedding = _embedding(config, dimensions)
    placing = embedding_bytes(shown, dimensions, embedding) if embedding else 0
    return (1 << 20) + 200 * size + 8 * dimensions * (3 * size + 2 * shown + 64) + placing


LAYOUT = Procedure(
    name="layout",
    summary="Place the nodes on a plane: by their coordinates, or by forces along the edges.",
    config=LayoutConfig,
    columns=(
        NODE_ID,
        Column("x", pa.float64(), "Its place from left to right."),
        Column("y", pa.float64(), "Its place from bottom to top."),
        Column("isVia", pa.bool_(), "Whether paths only cross it.", default=False),
        Column(
            "links",
            pa.list_(pa.int64()),
            "The later rows that it has an edge with, counting the unordered rows from 0.",
            default=False,
        ),
    ),
    stats=LayoutStats,
    compute=_compute,
    memory=_memory,
)
