"""The groups of `partitionBy`: which nodes and edges each has, and an `Excerpt` of any of them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.arrays import Longs, Rows
from densigraph.algorithms.graphs.grouping import (
    Members,
    edge_groups,
    ends_in_batch,
    sorted_by_owner,
    touched_components,
)
from densigraph.algorithms.hierarchy.numbering import look_up
from densigraph.algorithms.workers import Workers
from densigraph.app.schema.errors import Refusal
from densigraph.app.spaces.config import DistanceConfig, NodesConfig, listed
from densigraph.app.spaces.excerpt import Excerpt, Values
from densigraph.app.spaces.memory import shape_of
from densigraph.app.spaces.names import labelled, node_values
from densigraph.app.spaces.once import once
from densigraph.app.spaces.subgraph import Subgraph, chosen_rows, subgraph_of, via_components
from densigraph.graph_store.batch import LABEL
from densigraph.graph_store.snapshot import Snapshot

_NO_ROWS = np.empty(0, np.int32)


class _Lists(NamedTuple):
    """Lists of numbers, end to end."""

    starts: Longs
    items: Rows

    @classmethod
    def of(cls, owner: Rows, count: int, items: Rows) -> "_Lists":
        """The `items` of each of `count` owners, in their own order."""
        starts, order = sorted_by_owner(owner, count)
        return cls(starts, look_up(items, order))

    @property
    def lengths(self) -> Longs:
        return np.diff(self.starts)

    def between(self, first: int, stop: int) -> tuple[Rows, Rows]:
        """The items of a run of lists, and the list of each, counting from `first`."""
        starts = self.starts[first : stop + 1]
        owner = np.arange(stop - first, dtype=np.int32).repeat(np.diff(starts))
        return self.items[starts[0] : starts[-1]], owner

    def gathered(self, lists: Rows, owner: Rows) -> tuple[Rows, Rows]:
        """The items of any `lists`, each with the `owner` of its list."""
        starts = self.starts.take(lists)
        lengths = self.starts[1:].take(lists) - starts
        shifts = starts - (lengths.cumsum() - lengths)
        return self.items[np.arange(lengths.sum()) + shifts.repeat(lengths)], owner.repeat(lengths)


class _Edges(NamedTuple):
    """A subgraph's edges by group. Via nodes that edges join to each other are a *component*."""

    graph: Subgraph
    rows: Rows | None
    """The snapshot's row for each of the subgraph's edges; None where it has them all."""
    rank: Rows
    """The place of each node to cluster among the members of all groups."""
    own: _Lists
    """For each group, the edges at its nodes that lead to no other group's."""
    touched: _Lists
    """For each group, the components that those lead to."""
    via_nodes: _Lists
    """For each component."""
    via_edges: _Lists


class Groups(NamedTuple):
    """A run's nodes by their values of `partitionBy`, ascending, with no value last."""

    names: pa.Array
    """Each group's value as text, or a list of those for several properties."""
    members: _Lists
    """For each group, the snapshot's rows in id order."""
    edges: _Edges | None
    """None where the run reads no edges."""
    values: Values
    dimensions: int
    """At least those of the points; 0 under a graph distance."""

    @property
    def sizes(self) -> Longs:
        return self.members.lengths

    def costs(self) -> Longs:
        """How many nodes and edges each group's excerpt has."""
        if not (edges := self.edges):
            return self.sizes
        components, owner = edges.touched.between(0, len(self.names))
        whole = (edges.via_nodes.lengths + edges.via_edges.lengths).take(components)
        crossed = np.bincount(owner, whole, len(self.names)).astype(np.int64)
        return self.sizes + edges.own.lengths + crossed

    def excerpt(self, first: int, stop: int) -> Excerpt:
        """One group, or a batch of those from `first` to before `stop`."""
        rows, group = self.members.between(first, stop)
        batch = group if stop > first + 1 else None
        if not self.edges:
            return Excerpt.of(self.values, rows, len(rows), batch, _NO_ROWS, (_NO_ROWS, _NO_ROWS))
        graph, edge_rows, rank, own, touched, via_nodes, via_edges = self.edges
        components = touched.between(first, stop)
        via, via_group = via_nodes.gathered(*components)
        copies = np.sort(_keys(via_group, via))
        parts = zip(own.between(first, stop), via_edges.gathered(*components), strict=True)
        edges, edge_group = (np.concatenate(part) for part in parts)
        members = Members(rank, int(self.members.starts[first]), len(rows))
        ends = ends_in_batch(graph.source, graph.target, edges, edge_group, members, copies)
        every = np.concatenate([rows, graph.rows.take(copies.astype(np.int32))])
        edges = edges if edge_rows is None else edge_rows.take(edges)
        return Excerpt.of(self.values, every, len(rows), batch, edges, ends)


def groups_of(config: NodesConfig, snapshot: Snapshot) -> Groups:
    """The groups among the nodes that the config's labels and filters let through."""
    return once((snapshot, "groups", config.model_dump_json()), lambda: _split(config, snapshot))


