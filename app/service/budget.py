"""The memory budget: what may start now, what must wait, and what can never fit.

Every request has one `Reservation`, which it raises before it allocates. No request waits for
ever: one that waits is served once those that came before it have ended, and when all the holders
wait for each other, one of them is refused and lets its memory go.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Condition
from time import monotonic

from pydantic import ByteSize

from densigraph.app.schema.errors import Busy, TooLarge
from densigraph.app.service.residence import Residence
from densigraph.app.service.task import Reservation, Task

LARGE_BYTES = 16 << 20
"""Work that needs more than this takes its turn. Smaller work goes past it, if it fits."""
_TINY_BYTES = 1 << 20
_TINY_OVERDRAFT = 16 << 20
"""What each key's tiny requests may hold together, however full the budget is."""
_CHANGES_SHARE, _MOST_FOR_CHANGES = 1 / 8, 256 << 20
"""The part of the budget that a crowd of readers leaves to the requests that change a graph."""
_READ_KEY_SHARE = 1 / 2
_READ_KEY_PATIENCE = 15.0
"""The seconds for which a read-only request lets all those of the read-write key go first."""


def readable(size: int) -> str:
    """A number of bytes as people write it."""
    return ByteSize(size).human_readable(separator=" ")


def require_fit(needed: int, total: int, what: str, *, at_least: bool = False) -> None:
    """Refuse `what` if it needs more than the whole budget. `at_least` says it may need more."""
    if needed > total:
        how_much = "at least" if at_least else "about"
        raise TooLarge(
            f"{what} needs {how_much} {readable(needed)} of memory, and the budget is "
            f"{readable(total)}. Use less data at a time, or raise DENSIGRAPH_MEMORY_BUDGET."
        )


