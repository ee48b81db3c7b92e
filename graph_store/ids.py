"""Node ids in bulk: making, numbering, sorting and finding them, with no loop over them."""

import secrets
from bisect import bisect_left
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Positions = NDArray[np.int32]

_SMALL = 1024  # Fewer ids than this are not worth a fast path.
_INTEGER_SORTS = 3
_LEADING_BYTES = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)


def fresh_ids(serials: NDArray[np.int64]) -> pa.Array:
    """Ids such as `_0000000012-5f0c9e1a`, which sort in the order of making.

    The serial number keeps them apart in a graph. The random end keeps them from every id that
    a user brings, now or later, and from those made for other graphs.
    """
    digits = pc.ascii_lpad(pa.array(serials).cast(pa.string()), 10, "0")
    return pc.binary_join_element_wise("_", digits, f"-{secrets.token_hex(4)}", "")


class Numbered(NamedTuple):
    """A batch's ids, as small integers that are equal just where the ids are."""

    codes: NDArray[np.integer]
    distinct: pa.Array
    """Each id once, as a string, in order of first appearance."""
    distinct_codes: NDArray[np.integer]

    @classmethod
    def of(cls, ids: pa.Array) -> "Numbered":
        """The ids are strings or int64, without nulls. Small integers need no hashing."""
        if len(ids) >= _SMALL and (numbers := _as_numbers(ids)) is not None:
            low, high = int(numbers.min()), int(numbers.max())
            if high - low < 4 * len(ids):
                codes = numbers if 0 <= low < len(ids) else numbers - low
                first = np.full(codes.max() + 1, len(ids), np.int32)
                np.minimum.at(first, codes, np.arange(len(ids), dtype=np.int32))
                first = np.sort(first[first < len(ids)])
                return cls(codes, ids.take(first).cast(pa.string()), codes[first])
            ids = pa.array(numbers)
        encoded = ids.dictionary_encode()
        distinct = encoded.dictionary.cast(pa.string())
        return cls(np.asarray(encoded.indices), distinct, np.arange(len(distinct)))

    def expand(self, values: NDArray[np.int64]) -> NDArray[np.int64]:
        """From a value for each distinct id, a value for each id."""
        table = np.zeros(self.distinct_codes.max() + 1, np.int64)
        table[self.distinct_codes] = values
        return np.asarray(pa.array(table).take(self.codes))


def _as_numbers(ids: pa.Array) -> NDArray[np.int64] | None:
    """The ids as integers, if each is exactly how its integer is written."""
    if pa.types.is_integer(ids.type):
        return np.asarray(ids)
    offsets, data = _bytes(ids)
    text = data[offsets[0] : offsets[-1]]
    if text.max() > ord("9") or text.min() < ord("0"):
        return None
    try:
        numbers = np.asarray(ids.cast(pa.int64()))
    except pa.ArrowInvalid:
        return None
    powers = range(1, len(str(numbers.max())))
    digits = len(ids) + sum(np.count_nonzero(numbers >= 10**power) for power in powers)
    return numbers if digits == len(text) else None  # Any more text is leading zeros.


def _bytes(ids: pa.Array) -> tuple[Positions, NDArray[np.uint8]]:
    """The offsets of the ids, and the text that they cut."""
    _, offsets, data = ids.buffers()
    return (
        np.frombuffer(offsets, np.int32, len(ids) + 1, 4 * ids.offset),
        np.frombuffer(data, np.uint8),
    )


def id_order(ids: pa.Array) -> Positions:
    """The positions that sort the ids, which hold no nulls, by code point."""
    order = np.arange(len(ids), dtype=np.int32)
    if len(ids) < _SMALL:
        return np.asarray(pc.array_sort_indices(ids), np.int32)
    if pc.all(pc.less(ids[:-1], ids[1:])).as_py():
        return order
    tied = _sort_by_leading_bytes(ids, order)
    # The runs of ties are in order already, so one sort of them all keeps each in its place.
    rows = order[tied]
    order[tied] = rows[pc.array_sort_indices(ids.take(rows)).to_numpy()]
    return order


def _sort_by_leading_bytes(ids: pa.Array, order: Positions) -> Positions:
    """Sort `order` as far as a few sorts of integers can, and return the places still tied.

    An id's integer is the number of its run of ties, then as many of its next bytes as fit.
    """
    low, high = (end.as_buffer().to_pybytes() for end in pc.min_max(ids).values())
    depth = next((i for i, byte in enumerate(low) if byte != high[i]), len(low))
    offsets, data = _bytes(ids)
    windows = np.ndarray(len(data) + 1, ">u8", np.append(data, np.zeros(8, np.uint8)), strides=(1,))
    tied, runs = order.copy(), np.zeros(len(ids), np.uint64)
    for _ in range(_INTEGER_SORTS):
        if len(tied) < _SMALL:
            break
        rows = order[tied]
        ends = offsets[1:][rows]
        starts = np.minimum(offsets[rows] + np.int64(depth), ends)
        words = windows[starts] & _LEADING_BYTES.take(ends - starts, mode="clip")
        width = (64 - int(runs[-1]).bit_length()) // 8
        if width < 8:
            words = runs << 8 * width | words >> 64 - 8 * width
        by_word = np.argsort(words)
        order[tied], words = rows[by_word], words[by_word]
        follows = np.append(False, words[1:] == words[:-1])
        still = follows | np.roll(follows, -1)
        tied, runs = tied[still], np.cumsum(~follows[still], dtype=np.uint64)
        depth += width
    return tied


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

    @cached_property
    def _views(self) -> tuple[memoryview, memoryview, memoryview]:
        """The order, the offsets and the text, which Python indexes faster than it does arrays."""
        offsets, text = _bytes(self._ids)
        return self.order.data, offsets.data, text.data

    def find_one(self, wanted: bytes) -> int:
        """The position of one id, given as UTF-8, or -1. It takes a few microseconds."""
        if not len(self.order):
            return -1
        order, offsets, text = self._views

        def id_at(position: int) -> bytes:
            return text[offsets[position] : offsets[position + 1]].tobytes()

        place = bisect_left(order, wanted, key=id_at)
        return order[place] if place < len(order) and id_at(order[place]) == wanted else -1

    def places(self, ids: pa.Array) -> NDArray[np.intp]:
        """Where each id would go in `order`."""
        return np.asarray(pc.search_sorted(self._sorted, ids), np.intp)

    def find(self, wanted: pa.Array) -> Positions:
        """The position of each id wanted, or -1."""
        if len(self._ids) - self._ids.null_count <= max(_SMALL, 2 * len(wanted)):
            found = pc.index_in(wanted, value_set=self._ids, skip_nulls=True)
            return np.asarray(found.fill_null(-1))
        at = self.places(wanted).clip(max=len(self.order) - 1)
        return np.where(np.asarray(pc.equal(self._sorted.take(at), wanted)), self.order[at], -1)
