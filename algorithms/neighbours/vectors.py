"""The vectors in the type that they came in, read one row at a time as float64 points."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.lanes import LANES, Lanes, absolute, copies, lane, load
from densigraph.algorithms.kernels.prefetch import prefetch
from densigraph.algorithms.neighbours.lists import EMPTY, ROW_BITS
from densigraph.algorithms.workers import Workers

Vectors = NDArray[Any]
"""One vector a row, of float16, float32, float64 or int8. It may be read-only."""

_CHUNK_NUMBERS = 1 << 20
"""How many coordinates make one chunk of a pass over the vectors."""
_LONGEST = 1e30  # so that any distance fits float32
_FLOAT16_VALUES = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
CACHE_LINE = 64


class Source(NamedTuple):
    """Vectors as kernels read them. A *point* is a vector times its scale."""

    numbers: Vectors
    """Read-only. numba has no float16, so those are given as their bits."""
    order: Rows
    """Which vector each row of the source is, so that picking or sorting them copies none."""
    scales: Floats
    """For cosine, one over each length. Otherwise 1."""
    float16_values: NDArray[np.float32]
    cosine: bool
    manhattan: bool


def readable(vectors: Vectors) -> Vectors:
    """The vectors themselves, or a copy if kernels cannot read their layout or type."""
    known = vectors.dtype in (np.float16, np.float32, np.float64, np.int8)
    dtype = vectors.dtype if known else np.promote_types(vectors.dtype, np.float32)
    return np.require(vectors, dtype, ["C", "A"])


def as_source(vectors: Vectors, order: Rows, scales: Floats, metric: str) -> Source:
    """A view of `readable` vectors."""
    if metric not in ("cosine", "euclidean", "manhattan"):
        raise InvalidInput(
            f"Vectors have neighbours by cosine, euclidean or manhattan, not {metric}."
        )
    numbers = vectors.view(np.uint16 if vectors.dtype == np.float16 else vectors.dtype)
    numbers.flags.writeable = False
    return Source(
        numbers, order, scales, _FLOAT16_VALUES, metric == "cosine", metric == "manhattan"
    )


def survey(vectors: Vectors, metric: str, workers: Workers) -> tuple[Source, Longs]:
    """The checked vectors, and a 64-bit fingerprint of each that equal points share."""
    order = np.arange(len(vectors), dtype=np.int32)
    source = as_source(vectors, order, np.ones(len(vectors)), metric)
    lengths, fingerprints = np.empty(len(vectors)), np.empty(len(vectors), np.int64)

    def survey_chunk(start: int, stop: int) -> None:
        _survey(source, new_point(source), lengths, fingerprints, start, stop)

    workers.over(len(vectors), rows_per_chunk(source), survey_chunk)
    if not np.all(lengths <= _LONGEST):
        raise InvalidInput(
            f"A vector has a missing value or a length beyond {_LONGEST:g}. "
            "Rescale the values, or remove those that stand for missing ones."
        )
    if source.cosine and not lengths.all():
        raise InvalidInput("A vector has length zero, and so no direction for cosine to compare.")
    return source, fingerprints


def rows_per_chunk(source: Source) -> int:
    return max(1, _CHUNK_NUMBERS // max(source.numbers.shape[1], 128))


def new_point(source: Source) -> Floats:
    """Room for one point, with zeros up to a whole number of lanes."""
    return np.zeros(-(-source.numbers.shape[1] // LANES) * LANES)


@inline
def read_point(source: Source, row: int, point: Floats) -> None:
    """Write the point of `row` into `point`."""
    numbers, scale = source.numbers[source.order[row]], source.scales[source.order[row]]
    if numbers.itemsize == 2:
        for dimension in range(len(numbers)):
            point[dimension] = source.float16_values[np.uint16(numbers[dimension])] * scale
    else:
        for dimension in range(len(numbers)):
            point[dimension] = numbers[dimension] * scale


@inline
def prefetch_row(source: Source, row: int) -> None:
    numbers = source.numbers
    for dimension in range(0, numbers.shape[1], CACHE_LINE // numbers.itemsize):
        prefetch(numbers, source.order[row] * numbers.shape[1] + dimension)


@inline
def _total(lanes: Lanes) -> float:
    total = 0.0
    for place in range(LANES // 2):
        total += lane(lanes, place) + lane(lanes, place + LANES // 2)
    return total


@inline
def length(point: Floats) -> float:
    """The Euclidean length, summed in an order that is the same on every processor."""
    squares = copies(0.0)
    for start in range(0, len(point), LANES):
        squares = squares + load(point, start) * load(point, start)
    return float(np.sqrt(_total(squares)))


@inline
def _distance(source: Source, one: Floats, other: Floats) -> float:
    terms = copies(0.0)
    for start in range(0, len(one), LANES):
        difference = load(one, start) - load(other, start)
        terms = terms + (absolute(difference) if source.manhattan else difference * difference)
    total = _total(terms)
    return total if source.manhattan else total / 2 if source.cosine else float(np.sqrt(total))


@kernel
def _survey(
    source: Source, point: Floats, lengths: Floats, fingerprints: Longs, start: int, stop: int
) -> None:
    for row in range(start, stop):
        read_point(source, row, point)
        lengths[row] = length(point)
        scale = 1 / lengths[row] if source.cosine else 1.0
        source.scales[row], fingerprint = scale, np.uint64(0)
        for dimension in range(len(point)):  # SplitMix64's mixer; adding 0.0 turns -0.0 to 0.0
            bits = np.float64(point[dimension] * scale + 0.0).view(np.uint64)
            bits += np.uint64(dimension) * np.uint64(0x9E3779B97F4A7C15)
            bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            fingerprint += bits ^ (bits >> np.uint64(31))
        fingerprints[row] = fingerprint


def with_distances(fitted: Source, queries: Source, rows: Rows, candidates: Rows) -> Longs:
    """For each of the queries' `rows`, its candidates as a list by true distance. -1 is none."""
    lists = np.full(candidates.shape, EMPTY)
    _measure(fitted, queries, rows, candidates, new_point(fitted), new_point(fitted), lists)
    lists.sort(axis=1)
    return lists


@kernel
def _measure(
    fitted: Source,
    queries: Source,
    rows: Rows,
    candidates: Rows,
    query: Floats,
    point: Floats,
    lists: Longs,
) -> None:
    width = candidates.shape[1]
    for place in range(len(rows)):
        read_point(queries, rows[place], query)
        for rank in range(width):
            if rank + 2 < width and candidates[place, rank + 2] >= 0:
                prefetch_row(fitted, candidates[place, rank + 2])
            row = candidates[place, rank]
            if row >= 0:
                read_point(fitted, row, point)
                distance = np.float32(_distance(fitted, query, point))
                lists[place, rank] = np.int64(distance.view(np.int32)) << ROW_BITS | row
