"""The memory and the time that a statement may use."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from time import monotonic
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import ByteSize

from densigraph.app.expressions import values
from densigraph.app.expressions.errors import OverMemory, QueryError
from densigraph.app.expressions.values import STRING, Indices

_NARROW = "Narrow the MATCH with labels, conditions and shared variables, or return less."
_MAX_ARRAY_BYTES = 2**31 - 1


class Limits:
    """`bytes` bounds what any one step holds, and again DuckDB's working memory."""

    def __init__(self, bytes: int, seconds: float) -> None:
        self.bytes, self.seconds = bytes, seconds
        self.deadline = monotonic() + seconds
        self.connections: list[Any] = []
        """Idle connections to DuckDB that have these limits."""

    def close(self) -> None:
        while self.connections:
            self.connections.pop().close()

    def checkpoint(self) -> None:
        """Give up, if the time is over."""
        if monotonic() > self.deadline:
            raise self.timed_out()

    def interruptible(self, interrupt: Callable[[], object]) -> AbstractContextManager[None]:
        """For work that has no checkpoints, and that `interrupt` stops."""
        return nullcontext()

    def reserve(self, size: int) -> None:
        """Get `size` bytes beside `bytes`, for copies of what is stored."""

    def hold(self, needed: float) -> None:
        """Refuse to hold this many bytes, if they are too many."""
        if needed > self.bytes:
            raise self.exceeded()

    def hold_array(self, needed: float) -> None:
        """`hold`, for what must also fit in one Arrow array."""
        if _MAX_ARRAY_BYTES < needed <= self.bytes:
            raise OverMemory(f"A column of this statement would pass 2 GiB. {_NARROW}")
        self.hold(needed)

    def take(self, array: pa.Array, indices: Indices) -> pa.Array:
        """Those entries of an array, unless they would be too large."""
        if len(indices) > 1:
            self.hold_array(_bytes_at(array, indices))
        return values.take(array, indices)

    def repeated(self, array: pa.Array, size: int) -> pa.Array:
        """A value for each of `size` rows, from those values or from a single one."""
        return array if len(array) == size else self.take(array, np.zeros(size, np.int32))

    def exceeded(self) -> OverMemory:
        size = ByteSize(self.bytes).human_readable(separator=" ")
        return OverMemory(f"This statement needs over {size} of memory. {_NARROW}")

    def timed_out(self) -> QueryError:
        limit = f"{self.seconds:g} s (DENSIGRAPH_QUERY_TIMEOUT)"
        return QueryError(f"This statement was stopped after {limit}. {_NARROW}")


def _bytes_at(array: pa.Array, indices: Indices) -> float:
    """About how many bytes those entries take. The items of lists count as their average."""
    if values.is_map(array.type):
        return sum(_bytes_at(array.field(place), indices) for place in range(array.type.num_fields))
    if array.type != STRING and not values.is_list(array.type):
        return 8 * len(indices)
    offsets = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)
    length = int((offsets[1:][indices] - offsets[indices]).sum())
    each = 1 if array.type == STRING else array.values.nbytes / max(len(array.values), 1)
    return 4 * len(indices) + length * max(each, 1)
