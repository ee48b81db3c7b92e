"""A graph's edges."""

from typing import Annotated

import numpy as np
import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from densigraph.algorithms.arrays import Mask
from densigraph.app.http import uploads
from densigraph.app.http.calls import ACCEPTED, respond
from densigraph.app.http.context import engine_of, require_write
from densigraph.app.http.media import table_format
from densigraph.app.http.pages import SCAN_BYTES_A_ROW, Page, page_content, page_response
from densigraph.app.http.replies import Document, Reply, to_json
from densigraph.app.http.schemas import array_of, request_body, table_content
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Model
from densigraph.app.service.task import Task
from densigraph.graph_store.files.tables import read_edges
from densigraph.graph_store.snapshot import Snapshot

router = APIRouter(prefix="/v1/graphs/{graph}/edges", tags=["edges"])


class EdgeFilter(Model):
    from_: tuple[str, ...] = Field((), alias="from")
    """Only the edges that start at one of these nodes."""
    to: tuple[str, ...] = ()
    """Only the edges that end at one of these nodes."""
    label: tuple[str, ...] = ()
    """Only the edges with one of these labels."""

    @property
    def narrows(self) -> bool:
        return bool(self.from_ or self.to or self.label)

    def mask(self, snapshot: Snapshot) -> Mask:
        mask = np.ones(snapshot.edge_count, np.bool_)
        for ids, ends in zip((self.from_, self.to), snapshot.edge_ends, strict=True):
            if ids:
                mask &= np.isin(ends, snapshot.rows_of(pa.array(ids)))
        return mask & snapshot.edges_labelled(self.label) if self.label else mask


class EdgePage(EdgeFilter, Page):
    pass


class EdgeDeletion(EdgeFilter):
    all: bool = False
    """True to delete every edge, with no filter."""


class EdgeBatchAdded(uploads.Noticed, uploads.EdgesAdded):
    pass


class EdgesDeleted(Model):
    deleted: int


@router.post(
    "",
    response_model=EdgeBatchAdded,
    responses=ACCEPTED,
    openapi_extra=request_body(table_content(array_of("Edge"))),
)
async def add_edges(
    request: Request, graph: str, options: Annotated[uploads.BatchOptions, Query()]
) -> Response:
    """Add a batch, all or nothing. An end that is not yet a node becomes one."""
    format = options.format or table_format(request)
    return await uploads.upload(
        request,
        "addEdges",
        format,
        lambda data: (read_edges(data, format, options),),
        uploads.add_edges,
    )


@router.get("", responses={200: {"content": page_content("Edge")}})
async def list_edges(request: Request, graph: str, page: Annotated[EdgePage, Query()]) -> Response:
    """A page of edges, in the order that they were added."""
    return await page_response(
        request,
        graph,
        page,
        Snapshot.select_edges,
        lambda snapshot: snapshot.edge_count,
        page.mask if page.narrows else None,
    )


@router.delete("", response_model=EdgesDeleted, responses=ACCEPTED)
async def delete_edges(
    request: Request, graph: str, chosen: Annotated[EdgeDeletion, Query()]
) -> Response:
    """Delete the edges that match all the filters given. Their nodes stay."""
    require_write(request)
    if not chosen.narrows and not chosen.all:
        raise Refusal("Choose the edges in the query string: from, to, label, or all=true.")

    def work(task: Task) -> Reply:
        with engine_of(request).write(graph, task) as transaction:
            scanned = transaction.snapshot.edge_count * SCAN_BYTES_A_ROW
            engine_of(request).budget.hold(task, scanned)
            rows = np.flatnonzero(chosen.mask(transaction.snapshot))
            transaction.delete_edges(rows)
        return Document(to_json(EdgesDeleted(deleted=len(rows))))

    return await respond(request, work, "deleteEdges", graph, lane="change")
