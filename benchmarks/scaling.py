"""HDBSCAN on embeddings with two local threads, one Dask worker and two: `--help` for sizes."""

import math
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from distributed import get_task_stream
from threadpoolctl import threadpool_limits

from benchmarks.dask_processes import DaskProcesses
from benchmarks.shapes import embeddings
from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.models.dataset import Dataset
from densigraph.algorithms.models.hdbscan import HdbscanSettings, fit_hdbscan
from densigraph.algorithms.workers import Workers
from densigraph.app.distributed.remote import placement_of, with_remote
from densigraph.app.schema.settings import Settings

_NETWORK_BYTES_PER_S = 10e9 / 8


class Run(NamedTuple):
    seconds: float
    labels: Rows
    bytes_moved: int = 0
    task_seconds: float = 0.0
    """Spent inside tasks, over all workers."""


def run(points: Floats, settings: Settings) -> Run:
    started = time.perf_counter()
    with ThreadPoolExecutor(2) as pool, with_remote(Workers(pool, 2), settings) as workers:
        data = Dataset.of_points(points, "cosine")
        labels = fit_hdbscan(data, HdbscanSettings(50, 10), workers).labels
    return Run(time.perf_counter() - started, labels, placement_of(workers).get("bytesMoved", 0))


def run_on(dask: DaskProcesses, points: Floats) -> Run:
    """With the default settings, after a small run that every worker has a part in."""
    run(points[:2000], Settings(dask_scheduler=dask.address, dask_min_seconds=0))
    with get_task_stream(dask.client) as tasks:
        timed = run(points, Settings(dask_scheduler=dask.address))
    spans = [span for task in tasks.data for span in task["startstops"]]
    busy = sum(span["stop"] - span["start"] for span in spans if span["action"] == "compute")
    return timed._replace(task_seconds=busy)


def main(size: int = 100_000, dimensions: int = 384) -> None:
    """Time the three, and predict from them for more workers."""
    points, alone = embeddings(size, dimensions), Settings(dask_scheduler=None)
    run(points[:2000], alone)
    threadpool_limits(1, "blas")
    local = run(points, alone)
    with tempfile.TemporaryDirectory() as folder, closing(DaskProcesses(Path(folder))) as dask:
        dask.add_workers(1)
        one = run_on(dask, points)
        dask.add_workers(1)
        two = run_on(dask, points)
    assert np.array_equal(local.labels, one.labels) and np.array_equal(local.labels, two.labels)

    print(f"{size:,} x {dimensions}: {local.labels.max() + 1} clusters, the same in all three")
    for name, each in (("2 local threads", local), ("1 worker", one), ("2 workers", two)):
        moved = f"{each.bytes_moved / 1e6:6.0f} MB moved"
        print(f"{name:16}{each.seconds:7.2f} s {moved} {each.task_seconds:7.2f} s in tasks")
    print(f"2 workers are {one.seconds / two.seconds:.2f}x as fast as 1 (target: 1.7 or more)")
    print(f"and take {two.seconds / local.seconds:.2f}x the time of 2 threads (target: up to 1.25)")
    serial_s = one.seconds - one.task_seconds
    print(f"serial: {serial_s:.2f} s, {serial_s / one.seconds:.1%} of the run on 1 worker")
    each_bytes = two.bytes_moved - one.bytes_moved
    for count in (16, 64):
        sending_s = each_bytes * math.log2(2 * count) / _NETWORK_BYTES_PER_S
        seconds = serial_s + sending_s + one.task_seconds / count
        moved = f"{(one.bytes_moved + (count - 1) * each_bytes) / 1e9:.1f} GB moved"
        print(f"predicted for {count}: {seconds:.1f} s, {one.seconds / seconds:.1f}x, {moved}")


if __name__ == "__main__":
    typer.run(main)
