"""The keys that `auto` adds to a caller's config. A key that the caller gave always stands."""

from typing import Any

import pyarrow as pa

from densigraph.algorithms.embedding.settings import auto_settings
from densigraph.algorithms.models.auto import (
    WEIGHT_NAMES,
    choose_measure,
    is_telling_weight,
    weight_type_of,
)
from densigraph.algorithms.workers import Workers
from densigraph.app.procedures.public_nodes import public_caps
from densigraph.app.schema.models import Notice
from densigraph.app.schema.validation import keys_of, validated
from densigraph.app.spaces.config import DistanceConfig
from densigraph.app.spaces.excerpt import Excerpt
from densigraph.app.spaces.measurements import is_number
from densigraph.app.spaces.memory import width_of
from densigraph.app.spaces.names import as_floats
from densigraph.app.spaces.points import read_points
from densigraph.app.spaces.subgraph import chosen_count
from densigraph.app.spaces.suggestion import suggest_distance
from densigraph.graph_store.snapshot import Snapshot

Keys = dict[str, Any]

_FEW_CATEGORIES = 3


def outline_keys(given: Keys, snapshot: Snapshot) -> tuple[Keys, list[Notice]]:
    """All but the metric and the rescaling: the choices that need no copy of the coordinates."""
    keys, notices = what_to_measure(given, snapshot)
    distance = _distance(keys)
    if distance.min_shared:  # each link is strong evidence, so a small ring counts as it is
        return keys, notices
    settings = _settings(chosen_count(distance, snapshot), _dimensions(distance, snapshot))
    return settings | keys, notices


def _settings(size: int, dimensions: int | None) -> Keys:
    settings = auto_settings(size, dimensions)
    return {
        "embed": settings.embed,
        "minClusterSize": "auto",
        "minSamples": settings.min_samples,
        "clusterSelectionMethod": settings.method,
        "borderRatio": settings.border_ratio,
    }


def chosen_keys(given: Keys, snapshot: Snapshot, workers: Workers) -> tuple[Keys, list[Notice]]:
    """A whole config of `hdbscan`, and notices of what was left unused."""
    keys, notices = outline_keys(given, snapshot)
    if "minShared" in keys and "maxDegree" not in keys:
        caps = public_caps(_distance(keys), snapshot, workers)
        return keys | ({"maxDegree": caps} if caps else {}), notices
    if "nodeProperty" not in keys:
        return keys, notices
    distance = _distance(keys)
    points = read_points(distance, snapshot, distance.point_metric)
    keys = keys | _settings(len(points.rows), _dimensions(distance, snapshot)) | given
    if "transform" in keys or keys.get("metric") == "cosine":
        return keys, notices
    is_numeric = points.encoding.columns_of("number", "vector")
    if not is_numeric.all():  # beside categories, which are 1 apart, numbers need that scale too
        has_categories = points.encoding.columns_of("category", "boolean").any()
        is_scaled = is_numeric.any() and has_categories and "time" not in keys
        return keys | ({"transform": "standardize"} if is_scaled else {}), notices
    metric, standardize, dimensions = choose_measure(points.values)
    settings = _settings(len(points.rows), dimensions)
    rescaling = {"transform": "standardize"} if standardize and "metric" not in given else {}
    return {"metric": metric} | keys | settings | given | rescaling, notices


def what_to_measure(given: Keys, snapshot: Snapshot) -> tuple[Keys, list[Notice]]:
    """The keys with the properties or the weight to measure by. A group has been given those."""
    is_group = isinstance(snapshot, Excerpt)
    if is_group or not snapshot.node_count or given.get("metric") == "structural":
        return given, []
    suggested, reasons = suggest_distance(snapshot, given)
    suggested.pop("transform", None)
    keys = suggested | given
    follows_edges = not {"nodeProperty", "latitude", "time", "metric", "minShared"} & keys.keys()
    if follows_edges and (name := keys.get("weight") or _weight_of(snapshot)):
        keys = {"weight": name, "weightType": weight_type_of(name)} | keys
    notices = []
    if "weightType" in keys and "weightType" not in given:
        kind, other = (
            ("strength", "length") if keys["weightType"] == "strength" else ("length", "strength")
        )
        message = (
            f"Took {keys['weight']!r} for a {kind}. If it is a {other}, say so in `weightType`."
        )
        notices.append(Notice(code="weightChosen", message=message))
    unused = [reason.message for reason in reasons if reason.code == "unused"]
    return keys, notices + [Notice(code="unusedProperties", message=message) for message in unused]


def _dimensions(distance: DistanceConfig, snapshot: Snapshot) -> int | None:
    """The dimensions in which density is to be found; None for a graph.

    A few categories only part the nodes into layers, and do not count.
    """
    if not distance.coordinates:
        return None
    types = [snapshot.node_types.get(name, pa.null()) for name in distance.coordinates]
    categories = sum(kind in (pa.string(), pa.bool_()) for kind in types)
    widths = (
        width_of(snapshot, name) if pa.types.is_list(kind) else 1
        for name, kind in zip(distance.coordinates, types, strict=True)
    )
    return sum(widths) - (categories if categories <= _FEW_CATEGORIES else 0)


def _weight_of(snapshot: Snapshot) -> str | None:
    """The edge property that is plainly a weight: so named, and positive on every edge."""
    for name, kind in snapshot.edge_types.items():
        is_named = name.lower() in WEIGHT_NAMES and is_number(kind)
        if is_named and is_telling_weight(as_floats(snapshot.edge_property(name), name, "weight")):
            return name
    return None


def _distance(keys: Keys) -> DistanceConfig:
    own = keys_of(DistanceConfig)
    return validated(DistanceConfig, {key: keys[key] for key in keys if key in own})
