"""The types that a property may have, and how other types become them.

A value is a bool, an integer, a float, a string, a timestamp, or a list of one of these. Errors
count rows from 1.

The elements of a list may be held in a narrow type, such as float32. Users see the wide one.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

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
_WIDE = {
    pa.list_(pa.float32()): pa.list_(pa.float64()),
    pa.list_(pa.int8()): pa.list_(pa.int64()),
    pa.list_(pa.uint8()): pa.list_(pa.int64()),
}
"""The narrow lists, each with the type that users see."""
_TIMESTAMP_TAG = "$timestamp"
_ZONE = r"[T ].*(Z|[+-]\d\d(:?\d\d)?)$"
_BELOW_MICROSECONDS = r"(\.\d{6})\d+"
LIST_TYPES = (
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
    """The same values as one array of a type that users see, or of nulls."""
    return widened(storable(name, values))


def wide_type(kind: pa.DataType) -> pa.DataType:
    """The type that users see for values held as `kind`."""
    return _WIDE.get(kind, kind)


def widened(values: pa.Array) -> pa.Array:
    """The same values, in the type that users see."""
    return _cast_lists(values, _WIDE[values.type]) if values.type in _WIDE else values


def narrowed(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """The values as narrow lists of type `kind` if that changes none, and else as they are."""
    if values.type == kind or _WIDE.get(kind) != wide_type(values.type):
        return values
    narrow = _cast_lists(values, kind)
    return values if differing(narrow, values).any() else narrow


def _cast_lists(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """A cast that costs only the elements of these lists, though they be a slice of more."""
    first, last = (values.offsets[at].as_py() for at in (0, -1))
    elements = values.values[first:last].cast(kind.value_type, safe=False)
    offsets = np.asarray(values.offsets) - np.int32(first)
    nulls = values.is_null() if values.null_count else None
    return pa.ListArray.from_arrays(offsets, elements, mask=nulls)


def storable(name: str, values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The same values as one array of a type that the store holds, or of nulls."""
    try:
        values.validate(full=True)
        if values.null_count == len(values):
            return pa.nulls(len(values))
        if isinstance(values, pa.ChunkedArray):
            values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
        values = _unwrapped(values)
        if isinstance(values.type, LIST_TYPES):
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
    if empty:
        elements = pa.nulls(len(elements))
    elif pa.types.is_float16(elements.type):
        elements = elements.cast(pa.float32())
    elif pa.list_(elements.type) not in _WIDE:
        elements = _scalars(name, elements, first_list)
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
    if pa.types.is_decimal(kind):
        return _decimals(name, values, row_of)
    if pa.types.is_floating(kind):
        return values.cast(pa.float64())
    if pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        return values.cast(pa.string())
    raise InvalidData(
        f"Property {name!r} holds {kind} values (row {row_of(values.is_valid())}). A value "
        "must be a bool, an integer, a float, a string, a timestamp or a flat list of one of "
        "these. The option skipColumns leaves a column of a file out."
    )


def _decimals(name: str, values: pa.Array, row_of: Callable[[pa.Array], int]) -> pa.Array:
    """Decimals as the nearest floats or, where a float would lose whole digits, as integers."""
    floats = values.cast(pa.string()).cast(pa.float64())  # Arrow's own cast misses the nearest.
    if not (large := pc.greater_equal(pc.abs(floats), float(_EXACT))).true_count:
        return floats
    try:
        return values.cast(pa.int64())
    except pa.ArrowInvalid:
        raise InvalidData(
            f"Property {name!r} has a decimal beyond 2^53 (row {row_of(large)}), which a float "
            "would round. Convert the column to floats, or to text to keep every digit."
        ) from None


def _timestamps(name: str, values: pa.Array, row_of: Callable[[pa.Array], int]) -> pa.Array:
    values = pc.cast(values, options=pc.CastOptions(TIMESTAMP, allow_time_truncate=True))
    if (outside := pc.or_(pc.less(values, _YEARS[0]), pc.greater(values, _YEARS[1]))).true_count:
        raise InvalidData(
            f"Property {name!r} has a time outside the years 1 to 9999 (row {row_of(outside)})."
        )
    return values