def _split(config: NodesConfig, snapshot: Snapshot) -> Groups:
    named = set(_texts_in(config.model_dump(exclude={"partition_by", "db", "yield_"})))
    edge_names = [name for name in snapshot.edge_types if name in named]
    graph, node_labels = None, None
    if isinstance(config, DistanceConfig) and (edge_names or not config.coordinates):
        graph = subgraph_of(config.model_copy(update={"max_degree": None}), snapshot, Workers())
        if isinstance(config.max_degree, dict):
            labelled(snapshot, tuple(config.max_degree), "maxDegree")  # which checks their names
            node_labels = snapshot.node_labels.dense(snapshot.node_set.keys)
    rows = graph.rows[: graph.size] if graph else chosen_rows(config, snapshot)
    group, names = _numbered(listed(config.partition_by), snapshot, rows)
    starts, order = sorted_by_owner(group, len(names))
    values = Values(
        snapshot.node_ids,
        node_labels,
        snapshot.select_edges(None, [LABEL]).column(LABEL) if edge_names else None,
        {name: node_values(snapshot, name, name) for name in snapshot.node_types if name in named},
        {name: snapshot.edge_property(name) for name in edge_names},
        snapshot.node_types,
        snapshot.edge_types,
    )
    members = _Lists(starts, look_up(rows, order))
    edges = _edges_by_group(graph, group, order, len(names)) if graph else None
    return Groups(names, members, edges, values, shape_of(config, snapshot).dimensions)


def _texts_in(value: Any) -> Iterator[str]:
    """Every text in a config. Those that name properties are all that a run can read."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(part)


def _numbered(properties: tuple[str, ...], snapshot: Snapshot, rows: Rows) -> tuple[Rows, pa.Array]:
    """The group of each of the `rows`, and each group's name."""
    columns = [_group_values(snapshot, name) for name in properties]
    group = _ranks(columns[0].take(rows))
    for values in columns[1:]:
        group = _ranks(pa.array(_keys(group, _ranks(values.take(rows)))))
    member = np.empty(group.max(initial=-1) + 1, np.int32)
    member[group] = rows
    return group, group_names([values.take(member) for values in columns])


def group_names(columns: Sequence[pa.Array]) -> pa.Array:
    """Each row's value as text, or a list of its values if there are several columns."""
    texts, count = [values.cast(pa.string()) for values in columns], len(columns[0])
    if len(texts) == 1:
        return texts[0]
    by_row = np.arange(len(texts) * count).reshape(len(texts), count).T.ravel()
    offsets = np.arange(count + 1, dtype=np.int32) * len(texts)
    return pa.ListArray.from_arrays(offsets, pa.concat_arrays(texts).take(by_row))


def _group_values(snapshot: Snapshot, name: str) -> pa.Array:
    values = node_values(snapshot, name, "partitionBy")
    if pa.types.is_list(values.type):
        message = f"partitionBy: {name!r} holds lists. Name a property with one value for a node."
        raise Refusal(message, field="partitionBy")
    if pa.types.is_floating(values.type):  # adding 0 makes -0.0 the same as 0.0
        return pc.if_else(pc.is_nan(values), None, pc.add(values, 0.0))
    return values


def _ranks(values: pa.Array) -> Rows:
    """Each value's place among the distinct ones, where null comes last."""
    encoded = values.dictionary_encode(null_encoding="encode")
    rank = np.empty(len(encoded.dictionary), np.int32)
    rank[np.asarray(pc.array_sort_indices(encoded.dictionary))] = np.arange(len(rank))
    return rank.take(np.asarray(encoded.indices))


def _keys(major: Rows, minor: Rows) -> Longs:
    """Pairs as single numbers, which sort as the pairs do. `astype(np.int32)` gives `minor`."""
    return major.astype(np.int64) << 32 | minor


def _edges_by_group(graph: Subgraph, group: Rows, order: Rows, count: int) -> _Edges:
    """`order` has the nodes to cluster group by group."""
    size, source, target = graph.size, graph.source, graph.target
    rank, via = np.empty(size, np.int32), np.arange(size, len(graph.rows), dtype=np.int32)
    rank[order] = np.arange(size, dtype=np.int32)
    starts, edges = sorted_by_owner(edge_groups(source, target, group, count), count + 2)
    own, among_via = _Lists(starts[: count + 1], edges), edges[starts[count] : starts[count + 1]]
    one, other = source[among_via] - size, target[among_via] - size
    component = via_components(len(via), one, other)
    return _Edges(
        graph,
        None if graph.edges.all() else np.flatnonzero(graph.edges).astype(np.int32),
        rank,
        own,
        _Lists(*touched_components(source, target, *own, size, component)),
        _Lists.of(component, len(via), via),
        _Lists.of(component[one], len(via), among_via),
    )
