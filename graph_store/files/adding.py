"""Adding a reader's tables to a graph, with what the reading options say of their ids.

A table carries its notes and those options in its schema's metadata, from reading to adding.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store import batch
from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files.cells import Column
from densigraph.graph_store.files.names import listed
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import EdgeCounts, Transaction

_FRESH_ID = r"^_\d{10,}-[0-9a-f]{8}$"
"""An id that the store made up."""


def notes_of(table: pa.Table) -> list[str]:
    """What a reader skipped or assumed to make this table, in words for the user."""
    return list(_carried(table, "notes") or [])


def with_notes(table: pa.Table, notes: Iterable[str]) -> pa.Table:
    return _carrying(table, "notes", list(notes))


def with_id_options(table: pa.Table, options: ReadOptions) -> pa.Table:
    """Nodes with `idPrefix` on their ids, or edges whose ends get it, and labels, when added."""
    if (
        options.id_prefix
        and batch.ID in table.column_names
        and batch.FROM not in table.column_names
    ):
        ids = prefixed(options.id_prefix, batch.ID, table[batch.ID])
        table = table.set_column(table.column_names.index(batch.ID), batch.ID, ids)
    labels = {batch.FROM: options.from_label, batch.TO: options.to_label}
    ends = {
        end: (label, options.id_prefix)
        for end, label in labels.items()
        if (label or options.id_prefix) and end in table.column_names
    }
    return _carrying(with_key(_carrying(table, "ends", ends), None), "joins", False)


def with_key(edges: pa.Table, key: str | None) -> pa.Table:
    """Edges that are added only if no edge has the same ends, label and value of `key`."""
    return _carrying(edges, "key", key)


def joining_unkeyed_nodes(edges: pa.Table) -> pa.Table:
    """Edges whose ends may be the values of a property, on nodes that were added with no ids."""
    return _carrying(edges, "joins", True)


def prefixed(prefix: str, name: str, ids: Column) -> pa.Array:
    return pc.binary_join_element_wise(prefix, batch.id_values(name, ids).cast(pa.string()), "")


def add_edges(transaction: Transaction, table: pa.Table) -> EdgeCounts:
    """Add the edges, as `with_id_options` and `with_key` had it."""
    before = transaction.snapshot
    if key := _carried(table, "key"):
        new = _new_edges(before, table, key)
        if repeated := len(table) - len(new):
            transaction.notes.append(f"Left out {repeated:,} edges whose {key!r} had come before.")
        table = new
    for end, (label, prefix) in (_carried(table, "ends") or {}).items():
        encoded = batch.id_values(end, table[end]).dictionary_encode()
        ids = encoded.dictionary.cast(pa.string())
        ids = (
            _labelled_ends(transaction, ids, label, prefix) if label else prefixed(prefix, end, ids)
        )
        table = table.set_column(table.column_names.index(end), end, ids.take(encoded.indices))
    if _carried(table, "joins") and not _carried(table, "ends") and len(table):
        table = _joined(transaction, table)
    created, _ = transaction.add_edges(table)
    return EdgeCounts(created, transaction.snapshot.node_count - before.node_count)


def _labelled_ends(
    transaction: Transaction, ids: pa.Array, label: str, prefix: str | None
) -> pa.Array:
    """The ids of nodes with the label, which are added if need be: `Account:17` for 17.

    An Account that is known as 17, after any `prefix`, keeps that id. So do all if it is empty.
    """
    graph = transaction.snapshot
    has_label = np.append(graph.nodes_labelled([label]), False)  # the last is for the row -1
    own = prefixed(prefix or "", label, ids)
    if prefix != "":
        own = pc.if_else(has_label[graph.rows_of(own)], own, prefixed(f"{label}:", label, ids))
    new = own.filter(~has_label[graph.rows_of(own)])
    transaction.add_nodes(pa.table({batch.ID: new, batch.LABELS: pa.repeat(label, len(new))}))
    return own


def _joined(transaction: Transaction, edges: pa.Table) -> pa.Table:
    """The edges with the ids of the nodes for ends, if a property of those holds the ends."""
    graph = transaction.snapshot
    if not graph.node_count or not {batch.FROM, batch.TO} <= set(edges.column_names):
        return edges
    unkeyed = np.flatnonzero(pc.match_substring_regex(graph.node_ids, _FRESH_ID))
    if not len(unkeyed):
        return edges
    ends = {
        end: batch.id_values(end, edges[end]).cast(pa.string()) for end in (batch.FROM, batch.TO)
    }
    distinct = pa.chunked_array(ends.values()).unique()
    distinct = distinct.filter(graph.rows_of(distinct) < 0)
    holders = {}
    for name, type_ in graph.node_types.items():
        if type_ in (pa.string(), pa.int64()) and name not in graph.written_properties:
            values = graph.node_property(name, unkeyed).cast(pa.string())
            found = pc.sum(pc.is_in(distinct, values), min_count=0).as_py()
            is_key = pc.count_distinct(values).as_py() == len(values) - values.null_count
            if found and is_key and found >= 0.9 * len(distinct):
                holders[name] = values
    if not holders:
        return edges
    if len(holders) > 1:
        raise InvalidData(
            f"The nodes were added with no ids, and any of {listed(list(holders))} could hold the "
            "ends of these edges. Add the nodes anew, with the `idColumn` option."
        )
    [(name, values)] = holders.items()
    transaction.notes.append(f"Joined the edges to the nodes on {name!r}, which holds their ends.")
    for end, ids in ends.items():
        own = graph.node_ids.take(unkeyed).take(pc.index_in(ids, values, skip_nulls=True))
        own = pc.if_else(graph.rows_of(ids) >= 0, ids, pc.coalesce(own, ids))
        edges = edges.set_column(edges.column_names.index(end), end, own)
    return edges


def _new_edges(graph: Snapshot, edges: pa.Table, key: str) -> pa.Table:
    """The edges that neither the graph nor an earlier row has, going by ends, label and `key`."""
    identity = [batch.FROM, batch.TO, batch.LABEL, key]
    known = edges.select(identity)[:0]
    if graph.edge_types.get(key) == pa.string():
        rows = np.flatnonzero(pc.is_in(graph.edge_property(key), edges[key].unique()))
        known = graph.select_edges(rows, identity).table()
    both = pa.concat_tables([known, edges.select(identity)])
    numbered = both.append_column("", pa.array(np.arange(len(both))))
    firsts = np.sort(numbered.group_by(identity).aggregate([("", "min")]).columns[-1])
    return edges.take(firsts[firsts >= len(known)] - len(known))


def _carried(table: pa.Table, key: str) -> Any:
    return orjson.loads((table.schema.metadata or {}).get(f"densigraph.{key}".encode(), b"null"))


def _carrying(table: pa.Table, key: str, value: object) -> pa.Table:
    """The table with this value, and none that its file may have brought under the same key."""
    metadata = dict(table.schema.metadata or {})
    if not metadata.pop(f"densigraph.{key}".encode(), None) and not value:
        return table
    return table.replace_schema_metadata(metadata | {f"densigraph.{key}": orjson.dumps(value)})
