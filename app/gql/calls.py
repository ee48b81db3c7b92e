"""CALL, and the statements about procedures and tasks. All of them read the registry."""

import json
from typing import Any, NamedTuple

import pyarrow as pa

from densigraph.app.gql.errors import QueryError, unknown
from densigraph.app.gql.syntax import Call, Command
from densigraph.app.pipeline import modes
from densigraph.app.pipeline.record import Procedure
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.models import Config
from densigraph.app.schema.validation import keys_of
from densigraph.app.service.engine import Engine
from densigraph.app.service.task import Task

_TASK_COLUMNS = pa.schema(
    {
        **dict.fromkeys(("task_id", "graph", "procedure", "mode", "status", "phase"), pa.string()),
        "progress": pa.int64(),
        **dict.fromkeys(("started_at", "finished_at"), pa.timestamp("us", "UTC")),
        "error": pa.string(),
    }
)


class Request(NamedTuple):
    procedure: Procedure[Any]
    mode: str
    config: Config


def request_of(call: Call) -> Request:
    """What a CALL asks for. Its two maps merge, and its YIELD chooses the columns to compute."""
    prefix, *rest = call.procedure
    if prefix.lower() != "algo" or len(rest) not in (1, 2):
        raise QueryError("Call a procedure as algo.NAME or algo.NAME.MODE.", call.at)
    procedure = _procedure(rest[0], call.at)
    mode = rest[1] if len(rest) == 2 else "run"
    if mode not in modes.modes_of(procedure):
        raise unknown(f"mode of {procedure.name} named", mode, modes.modes_of(procedure), call.at)
    config: dict[str, object] = {}
    for place, argument in enumerate(call.arguments):
        if place > 1 or argument.operator != "literal" or not isinstance(argument.detail, dict):
            message = "A procedure takes one or two maps of literals and $parameters."
            raise QueryError(message, argument.start_pos)
        if twice := config.keys() & argument.detail.keys():
            raise QueryError(f"Both maps have {min(twice)!r}.", argument.start_pos)
        config |= argument.detail
    if mode in modes.ROW_MODES and call.yields:
        columns = [column.name for column in procedure.columns]
        for column, _, at in call.yields:
            if column in keys_of(procedure.stats) and column not in columns:
                raise QueryError(f"{column} is a statistic: call algo.{procedure.name}.stats.", at)
        _check_yields(call, columns)
        config["yield"] = [yielded.column for yielded in call.yields]
    return Request(procedure, mode, modes.parse_config(procedure, mode, config))


def yielded_table(call: Call, answer: modes.Answer) -> pa.Table:
    """The rows of an answer, or its stats as one row, under the names that YIELD gives."""
    table = answer.table
    if table is None:
        notices = [notice.model_dump() for notice in answer.notices]
        table = pa.Table.from_pylist([answer.stats | {"notices": notices}])
    if not call.yields:
        return table
    _check_yields(call, table.column_names)
    return pa.table({yielded.variable: table[yielded.column] for yielded in call.yields})


def _check_yields(call: Call, columns: list[str]) -> None:
    seen = set()
    for column, variable, at in call.yields:
        if column not in columns:
            raise unknown("column", column, columns, at)
        if variable in seen:
            raise QueryError(f"{variable!r} is yielded twice. Rename one with AS.", at)
        seen.add(variable)


def _procedure(name: str, at: int) -> Procedure[Any]:
    if name not in PROCEDURES:
        raise unknown("procedure", name, PROCEDURES, at)
    return PROCEDURES[name]


def command_table(engine: Engine, command: Command, task: Task) -> pa.Table:
    match command.name:
        case "show algos":
            return pa.Table.from_pylist(list(map(_overview, PROCEDURES.values())))
        case "describe algo":
            return _description(_procedure(command.subject.removeprefix("algo."), command.at))
        case "show tasks":
            records = [record for record in engine.tasks.list() if record.task_id != task.id]
        case "stop":
            records = [engine.tasks.cancel(command.subject, read_only=task.read_only)]
    rows = [dict(record, error=record.error and record.error.detail) for record in records]
    return pa.Table.from_pylist(rows, _TASK_COLUMNS)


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
