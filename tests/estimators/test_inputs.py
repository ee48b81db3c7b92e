"""Every kind of input gives what the definitions give, or a ValueError that names the cause."""

import _thread
import signal
import threading
import time

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.base import clone
from sklearn.datasets import make_blobs

from densigraph import DBSCAN, HDBSCAN, SUBCLU
from densigraph.algorithms.precomputed import space as precomputed
from tests import definitions

BLOBS = make_blobs(200, random_state=3)[0]
JOBS = st.sampled_from([1, 2])


def check(given, dist, min_samples, jobs, **distance):
    size = 3
    hierarchy = HDBSCAN(size, min_samples, n_jobs=jobs, **distance).fit(given)
    reach = definitions.mutual_reachability(dist, min_samples - 1)
    weights = definitions.spanning_forest_weights(reach)
    assert hierarchy.minimum_spanning_tree_[:, 2].tolist() == list(weights)
    is_whole = (hierarchy.condensed_tree_["parent"] == len(dist)).sum() and _roots(reach, size) == 1
    expected = definitions.hdbscan(dist, size, min_samples - 1, False if is_whole else None)
    assert hierarchy.labels_.tolist() == list(definitions.numbered(expected))

    density = DBSCAN(2, min_samples=min_samples, n_jobs=jobs, **distance).fit(given)
    expected, is_core = definitions.dbscan(dist, 2, min_samples)
    assert density.labels_.tolist() == list(definitions.numbered(expected))
    assert density.core_sample_indices_.tolist() == np.flatnonzero(is_core).tolist()


def _roots(reach, size):
    component = sparse.csgraph.connected_components(np.isfinite(reach))[1]
    return np.count_nonzero(np.bincount(component) >= size)


@settings(max_examples=60)
@given(
    st.integers(0, 2**32),
    st.sampled_from(["euclidean", "cityblock", "chebyshev", "dense", "sparse"]),
    st.integers(1, 4),
    JOBS,
)
def test_rows_and_matrices_follow_the_definitions(seed, form, min_samples, jobs):
    random = np.random.default_rng(seed)
    rows = random.integers(12, size=(random.integers(5, 40), 2)).astype(float)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(precomputed, "_BLOCK_ENTRIES", 100)
        if form not in ("dense", "sparse"):
            check(rows, cdist(rows, rows, form), min_samples, jobs, metric=form)
            return
        dist = cdist(rows, rows)
        dist[dist > 3] = np.inf
        listed = np.nonzero(np.triu(dist < np.inf, 1))
        matrix = sparse.csr_array((dist[listed], listed), dist.shape) if form == "sparse" else dist
        check(matrix, dist, min_samples, jobs, metric="precomputed")


@settings(max_examples=40)
@given(st.integers(0, 2**16), st.sampled_from([None, "km"]), st.integers(1, 4), JOBS)
def test_graphs_follow_the_definitions(seed, weight, min_samples, jobs):
    random = np.random.default_rng(seed)
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(("node", number) for number in random.permutation(25).tolist())
    for one, other, km in random.integers([25, 25, 4], size=(30, 3)).tolist():
        graph.add_edge(("node", one), ("node", other), km=km)
    lengths = nx.all_pairs_dijkstra_path_length(
        nx.MultiGraph(list(graph.edges(data=True))), weight=weight or "none"
    )
    found = dict(lengths)
    dist = np.array([[found.get(a, {a: 0}).get(b, np.inf) for b in graph] for a in graph], float)
    check(graph, dist, min_samples, jobs, weight=weight)


@pytest.mark.parametrize(
    "distance",
    [
        {"metric": "cosine"},
        {"metric": "haversine"},
        {"metric": "minkowski", "metric_params": {"p": 3}},
        {"alpha": 1.5},
    ],
)
def test_distances_mean_what_they_do_in_scikit_learn(distance):
    rows = BLOBS / 10
    ours, theirs = (
        kind(10, copy=True, **distance).fit(rows) for kind in (HDBSCAN, cluster.HDBSCAN)
    )
    weights = theirs._single_linkage_tree_["value"]
    assert ours.minimum_spanning_tree_[:, 2] == pytest.approx(weights, abs=1e-12)
    assert np.array_equal(ours.predict(rows), ours.labels_)


def test_scores_and_centres_are_scikit_learn_s():
    rows = make_blobs(300, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)[0]
    ours, theirs = (
        kind(20, copy=True, store_centers="both").fit(rows) for kind in (HDBSCAN, cluster.HDBSCAN)
    )
    assert definitions.same_partition(ours.labels_, theirs.labels_)
    assert ours.probabilities_ == pytest.approx(theirs.probabilities_)
    assert np.sort(ours.centroids_, axis=0) == pytest.approx(np.sort(theirs.centroids_, axis=0))
    assert sorted(ours.medoids_.tolist()) == sorted(theirs.medoids_.tolist())


def test_rows_with_nan_keep_their_places_in_every_attribute():
    rows = np.array([[np.nan], [0], [1], [2], [np.inf], [20], [21], [22], [23]])
    model = HDBSCAN(3).fit(rows)
    assert model.labels_.tolist() == model.predict(rows).tolist() == [-3, 1, 1, 1, -2, 0, 0, 0, 0]
    assert np.isnan(model.outlier_scores_).tolist() == [True] + [False] * 8
    tree = model.condensed_tree_
    assert sorted(tree["child"][tree["child_size"] == 1]) == [1, 2, 3, 5, 6, 7, 8]
    assert set(model.minimum_spanning_tree_[:, :2].ravel()) == {1, 2, 3, 5, 6, 7, 8}


