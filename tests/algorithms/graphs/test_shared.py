"""Links that need several shared via nodes: against brute force, and at hubs."""

import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.graphs.memory import peak_bytes
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.graphs.structural import structural_space
from densigraph.algorithms.workers import Workers
from tests import definitions
from tests.algorithms.graphs.test_definitions import LENGTHS, Graph, assert_forest, graphs
from tests.graph_distances import path_distances, shared_distances, structural_lengths


@st.composite
def accounts(draw):
    """Via nodes from rare to held by all, busy accounts, repeats, and edges within each kind."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    size, via_count = int(rng.integers(1, 36)), int(rng.integers(0, 30))
    chance = np.outer(rng.choice([0.5, 1, 1, 3], size), rng.choice([0.08, 0.2, 0.7], via_count))
    source, target = np.nonzero(rng.random(chance.shape) < chance)
    stray = rng.integers(0, size + via_count, (2, 6))
    ends = np.hstack([[source, target + size], [target[:5] + size, source[:5]], stray])
    source, target = rng.permutation(ends, axis=1)
    length = LENGTHS[rng.choice(list(LENGTHS))](rng, len(source))
    return Graph(size + via_count, source, target, length, size)


@settings(max_examples=150)
@given(accounts(), st.integers(1, 4), st.integers(0, 6), st.booleans())
def test_against_all_pairs(workers, graph, min_shared, min_samples, has_weights):
    weights = np.arange(graph.size) % 3 if has_weights else None
    space = GraphSpace(*graph[:4], size=graph.size, weights=weights, min_shared=min_shared)
    dist = shared_distances(*graph, min_shared)
    assert np.array_equal(space.distances(np.arange(graph.size), workers), dist)
    followed = GraphSpace(*space.followed_edges(workers), size=graph.size)
    assert np.array_equal(followed.distances(np.arange(graph.size), workers), dist)
    reach = definitions.mutual_reachability(dist, min_samples, weights)
    forest = space.forest(min_samples, workers)
    assert np.array_equal(forest.weight, definitions.spanning_forest_weights(reach))
    eps = np.median(np.append(forest.weight, 2))
    labels, _ = definitions.dbscan(dist, eps, min_samples + 1, weights)
    assert definitions.same_partition(space.dbscan(eps, min_samples + 1, workers).group, labels)


@settings(max_examples=30)
@given(accounts())
def test_structural(graph):
    space = structural_space(*graph[:3], Workers(), size=graph.size, min_shared=2)
    dist = shared_distances(*graph._replace(length=structural_lengths(*graph[:3])), 2)
    assert_forest(space.forest(2, Workers()), dist, 2)


@settings(max_examples=60)
@given(graphs())
def test_a_path_is_a_shortest_one(graph):
    space, dist = graph.space(), path_distances(*graph[:4])
    edges = {frozenset(ends) for ends in zip(graph.source, graph.target, strict=True)}
    for other in range(1, graph.size):
        between = space.path(0, other, Workers(), within=dist[0, other])
        assert (between is None) == (dist[0, other] == np.inf)
        if between is not None:
            steps = list(pairwise([0, *between.crossed, other]))
            assert between.length == pytest.approx(dist[0, other])
            assert all(frozenset(step) in edges for step in steps)
            assert sum(dist[step] for step in steps) == pytest.approx(dist[0, other])
            assert not dist[0, other] or space.path(0, other, Workers(), dist[0, other] / 2) is None


@settings(max_examples=60)
@given(accounts(), st.integers(1, 3))
def test_a_path_names_all_the_via_nodes_of_each_link(graph, min_shared):
    space = GraphSpace(*graph[:4], size=graph.size, min_shared=min_shared)
    adjoins = path_distances(*graph[:3])[: graph.size] == 1
    adjoins[:, : graph.size] = False
    for other in np.flatnonzero(space.distances([0], Workers())[0] < np.inf)[1:]:
        nodes = [0, *space.path(0, other, Workers()).crossed.tolist(), other]
        for start, end in pairwise(at for at, node in enumerate(nodes) if node < graph.size):
            shared = np.flatnonzero(adjoins[nodes[start]] & adjoins[nodes[end]]).tolist()
            assert nodes[start + 1 : end] == shared and len(shared) >= min_shared


def space_of(size, *columns, **options):
    """Each column names, for each account, a via node of its own kind."""
    offsets = np.cumsum([size, *(column.max() + 1 for column in columns)])
    target = np.concatenate([column + at for column, at in zip(columns, offsets, strict=False)])
    source = np.tile(np.arange(size), len(columns))
    ends = source.astype(np.int32), target.astype(np.int32)
    return GraphSpace(int(offsets[-1]), *ends, size=size, **options)


@pytest.mark.parametrize("forest", [True, False])
def test_hubs_cost_no_more_than_the_estimate(forest):
    """All accounts share one hub, half share a second, and the rest a device with three others."""

    def ask(size):
        rows = np.arange(size)
        second = np.where(rows < size // 2, 0, rows // 4 - size // 8 + 1)
        space = space_of(size, 0 * rows, second, rows // 2, min_shared=2, spare_bytes=0)
        if forest:
            return size - len(space.forest(3, Workers()).weight)
        return len(np.unique(space.dbscan(2.0, 4, Workers()).group))

    ask(80)  # loads the kernels
    tracemalloc.start()
    assert ask(100_000) == 1 + 12_500
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    estimate = peak_bytes(162_502, 300_000, 3, False, via=True, forest=forest, min_shared=True)
    assert peak <= estimate <= 3 * peak  # it allows for as many links as there are edges


@pytest.mark.parametrize("min_shared", [2, 5, 50_000])
def test_accounts_with_very_many_via_nodes_list_no_subsets_of_them(min_shared):
    """Two accounts share 50,000 devices, each of which has one more account of its own."""
    devices, size = np.arange(50_000), 50_002
    source = np.concatenate([0 * devices, 0 * devices + 1, devices + 2])
    ends = source, np.tile(devices + size, 3)
    space = GraphSpace(size + len(devices), *ends, size=size, min_shared=min_shared, spare_bytes=0)
    assert np.flatnonzero(space.dbscan(2.0, 2, Workers()).is_core).tolist() == [0, 1]
    assert len(space.path(0, 1, Workers()).crossed) == len(devices)


def test_links_that_would_not_fit_are_refused():
    columns = np.random.default_rng(0).integers(0, 2, (30, 2000))
    space = space_of(2000, *columns, min_shared=3, spare_bytes=1 << 20)
    with pytest.raises(InvalidInput, match="maxDegree"):
        space.forest(5, Workers())
