import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from benchmarks.embeddings import embeddings
from densigraph.algorithms.errors import Cancelled, InvalidInput
from densigraph.algorithms.neighbours import lookup
from densigraph.algorithms.neighbours.search import (
    NeighbourIndex,
    Neighbours,
    distinct_neighbours,
    nearest_fitted,
    search_bytes,
)
from densigraph.algorithms.workers import Workers

METRICS = ["cosine", "euclidean", "manhattan"]
LARGE = 14_000


def distances(queries, vectors, metric):
    name = "cityblock" if metric == "manhattan" else metric
    return cdist(queries.astype(float), vectors.astype(float), name)


def nearest_neighbours(vectors, count, metric, workers):
    """The lists by row, where a point is named by its first row."""
    _, first_rows, point_of_row, lists = distinct_neighbours(vectors, count, metric, workers)
    rows = np.append(first_rows, -1)[lists.rows]
    return Neighbours(rows[point_of_row], lists.distances[point_of_row])


def brute_force(vectors, count, metric):
    table = distances(vectors, vectors, metric)
    np.fill_diagonal(table, np.inf)
    rows = np.argsort(table, axis=1, kind="stable")[:, :count]
    return rows, np.take_along_axis(table, rows, axis=1)


def recall(found, queries, vectors, metric, own_rows=None):
    table = distances(queries, vectors, metric)
    if own_rows is not None:
        table[np.arange(len(queries)), own_rows] = np.inf
    farthest = np.partition(table, found.shape[1] - 1)[:, [found.shape[1] - 1]]
    return (np.take_along_axis(table, found, axis=1) <= farthest).mean()


def own_recall(vectors, metric, rows=None):
    rows = np.arange(0, len(vectors), 70) if rows is None else rows
    found = nearest_neighbours(vectors, 15, metric, Workers()).rows
    return recall(found[rows], vectors[rows], vectors, metric, rows)


@pytest.fixture(scope="module")
def topics():
    return embeddings(LARGE + 200, 64)[0]


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8])
def test_a_small_set_gets_the_neighbours_of_brute_force(metric, dtype):
    vectors = np.random.default_rng(0).normal(0, 25, (600, 37)).astype(dtype)
    vectors.flags.writeable = False
    _, first_rows, _, found = distinct_neighbours(vectors, 10, metric, Workers())
    rows, expected = brute_force(vectors[first_rows], 10, metric)
    np.testing.assert_array_equal(found.rows, rows)
    np.testing.assert_allclose(found.distances, expected, rtol=1e-6)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("seed", range(12))
def test_copies_are_one_point_and_ties_go_to_the_smallest(metric, seed):
    random = np.random.default_rng(seed)
    vectors = random.integers(0, 4, (random.integers(45, 400), random.integers(1, 7)))
    distinct = len(np.unique(vectors, axis=0))
    count = int(random.integers(1, min(distinct, 40)))
    found = distinct_neighbours(np.asfortranarray(vectors), count, metric, Workers())
    points = vectors[found.first_rows]
    assert len(points) == distinct
    np.testing.assert_array_equal(points[found.point_of_row], vectors)
    np.testing.assert_array_equal(found.neighbours.rows, brute_force(points, count, metric)[0])


@pytest.mark.parametrize("size", [0, 1, 2, 5])
def test_too_few_vectors_leave_the_lists_short(size):
    vectors = np.random.default_rng(0).normal(size=(size, 3))
    found = nearest_neighbours(vectors, 6, "cosine", Workers())
    index = distinct_neighbours(vectors, 6, "cosine", Workers()).fitted
    new = nearest_fitted(index, np.ones((1, 3)), 6, "cosine", Workers())
    assert found.rows.shape == (size, 6)
    assert ((found.rows >= 0).sum(axis=1) == size - 1).all()
    np.testing.assert_array_equal(found.rows < 0, np.isinf(found.distances))
    assert sorted(new.rows[0]) == [-1] * (6 - size) + list(range(size))
    assert nearest_fitted(index, np.ones((0, 3)), 6, "cosine", Workers()).rows.shape == (0, 6)


