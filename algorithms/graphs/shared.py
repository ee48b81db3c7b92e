"""The graph in which two clustered nodes are linked only if they share k via nodes.

A link is as long as the shortest path of two edges through a via node that its ends share: 2,
by hop count. Listing the links would be quadratic at a hub, so they are found in two ways. All
via nodes are put in one order, rarest first, and each clustered node splits its own into *rare*
ones and *common* ones, wherever that makes the least work.

- It *scans* the members of its rare via nodes, and gets an edge to each that shares enough.
- Each k-subset of its common via nodes that another node has too becomes a new via node, whose
  members are all linked to each other. With lengths, it becomes a copy of each of the k.

No link is missed. If the rarest via node that two nodes share is rare for either, that one's
scan meets the other. If not, all that they share is common for both, and so is each k-subset.

So a hub is only ever one element of its members' subsets, and a node with thousands of via nodes
scans them, and lists no subsets of them.
"""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.graphs.adjacency import (
    CHUNK,
    Adjacency,
    build_adjacency,
    length_at,
    neighbour_ahead,
)
from densigraph.algorithms.graphs.subsets import check_room, common_subsets
from densigraph.algorithms.kernels.buckets import Edges, add_edge, empty_edges
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import prefetch
from densigraph.algorithms.workers import Workers

BYTES_PER_EDGE = 120
"""The most that an edge of the new graph takes, while it is found and while it is used."""
_SUBSET_COST = 2.0
"""One element of a subset counts as this many scanned members, as it may take more memory."""
_FREE_SUBSETS = 36
"""Up to this many are listed sooner than any member is scanned, which waits longer for memory."""


class ViaLists(NamedTuple):
    """For each clustered node, those of its via nodes that have another neighbour."""

    ranks: Adjacency
    """A neighbour here is a rank, and each list is in order of rank."""
    via: Rows
    """The via node of each rank, rarest first."""

    def shared_by(self, one: int, other: int) -> Rows:
        """The via nodes that two clustered nodes share, in order."""
        start, stop, ranks = self.ranks.start, self.ranks.stop, self.ranks.neighbour
        both = np.intersect1d(ranks[start[one] : stop[one]], ranks[start[other] : stop[other]])
        return np.sort(self.via[both])


class _Tally(NamedTuple):
    """What one scan has seen of each other clustered node."""

    shared: Rows
    """How many via nodes; 0 between scans."""
    rarest: Rows
    """The rank of the first."""
    length: Floats
    """Of the shortest path through one."""
    met: Rows
    """A list of the nodes seen."""


