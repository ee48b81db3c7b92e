"""Nodes as points: their coordinates, checked and transformed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.points.metrics import LARGEST_COORDINATE
from densigraph.algorithms.transform import Step, fit_transform
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import NodesConfig
from densigraph.app.spaces.names import as_floats, node_name, node_values, some_nodes
from densigraph.app.spaces.subgraph import chosen_rows
from densigraph.graph_store.snapshot import Snapshot

MAX_DIMENSIONS = 65_536


class Points(NamedTuple):
    """The coordinates of the nodes that have them, in id order."""

    values: Floats
    dimensions: list[str]
    """Each one's name: a property's, or `name[position]` in a vector."""
    steps: list[Step]
    rows: Rows
    skipped: Rows


def read_points(config: NodesConfig, snapshot: Snapshot, metric: str) -> Points:
    """The chosen nodes' coordinates. A node with a missing or non-finite one is skipped."""
    chosen = chosen_rows(config, snapshot)
    keys = ("latitude", "longitude") if metric == "haversine" else ()
    parts = [
        read_numbers(snapshot, name, keys[place] if keys else "nodeProperty", chosen)
        for place, name in enumerate(config.coordinates)
    ]
    dimensions = [name for _, names in parts for name in names]
    if len(dimensions) > (len(keys) or MAX_DIMENSIONS):
        raise Refusal(
            f"{metric} takes at most {len(keys) or MAX_DIMENSIONS:,} coordinates, "
            f"and these properties hold {len(dimensions):,}."
        )
    values = parts[0][0] if len(parts) == 1 else np.hstack([block for block, _ in parts])
    del parts
    points = Points(values, dimensions, [], chosen, chosen[:0])
    if not np.isfinite(values).all():
        points = _keeping(points, np.isfinite(values).all(axis=1))
    values, steps = fit_transform(points.values, config.transforms)
    points = points._replace(values=values, steps=steps)
    check_range(
        values, dimensions, metric, lambda at: f"Node {node_name(snapshot, points.rows[at])}"
    )
    if metric == "cosine":
        points = _keeping(points, values.any(axis=1))
    if len(chosen) and not len(points.rows):
        raise Refusal(
            f"Every node would be skipped: each has {_fault(metric)} in "
            f"{', '.join(map(repr, config.coordinates[:12]))}.",
            field=keys[0] if keys else "nodeProperty",
        )
    return points


def read_numbers(snapshot: Snapshot, name: str, key: str, rows: Rows) -> tuple[Floats, list[str]]:
    """A number or vector property of those nodes, NaN where missing, and its columns' names."""
    values = node_values(snapshot, name, key)
    if not pa.types.is_list(values.type):
        return as_floats(values, name, key).take(rows)[:, None], [name]
    block = _vectors(snapshot, values, name, key, rows)
    return block, [f"{name}[{position}]" for position in range(block.shape[1])]


def _vectors(snapshot: Snapshot, values: pa.Array, name: str, key: str, rows: Rows) -> Floats:
    numbers, offsets = as_floats(values.values, name, key), np.asarray(values.offsets)
    lengths = np.diff(offsets)
    if not values.null_count and lengths.min() == lengths.max() > 0:  # already a matrix
        return numbers[offsets[0] : offsets[-1]].reshape(len(values), -1).take(rows, axis=0)
    present = np.asarray(values.is_valid())[rows]
    holders = rows[present]
    lengths = lengths[holders]
    if len(odd := np.flatnonzero(lengths != lengths[:1])):
        raise Refusal(
            f"{key}: the vectors in {name!r} differ in length: node "
            f"{node_name(snapshot, holders[0])} has {lengths[0]} numbers and node "
            f"{node_name(snapshot, holders[odd[0]])} has {lengths[odd[0]]}.",
            field=key,
        )
    if not lengths.any():
        return np.full((len(rows), 1), np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(numbers, lengths[0])
    block = windows[np.where(present, offsets[rows], 0)]
    block[~present] = np.nan
    return block


def check_range(
    values: Floats, dimensions: list[str], metric: str, subject: Callable[[int], str]
) -> None:
    """Refuse the first transformed value that no distance can be taken from."""
    limit = np.array([90.0, 360.0] if metric == "haversine" else [LARGEST_COORDINATE])
    if -limit[0] <= values.min(initial=0.0) and values.max(initial=0.0) <= limit[0]:
        return
    faults = np.argwhere(~(np.abs(values) <= limit))
    if not len(faults):
        return
    at, column = faults[0]
    value, name = values[at, column], dimensions[column]
    if metric == "haversine":
        rule = ("Latitude is from -90 to 90; are the two swapped?", "Longitude is within ±360.")
        raise Refusal(
            f"{subject(at)} has {value:g} in {name!r}. {rule[column]}",
            field=("latitude", "longitude")[column],
        )
    if np.isfinite(value):
        raise Refusal(
            f"{subject(at)} has {value:g} in {name!r}. "
            f"Coordinates are within ±{LARGEST_COORDINATE:g}.",
            field="nodeProperty",
        )
    raise Refusal(
        f"{subject(at)} has a value in {name!r} that cannot be transformed: log1p needs values "
        f"above -1, and the others need them within ±{LARGEST_COORDINATE:g}.",
        field="transform",
    )


def skipped_notices(snapshot: Snapshot, skipped: Rows, metric: str) -> list[Notice]:
    if not len(skipped):
        return []
    message = f"Skipped {len(skipped):,} with {_fault(metric)}: {some_nodes(snapshot, skipped)}."
    return [Notice(code="skippedNodes", message=message)]


def _fault(metric: str) -> str:
    return "a missing or non-finite value" + (", or only zeros" if metric == "cosine" else "")


def _keeping(points: Points, kept: Mask | np.bool_) -> Points:
    if kept.all():
        return points
    skipped = np.concatenate([points.skipped, points.rows[~kept]])
    return points._replace(values=points.values[kept], rows=points.rows[kept], skipped=skipped)
