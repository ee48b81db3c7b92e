"""What `clusterSummary` says of text, times, places and shared nodes, and `evaluate`'s scores."""

from datetime import UTC, datetime

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import adjusted_mutual_info_score

from tests.app.procedures.scenes import call, ids_of, snapshot_of

STORED = {"clusterProperty": "group", "nodeProperty": "x"}


def day(number):
    return datetime(2031, 5, number, tzinfo=UTC)


def summary(nodes, edges=None, **config):
    size = len(next(iter(nodes.values())))
    nodes = {"_id": ids_of(range(size)), "x": np.arange(size)} | nodes
    return call(snapshot_of(nodes, edges), "clusterSummary", config).table.to_pylist()


@pytest.mark.parametrize(
    ("longitudes", "expected"),
    [
        ([179.9998, -179.9998, 179.9999, -179.9999], 180),
        ([179, -177, -179, 179], 179.5),
        ([359, 1, 2, 358], 0),
        ([200, 201, 202, 203], 201.5),
        ([13.25, 13.5, 13.75, 14], 13.625),
    ],
)
@pytest.mark.parametrize(
    "distance", [{"latitude": "lat", "longitude": "lon"}, {"nodeProperty": "x"}]
)
def test_longitudes_are_averaged_on_a_circle(longitudes, expected, distance):
    nodes = {"group": [0] * 4, "lat": [0.0] * 4, "lon": longitudes}
    [row] = summary(nodes, clusterProperty="group", properties="lon", **distance)
    assert abs(row["mean"]) % 360 == approx(expected)


def test_text_booleans_and_times_are_described_in_their_own_columns():
    nodes = {
        "group": [0, 0, 0, 0, 1, -1],
        "plan": ["pro", "basic", "pro", None, "plus", "basic"],
        "vip": [True, True, True, False, None, False],
        "since": [day(9), day(2), None, day(5), None, day(1)],
    }
    rows = summary(nodes, **STORED, properties=["plan", "vip", "since"])
    described = [
        (row["commonest"], row["commonestCounts"], row["earliest"], row["latest"]) for row in rows
    ]
    assert described[:6] == [
        (["pro", "basic"], [2, 1], None, None),
        (["true", "false"], [3, 1], None, None),
        (None, None, day(2), day(9)),
        (["plus"], [1], None, None),
        ([], [], None, None),
        (None, None, None, None),
    ]
    assert "commonest" not in summary(nodes, **STORED)[0]


def test_keywords_are_what_sets_a_cluster_apart():
    texts = ["My card was STOLEN.", "my stolen card", "is my card stolen?", None]
    texts += ["My card's Gebühr", "the gebühr on my card: 12", "12 for my card, what Gebühr"]
    nodes = {"group": [0] * 4 + [1] * 3, "text": texts}
    rows = summary(
        nodes, **STORED, textProperty="text", valueCount=1, minSamples=1, exemplarCount=1
    )
    assert [row["keywords"] for row in rows] == [["stolen"], ["gebühr"]]
    assert [row["exemplarTexts"] for row in rows] == [[texts[0]], [texts[4]]]


def test_rings_are_ranked_with_what_they_share_and_spend():
    accounts = ids_of(range(12))
    users = {"burner": accounts[:6], "tablet": accounts[6:9], "carrier": accounts}
    nodes = {"_id": [*accounts, *users], "_labels": [["Account"]] * 12 + [["Id"]] * 3}
    links = [(account, each) for each, some in users.items() for account in some]
    links.append(links[0])  # a second payment
    source, target = zip(*links, strict=True)
    kinds = ["ip" if each == "carrier" else "device" for each in target]
    edges = {"_from": source, "_to": target, "_label": kinds, "amount": [10] * len(links)}
    config = {"via": "Id", "minShared": 2, "eps": 2, "minPts": 3, "edgeProperties": "amount"}
    rows = call(snapshot_of(nodes, edges), "clusterSummary", config).table.to_pylist()
    assert [(row["cluster"], row["edgeLabel"], row["sum"]) for row in rows] == [
        *[(0, "device", 70), (0, "ip", 60), (1, "device", 30), (1, "ip", 30)],
        *[(-1, "device", 0), (-1, "ip", 30)],
    ]
    assert [(row["shared"], row["sharedCounts"], row["strength"]) for row in rows[:4:2]] == [
        (["burner", "carrier"], [6, 6], 5 + 5 * 6 / 12),
        (["tablet", "carrier"], [3, 3], 2 + 2 * 3 / 12),
    ]


