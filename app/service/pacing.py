"""Keeping a crowd of busy tasks from starving the thread that answers requests.

When far more threads want to run than there are cores, the system suspends one for long spells,
often while it holds Python's interpreter lock, and every other thread waits for it. So in a crowd
each task rests between slices of work. The cores stay full all the same.
"""

from collections.abc import Callable
from threading import get_ident
from time import monotonic, thread_time

from densigraph.app.service.task import Task

_SLICE_SECONDS = 0.02
_THREADS_A_CORE = 2
_LONGEST_REST_SECONDS = 1.0
_BUSY_SECONDS = 0.5
"""How long after its rest a task still counts as busy, if it ends no other slice."""


class Pacer:
    """Knows which tasks are busy."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._busy_until: dict[Task, float] = {}

    def start(self, task: Task) -> Callable[[], None]:
        """What the task calls at its checkpoints. Call this on the task's thread."""
        thread, slice_start, next_look = get_ident(), thread_time(), 0.0

        def rest_if_crowded() -> None:
            nonlocal slice_start, next_look
            if get_ident() != thread or task.writing or task.memory.waiting:
                return
            # Reading a thread's clock invites the system to suspend it, with the lock held.
            if monotonic() < next_look:
                return
            next_look = monotonic() + _SLICE_SECONDS
            if (worked := thread_time() - slice_start) < _SLICE_SECONDS:
                return
            now = self._busy_until[task] = monotonic()
            busy = sum(until >= now for until in list(self._busy_until.values()))
            rest = min(worked * max(busy / self._cores - _THREADS_A_CORE, 0), _LONGEST_REST_SECONDS)
            self._busy_until[task] = now + rest + _BUSY_SECONDS
            if rest:
                task.workers.stop.wait(rest)
            slice_start = thread_time()

        return rest_if_crowded

    def end(self, task: Task) -> None:
        """Forget a task."""
        self._busy_until.pop(task, None)
