"""`nodeWeight` and `minShared`, as the procedures and the estimators pass them on."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import cluster

from densigraph import DBSCAN, HDBSCAN
from densigraph.app.schema.errors import Refusal
from tests import definitions
from tests.app.procedures.scenes import call, ids_of, snapshot_of

WEIGHED = {"nodeProperty": "v", "nodeWeight": "people"}


def towns(points, people):
    return snapshot_of({"_id": ids_of(range(len(points))), "v": points.tolist(), "people": people})


@settings(max_examples=40)
@given(st.integers(0, 2**32))
def test_whole_weights_give_the_result_of_copies(workers, seed):
    random = np.random.default_rng(seed)
    points, people = random.integers(20, size=(30, 2)), random.integers(1, 6, size=30)
    copies = points.repeat(people, axis=0)
    for name, keys, estimator in [
        (
            "hdbscan",
            {"minClusterSize": 7, "minSamples": 3, "allowSingleCluster": False},
            HDBSCAN(7, 4),
        ),
        ("dbscan", {"eps": 3, "minPts": 8}, DBSCAN(3, min_samples=8)),
    ]:
        answer = call(towns(points, people), name, WEIGHED | keys, workers=workers)
        labels = answer.table["cluster"].to_numpy()
        assert np.array_equal(labels.repeat(people), estimator.fit_predict(copies))
        assert np.array_equal(labels, estimator.fit_predict(points, sample_weight=people))
        assert answer.stats["noiseCount"] == np.count_nonzero(labels < 0)


def test_a_million_people_within_reach_as_scikit_learn_counts_them():
    random = np.random.default_rng(0)
    points, people = random.uniform(0, 900, (2000, 2)), (random.pareto(1, 2000) * 2e4).astype(int)
    people[::10] = 0
    theirs = cluster.DBSCAN(30, min_samples=1_000_000).fit(points, sample_weight=people)
    rows = call(towns(points, people), "dbscan", WEIGHED | {"eps": 30, "minPts": 1_000_000}).table
    labels, cores = rows["cluster"].to_numpy(), theirs.core_sample_indices_
    assert np.flatnonzero(rows["pointType"].to_numpy() == "core").tolist() == cores.tolist()
    assert np.array_equal(labels < 0, theirs.labels_ < 0)
    assert definitions.same_partition(labels[cores], theirs.labels_[cores])


@pytest.mark.parametrize(
    ("people", "config", "cause"),
    [
        ([1, -2], WEIGHED, "node 'n0000001' has -2"),
        ([1, None], WEIGHED, "node 'n0000001' has no number"),
        (["a", "b"], WEIGHED, "not numbers"),
        ([1, 2], {"nodeProperty": "v", "minPts": 10_001}, "at most 10000 without nodeWeight"),
        ([1, 2], {"minShared": 2}, "give their labels in via"),
    ],
)
def test_refusals(people, config, cause):
    with pytest.raises(Refusal, match=cause):
        call(towns(np.eye(2), people), "dbscan", config)


@pytest.mark.parametrize(("name", "config"), [("auto", {}), ("hdbscan", {"embed": True})])
def test_a_public_address_joins_no_rings_where_two_must_be_shared(name, config):
    accounts = ids_of(range(30))
    shared = {"ip": accounts, "device 1": accounts[:8], "device 2": accounts[8:15]}
    nodes = {"_id": [*accounts, *shared], "_labels": [["Account"]] * 30 + [["Id"]] * 3}
    ends = [(account, each) for each, users in shared.items() for account in users]
    snapshot = snapshot_of(nodes, dict(zip(("_from", "_to"), zip(*ends, strict=True), strict=True)))
    answer = call(snapshot, name, config | {"via": "Id", "minShared": 2})
    assert answer.table["cluster"].to_pylist() == [0] * 8 + [1] * 7 + [-1] * 15
