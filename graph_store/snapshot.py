"""A graph at one moment."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from uuid import UUID, uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from densigraph.graph_store.batch import FROM, ID, LABEL, LABELS, LABELS_TYPE, TO, is_text
from densigraph.graph_store.column import Column, Keys, Mask, Rows
from densigraph.graph_store.errors import NotFound
from densigraph.graph_store.members import EdgeSet, NodeSet
from densigraph.graph_store.models import SavedModel
from densigraph.graph_store.origins import Origins
from densigraph.graph_store.selection import Selection
from densigraph.graph_store.values import type_name, widened

_NODE_TYPES = {ID: pa.string(), LABELS: LABELS_TYPE}
_EDGE_TYPES = {FROM: pa.string(), TO: pa.string(), LABEL: pa.string()}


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
    origins: Origins = field(default_factory=Origins)
    models: Mapping[str, SavedModel] = field(default_factory=dict)
    version: UUID = field(default_factory=uuid4, init=False)
    """No other snapshot has the same."""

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

    @property
    def nbytes(self) -> int:
        """About how much memory it holds, with room for its id index and its edges' rows."""
        copies = sum(column.extra_bytes for column in self._all_columns)
        indexes = sum(int(index.nbytes) for index in self.edge_set.indexes.copy().values())
        return self._stored_bytes + copies + indexes

    def write_bytes(self, count: int, names: Iterable[str]) -> int:
        """`merge_bytes` for `count` rows that may be new nodes or edges, with these properties."""
        return self.merge_bytes(dict.fromkeys([*self._built_in_columns, *names], count))

    def merge_bytes(self, counts: Mapping[str, int]) -> int:
        """About how much of its own data is copied when the named columns get so many values.

        A compaction, a widening or a change of type asks for its own copies when it makes them.
        """
        owners = (self._built_in_columns, self.node_columns, self.edge_columns, self.origins.marks)
        merged = [
            owner[name].merge_bytes(count)
            for owner in owners
            for name, count in counts.items()
            if name in owner
        ]
        return sum(merged) + max(merged, default=0)

    @property
    def _built_in_columns(self) -> dict[str, Column]:
        edges = self.edge_set
        return {
            ID: edges.nodes.ids,
            FROM: edges.sources,
            TO: edges.targets,
            LABELS: self.node_labels,
            LABEL: self.edge_labels,
        }

    @cached_property
    def _all_columns(self) -> list[Column]:
        owners = (self._built_in_columns, self.node_columns, self.edge_columns, self.origins.marks)
        return [column for owner in owners for column in owner.values()]

    @cached_property
    def _stored_bytes(self) -> int:
        indexes = self.node_set.ids.nbytes + 8 * len(self.edge_set.sources)
        models = sum(model.nbytes for model in self.models.values())
        return sum(column.nbytes for column in self._all_columns) + indexes + models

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

    @cached_property
    def written_properties(self) -> frozenset[str]:
        """The node properties that hold values which a procedure wrote."""
        origins, exist = self.origins, self.node_set.exist
        return frozenset(
            name
            for name in origins.marks
            if origins.holds_results(name, self.node_columns[name], exist)
        )

    @property
    def unrecorded(self) -> frozenset[str]:
        """The node properties from a file of format 1, which did not record who wrote them."""
        return self.origins.unrecorded

    def model(self, name: str) -> SavedModel:
        if name not in self.models:
            known = ", ".join(map(repr, sorted(self.models)[:20])) or "none"
            raise NotFound(f"There is no model named {name[:150]!r}. This graph has {known}.")
        return self.models[name]

    def node_property(self, name: str, rows: ArrayLike | None = None) -> pa.Array:
        """The value, or null, of each node or of those in `rows`."""
        return widened(self.stored_node_property(name, rows))

    def stored_node_property(self, name: str, rows: ArrayLike | None = None) -> pa.Array:
        """`node_property` as it is held: the elements of lists may be float32, int8 or uint8."""
        if name not in self.node_types:
            raise NotFound(f"No node has the property {name!r}.")
        return _values(self.node_columns[name], self.node_set.keys, rows)

    def present_node_values(self, name: str, rows: ArrayLike | None = None) -> pa.Array:
        """`stored_node_property` without its nulls. For all nodes, it costs only what it holds."""
        if rows is not None or name not in self.node_types:
            return self.stored_node_property(name, rows).drop_null()
        held = self.node_columns[name].flat()
        return held.only(self.node_set.exist(held.keys)).values

    def edge_property(self, name: str, rows: ArrayLike | None = None) -> pa.Array:
        """The value, or null, of each edge or of those in `rows`."""
        if name not in self.edge_types:
            raise NotFound(f"No edge has the property {name!r}.")
        return widened(_values(self.edge_columns[name], self.edge_set.keys, rows))

    def select_nodes(
        self, rows: ArrayLike | None = None, columns: Iterable[str] | None = None
    ) -> Selection:
        """Some rows and columns of `nodes`, by default all. Nothing is built yet."""
        nodes = self.node_set
        held = {ID: nodes.ids, LABELS: self.node_labels, **self.node_columns}
        types = _chosen({**_NODE_TYPES, **self.node_types}, columns, "node")
        return Selection(_at_rows(nodes.keys, rows), held, types, frozenset(_NODE_TYPES), nodes)

    def select_edges(
        self, rows: ArrayLike | None = None, columns: Iterable[str] | None = None
    ) -> Selection:
        """Some rows and columns of `edges`, by default all. Nothing is built yet."""
        held = {LABEL: self.edge_labels, **self.edge_columns}
        types = _chosen({**_EDGE_TYPES, **self.edge_types}, columns, "edge")
        all_ends = zip((FROM, TO), self.edge_ends, strict=True)
        ends = {name: _at_rows(nodes, rows) for name, nodes in all_ends if name in types}
        keys = _at_rows(self.edge_set.keys, rows)
        return Selection(keys, held, types, frozenset(_EDGE_TYPES), self.node_set, ends)

    @property
    def nodes(self) -> pa.Table:
        """`_id`, `_labels` (an empty list for none), then the properties, built anew each time."""
        return self.select_nodes().table()

    @property
    def edges(self) -> pa.Table:
        """`_from`, `_to`, `_label` (null for none), then the properties, built anew each time."""
        return self.select_edges().table()

    @property
    def _node_labels(self) -> pa.Array:
        return self.node_labels.dense(self.node_set.keys).cast(LABELS_TYPE)

    @property
    def _edge_labels(self) -> pa.Array:
        return self.edge_labels.dense(self.edge_set.keys).cast(pa.string())

    def nodes_labelled(self, labels: Iterable[str]) -> Mask:
        """Which nodes have any of these labels."""
        held = self._node_labels
        mask = np.zeros(self.node_count, np.bool_)
        mask[np.asarray(pc.list_parent_indices(held))[_among(held.flatten(), labels)]] = True
        return mask

    def edges_labelled(self, labels: Iterable[str]) -> Mask:
        """Which edges have one of these labels."""
        return _among(self._edge_labels, labels)

    def rows_of(self, ids: pa.Array | pa.ChunkedArray) -> Rows:
        """The row of each id, or -1."""
        ids = ids.cast(pa.string()).fill_null("")
        ids = ids.combine_chunks() if isinstance(ids, pa.ChunkedArray) else ids
        return self.node_set.rows(self.node_set.find(ids))

    def row_of(self, node_id: str) -> int:
        """The row of one id, or -1."""
        nodes = self.node_set
        key = nodes.find_one(node_id)
        return (
            key if key < 0 or nodes.count == nodes.next_key else int(nodes.keys.searchsorted(key))
        )

    def key_of(self, node_id: str) -> int:
        if (key := self.node_set.find_one(node_id)) < 0:
            raise NotFound(f"There is no node with the id {node_id!r}.")
        return key

    def node(self, node_id: str) -> dict[str, Any]:
        """One node as a flat row, with only the properties that it has."""
        key = self.key_of(node_id)
        row = {name: column.get(key).as_py() for name, column in self.node_columns.items()}
        properties = {name: value for name, value in row.items() if value is not None}
        return {ID: node_id, LABELS: self.node_labels.get(key).as_py() or [], **properties}

    def node_bytes(self, node_id: str) -> int:
        """About how much memory one node's values take, at most."""
        keys = np.array([self.key_of(node_id)])
        columns = (self.node_labels, *self.node_columns.values())
        return sum(column.bytes_at(keys) for column in columns)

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


def _at_rows(array: NDArray[Any], rows: ArrayLike | None) -> NDArray[Any]:
    return array if rows is None else array[np.asarray(rows, np.intp)]


def _values(column: Column, keys: Keys, rows: ArrayLike | None) -> pa.Array:
    return column.dense(keys) if rows is None else column.at(_at_rows(keys, rows))


def _chosen(
    types: dict[str, pa.DataType], names: Iterable[str] | None, owner: str
) -> dict[str, pa.DataType]:
    try:
        return types if names is None else {name: types[name] for name in names}
    except KeyError as error:
        raise NotFound(f"No {owner} has the property {error.args[0]!r}.") from None


def _among(values: pa.Array, labels: Iterable[str]) -> Mask:
    wanted = pa.array(filter(is_text, labels), pa.string())
    return np.asarray(pc.is_in(values, value_set=wanted))


def _counts(labels: pa.Array) -> dict[str, int]:
    names, counts = pc.value_counts(labels).flatten()
    return dict(sorted(zip(names.to_pylist(), counts.to_pylist(), strict=True)))
