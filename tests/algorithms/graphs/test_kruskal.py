"""The forest of a list of edges, against Kruskal's method as the textbook gives it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densigraph.algorithms.graphs import kruskal
from densigraph.algorithms.kernels import buckets, sorting
from densigraph.algorithms.kernels.buckets import Edges


def textbook(size, edges):
    parent, taken = list(range(size)), []

    def root(node):
        while parent[node] != node:
            parent[node] = parent[parent[node]]
            node = parent[node]
        return node

    ends = edges.source.tolist(), edges.target.tolist()
    for edge in np.argsort(edges.weight, kind="stable").tolist():
        one, other = root(ends[0][edge]), root(ends[1][edge])
        if one != other:
            parent[one] = other
            taken.append(edge)
    return edges.take(np.array(taken, int))


def assert_same_forest(rng, size, count, distinct, expected_count, workers):
    source = (size * rng.random(count) ** rng.choice([1, 4])).astype(np.int32)
    target = (source + rng.integers(0, rng.choice([4, size]), count, np.int32)) % size
    edges = Edges(source, target, rng.integers(0, distinct, count).astype(float))
    given, method = edges.copy(), kruskal.Kruskal(size, expected_count)
    cut = int(rng.integers(count + 1))
    method.add([given.part(0, cut), given.part(cut, cut)], workers)
    method.add([given.part(cut, None)], workers)
    assert all(map(np.array_equal, method.forest(workers), textbook(size, edges)))


@settings(max_examples=120)
@given(st.integers(0, 2**32), st.sampled_from([1, 3, 10**6]), st.booleans())
def test_the_earlier_of_equal_edges_wins(crowd, seed, distinct, overflows):
    rng = np.random.default_rng(seed)
    size, count = int(rng.integers(1, 80)), int(rng.integers(0, 300))
    assert_same_forest(rng, size, count, distinct, 0 if overflows else count, crowd)


@pytest.mark.parametrize("distinct", [2, 10**9])
def test_threads_that_really_overlap_find_the_same_forest(crowd, monkeypatch, distinct):
    for module in (buckets, sorting, kruskal):
        monkeypatch.setattr(module, "CHUNK", 10_000)
    assert_same_forest(np.random.default_rng(distinct), 60_000, 150_000, distinct, 150_000, crowd)
