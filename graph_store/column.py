"""An immutable map from keys to values, in which a change costs about its own size.

A key is the number that a node or an edge gets when it is made. Keys only grow, and none is
used twice. A column is a stack of layers: a newer one hides the older, and a null hides a value
altogether. Each layer is longer than all the newer ones together, so n values take at most
log2(n) layers and 2n entries.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Lock

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from densigraph.graph_store.ids import IdIndex
from densigraph.graph_store.values import value_bytes, wide_type, widened

Keys = NDArray[np.int64]
Rows = NDArray[np.int32]
Mask = NDArray[np.bool_]

FEW = 64
CELL_BYTES = 9
"""What a number or an offset takes in an array, with its bit for null."""
_NUMBERS = (pa.int64(), pa.float64())
_BLOCK_BYTES = 1 << 20
"""Vectors from several layers are gathered this much at a time."""


def valid(values: pa.Array) -> Mask:
    """Where the values are not null."""
    if not values.null_count:
        return np.ones(len(values), np.bool_)
    return np.asarray(values.is_valid())


def spread(keys: Keys) -> Keys:
    """A few keys, evenly spaced."""
    return keys[:: len(keys) // FEW + 1]


def locate(keys: Keys, wanted: Keys) -> Keys:
    """The position in the ascending `keys` of each key wanted, or -1."""
    if not len(keys):
        return np.full(len(wanted), -1)
    span = keys[-1] - keys[0] + 1
    if span > 8 * len(wanted):
        at = keys.searchsorted(wanted)
        return np.where(keys.take(at, mode="clip") == wanted, at, -1)
    table = np.full(span + 2, -1)  # Keys out of range are clipped to its two ends.
    table[keys - (keys[0] - 1)] = np.arange(len(keys))
    return np.asarray(table.take(wanted - (keys[0] - 1), mode="clip"))


def take(values: pa.Array, at: NDArray[np.integer]) -> pa.Array:
    """The values at these positions, and null for -1."""
    if at.min(initial=0) < 0:
        return values.take(pa.array(at, mask=at < 0))
    if len(at) == len(values) and (at[1:] > at[:-1]).all():
        return values
    return values.take(at)


@dataclass(frozen=True, eq=False)
class Layer:
    """Values for distinct, ascending keys."""

    keys: Keys
    values: pa.Array

    @classmethod
    def of(cls, keys: Keys, values: pa.Array) -> "Layer":
        """Take keys in any order. Of a key's values, the last stands."""
        if (keys[1:] > keys[:-1]).all():
            return cls(keys, values)
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        last = np.append(keys[1:] != keys[:-1], True)
        return cls(keys[last], values.take(order[last]))

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def nbytes(self) -> int:
        return int(self.values.nbytes)

    @cached_property
    def wide_bytes(self) -> int:
        """`nbytes`, once its lists are widened."""
        if wide_type(self.values.type) == self.values.type:
            return self.nbytes
        return CELL_BYTES * len(self) + int(value_bytes(self.values, slice(None)).sum())

    @cached_property
    def holds_vectors(self) -> bool:
        """Whether its values are lists of numbers, with no null inside any."""
        if not pa.types.is_list(kind := wide_type(self.values.type)):
            return False
        return kind.value_type in _NUMBERS and not self.values.values.null_count

    @cached_property
    def largest_value_bytes(self) -> int:
        """The most that the text or the elements of one value take."""
        return int(value_bytes(self.values, slice(None)).max(initial=0))

    @cached_property
    def index(self) -> IdIndex:
        """For a layer of node ids. It lives as long as the layer, whatever is stacked on it."""
        return IdIndex(self.values)

    def has_key(self, key: int) -> bool:
        at = self.keys.searchsorted(key)
        return bool(at < len(self.keys) and self.keys[at] == key)

    def covers(self, keys: Keys) -> bool:
        """Whether these are exactly its keys."""
        return self.keys is keys or np.array_equal(self.keys, keys)

    def only(self, kept: Mask) -> "Layer":
        return self if kept.all() else Layer(self.keys[kept], self.values.filter(kept))

    def without_nulls(self) -> "Layer":
        return self.only(valid(self.values)) if self.values.null_count else self


def _joined(arrays: Sequence[pa.Array]) -> pa.Array:
    """The arrays as one. Lists stay narrow only if all are held alike."""
    if len(arrays) == 1:
        return arrays[0]
    if len({array.type for array in arrays}) > 1:
        arrays = [widened(array) for array in arrays]
    return pa.concat_arrays(arrays)


