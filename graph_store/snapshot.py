"""A graph at one moment."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.batch import FROM, ID, LABEL, LABELS, LABELS_TYPE, TO, is_text
from densigraph.graph_store.column import Column, Mask, Rows
from densigraph.graph_store.errors import NotFound
from densigraph.graph_store.members import EdgeSet, NodeSet
from densigraph.graph_store.values import MAX_OFFSET, type_name


@dataclass(frozen=True, eq=False)
class Snapshot:
    """An immutable graph. Its nodes and edges have dense rows, in order of insertion.

    Dense arrays are made on first use, and later snapshots share those that their changes
    leave alone. Callers must not write to them.
    """

    edge_set: EdgeSet = field(default_factory=EdgeSet)
    node_labels: Column = field(default_factory=Column)
    edge_labels: Column = field(default_factory=Column)
    node_columns: Mapping[str, Column] = field(default_factory=dict)
    edge_columns: Mapping[str, Column] = field(default_factory=dict)
    lineage: object = field(default_factory=object)
    """Shared by the snapshots of one graph, among which a key means one node."""

    @classmethod
    def empty(cls) -> "Snapshot":
        return cls()

    @property
    def node_set(self) -> NodeSet:
        return self.edge_set.nodes

    @property
    def node_count(self) -> int:
        return self.node_set.count

    @property
    def edge_count(self) -> int:
        return len(self.edge_set.keys)

    @cached_property
    def nbytes(self) -> int:
        """About how much memory it holds, with room for its id index and its edges' rows."""
        ids, sources = self.node_set.ids, self.edge_set.sources
        columns = [ids, sources, self.edge_set.targets, self.node_labels, self.edge_labels]
        columns += [*self.node_columns.values(), *self.edge_columns.values()]
        return sum(column.nbytes for column in columns) + ids.nbytes + 8 * len(sources)

    @property
    def node_ids(self) -> pa.Array:
        return self.node_set.dense_ids

    @property
    def id_order(self) -> Rows:
        """The rows of the nodes, sorted by the code points of their ids."""
        return self.node_set.order

    @property
    def edge_ends(self) -> tuple[Rows, Rows]:
        """The rows of each edge's source and target."""
        return self.edge_set.ends

    @cached_property
    def node_types(self) -> Mapping[str, pa.DataType]:
        """The properties that at least one node has."""
        exist = self.node_set.exist
        return {name: col.type for name, col in self.node_columns.items() if col.has_any(exist)}

    @cached_property
    def edge_types(self) -> Mapping[str, pa.DataType]:
        """The properties that at least one edge has."""
        exist = self.edge_set.exist
        return {name: col.type for name, col in self.edge_columns.items() if col.has_any(exist)}

    def node_property(self, name: str) -> pa.Array:
        """Each node's value, or null."""
        if name not in self.node_types:
            raise NotFound(f"No node has the property {name!r}.")
        return self.node_columns[name].dense(self.node_set.keys)

    def edge_property(self, name: str) -> pa.Array:
        """Each edge's value, or null."""
        if name not in self.edge_types:
            raise NotFound(f"No edge has the property {name!r}.")
        return self.edge_columns[name].dense(self.edge_set.keys)

    @cached_property
    def _node_labels(self) -> pa.Array:
        labels = self.node_labels.dense(self.node_set.keys).cast(LABELS_TYPE)
        if not labels.null_count:
            return labels
        counts = np.asarray(pc.list_value_length(labels).fill_null(0))
        return pa.ListArray.from_arrays(np.append(0, counts.cumsum()), labels.flatten())

    @cached_property
    def _edge_labels(self) -> pa.Array:
        return self.edge_labels.dense(self.edge_set.keys).cast(pa.string())

    @cached_property
    def nodes(self) -> pa.Table:
        """`_id`, `_labels` (an empty list for none), then the properties."""
        properties = {name: self.node_property(name) for name in self.node_types}
        return pa.table({ID: self.node_ids, LABELS: self._node_labels, **properties})

    @cached_property
    def edges(self) -> pa.Table:
        """`_from`, `_to`, `_label` (null for none), then the properties."""
        source, target = map(self._ids_at, self.edge_ends)
        properties = {name: self.edge_property(name) for name in self.edge_types}
        return pa.table({FROM: source, TO: target, LABEL: self._edge_labels, **properties})

    def _ids_at(self, rows: Rows) -> pa.ChunkedArray:
        """In one chunk, unless their text might overflow it."""
        step = MAX_OFFSET // (pc.max(pc.binary_length(self.node_ids)).as_py() or 1)
        parts = np.split(rows, range(step, len(rows), step))
        return pa.chunked_array([self.node_ids.take(part) for part in parts])

    def nodes_labelled(self, labels: Iterable[str]) -> Mask:
        """Which nodes have any of these labels."""
        wanted = _among(self._node_labels.flatten(), labels)
        mask = np.zeros(self.node_count, np.bool_)
        mask[np.asarray(pc.list_parent_indices(self._node_labels))[wanted]] = True
        return mask

    def edges_labelled(self, labels: Iterable[str]) -> Mask:
        """Which edges have one of these labels."""
        return _among(self._edge_labels, labels)

    def rows_of(self, ids: pa.Array | pa.ChunkedArray) -> Rows:
        """The row of each id, or -1."""
        ids = ids.cast(pa.string()).fill_null("")
        ids = ids.combine_chunks() if isinstance(ids, pa.ChunkedArray) else ids
        return self.node_set.rows(self.node_set.find(ids))

    def key_of(self, node_id: str) -> int:
        key = self.node_set.find(pa.array([node_id], pa.string()))[0] if is_text(node_id) else -1
        if key < 0:
            raise NotFound(f"There is no node with the id {node_id!r}.")
        return int(key)

    def node(self, node_id: str) -> dict[str, Any]:
        """One node as a flat row, with only the properties that it has."""
        key = self.key_of(node_id)
        row = {name: column.get(key).as_py() for name, column in self.node_columns.items()}
        properties = {name: value for name, value in row.items() if value is not None}
        return {ID: node_id, LABELS: self.node_labels.get(key).as_py() or [], **properties}

    def describe(self) -> dict[str, Any]:
        """Counts, labels with their counts, and properties with the names of their types."""
        return {
            "nodeCount": self.node_count,
            "edgeCount": self.edge_count,
            "nodeLabels": _counts(self._node_labels.flatten()),
            "edgeLabels": _counts(self._edge_labels.drop_null()),
            "nodeProperties": {name: type_name(kind) for name, kind in self.node_types.items()},
            "edgeProperties": {name: type_name(kind) for name, kind in self.edge_types.items()},
        }

    def fingerprint(
        self, node_properties: Iterable[str] = (), edge_properties: Iterable[str] = ()
    ) -> Hashable:
        """Equal for two snapshots only if nodes, edges, labels and these properties are."""
        edges = self.edge_set
        columns = (
            *(edges.nodes.ids, edges.sources, edges.targets, self.node_labels, self.edge_labels),
            *map(self.node_columns.get, node_properties),
            *map(self.edge_columns.get, edge_properties),
        )
        return tuple(column.version if column else None for column in columns)


def _among(values: pa.Array, labels: Iterable[str]) -> Mask:
    wanted = pa.array(filter(is_text, labels), pa.string())
    return np.asarray(pc.is_in(values, value_set=wanted))


def _counts(labels: pa.Array) -> dict[str, int]:
    names, counts = pc.value_counts(labels).flatten()
    return dict(sorted(zip(names.to_pylist(), counts.to_pylist(), strict=True)))
