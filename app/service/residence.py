"""What the process really has in RAM, beside what the budget has counted."""

import gc
from time import monotonic

from densigraph.app.pipeline.allocator import give_back, release_library_pages, resident_bytes
from densigraph.app.schema.settings import INTERPRETER_BYTES

_HEADROOM = 64 << 20
"""Left free below the limit, for what no request reserves: buffers, stacks and tiny requests."""
_MARGIN = 64 << 20
"""Freed memory is given back once the process has less room than this."""
_WORTH_GIVING_BACK = 16 << 20
_SECONDS_BETWEEN_COLLECTIONS = 5.0
"""A collection stops every thread, and a process may stay short of room whatever it collects."""


class Residence:
    """Keeps resident memory under the budget plus `INTERPRETER_BYTES`."""

    def __init__(self, budget: int) -> None:
        self._limit = budget + INTERPRETER_BYTES - _HEADROOM
        self._next_collection = 0.0
        self.freed = 0
        """Bytes that requests have let go of, and that the allocator may still keep."""

    def room(self) -> int:
        """How much more the process may take."""
        return self._limit - resident_bytes()

    def prepare_for(self, needed: int) -> None:
        """Give back what earlier requests freed, if `needed` more bytes might not fit beside it."""
        if self.freed > _WORTH_GIVING_BACK and self.room() < needed + _MARGIN:
            self.freed = 0
            give_back()
            if self.room() < needed and monotonic() >= self._next_collection:
                self._next_collection = monotonic() + _SECONDS_BETWEEN_COLLECTIONS
                gc.collect()  # an error's traceback can keep a request's data in a reference cycle
                give_back()
                release_library_pages()

    def watch(self) -> None:
        """Give back what work frees as it goes. Call this a few times a second while any runs."""
        if self.room() < _MARGIN:
            give_back()
