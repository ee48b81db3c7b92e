"""The memory that reading a file may take, for callers that share a budget.

What a compressed file holds is known only as it is read. So a reader states what it is about to
need, and is stopped if that passes the allowance. The caller can reserve more and start again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_ALLOWED: ContextVar[int | None] = ContextVar("allowed_bytes", default=None)


class NeedsMemory(Exception):
    """Reading would take at least `needed` bytes, which is more than was allowed."""

    def __init__(self, needed: int) -> None:
        self.needed = needed


@contextmanager
def allowing(size: int) -> Iterator[None]:
    """Let the readers in this thread expand a file to `size` bytes."""
    token = _ALLOWED.set(size)
    try:
        yield
    finally:
        _ALLOWED.reset(token)


def require(needed: int) -> None:
    """Stop the reading if `needed` bytes, in all, pass the allowance."""
    allowed = _ALLOWED.get()
    if allowed is not None and needed > allowed:
        raise NeedsMemory(needed)
