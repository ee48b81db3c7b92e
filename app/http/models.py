"""A graph's saved models: listing, describing and dropping them, and scoring a file with one."""

from typing import Annotated, Any

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from densigraph.app.http import uploads
from densigraph.app.http.algos import reply_of
from densigraph.app.http.calls import ACCEPTED, read, respond
from densigraph.app.http.context import engine_of, require_write
from densigraph.app.http.media import table_format
from densigraph.app.http.replies import NO_CONTENT, Reply, Rows, negotiate
from densigraph.app.http.schemas import request_body, table_content
from densigraph.app.models.config import saved_model
from densigraph.app.models.lasting import ChangeCounts, changes_table
from densigraph.app.models.saving import is_of_graph, stored_changes
from densigraph.app.pipeline.modes import parse_config
from densigraph.app.procedures.predict import (
    PREDICT,
    PredictConfig,
    suggesting_entities,
    with_table,
)
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Model, Notice
from densigraph.app.schema.validation import keys_of
from densigraph.app.service.task import Task
from densigraph.graph_store.files.events import Events, as_graph
from densigraph.graph_store.files.tables import notes_of, read_edges, read_nodes, read_sheet
from densigraph.graph_store.models import SavedModel

router = APIRouter(prefix="/v1/graphs/{graph}/models", tags=["models"])

_ROWS = {"type": "array", "items": {"type": "object"}}


class ModelInfo(Model):
    """A saved model."""

    name: str
    procedure: str
    config: dict[str, Any]
    db: dict[str, Any]
    created_at: str
    fitted_at: str
    fit_count: int
    stats: dict[str, Any]
    """Those of its last fit."""
    changes: ChangeCounts
    """What its last fit did to its clusters."""
    bytes: int


class ModelList(Model):
    models: list[ModelInfo]


class PredictOptions(uploads.BatchOptions):
    yield_: list[str] | None = Field(None, alias="yield")
    """The columns wanted, as for `predict`."""
    assign_noise: bool | None = None
    """As for `predict`. Unset: as in the fit."""
    entities: str | None = None
    """For a table of events, the columns whose cells are nodes, as they were given to `events`."""


def _described(name: str, saved: SavedModel) -> ModelInfo:
    stored = {key: saved.description[key] for key in keys_of(ModelInfo) if key in saved.description}
    return ModelInfo.model_validate(stored | {"name": name, "bytes": saved.nbytes})


@router.get("")
async def list_models(request: Request, graph: str) -> ModelList:
    """The saved models, by name."""

    def work(task: Task) -> ModelList:
        snapshot = engine_of(request).snapshot(graph, task)
        names = sorted(snapshot.models)
        return ModelList(models=[_described(name, saved_model(snapshot, name)) for name in names])

    return await read(request, work, graph)


@router.get("/{name}")
async def describe_model(request: Request, graph: str, name: str) -> ModelInfo:
    """A model's config, and the summary of its last fit."""

    def work(task: Task) -> ModelInfo:
        return _described(name, saved_model(engine_of(request).snapshot(graph, task), name))

    return await read(request, work, graph)


@router.delete("/{name}", status_code=204, responses=ACCEPTED)
async def drop_model(request: Request, graph: str, name: str) -> Response:
    """Delete a model. The labels that were written with it stay."""
    require_write(request)

    def work(task: Task) -> Reply:
        with engine_of(request).write(graph, task) as transaction:
            transaction.drop_model(name)
        return NO_CONTENT

    return await respond(request, work, "dropModel", graph, lane="change")


@router.get(
    "/{name}/changes", responses={200: {"content": table_content({"type": "object"})}, **ACCEPTED}
)
async def last_changes(request: Request, graph: str, name: str) -> Response:
    """What the model's last fit did to each cluster, in the rows of the procedure `changes`."""
    negotiate(request.headers.get("accept", ""))

    def work(task: Task) -> Reply:
        saved = saved_model(engine_of(request).snapshot(graph, task), name)
        summary = {"stats": {"changes": saved.description["changes"]}, "notices": []}
        return Rows(changes_table(stored_changes(saved)), summary, "json", {})

    return await respond(request, work, "lastChanges", graph)


@router.post(
    "/{name}/predict",
    responses={200: {"content": table_content({"type": "object"})}, **ACCEPTED},
    openapi_extra=request_body(table_content(_ROWS)),
)
async def predict_table(
    request: Request, graph: str, name: str, options: Annotated[PredictOptions, Query()]
) -> Response:
    """`predict` for a table of any size: of nodes, or of edges if the model follows edges."""
    engine, format = engine_of(request), options.format or table_format(request)
    negotiate(request.headers.get("accept", ""))
    keys = options.model_dump(include={"yield_", "assign_noise"}, by_alias=True, exclude_none=True)
    config = parse_config(PREDICT, "stream", keys | {"model": name, "nodes": []})
    assert isinstance(config, PredictConfig)
    events = None if options.entities is None else Events.parse(options.entities)
    engine.require_graph(graph)
    body = await uploads.receive_file(request, format)

    def work(task: Task) -> Reply:
        snapshot = engine.snapshot(graph, task)
        saved = saved_model(snapshot, name)
        key = "edges" if is_of_graph(saved) else "nodes"
        if events and key == "nodes":
            message = "entities makes a graph, and this model measures between coordinates."
            raise Refusal(message, field="entities")

        def read_rows(data: bytes) -> tuple[pa.Table, ...]:
            """The table to score comes last."""
            if events:
                return as_graph(read_sheet(data, format, options), events, options)
            with suggesting_entities(saved, "`entities`"):
                return ((read_edges if key == "edges" else read_nodes)(data, format, options),)

        tables = uploads.read_tables(engine, task, body, format, read_rows)
        given = with_table(config, key, tables[-1], saved)
        answer = engine.call_on(snapshot, PREDICT, "stream", given, task)
        notes = (note for table in tables for note in notes_of(table))
        answer.notices.extend(Notice(code="file", message=note) for note in notes)
        return reply_of(engine, "stream", answer)

    return await respond(request, work, "predict", graph, "stream")
