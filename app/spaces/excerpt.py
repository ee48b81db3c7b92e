"""Some groups of a run as a snapshot of their own, on which any procedure can run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from densigraph.algorithms.arrays import Rows
from densigraph.graph_store.column import Column, Layer
from densigraph.graph_store.members import EdgeSet, NodeSet
from densigraph.graph_store.snapshot import Snapshot


class Values(NamedTuple):
    """What a run may read of the whole graph: an entry for each node, or for each edge."""

    ids: pa.Array
    node_labels: pa.Array | None
    edge_labels: pa.Array | None
    node_properties: Mapping[str, pa.Array]
    edge_properties: Mapping[str, pa.Array]
    node_types: Mapping[str, pa.DataType]
    """Of every property, so that a group refuses only the names that the whole graph would."""
    edge_types: Mapping[str, pa.DataType]


@dataclass(frozen=True, eq=False, kw_only=True)
class Excerpt(Snapshot):
    """Nodes and edges that have passed the config's labels and filters already.

    Its nodes are those to cluster and then the via nodes, each group by group in id order. A via
    node is there once for each group that it serves, so no path joins two groups.
    """

    whole_rows: Rows
    """The whole snapshot's row for each node."""
    size: int
    """How many are to be clustered."""
    group: Rows | None = None
    """The group of each of those, from 0, if it is a batch of several."""
    values: Values = field(repr=False)

    @classmethod
    def of(
        cls,
        values: Values,
        rows: Rows,
        size: int,
        group: Rows | None,
        edges: Rows,
        ends: tuple[Rows, Rows],
    ) -> "Excerpt":
        """From the whole snapshot's `rows` and `edges`. The `ends` are places in `rows`."""
        node_keys, edge_keys = np.arange(len(rows)), np.arange(len(edges))
        node_rows, edge_rows = pa.array(rows), pa.array(edges)

        def of_nodes(whole: pa.Array | None) -> Column:
            return Column([] if whole is None else [Layer(node_keys, whole.take(node_rows))])

        def of_edges(whole: pa.Array | None) -> Column:
            return Column([] if whole is None else [Layer(edge_keys, whole.take(edge_rows))])

        nodes = NodeSet(of_nodes(values.ids), len(rows), len(rows))
        sources, targets = (Column([Layer(edge_keys, pa.array(end))]) for end in ends)
        node_columns = {name: of_nodes(whole) for name, whole in values.node_properties.items()}
        edge_columns = {name: of_edges(whole) for name, whole in values.edge_properties.items()}
        return cls(
            EdgeSet(nodes, sources, targets, len(edges)),
            of_nodes(values.node_labels),
            of_edges(values.edge_labels),
            node_columns,
            edge_columns,
            whole_rows=rows,
            size=size,
            group=group,
            values=values,
        )

    @property
    def id_order(self) -> Rows:
        return np.arange(self.node_count, dtype=np.int32)

    @cached_property
    def node_types(self) -> Mapping[str, pa.DataType]:
        return self.values.node_types

    @cached_property
    def edge_types(self) -> Mapping[str, pa.DataType]:
        return self.values.edge_types


def batch_groups(snapshot: Snapshot, rows: Rows) -> Rows | None:
    """The group of each of these nodes, if the snapshot is a batch."""
    if isinstance(snapshot, Excerpt) and snapshot.group is not None:
        return snapshot.group[rows]
    return None
