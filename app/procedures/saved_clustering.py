"""A saved model as a clustering to examine: its nodes and labels, in the graph as it is now."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from densigraph.algorithms.arrays import NOISE, Rows
from densigraph.algorithms.models.dataset import Dataset, Graph
from densigraph.algorithms.workers import Workers
from densigraph.app.models.config import check_agreement, saved_model
from densigraph.app.models.loaded import LoadedModel, Part, loading_bytes
from densigraph.app.models.saving import saved_properties
from densigraph.app.pipeline.record import Call
from densigraph.app.procedures.clustering import Labels, LabelsConfig
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.validation import keys_of, validated
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.node_space import NodeSpace
from densigraph.graph_store.batch import ID
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

ConfigT = TypeVar("ConfigT", bound=LabelsConfig)

_BYTES_A_NODE = 200


class SavedClustering(NamedTuple):
    nodes: NodeSpace
    """For a partitioned model, its `data` has weights and edges, but no distances."""
    labels: Labels
    call: Call
    """Its snapshot has every node of the fit, deleted or not, with the coordinates of the fit."""


def with_saved_distance(config: ConfigT, name: str, snapshot: Snapshot) -> ConfigT:
    """The config with the model's keys of distance. Any that it has itself must agree."""
    if config.cluster_property is not None:
        raise Refusal("Give model or clusterProperty, not both.", field="clusterProperty")
    saved, own = saved_model(snapshot, name), type(config).model_fields.keys()
    check_agreement(name, saved, config, *(own - LabelsConfig.model_fields.keys()))
    settings = saved.description["settings"]
    distance = {key: settings[key] for key in keys_of(DistanceConfig) if key in settings}
    return validated(type(config), config.model_dump(exclude_unset=True) | distance)


def saved_clustering(name: str, call: Call) -> SavedClustering:
    """The nodes and the labels of a saved model."""
    model = LoadedModel.of(saved_model(call.snapshot, name), call.cache)
    snapshot, size = _with_fitted_nodes(model, call.snapshot), len(model.node_ids)
    core, noise_count = np.empty(size), 0
    parts = [model.part(index, call.workers) for index in range(model.part_count)]
    for part in parts:
        own = slice(None) if part.nodes is None else part.nodes
        core[own] = part.predictor.core_distances(call.workers)
        noise_count += int(np.count_nonzero(part.predictor.model.labels < 0))
    ids = model.saved.arrays["clusters"]
    labels = np.full(size, NOISE, np.int32)
    names, labels[ids >= 0] = np.unique(ids[ids >= 0], return_inverse=True)

    rows, via = snapshot.rows_of(model.node_ids), snapshot.rows_of(model.via_ids)
    if len(parts) == 1:
        data = parts[0].predictor.model.data
    else:
        data, via = _joined(parts, size, call.workers), via[model.saved.arrays["via"]]
    return SavedClustering(
        NodeSpace(data, rows, rows[:0], [], None, via),
        Labels(labels, names, np.ones(size, np.bool_), noise_count, [], core),
        replace(call, snapshot=snapshot),
    )


def saved_clustering_bytes(name: str, snapshot: Snapshot) -> int:
    """What `saved_clustering` takes."""
    saved = saved_model(snapshot, name)
    node_count = snapshot.node_count + len(saved.arrays["nodeIds"]) + len(saved.arrays["viaIds"])
    values = sum(values.nbytes for values in saved_properties(saved).values())
    return int(loading_bytes(saved) + _BYTES_A_NODE * node_count + 3 * values)


def _joined(parts: Sequence[Part], size: int, workers: Workers) -> Dataset:
    """The groups' weights and edges together. A via node is there once for each of its groups."""
    nothing: Rows = np.empty(0, np.int32)
    sources, targets, node_count = [nothing], [nothing], size
    fitted = [part.predictor.model.data for part in parts]
    weights = None if fitted[0].space.weights is None else np.empty(size)
    for part, data in zip(parts, fitted, strict=True):
        assert part.nodes is not None
        if weights is not None:
            weights[part.nodes] = data.space.weights
        if data.graph:
            via = np.arange(data.graph.node_count - data.size, dtype=np.int32) + node_count
            place, node_count = np.append(part.nodes, via), node_count + len(via)
            sources.append(place[data.graph.source])
            targets.append(place[data.graph.target])
    edgeless = Graph(node_count, nothing, nothing, size=size, node_weights=weights)
    graph = edgeless._replace(source=np.concatenate(sources), target=np.concatenate(targets))
    embedded = next((data.embedded for data in fitted if data.embedded), None)
    return replace(Dataset.of_graph(edgeless, workers), graph=graph, embedded=embedded)


def _with_fitted_nodes(model: LoadedModel, snapshot: Snapshot) -> Snapshot:
    """A snapshot that is never stored."""
    saved = saved_properties(model.saved)
    columns = {name: column for name, column in snapshot.node_columns.items() if name not in saved}
    without = replace(snapshot, node_columns=columns, origins=snapshot.origins.only(columns))
    transaction = Transaction(without)
    transaction.add_nodes(pa.table({ID: model.node_ids, **saved}))
    transaction.add_nodes(pa.table({ID: model.via_ids}))
    return transaction.snapshot