def _merged(layers: Sequence[Layer]) -> Layer:
    top = layers[-1]
    if all(top.covers(layer.keys) for layer in layers[:-1]):
        return top
    if patched := _patched(layers):
        return patched
    keys = np.concatenate([layer.keys for layer in layers])
    if all(layer.holds_vectors for layer in layers):
        is_appended = (keys[1:] > keys[:-1]).all()
        if not is_appended or _are_mixed(layers):
            keys = np.sort(keys, kind="stable")
            keys = keys[np.append(keys[1:] != keys[:-1], True)]
            return Layer(keys, _vectors_at(layers, keys))
    return Layer.of(keys, _joined([layer.values for layer in layers]))


def _patched(layers: Sequence[Layer]) -> Layer | None:
    """The layers as one with no sort, if the newer ones only replace numbers of the oldest."""
    oldest, *newer = layers
    if any(layer.values.type not in _NUMBERS or layer.values.null_count for layer in layers):
        return None
    if any(layer.keys[-1] > oldest.keys[-1] for layer in newer):
        return None
    numbers = np.array(oldest.values)
    for layer in newer:
        if (at := locate(oldest.keys, layer.keys)).min() < 0:
            return None
        numbers[at] = layer.values
    return Layer(oldest.keys, pa.array(numbers))


def _are_mixed(layers: Sequence[Layer]) -> bool:
    """Whether their lists differ in width, so that joining them widens all."""
    return len({layer.values.type for layer in layers}) > 1


def _joined_bytes(layers: Sequence[Layer]) -> int:
    """The size of the layers' values as one array."""
    if _are_mixed(layers):
        return sum(layer.wide_bytes for layer in layers)
    return sum(layer.nbytes for layer in layers)


def _picked(layers: Sequence[Layer], keys: Keys) -> pa.Array | None:
    """The newest value of each key, or None if no layer has any of them."""
    pieces, source, count = [], np.full(len(keys), -1), 0
    for layer in layers:
        at = locate(layer.keys, keys)
        if len(found := np.flatnonzero(at >= 0)):
            pieces.append(layer.values.take(at[found]))
            source[found] = np.arange(count, count + len(found))
            count += len(found)
    return take(_joined(pieces), source) if pieces else None


def _vectors_at(layers: Sequence[Layer], keys: Keys) -> pa.Array:
    """`_picked` for vectors, a block at a time, so that the result is the only large copy."""
    kind = wide_type(layers[0].values.type) if _are_mixed(layers) else layers[0].values.type
    lengths, is_null = np.zeros(len(keys), np.int64), np.ones(len(keys), np.bool_)
    for layer in layers:
        at = locate(layer.keys, keys)
        found = at >= 0
        is_null[found] = ~valid(layer.values)[at[found]]
        lengths[found] = np.diff(layer.values.offsets)[at[found]]
    offsets = np.append(0, np.where(is_null, 0, lengths).cumsum())
    elements = np.empty(offsets[-1], kind.value_type.to_pandas_dtype())
    step = max(1, _BLOCK_BYTES * len(keys) // max(elements.nbytes, 1))
    for start in range(0, len(keys), step):
        stop = min(start + step, len(keys))
        if (block := _picked(layers, keys[start:stop])) is not None:
            elements[offsets[start] : offsets[stop]] = block.flatten()
    nulls = pa.array(is_null) if is_null.any() else None
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), elements, mask=nulls)


