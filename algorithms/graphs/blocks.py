"""Neighbour lists from a list of edges, on every thread.

An edge has an *entry* at each end. The entries are first dealt out to *blocks* of consecutive
nodes. A block fits in a core's cache, where one thread sorts it and drops its repeats.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.kernels.buckets import page_in
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import prefetch
from densigraph.algorithms.workers import Workers

BLOCK_ENTRIES = 1 << 16
"""The most entries that an average block has."""
_MOST_CHUNKS = 256
_FEWEST_SLOTS = 1024
_LONG_LIST = 1 << 12
"""A longer list is too slow for Shell's sort."""


class _Entries(NamedTuple):
    node: NDArray[np.uint16]
    """Counted from the first of its block."""
    neighbour: Rows
    length: Floats
    """Empty where the edges have no lengths."""

    def part(self, start: int, stop: int) -> "_Entries":
        return _Entries(self.node[start:stop], self.neighbour[start:stop], self.length[start:stop])


def neighbour_lists(
    node_count: int, source: Rows, target: Rows, length: Floats, workers: Workers
) -> tuple[Longs, Rows, Floats]:
    """Where each node's list begins, and the lists, in order of length and then of neighbour."""
    block_nodes = BLOCK_ENTRIES * node_count // max(2 * len(source), node_count, 1)
    shift = max(block_nodes.bit_length() - 1, 0)
    entries, bounds = _dealt(node_count, source, target, length, shift, workers)
    offsets = np.empty(node_count + 1, np.int64)
    offsets[0] = 0

    def ends_in(block: int) -> Longs:
        return offsets[1:][block << shift : (block + 1) << shift]

    def sort(block: int) -> int:
        own = entries.part(bounds[block], bounds[block + 1])
        ends_in(block).fill(0)
        return _sort_block(own, node_count, shift, ends_in(block), alone)

    blocks, alone = range(len(bounds) - 1), workers.alone()
    kept = workers.map(sort, blocks)
    closed = np.cumsum([0, *kept]).tolist()
    columns: list[NDArray[Any]] = [entries.neighbour, entries.length]

    def spare_tail(block: int) -> list[NDArray[Any]]:
        """Copy the entries that later blocks will overwrite as they close the gaps."""
        tail = slice(max(bounds[block], closed[block + 1]), bounds[block] + kept[block])
        return [values[tail].copy() for values in columns]

    def close_gap(block: int) -> None:
        start, stop, ends = closed[block], closed[block + 1], ends_in(block)
        ends += start
        for values, tail in zip(columns, tails[block], strict=True):
            if start < bounds[block]:
                values[start : stop - len(tail)] = values[bounds[block] : stop]
                values[stop - len(tail) : stop] = tail

    tails = workers.map(spare_tail, blocks)
    workers.map(close_gap, blocks)
    neighbour, length = entries.neighbour[: closed[-1]], entries.length[: closed[-1]]
    if closed[-1] <= bounds[-1] // 2:  # a view would keep the room of all the repeats alive
        return offsets, _copy(neighbour, workers), _copy(length, workers)
    return offsets, neighbour, length


def _copy(values: NDArray[Any], workers: Workers) -> NDArray[Any]:
    copy = np.empty_like(values)

    def fill(first: int, last: int) -> None:
        copy[first:last] = values[first:last]

    workers.over(len(values), 4 * BLOCK_ENTRIES, fill)
    return copy