@pytest.mark.parametrize("metric", METRICS)
def test_a_large_set_gets_most_of_its_neighbours(topics, metric):
    assert own_recall(topics, metric) > 0.93


def far_clumps(random):
    return random.normal(size=(LARGE, 20)) + random.normal(0, 1e7, (7, 20))[np.arange(LARGE) % 7]


def nested_clumps(random):
    return far_clumps(random) + 1e13 * (np.arange(LARGE) % 3)[:, None]


AWKWARD = {
    "a large offset": lambda random: 1e9 + random.normal(size=(LARGE, 8)),
    "unlike scales": lambda random: random.normal(size=(LARGE, 12)) * np.logspace(-3, 6, 12),
    "one dimension": lambda random: random.normal(size=(LARGE, 1)),
    "two dimensions": lambda random: random.random((LARGE, 2)),
    "tiny values": lambda random: random.normal(0, 1e-20, (LARGE, 5)),
    "heavy tails": lambda random: random.lognormal(0, 3, (LARGE, 4)),
    "far clumps": far_clumps,
    "nested clumps": nested_clumps,
}


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("shape", AWKWARD)
def test_rounding_costs_no_recall(shape, metric):
    assert own_recall(AWKWARD[shape](np.random.default_rng(0)), metric) > 0.93


def test_a_line_too_dense_for_one_rounding_keeps_its_recall():
    vectors = np.random.default_rng(0).normal(size=(100_000, 8)) * [1e4, *[1] * 7]
    assert own_recall(vectors, "euclidean", np.arange(100)) > 0.95


def test_a_few_wild_vectors_have_the_right_neighbours_and_spoil_no_others():
    vectors = np.random.default_rng(0).normal(size=(LARGE, 3))
    vectors[:100] += 1e6
    assert own_recall(vectors, "euclidean") > 0.98
    assert own_recall(vectors, "euclidean", np.arange(100)) > 0.98


def test_the_answer_is_the_same_on_any_number_of_threads(topics):
    alone = distinct_neighbours(topics, 30, "cosine", Workers())
    with ThreadPoolExecutor(3) as pool:
        together = distinct_neighbours(topics, 30, "cosine", Workers(pool, 3))
    for one, other in zip((*alone[0], *alone[3]), (*together[0], *together[3]), strict=True):
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", ["topics", "ties", "clumps"])
def test_distinct_points_have_the_same_lists_in_any_order_of_rows(topics, shape, metric):
    random = np.random.default_rng(0)
    ties = random.integers(1, 6, (LARGE, 7)).astype(np.float32)
    vectors = {"topics": topics, "ties": ties, "clumps": far_clumps(random)}[shape]
    order = random.permutation(len(vectors) + 500) % len(vectors)
    given, shuffled = (
        distinct_neighbours(rows, 10, metric, Workers()) for rows in (vectors, vectors[order])
    )
    assert given.fitted.vectors is vectors
    np.testing.assert_array_equal(given.point_of_row[order], shuffled.point_of_row)
    np.testing.assert_array_equal(given.neighbours, shuffled.neighbours)
    new = [
        nearest_fitted(fit.fitted, vectors[:50] + 1, 10, metric, Workers())
        for fit in (given, shuffled)
    ]
    np.testing.assert_array_equal(*new)
    points, some = vectors[given.first_rows], np.arange(100)
    if (shape, metric) != ("clumps", "cosine"):  # those angles are too fine for the judge
        assert recall(given.neighbours.rows[some], points[some], points, metric, some) > 0.9


class CopyingCluster:
    def spread(self, workers, function, resident, shared, items):
        function, resident, shared, items = pickle.loads(
            pickle.dumps((function, resident, shared, items))
        )
        return [function(resident, *shared, item) for item in reversed(items)][::-1]


