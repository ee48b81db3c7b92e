"""JSON and NDJSON rows to a table. Values keep the types that JSON gave them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

import pyarrow as pa
from pydantic_core import from_json, to_json

from densigraph.graph_store.errors import InvalidData, TooLarge
from densigraph.graph_store.files.names import ID_COLUMNS
from densigraph.graph_store.files.source import check_width

MAX_EMPTY_CELLS = 100_000_000
"""Rows with unlike keys make a table of mostly nulls, far larger than its text."""

_TYPES = {
    frozenset(kinds): type_
    for kinds, type_ in [
        ((), pa.null()),
        ((bool,), pa.bool_()),
        ((int,), pa.int64()),
        ((float,), pa.float64()),
        ((int, float), pa.float64()),
        ((str,), pa.string()),
        ((datetime,), pa.timestamp("us", "UTC")),
    ]
}
_WORDS = {bool: "boolean", int: "number", float: "number", str: "string", dict: "object"}
_BULK_BYTES = 1 << 18


def parse_json(text: bytes | str) -> Any:
    """JSON, with NaN as Python writes it and whole numbers exact. Deep nesting is refused."""
    try:
        return from_json(text, cache_strings="keys")
    except ValueError as error:
        raise InvalidData(f"This is not valid JSON: {error}.") from None


def read_json(text: bytes) -> pa.Table:
    if (table := _bulk(text, is_array=True)) is not None:
        return table
    rows = parse_json(text)
    if not isinstance(rows, list):
        raise InvalidData('Expected a JSON array of rows, such as [{"_id": "A", "age": 31}].')
    return rows_to_table(rows)


def read_ndjson(text: bytes) -> pa.Table:
    if (table := _bulk(text, is_array=False)) is not None:
        return table
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        try:
            if line.strip():
                rows.append(from_json(line, cache_strings="keys"))
        except ValueError as error:
            reason = str(error).replace("line 1 ", "")
            raise InvalidData(f"Line {number} is not valid JSON: {reason}.") from None
    return rows_to_table(rows)


def _bulk(text: bytes, *, is_array: bool) -> pa.Table | None:
    """The table, with no Python object for a row, if all rows are typed like the first ones."""
    if len(text) <= _BULK_BYTES:
        return None
    from pyarrow import json

    head = text[:_BULK_BYTES]
    if is_array:
        if not text.rstrip().endswith(b"]"):
            return None
        # Inside a string the line break is invalid, so no value can be changed by this.
        text = text[text.find(b"[") + 1 : text.rfind(b"]")].replace(b"},", b"}\n")
    else:
        head = b"[" + b",".join(line for line in head.splitlines() if line.strip())
    try:
        rows = from_json(head, allow_partial=True)[:-1]
        schema = rows_to_table(rows).schema
        written = pa.schema(
            (name, pa.int64() if name in ID_COLUMNS and type(rows[0].get(name)) is int else type_)
            for name, type_ in zip(schema.names, schema.types, strict=True)
        )
        parsing = json.ParseOptions(written, is_array, unexpected_field_behavior="error")
        return json.read_json(pa.BufferReader(text), parse_options=parsing).cast(schema)
    except (pa.ArrowException, InvalidData, ValueError, TypeError, KeyError):
        return None


def rows_to_table(rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    """Rows in the flat shape as columns. A key that a row lacks is null there."""
    if set(map(type, rows)) - {dict}:
        at = next(at for at, row in enumerate(rows) if type(row) is not dict)
        raise InvalidData(f'Row {at + 1} is not an object, such as {{"_id": "A", "age": 31}}.')
    keys = dict.fromkeys(chain.from_iterable(rows))
    check_width(len(keys))
    if len(keys) * len(rows) - sum(map(len, rows)) > MAX_EMPTY_CELLS:
        raise TooLarge(
            f"These {len(rows):,} rows have {len(keys):,} different keys, which makes over "
            f"{MAX_EMPTY_CELLS:,} empty cells. Send rows that are alike together."
        )
    if rows and not keys:
        return pa.table({"_": pa.nulls(len(rows))}).select([])
    return pa.table({key: column_of(key, [row.get(key) for row in rows]) for key in keys})


def flat_table(records: Sequence[Mapping[str, Any]]) -> pa.Table:
    """Rows that may nest. Few do, so they are first taken to be flat."""
    try:
        return rows_to_table(records)
    except InvalidData:
        return rows_to_table(list(map(_flattened, records)))


def _flattened(record: Mapping[str, Any]) -> dict[str, Any]:
    """`{"a": {"b": 1}}` as `{"a.b": 1}`, and anything else that is nested as JSON text."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if type(value) is dict and len(key) < 100:
            flat |= {f"{key}.{inner}": item for inner, item in _flattened(value).items()}
        elif type(value) is dict or (type(value) is list and {dict, list} & set(map(type, value))):
            flat[key] = to_json(value).decode()
        else:
            flat[key] = value
    return flat


def column_of(name: str, values: list[Any]) -> pa.Array:
    """Python values of one type as an array. Whole numbers go with floats, and with ids."""
    kinds = frozenset(map(type, values)) - {type(None)}
    if name in ID_COLUMNS and int in kinds and kinds <= {int, str}:
        values, kinds = [None if id_ is None else str(id_) for id_ in values], frozenset([str])
    elif name == "_labels" and str in kinds:
        values = [[labels] if type(labels) is str else labels for labels in values]
        kinds = kinds - {str} | {list}
    if kinds == {list}:
        items = frozenset(map(type, chain.from_iterable(filter(None, values)))) - {type(None)}
        type_ = pa.list_(_TYPES[items]) if items in _TYPES else None
    else:
        type_ = _TYPES.get(kinds)
    if type_ is None:
        raise InvalidData(_clash(name, values))
    try:
        return pa.array(values, type_)
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise InvalidData(
            f"{name!r} has a value that cannot be stored exactly ({error}). "
            "Send a very large whole number as a string."
        ) from None


def _clash(name: str, values: list[Any]) -> str:
    """Why these values cannot be one column."""
    first = None
    for row, value in enumerate(values, 1):
        is_list = type(value) is list
        for item in value if is_list else [value]:
            if item is None:
                continue
            word = _WORDS.get(type(item), type(item).__name__)
            kind = f"list of {word}s" if is_list else word
            if frozenset([type(item)]) not in _TYPES:
                return (
                    f"Row {row}: {name!r} holds a nested {word}. A value is a boolean, number, "
                    "string or timestamp, or a list of these."
                )
            first = first or (kind, row)
            if kind != first[0]:
                return (
                    f"Row {row}: {name!r} is a {kind} ({repr(value)[:60]}), but in row {first[1]} "
                    f"it is a {first[0]}. A property has one type."
                )
    return f"{name!r} is a list in some rows and not in others. A property has one type."
