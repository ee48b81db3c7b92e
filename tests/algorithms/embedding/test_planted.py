"""With no tuning, planted clusters are found, and data with none is not given any."""

import networkx as nx
import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from densigraph import HDBSCAN, AutoHDBSCAN
from densigraph.algorithms.embedding.graphs import embed_graph
from densigraph.algorithms.embedding.placement import PlacedSpace
from densigraph.algorithms.embedding.settings import Embedding
from densigraph.algorithms.hierarchy.levels import find_levels
from densigraph.algorithms.hierarchy.selection import Selection
from densigraph.algorithms.workers import Workers

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def blobs(sizes, dimensions):
    random = np.random.default_rng(0)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    centres = random.normal(size=(len(sizes), dimensions))
    if dimensions == 10:
        centres *= 2  # or some of forty would overlap
    if dimensions == 2:
        centres = 6.0 * np.column_stack(np.divmod(np.arange(len(sizes)), 3)) @ [[1, -1], [1, 1]]
    return centres[truth] + 0.3 * random.normal(size=(len(truth), dimensions)), truth


def agreement(data, truth):
    return adjusted_rand_score(truth, AutoHDBSCAN().fit_predict(data))


def chosen(model):
    (level,) = [level for level in model.levels_ if level.chosen]
    return level


@pytest.mark.parametrize("dimensions", [2, 10, 64])
@pytest.mark.parametrize(
    "sizes", [[4] * 3, [20] * 2, [300] * 3, [1500, 100, 15], [15] * 40], ids=str
)
def test_blobs_of_any_size_and_number_are_found(sizes, dimensions):
    assert agreement(*blobs(sizes, dimensions)) > 0.97


@pytest.mark.parametrize("dimensions", [5, 10])
@pytest.mark.parametrize("size", [100, 600])
def test_long_thin_blobs_are_not_torn(size, dimensions):
    random, truth = np.random.default_rng(0), np.arange(3 * size) % 3
    spreads = 2 * 0.5 ** np.arange(dimensions)
    points = 20 * random.normal(size=(3, dimensions))[truth]
    points += spreads * random.normal(size=points.shape)
    assert adjusted_rand_score(truth, AutoHDBSCAN(embed=True).fit_predict(points)) > 0.97


@pytest.mark.parametrize("dimensions", [2, 8])
def test_curved_shapes_are_whole(dimensions):
    random, (points, truth) = np.random.default_rng(0), make_moons(800, random_state=0)
    turned = points @ np.linalg.qr(random.normal(size=(dimensions, dimensions))).Q[:2]
    assert agreement(turned + random.normal(0, 0.06, turned.shape), truth) > 0.97


