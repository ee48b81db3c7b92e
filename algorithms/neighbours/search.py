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
    Duplicates,
    find_duplicates,
    first_equal,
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
    """What `nearest_fitted` searches: the vectors, their `Duplicates` and their `Cells`.

    Every field is a plain array, so that it can be stored.
    """

    vectors: Vectors
    scales: Floats
    fingerprints: Longs
    first_rows: Rows
    next_copy: Rows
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


def nearest_neighbours(vectors: Vectors, count: int, metric: str, workers: Workers) -> Neighbours:
    """The `count` nearest other rows of each row. Ties go to the smallest row.

    The metric is "cosine", "euclidean" or "manhattan". Up to 10,000 distinct vectors, all pairs
    are compared. Beyond that, each vector is compared with as many as it takes to find 95% of
    a sample's neighbours, up to a limit that bounds the time on data with no structure.

    >>> nearest_neighbours(np.array([[0.0], [1.0], [3.0]]), 1, "euclidean", Workers()).rows.tolist()
    [[1], [0], [1]]
    """
    return index_and_neighbours(vectors, count, metric, workers)[1]


def index_and_neighbours(
    vectors: Vectors, count: int, metric: str, workers: Workers
) -> tuple[NeighbourIndex, Neighbours]:
    """An index for `nearest_fitted`, and what `nearest_neighbours` returns."""
    vectors = readable(vectors)
    source, fingerprints = survey(vectors, metric, workers.phase(_PHASE, 0, 0.01))
    duplicates = find_duplicates(fingerprints)
    distinct = np.sort(duplicates.first_rows)
    cells, lists = search_among(source, distinct, count + 1, workers.phase(_PHASE, 0.01, 0.99))
    own_list = distinct.searchsorted(first_equal(duplicates, fingerprints))
    own_row, stage = np.arange(len(vectors), dtype=np.int32), workers.phase(_PHASE, 0.99, 1)
    index = NeighbourIndex(
        vectors,
        source.scales,
        *duplicates,
        cells.lens.centre,
        np.array([cells.lens.zoom]),
        np.array([cells.budget]),
        *cells.centres,
        *cells.members,
    )
    return index, _neighbours(duplicates, lists, own_list, own_row, count, stage)


def nearest_fitted(
    index: NeighbourIndex, queries: Vectors, count: int, metric: str, workers: Workers
) -> Neighbours:
    """The `count` nearest fitted rows of each new vector, by the metric of the fit.

    A vector that equals a fitted one always finds it. No answer depends on the other queries.
    """
    if queries.shape[1] != index.vectors.shape[1]:
        raise InvalidInput(
            f"The new vectors have {queries.shape[1]} dimensions, "
            f"but the fitted ones have {index.vectors.shape[1]}."
        )
    source, fingerprints = survey(readable(queries), metric, workers.phase(_PHASE, 0, 0.01))
    duplicates, cells = _parts(index)
    fitted = Fitted(as_source(index.vectors, index.scales, metric), cells)
    rows = np.arange(len(queries), dtype=np.int32)
    probes = probes_for(cells, source, rows, workers.phase(_PHASE, 0.01, 0.2))
    asked = Queries(rows, probes, first_equal(duplicates, fingerprints))
    lists = look_up(fitted, source, asked, count, workers.phase(_PHASE, 0.2, 0.99)).lists
    no_row, stage = np.full(len(rows), -1, np.int32), workers.phase(_PHASE, 0.99, 1)
    return _neighbours(duplicates, lists, rows, no_row, count, stage)


def search_bytes(size: int, dimensions: int, count: int) -> int:
    """The memory that a search takes beyond the vectors, its index and answer included."""
    codes, lists, probes_and_rows = 2.2 * dimensions, 20 * (count + 2), 400
    chunks_at_work = min(size * (4 * dimensions + 300), 64_000_000)
    return int(size * (codes + lists + probes_and_rows)) + chunks_at_work


def _parts(index: NeighbourIndex) -> tuple[Duplicates, Cells]:
    cells = Cells(
        Lens(index.lens_centre, float(index.lens_zoom[0])),
        Table(index.centre_first_block, index.centre_pairs, index.centre_norms, index.centre_rows),
        Table(index.member_first_block, index.member_pairs, index.member_norms, index.member_rows),
        int(index.budget[0]),
    )
    return Duplicates(index.fingerprints, index.first_rows, index.next_copy), cells


def _neighbours(
    duplicates: Duplicates,
    lists: Longs,
    own_list: Rows | Longs,
    own_row: Rows,
    count: int,
    workers: Workers,
) -> Neighbours:
    """For each query, its list of distinct points as all the rows that have them but its own."""
    shape = len(own_row), count
    found = Neighbours(np.empty(shape, np.int32), np.empty(shape, np.float32))

    def fill(start: int, stop: int) -> None:
        full = with_copies(duplicates, lists[own_list[start:stop]], own_row[start:stop], count)
        found.rows[start:stop], found.distances[start:stop] = rows_of(full), distances_of(full)

    workers.over(len(own_row), 4096, fill)
    return found
