"""The hierarchy of random forests with many ties, whose edges come in any order within a tie."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from densigraph.algorithms.hierarchy.condensed_tree import condense
from densigraph.algorithms.hierarchy.selection import Selection
from densigraph.algorithms.models.hdbscan import choose_clusters
from densigraph.algorithms.space import Forest
from tests import definitions


def forest_of(source, target, weight, size):
    order = np.argsort(weight, kind="stable")
    ends = (np.asarray(end, np.int32)[order] for end in (source, target))
    return Forest(*ends, np.asarray(weight, float)[order], np.zeros(size))


def labels_of(forest, min_cluster_size, selection):
    return choose_clusters(forest, condense(forest, min_cluster_size), selection)[1].labels


@settings(max_examples=200)
@given(st.integers(0, 2**32), st.integers(2, 5), st.sampled_from([None, True, False]))
def test_equal_weights_are_removed_together(seed, min_cluster_size, allow):
    random = np.random.default_rng(seed)
    size = int(random.integers(1, 60))
    child = random.permutation(np.flatnonzero(random.random(size - 1) < 0.97) + 1)
    parent = np.maximum(child - random.integers(1, 4, len(child)), 0)
    weight = random.integers(0, random.integers(1, 7), len(child))
    dist = np.where(np.eye(size), 0, np.inf)
    dist[child, parent] = dist[parent, child] = weight

    labels = labels_of(
        forest_of(child, parent, weight, size), min_cluster_size, Selection(allow_root=allow)
    )
    expected = definitions.numbered(definitions.hdbscan(dist, min_cluster_size, 0, allow))
    assert labels.tolist() == expected.tolist()


def test_the_least_and_greatest_weights_give_finite_stabilities():
    weight = [0, 5e-324, 1e300, 5e-324, 0]
    tree = condense(forest_of(range(5), range(1, 6), weight, 6), 2)
    assert tree.size.tolist() == [3, 3, 6]
    assert np.isfinite(tree.stability).all()
