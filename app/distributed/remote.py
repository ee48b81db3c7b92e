"""The choice between this machine's threads and a Dask cluster, made anew for each search."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from statistics import fmean
from time import perf_counter
from typing import TYPE_CHECKING, Any, Literal

from densigraph.algorithms.workers import Outcome, Workers
from densigraph.app.distributed.payload import Payload
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Stats
from densigraph.app.schema.settings import Settings

if TYPE_CHECKING:
    from densigraph.app.distributed.session import Session

_BYTES_PER_S = 100e6
"""What sending is taken to cost: a gigabit network."""
_LATER_SHARE = 0.2
"""Of the least time worth sending, once a run has its connection and its data there."""
_BATCH_S = 0.3
"""Long beside Dask's cost for a task, and short enough for cancelling."""
_BATCHES_PER_THREAD = 8


class Placement(Stats):
    """Where a run went. Stats have these only where a Dask scheduler is set."""

    ran_on: Literal["local", "dask"] = "local"
    """`dask` if any part of the run was sent to the Dask cluster."""
    worker_count: int = 0
    """The Dask workers that took part."""
    bytes_moved: int = 0
    """The data that those workers got and gave back."""


class _WorthSending(Exception):
    """Ends the work on this machine."""


class DaskRemote:
    """The `Remote` of one run. It connects when first there is something worth sending."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._session: Session | None = None
        self._resident: tuple[object, Payload] | None = None

    def connected(self, workers: Workers) -> "Session":
        if self._session is None:
            from densigraph.app.distributed.session import Session

            assert self._settings.dask_scheduler
            self._session = Session(self._settings.dask_scheduler, self._settings.dask_timeout)
            self._session.connect(lambda: workers.checkpoint(0.0))
        return self._session

    def spread(
        self,
        workers: Workers,
        function: Callable[..., Outcome],
        resident: object,
        shared: tuple[object, ...],
        items: Sequence[Any],
    ) -> list[Outcome]:
        """Start on the items here, and send the rest once their pace shows that it would pay."""
        outcomes: dict[int, Outcome] = {}
        is_there = self._resident is not None and self._resident[0] is resident
        held = self._resident[1] if self._resident and is_there else Payload(resident)
        arguments, item_s = Payload((function, shared), held), _BATCH_S
        if least_s := self._settings.dask_min_seconds * (_LATER_SHARE if is_there else 1):
            unsent = sys.getsizeof(arguments) + (0 if is_there else sys.getsizeof(held))
            item_s = _start_here(
                workers,
                lambda place: outcomes.update({place: function(resident, *shared, items[place])}),
                len(items),
                least_s + unsent / _BYTES_PER_S,
            )
        if rest := [(place, item) for place, item in enumerate(items) if place not in outcomes]:
            session, self._resident = self.connected(workers), (resident, held)
            threads = sum(machine["nthreads"] for machine in session.machines.values())
            size = max(1, int(min(_BATCH_S / item_s, len(rest) / threads / _BATCHES_PER_THREAD)))
            batches = [rest[start : start + size] for start in range(0, len(rest), size)]
            session.compute(
                held,
                arguments,
                batches,
                outcomes,
                lambda: workers.checkpoint(len(outcomes) / len(items)),
            )
        return [outcomes[place] for place in range(len(items))]

    def placement(self) -> Placement:
        if not self._session or not self._session.used:
            return Placement()
        used, moved = len(self._session.used), self._session.bytes_moved
        return Placement(ran_on="dask", worker_count=used, bytes_moved=moved)

    def close(self) -> None:
        if self._session:
            self._session.close()


def _start_here(workers: Workers, do: Callable[[int], None], count: int, worth_s: float) -> float:
    """Do items until the rest would take over `worth_s`, and return the time of one.

    The first item of each thread is not counted, as it may have loaded or compiled a kernel.
    """
    times: list[float] = []
    counted_s = 0.0

    def timed(place: int) -> None:
        nonlocal counted_s
        started = perf_counter()
        do(place)
        times.append(perf_counter() - started)
        if (counted := len(times) - workers.threads) > 0:
            counted_s += times[-1]
            left_s = counted_s / counted * (count - len(times)) / workers.threads
            if left_s > worth_s:
                raise _WorthSending

    with suppress(_WorthSending):
        workers.map(timed, range(count))
    return fmean(times[workers.threads :] or [_BATCH_S])


def require_dask(settings: Settings) -> None:
    """Refuse a scheduler where Dask is not installed."""
    if settings.dask_scheduler and not find_spec("distributed"):
        raise Refusal("A Dask scheduler is set, and that needs the extra densigraph[dask].")


@contextmanager
def with_remote(workers: Workers, settings: Settings) -> Iterator[Workers]:
    """The workers of one run, with the Dask cluster of the settings if they name one."""
    if not settings.dask_scheduler:
        yield workers
        return
    require_dask(settings)
    with closing(DaskRemote(settings)) as remote:
        yield replace(workers, remote=remote)


def placement_of(workers: Workers) -> dict[str, Any]:
    """The stats that say where the run of these workers went: none without Dask."""
    remote = workers.remote
    return remote.placement().model_dump() if isinstance(remote, DaskRemote) else {}
