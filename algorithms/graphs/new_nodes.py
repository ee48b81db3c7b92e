"""The distances from new nodes to a graph that they do not change.

Each new node is measured as if it alone had been added, with its edges. A search reads only
what is nearer than its answer, so a hub costs no more than the neighbours that are wanted.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Longs, Mask, Rows
from densigraph.algorithms.graphs.adjacency import Adjacency, length_at
from densigraph.algorithms.graphs.heap import Heap, empty_heap, pop, push
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.space import Nearest
from densigraph.algorithms.workers import Workers

_CHUNK = 1024
_FIRST_ROOM = 256
_ALL_ROWS = np.empty(0, np.bool_)


class Links(NamedTuple):
    """New node i is `length` from `known`, in the entries `start[i]` to `start[i + 1]`."""

    start: Longs
    known: Rows
    length: Floats

    @classmethod
    def of(cls, count: int, new: NDArray[np.integer], known: Rows, length: Floats) -> "Links":
        """Each new node's distinct neighbours, ascending. Of repeated edges the shortest counts."""
        order = np.lexsort((length, known, new))
        pair = new[order].astype(np.int64) << 32 | known[order]
        order = order[np.diff(pair, prepend=-1) > 0]
        start = new[order].searchsorted(np.arange(count + 1))
        return cls(start, known[order].astype(np.int32), length[order])

    @property
    def new(self) -> Longs:
        """The new node of each entry."""
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))

    def of_some(self, nodes: NDArray[np.integer]) -> "Links":
        """The links of these new nodes, which are numbered anew."""
        counts = self.start[nodes + 1] - self.start[nodes]
        start = np.append(0, counts.cumsum())
        entries = np.arange(start[-1]) + np.repeat(self.start[nodes] - start[:-1], counts)
        return Links(start, self.known[entries], self.length[entries])

    def in_steps(self, scale: float) -> "Links":
        """The same in the steps of a graph (see `steps.py`). A finer length keeps its fraction."""
        steps = np.rint(self.length * scale)
        is_whole = steps / scale == self.length
        return self._replace(length=np.where(is_whole, steps, self.length * scale))


class _Search(NamedTuple):
    """Dijkstra's search, in which each reached node offers only its next shortest edge.

    A *slot* holds one such offer, or one link of the new node.
    """

    heap: Heap
    """Of slots, by the distance offered and then by the node that it leads to."""
    node: Rows
    """For each slot, the node that was reached, or -1 for a link."""
    distance: Floats
    entry: Longs
    reached: NDArray[np.uint8]
    """A bit for each node of the graph; all 0 between searches."""


def nearest_rows(
    graph: Adjacency, size: int, links: Links, count: int, workers: Workers
) -> tuple[Rows, Floats]:
    """Each new node's `count` nearest nodes below `size`. Short lists end in -1 at infinity."""
    rows = np.full((len(links.start) - 1, count), -1, np.int32)
    distances = np.full(rows.shape, np.inf)

    def fill(first: int, last: int) -> None:
        room = _FIRST_ROOM
        while first < last:
            reached = np.zeros(len(graph.start) // 8 + 1, np.uint8)
            slots = np.empty(room, np.int32), np.empty(room), np.empty(room, np.int64)
            search = _Search(empty_heap(room), *slots, reached)
            first = _search(graph, size, links, search, rows, distances, first, last)
            room *= 4
            workers.alone().checkpoint(0.0)

    workers.over(len(rows), _CHUNK, fill)
    return rows, distances


def nearest_source(regions: Nearest, links: Links) -> Nearest:
    """Each new node's nearest source, given that of every known node. Ties go to the smallest."""
    count, new = len(links.start) - 1, links.new
    row, distance = regions.row[links.known], regions.distance[links.known] + links.length
    order = np.lexsort((row, distance, new))
    best = order[np.diff(new[order], prepend=-1) > 0]
    nearest = Nearest(np.full(count, -1, np.int32), np.full(count, np.inf))
    nearest.row[new[best]], nearest.distance[new[best]] = row[best], distance[best]
    return nearest


def structural_links(graph: Adjacency, links: Links, workers: Workers) -> Links:
    """The links with the lengths that `structural_space` would give them."""
    shared = np.empty(len(links.known), np.int64)
    workers.over(len(links.start) - 1, _CHUNK, _count_shared, graph, links, shared)
    own_size = np.diff(links.start)[links.new] + 1
    other_size = graph.stop[links.known] - graph.start[links.known] + 2
    exact = 1 - (shared + 2) / np.sqrt(own_size * other_size)
    return links._replace(length=np.floor(exact * 1e12 + 1e-3) / 1e12)


def shared_links(
    graph: Adjacency,
    size: int,
    links: Links,
    min_shared: int,
    workers: Workers,
    *,
    enough: int,
    wanted: Mask | None = None,
) -> Links:
    """Links to the nodes below `size` that share `min_shared` via nodes with each new node.

    By hop count all such links are equally long. A via node's members are then read only until
    `enough` of the `wanted` ones are linked, so the smallest of those are always there.
    """
    new, is_via = links.new, links.known >= size
    via = Links.of(len(links.start) - 1, new[is_via], links.known[is_via], links.length[is_via])
    # Whoever shares enough has one that is not among the min_shared - 1 commonest.
    commonest_first = np.lexsort((graph.start[via.known] - graph.stop[via.known], via.new))
    is_scanned = np.empty(len(via.known), np.bool_)
    is_scanned[commonest_first] = np.arange(len(via.known)) - via.start[via.new] >= min_shared - 1
    if len(graph.length):
        enough = size
    rule = _Sharing(size, min_shared, enough, _ALL_ROWS if wanted is None else wanted, is_scanned)

    def scan(first: int, last: int) -> list[_Found]:
        parts, room = [], 16 * _FIRST_ROOM
        while first < last:
            found = _Found(np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room))
            first, count = _scan_members(graph, via, rule, found, first, last)
            parts.append(_Found._make(part[:count] for part in found))
            room *= 4
            workers.alone().checkpoint(0.0)
        return parts

    parts = [part for some in workers.over(len(via.start) - 1, _CHUNK, scan) for part in some]
    if not parts:
        return via
    return Links.of(len(via.start) - 1, *map(np.concatenate, zip(*parts, strict=True)))


