"""The `explain` procedure."""

from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.models.explanation import Explanation, explain
from densigraph.app.models.config import saved_model
from densigraph.app.models.ids import places_of
from densigraph.app.models.loaded import LoadedModel, Part
from densigraph.app.models.saving import is_of_graph
from densigraph.app.pipeline.record import Call, Column, Procedure, Result
from densigraph.app.procedures.fitting import ModelConfig, model_bytes, model_for
from densigraph.app.schema.errors import NotFound
from densigraph.app.schema.models import Notice, Stats
from densigraph.graph_store.batch import is_text
from densigraph.graph_store.snapshot import Snapshot

_BYTES_A_NODE = 100
_BYTES_AN_EDGE = 48


class ExplainConfig(ModelConfig):
    node_id: str | int
    """The node to explain."""


class ExplainStats(Stats):
    cluster: int
    """The node's cluster; -1 for noise."""
    nearest_cluster: int | None
    """For noise, the nearest cluster; null if none is in reach."""
    missed_by: float | None
    """For noise, by how much its best link to that cluster is too long. Under `hdbscan` a link is
    at least as long as the core distances of its ends, and a tie misses by 0."""
    densest_node: str | None
    """The node of least core distance in the node's cluster, or in the nearest."""


def _compute(config: ExplainConfig, call: Call) -> Result:
    model, notices = model_for(config, call)
    node_id = str(config.node_id)
    places = model.places(pa.array([node_id if is_text(node_id) else ""]))
    if places[0] < 0:
        message = f"The node {node_id[:100]!r} is not among those that were clustered."
        advice = _advice(model, node_id, is_saved=config.model is not None)
        raise NotFound(f"{message} {advice}".strip(), field="nodeId")
    workers = call.workers.phase("explaining", 0.95 if config.model is None else 0.0, 1.0)
    part = model.part(int(model.parts_of_nodes(places)[0]), workers)
    row = int(part.rows_at(places)[0])
    found, is_noise = explain(part.predictor, row, workers), part.predictor.model.labels[row] < 0
    densest = None if found.densest is None else model.ids_in(part, [found.densest])[0].as_py()
    stats = ExplainStats(
        cluster=int(model.saved.arrays["clusters"][places[0]]),
        nearest_cluster=int(part.cluster_ids[found.cluster]) if is_noise and found.links else None,
        missed_by=found.missed_by,
        densest_node=densest,
    )
    return Result(_table(model, part, found), stats, notices + _notices(node_id, stats, is_noise))


def _advice(model: LoadedModel, node_id: str, *, is_saved: bool) -> str:
    """What to do about an id that is not among the model's nodes."""
    if is_text(node_id):
        if places_of(model.via_ids, pa.array([node_id]))[0] >= 0:
            return "It is a via node, which links others and has no cluster. Explain one of those."
        labelled = model.node_ids.filter(pc.ends_with(model.node_ids, f":{node_id}"))
        if len(labelled):
            return f"Did you mean {labelled[0].as_py()[:200]!r}?"
    if not is_saved:
        return ""
    given = "edges" if is_of_graph(model.saved) else "coordinates"
    return f"Refit the model, or label the node by giving its {given} to predict."


def _table(model: LoadedModel, part: Part, found: Explanation) -> pa.Table:
    links = found.links
    starts = list(accumulate((len(link.through) for link in links), initial=0))
    crossed = model.ids_in(part, [node for link in links for node in link.through])
    return pa.table(
        {
            "source": model.ids_in(part, [link.source for link in links]),
            "target": model.ids_in(part, [link.target for link in links]),
            "distance": np.array([link.distance for link in links]),
            "through": pa.ListArray.from_arrays(pa.array(starts, pa.int32()), crossed),
            "cluster": np.full(len(links), part.cluster_ids[found.cluster]),
            "missedBy": pa.array([found.missed_by] * len(links), pa.float64()),
        }
    )


def _notices(node_id: str, stats: ExplainStats, is_noise: bool) -> list[Notice]:
    name = repr(node_id[:100])
    if stats.densest_node == node_id:
        message = f"{name} is its cluster's densest node, so the link is to its nearest fellow."
        return [Notice(code="densestNode", message=message)]
    if not is_noise:
        return []
    if stats.nearest_cluster is None:
        reason = "no cluster is in its reach"
    elif stats.missed_by is None:
        reason = f"too few nodes are in its reach. The nearest cluster is {stats.nearest_cluster}"
    else:
        reason = f"it missed the nearest cluster, {stats.nearest_cluster}, by {stats.missed_by:.6g}"
    return [Notice(code="noise", message=f"{name} is noise: {reason}.")]


def _memory(config: ExplainConfig, snapshot: Snapshot) -> int:
    """Beside the model: the distances from one node, and under `dbscan` a forest."""
    node_count, edge_count = snapshot.node_count, 0 if config.coordinates else snapshot.edge_count
    if config.model is not None:
        arrays = saved_model(snapshot, config.model).arrays
        node_count = len(arrays["nodeIds"]) + len(arrays["viaIds"])
        edge_count = len(arrays.get("edgeSource", ()))
    searching = _BYTES_A_NODE * node_count + _BYTES_AN_EDGE * edge_count
    return model_bytes(config, snapshot) + searching


EXPLAIN = Procedure(
    name="explain",
    summary="Say why a node is in its cluster: the chain of links to the cluster's densest node.",
    config=ExplainConfig,
    columns=(
        Column("source", pa.string(), "The link's start: the node itself, then the last target."),
        Column("target", pa.string(), "Its end. For noise, the nearest node of a cluster."),
        Column("distance", pa.float64(), "The distance between the two."),
        Column(
            "through",
            pa.list_(pa.string()),
            "The ids that a shortest path crosses; with `minShared`, all the shared via nodes.",
        ),
        Column("cluster", pa.int64(), "The cluster of the target."),
        Column("missedBy", pa.float64(), "For noise, by how much it missed that cluster."),
    ),
    stats=ExplainStats,
    compute=_compute,
    memory=_memory,
)