def test_the_answer_is_the_same_on_other_machines(topics):
    here = nearest_neighbours(topics, 15, "cosine", Workers())
    there = nearest_neighbours(topics, 15, "cosine", Workers(remote=CopyingCluster()))
    np.testing.assert_array_equal(here.rows, there.rows)
    np.testing.assert_array_equal(here.distances, there.distances)


def test_copies_are_searched_once(monkeypatch):
    scan, scanned = lookup.scan, []
    monkeypatch.setattr(
        lookup, "scan", lambda *given: scanned.append(len(given[1])) or scan(*given)
    )
    vectors = np.tile(np.random.default_rng(0).normal(size=(5, 8)), (20_000, 1))
    found = distinct_neighbours(vectors, 3, "cosine", Workers())
    assert scanned == [5]
    np.testing.assert_array_equal(found.first_rows[found.point_of_row], np.arange(100_000) % 5)


def test_many_neighbours_fill_their_lists(topics):
    rows = nearest_neighbours(topics[:10_500, :4], 300, "euclidean", Workers()).rows
    assert (np.diff(np.sort(rows), axis=1) > 0).all()
    assert rows.min() == 0


@pytest.mark.parametrize("metric", METRICS)
def test_a_stored_index_finds_the_neighbours_of_new_vectors(topics, metric, tmp_path):
    fitted, new = topics[:LARGE], topics[LARGE:]
    np.savez(tmp_path / "index", **distinct_neighbours(fitted, 15, metric, Workers())[0]._asdict())
    with np.load(tmp_path / "index.npz") as stored:
        index = NeighbourIndex(**stored)
    found = nearest_fitted(index, new, 15, metric, Workers())
    assert recall(index.first_rows[found.rows], new, fitted, metric) > 0.9
    single = nearest_fitted(index, new[7:8].astype(float), 15, metric, Workers())
    np.testing.assert_array_equal(single.rows[0], found.rows[7])


@pytest.mark.parametrize("metric", METRICS)
def test_a_fitted_vector_always_finds_itself(metric):
    vectors = far_clumps(np.random.default_rng(0))
    index = distinct_neighbours(vectors, 5, metric, Workers())[0]
    found = nearest_fitted(index, vectors[::9], 1, metric, Workers())
    np.testing.assert_array_equal(index.first_rows[found.rows[:, 0]], np.arange(0, LARGE, 9))
    assert not found.distances.any()


@pytest.mark.parametrize(
    ("value", "metric", "cause"),
    [
        (np.nan, "euclidean", "missing"),
        (1e200, "manhattan", "length beyond"),
        (0, "cosine", "length zero"),
        (1, "haversine", "not haversine"),
    ],
)
def test_vectors_with_no_distances_are_refused(value, metric, cause):
    with pytest.raises(InvalidInput, match=cause):
        nearest_neighbours(np.array([[1.0, 2.0], [value, value]]), 1, metric, Workers())


def test_new_vectors_of_another_length_are_refused():
    index = distinct_neighbours(np.eye(3), 1, "cosine", Workers())[0]
    with pytest.raises(InvalidInput, match="have 4 dimensions"):
        nearest_fitted(index, np.eye(4), 1, "cosine", Workers())


def test_a_search_stops_soon_after_it_is_cancelled(topics):
    stop, shares = Event(), []

    def listen(phase, share):
        shares.append(share)
        if share > 0.5:
            stop.set()

    with pytest.raises(Cancelled):
        nearest_neighbours(topics, 15, "cosine", Workers(stop=stop, on_progress=listen))
    assert max(shares) < 0.6


def test_the_estimate_covers_the_memory(topics):
    nearest_neighbours(topics, 30, "cosine", Workers())
    tracemalloc.start()
    nearest_neighbours(topics, 30, "cosine", Workers())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < search_bytes(*topics.shape, 30) < 3 * peak
