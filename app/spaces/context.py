"""What a space is built from, and with."""

from dataclasses import dataclass

from densigraph.algorithms.workers import Workers
from densigraph.app.spaces.cache import Cache
from densigraph.graph_store.snapshot import Snapshot


@dataclass(frozen=True)
class Context:
    """One run's graph, threads and cache."""

    snapshot: Snapshot
    workers: Workers
    cache: Cache