def via_lists(graph: Adjacency, size: int, workers: Workers) -> ViaLists:
    """The lists of the nodes below `size`. Edges within either kind of node are left out."""
    degree = graph.stop[size:] - graph.start[size:]
    useful = np.flatnonzero(degree > 1)
    # Any order gives the same links, so degrees may be capped to what numpy sorts fastest.
    order = np.argsort(np.minimum(degree[useful], 0xFFFF).astype(np.uint16), kind="stable")
    via = (useful[order] + size).astype(np.int32)
    room, start = graph.stop[size - 1] if size else 0, graph.start[:size].copy()
    length = np.empty(room if len(graph.length) else 0)
    lists = ViaLists(Adjacency(start, start.copy(), np.empty(room, np.int32), length), via)
    workers.alone().over(len(via), CHUNK // 4, _fill_lists, graph, lists)
    return lists


def linked_graph(
    graph: Adjacency, lists: ViaLists, min_shared: int, most_edges: int, workers: Workers
) -> Adjacency:
    """The same clustered nodes, with new via nodes. Past `most_edges`, raises `InvalidInput`."""
    size, min_shared = len(lists.ranks.start), min(min_shared, len(graph.start) + 1)
    first_common = np.empty(size, np.int64)
    degree = (graph.stop - graph.start)[lists.via]
    workers.over(size, CHUNK // 4, _split, lists.ranks, degree, min_shared, first_common)
    members, via_count = _subset_edges(lists, first_common, min_shared, most_edges, workers)
    room = most_edges - len(members.weight)
    links = _scanned_links(graph, lists, first_common, min_shared, room, workers)
    source, target, length = map(np.concatenate, zip(members, *links, strict=True))
    del members, links
    return build_adjacency(size + via_count, source, target, length, workers)


def _subset_edges(
    lists: ViaLists, first_common: Longs, min_shared: int, most_edges: int, workers: Workers
) -> tuple[Edges, int]:
    """The edges from clustered nodes to new via nodes, and how many of those there are."""
    common = lists.ranks._replace(start=first_common)
    subsets = common_subsets(common, len(lists.via), min_shared, most_edges, workers)
    count, lengths = len(subsets.holder_count), subsets.lengths or [np.ones(len(subsets.holder))]
    first_via = len(first_common) + count * np.arange(len(lengths), dtype=np.int32)
    number = np.repeat(np.arange(count, dtype=np.int32), subsets.holder_count)
    source, target = np.tile(subsets.holder, len(lengths)), np.add.outer(first_via, number).ravel()
    return Edges(source, target, np.concatenate(lengths)), count * len(lengths)


def _scanned_links(
    graph: Adjacency,
    lists: ViaLists,
    first_common: Longs,
    min_shared: int,
    most_edges: int,
    workers: Workers,
) -> list[Edges]:
    """The links that have a rare via node, each once."""
    size = len(first_common)
    tally = _Tally(
        shared=np.zeros(size, np.int32),
        rarest=np.empty(size, np.int32),
        length=np.empty(size),
        met=np.empty(size, np.int32),
    )
    buffer, found, node = empty_edges(size + CHUNK), [], 0
    while node < size:
        workers.checkpoint(node / size)
        node, count = _scan(graph, lists, first_common, min_shared, tally, buffer, node)
        check_room(count, most_edges)
        most_edges -= count
        found.append(buffer.part(0, count).copy())
    return found


@kernel
def _fill_lists(graph: Adjacency, lists: ViaLists, first: int, last: int) -> None:
    ranks = lists.ranks
    for rank in range(first, last):
        via = lists.via[rank]
        for entry in range(graph.start[via], graph.stop[via]):
            prefetch(ranks.stop, neighbour_ahead(graph, entry))
            node = graph.neighbour[entry]
            if node < len(ranks.start):
                ranks.neighbour[ranks.stop[node]] = rank
                if len(graph.length):
                    ranks.length[ranks.stop[node]] = graph.length[entry]
                ranks.stop[node] += 1


@kernel
def _split(
    ranks: Adjacency, degree: Longs, min_shared: int, first_common: Longs, first: int, last: int
) -> None:
    """Choose where each list's common via nodes begin. Fewer than k of them cost nothing.

    Making one more common spares a scan of its members, and multiplies the subsets.
    """
    for node in range(first, last):
        start, stop = ranks.start[node], ranks.stop[node]
        first_common[node] = max(start, stop - (min_shared - 1))
        subsets, spared, best_gain = 1.0, 0.0, 0.0
        for entry in range(first_common[node] - 1, start - 1, -1):
            common = stop - entry
            if common > min_shared:
                subsets *= common / (common - min_shared)  # the binomial coefficient
            if subsets <= _FREE_SUBSETS:
                first_common[node] = entry
                continue
            spared += degree[ranks.neighbour[entry]]
            gain = spared - (subsets - _FREE_SUBSETS) * min_shared * _SUBSET_COST
            if gain > best_gain:
                first_common[node], best_gain = entry, gain


@kernel
def _scan(
    graph: Adjacency,
    lists: ViaLists,
    first_common: Longs,
    min_shared: int,
    tally: _Tally,
    links: Edges,
    node: int,
) -> tuple[int, int]:
    """Scan from `node` on, for a moment. Returns the next node, and how many links were found."""
    ranks, count, work = lists.ranks, 0, 0
    while node < len(first_common) and count < CHUNK and work < 16 * CHUNK:
        met, scanned = _meet(graph, lists, node, first_common[node], tally)
        for other in tally.met[:met]:
            shared, length = tally.shared[other], tally.length[other]
            tally.shared[other] = 0
            if other < node and _is_rare(ranks, first_common, other, tally.rarest[other]):
                continue  # its own scan found this link
            for entry in range(first_common[node], ranks.stop[node]):
                match = _find(ranks, other, ranks.neighbour[entry])
                if match >= 0:
                    shared += 1
                    length = min(length, length_at(ranks, entry) + length_at(ranks, match))
            add_edge(links, count, node, other, length)
            count += shared >= min_shared
        work += 1 + scanned + met * (ranks.stop[node] - first_common[node])
        node += 1
    return node, count


@inline
def _meet(
    graph: Adjacency, lists: ViaLists, node: int, stop: int, tally: _Tally
) -> tuple[int, int]:
    """Tally the members of a node's list up to `stop`. Returns the nodes met and edges read."""
    met = scanned = 0
    for entry in range(lists.ranks.start[node], stop):
        rank = lists.ranks.neighbour[entry]
        via = lists.via[rank]
        scanned += graph.stop[via] - graph.start[via]
        for onward in range(graph.start[via], graph.stop[via]):
            other = graph.neighbour[onward]
            if other == node or other >= len(tally.shared):
                continue
            length = length_at(lists.ranks, entry) + length_at(graph, onward)
            if tally.shared[other]:
                tally.length[other] = min(tally.length[other], length)
            else:
                tally.met[met], tally.rarest[other], tally.length[other] = other, rank, length
                met += 1
            tally.shared[other] += 1
    return met, scanned


@inline
def _is_rare(ranks: Adjacency, first_common: Longs, node: int, rank: int) -> bool:
    """Whether a node scans this one of its via nodes."""
    first = first_common[node]
    return bool(first == ranks.stop[node] or rank < ranks.neighbour[first])


@inline
def _find(ranks: Adjacency, node: int, rank: int) -> int:
    """The entry of `rank` in a node's list, or -1."""
    low, high = ranks.start[node], ranks.stop[node]
    while low < high:
        middle = (low + high) >> 1
        if ranks.neighbour[middle] == rank:
            return int(middle)
        if ranks.neighbour[middle] < rank:
            low = middle + 1
        else:
            high = middle
    return -1
