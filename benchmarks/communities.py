"""Communities with no tuning, by one HTTP call, beside igraph's Leiden."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import igraph
import numpy as np

from benchmarks.harness import Cell
from benchmarks.serving import add_a_loop, served, stats, stored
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

    path = stored({"_id": np.arange(count)}, {"_from": ends[:, 0], "_to": ends[:, 1]})
    return Loaded(path, igraph.Graph(count, ends))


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
            lambda data: stats("auto", {}, data.path),
            peers,
            before=lambda data: add_a_loop(data.path),
        )