def parsed_times(text: pa.Array) -> pa.Array | None:
    """ISO 8601 text, or lists of it, as timestamps, or None if any of it is something else.

    A time with no zone is UTC, and a date is its midnight.
    """
    if pa.types.is_list(text.type):
        text = storable("", text)
        if (elements := parsed_times(text.values)) is None:
            return None
        return pa.ListArray.from_arrays(text.offsets, elements, mask=text.is_null())
    text = pc.replace_substring_regex(text.cast(pa.string()), _BELOW_MICROSECONDS, r"\1")
    has_zone = pc.match_substring_regex(text, _ZONE)
    try:
        zoned = pc.if_else(has_zone, text, None).cast(TIMESTAMP)
        local = pc.if_else(has_zone, None, text).cast(pa.timestamp("us"))
        return _timestamps("", pc.coalesce(zoned, local.cast(TIMESTAMP)), first_row)
    except (pa.ArrowInvalid, InvalidData):
        return None


def untagged(value: Any) -> Any:
    """A JSON value, or a flat list of them, with each `{"$timestamp": TEXT}` as a datetime."""
    if isinstance(value, list) and dict in map(type, value):
        return [untagged(item) if isinstance(item, dict) else item for item in value]
    if not isinstance(value, dict) or value.keys() != {_TIMESTAMP_TAG}:
        return value
    text = value[_TIMESTAMP_TAG]
    try:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (TypeError, ValueError, OverflowError):
        raise InvalidData(
            f"{_TIMESTAMP_TAG} takes ISO text, such as '2026-12-02T09:30:00Z', not {text!r:.60}."
        ) from None


def from_python(name: str, value: Any) -> pa.Array:
    """One value, as an array of one."""
    value = untagged(value)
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


def differing(one: pa.Array, other: pa.Array) -> NDArray[np.bool_]:
    """Where two arrays of one length differ. Null equals null, NaN equals NaN, and 1 equals 1.0."""
    has_one, has_other = np.asarray(one.is_valid()), np.asarray(other.is_valid())
    both = has_one & has_other
    result: NDArray[np.bool_] = has_one | has_other
    kind = common_type(wide_type(one.type), wide_type(other.type))
    if kind is None or not both.any():
        return result
    if not both.all():
        one, other = one.filter(both), other.filter(both)
    if pa.types.is_list(kind):
        result[both] = _differing_lists(one, other)
    elif pa.types.is_floating(kind):
        left, right = (np.asarray(side, np.float64) for side in (one, other))
        result[both] = (left != right) & ~(np.isnan(left) & np.isnan(right))
    else:
        result[both] = np.asarray(pc.not_equal(one, other))
    return result


def _differing_lists(one: pa.Array, other: pa.Array) -> NDArray[np.bool_]:
    lengths = np.diff(one.offsets)
    result: NDArray[np.bool_] = lengths != np.diff(other.offsets)
    if len(alike := np.flatnonzero(~result)) < len(result):
        one, other = one.take(alike), other.take(alike)
    elements = [side.flatten() for side in (one, other)]
    elements = [side.cast(wide_type(pa.list_(side.type)).value_type) for side in elements]
    changed = np.flatnonzero(differing(*elements))
    result[alike[np.cumsum(lengths[alike]).searchsorted(changed, "right")]] = True
    return result


def value_bytes(values: pa.Array, at: NDArray[np.integer] | slice) -> NDArray[np.int64]:
    """The bytes that the text or the elements of some values take once they are widened."""
    if not (pa.types.is_string(values.type) or pa.types.is_list(values.type)):
        return np.zeros(0, np.int64)
    offsets = _offsets(values)
    starts, ends = offsets[:-1][at].astype(np.int64), offsets[1:][at].astype(np.int64)
    if pa.types.is_string(values.type):
        return ends - starts
    sizes: NDArray[np.int64] = 8 * (ends - starts)
    if pa.types.is_string(values.type.value_type) and len(values.values):
        text_offsets = _offsets(values.values)
        sizes += text_offsets[ends] - text_offsets[starts]
    return sizes


def _offsets(values: pa.Array) -> NDArray[np.int32]:
    return np.frombuffer(values.buffers()[1], np.int32, len(values) + 1, 4 * values.offset)


def offsets_needed(values: pa.Array) -> int:
    """How much of `MAX_OFFSET` these values use, at most."""
    if pa.types.is_list(values.type):
        elements = values.flatten()
        return max(len(elements), offsets_needed(elements))
    return int(values.nbytes) if pa.types.is_string(values.type) else 0
