"""What runs on a Dask worker. `dask worker --preload app.scaling.worker` readies the kernels."""

import ctypes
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

from algorithms.dbscan import dbscan
from algorithms.points.space import PointSpace
from algorithms.workers import Workers
from app.heap import give_back
from app.problems import refusal
from app.scaling.parcel import Parcel

Build = dict[str, str]

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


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
    raise refusal(
        503, f"The Dask {machine} {fault}. Install the same densigraph[dask] on it, and restart it."
    )


def _reuse_freed_memory() -> None:
    """Dask's nanny has glibc give back every freed array. Faulting the pages in again for the
    next one takes several times as long as the work.
    """
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 32 << 20)


@cache
def _get_ready() -> None:
    _reuse_freed_memory()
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


def run_batch(batch: Parcel, resident: Parcel, shared: Parcel, wanted: Build) -> tuple[str, Parcel]:
    """This worker's address, and the outcome of each item of a batch by its place."""
    address = get_worker().address
    check_build(f"worker {address}", _BUILD, wanted)  # it may have joined during the run
    _get_ready()
    function, arguments = shared.copy(resident)
    value = resident.open()
    try:
        outcomes = {place: function(value, *arguments, item) for place, item in batch.open()}
    except OSError as error:  # told apart here from a lost connection
        raise refusal(503, f"On the Dask worker {address}: {error}") from None
    return address, Parcel(outcomes)
