"""Ruling out most points of a leaf by their 16-bit coordinates. `index` defines the screen."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.lanes import (
    Lanes,
    copies,
    floated,
    greater,
    item,
    load,
    pair_products,
    square_root,
    truncated,
    where,
)
from densigraph.algorithms.points.index import SCREEN_BLOCK

_PAST_ANY_PRODUCT = 2e9
"""Greater than any product on the screen, and still a 32-bit integer."""


class Screen(NamedTuple):
    """A packet's queries on the screen, with a column for each lane."""

    rounded: Rows
    offset: Rows
    bound: Floats
    """The rdist under which a point must be listed."""
    dimensions: int


class Hits(NamedTuple):
    """The points of one leaf that may be under some lane's bound."""

    position: Rows
    lanes: Rows
    """For each, a bit for each of those lanes."""


@inline
def record(hits: Hits, count: int, position: int, lanes: int) -> int:
    """Add a point to `count` hits if it has any lane, and return the new count."""
    hits.position[np.uint32(count)], hits.lanes[np.uint32(count)] = position, lanes
    return count + (lanes != 0)


@inline
def _least_products(screen: Screen, scale: float) -> Lanes:
    """For each query q, a value that q·x - |x|² / 2 reaches on the screen if x is under `bound`.

    Rounding moves each of q and x by at most half the root of the number of dimensions, and 0.01
    covers the error of floats. So on the screen |q - x| <= radius, which is the same as
    q·x - |x|² / 2 >= |q|² / 2 - radius² / 2. Both offsets are rounded in the point's favour, and
    1 is taken off since truncating raises a negative number.
    """
    bound = load(screen.bound, 0)
    radius = square_root(bound) * scale + (screen.dimensions**0.5 + 0.01)
    least = (floated(load(screen.offset, 0)) + radius * radius * 0.5) * -1 - 1
    return truncated(where(bound == 0, _PAST_ANY_PRODUCT, greater(least, -_PAST_ANY_PRODUCT)))


@kernel
def screen_run(
    screen: Screen, hits: Hits, rounded: Rows, offset: Rows, scale: float, start: int, stop: int
) -> int:
    """List the points where q·x - |x|² / 2 is large enough, `SCREEN_BLOCK` at a time."""
    count, least = 0, _least_products(screen, scale)
    for at in range(start, stop, SCREEN_BLOCK):
        block = offset[at:]
        a, b, c, d = copies(block[0]), copies(block[1]), copies(block[2]), copies(block[3])
        e, f, g, h = copies(block[4]), copies(block[5]), copies(block[6]), copies(block[7])
        for pair in range(rounded.shape[1]):
            query = load(screen.rounded, pair)
            a = a + pair_products(query, item(rounded, at, pair))
            b = b + pair_products(query, item(rounded, at + 1, pair))
            c = c + pair_products(query, item(rounded, at + 2, pair))
            d = d + pair_products(query, item(rounded, at + 3, pair))
            e = e + pair_products(query, item(rounded, at + 4, pair))
            f = f + pair_products(query, item(rounded, at + 5, pair))
            g = g + pair_products(query, item(rounded, at + 6, pair))
            h = h + pair_products(query, item(rounded, at + 7, pair))
        most = greater(greater(greater(a, b), greater(c, d)), greater(greater(e, f), greater(g, h)))
        if least <= most:
            position = at
            for product in (a, b, c, d, e, f, g, h):
                if position < stop:
                    count = record(hits, count, position, least <= product)
                position += 1
    return count
