"""The statements about graphs, models, procedures and tasks."""

import json
from typing import Any

import pyarrow as pa

from densigraph.app.expressions.evaluator import Evaluator
from densigraph.app.expressions.syntax import Command
from densigraph.app.gql.calls import procedure_named
from densigraph.app.pipeline import modes
from densigraph.app.pipeline.record import Procedure
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.errors import Refusal
from densigraph.app.service.engine import Engine
from densigraph.app.service.task import Task, TaskRecord
from densigraph.graph_store.errors import NotFound
from densigraph.graph_store.snapshot import Snapshot

_TASK_COLUMNS = pa.schema(
    {
        **dict.fromkeys(("task_id", "graph", "procedure", "mode", "status", "phase"), pa.string()),
        "progress": pa.int64(),
        **dict.fromkeys(("started_at", "finished_at"), pa.timestamp("us", "UTC")),
        "error": pa.string(),
    }
)
_MODEL_COLUMNS = pa.schema(
    {
        **dict.fromkeys(("name", "procedure", "createdAt", "fittedAt"), pa.string()),
        **dict.fromkeys(("fitCount", "bytes"), pa.int64()),
    }
)


def command_table(
    engine: Engine, graph: str, command: Command, evaluator: Evaluator, task: Task
) -> pa.Table:
    name = str(evaluator.constant(command.subject)) if command.subject else ""
    match command.name:
        case "show algos":
            return pa.Table.from_pylist(list(map(_overview, PROCEDURES.values())))
        case "describe algo":
            assert command.subject
            at = command.subject.start_pos
            return _description(procedure_named(name.removeprefix("algo."), at))
        case "show tasks":
            return _tasks([record for record in engine.tasks.list() if record.task_id != task.id])
        case "stop":
            return _tasks([engine.tasks.cancel(name, read_only=task.read_only)])
        case "show graphs":
            return pa.table({"name": pa.array(engine.store.names(), pa.string())})
        case "create index":  # accepted so that a script written for Neo4j goes on
            return pa.table({"created": [False], "reason": ["MATCH and MERGE need no index."]})
        case "show models":
            return _models(evaluator.snapshot)
    task.require_write()
    if command.name == "create graph":
        created = engine.store.create(name)
        if not created and not command.conditional:
            raise Refusal(f"There is already a graph named {name!r}. IF NOT EXISTS allows that.")
        return pa.table({"name": [name], "created": [created]})
    try:
        if command.name == "drop graph":
            engine.store.drop(name, task.checkpoint)
        else:
            with engine.write(graph, task) as transaction:
                transaction.drop_model(name)
    except NotFound:
        if not command.conditional:
            raise
        return pa.table({"name": [name], "dropped": [False]})
    return pa.table({"name": [name], "dropped": [True]})


def _tasks(records: list[TaskRecord]) -> pa.Table:
    rows = [dict(record, error=record.error and record.error.detail) for record in records]
    return pa.Table.from_pylist(rows, _TASK_COLUMNS)


def _models(snapshot: Snapshot) -> pa.Table:
    rows = [
        {**model.description, "name": name, "bytes": model.nbytes}
        for name, model in sorted(snapshot.models.items())
    ]
    return pa.Table.from_pylist(rows, _MODEL_COLUMNS)


def _overview(procedure: Procedure[Any]) -> dict[str, object]:
    offered = list(modes.modes_of(procedure))
    return {"name": procedure.name, "modes": offered, "description": procedure.summary}


def _description(procedure: Procedure[Any]) -> pa.Table:
    """One row for each parameter, column and statistic."""
    rows: list[tuple[str, str, str | None, str]] = []
    config = procedure.config.model_json_schema()
    for name, field in config["properties"].items():
        default = None if field.get("default") is None else json.dumps(field["default"])
        shown = "required" if name in config.get("required", ()) else default
        rows.append(("parameter", name, shown, field.get("description", "")))
    for column in procedure.columns:
        shown = None if column.default else "on request"
        rows.append(("column", column.name, shown, column.description))
    for name, field in procedure.stats.model_json_schema()["properties"].items():
        rows.append(("statistic", name, None, field.get("description", "")))
    return pa.table(list(zip(*rows, strict=True)), names=["kind", "name", "default", "description"])
