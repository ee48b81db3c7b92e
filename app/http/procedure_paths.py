"""OpenAPI paths for every procedure in every mode, made from the registry."""

from typing import Any

import pyarrow as pa
from pydantic import BaseModel, Field, create_model
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from densigraph.app.distributed.remote import Placement
from densigraph.app.http.schemas import (
    Schema,
    array_of,
    json_content,
    reference,
    request_body,
    table_content,
)
from densigraph.app.pipeline.modes import ROW_MODES, Estimate, config_model, modes_of
from densigraph.app.pipeline.record import Column, Procedure
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.models import Notice

_MODES = {
    "run": "The rows, with the stats and notices.",
    "stream": "The rows in bounded memory: NDJSON, or another format by `Accept`.",
    "stats": "The stats and notices alone.",
    "write": "Stores columns as node properties, in one transaction.",
    "estimate": "The memory that a run would need.",
}
_GRAPH = {"name": "graph", "in": "path", "required": True, "schema": {"type": "string"}}
_ROW_HEADERS = {
    "X-Row-Count": {"description": "How many rows follow.", "schema": {"type": "integer"}},
    "X-Notices": {"description": "The codes of any notices.", "schema": {"type": "string"}},
}


class EstimateAnswer(Estimate):
    budget_bytes: int
    fits: bool
    """Whether the run and its graph are within the budget."""
    notices: list[Notice]


def procedure_paths() -> tuple[Schema, Schema]:
    """The paths, and the schemas that they refer to."""
    models: list[tuple[type[BaseModel], JsonSchemaMode]] = [(EstimateAnswer, "serialization")]
    for procedure in PROCEDURES.values():
        models += [(config_model(procedure, mode), "validation") for mode in modes_of(procedure)]
        models += [(model, "serialization") for model in _stats_models(procedure)]
    references, shared = models_json_schema(models, ref_template=reference("{model}")["$ref"])
    paths, schemas = {}, shared["$defs"]
    for name, procedure in PROCEDURES.items():
        schemas[f"{_title(procedure)}Row"] = _row(procedure)
        for mode in modes_of(procedure):
            config = references[config_model(procedure, mode), "validation"]
            stored = _operation(procedure, mode, config, "") | {"parameters": [dict(_GRAPH)]}
            paths[f"/v1/graphs/{{graph}}/algo/{name}/{mode}"] = {"post": stored}
            if mode != "write":
                body = f"{_title(procedure)}Input"
                schemas[body] = _with_rows(body, schemas[config["$ref"].rpartition("/")[2]])
                operation = _operation(procedure, mode, reference(body), "_once")
                paths[f"/v1/algo/{name}/{mode}"] = {"post": operation}
    return paths, schemas


def _title(procedure: Procedure[Any]) -> str:
    return procedure.name[0].upper() + procedure.name[1:]


def _stats_models(procedure: Procedure[Any]) -> list[type[BaseModel]]:
    title = _title(procedure)
    bases = Placement, procedure.stats
    timed = create_model(f"{title}RunStats", __base__=bases, compute_time_ms=float)
    stats = create_model(f"{title}StatsAnswer", __base__=timed, notices=list[Notice])
    written = create_model(
        f"{title}WriteAnswer",
        __base__=stats,
        task_id=(str, Field(alias="task_id")),
        nodes_written=int,
        write_time_ms=float,
    )
    return [timed, stats, written] if procedure.writable else [timed, stats]


def _row(procedure: Procedure[Any]) -> Schema:
    return {
        "description": "The default columns, or those that `yield` names.",
        "type": "object",
        "properties": {
            column.name: _column(column) | {"description": column.description}
            for column in procedure.columns
        },
        "additionalProperties": False,
    }


def _column(column: Column) -> Schema:
    if column.other_type is None:
        return _value(column.type)
    return {"anyOf": [_value(column.type), _value(column.other_type)]}


def _value(kind: pa.DataType) -> Schema:
    if pa.types.is_dictionary(kind):
        return _value(kind.value_type)
    if pa.types.is_list(kind):
        return {"type": ["array", "null"], "items": _value(kind.value_type)}
    tests = {
        "boolean": pa.types.is_boolean,
        "integer": pa.types.is_integer,
        "number": pa.types.is_floating,
        "object": pa.types.is_nested,
    }
    return {"type": [next((name for name, test in tests.items() if test(kind)), "string"), "null"]}


def _with_rows(title: str, config: Schema) -> Schema:
    rows = {"nodes": array_of("Node"), "edges": array_of("Edge")}
    return config | {"title": title, "properties": rows | config["properties"]}


def _operation(procedure: Procedure[Any], mode: str, body: Schema, suffix: str) -> Schema:
    where = "On the body's own nodes and edges; stores nothing." if suffix else "On a stored graph."
    answer = {"description": _MODES[mode], "content": _content(procedure, mode)}
    return {
        "tags": [procedure.name],
        "summary": _MODES[mode],
        "description": f"{procedure.summary}\n\n{where}",
        "operationId": f"{procedure.name}_{mode}{suffix}",
        **request_body(json_content(body), required=bool(suffix) or mode == "write"),
        "responses": {
            "200": answer | {"headers": _ROW_HEADERS} if mode in ROW_MODES else answer,
            "202": {
                "description": "The task, after `Prefer: respond-async`.",
                "content": json_content(reference("TaskRecord")),
            },
        },
    }


def _content(procedure: Procedure[Any], mode: str) -> Schema:
    title = _title(procedure)
    if mode not in ROW_MODES:
        name = "EstimateAnswer" if mode == "estimate" else f"{title}{mode.title()}Answer"
        return json_content(reference(name))
    properties = {
        "rows": array_of(f"{title}Row"),
        "stats": reference(f"{title}RunStats"),
        "notices": array_of("Notice"),
    }
    content = table_content({"type": "object", "properties": properties, "required": [*properties]})
    content["application/x-ndjson"] = {"schema": reference(f"{title}Row")}
    if mode == "stream":
        del content["application/json"]
    return content
