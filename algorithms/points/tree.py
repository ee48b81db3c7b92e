"""A k-d tree with midpoint splits, in flat arrays.

A point's *position* is its place in the tree's order, where each node is one run. The root is
node 0, a left child is odd, its right sibling follows it, and both come after their parent.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.lanes import (
    LANES,
    greater,
    greatest_lane,
    least_lane,
    lesser,
    load,
    where,
)
from densigraph.algorithms.workers import Workers

START, STOP, LEFT, SPLIT_DIMENSION, PARENT = range(5)
"""The columns of `Tree.nodes`. A walk reads them together, so they share a cache line."""


class Tree(NamedTuple):
    row: Rows
    """The row of the point at each position."""
    nodes: Rows
    """Each node's run of positions, its left child (0 for a leaf), split dimension and parent."""
    split: Floats
    """No point of a node's left child is above this coordinate, and none of its right below."""
    box: Floats
    """Each node's least and greatest coordinate in each dimension, in turn."""
    blocks: Rows
    """The borders of runs of nodes that hold their own children. The nodes before them do not."""
    depth: int


def empty_tree(row: Rows, node_count: int, dimensions: int) -> Tree:
    """A tree with room for so many nodes, and no blocks."""
    nodes, box = np.empty((node_count, 5), np.int32), np.empty((node_count, 2 * dimensions))
    return Tree(row, nodes, np.empty(node_count), box, np.array([node_count], np.int32), 0)


def grow_tree(
    columns: Floats, row: Rows, ordered: Floats, leaf_size: int, *, split_equal: bool = True
) -> Tree:
    """The tree of at least one point, on one thread. `ordered` gets the points by position.

    `columns` holds the coordinates, with `LANES` spare columns; it and `row` are reordered.
    Without `split_equal`, equal points stay in one leaf, however many they are.
    """
    room, scratch = 4 * len(row) // leaf_size + 64, np.empty(len(row), np.int32)
    while True:
        tree, waiting = empty_tree(row, room, len(columns)), np.empty((room, 2), np.int32)
        count, depth = _grow(columns, tree, ordered, scratch, waiting, leaf_size, split_equal)
        if count:
            nodes, split, box = tree.nodes[:count], tree.split[:count], tree.box[:count]
            return Tree(row, nodes, split, box, np.array([count], np.int32), depth)
        room *= 4


def bottom_up(tree: Tree, workers: Workers, function: Callable[..., None], *shared: object) -> None:
    """Call `function(tree, *shared, start, stop)` on runs of nodes, those with children last.

    The function goes through its run backwards, and so finds each node's children done.
    """
    borders = tree.blocks.tolist()
    if len(borders) > 1:
        workers.map(lambda block: function(tree, *shared, *block), list(pairwise(borders)))
    function(tree, *shared, 0, borders[0])


@kernel
def _grow(
    columns: Floats,
    tree: Tree,
    ordered: Floats,
    scratch: Rows,
    waiting: Rows,
    leaf_size: int,
    split_equal: bool,
) -> tuple[int, int]:
    """Halve the widest side of each node's box. Returns the count of nodes and their depth.

    The count is 0 if `tree` has too little room. `waiting` stacks nodes with their depths.
    """
    nodes, count, height, deepest = tree.nodes, 1, 1, 0
    nodes[0, START], nodes[0, STOP], nodes[0, PARENT] = 0, len(tree.row), 0
    waiting[0, 0], waiting[0, 1] = 0, 1
    while height:
        height -= 1
        node, depth = waiting[height, 0], waiting[height, 1]
        start, stop = nodes[node, START], nodes[node, STOP]
        widest, width, limit = 0, 0.0, columns[0, start]
        for dimension in range(len(columns)):
            low, high = _extent(columns[dimension], start, stop)
            tree.box[node, 2 * dimension], tree.box[node, 2 * dimension + 1] = low, high
            if high - low > width:
                widest, width, limit = dimension, high - low, (low + high) / 2
                limit = limit if limit < high else low
        nodes[node, SPLIT_DIMENSION], tree.split[node] = widest, limit
        if stop - start <= leaf_size or not (width or split_equal):
            nodes[node, LEFT], deepest = 0, max(deepest, depth)
            for dimension in range(len(columns)):
                for position in range(np.uint32(start), np.uint32(stop)):
                    ordered[position, dimension] = columns[dimension, position]
            continue
        if count + 2 > len(nodes):
            return 0, 0
        middle = start + (stop - start) // 2  # equal points are split by count
        if width:
            middle = partition(columns, tree.row, scratch, widest, limit, start, stop)
        nodes[node, LEFT] = count
        nodes[count, START], nodes[count, STOP] = start, middle
        nodes[count + 1, START], nodes[count + 1, STOP] = middle, stop
        nodes[count, PARENT] = nodes[count + 1, PARENT] = node
        waiting[height, 0], waiting[height, 1] = count + 1, depth + 1
        waiting[height + 1, 0], waiting[height + 1, 1] = count, depth + 1
        count, height = count + 2, height + 2
    return count, deepest


@inline
def _extent(values: Floats, start: int, stop: int) -> tuple[float, float]:
    """The least and greatest of a run, after which at least `LANES` more values may be read."""
    last = stop - 1 - (stop - 1 - start) % LANES
    low = high = where((1 << (stop - last)) - 1, load(values, last), values[start])
    for first in range(start, last, LANES):
        low, high = lesser(low, load(values, first)), greater(high, load(values, first))
    return least_lane(low), greatest_lane(high)


@inline
def partition(
    columns: Floats, row: Rows, scratch: Rows, dimension: int, limit: float, start: int, stop: int
) -> int:
    """Move a run's points with a coordinate above `limit` to its end; return where they begin."""
    keys, middle = columns[dimension], np.uint64(start)
    for place in range(np.uint64(start), np.uint64(stop)):
        middle += np.uint64(keys[place] <= limit)
    # List the points on the wrong side without a branch, then swap them in pairs.
    lower, upper = np.uint64(0), middle - np.uint64(start)
    too_low = scratch[upper:]
    for place in range(np.uint64(start), middle):
        scratch[lower] = place
        lower += np.uint64(keys[place] > limit)
    for place in range(middle, np.uint64(stop)):
        scratch[upper] = place
        upper += np.uint64(keys[place] <= limit)
    too_high = scratch[:lower]
    for pair in range(len(too_high)):
        one, other = np.uint32(too_high[pair]), np.uint32(too_low[pair])
        row[one], row[other] = row[other], row[one]
    for axis in range(len(columns)):
        values = columns[axis]
        for pair in range(len(too_high)):
            one, other = np.uint32(too_high[pair]), np.uint32(too_low[pair])
            values[one], values[other] = values[other], values[one]
    return int(np.int64(middle))
