"""A fit as JSON and plain arrays, which is how the service, the command and the library store it.

The names here are a storage format, which docs/models.md lists, and every later release must
read them. So each is spelled out, and none is taken from a class. Only what is costly and has a
meaning of its own is stored. Indexes and the condensed tree are built again.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.dbscan import DensityClusters
from densigraph.algorithms.embedding.placement import Placement
from densigraph.algorithms.embedding.vectors import Spacing, VectorPlacement
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.hierarchy.cut import components
from densigraph.algorithms.hierarchy.selection import Selection
from densigraph.algorithms.models.cache import NO_CACHE
from densigraph.algorithms.models.dataset import Coordinates, Dataset, Embedded, Graph, searchable
from densigraph.algorithms.models.dbscan import DbscanModel
from densigraph.algorithms.models.embedded import placed_dataset
from densigraph.algorithms.models.hdbscan import HdbscanModel, HdbscanSettings, model_of_forest
from densigraph.algorithms.models.predictor import Model
from densigraph.algorithms.neighbours.search import neighbour_index
from densigraph.algorithms.space import Forest
from densigraph.algorithms.transform import Scaling, Step
from densigraph.algorithms.workers import Workers

FORMAT = 1

Arrays = dict[str, NDArray[Any]]


class StoredFit(NamedTuple):
    """All of a fit but its points, which the caller keeps in the form that suits it."""

    description: dict[str, Any]
    arrays: Arrays


def check_format(description: Mapping[str, Any]) -> None:
    """Refuse a model that a later release saved."""
    if description["format"] > FORMAT:
        raise InvalidInput(
            f"The model has format {description['format']}, and this release reads up to "
            f"{FORMAT}. Upgrade Densigraph."
        )


def stored_fit(model: Model) -> StoredFit:
    """The stored form of a fit. It shares the model's arrays."""
    data, stored = model.data, StoredFit({}, {})
    if data.space.weights is not None:
        stored.arrays["nodeWeights"] = data.space.weights
    if data.graph:
        _add_graph(stored, data.graph)
    if data.embedded:
        _add_places(stored, data.embedded)
    if isinstance(model, HdbscanModel):
        _add_hierarchy(stored, model)
    else:
        stored.description["dbscan"] = {"eps": model.eps, "minPts": int(model.min_pts)}
        stored.arrays.update(labels=model.labels, isCore=model.clusters.is_core)
    return stored


def restored_fit(stored: StoredFit, rows: Coordinates | Dataset | None, workers: Workers) -> Model:
    """The fit again, given the points that it was fitted on, or their dataset. A graph has none."""
    arrays = {
        name: np.require(array, None, ["C", "A", "W"]) for name, array in stored.arrays.items()
    }
    stored, weights = StoredFit(stored.description, arrays), arrays.get("nodeWeights")
    data = rows if isinstance(rows, Dataset) else _dataset(stored, rows, workers)
    _check_rows(arrays, data.size)
    if density := stored.description.get("dbscan"):
        labels = arrays["labels"]
        clusters = DensityClusters(labels, np.bincount(labels + 1, weights)[1:], arrays["isCore"])
        return DbscanModel(data, density["eps"], density["minPts"], clusters)
    keys = stored.description["hdbscan"]
    selection = Selection(
        keys["method"], keys["epsilon"], keys["maxSize"], keys["allowRoot"], keys["onlyRoot"]
    )
    settings = HdbscanSettings(
        keys["minClusterSize"], keys["minSamples"], selection, keys["borderRatio"]
    )
    edges = arrays["forestSource"], arrays["forestTarget"], arrays["forestWeight"]
    forest = Forest(*edges, arrays["coreDistance"], weights)
    return model_of_forest(data, settings, forest, workers, NO_CACHE)


def stored_steps(steps: Sequence[Step]) -> list[Any]:
    """Rescalings as JSON: "log1p", or the lists `centre` and `spread`."""
    return [
        {"centre": step.centre.tolist(), "spread": step.spread.tolist()}
        if isinstance(step, Scaling)
        else step
        for step in steps
    ]


def restored_steps(steps: list[Any]) -> list[Step]:
    return [
        Scaling(np.array(step["centre"]), np.array(step["spread"]))
        if isinstance(step, dict)
        else step
        for step in steps
    ]