class Column:
    """The layers of one property, oldest first. None is empty, and all have one type.

    Lists come out as they are held, which may be narrower than `type`.
    """

    def __init__(self, layers: Sequence[Layer] = ()) -> None:
        self.layers = tuple(filter(len, layers))
        self._length = sum(map(len, self.layers))
        self.stored_type: pa.DataType = self.layers[0].values.type if self.layers else pa.null()
        self.type = wide_type(self.stored_type)
        self.version = object()  # Stands for the column without keeping it in memory.
        self._dense: tuple[Keys, pa.Array] | None = None
        self._building = Lock()
        """`nbytes` has room for one dense copy, so readers that come together wait for the same."""
        self.copy_bytes = 0
        """What the remembered dense copy takes."""
        self.extra_bytes = 0
        """The part of `copy_bytes` for which `nbytes` leaves no room."""

    def __len__(self) -> int:
        return self._length

    @cached_property
    def nbytes(self) -> int:
        """Its memory, with room for the dense copy that a reader needs of several layers."""
        return sum(layer.nbytes + layer.keys.nbytes for layer in self.layers) + self._room_for_copy

    @property
    def _room_for_copy(self) -> int:
        return _joined_bytes(self.layers) if len(self.layers) > 1 else 0

    @property
    def largest_value_bytes(self) -> int:
        return max((layer.largest_value_bytes for layer in self.layers), default=0)

    def put(self, layer: Layer) -> "Column":
        """This column with a layer on top."""
        if not len(layer):
            return self
        layers = (*self.layers, layer)
        start = self._first_merged(len(layer))
        top = _merged(layers[start:])
        return Column((*layers[:start], top if start else top.without_nulls()))

    def merge_bytes(self, count: int) -> int:
        """The size of the layers that a new one of up to `count` values would be merged with."""
        merged = self.layers[self._first_merged(count) :]
        return sum(layer.nbytes + layer.keys.nbytes for layer in merged)

    def widening_bytes(self, layer: Layer) -> int:
        """How much more than `merge_bytes` it takes to put on lists of another width."""
        layers = (*self.layers, layer)
        if not _are_mixed(layers) or all(layer.covers(old.keys) for old in self.layers):
            return 0
        if not _are_mixed(self.layers):  # from now on `nbytes` has room for a wide copy of all
            return max(_joined_bytes(layers) - self._room_for_copy, 0)
        merged = layers[self._first_merged(len(layer)) :]
        return max(_joined_bytes(merged) - sum(each.nbytes for each in merged), 0)

    def _first_merged(self, count: int) -> int:
        """The oldest layer that `count` more values would make too short for its place."""
        start, newer = len(self.layers), count
        for level in reversed(range(len(self.layers))):
            if len(self.layers[level]) <= newer:
                start = level
            newer += len(self.layers[level])
        return start

    def flat(self) -> Layer:
        """All of its values, as one layer without nulls."""
        if not self.layers:
            return Layer(np.empty(0, np.int64), pa.nulls(0))
        return _merged(self.layers).without_nulls()

    def get(self, key: int) -> pa.Scalar:
        """One value, which may be null."""
        for layer in reversed(self.layers):
            at = layer.keys.searchsorted(key)
            if at < len(layer.keys) and layer.keys[at] == key:
                return layer.values[at]
        return pa.NA

    def at(self, keys: Keys) -> pa.Array:
        """The values for keys in any order, and null where there is none."""
        if len(keys) * 8 < len(self):
            picked = _picked(self.layers, keys)
            return pa.nulls(len(keys), self.type) if picked is None else picked
        if len(self.layers) > 1 and all(layer.holds_vectors for layer in self.layers):
            return _vectors_at(self.layers, keys)
        flat = self.flat()
        return flat.values if flat.covers(keys) else take(flat.values, locate(flat.keys, keys))

    def view(self, keys: Keys) -> pa.Array:
        """`at`, with no copy if the keys are a stretch of the only layer."""
        if len(self.layers) == 1 and len(keys):
            [layer] = self.layers
            start = layer.keys.searchsorted(keys[0])
            if np.array_equal(layer.keys[start : start + len(keys)], keys):
                return layer.values[start : start + len(keys)]
        return self.at(keys)

    def dense(self, keys: Keys) -> pa.Array:
        """`at`, remembered for as long as it is asked with the same array, unless mostly null."""
        with self._building:
            if self._dense and self._dense[0] is keys:
                return self._dense[1]
            values = self.at(keys)
            if self.layers and 2 * len(self) >= len(keys):
                self._dense = keys, values
                self.copy_bytes = 0 if values is self.layers[-1].values else values.nbytes
                self.extra_bytes = max(0, self.copy_bytes - self._room_for_copy)
            return values

    def bytes_at(self, keys: Keys) -> int:
        """About how much memory the values for these keys take once widened, at most."""
        total = CELL_BYTES * len(keys)
        for layer in self.layers:
            if layer.largest_value_bytes:
                at = locate(layer.keys, keys)
                total += int(value_bytes(layer.values, at[at >= 0]).sum())
        return total

    def lacks_all(self, ascending: Keys) -> bool:
        """Whether none of some ascending keys has a value. It costs the shorter of the two."""
        if not len(ascending):
            return True
        found = []
        for layer in self.layers:
            start, stop = layer.keys.searchsorted((ascending[0], ascending[-1] + 1))
            if start < stop:
                found.append(layer.keys[start:stop])
        if not found:
            return True
        if len(ascending) > FEW and self.has(spread(ascending)).any():
            return False
        if sum(map(len, found)) < len(ascending):
            keys = np.concatenate(found)
            ascending = keys[locate(ascending, keys) >= 0]
        return not self.has(ascending).any()

    def has(self, keys: Keys) -> Mask:
        """Whether each key has a value."""
        result = np.zeros(len(keys), np.bool_)
        for layer in self.layers:
            at = locate(layer.keys, keys)
            found = at >= 0
            if layer.values.null_count:
                result[found] = np.asarray(layer.values.is_valid().take(at[found]))
            else:
                result |= found
        return result

    def has_any(self, among: Callable[[Keys], Mask]) -> bool:
        """Whether any key that passes a test has a value. A sample mostly settles it."""
        if not self.layers:
            return False
        newest = self.layers[-1]
        if not newest.values.null_count and among(newest.keys[:1])[0]:
            return True
        sample = spread(self.layers[0].keys)
        if (among(sample) & self.has(sample)).any():
            return True
        return any((among(layer.keys) & self.has(layer.keys)).any() for layer in self.layers)
