"""Every question that a graph answers, against brute force on random graphs."""

from typing import NamedTuple

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from densigraph.algorithms.graphs.adjacency import degrees
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.graphs.structural import structural_space
from densigraph.algorithms.workers import Workers
from tests import definitions
from tests.graph_distances import path_distances, structural_distances

LENGTHS = {
    "hops": lambda rng, count: None,
    "integers": lambda rng, count: rng.integers(1, 6, count).astype(float),
    "zeros": lambda rng, count: rng.integers(0, 3, count).astype(float),
    "tenths": lambda rng, count: rng.integers(0, 12, count) / 10,
    "spread": lambda rng, count: rng.lognormal(0, 1.5, count).round(6),
}


class Graph(NamedTuple):
    node_count: int
    source: np.ndarray
    target: np.ndarray
    length: np.ndarray | None
    size: int

    def space(self):
        return GraphSpace(*self[:4], size=self.size)


@st.composite
def graphs(draw):
    """Sparse to dense, with loops and repeats; scattered, or in chains that give long paths."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    node_count = rng.integers(1, 32)
    count = int(node_count * rng.choice([0.5, 1, 1.3, 2, 5]))
    source = rng.integers(0, node_count, count)
    target = (source + rng.integers(0, rng.choice([4, node_count]), count)) % node_count
    if rng.random() < 0.5:
        later = np.arange(1, node_count)
        source = np.append(source[: count // 4], later)
        target = np.append(
            target[: count // 4], np.maximum(later - rng.integers(1, 4, len(later)), 0)
        )
    names = rng.permutation(node_count).astype(np.int32)
    length = LENGTHS[rng.choice(list(LENGTHS))](rng, len(source))
    size = node_count if rng.random() < 0.5 else rng.integers(0, node_count + 1)
    return Graph(int(node_count), names[source], names[target], length, int(size))


def assert_forest(forest, dist, min_samples):
    reach = definitions.mutual_reachability(dist, min_samples)
    assert np.array_equal(forest.core_distance, definitions.core_distances(dist, min_samples))
    assert np.array_equal(forest.weight, definitions.spanning_forest_weights(reach))
    assert np.array_equal(forest.weight, reach[forest.source, forest.target])
    assert len(set(cut(forest, np.inf))) == len(dist) - len(forest.weight)


def cut(forest, eps):
    kept, size = forest.weight <= eps, len(forest.core_distance)
    links = coo_array((kept[kept], (forest.source[kept], forest.target[kept])), (size, size))
    return connected_components(links, directed=False)[1]


@settings(max_examples=600)
@given(graphs(), st.integers(0, 9))
def test_forest(workers, graph, min_samples):
    space = graph.space()
    forest = space.forest(min_samples, workers)
    dist = path_distances(*graph)
    assert_forest(forest, dist, min_samples)
    joining = np.maximum(dist, forest.core_distance).min(axis=1, initial=np.inf)
    assert np.array_equal(space.joining_distances(min_samples, workers), joining)
    assert np.array_equal(space.core_distances(min_samples, workers), forest.core_distance)


@settings(max_examples=300)
@given(graphs(), st.integers(1, 8), st.integers(0, 12), st.booleans())
def test_dbscan_on_and_just_under_a_distance(workers, graph, min_pts, rank, under):
    dist = path_distances(*graph)
    levels = np.unique(np.append(dist[np.isfinite(dist) & (dist > 0)], 1.0))
    eps = levels[rank % len(levels)]
    eps = np.nextafter(eps, 0) if under else eps
    labels, is_core = definitions.dbscan(dist, eps, min_pts)
    found = graph.space().dbscan(eps, min_pts, workers)
    assert np.array_equal(found.is_core, is_core)
    assert definitions.same_partition(found.group, labels)
    assert (found.group < graph.size).all()


@given(graphs(), st.integers(0, 5), st.integers(0, 2**32))
def test_dbscan_is_the_forest_cut_at_eps_for_any_real_lengths(graph, min_samples, seed):
    length = np.random.default_rng(seed).lognormal(0, 1, len(graph.source))
    space = graph._replace(length=length).space()
    forest = space.forest(min_samples, Workers())
    for eps in [*forest.weight, *np.nextafter(forest.weight, 0)]:
        group, is_core = space.dbscan(eps, min_samples + 1, Workers())
        assert np.array_equal(is_core, forest.core_distance <= eps)
        assert definitions.same_partition(group[is_core], cut(forest, eps)[is_core])


@settings(max_examples=200)
@given(graphs(), st.integers(0, 2**32))
def test_nearest_and_distances(workers, graph, seed):
    dist, space = path_distances(*graph), graph.space()
    among = np.random.default_rng(seed).random(graph.size) < 0.3
    rows = np.flatnonzero(among).astype(np.int32)
    assert np.array_equal(space.distances(rows, workers), dist[rows])

    options = np.vstack([np.full(graph.size, np.inf), dist[rows]])
    expected = np.append(-1, rows)[options.argmin(axis=0)]
    expected[rows] = rows
    found = space.nearest(among, workers)
    assert np.array_equal(found.row, expected)
    assert np.array_equal(found.distance, options.min(axis=0))


@given(graphs(), st.integers(0, 6))
def test_structural(workers, graph, min_samples):
    space = structural_space(*graph[:3], workers, size=graph.size)
    dist = structural_distances(*graph[:3], graph.size)
    assert_forest(space.forest(min_samples, workers), dist, min_samples)


@given(graphs())
def test_degrees(graph):
    assert np.array_equal(degrees(*graph[:3]), (path_distances(*graph[:3]) == 1).sum(axis=1))
