"""Nodes as points: their coordinates, checked and transformed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Mask, Rows
from densigraph.algorithms.groups import transformed_by_group
from densigraph.algorithms.points.metrics import LARGEST_COORDINATE, MetricName
from densigraph.app.schema.errors import NoUsableNodes, Refusal
from densigraph.app.schema.models import Notice
from densigraph.app.spaces.config import NodesConfig
from densigraph.app.spaces.encoding import Encoding
from densigraph.app.spaces.excerpt import batch_groups
from densigraph.app.spaces.features import Block, read_feature
from densigraph.app.spaces.names import node_name, some_nodes
from densigraph.app.spaces.subgraph import chosen_rows
from densigraph.graph_store.snapshot import Snapshot

MAX_DIMENSIONS = 65_536


class Points(NamedTuple):
    """The rescaled features of the nodes that have them all, in id order."""

    values: Block
    encoding: Encoding
    rows: Rows
    skipped: Rows

    @property
    def dimensions(self) -> list[str]:
        return self.encoding.dimensions


def read_points(config: NodesConfig, snapshot: Snapshot, metric: MetricName) -> Points:
    """The chosen nodes' features. A node with a gap is skipped, unless the config fills gaps."""
    chosen = chosen_rows(config, snapshot)
    encoding, values = _read_features(config, snapshot, metric, chosen)
    if config.missing == "median" and len(chosen):
        encoding = encoding.fit_fill(values)
    points = Points(encoding.filled(values), encoding, chosen, chosen[:0])
    del values
    if not np.isfinite([points.values.min(initial=0), points.values.max(initial=0)]).all():
        points = _keeping(points, np.isfinite(points.values).all(axis=1))
    any_order = config.embedding is not None  # a placement hangs on the last bit
    if (group := batch_groups(snapshot, points.rows)) is not None and config.transforms:
        values = transformed_by_group(points.values, group, config.transforms)
    else:
        encoding, values = encoding.fit_steps(points.values, config.transforms, any_order=any_order)
    points = points._replace(values=values, encoding=encoding)
    check_range(
        values, points.dimensions, metric, lambda at: f"Node {node_name(snapshot, points.rows[at])}"
    )
    if metric == "cosine":
        points = _keeping(points, values.any(axis=1))
    if len(chosen) and not len(points.rows):
        raise NoUsableNodes(
            f"Every node would be skipped: each has {_fault(metric)} in "
            f"{', '.join(map(repr, config.coordinates[:12]))}.",
            field=config.coordinate_keys[0],
        )
    return points


def _read_features(
    config: NodesConfig, snapshot: Snapshot, metric: MetricName, rows: Rows
) -> tuple[Encoding, Block]:
    takes_categories = config.takes_categories and metric in ("euclidean", "manhattan")
    features, blocks = zip(
        *(
            read_feature(snapshot, name, key, rows, categories=takes_categories)
            for name, key in zip(config.coordinates, config.coordinate_keys, strict=True)
        ),
        strict=True,
    )
    width = sum(feature.width for feature in features if feature.kind != "time")
    most = 2 if metric == "haversine" else MAX_DIMENSIONS
    if width > most:
        raise Refusal(
            f"{metric} takes at most {most:,} coordinates, and these properties hold {width:,}."
        )
    values = blocks[0] if len(blocks) == 1 else np.hstack(blocks, dtype=np.float64)
    return Encoding(features, metric, config.seconds_scale), values


def read_numbers(snapshot: Snapshot, name: str, key: str, rows: Rows) -> tuple[Floats, list[str]]:
    """A number or vector property of those nodes, NaN where missing, and its columns' names."""
    feature, block = read_feature(snapshot, name, key, rows)
    return np.asarray(block, np.float64), feature.dimensions


def check_range(
    values: Floats, dimensions: list[str], metric: str, subject: Callable[[int], str]
) -> None:
    """Refuse the first transformed value that no distance can be taken from."""
    limit = np.full(len(dimensions), LARGEST_COORDINATE)
    if metric == "haversine":
        limit[:2] = 90.0, 360.0
    if -limit[0] <= values.min(initial=0) and values.max(initial=0) <= limit[0]:
        return
    faults = np.argwhere(~(np.abs(values) <= limit))
    if not len(faults):
        return
    at, column = faults[0]
    value, name = values[at, column], dimensions[column]
    if metric == "haversine" and column < 2:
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
