"""The `predict` procedure."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, field_validator, model_validator

from densigraph.algorithms.hierarchy.prediction import LISTED_AT_ONCE, MOST_TIED
from densigraph.app.models.config import saved_model
from densigraph.app.models.loaded import LoadedModel
from densigraph.app.models.new_nodes import score_nodes
from densigraph.app.models.new_points import NUMBERS_AT_ONCE, score_points, score_rows
from densigraph.app.models.saving import is_of_graph, saved_properties
from densigraph.app.models.scoring import Given, Scorer, Scores
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.fitting import ModelConfig, model_bytes, model_for
from densigraph.app.procedures.hdbscan import IS_NOISE, OUTLIER_SCORE
from densigraph.app.procedures.per_node import table_of, to_arrow
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Stats
from densigraph.app.spaces.features import Block, vectors_of
from densigraph.app.spaces.memory import THREADS, shape_of
from densigraph.app.spaces.names import as_floats
from densigraph.graph_store.batch import ID
from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.rows import rows_to_table
from densigraph.graph_store.models import SavedModel
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.values import storable

_MOST_ROWS = 1_000_000
_SCORES = ("cluster", "outlierScore", "probability")
_NO_EDGES = "A new point has no edges: give nodeProperty, or latitude and longitude"


class PredictConfig(ModelConfig):
    """In bulk, `points` is an array and `nodes` and `edges` are tables: see `with_table`."""

    points: list[list[float]] | None = Field(None, max_length=_MOST_ROWS)
    """The new points, before any `transform`: each a list of its coordinates in the order of
    `nodeProperty`, or `[latitude, longitude]`."""
    nodes: list[dict[str, Any]] | None = Field(None, max_length=_MOST_ROWS)
    """Rows whose values are matched by property name. A row with only the `_id` of a node of the
    fit gets that node's label."""
    edges: list[dict[str, Any]] | None = Field(None, max_length=_MOST_ROWS)
    """Under a graph distance: the edges from new nodes to known ones, with `_from`, `_to` and any
    weight. A node of the fit that is given edges is scored by those alone."""

    @field_validator("points", mode="before")
    @classmethod
    def _is_not_one_point(cls, points: Any) -> Any:
        if isinstance(points, list) and points and isinstance(points[0], int | float):
            raise ValueError("Give a list of points, even for one, such as [[52.52, 13.4]]")
        return points

    @model_validator(mode="after")
    def _has_input(self) -> Self:
        given = self.given("points", "nodes", "edges")
        if not given:
            raise ValueError("Give what to label: points, nodes, or under a graph distance edges")
        if "points" in given and len(given) > 1:
            raise ValueError(f"Give points or {given[1]}, not both")
        if "points" in given and self.model is None and not self.coordinates:
            raise ValueError(_NO_EDGES)
        return self


class PredictStats(Stats):
    point_count: int
    """The rows that were asked about."""
    noise_count: int
    """Those found to be in no cluster, whether or not `assignNoise` then gave them one."""
    cluster_count: int
    """The clusters of the fitted nodes."""


def with_table(
    config: PredictConfig, key: str, table: pa.Table, model: SavedModel
) -> PredictConfig:
    """The config with a table as its `nodes` or `edges`. A bare array goes by position."""
    given, names = {key: table}, table.column_names
    is_bare = names in (["vector"], [f"column{at + 1}" for at in range(len(names))])
    if key == "nodes" and names and is_bare and names[0] not in saved_properties(model):
        given = {"points": np.hstack([_numbers(name, table[name]) for name in names])}
    return config.model_copy(update={"points": None, "nodes": None, "edges": None} | given)


@contextmanager
def suggesting_entities(model: SavedModel, option: str) -> Iterator[None]:
    """Add to a failure to read edges for a model with `via` that the table may be of events."""
    try:
        yield
    except InvalidData as error:
        if not model.description["settings"].get("via"):
            raise
        advice = f"If each row is an event, name its columns with {option}, as for the fit."
        raise InvalidData(f"{error} {advice}") from None


def _numbers(name: str, column: pa.ChunkedArray) -> Block:
    values, rows = storable(name, column), np.arange(len(column), dtype=np.int32)
    if pa.types.is_list(values.type):
        return vectors_of(values, name, "points", rows, lambda row: f"points[{row}]")
    return as_floats(values, name, "points")[:, None]


def _complete(config: PredictConfig, snapshot: Snapshot) -> PredictConfig:
    """Rows that have ids come back with them, and those that edges stand for have no index."""
    nodes: Any = config.nodes
    if config.yield_ or config.points is not None:
        return config
    if nodes is None:
        return config.model_copy(update={"yield_": ["nodeId", *_SCORES]})
    has_ids = (
        ID in nodes.column_names if isinstance(nodes, pa.Table) else any(ID in row for row in nodes)
    )
    return (
        config.model_copy(update={"yield_": ["index", "nodeId", *_SCORES]}) if has_ids else config
    )


