"""Arrow's many types, as the few that a property may have."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import formatting
from densigraph.graph_store.files.source import check_expansion
from densigraph.graph_store.values import LIST_TYPES

_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_BINARY = (pa.binary(), pa.large_binary(), pa.binary_view())
_UUID_GROUPS = ((0, 8), (8, 12), (12, 16), (16, 20), (20, 32))


def is_list(type_: pa.DataType) -> bool:
    return isinstance(type_, (*LIST_TYPES, pa.MapType))


def is_bytes(type_: pa.DataType) -> bool:
    """Whether the values are text or binary of any length."""
    if pa.types.is_dictionary(type_):
        return is_bytes(type_.value_type)
    return formatting.is_text(type_) or type_ in _BINARY


def storable_columns(table: pa.Table, skipped: Collection[str]) -> tuple[pa.Table, tuple[str, ...]]:
    """The table in types that the store takes, and notes on what a user would not expect.

    The fields of a struct `a` become the columns `a.b`, unless `skipped` has those names.
    """
    for at, field in enumerate(table.schema):
        extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="ignore")
        if getattr(field.type, "extension_name", extension) == "pandas.period":
            raise InvalidData(
                f"The column {field.name!r} holds pandas' periods. Convert them with "
                "dt.to_timestamp() or astype(str), or leave them out with the `skipColumns` option."
            )
        if pa.types.is_struct(storage := getattr(field.type, "storage_type", field.type)):
            table = table.set_column(at, field.name, table[at].cast(storage))
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    columns, names, notes = [], [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name.casefold() in skipped:
            continue
        if pa.types.is_duration(column.type):
            notes.append(f"Read the durations in {name!r} as seconds.")
        if _needs_more_bits(column):
            notes.append(f"Read {name!r} as text: its whole numbers need more than 64 bits.")
            column = column.cast(pa.string())
        try:
            chunks = [_storable(chunk) for chunk in _chunks(column)]
            columns.append(pa.chunked_array(chunks))
        except (pa.ArrowException, UnicodeError) as error:
            raise InvalidData(
                f"The column {name!r} holds {_plain_type(column.type)} values, which cannot be "
                f"stored ({error}). Leave it out with the `skipColumns` option."
            ) from None
        names.append(name)
    return pa.table(columns, names) if names else table.select([]), tuple(notes)


def _needs_more_bits(column: pa.ChunkedArray) -> bool:
    type_ = column.type
    if type_ != pa.uint64() and not (pa.types.is_decimal(type_) and type_.scale <= 0):
        return False
    return any(not -(2**63) <= (end.as_py() or 0) < 2**63 for end in pc.min_max(column).values())


def _chunks(column: pa.ChunkedArray) -> Iterator[pa.Array]:
    yield from column.chunks or [pa.nulls(0, column.type)]


def _plain_type(type_: pa.DataType) -> pa.DataType:
    return type_.value_type if pa.types.is_dictionary(type_) else type_


def _storable(array: pa.Array) -> pa.Array:
    type_ = array.type
    if type_ == pa.uuid():
        return _uuids(array.storage)
    if type_ == pa.bool8():
        return pc.not_equal(array.storage, 0)
    if isinstance(array, pa.ExtensionArray):
        return _storable(array.storage)
    if pa.types.is_dictionary(type_):
        return _storable(array.dictionary).take(array.indices)
    if pa.types.is_run_end_encoded(type_):
        return _storable(pc.run_end_decode(array))
    if type_ in _BINARY or pa.types.is_fixed_size_binary(type_):
        return _binary_text(array)
    if type_ == pa.string_view() or pa.types.is_time(type_):
        return array.cast(pa.string())
    if pa.types.is_duration(type_):
        ticks = array.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, _PER_SECOND[type_.unit])
    if is_list(type_):
        return _lists(array)
    if pa.types.is_struct(type_):
        fields = [_storable(field) for field in array.flatten()]
        return pa.StructArray.from_arrays(fields, type_.names, mask=array.is_null())
    if pa.types.is_union(type_) or pa.types.is_interval(type_):
        raise pa.ArrowTypeError("no property has such a type")
    return array


def _binary_text(array: pa.Array) -> pa.Array:
    """Older writers do not mark their text as such."""
    text = array.cast(pa.large_binary()).cast(pa.string())
    if pc.any(pc.match_substring(text, "\0")).as_py():
        raise pa.ArrowInvalid("they are not text")
    return text


def _lists(array: pa.Array) -> pa.Array:
    """Flat lists stay lists. Those of lists, structs or pairs become their JSON text."""
    if pa.types.is_map(array.type):
        array = array.cast(pa.list_(array.values.type))
    items = array.flatten()
    stored = _storable(items)
    if stored.type == items.type and not pa.types.is_nested(stored.type):
        return array
    offsets = np.append(0, np.cumsum(pc.list_value_length(array).fill_null(0)))
    lists = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), stored, mask=array.is_null())
    if not pa.types.is_nested(stored.type):
        return lists
    names = len(str(stored.type))  # each item repeats the names of its fields
    check_expansion(stored.nbytes, len(stored) * names)
    return formatting.json_values(lists)


def _uuids(array: pa.Array) -> pa.Array:
    """16 bytes each, as `123e4567-e89b-12d3-a456-426614174000`."""
    data = memoryview(array.buffers()[1] or b"")[16 * array.offset :][: 16 * len(array)]
    digits = pa.array(np.frombuffer(data.hex().encode(), "S32")).cast(pa.string())
    groups = (pc.utf8_slice_codeunits(digits, start, stop) for start, stop in _UUID_GROUPS)
    return pc.if_else(array.is_valid(), pc.binary_join_element_wise(*groups, "-"), None)
