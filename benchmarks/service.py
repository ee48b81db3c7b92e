"""What the service adds: each mode, GQL, loading, reopening and small writes."""

import itertools
import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import orjson
import pyarrow as pa

from benchmarks import graphs, shapes
from benchmarks.harness import NO_TARGET, THREADS, Cell
from benchmarks.serving import (
    call,
    empty_the_graph,
    encoded,
    new_folder,
    rewrite_a_node,
    served,
    server,
    stored,
)
from densigraph import HDBSCAN
from densigraph.graph_store.files.tables import MEDIA_TYPES
from densigraph.graph_store.store import Store

MILLION = 10**6
CONFIG = {"nodeProperty": ["x", "y"], "minClusterSize": 50, "minSamples": 10}


def point_table(size: int) -> pa.Table:
    x, y = shapes.blobs(size, 2).T
    return pa.table({"_id": pa.array(np.arange(size)).cast(pa.string()), "x": x, "y": y})


def _edges(size: int) -> pa.Table:
    graph = graphs.hubs(size)
    return pa.table({"_from": graph.source, "_to": graph.target, "km": graph.length})


@cache
def loaded(size: int) -> tuple[str, Any]:
    """The path of a graph of that many points, and the points."""
    nodes = point_table(size)
    return stored(nodes), np.column_stack([nodes["x"], nodes["y"]])


def spoil_the_cache(data: tuple[str, Any]) -> None:
    rewrite_a_node(data[0])


def bare_algorithm(data: tuple[str, Any]) -> int:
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
    bare = {"the bare algorithm": bare_algorithm}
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
        return bare_algorithm(data)

    small = {"three /healthz and the bare algorithm": allowance}
    yield cell(
        "stats, 500 nodes", 1, data=partial(loaded, 500), ours=stats, peers=small, quick=True
    )


def _load_cell(part: str, make: Callable[[], pa.Table], kind: str) -> Cell:
    def data() -> Path:
        file = new_folder() / f"{part}.{kind}"
        file.write_bytes(encoded(make(), kind))
        server()
        return file

    def empty(file: Path) -> None:
        empty_the_graph("/v1/graphs/loading")

    def ours(file: Path) -> None:
        call("POST", f"/v1/graphs/loading/{part}?format={kind}", file.read_bytes())

    def theirs(file: Path) -> None:
        with duckdb.connect(new_folder() / "peer.duckdb") as database:
            if kind == "arrow":
                database.register("rows", pa.ipc.open_stream(file.read_bytes()).read_all())
            source = "rows" if kind == "arrow" else f"'{file}'"
            database.execute(f"CREATE TABLE loaded AS FROM {source}; CHECKPOINT")

    name = f"{'1M nodes' if part == 'nodes' else '5M edges'} as {kind}, over HTTP"
    return served("loading", name, 1 / 3, data, ours, {"DuckDB": theirs}, before=empty)


def _stored_folder() -> Path:
    folder = new_folder()
    store = Store(folder)
    store.create("large")
    with store.write("large") as transaction:
        transaction.add_nodes(point_table(MILLION))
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


def cells() -> Iterator[Cell]:
    yield from _mode_cells()
    for part, make in (("nodes", point_table), ("edges", _edges)):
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
    yield Cell("store", "reopen 1M nodes and 5M edges", 1, _stored_folder, _reopen, {}, allowed_s=3)
