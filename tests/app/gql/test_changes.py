import random
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter

import pytest

from densigraph.app.gql.execution import execute
from densigraph.app.schema.errors import Refusal
from densigraph.app.service.task import Task
from densigraph.graph_store.errors import InvalidData, NotFound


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
        ("MATCH (n) REMOVE n._id", "_id cannot"),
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


def test_merge_makes_each_missing_key_once(people):
    text = """UNWIND $rows AS row
              MERGE (n:user {name: row.name}) ON CREATE SET n.seen = 1
              ON MATCH SET n.seen = coalesce(n.seen, 0) + 1
              MERGE (d:device {_id: row.device})
              MERGE (n)-[e:uses]->(d) ON CREATE SET e.new = true
              RETURN n.name, n.seen, d._id, e.new"""
    pairs = [("Cy", "d"), ("Ann", "d"), ("Cy", "e"), ("Cy", "d")]
    rows = [{"name": name, "device": device} for name, device in pairs]
    assert people(text, rows=rows) == [
        ("Cy", 3, "d", True),
        ("Ann", 1, "d", None),
        ("Cy", 3, "e", True),
        ("Cy", 3, "d", True),
    ]
    assert (people.snapshot.node_count, people.snapshot.edge_count) == (6, 6)
    people(text, rows=rows)
    assert (people.snapshot.node_count, people.snapshot.edge_count) == (6, 6)


def test_merge_of_a_whole_path_and_of_an_edge_either_way(people):
    either = "MATCH (a:user), (b:user) WHERE a <> b MERGE (a)-[:knows]-(b)"
    assert counts(people.rows(either)) == {"edgesCreated": 1}
    path = "UNWIND [1, 1, 2] AS k MERGE p = (:x {k: k})-[:r]->(:y) RETURN [n IN nodes(p) | n.k]"
    assert people(path) == people(path) == [([1, None],), ([1, None],), ([2, None],)]
    assert people("MATCH (n:y) RETURN count(*)") == [(2,)]


def test_merges_of_one_key_at_once_make_one_node(gql):
    text = "MERGE (n:counter {key: 'a'}) ON CREATE SET n.hits = 1 ON MATCH SET n.hits = n.hits + 1"
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(gql, [text] * 24))
    assert gql("MATCH (n) RETURN n.hits") == [(24,)]


UPDATES = {
    "a.t = coalesce(a.t, 0) + e.amt": lambda a, b, amt: (a + amt, None),
    "a.t = e.amt + a.t - 1, a.last = e.amt": lambda a, b, amt: (a + amt - 1, None),
    "a += {t: a.t * 2 - e.amt}": lambda a, b, amt: (2 * a - amt, None),
    "a.t = CASE WHEN e.amt > a.t THEN e.amt ELSE a.t END": lambda a, b, amt: (max(a, amt), None),
    "a.t = a.t - e.amt, b.t = b.t + e.amt": lambda a, b, amt: (a - amt, b + amt),
    "a.t = a.t - e.amt, b.t = b.t + a.t": lambda a, b, amt: (a - amt, b + a),
    "a.t = b.t, b.t = a.t": lambda a, b, amt: (b, a),
}


@pytest.mark.parametrize("assignments", UPDATES)
def test_no_update_is_lost(gql, assignments):
    rng = random.Random(assignments)
    edges = sorted(
        ([*rng.sample(range(5), 2), rng.randrange(20)] for _ in range(25)), key=itemgetter(0)
    )
    gql("UNWIND range(0, 4) AS k CREATE ({_id: k, t: k})")
    link = "MATCH (a {_id: row[0]}), (b {_id: row[1]}) CREATE (a)-[:r {amt: row[2]}]->(b)"
    gql(f"UNWIND $rows AS row {link}", rows=edges)
    gql(f"MATCH (a)-[e]->(b) SET {assignments}")
    totals = list(range(5))
    for a, b, amount in edges:
        totals[a], other = UPDATES[assignments](totals[a], totals[b], amount)
        totals[b] = totals[b] if other is None else other
    assert gql("MATCH (n) RETURN collect(n.t)") == [(totals,)]


def test_many_updates_of_one_node_are_summed_or_refused(gql):
    rows = "MERGE (n {_id: 1}) WITH n UNWIND range(1, 20000) AS k"
    assert gql(f"{rows} SET n.t = coalesce(n.t, 0) + k RETURN max(n.t)") == [(200_010_000,)]
    with pytest.raises(Refusal, match="Aggregate first"):
        gql(f"{rows} SET n.t = n.t % 7 + k")
    lists = "MATCH (n) UNWIND ['a', 'b'] AS x SET n.xs = coalesce(n.xs, []) + x RETURN max(n.xs)"
    assert gql(lists) == [(["a", "b"],)]


def test_a_key_that_a_row_lacks_leaves_the_property(people):
    rows = [{"_id": "a", "age": 31}, {"_id": "b", "name": "Bo"}, {"_id": "new", "age": 1}]
    people("UNWIND $rows AS row MERGE (n {_id: row._id}) SET n += row", rows=rows)
    assert people("MATCH (n WHERE n._id IN ['a', 'b', 'new']) RETURN n.name, n.age") == [
        ("Ann", 31),
        ("Bo", 20),
        (None, 1),
    ]
    people("MATCH (a {_id: 'a'}), (b:admin) SET a = b, b = a.nope")
    assert people.snapshot.node("b")["age"] == 20
    assert people("MATCH (a {_id: 'a'}) RETURN keys(a), a.age") == [(["age", "name", "score"], 20)]


