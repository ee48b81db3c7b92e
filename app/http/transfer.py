"""Whole graphs in and out, as the files of other graph tools."""

from typing import Annotated
from urllib.parse import quote

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response

from app.http import uploads
from app.http.calls import ACCEPTED, respond
from app.http.context import engine_of
from app.http.replies import Document, Reply
from app.http.schemas import BINARY, request_body
from app.procedures.record import Model
from app.task import Task
from graph_store.files.graphs import GraphFormat, read_graph, write_graph
from graph_store.files.options import ReadOptions
from graph_store.transaction import Transaction

router = APIRouter(prefix="/v1/graphs/{graph}", tags=["files"])

_FILES: dict[GraphFormat, tuple[str, str]] = {
    "graphml": ("application/graphml+xml", "graphml"),
    "gml": ("text/plain", "gml"),
    "gexf": ("application/gexf+xml", "gexf"),
    "node-link": ("application/json", "json"),
    "edge-list": ("text/plain", "txt"),
}
_WRITING_EXPANSION = 10
_WRITING_BYTES_A_ROW = 1000


class ImportOptions(ReadOptions):
    format: GraphFormat


class ExportOptions(Model):
    format: GraphFormat


class GraphAdded(Model):
    nodes: uploads.NodesAdded
    edges: uploads.EdgesAdded


class Imported(uploads.Noticed, GraphAdded):
    pass


@router.post(
    "/import",
    response_model=Imported,
    responses=ACCEPTED,
    openapi_extra=request_body({"application/octet-stream": {"schema": BINARY}}),
)
async def import_graph(
    request: Request, graph: str, options: Annotated[ImportOptions, Query()]
) -> Response:
    """Add the nodes and edges of a graph file, all or nothing."""
    return await uploads.upload(
        request,
        "import",
        options.format,
        lambda data: read_graph(data, options.format, options),
        _add,
    )


def _add(transaction: Transaction, nodes: pa.Table, edges: pa.Table) -> GraphAdded:
    return GraphAdded(
        nodes=uploads.add_nodes(transaction, nodes), edges=uploads.add_edges(transaction, edges)
    )


@router.get(
    "/export", responses={200: {"content": {media: {} for media, _ in _FILES.values()}}, **ACCEPTED}
)
async def export_graph(
    request: Request, graph: str, options: Annotated[ExportOptions, Query()]
) -> Response:
    """The graph as a file, with the labels that were written back."""
    engine = engine_of(request)
    media, suffix = _FILES[options.format]
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(graph)}.{suffix}"}

    def work(task: Task) -> Reply:
        snapshot = engine.snapshot(graph)
        rows = snapshot.node_count + snapshot.edge_count
        needed = snapshot.nbytes * _WRITING_EXPANSION + rows * _WRITING_BYTES_A_ROW
        engine.budget.check(needed + snapshot.nbytes, "This export")
        with engine.budget.reserve(task, needed):
            content = write_graph(snapshot.nodes, snapshot.edges, options.format)
        return Document(content, 200, media, headers)

    return await respond(request, work, "export", graph)
