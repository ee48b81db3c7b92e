"""The first call in a new process: the command, the library and the server."""

import compileall
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import NO_TARGET, Cell, Measured
from benchmarks.service import MILLION, bare_algorithm, point_table
from benchmarks.serving import encoded, new_folder, served
from tests.servers import ROOT, Server, densigraph, environment

_FIRST_FIT = """
import time, numpy, sklearn.cluster
points = numpy.random.default_rng(0).normal(size=(500, 2)) + numpy.arange(500)[:, None] % 4 * 9
start = time.perf_counter()
import densigraph
densigraph.{estimator}().fit(points)
print(time.perf_counter() - start)
"""


def _installed() -> None:
    """Write the source's bytecode, as pip does, even where Python is told to write none."""
    for package in ("algorithms", "app", "graph_store"):
        compileall.compile_dir(ROOT / "densigraph" / package, quiet=1)
    compileall.compile_dir(ROOT / "densigraph", quiet=1)


def _cache(cold: bool) -> dict[str, Path]:
    return {"cache_dir": new_folder()} if cold else {}


def _table_file(size: int, kind: str) -> tuple[Path, Any]:
    file, nodes = new_folder() / f"points.{kind}", point_table(size)
    file.write_bytes(encoded(nodes, kind))
    return file, np.column_stack([nodes["x"], nodes["y"]])


def _cluster_file(cold: bool, data: tuple[Path, Any]) -> None:
    options = "--node-property", "x,y", "--min-cluster-size", 50, "--min-samples", 10
    output = new_folder() / data[0].name
    densigraph("cluster", data[0], *options, "-o", output, **_cache(cold)).check_returncode()


def _first_fit(estimator: str, cold: bool, _: object) -> Measured:
    """From importing Densigraph to the end of a fit, once scikit-learn is imported."""
    command = sys.executable, "-c", _FIRST_FIT.format(estimator=estimator)
    printed = subprocess.check_output(command, env=environment(**_cache(cold)), cwd=ROOT)
    return Measured(float(printed))


def _serve(cold: bool, _: object) -> None:
    """Up to ready. The server is then killed, so that no time to stop is counted."""
    Server(new_folder(), **_cache(cold)).process.kill()


def cells() -> Iterator[Cell]:
    _installed()
    within = partial(served, target=1, peers={}, data=new_folder)
    warm, cold = partial(_cluster_file, False), partial(_cluster_file, True)
    for kind in ("parquet", "csv"):
        small, name = partial(_table_file, 500, kind), f"cluster, 500 rows of {kind}"
        yield within("command", name, data=small, ours=warm, allowed_s=0.7, quick=True)
    yield within("command", f"{name}, compiling", data=small, ours=cold, allowed_s=5)
    large, bare = partial(_table_file, MILLION, "parquet"), {"the bare algorithm": bare_algorithm}
    yield served("command", "cluster, 1M rows of parquet", NO_TARGET, large, warm, bare)
    for estimator in ("HDBSCAN", "DBSCAN", "AutoHDBSCAN"):
        name = f"first fit of {estimator}, 500 x 2"
        yield within("library", name, ours=partial(_first_fit, estimator, False), allowed_s=0.5)
        compiling = partial(_first_fit, estimator, True)
        yield within("library", f"{name}, compiling", ours=compiling, allowed_s=5)
    yield within("server", "ready", ours=partial(_serve, False), allowed_s=3, quick=True)
    yield within("server", "ready, compiling", ours=partial(_serve, True), allowed_s=60)
