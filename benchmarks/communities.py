"""Communities with no tuning, by one HTTP call, beside igraph's Leiden."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import igraph
import numpy as np
import pyarrow as pa

from benchmarks.harness import Cell
from benchmarks.service import call, encoded, served, server
from benchmarks.shapes import generator

_TARGETS = {"20k": (20_000, 1 / 5), "1M": (1_000_000, 1.0)}


class Loaded(NamedTuple):
    path: str
    graph: igraph.Graph


def _loaded(count: int) -> Loaded:
    """Five edges a node, of which four in five stay in a community of 50 to 1,000 nodes."""
    random = generator(6)
    bounds = np.cumsum(np.exp(random.uniform(np.log(50), np.log(1000), count // 50)).astype(int))
    bounds = np.concatenate([[0], bounds[bounds < count], [count]])
    source = random.integers(0, count, 5 * count)
    community = np.searchsorted(bounds, source, "right")
    inside = random.integers(bounds[community - 1], bounds[community])
    target = np.where(random.random(len(source)) < 0.8, inside, random.permutation(source))
    ends = random.permutation(count)[np.column_stack([source, target])]

    path, api = f"/v1/graphs/communities{count}", server().api
    nodes = pa.table({"_id": pa.array(np.arange(count)).cast(pa.string())})
    edges = pa.table({"_from": ends[:, 0], "_to": ends[:, 1]})
    api.put(path).raise_for_status()
    for part, table in (("nodes", nodes), ("edges", edges)):
        api.post(f"{path}/{part}?format=arrow", content=encoded(table, "arrow")).raise_for_status()
    return Loaded(path, igraph.Graph(count, ends))


def _spoil_the_cache(data: Loaded) -> None:
    """Add one edge, so that the next call computes everything."""
    call("POST", f"{data.path}/edges", b"_from,_to\n0,1\n", Content_Type="text/csv")


def cells() -> Iterator[Cell]:
    peers: Mapping[str, Any] = {
        "Leiden": lambda data: len(data.graph.community_leiden("modularity", n_iterations=2))
    }
    for name, (count, target) in _TARGETS.items():
        yield served(
            "auto",
            f"communities, {name} nodes",
            target,
            partial(_loaded, count),
            lambda data: call("POST", f"{data.path}/algo/auto/stats", {}),
            peers,
            before=_spoil_the_cache,
        )
