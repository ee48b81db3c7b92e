"""Rescaling of coordinates, fitted on some points and repeatable, bit for bit, on others."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats

Transform = Literal["log1p", "standardize", "minmax", "robust"]


class Scaling(NamedTuple):
    """`(x - centre) / spread` for each dimension."""

    centre: Floats
    spread: Floats


Step = Scaling | Literal["log1p"]


def fit_transform(
    points: Floats, names: Sequence[Transform], *, any_order: bool = False
) -> tuple[Floats, list[Step]]:
    """The points after each transform in turn, and the steps that `apply` repeats.

    A value that has no image, such as the log1p of -1, comes out non-finite. With `any_order`,
    not even the last bit depends on the order of the rows, at the cost of sorting each column.
    """
    steps: list[Step] = []
    for name in names:
        if not points.size or not np.isfinite(points).all():
            break
        if name == "log1p":
            steps.append(name)
        else:
            steps.append(_scaling(np.sort(points, axis=0) if any_order else points, name))
        points = apply(points, steps[-1:])
    return points, steps


@np.errstate(all="ignore")
def apply(points: Floats, steps: Sequence[Step]) -> Floats:
    for step in steps:
        if isinstance(step, Scaling):
            points = points - step.centre
            points /= step.spread
        else:
            points = np.log1p(points)
    return points


@np.errstate(all="ignore")
def _scaling(points: Floats, name: Transform) -> Scaling:
    """A dimension with no spread is only shifted."""
    low, high = points.min(axis=0), points.max(axis=0)
    if name == "minmax":
        centre, spread = low, high - low
    elif name == "robust":
        first, centre, third = np.percentile(points, (25, 50, 75), axis=0)
        spread = third - first
    else:
        centre, spread = points.mean(axis=0), points.std(axis=0, ddof=min(1, len(points) - 1))
    spread[(spread == 0) | (low == high)] = 1.0
    spread[np.isinf(spread)] = np.nan
    return Scaling(centre, spread)
