"""Sixteen query points that walk the tree together, each in its own lane with its own bound.

Every search has the same shape: from the `first_leaf` outwards, find the lanes whose bound a node's
box is under, `descend` or `scan`, and take the `next_node`. A lane is switched off by a bound of 0,
as no rdist is below that.
"""

import threading
from collections.abc import Callable
from itertools import accumulate
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.kernels.jit import inline
from densigraph.algorithms.kernels.lanes import (
    LANES,
    Lanes,
    absolute,
    copies,
    greater,
    item,
    lane_count,
    lesser,
    load,
    store,
)
from densigraph.algorithms.points.addresses import NO_ADDRESS, address_of, call_at
from densigraph.algorithms.points.index import MAX_LEAF, Index, Points
from densigraph.algorithms.points.screen import Hits, Screen, record, screen_run
from densigraph.algorithms.points.tree import LEFT, PARENT, SPLIT_DIMENSION, START, STOP
from densigraph.algorithms.workers import Workers

_LEAST_SEARCH = 1 << 23  # coordinates that a chunk of queries may compare
_LEAST_CHUNK, _MOST_CHUNK = 1 << 14, 1 << 18

_thread = threading.local()


class Packet(NamedTuple):
    """One thread's working memory. Each two-dimensional array has a column for each lane."""

    position: Rows
    """The queries. The next two hold them in those forms of `Points`."""
    exact: Floats
    guide: Floats
    stack: Rows
    """The nodes that the walk has yet to visit."""
    covered: Rows
    """One node: the walk has visited or stacked all that it needs of its subtree, and no more."""
    hits: Hits
    """What the last `scan` listed."""
    screen: Screen
    screen_run: int
    """The address of that kernel, which few dimensions never need."""


