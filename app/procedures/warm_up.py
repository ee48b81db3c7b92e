"""Compiling every kernel, or loading it from the disk cache, by running each procedure."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from algorithms.workers import Workers
from app.distance.cache import Cache
from app.procedures.record import Call
from app.procedures.registry import PROCEDURES
from graph_store.snapshot import Snapshot
from graph_store.transaction import Transaction

_DISTANCES: dict[str, dict[str, Any]] = {
    "hop count": {},
    "weighted paths": {"weight": "length", "via": "via", "maxDegree": 9},
    "structural paths": {"metric": "structural"},
    "points": {"nodeProperty": ["x", "y"]},
}
_CALLS: dict[str, dict[str, Any]] = {
    "hdbscan": {"minSamples": 2, "assignNoise": True},
    "dbscan": {"minPts": 3, "assignNoise": True},
}


def warm_up(workers: Workers, on_step: Callable[[str, int, int], None]) -> None:
    """`on_step` hears each step's name, how many are done and how many there are."""
    snapshot = _sample()
    for done, (step, distance) in enumerate(_DISTANCES.items()):
        on_step(step, done, len(_DISTANCES))
        for name, keys in _CALLS.items():
            procedure = PROCEDURES[name]
            columns = frozenset(column.name for column in procedure.columns)
            config = procedure.config.model_validate(distance | keys)
            procedure.compute(config, Call(snapshot, workers, Cache(0), columns))


def _sample() -> Snapshot:
    """Two rings with a `via` node, and a stray: clusters and noise under every distance."""
    rows = np.arange(25)
    random = np.random.default_rng(0)
    x, y = random.random((2, len(rows))) + 10 * (rows // 12)
    labels = [["via"] if row == 0 else [] for row in rows]
    ring = rows[:24]
    transaction = Transaction(Snapshot.empty())
    transaction.add_nodes(pa.table({"_id": rows, "_labels": labels, "x": x, "y": y}))
    ends = {"_from": ring, "_to": ring // 12 * 12 + (ring + 1) % 12}
    transaction.add_edges(pa.table(ends | {"length": random.random(len(ring))}))
    return transaction.snapshot
