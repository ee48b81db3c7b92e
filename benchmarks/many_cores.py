"""What more cores gain: two real threads, and a model of sixteen.

The model runs a call on one thread, and times each item of each outermost `Workers.map`. On ideal
cores such a map takes the larger of its longest item and an even share of their sum, and all else
takes what it took. Run this module with a pattern, such as 'DBSCAN.*2M', to see what is serial.
"""

import re
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from benchmarks import graphs, shapes
from benchmarks.harness import THREADS, Cell, Measured
from densigraph import DBSCAN, HDBSCAN
from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.workers import Workers
from densigraph.app.pipeline.modes import execute, parse_config
from densigraph.app.procedures.registry import find_procedure
from densigraph.app.spaces.cache import Cache
from densigraph.app.spaces.once import one_call
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

CORES = 16
_RUNS = 3


class Case(NamedTuple):
    name: str
    data: Callable[[], Any]
    run: Callable[[Any, int], object]
    """Takes the data and the number of threads."""


class Model:
    """The seconds that each stretch of one call would take on `CORES` ideal cores."""

    def __init__(self, call: Callable[[], object]) -> None:
        self.stretches: dict[str, float] = Counter()
        self._mark = start = time.thread_time()
        with patch.object(Workers, "map", self._timed(Workers.map)):
            call()
        self.one_thread = time.thread_time() - start
        self.stretches["serial, at the end"] += time.thread_time() - self._mark

    @property
    def seconds(self) -> float:
        return sum(self.stretches.values())

    def _timed(self, plain_map: Callable[..., Any]) -> Callable[..., Any]:
        def timed_map(workers: Workers, function: Callable[..., Any], items: Sequence[Any]) -> Any:
            place, times = _caller(), [0.0]

            def timed_item(item: Any) -> Any:
                start = time.thread_time()
                outcome = function(item)
                times.append(time.thread_time() - start)
                return outcome

            Workers.map = plain_map  # type: ignore[method-assign]
            outcomes = plain_map(workers, timed_item, items)
            Workers.map = timed_map  # type: ignore[method-assign, assignment]
            now = time.thread_time()
            self.stretches[f"serial, before {place}"] += now - self._mark - sum(times)
            self.stretches[f"parallel, at {place}"] += max(*times, sum(times) / CORES)
            self._mark = now
            return outcomes

        return timed_map


def _caller() -> str:
    """Where the map that is being timed was called."""
    frame: Any = sys._getframe(2)
    while Path(frame.f_code.co_filename).name == "workers.py":
        frame = frame.f_back
    file = Path(frame.f_code.co_filename)
    return f"{file.parent.name}/{file.name}:{frame.f_lineno} {frame.f_code.co_name}"


def _best_model(case: Case, data: Any) -> Model:
    models = [Model(partial(case.run, data, 1)) for _ in range(_RUNS)]
    return min(models, key=lambda model: model.seconds)


def _with_eps(size: int, dimensions: int) -> tuple[Floats, float]:
    points = shapes.strands(size, dimensions)
    return points, float(np.quantile(PointSpace(points).core_distances(9, Workers()), 0.7))


def _hubs() -> Snapshot:
    graph, transaction = graphs.hubs(10**6), Transaction(Snapshot.empty())
    transaction.add_nodes(pa.table({"_id": np.arange(graph.node_count)}))
    transaction.add_edges(
        pa.table({"_from": graph.source, "_to": graph.target, "km": graph.length})
    )
    snapshot = transaction.snapshot
    _ = snapshot.id_order, snapshot.edge_ends  # which a graph works out once, for all its runs
    return snapshot


def _on_graph(name: str, keys: dict[str, Any], snapshot: Snapshot, threads: int) -> None:
    """As the service runs a call, with nothing cached: the estimate, and then the rows."""
    procedure = find_procedure(name)
    config = parse_config(procedure, "run", keys)
    with one_call(), ThreadPoolExecutor(threads) as pool:
        procedure.memory(config, snapshot)
        execute(procedure, "run", config, snapshot, Workers(pool, threads), Cache(0))


def _cases() -> Iterator[Case]:
    for millions, dimensions in ((2, 2), (1, 3)):
        title, size = f"strands {millions}M x {dimensions}", millions * 10**6
        yield Case(
            f"HDBSCAN, {title}",
            partial(shapes.strands, size, dimensions),
            lambda points, threads: HDBSCAN(50, 11, n_jobs=threads).fit(points),
        )
        yield Case(
            f"DBSCAN, {title}",
            partial(_with_eps, size, dimensions),
            lambda given, threads: DBSCAN(given[1], min_samples=10, n_jobs=threads).fit(given[0]),
        )
    for distance, keys, eps in (("hops", {}, 1), ("weights", {"weight": "km"}, 0.4)):
        for name, own in (
            ("hdbscan", {"minClusterSize": 50, "minSamples": 10}),
            ("dbscan", {"eps": eps, "minPts": 11}),
        ):
            title = f"{name.upper()}, hubs 1M by {distance}"
            yield Case(title, _hubs, partial(_on_graph, name, keys | own))


def cells() -> Iterator[Cell]:
    for case in _cases():
        cell = partial(
            Cell,
            name=case.name,
            data=case.data,
            peers={"one thread": lambda data, case=case: case.run(data, 1)},
        )
        yield cell(
            f"{CORES} cores, a model",
            target=10,
            ours=lambda data, case=case: Measured(_best_model(case, data).seconds),
            in_process=False,
        )
        if THREADS > 1:
            yield cell("2 threads", target=1.8, ours=lambda data, case=case: case.run(data, 2))


def main(pattern: str = "") -> None:
    """Print the model's gain and its longest stretches, for the cases that match."""
    for case in _cases():
        if re.search(pattern, case.name):
            model = _best_model(case, case.data())
            gain = model.one_thread / model.seconds
            print(f"{case.name}: {model.one_thread:.3f} s on one thread, {gain:.1f}x on {CORES}")
            for stretch, seconds in Counter(model.stretches).most_common(20):
                print(f"{seconds * 1000:9.1f} ms  {stretch}")


if __name__ == "__main__":
    main(*sys.argv[1:])
