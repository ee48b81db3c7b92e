"""The subsets of k elements that two or more sorted lists have in common.

Subsets grow an element at a time, in the lists' order. One that only a single list has is
dropped, with all that it would begin. So the work is at most the number of all k-subsets, and
usually far less.
"""

import threading
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.checks import MOST_NODES
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.graphs.adjacency import CHUNK, Adjacency
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import AHEAD, prefetch
from densigraph.algorithms.workers import Workers


class Subsets(NamedTuple):
    """The nodes that hold each subset, one subset after another."""

    holder: Rows
    holder_count: Rows
    """For each subset."""
    lengths: list[Floats]
    """If the lists have lengths: for each of the k elements, its length in each holder's list."""


class _Choices(NamedTuple):
    """For each holder of a shorter subset, the entries of its list that may come next."""

    first: Longs
    stop: Longs
    subset_start: Longs
    """Where each subset's holders begin, and then where the last one's end."""


class _Extended(NamedTuple):
    """The holders of subsets that are one element longer."""

    parent: Longs
    """Each one's place among the holders of the shorter subsets."""
    entry: Longs
    """The new element's, in its list."""
    holder_count: Rows


def check_room(edge_count: int, most_edges: int) -> None:
    """Refuse a graph of shared via nodes that has grown too large."""
    if edge_count > most_edges:
        raise InvalidInput(
            "So many nodes share so many via nodes that their links do not fit in memory. "
            "Leave the commonest via nodes out with maxDegree, or give a smaller minShared."
        )


def common_subsets(
    lists: Adjacency, element_count: int, width: int, most_edges: int, workers: Workers
) -> Subsets:
    """The subsets of `width` elements, where a node's list is its neighbours, in ascending order.

    With no lengths, all that matters is which nodes hold one together. So a subset may be left
    out if another has all of its holders.
    """
    has_lengths = bool(len(lists.length))
    holder = np.flatnonzero(lists.stop - lists.start >= width).astype(np.int32)
    subsets = Subsets(holder, np.full(min(len(holder), 1), len(holder), np.int32), [])
    next_entry = lists.start[holder]
    for still_to_pick in reversed(range(width)):
        if not len(subsets.holder):
            break
        choices = _Choices(
            first=next_entry,
            stop=lists.stop[subsets.holder] - still_to_pick,
            subset_start=np.cumulative_sum(subsets.holder_count, include_initial=True),
        )
        may_omit = not still_to_pick and not has_lengths
        room = most_edges // (len(subsets.lengths) + 1)
        parent, entry, holder_count = _extended(
            lists.neighbour, element_count, choices, may_omit, room, workers
        )
        lengths = [length[parent] for length in subsets.lengths]
        if has_lengths:
            lengths.append(lists.length[entry])
        subsets, next_entry = Subsets(subsets.holder[parent], holder_count, lengths), entry + 1
    return subsets


def _extended(
    element: Rows,
    element_count: int,
    choices: _Choices,
    may_omit: bool,
    room: int,
    workers: Workers,
) -> _Extended:
    """Extend all subsets, in runs of about `CHUNK` choices."""
    counts = choices.stop - choices.first
    choices_before = np.cumulative_sum(counts, include_initial=True)[choices.subset_start]
    cuts = np.searchsorted(choices_before, range(0, choices_before[-1], CHUNK))
    of_thread, holder_counts = threading.local(), []

    def extend(span: tuple[int, int]) -> list[NDArray[Any]]:
        first, last = span
        if not hasattr(of_thread, "tally"):
            of_thread.tally = np.zeros(element_count, np.int32)
        most = int(choices_before[last] - choices_before[first])
        # A choice takes under a quarter of an edge's memory, and its place must fit the tally.
        check_room(most, min(4 * room, MOST_NODES))
        out = _Extended(
            np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most // 2, np.int32)
        )
        holders, subsets = _extend(element, choices, of_thread.tally, may_omit, out, first, last)
        holder_counts.append(holders)
        check_room(sum(holder_counts), room)
        kept = out.parent[:holders], out.entry[:holders], out.holder_count[:subsets]
        return [column.copy() for column in kept]

    parts = workers.map(extend, list(pairwise(sorted({*cuts.tolist(), len(choices_before) - 1}))))
    return _Extended._make(map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _extend(
    element: Rows,
    choices: _Choices,
    tally: Rows,
    may_omit: bool,
    out: _Extended,
    first: int,
    last: int,
) -> tuple[int, int]:
    """A counting sort of each subset's choices by element. Counts the new holders and subsets.

    An element's `tally` is first its count, then minus one more than the next place for a holder
    of it, and 0 again at the end.
    """
    holders = subsets = 0
    for subset in range(first, last):
        start, stop = choices.subset_start[subset], choices.subset_start[subset + 1]
        held_by_all = _count(element, choices, tally, start, stop)
        first_new, place = subsets, holders
        for parent in range(start, stop):
            for entry in range(choices.first[parent], choices.stop[parent]):
                chosen = element[entry]
                is_covered = may_omit and held_by_all >= 0 and chosen != held_by_all
                if tally[chosen] == 1 or is_covered:
                    tally[chosen] = 0
                    continue
                if tally[chosen] > 1:
                    count = tally[chosen]
                    out.holder_count[subsets], tally[chosen] = count, -(holders + 1)
                    holders, subsets = holders + count, subsets + 1
                out.parent[-tally[chosen] - 1], out.entry[-tally[chosen] - 1] = parent, entry
                tally[chosen] -= 1
        for new in range(first_new, subsets):
            tally[element[out.entry[place]]] = 0
            place += out.holder_count[new]
    return holders, subsets


@inline
def _count(element: Rows, choices: _Choices, tally: Rows, start: int, stop: int) -> int:
    """Tally the choices of one subset's holders. Returns an element that all have, or -1."""
    held_by_all, end = -1, len(choices.first) - 1
    for parent in range(start, stop):
        prefetch(element, choices.first[min(parent + 2 * AHEAD, end)])
        soon = min(parent + AHEAD, end)
        for entry in range(choices.first[soon], min(choices.stop[soon], choices.first[soon] + 4)):
            prefetch(tally, element[entry])
        for entry in range(choices.first[parent], choices.stop[parent]):
            tally[element[entry]] += 1
            if tally[element[entry]] == stop - start:
                held_by_all = element[entry]
    return held_by_all
