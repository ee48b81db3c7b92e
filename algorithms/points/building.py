"""The k-d tree of many points, built on all threads from its first split on.

The top of the tree is the tree of a sample. Each chunk of the points is sorted into the leaves
of that top, which are the *parts*. Then each part collects its points and grows its own subtree.
"""

from itertools import accumulate

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.lanes import LANES
from densigraph.algorithms.points.tree import (
    LEFT,
    PARENT,
    SPLIT_DIMENSION,
    START,
    STOP,
    Tree,
    empty_tree,
    grow_tree,
    partition,
)
from densigraph.algorithms.workers import Workers

_PART = 1 << 15
"""The numbers that are worth a part, or a chunk, of their own."""
_MOST_CHUNKS = 64
_LEAST_BLOCK = 1 << 12
_SAMPLED = 32
"""The most points of the sample in a part."""
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def build_tree(points: Floats, leaf_size: int, workers: Workers) -> tuple[Tree, Floats]:
    """The tree of at least one point, and the points by position."""
    size, dimensions = points.shape
    chunk_count = min(points.size // _PART, size // leaf_size, _MOST_CHUNKS)
    if chunk_count < 2:
        return _whole_tree(points, leaf_size, split_equal=True)

    # No period in the order of the rows can fall in step with multiples of the golden ratio.
    sample = (np.arange(chunk_count * _SAMPLED) * _GOLDEN_RATIO % 1 * size).astype(np.intp)
    top, _ = _whole_tree(points.take(sample, axis=0), _SAMPLED, split_equal=False)
    chunk = -(-size // chunk_count)
    columns, dealt_row = np.empty((dimensions, size)), np.empty(size, np.int32)
    runs = np.array(workers.over(size, chunk, _dealt, points, top, columns, dealt_row))
    # Each chunk is now in the order of the top, so a node starts after what precedes it in each.
    top.nodes[:, START : STOP + 1] = (runs - runs[:, :1, :1]).sum(axis=0)

    row, ordered = np.empty(size, np.int32), np.empty_like(points)

    def grow_part(node: int) -> Tree:
        start, stop = top.nodes[node, START : STOP + 1].tolist()
        own = np.empty((dimensions, stop - start + LANES))
        _collect(columns, dealt_row, runs, node, own, row[start:stop])
        return grow_tree(own, row[start:stop], ordered[start:stop], leaf_size)

    # A part holds the sample's points that made it, so none is empty.
    parts = np.flatnonzero(top.nodes[:, LEFT] == 0)
    parts = parts[top.nodes[parts, START].argsort()].tolist()
    return _joined(top, parts, workers.map(grow_part, parts), row, workers), ordered


def _whole_tree(points: Floats, leaf_size: int, *, split_equal: bool) -> tuple[Tree, Floats]:
    size, dimensions = points.shape
    columns, ordered = np.empty((dimensions, size + LANES)), np.empty_like(points)
    columns[:, :size] = points.T
    row = np.arange(size, dtype=np.int32)
    return grow_tree(columns, row, ordered, leaf_size, split_equal=split_equal), ordered


def _dealt(points: Floats, top: Tree, columns: Floats, row: Rows, start: int, stop: int) -> Rows:
    """Copy a chunk of points in the order of the top, and return each node's run in the copy."""
    runs = np.empty((len(top.nodes), 2), np.int32)
    runs[0] = start, stop
    scratch = np.empty(stop - start, np.int32)
    _deal(points, top, columns, row, scratch, runs)
    return runs


@kernel
def _deal(points: Floats, top: Tree, columns: Floats, row: Rows, scratch: Rows, runs: Rows) -> None:
    first, last = np.uint32(runs[0, START]), np.uint32(runs[0, STOP])
    for place in range(first, last):
        row[place] = place
        for dimension in range(len(columns)):
            columns[dimension, place] = points[place, dimension]
    for node in range(len(runs)):
        left, dimension = top.nodes[node, LEFT], top.nodes[node, SPLIT_DIMENSION]
        if left:
            start, stop = runs[node, START], runs[node, STOP]
            middle = partition(columns, row, scratch, int(dimension), top.split[node], start, stop)
            runs[left, START], runs[left, STOP] = start, middle
            runs[left + 1, START], runs[left + 1, STOP] = middle, stop


@kernel
def _collect(columns: Floats, row: Rows, runs: Rows, node: int, own: Floats, own_row: Rows) -> None:
    """Copy a node's run of each chunk."""
    count = 0
    for chunk in range(len(runs)):
        start, stop = runs[chunk, node, START], runs[chunk, node, STOP]
        rows, rows_copy = row[start:stop], own_row[count:]
        for place in range(len(rows)):
            rows_copy[place] = rows[place]
        for dimension in range(len(columns)):
            values, copy = columns[dimension, start:stop], own[dimension, count:]
            for place in range(len(values)):
                copy[place] = values[place]
        count += stop - start


def _joined(top: Tree, parts: list[int], subtrees: list[Tree], row: Rows, workers: Workers) -> Tree:
    """One tree, where each subtree's root takes the place of its part, and its rest is a block."""
    top_count = len(top.nodes)
    borders = list(accumulate((len(sub.nodes) - 1 for sub in subtrees), initial=top_count))
    tree = empty_tree(row, borders[-1], top.box.shape[1] // 2)
    tree.nodes[:top_count], tree.split[:top_count] = top.nodes, top.split
    workers.map(lambda item: _graft(tree, *item), list(zip(subtrees, parts, borders, strict=False)))
    _enclose(top.nodes, tree.box)
    # Small blocks are joined, as each costs a call in every pass over the nodes.
    block_count = min(borders[-1] // _LEAST_BLOCK + 1, _MOST_CHUNKS // 2)
    _, kept = np.unique(np.array(borders) * block_count // borders[-1], return_index=True)
    depth = top.depth + max(sub.depth for sub in subtrees)
    return tree._replace(blocks=np.array(borders, np.int32)[kept], depth=depth)


@kernel
def _graft(tree: Tree, subtree: Tree, root: int, first: int) -> None:
    """Copy a subtree: its root to `root`, and its other nodes from `first` on."""
    offset = tree.nodes[root, START]
    for node in range(len(subtree.nodes)):
        place, left = first + node - 1 if node else root, subtree.nodes[node, LEFT]
        tree.nodes[place, START] = subtree.nodes[node, START] + offset
        tree.nodes[place, STOP] = subtree.nodes[node, STOP] + offset
        tree.nodes[place, LEFT] = first + left - 1 if left else 0
        if left:
            tree.nodes[first + left - 1, PARENT] = tree.nodes[first + left, PARENT] = place
        tree.nodes[place, SPLIT_DIMENSION] = subtree.nodes[node, SPLIT_DIMENSION]
        tree.split[place] = subtree.split[node]
        for side in range(tree.box.shape[1]):
            tree.box[place, side] = subtree.box[node, side]


@kernel
def _enclose(top_nodes: Rows, box: Floats) -> None:
    """Give each inner node of the top the box around its children's."""
    for node in range(len(top_nodes) - 1, -1, -1):
        left = top_nodes[node, LEFT]
        if left:
            for low in range(0, box.shape[1], 2):
                box[node, low] = min(box[left, low], box[left + 1, low])
                box[node, low + 1] = max(box[left, low + 1], box[left + 1, low + 1])
