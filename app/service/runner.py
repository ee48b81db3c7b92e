"""The one way to run a procedure, for the service and the commands alike."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import pyarrow as pa
from threadpoolctl import threadpool_limits

from densigraph.algorithms.workers import Workers
from densigraph.app.distributed.remote import placement_of, require_dask, with_remote
from densigraph.app.pipeline.modes import Answer, Writer, execute
from densigraph.app.pipeline.record import Procedure
from densigraph.app.schema.models import Config
from densigraph.app.schema.settings import Settings
from densigraph.app.service.budget import require_fit
from densigraph.app.spaces.cache import Cache
from densigraph.app.spaces.memory import THREADS
from densigraph.app.spaces.once import one_call
from densigraph.graph_store.snapshot import Snapshot

_CACHE_SHARE = 0.25


class Runner:
    """The pool, the cache and the Dask cluster that a process's runs share."""

    def __init__(self, settings: Settings) -> None:
        require_dask(settings)
        self.settings = settings
        self.pool = ThreadPoolExecutor(settings.threads, "kernel")
        self.cache = Cache(int(settings.memory_budget * _CACHE_SHARE))
        threadpool_limits(1, "blas")  # the pool does the threading
        pa.set_cpu_count(settings.threads)

    def workers(self, on_progress: Callable[[str, float], None] | None = None) -> Workers:
        """A new run's use of the pool."""
        return Workers(self.pool, self.settings.threads, on_progress=on_progress)

    def call(
        self,
        snapshot: Snapshot,
        procedure: Procedure[Any],
        mode: str,
        config: Config,
        workers: Workers,
        write: Writer | None = None,
        *,
        admit: Callable[[int], AbstractContextManager[object]] = nullcontext,
        once: bool = False,
    ) -> Answer:
        """Run a procedure, if it fits the budget.

        `admit` holds the bytes that the run needs while it lasts. `once` leaves nothing cached.
        """
        THREADS.set(self.settings.threads)
        with one_call():
            if procedure.complete:
                config = procedure.complete(config, snapshot)
            needed, budget = procedure.memory(config, snapshot), int(self.settings.memory_budget)
            cache = Cache(needed) if once else self.cache
            if mode == "estimate":
                answer = execute(procedure, mode, config, snapshot, workers, cache)
                answer.stats.update(budgetBytes=budget, fits=needed + snapshot.nbytes <= budget)
                return answer
            require_fit(needed + snapshot.nbytes, budget, "This run, with its graph,")
            with admit(needed), with_remote(workers, self.settings) as workers:
                answer = execute(procedure, mode, config, snapshot, workers, cache, write)
        answer.stats.update(placement_of(workers))
        return answer

    def close(self) -> None:
        """Wait for the pool's work, and end its threads."""
        self.pool.shutdown()
