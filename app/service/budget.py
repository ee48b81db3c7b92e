"""The memory budget: what may start now, what must wait, and what can never fit."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Condition

from pydantic import ByteSize

from densigraph.app.schema.errors import Busy, TooLarge
from densigraph.app.service.task import Task

LARGE_BYTES = 16 << 20
"""A run that needs more than this takes its turn; a smaller one starts at once."""


def readable(size: int) -> str:
    """A number of bytes as people write it."""
    return ByteSize(size).human_readable(separator=" ")


def require_fit(needed: int, total: int, what: str) -> None:
    """Refuse `what` if it needs more than the whole budget."""
    if needed > total:
        raise TooLarge(
            f"{what} needs about {readable(needed)} of memory, and the budget is "
            f"{readable(total)}. Use less data, or raise DENSIGRAPH_MEMORY_BUDGET."
        )


class Budget:
    """Shares memory among tasks. A task holds one reservation at a time, so none deadlock."""

    def __init__(
        self,
        total: int,
        large_runs: int,
        held: Callable[[], int],
        free: Callable[[int], object],
    ) -> None:
        """`held` tells the bytes in graphs, caches and results; `free` tries to let some go."""
        self.total = total
        self.reserved = 0
        self._held, self._free = held, free
        self._large_runs = large_runs
        self._line: list[Task] = []
        self._changed = Condition()

    def check(self, needed: int, what: str) -> None:
        """Refuse what would not fit even with nothing else in memory."""
        require_fit(needed, self.total, what)

    @contextmanager
    def reserve(self, task: Task, needed: int, *, run: bool = False) -> Iterator[None]:
        """Hold `needed` bytes, waiting for them. A large `run` also waits its turn at the cores."""
        with ExitStack() as stack:
            with self._changed:
                if run and needed > LARGE_BYTES and not task.writing:
                    self._line.append(task)
                    stack.callback(self._leave_line, task)
                while task in self._line[self._large_runs :] or not self._make_room(task, needed):
                    task.status = "pending"
                    task.workers.phase("queued", 0.0, 1.0)
                    self._changed.wait(0.1)
                task.status = "running"
                stack.enter_context(self.count(needed))
            yield

    @contextmanager
    def count(self, size: int) -> Iterator[None]:
        """Count memory that is in use already, and that tasks can wait for."""
        self._add(size)
        try:
            yield
        finally:
            self._add(-size)

    def _add(self, size: int) -> None:
        with self._changed:
            self.reserved += size
            self._changed.notify_all()

    def _leave_line(self, task: Task) -> None:
        with self._changed:
            self._line.remove(task)
            self._changed.notify_all()

    def _make_room(self, task: Task, needed: int) -> bool:
        """Whether `needed` bytes are free now. False means that waiting will help."""
        room = self.total - self.reserved - needed
        if 0 <= room < self._held():
            self._free(self._held() - room)
        if self._held() <= room:
            return True
        if self.reserved and not task.writing:
            return False
        raise Busy(
            f"This needs about {readable(needed)} of memory, and graphs, tasks and waiting results "
            f"hold {readable(self._held() + self.reserved)} of the {readable(self.total)} budget. "
            "Delete the tasks whose results you have read, or try again later.",
        )
