"""Saved models: `predict` for one row and in bulk, and what keeping ids adds to a write."""

import time
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import hdbscan
import numpy as np
import pyarrow as pa
from sklearn.metrics import adjusted_rand_score

from benchmarks import shapes
from benchmarks.graphs import accounts_via_devices
from benchmarks.harness import THREADS, Cell, Measured
from benchmarks.service import CONFIG, MILLION, loaded, spoil_the_cache
from benchmarks.serving import call, encoded, server, stream
from densigraph.graph_store.files.tables import MEDIA_TYPES

CALLS = 1000
BULK = 100_000

served = partial(Cell, "models", in_process=False)


def _write(data: tuple[str, Any], **keys: object) -> bytes:
    return call("POST", f"{data[0]}/algo/hdbscan/write", CONFIG | keys)


def _saved(path: str, config: dict[str, Any]) -> None:
    keys = config | {"model": "m", "db": {"property": "kept"}}
    server().api.post(f"{path}/algo/hdbscan/write", json=keys).raise_for_status()


@cache
def _points_model(size: int) -> tuple[str, Any]:
    _saved(loaded(size)[0], CONFIG)
    return loaded(size)


def _near(points: Any, count: int) -> Any:
    random = shapes.generator(9)
    return random.choice(points, count) + random.normal(size=(count, 2)) * points.std() / 100


def _new_points(size: int) -> tuple[str, list[dict[str, Any]]]:
    path, points = _points_model(size)
    return path, [{"points": [point]} for point in _near(points, CALLS).tolist()]


def _new_accounts(size: int, min_shared: int | None) -> tuple[str, list[dict[str, Any]]]:
    """Each new account has five devices, which are drawn as the old ones' were, hubs and all."""
    graph, path = accounts_via_devices(size * 10 // 6 + 1), f"/v1/graphs/accounts{size}"
    api = server().api
    if api.put(path).status_code == 201:
        devices = pa.table({"_id": np.arange(graph.size, graph.node_count)})
        api.post(f"{path}/nodes?format=arrow&label=Device", content=encoded(devices, "arrow"))
        edges = pa.table({"_from": graph.source, "_to": graph.target})
        api.post(f"{path}/edges?format=arrow", content=encoded(edges, "arrow"))
    _saved(path, {"via": "Device", "minShared": min_shared})
    used = shapes.generator(9).choice(np.maximum(graph.source, graph.target), (CALLS, 5))
    return path, [{"edges": [{"_from": "new", "_to": to} for to in own]} for own in used.tolist()]


def _one_by_one(data: tuple[str, list[dict[str, Any]]]) -> Measured:
    """The 99th percentile of the calls' times, after one that builds the indexes."""
    path, bodies = data
    times = []
    for body in [bodies[0], *bodies]:
        start = time.perf_counter()
        call("POST", f"{path}/algo/predict/run", body | {"model": "m"})
        times.append(time.perf_counter() - start)
    return Measured(float(np.quantile(times[1:], 0.99)))


def _bulk(size: int) -> tuple[str, Any, bytes, Any]:
    path, points = _points_model(size)
    new = _near(points, BULK)
    body = encoded(pa.table({"x": new[:, 0], "y": new[:, 1]}), "arrow")
    peer = hdbscan.HDBSCAN(
        CONFIG["minClusterSize"],
        CONFIG["minSamples"],
        prediction_data=True,
        core_dist_n_jobs=THREADS,
    )
    return path, new, body, peer.fit(points)


def _our_bulk(data: tuple[str, Any, bytes, Any]) -> Any:
    route = f"{data[0]}/models/m/predict?format=arrow"
    answer = call("POST", route, data[2], Accept=MEDIA_TYPES["arrow"])
    return pa.ipc.open_stream(answer).read_all()["cluster"].to_numpy()


def _their_bulk(data: tuple[str, Any, bytes, Any]) -> Any:
    return hdbscan.approximate_predict(data[3], data[1])[0]


def _alike(data: object, ours: Any, theirs: dict[str, Any]) -> bool:
    """Where both give a cluster. The peer's tree and its rule for noise are approximate."""
    for labels in theirs.values():
        both = (ours >= 0) & (labels >= 0)
        if both.mean() < 0.5 or adjusted_rand_score(ours[both], labels[both]) < 0.95:
            return False
    return True


def cells(size: int = MILLION) -> Iterator[Cell]:
    one = partial(served, target=1, ours=_one_by_one, peers={}, allowed_s=0.005)
    yield one("predict one point among 1M, 99th percentile", data=partial(_new_points, size))
    for min_shared, rule in ((None, ""), (2, ", minShared 2")):
        name = f"predict one account among 1M{rule}, 99th percentile"
        yield one(name, data=partial(_new_accounts, size, min_shared))
    peers = {"hdbscan's approximate_predict": _their_bulk}
    yield served("predict 100k points among 1M", 10, partial(_bulk, size), _our_bulk, peers, _alike)

    def plain(data: tuple[str, Any]) -> bytes:
        return _write(data, db={"property": "plain"})

    kept = {"db": {"property": "kept"}}
    for name, keys in (("seedProperty", {"seedProperty": "kept"}), ("a model", {"model": "m"})):
        yield served(
            f"write 1M nodes, keeping ids by {name}",
            1 / 1.25,
            partial(_points_model, size),
            partial(_write, **kept, **keys),
            {"a plain write": plain},
            before=spoil_the_cache,
        )
    yield served(
        "stream 1M nodes, keeping ids by a model",
        1 / 1.25,
        partial(_points_model, size),
        lambda data: len(stream("hdbscan", CONFIG | {"model": "m"}, data[0])),
        {"a plain stream": lambda data: len(stream("hdbscan", CONFIG, data[0]))},
        before=spoil_the_cache,
    )
