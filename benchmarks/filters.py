"""HTTP calls with `partitionBy`, `where`, `nodeWeight` and `minShared`, beside those without."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import pyarrow as pa

from benchmarks import shapes
from benchmarks.harness import NO_TARGET, Cell
from benchmarks.serving import add_a_loop, rewrite_a_node, served, stored, stream

MILLION = 10**6
_PLANE = {"nodeProperty": ["x", "y"]}
_SHARING = {"via": "device"}


@cache
def points(size: int) -> str:
    """Points in groups of 100 that are drawn at random, so that the groups overlap everywhere."""
    random, (x, y) = shapes.generator(8), shapes.blobs(size, 2).T
    return stored(
        {
            "_id": np.arange(size),
            "x": x,
            "y": y,
            "shop": random.permutation(size) // 100,
            "age": random.integers(100, size=size),
            "visits": random.integers(1, 3, size),
        }
    )


@cache
def accounts(size: int) -> str:
    """Each account has two devices of its circle of ten, and one of ten hubs."""
    random, account = shapes.generator(9), np.arange(size)
    own = size + account // 10 * 5 + random.integers(5, size=(2, size))
    hub = own.max() + 1 + random.permutation(size) // (size // 10)
    nodes = np.arange(hub.max() + 1)
    labels = pa.array([["account"], ["device"]]).take((nodes >= size).astype(np.int8))
    ends = {"_from": np.tile(account, 3), "_to": np.append(own, hub)}
    return stored({"_id": nodes, "_labels": labels, "shop": nodes // 100}, ends)


def cells() -> Iterator[Cell]:
    for size, count in ((MILLION, "1M"), (10_000, "10k")):
        for name in ("hdbscan", "dbscan"):
            yield from _cells_of(name, size, count)


def _cells_of(name: str, size: int, count: str) -> Iterator[Cell]:
    """Only the large cells have targets."""
    plane, shared, groups = _PLANE, _SHARING, {"partitionBy": "shop"}
    sparser, scaled = groups, {"transform": "standardize"}
    if name == "dbscan":
        plane = plane | {"eps": 50 / size**0.5, "minPts": 5}
        shared = shared | {"eps": 2, "minPts": 5}
        sparser = groups | {"eps": 5.0}  # a group is much thinner than the whole
    for key, what, target, data, plain, added in (
        ("partitionBy", "x 2 in groups of 100", 1 / 2, points, plane, sparser),
        ("partitionBy", "x 2 in groups, standardized", 1 / 2, points, plane | scaled, groups),
        ("partitionBy", "accounts in groups of 100", 1 / 2, accounts, shared, groups),
        ("where", "x 2, of which 99% pass", 1 / 1.25, points, plane, {"where": "n.age > 0"}),
        ("nodeWeight", "x 2", 1 / 1.25, points, plane, {"nodeWeight": "visits"}),
        ("minShared", "accounts, a tenth at each hub", 1 / 3, accounts, shared, {"minShared": 2}),
    ):
        yield served(
            key,
            f"{name}, {count} {what}",
            target if size == MILLION else NO_TARGET,
            partial(data, size),
            partial(stream, name, plain | added),
            {f"no {key}": partial(stream, name, plain)},
            before=rewrite_a_node if data is points else add_a_loop,
        )
