"""Matching two sorted lists of texts, such as the node ids of two fits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Rows
from densigraph.algorithms.kernels.jit import inline, kernel


class Texts(NamedTuple):
    """Text i is the bytes from `start[i]` to `start[i + 1]`."""

    start: Rows
    data: NDArray[np.uint8]


def merge_places(known: Texts, wanted: Texts) -> Rows:
    """The place of each wanted text in `known`, or -1. Both are distinct and ascending."""
    places = np.full(len(wanted.start) - 1, -1, np.int32)
    _merge(_read_only(known), _read_only(wanted), places)
    return places


def _read_only(texts: Texts) -> Texts:
    """Views of one type, however the texts are held, so that one compiled kernel serves."""
    views = Texts(texts.start.view(), texts.data.view())
    for view in views:
        view.setflags(write=False)
    return views


@kernel
def _merge(known: Texts, wanted: Texts, places: Rows) -> None:
    place = each = 0
    while place < len(known.start) - 1 and each < len(places):
        order = _compare(known, place, wanted, each)
        if order == 0:
            places[each] = place
        place += order <= 0
        each += order >= 0


@inline
def _compare(one: Texts, at: int, other: Texts, other_at: int) -> int:
    start, other_start = one.start[at], other.start[other_at]
    length, other_length = one.start[at + 1] - start, other.start[other_at + 1] - other_start
    for step in range(min(length, other_length)):
        byte, other_byte = one.data[start + step], other.data[other_start + step]
        if byte != other_byte:
            return -1 if byte < other_byte else 1
    return int(length - other_length)
