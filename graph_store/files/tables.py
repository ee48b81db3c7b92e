"""Batches of nodes and edges, from any format of table."""

from typing import Literal

import pyarrow as pa

from densigraph.graph_store.files import binary, geojson, json_files, numpy_files, shape, workbook
from densigraph.graph_store.files.adding import notes_of
from densigraph.graph_store.files.collector import without_collecting
from densigraph.graph_store.files.delimited import read_delimited
from densigraph.graph_store.files.formulas import unguarded
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import offering_to_skip, rows_to_table
from densigraph.graph_store.files.sheet import Sheet
from densigraph.graph_store.files.source import Source, content, utf8

__all__ = [
    "MEDIA_TYPES",
    "ReadableFormat",
    "TableFormat",
    "notes_of",
    "read_edges",
    "read_nodes",
    "read_sheet",
    "rows_to_table",
]

TableFormat = Literal["json", "ndjson", "csv", "parquet", "arrow", "xlsx", "geojson"]
ReadableFormat = Literal[TableFormat, "npy"]
"""Those, and the formats that are not written."""

MEDIA_TYPES: dict[TableFormat, str] = {
    "json": "application/json",
    "ndjson": "application/x-ndjson",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "geojson": "application/geo+json",
}

DEFAULTS = ReadOptions()


def read_nodes(source: Source, format: ReadableFormat, options: ReadOptions = DEFAULTS) -> pa.Table:
    """Nodes in the flat row shape. `notes_of` the result says what was skipped or assumed."""
    return shape.as_nodes(read_sheet(source, format, options), options)


def read_edges(source: Source, format: ReadableFormat, options: ReadOptions = DEFAULTS) -> pa.Table:
    """Edges in the flat row shape. `notes_of` the result says what was skipped or assumed."""
    return shape.as_edges(read_sheet(source, format, options, edges=True), options)


def read_sheet(
    source: Source, format: ReadableFormat, options: ReadOptions = DEFAULTS, *, edges: bool = False
) -> Sheet:
    """The table with its own column names and, where the file is text, its own spelling."""
    data = content(source)
    if format == "parquet":
        return binary.read_parquet(data, options)
    if format == "arrow":
        return binary.read_arrow(data, options)
    if format == "npy":
        return numpy_files.read_numpy(data, options)
    if format == "xlsx":
        return workbook.read_workbook(data, options, edges=edges)
    text = utf8(data, options.encoding)
    if format == "csv":
        sheet = read_delimited(text, options, edges=edges)
        return unguarded(sheet) if b"'" in text else sheet
    with offering_to_skip(), without_collecting():
        if format == "geojson":
            return Sheet(geojson.read(text, options))
        return (json_files.read_json if format == "json" else json_files.read_ndjson)(text, options)
