"""The index of a set of points: a tree to prune by and, past a few dimensions, a screen.

Searches compare rdists (see `metrics`), summed in float64 over coordinate differences in the
order of the dimensions. Boxes and the screen give only lower bounds on an rdist, so neither
ever decides a result.

The *screen* holds the points centred, scaled into a ball and rounded to 16-bit integers.
There |q - x|² is exactly |q|² + |x|² - 2 q·x, a block of which is a small matrix product.
Pulling far points into the ball only brings pairs nearer, and rounding moves a point by at
most half the root of the number of dimensions.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.points.building import build_tree
from densigraph.algorithms.points.tree import Tree
from densigraph.algorithms.workers import Workers

SCREEN_BLOCK = 8
"""Points screened together, each in a register of its own."""
MAX_LEAF = 128
_SCREEN_FROM = 5
_SCREEN_RADIUS = 30_000  # so that coordinates fit 16 bits, and products 32
_MAIN_AXES = 32
_SAMPLE = 1024
_ROUNDING = 1e-10  # above the relative error of a float64 projection


class Frame(NamedTuple):
    """How any point gets its place in the tree and on the screen."""

    centre: Floats
    axes: Floats
    """For each dimension, its share in each main axis. No axes where the tree needs none."""
    scale: float
    """0 where there is no screen."""


class Points(NamedTuple):
    """The same points in each form that a search reads."""

    exact: Floats
    guide: Floats
    """What the tree is built on: the main axes in high dimensions, else `exact` itself."""
    rounded: Rows
    """On the screen, two coordinates to a number, with `SCREEN_BLOCK` spare rows."""
    offset: Rows
    """-|x|² / 2 on the screen, rounded up."""


class Index(NamedTuple):
    tree: Tree
    points: Points
    """By position in the tree."""
    frame: Frame
    manhattan: bool


def build_index(points: Floats, manhattan: bool, workers: Workers) -> Index:
    """The index of at least one point."""
    dimensions = points.shape[1]
    frame = Frame(np.zeros(dimensions), np.empty((dimensions, 0)), 0.0)
    if dimensions >= _SCREEN_FROM and not manhattan:
        frame = _fit_frame(points)
    tree, guide = build_tree(_guide(frame, points, workers), _leaf_size(dimensions), workers)
    exact = points.take(tree.row, axis=0) if frame.axes.size else guide
    forms, farthest = _screened(frame, exact, guide, workers)
    if frame.axes.size:  # each box grows by more than rounding can have moved a projection
        tree.box[:, 0::2] -= _ROUNDING * farthest
        tree.box[:, 1::2] += _ROUNDING * farthest
    return Index(tree, forms, frame, manhattan)


def in_frame(frame: Frame, points: Floats, workers: Workers) -> tuple[Points, Rows]:
    """New points, ordered so that near ones follow each other, and the row of each."""
    tree, guide = build_tree(_guide(frame, points, workers), MAX_LEAF // 8, workers)
    return _screened(frame, points[tree.row], guide, workers)[0], tree.row


def _leaf_size(dimensions: int) -> int:
    if dimensions < _SCREEN_FROM:
        return 24
    return 64 if dimensions <= 12 else MAX_LEAF


def _fit_frame(points: Floats) -> Frame:
    """A frame for the bulk of the points, which a few wild ones cannot spoil."""
    sample = points[:: -(-len(points) // _SAMPLE)]
    few = np.sort(sample[::16], axis=0)
    centre = few[len(few) // 2]
    offsets = sample - centre
    lengths_sq = np.sort(np.einsum("ij,ij->i", offsets, offsets))
    radius = max(2 * float(lengths_sq[len(sample) * 49 // 50]) ** 0.5, 1e-150)
    guided = points.shape[1] > _MAIN_AXES and points.size > 200_000
    axes = np.empty((points.shape[1], 0))
    if guided:
        axes = _main_axes(offsets.clip(-radius, radius) / radius)
    return Frame(centre.copy(), axes, _SCREEN_RADIUS / radius)


def _main_axes(offsets: Floats) -> Floats:
    """Orthogonal axes, a shade under unit length, that hold much of the sample's spread."""
    axes = np.random.default_rng(0).normal(size=(offsets.shape[1], _MAIN_AXES))
    for _ in range(2):
        axes = np.linalg.qr(offsets.T @ (offsets @ axes))[0]
    along = offsets @ axes
    rotated: Floats = axes @ np.linalg.eigh(along.T @ along)[1] * (1 - _ROUNDING)
    return rotated


def _guide(frame: Frame, points: Floats, workers: Workers) -> Floats:
    """The points along the main axes, where no two are farther apart than they really are."""
    if not frame.axes.size:
        return points
    parts = workers.over(len(points), 512, lambda a, b: (points[a:b] - frame.centre) @ frame.axes)
    return np.concatenate(parts)


def _screened(frame: Frame, exact: Floats, guide: Floats, workers: Workers) -> tuple[Points, float]:
    """All forms of the points, and the distance of the farthest from the centre."""
    if not frame.scale:
        return Points(exact, guide, np.empty((0, 0), np.int32), np.empty(0, np.int32)), 0.0
    size, dimensions = exact.shape
    rounded = np.zeros((size + SCREEN_BLOCK, dimensions + dimensions % 2), np.int16)
    offset = np.zeros(size + SCREEN_BLOCK, np.int32)
    lengths = workers.over(size, 4096, _round, frame, exact, rounded, offset)
    return Points(exact, guide, rounded.view(np.int32), offset), max(lengths)


@kernel
def _round(
    frame: Frame, exact: Floats, rounded: NDArray[np.int16], offset: Rows, start: int, stop: int
) -> float:
    """Put points on the screen, and return the distance of the farthest from the centre."""
    farthest_sq = 0.0
    for row in range(start, stop):
        point, whole, length_sq, whole_sq = exact[row], rounded[row], 0.0, 0
        for dimension in range(len(point)):
            length_sq += (point[dimension] - frame.centre[dimension]) ** 2
        scale = min(frame.scale, _SCREEN_RADIUS / np.sqrt(length_sq))
        for dimension in range(len(point)):
            number = np.int32(np.rint((point[dimension] - frame.centre[dimension]) * scale))
            whole[dimension] = number
            whole_sq += int(number * number)
        offset[row], farthest_sq = -(whole_sq // 2), max(farthest_sq, length_sq)
    return float(np.sqrt(farthest_sq))
