"""What `densigraph cluster` measures distance on, where the user has not said."""

import re
import shlex
from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.naming import kebab
from densigraph.graph_store.files import cells, names
from densigraph.graph_store.snapshot import Snapshot

_DISTANCE_KEYS = {"nodeProperty", "latitude", "longitude", "weight"}
_NOT_MEASURES = re.compile(
    r"(.* )?(id|class|label|target|cluster|zip|(zip|post|postal) ?code)( \d+)?|id .*|"
    r"index|year|unnamed \d+|(outlier score|core distance|glosh)( \d+)?"
)
"""Over a name's `_words`."""
_UNLIKE_SPREAD = 10


def with_distance(
    config: dict[str, Any], keys: Collection[str], graph: Snapshot, has_edges: bool
) -> tuple[dict[str, Any], list[str]]:
    """The config with a distance, and words for what was chosen. `keys` are those it may have."""
    config = {key: _as_spelled(key, value, graph) for key, value in config.items()}
    if _DISTANCE_KEYS & config.keys() or "nodeProperty" not in keys:
        return config, []
    metric = config.get("metric")
    if has_edges and metric in (None, "structural") and "weight" in keys:
        numeric = [name for name, type_ in graph.edge_types.items() if _is_number(type_)]
        hint = f" --weight can take a length from {names.listed(numeric)}." if numeric else ""
        return config, [] if metric else [f"Distance is the number of hops.{hint}"]
    on_globe = metric in (None, "haversine") and "latitude" in keys and "transform" not in config
    notes: list[str] = []
    if on_globe and (places := _places(graph)):
        chosen = {"metric": "haversine"} | places
    else:
        chosen, notes = _measures(graph, config)
    options = " ".join(f"--{kebab(key)} {_typed(value)}" for key, value in chosen.items())
    return chosen | config, [f"Chose {options}", *notes]


def _typed(value: str | list[str]) -> str:
    text = value if isinstance(value, str) else ",".join(value)
    return (
        shlex.quote(text) if len(text) < 300 else f"{value[0]},…,{value[-1]} ({len(value)} columns)"
    )


def _as_spelled(key: str, value: Any, graph: Snapshot) -> Any:
    """Names of columns in the case that the file has them in."""
    if key not in _DISTANCE_KEYS or not isinstance(value, str | list):
        return value
    if isinstance(value, list):
        return [_as_spelled(key, item, graph) for item in value]
    return (
        names.find(value, list(graph.edge_types if key == "weight" else graph.node_types)) or value
    )


def _is_number(type_: pa.DataType) -> bool:
    return type_ in (pa.int64(), pa.float64())


def _words(name: str) -> str:
    """`customer id`, for `CustomerID`, `customerId` and `customer_id` alike."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _places(graph: Snapshot) -> dict[str, str]:
    """Two columns whose names differ only in saying latitude or longitude: the plainest pair."""
    latitudes, longitudes = (
        {
            re.sub(rf"\b({word})\b", "", _words(name)): name
            for name in graph.node_types
            if re.search(rf"\b({word})\b", _words(name))
        }
        for word in ("latitude|lat", "longitude|lon|lng|long")
    )
    pairs = [rest for rest in latitudes if rest in longitudes]
    if len(pairs) > 1 and "" not in pairs:
        places = names.listed([latitudes[rest] for rest in pairs])
        raise Refusal(f"There are the places {places}. Choose with --latitude and --longitude.")
    if not pairs:
        return {}
    return {"latitude": latitudes[min(pairs)], "longitude": longitudes[min(pairs)]}


def _measures(graph: Snapshot, config: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The one vector, or else each column of numbers that is not an id or a known class."""
    judges = [value for key, value in config.items() if key.endswith("Property")]
    types = {name: type_ for name, type_ in graph.node_types.items() if name not in judges}
    vectors = [n for n, t in types.items() if pa.types.is_list(t) and _is_number(t.value_type)]
    if len(vectors) > 1:
        raise Refusal(
            f"There are the vectors {names.listed(vectors)}. Choose with --node-property."
        )
    chosen = vectors or [
        name
        for place, name in enumerate(types)
        if _is_measure(name, graph.node_property(name), place == 0 and len(types) > 1)
    ]
    if not chosen:
        raise Refusal(
            f"There is no column of measurements to cluster by, among {names.listed(list(types))}. "
            "Name some with --node-property or, if the rows are edges, give --as edges."
        )
    others = [name for name in types if name not in chosen]
    notes = [f"Not used: {names.listed(others)}."] if others else []
    if vectors:
        return {"nodeProperty": vectors[0]}, notes
    may_scale = "transform" not in config and config.get("metric") != "cosine"
    if may_scale and _spreads_differ([graph.node_property(name) for name in chosen]):
        notes.append("The columns' spreads differ over tenfold, so each is scaled to the same.")
        return {"nodeProperty": chosen, "transform": ["standardize"]}, notes
    return {"nodeProperty": chosen}, notes


def _is_measure(name: str, column: pa.Array, is_first: bool) -> bool:
    if _NOT_MEASURES.fullmatch(_words(name)):
        return False
    if column.type == pa.string() and (stray := cells.stray_cell(column)):
        raise Refusal(
            f"The column {name!r} has numbers, but row {stray[0] + 1} has {stray[1][:80]!r}. "
            "Mend or empty such cells, or choose other columns with --node-property."
        )
    if is_first and column.type == pa.int64() and len(column) > 10:  # numbered rows
        return not np.all(np.diff(column.to_numpy(zero_copy_only=False)) == 1)
    return _is_number(column.type)


def _spreads_differ(columns: list[pa.Array]) -> bool:
    """Whether the widest column would drown most of the others."""
    spreads = [pc.stddev(column.filter(pc.is_finite(column))).as_py() for column in columns]
    spreads = sorted(filter(None, spreads))
    return bool(spreads) and spreads[-1] > _UNLIKE_SPREAD * spreads[(len(spreads) - 1) // 2]
