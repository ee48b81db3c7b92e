"""The user's own table, with the results beside each row."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.cli import files
from densigraph.graph_store.files import cells, detection, formatting
from densigraph.graph_store.files.events import Entity
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.sheet import Sheet
from densigraph.graph_store.files.tables import TableFormat
from densigraph.graph_store.files.writers import write_delimited
from densigraph.graph_store.snapshot import Snapshot


def entity_rows(graph: Snapshot, entity: Entity, options: ReadOptions) -> tuple[pa.Table, pa.Array]:
    """A row for each node of the entity, with its id as the events had it; and the nodes' ids."""
    ids = graph.node_ids.filter(graph.nodes_labelled([entity.label]))
    own_ids = pc.utf8_slice_codeunits(ids, len(entity.prefix(options)))
    return pa.table({entity.column: own_ids}), ids


def pieces_like(
    sheet: Sheet, options: ReadOptions, table: pa.Table, path: Path, format: TableFormat
) -> Iterator[bytes]:
    """`table`, which starts with the text of `sheet`: as it was written, or else with types."""
    assert sheet.delimiter
    own = {name: table[name] for name in sheet.table.column_names}
    added = table.drop_columns(list(own))
    if format != "csv":
        typed = sheet.typed(own)
        return files.table_pieces(pa.table(typed | _columns(added)), path, format)
    if sheet.decimal_mark(own) == ",":
        own |= {name: _with_commas(column) for name, column in _columns(added).items()}
        table = pa.table(own)
    delimiter = "," if sheet.delimiter == " " else sheet.delimiter
    is_tabbed = detection.suffix_of(path) in ("tsv", "tab")
    return write_delimited(table, "\t" if is_tabbed else delimiter, declare=False)


def _columns(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.column_names, table.columns, strict=True))


def _with_commas(column: pa.ChunkedArray) -> cells.Column:
    if not pa.types.is_floating(column.type):
        return column
    return pc.replace_substring(formatting.as_text(column.combine_chunks()), ".", ",")
