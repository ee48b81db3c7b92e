"""The tasks of a service: starting them, watching their time, and keeping their records."""

import logging
from collections import Counter, OrderedDict
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextvars import copy_context
from datetime import UTC, datetime, timedelta
from threading import Event, Lock, Thread
from time import monotonic
from typing import get_args

from densigraph.app.pipeline.allocator import give_back
from densigraph.app.schema.errors import Busy, NotFound, TimedOut, Unavailable
from densigraph.app.schema.settings import Settings
from densigraph.app.service.journal import Journal
from densigraph.app.service.problems import problem, problem_of
from densigraph.app.service.task import UNFINISHED, Status, Task, TaskRecord, read_only_refusal

log = logging.getLogger("densigraph")

RECENT_TASKS = 1000
MAX_KEPT_RESULTS = 10_000
_RESULTS_SHARE = 0.5
_TICK_SECONDS = 0.2
_IDLE_TICKS = 15
_STOPPING_SECONDS = 2


class Tasks:
    """Each task has a thread of its own, so that a small one never queues behind a large one."""

    def __init__(self, settings: Settings, pool: Executor) -> None:
        self._settings, self._pool = settings, pool
        self._lifetime = timedelta(seconds=settings.result_ttl)
        self._threads = ThreadPoolExecutor(settings.max_tasks, "task")
        self._journal = Journal(settings.data_dir / "tasks.sqlite")
        self._lock = Lock()
        self._active: dict[str, Task] = {}
        self._recent: OrderedDict[str, Task] = OrderedDict()
        self._kept: dict[str, Task] = {}
        self.kept_bytes = 0
        self.finished: Counter[Status] = Counter(dict.fromkeys(get_args(Status), 0))
        self._draining, self._closed = False, Event()
        self._fail_unfinished()
        self._watcher = Thread(target=self._watch, name="task-watcher", daemon=True)
        self._watcher.start()

    def start(self, task: Task, work: Callable[[Task], object]) -> Task:
        """Run `work(task)` on a thread. When `task.done` is set, it has a result or an error.

        For a task that keeps its result this writes to the journal, so keep it off the event loop.
        """
        task.attach(self._pool, self._settings.threads)
        with self._lock:
            if self._draining:
                raise Unavailable("The server is shutting down.")
            if len(self._active) >= self._settings.max_tasks:
                raise Busy(f"The queue is full, with {len(self._active)} tasks. Try again.")
            room = self._settings.memory_budget * _RESULTS_SHARE - self.kept_bytes
            if task.keep and (room < 0 or len(self._kept) >= MAX_KEPT_RESULTS):
                raise Busy("Too many results are waiting. Delete the tasks you have read.")
            self._active[task.id] = task
        if task.keep:
            self._save(task.record())
        self._threads.submit(copy_context().run, self._run, task, work)
        return task

    def _run(self, task: Task, work: Callable[[Task], object]) -> None:
        status: Status = "completed"
        try:
            task.status = "running"
            task.workers.phase("starting", 0.0, 1.0)
            task.result = work(task)
            task.phase = "done"
        except BaseException as error:
            status, task.result_bytes = "failed", 0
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
        task.finished_at = datetime.now(UTC)
        task.expires_at = task.finished_at + self._lifetime
        with self._lock:
            task.status = status
            self.finished[status] += 1
            self._recent[task.id] = self._active.pop(task.id)
            if len(self._recent) > RECENT_TASKS:
                self._recent.popitem(last=False)
            if task.keep:
                self._kept[task.id] = task
                self.kept_bytes += task.result_bytes
        if task.durable:
            self._save(task.record())
        task.done.set_result(None)

    def live(self, task_id: str) -> Task | None:
        """The task, if this process ran it and still remembers it."""
        with self._lock:
            return self._active.get(task_id) or self._kept.get(task_id) or self._recent.get(task_id)

    def active(self) -> list[Task]:
        """The unfinished tasks, oldest first."""
        with self._lock:
            return list(self._active.values())

    def get(self, task_id: str) -> TaskRecord:
        """The record of a task, from this process or an earlier one."""
        if task := self.live(task_id):
            return task.record()
        if saved := self._journal.load(task_id):
            return TaskRecord.model_validate_json(saved)
        raise NotFound(f"There is no task {task_id[:64]!r}. It may have expired.")

    def cancel(self, task_id: str, *, read_only: bool = False) -> TaskRecord:
        """Stop a task and wait a moment for it, or free the result of a finished one.

        A write whose commit has begun completes, and its record says so.
        """
        if task := self.live(task_id):
            if read_only and not task.read_only:
                raise read_only_refusal()
            task.stop()
            wait([task.done], timeout=_STOPPING_SECONDS)
            self._release(task)
        return self.get(task_id)

    def _release(self, task: Task) -> None:
        with self._lock:
            if self._kept.pop(task.id, None):
                self.kept_bytes -= task.result_bytes
                task.result = None

    def _save(self, record: TaskRecord) -> None:
        ended = record.status not in UNFINISHED
        expires = record.expires_at.timestamp() if ended and record.expires_at else None
        self._journal.save(record.task_id, record.model_dump_json(), expires)

    def _fail_unfinished(self) -> None:
        for saved in self._journal.unfinished():
            record = TaskRecord.model_validate_json(saved)
            record.status, record.finished_at = "failed", datetime.now(UTC)
            record.expires_at = record.finished_at + self._lifetime
            record.error = problem(503, "The server stopped before the task ended. Run it again.")
            self._save(record)

    def _watch(self) -> None:
        idle_ticks = ended = 0
        while not self._closed.wait(_TICK_SECONDS):
            before, ended = ended, self.finished.total()
            idle_ticks = 0 if self._active or ended > before else idle_ticks + 1
            if idle_ticks == _IDLE_TICKS:
                give_back()
            for task in self.active():
                self._check(task)
            self._expire()

    def _check(self, task: Task) -> None:
        """Enforce the timeout, and journal a task that has lived long enough to be seen."""
        age, timeout = monotonic() - task.clock, self._settings.task_timeout
        if age > timeout or task.workers.stop.is_set():
            limit = f"the time limit of {timeout:g} s (DENSIGRAPH_TASK_TIMEOUT)"
            task.stop(TimedOut(f"The task was stopped at {limit}."))
        if age > _TICK_SECONDS and not task.keep:
            task.durable = True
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
        self._threads.shutdown()
        self._closed.set()
        self._watcher.join()
        self._journal.close()

    def list(self, limit: int = RECENT_TASKS) -> list[TaskRecord]:
        """The unfinished tasks and then the finished ones, each newest first."""
        saved = map(TaskRecord.model_validate_json, self._journal.latest(limit))
        with self._lock:
            tasks = [*self._recent.values(), *self._active.values()][-limit:]
        records = {record.task_id: record for record in (*saved, *map(Task.record, tasks))}
        return sorted(records.values(), key=_recency, reverse=True)[:limit]


def _recency(record: TaskRecord) -> tuple[bool, datetime]:
    return record.finished_at is None, record.started_at
