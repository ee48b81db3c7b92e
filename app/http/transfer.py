"""Whole graphs in and out, as the files of other graph tools."""

from typing import Annotated
from urllib.parse import quote

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response

from densigraph.app.http import uploads
from densigraph.app.http.calls import ACCEPTED, respond
from densigraph.app.http.context import engine_of
from densigraph.app.http.replies import File, Reply
from densigraph.app.http.schemas import BINARY, request_body
from densigraph.app.schema.models import Model
from densigraph.app.service.task import Task
from densigraph.graph_store.files.graphs import (
    GRAPH_MEDIA_TYPES,
    GraphFormat,
    graph_pieces,
    read_graph,
)
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.transaction import Transaction

router = APIRouter(prefix="/v1/graphs/{graph}", tags=["files"])

_SUFFIXES = {"node-link": "json", "edge-list": "txt"}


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
        add_graph,
    )


def add_graph(transaction: Transaction, nodes: pa.Table, edges: pa.Table) -> GraphAdded:
    return GraphAdded(
        nodes=uploads.add_nodes(transaction, nodes), edges=uploads.add_edges(transaction, edges)
    )


@router.get(
    "/export",
    responses={200: {"content": {media: {} for media in GRAPH_MEDIA_TYPES.values()}}, **ACCEPTED},
)
async def export_graph(
    request: Request, graph: str, options: Annotated[ExportOptions, Query()]
) -> Response:
    """The graph as a file, with the labels that were written back."""
    format = options.format
    name = f"{quote(graph)}.{_SUFFIXES.get(format, format)}"

    def work(task: Task) -> Reply:
        snapshot = engine_of(request).snapshot(graph)
        return File(
            lambda: graph_pieces(snapshot.nodes, snapshot.edges, format),
            snapshot.nbytes,
            GRAPH_MEDIA_TYPES[format],
            {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"},
        )

    return await respond(request, work, "export", graph)
