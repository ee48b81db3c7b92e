"""What the service adds: each mode, GQL, loading, reopening, small writes, the CLI and start-up."""

import atexit
import itertools
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import graphs, shapes
from benchmarks.harness import NO_TARGET, THREADS, Cell
from densigraph import HDBSCAN
from densigraph.graph_store.files.tables import MEDIA_TYPES
from densigraph.graph_store.files.writers import write_table
from densigraph.graph_store.store import Store
from tests.servers import Server, densigraph

MILLION = 10**6
CONFIG = {"nodeProperty": ["x", "y"], "minClusterSize": 50, "minSamples": 10}

served = partial(Cell, in_process=False)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="densigraph-benchmark-")


def _folder() -> Path:
    return Path(tempfile.mkdtemp(dir=_scratch().name))


@cache
def server() -> Server:
    started = Server(_folder(), threads=THREADS)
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


def _nodes(size: int) -> pa.Table:
    x, y = shapes.blobs(size, 2).T
    return pa.table({"_id": pa.array(np.arange(size)).cast(pa.string()), "x": x, "y": y})


def _edges(size: int) -> pa.Table:
    graph = graphs.hubs(size)
    return pa.table({"_from": graph.source, "_to": graph.target, "km": graph.length})


def encoded(table: pa.Table, kind: str) -> bytes:
    return b"".join(write_table(table, kind))


@cache
def loaded(size: int) -> tuple[str, Any]:
    """The path of a graph of that many points, and the points."""
    path, nodes = f"/v1/graphs/points{size}", _nodes(size)
    server().api.put(path).raise_for_status()
    server().api.post(f"{path}/nodes?format=arrow", content=encoded(nodes, "arrow"))
    return path, np.column_stack([nodes["x"], nodes["y"]])


def spoil_the_cache(data: tuple[str, Any]) -> None:
    """Store one coordinate again, so that the next call computes everything."""
    call("PATCH", f"{data[0]}/nodes/0", {"x": float(data[1][0, 0])})


def _bare(data: tuple[str, Any]) -> int:
    return int(HDBSCAN(50, 11, n_jobs=THREADS).fit_predict(data[1]).max()) + 1


def _algo(mode: str, data: tuple[str, Any], accept: str = "*/*", **more: object) -> bytes:
    return call("POST", f"{data[0]}/algo/hdbscan/{mode}", CONFIG | more, Accept=accept)


def _gql(data: tuple[str, Any]) -> bytes:
    query = "CALL algo.hdbscan($config) YIELD cluster RETURN cluster, count(*)"
    return call("POST", f"{data[0]}/query", {"query": query, "parameters": {"config": CONFIG}})


def _same_count(data: object, ours: bytes, theirs: dict[str, int]) -> bool:
    return all(orjson.loads(ours)["clusterCount"] == count for count in theirs.values())


def _mode_cells() -> Iterator[Cell]:
    stats, large = partial(_algo, "stats"), partial(loaded, MILLION)
    cell = partial(served, "service", data=large, before=spoil_the_cache)
    bare = {"the bare algorithm": _bare}
    yield cell("stats, 1M nodes", 1 / 1.15, ours=stats, peers=bare, agree=_same_count, quick=True)
    write = partial(_algo, "write", db={"property": "cluster"})
    yield cell("write, 1M nodes", 1 / 1.25, ours=write, peers=bare, agree=_same_count)
    for kind, target in (("arrow", 1 / 1.25), ("ndjson", 1 / 1.5), ("csv", NO_TARGET)):
        stream = partial(_algo, "stream", accept=MEDIA_TYPES[kind])
        yield cell(f"stream as {kind}, 1M nodes", target, ours=stream, peers=bare)
    yield cell("run, 1M nodes", NO_TARGET, ours=partial(_algo, "run"), peers=bare)
    yield cell("GQL CALL and count, 1M nodes", 1 / 1.25, ours=_gql, peers=bare)
    yield cell(
        "stats from the cached forest, 1M nodes", NO_TARGET, ours=stats, peers=bare, before=None
    )

    def allowance(data: tuple[str, Any]) -> int:
        for _ in range(3):
            call("GET", "/healthz")
        return _bare(data)

    small = {"three /healthz and the bare algorithm": allowance}
    yield cell(
        "stats, 500 nodes", 1, data=partial(loaded, 500), ours=stats, peers=small, quick=True
    )


