"""Whole graphs in and out, as the files of other graph tools."""

from dataclasses import replace
from functools import partial
from typing import Annotated
from urllib.parse import quote

import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response

from densigraph.app.http import uploads
from densigraph.app.http.calls import ACCEPTED, respond
from densigraph.app.http.context import engine_of
from densigraph.app.http.pages import SCAN_BYTES_A_ROW
from densigraph.app.http.replies import File, Reply
from densigraph.app.http.schemas import BINARY, TEXT, request_body
from densigraph.app.schema.models import Model
from densigraph.app.service.task import Task
from densigraph.graph_store.column import Column
from densigraph.graph_store.files.graphs import (
    GRAPH_MEDIA_TYPES,
    GraphFormat,
    graph_pieces,
    read_graph,
)
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.selection import Selection
from densigraph.graph_store.transaction import Transaction

router = APIRouter(prefix="/v1/graphs/{graph}", tags=["files"])

_SUFFIXES = {"node-link": "json", "edge-list": "txt", "apoc-json": "jsonl"}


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
        partial(add_graph, overwrite=options.overwrite),
    )


def add_graph(
    transaction: Transaction, nodes: pa.Table, edges: pa.Table, *, overwrite: bool = False
) -> GraphAdded:
    return GraphAdded(
        nodes=uploads.add_nodes(transaction, nodes, overwrite=overwrite),
        edges=uploads.add_edges(transaction, edges),
    )


@router.get(
    "/export",
    response_class=Response,
    responses={
        200: {"content": {media: {"schema": TEXT} for media in GRAPH_MEDIA_TYPES.values()}},
        **ACCEPTED,
    },
)
async def export_graph(
    request: Request, graph: str, options: Annotated[ExportOptions, Query()]
) -> Response:
    """The graph as a file, with the labels that were written back."""
    engine, format = engine_of(request), options.format
    name = f"{quote(graph)}.{_SUFFIXES.get(format, format)}"

    def work(task: Task) -> Reply:
        snapshot = engine.snapshot(graph, task)
        rows = snapshot.node_count + snapshot.edge_count
        with engine.budget.reserve(task, rows * SCAN_BYTES_A_ROW):
            nodes, edges = snapshot.select_nodes(), snapshot.select_edges()
            needed = _copied(nodes).nbytes + _copied(edges).nbytes
        shared = [*_shared_vectors(nodes).values(), *_shared_vectors(edges).values()]
        joining = sum(
            column.nbytes for column in shared if len(column.layers) > 1 and not column.copy_bytes
        )
        with engine.budget.reserve(task, needed + joining):
            node_table, edge_table = _export_table(nodes), _export_table(edges)
        return File(
            lambda: graph_pieces(node_table, edge_table, format),
            needed,
            snapshot.nbytes,
            GRAPH_MEDIA_TYPES[format],
            {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"},
        )

    return await respond(request, work, "export", graph)


def _shared_vectors(rows: Selection) -> dict[str, Column]:
    """The vectors that most rows have and that are held in a narrow type.

    Runs keep such a column whole, so an export shares it. The writers widen it a piece at a time.
    """
    properties = {name: rows.columns[name] for name in rows.types.keys() - rows.built_in}
    return {
        name: column
        for name, column in properties.items()
        if column.stored_type != column.type and 2 * len(column) >= len(rows)
    }


def _copied(rows: Selection) -> Selection:
    """The columns that an export builds for itself."""
    shared = _shared_vectors(rows)
    return replace(
        rows, types={name: kind for name, kind in rows.types.items() if name not in shared}
    )


def _export_table(rows: Selection) -> pa.Table:
    table = _copied(rows).table()
    for name, column in _shared_vectors(rows).items():
        table = table.append_column(name, column.dense(rows.keys))
    return table.select(rows.names)
