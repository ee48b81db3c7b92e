"""`Grouped` against one fit for each group."""

import doctest
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import pairwise_distances

from densigraph import DBSCAN, HDBSCAN, AutoHDBSCAN, Grouped
from tests.servers import ROOT


def table(seed):
    """Groups that overlap, with ties and copies. Group 0 has a single row."""
    random = np.random.default_rng(seed)
    groups = random.permutation(np.repeat(np.arange(5), [1, 40, 25, 25, 60]))
    points = random.integers(1, 4, (len(groups), 1)) * 5 + random.normal(size=(len(groups), 2))
    return points.round(seed % 2) / 20, groups, random.integers(0, 4, len(groups))


def separate_fits(groups, fit):
    labels, first = np.full(len(groups), -1), 0
    for group in np.unique(groups)[1:]:
        own = fit(groups == group).labels_
        labels[groups == group] = np.where(own < 0, own, own + first)
        first += max(own.max() + 1, 0)
    assert first > 1
    return labels


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "estimator",
    [
        HDBSCAN(),
        HDBSCAN(4, 3, metric="haversine", border_ratio=2, cluster_selection_epsilon=0.02),
        HDBSCAN(4, metric="cosine", cluster_selection_method="leaf"),
        HDBSCAN(allow_single_cluster=True),
        HDBSCAN("auto"),
        DBSCAN(0.05, metric="manhattan"),
        DBSCAN(0.05, metric="chebyshev"),
        DBSCAN("auto"),
    ],
    ids=str,
)
def test_the_labels_are_those_of_separate_fits(estimator, seed):
    points, groups, weights = table(seed)
    weights = weights if seed > 1 else np.ones(len(groups))
    given = {"sample_weight": weights} if seed > 1 else {}
    model = Grouped(estimator, n_jobs=1 + seed % 2).fit(points, groups=groups, **given)
    expected = separate_fits(
        groups, lambda rows: clone(estimator).fit(points[rows], sample_weight=weights[rows])
    )
    assert model.labels_.tolist() == expected.tolist()
    clustered = (expected >= 0) & (weights > 0)
    assert (model.groups_[model.cluster_groups_][expected] == groups)[clustered].all()
    again = pickle.loads(pickle.dumps(model)).predict(points, groups=groups)
    assert (again == expected)[clustered].all()


def test_it_takes_what_its_estimator_takes():
    points, groups, _ = table(1)
    expected = Grouped(DBSCAN(0.052)).fit_predict(points, groups=groups).tolist()
    assert (
        Grouped(DBSCAN(0.052)).fit_predict(sparse.csr_array(points), groups=groups).tolist()
        == expected
    )
    matrix = pairwise_distances(points)
    model = Grouped(DBSCAN(0.052, metric="precomputed")).fit(matrix, groups=groups)
    assert model.labels_.tolist() == model.predict(matrix, groups=groups).tolist() == expected

    auto = separate_fits(groups, lambda rows: AutoHDBSCAN().fit(points[rows]))
    assert Grouped(AutoHDBSCAN()).fit_predict(points, groups=groups).tolist() == auto.tolist()


def test_no_edge_joins_two_groups_of_a_graph():
    graph = nx.complete_graph("fedcba")
    model = Grouped(DBSCAN(1, min_samples=2)).fit(graph, groups=[2, 1, 2, 1, 1, 0])
    assert model.labels_.tolist() == [1, 0, 1, 0, 0, -1]


def test_several_columns_and_missing_values():
    frame = pd.DataFrame(
        {"country": ["DE", None, "DE", None, "DE", "DE"], "year": [1, 1, 1, 1, 2, 2]}
    )
    model = Grouped(DBSCAN(1, min_samples=2)).fit(np.zeros((6, 1)), groups=frame)
    assert model.labels_.tolist() == [0, 2, 0, 2, 1, 1]
    assert model.estimator_of(("DE", 2)).labels_.tolist() == [0, 0]
    assert model.predict(np.zeros((6, 1)), groups=frame).tolist() == [0, 2, 0, 2, 1, 1]
    with pytest.raises(KeyError, match="no group"):
        model.estimator_of(("FR", 1))
    model.fit(np.zeros((4, 1)), groups=np.array([np.nan, 1, np.nan, 1]))
    assert model.labels_.tolist() == [1, 0, 1, 0]
    days = pd.Series(pd.to_datetime(["2031-05-18", "2031-05-17"] * 2))
    assert model.fit_predict(np.zeros((4, 1)), groups=days).tolist() == [1, 0, 1, 0]
    model.fit(np.zeros((4, 1)), groups=pd.Series([pd.NA, "a", pd.NA, "a"], dtype="string"))
    assert model.labels_.tolist() == [1, 0, 1, 0]


def test_rows_with_gaps_get_scikit_learn_s_labels():
    points, groups, _ = table(1)
    points[:2, 0] = np.nan, np.inf
    assert Grouped(HDBSCAN()).fit_predict(points, groups=groups)[:2].tolist() == [-3, -2]


def test_groups_of_another_length_are_refused():
    with pytest.raises(ValueError, match="for each of the 3 rows"):
        Grouped(HDBSCAN()).fit(np.zeros((3, 1)), groups=[1, 2])


def test_the_example_in_the_docs():
    outcome = doctest.testfile(str(ROOT / "docs/filters.md"), module_relative=False)
    assert outcome.attempted
    assert not outcome.failed
