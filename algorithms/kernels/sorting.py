"""Ordering of distances, on numpy's vectorised sort of plain integers.

Many distances first go to buckets, whose bounds come from a sample. Each thread then sorts
buckets that fit in its cache.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.kernels.buckets import (
    CHUNK,
    BucketNumbers,
    Buckets,
    Edges,
    distribute,
)
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.workers import Workers

_FEW_CHUNKS = 2
"""So few are not worth a pass that fills buckets."""
_MOST_BUCKETS = 1 << 9
"""Each is a stream of writes, and more streams than this miss the cache."""
_SAMPLED = 64
"""The sampled values for each bucket."""
_MAGNITUDE = 0x7FFF_FFFF_FFFF_FFFF
"""All bits but the sign, so that -0.0 sorts as 0.0."""
_CELL_BITS = 13


class _Cells(NamedTuple):
    """Equal ranges of a float's bits, most of which hold no bound of a bucket."""

    origin: int
    shift: int
    first: Longs
    """For each cell, the first bound in it or beyond; then the count of bounds."""


def sorted_edges(edges: Edges, workers: Workers) -> Edges:
    """New arrays of the edges, in the `ascending` order of their weights."""
    if len(edges.weight) <= _FEW_CHUNKS * CHUNK:
        return edges.take(ascending(edges.weight))
    buckets = by_weight(edges.chunks(), workers)
    workers.map(lambda bucket: sort_in_place(buckets.part(bucket)), buckets.numbers)
    return buckets.edges


def sort_in_place(edges: Edges) -> None:
    """Put the edges in the `ascending` order of their weights, on one thread."""
    if (edges.weight[1:] < edges.weight[:-1]).any():
        edges.put(0, edges.take(ascending(edges.weight).astype(np.intp)))


def by_weight(chunks: Sequence[Edges], workers: Workers) -> Buckets:
    """A copy of the edges in buckets of like size, such that to sort each is to sort them all.

    A run of equal weights is cut between two chunks, so ties do not make one bucket large.
    """
    total = sum(len(chunk.weight) for chunk in chunks)
    if total <= _FEW_CHUNKS * CHUNK:
        return Buckets(Edges(*map(np.concatenate, zip(*chunks, strict=True))), [0, total])
    bucket_count = min(total // CHUNK + 1, _MOST_BUCKETS)
    step = total // (_SAMPLED * bucket_count) | 1
    samples = [chunk.weight[::step] for chunk in chunks]
    sample = np.concatenate(samples)
    chunk_of = np.repeat(np.arange(len(chunks)), [len(part) for part in samples])
    picked = ascending(sample)[np.arange(1, bucket_count) * len(sample) // bucket_count]
    bounds, bound_chunk = sample[picked].view(np.int64) & _MAGNITUDE, chunk_of[picked]
    cells = _cells_over(bounds)

    def classify(chunk: int) -> BucketNumbers:
        bits = chunks[chunk].weight.view(np.int64)
        found = np.empty(len(bits), np.uint16)
        # In the chunks after a bound's own, a weight that equals the bound is beyond it.
        _classify(bits, bounds - (chunk > bound_chunk), cells, found)
        return found

    return distribute(len(chunks), chunks.__getitem__, classify, bucket_count, workers)


def _cells_over(bounds: Longs) -> _Cells:
    """Cells from the least positive bound to the greatest. The outer two have no outer end."""
    greatest = int(bounds.max(initial=0))
    origin = int(bounds.min(where=bounds > 0, initial=greatest))
    shift = max((greatest - origin).bit_length() - _CELL_BITS, 0)
    counts = np.bincount(np.maximum(bounds - origin, 0) >> shift, minlength=1)
    return _Cells(origin, shift, np.append(0, counts.cumsum()))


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
def _classify(bits: Longs, bounds: Longs, cells: _Cells, found: BucketNumbers) -> None:
    """Count the bounds under each value, by a binary search of the few in its cell."""
    low = 0
    for item in range(len(bits)):
        if item and bits[item] == bits[item - 1]:
            found[item] = low
            continue
        value = bits[item] & _MAGNITUDE
        cell = min(max(value - cells.origin, 0) >> cells.shift, len(cells.first) - 2)
        low, high = cells.first[np.uint64(cell)], cells.first[np.uint64(cell + 1)]
        while low < high:
            middle = (low + high) >> 1
            if bounds[middle] < value:
                low = middle + 1
            else:
                high = middle
        found[item] = low


@kernel
def _pack(bits: Longs, low_bits: int, keys: Longs) -> None:
    for position in range(len(bits)):
        keys[position] = (bits[position] & ~low_bits & _MAGNITUDE) | position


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
