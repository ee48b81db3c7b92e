"""A k-d tree with midpoint splits, in flat arrays.

A point's *position* is its place in the tree's order, where each node is one run. Nodes
below `leaf_count` are the leaves, left to right. Every other node follows its children.
"""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.lanes import LANES, greater, lane, lesser, load
from densigraph.algorithms.workers import Workers

_SUBTREE = 1 << 15  # numbers in a run that one thread splits to its leaves

LEFT, RIGHT, SPLIT_DIMENSION = range(3)
"""The columns of `Tree.children`. A walk reads all three, so they share a cache line."""


class Tree(NamedTuple):
    row: Rows
    """The row of the point at each position."""
    span: Rows
    """Each node's first position, and the one after its last."""
    children: Rows
    """Each node's left child, right child and split dimension."""
    split: Floats
    """The coordinate between each node's children."""
    box: Floats
    """Each node's least and greatest coordinate in each dimension, in turn."""
    leaf_count: int
    depth: int


class _Splits(NamedTuple):
    """By position: the split, if any, whose upper half begins there."""

    depth: Rows
    """From 1 at the root; 0 where there is none."""
    dimension: Rows


def build_tree(points: Floats, leaf_size: int, workers: Workers) -> tuple[Tree, Floats]:
    """The tree of at least one point, and the points by position. `leaf_size` >= `LANES`."""
    size, dimensions = points.shape
    columns, row = np.empty((dimensions, size)), np.arange(size, dtype=np.int32)
    chunk = max(_SUBTREE, size // 16)
    workers.over(size, chunk, _transpose, points, columns.T)
    splits = _Splits(np.zeros(size, np.int32), np.zeros(size, np.int32))
    scratch = np.empty(size + 1, np.int32)

    def divide(run: tuple[int, int, int]) -> list[tuple[int, int, int]]:
        start, stop, depth = run
        if stop - start <= max(leaf_size, _SUBTREE // dimensions, size // 32):
            _split_to_leaves(columns, row, splits, scratch, leaf_size, start, stop, depth)
            return []
        middle = _split(columns, row, splits, scratch, start, stop, depth)
        return [(start, middle, depth + 1), (middle, stop, depth + 1)]

    runs = [(0, size, 1)]
    while runs:
        runs = [part for parts in workers.map(divide, runs) for part in parts]

    borders = np.flatnonzero(splits.depth > 0)
    leaves = len(borders) + 1
    nodes = 2 * leaves - 1
    tree = Tree(
        row=row,
        span=np.empty((nodes, 2), np.int32),
        children=np.empty((nodes, 3), np.int32),
        split=np.empty(nodes),
        box=np.empty((nodes, 2 * dimensions)),
        leaf_count=leaves,
        depth=int(splits.depth.max()) + 1,
    )
    tree.span[0, 0], tree.span[leaves - 1, 1] = 0, size
    tree.span[1:leaves, 0] = tree.span[: leaves - 1, 1] = borders
    ordered = np.empty_like(points)
    workers.over(leaves, chunk // leaf_size, _fill_leaves, tree, columns, ordered)
    _join_leaves(tree, splits, np.empty(tree.depth + 1, np.int32))
    return tree, ordered


@kernel
def _transpose(points: Floats, columns: Floats, start: int, stop: int) -> None:
    for row in range(start, stop):
        for dimension in range(points.shape[1]):
            columns[row, dimension] = points[row, dimension]


@inline
def _extent(values: Floats) -> tuple[float, float]:
    """The least and greatest of at least `LANES` values."""
    low = high = load(values, len(values) - LANES)
    for first in range(0, len(values) - LANES, LANES):
        low, high = lesser(low, load(values, first)), greater(high, load(values, first))
    least, most = lane(low, 0), lane(high, 0)
    for place in range(1, LANES):
        least, most = min(least, lane(low, place)), max(most, lane(high, place))
    return least, most


@inline
def _swap(values: Floats | Rows, places: Rows, others: Rows) -> None:
    for pair in range(len(places)):
        one, other = np.uint32(places[pair]), np.uint32(others[pair])
        values[one], values[other] = values[other], values[one]


@kernel
def _split(
    columns: Floats, row: Rows, splits: _Splits, scratch: Rows, start: int, stop: int, depth: int
) -> int:
    """Halve the widest side of a run's box, and return where its upper half begins."""
    widest, width, limit = 0, 0.0, 0.0
    for dimension in range(len(columns)):
        low, high = _extent(columns[dimension, start:stop])
        if high - low > width:
            widest, width, limit = dimension, high - low, (low + high) / 2
            limit = limit if limit < high else low

    middle = (start + stop) // 2  # equal points are split by count
    if width:
        keys, below = columns[widest, start:stop], 0
        for place in range(len(keys)):
            below += keys[place] <= limit
        # List the points on the wrong side without a branch, then swap them in pairs.
        middle, lower, upper = start + below, np.uint32(0), np.uint32(0)
        too_high, too_low = scratch[start:middle], scratch[middle:stop]
        for place in range(below):
            too_high[lower] = place
            lower += np.uint32(keys[place] > limit)
        rest = keys[below:]
        for place in range(len(rest)):
            too_low[upper] = below + place
            upper += np.uint32(rest[place] <= limit)
        for dimension in range(len(columns)):
            _swap(columns[dimension, start:stop], too_high[:lower], too_low)
        _swap(row[start:stop], too_high[:lower], too_low)
    splits.depth[middle], splits.dimension[middle] = depth, widest
    return middle


@kernel
def _split_to_leaves(
    columns: Floats,
    row: Rows,
    splits: _Splits,
    scratch: Rows,
    leaf_size: int,
    start: int,
    stop: int,
    depth: int,
) -> None:
    """Split a run's leftmost part until it is a leaf, then go on to the next part.

    A waiting part keeps its end in `scratch` at its start, which no split to its left touches.
    """
    end = stop
    while start < stop:
        if end - start > leaf_size:
            middle = _split(columns, row, splits, scratch, start, end, depth)
            scratch[middle], end, depth = end, middle, depth + 1
        else:
            start = end
            if start < stop:
                end, depth = scratch[start], splits.depth[start] + 1


@kernel
def _fill_leaves(tree: Tree, columns: Floats, ordered: Floats, first: int, last: int) -> None:
    for leaf in range(first, last):
        start, stop = tree.span[leaf, 0], tree.span[leaf, 1]
        for dimension in range(len(columns)):
            values, copy = columns[dimension, start:stop], ordered[start:stop, dimension]
            low = high = values[0]
            for place in range(len(values)):
                copy[place] = values[place]
                low, high = min(low, values[place]), max(high, values[place])
            tree.box[leaf, 2 * dimension], tree.box[leaf, 2 * dimension + 1] = low, high


@kernel
def _join_leaves(tree: Tree, splits: _Splits, waiting: Rows) -> None:
    """Make the inner nodes. A split's node is whole once a shallower split, or the end, follows.

    `waiting` stacks the left children whose right siblings are not yet whole.
    """
    box, count, parent = tree.box, 0, tree.leaf_count
    for leaf in range(tree.leaf_count):
        right, end = leaf, tree.span[leaf, 1]
        depth = splits.depth[end] if end < len(tree.row) else 0
        while count and splits.depth[tree.span[right, 0]] > depth:
            count -= 1
            left, dimension = waiting[count], splits.dimension[tree.span[right, 0]]
            tree.children[parent, LEFT], tree.children[parent, RIGHT] = left, right
            tree.children[parent, SPLIT_DIMENSION] = dimension
            tree.span[parent, 0], tree.span[parent, 1] = tree.span[left, 0], tree.span[right, 1]
            tree.split[parent] = (box[left, 2 * dimension + 1] + box[right, 2 * dimension]) / 2
            for low in range(0, box.shape[1], 2):
                box[parent, low] = min(box[left, low], box[right, low])
                box[parent, low + 1] = max(box[left, low + 1], box[right, low + 1])
            right, parent = parent, parent + 1
        waiting[count] = right
        count += 1
