"""Ordering of distances, on numpy's vectorised sort of plain integers."""

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.kernels.jit import kernel


def ascending(values: Floats) -> Rows:
    """The positions of non-negative floats from least to greatest; of equals, the earlier first.

    Such floats sort as their bits do. Each value's position replaces its lowest bits, so one
    integer sort orders all but the runs of values that differ in those bits alone.

    >>> ascending(np.array([0.5, 0.0, 0.5, 0.25])).tolist()
    [1, 3, 0, 2]
    """
    low_bits = (1 << len(values).bit_length()) - 1
    bits = values.view(np.int64)
    keys = np.empty(len(values), np.int64)
    _pack(bits, low_bits, keys)
    keys.sort()
    order = np.empty(len(values), np.int32)
    unsorted = keys[: _unpack(bits, low_bits, keys, order)]
    if len(unsorted):
        positions = order[unsorted]
        order[unsorted] = positions[np.argsort(values[positions], kind="stable")]
    return order


@kernel
def _pack(bits: Longs, low_bits: int, keys: Longs) -> None:
    """The sign bit is dropped too, so that -0.0 sorts as 0.0."""
    for position in range(len(bits)):
        keys[position] = (bits[position] & ~low_bits & 0x7FFF_FFFF_FFFF_FFFF) | position


@kernel
def _unpack(bits: Longs, low_bits: int, keys: Longs, order: Rows) -> int:
    """Fill `order`, and count the ranks in runs that are out of order. They replace the keys."""
    unsorted, start = 0, 0
    while start < len(keys):
        stop, in_order = start + 1, True
        order[start] = keys[start] & low_bits
        while stop < len(keys) and keys[stop] ^ keys[start] <= low_bits:
            order[stop] = keys[stop] & low_bits
            in_order &= bits[order[stop - 1]] & low_bits <= bits[order[stop]] & low_bits
            stop += 1
        if not in_order:
            for rank in range(start, stop):
                keys[unsorted] = rank
                unsorted += 1
        start = stop
    return unsorted
