"""What distance is measured on, where the caller has not said."""

import re
from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.models.auto import spreads_differ
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.validation import keys_of, validated
from densigraph.app.spaces.config import DistanceConfig, NodesConfig, listed
from densigraph.app.spaces.measurements import Nodes, is_number, measurements, words_of
from densigraph.app.spaces.subgraph import chosen_rows
from densigraph.graph_store.files import names
from densigraph.graph_store.snapshot import Snapshot

DISTANCE_KEYS = frozenset({"nodeProperty", "latitude", "longitude", "weight"})
"""The keys that name what is measured. A config with any of them needs no suggestion."""
_OTHER_USES = ("nodeWeight", "time", "partitionBy")
"""These keys, and those that end in Property, name properties that are no coordinates."""


class Reason(NamedTuple):
    """One thing that was decided, and why. The message has the API's keys in backticks."""

    code: Literal["hops", "places", "vector", "columns", "unused", "standardized"]
    message: str
    properties: tuple[str, ...] = ()


class Suggestion(NamedTuple):
    config: dict[str, Any]
    """The keys to add to the caller's. Hop count needs none."""
    reasons: list[Reason]


def suggest_distance(
    graph: Snapshot,
    given: Mapping[str, Any] | None = None,
    keys: Collection[str] | None = None,
) -> Suggestion:
    """The distance for a graph: hops, a place on the globe, a vector or the columns of numbers.

    `given` is the caller's own config, which is never overruled, and `keys` are those that the
    procedure takes. Raises `Refusal` where nothing can be measured, or two choices are as good.
    """
    given = given or {}
    keys = keys_of(DistanceConfig) if keys is None else keys
    if DISTANCE_KEYS & given.keys() or "nodeProperty" not in keys:
        return Suggestion({}, [])
    metric, rows = given.get("metric"), _rows(graph, given)
    may_follow_edges = metric in (None, "structural") and "weight" in keys and "time" not in given
    if may_follow_edges and (_have_edges(graph, rows) or "via" in given):
        return Suggestion({}, [] if metric else [_hops(graph)])
    nodes = Nodes(graph, rows)
    on_globe = metric in (None, "haversine") and "latitude" in keys and "transform" not in given
    if on_globe and (places := _places(nodes)):
        pair = tuple(places.values())
        reason = Reason("places", f"{names.listed(pair)} name places on the globe.", pair)
        return Suggestion({"metric": "haversine"} | places, [reason])
    return _coordinates(nodes, given)


def _rows(graph: Snapshot, given: Mapping[str, Any]) -> Rows | None:
    """The rows of the nodes that the config takes, or None for all."""
    choice = {key: given[key] for key in ("nodeLabels", "where") if given.get(key) is not None}
    rows = np.sort(chosen_rows(validated(NodesConfig, choice), graph)) if choice else None
    return rows if rows is not None and len(rows) else None


def _have_edges(graph: Snapshot, rows: Rows | None) -> bool:
    if rows is None or not graph.edge_count:
        return graph.edge_count > 0
    is_chosen = np.zeros(graph.node_count, np.bool_)
    is_chosen[rows] = True
    return any(is_chosen[ends].any() for ends in graph.edge_ends)


def _hops(graph: Snapshot) -> Reason:
    numeric = tuple(name for name, type_ in graph.edge_types.items() if is_number(type_))
    hint = f" `weight` can take a length from {names.listed(numeric)}." if numeric else ""
    return Reason("hops", f"Distance is the number of hops.{hint}", numeric)


def _places(nodes: Nodes) -> dict[str, str]:
    """Two columns whose names differ only in saying latitude or longitude: the plainest pair."""
    latitudes, longitudes = (
        {
            re.sub(rf"\b({word})\b", "", words_of(name)): name
            for name in nodes.types
            if re.search(rf"\b({word})\b", words_of(name))
        }
        for word in ("latitude|lat", "longitude|lon|lng|long")
    )
    pairs = [rest for rest in latitudes if rest in longitudes]
    if len(pairs) > 1 and "" not in pairs:
        places = names.listed([latitudes[rest] for rest in pairs])
        raise Refusal(
            f"There are the places {places}. Choose with `latitude` and `longitude`.",
            field="latitude",
        )
    if not pairs:
        return {}
    return {"latitude": latitudes[min(pairs)], "longitude": longitudes[min(pairs)]}


def _coordinates(nodes: Nodes, given: Mapping[str, Any]) -> Suggestion:
    """The one vector, or else each column of measurements."""
    uses = (value for key, value in given.items() if key.endswith("Property") or key in _OTHER_USES)
    taken = {name for value in uses for name in listed(value)}
    chosen = measurements(nodes, [name for name in nodes.types if name not in taken])
    if not chosen and "time" in given:
        return Suggestion({}, [])
    if not chosen:
        raise Refusal(
            "There is no column of measurements to cluster by, among "
            f"{names.listed(list(nodes.types))}. Name some with `nodeProperty`.",
            field="nodeProperty",
        )
    others = tuple(name for name in nodes.types if name not in {*chosen, *taken})
    unused = [Reason("unused", f"Not used: {names.listed(others)}.", others)] if others else []
    if pa.types.is_list(nodes.types[chosen[0]]):
        if len(chosen) > 1:
            raise Refusal(
                f"There are the vectors {names.listed(chosen)}. Choose with `nodeProperty`.",
                field="nodeProperty",
            )
        reason = Reason("vector", f"{chosen[0]!r} is the only vector.", tuple(chosen))
        return Suggestion({"nodeProperty": chosen[0]}, [reason, *unused])
    message = f"The columns of measurements are {names.listed(chosen)}."
    reasons = [Reason("columns", message, tuple(chosen)), *unused]
    may_scale = not {"transform", "time"} & given.keys() and given.get("metric") != "cosine"
    if may_scale and _spreads_differ([nodes.values(name) for name in chosen]):
        message = "The columns' spreads differ over tenfold, so each is scaled to the same."
        reasons.append(Reason("standardized", message, tuple(chosen)))
        return Suggestion({"nodeProperty": chosen, "transform": ["standardize"]}, reasons)
    return Suggestion({"nodeProperty": chosen}, reasons)


def _spreads_differ(columns: list[pa.Array]) -> bool:
    spreads = [pc.stddev(column.filter(pc.is_finite(column))).as_py() for column in columns]
    return spreads_differ(np.array([spread or 0.0 for spread in spreads]))
