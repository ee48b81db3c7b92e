"""The paths that large graphs take, on small ones: many blocks and spans, sweeps, and threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densigraph.algorithms.graphs import blocks, spreading
from densigraph.algorithms.graphs.adjacency import Adjacency, build_adjacency
from densigraph.algorithms.workers import Workers
from tests import definitions
from tests.algorithms.graphs.test_definitions import assert_forest, graphs
from tests.graph_distances import path_distances


@pytest.fixture(scope="module", params=[1, 4, 10**6], ids="sweep gain {}".format)
def threads(request):
    """The least gain leaves most to Dijkstra's search, and the greatest leaves it nothing."""
    spans = Adjacency.spans
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(3) as pool:
        patch.setattr(blocks, "BLOCK_ENTRIES", 16)
        patch.setattr(blocks, "_LONG_LIST", 4)
        patch.setattr(spreading, "SWEEP_START", 0)
        patch.setattr(spreading, "_TRIALS", request.param // 4)
        patch.setattr(spreading, "SWEEP_GAIN", request.param)
        patch.setattr(Adjacency, "spans", lambda graph, chunk=0: spans(graph, 16))
        yield Workers(pool, 4)


@settings(max_examples=40)
@given(graphs(), st.sampled_from([1, -1, 1e-15]))
def test_lists_hold_the_shortest_edge_to_each_neighbour_in_order(threads, graph, factor):
    """Lengths may be negative, or differ in their last bits alone."""
    length = None if graph.length is None else 1 + graph.length * factor
    found = build_adjacency(*graph[:3], length, threads)
    shortest = [{} for _ in range(graph.node_count)]
    for edge, ends in enumerate(zip(graph.source, graph.target, strict=True)):
        for node, other in (ends, ends[::-1]):
            if node != other:
                value = 1 if length is None else length[edge]
                shortest[node][other] = min(value, shortest[node].get(other, np.inf))
    expected = [sorted((value, other) for other, value in own.items()) for own in shortest]
    assert (found.stop - found.start).tolist() == list(map(len, expected))
    lengths = np.ones(len(found.neighbour)) if length is None else found.length
    pairs = list(zip(lengths, found.neighbour, strict=True))
    assert pairs == [pair for own in expected for pair in own]


@settings(max_examples=80)
@given(graphs(), st.integers(0, 7), st.integers(0, 2**32))
def test_answers_are_those_of_the_definitions(threads, graph, min_samples, seed):
    rng, dist, space = np.random.default_rng(seed), path_distances(*graph), graph.space()
    assert_forest(space.forest(min_samples, threads), dist, min_samples)

    eps = rng.choice(np.append(dist[np.isfinite(dist) & (dist > 0)], 1.0))
    labels, is_core = definitions.dbscan(dist, eps, min_samples + 1)
    found = space.dbscan(eps, min_samples + 1, threads)
    assert np.array_equal(found.is_core, is_core)
    assert definitions.same_partition(found.group, labels)

    among = rng.random(graph.size) < 0.2
    rows = np.flatnonzero(among)
    options = np.vstack([np.full(graph.size, np.inf), dist[rows]])
    expected = np.append(-1, rows)[options.argmin(axis=0)]
    expected[rows] = rows
    nearest = space.nearest(among, threads)
    assert np.array_equal(nearest.row, expected)
    assert np.array_equal(nearest.distance, options.min(axis=0))
