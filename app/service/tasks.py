"""The tasks of a service: starting them, watching their time, and keeping their records."""

import gc
import logging
from collections import Counter, OrderedDict
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextvars import copy_context
from datetime import UTC, datetime, timedelta
from functools import partial
from threading import Event, Lock, Thread
from time import monotonic
from typing import get_args

from densigraph.algorithms.machine import usable_cores
from densigraph.app.pipeline.allocator import give_back
from densigraph.app.schema.errors import Busy, NotFound, TimedOut, Unavailable
from densigraph.app.schema.settings import Settings
from densigraph.app.service.journal import Journal
from densigraph.app.service.pacing import Pacer
from densigraph.app.service.problems import problem, problem_of
from densigraph.app.service.task import (
    UNFINISHED,
    Lane,
    Status,
    Task,
    TaskRecord,
    read_only_refusal,
)

log = logging.getLogger("densigraph")

RECENT_TASKS = 1000
MAX_KEPT_RESULTS = 10_000
MAX_READS = 256
_RESULTS_SHARE = {False: 1 / 2, True: 1 / 4}
"""The part of the budget that waiting results may take, by whether their key is read-only."""
_TICK_SECONDS = 0.2
_IDLE_TICKS = 15
_STOPPING_SECONDS = 2


class Tasks:
    """Each task has a thread of its own, so that a small one never queues behind a large one."""

    def __init__(self, settings: Settings, pool: Executor, on_tick: Callable[[], object]) -> None:
        """`on_tick` is called a few times a second while there are tasks."""
        self._settings, self._pool, self._on_tick = settings, pool, on_tick
        self._lifetime = timedelta(seconds=settings.result_ttl)
        self._threads = ThreadPoolExecutor(2 * sum(map(self._places, get_args(Lane))), "task")
        self._starter = ThreadPoolExecutor(1, "task-starter")
        """Starting a thread waits until it runs, which the event loop must not do."""
        self._most_active = 0
        self._journal = Journal(settings.data_dir / "tasks.sqlite")
        self._pacer = Pacer(usable_cores())
        self._lock = Lock()
        self._active: dict[str, Task] = {}
        self._recent: OrderedDict[str, Task] = OrderedDict()
        self._kept: dict[str, Task] = {}
        self._kept_bytes: Counter[bool] = Counter()
        self._kept_count: Counter[bool] = Counter()
        self._in_lane: Counter[tuple[bool, Lane]] = Counter()
        self.finished: Counter[Status] = Counter(dict.fromkeys(get_args(Status), 0))
        self._started = 0
        self._draining, self._closed = False, Event()
        self._watcher = Thread(target=self._watch, name="task-watcher", daemon=True)
        self._watcher.start()

    @property
    def kept_bytes(self) -> int:
        """The memory of the results that wait to be fetched."""
        return self._kept_bytes[False] + self._kept_bytes[True]

    def _places(self, lane: Lane) -> int:
        return MAX_READS if lane == "read" else self._settings.max_tasks

    def start(self, task: Task, work: Callable[[Task], object]) -> Task:
        """Run `work(task)` on a thread. When `task.done` is set, it has a result or an error.

        For a task that keeps its result this writes to the journal, so keep it off the event loop.
        """
        task.attach(self._pool, self._settings.threads)
        with self._lock:
            if self._draining:
                raise Unavailable("The server is shutting down.")
            if (count := self._in_lane[task.read_only, task.lane]) >= self._places(task.lane):
                raise Busy(f"The queue is full, with {count} tasks. Try again.")
            self._require_room_for_result(task)
            self._in_lane[task.read_only, task.lane] += 1
            self._started += 1
            self._active[task.id] = task
            needs_thread = len(self._active) > self._most_active
            self._most_active = max(self._most_active, len(self._active))
        if task.keep:
            self._save(task.record())
        run = partial(copy_context().run, self._run, task, work)
        if needs_thread:
            self._starter.submit(self._threads.submit, run)
        else:
            self._threads.submit(run)
        return task

    def _require_room_for_result(self, task: Task) -> None:
        most = self._settings.memory_budget * _RESULTS_SHARE[task.read_only]
        if task.keep and (
            self._kept_bytes[task.read_only] > most
            or self._kept_count[task.read_only] >= MAX_KEPT_RESULTS
        ):
            raise Busy("Too many results are waiting. Delete the tasks you have read.")

    def _run(self, task: Task, work: Callable[[Task], object]) -> None:
        status: Status = "completed"
        try:
            task.status, task.on_checkpoint = "running", self._pacer.start(task)
            task.workers.phase("starting", 0.0, 1.0)
            task.result = work(task)
            if task.read_only:
                self._require_room_for_result(task)  # others may have filled it meanwhile
            task.phase = "done"
        except BaseException as error:
            status, task.result, task.result_bytes = "failed", None, 0
            if task.stop_reason:
                task.error = problem_of(task.stop_reason)
            elif task.workers.stop.is_set():
                status, task.error = "cancelled", problem(409, "The task was cancelled.")
            else:
                task.error = problem_of(error)
            if task.error.status == 500:
                log.exception("Task %s failed", task.id)
        self._finish(task, status)

    def _finish(self, task: Task, status: Status) -> None:
        self._pacer.end(task)
        task.memory.waiting, task.on_checkpoint = False, None
        task.finished_at = datetime.now(UTC)
        task.expires_at = task.finished_at + self._lifetime
        with self._lock:
            task.status = status
            del self._active[task.id]
            self._in_lane[task.read_only, task.lane] -= 1
            if task.lane != "read":
                self.finished[status] += 1
                self._recent[task.id] = task
            if len(self._recent) > RECENT_TASKS:
                self._recent.popitem(last=False)
            if task.keep:
                self._kept[task.id] = task
                self._kept_bytes[task.read_only] += task.result_bytes
                self._kept_count[task.read_only] += 1
        if task.durable:
            self._save(task.record())
        task.done.set_result(None)

    def live(self, task_id: str) -> Task | None:
        """The task, if this process ran it and still remembers it."""
        with self._lock:
            return self._active.get(task_id) or self._kept.get(task_id) or self._recent.get(task_id)

    def active(self) -> list[Task]:
        """The unfinished tasks, oldest first, with the reads."""
        with self._lock:
            return list(self._active.values())

    def get(self, task_id: str) -> TaskRecord:
        """The record of a task, from this process or an earlier one."""
        if task := self.live(task_id):
            return task.record()
        if saved := self._journal.load(task_id):
            return TaskRecord.model_validate_json(saved)
        raise NotFound(f"There is no task {task_id[:64]!r}. It may have expired.")

    def stop(self, task_id: str, *, read_only: bool = False) -> Task | None:
        """Ask a task to stop, and return it if it is known."""
        if task := self.live(task_id):
            if read_only and not task.read_only:
                raise read_only_refusal()
            task.stop()
        return task

    def cancel(self, task_id: str, *, read_only: bool = False) -> TaskRecord:
        """Stop a task and wait a moment for it, or free the result of a finished one.

        A write whose commit has begun completes, and its record says so.
        """
        if task := self.stop(task_id, read_only=read_only):
            wait([task.done], timeout=_STOPPING_SECONDS)
            self._release(task)
        return self.get(task_id)

    def _release(self, task: Task) -> None:
        with self._lock:
            if self._kept.pop(task.id, None):
                self._kept_bytes[task.read_only] -= task.result_bytes
                self._kept_count[task.read_only] -= 1
                task.result = None

    def _save(self, record: TaskRecord) -> None:
        ended = record.status not in UNFINISHED
        expires = record.expires_at.timestamp() if ended and record.expires_at else None
        self._journal.save(record.task_id, record.model_dump_json(), expires)

    def settle_unfinished(self, was_committed: Callable[[TaskRecord], bool]) -> None:
        """End the records that the last process left open. Call it before any task starts."""
        for saved in self._journal.unfinished():
            record = TaskRecord.model_validate_json(saved)
            record.finished_at = datetime.now(UTC)
            record.expires_at = record.finished_at + self._lifetime
            if was_committed(record):
                record.status, record.phase, record.progress = "completed", "done", 100
            else:
                reason = "The server stopped before the task ended. Run it again."
                record.status, record.error = "failed", problem(503, reason)
            self._save(record)

    def _watch(self) -> None:
        idle_ticks = started = 0
        while not self._closed.wait(_TICK_SECONDS):
            before, started = started, self._started
            idle_ticks = 0 if self._active or started > before else idle_ticks + 1
            if idle_ticks == _IDLE_TICKS:
                gc.collect()
                give_back()
            for task in self.active():
                self._check(task)
            self._expire()
            if not idle_ticks:
                self._on_tick()

    def _check(self, task: Task) -> None:
        """Enforce the timeout, and journal a task that has lived long enough to be seen."""
        age, timeout = monotonic() - task.clock, self._settings.task_timeout
        if age > timeout or task.workers.stop.is_set():
            limit = f"the time limit of {timeout:g} s (DENSIGRAPH_TASK_TIMEOUT)"
            task.stop(TimedOut(f"The task was stopped at {limit}."))
        if age > _TICK_SECONDS and not (task.keep or task.journaled) and task.lane != "read":
            task.durable = task.journaled = True
            self._save(task.record())

    def _expire(self) -> None:
        now = datetime.now(UTC)
        with self._lock:
            finished = [*self._kept.values(), *self._recent.values()]
        expired = [task for task in finished if task.expires_at and task.expires_at <= now]
        for task in expired:
            self._release(task)
            with self._lock:
                self._recent.pop(task.id, None)
        self._journal.prune()

    def drain(self, grace: float) -> None:
        """Take no more tasks, let the running ones go on for `grace` seconds, then stop them."""
        with self._lock:
            self._draining = True
        wait([task.done for task in self.active()], timeout=grace)
        unfinished = self.active()
        for task in unfinished:
            task.stop(Unavailable("The server shut down before the task ended. Run it again."))
        wait([task.done for task in unfinished], timeout=_STOPPING_SECONDS)

    def close(self) -> None:
        """Stop every task and wait for its end."""
        self.drain(0.0)
        self._starter.shutdown()
        self._threads.shutdown()
        self._closed.set()
        self._watcher.join()
        self._journal.close()

    def list(self, limit: int = RECENT_TASKS) -> list[TaskRecord]:
        """The unfinished tasks and then the finished ones, each newest first."""
        saved = map(TaskRecord.model_validate_json, self._journal.latest(limit))
        with self._lock:
            unfinished = [task for task in self._active.values() if task.lane != "read"]
            tasks = [*self._recent.values(), *unfinished][-limit:]
        records = {record.task_id: record for record in (*saved, *map(Task.record, tasks))}
        return sorted(records.values(), key=_recency, reverse=True)[:limit]


def _recency(record: TaskRecord) -> tuple[bool, datetime]:
    return record.finished_at is None, record.started_at
