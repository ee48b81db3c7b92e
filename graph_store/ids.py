"""Node ids in bulk: making, numbering, sorting and finding them, with no loop over them."""

import secrets
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Positions = NDArray[np.int32]

_SMALL = 1024  # Fewer ids than this are not worth a fast path.


def fresh_ids(serials: NDArray[np.int64]) -> pa.Array:
    """Ids such as `_0000000012-5f0c9e1a`, which sort in the order of making.

    The serial number keeps them apart in a graph. The random end keeps them from every id that
    a user brings, now or later, and from those made for other graphs.
    """
    digits = pc.ascii_lpad(pa.array(serials).cast(pa.string()), 10, "0")
    return pc.binary_join_element_wise("_", digits, f"-{secrets.token_hex(4)}", "")


def numbered(ids: pa.Array) -> tuple[pa.Array, Positions]:
    """The distinct ids as strings, in order of first appearance, and each id's place in them.

    The ids are strings or int64, without nulls.
    """
    if len(ids) >= _SMALL and (numbers := _as_numbers(ids)) is not None:
        low = int(numbers.min())
        if int(numbers.max()) - low < 4 * len(ids):
            first, codes = _first_appearances(numbers - low)
            distinct = ids if len(first) == len(ids) else ids.take(first)
            return distinct.cast(pa.string()), codes
        ids = pa.array(numbers)
    encoded = ids.dictionary_encode()
    return encoded.dictionary.cast(pa.string()), encoded.indices.to_numpy()


def _first_appearances(numbers: NDArray[np.int64]) -> tuple[Positions, Positions]:
    """Number small integers by a direct table: where each first stands, and their codes."""
    table = np.full(numbers.max() + 1, len(numbers), np.int32)
    np.minimum.at(table, numbers, np.arange(len(numbers), dtype=np.int32))
    first = np.sort(table[table < len(numbers)])
    table[numbers[first]] = np.arange(len(first), dtype=np.int32)
    return first, table.take(numbers)


def _as_numbers(ids: pa.Array) -> NDArray[np.int64] | None:
    """The ids as integers, if each is exactly how its integer is written."""
    if pa.types.is_integer(ids.type):
        return np.asarray(ids)
    offsets, data = _bytes(ids)
    lengths = np.diff(offsets)
    if data.min() < ord("0") or data.max() > ord("9") or lengths.max() > 18:
        return None
    if ((data.take(offsets[:-1]) == ord("0")) & (lengths > 1)).any():
        return None
    return np.asarray(ids.cast(pa.int64()))


def _bytes(ids: pa.Array) -> tuple[Positions, NDArray[np.uint8]]:
    """The ids' text, and the offsets that cut it."""
    _, offset_buffer, data = ids.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(ids) + 1, 4 * ids.offset)
    return offsets - offsets[0], np.frombuffer(data, np.uint8)[offsets[0] : offsets[-1]]


def _leading_words(ids: pa.Array) -> NDArray[np.uint64]:
    """For each id, a number made of the 8 bytes that follow what all ids start with."""
    low, high = (end.as_buffer().to_pybytes() for end in pc.min_max(ids).values())
    shared = next((i for i, byte in enumerate(low) if byte != high[i]), len(low))
    offsets, data = _bytes(ids)
    padded = np.append(data, np.zeros(8, np.uint8))
    windows = np.ndarray(len(data) + 1, ">u8", padded, strides=(1,))
    masks = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)
    return windows[offsets[:-1] + shared] & masks.take(np.diff(offsets) - shared, mode="clip")


def id_order(ids: pa.Array) -> Positions:
    """The positions that sort the ids, which hold no nulls, by code point."""
    if len(ids) < _SMALL:
        return np.asarray(pc.array_sort_indices(ids)).astype(np.int32)
    if pc.all(pc.less(ids[:-1], ids[1:])).as_py():
        return np.arange(len(ids), dtype=np.int32)
    words = _leading_words(ids)
    order = np.argsort(words).astype(np.int32)
    words = words.take(order)
    same = words[1:] == words[:-1]
    tied = np.append(same, False) | np.append(False, same)
    # The runs of ties are in order already, so one sort of them all keeps each in its place.
    rows = order[tied]
    order[tied] = rows[np.asarray(pc.array_sort_indices(ids.take(rows)))]
    return order


class IdIndex:
    """Finds ids in an array. The first small search sorts it, and the later ones bisect."""

    def __init__(self, ids: pa.Array) -> None:
        self._ids = ids

    @cached_property
    def order(self) -> Positions:
        """The positions of the ids that are not null, sorted by id."""
        if not self._ids.null_count:
            return id_order(self._ids)
        present = np.asarray(pc.indices_nonzero(self._ids.is_valid())).astype(np.int32)
        return present[id_order(self._ids.drop_null())]

    @cached_property
    def _sorted(self) -> pa.Array:
        return self._ids.take(self.order)

    def find(self, wanted: pa.Array) -> Positions:
        """The position of each id wanted, or -1."""
        if len(self._ids) - self._ids.null_count <= max(_SMALL, 2 * len(wanted)):
            found = pc.index_in(wanted, value_set=self._ids, skip_nulls=True)
            return np.asarray(found.fill_null(-1))
        at = np.asarray(pc.search_sorted(self._sorted, wanted)).clip(max=len(self.order) - 1)
        return np.where(np.asarray(pc.equal(self._sorted.take(at), wanted)), self.order[at], -1)