def lane_rows(count: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """An uninitialised `count` x `LANES` array whose rows do not straddle cache lines."""
    size = count * LANES * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    return np.ndarray((count, LANES), dtype, memory, -memory.ctypes.data % 64)


def padded(size: int) -> int:
    """The length of an array with whole packets for `size` points."""
    return -(-size // LANES) * LANES


def chunk_length(size: int) -> int:
    """How many of `size` points a thread takes at a time, in a pass that does little for each."""
    return padded(min(max(_LEAST_CHUNK, -(-size // 32)), _MOST_CHUNK))


def selected(size: int, workers: Workers, select: Callable[..., int], *shared: object) -> Rows:
    """What `select(*shared, found, start, stop)` lists and counts for each chunk, in order."""

    found, chunk = np.empty(size, np.int32), chunk_length(size)

    def of_chunk(start: int, stop: int) -> Rows:
        room = found[start:stop]
        return room[: select(*shared, room, start, stop)]

    if size <= chunk:
        return of_chunk(0, size)
    parts = workers.over(size, chunk, of_chunk)
    ends = list(accumulate(map(len, parts)))
    if ends[-1] < 16 * _LEAST_CHUNK:
        return np.concatenate(parts)
    joined = np.empty(ends[-1], np.int32)

    def copy(chunk: int) -> None:
        joined[ends[chunk] - len(parts[chunk]) : ends[chunk]] = parts[chunk]

    workers.map(copy, range(len(parts)))
    return joined


Parts = list[tuple[NDArray[Any], slice | Rows]]


class Search(NamedTuple):
    """One kind of search, as two functions of a module."""

    run: Callable[..., None]
    """`run(index, packet, *shared, start, stop)` answers a chunk of queries, into `shared`."""
    written: Callable[..., Parts]
    """`written(*shared, start, stop)` is where: what another machine has to send back."""
    longest: int = 1 << 14
    """The most queries in a chunk, which must stay well under a second."""


def search(index: Index, count: int, workers: Workers, kind: Search, *shared: object) -> None:
    """Answer `count` queries, in chunks of whole packets.

    The chunks depend on the input alone, so that the number of threads changes no result.
    """
    size, dimensions = index.points.exact.shape
    longest = kind.longest
    if dimensions > 3:  # where a query may have to read every point
        longest = min(longest, (1 << 32) // (size * dimensions))
    worth_a_call = _LEAST_SEARCH // (min(size, 2048) * dimensions)
    if count < size // 16:  # queries that lie far apart share little of a walk, and take longer
        worth_a_call = max(worth_a_call // 8, 4 * LANES)
    length = padded(max(1, min(longest, max(count // 32, worth_a_call))))
    if 0 < count <= length and not workers.remote:  # small fits spend most of their time in Python
        workers.checkpoint(0.0)
        kind.run(index, own_packet(index), *shared, 0, count)
        return
    chunks = [(start, min(start + length, count)) for start in range(0, count, length)]
    is_remote = workers.remote is not None
    answers = workers.spread(_answer, index, (kind, shared, is_remote), chunks)
    if not is_remote:
        return
    for chunk, answer in zip(chunks, answers, strict=True):
        for (array, part), values in zip(kind.written(*shared, *chunk), answer, strict=True):
            array[part] = values


def _answer(
    index: Index, kind: Search, shared: tuple[object, ...], is_remote: bool, chunk: tuple[int, int]
) -> list[NDArray[Any]]:
    kind.run(index, own_packet(index), *shared, *chunk)
    return [array[part] for array, part in kind.written(*shared, *chunk)] if is_remote else []


def packets_of(start: int, stop: int) -> slice:
    """The packets that hold a chunk of queries."""
    return slice(start // LANES, padded(stop) // LANES)


def own_packet(index: Index) -> Packet:
    """The calling thread's packet. It is kept, as making one takes longer than a short search."""
    depth = index.tree.depth | 63  # rounded up, so that trees of like depth share a packet
    shape = *index.frame.axes.shape, index.points.rounded.shape[1], depth
    if getattr(_thread, "shape", None) != shape:
        _thread.packet, _thread.shape = _new_packet(*shape), shape
    packet: Packet = _thread.packet
    packet.covered[0] = 0
    return packet


def _new_packet(dimensions: int, axes: int, pairs: int, depth: int) -> Packet:
    exact, hits = lane_rows(dimensions), Hits(*np.empty((2, MAX_LEAF), np.int32))
    screen = Screen(
        lane_rows(pairs, np.int32), lane_rows(1, np.int32)[0], lane_rows(1)[0], dimensions
    )
    # Values of the types that `scan` passes. The two lists must match.
    like = screen, hits, screen.rounded, screen.offset, 0.0, 0, 0
    return Packet(
        position=lane_rows(1, np.int32)[0],
        exact=exact,
        guide=lane_rows(axes) if axes else exact,
        stack=np.empty(depth + 1, np.int32),
        covered=np.zeros(1, np.int32),
        hits=hits,
        screen=screen,
        screen_run=address_of(screen_run, *like) if pairs else NO_ADDRESS,
    )


@inline
def load_queries(index: Index, packet: Packet, queries: Points, count: int) -> None:
    """Load the queries named by the first `count` of `packet.position`. Spare lanes repeat one."""
    for place in range(len(packet.position)):  # `LANES` would be unrolled, and slow to compile
        position = packet.position[place] = packet.position[min(place, count - 1)]
        for dimension in range(len(packet.exact)):
            packet.exact[dimension, place] = item(queries.exact, position, dimension)
        if index.frame.scale:
            for axis in range(index.frame.axes.shape[1]):
                packet.guide[axis, place] = item(queries.guide, position, axis)
            for pair in range(len(packet.screen.rounded)):
                packet.screen.rounded[pair, place] = item(queries.rounded, position, pair)
            packet.screen.offset[place] = queries.offset[position]


@inline
def first_leaf(index: Index, packet: Packet, count: int) -> int:
    """The leaf of the middle query, where a walk starts with an empty stack.

    It is sought from where the last walk ended, which is usually near.
    """
    tree, middle, node = index.tree, count // 2, int(packet.covered[0])
    if index.frame.scale:  # a widened box may hold a query whose leaf is elsewhere
        node = 0
    while node:
        is_inside = True
        for dimension in range(len(packet.guide)):
            coordinate = item(packet.guide, dimension, middle)
            is_inside &= item(tree.box, node, 2 * dimension) < coordinate
            is_inside &= coordinate < item(tree.box, node, 2 * dimension + 1)
        if is_inside:
            break
        node = item(tree.nodes, node, PARENT)
    while has_children(index, node):
        coordinate = item(packet.guide, item(tree.nodes, node, SPLIT_DIMENSION), middle)
        node = item(tree.nodes, node, LEFT) + (coordinate > tree.split[np.uint32(node)])
    packet.covered[0] = node
    return node


@inline
def next_node(index: Index, packet: Packet, height: int, bound: Lanes) -> tuple[int, int]:
    """The next node of a walk, or -1 at its end, and the new height of the stack.

    With the stack empty, the walk is through with a subtree, and goes on to its sibling. Each
    point outside the subtree lies on or beyond a side of its box. So the walk ends if every query
    is inside, with no side under its bound. Widened boxes on main axes do not prove that.
    """
    if height:
        return int(packet.stack[np.uint32(height - 1)]), height - 1
    node, box = packet.covered[0], index.tree.box
    if not node:
        return -1, 0
    if not index.frame.scale:
        margin = copies(np.inf)
        for dimension in range(len(packet.guide)):
            query = load(packet.guide, dimension)
            low, high = item(box, node, 2 * dimension), item(box, node, 2 * dimension + 1)
            margin = lesser(margin, lesser(query - low, copies(high) - query))
        if not _term(index, greater(margin, 0.0)) < bound:
            return -1, 0
    packet.covered[0] = item(index.tree.nodes, node, PARENT)
    return (node + 1 if node & 1 else node - 1), 0


@inline
def load_run(index: Index, packet: Packet, queries: Points, first: int) -> int:
    """Load the queries from position `first` on, and count them."""
    for place in range(LANES):
        packet.position[place] = first + place
    count = min(LANES, len(queries.exact) - first)
    load_queries(index, packet, queries, count)
    return count


@inline
def _term(index: Index, difference: Lanes) -> Lanes:
    return absolute(difference) if index.manhattan else difference * difference


@inline
def rdists(index: Index, packet: Packet, position: SupportsIndex) -> Lanes:
    """The rdist from each query to the point at `position`."""
    total = _term(index, load(packet.exact, 0) - item(index.points.exact, position, 0))
    for dimension in range(1, index.points.exact.shape[1]):
        difference = load(packet.exact, dimension) - item(index.points.exact, position, dimension)
        total = total + _term(index, difference)
    return total


@inline
def box_rdists(index: Index, packet: Packet, node: int) -> Lanes:
    """For each query, an rdist that no point of the node is under.

    That holds in floats too. No term exceeds the same term of `rdists`, the terms are added in
    the same order, and rounding never swaps two values. On main axes, `build_index` has widened
    the boxes instead.
    """
    box, total = index.tree.box, copies(0.0)
    for dimension in range(len(packet.guide)):
        query = load(packet.guide, dimension)
        low, high = item(box, node, 2 * dimension), item(box, node, 2 * dimension + 1)
        total = total + _term(index, query - lesser(greater(query, low), high))
    return total


@inline
def has_children(index: Index, node: int) -> bool:
    return bool(item(index.tree.nodes, node, LEFT))


@inline
def descend(index: Index, packet: Packet, node: int, lanes: int, height: int) -> int:
    """Push a node's children, with the one that holds most of `lanes` on top."""
    left = item(index.tree.nodes, node, LEFT)
    coordinate = load(packet.guide, item(index.tree.nodes, node, SPLIT_DIMENSION))
    on_left = lanes & (coordinate <= index.tree.split[node])
    near = int(2 * lane_count(on_left) < lane_count(lanes))  # 0 for the left, 1 for the right
    packet.stack[np.uint32(height)] = left + 1 - near
    packet.stack[np.uint32(height + 1)] = left + near
    return height + 2


@inline
def scan(index: Index, packet: Packet, leaf: int, bound: Lanes) -> int:
    """List in `packet.hits` every point of a leaf that may be under a lane's bound; count them."""
    nodes, count = index.tree.nodes, 0
    start, stop = np.int64(item(nodes, leaf, START)), np.int64(item(nodes, leaf, STOP))
    if index.frame.scale:
        store(packet.screen.bound, 0, bound)
        rounded, offset = index.points.rounded, index.points.offset
        # `_new_packet` compiled the kernel for these types, and nothing checks them here.
        return call_at(  # type: ignore[no-any-return]
            packet.screen_run,
            packet.screen,
            packet.hits,
            rounded,
            offset,
            index.frame.scale,
            start,
            stop,
        )
    for position in range(start, stop):
        count = record(packet.hits, count, position, rdists(index, packet, position) < bound)
    return count
