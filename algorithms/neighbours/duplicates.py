"""Equal points, which are searched as one: the first row stands for all its copies."""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Longs, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.neighbours.lists import EMPTY, ROW_BITS


class Duplicates(NamedTuple):
    fingerprints: Longs
    """Of the distinct points, ascending."""
    first_rows: Rows
    """For each of those, the smallest row that has it."""
    next_copy: Rows
    """For each row, the next that is equal to it, or -1."""


def find_duplicates(fingerprints: Longs) -> Duplicates:
    order = np.argsort(fingerprints, kind="stable").astype(np.int32)
    ascending = fingerprints[order]
    repeats = np.flatnonzero(ascending[1:] == ascending[:-1]) + 1
    next_copy = np.full(len(order), -1, np.int32)
    next_copy[order[repeats - 1]] = order[repeats]
    return Duplicates(np.delete(ascending, repeats), np.delete(order, repeats), next_copy)


def places_among(ascending: Longs, fingerprints: Longs) -> Rows:
    """Where each fingerprint is among the `ascending` ones, or -1."""
    places = ascending.searchsorted(fingerprints).astype(np.int32)
    is_there = places < len(ascending)
    is_there[is_there] = ascending[places[is_there]] == fingerprints[is_there]
    return np.where(is_there, places, -1)


def with_copies(next_copy: Rows, lists: Longs, excluded: Rows, count: int) -> Longs:
    """Lists of first rows as lists of all rows, each without its `excluded` row."""
    full = np.full((len(lists), count), EMPTY)
    if count:
        _add_copies(next_copy, lists, excluded, full)
    return full


@kernel
def _add_copies(next_copy: Rows, lists: Longs, excluded: Rows, full: Longs) -> None:
    last = full.shape[1] - 1
    for query in range(len(lists)):
        keys, filled = full[query], 0
        for rank in range(lists.shape[1]):
            row = np.int32(lists[query, rank])
            distance = lists[query, rank] >> ROW_BITS << ROW_BITS
            while row >= 0 and distance + row < keys[last]:
                if row != excluded[query]:
                    place = min(filled, last)
                    while place > 0 and keys[place - 1] > distance + row:
                        keys[place] = keys[place - 1]
                        place -= 1
                    keys[place] = distance + row
                    filled += 1
                row = next_copy[row]
