"""A graph's nodes."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from densigraph.app.http import uploads
from densigraph.app.http.calls import ACCEPTED, read, respond
from densigraph.app.http.context import engine_of, require_write
from densigraph.app.http.json_bodies import json_body
from densigraph.app.http.media import table_format
from densigraph.app.http.pages import SCAN_BYTES_A_ROW, Page, page_content, page_response
from densigraph.app.http.replies import NO_CONTENT, Document, Reply, to_json
from densigraph.app.http.schemas import (
    array_of,
    json_content,
    reference,
    request_body,
    table_content,
)
from densigraph.app.service.engine import Engine
from densigraph.app.service.task import Task
from densigraph.graph_store.column import Mask
from densigraph.graph_store.files.tables import read_nodes
from densigraph.graph_store.snapshot import Snapshot


class _AnyText(PathConvertor):
    """Starlette's `path` stops at a line break, and would read the id `a\\n` as `a`."""

    regex = r"[\s\S]+"


register_url_convertor("text", _AnyText())
router = APIRouter(prefix="/v1/graphs/{graph}/nodes", tags=["nodes"])

_NODE = json_content(reference("Node"))
_OBJECT_EXPANSION = 8
"""The memory that a value takes as Python objects and then as JSON, for each byte stored."""


class NodeBatchAdded(uploads.Noticed, uploads.NodesAdded):
    pass


@router.post(
    "",
    response_model=NodeBatchAdded,
    responses=ACCEPTED,
    openapi_extra=request_body(table_content(array_of("Node"))),
)
async def add_nodes(
    request: Request, graph: str, options: Annotated[uploads.BatchOptions, Query()]
) -> Response:
    """Add a batch, all or nothing. A row whose `_id` exists is merged into that node."""
    format = options.format or table_format(request)
    return await uploads.upload(
        request,
        "addNodes",
        format,
        lambda data: (read_nodes(data, format, options),),
        partial(uploads.add_nodes, overwrite=options.overwrite),
    )


@router.get("", responses={200: {"content": page_content("Node")}})
async def list_nodes(request: Request, graph: str, page: Annotated[Page, Query()]) -> Response:
    """A page of nodes, in the order that they were added."""

    def labelled(snapshot: Snapshot) -> Mask:
        return snapshot.nodes_labelled(page.label)

    return await page_response(
        request,
        graph,
        page,
        Snapshot.select_nodes,
        lambda snapshot: snapshot.node_count,
        labelled if page.label else None,
    )


@router.get("/{id:text}", responses={200: {"content": _NODE}})
async def get_node(request: Request, graph: str, id: str) -> Response:
    """One node, with only the properties that it has."""
    engine = engine_of(request)

    def work(task: Task) -> Response:
        return _node(engine, task, engine.snapshot(graph, task), id).render()

    return await read(request, work, graph)


def _node(engine: Engine, task: Task, snapshot: Snapshot, id: str) -> Document:
    """A node as JSON, whose memory stays reserved."""
    before = task.memory.size
    engine.budget.hold(task, before + _OBJECT_EXPANSION * snapshot.node_bytes(id))
    document = Document(to_json(snapshot.node(id)))
    engine.budget.count(task.memory, before + document.nbytes)
    return document


@router.patch(
    "/{id:text}", responses={200: {"content": _NODE}, **ACCEPTED}, openapi_extra=request_body(_NODE)
)
async def patch_node(request: Request, graph: str, id: str) -> Response:
    """Set properties. Null removes one, and `_labels` replaces the labels."""
    require_write(request)
    changes = await json_body(request, dict)

    def work(task: Task) -> Reply:
        with engine_of(request).write(graph, task) as transaction:
            merging = transaction.snapshot.write_bytes(1, changes)
            engine_of(request).budget.hold(task, task.memory.size + merging)
            transaction.patch_node(id, changes)
            return _node(engine_of(request), task, transaction.snapshot, id)

    return await respond(request, work, "patchNode", graph, lane="change")


@router.delete("/{id:text}", status_code=204, responses=ACCEPTED)
async def delete_node(request: Request, graph: str, id: str) -> Response:
    """Delete a node with its edges."""
    require_write(request)

    def work(task: Task) -> Reply:
        with engine_of(request).write(graph, task) as transaction:
            scanned = transaction.snapshot.edge_count * SCAN_BYTES_A_ROW
            engine_of(request).budget.hold(task, scanned)
            transaction.delete_node(id)
        return NO_CONTENT

    return await respond(request, work, "deleteNode", graph, lane="change")
