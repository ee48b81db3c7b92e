"""A graph's nodes with a clustering beside them, in their stored order."""

from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from fastapi import APIRouter, Request, Response

from densigraph.app.http.calls import ACCEPTED, respond
from densigraph.app.http.context import engine_of
from densigraph.app.http.json_bodies import json_body
from densigraph.app.http.pages import SCAN_BYTES_A_ROW
from densigraph.app.http.replies import Reply, Rows, negotiate
from densigraph.app.http.schemas import json_content, request_body, table_content
from densigraph.app.pipeline.beside import beside
from densigraph.app.pipeline.modes import parse_config
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.errors import Refusal
from densigraph.app.service.task import Task
from densigraph.app.spaces.config import NodesConfig, listed
from densigraph.graph_store.files.graphs import without_empty_columns

router = APIRouter(prefix="/v1/graphs/{graph}", tags=["files"])

if TYPE_CHECKING:
    Labelling = str
else:
    Labelling = StrEnum(
        "Labelling", {name: name for name, each in PROCEDURES.items() if each.writable}
    )


@router.post(
    "/labelled/{procedure}",
    response_class=Response,
    responses={200: {"content": table_content({"type": "object"})}, **ACCEPTED},
    openapi_extra=request_body(json_content({"type": "object"}), required=False),
)
async def labelled_nodes(request: Request, graph: str, procedure: Labelling) -> Response:
    """The nodes in their stored order, with their properties and then a procedure's columns.

    The body is that procedure's config. A node that the run leaves out keeps its row, with no
    result, unless it lacks the `nodeLabels` or is a `via` node.
    """
    engine, called = engine_of(request), PROCEDURES[str(procedure)]
    negotiate(request.headers.get("accept", ""))
    config = await json_body(request, partial(parse_config, called, "run"))
    assert isinstance(config, NodesConfig)
    if config.yield_ and "nodeId" not in config.yield_:
        raise Refusal("yield needs nodeId here, to match results with nodes.", field="yield")
    engine.require_graph(graph)

    def work(task: Task) -> Reply:
        snapshot = engine.snapshot(graph, task)
        results = engine.call_on(snapshot, called, "run", config, task).table
        assert results is not None
        engine.budget.count(task.memory, task.memory.size + results.nbytes)
        with engine.budget.reserve(task, snapshot.node_count * SCAN_BYTES_A_ROW):
            is_kept = ~snapshot.nodes_labelled(listed(getattr(config, "via", None)))
            if config.node_labels:
                is_kept &= snapshot.nodes_labelled(listed(config.node_labels))
            nodes = snapshot.select_nodes(np.flatnonzero(is_kept)).without_empty()
            repeats = 1 + len(results) // max(int(is_kept.sum()), 1)
            needed = (1 + repeats) * nodes.nbytes + 2 * results.nbytes
        engine.budget.hold(task, task.memory.size + needed)  # until `respond` sizes it to the reply
        own = without_empty_columns(nodes.table())
        is_whole = config.limit < 0 and config.order is None
        return Rows(beside(own, own["_id"], results, keep_order=is_whole))

    return await respond(request, work, called.name, graph, "labelled")
