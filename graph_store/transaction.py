"""Changes to a graph. Each one makes a new snapshot, or fails and changes nothing."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from densigraph.graph_store import batch
from densigraph.graph_store.batch import FROM, ID, LABEL, LABELS, LABELS_TYPE, TO
from densigraph.graph_store.column import Column, Keys, Layer, take, valid
from densigraph.graph_store.compaction import HasRoom, compacted
from densigraph.graph_store.errors import InvalidData, NotFound, TooLarge, WouldReplace
from densigraph.graph_store.ids import Numbered, fresh_ids
from densigraph.graph_store.members import EdgeSet, NodeSet
from densigraph.graph_store.merging import Replace, check_merge
from densigraph.graph_store.models import MAX_MODELS, SavedModel, as_stored, check_model_name
from densigraph.graph_store.origins import Origins
from densigraph.graph_store.properties import Reserve, put, written
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.values import from_python, storable, widened

MAX_NODES = 2**31 - 1

Values = Mapping[str, pa.Array | pa.ChunkedArray]


class NodeCounts(NamedTuple):
    created: int
    merged: int


class EdgeCounts(NamedTuple):
    created: int
    nodes_created: int


class Transaction:
    """A series of changes. `snapshot` shows them all, and rows are rows of it."""

    def __init__(self, snapshot: Snapshot, reserve: Reserve = lambda size: None) -> None:
        """`reserve` is asked before a property is copied into another type."""
        self.snapshot, self._reserve = snapshot, reserve
        self._has_deleted = False
        self.notes: list[str] = []
        """What the user should know of the changes so far."""

    def add_nodes(self, table: pa.Table, replace: Replace = "same label") -> NodeCounts:
        """Add each row as a node, or merge it into the node that has its `_id`.

        Rows apply in order. A merge adds labels and overwrites properties, and a null cell
        changes nothing. A row with no id gets a fresh one. `replace` says which rows may
        change a value that a node has.
        """
        if not (size := table.num_rows):
            return NodeCounts(0, 0)
        before, columns = self.snapshot, batch.columns_of(table)
        ids = batch.id_values(ID, columns.pop(ID, pa.nulls(size)))
        labels = batch.label_lists(columns.pop(LABELS)) if LABELS in columns else None
        nodes, keys = _with_rows(before.node_set, ids)
        graph, values = _with_nodes(before, nodes), _node_values(keys, columns)
        notes = []
        if (created := nodes.count - before.node_count) < size:
            notes = check_merge(graph, keys, labels, values, replace)
        if labels is not None:
            graph = _with_labels(graph, keys, labels)
        self.snapshot = _edited(graph, keys, values, self._reserve, nulls_remove=False)
        self.notes += notes
        return NodeCounts(created, size - created)

    def add_edges(self, table: pa.Table) -> EdgeCounts:
        """Add each row as a new edge, and each end that is missing as a new node."""
        if not (size := table.num_rows):
            return EdgeCounts(0, 0)
        before, columns = self.snapshot, batch.columns_of(table)
        nodes, ends = _with_ids(before.node_set, batch.edge_ends(columns))
        self.snapshot = _with_edges(
            _with_nodes(before, nodes), ends[:size], ends[size:], columns, self._reserve
        )
        return EdgeCounts(size, nodes.count - before.node_count)

    def add_edges_between(self, sources: ArrayLike, targets: ArrayLike, table: pa.Table) -> None:
        """Add an edge between each pair of nodes' rows. `table` has its `_label` and properties."""
        graph = self.snapshot
        source_keys, target_keys = (_keys(graph.node_set, rows) for rows in (sources, targets))
        if len(source_keys):
            self.snapshot = _with_edges(
                graph, source_keys, target_keys, batch.columns_of(table), self._reserve
            )

    def set_node_properties(self, rows: ArrayLike, values: Values) -> None:
        """Give each row its values. A null removes the property from that node."""
        keys = _keys(self.snapshot.node_set, rows)
        self.snapshot = _edited(
            self.snapshot, keys, _node_values(keys, values), self._reserve, nulls_remove=True
        )

    def set_edge_properties(self, rows: ArrayLike, values: Values) -> None:
        """Give each row its values. A null removes the property from that edge."""
        keys = _keys(self.snapshot.edge_set, rows)
        self.snapshot = _with_edge_values(
            self.snapshot, keys, values, self._reserve, nulls_remove=True
        )

    def set_node_labels(self, rows: ArrayLike, labels: pa.Array) -> None:
        """Replace each row's labels."""
        self.snapshot = _relabelled(self.snapshot, _keys(self.snapshot.node_set, rows), labels)

    def delete_nodes(self, rows: ArrayLike) -> None:
        """Delete nodes, with their edges."""
        self._delete_nodes(_distinct(_keys(self.snapshot.node_set, rows)))

    def delete_edges(self, rows: ArrayLike) -> None:
        edges = self.snapshot.edge_set
        if len(keys := _distinct(_keys(edges, rows))):
            sources = edges.sources.put(Layer(keys, pa.nulls(len(keys), pa.int64())))
            self.snapshot = replace(self.snapshot, edge_set=replace(edges, sources=sources))
            self._has_deleted = True

    def patch_node(self, node_id: str, changes: Mapping[str, Any]) -> None:
        """Set one node's properties. None removes one, and `_labels` replaces the labels."""
        graph, changes = self.snapshot, dict(changes)
        keys = np.array([graph.key_of(node_id)])
        if str(changes.pop(ID, node_id)) != node_id:
            raise InvalidData(f"A node's {ID} cannot change. Add a new node and delete this one.")
        values = {name: from_python(name, value) for name, value in changes.items()}
        if LABELS in values:
            graph = _relabelled(graph, keys, values.pop(LABELS))
        self.snapshot = _edited(
            graph, keys, _node_values(keys, values), self._reserve, nulls_remove=True
        )

    def delete_node(self, node_id: str) -> None:
        """Delete one node, with its edges."""
        self._delete_nodes(np.array([self.snapshot.key_of(node_id)]))

    def write_back(
        self,
        computed_on: Snapshot,
        rows: ArrayLike,
        values: Values,
        cleared: ArrayLike = (),
        *,
        overwrite: bool = False,
    ) -> int:
        """Store results for distinct `rows` of an older snapshot, and count the nodes written.

        The properties are removed from its `cleared` rows, unless `rows` has them too. A node
        deleted since gets nothing, even if its id came back. Unless `overwrite`, a write that
        would replace a value which a user gave is refused.
        """
        graph, then = self.snapshot, self._earlier_nodes(computed_on)
        rows, cleared = np.asarray(rows, np.intp), np.asarray(cleared, np.intp)
        source = np.full(then.count, -2, np.int32)  # Each node's result; -1 clears, -2 leaves.
        source[cleared] = -1
        source[rows] = np.arange(len(rows), dtype=np.int32)
        if then is not graph.node_set:
            source[~graph.node_set.exist(then.keys)] = -2
        keys, touched = then.keys, source > -2
        if not touched.all():
            keys, source = keys[touched], source[touched]
        results = _node_values(keys, {name: take(array, source) for name, array in values.items()})
        if not overwrite:
            for name, array in results.items():
                _check_results(graph, name, keys, array.type)
        columns = written(
            graph.node_columns,
            graph.node_set.exist,
            keys,
            results,
            self._reserve,
            nulls_remove=True,
        )
        origins = _origins_of_live(graph, results).after_results(keys, results).only(columns)
        self.snapshot = replace(graph, node_columns=columns, origins=origins)
        return int(np.count_nonzero(source >= 0))

    def values_outside(self, computed_on: Snapshot, rows: ArrayLike, name: str) -> pa.Array:
        """A property's values on the nodes that are not among `rows` of an older snapshot."""
        then, graph = self._earlier_nodes(computed_on), self.snapshot
        inside = np.zeros(graph.node_set.next_key, np.bool_)
        inside[_keys(then, rows)] = True
        held = graph.node_columns.get(name, Column()).flat()
        return widened(held.only(~inside[held.keys] & graph.node_set.exist(held.keys)).values)

    def put_model(self, name: str, model: SavedModel) -> None:
        """Keep a model under a name, in place of any that has it."""
        check_model_name(name)
        models = {**self.snapshot.models, name: as_stored(model)}
        if len(models) > MAX_MODELS:
            raise TooLarge(f"A graph holds at most {MAX_MODELS:,} models. Drop one first.")
        self.snapshot = replace(self.snapshot, models=models)

    def drop_model(self, name: str) -> None:
        """Remove a model. The labels that were written with it stay."""
        dropped = self.snapshot.model(name)
        models = {key: model for key, model in self.snapshot.models.items() if model is not dropped}
        self.snapshot = replace(self.snapshot, models=models)

    def compact(self, has_room: HasRoom = lambda size: True) -> None:
        """Free the values of what has been deleted, where that is due and `has_room` agrees."""
        if self._has_deleted:
            self.snapshot, self._has_deleted = compacted(self.snapshot, has_room), False

    def _earlier_nodes(self, earlier: Snapshot) -> NodeSet:
        """The nodes of an earlier snapshot, which must be of this graph."""
        if earlier.lineage is not self.snapshot.lineage:
            raise NotFound("The graph was dropped during the run, so nothing was stored.")
        return earlier.node_set

    def _delete_nodes(self, keys: Keys) -> None:
        if len(keys):
            nodes = self.snapshot.node_set
            ids = nodes.ids.put(Layer(keys, pa.nulls(len(keys), pa.string())))
            nodes = NodeSet(ids, nodes.count - len(keys), nodes.next_key)
            self.snapshot = _with_nodes(self.snapshot, nodes)
            self._has_deleted = True


