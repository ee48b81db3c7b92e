"""One wide table of events, added as a graph."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from densigraph.app.http import uploads
from densigraph.app.http.calls import ACCEPTED
from densigraph.app.http.media import table_format
from densigraph.app.http.schemas import request_body, table_content
from densigraph.app.http.transfer import Imported, add_graph
from densigraph.graph_store.files.events import Events, read_events

router = APIRouter(prefix="/v1/graphs/{graph}/events", tags=["files"])


class EventOptions(uploads.BatchOptions):
    entities: str
    """The columns whose cells are nodes, with their labels: `account_id:Account,ip:IP`."""
    key: str | None = None
    """The column that identifies a row, so that one which is sent again adds nothing."""


@router.post(
    "",
    response_model=Imported,
    responses=ACCEPTED,
    openapi_extra=request_body(table_content({"type": "array", "items": {"type": "object"}})),
)
async def add_events(
    request: Request, graph: str, options: Annotated[EventOptions, Query()]
) -> Response:
    """Add a table whose rows name several entities, all or nothing.

    Each cell of an entity is a node with an id such as `Account:17`. The first entity is joined
    to each of the others, and a blank cell gives no edge. The other columns go on the edges.
    """
    format = options.format or table_format(request)
    events = Events.parse(options.entities, options.key)
    return await uploads.upload(
        request,
        "addEvents",
        format,
        lambda data: read_events(data, format, events, options),
        add_graph,
    )
