"""The index of a set of points: a tree to prune by, and in high dimensions a screen.

Searches compare *measures*: squared Euclidean or plain Manhattan distances, summed in float64
over coordinate differences in the order of the dimensions. Boxes and the screen give only
lower bounds on a measure, so neither ever decides a result.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from algorithms.arrays import Floats
from algorithms.points.tree import Tree, build_tree
from algorithms.workers import Workers

SCREEN_BLOCK = 8
"""Points screened together, each in a register of its own."""
MAX_LEAF = 128
_SCREEN_FROM = 5
_GUIDE_DIMENSIONS = 32
_SAMPLE = 1024
_ROUNDING = 1e-9  # far above the relative error of a float64 projection


class Screen(NamedTuple):
    """The points in float32, centred and scaled to at most 1. Empty where it would not pay.

    |q - x|² is |q|² + |x|² - 2 q·x, and a block of those products is a small matrix product.
    In float32 it is off by less than (dimensions + 8) / 2²³ of |q|² + |x|², so both norms
    are taken at `kept` of their size.
    """

    centre: Floats
    scale: float
    kept: float
    points: NDArray[np.float32]
    start: NDArray[np.float32]
    """-kept |x|² / 2, to which the products are added."""


class Index(NamedTuple):
    tree: Tree
    """On the points themselves or, in high dimensions, on their main axes."""
    points: Floats
    """By position in the tree."""
    axes: Floats
    """For each dimension, its share in each main axis. No axes where the tree needs none."""
    screen: Screen
    manhattan: bool


def build_index(points: Floats, manhattan: bool, workers: Workers) -> Index:
    """The index of at least one point."""
    size, dimensions = points.shape
    screened = dimensions >= _SCREEN_FROM and not manhattan
    sample = points[:: -(-size // _SAMPLE)]
    centre = np.median(sample[::8], axis=0) if screened else np.zeros(dimensions)
    leaf_size = _leaf_size(dimensions)
    if screened and dimensions > _GUIDE_DIMENSIONS:
        axes = _main_axes(sample - centre)
        tree = build_tree(project(points, centre, axes, workers), leaf_size, workers)
        ordered = points.take(tree.row, axis=0)
    else:
        axes, tree = np.empty((dimensions, 0)), build_tree(points, leaf_size, workers)
        ordered = tree.points
    screen = _screen(ordered if screened else ordered[:0], centre, workers)
    if axes.size:  # each box grows by more than rounding can have moved a projection
        error = _ROUNDING * dimensions**0.5 / screen.scale
        tree.box[:, 0::2] -= error
        tree.box[:, 1::2] += error
    return Index(tree, ordered, axes, screen, manhattan)


def _leaf_size(dimensions: int) -> int:
    return 24 if dimensions < _SCREEN_FROM else 64 if dimensions <= 12 else MAX_LEAF


def project(points: Floats, centre: Floats, axes: Floats, workers: Workers) -> Floats:
    """The points along the main axes. No two are farther apart there than they really are."""
    parts = workers.over(len(points), 1024, lambda a, b: (points[a:b] - centre) @ axes)
    return np.concatenate(parts)


def _main_axes(offsets: Floats) -> Floats:
    """Orthogonal axes, a shade under unit length, that hold much of the sample's spread."""
    offsets = offsets / max(np.abs(offsets).max(), 1e-300)
    axes = np.random.default_rng(0).normal(size=(offsets.shape[1], _GUIDE_DIMENSIONS))
    for _ in range(2):
        axes = np.linalg.qr(offsets.T @ (offsets @ axes))[0]
    along = offsets @ axes
    rotated: Floats = axes @ np.linalg.eigh(along.T @ along)[1] * (1 - _ROUNDING)
    return rotated


def _screen(points: Floats, centre: Floats, workers: Workers) -> Screen:
    size, dimensions = points.shape
    reach = workers.over(size, 1024, lambda a, b: np.abs(points[a:b] - centre).max())
    screen = Screen(
        centre,
        1 / float(max([*reach, 1e-100])),
        1 - (dimensions + 8) / 2**23,
        np.zeros((size + SCREEN_BLOCK if size else 0, dimensions), np.float32),
        np.zeros(size + SCREEN_BLOCK, np.float32),
    )

    def fill(start: int, stop: int) -> None:
        offsets = (points[start:stop] - centre) * screen.scale
        screen.points[start:stop] = offsets
        screen.start[start:stop] = np.einsum("ij,ij->i", offsets, offsets) * (-screen.kept / 2)

    workers.over(size, 1024, fill)
    return screen
