"""Each vector's nearest neighbours, and the nearest fitted vectors of new ones.

Equal vectors are searched as one (`duplicates.py`). Candidates come from a scan of rounded
points (`screen.py`) in the cells near a query (`cells.py`), and their true distances put them
in order (`lookup.py`). The search is not exact, but the same rows give the same answer on any
number of threads or machines.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from densigraph.algorithms.arrays import Floats, Longs, Rows
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.neighbours.cells import Cells, probes_for
from densigraph.algorithms.neighbours.duplicates import (
    find_duplicates,
    places_among,
    with_copies,
)
from densigraph.algorithms.neighbours.lists import distances_of, rows_of
from densigraph.algorithms.neighbours.lookup import Fitted, Queries, look_up, search_among
from densigraph.algorithms.neighbours.screen import Lens, Table
from densigraph.algorithms.neighbours.vectors import Vectors, as_source, readable, survey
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


def nearest_neighbours(vectors: Vectors, count: int, metric: str, workers: Workers) -> Neighbours:
    """The `count` nearest other rows of each row. Ties go to the smallest row.

    The metric is "cosine", "euclidean" or "manhattan". Up to 10,000 distinct vectors, all pairs
    are compared. Beyond that, each vector is compared with as many as it takes to find 95% of
    a sample's neighbours, up to a limit that bounds the time on data with no structure.

    >>> nearest_neighbours(np.array([[0.0], [1.0], [3.0]]), 1, "euclidean", Workers()).rows.tolist()
    [[1], [0], [1]]
    """
    source, fingerprints = survey(readable(vectors), metric, workers.phase(_PHASE, 0, 0.01))
    duplicates = find_duplicates(fingerprints)
    distinct = np.sort(duplicates.first_rows)
    lists = search_among(source, distinct, count + 1, workers.phase(_PHASE, 0.01, 0.99))[1]
    first_of_row = duplicates.first_rows[places_among(duplicates.fingerprints, fingerprints)]
    own_list = distinct.searchsorted(first_of_row).astype(np.int32)
    return _others(lists, own_list, duplicates.next_copy, workers.phase(_PHASE, 0.99, 1))


def distinct_neighbours(
    vectors: Vectors, count: int, metric: str, workers: Workers
) -> DistinctNeighbours:
    """`nearest_neighbours` with equal vectors as one point, and an index for `nearest_fitted`.

    Ties go to the smallest point, so the lists are the same for any order of the rows.
    """
    vectors = readable(vectors)
    source, fingerprints = survey(vectors, metric, workers.phase(_PHASE, 0, 0.01))
    ascending, first_rows, _ = find_duplicates(fingerprints)
    source, points = source._replace(order=first_rows), np.arange(len(first_rows), dtype=np.int32)
    cells, lists = search_among(source, points, count + 1, workers.phase(_PHASE, 0.01, 0.99))
    no_copies = np.full(len(points), -1, np.int32)
    neighbours = _others(lists, points, no_copies, workers.phase(_PHASE, 0.99, 1))
    index = NeighbourIndex(
        vectors,
        source.scales,
        ascending,
        first_rows,
        cells.lens.centre,
        np.array([cells.lens.zoom]),
        np.array([cells.budget]),
        *cells.centres,
        *cells.members,
    )
    return DistinctNeighbours(index, first_rows, places_among(ascending, fingerprints), neighbours)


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
    asked = Queries(rows, probes, places_among(index.fingerprints, fingerprints))
    lists = look_up(fitted, source, asked, count, workers.phase(_PHASE, 0.2, 1)).lists
    return Neighbours(rows_of(lists), distances_of(lists))


def search_bytes(size: int, dimensions: int, count: int) -> int:
    """The memory that a search takes beyond the vectors, its index and answer included."""
    codes, lists, probes_and_rows = 2.2 * dimensions, 20 * (count + 2), 400
    chunks_at_work = min(size * (4 * dimensions + 300), 64_000_000)
    return int(size * (codes + lists + probes_and_rows)) + chunks_at_work


def _fitted(index: NeighbourIndex, metric: str) -> Fitted:
    cells = Cells(
        Lens(index.lens_centre, float(index.lens_zoom[0])),
        Table(index.centre_first_block, index.centre_pairs, index.centre_norms, index.centre_rows),
        Table(index.member_first_block, index.member_pairs, index.member_norms, index.member_rows),
        int(index.budget[0]),
    )
    return Fitted(as_source(index.vectors, index.first_rows, index.scales, metric), cells)


def _others(lists: Longs, own_list: Rows, next_copy: Rows, workers: Workers) -> Neighbours:
    """For each row, its own list with the copies of those listed, and without the row itself."""
    size, count = len(own_list), lists.shape[1] - 1
    found = Neighbours(np.empty((size, count), np.int32), np.empty((size, count), np.float32))

    def fill(start: int, stop: int) -> None:
        rows = np.arange(start, stop, dtype=np.int32)
        full = with_copies(next_copy, lists[own_list[start:stop]], rows, count)
        found.rows[start:stop], found.distances[start:stop] = rows_of(full), distances_of(full)

    workers.over(size, 4096, fill)
    return found
