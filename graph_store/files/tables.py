"""Batches of nodes and edges, from any format of table."""

from typing import Literal

import pyarrow as pa

from densigraph.graph_store.files import binary, rows, shape
from densigraph.graph_store.files.delimited import Sheet, read_delimited
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import rows_to_table
from densigraph.graph_store.files.shape import notes_of
from densigraph.graph_store.files.source import Source, content, utf8

__all__ = [
    "MEDIA_TYPES",
    "TableFormat",
    "notes_of",
    "read_edges",
    "read_nodes",
    "read_sheet",
    "rows_to_table",
]

TableFormat = Literal["json", "ndjson", "csv", "parquet", "arrow", "xlsx"]

MEDIA_TYPES: dict[TableFormat, str] = {
    "json": "application/json",
    "ndjson": "application/x-ndjson",
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.stream",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}

DEFAULTS = ReadOptions()


def read_nodes(source: Source, format: TableFormat, options: ReadOptions = DEFAULTS) -> pa.Table:
    """Nodes in the flat row shape. `notes_of` the result says what was skipped or assumed."""
    return shape.as_nodes(read_sheet(source, format, options), options)


def read_edges(source: Source, format: TableFormat, options: ReadOptions = DEFAULTS) -> pa.Table:
    """Edges in the flat row shape. `notes_of` the result says what was skipped or assumed."""
    return shape.as_edges(read_sheet(source, format, options, edges=True), options)


def read_sheet(
    source: Source, format: TableFormat, options: ReadOptions = DEFAULTS, *, edges: bool = False
) -> Sheet:
    """The table with its own column names and, where the file is text, its own spelling."""
    data = content(source)
    if format == "parquet":
        return Sheet(binary.read_parquet(data))
    if format == "arrow":
        return Sheet(binary.read_arrow(data))
    if format == "xlsx":
        from densigraph.graph_store.files.workbook import read_workbook

        return read_workbook(data, options, edges=edges)
    text = utf8(data, options.encoding)
    if format == "csv":
        return read_delimited(text, options, edges=edges)
    return Sheet(rows.read_json(text) if format == "json" else rows.read_ndjson(text))
