"""Columns of text whose type is declared, as in neo4j-admin's headers and GraphML's keys."""

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.cells import Column, typed, without_missing
from densigraph.graph_store.files.dates import timestamps

_TYPES = {
    **dict.fromkeys(("int", "integer", "long", "short", "byte"), pa.int64()),
    **dict.fromkeys(("float", "double"), pa.float64()),
    "boolean": pa.bool_(),
}


def declared(
    name: str, column: Column, kind: str, is_list: bool, decimal: str = ".", timezone: str = "UTC"
) -> Column:
    """The column as the type `kind`. One of a kind that we do not have stays text."""
    if is_list:
        lists = pc.split_pattern(pc.if_else(pc.equal(column, ""), None, column), ";")
        lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
        items = declared(name, lists.values, kind, False, decimal, timezone)
        return pa.ListArray.from_arrays(lists.offsets, items, mask=lists.is_null())
    if kind in ("datetime", "localdatetime"):
        return timestamps(without_missing(column), timezone=timezone) or column
    if kind not in _TYPES:
        return column
    values = without_missing(pc.utf8_trim_whitespace(column))
    if decimal == ",":
        values = pc.replace_substring(values, ",", ".")
    try:
        return values.cast(_TYPES[kind])
    except pa.ArrowInvalid as error:
        raise InvalidData(f"{name!r} is declared as {kind}, but is not: {error}") from None


def label_lists(column: Column) -> Column:
    """Labels from cells such as `Movie;Sequel`, `["Movie", "Sequel"]` or APOC's `:Movie:Sequel`."""
    column = pc.if_else(pc.equal(column, ""), None, column)
    distinct = column.unique().drop_null()
    lists = typed(distinct)
    if not pa.types.is_list(lists.type):
        with_semicolons = pc.replace_substring(pc.utf8_ltrim(distinct, ":"), ":", ";")
        cells = pc.if_else(pc.starts_with(distinct, ":"), with_semicolons, distinct)
        lists = pc.split_pattern(cells, ";")
    return lists.cast(pa.list_(pa.string())).take(pc.index_in(column, distinct))
