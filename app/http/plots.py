"""Pictures of results."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from densigraph.app.http.calls import ACCEPTED, respond
from densigraph.app.http.context import engine_of
from densigraph.app.http.json_bodies import json_body
from densigraph.app.http.replies import Document, Reply
from densigraph.app.http.schemas import json_content, request_body
from densigraph.app.pipeline.modes import parse_config
from densigraph.app.plots.registry import PICTURES, picture_of
from densigraph.app.plots.render import DRAWING_BYTES, MEDIA_TYPES, PlotFormat, render
from densigraph.app.procedures.registry import find_procedure
from densigraph.app.schema.models import Model
from densigraph.app.service.task import Task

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
    engine, name = engine_of(request), str(procedure)

    def checked(config: dict[str, Any]) -> dict[str, Any]:
        parse_config(find_procedure(name), "run", config)
        return config

    config = await json_body(request, checked)
    format = options.format or ("png" if request.headers.get("accept") == "image/png" else "svg")
    engine.require_graph(graph)

    def work(task: Task) -> Reply:
        snapshot = engine.snapshot(graph, task)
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
