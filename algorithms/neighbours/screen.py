"""Points rounded to 16-bit integers, and the scan that finds the nearest among them.

A *code* is a point centred, magnified, pulled into a ball and rounded. Between codes,
|q - x|² is exactly |q|² + |x|² - 2 q·x, so blocks of distances are small integer matrix
products, which come out the same on every processor and in any order.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike, NDArray

from densigraph.algorithms.arrays import Floats, Longs, Mask, Rows
from densigraph.algorithms.kernels.jit import inline, kernel
from densigraph.algorithms.kernels.lanes import (
    LANES,
    Lanes,
    copies,
    first_lane,
    greater,
    item,
    lane,
    lanewise,
    lesser,
    load,
    pair_products,
    store,
)
from densigraph.algorithms.neighbours.lists import EMPTY, ROW_BITS
from densigraph.algorithms.neighbours.vectors import (
    CACHE_LINE,
    Source,
    length,
    new_point,
    prefetch_row,
    read_point,
)

Codes = NDArray[np.int16]
"""One code a row, with an even number of columns."""

_RADIUS = 16_000  # so that differences fit 16 bits, and squared distances 30
_FARTHEST = 1 << 30
_VACANT = 0x6000_0000  # the norm of a block's unused lane, which no list takes
_TOGETHER = 6  # queries scanned at once: their sums fill twelve of AVX2's sixteen registers
_SAMPLE = 512


class Lens(NamedTuple):
    """How a point becomes a code."""

    centre: Floats
    zoom: float
    """A power of two, so that whole numbers stay whole and their ties stay ties."""


class Table(NamedTuple):
    """Codes grouped in cells, and within a cell in blocks of one code a lane."""

    first_block: Rows
    """For each cell, and one past the last."""
    pairs: Rows
    """A block's first two coordinates, then its next two, and so on; then the next block."""
    norms: Rows
    """Blocks by lanes: |x|², or 0 for Manhattan."""
    rows: Rows
    """Blocks by lanes: whose code each is, or -1."""


