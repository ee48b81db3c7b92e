"""Whole columns as text, with no loop over rows. Null stays null."""

from collections.abc import Iterator

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

_BATCH_BYTES = 1 << 20
_COLUMN_BYTES = 1 << 14
_CONTROLS = {chr(code): f"\\u{code:04x}" for code in range(32)} | {"\n": "\\n", "\t": "\\t"}


def batches(table: pa.Table) -> Iterator[pa.RecordBatch]:
    """The rows in pieces of about a megabyte: more where there are many columns to pay for."""
    size = min(max(_BATCH_BYTES, _COLUMN_BYTES * table.num_columns), 16 * _BATCH_BYTES)
    names_bytes = len(table) * sum(len(name) + 8 for name in table.column_names)
    rows = max(1, size * len(table) // max(table.nbytes, names_bytes, 1))
    return (batch for batch in table.to_batches(rows) if len(batch))


def joined(*parts: pa.Array | str) -> pa.Array:
    """The parts end to end in each row; null where any is."""
    return pc.binary_join_element_wise(*parts, "")


def text_bytes(cells: pa.Array) -> bytes:
    """All the cells end to end."""
    _, offsets, data = cells.buffers()
    ends = np.frombuffer(offsets, np.int32, len(cells) + 1, 4 * cells.offset)
    return bytes(memoryview(data or b"")[ends[0] : ends[-1]])


def replaced(cells: pa.Array, replacements: dict[str, str]) -> pa.Array:
    """Replace characters, in the order given. Those that no cell has cost almost nothing."""
    text = text_bytes(cells)
    for old, new in replacements.items():
        if old.encode() in text:
            cells = pc.replace_substring(cells, old, new)
    return cells


def is_text(type_: pa.DataType) -> bool:
    if pa.types.is_dictionary(type_):
        return is_text(type_.value_type)
    return type_ in (pa.string(), pa.large_string(), pa.string_view())


def is_list(type_: pa.DataType) -> bool:
    kinds = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    return isinstance(type_, kinds)


def as_text(column: pa.Array) -> pa.Array:
    """Each value as it would stand alone in a cell. A list is in JSON."""
    type_ = column.type
    if pa.types.is_dictionary(type_):
        return as_text(column.dictionary_decode())
    if pa.types.is_floating(type_):
        return _floats(column)
    if pa.types.is_nested(type_):
        return json_values(column)
    if pa.types.is_timestamp(type_) and type_.tz:
        text = column.cast(pa.timestamp(type_.unit)).cast(pa.string())
        return joined(pc.replace_substring(text, " ", "T"), "Z")
    return column.cast(pa.string())


def json_parts(column: pa.Array) -> tuple[str, pa.Array]:
    """The quote that goes around each value, if any, and what goes inside it."""
    type_ = column.type
    if pa.types.is_dictionary(type_):
        return json_parts(column.dictionary_decode())
    if pa.types.is_floating(type_):
        return "", _floats(column, finite=True)
    if is_list(type_):
        # Arrow breaks a list of nulls by casting it, even to its own type.
        lists = column if pa.types.is_list(type_) else column.cast(pa.list_(type_.value_type))
        offsets = pc.subtract(lists.offsets, lists.offsets[0])
        items = lists.values[lists.offsets[0].as_py() : lists.offsets[-1].as_py()]
        texts = pa.ListArray.from_arrays(offsets, pc.fill_null(json_values(items), "null"))
        text = joined("[", pc.binary_join(texts, ","), "]")
        return "", pc.if_else(lists.is_valid(), text, None) if lists.null_count else text
    if pa.types.is_struct(type_) and type_.num_fields:
        text = json_objects(type_.names, column.flatten())
        return "", pc.if_else(column.is_valid(), text, None) if column.null_count else text
    if pa.types.is_nested(type_):
        rows = [orjson.dumps(row, str, orjson.OPT_UTC_Z) for row in column.to_pylist()]
        return "", pc.if_else(column.is_valid(), pa.array(rows, pa.string()), None)
    if pa.types.is_integer(type_) or pa.types.is_decimal(type_) or type_ == pa.bool_():
        return "", column.cast(pa.string())
    return '"', replaced(as_text(column), {"\\": "\\\\", '"': '\\"'} | _CONTROLS)


def json_objects(
    names: list[str], columns: list[pa.Array], before: str = "", after: str = ""
) -> pa.Array:
    """An object for each row of one or more columns."""
    parts: list[pa.Array | str] = []
    between = before + "{"
    for name, column in zip(names, columns, strict=True):
        quote, values = json_parts(column)
        if values.null_count:
            quote, values = "", pc.fill_null(joined(quote, values, quote), "null")
        parts += [f"{between}{',' if parts else ''}{orjson.dumps(name).decode()}:{quote}", values]
        between = quote
    return joined(*parts, between + "}" + after)


def json_values(column: pa.Array) -> pa.Array:
    quote, values = json_parts(column)
    return joined(quote, values, quote) if quote else values


def _floats(column: pa.Array, *, finite: bool = False) -> pa.Array:
    """The shortest text that reads back exactly, and as a float: `1.0`, never `1`."""
    if not len(column):
        return pa.array([], pa.string())
    numbers = column.cast(pa.float64()).to_numpy(zero_copy_only=False)
    text = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)
    commas = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(","))
    offsets = np.empty(len(numbers) + 1, np.int32)
    offsets[0], offsets[-1] = 0, len(text) - len(numbers) - 1
    offsets[1:-1] = commas - np.arange(1, len(numbers))
    buffers = pa.py_buffer(offsets), pa.py_buffer(text.replace(b",", b""))[1:]
    cells = pa.StringArray.from_buffers(len(numbers), *buffers)
    if (is_finite := np.isfinite(numbers)).all():
        return cells
    return pc.if_else(is_finite, cells, None if finite else column.cast(pa.string()))
