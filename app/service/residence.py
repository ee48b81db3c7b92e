"""What the process really has in RAM, beside what the budget has counted."""

import gc
from time import monotonic

from densigraph.app.pipeline.allocator import (
    give_back,
    keep_freed_memory,
    keep_no_freed_memory,
    release_library_pages,
    resident_bytes,
)
from densigraph.app.schema.settings import INTERPRETER_BYTES

_HEADROOM = 64 << 20
"""Left free below the limit, for what no request reserves: buffers, stacks and tiny requests."""
_MARGIN = 64 << 20
"""Freed memory is given back once the process has less room than this."""
_AMPLE_ROOM = 192 << 20
"""With less room, the allocator keeps no freed arrays: about what work can fill between looks."""
_THRIFTY_SECONDS = 30.0
"""How long that lasts once there is ample room again."""
_MOST_KEPT = 256 << 20
_WORTH_GIVING_BACK = 16 << 20
_SECONDS_BETWEEN_COLLECTIONS = 5.0
"""A collection stops every thread, and a process may stay short of room whatever it collects."""


class Residence:
    """Keeps resident memory under the budget plus `INTERPRETER_BYTES`."""

    def __init__(self, budget: int) -> None:
        self._limit = budget + INTERPRETER_BYTES - _HEADROOM
        self._next_collection = self._thrifty_until = 0.0
        self._is_thrifty: bool | None = None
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
        room = self.room()
        if room < _AMPLE_ROOM:
            self._thrifty_until = monotonic() + _THRIFTY_SECONDS
        if (is_thrifty := monotonic() < self._thrifty_until) != self._is_thrifty:
            self._is_thrifty = is_thrifty
            if is_thrifty:
                keep_no_freed_memory()
            else:
                keep_freed_memory(_MOST_KEPT)
        if room < _MARGIN:
            give_back()
