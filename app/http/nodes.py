"""A graph's nodes."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from densigraph.app.http import uploads
from densigraph.app.http.bodies import json_body, table_format
from densigraph.app.http.calls import ACCEPTED, respond
from densigraph.app.http.context import engine_of, require_write
from densigraph.app.http.pages import Page, page_content, page_of
from densigraph.app.http.replies import NO_CONTENT, Document, Reply, to_json
from densigraph.app.http.schemas import (
    array_of,
    json_content,
    reference,
    request_body,
    table_content,
)
from densigraph.app.service.task import Task
from densigraph.graph_store.files.tables import read_nodes


class _AnyText(PathConvertor):
    """Starlette's `path` stops at a line break, and would read the id `a\\n` as `a`."""

    regex = r"[\s\S]+"


register_url_convertor("text", _AnyText())
router = APIRouter(prefix="/v1/graphs/{graph}/nodes", tags=["nodes"])

_NODE = json_content(reference("Node"))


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
        uploads.add_nodes,
    )


@router.get("", responses={200: {"content": page_content("Node")}})
def list_nodes(request: Request, graph: str, page: Annotated[Page, Query()]) -> Response:
    """A page of nodes, in the order that they were added."""
    snapshot = engine_of(request).snapshot(graph)
    nodes = snapshot.nodes
    if page.label:
        nodes = nodes.filter(snapshot.nodes_labelled(page.label))
    return page_of(request, nodes, page)


@router.get("/{id:text}", responses={200: {"content": _NODE}})
def get_node(request: Request, graph: str, id: str) -> Response:
    """One node, with only the properties that it has."""
    return Document(to_json(engine_of(request).snapshot(graph).node(id))).render()


@router.patch(
    "/{id:text}", responses={200: {"content": _NODE}, **ACCEPTED}, openapi_extra=request_body(_NODE)
)
async def patch_node(request: Request, graph: str, id: str) -> Response:
    """Set properties. Null removes one, and `_labels` replaces the labels."""
    require_write(request)
    changes = await json_body(request)

    def work(task: Task) -> Reply:
        with engine_of(request).write(graph, task) as transaction:
            transaction.patch_node(id, changes)
            return Document(to_json(transaction.snapshot.node(id)))

    return await respond(request, work, "patchNode", graph)


@router.delete("/{id:text}", status_code=204, responses=ACCEPTED)
async def delete_node(request: Request, graph: str, id: str) -> Response:
    """Delete a node with its edges."""
    require_write(request)

    def work(task: Task) -> Reply:
        with engine_of(request).write(graph, task) as transaction:
            transaction.delete_node(id)
        return NO_CONTENT

    return await respond(request, work, "deleteNode", graph)
