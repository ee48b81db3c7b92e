"""Condensing on every thread, by blocks of positions between which few edges run.

Nearly every edge either merges two groups that stay too small to be a cluster, or attaches such a
group to a cluster. Neither changes the shape of the tree. A block finds those from its own edges,
and leaves the rest, the *skeleton*, to the serial pass.

A group is *free* until a skeleton edge touches it, as every edge between blocks is. A free group
is a whole component, so its size is known. The others are known only to be at least as large as
the block's edges make them. Once that is large enough they are in some cluster, and a free group
that meets them is attached. Which cluster it was is found after the serial pass: `attaching.py`.
"""

from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Floats, Rows
from densigraph.algorithms.hierarchy.growth import Groups, Skeleton
from densigraph.algorithms.kernels.buckets import (
    BucketNumbers,
    Edges,
    distribute,
    empty_edges,
)
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import prefetch
from densigraph.algorithms.kernels.sorting import sorted_edges
from densigraph.algorithms.workers import Workers

_BLOCK_BITS = 15
"""A block has 2 to this power of positions. It may be `_END_BITS` at most."""
_END_BITS = 15
_NEVER = np.iinfo(np.int32).max
_AHEAD = 8


class BlockEdges(NamedTuple):
    """Edges within one block, lightest first."""

    ends: Rows
    """Two places in the block, in one number: see `ends_of`."""
    rank: Rows
    """The place among all the forest's edges."""
    weight: Floats


class Block(NamedTuple):
    """The groups that one block attaches."""

    start: int
    """Its first position."""
    attached: BlockEdges
    """From a group's head to its *anchor*, a head that is in the cluster."""
    size: Floats
    """For each head, its group's size."""


def contract(
    edges: Edges, least: int, groups: Groups, workers: Workers
) -> tuple[Skeleton, list[Block]]:
    """Merge and attach the free groups."""
    size, chunks = len(groups.link), edges.chunks()
    block_count, chunk_length = (size >> _BLOCK_BITS) + 1, len(chunks[0].weight)
    block_size = 1 << _BLOCK_BITS

    def block_of(chunk: int) -> BucketNumbers:
        one, other = chunks[chunk].source >> _BLOCK_BITS, chunks[chunk].target >> _BLOCK_BITS
        one[one != other] = block_count
        return one.astype(np.uint16)

    def packed(chunk: int) -> Edges:
        """`BlockEdges`, in the form that buckets hold."""
        source, target, weight = chunks[chunk]
        ends = (source & block_size - 1) << _END_BITS | target & block_size - 1
        first = chunk * chunk_length
        return Edges(ends, np.arange(first, first + len(ends), dtype=np.int32), weight)

    buckets = distribute(len(chunks), packed, block_of, block_count + 1, workers)
    between = BlockEdges(*buckets.part(block_count)).rank
    # The skeleton is put in order by `sorted_edges`, so until then its ranks stand as weights.
    crossing = Edges(edges.source[between], edges.target[between], between.astype(np.float64))
    free_until = np.empty(size, np.int32)
    workers.over(size, block_size, lambda start, stop: free_until[start:stop].fill(_NEVER))
    np.minimum.at(free_until, crossing.source, between)
    np.minimum.at(free_until, crossing.target, between)

    def contract_block(start: int, stop: int) -> tuple[Edges, Block]:
        own = buckets.part(start >> _BLOCK_BITS)
        left, sets = empty_edges(len(own.weight)), np.arange(stop - start, dtype=np.int32)
        sizes = groups.weight[start:stop].copy() if len(groups.weight) else np.ones(stop - start)
        left_count, attached_count = _contract(
            BlockEdges(*own), least, groups, start, sets, sizes, free_until[start:stop], left
        )
        attached = BlockEdges(*own.part(0, attached_count))
        return left.part(0, left_count).copy(), Block(start, attached, sizes)

    parts, blocks = zip(*workers.over(size, block_size, contract_block), strict=True)
    by_rank = Edges(*map(np.concatenate, zip(crossing, *parts, strict=True)))
    source, target, ranks = sorted_edges(by_rank, workers)
    rank = ranks.astype(np.int32)
    return Skeleton(Edges(source, target, edges.weight.take(rank)), rank, 0), list(blocks)


@inline
def ends_of(edges: BlockEdges, edge: int) -> tuple[np.uint64, np.uint64]:
    """Unsigned, so that an array is read with no test for a negative index."""
    ends = edges.ends[edge]
    return np.uint64(ends >> _END_BITS), np.uint64(ends & (1 << _END_BITS) - 1)


@kernel
def _contract(
    edges: BlockEdges,
    least: int,
    groups: Groups,
    start: int,
    sets: Rows,
    size: Floats,
    free_until: Rows,
    left: Edges,
) -> tuple[int, int]:
    """Count the skeleton's edges, and those that attach a group.

    The first go to `left`, with their ranks as weights, and the second overwrite `edges`.
    `sets` has the components that the block's edges make. A root has its `size`, less what was
    attached, and in `free_until` the rank of its first skeleton edge.
    Merging and attaching take one path, as the processor could not guess which comes next.
    """
    link = groups.link[start:]
    left_count = attached_count = 0
    for edge in range(len(edges.rank)):
        for coming in ends_of(edges, min(edge + _AHEAD, len(edges.rank) - 1)):
            prefetch(sets, coming)
            prefetch(size, coming)
            prefetch(free_until, coming)
            prefetch(link, coming)
        (source, target), rank = ends_of(edges, edge), edges.rank[edge]
        one, other = _root(sets, source), _root(sets, target)
        swap = (one ^ other) * np.uint64(size[one] < size[other])
        larger, smaller = one ^ swap, other ^ swap
        total, attaches = size[one] + size[other], size[larger] >= least
        merges = (total < least) & (free_until[larger] > rank)
        if (free_until[smaller] > rank) & (merges | attaches & (size[smaller] < least)):
            link[larger] += link[smaller] * merges
            link[smaller] = start + np.int64(larger)
            size[larger] += size[smaller] * merges
            free_until[larger] = min(free_until[larger], free_until[smaller])
            if len(groups.weight) and merges:
                groups.weight[link[smaller]] = total
            edges.ends[attached_count] = np.int64(smaller) << _END_BITS | np.int64(larger)
            edges.rank[attached_count], edges.weight[attached_count] = rank, edges.weight[edge]
            attached_count += attaches
        else:
            size[larger] = total if one != other else size[larger]  # else a loop
            free_until[larger] = -1
            left.source[left_count] = start + np.int64(one)
            left.target[left_count], left.weight[left_count] = start + np.int64(other), rank
            left_count += 1
        sets[smaller] = larger
    return left_count, attached_count


@inline
def _root(sets: Rows, member: np.uint64) -> np.uint64:
    """`find`, where the first steps are taken unasked: that is quicker than a wrong guess."""
    above = np.uint64(sets[member])
    root = np.uint64(sets[above])
    while np.uint64(sets[root]) != root:
        root = np.uint64(sets[root])
    sets[member] = sets[above] = root
    return root
