"""Lengths as whole numbers of one decimal step, so that adding them in any order is exact.

Where the lengths are short decimals, as typed ones are, the step is their last place and
nothing is lost: 0.1, 0.2 and 0.3 become 1, 2 and 3. Otherwise each is rounded down at the
13th digit of the longest, outliers aside. It never grows, so an edge of length w is within w.

Steps are held in floats, so no range of lengths overflows or collapses. The price is that a
path of over 2**53 steps, or across an edge too short to round, is summed to 16 digits only.
"""

import math
import struct
import sys
from bisect import bisect_right
from functools import lru_cache

import numpy as np

from densigraph.algorithms.arrays import Floats
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.graphs.adjacency import CHUNK
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.workers import Workers

_INFINITY_BITS = 0x7FF << 52
_DIGITS = 13
_OUTLIER = 100.0
"""Lengths over this many times the median do not coarsen the step."""
_FEWEST_STEPS = 1e6
"""A shorter length keeps its fraction of a step."""


def convert_to_steps(length: Floats, workers: Workers) -> float:
    """Rewrite `length` in steps, keeping its order, and return the steps in a length of 1."""
    maxima = workers.over(len(length), CHUNK, lambda first, last: length[first:last].max())
    longest = float(max(maxima, default=0.0))
    if longest == 0:
        length.fill(0.0)  # some may be -0.0
        return 1.0
    room = sys.float_info.max / 4 / len(length) / longest
    if room < 1:
        raise InvalidInput(f"An edge of length {longest:g} is too long to add up. Scale it down.")
    scale = _scale(length, longest, int(math.log10(min(room, 1e308))), workers)
    workers.over(len(length), CHUNK, _round_down, length, scale)
    return scale


@lru_cache(maxsize=64)
def steps_within(distance: float, scale: float) -> float:
    """The most steps that are reported as `distance` or less."""
    beyond = bisect_right(range(_INFINITY_BITS), distance, key=lambda bits: _float(bits) / scale)
    return _float(beyond - 1)


def are_whole(length: Floats, scale: float, workers: Workers) -> bool:
    """Whether every length is a whole number of steps, with `scale` steps in a length of 1."""
    if not _all_whole(length, scale, 0, min(len(length), 1024)):  # as most scales fail at once
        return False
    return all(workers.over(len(length), CHUNK, _all_whole, length, scale))


def _float(bits: int) -> float:
    return float(struct.unpack("d", struct.pack("q", bits))[0])


def _scale(length: Floats, longest: float, most_places: int, workers: Workers) -> float:
    sample = length[:: len(length) // 1024 + 1]
    median = float(np.quantile(np.append(sample[sample > 0], longest), 0.5, method="lower"))
    fine, finest = (
        min(max(_DIGITS - 1 - math.floor(math.log10(value)), 0), most_places)
        for value in (min(longest, _OUTLIER * median), median)
    )
    for places in range(finest + 1):
        if are_whole(length, 10.0**places, workers):
            return 10.0**places
    return 10.0**fine


@kernel
def _all_whole(length: Floats, scale: float, first: int, last: int) -> bool:
    for value in length[first:last]:  # noqa: SIM110 (numba has no generator expressions)
        if np.rint(value * scale) / scale != value:
            return False
    return True


@kernel
def _round_down(length: Floats, scale: float, first: int, last: int) -> None:
    for entry in range(first, last):
        value = length[entry]
        steps = np.rint(value * scale)
        if steps / scale != value:
            steps = value * scale if steps < _FEWEST_STEPS else steps - (steps / scale > value)
            while steps / scale > value:
                steps = np.nextafter(steps, 0.0)
        length[entry] = abs(steps)
