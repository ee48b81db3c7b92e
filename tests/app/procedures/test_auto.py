"""`auto`, `levels` and `embed`: planted clusters, one answer, and a config that repeats it."""

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

from densigraph import HDBSCAN, AutoHDBSCAN
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.errors import Refusal
from tests.app.procedures.scenes import call, ids_of, snapshot_of


def topics():
    vectors, truth = make_blobs(600, n_features=64, centers=6, cluster_std=4, random_state=0)
    return vectors.astype(np.float32), truth


def customers():
    values, truth = make_blobs(500, n_features=5, centers=4, cluster_std=0.5, random_state=1)
    return values * [1, 1, 1, 1000, 1], truth


def moons():
    return make_moons(400, noise=0.05, random_state=0)


def table_of(values):
    if values.shape[1] > 5:
        columns = {"v": pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])}
    else:
        columns = {f"x{place}": column for place, column in enumerate(values.T)}
    return snapshot_of({"_id": ids_of(range(len(values))), **columns})


def communities():
    graph = nx.relabel_nodes(nx.planted_partition_graph(5, 40, 0.4, 0.02, seed=0), "n{:03}".format)
    source, target = zip(*graph.edges, strict=True)
    return graph, snapshot_of({"_id": list(graph)}, {"_from": source, "_to": target})


def labels(answer):
    return answer.table["cluster"].to_pylist()


@pytest.mark.parametrize(
    ("make", "chosen"),
    [
        (topics, {"nodeProperty": "v", "metric": "cosine", "embed": True}),
        (customers, {"transform": "standardize", "embed": False}),
        (moons, {"nodeProperty": ["x0", "x1"], "embed": False}),
    ],
)
def test_planted_points_are_found_in_any_order_by_service_and_library(workers, make, chosen):
    values, truth = make()
    snapshot = table_of(values)
    answer = call(snapshot, "auto", {}, workers=workers)
    assert adjusted_rand_score(truth, labels(answer)) > 0.95
    assert answer.stats["config"].items() >= chosen.items()
    assert answer.stats["exact"] != chosen["embed"]
    assert call(snapshot, "hdbscan", answer.stats["config"]).table == answer.table

    model = AutoHDBSCAN(n_jobs=workers.threads).fit(values)
    assert model.labels_.tolist() == model.predict(values).tolist() == labels(answer)
    order = np.random.default_rng(0).permutation(len(values))
    shuffled = call(table_of(values[order]), "auto", {})
    assert adjusted_rand_score(model.labels_[order], labels(shuffled)) == 1
    assert np.array_equal(
        model.outlier_scores_[order], AutoHDBSCAN().fit(values[order]).outlier_scores_
    )


