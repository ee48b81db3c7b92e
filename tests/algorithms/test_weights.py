"""Node weights, against the definitions, against copies of the nodes and against scikit-learn."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN

from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.graphs.space import GraphSpace
from densigraph.algorithms.hierarchy.condensed_tree import condense
from densigraph.algorithms.hierarchy.cut import cut_forest
from densigraph.algorithms.hierarchy.numbering import number_clusters
from densigraph.algorithms.hierarchy.selection import Selection, select
from densigraph.algorithms.models.dataset import Dataset
from densigraph.algorithms.models.dbscan import fit_dbscan
from densigraph.algorithms.models.hdbscan import HdbscanSettings, fit_hdbscan
from densigraph.algorithms.models.predictor import Predictor
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.precomputed.space import PrecomputedSpace
from densigraph.algorithms.subclu import Search, subclu
from densigraph.algorithms.workers import Workers
from tests import definitions
from tests.algorithms.graphs.test_definitions import graphs
from tests.algorithms.test_point_space import Copies, cases
from tests.graph_distances import path_distances

WEIGHTS = {
    "ones": lambda rng, n: np.ones(n),
    "whole": lambda rng, n: rng.integers(1, 6, n),
    "with zeros": lambda rng, n: rng.integers(0, 3, n),
    "mostly zeros": lambda rng, n: 9 * (rng.random(n) < 0.1),
    "tenths": lambda rng, n: rng.integers(0, 15, n) / 10,
    "uneven": lambda rng, n: rng.lognormal(0, 2, n).round(2),
    "light half": lambda rng, n: np.where(np.arange(n) < n // 2, 0.01, 4),
}
SEEDS = st.integers(0, 2**32)


def some_weights(rng, size):
    """Weights, and a minPts to go with them. Some are in the millions."""
    weights, min_pts = WEIGHTS[rng.choice(list(WEIGHTS))](rng, size), rng.choice([1, 2, 5, 12, 70])
    if rng.random() < 0.2:
        return (weights * 10**6).round(), int(min_pts) * 10**6
    return weights, int(min_pts)


def check_space(space, dist, min_pts, rng, workers):
    weights, min_samples = space.weights, min_pts - 1
    core = definitions.core_distances(dist, min_samples, weights)
    reach = definitions.mutual_reachability(dist, min_samples, weights)
    forest = space.forest(min_samples, workers)
    assert np.array_equal(forest.core_distance, core)
    assert np.array_equal(forest.weight, definitions.spanning_forest_weights(reach))
    assert np.array_equal(forest.weight, reach[forest.source, forest.target])
    assert np.array_equal(space.core_distances(min_samples, workers), core)
    joining = np.maximum(dist, core).min(axis=1, initial=np.inf)
    assert np.array_equal(space.joining_distances(min_samples, workers), joining)
    boundary = rng.choice(np.append(core[core < np.inf], 1.0))
    for eps in (boundary, np.nextafter(boundary, 0), 3 * boundary):
        labels, is_core = definitions.dbscan(dist, eps, min_pts, weights)
        found = space.dbscan(eps, min_pts, workers)
        assert np.array_equal(found.is_core, is_core)
        assert definitions.same_partition(found.group, labels)


def clusters_of(forest, min_cluster_size, selection):
    tree = condense(forest, min_cluster_size)
    group = select(tree, selection)[tree.home]
    return tree, number_clusters(group, len(tree.parent), forest.node_weights)


@settings(max_examples=80)
@given(cases())
def test_points(workers, point_pieces, case):
    points, metric, dist, rng = case
    weights, min_pts = some_weights(rng, len(points))
    check_space(PointSpace(points, metric, weights), dist, min_pts, rng, workers)


@settings(max_examples=300)
@given(graphs(), SEEDS)
def test_graphs(workers, graph, seed):
    rng = np.random.default_rng(seed)
    weights, min_pts = some_weights(rng, graph.size)
    space = GraphSpace(*graph[:4], size=graph.size, weights=weights)
    check_space(space, path_distances(*graph), min_pts, rng, workers)


@pytest.mark.parametrize("via", [False, True])
@pytest.mark.parametrize("has_lengths", [False, True])
def test_a_light_region_of_a_graph_needs_far_more_nodes_than_usual(workers, via, has_lengths):
    rng, size = np.random.default_rng(0), 400
    steps = rng.integers(1, 4, size - 1) if has_lengths else np.ones(size - 1)
    places = np.append(0, steps.cumsum()) * (1 + via)
    weights, rows = np.where(np.arange(size) < 150, 0.01, 5), np.arange(size - 1)
    edges = size, rows, rows + 1, steps if has_lengths else None
    if via:
        ends = np.append(rows, rows + 1), np.tile(rows + size, 2)
        edges = 2 * size - 1, *ends, np.tile(steps, 2) if has_lengths else None
    space = GraphSpace(*edges, size=size, weights=weights)
    check_space(space, np.abs(places[:, None] - places), 10, rng, workers)


def test_a_via_hub_of_light_nodes_needs_long_lists_and_the_memory_for_them(workers):
    rows = np.arange(300)
    hub, weights = 300 + (rows >= 100), np.where(rows < 95, 0.01, 5)
    dist = np.where(hub[:, None] == hub, 2.0, np.inf)
    np.fill_diagonal(dist, 0)
    space = GraphSpace(302, rows, hub, size=300, weights=weights)
    check_space(space, dist, 10, np.random.default_rng(0), workers)
    with pytest.raises(InvalidInput, match="do not fit in memory"):
        GraphSpace(302, rows, hub, size=300, weights=weights, spare_bytes=0).forest(9, workers)


def test_a_light_region_of_points_on_other_machines():
    rng = np.random.default_rng(0)
    points = rng.random((600, 2))
    space = PointSpace(points, weights=np.where(points[:, 0] < 0.6, 0.01, 5))
    check_space(space, cdist(points, points), 20, rng, Workers(remote=Copies()))


@settings(max_examples=150)
@given(SEEDS, st.integers(2, 9), st.sampled_from(["eom", "leaf"]), st.sampled_from([None, True]))
def test_the_hierarchy_is_that_of_the_definition(seed, min_cluster_size, method, allow_root):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 12, (rng.integers(1, 30), 2)).astype(float)
    weights = WEIGHTS[rng.choice(list(WEIGHTS))](rng, len(points))
    min_samples, max_size = int(rng.integers(0, 8)), rng.choice([None, 12])
    forest = PointSpace(points, weights=weights).forest(min_samples, Workers())
    tree, found = clusters_of(forest, min_cluster_size, Selection(method, 0, max_size, allow_root))

    judge = definitions.Tree(cdist(points, points), min_cluster_size, min_samples, weights)
    chosen = judge.select(method, 0, max_size, allow_root)
    assert found.labels.tolist() == judge.labels(chosen).tolist()
    assert sorted(tree.size) == sorted(judge.size(branch.members) for branch in judge.branches)
    assert sorted(tree.stability) == pytest.approx(sorted(map(judge.stability, judge.branches)))


@settings(max_examples=200)
@given(graphs(), SEEDS, st.integers(0, 7), st.integers(2, 8))
def test_whole_weights_give_the_hierarchy_of_as_many_copies(graph, seed, min_samples, least):
    copies = np.random.default_rng(seed).choice([1, 1, 1, 2, 3, 9], graph.size)
    original, spare = np.repeat(np.arange(graph.size), copies), int(copies.sum()) - graph.size
    first_copy = np.append(
        copies.cumsum() - copies, np.arange(graph.size, graph.node_count) + spare
    )
    length = np.ones(len(graph.source)) if graph.length is None else graph.length
    copied = GraphSpace(
        graph.node_count + spare,
        np.append(first_copy[graph.source], first_copy[original]),
        np.append(first_copy[graph.target], np.arange(len(original))),
        np.append(length, np.zeros(len(original))),
        size=len(original),
    )
    weighted = GraphSpace(*graph[:4], size=graph.size, weights=copies)

    tree, found = clusters_of(weighted.forest(min_samples, Workers()), least, Selection())
    expected_tree, expected = clusters_of(copied.forest(min_samples, Workers()), least, Selection())
    assert found.labels[original].tolist() == expected.labels.tolist()
    assert found.sizes.tolist() == expected.sizes.tolist()
    assert sorted(tree.stability) == pytest.approx(sorted(expected_tree.stability))
    homed = expected_tree.home >= 0
    assert np.array_equal(
        tree.level[tree.exit_edge[original[homed]]],
        expected_tree.level[expected_tree.exit_edge[homed]],
    )


@pytest.mark.parametrize("seed", range(5))
def test_dbscan_has_the_cores_and_noise_of_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    points, weights = rng.random((1500, 2)), rng.exponential(1, 1500) * (rng.random(1500) < 0.6)
    theirs = DBSCAN(0.03, min_samples=4).fit(points, sample_weight=weights)
    group, is_core = PointSpace(points, weights=weights).dbscan(0.03, 4, Workers())
    assert np.array_equal(np.flatnonzero(is_core), theirs.core_sample_indices_)
    assert (is_core & (weights == 0)).any()
    assert np.array_equal(group < 0, theirs.labels_ < 0)
    assert definitions.same_partition(group[is_core], theirs.labels_[is_core])


@settings(max_examples=40)
@given(SEEDS, st.booleans())
def test_subclu(workers, seed, keep_redundant):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 14, (rng.integers(1, 40), 3)).astype(float)
    weights, min_pts = some_weights(rng, len(points))
    found = subclu(points, Search(1.0, min_pts, keep_redundant=keep_redundant), workers, weights)
    expected = definitions.subclu(points, 1.0, min_pts, keep_redundant, weights)
    assert set(found.subspaces) == set(expected)
    for place, subspace in enumerate(found.subspaces):
        labels, here = np.full(len(points), -1), found.subspace_of[found.cluster] == place
        labels[found.row[here]] = found.cluster[here]
        assert definitions.same_partition(labels, expected[subspace])
    assert (np.diff(np.bincount(found.cluster, weights[found.row])) < 1e-9).all()


def check_predictions(found, expected):
    for name in ("labels", "outlier_score", "probability", "glosh"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


@settings(max_examples=60)
@given(SEEDS, st.integers(0, 9), st.integers(2, 9), st.booleans())
def test_models_score_and_predict_as_with_copies(seed, min_samples, least, is_precomputed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rng.integers(1, 40), 2))
    copies = rng.choice([1, 1, 1, 1, 2, 12], len(points))
    original = np.repeat(np.arange(len(points)), copies)
    new = given_new = np.vstack([rng.normal(size=(20, 2)), points[:3]])
    weighted = pickle.loads(pickle.dumps(Dataset.of_points(points, "euclidean", copies)))
    if is_precomputed:
        weighted = Dataset(PrecomputedSpace(cdist(points, points), weights=copies))
        given_new = cdist(new, points)
    copied, alone = Dataset.of_points(points[original], "euclidean"), Workers()

    config = HdbscanSettings(least, min_samples)
    found, expected = (fit_hdbscan(data, config, alone) for data in (weighted, copied))
    assert np.array_equal(found.labels[original], expected.labels)
    assert np.array_equal(found.probabilities()[original], expected.probabilities())
    assert np.array_equal(found.glosh()[original], expected.glosh())
    assert np.array_equal(found.outlier_scores()[original], expected.outlier_scores())
    cuts = [cut_forest(model.forest, 0.5, least) for model in (found, expected)]
    assert np.array_equal(cuts[0][original], cuts[1])
    check_predictions(
        Predictor(found).predict(given_new, alone), Predictor(expected).predict(new, alone)
    )

    found, expected = (fit_dbscan(data, 0.5, min_samples + 1, alone) for data in (weighted, copied))
    assert np.array_equal(found.labels[original], expected.labels)
    check_predictions(
        Predictor(found).predict(given_new, alone), Predictor(expected).predict(new, alone)
    )
