"""Whole calls with `partitionBy`, `where`, `nodeWeight` and `minShared`, beside those without."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from benchmarks import shapes
from benchmarks.harness import NO_TARGET, Cell, workers
from densigraph.algorithms.workers import Workers
from densigraph.app.pipeline.modes import execute, parse_config
from densigraph.app.procedures.registry import find_procedure
from densigraph.app.spaces.cache import Cache
from densigraph.app.spaces.once import one_call
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

Keys = dict[str, Any]

SIZE = 10**6
_HUB = 100_000
_PLANE = {"nodeProperty": ["x", "y"]}
_SHARING = {"via": "device"}


def snapshot_of(nodes: Keys, edges: Keys | None = None) -> Snapshot:
    transaction = Transaction(Snapshot.empty())
    transaction.add_nodes(pa.table(nodes))
    if edges:
        transaction.add_edges(pa.table(edges))
    snapshot = transaction.snapshot
    _ = snapshot.id_order, snapshot.edge_ends  # which a graph works out once, for all its runs
    return snapshot


@cache
def points(size: int = SIZE) -> Snapshot:
    """Points in groups of 100 that are drawn at random, so that the groups overlap everywhere."""
    random, (x, y) = shapes.generator(8), shapes.blobs(size, 2).T
    return snapshot_of(
        {
            "x": x,
            "y": y,
            "shop": random.permutation(size) // 100,
            "age": random.integers(100, size=size),
            "visits": random.integers(1, 3, size),
        }
    )


@cache
def accounts(size: int = SIZE) -> Snapshot:
    """Each account has two devices of its circle of ten, and one of a few hubs of 100,000."""
    random, account = shapes.generator(9), np.arange(size)
    own = size + account // 10 * 5 + random.integers(5, size=(2, size))
    hub = own.max() + 1 + random.permutation(size) // _HUB
    nodes = np.arange(hub.max() + 1)
    labels = pa.array([["account"], ["device"]]).take((nodes >= size).astype(np.int8))
    ends = {"_from": np.tile(account, 3), "_to": np.append(own, hub)}
    return snapshot_of({"_id": nodes, "_labels": labels, "shop": nodes // 100}, ends)


def run(name: str, keys: Keys, snapshot: Snapshot, threads: Workers | None = None) -> None:
    """As the service runs a call, with nothing cached: the estimate, and then the rows."""
    procedure = find_procedure(name)
    config = parse_config(procedure, "run", keys)
    with one_call():
        procedure.memory(config, snapshot)
        execute(procedure, "run", config, snapshot, threads or workers(), Cache(0))


def cells() -> Iterator[Cell]:
    on_points = {"hdbscan": _PLANE, "dbscan": _PLANE | {"eps": 0.05, "minPts": 5}}
    on_accounts = {"hdbscan": _SHARING, "dbscan": _SHARING | {"eps": 2, "minPts": 5}}
    groups, scaled = {"partitionBy": "shop"}, {"transform": "standardize"}
    for name in ("hdbscan", "dbscan"):
        plane, shared = on_points[name], on_accounts[name]
        sparser = {"eps": 5.0} if name == "dbscan" else {}  # a group is 10,000 times as thin
        for group, what, target, data, plain, added in (
            ("partitionBy", "10,000 groups of 100 x 2", 1 / 2, points, plane, groups | sparser),
            ("partitionBy", "10,000 groups, standardized", 1 / 2, points, plane | scaled, groups),
            ("partitionBy", "10,000 groups of 100 accounts", NO_TARGET, accounts, shared, groups),
            ("where", "1M x 2, of which 99% pass", 1 / 1.25, points, plane, {"where": "n.age > 0"}),
            ("nodeWeight", "1M x 2", 1 / 1.25, points, plane, {"nodeWeight": "visits"}),
            ("minShared", "1M accounts, hubs of 100k", 1 / 3, accounts, shared, {"minShared": 2}),
        ):
            yield Cell(
                group,
                f"{name}, {what}",
                target,
                data,
                partial(run, name, plain | added),
                {f"no {group}": partial(run, name, plain)},
                rehearsal=lambda _, data=data: data(2000),  # type: ignore[misc]
            )
