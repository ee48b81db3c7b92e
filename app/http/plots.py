"""Pictures of results."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Query, Request, Response

from app.http.bodies import json_body
from app.http.calls import ACCEPTED, respond
from app.http.context import engine_of
from app.http.replies import Document, Reply
from app.http.schemas import json_content, request_body
from app.modes import find_procedure, parse_config
from app.plots.registry import PICTURES, picture_of
from app.plots.render import DRAWING_BYTES, MEDIA_TYPES, PlotFormat, render
from app.procedures.record import Model
from app.task import Task

router = APIRouter(prefix="/v1/graphs/{graph}", tags=["plots"])

if TYPE_CHECKING:
    Pictured = str
else:
    Pictured = StrEnum("Pictured", {name: name for name in PICTURES})


class PlotOptions(Model):
    format: PlotFormat | None = None
    """Unset: `png` if `Accept` is `image/png`, else `svg`."""


@router.post(
    "/plot/{procedure}",
    response_class=Response,
    responses={200: {"content": {media: {} for media in MEDIA_TYPES.values()}}, **ACCEPTED},
    openapi_extra=request_body(json_content({"type": "object"}), required=False),
)
async def plot(
    request: Request, graph: str, procedure: Pictured, options: Annotated[PlotOptions, Query()]
) -> Response:
    """Draw a procedure's result. The body is that procedure's config."""
    engine, name, config = engine_of(request), str(procedure), await json_body(request)
    format = options.format or ("png" if request.headers.get("accept") == "image/png" else "svg")
    parse_config(find_procedure(name), "run", config)
    engine.require_graph(graph)

    def work(task: Task) -> Reply:
        snapshot = engine.snapshot(graph)
        spec = picture_of(
            name, config, lambda each, its: engine.call_on(snapshot, each, "run", its, task)
        )
        task.stats = None
        needed = 0 if format == "vega-lite" else DRAWING_BYTES
        engine.budget.check(needed, "Drawing a picture")
        with engine.budget.reserve(task, needed, run=True):
            content = render(spec, format, lambda: task.workers.phase("drawing", 0.95, 1.0))
        return Document(content, media_type=MEDIA_TYPES[format])

    return await respond(request, work, name, graph, "plot")
