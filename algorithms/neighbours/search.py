"""Each vector's nearest neighbours, and the nearest fitted vectors of new ones.

Equal vectors are searched as one. Candidates come from a scan of rounded
points (`screen.py`) in the cells near a query (`cells.py`), and their true distances put them
in order (`lookup.py`). The search is not exact, but the same rows give the same answer on any
number of threads or machines.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.neighbours.cells import Cells, build_cells, probes_for
from densigraph.algorithms.neighbours.lists import distances_of, rows_of
from densigraph.algorithms.neighbours.lookup import Fitted, Queries, look_up, search_among
from densigraph.algorithms.neighbours.screen import Lens, Table, fit_lens
from densigraph.algorithms.neighbours.vectors import Source, Vectors, as_source, readable, survey
from densigraph.algorithms.workers import Workers

_PHASE = "neighbours"


class Neighbours(NamedTuple):
    """A list for each vector, nearest first. Short lists end in row -1 at infinity."""

    rows: Rows
    distances: NDArray[np.float32]


class NeighbourIndex(NamedTuple):
    """What `nearest_fitted` searches: the vectors, the distinct points among them and their cells.

    Every field is a plain array, so that it can be stored.
    """

    vectors: Vectors
    scales: Floats
    fingerprints: Longs
    first_rows: Rows
    lens_centre: Floats
    lens_zoom: Floats
    budget: Longs
    centre_first_block: Rows
    centre_pairs: Rows
    centre_norms: Rows
    centre_rows: Rows
    member_first_block: Rows
    member_pairs: Rows
    member_norms: Rows
    member_rows: Rows


class DistinctNeighbours(NamedTuple):
    """The neighbours among distinct points, which are numbered by a hash of their content."""

    fitted: NeighbourIndex
    first_rows: Rows
    """For each point, the smallest row that has it."""
    point_of_row: Rows
    neighbours: Neighbours
    """For each point. The lists name points, not rows."""


def distinct_neighbours(
    vectors: Vectors, count: int, metric: str, workers: Workers
) -> DistinctNeighbours:
    """The `count` nearest other points of each distinct point, and an index for `nearest_fitted`.

    The metric is "cosine", "euclidean" or "manhattan". Up to 10,000 points, all pairs are
    compared. Beyond that, each is compared with as many as it takes to find 95% of a sample's
    neighbours, up to a limit that bounds the time. Ties go to the smallest point, so the lists
    are the same for any order of the rows.

    >>> found = distinct_neighbours(np.array([[0.0], [1], [3], [3]]), 1, "euclidean", Workers())
    >>> found.first_rows[found.neighbours.rows[found.point_of_row]].tolist()
    [[1], [0], [1], [1]]
    """
    vectors = readable(vectors)
    source, ascending, point_of_row = _distinct(vectors, metric, workers.phase(_PHASE, 0, 0.01))
    points = np.arange(len(ascending), dtype=np.int32)
    cells, lists = search_among(source, points, count + 1, workers.phase(_PHASE, 0.01, 0.99))
    neighbours = _others(lists, workers.phase(_PHASE, 0.99, 1))
    index = _index(vectors, source, ascending, cells)
    return DistinctNeighbours(index, source.order, point_of_row, neighbours)


def neighbour_index(vectors: Vectors, count: int, metric: str, workers: Workers) -> NeighbourIndex:
    """The index that `distinct_neighbours` gives, without the cost of its lists."""
    vectors = readable(vectors)
    source, ascending, _ = _distinct(vectors, metric, workers.phase(_PHASE, 0, 0.05))
    points, stage = np.arange(len(ascending), dtype=np.int32), workers.phase(_PHASE, 0.05, 1)
    cells, _ = build_cells(source, points, fit_lens(source, points), count + 1, stage)
    return _index(vectors, source, ascending, cells)


def nearest_fitted(
    index: NeighbourIndex, queries: Vectors, count: int, metric: str, workers: Workers
) -> Neighbours:
    """The `count` nearest distinct points of each new vector, by the metric of the fit.

    A vector that equals a fitted one always finds it. No answer depends on the other queries.
    """
    if queries.shape[1] != index.vectors.shape[1]:
        raise InvalidInput(
            f"The new vectors have {queries.shape[1]} dimensions, "
            f"but the fitted ones have {index.vectors.shape[1]}."
        )
    source, fingerprints = survey(readable(queries), metric, workers.phase(_PHASE, 0, 0.01))
    fitted, rows = _fitted(index, metric), source.order
    probes = probes_for(fitted.cells, source, rows, workers.phase(_PHASE, 0.01, 0.2))
    asked = Queries(rows, probes, _places_among(index.fingerprints, fingerprints))
    lists = look_up(fitted, source, asked, count, workers.phase(_PHASE, 0.2, 1)).lists
    return Neighbours(rows_of(lists), distances_of(lists))


def search_bytes(size: int, dimensions: int, count: int) -> int:
    """The memory that a search takes beyond the vectors, its index and answer included."""
    codes, lists, probes_and_rows = 2.2 * dimensions, 20 * (count + 2), 400
    chunks_at_work = min(size * (4 * dimensions + 300), 64_000_000)
    return int(size * (codes + lists + probes_and_rows)) + chunks_at_work


def _index(vectors: Vectors, source: Source, fingerprints: Longs, cells: Cells) -> NeighbourIndex:
    return NeighbourIndex(
        vectors,
        source.scales,
        fingerprints,
        source.order,
        cells.lens.centre,
        np.array([cells.lens.zoom]),
        np.array([cells.budget]),
        *cells.centres,
        *cells.members,
    )


def _fitted(index: NeighbourIndex, metric: str) -> Fitted:
    cells = Cells(
        Lens(index.lens_centre, float(index.lens_zoom[0])),
        Table(index.centre_first_block, index.centre_pairs, index.centre_norms, index.centre_rows),
        Table(index.member_first_block, index.member_pairs, index.member_norms, index.member_rows),
        int(index.budget[0]),
    )
    return Fitted(as_source(index.vectors, index.first_rows, index.scales, metric), cells)


def _distinct(vectors: Vectors, metric: str, workers: Workers) -> tuple[Source, Longs, Rows]:
    """The distinct points, their ascending fingerprints, and the point that each row has."""
    source, fingerprints = survey(vectors, metric, workers)
    distinct = np.unique(fingerprints, return_index=True, return_inverse=True)
    ascending, first_rows, point_of_row = distinct
    source = source._replace(order=first_rows.astype(np.int32))
    return source, ascending, point_of_row.astype(np.int32)


def _places_among(ascending: Longs, fingerprints: Longs) -> Rows:
    """Where each fingerprint is among the `ascending` ones, or -1."""
    places = ascending.searchsorted(fingerprints).astype(np.int32)
    is_there = places < len(ascending)
    is_there[is_there] = ascending[places[is_there]] == fingerprints[is_there]
    return np.where(is_there, places, -1)


def _others(lists: Longs, workers: Workers) -> Neighbours:
    """Each point's list without the point itself, or else without its last entry."""
    size, count = len(lists), lists.shape[1] - 1
    found = Neighbours(np.empty((size, count), np.int32), np.empty((size, count), np.float32))

    def fill(start: int, stop: int) -> None:
        dropped = rows_of(lists[start:stop]) == np.arange(start, stop)[:, None]
        dropped[:, -1] = ~dropped[:, :-1].any(axis=1)
        kept = lists[start:stop][~dropped].reshape(stop - start, count)
        found.rows[start:stop], found.distances[start:stop] = rows_of(kept), distances_of(kept)

    workers.over(size, 4096, fill)
    return found