def test_of_equally_large_clusters_the_denser_is_stronger():
    nodes = {"group": [0] * 3 + [1] * 3 + [-1], "x": [0, 3, 6, 20, 21, 22, 99]}
    strengths = [
        row["strength"] for row in summary(nodes, **STORED, minSamples=1, **{"yield": ["strength"]})
    ]
    assert strengths == [3 * 3 / (3 + 3), 3 * 3 / (3 + 1), None]


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.sampled_from([3, 30, 900]), st.booleans())
def test_mutual_information_and_modularity_are_those_of_other_libraries(seed, size, weighted):
    random = np.random.default_rng(seed)
    group = random.integers(-1, random.integers(1, 9), size)
    kind = np.where(
        random.random(size) < 0.5, group, random.integers(random.integers(1, 5), size=size)
    )
    graph = nx.gnm_random_graph(size, 3 * size, seed)
    source, target = np.array(graph.edges).T
    strength = random.integers(1, 9, len(source))
    nx.set_edge_attributes(graph, dict(zip(graph.edges, strength, strict=True)), "w")
    nodes = {"_id": ids_of(range(size)), "group": group, "kind": kind}
    edges = {
        "_from": ids_of([*source, *target]),
        "_to": ids_of([*target, *source]),
        "w": [*strength] * 2,
    }
    config = {"clusterProperty": "group", "classProperty": "kind", "sampleSize": 5}
    config |= {"weight": "w", "weightType": "strength"} if weighted else {}
    stats = call(snapshot_of(nodes, edges), "evaluate", config, "stats").stats
    assert stats["adjustedMutualInformation"] == approx(
        adjusted_mutual_info_score(kind, group), abs=1e-9
    )
    alone = np.where(group < 0, 9 + np.arange(size), group)
    communities = [np.flatnonzero(alone == each) for each in set(alone)]
    assert stats["modularity"] == approx(
        nx.community.modularity(graph, communities, "w" if weighted else None)
    )


def test_a_saved_model_is_described_after_its_nodes_have_changed(stored):
    stored.nodes(
        [
            {"_id": n, "x": x, "note": "near" if x < 9 else "far"}
            for n, x in enumerate([0, 1, 2, 3, 50, 51, 52])
        ]
    )
    config = {"nodeProperty": "x", "eps": 1, "minPts": 2, "db": {"property": "group"}}
    stored.call("dbscan", "write", model="m", **config)
    stored.nodes([{"_id": 4, "x": 1000}, {"_id": "new", "x": 4}])
    rows = stored.call("clusterSummary", model="m", textProperty="note")["rows"]
    assert [(row["cluster"], row["size"], row["mean"], row["keywords"]) for row in rows] == [
        (0, 4, 1.5, ["near"]),
        (1, 3, 51, ["far"]),
    ]


def test_rows_by_edge_label_are_pointed_out_where_the_label_is_not_yielded():
    edges = {"_from": ["a", "a"], "_to": ["b", "c"], "_label": ["card", "ip"], "amount": [5, 5]}
    graph = snapshot_of({"_id": list("abc")}, edges)
    for columns, is_told in ((["sum"], True), (["edgeLabel", "sum"], False)):
        answer = call(graph, "clusterSummary", {"edgeProperties": "amount", "yield": columns})
        assert ("rowsByEdgeLabel" in [notice.code for notice in answer.notices]) == is_told
