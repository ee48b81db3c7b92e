"""After the warm-up no call waits for a compile. It needs a process that has run nothing else."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from densigraph.algorithms.kernels.compiler import Dispatcher
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.workers import Workers
from densigraph.app.procedures import warm_up as warming
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.procedures.warm_up import warm_up
from tests.app.procedures.scenes import call, ids_of, snapshot_of
from tests.servers import ROOT

DISTANCES = [
    {},
    {"via": "link"},
    {"weight": "whole"},
    {"weight": "real", "weightType": "strength", "via": "link", "maxDegree": 5},
    {"metric": "structural", "nodeLabels": "item"},
    {"nodeProperty": "x"},
    {"latitude": "x", "longitude": "y"},
    {"nodeProperty": "v2", "transform": ["standardize"]},
    {"nodeProperty": "v3", "metric": "manhattan"},
    {"nodeProperty": "v9"},
    {"nodeProperty": "v70", "metric": "cosine"},
    {"nodeWeight": "x"},
    {"weight": "real", "via": "link", "nodeWeight": "y"},
    {"via": "link", "minShared": 2},
    {"nodeProperty": "v3", "metric": "manhattan", "nodeWeight": "x"},
    {"nodeProperty": "v70", "nodeWeight": "y"},
]


def loaded():
    kernels = (found for found in gc.get_objects() if type(found) is Dispatcher)
    return {(repr(each.py_func), types) for each in kernels for types in each.signatures}


def graph_of(size):
    random = np.random.default_rng(size)
    nodes = {
        "_id": ids_of(range(size)),
        "_labels": [["item" if n % 9 else "link"] for n in range(size)],
    }
    for width in (2, 3, 9, 70):
        centres = 4 * random.normal(size=(5, width))[random.integers(5, size=size)]
        nodes[f"v{width}"] = list(centres + random.normal(size=(size, width)))
    nodes |= {"x": random.integers(60, size=size), "y": random.random(size)}
    edges = {end: ids_of(random.integers(size, size=2 * size)) for end in ("_from", "_to")}
    edges |= {"whole": random.integers(4, size=2 * size), "real": random.random(2 * size)}
    return snapshot_of(nodes, edges)


def calls(distance):
    yield from ((name, {}) for name in ("mst", "condensedTree", "kDistance", "clusterSummary"))
    yield from (("hdbscan", {"minSamples": k, "assignNoise": True}) for k in (1, 40))
    yield from (("dbscan", {"eps": eps, "assignNoise": True}) for eps in (None, 1e-3, 1e9))
    yield from (("epsSweep", {"minPts": 1}), ("evaluate", {"sampleSize": 20}))
    if distance.get("nodeProperty") == "v3":
        yield from (("subclu", {"eps": 0.3}), ("predict", {"points": [[0, 0, 0]], "eps": 1}))


def main():
    warm_up(Workers(), lambda *_: None)
    before = loaded()
    with ThreadPoolExecutor(2) as pool:
        for snapshot in (graph_of(3), graph_of(3000)):
            for distance in DISTANCES:
                for name, config in calls(distance):
                    columns = {"yield": [column.name for column in PROCEDURES[name].columns]}
                    call(snapshot, name, distance | config | columns, workers=Workers(pool, 2))
        many = graph_of(40_000)
        for distance in (
            {"weight": "real", "via": "link"},
            *({"nodeProperty": v} for v in ("v2", "v3")),
        ):
            for name in ("hdbscan", "dbscan"):
                call(many, name, distance, workers=Workers(pool, 2))
    assert before
    assert loaded() == before, loaded() - before


def test_the_warm_up_leaves_no_kernel_to_compile():
    command = [sys.executable, "-c", "from tests.app.procedures.test_warm_up import main; main()"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("threads", "memory", "count"), [(2, 4, 1), (1, 4, 0), (2, 1, 0)])
def test_a_second_process_starts_with_a_compile_and_ends_with_the_warm_up(
    threads, memory, count, tmp_path, monkeypatch
):
    def one():
        return 1

    def start(*arguments, **options):
        started.append(subprocess.Popen(*arguments, **options))
        return started[-1]

    started, one.__module__ = [], warming.__name__
    monkeypatch.setenv("DENSIGRAPH_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(warming, "Popen", start)
    monkeypatch.setattr(warming, "usable_memory", lambda: memory << 30)
    with warming._second_compiler(threads):
        assert not started
        assert kernel(one)() == 1
    assert [process.returncode for process in started] == [0] * count
