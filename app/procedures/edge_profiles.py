"""What the edges that touch each group of nodes are like, as columns of `clusterSummary`."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.pipeline.record import Call
from densigraph.app.procedures.per_node import to_arrow
from densigraph.app.procedures.profiles import (
    NOT_NUMBERS,
    Columns,
    Described,
    Membership,
    number_profile,
    other_profile,
)
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.names import as_floats, edge_values
from densigraph.app.spaces.subgraph import subgraph_of
from densigraph.graph_store.batch import LABEL


def edge_profiles(
    names: Iterable[str], config: DistanceConfig, nodes: Membership, most: int, call: Call
) -> Iterator[Described]:
    """Each named property of the run's edges. `nodes` has a group for each of the snapshot's.

    Labels stay apart, since one event may have given an edge of each.
    """
    snapshot = call.snapshot
    graph = subgraph_of(config, snapshot, call.workers.alone())
    group = nodes.of_row[graph.rows]
    one, other = group[graph.source], group[graph.target]
    between = np.flatnonzero(one != other)  # such an edge counts for both of its ends
    used = np.flatnonzero(graph.edges)
    edges, touched = np.append(used, used[between]), np.append(one, other[between])
    labels = snapshot.select_edges(edges, [LABEL]).column(LABEL)
    for name in dict.fromkeys(names):
        values = edge_values(snapshot, name, "edgeProperties").take(edges)
        for label in pc.unique(labels.filter(values.is_valid())).sort().to_pylist():
            call.workers.checkpoint(0.0)
            chosen = labels.is_null() if label is None else pc.equal(labels, label).fill_null(False)
            groups = Membership(touched[np.asarray(chosen)], nodes.total)
            yield name, label, _profile(values.filter(chosen), name, groups, most)


def _profile(values: pa.Array, name: str, groups: Membership, most: int) -> Columns:
    if values.type in NOT_NUMBERS:
        return other_profile(values, groups, most)
    numbers = as_floats(values, name, "edgeProperties")
    order = np.argsort(numbers)  # so that no sum depends on the order of insertion
    numbers, groups = numbers[order], groups._replace(of_row=groups.of_row[order])
    total = np.bincount(groups.of_row, np.where(np.isfinite(numbers), numbers, 0), groups.total)
    return number_profile(numbers, groups) | {"sum": to_arrow(total)}
