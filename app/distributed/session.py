"""One run's connection to a Dask scheduler. Closing it frees all that the run put there."""

import asyncio
import sys
import warnings
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any
from uuid import uuid4

from distributed import Client, Future, KilledWorker, as_completed
from distributed.client import FutureCancelledError
from distributed.versions import VersionMismatchWarning

from densigraph.app.distributed.payload import Payload
from densigraph.app.distributed.worker import build, check_build, run_batch
from densigraph.app.schema.errors import Unavailable

Batch = list[tuple[int, Any]]
"""Items, each with its place."""

_MOST_LOSSES = 5

warnings.filterwarnings("ignore", category=VersionMismatchWarning)  # `check_build` says it better


class Session:
    """Its methods block. They call `checkpoint` all the while, and stop if that raises."""

    def __init__(self, address: str, patience_s: float) -> None:
        self.machines: dict[str, dict[str, Any]] = {}
        """What the scheduler last said of each running worker."""
        self.used: set[str] = set()
        """The workers that have answered."""
        self.bytes_moved = 0
        self._address, self._patience_s = address, patience_s
        self._loop = asyncio.Runner()
        self._client: Any = None
        self._resident: Payload | None = None
        self._placed: list[Future] = []
        """The resident payload on the cluster, and then its anchors."""
        self._delivered: set[tuple[str, str]] = set()

    def connect(self, checkpoint: Callable[[], None]) -> None:
        """Reach the scheduler, wait for a worker, and refuse any machine of another version."""
        self._wait(checkpoint, self._connect)

    def compute(
        self,
        resident: Payload,
        shared: Payload,
        batches: Sequence[Batch],
        outcomes: dict[int, Any],
        checkpoint: Callable[[], None],
    ) -> None:
        """Add each item's outcome to `outcomes`, by its place."""
        if resident is not self._resident:
            self._resident, self._placed = resident, []
        self._wait(checkpoint, lambda: self._compute(shared, batches, outcomes), self._watch)

    def close(self) -> None:
        async def leave() -> None:
            with suppress(OSError):
                await self._client.close(timeout=2)

        with self._loop:
            if self._client:
                self._loop.run(leave())

    def _wait(
        self, checkpoint: Callable[[], None], *jobs: Callable[[], Coroutine[Any, Any, None]]
    ) -> None:
        """Run the jobs until one ends."""

        async def race() -> None:
            tasks = [asyncio.create_task(job()) for job in jobs]
            try:
                while not any(task.done() for task in tasks):
                    checkpoint()
                    await asyncio.wait(tasks, timeout=0.05, return_when=asyncio.FIRST_COMPLETED)
                next(task for task in tasks if task.done()).result()
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)

        try:
            self._loop.run(race())
        except OSError as error:
            raise Unavailable(
                f"The Dask scheduler at {self._address} cannot be reached ({error}). Start it, "
                "or name the right one in DENSIGRAPH_DASK_SCHEDULER.",
            ) from None
        except KilledWorker:
            raise Unavailable(
                "One task killed several Dask workers in turn. They may need more memory."
            ) from None

    async def _connect(self) -> None:
        try:
            self._client = Client(
                self._address, timeout=self._patience_s, asynchronous=True, set_as_default=False
            )
            await self._client
        except (TypeError, ValueError, OverflowError) as error:  # a bad address, or no TLS keys
            raise OSError(error) from None
        try:
            theirs = await self._client.run_on_scheduler(build)
        except ImportError as error:
            theirs = error
        check_build(f"scheduler {self._address}", theirs, build())
        await self._find_workers()
        for address, theirs in (await self._client.run(build, on_error="return")).items():
            if not isinstance(theirs, OSError):  # a worker that has just died is no obstacle
                check_build(f"worker {address}", theirs, build())

    async def _find_workers(self) -> None:
        deadline = monotonic() + self._patience_s
        while True:
            known = (await self._client.scheduler.identity())["workers"]
            if running := {at: each for at, each in known.items() if each["status"] == "running"}:
                self.machines = running
                return
            if monotonic() > deadline:
                advice = "They are short of memory" if known else "Start one"
                raise Unavailable(
                    f"The Dask scheduler at {self._address} has had no running worker for "
                    f"{self._patience_s:g} s. {advice}.",
                )
            await asyncio.sleep(0.1)

    async def _watch(self) -> None:
        """Dask itself would wait for ever for a worker."""
        while True:
            await asyncio.sleep(0.5)
            await self._find_workers()

    async def _compute(
        self, shared: Payload, batches: Sequence[Batch], outcomes: dict[int, Any]
    ) -> None:
        """Dask redoes a dead worker's tasks, but data that only that worker had is sent again."""
        losses = 0
        while batches := [batch for batch in batches if batch[0][0] not in outcomes]:
            before = len(outcomes)
            try:
                await self._attempt(shared, batches, outcomes)
            except (FutureCancelledError, OSError):
                losses = 1 if len(outcomes) > before else losses + 1
                if self._client.status != "running":
                    raise OSError("the connection was lost") from None
                if losses == _MOST_LOSSES:
                    raise Unavailable(
                        "Dask workers keep dying with this run's data. They may need more memory.",
                    ) from None
                await asyncio.sleep(0.1 * 2**losses)

    async def _attempt(
        self, shared: Payload, batches: Sequence[Batch], outcomes: dict[int, Any]
    ) -> None:
        await self._find_workers()
        resident, arguments = await self._place_resident(), await self._scatter(shared)
        name = f"densigraph-{uuid4().hex}"
        futures = self._client.map(
            run_batch,
            [Payload(batch) for batch in batches],
            key=[(name, at) for at in range(len(batches))],
            resident=resident,
            shared=arguments,
            wanted=build(),
        )
        async for future in as_completed(futures, loop=self._client.loop):
            address, answer = await future
            outcomes.update(answer.open())
            self.used.add(address)
            self.bytes_moved += sys.getsizeof(answer)
            for sent, payload in ((resident, self._resident), (arguments, shared)):
                if (sent.key, address) not in self._delivered:
                    self._delivered.add((sent.key, address))
                    self.bytes_moved += sys.getsizeof(payload)

    async def _place_resident(self) -> Future:
        """Dask keeps only as many copies as there are tasks that want them. So that no copy goes
        between two calls, each worker gets an anchor: a task that wants one and never runs.
        """
        if not self._placed or self._placed[0].status != "finished":
            self._placed = [await self._scatter(self._resident)]
        while len(self._placed) <= len(self.machines):
            never = {"densigraph-anchor": 1}
            self._placed.append(
                self._client.submit(id, self._placed[0], pure=False, resources=never)
            )
        return self._placed[0]

    async def _scatter(self, payload: Payload | None) -> Future:
        """To one worker. The others fetch it from those that have it."""
        return await self._client.scatter(payload, hash=False)
