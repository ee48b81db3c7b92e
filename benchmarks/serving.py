"""The server that cells call, the graphs that they store in it, and their scratch folders."""

import atexit
import os
import tempfile
from collections.abc import Mapping
from functools import cache, partial
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa

from benchmarks.harness import THREADS, Cell
from densigraph.graph_store.files.tables import MEDIA_TYPES
from densigraph.graph_store.files.writers import write_table
from tests.servers import Server

Keys = dict[str, Any]
Columns = Mapping[str, Any] | pa.Table

served = partial(Cell, in_process=False)
_numbers = count()


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="densigraph-benchmark-")


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_scratch().name))


@cache
def server() -> Server:
    started = Server(new_folder(), threads=THREADS)
    atexit.register(started.stop)
    return started


@cache
def _connection(process: int) -> HTTPConnection:
    """The lightest client there is, so that its own time flatters no ratio."""
    return HTTPConnection(server().url.removeprefix("http://"))


def call(method: str, path: str, body: object = None, **headers: str) -> bytes:
    connection = _connection(os.getpid())
    sent = body if body is None or isinstance(body, bytes) else orjson.dumps(body)
    connection.request(method, path, sent, {k.replace("_", "-"): v for k, v in headers.items()})
    response = connection.getresponse()
    answer = response.read()
    assert response.status < 300, answer
    return answer


def encoded(table: pa.Table, kind: str) -> bytes:
    return b"".join(write_table(table, kind))


def stored(nodes: Columns, edges: Columns | None = None) -> str:
    """The path of a new graph on the server."""
    path, api = f"/v1/graphs/graph{next(_numbers)}", server().api
    api.put(path).raise_for_status()
    for part, columns in (("nodes", nodes), ("edges", edges)):
        if columns is not None:
            body = encoded(pa.table(columns), "arrow")
            api.post(f"{path}/{part}?format=arrow", content=body).raise_for_status()
    return path


def empty_the_graph(path: str) -> None:
    """Leave an empty graph there, whether or not there was one."""
    for method in ("PUT", "DELETE", "PUT"):
        call(method, path)


def rewrite_a_node(path: str) -> None:
    """Store the `x` of the node 0 again, so that a run which reads it finds nothing cached."""
    node = f"{path}/nodes/0"
    call("PATCH", node, {"x": orjson.loads(call("GET", node))["x"]})


def add_a_loop(path: str, **properties: object) -> None:
    """Give the node 0 an edge to itself, so that a run along edges finds nothing cached."""
    call("POST", f"{path}/edges", [{"_from": "0", "_to": "0", **properties}])


def stats(name: str, keys: Keys, path: str) -> Keys:
    """A procedure's statistics."""
    answer: Keys = orjson.loads(call("POST", f"{path}/algo/{name}/stats", keys))
    return answer


def stream(name: str, keys: Keys, path: str) -> pa.Table:
    """A procedure's rows, sent as Arrow."""
    answer = call("POST", f"{path}/algo/{name}/stream", keys, Accept=MEDIA_TYPES["arrow"])
    return pa.ipc.open_stream(answer).read_all()
