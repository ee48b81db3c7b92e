"""The bend in the sorted k-distance curve, which is the usual choice of eps."""

import numpy as np

from densigraph.algorithms.arrays import Floats

_FAR = 10
"""A distance is far off if it is over this many times those of 99% of the rows."""


def knee(distances: Floats) -> float | None:
    """The sorted curve's point farthest below the line between its ends; the first of equals.

    So that no stray row decides it, the curve leaves out distances that are infinite or far off,
    and then its greatest. None where every distance is infinite.

    >>> knee(np.array([1.0, 1.1, 1.2, 1.3, 3.0, 4.0, 5.0, 9000.0]))
    1.3
    """
    curve = np.sort(distances[np.isfinite(distances)])
    if not len(curve):
        return None
    usual = curve[(len(curve) - 1) * 99 // 100]
    curve = curve[: max(np.searchsorted(curve, _FAR * usual, "right") - 1, 1)]
    if curve[0] == curve[-1]:
        return float(curve[0])
    along = np.arange(len(curve)) / (len(curve) - 1)
    return float(curve[np.argmax(along - (curve - curve[0]) / (curve[-1] - curve[0]))])
