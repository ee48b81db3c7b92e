"""Where the stages of a fit are kept for the next one."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

Value = TypeVar("Value")


class Cache(Protocol):
    """Somewhere to keep stages between fits."""

    def get(self, key: Hashable, make: Callable[[], Value], weigh: Callable[[Value], int]) -> Value:
        """The value kept under `key`, or else `make()`, whose bytes `weigh` tells."""


class _NoCache:
    def get(self, key: Hashable, make: Callable[[], Value], weigh: Callable[[Value], int]) -> Value:
        return make()


NO_CACHE: Cache = _NoCache()


class KeepAll:
    """A cache with no bound, for the few things that one model derives."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], Value], weigh: Callable[[Value], int]) -> Value:
        if key not in self._kept:
            self._kept[key] = make()
        kept: Value = self._kept[key]
        return kept

    def __reduce__(self) -> tuple[Any, ...]:
        """It is pickled empty."""
        return KeepAll, ()
