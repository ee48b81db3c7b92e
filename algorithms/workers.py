"""Chunks of work on a shared thread pool, with progress and cancelling between the chunks."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, wait
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, Protocol, TypeVar

from densigraph.algorithms.errors import Cancelled

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Remote(Protocol):
    """Other machines, for the work of one run."""

    def spread(
        self,
        workers: "Workers",
        function: Callable[..., Outcome],
        resident: object,
        shared: tuple[object, ...],
        items: Sequence[Any],
    ) -> list[Outcome]:
        """What `Workers.spread` returns, computed wherever that is quickest."""


@dataclass(frozen=True)
class Workers:
    """One run's use of the pool. `Workers()` does everything on the calling thread.

    `on_progress` hears the phase and the finished share of the run, from any thread. The
    share may step back within a phase, so a listener shows the greatest that it has heard.

    >>> Workers().over(10, 4, lambda start, stop: (start, stop))
    [(0, 4), (4, 8), (8, 10)]
    """

    pool: Executor | None = None
    threads: int = 1
    stop: Event = field(default_factory=Event)
    on_progress: Callable[[str, float], None] | None = None
    name: str = "computing"
    span: tuple[float, float] = (0.0, 1.0)
    remote: Remote | None = None

    def phase(self, name: str, start: float, end: float) -> "Workers":
        """The workers of a stage that covers the shares `start` to `end` of this one."""
        if not self.on_progress:
            self.checkpoint(0.0)
            return self
        first, last = self.span
        width = last - first
        span = first + start * width, first + end * width
        stage = Workers(
            self.pool, self.threads, self.stop, self.on_progress, name, span, self.remote
        )
        stage.checkpoint(0.0)
        return stage

    def quiet(self) -> "Workers":
        """The same threads, for a brief pass that reports no progress."""
        return replace(self, on_progress=None) if self.on_progress else self

    def alone(self) -> "Workers":
        """Workers for use inside a chunk: one thread, no progress, still cancellable."""
        return Workers(stop=self.stop)

    def checkpoint(self, done: float) -> None:
        """Report the finished share of this phase, or raise `Cancelled`."""
        if self.stop.is_set():
            raise Cancelled
        if self.on_progress:
            first, last = self.span
            self.on_progress(self.name, first + done * (last - first))

    def map(self, function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        """`function` of each item, in order. Keep a call well under a second.

        The calling thread works too, so a busy pool slows a run but never blocks it.
        """
        if len(items) == 1:
            self.checkpoint(0.0)
            return [function(items[0])]
        outcomes: list[Any] = [None] * len(items)
        waiting = iter(range(len(items)))

        def work() -> None:
            try:
                for index in waiting:
                    self.checkpoint(index / len(items))
                    outcomes[index] = function(items[index])
            finally:
                for _ in waiting:  # after a failure, leave nothing for the other threads
                    pass

        extra = min(self.threads, len(items)) - 1
        helpers = [self.pool.submit(work) for _ in range(extra)] if self.pool else []
        try:
            work()
        finally:
            helpers = [helper for helper in helpers if not helper.cancel()]
            wait(helpers)
        for helper in helpers:
            helper.result()
        return outcomes

    def spread(
        self,
        function: Callable[..., Outcome],
        resident: object,
        shared: tuple[object, ...],
        items: Sequence[Any],
    ) -> list[Outcome]:
        """`function(resident, *shared, item)` for each item, on the `remote` machines if any.

        The function is a module's own, and may be run twice for an item. `resident` never
        changes, so a machine gets it once a run; it gets its copy of `shared` once a call.
        """
        if self.remote:
            return self.remote.spread(self, function, resident, shared, items)
        return self.map(lambda item: function(resident, *shared, item), items)

    def over(
        self, size: int, chunk: int, function: Callable[..., Outcome], *shared: object
    ) -> list[Outcome]:
        """`function(*shared, start, stop)` for each `chunk` of `range(size)`, in order."""
        starts = range(0, size, chunk)
        return self.map(lambda start: function(*shared, start, min(start + chunk, size)), starts)
