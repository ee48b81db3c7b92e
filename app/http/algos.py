"""Procedures: finding them, and calling them on a stored graph or on the body's own rows."""

from functools import cache, partial
from typing import Any

import pyarrow as pa
from fastapi import APIRouter, Request, Response
from starlette.routing import BaseRoute, Route

from densigraph.app.http.bodies import Body
from densigraph.app.http.calls import respond
from densigraph.app.http.context import engine_of, require_write
from densigraph.app.http.json_bodies import admitted_object, json_body, receive_json, split_rows
from densigraph.app.http.replies import Document, Reply, Rows, negotiate, to_json
from densigraph.app.http.uploads import read_tables, storing_bytes
from densigraph.app.pipeline.modes import (
    ROW_MODES,
    Answer,
    Mode,
    config_model,
    modes_of,
    parse_config,
)
from densigraph.app.pipeline.record import Procedure
from densigraph.app.procedures.registry import PROCEDURES, find_procedure
from densigraph.app.schema.errors import Refusal, TooLarge
from densigraph.app.schema.models import Model
from densigraph.app.service.engine import Engine
from densigraph.app.service.task import Lane, Task
from densigraph.graph_store.files.tables import MEDIA_TYPES, read_edges, read_nodes
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

router = APIRouter(prefix="/v1", tags=["procedures"])

_READERS = {"nodes": read_nodes, "edges": read_edges}


class ColumnInfo(Model):
    name: str
    type: str
    description: str
    default: bool
    """False for a column that comes only when `yield` names it."""
    writable: bool


class ProcedureInfo(Model):
    name: str
    summary: str
    modes: list[Mode]
    config: dict[str, Any]
    """The JSON Schema of its config."""
    columns: list[ColumnInfo]
    stats: dict[str, Any]
    """The JSON Schema of its stats."""


class ProcedureList(Model):
    algos: list[ProcedureInfo]


@router.get("/algos")
def list_procedures() -> ProcedureList:
    """Every procedure, with its modes, config, columns and stats."""
    return ProcedureList(algos=[_describe(name) for name in PROCEDURES])


@cache
def _describe(name: str) -> ProcedureInfo:
    procedure = PROCEDURES[name]
    return ProcedureInfo(
        name=name,
        summary=procedure.summary,
        modes=list(modes_of(procedure)),
        config=procedure.config.model_json_schema(),
        columns=[
            ColumnInfo(
                name=column.name,
                type=str(column.type),
                description=column.description,
                default=column.default,
                writable=column.name in procedure.writable,
            )
            for column in procedure.columns
        ],
        stats=procedure.stats.model_json_schema(mode="serialization"),
    )


async def call_on_graph(request: Request) -> Response:
    engine, graph = engine_of(request), request.path_params["graph"]
    procedure, mode, accept = _called(request)
    if mode == "write":
        require_write(request)
    config = await json_body(request, partial(parse_config, procedure, mode))
    engine.require_graph(graph)

    def work(task: Task) -> Reply:
        return reply_of(engine, mode, engine.call(graph, procedure, mode, config, task))

    lane: Lane = "change" if mode == "write" else "call"
    return await respond(request, work, procedure.name, graph, mode, accept=accept, lane=lane)


async def call_on_body(request: Request) -> Response:
    engine = engine_of(request)
    procedure, mode, accept = _called(request)
    if mode == "write":
        raise Refusal("This route stores nothing. Use run, stream or stats, or a stored graph.")
    body = await receive_json(request)

    def work(task: Task) -> Reply:
        config_text, snapshot = _graph_in_body(engine, task, body)
        config = parse_config(procedure, mode, admitted_object(request, task, config_text))
        if snapshot is None:
            raise Refusal(
                'The body needs "nodes" or "edges", each an array of rows.', field="nodes"
            )
        answer = engine.call_on(snapshot, procedure, mode, config, task, once=True)
        return reply_of(engine, mode, answer)

    return await respond(request, work, procedure.name, None, mode, accept=accept)


CALLS: list[BaseRoute] = [
    Route("/v1/graphs/{graph}/algo/{procedure}/{mode}", call_on_graph, methods=["POST"]),
    Route("/v1/algo/{procedure}/{mode}", call_on_body, methods=["POST"]),
]
"""Plain routes, which cost a small call less. `procedure_paths` spells them out for OpenAPI."""


def _called(request: Request) -> tuple[Procedure[Any], str, str]:
    """The procedure, the mode and the media type of its rows, all checked before any work."""
    procedure, mode = find_procedure(request.path_params["procedure"]), request.path_params["mode"]
    config_model(procedure, mode)
    if request.scope["query_string"]:
        raise Refusal("The config goes in the body as JSON, not in the query string.")
    format = negotiate(request.headers.get("accept", "")) if mode in ROW_MODES else None
    if mode == "stream" and format == "json":  # many clients ask for JSON whatever they call
        format = None
    return procedure, mode, MEDIA_TYPES[format] if format else ""


def _graph_in_body(engine: Engine, task: Task, body: Body) -> tuple[bytes, Snapshot | None]:
    """The text of a body's config, and the graph of its rows, whose memory stays reserved."""
    config_text, kinds = b"", list[str]()

    def read(data: bytes) -> tuple[pa.Table, ...]:
        nonlocal config_text, kinds
        config_text, rows = split_rows(data, "nodes", "edges")
        kinds = list(rows)
        return tuple(_READERS[kind](rows.pop(kind), "json") for kind in kinds)

    tables = read_tables(
        engine, task, body, "json", read, lambda tables: storing_bytes(tables) + len(config_text)
    )
    transaction = Transaction(Snapshot.empty())
    for kind, table in zip(kinds, tables, strict=True):
        add = transaction.add_nodes if kind == "nodes" else transaction.add_edges
        add(table)
    engine.budget.count(task.memory, transaction.snapshot.nbytes + len(config_text))
    return config_text, transaction.snapshot if kinds else None


def reply_of(engine: Engine, mode: str, answer: Answer) -> Reply:
    """The reply that gives a procedure's answer in a mode."""
    if answer.table is None:
        return Document(to_json(answer.stats | {"notices": answer.notices}))
    most = engine.settings.max_result_rows
    if mode == "run" and answer.table.num_rows > most:
        raise TooLarge(
            f"The result has {answer.table.num_rows:,} rows, and run gives at most {most:,} "
            "(DENSIGRAPH_MAX_RESULT_ROWS). Use the stream mode, or limit.",
        )
    codes = ", ".join(notice.code for notice in answer.notices)
    return Rows(
        answer.table,
        {"stats": answer.stats, "notices": answer.notices},
        "json" if mode == "run" else "ndjson",
        {"X-Notices": codes} if codes else {},
    )
