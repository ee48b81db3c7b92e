"""The distance that `densigraph cluster` chooses, told as options that the user can copy."""

import json
import re
import shlex
from collections.abc import Collection
from typing import Any

from densigraph.app.cli.terminal import say
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.naming import kebab
from densigraph.app.spaces.suggestion import DISTANCE_KEYS, suggest_distance
from densigraph.graph_store.files import names
from densigraph.graph_store.files.events import Events
from densigraph.graph_store.files.kinds import Kind
from densigraph.graph_store.snapshot import Snapshot

_SHOWN_BY_THE_OPTIONS = ("places", "vector", "columns")
_MOST_COLUMNS_SHOWN = 100


def with_distance(config: dict[str, Any], keys: Collection[str], graph: Snapshot) -> dict[str, Any]:
    """The config with a distance. What was chosen is printed. `keys` are those it may have."""
    config = with_file_case(config, graph)
    try:
        chosen, reasons = suggest_distance(graph, config, keys)
    except Refusal as error:
        raise reworded(error, keys) from None
    if chosen:
        say(f"Chose {as_options(chosen)}")
    for reason in reasons:
        if reason.code not in _SHOWN_BY_THE_OPTIONS:
            say(in_options(reason.message, keys))
    return chosen | config


def via_entities(
    config: dict[str, Any], keys: Collection[str], graph: Snapshot, events: Events
) -> dict[str, Any]:
    """The config that clusters the first entity by way of the others, unless it says otherwise."""
    if "via" not in keys:
        raise Refusal("--entities makes a graph, and this procedure measures no paths in one.")
    first, *others = dict.fromkeys(entity.label for entity in events.entities)
    chosen = {} if "nodeLabels" in config else {"nodeLabels": [first]}
    clustered = config.get("nodeLabels", [first])
    clustered = [clustered] if isinstance(clustered, str) else clustered
    via = [
        label
        for label in (first, *others)
        if label not in clustered and graph.nodes_labelled([label]).any()
    ]
    if via and "via" not in config and config.get("metric") != "structural":
        chosen["via"] = via
    if chosen:
        say(f"Chose {as_options(chosen)}")
    return chosen | config


def likely_kind(config: dict[str, Any]) -> Kind | None:
    """What the config takes a table's rows for."""
    if {"nodeProperty", "latitude"} & config.keys():
        return "nodes"
    return "edges" if "weight" in config or config.get("metric") == "structural" else None


def with_file_case(config: dict[str, Any], graph: Snapshot) -> dict[str, Any]:
    """The config with the names of columns in the letter case that the file has them in."""

    def in_case(value: Any, known: list[str]) -> Any:
        if isinstance(value, list):
            return [in_case(item, known) for item in value]
        return names.find(value, known) or value if isinstance(value, str) else value

    return config | {
        key: in_case(config[key], list(graph.edge_types if key == "weight" else graph.node_types))
        for key in (DISTANCE_KEYS | {"time", "nodeWeight", "partitionBy"}) & config.keys()
    }


def reworded(error: Refusal, keys: Collection[str]) -> Refusal:
    """A refusal of the API's, in the words of the command."""
    hint = " If the rows are edges, give --as edges." if "no column of" in str(error) else ""
    return type(error)(in_options(str(error), keys) + hint, field=error.field)


def in_options(message: str, keys: Collection[str]) -> str:
    """A message of the API's, with `--node-property` for its `nodeProperty`."""
    return re.sub(
        r"`(\w+)`", lambda key: f"--{kebab(key[1])}" if key[1] in keys else key[0], message
    )


def as_options(config: dict[str, Any]) -> str:
    """A config as it would be typed."""
    return " ".join(_option(kebab(key), value) for key, value in config.items())


def _option(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    is_names = isinstance(value, list) and all(
        isinstance(item, str) and "," not in item and item == item.strip() for item in value
    )
    if is_names and len(value) > _MOST_COLUMNS_SHOWN:
        return f"--{name} {value[0]},…,{value[-1]} ({len(value)} columns, which --json lists)"
    if is_names:
        value = ",".join(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"--{name} {shlex.quote(text)}"
