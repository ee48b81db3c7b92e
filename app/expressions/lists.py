"""Operations on a list in each row. Rows may share a list, which is then never copied for each."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.expressions import equality, values
from densigraph.app.expressions.errors import BadValue, QueryError
from densigraph.app.expressions.limits import Limits
from densigraph.app.expressions.rows import Shared
from densigraph.app.expressions.values import BOOLEAN, INTEGER, NULL, Indices, describe


class Lists:
    """The list of row i is `items[starts[i] : starts[i] + lengths[i]]`, unless it is `absent`."""

    def __init__(self, column: Shared, limits: Limits) -> None:
        held, self.owners = column
        if held.type == NULL:
            held = pa.nulls(len(held), pa.list_(NULL))
        if not values.is_list(held.type):
            raise QueryError(f"This must be a list, not {describe(held.type)}.")
        self.limits, self.items = limits, held.flatten()
        self.held_lengths = values.lengths_of(held)
        self.starts = values.offsets_of(self.held_lengths)[self.owners]
        self.lengths = self.held_lengths[self.owners]
        self.absent = np.asarray(held.is_null())[self.owners]

    def sizes(self) -> pa.Array:
        return pa.array(self.lengths, mask=self.absent)

    def spread(self) -> tuple[Indices, Shared]:
        """For every item of every row's list, its row and the item."""
        self.limits.hold(32 * int(self.lengths.sum()))
        rows = np.repeat(np.arange(len(self.lengths)), self.lengths)
        return rows, Shared(self.items, values.spans(self.starts, self.lengths))

    def collected(self, rows: Indices, items: pa.Array) -> pa.Array:
        """For each row, a list of the items that have its number in the ascending `rows`."""
        lengths = np.bincount(rows, minlength=len(self.lengths))
        return values.list_array(lengths, items, pa.array(self.absent))

    def item(self, places: pa.Array) -> pa.Array:
        """The item at each place, which counts from the end if it is negative, or else null."""
        wanted = _integers(places, "A list's index")
        wanted = np.where(wanted < 0, wanted + self.lengths, wanted)
        found = (wanted >= 0) & (wanted < self.lengths) & np.asarray(places.is_valid())
        picked = self.limits.take(self.items, (self.starts + wanted)[found])
        return picked.take(pa.array(np.cumsum(found) - 1, mask=~found))

    def slice(self, starts: pa.Array, stops: pa.Array) -> pa.Array:
        first, last = (
            np.clip(np.where(ends < 0, ends + self.lengths, ends), 0, self.lengths)
            for ends in (_integers(each, "An end of a slice") for each in (starts, stops))
        )
        absent = self.absent | np.asarray(starts.is_null()) | np.asarray(stops.is_null())
        lengths = np.where(absent, 0, np.maximum(last - first, 0))
        self.limits.hold(16 * int(lengths.sum()))
        items = self.limits.take(self.items, values.spans(self.starts + first, lengths))
        return values.list_array(lengths, items, pa.array(absent))

    def reversed(self) -> pa.Array:
        rows, (items, places) = self.spread()
        mirrored = (2 * self.starts + self.lengths - 1)[rows] - places
        return self.collected(rows, self.limits.take(items, mirrored))

    def contain(self, sought: pa.Array) -> pa.Array:
        """Whether each list has its row's value. It is null where a null might be that value."""
        sought, items = values.unified([sought, self.items], "compare", None)
        holders = np.repeat(np.arange(len(self.held_lengths)), self.held_lengths)
        if len(self.held_lengths) == 1 and equality.is_hashable(sought.type):
            found = values.is_true(
                pc.is_in(*map(equality.hashed, (sought, items)), skip_nulls=True)
            )
        else:
            wanted, held = equality.codes(sought, items, self.limits)
            pairs = pa.array((holders << 32 | held)[held >= 0])
            asked = pa.array(self.owners.astype(np.int64) << 32 | wanted)
            found = np.asarray(pc.is_in(asked, value_set=pairs))
        found = np.broadcast_to(found, np.broadcast_shapes(found.shape, self.lengths.shape))
        has_null = np.zeros(len(self.held_lengths), np.bool_)
        has_null[holders[np.asarray(items.is_null())]] = True
        doubt = has_null[self.owners] | np.asarray(sought.is_null()) & (self.lengths > 0)
        return pa.array(found, BOOLEAN, mask=self.absent | ~found & doubt)


def list_of(columns: Sequence[pa.Array], limits: Limits) -> pa.Array:
    """For each row, the list of its values in these columns."""
    size = values.size_of(columns)
    full = [limits.repeated(column, size) for column in columns]
    limits.hold_array(sum(column.nbytes + 8 * size for column in full))
    items = values.concatenated(full, "make a list that mixes")
    by_row = np.arange(len(items)).reshape(len(columns), size).T.ravel()
    return values.list_array(np.full(size, len(columns)), items.take(by_row))


def joined(left: pa.Array, right: pa.Array, limits: Limits) -> pa.Array:
    """Each pair of lists as one. A value that is no list counts as a list of one."""
    size = values.size_of([left, right])
    sides = [
        side if side.type == NULL or values.is_list(side.type) else list_of([side], limits)
        for side in (left, right)
    ]
    first, second = (Lists(Shared.of(side, size), limits) for side in sides)
    absent = first.absent | second.absent
    starts = np.column_stack([first.starts, second.starts + len(first.items)])
    lengths = np.column_stack([first.lengths, second.lengths]) * ~absent[:, None]
    limits.hold(16 * int(lengths.sum()))
    items = values.concatenated([first.items, second.items], "join")
    items = limits.take(items, values.spans(starts.ravel(), lengths.ravel()))
    return values.list_array(lengths.sum(axis=1), items, pa.array(absent))


def ranges(operands: Sequence[pa.Array], limits: Limits) -> pa.Array:
    """`range(first, last[, step])`, which has `last` if a step lands on it."""
    if len(operands) not in (2, 3):
        raise QueryError("range takes two or three integers.")
    size = values.size_of(operands)
    given = [limits.repeated(each, size) for each in (*operands, pa.array([1]))[:3]]
    first, last, step = (_integers(each, "What range takes") for each in given)
    absent = np.logical_or.reduce([np.asarray(each.is_null()) for each in given])
    if ((step == 0) & ~absent).any():
        raise BadValue("The step of a range cannot be 0.")
    distance = np.asarray(pc.subtract_checked(pa.array(last), pa.array(first)))
    steps = np.where(absent, -1, distance // np.where(absent, 1, step)).clip(-1, 2**62)
    limits.hold_array(16 * (steps + 1).sum(dtype=np.float64))
    lengths = steps + 1
    counted = values.spans(np.zeros(size, np.int64), lengths)
    items = np.repeat(first, lengths) + counted * np.repeat(step, lengths)
    return values.list_array(lengths, pa.array(items), pa.array(absent))


def _integers(array: pa.Array, role: str) -> Indices:
    if array.type not in (INTEGER, NULL):
        raise QueryError(f"{role} is an integer, not {describe(array.type)}.")
    return values.numbers(array, 0)
