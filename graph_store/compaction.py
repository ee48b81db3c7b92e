"""Compaction: freeing the values of deleted nodes and edges from their columns."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from densigraph.graph_store.column import Column, spread
from densigraph.graph_store.properties import Exist
from densigraph.graph_store.snapshot import Snapshot

HasRoom = Callable[[int], bool]
"""Asked whether so many more bytes may be taken."""

_SCAN_BYTES_A_KEY = 32


def compacted(graph: Snapshot, has_room: HasRoom) -> Snapshot:
    """The same graph, with those columns rewritten that a sample shows to be half dead.

    So a rewrite is paid for by the deletes before it, and the dead stay in proportion. A column
    for whose copy there is no room stays as it is, until a later delete.
    """
    edges = graph.edge_set
    node_columns = _compacted(
        {"": graph.node_labels, **graph.node_columns}, edges.nodes.exist, has_room
    )
    edge_columns = _compacted(
        {"": graph.edge_labels, "_from": edges.sources, "_to": edges.targets, **graph.edge_columns},
        edges.exist,
        has_room,
    )
    sources, targets = edge_columns.pop("_from"), edge_columns.pop("_to")
    marks = _compacted(graph.origins.marks, edges.nodes.exist, has_room)
    labels = node_columns.pop("")
    node_columns = {name: column for name, column in node_columns.items() if column}
    return replace(
        graph,
        edge_set=replace(edges, sources=sources, targets=targets),
        node_labels=labels,
        edge_labels=edge_columns.pop(""),
        node_columns=node_columns,
        origins=replace(graph.origins, marks=marks).only(node_columns),
        edge_columns={name: column for name, column in edge_columns.items() if column},
    )


def _compacted(columns: Mapping[str, Column], exist: Exist, has_room: HasRoom) -> dict[str, Column]:
    result = dict(columns)
    # The oldest layer is more than half of a column, and every newer one ends up merged into it.
    samples = {name: spread(column.layers[0].keys) for name, column in columns.items() if column}
    if not samples:
        return result
    alive, start = exist(np.concatenate(list(samples.values()))), 0
    for name, sample in samples.items():
        alive_share = np.count_nonzero(alive[start : start + len(sample)]) / len(sample)
        if alive_share <= 1 / 2 and has_room(_copy_bytes(columns[name], alive_share)):
            flat = columns[name].flat()
            result[name] = Column([flat.only(exist(flat.keys))])
        start += len(sample)
    return result


def _copy_bytes(column: Column, alive_share: float) -> int:
    """About how much memory it takes to join a column's layers and copy what is alive."""
    oldest, *newer = (layer.nbytes for layer in column.layers)
    joined = 2 * (oldest + sum(newer)) if newer else 0
    return joined + int(alive_share * oldest) + _SCAN_BYTES_A_KEY * len(column)