def _compute(config: PredictConfig, call: Call) -> Result:
    model, notices = model_for(config, call, "assign_noise")
    if not len(model.node_ids):
        raise Refusal("There are no nodes to place the points among.")
    scores = _scores(config, model, call)
    count, is_skipped = len(scores.cluster), scores.is_skipped

    def scored(values: Any) -> pa.Array:
        """A skipped row has nulls."""
        if values.dtype.kind == "f":
            return to_arrow(np.where(is_skipped, np.nan, values))
        return pa.array(values, mask=is_skipped)

    makers = {
        "index": lambda: np.arange(count),
        "nodeId": lambda: pa.nulls(count, pa.string()) if scores.ids is None else scores.ids,
        "cluster": lambda: scored(scores.cluster),
        "outlierScore": lambda: scored(scores.outlier_score),
        "probability": lambda: scored(scores.probability),
        "glosh": lambda: scored(scores.glosh),
        "isNoise": lambda: scored(scores.is_noise),
    }
    stats = PredictStats(
        point_count=count,
        noise_count=int(np.count_nonzero(scores.is_noise & ~is_skipped)),
        cluster_count=model.saved.description["stats"]["clusterCount"],
    )
    return Result(table_of(makers, call), stats, notices + scores.notices)


def _scores(config: PredictConfig, model: LoadedModel, call: Call) -> Scores:
    assign_noise = config.assign_noise
    if not config.given("assign_noise"):
        assign_noise = bool(model.settings.get("assignNoise"))
    start = 0.95 if config.model is None else 0.0
    scorer = Scorer(model, call.workers.phase("predicting", start, 1.0), assign_noise)
    nodes, edges = _given(config.nodes, "nodes"), _given(config.edges, "edges")
    if is_of_graph(model.saved):
        if config.points is not None:
            message = "The model follows edges, and a point has none. Give edges to known nodes."
            raise Refusal(message, field="points")
        return score_nodes(scorer, nodes, edges)
    if edges is not None:
        message = "The distance is between coordinates, not along edges. Give points or nodes."
        raise Refusal(message, field="edges")
    if nodes is not None:
        return score_rows(scorer, nodes)
    assert config.points is not None
    return score_points(scorer, config.points)


def _given(rows: Any, key: str) -> Given | None:
    if rows is None:
        return None
    return Given(rows if isinstance(rows, pa.Table) else rows_to_table(rows), key)


def _memory(config: PredictConfig, snapshot: Snapshot) -> int:
    given = [rows for rows in (config.points, config.nodes, config.edges) if rows is not None]
    count = sum(map(len, given))
    if config.model is None:
        size, dimensions = shape_of(config, snapshot)
        has_subset = config.uses_dbscan or config.assign_noise or config.border_ratio
        indexes = 32 * size * dimensions if has_subset else 0
        indexes += (
            64 * snapshot.edge_count if config.min_shared or config.metric == "structural" else 0
        )
    else:
        dimensions, indexes = saved_model(snapshot, config.model).description["dimensions"], 0
    lists = 48 * min(count * MOST_TIED, LISTED_AT_ONCE)
    searches = 0 if dimensions else THREADS.get() * min(count << 15, 8 << 20)
    rows = count * (8 * dimensions + (150 if config.points is not None else 600))
    batch = 32 * min(count * dimensions, NUMBERS_AT_ONCE)
    return model_bytes(config, snapshot) + indexes + lists + searches + rows + batch


PREDICT = Procedure(
    name="predict",
    summary="Label and score new points or nodes against a clustering, without changing it.",
    config=PredictConfig,
    columns=(
        Column("index", pa.int64(), "The row's place in `points` or `nodes`, from 0."),
        Column(
            "nodeId",
            pa.string(),
            "The node's id. It comes unasked with `edges`, and with `nodes` that have ids.",
            default=False,
        ),
        Column(
            "cluster",
            pa.int64(),
            "The cluster that it falls in; -1 for noise, and null if it lacks a coordinate.",
        ),
        OUTLIER_SCORE,
        Column("probability", pa.float64(), "As for `hdbscan`; null under `dbscan`."),
        Column("glosh", pa.float64(), "As for `hdbscan`; null under `dbscan`.", default=False),
        IS_NOISE,
    ),
    stats=PredictStats,
    compute=_compute,
    memory=_memory,
    complete=_complete,
)
