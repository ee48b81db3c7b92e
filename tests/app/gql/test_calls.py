from dataclasses import replace

import pytest

from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.errors import Refusal

SMALL = "{minClusterSize: 2, minSamples: 1}"


@pytest.fixture
def during(monkeypatch):
    """Call a function whenever hdbscan computes."""
    hdbscan = PROCEDURES["hdbscan"]

    def register(function):
        def compute(config, call):
            function(call)
            return hdbscan.compute(config, call)

        monkeypatch.setitem(PROCEDURES, "hdbscan", replace(hdbscan, compute=compute))

    return register


def test_only_the_yielded_columns_are_computed(people, during):
    asked = []
    during(lambda call: asked.append(call.columns))
    people(f"CALL algo.hdbscan({SMALL}) YIELD glosh AS g WHERE g >= 0 RETURN count(*)")
    assert asked == [{"glosh"}]


def test_others_may_write_while_a_call_computes(people, during):
    during(lambda _: people("MATCH (n {_id: 'a'}) DETACH DELETE n"))
    text = f"""CALL algo.hdbscan({SMALL}) YIELD nodeId, cluster
               MATCH (n {{_id: nodeId}}) SET n.c = cluster RETURN nodeId"""
    assert people(text) == [("b",), ("7",), ("d",)]


def test_a_write_and_what_follows_it_are_one_transaction(people):
    write = f"CALL algo.hdbscan.write({SMALL}, {{db: {{property: 'c'}}}}) YIELD nodesWritten AS w"
    with pytest.raises(Refusal, match="Division by zero"):
        people(f"{write} RETURN w / 0")
    assert "c" not in people.snapshot.node_types
    assert people(f"{write} MATCH (n) RETURN w, count(n.c)") == [(4, 4)]


def test_the_order_of_a_call_survives_a_match(people):
    call = "CALL algo.dbscan({nodeProperty: 'age', eps: 1, minPts: 2, order: 'asc'}) YIELD nodeId"
    found = people(f"{call} MATCH (n WHERE n._id = nodeId) RETURN n._id")
    assert found == people(call) == [("b",), ("a",), ("7",)]


def test_show_algos_lists_the_registry(gql):
    assert [row["name"] for row in gql.rows("show algos")] == list(PROCEDURES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CALL hdbscan()", "algo.NAME"),
        ("CALL algo.hdbscn()", "Did you mean 'hdbscan'"),
        ("CALL algo.hdbscan.stat()", "Did you mean 'stats'"),
        ("CALL algo.hdbscan({minSample: 1})", "Did you mean 'minSamples'"),
        ("CALL algo.hdbscan() YIELD nodeid", "column 27: There is no column 'nodeid'"),
        ("CALL algo.hdbscan.stats() YIELD cluster", "no column 'cluster'"),
        ("CALL algo.hdbscan() YIELD nodeId AS a, cluster AS a", "yielded twice"),
        ("CALL algo.hdbscan({minSamples: n.k})", "no variable 'n'"),
        ("CALL algo.hdbscan(3)", "one or two maps"),
        ("CALL algo.hdbscan({limit: 1}, {limit: 2})", "Both maps"),
        ("CALL algo.hdbscan.write({})", "db"),
    ],
)
def test_refusals(people, text, message):
    with pytest.raises(Refusal) as refusal:
        people(text)
    assert message in str(refusal.value)


def test_a_later_call_sees_the_changes_and_the_variables_before_it(gql):
    text = """UNWIND [0, 1, 2, 10] AS x CREATE ({x: x}) WITH max(x) / 10.0 AS step
              UNWIND [step, 8 * step, step] AS eps
              CALL algo.dbscan.stats({nodeProperty: ['x'], eps: eps, minPts: 2}) YIELD noiseCount
              RETURN eps, noiseCount"""
    assert gql(text) == [(1, 1), (8, 0), (1, 1)]
    assert gql("MATCH (n:nope) CALL algo.dbscan({eps: n.x}) YIELD cluster RETURN cluster") == []


def test_models_are_made_listed_and_dropped(people):
    people(f"CALL algo.hdbscan.write({SMALL}, {{model: 'rings', db: {{property: 'c'}}}})")
    [model] = people.rows("SHOW MODELS")
    assert (model["name"], model["procedure"], model["fitCount"]) == ("rings", "hdbscan", 1)
    assert None not in model.values()
    assert people("DROP MODEL rings") == [("rings", True)]
    assert people("DROP MODEL IF EXISTS rings") == [("rings", False)]
    assert people("SHOW MODELS") == []


def test_edges_in_a_config_are_their_flat_rows(gql):
    gql("""UNWIND ['p', 'q'] AS device CREATE (d:device {_id: device})
           FOREACH (i IN range(1, 4) | CREATE (:user {_id: device + i})-[:uses]->(d))""")
    gql("""CALL algo.dbscan.write({via: 'device', eps: 2, minPts: 3},
                                  {model: 'rings', db: {property: 'ring'}})""")
    gql("MATCH (d {_id: 'q'}) CREATE (:user {_id: 'new'})-[:uses {at: datetime()}]->(d)")
    [(ring,)] = gql("MATCH (n {_id: 'q1'}) RETURN n.ring")
    assert ring >= 0
    text = """MATCH ({_id: 'new'})-[e]->() WITH collect(e) AS edges
              CALL algo.predict({model: 'rings', edges: edges}) YIELD nodeId, cluster
              RETURN nodeId, cluster"""
    assert gql(text) == [("new", ring)]
