"""The JSON that Neo4j's APOC exports and imports: an object for each node and relationship."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import names
from densigraph.graph_store.files.json_text import Json, line_pieces
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.rows import TableBuilder, skipped_columns
from densigraph.graph_store.files.source import utf8
from densigraph.graph_store.files.writers import json_lines


def read(data: bytes, options: ReadOptions) -> tuple[pa.Table, pa.Table]:
    nodes, edges = (TableBuilder(skipped_columns(options), flatten=True) for _ in range(2))
    for items in _pieces(utf8(data, options.encoding)):
        before = nodes.row_count + edges.row_count
        rows = [_row(item, number) for number, item in enumerate(items, before + 1)]
        nodes.add([row for row in rows if "_id" in row])
        edges.add([row for row in rows if "_id" not in row])
    return nodes.table(), edges.table()


def _pieces(text: bytes) -> Iterator[list[Any]]:
    """The items, whether on lines, in one array, or in the arrays `nodes` and `rels`."""
    document = Json.of(text)
    if document.starts_with(b"["):
        return document.pieces()
    if document.starts_with(b'{"nodes"') or document.starts_with(b'{"rels"'):
        return chain.from_iterable(part.pieces() for part in document.members().values())
    return line_pieces(text)


def _row(item: Any, number: int) -> dict[str, Any]:
    try:
        if item["type"] == "node":
            row = {"_id": item["id"]}
        else:
            row = {"_from": item["start"]["id"], "_to": item["end"]["id"]}
        row |= {f"_{key}": item[key] for key in ("labels", "label") if key in item}
        for name, value in (item.get("properties") or {}).items():
            row[f"property.{name}" if name in names.RESERVED else name] = value
    except (LookupError, TypeError, AttributeError):
        raise InvalidData(
            f"Item {number} is neither a node with an `id`, nor a relationship with a `start` "
            "and an `end`, as APOC writes them."
        ) from None
    return row


def write(nodes: pa.Table, edges: pa.Table) -> Iterator[bytes]:
    node_items = {"type": pa.repeat("node", len(nodes)), "id": nodes["_id"]}
    edge_items = {
        "type": pa.repeat("relationship", len(edges)),
        "id": pa.array(np.arange(len(edges))).cast(pa.string()),
        "start": edges.select(["_from"]).rename_columns(["id"]).to_struct_array(),
        "end": edges.select(["_to"]).rename_columns(["id"]).to_struct_array(),
    }
    yield from json_lines(lambda: [_items(node_items, nodes), _items(edge_items, edges)])


def _items(columns: dict[str, Any], table: pa.Table) -> pa.Table:
    labels = {name[1:]: table[name] for name in ("_labels", "_label") if name in table.schema.names}
    properties = table.select([name for name in table.column_names if name not in names.RESERVED])
    nested = {"properties": properties.to_struct_array()} if properties.num_columns else {}
    return pa.table(columns | labels | nested)
