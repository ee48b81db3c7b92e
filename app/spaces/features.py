"""Properties as columns of numbers: a *feature* for each property, read alike from any rows."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Rows
from densigraph.app.schema.errors import Refusal
from densigraph.app.spaces.names import as_floats, node_name, node_values, stray_word
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.values import parsed_times, type_name

MAX_CATEGORIES = 300

Block = NDArray[Any]
"""A row of numbers for each node, NaN where one is missing. Narrow vectors stay narrow."""


class Feature(NamedTuple):
    """How one property becomes numbers."""

    name: str
    kind: Literal["number", "vector", "boolean", "category", "time"]
    width: int = 1
    categories: tuple[str, ...] = ()
    """A category's number is its place here. One that is not here gets the next number."""
    origin: int = 0
    """A time is the seconds since this many microseconds after 1970, so that no digit is lost."""

    @property
    def dimensions(self) -> list[str]:
        """The names of its columns."""
        if self.kind != "vector":
            return [self.name]
        return [f"{self.name}[{position}]" for position in range(self.width)]

    def numbers(self, values: pa.Array, key: str) -> Block:
        """The column of a feature that is not a vector. Errors name the config's `key`."""
        if self.kind == "category" and values.type == pa.string():
            place = pc.index_in(values, pa.array(self.categories, pa.string()))
            unseen = pc.and_(values.is_valid(), place.is_null())
            values = pc.if_else(unseen, len(self.categories), place).cast(pa.int64())
        elif self.kind == "boolean" and values.type == pa.bool_():
            values = values.cast(pa.int64())
        elif self.kind == "time" and pa.types.is_timestamp(values.type):
            microseconds = pc.subtract(values.cast(pa.int64()), self.origin)
            values = pc.divide(microseconds.cast(pa.float64(), safe=False), 1e6)
        elif self.kind in ("category", "boolean") and values.null_count < len(values):
            wanted = "text" if self.kind == "category" else "true or false"
            kind = type_name(values.type)
            raise Refusal(f"{key}: {self.name!r} holds {kind} values, not {wanted}.", field=key)
        elif self.kind == "time":  # seconds since 1970
            return as_floats(values, self.name, key)[:, None] - self.origin / 1e6
        return as_floats(values, self.name, key)[:, None]


def read_feature(
    snapshot: Snapshot, name: str, key: str, rows: Rows, *, categories: bool = False
) -> tuple[Feature, Block]:
    """A property of some nodes. Text and booleans are refused unless `categories`."""
    values = node_values(snapshot, name, key)
    if pa.types.is_list(values.type) and key != "time":
        block = vectors_of(values, name, key, rows, lambda row: f"node {node_name(snapshot, row)}")
        return Feature(name, "vector", block.shape[1]), block
    feature = Feature(name, "number")
    if values.type == pa.float64() and not values.null_count and key != "time":
        return feature, np.asarray(values).take(rows)[:, None]
    values = values.take(rows)
    if key == "time":
        if values.type == pa.string() and (times := parsed_times(values)) is not None:
            values = times
        feature = _time(values, name)
    elif categories and values.type == pa.bool_():
        feature = Feature(name, "boolean")
    elif categories and values.type == pa.string() and not stray_word(values):
        feature = _category(values, name, key)
    return feature, np.require(feature.numbers(values, key), requirements="W")


def _time(values: pa.Array, name: str) -> Feature:
    if pa.types.is_timestamp(values.type):
        return Feature(name, "time", origin=pc.min(values.cast(pa.int64())).as_py() or 0)
    if values.type not in (pa.int64(), pa.float64()):
        raise Refusal(
            f"time: {name!r} holds {type_name(values.type)} values. It takes timestamps, text that "
            "is all like 2031-05-17T09:30:00Z, or seconds.",
            field="time",
        )
    return Feature(name, "time")


def _category(values: pa.Array, name: str, key: str) -> Feature:
    categories = pc.unique(values).drop_null()
    if len(categories) > MAX_CATEGORIES:
        raise Refusal(
            f"{key}: {name!r} has {len(categories):,} different texts, and a category may have "
            f"{MAX_CATEGORIES}. Leave it out, group its values, or name it in partitionBy.",
            field=key,
        )
    return Feature(name, "category", categories=tuple(categories.sort().to_pylist()))


def vectors_of(
    values: pa.Array, name: str, key: str, rows: Rows, subject: Callable[[int], str]
) -> Block:
    """Some rows of a column of lists, which must be of one length. `subject` names a row."""
    elements, offsets = values.values, np.asarray(values.offsets)
    is_narrow = elements.type in (pa.float32(), pa.int8()) and not elements.null_count
    if pa.types.is_integer(elements.type) and not is_narrow:
        elements = elements.cast(pa.int64())
    elif elements.type == pa.float32() and not is_narrow:
        elements = elements.cast(pa.float64())
    numbers = np.asarray(elements) if is_narrow else as_floats(elements, name, key)
    lengths = np.diff(offsets)
    if len(values) and not values.null_count and lengths.min() == lengths.max() > 0:
        return numbers[offsets[0] : offsets[-1]].reshape(len(values), -1).take(rows, axis=0)
    present = np.asarray(values.is_valid())[rows]
    holders = rows[present]
    lengths = lengths[holders]
    if len(odd := np.flatnonzero(lengths != lengths[:1])):
        raise Refusal(
            f"{key}: the vectors in {name!r} differ in length: {subject(holders[0])} has "
            f"{lengths[0]} numbers and {subject(holders[odd[0]])} has {lengths[odd[0]]}.",
            field=key,
        )
    if not lengths.any():
        return np.full((len(rows), 1), np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(numbers, lengths[0])
    block = windows[np.where(present, offsets[rows], 0)]
    if not present.all():
        block = block.astype(np.promote_types(block.dtype, np.float32), copy=False)
        block[~present] = np.nan
    return block
