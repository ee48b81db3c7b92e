"""Every way of searching points, against the definitions on a full distance matrix."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.points.metrics import EARTH_RADIUS_M
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.workers import Workers
from tests import definitions

pytestmark = pytest.mark.usefixtures("point_pieces")

SHAPES = {
    "gaussian": lambda rng, n, d: rng.normal(size=(n, d)),
    "blobs": lambda rng, n, d: (
        rng.normal(size=(n, d)) + rng.normal(size=(5, d))[np.arange(n) % 5] * 9
    ),
    "lattice": lambda rng, n, d: rng.integers(0, 7, (n, d)) * 0.1,
    "duplicates": lambda rng, n, d: rng.normal(size=(9, d))[rng.integers(0, 9, n)],
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)) ** 3,
    "far offsets": lambda rng, n, d: rng.integers(0, 9, (n, d)) + rng.integers(0, 2, (n, 1)) * 1e9,
    "line": lambda rng, n, d: rng.integers(0, n + 1, (n, 1)) * np.ones(d),
    "widening gaps": lambda rng, n, d: rng.permutation(n)[:, None] ** 2 * np.ones(d),
    "tiny": lambda rng, n, d: rng.normal(size=(n, d)) * 1e-120,
    "huge": lambda rng, n, d: rng.normal(size=(n, d)) * 1e120,
}


@st.composite
def cases(draw):
    """Points, their metric, their distances, and a generator for further choices."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    size, dimensions = rng.choice([1, 2, 5, 17, 60, 150, 300, 700]), rng.choice([1, 2, 3, 5, 8, 33])
    if rng.random() < 0.1:  # large enough for a tree on the main axes
        size, dimensions = 401, 501
    points = SHAPES[rng.choice(list(SHAPES))](rng, size, dimensions).astype(float)
    metric = rng.choice(["euclidean", "euclidean", "manhattan"])
    return points, metric, matrix(points, points, metric), rng


def matrix(queries, points, metric):
    return cdist(queries, points, {"manhattan": "cityblock"}.get(metric, metric))


def check_forest(forest, dist, min_samples):
    reach = definitions.mutual_reachability(dist, min_samples)
    assert np.array_equal(forest.core_distance, definitions.core_distances(dist, min_samples))
    assert np.array_equal(forest.weight, definitions.spanning_forest_weights(reach))
    assert np.array_equal(forest.weight, reach[forest.source, forest.target])
    edges = coo_array((np.ones(len(forest.source)), (forest.source, forest.target)), dist.shape)
    assert connected_components(edges, directed=False)[0] == len(dist) - len(forest.source)


def check_dbscan(groups, dist, eps, min_pts):
    labels, is_core = definitions.dbscan(dist, eps, min_pts)
    assert np.array_equal(groups.is_core, is_core)
    assert definitions.same_partition(groups.group, labels)


@settings(max_examples=100)
@given(cases())
def test_forest(workers, case):
    points, metric, dist, rng = case
    space, min_samples = PointSpace(points, metric), int(rng.choice([0, 1, 2, 5, 10, 39, 40, 90]))
    forest = space.forest(min_samples, workers)
    check_forest(forest, dist, min_samples)
    assert np.array_equal(space.core_distances(min_samples, workers), forest.core_distance)
    joining = np.maximum(dist, forest.core_distance).min(axis=1)
    assert np.array_equal(space.joining_distances(min_samples, workers), joining)
    alone = PointSpace(points, metric).forest(min_samples, Workers())
    assert all(map(np.array_equal, forest, alone))


@settings(max_examples=100)
@given(cases())
def test_dbscan_on_and_just_under_a_distance(workers, case):
    points, metric, dist, rng = case
    space, min_pts = PointSpace(points, metric), int(rng.choice([1, 2, 4, 10, 40]))
    rank = min(len(dist) - 1, rng.choice([min_pts, min_pts, 3 * min_pts, 200]))
    boundary = np.sort(rng.choice(dist))[rank]
    for eps in (boundary, np.nextafter(boundary, 0)):
        check_dbscan(space.dbscan(eps, min_pts, workers), dist, eps, min_pts)


@settings(max_examples=50)
@given(cases())
def test_nearest_takes_the_smallest_row_of_a_tie(workers, case):
    points, metric, dist, rng = case
    among = rng.random(len(dist)) < rng.choice([0, 0.05, 0.6])
    nearest = PointSpace(points, metric).nearest(among, workers)
    offered = np.where(among, dist, np.inf)
    rows = np.where(among, np.arange(len(dist)), offered.argmin(axis=1) if among.any() else -1)
    assert np.array_equal(nearest.row, rows)
    assert np.array_equal(nearest.distance, offered.min(axis=1))


