"""Whole graphs, to and from the files of other tools."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import apoc, gexf, gml, graphml, names, node_link, shape
from densigraph.graph_store.files.adding import with_id_options
from densigraph.graph_store.files.collector import without_collecting
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import offering_to_skip
from densigraph.graph_store.files.source import Source, content
from densigraph.graph_store.files.tables import DEFAULTS, read_sheet
from densigraph.graph_store.files.writers import write_delimited

GraphFormat = Literal["graphml", "gml", "gexf", "node-link", "apoc-json", "edge-list"]

GRAPH_MEDIA_TYPES: dict[GraphFormat, str] = {
    "graphml": "application/graphml+xml",
    "gml": "text/plain",
    "gexf": "application/gexf+xml",
    "node-link": "application/json",
    "apoc-json": "application/x-ndjson",
    "edge-list": "text/plain",
}

_READERS = {
    "graphml": graphml.read,
    "gml": gml.read,
    "gexf": gexf.read,
    "node-link": node_link.read,
    "apoc-json": apoc.read,
}
_WRITERS = {
    "graphml": graphml.write,
    "gml": gml.write,
    "gexf": gexf.write,
    "node-link": node_link.write,
    "apoc-json": apoc.write,
}
_NO_NODES = pa.schema({"_id": pa.string()}).empty_table()
_NO_EDGES = pa.schema({"_from": pa.string(), "_to": pa.string()}).empty_table()


def read_graph(
    source: Source, format: GraphFormat, options: ReadOptions = DEFAULTS
) -> tuple[pa.Table, pa.Table]:
    """Nodes and edges in the flat row shape. Loops and repeated edges are kept.

    `idColumn` names a property to know the nodes by, in place of the file's ids. `label` goes to
    the nodes, or to the edges of an edge list.
    """
    if format == "edge-list":
        sheet = read_sheet(source, "csv", options, edges=True)
        edges = shape.as_edges(sheet, options, by_position=True)
        return _NO_NODES, edges if len(edges) else _NO_EDGES
    with offering_to_skip(), without_collecting():
        nodes, edges = _READERS[format](content(source), options)
    nodes, edges = nodes if len(nodes) else _NO_NODES, edges if len(edges) else _NO_EDGES
    _check_names(nodes)
    _check_names(edges)
    _check_declared_once(nodes["_id"])
    if options.id_column and (options.id_column != "id" or "id" in nodes.column_names):
        name = names.require("idColumn", options.id_column, nodes.column_names)
        nodes, edges = shape.rekeyed(nodes, edges, name)
    nodes = shape.labelled(nodes, "_labels", options.label)
    return with_id_options(nodes, options), with_id_options(edges, options)


def _check_names(table: pa.Table) -> None:
    for name, count in Counter(table.column_names).most_common(1):
        if count > 1:
            raise InvalidData(f"Two properties would both be {name!r}. Rename or remove one.")


def _check_declared_once(ids: pa.ChunkedArray) -> None:
    """Two nodes with one id would merge, and one's values would be lost."""
    counts = ids.value_counts()
    for id_ in counts.field("values").filter(pc.greater(counts.field("counts"), 1))[:1]:
        raise InvalidData(f"Two nodes of the file have the id {id_.as_py()!r}. Give each its own.")


def graph_pieces(nodes: pa.Table, edges: pa.Table, format: GraphFormat) -> Iterator[bytes]:
    """The file for these nodes and edges, in pieces. An edge list has only the edges."""
    nodes, edges = without_empty_columns(nodes), without_empty_columns(edges)
    if format == "edge-list":
        yield b"# "
        yield from write_delimited(edges, "\t")
    else:
        yield from _WRITERS[format](nodes, edges)


def without_empty_columns(table: pa.Table) -> pa.Table:
    """Leave out what no row has, such as labels."""

    def is_empty(name: str) -> bool:
        if name == "_labels":
            return not pc.max(pc.list_value_length(table[name])).as_py()
        return name not in names.ID_COLUMNS and table[name].null_count == len(table)

    return table.drop_columns([name for name in table.column_names if is_empty(name)])
