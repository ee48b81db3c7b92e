"""A batch of the rows that a statement works on, with a column for each variable."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import values
from densigraph.app.expressions.errors import OverMemory
from densigraph.app.expressions.limits import Limits
from densigraph.app.expressions.values import STRING, Indices, Mask

Result = TypeVar("Result")
_FEWEST_ROWS = 4096
"""A batch is cut no smaller than this: a step that cannot hold so many needs more memory."""


class Shared(NamedTuple):
    """A column whose rows point into `values`, so that a long value is never copied for each."""

    values: pa.Array
    indices: Indices

    @classmethod
    def of(cls, column: "pa.Array | Shared", size: int) -> "Shared":
        if isinstance(column, Shared):
            return column
        return cls(column, np.arange(size) if len(column) == size else np.zeros(size, np.int32))


Column: TypeAlias = pa.Array | Shared


@dataclass(frozen=True)
class Rows:
    size: int
    columns: Mapping[str, Column]

    def type_of(self, name: str) -> pa.DataType:
        column = self.columns[name]
        return (column.values if isinstance(column, Shared) else column).type

    @property
    def nbytes(self) -> int:
        """The memory of its columns, without the values that they share."""
        held = (
            each.indices if isinstance(each, Shared) else each for each in self.columns.values()
        )
        return 8 * self.size + sum(column.nbytes for column in held)

    def array(self, name: str, limits: Limits) -> pa.Array:
        """A variable's value in each row."""
        column = self.columns[name]
        return limits.take(*column) if isinstance(column, Shared) else column

    def defining(self, columns: Mapping[str, Column]) -> "Rows":
        """These rows with more variables. A single value stands for every row."""
        added = {
            name: column
            if isinstance(column, Shared) or len(column) == self.size
            else _taken(column, np.zeros(self.size, np.int32))
            for name, column in columns.items()
        }
        return Rows(self.size, {**self.columns, **added})

    def only(self, names: Iterable[str]) -> "Rows":
        return Rows(self.size, {name: self.columns[name] for name in names if name in self.columns})

    def take(self, indices: Indices) -> "Rows":
        columns = {name: _taken(column, indices) for name, column in self.columns.items()}
        return Rows(len(indices), columns)

    def where(self, kept: Mask) -> "Rows":
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def slice(self, start: int, stop: int) -> "Rows":
        start, stop = min(start, self.size), min(stop, self.size)
        if stop - start == self.size:
            return self
        columns = {
            name: Shared(column.values, column.indices[start:stop])
            if isinstance(column, Shared)
            else column.slice(start, stop - start)
            for name, column in self.columns.items()
        }
        return Rows(stop - start, columns)

    def compacted(self, limits: Limits) -> "Rows":
        """The same rows, holding on to no more values than they use."""
        columns = {
            name: limits.take(*column)
            if isinstance(column, Shared) and len(column.values) > 2 * self.size
            else column
            for name, column in self.columns.items()
        }
        return Rows(self.size, columns)

    def batches(self, size: int) -> Iterator["Rows"]:
        """At least one batch, and none longer than `size`."""
        for start in range(0, max(self.size, 1), size):
            yield self.slice(start, start + size)


ONE_ROW = Rows(1, {})


def in_parts(rows: Rows, compute: Callable[[Rows], Result]) -> Iterator[Result]:
    """What `compute` gives for the rows or, if their values are too large, for parts of them."""
    try:
        result = compute(rows)
    except OverMemory:
        if rows.size <= _FEWEST_ROWS:
            raise
    else:
        yield result
        return
    for part in rows.batches(rows.size // 8 + 1):
        yield from in_parts(part, compute)


def gathered(batches: Iterable[Rows], limits: Limits) -> Rows:
    """All the batches as one, unless they are too large. There is at least one."""
    parts: list[Rows] = []
    held, seen = 0, set[int]()
    for batch in batches:
        if batch.size or not parts:
            parts.append(batch)
        if len(parts) > 1 or batch.size > 1:
            shared = (each.values for each in batch.columns.values() if isinstance(each, Shared))
            new = {id(array): array for array in shared if id(array) not in seen}
            seen.update(new)
            held += batch.nbytes + sum(array.nbytes for array in new.values() if len(parts) > 1)
            limits.hold(2 * held)
    if len(parts) == 1:
        return parts[0]
    columns = {name: _joined(parts, name, limits) for name in parts[0].columns}
    return Rows(sum(part.size for part in parts), columns)


def _taken(column: Column, indices: Indices) -> Column:
    if isinstance(column, Shared):
        return Shared(column.values, column.indices[indices])
    if column.type == STRING or values.is_nested(column.type):
        return Shared(column, indices)
    return values.take(column, indices)


def _joined(parts: Sequence[Rows], name: str, limits: Limits) -> Column:
    """One variable's values in all the parts. What they share stays shared."""
    columns = [part.columns[name] for part in parts]
    if not any(isinstance(column, Shared) for column in columns):
        limits.hold_array(sum(part.array(name, limits).nbytes for part in parts))
        return values.concatenated(columns)
    shared = [Shared.of(column, part.size) for column, part in zip(columns, parts, strict=True)]
    distinct = {id(column.values): column.values for column in shared}
    if len(distinct) > 1:
        limits.hold_array(sum(array.nbytes for array in distinct.values()))
    offsets = values.offsets_of(np.array([len(array) for array in distinct.values()]))
    starts = dict(zip(distinct, offsets, strict=False))
    indices = np.concatenate([column.indices + starts[id(column.values)] for column in shared])
    return Shared(values.concatenated(list(distinct.values())), indices)
