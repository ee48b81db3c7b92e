"""The types of GQL values, which are Arrow's, and the arrays that hold them.

An array has a value for each row, or a single value that stands for every row. Integers are
always 64 bits wide, which leaves the narrower types free: a node is its row in the snapshot as an
int32, and an edge is its row as a uint32. So an array's type is all that need be known of it, and
nodes and edges pass through Arrow's and DuckDB's operations, within lists and maps too.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from densigraph.app.expressions.errors import QueryError

NULL, BOOLEAN, INTEGER = pa.null(), pa.bool_(), pa.int64()
FLOAT, STRING = pa.float64(), pa.string()
TIME, DATE, DURATION = pa.timestamp("us", "UTC"), pa.date32(), pa.month_day_nano_interval()
NODE, EDGE = pa.int32(), pa.uint32()
PATH = pa.struct({"nodes": pa.list_(NODE), "edges": pa.list_(EDGE)})

MAX_NESTING = 8
MAX_KEYS = 1000

Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

_NAMES = {
    NULL: "null",
    BOOLEAN: "a boolean",
    INTEGER: "an integer",
    FLOAT: "a float",
    STRING: "a string",
    TIME: "a datetime",
    DATE: "a date",
    DURATION: "a duration",
    NODE: "a node",
    EDGE: "an edge",
    PATH: "a path",
}
_NUMPY_TYPES = (NODE, EDGE, INTEGER, FLOAT)
is_list, is_map = pa.types.is_list, pa.types.is_struct


def describe(type: pa.DataType) -> str:
    if is_list(type):
        inner = type.value_type
        return "a list" if inner == NULL else f"a list of {describe(inner).split(' ')[1]}s"
    return "a map" if is_map(type) and type != PATH else _NAMES[type]


def is_nested(type: pa.DataType) -> bool:
    return bool(is_list(type) or is_map(type))


def check_nesting(depth: int, at: int | None) -> None:
    if depth > MAX_NESTING:
        raise QueryError(f"Lists and maps may nest {MAX_NESTING} deep.", at)


def nesting(type: pa.DataType) -> int:
    return max((1 + nesting(type.field(place).type) for place in range(type.num_fields)), default=0)


def fits(given: pa.DataType, wanted: pa.DataType) -> bool:
    """Whether values of one type convert to another by themselves."""
    return given in (wanted, NULL) or (given, wanted) in ((INTEGER, FLOAT), (DATE, TIME))


def common(types: Iterable[pa.DataType], doing: str, at: int | None) -> pa.DataType:
    """The one type of all these values. That of maps has all their keys."""

    def join(one: pa.DataType, other: pa.DataType) -> pa.DataType:
        if fits(other, one):
            return one
        if fits(one, other):
            return other
        if is_list(one) and is_list(other):
            return pa.list_(join(one.value_type, other.value_type))
        if is_map(one) and is_map(other):
            fields = {field.name: field.type for field in one}
            for field in other:
                fields[field.name] = join(fields.get(field.name, NULL), field.type)
            return pa.struct(fields)
        function = "datetime(…)" if TIME in (one, other) else "CAST(… AS …)"
        hint = f" Convert the string with {function}." if STRING in (one, other) else ""
        if "list" in doing:
            hint = " Use a map for values of unlike types."
        raise QueryError(f"Cannot {doing} {describe(one)} with {describe(other)}.{hint}", at)

    return reduce(join, types, NULL)


def cast(array: pa.Array, type: pa.DataType) -> pa.Array:
    """The values as a type that `common` gave."""
    if array.type == type:
        return array
    if array.type == NULL:
        return pa.nulls(len(array), type)
    if is_list(type):
        return with_items(array, lambda items: cast(items, type.value_type))
    if is_map(type):
        held, absent = fields_of(array), pa.nulls(len(array))
        fields = {field.name: cast(held.get(field.name, absent), field.type) for field in type}
        return map_array(fields, len(array), nulls_of(array))
    return array.cast(type, safe=False)


def unified(arrays: Sequence[pa.Array], doing: str, at: int | None) -> list[pa.Array]:
    """The arrays, all cast to their common type."""
    type = common((array.type for array in arrays), doing, at)
    return [cast(array, type) for array in arrays]


def concatenated(arrays: Sequence[pa.Array], doing: str = "mix", at: int | None = None) -> pa.Array:
    return arrays[0] if len(arrays) == 1 else pa.concat_arrays(unified(arrays, doing, at))


def broadcast(kernel: Callable[..., pa.Array], *arrays: pa.Array) -> pa.Array:
    """Call one of Arrow's functions, giving it each single value as a scalar."""
    if all(len(array) == 1 for array in arrays):
        return kernel(*arrays)
    return kernel(*(array[0] if len(array) == 1 else array for array in arrays))


