"""Neighbour lists as ascending 64-bit keys: a distance in the high half, a row in the low.

Keys order by distance and then by row, so the least few of a set of keys are the same in
whatever order they were offered. The distance is a whole number or the bits of a float32.
"""

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Longs, Rows

ROW_BITS = 32
EMPTY = 0x7F80_0000_FFFF_FFFF
"""Row -1 at infinity, which sorts after every real key."""


def rows_of(lists: Longs) -> Rows:
    return lists.astype(np.int32)


def distances_of(lists: Longs) -> NDArray[np.float32]:
    return (lists >> ROW_BITS).astype(np.int32).view(np.float32)
