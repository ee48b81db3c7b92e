"""Input that a kernel could not survive is refused, with its cause."""

import numpy as np
import pytest

from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.graphs.adjacency import degrees
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.graphs.structural import structural_space
from densigraph.algorithms.hierarchy.condensed_tree import condense
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.subclu import Search, subclu
from densigraph.algorithms.workers import Workers

ALONE = Workers()
POINTS = np.array([[1.0, 2.0], [3.0, 4.0], [5.0, 7.0]])
METRICS = ["euclidean", "manhattan", "cosine", "haversine"]
SPACES = {
    "points": lambda **options: PointSpace(POINTS, **options),
    "graph": lambda **options: GraphSpace(3, [0, 1], [1, 2], **options),
    "structural": lambda **options: structural_space(3, [0, 1], [1, 2], ALONE, **options),
}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("column", [0, 1])
def test_a_coordinate_that_is_not_finite(metric, value, column):
    points = POINTS.copy()
    points[1, column] = value
    with pytest.raises(InvalidInput, match=r"Row 1 .* NaN or infinite"):
        PointSpace(points, metric)
    with pytest.raises(InvalidInput, match=r"Row 1 .* NaN or infinite"):
        PointSpace(POINTS, metric).neighbours(points, 1, ALONE)
    with pytest.raises(InvalidInput, match=r"Row 1 .* NaN or infinite"):
        subclu(points, Search(1.0, 9), ALONE)


@pytest.mark.parametrize(
    ("points", "metric", "cause"),
    [
        ([[1, 1], [0, 0]], "cosine", "Row 1 is all zeros"),
        ([[0, 0], [90.001, 0]], "haversine", "Row 1 has the latitude 90.001"),
        ([[-120, 30]], "haversine", "latitude before the longitude"),
        ([[1, 2, 3]], "haversine", "two columns"),
        ([1, 2, 3], "euclidean", r"shape \(3,\)"),
        (5, "euclidean", r"shape \(\)"),
        (np.empty((3, 0)), "euclidean", "at least one column"),
        (np.zeros((2, 2, 2)), "manhattan", r"shape \(2, 2, 2\)"),
        ([[1, 2], [3]], "euclidean", "real numbers"),
        ([["a"]], "euclidean", "real numbers"),
        ([[1j]], "euclidean", "complex"),
        (POINTS, "hamming", "not one of euclidean"),
    ],
)
def test_points_that_have_no_distances(points, metric, cause):
    with pytest.raises(InvalidInput, match=cause):
        PointSpace(points, metric)


@pytest.mark.parametrize("metric", METRICS)
def test_new_points_of_another_width(metric):
    with pytest.raises(InvalidInput, match="3 columns"):
        PointSpace(POINTS, metric).neighbours(np.ones((1, 3)), 1, ALONE)


@pytest.mark.parametrize("metric", METRICS)
def test_any_layout_of_good_points_is_taken_and_left_as_it_was(metric):
    expected = PointSpace(POINTS, metric).core_distances(1, ALONE)
    frozen = POINTS.copy()
    frozen.flags.writeable = False
    for points in (frozen, np.asfortranarray(POINTS), POINTS.astype(">f4"), POINTS.astype(int)):
        assert np.array_equal(PointSpace(points, metric).core_distances(1, ALONE), expected)
        assert points.tolist() == [[1, 2], [3, 4], [5, 7]]
    assert PointSpace(np.empty((0, 0)), metric).size == 0


@pytest.mark.parametrize(
    "build", [GraphSpace, degrees, lambda *edges: structural_space(*edges, ALONE)]
)
@pytest.mark.parametrize(
    ("edges", "cause"),
    [
        ((3, [0], [3]), "targets name node 3, but there are 3"),
        ((3, [-1], [0]), "sources name node -1"),
        ((3, [2**32], [0]), "node 4294967296"),
        ((3, [0.5], [1]), "whole numbers"),
        ((3, [[0]], [[1]]), "flat array"),
        ((3, [0, 1], [1]), "2 sources and 1 targets"),
        ((-1, [], []), "number of nodes"),
        ((2**31, [], []), "the most is"),
    ],
)
def test_edges_that_join_no_nodes(build, edges, cause):
    with pytest.raises(InvalidInput, match=cause):
        build(*edges)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"length": [1, -2]}, "Edge 1 has the length -2"),
        ({"length": [np.nan, 1]}, "Edge 0 has the length nan"),
        ({"length": [1, np.inf]}, "Edge 1 has the length inf"),
        ({"length": [1]}, "one length for each of the 2 edges"),
        ({"size": 4}, "only 3 nodes"),
        ({"size": -1}, "size must be"),
        ({"min_shared": 0}, "min_shared must be"),
    ],
)
def test_a_graphs_options(options, cause):
    with pytest.raises(InvalidInput, match=cause):
        SPACES["graph"](**options)


@pytest.mark.parametrize("kind", SPACES)
@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, -1, 1], "Row 1 has the weight -1"),
        ([1, 1, np.nan], "Row 2 has the weight nan"),
        ([np.inf, 1, 1], "Row 0 has the weight inf"),
        ([1, 1], "one weight for each of the 3 rows"),
        ([1e308, 1e308, 1], "Scale them down"),
    ],
)
def test_weights(kind, weights, cause):
    with pytest.raises(InvalidInput, match=cause):
        SPACES[kind](weights=weights)


@pytest.mark.parametrize("kind", ["points", "graph"])
@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda space: space.forest(-1, ALONE), "min_samples"),
        (lambda space: space.core_distances(1.5, ALONE), "min_samples"),
        (lambda space: space.joining_distances(-2, ALONE), "min_samples"),
        (lambda space: space.dbscan(np.nan, 2, ALONE), "eps"),
        (lambda space: space.dbscan(-1.0, 2, ALONE), "eps"),
        (lambda space: space.dbscan(1.0, 0, ALONE), "min_pts"),
        (lambda space: space.nearest(np.ones(4, bool), ALONE), "one boolean for each of the 3"),
        (lambda space: space.distances([3], ALONE), "name node 3"),
        (lambda space: condense(space.forest(1, ALONE), 1), "min_cluster_size"),
    ],
)
def test_questions_with_no_answer(kind, ask, cause):
    with pytest.raises(InvalidInput, match=cause):
        ask(SPACES[kind]())


@pytest.mark.parametrize("kind", ["points", "graph"])
@pytest.mark.parametrize("weights", [None, [1, 0, 2]])
def test_any_large_setting_is_usable(kind, weights):
    space = SPACES[kind](weights=weights)
    assert space.dbscan(np.inf, 3, ALONE).is_core.all()
    assert not space.dbscan(1.0, 10**30, ALONE).is_core.any()
    assert not len(space.forest(10**30, ALONE).weight)
    assert not len(condense(space.forest(1, ALONE), 10**30).parent)