def _dealt(
    node_count: int, source: Rows, target: Rows, length: Floats, shift: int, workers: Workers
) -> tuple[_Entries, list[int]]:
    """The entries block by block, and where each block begins. A block has 2**`shift` nodes."""
    chunk = max(BLOCK_ENTRIES, len(source) // _MOST_CHUNKS)
    chunks = [slice(first, first + chunk) for first in range(0, len(source) or 1, chunk)]
    counts = np.zeros((len(chunks), (node_count >> shift) + 1), np.int64)

    def count(index: int) -> None:
        own = counts[index].copy()  # or two threads would keep writing to one line of the cache
        _count(source[chunks[index]], target[chunks[index]], shift, own)
        counts[index] = own

    workers.map(count, range(len(chunks)))
    bounds = np.append(0, counts.sum(axis=0).cumsum())
    places, total = counts.cumsum(axis=0) - counts + bounds[:-1], bounds[-1]
    entries = _Entries(
        np.empty(total, np.uint16), np.empty(total, np.int32), np.empty(total if len(length) else 0)
    )

    def deal(index: int) -> None:
        edges = chunks[index]
        lengths = np.require(length[edges], np.float64, ["C", "W", "A"])
        _deal(source[edges], target[edges], lengths, shift, places[index].copy(), entries)

    page_in(entries, workers)
    workers.map(deal, range(len(chunks)))
    return entries, bounds.tolist()


def _sort_block(
    entries: _Entries, node_count: int, shift: int, ends: Longs, workers: Workers
) -> int:
    """Make a block's lists in place, with their `ends`. Returns how many entries are kept.

    numpy sorts plain integers fastest, so each entry is packed into one.
    """
    keys = np.empty(len(entries.node), np.int64)
    if len(entries.length):
        place_bits = len(keys).bit_length()
        _pack_lengths(entries.node, entries.length.view(np.int64), shift, place_bits, keys, ends)
        keys.sort()
        lists = _Entries(entries.node, np.empty_like(entries.neighbour), keys.view(np.float64))
        _unpack_lengths(keys, place_bits, entries, lists)
        longest = int(ends.max(initial=0))
        if longest > _LONG_LIST:
            stops, is_long = ends.cumsum(), ends > _LONG_LIST
            for start, stop in zip((stops - ends)[is_long], stops[is_long], strict=True):
                _sort_long_list(lists.part(start, stop), entries.length[start:stop], workers)
        slots = max(2 << min(longest, node_count).bit_length(), _FEWEST_SLOTS)
        return _drop_repeats(lists, entries, np.full(slots, -1, np.int64), ends)
    _pack_neighbours(entries, keys)
    keys.sort()
    return _unpack_neighbours(keys, entries.neighbour, ends)


def _sort_long_list(own: _Entries, room: Floats, workers: Workers) -> None:
    """Sort a hub's list by (length, neighbour), with no more memory than `room` for its lengths."""
    if (own.length[:-1] < own.length[1:]).all():
        return
    room[:] = own.length
    room.sort()
    keys = own.length.view(np.int64)

    def pack(first: int, last: int) -> None:
        rank = room.searchsorted(own.length[first:last])
        keys[first:last] = rank << 32 | own.neighbour[first:last]

    workers.over(len(keys), BLOCK_ENTRIES // 4, pack)
    keys.sort()
    np.bitwise_and(keys, 0xFFFF_FFFF, out=own.neighbour, casting="unsafe")
    own.length[:] = room


@kernel
def _count(source: Rows, target: Rows, shift: int, counts: Longs) -> None:
    for edge in range(len(source)):
        if source[edge] != target[edge]:
            counts[source[edge] >> shift] += 1
            counts[target[edge] >> shift] += 1


@kernel
def _deal(
    source: Rows, target: Rows, length: Floats, shift: int, places: Longs, entries: _Entries
) -> None:
    for edge in range(len(source)):
        one, other = source[edge], target[edge]
        if one == other:
            continue
        for node, neighbour in ((one, other), (other, one)):
            place = places[node >> shift]
            places[node >> shift] = place + 1
            entries.node[place], entries.neighbour[place] = node & ((1 << shift) - 1), neighbour
            prefetch(entries.node, place + 32)
            prefetch(entries.neighbour, place + 16)
            if len(length):
                entries.length[place] = length[edge]
                prefetch(entries.length, place + 8)


@kernel
def _pack_neighbours(entries: _Entries, keys: Longs) -> None:
    for entry in range(len(keys)):
        keys[entry] = np.int64(entries.node[entry]) << 32 | entries.neighbour[entry]


@kernel
def _unpack_neighbours(keys: Longs, neighbour: Rows, ends: Longs) -> int:
    kept, previous = 0, -1
    for key in keys:
        neighbour[kept] = key & 0xFFFF_FFFF
        kept += key != previous
        ends[key >> 32], previous = kept, key
    for node in range(1, len(ends)):  # for the nodes with no edge
        ends[node] = max(ends[node], ends[node - 1])
    return kept


@kernel
def _pack_lengths(
    node: NDArray[np.uint16], bits: Longs, shift: int, place_bits: int, keys: Longs, degree: Longs
) -> None:
    """A key is the node, as many of the length's leading bits as fit, and the entry's place."""
    length_bits = 63 - shift - place_bits
    for entry in range(len(keys)):
        rising = bits[entry] ^ (bits[entry] >> 63 & 0x7FFF_FFFF_FFFF_FFFF)  # for negative lengths
        leading = (rising >> (64 - length_bits)) + (1 << (length_bits - 1))
        keys[entry] = (np.int64(node[entry]) << length_bits | leading) << place_bits | entry
        degree[node[entry]] += 1


@kernel
def _unpack_lengths(keys: Longs, place_bits: int, given: _Entries, lists: _Entries) -> None:
    """Fill `lists` in the order of the keys, which its lengths replace."""
    for rank in range(len(keys)):
        place = keys[rank] & ((1 << place_bits) - 1)
        lists.neighbour[rank], lists.length[rank] = given.neighbour[place], given.length[place]


@kernel
def _drop_repeats(lists: _Entries, into: _Entries, seen: Longs, ends: Longs) -> int:
    """Finish sorting each list, and copy each neighbour's first entry. `ends` has the degrees."""
    start = kept = 0
    for node in range(len(ends)):
        stop = start + ends[node]
        for entry in range(start + 1, stop):
            earlier = lists.length[entry - 1], lists.neighbour[entry - 1]
            if (lists.length[entry], lists.neighbour[entry]) < earlier:
                _sort_list(lists, start, stop)
                break
        for entry in range(start, stop):
            into.neighbour[kept], into.length[kept] = lists.neighbour[entry], lists.length[entry]
            kept += _is_new(seen, node, lists.neighbour[entry])
        start, ends[node] = stop, kept
    return kept


@inline
def _sort_list(lists: _Entries, start: int, stop: int) -> None:
    """Shell's sort by (length, neighbour), for the lengths that their keys did not tell apart."""
    gap = 1
    while gap * 24 < stop - start:
        gap = gap * 3 + 1
    while gap:
        for entry in range(start + gap, stop):
            length, neighbour, place = lists.length[entry], lists.neighbour[entry], entry
            while place - gap >= start:
                earlier_length, earlier = lists.length[place - gap], lists.neighbour[place - gap]
                if (earlier_length, earlier) <= (length, neighbour):
                    break
                lists.length[place], lists.neighbour[place] = earlier_length, earlier
                place -= gap
            lists.length[place], lists.neighbour[place] = length, neighbour
        gap //= 3


@inline
def _is_new(seen: Longs, node: int, neighbour: int) -> bool:
    """Add a neighbour to a hash set, whose slots name their node so that none needs clearing."""
    mask = len(seen) - 1
    slot, mark = (neighbour * 0x9E3779B1 >> 16) & mask, node << 32 | neighbour
    while seen[slot] >> 32 == node and seen[slot] != mark:
        slot = (slot + 1) & mask
    is_new = seen[slot] != mark
    seen[slot] = mark
    return bool(is_new)