@settings(max_examples=50)
@given(cases())
def test_neighbours_of_new_points_and_distances(workers, case):
    points, metric, dist, rng = case
    space, count = PointSpace(points, metric), min(len(dist), int(rng.choice([1, 6, 50])))
    queries = rng.choice(points, 40) * rng.choice([1, 1, 1.01, -3, 1e15], (40, 1))
    rows, distances = space.neighbours(queries, count, workers)
    expected = matrix(queries, points, metric)
    assert np.array_equal(distances, np.sort(expected, axis=1)[:, :count])
    assert np.array_equal(distances, np.take_along_axis(expected, rows, axis=1))
    assert all(len(set(row)) == count for row in rows)
    sources = rng.integers(0, len(dist), 20, np.int32)
    assert np.array_equal(space.distances(sources, workers), dist[sources])


@pytest.mark.parametrize("dimensions", [3, 48])
def test_cosine_ignores_length(workers, dimensions):
    rng = np.random.default_rng(dimensions)
    points = SHAPES["blobs"](rng, 300, dimensions)
    dist = cdist(points, points, "cosine")
    space = PointSpace(points * 10.0 ** rng.integers(-250, 250, (300, 1)), "cosine")
    weights = definitions.spanning_forest_weights(definitions.mutual_reachability(dist, 4))
    assert space.forest(4, workers).weight == pytest.approx(weights, abs=1e-14)
    eps = np.median(weights) * 1.001
    check_dbscan(space.dbscan(eps, 5, workers), dist, eps, 5)


def test_haversine_in_metres_all_over_the_globe(workers):
    degrees = np.random.default_rng(0).uniform((-90, -180), (90, 180), (400, 2))
    lat, lon = np.radians(degrees.T)
    half = np.sin((lat[:, None] - lat) / 2) ** 2
    half += np.outer(np.cos(lat), np.cos(lat)) * np.sin((lon[:, None] - lon) / 2) ** 2
    dist = 2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(half))
    space = PointSpace(degrees, "haversine")
    assert space.core_distances(3, workers) == pytest.approx(definitions.core_distances(dist, 3))
    for eps in (900e3, 1e9):
        check_dbscan(space.dbscan(eps, 4, workers), dist, eps, 4)


def test_many_chunks_agree_with_the_forest(workers):
    """Too large for a matrix: DBSCAN's cores must be the forest's pieces at eps."""
    points = np.random.default_rng(1).normal(size=(90_000, 2))
    space, eps = PointSpace(points), 0.02
    forest, groups = space.forest(7, workers), space.dbscan(eps, 8, workers)
    kept = forest.weight <= eps
    ends = forest.source[kept], forest.target[kept]
    pieces = connected_components(coo_array((np.ones(kept.sum()), ends), (90_000, 90_000)))[1]
    assert np.array_equal(groups.is_core, forest.core_distance <= eps)
    assert definitions.same_partition(groups.group[groups.is_core], pieces[groups.is_core])


def test_no_points():
    space = PointSpace(np.empty((0, 2)))
    assert len(space.forest(0, Workers()).weight) == len(space.dbscan(1, 1, Workers()).group) == 0


def test_coordinates_that_would_overflow_are_refused():
    with pytest.raises(InvalidInput, match="overflow"):
        PointSpace(np.array([[0.0], [1e200]]))


class Copies:
    """A cluster whose machines share no memory with the caller, and do every chunk twice."""

    def spread(self, workers, function, resident, shared, items):
        outcomes = []
        for item in items:
            kind, *copied = shared[0], *copy.deepcopy(shared[1:])
            function(resident, kind, *copied, item)
            outcomes.append(function(resident, kind, *copied, item))
        return outcomes


@pytest.mark.parametrize("dimensions", [2, 70])
def test_searches_send_back_all_that_they_wrote(dimensions):
    points = SHAPES["blobs"](np.random.default_rng(0), 700, dimensions)
    space, dist, afar = PointSpace(points), cdist(points, points), Workers(remote=Copies())
    forest = space.forest(6, afar)
    check_forest(forest, dist, 6)
    eps = np.median(forest.core_distance)
    check_dbscan(space.dbscan(eps, 7, afar), dist, eps, 7)
