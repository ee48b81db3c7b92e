"""Configs and data that have no answer are refused with their cause."""

import pytest

from densigraph.algorithms.errors import InvalidInput
from densigraph.algorithms.subclu import Search, subclu
from densigraph.algorithms.workers import Workers
from densigraph.app.schema.errors import Refusal
from tests.app.procedures.scenes import call, snapshot_of

GRAPH = snapshot_of(
    {
        "_id": list("abcd"),
        "_labels": [["Account"], ["Account"], ["Device"], ["Device"]],
        "x": [0.0, 1.0, 2.0, -5.0],
        "Income": [1, 2, 3, 4],
        "age": ["1", "2", "3", "unknown"],
        "ragged": [[1.0, 2.0], None, [1.0, 2.0], [1.0]],
        "pair": [[1.0, 2.0]] * 4,
        "nan": [float("nan")] * 4,
        "huge": [1e300, -1e300, 0.0, 1.0],
        "zero": [0] * 4,
    },
    {"_from": ["a", "b"], "_to": ["c", "c"], "_label": ["uses"] * 2, "km": [1.0, float("inf")]},
)
X = {"nodeProperty": "x"}


@pytest.mark.parametrize(
    ("name", "config", "cause"),
    [
        ("hdbscan", {"nodeProperty": "income"}, "Did you mean 'Income'"),
        ("hdbscan", {"nodeProperty": "km"}, "did you mean weight"),
        ("hdbscan", {"weight": "x"}, "did you mean nodeProperty"),
        ("hdbscan", {"nodeLabels": ["Account", "devices"]}, "Did you mean 'Device'"),
        ("hdbscan", {"edgeLabels": "use"}, "Did you mean 'uses'"),
        ("hdbscan", {"nodeProperty": "age"}, "such as 'unknown'"),
        ("hdbscan", {"nodeProperty": "ragged"}, "'a' has 2 numbers and node 'd' has 1"),
        ("hdbscan", {"nodeProperty": ["x", "nan"]}, "Every node would be skipped"),
        ("hdbscan", {"nodeProperty": "zero", "metric": "cosine"}, "only zeros"),
        ("hdbscan", {"nodeProperty": ["x", "x"]}, "named twice"),
        ("hdbscan", {"nodeProperty": "huge"}, "'a' has 1e\\+300"),
        ("hdbscan", {"nodeProperty": "huge", "transform": "standardize"}, "cannot be transformed"),
        ("hdbscan", X | {"transform": ["log1p", "minmax"]}, "'d' has a value in 'x'"),
        ("hdbscan", {"weight": "km"}, "from 'b' to 'c' has inf"),
        ("hdbscan", X | {"weight": "km"}, "weight is for distances along edges"),
        ("hdbscan", X | {"via": "Device"}, "via is for distances along edges"),
        ("hdbscan", X | {"metric": "structural"}, "Leave nodeProperty out"),
        ("hdbscan", {"metric": "structural", "weight": "km"}, "Leave weight out"),
        ("hdbscan", {"metric": "cosine"}, "give nodeProperty"),
        ("hdbscan", {"transform": "minmax"}, "give nodeProperty"),
        ("hdbscan", {"weightType": "strength"}, "needs weight"),
        ("hdbscan", {"latitude": "x"}, "needs latitude and longitude"),
        ("hdbscan", {"latitude": "x", "longitude": "pair"}, "at most 2 coordinates"),
        ("hdbscan", {"latitude": "x", "longitude": "zero", "metric": "cosine"}, "for haversine"),
        ("hdbscan", {"latitude": "x", "longitude": "zero", "transform": "robust"}, "spoil degrees"),
        ("hdbscan", {"via": "Device", "nodeLabels": "Device"}, "in both"),
        ("hdbscan", {"via": ["Device", "Account"]}, "none to cluster"),
        ("hdbscan", {"maxClusterSize": 4}, "below minClusterSize"),
        ("hdbscan", {"minClusterSize": 1}, "minClusterSize"),
        ("subclu", X | {"eps": 1, "metric": "cosine"}, "metric"),
        ("epsSweep", {"eps": 1}, "a list, or a range"),
        ("epsSweep", {"eps": {"from": 2, "to": 1, "step": 1}}, "rising values"),
        ("epsSweep", {"eps": {"from": 1, "to": 1e308, "step": 1e-308}}, "rising values"),
        ("evaluate", {"eps": 1, "minSamples": 2}, "minSamples is for hdbscan"),
        ("evaluate", {"algorithm": "hdbscan", "eps": 1}, "eps is for dbscan"),
        ("evaluate", {"clusterProperty": "Income", "eps": 1}, "eps would do nothing"),
        ("evaluate", {"clusterProperty": "huge"}, "not integers"),
        ("evaluate", {"clusterProperty": "age"}, "not integers"),
        ("evaluate", {"classProperty": "pair"}, "holds lists"),
        ("clusterSummary", {"properties": "age"}, "not numbers"),
        ("predict", {"points": [[1]]}, "give nodeProperty"),
        ("predict", X | {"points": [[1], [1, 2]]}, "points\\[1\\] has 2 coordinates"),
        (
            "predict",
            {"nodeProperty": "Income", "transform": "log1p", "points": [[-2]]},
            "points\\[0\\]",
        ),
        ("predict", {"nodeProperty": "pair", "metric": "cosine", "points": [[0, 0]]}, "all zeros"),
    ],
)
def test_refusal(name, config, cause):
    with pytest.raises(Refusal, match=cause):
        call(GRAPH, name, config)


def test_a_write_may_not_replace_what_it_reads():
    with pytest.raises(Refusal, match="reads 'x'"):
        call(GRAPH, "dbscan", X | {"db": {"property": "x"}}, "write")


def test_subclu_stops_at_too_many_rows():
    points = GRAPH.node_property("x").to_numpy()[:, None].repeat(3, axis=1)
    with pytest.raises(InvalidInput, match="over 20 rows"):
        subclu(points, Search(9, 2, keep_redundant=True, max_memberships=20), Workers())
