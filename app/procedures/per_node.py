"""What the procedures that label each node share: their first columns, stats and table."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.workers import Workers
from densigraph.app.pipeline.record import Call, Column, NodeValues, Result
from densigraph.app.schema.models import Notice, Stats
from densigraph.app.spaces.node_space import NodeSpace
from densigraph.app.spaces.subgraph import places_in

NODE_ID = Column("nodeId", pa.string(), "The node's id.")
CLUSTER = Column("cluster", pa.int64(), "Its cluster, from 0 for the largest; -1 for noise.")

ColumnMakers = Mapping[str, Callable[[], NDArray[Any] | pa.Array]]

_CHUNK = 1 << 16


class NodeStats(Stats):
    node_count: int
    """The nodes in the run, not counting those skipped."""
    skipped_count: int
    """The nodes left out for a missing or non-finite value."""
    exact: bool = True
    """False with `embed`."""


class ClusterStats(NodeStats):
    cluster_count: int
    """The clusters found."""
    noise_count: int
    """The nodes found to be in no cluster, whether or not `assignNoise` then gave them one."""


def node_counts(nodes: NodeSpace) -> dict[str, Any]:
    """The fields of `NodeStats`."""
    return {
        "node_count": len(nodes.rows),
        "skipped_count": len(nodes.skipped),
        "exact": nodes.data.embedded is None,
    }


def cluster_counts(nodes: NodeSpace, labels: Rows) -> dict[str, Any]:
    """The fields of `ClusterStats`."""
    count, noise_count = int(labels.max(initial=-1)) + 1, int(np.count_nonzero(labels < 0))
    return node_counts(nodes) | {"cluster_count": count, "noise_count": noise_count}


def to_arrow(values: NDArray[Any] | pa.Array) -> pa.Array:
    """A column as the API gives it: 64-bit integers, and null for a number that is not finite."""
    if isinstance(values, pa.Array):
        return values
    if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
        return pa.array(values, mask=~finite)
    return pa.array(values.astype(np.int64, copy=False) if values.dtype.kind == "i" else values)


def node_ids(nodes: NodeSpace, rows: NDArray[Any], call: Call) -> pa.Array:
    """The ids of some rows of the space."""
    return call.snapshot.node_ids.take(nodes.rows[rows])


def table_of(makers: ColumnMakers, call: Call) -> pa.Table:
    """Only the columns that the call will read."""
    return pa.table(
        {name: to_arrow(make()) for name, make in makers.items() if name in call.columns}
    )


def snapshot_order(rows: Rows, node_count: int, workers: Workers | None = None) -> Rows:
    """The order that puts distinct rows of a snapshot in ascending order."""
    place = places_in(rows, node_count, workers or Workers())
    return place if len(rows) == node_count else place[place >= 0]


def per_node_result(
    nodes: NodeSpace, makers: ColumnMakers, stats: Stats, notices: list[Notice], call: Call
) -> Result:
    """One row for each node, in the snapshot's order, from columns in the space's order."""
    notices = nodes.notices + notices
    if not call.columns:
        return Result(pa.table({}), stats, notices)
    ids, workers = call.snapshot.node_ids, call.workers.quiet()
    order = snapshot_order(nodes.rows, len(ids), workers)
    whole = len(order) == len(ids)
    rows = np.arange(len(ids), dtype=np.int32) if whole else nodes.rows[order]
    wanted = [name for name in makers if name in call.columns]
    columns = {name: _column(makers[name](), order, workers) for name in wanted}
    table = pa.table({"nodeId": ids if whole else ids.take(rows), **columns})

    def node_values() -> NodeValues:
        joined = {name: column.combine_chunks() for name, column in columns.items()}
        return NodeValues(rows, joined, nodes.skipped)

    return Result(table, stats, notices, node_values)


def _column(values: NDArray[Any] | pa.Array, order: Rows, workers: Workers) -> pa.ChunkedArray:
    """The values in that order, as the API gives them."""

    def taken(rows: Rows) -> pa.Array:
        part = to_arrow(values.take(rows))
        return part.dictionary_decode() if isinstance(part, pa.DictionaryArray) else part

    return pa.chunked_array(workers.map(taken, np.split(order, range(_CHUNK, len(order), _CHUNK))))


def final_labels(nodes: NodeSpace, labels: Rows, assign_noise: bool, call: Call) -> Rows:
    """The labels that a caller gets: with `assign_noise`, noise takes its nearest cluster."""
    if not assign_noise:
        return labels
    return nodes.data.with_noise_assigned(labels, call.workers.phase("assigning", 0.9, 0.95))