@pytest.mark.parametrize("estimator", [HDBSCAN(10), DBSCAN(0.7)])
def test_new_rows_are_predicted_alike_from_distances(estimator):
    new = np.random.default_rng(0).uniform(-10, 10, (300, 2))
    expected = estimator.fit(BLOBS).predict(new)
    estimator.set_params(metric="precomputed").fit(cdist(BLOBS, BLOBS))
    assert np.array_equal(estimator.predict(cdist(new, BLOBS)), expected)
    assert len(set(expected)) > 2


def test_subclu_lists_the_memberships_of_the_definition():
    rows = np.random.default_rng(0).integers(40, size=(60, 3)).astype(float)
    model = SUBCLU(2, min_samples=4).fit(rows)
    expected = {
        (subspace, tuple(np.flatnonzero(labels == label)))
        for subspace, labels in definitions.subclu(rows, 2, 4).items()
        for label in set(labels) - {-1}
    }
    members = (tuple(np.flatnonzero(column)) for column in model.memberships_.toarray().T)
    assert set(zip(model.subspaces_, members, strict=True)) == expected
    assert np.array_equal(model.predict(rows), model.labels_)


@pytest.mark.parametrize(
    ("estimator", "given", "cause"),
    [
        (HDBSCAN(), np.full((9, 2), np.nan), "Every row"),
        (HDBSCAN(), [[1e200, 0]] * 9, "overflow"),
        (HDBSCAN(), [["a", "b"]] * 9, "could not convert"),
        (HDBSCAN(), BLOBS[:3], "at most the number"),
        (HDBSCAN(metric="haversine"), [[48.1, 11.5]] * 9, "radians"),
        (HDBSCAN(metric="precomputed"), -np.ones((9, 9)), "negative"),
        (HDBSCAN(metric="eucledian"), BLOBS, "metric"),
        (HDBSCAN(weight="km"), BLOBS, "networkx"),
        (HDBSCAN(weight="km"), nx.path_graph(9), "from 0 to 1 has None"),
        (HDBSCAN(metric="cosine"), nx.path_graph(9), "along its edges"),
        (DBSCAN(), [[np.nan, 0]] * 9, "NaN"),
        (DBSCAN(), nx.Graph(), "no nodes"),
        (DBSCAN(n_jobs=0), BLOBS, "n_jobs"),
        (DBSCAN(metric=lambda a, b: np.nan), BLOBS[:9], "not a number"),
        (
            HDBSCAN(),
            pd.DataFrame(BLOBS).assign(day=pd.Timestamp("2031-01-01")).rename(columns=str),
            "'day' holds",
        ),
        (SUBCLU(), pd.DataFrame({"x": [1.0, 2], "town": ["a", "b"]}), "'town' holds"),
        (HDBSCAN(), np.column_stack([np.arange(9), np.full(9, np.nan)]), "Column 1, counting"),
        (SUBCLU(), [[np.inf, 0]] * 9, "infinity"),
    ],
)
def test_bad_input_is_a_value_error(estimator, given, cause):
    with pytest.raises(ValueError, match=cause):
        estimator.fit(given)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int8])
def test_a_masked_value_is_missing(dtype):
    rows = np.ma.masked_equal(np.array([[0], [1], [2], [1], [50], [51], [52]], dtype), 2)
    assert HDBSCAN(3, 1).fit(rows).labels_.tolist() == [0, 0, -3, 0, 1, 1, 1]


def test_a_value_that_passed_once_does_not_pass_for_an_equal_one_of_another_type():
    model = DBSCAN(min_samples=2, progress=False).fit([[0], [1]])
    for fault in ({"min_samples": 2.0}, {"progress": 0.0}):
        for _ in range(2):
            with pytest.raises(ValueError, match=f"{next(iter(fault))}' parameter of DBSCAN"):
                clone(model).set_params(**fault).fit([[0], [1]])


@pytest.mark.parametrize("order", "CF")
def test_components_are_a_copy_of_the_core_rows(order):
    X = np.random.default_rng(0).normal(size=(140_000, 2)).copy(order)
    model = DBSCAN(0.05).fit(X)
    expected = X[model.core_sample_indices_]
    X[:] = 0
    assert len(expected) > 135_000
    assert np.array_equal(model.core_sample_indices_, np.flatnonzero(model._model.clusters.is_core))
    assert np.array_equal(model.labels_, model._model.labels)
    assert np.array_equal(model.components_, expected)


def test_the_progress_bar_ends_full(capsys):
    HDBSCAN(progress=True).fit(BLOBS)
    assert "100%" in capsys.readouterr().err


def test_ctrl_c_stops_a_fit_and_its_threads(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    rows = np.random.default_rng(0).normal(size=(200_000, 64))  # minutes of work
    HDBSCAN().fit(rows[:3000])
    threads = threading.active_count()
    threading.Timer(1, _thread.interrupt_main).start()
    model = HDBSCAN(n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        model.fit(rows)
    time.sleep(0.1)  # for the timer to end
    assert threading.active_count() == threads
    assert not hasattr(model, "labels_")


def test_a_new_fit_keeps_no_attribute_of_the_last():
    X = np.random.default_rng(0).normal(size=(60, 2))
    model = HDBSCAN(store_centers="both").fit(X).set_params(store_centers=None).fit(X)
    assert not hasattr(model, "centroids_")
    assert model.n_features_in_ == 2