@pytest.mark.parametrize("size", [3, 4, 5])
def test_groups_below_six_are_found_with_fewer_samples(size):
    labels = AutoHDBSCAN(min_samples=size).fit_predict(nx.ring_of_cliques(10, size))
    assert adjusted_rand_score(np.arange(10 * size) // size, labels) == 1


def test_random_whole_numbers_have_no_clusters():
    assert AutoHDBSCAN().fit_predict(np.random.default_rng(0).integers(0, 30, (5000, 2))).max() == 0


def test_touching_blobs_keep_their_borders_and_far_points_stay_noise():
    points, truth = make_blobs(1500, centers=[[0, 0], [5, 0], [0, 5]], random_state=0)
    labels = AutoHDBSCAN().fit_predict(np.vstack([points, [[15, 15], [-12, 3], [4, -11]]]))
    assert adjusted_rand_score(truth, labels[:-3]) > 0.9
    assert labels[-3:].tolist() == [-1] * 3


def test_outliers_among_long_vectors_are_noise_and_rank_first():
    vectors, _ = blobs([200] * 4, 64)
    strays = np.random.default_rng(1).normal(size=(80, 64))
    model = AutoHDBSCAN().fit(np.vstack([vectors, strays[:60]]))
    is_stray = np.arange(860) >= 800
    np.testing.assert_array_equal(model.labels_ < 0, is_stray)
    assert roc_auc_score(is_stray, model.outlier_scores_) == 1
    assert (model.predict(strays[60:]) == -1).all()


@pytest.mark.parametrize("dimensions", [2, 3, 8, 100])
@pytest.mark.parametrize("size", [200, 2000])
@pytest.mark.parametrize("draw", ["normal", "uniform"])
def test_one_blob_or_pure_noise_has_no_clusters(draw, size, dimensions):
    points = getattr(np.random.default_rng(0), draw)(size=(size, dimensions))
    model = AutoHDBSCAN().fit(points)
    assert (chosen(model).score, model.labels_.max()) == (0, 0)


@pytest.mark.parametrize(
    "graph", [nx.gnm_random_graph(1000, 5000, 0), nx.complete_graph(30), nx.star_graph(50)], ids=str
)
def test_a_graph_with_no_communities_is_not_divided(graph):
    model = AutoHDBSCAN().fit(graph)
    assert (chosen(model).score, model.labels_.max()) == (0, 0)


@pytest.mark.parametrize("dimensions", [2, 64])
def test_repeated_rows_do_not_become_clusters_of_their_own(dimensions):
    points, truth = blobs([80] * 4, dimensions)
    assert agreement(np.repeat(points, 12, axis=0), np.repeat(truth, 12)) > 0.97


@pytest.mark.parametrize("dimensions", [2, 64])
@pytest.mark.parametrize("distinct", [1, 2, 7])
def test_a_few_distinct_rows_are_a_cluster_each(distinct, dimensions):
    truth = np.arange(50 * distinct) % distinct
    assert (
        agreement(np.random.default_rng(0).normal(size=(distinct, dimensions))[truth], truth) == 1
    )


def test_planted_communities_are_found():
    graph = nx.planted_partition_graph(12, 50, 0.3, 0.008, seed=0)
    assert agreement(graph, [node // 50 for node in graph]) > 0.97


def test_a_ring_of_cliques_is_not_merged_in_pairs():
    assert agreement(nx.ring_of_cliques(60, 7), np.arange(420) // 7) > 0.97


def test_components_are_clusters_and_small_ones_are_noise():
    parts = [nx.gnp_random_graph(300, 0.04, 0), nx.complete_graph(12), nx.complete_graph(10)]
    graph = nx.disjoint_union_all([*parts, *[nx.path_graph(3)] * 20, nx.empty_graph(40)])
    expected = np.repeat([0, 1, 2, -1], [300, 12, 10, 100])
    np.testing.assert_array_equal(AutoHDBSCAN().fit_predict(graph), expected)


def test_rows_that_only_share_via_nodes_have_levels():
    random, account = np.random.default_rng(0), np.repeat(np.arange(300, dtype=np.int32), 4)
    device = (300 + account // 50 * 20 + random.integers(0, 20, 1200)).astype(np.int32)
    device[::20] = random.integers(300, 420, 60)
    placement = embed_graph(420, account, device, None, Embedding(), Workers(), size=300)
    space = PlacedSpace(placement.places[:300], placement.apart)
    forest = space.forest(5, Workers())
    levels = find_levels(space, forest, 5, Selection(), placement.ties, Workers())
    assert [level.cluster_count for level in levels if level.chosen] == [6]


def nested(dimensions):
    """Three groups of four clusters."""
    random, truth = np.random.default_rng(0), np.arange(720) % 12
    centres = 3 * random.normal(size=(3, dimensions))[np.arange(12) // 4]
    centres += random.normal(size=(12, dimensions))
    return centres[truth] + 0.3 * random.normal(size=(720, dimensions))


def test_each_level_is_what_its_size_gives():
    vectors = nested(20)
    model = HDBSCAN(min_cluster_size="auto", min_samples=6, embed=True).fit(vectors)
    counts = [level.cluster_count for level in model.levels_]
    assert counts == sorted(set(counts), reverse=True)
    assert counts[0] == 12
    assert len(counts) > 1
    assert chosen(model).score == max(level.score for level in model.levels_)
    for level in model.levels_:
        labels = HDBSCAN(level.min_cluster_size, min_samples=6, embed=True).fit_predict(vectors)
        assert (labels.max() + 1, (labels < 0).sum()) == (level.cluster_count, level.noise_count)


@pytest.mark.parametrize("dimensions", [2, 20])
def test_levels_and_clusters_ignore_the_order_of_rows_and_the_threads(dimensions):
    points, order = nested(dimensions), np.random.default_rng(1).permutation(720)
    one, other = AutoHDBSCAN(n_jobs=1).fit(points), AutoHDBSCAN(n_jobs=2).fit(points[order])
    assert one.levels_ == other.levels_
    assert adjusted_rand_score(one.labels_[order], other.labels_) == 1