def _keys(members: NodeSet | EdgeSet, rows: ArrayLike) -> Keys:
    return members.keys[np.asarray(rows, np.intp)]


def _distinct(keys: Keys) -> Keys:
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) > 0]


def _with_nodes(graph: Snapshot, nodes: NodeSet) -> Snapshot:
    if nodes is graph.node_set:
        return graph
    return replace(graph, edge_set=replace(graph.edge_set, nodes=nodes))


def _with_rows(nodes: NodeSet, ids: pa.Array) -> tuple[NodeSet, Keys]:
    """The nodes with one for each new or missing id, and each row's key."""
    if ids.null_count:
        serials = np.arange(nodes.next_key, nodes.next_key + ids.null_count)
        if len(serials) == len(ids):
            return _appended(nodes, fresh_ids(serials)), serials
        ids = pc.replace_with_mask(ids.cast(pa.string()), ids.is_null(), fresh_ids(serials))
    return _with_ids(nodes, ids)


def _with_ids(nodes: NodeSet, ids: pa.Array) -> tuple[NodeSet, Keys]:
    """The nodes with one for each new id, and each id's key."""
    numbered = Numbered.of(ids)
    keys = nodes.find(numbered.distinct)
    new = keys < 0
    if count := int(np.count_nonzero(new)):
        keys[new] = np.arange(nodes.next_key, nodes.next_key + count)
        nodes = _appended(nodes, numbered.distinct.filter(new))
    return nodes, numbered.expand(keys)


