"""Where the stages of a fit are kept for the next one."""

from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any, Protocol, TypeVar

Value = TypeVar("Value")
Weigh = Callable[[Value], int]
NBYTES: Weigh[Any] = attrgetter("nbytes")


class Cache(Protocol):
    """Somewhere to keep stages between fits."""

    def get(self, key: Hashable, make: Callable[[], Value], weigh: Weigh[Value] = NBYTES) -> Value:
        """The value kept under `key`, or else `make()`, whose bytes `weigh` tells."""


class _NoCache:
    def get(self, key: Hashable, make: Callable[[], Value], weigh: Weigh[Value] = NBYTES) -> Value:
        return make()


NO_CACHE: Cache = _NoCache()


class KeepAll:
    """A cache with no bound, for the few things that one model derives."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        if key not in self._kept:
            self._kept[key] = make()
        kept: Value = self._kept[key]
        return kept

    def __reduce__(self) -> tuple[Any, ...]:
        """It is pickled empty."""
        return KeepAll, ()