class _Sharing(NamedTuple):
    size: int
    min_shared: int
    enough: int
    wanted: Mask
    """Empty where every row is."""
    is_scanned: Mask
    """For each link to a via node."""


class _Found(NamedTuple):
    new: Rows
    known: Rows
    length: Floats


@kernel
def _search(
    graph: Adjacency,
    size: int,
    links: Links,
    search: _Search,
    rows: Rows,
    distances: Floats,
    first: int,
    last: int,
) -> int:
    """Answer new nodes until `last`, or until one needs more slots; return where that was."""
    heap = search.heap
    for new in range(first, last):
        used = listed = 0
        for entry in range(links.start[new], links.start[new + 1]):
            if used == len(search.node):
                return new
            search.node[used] = -1
            push(heap, used, links.length[entry], links.known[entry])
            used += 1
        while heap.size[0] and listed < rows.shape[1]:
            distance, node = heap.key[0], heap.tie[0]
            _offer_next_edge(graph, search, pop(heap))
            if search.reached[node >> 3] & 1 << (node & 7):
                continue
            if used == len(search.node):
                return new
            search.reached[node >> 3] |= 1 << (node & 7)
            search.node[used], search.distance[used] = node, distance
            search.entry[used] = graph.start[node]
            _offer_next_edge(graph, search, used)
            used += 1
            if node < size:
                rows[new, listed], distances[new, listed] = node, distance
                listed += 1
        heap.size[0] = 0
        for slot in range(used):
            heap.place[slot] = -1
            search.reached[max(search.node[slot], 0) >> 3] = 0
    return last


@inline
def _offer_next_edge(graph: Adjacency, search: _Search, slot: int) -> None:
    node, entry = search.node[slot], search.entry[slot]
    if node >= 0 and entry < graph.stop[node]:
        search.entry[slot] += 1
        distance = search.distance[slot] + length_at(graph, entry)
        push(search.heap, slot, distance, graph.neighbour[entry])


@kernel
def _count_shared(graph: Adjacency, links: Links, shared: Longs, first: int, last: int) -> None:
    """For each link, the new node's other neighbours that its far end has too. By hop count,
    both lists are ascending, so the shorter is looked up in the longer."""
    for new in range(first, last):
        own = links.known[links.start[new] : links.start[new + 1]]
        for entry in range(links.start[new], links.start[new + 1]):
            node = links.known[entry]
            theirs = graph.neighbour[graph.start[node] : graph.stop[node]]
            shorter, longer = (own, theirs) if len(own) < len(theirs) else (theirs, own)
            shared[entry] = 0
            for neighbour in shorter:
                shared[entry] += _place_in(longer, neighbour) >= 0


@kernel
def _scan_members(
    graph: Adjacency, via: Links, rule: _Sharing, found: _Found, first: int, last: int
) -> tuple[int, int]:
    """List links until `last`, or until `found` is full. Returns the next node, and the count."""
    count = 0
    for new in range(first, last):
        start, stop, count_before = via.start[new], via.start[new + 1], count
        for link in range(start, stop):
            node, linked = via.known[link], 0
            for entry in range(graph.start[node], graph.stop[node] * rule.is_scanned[link]):
                member = graph.neighbour[entry]
                if member >= rule.size:
                    continue
                shared, length = 0, np.inf
                for onward in range(graph.start[member], graph.stop[member]):
                    place = _place_in(via.known[start:stop], graph.neighbour[onward])
                    if place >= 0:
                        shared += 1
                        length = min(length, via.length[start + place] + length_at(graph, onward))
                if shared < rule.min_shared:
                    continue
                if count == len(found.new):
                    return new, count_before
                found.new[count], found.known[count], found.length[count] = new, member, length
                count += 1
                linked += not len(rule.wanted) or rule.wanted[member]
                if linked >= rule.enough:
                    break
    return last, count


@inline
def _place_in(ascending: Rows, value: int) -> int:
    """Where the value is, or -1."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] == value:
            return middle
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return -1
