"""An inverted file: the points in cells around k-means centres, of which a query probes a few."""

from math import isqrt
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Longs, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.lanes import LANES
from densigraph.algorithms.neighbours.lists import rows_of
from densigraph.algorithms.neighbours.screen import (
    Codes,
    Lens,
    Table,
    encode,
    fill_table,
    new_table,
    scan,
)
from densigraph.algorithms.neighbours.vectors import Source, rows_per_chunk
from densigraph.algorithms.workers import Workers

_ALL_PAIRS_UP_TO = 10_000
"""So few points are all compared with each other."""
_CELLS_PER_ROOT = 2
"""n points get about this many times √n cells."""
_SAMPLE_PER_CELL = 32
_ROUNDS = 4
_REGIONS = 32
_MOST_PROBES = 32
_RECALL = 0.95
"""The share of their neighbours that `_TRIED` points must find within the budget."""
_TRIED = 192
_LEAST_SCANNED = 1500
_MOST_SCANNED = 3000
_ALL_PAIRS_CELL_SIZE = 512  # so that a cell stays in the processor's cache


class Cells(NamedTuple):
    lens: Lens
    centres: Table
    """In one cell. Its rows are the cells of `members`. Empty if a query probes them all."""
    members: Table
    budget: int
    """A query probes no further cell once it has scanned so many points."""


