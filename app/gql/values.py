"""The types of GQL values, which are Arrow's, and how values pass into and out of DuckDB.

Every expression's type is known before it runs, so DuckDB is never left to choose a cast. Inside
DuckDB a node or an edge is its row in the snapshot, and a map's keys are `f0`, `f1`, ….
"""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import reduce
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.gql.errors import QueryError

NULL, BOOLEAN, INTEGER = pa.null(), pa.bool_(), pa.int64()
FLOAT, STRING, TIME = pa.float64(), pa.string(), pa.timestamp("us", "UTC")
NODE, EDGE = (pa.opaque(pa.int64(), name, "densigraph") for name in ("node", "edge"))

_SCALARS = {  # the name in messages, and the type in SQL
    NULL: ("null", "BIGINT"),
    BOOLEAN: ("a boolean", "BOOLEAN"),
    INTEGER: ("an integer", "BIGINT"),
    FLOAT: ("a float", "DOUBLE"),
    STRING: ("a string", "VARCHAR"),
    TIME: ("a datetime", "TIMESTAMPTZ"),
    NODE: ("a node", "BIGINT"),
    EDGE: ("an edge", "BIGINT"),
}
_OF_PYTHON = {type(None): NULL, bool: BOOLEAN, int: INTEGER, float: FLOAT, str: STRING}
_OF_PYTHON[datetime] = TIME
_FIRST, _LAST = (pa.scalar(end, TIME) for end in (datetime.min, datetime.max))
MAX_NESTING = 8
MAX_KEYS = 1000


class Value(NamedTuple):
    """A compiled expression. `sql` holds none of the user's text."""

    sql: str
    type: pa.DataType

    def cast(self, type: pa.DataType) -> str:
        """`sql` as a type that `common` gave."""
        return self.sql if type == self.type else f"CAST({self.sql} AS {sql_type(type)})"


def describe(type: pa.DataType) -> str:
    if pa.types.is_list(type):
        inner = type.value_type
        return "a list" if inner == NULL else f"a list of {describe(inner).split(' ')[1]}s"
    return "a map" if pa.types.is_struct(type) else _SCALARS[type][0]


def sql_type(type: pa.DataType) -> str:
    if pa.types.is_list(type):
        return f"{sql_type(type.value_type)}[]"
    if pa.types.is_struct(type):
        fields = (f"f{place} {sql_type(field.type)}" for place, field in enumerate(type))
        return f"STRUCT({', '.join(fields)})"
    return _SCALARS[type][1]


def nesting(type: pa.DataType) -> int:
    return max((1 + nesting(type.field(place).type) for place in range(type.num_fields)), default=0)


def common(types: Iterable[pa.DataType], doing: str, at: int) -> pa.DataType:
    """The one type of all these values: null fits any, and integers widen to floats."""

    def join(one: pa.DataType, other: pa.DataType) -> pa.DataType:
        if one == other or NULL in (one, other):
            return other if one == NULL else one
        if {one, other} == {INTEGER, FLOAT}:
            return FLOAT
        if pa.types.is_list(one) and pa.types.is_list(other):
            return pa.list_(join(one.value_type, other.value_type))
        if pa.types.is_struct(one) and pa.types.is_struct(other):
            if one.names != other.names:
                raise QueryError(f"Cannot {doing} maps whose keys differ.", at)
            pairs = zip(one, other, strict=True)
            return pa.struct([(left.name, join(left.type, right.type)) for left, right in pairs])
        function = "datetime(…)" if TIME in (one, other) else "CAST(… AS …)"
        hint = f" Convert the string with {function}." if STRING in (one, other) else ""
        raise QueryError(f"Cannot {doing} {describe(one)} with {describe(other)}.{hint}", at)

    return reduce(join, types, NULL)


def type_of(constant: Any, at: int) -> pa.DataType:
    if isinstance(constant, list):
        distinct = dict.fromkeys(type_of(item, at) for item in constant)
        return pa.list_(common(distinct, "make a list that mixes", at))
    if isinstance(constant, dict):
        return map_type({key: type_of(item, at) for key, item in constant.items()}, at)
    if isinstance(constant, int) and not -(2**63) <= constant < 2**63:
        raise QueryError("This number does not fit in 64 bits.", at)
    return _OF_PYTHON[type(constant)]


def map_type(types: dict[str, pa.DataType], at: int) -> pa.DataType:
    if not 0 < len(types) <= MAX_KEYS or any("\0" in key for key in types):
        raise QueryError(f"A map as a value has 1 to {MAX_KEYS:,} keys, with no NUL in them.", at)
    return pa.struct(types)


def masked_constant(constant: Any) -> Any:
    """A literal as DuckDB is given it."""
    if isinstance(constant, dict):
        return {f"f{place}": masked_constant(item) for place, item in enumerate(constant.values())}
    return list(map(masked_constant, constant)) if isinstance(constant, list) else constant


def plain(type: pa.DataType, *, masked: bool = False) -> pa.DataType:
    """The GQL type that holds the values of any Arrow type which a procedure returns."""
    if pa.types.is_dictionary(type):
        return plain(type.value_type)
    if pa.types.is_list(type) or pa.types.is_large_list(type):
        return pa.list_(plain(type.value_type, masked=masked))
    if pa.types.is_struct(type):
        names = [f"f{place}" for place in range(len(type))] if masked else type.names
        fields = [plain(field.type, masked=masked) for field in type]
        return pa.struct(zip(names, fields, strict=True))
    if pa.types.is_integer(type):
        return INTEGER
    return FLOAT if pa.types.is_floating(type) else STRING if type == pa.large_string() else type


def masked_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A procedure's column as DuckDB is given it."""
    type = plain(column.type, masked=True)
    return pa.chunked_array(
        [part.view(type) for part in column.cast(plain(column.type)).chunks], type
    )


def restored(
    array: pa.Array, type: pa.DataType, elements: Callable[[pa.DataType, pa.Array], pa.Array]
) -> pa.Array:
    """A column from DuckDB with its keys back, and `elements` of the rows of nodes and edges."""
    if type == NULL:
        return array
    if type in (NODE, EDGE):
        return elements(type, array)
    if pa.types.is_list(type):
        items = restored(array.values, type.value_type, elements)
        return pa.ListArray.from_arrays(array.offsets, items, mask=array.is_null())
    if pa.types.is_struct(type):
        pairs = zip(array.flatten(), type, strict=True)
        fields = [restored(column, field.type, elements) for column, field in pairs]
        return pa.StructArray.from_arrays(fields, type.names, mask=array.is_null())
    if type == TIME and (pc.less(array, _FIRST).true_count or pc.greater(array, _LAST).true_count):
        raise QueryError("A datetime lies outside the years 1 to 9999.")
    return pc.cast(array, type)
