"""The `points` of `predict`, from a table whose columns have names."""

from collections.abc import Mapping, Sequence
from typing import Any

from densigraph_client.batches import is_named, rows_of


def with_points_by_name(config: dict[str, Any]) -> dict[str, Any]:
    """The config, under the API's keys, with named `points` in the order of its coordinates."""
    points: Any = config.get("points")
    if not is_named(points):
        return config
    rows, names = rows_of(points, "nodes"), _coordinates(config)
    if not names and "model" in config:  # The server knows a model's names, and matches rows.
        return {key: value for key, value in config.items() if key != "points"} | {"nodes": rows}
    given = list(dict.fromkeys(name for row in rows for name in row))
    if len(names) == 1 and names[0] not in given and _are_elements(given, points):
        names = list(points.columns)
    if rows and (missing := [name for name in names if name not in given]):
        raise ValueError(
            f"points has no column {missing[0]!r}. Its columns, {given!r:.200}, are matched by "
            "name. To match them by position, give an array."
        )
    return config | {"points": [_point(row, names) for row in rows]}


def _coordinates(config: Mapping[str, Any]) -> list[str]:
    """The properties that a config measures by, in order."""
    names = config.get("nodeProperty") or [config.get("latitude"), config.get("longitude")]
    return [names] if isinstance(names, str) else [name for name in names if name]


def _are_elements(given: Sequence[str], points: Any) -> bool:
    """Whether a data frame's columns can be the elements of one vector, which have no names."""
    return len(given) > 1 and hasattr(points, "to_numpy")


def _point(row: Mapping[str, Any], names: Sequence[str]) -> list[Any]:
    """A row's coordinates. A vector gives all of its numbers."""
    point: list[Any] = []
    for name in names:
        value: Any = row.get(name)
        value = value.tolist() if hasattr(value, "tolist") else value
        point += value if isinstance(value, list | tuple) else [value]
    return point
