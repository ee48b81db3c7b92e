"""One direction or one place, however it is written, is 0 from itself and makes no clusters."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import ortho_group

from densigraph.algorithms.models.dataset import Dataset
from densigraph.algorithms.models.hdbscan import HdbscanSettings, fit_hdbscan
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.workers import Workers

ALONE = Workers()
SEEDS = st.integers(0, 2**32)


def all_distances(space):
    return space.distances(np.arange(space.size), ALONE)


def fitted(points, metric, *settings):
    return fit_hdbscan(Dataset.of_points(points, metric), HdbscanSettings(*settings), ALONE)


def test_multiples_of_three_vectors_are_three_clusters():
    vectors = np.array([[7, 6, 5, 3], [3, 1, 1, 1], [2, 7, 6, 8]], float)
    points = np.repeat((vectors[:, None] * np.arange(1, 8)[:, None]).reshape(-1, 4), 6, axis=0)
    assert fitted(points, "cosine").labels.tolist() == [0] * 42 + [1] * 42 + [2] * 42


@settings(max_examples=120)
@given(SEEDS, st.sampled_from([2, 3, 8, 40, 384]), st.sampled_from([np.float32, np.float64]))
def test_scaled_and_rotated_copies_cluster_as_exact_ones(seed, dimensions, precision):
    rng = np.random.default_rng(seed)
    vectors, kind = rng.normal(size=(9, dimensions)).astype(precision), rng.integers(0, 9, 70)
    scales = 10 ** rng.uniform(-12, 12, (90, 1))
    copies = vectors[np.append(kind, kind[:20])] * scales.astype(precision)
    if dimensions <= 40 and rng.random() < 0.5:
        rotation = ortho_group.rvs(dimensions, random_state=rng)
        copies, vectors = copies @ rotation, vectors @ rotation
    points, new = copies[:70].astype(precision), copies[70:].astype(precision)

    space = PointSpace(points, "cosine")
    assert np.array_equal(all_distances(space) == 0, kind[:, None] == kind)
    rows, distances = space.neighbours(new, 1, ALONE)
    assert not distances.any() and np.array_equal(kind[rows[:, 0]], kind[:20])
    assert len(set(space.dbscan(0.0, 1, ALONE).group)) == len(set(kind))

    config = int(rng.integers(2, 12)), int(rng.integers(0, 14))
    found, expected = fitted(points, "cosine", *config), fitted(vectors[kind], "cosine", *config)
    assert np.array_equal(found.labels, expected.labels)
    assert len(found.tree.parent) == len(expected.tree.parent)


def test_parallel_vectors_in_a_crowd_are_0_apart():
    rng = np.random.default_rng(0)
    crowd = 1 + rng.normal(size=(600, 64)) * 1e-6
    space = PointSpace(np.vstack([crowd, crowd * 3.7]).astype(np.float32), "cosine")
    assert np.array_equal(all_distances(space) == 0, np.tile(np.eye(600, dtype=bool), (2, 2)))


def test_a_small_angle_is_still_an_angle():
    distance = all_distances(PointSpace([[1, 0], [1, 1e-6]], "cosine"))[0, 1]
    assert distance == pytest.approx(0.5e-12, rel=1e-6, abs=0)


@settings(max_examples=100)
@given(SEEDS, st.sampled_from([0, 1, 6, 17]))
def test_longitudes_whole_turns_apart_and_poles_are_one_place(seed, places):
    rng = np.random.default_rng(seed)
    spots = np.column_stack([np.linspace(-90, 90, 9), rng.uniform(-180, 180, 9).round(places)])
    spots[[2, 3, 4], 1] = 180, -180, 0
    kind = np.append(np.arange(9), rng.integers(0, 9, 71))
    written = spots[kind]
    written[:, 1] += 360 * rng.integers(-2, 3, len(kind))
    at_pole = np.abs(written[:, 0]) == 90
    written[at_pole, 1] = rng.uniform(-400, 400, at_pole.sum())
    points, new = written[:60], written[60:]

    space = PointSpace(points, "haversine")
    assert np.array_equal(all_distances(space) == 0, kind[:60, None] == kind[:60])
    rows, distances = space.neighbours(new, 1, ALONE)
    assert not distances.any() and np.array_equal(kind[rows[:, 0]], kind[60:])
    assert len(set(space.dbscan(0.0, 1, ALONE).group)) == 9
    if places < 17:  # as typed, each way to write a place has the very same coordinates
        exact = PointSpace(spots[kind[:60]], "haversine")
        assert np.array_equal(all_distances(space), all_distances(exact))
