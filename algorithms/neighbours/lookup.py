"""The neighbour lists of distinct points: candidates from the cells, ordered by true distance."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from densigraph.algorithms.arrays import Longs, Mask, Rows
from densigraph.algorithms.kernels.jit import kernel
from densigraph.algorithms.kernels.union_find import flatten_span, union
from densigraph.algorithms.neighbours.cells import Cells, build_cells, regions, within_budget
from densigraph.algorithms.neighbours.lists import rows_of
from densigraph.algorithms.neighbours.screen import Lens, are_blurred, encode, fit_lens, scan
from densigraph.algorithms.neighbours.vectors import Source, rows_per_chunk, with_distances
from densigraph.algorithms.workers import Workers

_SPARE = 1  # candidates beyond those wanted, since rounding may swap the last two
_MOST_CLOSER_LOOKS = 3
_LARGE_PATCH_LISTS = 200


class Fitted(NamedTuple):
    source: Source
    cells: Cells


class Queries(NamedTuple):
    rows: Rows
    probes: Rows
    equal: Rows
    """For each, a fitted row that is known to equal it, or -1."""


class Found(NamedTuple):
    lists: Longs
    blurred: Mask
    """For each query, whether rounding may have spoilt its list."""


def look_up(
    fitted: Fitted, source: Source | None, queries: Queries, count: int, workers: Workers
) -> Found:
    """The `count` nearest fitted points of rows of `source`, or of the fitted source if None."""
    size = len(queries.rows)
    order = np.argsort(queries.probes[:, 0], kind="stable")  # a chunk then shares its cells
    most = 2 * rows_per_chunk(fitted.source) // (1 + count // 64) + 1
    chunk = min(most, max(256, size // 32))
    parts = [order[start : start + chunk] for start in range(0, size, chunk)]
    items = [Queries(*(field[part] for field in queries)) for part in parts]
    outcomes = workers.spread(_look_up_chunk, fitted, (source, count), items)
    found = Found(np.empty((size, count), np.int64), np.empty(size, np.bool_))
    for part, outcome in zip(parts, outcomes, strict=True):
        found.lists[part], found.blurred[part] = outcome
    return found


def _look_up_chunk(fitted: Fitted, source: Source | None, count: int, queries: Queries) -> Found:
    source, cells = source or fitted.source, fitted.cells
    codes = encode(source, cells.lens, queries.rows)
    probes = within_budget(cells, queries.probes, count)
    near = scan(cells.members, codes, probes, count + _SPARE, source.manhattan)
    candidates = rows_of(near)
    missed = (queries.equal >= 0) & (candidates != queries.equal[:, None]).all(axis=1)
    candidates[missed, -1] = queries.equal[missed]
    lists = with_distances(fitted.source, source, queries.rows, candidates)
    return Found(lists[:, :count], are_blurred(codes, near, source.manhattan))


def search_among(source: Source, rows: Rows, count: int, workers: Workers) -> tuple[Cells, Longs]:
    """The cells of ascending, distinct `rows`, and each one's `count` nearest, itself included."""
    lens = fit_lens(source, rows)
    cells, found = _search_once(source, rows, lens, count, workers.phase(workers.name, 0, 0.97))
    stage = workers.phase(workers.name, 0.97, 1)
    _look_closer(source, rows, lens, found, _MOST_CLOSER_LOOKS, stage)
    return cells, found.lists


def _search_once(
    source: Source, rows: Rows, lens: Lens, count: int, workers: Workers
) -> tuple[Cells, Found]:
    cells, probes = build_cells(source, rows, lens, count, workers.phase(workers.name, 0, 0.3))
    stage = workers.phase(workers.name, 0.3, 1)
    return cells, look_up(Fitted(source, cells), None, Queries(rows, probes, rows), count, stage)


def _look_closer(
    source: Source, rows: Rows, lens: Lens, found: Found, looks: int, workers: Workers
) -> None:
    """Mend the blurred lists, by searching each patch of them again through a lens of its own.

    A patch holds blurred rows and the rows that they list. Patches hardly overlap, so each of
    the `looks` costs about one more search of the blurred rows.
    """
    count = found.lists.shape[1]
    if not (looks and found.blurred.any() and len(rows) > count + _SPARE):
        return
    patches = list(_patches(source, rows, lens, found, workers.alone()))
    for done, patch in enumerate(patches):
        stage = workers.phase(workers.name, done / len(patches), (done + 1) / len(patches))
        members = np.union1d(rows[patch], rows_of(found.lists[patch]))
        members = members[members >= 0]
        closer = fit_lens(source, members)
        if count < len(members) < len(rows) or closer.zoom > lens.zoom:
            again = _search_once(source, members, closer, count, stage)[1]
            again.blurred[~np.isin(members, rows[patch])] = False
            _look_closer(source, members, closer, again, looks - 1, stage)
            found.lists[patch] = again.lists[members.searchsorted(rows[patch])]


def _patches(
    source: Source, rows: Rows, lens: Lens, found: Found, workers: Workers
) -> Iterator[Longs]:
    """The places in `rows` of the blurred rows, in groups that their lists connect.

    A large group that is about as wide as all the rows, such as a line along one overwhelming
    dimension, would look no sharper through its own lens, and so is cut into regions.
    """
    blurred, parent = np.flatnonzero(found.blurred), np.arange(len(rows), dtype=np.int32)
    listed = rows_of(found.lists)[blurred]
    _join(blurred, np.where(listed < 0, blurred[:, None], rows.searchsorted(listed)), parent)
    flatten_span(parent, 0, len(parent))
    for group in _grouped(blurred, parent[blurred]):
        is_large = len(group) > _LARGE_PATCH_LISTS * found.lists.shape[1]
        if is_large and 1 / 4 < fit_lens(source, rows[group]).zoom / lens.zoom < 4:
            yield from _grouped(group, regions(source, rows[group], lens, workers))
        else:
            yield group


def _grouped(places: Longs, labels: Rows) -> list[Longs]:
    order = np.argsort(labels, kind="stable")
    return np.split(places[order], np.flatnonzero(np.diff(labels[order])) + 1)


@kernel
def _join(places: Longs, listed: Longs, parent: Rows) -> None:
    for entry in range(len(places)):
        for neighbour in listed[entry]:
            union(parent, places[entry], neighbour)
