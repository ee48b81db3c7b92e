"""One parallel pass of a counting sort: edges go to their buckets, and keep their order there."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.prefetch import prefetch
from densigraph.algorithms.workers import Workers

CHUNK = 1 << 15
"""The edges that one thread takes at a time. They fit in a core's own cache."""
_PAGE = 512
"""The entries in 4 kB, or fewer."""
_LINE = 16
"""The rows in a line of the cache."""

BucketNumbers = NDArray[np.uint16]


class Edges(NamedTuple):
    source: Rows
    target: Rows
    weight: Floats

    def part(self, start: int, stop: int | None) -> "Edges":
        return Edges(self.source[start:stop], self.target[start:stop], self.weight[start:stop])

    def copy(self) -> "Edges":
        return Edges(self.source.copy(), self.target.copy(), self.weight.copy())

    def take(self, places: NDArray[Any]) -> "Edges":
        return Edges(self.source.take(places), self.target.take(places), self.weight.take(places))

    def put(self, start: int, edges: "Edges") -> None:
        """Overwrite those from `start` on."""
        into = self.part(start, start + len(edges.weight))
        into.source[:], into.target[:], into.weight[:] = edges

    def chunks(self) -> list["Edges"]:
        if 0 < len(self.weight) <= CHUNK:
            return [self]
        return [self.part(start, start + CHUNK) for start in range(0, len(self.weight), CHUNK)]


def empty_edges(count: int) -> Edges:
    return Edges(np.empty(count, np.int32), np.empty(count, np.int32), np.empty(count))


@inline
def add_edge(edges: Edges, place: int, source: int, target: int, weight: float) -> None:
    edges.source[place], edges.target[place], edges.weight[place] = source, target, weight


class Buckets(NamedTuple):
    edges: Edges
    starts: list[int]
    """Where each bucket begins; then the count of edges."""

    @property
    def numbers(self) -> range:
        return range(len(self.starts) - 1)

    def part(self, bucket: int) -> Edges:
        return self.edges.part(self.starts[bucket], self.starts[bucket + 1])


def distribute(
    chunk_count: int,
    chunk_at: Callable[[int], Edges],
    classify: Callable[[int], BucketNumbers],
    bucket_count: int,
    workers: Workers,
) -> Buckets:
    """The edges of some chunks, by bucket. Both functions take the number of a chunk."""
    counts = np.zeros((chunk_count + 1, bucket_count), np.int64)

    def count(chunk: int) -> BucketNumbers:
        buckets = classify(chunk)
        _count(buckets, counts[chunk + 1])
        return buckets

    buckets = workers.map(count, range(chunk_count))
    earlier = counts.cumsum(axis=0)
    starts = np.append(0, earlier[-1].cumsum())
    edges = empty_edges(starts[-1])

    def move(chunk: int) -> None:
        _move(chunk_at(chunk), buckets[chunk], starts[:-1] + earlier[chunk], edges)

    page_in(edges, workers)
    workers.map(move, range(chunk_count))
    return Buckets(edges, starts.tolist())


def page_in(arrays: Sequence[NDArray[Any]], workers: Workers) -> None:
    """Prepare empty arrays of one length for scattered writes.

    The first write to a page is slow, and the first thread to scatter would make them all.
    """

    def touch(start: int, stop: int) -> None:
        for array in arrays:
            array[start:stop:_PAGE] = 0

    if len(arrays[0]) > 4 * CHUNK:
        workers.over(len(arrays[0]), 4 * CHUNK, touch)


@kernel
def _count(buckets: BucketNumbers, counts: Longs) -> None:
    for bucket in buckets:
        counts[bucket] += 1


@kernel
def _move(given: Edges, buckets: BucketNumbers, places: Longs, edges: Edges) -> None:
    for edge in range(len(buckets)):
        place = places[buckets[edge]]
        places[buckets[edge]] = place + 1
        add_edge(edges, place, given.source[edge], given.target[edge], given.weight[edge])
        prefetch(edges.source, place + _LINE)
        prefetch(edges.target, place + _LINE)
        prefetch(edges.weight, place + _LINE)
