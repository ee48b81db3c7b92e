"""What the Python client adds, beside the same calls on a bare connection."""

import os
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from benchmarks.harness import NO_TARGET, Cell
from benchmarks.service import CONFIG, MILLION, loaded, point_table, spoil_the_cache
from benchmarks.serving import call, empty_the_graph, encoded, served, server, stream
from densigraph_client import Client, Graph

_QUERY = "MATCH (n {_id: $id}) RETURN n.x"


@cache
def _client(process: int) -> Client:
    return Client(server().url)


def _graph(path: str) -> Graph:
    return _client(os.getpid()).graph(path.rpartition("/")[2])


def _loading_cell(size: int, name: str) -> Cell:
    path = "/v1/graphs/loading"

    def data() -> tuple[Any, bytes]:
        server()
        return point_table(size).to_pandas(), encoded(point_table(size), "arrow")

    return served(
        "client",
        f"add_nodes, a data frame of {name} rows",
        NO_TARGET,
        data,
        lambda both: _graph(path).add_nodes(both[0]),
        {"bare HTTP": lambda both: call("POST", f"{path}/nodes?format=arrow", both[1])},
        before=lambda _: empty_the_graph(path),
    )


def cells() -> Iterator[Cell]:
    for size, name in ((500, "500"), (MILLION, "1M")):
        yield _loading_cell(size, name)
        cell = partial(served, "client", target=NO_TARGET, data=partial(loaded, size))
        yield cell(
            f"stream to pandas, {name} nodes",
            ours=lambda data: len(_graph(data[0]).stream("hdbscan", **CONFIG).to_pandas()),
            peers={"bare HTTP": lambda data: len(stream("hdbscan", CONFIG, data[0]))},
            before=spoil_the_cache,
        )
        yield cell(
            f"run, {name} nodes",
            ours=lambda data: len(_graph(data[0]).run("hdbscan", **CONFIG).rows),
            peers={
                "bare HTTP": lambda data: len(call("POST", f"{data[0]}/algo/hdbscan/run", CONFIG))
            },
            before=spoil_the_cache,
        )
        body = {"query": _QUERY, "parameters": {"id": "7"}}
        yield cell(
            f"query by id, {name} nodes",
            ours=lambda data: _graph(data[0]).query(_QUERY, id="7").rows,
            peers={"bare HTTP": lambda data, body=body: call("POST", f"{data[0]}/query", body)},
        )
