"""Node weights: a node counts as that many nodes, wherever nodes are counted.

With whole numbers, every result is that of as many copies of each node. A node of weight 0
counts for nothing, but it keeps its place: as in scikit-learn's DBSCAN, it is a core if enough
weight lies near it, and then it links other cores.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.checks import as_floats
from densigraph.algorithms.errors import InvalidInput

MOST_WEIGHT = 2.0**53
"""The greatest total. Beyond it, floats skip whole numbers."""
_EXACT_BITS = 44


def checked_weights(weights: ArrayLike | None, size: int) -> Floats | None:
    """A copy of the weights of `size` nodes, or `InvalidInput` with the first that is at fault."""
    if weights is None:
        return None
    values = as_floats(weights, "The weights")
    if values.shape != (size,):
        raise InvalidInput(
            f"Give one weight for each of the {size:,} rows, not an array of shape {values.shape}."
        )
    if len(faults := np.flatnonzero(~((values >= 0) & (values < np.inf)))):
        raise InvalidInput(
            f"Row {faults[0]:,} has the weight {values[faults[0]]:g}. "
            "Give each row a finite weight of 0 or more."
        )
    if values.max(initial=0) > MOST_WEIGHT or values.sum() > MOST_WEIGHT:
        raise InvalidInput(f"The weights add up to over {MOST_WEIGHT:.1e}. Scale them down.")
    return values + 0.0  # which also turns -0.0 into 0.0


def summable(weights: Floats, threshold: float) -> Floats:
    """The weights, rounded so that whether a sum reaches `threshold` never depends on its order.

    Each goes up to a multiple of one power of two, about 1e-13 of the threshold. Sums of such
    multiples are exact until they are far past the threshold. Whole numbers stay as they are,
    and fractions that should add up to the threshold do.

    >>> tenths = np.full(10, 0.1)
    >>> bool(tenths.cumsum()[-1] >= 1), bool(summable(tenths, 1).cumsum()[-1] >= 1)
    (False, True)
    """
    step = min(2.0 ** (math.frexp(threshold)[1] - _EXACT_BITS), 1.0)
    rounded: Floats = np.ceil(weights / step) * step
    return rounded


class MinPts(NamedTuple):
    """What a core's neighbourhood must hold, the core included: a count, or a total weight."""

    least: int
    weights: Floats | None
    """For each node, made `summable`; None where each weighs 1."""
    usual_count: int
    """How many nodes of the mean weight that takes. It sizes buffers, and decides no result."""

    def reordered(self, rows: Rows) -> "MinPts":
        """The same, with the weights in the order of `rows`."""
        return self if self.weights is None else self._replace(weights=self.weights.take(rows))


def min_pts_among(size: int, weights: Floats | None, least: int) -> MinPts | None:
    """The `MinPts` of a space, or None if all of its nodes together fall short of `least`."""
    if weights is None:
        return MinPts(int(least), None, int(least)) if least <= size else None
    if least > MOST_WEIGHT:
        return None
    weights = summable(weights, least)
    if weights.sum() < least:
        return None
    return MinPts(int(least), weights, usual_count(weights, least))


def usual_count(weights: Floats, least: int) -> int:
    """How many nodes of the mean weight add up to `least`: from 1 to all of them.

    For a memory estimate, give this in place of `min_samples`. No node counts as more than
    `least`, so that a few giants do not hide the many light ones.

    >>> usual_count(np.array([250.0, 250, 250, 250, 250, 250]), 1000)
    4
    """
    total = float(np.minimum(weights, least).sum())
    return max(1, math.ceil(len(weights) * least / total) if total > least else len(weights))
