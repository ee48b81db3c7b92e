"""What each group has in common: its commonest values, its keywords, the nodes that it shares.

Groups and values are numbered from 0, and a value of -1 is missing. Ties go to the smaller value.
"""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.analysis.profile import first_rows
from densigraph.algorithms.arrays import Floats, Longs, Rows


class Ranked(NamedTuple):
    """Lists of values, best first. Group g has the entries `offsets[g]` to `offsets[g + 1]`."""

    offsets: Longs
    value: Longs
    holders: Longs
    """How many of the group's rows have the value."""


class _Tally(NamedTuple):
    """The pairs of a group and a value that occur, in order, and how many rows each has."""

    group: Longs
    value: Longs
    holders: Longs

    def best(self, score: Floats, group_count: int, most: int) -> Ranked:
        """Up to `most` values of each group, among those that score above 0."""
        scoring = np.flatnonzero(score > 0)
        groups = self.group[scoring].astype(np.int32)
        entries, offsets = first_rows(groups, group_count, -score[scoring], most)
        return Ranked(offsets, self.value[scoring[entries]], self.holders[scoring[entries]])


def commonest_values(groups: Rows, group_count: int, values: Rows, most: int) -> Ranked:
    """The values that most of each group's rows have. Each row has one."""
    tally = _tally(groups, np.arange(len(groups)), values)
    return tally.best(tally.holders.astype(np.float64), group_count, most)


def keywords(groups: Rows, group_count: int, row: Longs, word: Rows, most: int) -> Ranked:
    """The words that set each group's rows apart, where `row[i]` has `word[i]`.

    A word that a share p of the group's rows have, and a share q of the others, scores
    p (1 - q) log(p / q). So one that is common everywhere needs no list of stop words.
    """
    tally, sizes = _tally(groups, row, word), np.bincount(groups, minlength=group_count)
    elsewhere = np.bincount(tally.value, tally.holders)[tally.value] - tally.holders
    inside = tally.holders / sizes[tally.group]
    outside = (elsewhere + 0.5) / (len(groups) - sizes[tally.group] + 1)
    score = inside * (1 - outside) * np.log(inside / outside)
    return tally.best(np.where(tally.holders > 1, score, 0), group_count, most)


def shared_nodes(
    groups: Rows, group_count: int, row: Rows, node: Rows, most: int
) -> tuple[Ranked, Floats]:
    """The nodes that tie each group together, where `row[i]` has an edge to `node[i]`; and the
    total score of each group's nodes.

    A node with edges to d rows, m of them in the group, scores (m - 1) m / d: the links that it
    makes within the group, times the share of it that is the group's own.
    """
    tally = _tally(groups, row, node)
    degree = np.bincount(tally.value, tally.holders)[tally.value]
    score = (tally.holders - 1) * tally.holders / degree
    totals = np.bincount(tally.group, score, group_count).astype(np.float64)
    return tally.best(score, group_count, most), totals


def _tally(groups: Rows, row: Longs | Rows, value: Rows) -> _Tally:
    """A row that has a value twice counts once."""
    width, known = int(value.max(initial=0)) + 1, value >= 0
    held = np.unique(row[known].astype(np.int64) * width + value[known])
    pairs = groups[held // width].astype(np.int64) * width + held % width
    pairs, holders = np.unique(pairs, return_counts=True)
    return _Tally(pairs // width, pairs % width, holders)
