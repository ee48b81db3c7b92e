"""Filters equal runs on the filtered data, and caps fall on the nodes that they are meant for."""

import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densigraph.app.schema.errors import Refusal
from densigraph.app.spaces.cache import Cache
from densigraph.graph_store.transaction import Transaction
from tests.app.procedures.scenes import call, ids_of, snapshot_of

RUNS = {
    "hdbscan": {"minClusterSize": 3, "minSamples": 2},
    "dbscan": {"minPts": 3},
    "kDistance": {},
    "mst": {"minSamples": 1},
    "layout": {},
}


@settings(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.sampled_from(list(RUNS)),
    st.sampled_from([{}, {"weight": "w"}, {"nodeProperty": "x", "transform": "standardize"}]),
)
def test_a_filter_equals_a_run_on_what_passes(workers, seed, name, distance):
    random = np.random.default_rng(seed)
    age = pa.array(random.integers(5, size=40), mask=random.random(40) < 0.1)
    nodes = pa.table({"_id": ids_of(range(40)), "age": age, "x": random.integers(15, size=40)})
    ends = random.integers(40, size=(2, 150))
    weight = random.integers(5, size=150)
    edges = pa.table({"_from": ids_of(ends[0]), "_to": ids_of(ends[1]), "w": weight})
    filters = {"where": "n.age >= 1"} | (
        {} if "transform" in distance else {"edgeWhere": "e.w < 4"}
    )
    passes = np.asarray(age.fill_null(0)) >= 1
    kept = edges.filter(passes[ends].all(axis=0) & (weight < 4))

    config = RUNS[name] | distance
    filtered = call(snapshot_of(nodes, edges.to_pydict()), name, config | filters, workers=workers)
    separate = call(snapshot_of(nodes.filter(passes), kept.to_pydict()), name, config)
    assert filtered.table.to_pydict() == separate.table.to_pydict()


def ring(extra_devices=0):
    """Five German accounts on one device, and a French one. Account a0 has devices of its own."""
    accounts, devices = [f"a{n}" for n in range(6)], [f"d{n}" for n in range(extra_devices + 1)]
    nodes = {
        "_id": accounts + devices,
        "_labels": [["Account"]] * 6 + [["Device"]] * len(devices),
        "country": ["DE"] * 5 + ["FR"] + [None] * len(devices),
        "public": [None] * 6 + [True] * len(devices),
    }
    edges = {"_from": accounts + ["a0"] * extra_devices, "_to": ["d0"] * 6 + devices[1:]}
    return snapshot_of(nodes, edges)


def clusters(snapshot, **config):
    answer = call(snapshot, "dbscan", {"via": "Device", "eps": 2, "minPts": 3} | config)
    return answer.table["cluster"].to_pylist()


def test_a_via_node_stays_unless_it_fails_the_test():
    assert clusters(ring(), where="n.country = 'DE'") == [0] * 5
    assert clusters(ring(), where="n:Account OR NOT n.public") == [-1] * 6


@pytest.mark.parametrize(
    "where",
    [
        "n.country IS NOT NULL",
        "exists(n.country) AND NOT n:Proxy",
        "NOT (n.country IS NULL OR n.country = 'XX')",
        "n.country IS NULL OR n.country <> 'XX'",
    ],
)
def test_a_via_node_stays_if_it_lacks_a_property_that_must_be_there(where):
    assert clusters(ring(), where=where) == clusters(ring()) == [0] * 6


@pytest.mark.parametrize("keys", [{}, {"partitionBy": "country"}])
def test_a_misspelt_property_is_named_though_some_nodes_pass(keys):
    def notices(where):
        found = call(ring(), "hdbscan", {"via": "Device", "where": where} | keys).notices
        return [notice.message for notice in found if notice.code == "unknownProperty"]

    [message] = notices("n.country = 'DE' OR n.contry = 'FR'")
    assert "Did you mean 'country'" in message
    assert not notices("n.country = 'DE' OR n.country = 'FR'")


def test_a_property_of_the_edges_gets_advice_that_fits_the_key():
    graph = snapshot_of({"_id": ["a", "b"]}, {"_from": ["a"], "_to": ["b"], "amount": [5]})
    for config, advice in (
        ({"where": "n.amount > 1"}, "use edgeWhere"),
        ({"partitionBy": "amount"}, "Copy it to the nodes"),
        ({"properties": "amount"}, "did you mean edgeProperties"),
    ):
        with pytest.raises(Refusal, match=advice):
            call(graph, "clusterSummary", config)


def test_with_via_a_plain_cap_is_for_the_via_nodes():
    assert clusters(ring(34), maxDegree=30) == [0] * 6
    assert clusters(ring(34), maxDegree=5) == [-1] * 6
    assert clusters(ring(34), maxDegree={"Account": 30, "Device": 6}) == [-1] + [0] * 5


def test_a_cached_answer_follows_the_filter_s_property_and_the_clock():
    soon = datetime.now(UTC) + timedelta(seconds=2)
    transaction = Transaction(snapshot_of({"_id": list("abc"), "x": [0, 1, 2], "at": [soon] * 3}))
    cache = Cache(1 << 20)

    def count(where):
        config = {"nodeProperty": "x", "where": where}
        return call(transaction.snapshot, "hdbscan", config, cache=cache).stats["nodeCount"]

    assert count("n.at IS NOT NULL") == 3
    transaction.patch_node("a", {"at": None})
    assert count("n.at IS NOT NULL") == 2
    count("n.at < datetime()")
    time.sleep(max((soon - datetime.now(UTC)).total_seconds(), 0) + 0.01)
    assert count("n.at < datetime()") == 2


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"where": "n.contry = 'DE'"}, "Did you mean 'country'"),
        ({"edgeWhere": "e.country = 'DE'"}, "Nodes have it: use where"),
        ({"where": "m.country = 'DE'"}, "column 1"),
        ({"edgeWhere": "e.w >"}, "Expected an expression"),
        ({"maxDegree": {"Devise": 3}}, "Did you mean 'Device'"),
    ],
)
def test_a_faulty_filter_is_refused(config, cause):
    with pytest.raises(Refusal, match=cause):
        clusters(ring(), **config)