class Budget:
    """Shares memory among requests."""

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
        self._holders: set[Reservation] = set()
        self._wanted: dict[Reservation, int] = {}
        """The reservations that wait for memory, and the size that each asks for."""
        self._lines: defaultdict[bool, list[Task]] = defaultdict(list)
        """Each key's large runs, in order of arrival."""
        self.residence = Residence(total)
        self._changed = Condition()

    def check(self, needed: int, what: str, *, at_least: bool = False) -> None:
        """Refuse what would not fit even with nothing else in memory."""
        require_fit(needed, self.total, what, at_least=at_least)

    @contextmanager
    def reserve(self, task: Task, needed: int, *, run: bool = False) -> Iterator[None]:
        """Hold `needed` more bytes in the block. A large `run` also waits its turn at the cores."""
        before = task.memory.size
        with self._turn(task, run and needed > LARGE_BYTES and not task.writing):
            try:
                self.hold(task, before + needed)
                yield
            finally:
                self.count(task.memory, before)

    def hold(self, task: Task, size: int) -> None:
        """Make the task's reservation `size` bytes, waiting until they are free."""
        memory = task.memory
        if task.committed:  # a refusal would say that nothing has changed
            self.count(memory, size)
            return
        growth = size - memory.size
        if growth > 0 and size > _TINY_BYTES:
            self.check(size + memory.graph_bytes, "This request, with its graph,")
        with self._changed:
            try:
                while not self._admit(memory, size):
                    self._refuse_if_stuck(memory, size)
                    self._wanted[memory] = size
                    self._promote_if_due(memory)
                    self._wait(task)
            finally:
                memory.promoted = None
                if self._wanted.pop(memory, None):
                    self._changed.notify_all()
        if growth > _TINY_BYTES:
            self.residence.prepare_for(growth)

    def try_hold(self, task: Task, size: int) -> bool:
        """Make the task's reservation `size` bytes if they are free now, and say whether."""
        with self._changed:
            return self._admit(task.memory, size)

    def count(self, memory: Reservation, size: int) -> None:
        """Set a reservation without waiting: to lower it, or for memory that is in use already."""
        with self._changed:
            freed = memory.size - size
            self.reserved -= freed
            memory.size = size
            if size:
                self._holders.add(memory)
            else:
                self._holders.discard(memory)
            self.residence.freed += max(freed, 0)
            if freed > _TINY_BYTES:
                self._changed.notify_all()

    def is_in_the_way(self, memory: Reservation) -> bool:
        """Whether it holds much while others wait for memory. This takes no lock."""
        return memory.size > _TINY_BYTES and bool(self._wanted)

    def graphs_in_use(self) -> set[str | None]:
        """The graphs of the requests that hold memory, such as pages that are being sent."""
        with self._changed:
            return {memory.graph for memory in self._holders}

    @contextmanager
    def _turn(self, task: Task, is_large_run: bool) -> Iterator[None]:
        if not is_large_run:
            yield
            return
        line = self._lines[task.read_only]
        try:
            with self._changed:
                line.append(task)
                while task in line[self._large_runs :]:
                    self._wait(task)
            yield
        finally:
            with self._changed:
                line.remove(task)
                self._changed.notify_all()

    def _wait(self, task: Task) -> None:
        task.status, task.memory.waiting = "pending", True
        try:
            task.workers.phase("queued", 0.0, 1.0)
            self._changed.wait(0.1)
        finally:
            task.status, task.memory.waiting = "running", False

    def _admit(self, memory: Reservation, size: int) -> bool:
        if size > memory.size:
            others = [other for other in self._holders if other is not memory]
            may_start = self._within_share(memory, size, others)
            fits = may_start and self._make_room(memory, size, others)
            fits = fits and self._fits_in_ram(memory, size, others)
            if not fits and not self._within_overdraft(memory, size, others):
                return False
        self.count(memory, size)
        return True

    def _within_overdraft(self, memory: Reservation, size: int, others: list[Reservation]) -> bool:
        """Tiny requests, and one small change at a time, get in however full the budget is."""
        if memory.changes and _TINY_BYTES < size <= LARGE_BYTES:
            small = (other for other in others if _TINY_BYTES < other.size <= LARGE_BYTES)
            return not any(other.changes for other in small)
        alike = (other.size for other in others if other.read_only == memory.read_only)
        tiny = sum(held for held in alike if held <= _TINY_BYTES)
        return size <= _TINY_BYTES and tiny + size <= _TINY_OVERDRAFT

    def _within_share(self, memory: Reservation, size: int, others: list[Reservation]) -> bool:
        """Whether this leaves enough for the read-write key, and for whoever has waited longest."""
        if memory.size > _TINY_BYTES and not _worth_waiting_for(memory, others):
            return True  # those that it would stand back for may be waiting for what it holds
        if self._is_over_share(memory, size):
            return False
        is_small = size <= LARGE_BYTES
        earlier = [
            other
            for other, wanted in self._wanted.items()
            if other.rank < memory.rank
            and (wanted <= LARGE_BYTES or not is_small)
            and (memory.read_only or not self._is_over_share(other, wanted))
        ]
        if not earlier:
            return True
        first = min(earlier, key=lambda other: other.rank)
        passed = sum(other.size for other in others if other.rank > first.rank)
        if self.residence.room() < self._wanted[first] + size:
            return False
        needed = self._held() + self._wanted[first] + passed + size
        return needed <= self._usable(first, others)

    def _is_over_share(self, memory: Reservation, size: int, promised: int = 0) -> bool:
        """Whether the read-only key holds, or is `promised`, too much to get `size` bytes more."""
        if not memory.read_only or size <= _TINY_BYTES:
            return False
        others = (other for other in self._holders if other.read_only and other is not memory)
        same_key = promised + sum(other.size for other in others)
        return same_key > _TINY_OVERDRAFT and same_key + size > self.total * _READ_KEY_SHARE

    def _promote_if_due(self, memory: Reservation) -> None:
        """Move the read-only request that has waited longest to the end of the other key's line.

        Only as many stand there as fit their key's share, so neither key keeps the other out.
        """
        now = monotonic()
        if not memory.read_only or memory.promoted or now < memory.arrived + _READ_KEY_PATIENCE:
            return
        readers = [other for other in self._wanted if other.read_only]
        if any(not other.promoted and other.arrived < memory.arrived for other in readers):
            return
        promised = sum(self._wanted[other] for other in readers if other.promoted)
        if not self._is_over_share(memory, self._wanted[memory], promised):
            memory.promoted = now

    def _make_room(self, memory: Reservation, size: int, others: list[Reservation]) -> bool:
        """Whether `size` bytes are free, after caches and idle graphs have left if that helps."""
        room = self._usable(memory, others) - sum(other.size for other in others) - size
        held = self._held()
        if 0 <= room < held:
            self._evict(held - room)
            held = self._held()
        return held <= room

    def _evict(self, size: int) -> None:
        """Let about `size` bytes of caches and idle graphs leave memory."""
        before = self._held()
        self._free(size)
        self.residence.freed += max(before - self._held(), 0)

    def _fits_in_ram(self, memory: Reservation, size: int, others: list[Reservation]) -> bool:
        """Whether what the process really holds leaves room, as libraries and threads take some.

        The others may not yet have touched all that they reserved, so half of it counts again.
        """
        if size <= _TINY_BYTES:
            return True
        needed = size - memory.size + sum(other.size for other in others if not other.waiting) // 2
        if self.residence.room() >= needed:
            return True
        self.residence.prepare_for(needed)
        if (missing := needed - self.residence.room()) <= 0:
            return True
        if _worth_waiting_for(memory, others) > _TINY_OVERDRAFT:
            return False
        self._evict(missing)
        return True  # there is nobody to wait for, and it is within the budget

    def _refuse_if_stuck(self, memory: Reservation, size: int) -> None:
        """Refuse a request that no other will make room for."""
        others = [other for other in self._holders if other is not memory]
        if _worth_waiting_for(memory, others):
            return
        blocked = sum(other.size for other in others if other.waiting and other.size > _TINY_BYTES)
        if blocked and memory.size <= _TINY_BYTES:
            return  # refusing this one would free nothing, so one of those gives way
        if (excess := self._held() + blocked + size - self.total) > 0:
            self._evict(excess)
        if self._held() + blocked + size > self.total:
            raise Busy(
                f"This needs about {readable(size)} of memory, and graphs, tasks and waiting "
                f"results hold {readable(self._held() + self.reserved - memory.size)} of the "
                f"{readable(self.total)} budget. Delete the tasks whose results you have read, "
                "or try again later.",
            )

    def _usable(self, memory: Reservation, others: list[Reservation]) -> int:
        """How much of the budget may be in use once this has started. By itself, it may use all."""
        if _worth_waiting_for(memory, others) <= _TINY_OVERDRAFT:
            return self.total
        for_changes = min(int(self.total * _CHANGES_SHARE), _MOST_FOR_CHANGES)
        return self.total - (0 if memory.changes else for_changes)


def _worth_waiting_for(memory: Reservation, others: list[Reservation]) -> int:
    """The bytes of the requests at work whose end will help. Small newcomers never stop coming."""
    return sum(
        other.size
        for other in others
        if not other.waiting and (other.arrived < memory.arrived or other.size > LARGE_BYTES)
    )