def _appended(nodes: NodeSet, ids: pa.Array) -> NodeSet:
    if nodes.count + len(ids) > MAX_NODES:
        raise TooLarge(f"A graph holds at most {MAX_NODES:,} nodes.")
    batch.check_new_ids(ids)
    layer = Layer(np.arange(nodes.next_key, nodes.next_key + len(ids)), ids)
    return NodeSet(put(ID, nodes.ids, layer), nodes.count + len(ids), nodes.next_key + len(ids))


def _with_labels(graph: Snapshot, keys: Keys, labels: pa.Array) -> Snapshot:
    """The graph after adding each row's labels to its node's."""
    column = graph.node_labels
    keys, labels = keys[valid(labels)], labels.drop_null()
    distinct = _distinct(keys)
    old = column.at(distinct).cast(LABELS_TYPE)
    if len(distinct) == len(keys) and old.equals(Layer.of(keys, labels).values):
        return graph
    if len(distinct) == len(keys) and old.null_count == len(old):
        return replace(graph, node_labels=put(LABELS, column, Layer.of(keys, labels)))
    both = pa.concat_arrays([old, labels])
    owners = np.append(np.arange(len(old)), distinct.searchsorted(keys))
    rows = owners[np.asarray(pc.list_parent_indices(both))]
    merged = batch.grouped_labels(rows, both.flatten(), len(distinct))
    return replace(graph, node_labels=put(LABELS, column, Layer(distinct, merged)))