def test_changes_pass_over_null_and_may_follow_a_delete(people):
    unmatched = "MATCH (n:user) OPTIONAL MATCH (n)-[e:uses]->(d) SET d.by = n._id, d:used"
    done = people.rows(f"{unmatched} DELETE e WITH n, d WHERE d IS NOT NULL CREATE (n)-[:had]->(d)")
    changed = ("edgesCreated", "propertiesSet", "labelsChanged", "edgesDeleted")
    assert counts(done) == dict.fromkeys(changed, 1)
    assert counts(people.rows("MATCH p = (:admin)-->() DETACH DELETE p"))["nodesDeleted"] == 2


def test_graphs_are_made_listed_and_dropped(gql):
    assert gql("CREATE GRAPH made") == [("made", True)]
    assert gql("CREATE DATABASE $name IF NOT EXISTS", name="made") == [("made", False)]
    assert ("made",) in gql("SHOW GRAPHS")
    with pytest.raises(Refusal, match="already a graph"):
        gql("CREATE GRAPH made")
    with pytest.raises(Refusal, match="read-only"):
        gql.rows("DROP GRAPH made", Task("query", read_only=True))
    assert gql("DROP GRAPH made") == [("made", True)]
    assert gql("DROP GRAPH IF EXISTS made") == [("made", False)]
    with pytest.raises(NotFound):
        gql("DROP GRAPH made")


CHANGES = [
    "SET n.age = n.age + 1",
    "SET n:seen REMOVE n.name",
    "CREATE (n)-[:r {k: 1}]->(:made)",
    "MERGE (:made {k: coalesce(n.age, 0)})",
    "MATCH (n)-[e]->() SET e = {k: 2}",
    "CALL algo.dbscan.write({eps: 1, db: {property: 'c'}}) YIELD nodesWritten",
]
FAILURES = [
    "RETURN 1 / (size(n._id) - 1)",
    "DETACH DELETE n RETURN sqrt(-1)",
    "CREATE ({_id: 'b'})",
    "SET n.age = 'old' CREATE ({age: 1})",
    "MERGE ({k: n.nope})",
    "DELETE n",
    "MATCH (m) RETURN range(0, 100000000)",
    "RETURN n",
    "",
]


def test_whatever_fails_after_whatever_changes_leaves_the_graph(people):
    """The last two fail only when the result cannot be sent."""
    rng, before = random.Random(0), people.snapshot
    content = before.nodes, before.edges

    def refuse(table):
        raise InvalidData("This cannot be written.")

    for _ in range(80):
        changes = " WITH DISTINCT n ".join(rng.sample(CHANGES, rng.randint(1, 3)))
        text = f"MATCH (n) {changes} WITH DISTINCT n {rng.choice(FAILURES)}"
        with pytest.raises((Refusal, InvalidData)) as refusal:
            execute(people.engine, people.name, text, {}, Task("query"), refuse)
        assert "Expected" not in str(refusal.value)
        assert people.snapshot is before, text
    people.engine.store.evict(2**40)
    assert (people.snapshot.nodes, people.snapshot.edges) == content
    assert people.engine.budget.reserved == 0


def test_nested_changes_leave_the_rows_as_they_are(people):
    each = "FOREACH (tag IN n.tags | MERGE (t:tag {name: tag}) CREATE (n)-[:has]->(t))"
    assert people(f"MATCH (n:user) {each} RETURN COUNT {{ (n)-[:has]->() }}") == [(2,), (0,), (0,)]
    text = "MATCH (n:user) CALL (n) { MATCH (n)-[:has]->(t) DETACH DELETE t } RETURN count(*)"
    assert people(text) == [(3,)]
    assert people("MATCH (t:tag) RETURN t") == []


def test_a_list_of_nulls_is_stored_whole(gql):
    assert gql("CREATE (n {xs: [null, null, null]}) RETURN n.xs") == [([None] * 3,)]
    assert gql("MATCH (n) RETURN n")[0][0]["xs"] == [None] * 3
    gql("CREATE ({xs: [1]}) CREATE ({xs: [null, null]})")
    gql.engine.store.evict(2**40)
    assert gql("MATCH (n) RETURN n.xs") == [([None] * 3,), ([1],), ([None] * 2,)]


def test_a_pattern_after_delete_is_refused_since_it_would_see_the_deleted(people):
    with pytest.raises(Refusal, match="A pattern cannot follow DELETE"):
        people("MATCH ()-[e:knows]->(n) DELETE e WITH n WHERE NOT (n)--() DELETE n")
    assert people.snapshot.edge_count == 4


@pytest.mark.parametrize(
    "text",
    [
        "CREATE INDEX by_age FOR (n:user) ON (n.age)",
        "create text index if not exists for (n:user) on (n.name)",
        "CREATE RANGE INDEX km IF NOT EXISTS FOR ()-[e:knows]-() ON (e.km, e.since);",
        "CREATE INDEX ON :user(age)",
    ],
)
def test_a_plain_index_is_accepted_as_needless(gql, text):
    assert gql(text) == [(False, "MATCH and MERGE need no index.")]
