"""Rows of Python values as a table. Each value keeps its type."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, repeat
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from densigraph.graph_store.errors import InvalidData, TooLarge
from densigraph.graph_store.files import allowance
from densigraph.graph_store.files.names import ID_COLUMNS
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.source import check_width
from densigraph.graph_store.values import untagged

Row = dict[str, Any]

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


class UnfitColumn(InvalidData):
    """Values that cannot be stored as one property."""


def skipped_columns(options: ReadOptions) -> set[str]:
    """The names that `skipColumns` gives, in lower case."""
    return {name.strip().casefold() for name in (options.skip_columns or "").split(",")} - {""}


@contextmanager
def offering_to_skip() -> Iterator[None]:
    """While a file is read, name the option that gets past a column that cannot be stored."""
    try:
        yield
    except UnfitColumn as error:
        raise InvalidData(f"{error} The `skipColumns` option leaves a column out.") from None


class TableBuilder:
    """Makes one table of rows that come in batches. How they are batched changes nothing."""

    def __init__(self, skipped: Collection[str] = (), *, flatten: bool = False) -> None:
        """Keys in `skipped`, in lower case, are left out. With `flatten`, rows may nest."""
        self.row_count = 0
        self._skipped, self._flatten = skipped, flatten
        self._keys: dict[str, None] = {}
        self._batches: list[tuple[int, dict[str, pa.Array]]] = []
        self._value_count = 0

    def add(self, rows: Sequence[Row]) -> None:
        check_objects(rows, "Row", self.row_count)
        try:
            self._add(rows)
        except UnfitColumn:
            if not self._flatten:
                raise
            # Few rows nest, so this is not tried first.
            self._add([flattened({key: row[key] for key in self._kept(row)}) for row in rows])

    def _kept(self, keys: Iterable[str]) -> dict[str, None]:
        return {key: None for key in keys if str(key).casefold() not in self._skipped}

    def _add(self, rows: Sequence[Row]) -> None:
        own = self._kept(dict.fromkeys(chain.from_iterable(rows)))
        keys, row_count = self._keys | own, self.row_count + len(rows)
        value_count = self._value_count + sum(map(len, rows))
        check_width(len(keys))
        check_empty_cells(row_count, len(keys), value_count)
        columns = {
            key: column_of(key, list(map(dict.get, rows, repeat(key))), self.row_count)
            for key in own
        }
        self._batches.append((len(rows), columns))
        self._keys, self.row_count, self._value_count = keys, row_count, value_count

    def table(self) -> pa.Table:
        """A key that a row lacks is null there."""
        if not self._keys:
            return pa.table({"_": pa.nulls(self.row_count)}).select([])
        return pa.table({key: self._column(key) for key in self._keys})

    def _column(self, key: str) -> pa.Array | pa.ChunkedArray:
        chunks = [columns.get(key, pa.nulls(size)) for size, columns in self._batches]
        if len(chunks) == 1:
            return chunks[0]
        schemas = [pa.schema({key: type_}) for type_ in {chunk.type for chunk in chunks}]
        try:
            [field] = pa.unify_schemas(schemas, promote_options="permissive")
            return pa.chunked_array([chunk.cast(field.type) for chunk in chunks])
        except pa.ArrowException:
            return column_of(key, [value for chunk in chunks for value in chunk.to_pylist()])


def rows_to_table(rows: Sequence[Row]) -> pa.Table:
    """Rows in the flat shape as columns. A key that a row lacks is null there."""
    builder = TableBuilder()
    builder.add(rows)
    return builder.table()


def check_objects(items: Sequence[Any], noun: str, before: int) -> None:
    """Refuse an item that is not an object. `before` items came earlier."""
    if set(map(type, items)) - {dict}:
        at = next(at for at, item in enumerate(items) if type(item) is not dict)
        raise InvalidData(f'{noun} {before + at + 1} is not an object, such as {{"age": 31}}.')


def check_empty_cells(row_count: int, key_count: int, value_count: int) -> None:
    """Refuse rows with so many unlike keys that their table would be far larger than their text."""
    empty, limit = row_count * key_count - value_count, min(max(100 * value_count, 10**7), 10**8)
    if empty > limit:
        raise TooLarge(
            f"{row_count:,} rows have {key_count:,} different keys, which makes over "
            f"{limit:,} empty cells. Send rows that are alike together."
        )
    allowance.require(2 * empty)


def flattened(row: Row) -> dict[str, Any]:
    """`{"a": {"b": 1}}` as `{"a.b": 1}`, and a list of lists or of objects as its JSON text."""
    flat: dict[str, Any] = {}
    for key, value in row.items():
        value = untagged(value)
        if type(value) is dict and len(key) < 100:
            cells = {f"{key}.{inner}": item for inner, item in flattened(value).items()}
        elif type(value) is dict or (type(value) is list and {dict, list} & set(map(type, value))):
            cells = {key: to_json(value).decode()}
        else:
            cells = {key: value}
        for name in cells.keys() & flat.keys():
            raise InvalidData(f"Two values of one row would both be {name!r}. Rename one.")
        flat |= cells
    return flat


def column_of(name: str, values: list[Any], before: int = 0) -> pa.Array:
    """Python values of one type as an array. Whole numbers go with floats, and with ids.

    `before` rows came earlier, for the row numbers in errors.
    """
    kinds = _kinds(values)
    if name in ID_COLUMNS and int in kinds and kinds <= {int, str}:
        values, kinds = [None if id_ is None else str(id_) for id_ in values], frozenset([str])
    elif name == "_labels" and str in kinds:
        values = [[labels] if type(labels) is str else labels for labels in values]
        kinds = _kinds(values)
    type_ = _type_of(values, kinds)
    if type_ is None:
        values = list(map(untagged, values))
        type_ = _type_of(values, _kinds(values))
    if type_ is None:
        raise UnfitColumn(_clash(name, values, before))
    try:
        return pa.array(values, type_)
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise UnfitColumn(
            _too_many_digits(name, values, before) or f"{name!r} cannot be stored: {error}."
        ) from None


def _kinds(values: Iterable[Any]) -> frozenset[type]:
    return frozenset(map(type, values)) - {type(None)}


def _type_of(values: list[Any], kinds: frozenset[type]) -> pa.DataType | None:
    if kinds != {list}:
        return _TYPES.get(kinds)
    items = _kinds(chain.from_iterable(filter(None, values)))
    return pa.list_(_TYPES[items]) if items in _TYPES else None


def _items(values: list[Any], before: int) -> Iterable[tuple[int, Any, Any]]:
    """Each single value that is not null, after its row's number and its whole cell."""
    for row, value in enumerate(values, before + 1):
        for item in value if type(value) is list else [value]:
            if item is not None:
                yield row, value, item


def _too_many_digits(name: str, values: list[Any], before: int) -> str | None:
    has_floats = any(type(item) is float for *_, item in _items(values, before))
    low, high = (-(2**53), 2**53) if has_floats else (-(2**63), 2**63 - 1)
    for row, _, item in _items(values, before):
        if type(item) is int and not low <= item <= high:
            return (
                f"Row {row}: {name!r} has a whole number that cannot be stored exactly "
                f"{'beside fractions' if has_floats else 'in 64 bits'}. Write it as a string."
            )
    return None


def _clash(name: str, values: list[Any], before: int) -> str:
    """Why these values cannot be one column."""
    first = None
    for row, value, item in _items(values, before):
        word = _WORDS.get(type(item), type(item).__name__)
        kind = f"list of {word}s" if type(value) is list else word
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