def size_of(arrays: Iterable[pa.Array]) -> int:
    """The number of rows of a result that is computed from these arrays."""
    return next((len(array) for array in arrays if len(array) != 1), 1)


def take(array: pa.Array, indices: Indices) -> pa.Array:
    """`array.take`. numpy is quicker to start, and to run, where it can do the work."""
    if array.type in _NUMPY_TYPES and not array.null_count:
        return pa.array(array.to_numpy().take(indices))
    return array.take(indices)


def nulls_of(array: pa.Array) -> pa.Array | None:
    return array.is_null() if array.null_count else None


def is_true(tests: pa.Array) -> Mask:
    known = tests.fill_null(False) if tests.null_count else tests
    mask: Mask = known.to_numpy(zero_copy_only=False)
    return mask


def numbers(array: pa.Array, null: int = -1) -> NDArray[Any]:
    """An array of integers, nodes or edges for numpy, with `null` in place of each null."""
    if array.null_count or array.type == NULL:
        array = array.cast(INTEGER).fill_null(null)
    found: NDArray[Any] = array.to_numpy()
    return found


def without_nan(array: pa.Array) -> pa.Array:
    """NaN counts as no value."""
    if array.type == FLOAT and len(array):
        slots = np.frombuffer(array.buffers()[1], np.float64, len(array), 8 * array.offset)
        if (is_nan := np.isnan(slots)).any():
            return pc.if_else(is_nan, None, array)
    return array


def lengths_of(lists: pa.Array) -> NDArray[np.int64]:
    """The length of each list, and 0 for null."""
    return numbers(pc.list_value_length(lists), 0).astype(np.int64)


def offsets_of(lengths: Indices) -> NDArray[np.int64]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def spans(starts: Indices, lengths: Indices) -> NDArray[np.int64]:
    """The numbers of each range from a start with its length, one range after another."""
    offsets = offsets_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def list_array(lengths: Indices, items: pa.Array, nulls: pa.Array | None = None) -> pa.Array:
    return pa.ListArray.from_arrays(pa.array(offsets_of(lengths), pa.int32()), items, mask=nulls)


def with_items(lists: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """The same lists, with their items changed all at once."""
    return list_array(lengths_of(lists), change(lists.flatten()), nulls_of(lists))


def fields_of(maps: pa.Array) -> dict[str, pa.Array]:
    return dict(zip(maps.type.names, maps.flatten(), strict=True))


def map_array(fields: dict[str, pa.Array], size: int, nulls: pa.Array | None = None) -> pa.Array:
    if fields:
        return pa.StructArray.from_arrays(list(fields.values()), list(fields), mask=nulls)
    empty = pa.scalar({}, pa.struct([]))
    return pa.repeat(empty, size) if nulls is None else pc.if_else(nulls, None, empty)


def check_keys(keys: Sequence[str], at: int | None) -> None:
    if len(keys) > MAX_KEYS or any("\0" in key for key in keys):
        raise QueryError(f"A map as a value has at most {MAX_KEYS:,} keys, with no NUL.", at)


def plain(type: pa.DataType) -> pa.DataType:
    """The GQL type that holds the values of any Arrow type which a procedure returns."""
    if pa.types.is_dictionary(type):
        return plain(type.value_type)
    if is_list(type) or pa.types.is_large_list(type) or pa.types.is_fixed_size_list(type):
        return pa.list_(plain(type.value_type))
    if is_map(type):
        return pa.struct({field.name: plain(field.type) for field in type})
    if pa.types.is_integer(type):
        return INTEGER
    if pa.types.is_timestamp(type):
        return TIME
    return FLOAT if pa.types.is_floating(type) else STRING if type == pa.large_string() else type
