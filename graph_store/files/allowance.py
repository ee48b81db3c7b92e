"""The memory that reading a file may take, for callers that share a budget.

What a compressed file holds is known only as it is read. So a reader states what it is about to
need, and is stopped if that passes the allowance. The caller can reserve more and start again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_ALLOWED: ContextVar[int | None] = ContextVar("allowed_bytes", default=None)
_MOST: ContextVar[int] = ContextVar("most_bytes", default=0)
_SPENT: ContextVar[int] = ContextVar("spent_bytes", default=0)


class NeedsMemory(Exception):
    """Reading would take at least `needed` bytes, which is more than was allowed."""

    def __init__(self, needed: int) -> None:
        self.needed = needed


@contextmanager
def allowing(size: int, most: int = 0) -> Iterator[None]:
    """Let the readers in this thread expand a file to `size` bytes.

    `most` is the largest file that the caller could ever make room for.
    """
    token, most_token, spent = _ALLOWED.set(size), _MOST.set(most), _SPENT.set(0)
    try:
        yield
    finally:
        _ALLOWED.reset(token)
        _MOST.reset(most_token)
        _SPENT.reset(spent)


def could_allow(size: int) -> bool:
    """Whether the caller might make room for a file of `size` bytes, if asked."""
    return size <= _MOST.get()


def spend(size: int) -> None:
    """Count what one file has left in memory against the allowance of those that follow it."""
    if _ALLOWED.get() is not None:
        _SPENT.set(_SPENT.get() + size)
        require(0)


def require(needed: int) -> None:
    """Stop the reading if `needed` bytes, in all, pass the allowance."""
    allowed, needed = _ALLOWED.get(), needed + _SPENT.get()
    if allowed is not None and needed > allowed:
        raise NeedsMemory(needed)
