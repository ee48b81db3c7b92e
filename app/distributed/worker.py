"""What runs on a Dask worker. Given to `dask worker --preload`, it readies the kernels."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from distributed import Worker, get_worker
from distributed.core import Status
from threadpoolctl import threadpool_limits
from tornado.ioloop import PeriodicCallback

from densigraph.algorithms.dbscan import dbscan
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.workers import Workers
from densigraph.app.distributed.payload import Payload
from densigraph.app.pipeline.allocator import give_back, keep_freed_memory
from densigraph.app.schema.errors import Unavailable

Build = dict[str, str]


def _source_digest() -> str:
    digest = hashlib.sha256()
    for package in ("algorithms", "app", "graph_store"):
        for source in sorted((Path(__file__).parents[2] / package).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:12]


_BUILD = {
    "Densigraph's source": _source_digest(),
    "Python": ".".join(platform.python_version_tuple()[:2]),
    **{name: version(name) for name in ("numba", "numpy", "distributed")},
}


def build() -> Build:
    """What must be the same on each machine of a run."""
    return _BUILD


def check_build(machine: str, theirs: Build | BaseException, wanted: Build) -> None:
    """Refuse a machine with other code, or that failed to say which it has."""
    if isinstance(theirs, BaseException):
        fault = f"cannot load Densigraph ({theirs})"
    elif other := [name for name in wanted if theirs.get(name) != wanted[name]]:
        parts = (f"{name} is {theirs.get(name)} there and {wanted[name]} here" for name in other)
        fault = f"has another version: {'; '.join(parts)}"
    else:
        return
    raise Unavailable(
        f"The Dask {machine} {fault}. Install the same densigraph[dask] on it, and restart it."
    )


@cache
def _get_ready() -> None:
    keep_freed_memory()
    space = PointSpace(np.random.default_rng(0).random((200, 2)))
    space.forest(5, Workers())
    dbscan(space, 0.07, 4, Workers())
    threadpool_limits(1, "blas")  # last, since numba loads a BLAS too


def dask_setup(worker: Worker) -> None:
    """Compile or load the kernels. Dask calls this before a preloading worker offers itself."""
    _get_ready()

    def relieve() -> None:
        """Dask counts freed memory as used, and would keep the worker paused for good."""
        if worker.status == Status.paused:
            give_back()

    worker.periodic_callbacks["densigraph-relieve"] = PeriodicCallback(relieve, 200)


def run_batch(
    batch: Payload, resident: Payload, shared: Payload, wanted: Build
) -> tuple[str, Payload]:
    """This worker's address, and the outcome of each item of a batch by its place."""
    address = get_worker().address
    check_build(f"worker {address}", _BUILD, wanted)  # it may have joined during the run
    _get_ready()
    function, arguments = shared.copy(resident)
    value = resident.open()
    try:
        outcomes = {place: function(value, *arguments, item) for place, item in batch.open()}
    except OSError as error:  # told apart here from a lost connection
        raise Unavailable(f"On the Dask worker {address}: {error}") from None
    return address, Payload(outcomes)
