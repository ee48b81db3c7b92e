"""Ordering of distances, on numpy's vectorised sort of plain integers."""

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.kernels.jit import kernel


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
    unsorted = keys[: _unpack(bits, low, keys, order)]
    if len(unsorted):
        positions = order[unsorted]
        order[unsorted] = positions[np.argsort(values[positions], kind="stable")]
    return order


@kernel
def _pack(bits: Longs, low: int, keys: Longs) -> None:
    for position in range(len(bits)):
        keys[position] = (bits[position] & ~low & 0x7FFF_FFFF_FFFF_FFFF) | position


@kernel
def _unpack(bits: Longs, low: int, keys: Longs, order: Rows) -> int:
    """Fill `order`. The ranks of the runs that are out of order replace the first keys."""
    unsorted, start = 0, 0
    while start < len(keys):
        stop, in_order = start + 1, True
        order[start] = keys[start] & low
        while stop < len(keys) and keys[stop] ^ keys[start] <= low:
            order[stop] = keys[stop] & low
            in_order &= bits[order[stop - 1]] & low <= bits[order[stop]] & low
            stop += 1
        for rank in range(start, start if in_order else stop):
            keys[unsorted] = rank
            unsorted += 1
        start = stop
    return unsorted
