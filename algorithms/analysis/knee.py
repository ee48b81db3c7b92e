"""The bend in the sorted k-distance curve, which is the usual choice of eps."""

import numpy as np

from densigraph.algorithms.arrays import Floats


def knee(distances: Floats) -> float | None:
    """The sorted curve's point farthest below the line between its ends; the first of equals.

    Infinite distances are left out. None where there is no other.
    """
    curve = np.sort(distances[np.isfinite(distances)])
    if not len(curve):
        return None
    if curve[0] == curve[-1]:
        return float(curve[0])
    along = np.arange(len(curve)) / (len(curve) - 1)
    return float(curve[np.argmax(along - (curve - curve[0]) / (curve[-1] - curve[0]))])
