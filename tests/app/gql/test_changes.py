import pytest

from densigraph.app.schema.errors import Refusal
from densigraph.app.service.task import Task
from densigraph.graph_store.errors import InvalidData


def counts(rows):
    return {name: number for name, number in rows[0].items() if number}


def test_insert_links_new_nodes_with_and_without_ids(gql):
    done = gql.rows("INSERT (a:A:B {_id: 7})-[:r]->(b {x: 1})<-[{w: 2}]-({x: 2.5}), (b)->(a)")
    assert counts(done) == {"nodesCreated": 3, "edgesCreated": 3}
    assert gql.snapshot.node("7") == {"_id": "7", "_labels": ["A", "B"]}
    assert gql("MATCH (a)-[e]->(b) RETURN a.x, e._label, e.w, b.x") == [
        (None, "r", None, 1.0),
        (1.0, None, None, None),
        (2.5, None, 2, 1.0),
    ]


def test_insert_runs_once_for_each_row(people):
    rows = people(
        """MATCH (u:user), (d:device)
        INSERT (u)-[e:has {km: u.age}]->(c:card {_id: 'c' || u._id, n: u.age + 1})<-[:read]-(d),
               (c)-[:from]->(:bank {n: 0})
        RETURN c._id, c.n, e.km"""
    )
    assert rows == [("ca", 31, 30), ("cb", 21, 20), ("c7", 31, 30)]
    linked = "MATCH (u)-[:has]->(c)<-[:read]-(d), (c)->(b:bank) RETURN u._id, c._id, d._id, b.n"
    assert people(linked) == [("a", "ca", "d", 0), ("b", "cb", "d", 0), ("7", "c7", "d", 0)]
    assert counts(people.rows("MATCH (n:nope) INSERT (n)-[{a: n.age}]->({_id: n.no})")) == {}


def test_each_clause_sees_the_one_before(gql):
    text = """INSERT (a {x: 1}) INSERT (a)-[e:r]->(b {x: a.x + 1}) SET e.w = b.x * 10
              MATCH (c WHERE c.x > 1) SET c:big RETURN e.w, labels(b)"""
    assert gql(text) == [(20, ["big"])]


def test_set_and_remove(people):
    people("MATCH (a {_id: 'a'}), (b:admin) SET a.age = b.age, b.age = a.age, a += $p", p={"k": 1})
    people("MATCH (n:admin) SET n = {age: n.age}, n:x&admin REMOVE n:user")
    people("MATCH (n {_id: 'a'}) REMOVE n.tags, n.born, n.nope SET n.name = null")
    assert people.snapshot.node("a") == {"_id": "a", "_labels": ["user"], "age": 20, "k": 1}
    assert people.snapshot.node("b") == {"_id": "b", "_labels": ["admin", "x"], "age": 30}


def test_the_last_row_to_set_an_element_wins(people):
    done = people.rows("MATCH (a {_id: 'a'})->(b) SET a.last = b._id, a:seen")
    assert counts(done) == {"propertiesSet": 1, "labelsChanged": 1}
    assert people.snapshot.node("a")["last"] == "d"


def test_delete(people):
    assert counts(people.rows("MATCH (n {_id: '7'})-[e]-() DELETE n, e")) == {
        "nodesDeleted": 1,
        "edgesDeleted": 1,
    }
    assert people("MATCH (n:device)-() DETACH DELETE n RETURN n._id, count(*)") == [("d", 2)]
    assert people("MATCH (a)-(b) RETURN a._id, b._id") == [("a", "b"), ("b", "a")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("INSERT ({_id: 'new'}), ({_id: 'b'})", "column 24: There is already a node with _id 'b'"),
        ("INSERT ({_id: 'x'}), ({_id: 'x'})", "column 22: There is already a node with _id 'x'"),
        ("MATCH (n) INSERT ({_id: 'x'})", "already a node"),
        ("MATCH (n) INSERT ({_id: n.name})", "An _id is"),
        ("INSERT ({_id: 1.5})", "An _id is"),
        ("INSERT (a), (a {x: 1})", "a is already defined"),
        ("INSERT ()-[e]->(e)", "e is already defined"),
        ("INSERT ()-[:r]-()", "needs a direction"),
        ("INSERT (:a|b)", "Labels are given"),
        ("INSERT ({x: {y: 1}})", "nested"),
        ("INSERT ({_id: 'new'}) INSERT ({age: 'old'})", "age"),
        ("MATCH (n) SET n.k = 1 RETURN 1 / n.zero", "Division by zero"),
        ("MATCH (n) SET n.k = n", "this is a node"),
        ("MATCH (n) SET n._id = 'x'", "_id cannot"),
        ("MATCH ()-[e]->() SET e:x", "keeps its label"),
        ("MATCH (n:admin) SET n.k = 1 DELETE n", "Node 'b' has edges"),
        ("MATCH (n) DETACH DELETE n MATCH (m) SET m.k = 1", "cannot follow DELETE"),
    ],
)
def test_a_statement_that_fails_changes_nothing(people, text, message):
    before = people.snapshot
    with pytest.raises((Refusal, InvalidData)) as refusal:
        people(text)
    assert message in str(refusal.value)
    assert people.snapshot is before


@pytest.mark.parametrize(
    "text",
    [
        "INSERT ()",
        "MATCH (n) DETACH DELETE n",
        "CALL algo.hdbscan.write({}, {db: {property: 'c'}})",
    ],
)
def test_a_read_only_task_may_not_write(people, text):
    assert people.rows("MATCH (n) RETURN count(*) AS n", Task("query", read_only=True)) == [
        {"n": 4}
    ]
    with pytest.raises(Refusal, match="read-only"):
        people.rows(text, Task("query", read_only=True))