def build_cells(
    source: Source, rows: Rows, lens: Lens, count: int, workers: Workers
) -> tuple[Cells, Rows]:
    """The cells of `rows`, and the cells that each row should probe, its own first."""
    if len(rows) <= _ALL_PAIRS_UP_TO:
        cell = np.arange(len(rows)) // _ALL_PAIRS_CELL_SIZE
        members = _member_table(source, rows, lens, cell, int(cell.max(initial=0)) + 1, workers)
        cells = Cells(lens, new_table(np.zeros(1, np.int64), 0), members, members.rows.size)
        return cells, probes_for(cells, source, rows, workers)
    wanted = max(1, min(_CELLS_PER_ROOT * isqrt(len(rows)), len(rows) // count))
    means = _k_means(source, rows, lens, wanted, workers.phase(workers.name, 0, 0.4))
    centres = _centre_table(means, source.manhattan)
    probes = _nearest_centres(centres, source, lens, rows, workers.phase(workers.name, 0.4, 0.9))
    stage = workers.phase(workers.name, 0.9, 0.95)
    members = _member_table(source, rows, lens, probes[:, 0], len(means), stage)
    stage = workers.phase(workers.name, 0.95, 1)
    budget = _needed_budget(source, rows, lens, members, probes, count, stage)
    return Cells(lens, centres, members, budget), probes


def probes_for(cells: Cells, source: Source, rows: Rows, workers: Workers) -> Rows:
    """The cells that each of the queries' `rows` may probe, nearest first."""
    if len(cells.centres.rows):
        return _nearest_centres(cells.centres, source, cells.lens, rows, workers)
    return np.tile(np.arange(len(cells.members.first_block) - 1, dtype=np.int32), (len(rows), 1))


def regions(source: Source, rows: Rows, lens: Lens, workers: Workers) -> Rows:
    """For each row, which of a few seeded picks among the rows is nearest."""
    picks = np.random.default_rng(0).choice(rows, _REGIONS)
    centres = _centre_table(encode(source, lens, picks), source.manhattan)
    return _nearest_centres(centres, source, lens, rows, workers)[:, 0]


def within_budget(cells: Cells, probes: Rows, count: int) -> Rows:
    """The probes, with -1 from where a query for `count` neighbours has scanned enough."""
    budget = max(cells.budget, 16 * count)
    return np.where(_scanned_before(cells.members, probes) < budget, probes, -1)


def _scanned_before(members: Table, probes: Rows) -> Longs:
    sizes = (np.diff(members.first_block) * np.int64(LANES))[probes]
    scanned: Longs = sizes.cumsum(axis=1) - sizes
    return scanned


def _needed_budget(
    source: Source,
    rows: Rows,
    lens: Lens,
    members: Table,
    probes: Rows,
    count: int,
    workers: Workers,
) -> int:
    """The budget that finds most of the `count` neighbours of a sample, which scans every cell."""
    tried = np.random.default_rng(1).choice(len(rows), _TRIED, replace=False)
    every_cell = np.arange(len(members.first_block) - 1, dtype=np.int32)

    def nearest(start: int, stop: int) -> Rows:
        codes = encode(source, lens, rows[tried[start:stop]])
        everywhere = np.tile(every_cell, (len(codes), 1))
        return rows_of(scan(members, codes, everywhere, count, source.manhattan))

    neighbours = np.concatenate(workers.over(_TRIED, 24, nearest))
    their_cells = probes[rows.searchsorted(neighbours), 0]
    is_probed = their_cells[:, :, None] == probes[tried, None, :]
    before = _scanned_before(members, probes[tried])[:, None, :]
    needed = np.where(is_probed, before + 1, _MOST_SCANNED).min(axis=2)
    return int(np.quantile(needed, _RECALL).clip(_LEAST_SCANNED, _MOST_SCANNED))


def _member_table(
    source: Source, rows: Rows, lens: Lens, cell: Longs | Rows, cells: int, workers: Workers
) -> Table:
    """The rows by cell.

    A cell keeps only so many that it cannot make the search quadratic. It grows that large
    only from points that the lens cannot tell apart.
    """
    order, sizes = np.argsort(cell, kind="stable"), np.bincount(cell, minlength=cells)
    rank = np.arange(len(rows)) - np.repeat(sizes.cumsum() - sizes, sizes)
    largest = max(_MOST_SCANNED, 16 * len(rows) // cells)
    order, rank = order[rank < largest], rank[rank < largest]
    table = new_table(sizes.clip(max=largest), encode(source, lens, rows[:0]).shape[1])
    slots, members = table.first_block[cell[order]] * np.int64(LANES) + rank, rows[order]

    def fill(start: int, stop: int) -> None:
        codes = encode(source, lens, members[start:stop])
        fill_table(table, slots[start:stop], members[start:stop], codes, source.manhattan)

    workers.over(len(members), rows_per_chunk(source), fill)
    return table


def _centre_table(centres: Codes, manhattan: bool) -> Table:
    table, each = new_table(np.array([len(centres)]), centres.shape[1]), np.arange(len(centres))
    fill_table(table, each, each.astype(np.int32), centres, manhattan)
    return table


def _nearest_centres(
    centres: Table, source: Source, lens: Lens, rows: Rows, workers: Workers
) -> Rows:
    count = min(_MOST_PROBES, int(centres.rows.max()) + 1)
    probes = np.empty((len(rows), count), np.int32)

    def find(start: int, stop: int) -> None:
        codes = encode(source, lens, rows[start:stop])
        probes[start:stop] = _nearest_of(centres, codes, count, source.manhattan)

    workers.over(len(rows), rows_per_chunk(source) // 2 + 1, find)
    return probes


def _nearest_of(centres: Table, codes: Codes, count: int, manhattan: bool) -> Rows:
    return rows_of(scan(centres, codes, np.zeros((len(codes), 1), np.int32), count, manhattan))


def _k_means(source: Source, rows: Rows, lens: Lens, wanted: int, workers: Workers) -> Codes:
    """About `wanted` centres, from a few of Lloyd's rounds on a seeded sample.

    Near centres follow each other, so that a run of cells shares the cells that it probes.
    """
    sample = np.random.default_rng(0).permutation(rows)[: wanted * _SAMPLE_PER_CELL]
    codes, chunk = encode(source, lens, sample), rows_per_chunk(source) // 4 + 1
    centres = codes[:wanted]
    for done in range(_ROUNDS):
        stage = workers.phase(workers.name, done / _ROUNDS, (done + 1) / _ROUNDS)
        table = _centre_table(centres, source.manhattan)
        nearest = stage.over(
            len(codes),
            chunk,
            lambda table, start, stop: _nearest_of(table, codes[start:stop], 1, source.manhattan),
            table,
        )
        centres = _even_means(codes, np.concatenate(nearest)[:, 0], len(codes) / wanted)
    landmarks = _centre_table(centres[:: isqrt(len(centres))].copy(), source.manhattan)
    nearest_two = _nearest_of(landmarks, centres, 2, source.manhattan)
    return centres[np.lexsort(nearest_two.T[::-1])]


def _even_means(codes: Codes, cell: Rows, usual_size: float) -> Codes:
    """The mean of each cell. A crowded cell gets several, and a nearly empty one none."""
    sizes = np.bincount(cell)
    shares = np.where(sizes < usual_size / 8, 0, np.maximum(sizes // usual_size, 1)).astype(int)
    kept = np.flatnonzero(shares[cell])
    share = (shares.cumsum() - shares)[cell[kept]] + kept % shares[cell[kept]]
    sums = np.zeros((shares.sum(), codes.shape[1]), np.int64)
    _add_up(codes, kept, share, sums)
    counts = np.bincount(share, minlength=len(sums))
    means: Codes = np.rint(sums[counts > 0] / counts[counts > 0, None]).astype(np.int16)
    return means


@kernel
def _add_up(codes: Codes, places: Longs, groups: Longs, sums: Longs) -> None:
    for entry in range(len(places)):
        code, total = codes[places[entry]], sums[groups[entry]]
        for dimension in range(len(code)):
            total[dimension] += code[dimension]
