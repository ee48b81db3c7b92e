"""How a file was read, in a form small enough to show before anything is stored."""

from contextlib import suppress
from typing import Literal, cast

import pyarrow as pa

from densigraph.app.schema.models import Stats
from densigraph.app.spaces.measurements import is_number
from densigraph.graph_store import batch
from densigraph.graph_store.column import CELL_BYTES
from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.adding import notes_of
from densigraph.graph_store.files.detection import Loaded, format_of
from densigraph.graph_store.files.graphs import GRAPH_MEDIA_TYPES
from densigraph.graph_store.files.joining import Given
from densigraph.graph_store.files.tables import ReadableFormat, read_sheet
from densigraph.graph_store.snapshot import Snapshot

ROWS = 5
_MOST_COLUMNS = 40
_LONGEST_CELL = 60
_LISTED_ITEMS = 3
_COLUMN_COPIES = 8
"""Of the one column at a time that a suggestion examines."""
_TYPE_NAMES = (
    (pa.types.is_boolean, "boolean"),
    (pa.types.is_integer, "integer"),
    (pa.types.is_floating, "float"),
    (pa.types.is_decimal, "float"),
    (pa.types.is_temporal, "timestamp"),
    (pa.types.is_null, "empty"),
)


class ColumnPreview(Stats):
    name: str
    """As it will be stored: `_id`, `_from` and `_to` are the ids and the ends."""
    heading: str | None
    """The file's own name for it, where that differs."""
    type: str
    values: list[str | None]
    """Those of the first rows, as text that is cut short."""


class TablePreview(Stats):
    holds: Literal["nodes", "edges"]
    row_count: int
    column_count: int
    columns: list[ColumnPreview]
    """The first 40."""


class FilePreview(Stats):
    name: str
    format: str | None
    headings: list[str]
    """The columns of a table, as the options name them. A graph file has none."""
    tables: list[TablePreview]
    """Empty for a file that is refused."""
    notes: list[str]


class Preview(Stats):
    files: list[FilePreview]
    node_count: int | None = None
    edge_count: int | None = None
    problem: str | None = None
    """Why `load` would refuse the files."""
    warning: str | None = None
    """Why `auto` could choose no distance for the graph."""


def suggestion_bytes(graph: Snapshot) -> int:
    """The memory that suggesting a distance takes. It holds all the whole numbers at once."""
    columns = graph.node_columns.values()
    numbers = sum(len(column) for column in columns if is_number(column.type))
    return CELL_BYTES * (numbers + _COLUMN_COPIES * graph.node_count)


def file_preview(file: Given, loaded: Loaded | None, *, is_header: bool) -> FilePreview:
    """`loaded` is None for a file that was refused, or that only heads another."""
    format = loaded.format if loaded else format_of(file.path)
    own, tables = pa.table({}), []
    notes = ["It names the columns of another file."] if is_header else []
    if loaded and loaded.sheet:
        own = loaded.sheet.table
    elif format not in GRAPH_MEDIA_TYPES and not is_header:
        with suppress(InvalidData):  # the preview's `problem` says why
            own = read_sheet(file.data, cast(ReadableFormat, format or "csv"), file.options).table
    for holds in ("nodes", "edges"):
        if (table := getattr(loaded, holds, None)) is not None and len(table):
            tables.append(_table_preview(holds, table, own[:ROWS]))
            notes += notes_of(table)
    return FilePreview(
        name=str(file.path), format=format, headings=own.column_names, tables=tables, notes=notes
    )


def _table_preview(
    holds: Literal["nodes", "edges"], table: pa.Table, own: pa.Table
) -> TablePreview:
    roles = [name for name in (batch.ID, batch.FROM, batch.TO) if name in table.column_names]
    renamed = own.drop_columns(list(set(own.column_names) & set(table.column_names)))
    names = list(dict.fromkeys([*roles, *table.column_names]))[:_MOST_COLUMNS]
    columns = []
    for name in names:
        values = _texts(table[name])
        headings = renamed.column_names if name in roles else ()
        heading = next((each for each in headings if _texts(renamed[each]) == values), None)
        type_name = "text" if name in roles else _type_name(table[name].type)
        columns.append(ColumnPreview(name=name, heading=heading, type=type_name, values=values))
    return TablePreview(
        holds=holds, row_count=len(table), column_count=table.num_columns, columns=columns
    )


def _type_name(type_: pa.DataType) -> str:
    if pa.types.is_nested(type_):
        return "list"
    return next((name for is_so, name in _TYPE_NAMES if is_so(type_)), "text")


def _texts(column: pa.ChunkedArray) -> list[str | None]:
    return [_text(value) if value.is_valid else None for value in column[:ROWS]]


def _text(value: pa.Scalar) -> str:
    if isinstance(value, pa.ListScalar):
        items = [_text(item) for item in value.values[:_LISTED_ITEMS]]
        more = [f"… {len(value):,} in all"] if len(value) > _LISTED_ITEMS else []
        return f"[{', '.join(items + more)}]"
    try:
        text = value.cast(pa.string()).as_py() or ""
    except pa.ArrowException:
        text = str(value)
    return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"