def fit_lens(source: Source, rows: Rows) -> Lens:
    """A lens for the bulk of the rows, which a few wild ones cannot spoil."""
    if not len(rows):
        return Lens(new_point(source), 1.0)
    sample = rows[np.random.default_rng(0).permutation(len(rows))[:_SAMPLE]]
    points = np.zeros((len(sample), len(new_point(source))))
    _read_points(source, sample, points)
    few = np.sort(points[:32], axis=0)
    centre = few[len(few) // 2].copy()
    lengths = np.sort(np.sqrt(np.square(points - centre).sum(axis=1)))
    radius = min(1.5 * lengths[-1], 16 * lengths[len(lengths) * 49 // 50])
    return Lens(centre, float(2 ** np.floor(np.log2(_RADIUS / max(radius, 1e-150)))))


@kernel
def _read_points(source: Source, rows: Rows, points: Floats) -> None:
    for place in range(len(rows)):
        read_point(source, rows[place], points[place])


def encode(source: Source, lens: Lens, rows: Rows) -> Codes:
    """The codes of `rows`."""
    dimensions = source.numbers.shape[1]
    codes = np.empty((len(rows), dimensions + dimensions % 2), np.int16)
    _encode(source, lens, rows, new_point(source), codes)
    return codes


@kernel
def _encode(source: Source, lens: Lens, rows: Rows, point: Floats, codes: Codes) -> None:
    for place in range(len(rows)):
        prefetch_row(source, rows[min(place + 2, len(rows) - 1)])
        read_point(source, rows[place], point)
        for start in range(0, len(point), LANES):
            store(point, start, load(point, start) - load(lens.centre, start))
        zoom, code = min(lens.zoom, _RADIUS / length(point)), codes[place]
        for dimension in range(len(code)):
            code[dimension] = np.int32(np.rint(point[dimension] * zoom))


def new_table(sizes: Longs, columns: int) -> Table:
    """A table with room for cells of these sizes, and for codes of so many columns."""
    first_block = np.concatenate(([0], np.cumsum(-(-sizes // LANES)))).astype(np.int32)
    blocks = int(first_block[-1])
    return Table(
        first_block,
        _aligned_zeros(blocks * columns // 2, LANES, np.int32),
        np.full((blocks, LANES), _VACANT, np.int32),
        np.full((blocks, LANES), -1, np.int32),
    )


def _aligned_zeros(rows: int, columns: int, dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that begin where a cache line does, so that no load of lanes straddles two."""
    room = np.zeros(rows * columns + LANES, dtype)
    skipped = -room.ctypes.data % CACHE_LINE // room.itemsize
    return room[skipped : skipped + rows * columns].reshape(rows, columns)


def fill_table(table: Table, slots: Longs, rows: Rows, codes: Codes, manhattan: bool) -> None:
    """Put the codes of `rows` in their slots, which count lanes from the first block."""
    table.rows.reshape(-1)[slots] = rows
    table.norms.reshape(-1)[slots] = _norms(codes, manhattan)
    _transpose(codes.view(np.int32), slots, table.pairs)


@kernel
def _transpose(codes: Rows, slots: Longs, pairs: Rows) -> None:
    for place in range(len(codes)):
        first, in_lane = slots[place] // LANES * codes.shape[1], slots[place] % LANES
        for pair in range(codes.shape[1]):
            pairs[np.uint64(first + pair), in_lane] = codes[place, pair]


def _norms(codes: Codes, manhattan: bool) -> Rows:
    norms = np.zeros(len(codes), np.int32)
    if not manhattan:
        _sum_squares(codes, norms)
    return norms


@kernel
def _sum_squares(codes: Codes, norms: Rows) -> None:
    for place in range(len(codes)):
        code, total = codes[place], np.int32(0)
        for dimension in range(len(code)):
            total = np.int32(total + np.int32(code[dimension]) * np.int32(code[dimension]))
        norms[place] = total


def scan(table: Table, codes: Codes, probes: Rows, count: int, manhattan: bool) -> Longs:
    """For each code, a list of the `count` nearest in the cells that it probes. -1 is no cell.

    The lists hold squared Euclidean or plain Manhattan distances between codes. Each code's
    first cell is scanned before its others, which then seldom change its list.
    """
    query, rank = np.nonzero(probes >= 0)
    turn = probes[query, rank] + (rank > 0) * (len(table.first_block) - 1)
    visits = np.sort(turn << ROW_BITS | query)
    lists = _aligned_zeros(len(codes), -(-count // LANES) * LANES, np.int64)
    lists[:] = EMPTY
    queries = _Batch(codes.view(np.int32), _norms(codes, manhattan), lists, count)
    _scan(table, queries, visits, manhattan)
    return lists[:, :count]


def are_blurred(codes: Codes, lists: Longs, manhattan: bool) -> Mask:
    """For each code, whether it was pulled in, or its whole list is within a few roundings."""
    columns = codes.shape[1]
    rounding = 3 * columns + 8 if manhattan else 16 * columns + 64
    pulled_in = _norms(codes, manhattan=False) > (_RADIUS - np.sqrt(columns)) ** 2
    blurred: Mask = pulled_in | (lists[:, -1] >> ROW_BITS < rounding)
    return blurred


class _Batch(NamedTuple):
    pairs: Rows
    norms: Rows
    lists: Longs
    """Each is a whole number of lanes long."""
    kept: int


@kernel
def _scan(table: Table, queries: _Batch, visits: Longs, manhattan: bool) -> None:
    start = 0
    while start < len(visits):
        turn, stop = visits[start] >> ROW_BITS, start + 1
        while stop < min(start + _TOGETHER, len(visits)) and visits[stop] >> ROW_BITS == turn:
            stop += 1
        last = stop - 1  # a short group repeats its last query
        group = (
            np.int32(visits[start]),
            np.int32(visits[min(start + 1, last)]),
            np.int32(visits[min(start + 2, last)]),
            np.int32(visits[min(start + 3, last)]),
            np.int32(visits[min(start + 4, last)]),
            np.int32(visits[last]),
        )
        cell = turn % (len(table.first_block) - 1)
        for block in range(table.first_block[cell], table.first_block[cell + 1]):
            if manhattan:
                sums = _sums(table, block, queries, group, _pair_differences)
            else:
                sums = _sums(table, block, queries, group, pair_products)
            norms, weight = load(table.norms, block), 1 if manhattan else -2
            for member in range(stop - start):
                query = group[member]
                distances = sums[member] * weight + norms + queries.norms[query]
                bound = min(item(queries.lists, query, queries.kept - 1) >> ROW_BITS, _FARTHEST)
                near = distances <= bound
                while near:
                    place = first_lane(near)
                    near &= near - 1
                    key = np.int64(lane(distances, place)) << ROW_BITS
                    _offer(queries, query, key | item(table.rows, block, place))
        start = stop


@lanewise
def _pair_differences(builder: ir.IRBuilder, left: ir.Value, right: ir.Value) -> ir.Value:
    """The Manhattan distance between the two 16-bit halves of each integer."""
    halves = ir.VectorType(ir.IntType(16), 2 * LANES)
    difference = builder.sub(builder.bitcast(left, halves), builder.bitcast(right, halves))
    negative = builder.icmp_signed("<", difference, halves(None))
    sizes = builder.select(negative, builder.neg(difference), difference)
    wide = builder.sext(sizes, ir.VectorType(ir.IntType(32), 2 * LANES))
    picks = (left.type(list(range(odd, 2 * LANES, 2))) for odd in (0, 1))
    return builder.add(*(builder.shuffle_vector(wide, wide, pick) for pick in picks))


@inline
def _sums(
    table: Table,
    block: int,
    queries: _Batch,
    group: tuple[np.int32, ...],
    term: Callable[..., Lanes],
) -> tuple[Lanes, ...]:
    """For each query of the group, `term` summed over its pairs and those of the block."""
    a = b = c = d = e = f = copies(np.int32(0))
    width = queries.pairs.shape[1]
    for pair in range(width):
        codes = load(table.pairs, block * width + pair)
        a = a + term(codes, item(queries.pairs, group[0], pair))
        b = b + term(codes, item(queries.pairs, group[1], pair))
        c = c + term(codes, item(queries.pairs, group[2], pair))
        d = d + term(codes, item(queries.pairs, group[3], pair))
        e = e + term(codes, item(queries.pairs, group[4], pair))
        f = f + term(codes, item(queries.pairs, group[5], pair))
    return a, b, c, d, e, f


@lanewise
def _shifted(builder: ir.IRBuilder, before: ir.Value, lanes: ir.Value) -> ir.Value:
    """The last lane of `before`, and then all but the last of `lanes`."""
    picks = ir.VectorType(ir.IntType(32), LANES)(list(range(LANES - 1, 2 * LANES - 1)))
    return builder.shuffle_vector(before, lanes, picks)


@inline
def _offer(queries: _Batch, query: np.int32, key: int) -> None:
    """Insert a key with no branch: an entry becomes the median of it, the one before and `key`."""
    keys, before = queries.lists[query], copies(np.int64(-1))
    for start in range(0, len(keys), LANES):
        entries = load(keys, start)
        store(keys, start, lesser(entries, greater(_shifted(before, entries), key)))
        before = entries
