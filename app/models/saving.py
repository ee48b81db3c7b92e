"""The fits of a run as a `SavedModel`. docs/models.md describes the format.

A run has one *part*, or with `partitionBy` one for each group. The parts' arrays of one name are
stored end to end, and each part's description says where its own are.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Longs, Rows
from densigraph.algorithms.models.lasting_ids import Changes
from densigraph.algorithms.models.stored import (
    FORMAT,
    StoredFit,
    restored_steps,
    stored_fit,
    stored_steps,
)
from densigraph.app.models.config import Keys, fit_keys
from densigraph.app.pipeline.record import Fit
from densigraph.app.spaces.config import listed
from densigraph.app.spaces.encoding import Encoding
from densigraph.app.spaces.features import Feature
from densigraph.graph_store.models import SavedModel
from densigraph.graph_store.snapshot import Snapshot

_CHANGES = {
    "cluster": "cluster",
    "change": "change",
    "size": "size",
    "joined": "joined",
    "left": "left",
    "related_start": "relatedStart",
    "related": "related",
}
"""The stored name of each field of `Changes`, after "changes:"."""


def in_id_order(rows: Rows, snapshot: Snapshot) -> Rows:
    """Each of the rows once, in the order of their ids."""
    is_listed = np.zeros(snapshot.node_count, np.bool_)
    is_listed[rows] = True
    return snapshot.id_order[is_listed[snapshot.id_order]]


def model_of(
    fits: Sequence[Fit], keys: Keys, rows: Rows, ids: pa.Array, snapshot: Snapshot
) -> SavedModel:
    """All of a model but its clusters' ids and its history.

    `keys` is the run's config. `rows` are all the fits' nodes, in id order, with their `ids`.
    """
    via_rows = np.concatenate([fit.nodes.via for fit in fits])
    if len(fits) > 1:
        via_rows = in_id_order(via_rows, snapshot)
    arrays = {"nodeIds": ids, "viaIds": snapshot.node_ids.take(via_rows)}
    for name in dict.fromkeys(name for fit in fits for name in fit.config.coordinates):
        arrays[f"property:{name}"] = _values(snapshot, name, rows)
    first_rows = np.array([fit.nodes.rows[0] for fit in fits if len(fit.nodes.rows)], np.int32)
    fits = [fit for fit in fits if len(fit.nodes.rows)] or fits[:1]
    for name in listed(keys.get("partitionBy")):
        arrays[f"group:{name}"] = _values(snapshot, name, first_rows)

    parts = [_part(fit) for fit in fits]
    if len(parts) > 1:
        place = np.empty(snapshot.node_count, np.int32)
        place[rows], place[via_rows] = np.arange(len(rows)), np.arange(len(via_rows))
        for fit, part in zip(fits, parts, strict=True):
            part.arrays.update(nodes=place[fit.nodes.rows], via=place[fit.nodes.via])
    description = {
        "format": FORMAT,
        "fitId": uuid4().hex,
        "config": keys,
        "settings": fit_keys(fits[0].config) | keys,
        "dimensions": max(map(_dimensions, fits)),
        "parts": [part.description for part in parts],
    }
    if keys.get("edgeWhere"):
        types = snapshot.edge_types
        description["edgeTimes"] = [name for name in types if pa.types.is_timestamp(types[name])]
    return SavedModel(description, arrays | _end_to_end(parts))


def with_ids(model: SavedModel, clusters: Longs, report: Changes | None, **keys: Any) -> SavedModel:
    """The model with each node's cluster id, its report, and more keys in its description."""
    arrays = {**model.arrays, "clusters": clusters}
    if report:
        arrays |= {f"changes:{name}": getattr(report, field) for field, name in _CHANGES.items()}
    return SavedModel({**model.description, **keys}, arrays)


def is_of_graph(model: SavedModel) -> bool:
    """Whether its distance follows edges."""
    return "edgeSource" in model.arrays


def saved_properties(model: SavedModel) -> dict[str, pa.Array]:
    """The coordinates of its nodes, as the graph held them."""
    names = (name for name in model.arrays if name.startswith("property:"))
    return {name.removeprefix("property:"): model.arrays[name] for name in names}


def stored_changes(model: SavedModel) -> Changes:
    """What the model's last fit changed."""
    return Changes(**{field: model.arrays[f"changes:{name}"] for field, name in _CHANGES.items()})


def stored_part(model: SavedModel, index: int) -> StoredFit:
    """One part, with its own piece of each array."""
    description = model.description["parts"][index]
    arrays = {
        name: model.arrays[name][start : start + int(np.prod(shape))].reshape(shape)
        for name, (start, shape) in description["arrays"].items()
    }
    return StoredFit(description, arrays)


def restored_encoding(stored: Keys) -> Encoding:
    features = tuple(
        Feature(one["name"], one["kind"], one["width"], tuple(one["categories"]), one["origin"])
        for one in stored["features"]
    )
    fill = None if stored["fill"] is None else np.array(stored["fill"], np.float64)
    steps = tuple(restored_steps(stored["steps"]))
    return Encoding(features, stored["metric"], stored["timeScale"], fill, steps)


def _stored_encoding(encoding: Encoding) -> Keys:
    features = [
        {"name": name, "kind": kind, "width": width, "categories": categories, "origin": origin}
        for name, kind, width, categories, origin in encoding.features
    ]
    return {
        "features": features,
        "metric": encoding.metric,
        "timeScale": encoding.time_scale,
        "fill": None if encoding.fill is None else encoding.fill.tolist(),
        "steps": stored_steps(encoding.steps),
    }


def _values(snapshot: Snapshot, name: str, rows: Rows) -> pa.Array:
    if name not in snapshot.node_types:  # the graph is empty
        return pa.nulls(len(rows))
    return snapshot.stored_node_property(name).take(rows)


def _dimensions(fit: Fit) -> int:
    embedded = fit.model.data.embedded
    if embedded and embedded.vectors:
        return int(embedded.vectors.search.vectors.shape[1])
    return 0 if fit.model.data.graph else fit.model.data.dimensions


def _part(fit: Fit) -> StoredFit:
    part = stored_fit(fit.model)
    if fit.nodes.points:
        part.description["encoding"] = _stored_encoding(fit.nodes.points.encoding)
    else:
        part.arrays["hubs"] = fit.nodes.hubs
    return part


def _end_to_end(parts: Sequence[StoredFit]) -> dict[str, NDArray[Any]]:
    """The parts' arrays, joined by name. Each part's description gains the places of its own."""
    pieces: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)
    lengths = Counter[str]()
    for part in parts:
        part.description["arrays"] = {}
        for name, array in part.arrays.items():
            part.description["arrays"][name] = lengths[name], array.shape
            pieces[name].append(array.reshape(-1))
            lengths[name] += array.size
    return {name: np.concatenate(of) if len(of) > 1 else of[0] for name, of in pieces.items()}
