"""Graphs: creating, describing and dropping them."""

from contextlib import suppress

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from densigraph.app.http.calls import ACCEPTED, read, respond
from densigraph.app.http.context import engine_of, require_write
from densigraph.app.http.pages import SCAN_BYTES_A_ROW
from densigraph.app.http.replies import NO_CONTENT, Reply
from densigraph.app.schema.models import Model
from densigraph.app.service.task import Task
from densigraph.graph_store.errors import NotFound
from densigraph.graph_store.snapshot import Snapshot

router = APIRouter(prefix="/v1/graphs", tags=["graphs"])


class GraphName(Model):
    name: str


class ListedGraph(GraphName):
    bytes: int
    """About how much memory it takes when it is loaded."""


class GraphList(Model):
    graphs: list[ListedGraph]


class Graph(GraphName):
    """A graph's size, its labels with their counts, and its properties with their types."""

    node_count: int
    edge_count: int
    node_labels: dict[str, int]
    edge_labels: dict[str, int]
    node_properties: dict[str, str]
    edge_properties: dict[str, str]


@router.get("")
def list_graphs(request: Request) -> GraphList:
    """The graphs, by name. This loads none of them."""
    store, graphs = engine_of(request).store, []
    for name in store.names():
        with suppress(NotFound):  # it has just been dropped
            graphs.append(ListedGraph(name=name, bytes=store.size(name)))
    return GraphList(graphs=graphs)


@router.put("/{graph}", responses={201: {"model": Graph, "description": "The new graph."}})
async def create_graph(request: Request, response: Response, graph: str) -> Graph:
    """Create an empty graph. One that exists is left as it is."""
    require_write(request)
    if await run_in_threadpool(engine_of(request).store.create, graph):
        response.status_code = 201
        return _described(graph, Snapshot.empty())
    return await describe_graph(request, response, graph)


@router.get("/{graph}")
async def describe_graph(request: Request, response: Response, graph: str) -> Graph:
    """Counts, labels and property types. The `ETag` header changes whenever the graph does."""
    engine = engine_of(request)

    def work(task: Task) -> Graph:
        snapshot = engine.snapshot(graph, task)
        response.headers["ETag"] = f'"{snapshot.version}"'
        scanned = max(snapshot.node_count, snapshot.edge_count) * SCAN_BYTES_A_ROW
        with engine.budget.reserve(task, scanned):
            return _described(graph, snapshot)

    return await read(request, work, graph)


def _described(name: str, snapshot: Snapshot) -> Graph:
    return Graph.model_validate({"name": name, **snapshot.describe()})


@router.delete("/{graph}", status_code=204, responses=ACCEPTED)
async def drop_graph(request: Request, graph: str) -> Response:
    """Delete a graph with all that it holds."""
    require_write(request)

    def work(task: Task) -> Reply:
        engine_of(request).store.drop(graph, task.checkpoint)
        return NO_CONTENT

    return await respond(request, work, "dropGraph", graph, lane="change")
