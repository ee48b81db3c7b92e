"""The clusters of a table of events, strongest first, each with what its members share."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.workers import Workers
from densigraph.app.cli.terminal import say
from densigraph.app.pipeline.modes import parse_config
from densigraph.app.pipeline.record import Procedure
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.naming import free_name
from densigraph.app.schema.validation import keys_of
from densigraph.app.service.runner import Runner
from densigraph.app.spaces.config import DistanceConfig
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

_MOST_SHOWN = 10
_COLUMNS = ["cluster", "size", "strength", "shared"]


def is_rankable(procedure: Procedure[Any], config: Mapping[str, Any]) -> bool:
    """Whether the run labels nodes by way of others, and leaves the choice of its rows to us."""
    chooses_rows = {"yield", "order", "limit"} & config.keys()
    return bool(procedure.writable and "via" in config and not chooses_rows)


def ranked_clusters(
    labels: pa.Table,
    graph: Snapshot,
    config: Mapping[str, Any],
    runner: Runner,
    workers: Workers,
) -> pa.Table:
    """A row for each cluster in `labels`."""
    name, transaction = free_name("cluster", graph.node_types), Transaction(graph)
    rows = graph.rows_of(labels["nodeId"])
    transaction.set_node_properties(rows, {name: labels["cluster"].combine_chunks()})
    distance = {key: config[key] for key in keys_of(DistanceConfig) if key in config}
    keys = distance | {"clusterProperty": name, "yield": _COLUMNS}
    procedure = PROCEDURES["clusterSummary"]
    parsed = parse_config(procedure, "run", keys)
    summary = runner.call(transaction.snapshot, procedure, "run", parsed, workers).table
    assert summary is not None
    clusters = summary.select(_COLUMNS).filter(pc.field("cluster") >= 0)
    return clusters.sort_by([("strength", "descending"), ("cluster", "ascending")])


def with_ranking(labels: pa.Table, clusters: pa.Table) -> pa.Table:
    """The nodes' rows with their cluster's `strength` and `shared`, the strongest first."""
    rank = pc.index_in(labels["cluster"], clusters["cluster"].combine_chunks())
    for name in ("strength", "shared"):
        labels = labels.append_column(name, clusters[name].take(rank))
    return labels.take(pc.array_sort_indices(rank))


def show_ranking(clusters: pa.Table) -> None:
    say("  cluster  size  strength  shared")
    for row in clusters.slice(0, _MOST_SHOWN).to_pylist():
        shared = " ".join(row["shared"])
        say(f"  {row['cluster']:7}  {row['size']:4}  {row['strength']:8.1f}  {shared}")
    if len(clusters) > _MOST_SHOWN:
        say(f"  and {len(clusters) - _MOST_SHOWN:,} more")
    say("")
