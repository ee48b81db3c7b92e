"""The running service, free of HTTP: the store, the runner, the budget and the tasks."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from threading import Event, Lock
from typing import Any

from densigraph.app.pipeline.modes import Answer, Writer
from densigraph.app.pipeline.record import Procedure
from densigraph.app.procedures.warm_up import warm_up
from densigraph.app.schema.errors import Busy, NotFound, TooLarge
from densigraph.app.schema.models import Config
from densigraph.app.schema.settings import Settings
from densigraph.app.service.budget import Budget
from densigraph.app.service.runner import Runner
from densigraph.app.service.task import Task, TaskRecord
from densigraph.app.service.tasks import Tasks
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.store import Store
from densigraph.graph_store.transaction import Transaction


class Engine:
    """Everything that calls share. Its methods block, and may be called from any thread."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.runner = Runner(settings)
        self.store = Store(settings.data_dir)
        self.budget = Budget(
            settings.memory_budget, settings.max_large_runs, self.held_bytes, self._free
        )
        self.tasks = Tasks(settings, self.runner.pool, self.budget.residence.watch)
        self.tasks.settle_unfinished(self._was_committed)
        self._loading: defaultdict[str, Lock] = defaultdict(Lock)
        """Held by the one task that loads a graph, so that the others reserve nothing for it."""
        self.ready = Event()
        """Set once no call will wait for a compile."""

    def _was_committed(self, record: TaskRecord) -> bool:
        """Whether the change of a task that the last process left unfinished is in the store."""
        if record.procedure == "dropGraph":
            return record.graph not in self.store.names()
        return record.task_id in self.store.receipts()

    def warm_up(self, on_step: Callable[[str, int, int], None]) -> None:
        """Compile or load every kernel."""
        warm_up(self.runner.workers(), on_step)
        self.ready.set()

    def require_graph(self, graph: str) -> None:
        """Refuse a graph that does not exist, without loading one that does."""
        if graph not in self.store.names():
            name = graph[:150]
            raise NotFound(f"There is no graph named {name!r}. PUT /v1/graphs/{name} makes it.")

    def snapshot(self, graph: str, task: Task | None = None) -> Snapshot:
        """A graph as it is now. One that is not in memory is admitted before it is loaded."""
        task = task or Task("load", graph)
        snapshot = self._loaded(graph, task)
        task.memory.graph_bytes = snapshot.nbytes
        return snapshot

    def _loaded(self, graph: str, task: Task) -> Snapshot:
        task.memory.graph_bytes = 0
        while needed := self.store.bytes_to_load(graph):
            self.budget.check(needed, f"The graph {graph!r}")
            task.checkpoint()
            task.memory.waiting = True
            is_first = self._loading[graph].acquire(timeout=0.1)
            task.memory.waiting = False
            if is_first:
                try:
                    with self.budget.reserve(task, self.store.bytes_to_load(graph)):
                        return self.store.snapshot(graph)
                finally:
                    self._loading[graph].release()
        return self.store.snapshot(graph)

    def call(
        self, graph: str, procedure: Procedure[Any], mode: str, config: Config, task: Task
    ) -> Answer:
        """Run a procedure on a stored graph as it is now."""
        if mode == "write":
            task.require_write()
        snapshot = self.snapshot(graph, task)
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
        admit = partial(self.budget.reserve, task, run=True)
        answer = self.runner.call(
            snapshot, procedure, mode, config, task.workers, write, admit=admit, once=once
        )
        if mode == "write":
            task.durable = True
            answer.stats["task_id"] = task.id
        task.stats = answer.stats | {"notices": [notice.model_dump() for notice in answer.notices]}
        return answer

    @contextmanager
    def write(self, graph: str, task: Task) -> Iterator[Transaction]:
        """A transaction that is refused to a read-only task, and undone if the task is stopped."""
        task.require_write()
        self.snapshot(graph, task)

        def reserve(size: int) -> None:
            self.budget.hold(task, task.memory.size + size)

        def has_room(size: int) -> bool:
            """A delete is never refused for want of room to compact."""
            try:
                reserve(size)
            except (Busy, TooLarge):
                return False
            return True

        task.memory.waiting = True
        with self.store.write(graph, task.checkpoint, task.id, reserve) as transaction:
            task.memory.waiting, task.writing = False, True
            try:
                yield transaction
                transaction.compact(has_room)
            finally:
                task.writing = False
            task.workers.phase("committing", 0.0, 1.0)
        task.mark_committed()

    def held_bytes(self) -> int:
        """The memory that stays in use between calls."""
        return self.store.loaded_bytes + self.runner.cache.nbytes + self.tasks.kept_bytes

    def _free(self, wanted: int) -> None:
        """Empty the cache, and unload idle graphs: one that a task holds would free nothing."""
        wanted -= self.runner.cache.nbytes
        self.runner.cache.clear()
        if wanted > 0:
            in_use = self.budget.graphs_in_use() | {task.graph for task in self.tasks.active()}
            self.store.evict(wanted, in_use)

    def close(self) -> None:
        """Stop every task, and let go of the data folder."""
        self.tasks.close()
        self.runner.close()
        self.store.close()
