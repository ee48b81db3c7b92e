"""The hierarchy of random forests with many ties, whose edges come in any order within a tie."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import shapes
from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.hierarchy import condensed_tree, contraction, numbering, tiers
from densigraph.algorithms.hierarchy.condensed_tree import condense
from densigraph.algorithms.hierarchy.listing import list_tree
from densigraph.algorithms.hierarchy.scores import exits_of
from densigraph.algorithms.hierarchy.selection import Selection
from densigraph.algorithms.models.hdbscan import choose_clusters
from densigraph.algorithms.points import space as point_space
from densigraph.algorithms.space import Forest, Layout
from tests import definitions


def forest_of(source, target, weight, size):
    order = np.argsort(weight, kind="stable")
    ends = (np.asarray(end, np.int32)[order] for end in (source, target))
    return Forest(*ends, np.asarray(weight, float)[order], np.zeros(size))


def laid_out(forest, random):
    """The forest's nodes become positions, of rows in a random order."""
    row = random.permutation(len(forest.core_distance)).astype(np.int32)
    position, weights = np.argsort(row), forest.node_weights
    return Forest(
        row[forest.source],
        row[forest.target],
        forest.weight,
        forest.core_distance[position],
        None if weights is None else weights[position],
        Layout(forest.source, forest.target, row),
    )


def labels_of(forest, min_cluster_size, selection, workers):
    tree = condense(forest, min_cluster_size, workers)
    return choose_clusters(forest, tree, selection, workers)[1].labels


@settings(max_examples=200)
@given(st.integers(0, 2**32), st.integers(2, 5), st.sampled_from([None, True, False]))
def test_equal_weights_are_removed_together(crowd, seed, min_cluster_size, allow):
    random = np.random.default_rng(seed)
    size = int(random.integers(1, 60))
    child = random.permutation(np.flatnonzero(random.random(size - 1) < 0.97) + 1)
    parent = np.maximum(child - random.integers(1, 4, len(child)), 0)
    weight = random.integers(0, random.integers(1, 7), len(child))
    forest = laid_out(forest_of(child, parent, weight, size), random)
    dist = np.where(np.eye(size), 0, np.inf)
    dist[forest.source, forest.target] = dist[forest.target, forest.source] = forest.weight

    expected = definitions.numbered(definitions.hdbscan(dist, min_cluster_size, 0, allow))
    for form in (forest, forest._replace(layout=None)):
        labels = labels_of(form, min_cluster_size, Selection(allow_root=allow), crowd)
        assert labels.tolist() == expected.tolist()


def in_one_pass(forest, min_cluster_size):
    with patch.object(tiers, "_FEWEST_EDGES", np.inf):
        return condense(forest._replace(layout=None), min_cluster_size)


def assert_same_tree(found, expected):
    """But for the order of the clusters, and the rounding of stabilities."""
    one, other = (list_tree(tree, exits_of(tree)) for tree in (found, expected))
    assert all(map(np.array_equal, one[1:], other[1:]))
    for name, tolerance in (("death", 0), ("splits", 0), ("stability", 1e-13)):
        values = getattr(found, name)[one.branches], getattr(expected, name)[other.branches]
        np.testing.assert_allclose(*values, rtol=tolerance)
    assert (found.parent[found.parent >= 0] > np.flatnonzero(found.parent >= 0)).all()


@settings(max_examples=200)
@given(st.integers(0, 2**32), st.integers(2, 9), st.sampled_from([1, 4, 9, 10**6]), st.booleans())
def test_blocks_and_wide_tiers_give_the_tree_of_the_serial_pass(
    crowd, seed, min_cluster_size, distinct, weighted
):
    random = np.random.default_rng(seed)
    size = int(random.integers(1, 400))
    child = random.permutation(np.flatnonzero(random.random(size - 1) < 0.99) + 1)
    parent = np.maximum(child - random.integers(1, random.choice([2, 4, 30]), len(child)), 0)
    core = random.integers(0, distinct, size) * random.choice([0.0, 1.0])
    weight = np.max([random.integers(0, distinct, len(child)), core[child], core[parent]], axis=0)
    weights = random.choice([0, 0.25, 1, 1, 2, 7], size) if weighted else None
    forest = forest_of(child, parent, weight, size)
    forest = forest._replace(core_distance=core, node_weights=weights)
    shuffled = laid_out(forest, random)
    tree, row = condense(shuffled, min_cluster_size, crowd), shuffled.layout.row
    by_position = tree._replace(home=tree.home[row], exit_edge=tree.exit_edge[row])
    expected = in_one_pass(forest, min_cluster_size)
    assert_same_tree(by_position, expected)
    assert_same_tree(condense(forest, min_cluster_size, crowd), expected)


@pytest.mark.parametrize("shape", [shapes.strands, shapes.lattice, shapes.duplicates])
def test_the_layout_of_points_gives_the_same_tree(crowd, monkeypatch, shape):
    monkeypatch.setattr(point_space, "_FEWEST_LAID_OUT", 0)
    monkeypatch.setattr(contraction, "_BLOCK_BITS", 9)
    forest = point_space.PointSpace(shape(5000, 2)).forest(4, crowd)
    assert forest.layout
    assert_same_tree(condense(forest, 5, crowd), in_one_pass(forest, 5))


@pytest.mark.parametrize("min_cluster_size", [3, 500])
def test_threads_that_really_overlap_in_a_tier_give_one_tree(crowd, monkeypatch, min_cluster_size):
    monkeypatch.setattr(tiers, "_CHUNK", 10_000)
    monkeypatch.setattr(condensed_tree, "_CHUNK", 10_000)
    random, child = np.random.default_rng(0), np.arange(1, 150_000)
    parent = child * random.random(len(child)) ** 2
    forest = forest_of(child, parent, random.integers(1, 4, len(child)), len(child) + 1)
    tree = condense(forest, min_cluster_size, crowd)
    assert_same_tree(tree, in_one_pass(forest, min_cluster_size))
    assert np.array_equal(tree.home, condense(forest, min_cluster_size).home)


@pytest.mark.parametrize("group_count", [1, 40, 9000])
def test_clusters_are_numbered_by_size_and_then_by_first_row(crowd, monkeypatch, group_count):
    monkeypatch.setattr(numbering, "_CHUNK", 5000)
    group = np.random.default_rng(0).integers(-1, group_count, 20_000, np.int32)
    found, first, sizes = np.unique(group[group >= 0], return_index=True, return_counts=True)
    order = np.lexsort((first, -sizes))
    clusters = numbering.number_clusters(group, group_count, workers=crowd)
    assert np.array_equal(clusters.groups, found[order])
    assert np.array_equal(clusters.sizes, sizes[order])
    assert np.array_equal(np.append(clusters.groups, -1)[clusters.labels], group)


def test_the_least_and_greatest_weights_give_finite_stabilities():
    weight = [0, 5e-324, 1e300, 5e-324, 0]
    tree = condense(forest_of(range(5), range(1, 6), weight, 6), 2)
    assert tree.size.tolist() == [3, 3, 6]
    assert np.isfinite(tree.stability).all()


def test_more_rows_and_clusters_than_32_bits_can_number_are_refused():
    forest = forest_of([], [], [], 0)._replace(core_distance=np.broadcast_to(0.0, 1 << 30))
    with pytest.raises(InvalidInput, match="1,073,741,824 rows are too many"):
        condense(forest, 2)
