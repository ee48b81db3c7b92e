"""One unit of work: its state, its progress and the way to stop it."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from secrets import token_hex
from threading import Lock
from time import monotonic
from typing import Any, Literal

from pydantic import BaseModel, Field

from densigraph.algorithms.workers import Workers
from densigraph.app.schema.errors import Forbidden, Refusal
from densigraph.app.service.problems import Problem

Status = Literal["pending", "running", "completed", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("pending", "running")

Lane = Literal["call", "change", "read", "stop"]
"""Each key has a queue for each of these, so that no kind of work keeps another out.

A `read` is a page or the like. It runs as a task does, but has no record.
"""


@dataclass(eq=False)
class Reservation:
    """The memory that one request holds, from its arrival until its answer has been sent.

    Only the budget changes its size.
    """

    read_only: bool = False
    changes: bool = False
    """Whether the request is to change a graph."""
    graph: str | None = None
    graph_bytes: int = 0
    """The size of its graph, which must fit beside it."""
    size: int = 0
    waiting: bool = False
    """Whether it waits for another request, and so will not let go by itself."""
    arrived: float = field(default_factory=monotonic)
    promoted: float | None = None
    """When a read-only request that had waited long joined the read-write key's line."""

    @property
    def rank(self) -> tuple[bool, float]:
        """Its place in line: the read-write key first, and then by arrival."""
        return (False, self.promoted) if self.promoted else (self.read_only, self.arrived)


class TaskRecord(BaseModel):
    """What is known of a task."""

    task_id: str
    graph: str | None
    procedure: str = Field(description="The procedure's name, or the kind of work.")
    mode: str | None
    status: Status
    phase: str
    progress: int = Field(ge=0, le=100)
    started_at: datetime
    finished_at: datetime | None
    expires_at: datetime | None = Field(description="When the record and its result go.")
    stats: dict[str, Any] | None
    error: Problem | None


class Task:
    """A task's live state. Its own thread changes it, and any thread may read it or stop it."""

    def __init__(
        self,
        procedure: str,
        graph: str | None = None,
        mode: str | None = None,
        *,
        read_only: bool = False,
        keep: bool = False,
        lane: Lane = "call",
        memory: Reservation | None = None,
    ) -> None:
        """`read_only` refuses writes. `keep` holds the result to be fetched later."""
        self.id = token_hex(16)
        self.procedure, self.graph, self.mode = procedure, graph, mode
        self.read_only, self.keep = read_only, keep
        self.lane = lane
        self.memory = memory or Reservation(read_only)
        self.memory.graph, self.memory.changes = graph, lane == "change"
        self.committed = False
        """Whether it has changed a graph. From then on it may neither wait nor fail."""
        self.durable = keep or mode == "write"
        """Whether the id is given out, so that the record belongs in the journal."""
        self.journaled = False
        """Whether the journal has been told of it while it ran."""
        self.writing = False
        """Whether it holds a graph's write lock, and so does not queue for the cores."""
        self.status: Status = "pending"
        self.phase, self.share = "queued", 0.0
        self.started_at, self.clock = datetime.now(UTC), monotonic()
        self.finished_at: datetime | None = None
        self.expires_at: datetime | None = None
        self.stats: dict[str, Any] | None = None
        self.error: Problem | None = None
        self.result: Any = None
        self.result_bytes = 0
        """The memory that a kept result holds. The work sets it."""
        self.workers = Workers()
        self.done: Future[None] = Future()
        self.stop_reason: Refusal | None = None
        self.on_checkpoint: Callable[[], None] | None = None
        self._stopping = Lock()
        self._interrupts: list[Callable[[], object]] = []

    def attach(self, pool: Executor, threads: int) -> None:
        """Give the task its use of the pool."""
        self.workers = Workers(pool, threads, self.workers.stop, self._hear)

    def _hear(self, phase: str, share: float) -> None:
        self.phase, self.share = phase, max(self.share, share)
        if self.on_checkpoint:
            self.on_checkpoint()

    def stop(self, reason: Refusal | None = None) -> None:
        """Ask the work to stop. With a reason the task fails; without one it is cancelled."""
        with self._stopping:
            if self.committed:
                return
            if not self.workers.stop.is_set():
                self.stop_reason = reason
                self.workers.stop.set()
        for interrupt in list(self._interrupts):
            interrupt()

    def mark_committed(self) -> None:
        """Note that it has changed a graph. A stop that came during the commit came too late."""
        with self._stopping:
            self.committed, self.stop_reason = True, None
            self.workers.stop.clear()

    def checkpoint(self) -> None:
        """Give up, if the task has been stopped."""
        self.workers.alone().checkpoint(0.0)

    @contextmanager
    def interruptible(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """For work that has no checkpoints: `interrupt` is called until the work gives up."""
        self._interrupts.append(interrupt)
        try:
            self.checkpoint()
            yield
        finally:
            self._interrupts.remove(interrupt)

    def require_write(self) -> None:
        """Refuse a task that was started with the read-only key."""
        if self.read_only:
            raise read_only_refusal()

    def take_result(self) -> Any:
        """The result, which the task then forgets."""
        result, self.result = self.result, None
        return result

    def record(self) -> TaskRecord:
        """The task as users see it."""
        return TaskRecord(
            task_id=self.id,
            graph=self.graph,
            procedure=self.procedure,
            mode=self.mode,
            status=self.status,
            phase=self.phase,
            progress=100 if self.status == "completed" else min(int(self.share * 100), 99),
            started_at=self.started_at,
            finished_at=self.finished_at,
            expires_at=self.expires_at,
            stats=self.stats,
            error=self.error,
        )


def read_only_refusal() -> Refusal:
    """What the read-only key is told when it tries to change something."""
    return Forbidden("This API key is read-only. Use the read-write key to change anything.")
