"""The running service, free of HTTP: the store, the pool, the cache, the budget and the tasks."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from typing import Any

import pyarrow as pa
from threadpoolctl import threadpool_limits

from algorithms.workers import Workers
from app.budget import Budget
from app.distance.cache import Cache
from app.distance.memory import THREADS
from app.heap import give_back
from app.modes import Answer, Writer, execute
from app.problems import refusal
from app.procedures.record import Config, Procedure
from app.procedures.warm_up import warm_up
from app.scaling.cluster import placement_of, require_dask, with_cluster
from app.settings import Settings
from app.task import Task
from app.tasks import Tasks
from graph_store.snapshot import Snapshot
from graph_store.store import Store
from graph_store.transaction import Transaction

_CACHE_SHARE = 0.25


class Engine:
    """Everything that calls share. Its methods block, and may be called from any thread."""

    def __init__(self, settings: Settings) -> None:
        require_dask(settings)
        self.settings = settings
        self.store = Store(settings.data_dir)
        self.pool = ThreadPoolExecutor(settings.threads, "kernel")
        self.cache = Cache(int(settings.memory_budget * _CACHE_SHARE))
        self.tasks = Tasks(settings, self.pool)
        self.budget = Budget(
            settings.memory_budget, settings.max_large_runs, self.held_bytes, self._free
        )
        self.ready = Event()
        """Set once no call will wait for a compile."""
        threadpool_limits(1, "blas")  # the pool does the threading
        pa.set_cpu_count(settings.threads)

    def warm_up(self, on_step: Callable[[str, int, int], None]) -> None:
        """Compile or load every kernel."""
        warm_up(Workers(self.pool, self.settings.threads), on_step)
        self.ready.set()

    def require_graph(self, graph: str) -> None:
        """Refuse a graph that does not exist, without loading one that does."""
        if graph not in self.store.names():
            name = graph[:150]
            raise refusal(404, f"There is no graph named {name!r}. PUT /v1/graphs/{name} makes it.")

    def snapshot(self, graph: str) -> Snapshot:
        """A graph as it is now. Idle graphs leave memory if loading it has passed the budget."""
        snapshot = self.store.snapshot(graph)
        if (excess := self.held_bytes() + self.budget.reserved - self.budget.total) > 0:
            self._free(excess, graph)
        return snapshot

    def call(
        self, graph: str, procedure: Procedure[Any], mode: str, config: Config, task: Task
    ) -> Answer:
        """Run a procedure on a stored graph as it is now."""
        if mode == "write":
            task.require_write()
        snapshot = self.snapshot(graph)
        return self.call_on(
            snapshot, procedure, mode, config, task, lambda: self.write(graph, task)
        )

    def call_on(
        self,
        snapshot: Snapshot,
        procedure: Procedure[Any],
        mode: str,
        config: Config,
        task: Task,
        write: Writer | None = None,
        *,
        once: bool = False,
    ) -> Answer:
        """Run a procedure on any snapshot, within the budget. `once` leaves nothing cached."""
        THREADS.set(self.settings.threads)
        needed = procedure.memory(config, snapshot)
        cache = Cache(needed) if once else self.cache
        if mode == "estimate":
            answer = execute(procedure, mode, config, snapshot, task.workers, cache)
            fits = needed + snapshot.nbytes <= self.budget.total
            answer.stats.update(budgetBytes=int(self.budget.total), fits=fits)
        else:
            self.budget.check(needed + snapshot.nbytes, "This run, with its graph,")
            with (
                self.budget.reserve(task, needed, run=True),
                with_cluster(task.workers, self.settings) as workers,
            ):
                answer = execute(procedure, mode, config, snapshot, workers, cache, write)
            answer.stats.update(placement_of(workers))
        if mode == "write":
            task.durable = True
            answer.stats["task_id"] = task.id
        task.stats = answer.stats | {"notices": [notice.model_dump() for notice in answer.notices]}
        return answer

    @contextmanager
    def write(self, graph: str, task: Task) -> Iterator[Transaction]:
        """A transaction that is refused to a read-only task, and undone if the task is stopped."""
        task.require_write()
        self.snapshot(graph)
        with self.store.write(graph, task.checkpoint) as transaction:
            task.writing = True
            try:
                yield transaction
            finally:
                task.writing = False
            task.workers.phase("committing", 0.0, 1.0)

    def held_bytes(self) -> int:
        """The memory that stays in use between calls."""
        return self.store.loaded_bytes + self.cache.nbytes + self.tasks.kept_bytes

    def _free(self, wanted: int, *spared: str) -> None:
        """Empty the cache, and unload idle graphs: one that a task holds would free nothing."""
        wanted -= self.cache.nbytes
        self.cache.clear()
        if wanted > 0:
            self.store.evict(wanted, {*spared, *(task.graph for task in self.tasks.active())})
        give_back()

    def close(self) -> None:
        """Stop every task, and let go of the data folder."""
        self.tasks.close()
        self.pool.shutdown()
        self.store.close()
