"""What tests run on the workers, which import it by name."""

import os
import signal
import sys
import time

from numba.extending import is_jitted
from threadpoolctl import threadpool_info

from densigraph.algorithms.kernels.disk_cache import DiskCache


def sleep(resident, seconds, item):
    time.sleep(seconds)
    return os.getpid()


def look_up(resident, item):
    time.sleep(0.02)
    return resident[item]


def blas_threads(resident, item):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def signatures():
    """For each kernel that has run, its number of signatures."""
    modules = [
        module
        for name, module in list(sys.modules.items())
        if name.startswith("densigraph.algorithms")
    ]
    kernels = [value for module in modules for value in vars(module).values() if is_jitted(value)]
    cached = [kernel for kernel in kernels if isinstance(kernel._cache, DiskCache)]
    return {f"{k.__module__}.{k.__name__}": len(k.signatures) for k in cached if k.signatures}


def fetched_bytes(dask_worker):
    return sum(transfer["total"] for transfer in dask_worker.transfer_incoming_log)


def held_keys(dask_worker):
    return list(dask_worker.data)


def die_once(resident, flag, item):
    """Kill the first worker to get here: that with the only copy of the data."""
    if not flag.exists():
        flag.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return resident[item]
