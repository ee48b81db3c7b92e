"""The explorer page, and two routes that choose a reading and a distance as the command does."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse

from densigraph.app.http import uploads
from densigraph.app.http.calls import ACCEPTED, read
from densigraph.app.http.context import engine_of
from densigraph.app.http.previews import suggestion_bytes
from densigraph.app.http.schemas import BINARY, request_body
from densigraph.app.http.transfer import Imported, add_graph
from densigraph.app.plots.theme import THEME_FILE
from densigraph.app.schema.errors import NotFound, Refusal
from densigraph.app.schema.models import Model
from densigraph.app.service.task import Task
from densigraph.app.spaces import suggestion
from densigraph.graph_store.files import detection
from densigraph.graph_store.files.options import ReadOptions

router = APIRouter()

_FOLDER = Path(__file__).parents[1] / "explorer"
_FILES = {path.relative_to(_FOLDER).as_posix(): path for path in _FOLDER.rglob("*.*")}
_FILES["theme.json"] = THEME_FILE
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-cache",
    "Referrer-Policy": "no-referrer",
}


@router.get("/", include_in_schema=False)
def page() -> Response:
    return page_file("index.html")


@router.get("/explorer/{name:path}", include_in_schema=False)
def page_file(name: str) -> Response:
    if name not in _FILES:
        raise NotFound("The explorer has no such file. It is at /.")
    return FileResponse(_FILES[name], headers=_HEADERS)


class FileOptions(ReadOptions):
    name: str
    """The file's name, whose suffix tells its format."""
    kind: detection.Kind | None = None
    """What a table's rows are. Unset: its columns tell."""
    alone: bool = False
    """It is the whole graph: rows with no distinct ids are then known by their numbers."""


@router.post(
    "/v1/graphs/{graph}/files",
    tags=["files"],
    response_model=Imported,
    responses=ACCEPTED,
    openapi_extra=request_body({"application/octet-stream": {"schema": BINARY}}),
)
async def add_file(
    request: Request, graph: str, options: Annotated[FileOptions, Query()]
) -> Response:
    """Add a table of nodes or of edges, or a graph file, as `densigraph import` would."""
    path = Path(options.name)

    def read_file(data: bytes) -> tuple[pa.Table, ...]:
        file = detection.parse(path, data, None, options.kind, options, merge=not options.alone)
        if options.alone:
            file = detection.with_row_numbers(file)
        return file.nodes or _NO_NODES, file.edges or _NO_EDGES

    return await uploads.upload(
        request,
        "import",
        detection.format_of(path) or "csv",
        read_file,
        partial(add_graph, overwrite=options.overwrite),
    )


_NO_NODES = pa.table({"_id": pa.array([], pa.string())})
_NO_EDGES = pa.table({end: pa.array([], pa.string()) for end in ("_from", "_to")})


class Suggestion(Model):
    config: dict[str, Any]
    """Keys of a distance. None are needed for hop count, and none come if nothing will do."""


@router.get("/v1/graphs/{graph}/distance", tags=["graphs"])
async def suggest_distance(request: Request, graph: str) -> Suggestion:
    """The distance that `densigraph cluster` would choose for these nodes and edges."""
    engine = engine_of(request)

    def work(task: Task) -> Suggestion:
        snapshot = engine.snapshot(graph, task)
        with engine.budget.reserve(task, suggestion_bytes(snapshot)):
            try:
                return Suggestion(config=suggestion.suggest_distance(snapshot).config)
            except Refusal:
                return Suggestion(config={})

    return await read(request, work, graph)