def _check_rows(arrays: Arrays, size: int) -> None:
    """Refuse arrays that would send a kernel out of bounds, or round a cycle."""
    per_row = ("labels", "isCore", "coreDistance", "nodeWeights", "spacing", "spacingLimit")
    is_whole = all(arrays[name].shape == (size,) for name in per_row if name in arrays)
    if not is_whole or ("forestWeight" in arrays and not _is_forest(arrays, size)):
        raise InvalidInput("The model is damaged: its arrays are not of one fit.")


def _is_forest(arrays: Arrays, size: int) -> bool:
    """Whether the edges are between rows, come lightest first, and each join two trees."""
    source, target, weight = arrays["forestSource"], arrays["forestTarget"], arrays["forestWeight"]
    for end in (source, target):
        if end.shape != weight.shape or not ((end >= 0) & (end < size)).all():
            return False
    tree_count = components(size, source, target).max(initial=-1) + 1
    return bool(tree_count == size - len(weight) and (weight[:-1] <= weight[1:]).all())


def _add_hierarchy(stored: StoredFit, model: HdbscanModel) -> None:
    settings, selection, forest = model.settings, model.settings.selection, model.forest
    stored.description["hdbscan"] = {
        "minClusterSize": int(model.min_cluster_size),
        "minSamples": int(settings.min_samples),
        "method": selection.method,
        "epsilon": float(selection.epsilon),
        "maxSize": selection.max_size and int(selection.max_size),
        "allowRoot": selection.allow_root,
        "onlyRoot": selection.only_root,
        "borderRatio": float(settings.border_ratio),
    }
    stored.arrays.update(
        forestSource=forest.source,
        forestTarget=forest.target,
        forestWeight=forest.weight,
        coreDistance=forest.core_distance,
    )


def _add_graph(stored: StoredFit, graph: Graph) -> None:
    stored.description["graph"] = {
        "nodeCount": graph.node_count,
        "size": graph.node_count if graph.size is None else graph.size,
        "isStrength": graph.is_strength,
        "isStructural": graph.is_structural,
        "minShared": graph.min_shared,
    }
    stored.arrays.update(edgeSource=graph.source, edgeTarget=graph.target)
    if graph.weight is not None:
        stored.arrays["edgeWeight"] = graph.weight


def _add_places(stored: StoredFit, embedded: Embedded) -> None:
    placement, vectors = embedded.placement, embedded.vectors
    keys = {"apart": placement.apart if placement.apart < np.inf else None}
    stored.arrays["places"] = placement.places
    if vectors:
        keys.update(neighbours=vectors.neighbour_count, densestSpacing=vectors.spacing.densest)
        stored.arrays.update(spacing=vectors.spacing.own, spacingLimit=vectors.spacing.limit)
    stored.description["embedding"] = keys


def _dataset(stored: StoredFit, points: Coordinates | None, workers: Workers) -> Dataset:
    arrays, weights = stored.arrays, stored.arrays.get("nodeWeights")
    embedding = stored.description.get("embedding")
    placement = embedding and Placement(arrays["places"], None, embedding["apart"] or np.inf)
    if points is None:
        keys = stored.description["graph"]
        graph = Graph(
            node_count=keys["nodeCount"],
            source=arrays["edgeSource"],
            target=arrays["edgeTarget"],
            weight=arrays.get("edgeWeight"),
            is_strength=keys["isStrength"],
            is_structural=keys["isStructural"],
            size=keys["size"],
            node_weights=weights,
            min_shared=keys["minShared"],
        )
        if placement:
            return placed_dataset(Embedded(placement), keys["size"], weights, graph)
        return Dataset.of_graph(graph, workers)
    if not embedding or not placement:
        return Dataset.of_points(*points, weights)
    count, (values, metric) = embedding["neighbours"], searchable(points)
    spacing = Spacing(arrays["spacing"], arrays["spacingLimit"], embedding["densestSpacing"])
    index = neighbour_index(values, count, metric, workers)
    embedded = Embedded(placement, VectorPlacement(placement, spacing, index, count), points.metric)
    return placed_dataset(embedded, len(values), weights, None)
