"""What a call's estimate and its run both need, such as a filter's outcome, worked out once."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Value = TypeVar("Value")

_KEPT: ContextVar[dict[Hashable, Any] | None] = ContextVar("kept", default=None)


@contextmanager
def one_call() -> Iterator[None]:
    """While this lasts, `once` remembers on the calling thread."""
    token = _KEPT.set({})
    try:
        yield
    finally:
        _KEPT.reset(token)


def once(key: Hashable, make: Callable[[], Value]) -> Value:
    """`make()`, or what it gave earlier in this call. The caller must not change it."""
    if (kept := _KEPT.get()) is None:
        return make()
    if key not in kept:
        kept[key] = make()
    value: Value = kept[key]
    return value
