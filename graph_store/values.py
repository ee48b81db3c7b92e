"""The types that a property may have, and how other types become them.

A value is a bool, an integer, a float, a string, a timestamp, or a list of one of these. Errors
count rows from 1.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData, TooLarge

TIMESTAMP = pa.timestamp("us", "UTC")
MAX_OFFSET = 2**31 - 1
"""The most bytes of text, or elements of lists, that one Arrow array holds."""

_EXACT = 2**53
_YEARS = [pa.scalar(end.replace(tzinfo=UTC), TIMESTAMP) for end in (datetime.min, datetime.max)]
_NAMES = {
    pa.bool_(): "bool",
    pa.int64(): "integer",
    pa.float64(): "float",
    pa.string(): "string",
    TIMESTAMP: "timestamp",
    pa.null(): "null",
}
_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)


def type_name(kind: pa.DataType) -> str:
    """What users call a type: `integer`, `list<float>`."""
    if pa.types.is_list(kind):
        return f"list<{type_name(kind.value_type)}>"
    return _NAMES.get(kind, str(kind))


def first_row(where: pa.Array) -> int:
    """The row, from 1, of the first true value, or 0."""
    return int(pc.index(where, True).as_py()) + 1


def normalise(name: str, values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The same values as one array of a type that the store has, or of nulls."""
    try:
        values.validate(full=True)
        if values.null_count == len(values):
            return pa.nulls(len(values))
        if isinstance(values, pa.ChunkedArray):
            values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
        values = _unwrapped(values)
        if isinstance(values.type, _LISTS):
            return _lists(name, values)
        return _scalars(name, values, first_row)
    except (pa.ArrowInvalid, pa.ArrowCapacityError) as error:
        raise InvalidData(f"Property {name!r} cannot be stored: {error}") from error


def _unwrapped(values: pa.Array) -> pa.Array:
    if isinstance(values, pa.ExtensionArray):
        return values.storage
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _lists(name: str, values: pa.Array) -> pa.Array:
    elements = _unwrapped(values.flatten())
    if len(elements) > MAX_OFFSET:
        raise TooLarge(f"Property {name!r} has more than {MAX_OFFSET:,} list elements.")
    lengths = pc.list_value_length(values).fill_null(0).cast(pa.int32())
    offsets = pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(lengths)])

    def first_list(where: pa.Array) -> int:
        return first_row(pc.greater_equal(offsets[1:], first_row(where)))

    empty = elements.null_count == len(elements)
    elements = pa.nulls(len(elements)) if empty else _scalars(name, elements, first_list)
    nulls = values.is_null() if values.null_count else None
    return pa.ListArray.from_arrays(offsets, elements, mask=nulls)


def _scalars(name: str, values: pa.Array, row_of: Callable[[pa.Array], int]) -> pa.Array:
    kind = values.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _timestamps(name, values, row_of)
    if kind in _NAMES:
        return values
    if pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and kind.scale <= 0):
        return values.cast(pa.int64())
    if pa.types.is_decimal(kind):  # Through text, since Arrow's own cast misses the nearest float.
        return values.cast(pa.string()).cast(pa.float64())
    if pa.types.is_floating(kind):
        return values.cast(pa.float64())
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return values.cast(pa.string())
    raise InvalidData(
        f"Property {name!r} holds {kind} values (row {row_of(values.is_valid())}). A value "
        "must be a bool, an integer, a float, a string, a timestamp or a flat list of one of these."
    )


def _timestamps(name: str, values: pa.Array, row_of: Callable[[pa.Array], int]) -> pa.Array:
    values = pc.cast(values, options=pc.CastOptions(TIMESTAMP, allow_time_truncate=True))
    if (outside := pc.or_(pc.less(values, _YEARS[0]), pc.greater(values, _YEARS[1]))).true_count:
        raise InvalidData(
            f"Property {name!r} has a time outside the years 1 to 9999 (row {row_of(outside)})."
        )
    return values


def from_python(name: str, value: Any) -> pa.Array:
    """One value, as an array of one."""
    elements = value if isinstance(value, list) else [value]
    kinds = {type(element) for element in elements if element is not None}
    if len(kinds) > 1 and kinds != {int, float}:
        raise InvalidData(f"The list for property {name!r} mixes values of different types.")
    try:
        return pa.array([value])
    except OverflowError as error:
        raise InvalidData(f"Property {name!r} has an integer of more than 64 bits.") from error
    except (pa.ArrowException, UnicodeError) as error:
        raise InvalidData(f"Property {name!r} cannot be stored: {error}") from error


def common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    """The type that holds values of both types, if there is one."""
    if one == other or pa.types.is_null(other):
        return one
    if pa.types.is_null(one):
        return other
    if pa.types.is_list(one) and pa.types.is_list(other):
        element = common_type(one.value_type, other.value_type)
        return None if element is None else pa.list_(element)
    return pa.float64() if {one, other} == {pa.int64(), pa.float64()} else None


def inexact_row(values: pa.Array, kind: pa.DataType) -> int:
    """The first row, from 1, with an integer that `kind` might not hold exactly, or 0."""
    if pa.types.is_list(values.type):
        element = inexact_row(values.flatten(), kind.value_type)
        return element and int(pc.list_parent_indices(values)[element - 1].as_py()) + 1
    if not (pa.types.is_integer(values.type) and pa.types.is_floating(kind)):
        return 0
    return first_row(pc.or_(pc.less(values, -_EXACT), pc.greater(values, _EXACT)))


def offsets_needed(values: pa.Array) -> int:
    """How much of `MAX_OFFSET` these values use, at most."""
    if pa.types.is_list(values.type):
        elements = values.flatten()
        return max(len(elements), offsets_needed(elements))
    return int(values.nbytes) if pa.types.is_string(values.type) else 0