def test_planted_communities_are_found_in_any_order_by_service_and_library(workers):
    graph, snapshot = communities()
    answer = call(snapshot, "auto", {}, workers=workers)
    assert adjusted_rand_score(np.arange(200) // 40, labels(answer)) > 0.95
    assert call(snapshot, "hdbscan", answer.stats["config"]).table == answer.table
    backwards = nx.Graph()
    backwards.add_nodes_from(list(graph)[::-1])
    backwards.add_edges_from(list(graph.edges)[::-1])
    assert AutoHDBSCAN().fit_predict(backwards).tolist()[::-1] == labels(answer)


@pytest.mark.parametrize("make", [topics, moons])
def test_each_level_is_what_hdbscan_gives_at_its_size(make):
    values = make()[0]
    snapshot, model = table_of(values), AutoHDBSCAN().fit(values)
    config = call(snapshot, "auto", {}).stats["config"]
    levels = call(snapshot, "levels", config).table.to_pylist()
    assert [level["minClusterSize"] for level in levels if level["chosen"]] == [
        config["minClusterSize"]
    ]
    assert [tuple(level.values()) for level in levels] == model.levels_
    for level in levels:
        answer = call(snapshot, "hdbscan", config | {"minClusterSize": level["minClusterSize"]})
        assert answer.stats["clusterCount"] == level["clusterCount"]
        assert answer.stats["noiseCount"] == level["noiseCount"]
        assert model.labels_at(level["minClusterSize"]).tolist() == labels(answer)


@pytest.mark.parametrize("width", [2, 10, 64])
def test_one_blob_is_not_divided(width):
    answer = call(table_of(np.random.default_rng(width).normal(size=(1500, width))), "auto", {})
    assert answer.stats["clusterCount"] <= 1
    assert [notice.code for notice in answer.notices] == ["noStructure"]


@pytest.mark.parametrize(
    "name",
    ["dbscan", "mst", "kDistance", "epsSweep", "condensedTree", "clusterSummary", "evaluate"],
)
def test_every_procedure_says_that_embed_is_not_exact(name):
    columns = {"yield": [column.name for column in PROCEDURES[name].columns]}
    for snapshot, distance in [
        (communities()[1], {}),
        (table_of(topics()[0]), {"nodeProperty": "v"}),
    ]:
        answer = call(snapshot, name, distance | columns | {"embed": {"dimensions": 4}})
        assert answer.table.num_rows
        assert answer.stats["exact"] is False


def test_new_vectors_join_their_topics_and_strangers_are_noise():
    vectors, truth = topics()
    config = call(table_of(vectors[:500]), "auto", {}).stats["config"]
    strangers = np.random.default_rng(0).normal(size=(20, 64))
    points = np.vstack([vectors[500:], strangers]).tolist()
    found = labels(call(table_of(vectors[:500]), "predict", config | {"points": points}))
    assert adjusted_rand_score(truth[500:], found[:100]) > 0.9
    assert found[100:] == [-1] * 20


def test_given_keys_stand_and_a_weight_is_read_by_its_name():
    ends = {"_from": list("abc"), "_to": list("bca")}
    snapshot = snapshot_of({"_id": list("abc")}, ends | {"Weight": [1, 2, 3], "km": [3, 1, 1]})

    def chosen(**given):
        return call(snapshot, "auto", given).stats["config"].items()

    assert chosen() >= {"weight": "Weight", "weightType": "strength"}.items()
    assert chosen(weight="km") >= {"weight": "km", "weightType": "length"}.items()
    assert chosen(embed=False, minClusterSize=3) >= {"embed": False, "minClusterSize": 3}.items()
    with pytest.raises(Refusal, match="no column of measurements"):
        call(snapshot, "auto", {"metric": "cosine"})


def test_long_vectors_go_by_direction_unless_their_lengths_tell_them_apart():
    random, truth = np.random.default_rng(0), np.arange(600) % 4
    noise = random.normal(size=(600, 64))
    of_any_length = (random.normal(size=(4, 64))[truth] + noise / 2) * random.uniform(
        0.2, 5, (600, 1)
    )
    in_a_row = 10.0 * truth[:, None] + noise
    for values, metric in [(of_any_length, "cosine"), (in_a_row, "euclidean")]:
        model = AutoHDBSCAN().fit(values)
        assert model.metric_ == metric
        assert adjusted_rand_score(truth, model.labels_) > 0.95


def test_borders_between_whole_numbers_do_not_depend_on_the_order_of_rows():
    values = np.random.default_rng(0).integers(30, size=(1000, 2))
    order = np.random.default_rng(1).permutation(1000)
    model = HDBSCAN(10, border_ratio=4)
    labels = model.fit_predict(values)
    assert adjusted_rand_score(labels[order], model.fit_predict(values[order])) == 1
    assert labels.max() > 3


@pytest.mark.parametrize("width", [2, 10])
def test_far_outliers_of_one_blob_are_noise(width):
    random = np.random.default_rng(0)
    values = np.vstack([random.normal(size=(500, width)), 1000 * random.normal(size=(5, width))])
    model = AutoHDBSCAN().fit(values)
    assert not model.has_structure_
    assert model.labels_[-5:].tolist() == model.predict(values[-5:] + 1).tolist() == [-1] * 5
    assert np.count_nonzero(model.labels_ == 0) > 450


@pytest.mark.parametrize("width", [2, 5, 20])
def test_a_column_that_is_wide_because_it_holds_the_clusters_keeps_its_scale(width):
    values, truth = np.random.default_rng(0).normal(size=(600, width)), np.arange(600) % 3
    values[:, 0] += 30 * truth
    assert adjusted_rand_score(truth, AutoHDBSCAN().fit_predict(values)) > 0.95


def test_constant_and_implied_columns_do_not_count_as_dimensions():
    values, truth = moons()
    wide = np.column_stack([values, np.ones(400), values.sum(axis=1), 2 * values[:, 0]])
    answer = call(table_of(wide), "auto", {})
    assert answer.stats["exact"]
    assert labels(answer) == AutoHDBSCAN().fit_predict(wide).tolist()
    assert adjusted_rand_score(truth, labels(answer)) > 0.95


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_service_and_library_choose_alike_beside_a_given_metric_and_gaps(metric):
    values = customers()[0][:40].copy()
    values[:20, 0] = np.nan
    answer = call(table_of(values), "auto", {"metric": metric})
    assert "transform" not in answer.stats["config"]
    assert AutoHDBSCAN(metric=metric).fit_predict(values)[20:].tolist() == labels(answer)
