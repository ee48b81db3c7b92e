"""From features to coordinates: gaps filled, numbers rescaled, categories and time made places.

An encoding is fitted on the nodes of a run, and repeats itself, bit for bit, on new rows.
"""

import warnings
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Mask
from densigraph.algorithms.models.dataset import Coordinates
from densigraph.algorithms.points.metrics import EARTH_RADIUS_M, METRICS, MetricName
from densigraph.algorithms.transform import Step, Transform, apply, fit_transform
from densigraph.app.spaces.features import Block, Feature


class Encoding(NamedTuple):
    features: tuple[Feature, ...]
    metric: MetricName
    time_scale: float = 1.0
    fill: Floats | None = None
    """For each column, what stands in for a missing value. With None, such a row is skipped."""
    steps: tuple[Step, ...] = ()
    """The rescalings of the columns of numbers."""

    @property
    def dimensions(self) -> list[str]:
        """Each column's name: a property's, or `name[position]` in a vector."""
        return [name for feature in self.features for name in feature.dimensions]

    def columns_of(self, *kinds: str) -> Mask:
        """Which columns are of these kinds."""
        is_kind = [feature.kind in kinds for feature in self.features]
        return np.repeat(is_kind, [feature.width for feature in self.features])

    def fit_fill(self, values: Block) -> "Encoding":
        """The same, filling gaps with each column's median, or with its commonest category."""
        finite = np.where(np.isfinite(values), values, np.nan)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # an empty column
            fill = np.nanmedian(finite, axis=0).astype(np.float64)
        for column in np.flatnonzero(self.columns_of("category", "boolean") & ~np.isnan(fill)):
            known = finite[:, column][~np.isnan(finite[:, column])]
            fill[column] = np.bincount(known.astype(np.int64)).argmax()
        return self._replace(fill=fill)

    def filled(self, values: Block) -> Block:
        return values if self.fill is None else np.where(np.isfinite(values), values, self.fill)

    def fit_steps(
        self, values: Block, transforms: list[Transform], *, any_order: bool
    ) -> tuple["Encoding", Block]:
        """The same with the `transforms` fitted to complete rows, and those rows rescaled."""
        if not transforms:
            return self, values
        numbers, steps = fit_transform(self._numbers(values), transforms, any_order=any_order)
        return self._replace(steps=tuple(steps)), self._with_numbers(values, numbers)

    def rescaled(self, values: Block) -> Block:
        if not self.steps:
            return values
        return self._with_numbers(values, apply(self._numbers(values), self.steps))

    def coordinates(self, values: Block) -> Coordinates:
        """The points between which rescaled rows are measured."""
        is_plain = ~self.columns_of("category", "time")
        if is_plain.all():
            return Coordinates(values, self.metric)
        parts, metric = [values[:, is_plain]], self.metric
        if metric == "haversine":  # beside a time, places are metres apart in straight lines
            parts, metric = [EARTH_RADIUS_M * METRICS[metric].coordinates(parts[0])], "euclidean"
        others = (feature for feature in self.features if feature.kind in ("category", "time"))
        for feature, column in zip(others, values[:, ~is_plain].T, strict=True):
            if feature.kind == "time":
                parts.append(column[:, None] * self.time_scale)
            else:
                parts.append(_corners(len(feature.categories) + 1, metric)[column.astype(np.int64)])
        return Coordinates(np.hstack(parts), metric)

    def _numbers(self, values: Block) -> Floats:
        is_number = self.columns_of("number", "vector")
        return np.asarray(values if is_number.all() else values[:, is_number], np.float64)

    def _with_numbers(self, values: Block, numbers: Floats) -> Floats:
        if numbers.shape == values.shape:
            return numbers
        values = values.astype(np.float64)
        values[:, self.columns_of("number", "vector")] = numbers
        return values


def _corners(count: int, metric: MetricName) -> Floats:
    """`count` points, each exactly 1 from the others: halves, whose sums and squares are exact."""
    return np.eye(count).repeat(1 if metric == "manhattan" else 2, axis=1) / 2