def _load_cell(part: str, make: Callable[[], pa.Table], kind: str) -> Cell:
    def data() -> Path:
        file = _folder() / f"{part}.{kind}"
        file.write_bytes(encoded(make(), kind))
        server()
        return file

    def empty(file: Path) -> None:
        call("PUT", "/v1/graphs/loading")
        call("DELETE", "/v1/graphs/loading")
        call("PUT", "/v1/graphs/loading")

    def ours(file: Path) -> None:
        call("POST", f"/v1/graphs/loading/{part}?format={kind}", file.read_bytes())

    def theirs(file: Path) -> None:
        with duckdb.connect(_folder() / "peer.duckdb") as database:
            if kind == "arrow":
                database.register("rows", pa.ipc.open_stream(file.read_bytes()).read_all())
            source = "rows" if kind == "arrow" else f"'{file}'"
            database.execute(f"CREATE TABLE loaded AS FROM {source}; CHECKPOINT")

    name = f"{'1M nodes' if part == 'nodes' else '5M edges'} as {kind}, over HTTP"
    return served("loading", name, 1 / 3, data, ours, {"DuckDB": theirs}, before=empty)


def _stored() -> Path:
    folder = _folder()
    store = Store(folder)
    store.create("large")
    with store.write("large") as transaction:
        transaction.add_nodes(_nodes(MILLION))
        transaction.add_edges(_edges(MILLION))
    store.close()
    return folder


def _reopen(folder: Path) -> None:
    store = Store(folder)
    store.snapshot("large").edge_ends  # noqa: B018
    store.close()


def _write_singly(path: str) -> None:
    for number in itertools.islice(_numbers, 1000):
        call("POST", f"{path}/nodes", [{"_id": f"{os.getpid()}-{number}", "x": 1.5, "y": 2.5}])


_numbers = itertools.count()


def _table_file(size: int) -> tuple[Path, Any]:
    file, nodes = _folder() / "points.parquet", _nodes(size)
    pq.write_table(nodes, file)
    return file, np.column_stack([nodes["x"], nodes["y"]])


def _cluster_file(data: tuple[Path, Any]) -> None:
    options = "--node-property", "x,y", "--min-cluster-size", 50, "--min-samples", 10
    densigraph("cluster", data[0], *options, "-o", _folder() / "out.parquet").check_returncode()


def _start(cold: bool, folder: Path) -> None:
    """Up to ready. The server is then killed, so that no time to stop is counted."""
    Server(_folder(), **({"cache_dir": _folder()} if cold else {})).process.kill()


def cells() -> Iterator[Cell]:
    yield from _mode_cells()
    for part, make in (("nodes", _nodes), ("edges", _edges)):
        for kind in ("csv", "parquet", "arrow"):
            yield _load_cell(part, partial(make, MILLION), kind)
    yield served(
        "store",
        "1,000 one-node writes into 1M nodes",
        1 / 1.25,
        lambda: (loaded(MILLION)[0], loaded(0)[0]),
        lambda paths: _write_singly(paths[0]),
        {"the same into an empty graph": lambda paths: _write_singly(paths[1])},
    )
    yield Cell("store", "reopen 1M nodes and 5M edges", 1, _stored, _reopen, {}, allowed_s=3)
    for name, size in (("500", 500), ("1M", MILLION)):
        file, bare = partial(_table_file, size), {"the bare algorithm": _bare}
        yield served(
            "command", f"cluster, {name} rows of Parquet", NO_TARGET, file, _cluster_file, bare
        )
    start = partial(served, "start", target=1, data=_folder, peers={})
    yield start("ready, once compiled", ours=partial(_start, False), allowed_s=3, quick=True)
    yield start("ready, with the one-time compile", ours=partial(_start, True), allowed_s=60)
