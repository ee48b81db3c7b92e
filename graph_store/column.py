"""An immutable map from keys to values, in which a change costs about its own size.

A key is the number that a node or an edge gets when it is made. Keys only grow, and none is
used twice. A column is a stack of layers: a newer one hides the older, and a null hides a value
altogether. Each layer is longer than all the newer ones together, so n values take at most
log2(n) layers and 2n entries.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from densigraph.graph_store.ids import IdIndex

Keys = NDArray[np.int64]
Rows = NDArray[np.int32]
Mask = NDArray[np.bool_]

FEW = 64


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
    return values.take(pa.array(at, mask=at < 0))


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
    def index(self) -> IdIndex:
        """For a layer of node ids. It lives as long as the layer, whatever is stacked on it."""
        return IdIndex(self.values)

    def covers(self, keys: Keys) -> bool:
        """Whether these are exactly its keys."""
        return self.keys is keys or np.array_equal(self.keys, keys)

    def only(self, kept: Mask) -> "Layer":
        return self if kept.all() else Layer(self.keys[kept], self.values.filter(kept))

    def without_nulls(self) -> "Layer":
        return self.only(valid(self.values)) if self.values.null_count else self


def _merged(layers: Sequence[Layer]) -> Layer:
    top = layers[-1]
    if all(top.covers(layer.keys) for layer in layers[:-1]):
        return top
    keys = np.concatenate([layer.keys for layer in layers])
    return Layer.of(keys, pa.concat_arrays([layer.values for layer in layers]))


class Column:
    """The layers of one property, oldest first. None is empty, and all have one type."""

    def __init__(self, layers: Sequence[Layer] = ()) -> None:
        self.layers = tuple(filter(len, layers))
        self.type: pa.DataType = self.layers[0].values.type if self.layers else pa.null()
        self.version = object()  # Stands for the column without keeping it in memory.
        self._dense: tuple[Keys, pa.Array] | None = None

    def __len__(self) -> int:
        return sum(map(len, self.layers))

    @property
    def nbytes(self) -> int:
        """With room for the dense copy that a reader needs of several layers."""
        copies = 2 if len(self.layers) > 1 else 1
        return sum(copies * layer.nbytes + layer.keys.nbytes for layer in self.layers)

    def put(self, layer: Layer) -> "Column":
        """This column with a layer on top."""
        if not len(layer):
            return self
        layers = (*self.layers, layer)
        start, newer = len(self.layers), 0
        for level in reversed(range(len(layers))):
            if len(layers[level]) <= newer:
                start = level
            newer += len(layers[level])
        top = _merged(layers[start:])
        return Column((*layers[:start], top if start else top.without_nulls()))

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
        if len(keys) * 8 >= len(self):
            flat = self.flat()
            if flat.covers(keys):
                return flat.values
            return take(flat.values, locate(flat.keys, keys))
        pieces, source, count = [], np.full(len(keys), -1), 0
        for layer in self.layers:
            at = locate(layer.keys, keys)
            if len(found := np.flatnonzero(at >= 0)):
                pieces.append(layer.values.take(at[found]))
                source[found] = np.arange(count, count + len(found))
                count += len(found)
        return take(pa.concat_arrays(pieces), source) if pieces else pa.nulls(len(keys), self.type)

    def dense(self, keys: Keys) -> pa.Array:
        """`at`, remembered for as long as it is asked with the same array."""
        dense = self._dense
        if dense is None or dense[0] is not keys:
            dense = self._dense = keys, self.at(keys)
        return dense[1]

    def has(self, keys: Keys) -> Mask:
        """Whether each key has a value."""
        if len(keys) * 8 >= len(self):
            return locate(self.flat().keys, keys) >= 0
        return valid(self.at(keys))

    def has_any(self, among: Callable[[Keys], Mask]) -> bool:
        """Whether any key that passes a test has a value. A sample mostly settles it."""
        if not self.layers:
            return False
        sample = spread(self.layers[0].keys)
        return bool((among(sample) & self.has(sample)).any() or among(self.flat().keys).any())
