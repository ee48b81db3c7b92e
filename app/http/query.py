"""The GQL route."""

import re
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from densigraph.app.http.calls import ACCEPTED, respond
from densigraph.app.http.context import engine_of
from densigraph.app.http.json_bodies import json_body
from densigraph.app.http.replies import Rows, negotiate
from densigraph.app.http.schemas import json_content, request_body, table_content
from densigraph.app.schema.models import Model, Notice
from densigraph.app.schema.validation import validated
from densigraph.app.service.task import Lane, Task
from densigraph.graph_store.files.writers import check_writable

router = APIRouter(prefix="/v1", tags=["GQL"])

_GLANCE_CHARACTERS = 10_000
_ABOUT_TASKS = re.compile(r"\s*(STOP|SHOW)\b", re.IGNORECASE)
_CHANGING = re.compile(r"\b(INSERT|CREATE|MERGE|SET|REMOVE|DELETE|DROP|write)\b", re.IGNORECASE)


class Query(Model):
    query: str = Field(examples=["MATCH (n) RETURN n._id LIMIT 10"])
    """One GQL statement."""
    parameters: dict[str, Any] | None = None
    """The value of each `$name` in it."""


_RESULT = {
    "type": "object",
    "required": ["columns", "rows"],
    "properties": {
        "columns": {"type": "array", "items": {"type": "string"}},
        "rows": {"type": "array", "items": {"type": "object"}},
        "notices": {"type": "array", "items": Notice.model_json_schema()},
    },
}


@router.post(
    "/graphs/{graph}/query",
    response_class=Response,
    responses={200: {"content": table_content(_RESULT)}, **ACCEPTED},
    openapi_extra=request_body(json_content(Query.model_json_schema())),
)
async def run_query(graph: str, request: Request) -> Response:
    """Run one GQL statement as one transaction. Each row is an object keyed by column."""
    engine = engine_of(request)
    format = negotiate(request.headers.get("accept", "")) or "json"
    body = await json_body(request, partial(validated, Query))

    def work(task: Task) -> Rows:
        from densigraph.app.gql.execution import (
            execute,  # DuckDB and lark load with the first query
        )

        check = partial(check_writable, format=format)
        table, notices = execute(engine, graph, body.query, body.parameters or {}, task, check)
        envelope = {"columns": table.column_names}
        return Rows(table, envelope | {"notices": notices} if notices else envelope)

    return await respond(request, work, "query", graph, lane=_lane(body.query))


def _lane(statement: str) -> Lane:
    """The queue for a statement, by a glance at it. A wrong guess changes only where it waits."""
    start = statement[:_GLANCE_CHARACTERS]
    if _ABOUT_TASKS.match(start):
        return "stop"
    return "change" if _CHANGING.search(start) else "call"