def _relabelled(graph: Snapshot, keys: Keys, labels: pa.Array) -> Snapshot:
    layer = Layer.of(keys, batch.label_lists(labels))
    return replace(graph, node_labels=put(LABELS, graph.node_labels, layer))


def _with_edges(
    graph: Snapshot,
    sources: Keys,
    targets: Keys,
    columns: dict[str, pa.ChunkedArray],
    reserve: Reserve,
) -> Snapshot:
    """The graph with an edge between each pair of nodes' keys."""
    old = graph.edge_set
    keys = np.arange(old.next_key, old.next_key + len(sources))
    edges = EdgeSet(
        old.nodes,
        old.sources.put(Layer(keys, pa.array(sources))),
        old.targets.put(Layer(keys, pa.array(targets))),
        old.next_key + len(keys),
    )
    graph = replace(graph, edge_set=edges)
    if LABEL in columns:
        labels = Layer(keys, batch.single_labels(LABEL, columns.pop(LABEL))).without_nulls()
        graph = replace(graph, edge_labels=put(LABEL, graph.edge_labels, labels))
    return _with_edge_values(graph, keys, columns, reserve, nulls_remove=False)


def _storable(keys: Keys, values: Values) -> dict[str, pa.Array]:
    if any(len(array) != len(keys) for array in values.values()):
        raise ValueError("Each property needs one value for each row.")
    return {name: storable(name, array) for name, array in values.items()}


def _node_values(keys: Keys, values: Values) -> dict[str, pa.Array]:
    batch.check_names(values, (ID, LABELS, FROM, TO, LABEL), "node")
    return _storable(keys, values)


def _edited(
    graph: Snapshot, keys: Keys, values: Values, reserve: Reserve, *, nulls_remove: bool
) -> Snapshot:
    """The graph after a user has given these nodes these storable values."""
    old, origins = graph.node_columns, _origins_of_live(graph, values)
    new = written(old, graph.node_set.exist, keys, values, reserve, nulls_remove=nulls_remove)
    for name in values:
        if origins.is_tracked(name) and name in new:
            origins = origins.after_edit(name, keys, old[name], new[name])
    return replace(graph, node_columns=new, origins=origins.only(new))


def _origins_of_live(graph: Snapshot, names: Iterable[str]) -> Origins:
    """The graph's record, less those of these properties whose values have all gone."""
    columns, origins = graph.node_columns, graph.origins
    tracked = filter(origins.is_tracked, names)
    gone = {name for name in tracked if not columns[name].has_any(graph.node_set.exist)}
    return origins.only(columns.keys() - gone) if gone else origins


def _check_results(graph: Snapshot, name: str, keys: Keys, kind: pa.DataType) -> None:
    """Refuse results for a property that users loaded, or for values that they have edited."""
    check_not_loaded(graph, name)
    if name not in graph.node_columns:
        return
    column = graph.node_columns[name]
    if len(protected := keys[graph.origins.protected(name, column, keys, kind)]):
        node = graph.node_set.ids.get(protected[0]).as_py()
        raise WouldReplace(
            f"The write would replace {len(protected):,} values of {name!r} that no procedure is "
            f"known to have written, such as {column.get(protected[0]).as_py()!r:.40} on node "
            f"{node[:100]!r}."
        )


def check_not_loaded(graph: Snapshot, name: str) -> None:
    """Refuse a node property as a place for results if all its values are users' own."""
    column = graph.node_columns.get(name, Column())
    if not graph.origins.is_tracked(name) and column.has_any(graph.node_set.exist):
        raise WouldReplace(f"The property {name!r} holds data that was loaded, not results.")


def _with_edge_values(
    graph: Snapshot, keys: Keys, values: Values, reserve: Reserve, *, nulls_remove: bool
) -> Snapshot:
    batch.check_names(values, (LABELS, FROM, TO, LABEL), "edge")
    changes, exist = _storable(keys, values), graph.edge_set.exist
    columns = written(graph.edge_columns, exist, keys, changes, reserve, nulls_remove=nulls_remove)
    return replace(graph, edge_columns=columns)
