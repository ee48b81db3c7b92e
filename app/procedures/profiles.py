"""What one property is like in each group of nodes or edges, as columns of `clusterSummary`."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.algorithms.analysis.profile import mean_and_median, mean_and_median_longitude
from densigraph.algorithms.analysis.typical import Ranked, commonest_values, keywords
from densigraph.algorithms.arrays import Floats, Rows
from densigraph.app.procedures.per_node import to_arrow
from densigraph.app.schema.errors import Refusal
from densigraph.app.spaces.measurements import words_of
from densigraph.graph_store.values import TIMESTAMP, type_name

NOT_NUMBERS = (pa.string(), pa.bool_(), TIMESTAMP)
"""The types that `other_profile` describes."""

_LONGITUDE = re.compile(r"\b(longitude|lon|lng)\b")
_MOST_CHARACTERS = 2000
"""Of a text, for its keywords."""
_MOST_TEXTS = 1000
"""Of a group, for its keywords."""

Columns = dict[str, pa.Array]
"""Each has one entry for each group."""

Described = tuple[str | None, str | None, Columns]
"""A property's name, the label of its edges, and its columns."""


class Membership(NamedTuple):
    """The group that each row is in, counting from 0."""

    of_row: Rows
    total: int
    """How many groups there are."""


def number_profile(values: Floats, groups: Membership, *, is_longitude: bool = False) -> Columns:
    """The mean and the median."""
    describe = mean_and_median_longitude if is_longitude else mean_and_median
    mean, median = describe(groups.of_row, groups.total, values)
    return {"mean": to_arrow(mean), "median": to_arrow(median)}


def is_named_longitude(name: str, values: Floats) -> bool:
    """Whether a property that the distance does not read is plainly a longitude."""
    return bool(_LONGITUDE.search(words_of(name))) and not (np.abs(values) > 360).any()


def other_profile(values: pa.Array, groups: Membership, most: int) -> Columns:
    """The span of timestamps, or the commonest values of text or booleans."""
    if values.type == TIMESTAMP:
        table = pa.table({"group": groups.of_row, "at": values})
        spans = table.group_by("group").aggregate([("at", "min"), ("at", "max")])
        spans = spans.take(pc.index_in(np.arange(groups.total, dtype=np.int32), spans["group"]))
        return {
            "earliest": spans["at_min"].combine_chunks(),
            "latest": spans["at_max"].combine_chunks(),
        }
    names, numbers = _numbered(values.cast(pa.string()))
    ranked = commonest_values(groups.of_row, groups.total, numbers, most)
    return {"commonest": names_of(ranked, names), "commonestCounts": counts_of(ranked)}


def keywords_of(texts: pa.Array, name: str, groups: Membership, most: int) -> pa.Array:
    """The words that set each group's texts apart, from an even sample of a large group."""
    if texts.type != pa.string():
        kind = type_name(texts.type)
        raise Refusal(
            f"textProperty: {name!r} holds {kind} values, not text.", field="textProperty"
        )
    order = np.argsort(groups.of_row, kind="stable")
    stride = np.bincount(groups.of_row)[groups.of_row[order]] // _MOST_TEXTS + 1
    sample = order[np.arange(len(order)) % stride == 0]
    starts = pc.utf8_slice_codeunits(texts.take(sample), 0, _MOST_CHARACTERS)
    lists = pc.split_pattern_regex(pc.utf8_lower(starts), r"[^\pL\pM\pN]+")
    names, numbers = _numbered(lists.flatten())
    is_word = np.asarray(pc.match_substring_regex(names, r"\pL.|.\pL"))
    numbers = np.where(is_word[numbers], numbers, np.int32(-1))
    rows = np.asarray(pc.list_parent_indices(lists))
    return names_of(keywords(groups.of_row[sample], groups.total, rows, numbers, most), names)


def names_of(ranked: Ranked, names: pa.Array) -> pa.Array:
    return pa.ListArray.from_arrays(ranked.offsets, names.take(ranked.value))


def counts_of(ranked: Ranked) -> pa.Array:
    return pa.ListArray.from_arrays(ranked.offsets, pa.array(ranked.holders))


def _numbered(texts: pa.Array) -> tuple[pa.Array, Rows]:
    """The distinct texts in order, and each one's place among them; -1 for null."""
    names = pc.unique(texts).drop_null().sort()
    return names, np.asarray(pc.index_in(texts, names).fill_null(-1))
