"""Tables in JSON and JSON lines, and which kind of JSON a file is."""

import re
from collections.abc import Iterable
from typing import Any, Literal

import pyarrow as pa

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import geojson, names
from densigraph.graph_store.files.json_text import Json, line_pieces
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import TableBuilder, skipped_columns
from densigraph.graph_store.files.sheet import Sheet

JsonFormat = Literal["json", "ndjson", "geojson", "node-link", "apoc-json"]

_WRAPPERS = ("data", "rows", "records", "results", "items", "value")
"""The keys under which APIs and data frames put their rows."""
_HEAD_BYTES = 1 << 16
_GEOJSON = re.compile(rb'"type"\s*:\s*"Feature(Collection)?"')
_APOC = re.compile(rb'\s*(\[|\{\s*"nodes"\s*:\s*\[)?\s*\{[^{}]*"type"\s*:\s*"(node|relationship)"')
_APOC_PARTS = re.compile(rb'"labels"\s*:\s*\[|"(properties|start)"\s*:\s*\{')


def json_format(text: bytes) -> JsonFormat:
    """The format of UTF-8 text that is some kind of JSON."""
    document, head = Json.of(text), text[:_HEAD_BYTES]
    if _APOC.match(head) and _APOC_PARTS.search(head) and b'"id"' in head:
        is_one_object = document.starts_with(b"{") and not document.is_lines
        if not (is_one_object and {"links", "edges"} & document.members().keys()):
            return "apoc-json"
    if document.starts_with(b"[") or document.is_lines or text.startswith(b"\x1e"):
        if _GEOJSON.search(head) and b'"geometry"' in head:
            return "geojson"
        return "ndjson" if document.is_lines else "json"
    if not document.starts_with(b"{"):
        return "json"
    members = document.members()
    if _is_geojson(members):
        return "geojson"
    has_nodes = "nodes" in members and members["nodes"].starts_with(b"[")
    if has_nodes and {"links", "edges", "adjacency"} & members.keys():
        return "node-link"
    is_one_row = not any(
        part.starts_with(b"{") or part.starts_with(b"[") for part in members.values()
    )
    return "ndjson" if is_one_row or set(names.ID_COLUMNS) & members.keys() else "json"


def _is_geojson(members: dict[str, Json]) -> bool:
    return "type" in members and members["type"].text in (b'"Feature"', b'"FeatureCollection"')


def read_json(text: bytes, options: ReadOptions) -> Sheet:
    """An array of rows, alone or in an object such as `{"data": [...]}`."""
    document = Json.of(text)
    if document.starts_with(b"["):
        return Sheet(_table(document.pieces(), options))
    if document.is_lines:
        raise InvalidData("This has a JSON object on each line. Give its format as ndjson.")
    members = document.members() if document.starts_with(b"{") else {}
    if _is_geojson(members):
        return Sheet(geojson.read(text, options))
    if members.keys() - {"index"} == {"columns", "data"} and members["data"].starts_with(b"[["):
        return _split_frame(members, options)
    tables = [key for key, part in members.items() if part.starts_with(b"[{")]
    if "elements" in members and members["elements"].starts_with(b"{"):
        raise InvalidData("This is Cytoscape's JSON. Write the graph as GraphML or node-link JSON.")
    if not any(part.starts_with(b"{") and b"[" in part.text for part in members.values()):
        tables = tables or [key for key, part in members.items() if part.starts_with(b"[]")]
    if len(tables) != 1 or (len(members) > 1 and tables[0].lower() not in _WRAPPERS):
        found = f" This is an object of {names.listed(list(members))}." if members else ""
        raise InvalidData(
            'Expected a JSON array of rows, such as [{"_id": "A", "age": 31}], or {"data": […]}.'
            f'{found} From pandas, write it with orient="records".'
        )
    table = _table(members.pop(tables[0]).pieces(), options)
    for part in members.values():
        part.value()  # all of the file must be valid
    notes = [f"Read the rows of {tables[0]!r}, and not {names.listed(list(members))}."]
    return Sheet(table, notes=tuple(notes) if members else ())


def read_ndjson(text: bytes, options: ReadOptions) -> Sheet:
    """A row on each line. An array of rows cannot be mistaken for that, and is read too."""
    document = Json.of(text)
    return Sheet(
        _table(document.pieces() if document.starts_with(b"[") else line_pieces(text), options)
    )


def _split_frame(members: dict[str, Json], options: ReadOptions) -> Sheet:
    """What pandas writes with orient="split": the columns' names, and a list for each row."""
    columns = [str(name) for piece in members["columns"].pieces() for name in piece]
    if len(set(columns)) < len(columns):
        raise InvalidData(f"Two of the columns {names.listed(columns)} have one name.")
    pieces = members["data"].pieces()
    index = (
        [name for piece in members["index"].pieces() for name in piece]
        if members.get("index")
        else []
    )
    try:
        rows = ([dict(zip(columns, row, strict=True)) for row in piece] for piece in pieces)
        table = _table(rows, options)
        if not index or set(map(type, index)) != {str} or "index" in columns:
            return Sheet(table)
        return Sheet(table.add_column(0, "index", pa.array(index)), row_names="index")
    except (TypeError, ValueError):
        raise InvalidData("The `data` must have a value for each index and column.") from None


def _table(pieces: Iterable[list[Any]], options: ReadOptions) -> pa.Table:
    builder = TableBuilder(skipped_columns(options))
    for rows in pieces:
        builder.add(rows)
    return builder.table()
