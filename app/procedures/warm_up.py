"""Compiling every kernel, or loading it from the disk cache, by running each procedure."""

import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from subprocess import DEVNULL, PIPE, Popen
from threading import Thread
from typing import Any

import numpy as np
import pyarrow as pa

from densigraph.algorithms.compiling import on_compile
from densigraph.algorithms.dbscan import dbscan
from densigraph.algorithms.graphs.kruskal import Kruskal
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.hierarchy.condensed_tree import condense
from densigraph.algorithms.kernels.buckets import Edges
from densigraph.algorithms.machine import usable_memory
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.space import Forest, Layout
from densigraph.algorithms.workers import Workers
from densigraph.app.models.ids import places_of_sorted
from densigraph.app.pipeline.record import Call
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.validation import keys_of, validated
from densigraph.app.spaces.cache import Cache
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

_DISTANCES: dict[str, dict[str, Any]] = {
    "hop count": {},
    "weighted paths": {"weight": "length", "via": "via", "maxDegree": 9},
    "structural paths": {"metric": "structural"},
    "points": {"nodeProperty": ["x", "y"]},
    "long vectors": {"nodeProperty": "vector", "metric": "cosine"},
    "shared via nodes": {"via": "via", "minShared": 2},
    "points with node weights": {"nodeProperty": ["x", "y"], "nodeWeight": "copies"},
    "paths with node weights": {"weight": "length", "via": "via", "nodeWeight": "copies"},
}
_KEYS: dict[str, Any] = {"minSamples": 2, "assignNoise": True}
"""Given to each procedure that takes them."""
_ONLY_STEP = dict.fromkeys(("subclu", "outline", "levels", "changes"), "points")
_ONLY_STEP["layout"] = "hop count"
"""Procedures that need coordinates, or are slow and have no kernels for each distance."""
_OWN_KEYS: dict[str, dict[str, Any]] = {
    "subclu": {"eps": 1.0},
    "explain": {"nodeId": "5"},
    "changes": {"seedProperty": "earlier"},
}
_NEW_NODE = {"edges": [{"_from": "new", "_to": end, "length": 1.0} for end in (1, 2, 5)]}
_NEW_POINT = {"nodes": [{"x": 100.0, "y": 1.0, "vector": [1.0] * 40}]}
_BYTES_FOR_TWO = 1500 << 20
"""The memory in which two processes can compile at once."""


def warm_up(workers: Workers, on_step: Callable[[str, int, int], None]) -> None:
    """`on_step` hears each step's name, how many are done and how many there are."""
    steps = _steps(PROCEDURES.keys(), workers)
    with _second_compiler(workers.threads):
        for done, (name, step) in enumerate(steps.items()):
            on_step(name, done, len(steps))
            step()


def _steps(procedures: Collection[str], workers: Workers) -> dict[str, Callable[[], None]]:
    snapshot = _sample()
    run = partial(_run_procedures, procedures, snapshot, workers)
    steps = {name: partial(run, name) for name in _DISTANCES}
    return {**steps, "large inputs": partial(_run_large_inputs, snapshot, workers)}


@contextmanager
def _second_compiler(threads: int) -> Iterator[None]:
    """At the first compile, start a process that takes the steps from the other end.

    A process compiles on one core alone. Each finds the other's kernels in the disk cache.
    """
    command = sys.executable, "-P", "-m", __name__
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with ExitStack() as stack:

        def start(number: int) -> None:
            if number == 1 and threads > 1 and usable_memory() >= _BYTES_FOR_TWO:
                with suppress(OSError):  # this process then compiles them all
                    stack.enter_context(Popen(command, stdin=PIPE, stderr=DEVNULL, env=variables))

        with on_compile(start):
            yield


def _run_procedures(
    names: Collection[str], snapshot: Snapshot, workers: Workers, step: str
) -> None:
    distance, cache = _DISTANCES[step], Cache(1 << 26)
    for name, procedure in PROCEDURES.items():
        if name not in names or _ONLY_STEP.get(name, step) != step:
            continue
        keys = {key: _KEYS[key] for key in keys_of(procedure.config) if key in _KEYS}
        keys |= _OWN_KEYS.get(name, {})
        if name == "predict":
            keys |= _NEW_POINT if "nodeProperty" in distance else _NEW_NODE
        config = validated(procedure.config, distance | keys)
        columns = frozenset(column.name for column in procedure.columns)
        procedure.compute(config, Call(snapshot, workers, cache, columns))


def _run_large_inputs(snapshot: Snapshot, workers: Workers) -> None:
    places_of_sorted(snapshot.node_ids[:1], snapshot.node_ids[:1])
    many = np.random.default_rng(0).random((33_000, 2))  # enough to be split between threads
    dbscan(PointSpace(many), 0.01, 5, workers)
    users, hubs = np.divmod(np.arange(120, dtype=np.int32), 3)  # all share all three via nodes
    dbscan(GraphSpace(43, users, hubs + 40, size=40, min_shared=2), 2, 5, workers)
    roads = np.random.default_rng(0).integers(2000, size=(2, 2500))  # chains, and enough to sweep
    dbscan(GraphSpace(2000, *roads, size=200), 9, 5, workers)
    _warm_large_forests(workers)


def _warm_large_forests(workers: Workers) -> None:
    """Enough edges for two of Kruskal's batches and for a wide tier, and a forest with a layout."""
    path = np.arange(1_000_001, dtype=np.int32)
    kruskal = Kruskal(len(path), len(path))
    kruskal.add([Edges(path[:-1], path[1:], np.ones(len(path) - 1))], workers)
    edges = kruskal.forest(workers)
    condense(Forest(*edges, np.zeros(len(path))), len(path), workers)
    source, target, weight = edges.part(0, 8)
    layout = Layout(source, target, path[:9])
    condense(Forest(source, target, weight, np.zeros(9), layout=layout), 2, workers)


def _sample() -> Snapshot:
    """Two rings with some `via` nodes, and a stray: clusters and noise under every distance."""
    rows, random = np.arange(81), np.random.default_rng(0)
    vectors = random.normal(size=(len(rows), 40)) + 10 * random.normal(size=(3, 40))[rows // 40]
    labels = [["via"] if row < 3 else [] for row in rows]
    nodes = {"_id": rows, "_labels": labels, "x": vectors[:, 0], "y": vectors[:, 1]}
    nodes["copies"] = 1 + rows % 2
    ring = rows[:-1]
    ends = {"_from": ring, "_to": ring // 40 * 40 + (ring + 1) % 40}
    transaction = Transaction(Snapshot.empty())
    transaction.add_nodes(pa.table(nodes | {"vector": vectors.tolist(), "earlier": rows // 40}))
    transaction.add_edges(pa.table(ends | {"length": random.random(len(ring))}))
    return transaction.snapshot


def _exit_with_parent() -> None:
    os.read(0, 1)  # which returns when the parent closes the pipe, or dies
    os._exit(0)


if __name__ == "__main__":
    Thread(target=_exit_with_parent, daemon=True).start()
    # The parent begins with `auto`, and the two would compile the same kernels in step.
    for last_step in reversed(_steps(PROCEDURES.keys() - {"auto"}, Workers()).values()):
        last_step()
