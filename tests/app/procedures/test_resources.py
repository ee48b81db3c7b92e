"""What is cached between calls, and what a call allocates."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.workers import Workers
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.spaces.cache import Cache
from densigraph.app.spaces.memory import THREADS
from densigraph.graph_store.transaction import Transaction
from tests.app.procedures.scenes import call, snapshot_of


def test_the_cache_drops_the_least_recently_used_and_keeps_its_bound():
    cache, made = Cache(10), []
    for key, nbytes in [("a", 4), ("b", 4), ("a", 4), ("c", 4), ("big", 11), ("a", 4), ("b", 4)]:
        cache.get(key, lambda key=key, nbytes=nbytes: made.append(key) or nbytes, int)
        assert cache.nbytes <= 10
    assert made == ["a", "b", "c", "big", "b"]


def test_a_forest_is_reused_until_something_that_it_reads_changes(monkeypatch):
    built, forest = [], PointSpace.forest
    monkeypatch.setattr(PointSpace, "forest", lambda *given: built.append(1) or forest(*given))
    cache = Cache(1 << 30)
    transaction = Transaction(snapshot_of({"_id": list("abcdef"), "x": [0, 1, 2, 20, 21, 22]}))

    def run(name="hdbscan", **config):
        config = {"nodeProperty": "x", "minSamples": 1, "minClusterSize": 3} | config
        answer = call(transaction.snapshot, name, config, cache=cache)
        return answer.stats["clusterCount"], len(built)

    assert run() == run(clusterSelectionMethod="leaf") == run("condensedTree") == (2, 1)
    assert run(minClusterSize=4) == (1, 1)
    transaction.patch_node("a", {"cluster": 0})
    assert run() == (2, 1)
    assert run(minSamples=2) == (2, 2)
    assert run(transform="minmax") == (2, 3)
    transaction.patch_node("a", {"x": 23})
    assert run() == (1, 4)


@pytest.fixture(scope="module")
def large():
    random, size = np.random.default_rng(0), 30_000
    nodes = {
        "_id": np.arange(size),
        "_labels": [["item" if n % 4 else "link"] for n in range(size)],
    }
    for width in (2, 24):
        centres = 8 * random.normal(size=(20, width))[random.integers(20, size=size)]
        points = centres + random.normal(size=centres.shape)
        nodes[f"v{width}"] = pa.FixedSizeListArray.from_arrays(points.ravel(), width)
    source = random.integers(size, size=4 * size)
    target = source // 50 * 50 + random.integers(50, size=len(source))
    return snapshot_of(nodes, {"_from": source, "_to": target, "w": random.random(len(source))})


PLANE, LONG = {"nodeProperty": "v2"}, {"nodeProperty": "v24", "metric": "cosine"}


@pytest.mark.parametrize(
    ("name", "config"),
    [
        *(("hdbscan", d) for d in (PLANE, LONG, {}, {"weight": "w", "via": "link"})),
        *(("dbscan", d) for d in (PLANE, LONG, {}, {"metric": "structural"})),
        *(
            (name, PLANE)
            for name in ("mst", "condensedTree", "kDistance", "epsSweep", "clusterSummary")
        ),
        *(("kDistance", d | {"minPts": 32}) for d in (PLANE, LONG)),
        ("dbscan", PLANE | {"eps": 0.01, "minPts": 2, "assignNoise": True}),
        ("evaluate", PLANE | {"sampleSize": 500}),
        ("predict", PLANE | {"points": [[0, 0]] * 100}),
        ("subclu", PLANE | {"eps": 0.02}),
    ],
)
def test_the_estimate_is_never_under_the_peak_nor_over_twice_it(large, name, config):
    config = config | {"yield": [column.name for column in PROCEDURES[name].columns]}
    estimate = call(large, name, config, "estimate").stats["requiredBytes"]
    with ThreadPoolExecutor(THREADS.get()) as pool:
        workers = Workers(pool, THREADS.get())
        call(large, name, config, workers=workers)  # loads the kernels
        before = pa.total_allocated_bytes()
        tracemalloc.start()
        answer = call(large, name, config, workers=workers)
        peak = tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes() - before
        tracemalloc.stop()
    assert answer.table.num_rows
    assert 1 <= estimate / peak <= 2
