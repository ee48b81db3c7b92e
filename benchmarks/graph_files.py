"""Reading GraphML and GML, beside igraph's readers of the same files."""

import atexit
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import igraph
import numpy as np

from benchmarks.harness import Cell
from densigraph.graph_store.files.graphs import GraphFormat, read_graph

NODES, EDGES = 200_000, 1_000_000


def _file(format: GraphFormat) -> Path:
    """A random graph with names, coordinates and weights, as igraph writes it."""
    random = np.random.default_rng(0)
    graph = igraph.Graph(NODES, random.integers(NODES, size=(EDGES, 2)).tolist())
    graph.vs["name"] = [f"n{row}" for row in range(NODES)]
    graph.vs["x"] = random.random(NODES).tolist()
    graph.es["weight"] = random.random(EDGES).tolist()
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    graph.write(str(folder / "graph"), format)
    return folder / "graph"


def _ours(format: GraphFormat, file: Path) -> tuple[int, int]:
    nodes, edges = read_graph(file, format)
    return len(nodes), len(edges)


def _igraph(format: GraphFormat, file: Path) -> tuple[int, int]:
    graph = igraph.read(str(file), format)
    return graph.vcount(), graph.ecount()


def cells() -> Iterator[Cell]:
    for format in ("graphml", "gml"):
        yield Cell(
            "loading",
            f"1M edges as {format}, read",
            1 / 2,
            partial(_file, format),
            partial(_ours, format),
            {"igraph": partial(_igraph, format)},
            lambda file, ours, theirs: all(ours == counts for counts in theirs.values()),
        )
