"""Spaces, forests and trees kept between calls, within a memory bound."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any

from densigraph.algorithms.models.cache import NBYTES, Value, Weigh

_MOST_ENTRIES = 128


class Cache:
    """Drops what was used longest ago. Two calls that miss at once both compute."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = Lock()
        self.nbytes = 0

    def get(self, key: Hashable, make: Callable[[], Value], weigh: Weigh[Value] = NBYTES) -> Value:
        """The value kept under `key`, or else `make()`, which is kept if its bytes fit."""
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                kept: Value = self._entries[key][0]
                return kept
        value = make()
        nbytes = weigh(value)
        with self._lock:
            if nbytes <= self._max_bytes and key not in self._entries:
                self._entries[key] = value, nbytes
                self.nbytes += nbytes
            while self.nbytes > self._max_bytes or len(self._entries) > _MOST_ENTRIES:
                self.nbytes -= self._entries.popitem(last=False)[1][1]
        return value

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self.nbytes = 0
