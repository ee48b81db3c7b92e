"""Ordering of distances, on numpy's vectorised sort of plain integers."""

import numpy as np

from algorithms.arrays import Floats, Longs, Rows
from algorithms.kernels.jit import kernel

_SHORT_RUN = 64


def ascending(values: Floats) -> Rows:
    """The stable order of non-negative floats, which sort as their bits do.

    Each value's position replaces its lowest bits, so one integer sort orders all but the
    runs of values that differ in those bits alone.
    """
    low = (1 << len(values).bit_length()) - 1
    bits = values.view(np.int64)
    keys = np.empty(len(values), np.int64)
    _pack(bits, low, keys)
    keys.sort()
    order = np.empty(len(values), np.int32)
    if _unpack(bits, low, keys, order):
        return order
    return order[np.argsort(values[order], kind="stable")]


@kernel
def _pack(bits: Longs, low: int, keys: Longs) -> None:
    for position in range(len(bits)):
        keys[position] = (bits[position] & ~low & 0x7FFF_FFFF_FFFF_FFFF) | position


@kernel
def _unpack(bits: Longs, low: int, keys: Longs, order: Rows) -> bool:
    """Fill `order`, mending short runs by insertion. False where a long one is left unsorted."""
    done = True
    for rank in range(len(keys)):
        position, place = keys[rank] & low, rank
        if done and rank and (keys[rank] ^ keys[rank - 1]) <= low:
            while place and bits[order[place - 1]] & low > bits[position] & low:
                if (keys[rank] ^ keys[place - 1]) > low:
                    break
                order[place] = order[place - 1]
                place -= 1
            done = rank - place < _SHORT_RUN
        order[place] = position
    return done
