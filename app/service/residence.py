"""What the process really has in RAM, beside what the budget has counted."""

import gc

from densigraph.app.pipeline.allocator import give_back, resident_bytes
from densigraph.app.schema.settings import INTERPRETER_BYTES

_MARGIN = 128 << 20
"""Freed memory is given back once the process comes this near to its limit."""
_WORTH_GIVING_BACK = 16 << 20


class Residence:
    """Keeps resident memory under the budget plus `INTERPRETER_BYTES`."""

    def __init__(self, budget: int) -> None:
        self._limit = budget + INTERPRETER_BYTES
        self.freed = 0
        """Bytes that requests have let go of, and that the allocator may still keep."""

    def room(self) -> int:
        """How far the process is below its limit."""
        return self._limit - resident_bytes()

    def prepare_for(self, needed: int) -> None:
        """Give back what earlier requests freed, if `needed` more bytes might not fit beside it."""
        if self.freed > _WORTH_GIVING_BACK and self.room() < needed + _MARGIN:
            self.freed = 0
            give_back()
            if self.room() < needed:
                gc.collect()  # an error's traceback can keep a request's data in a reference cycle
                give_back()

    def watch(self) -> None:
        """Give back what work frees as it goes. Call this a few times a second while any runs."""
        if self.room() < _MARGIN:
            give_back()
