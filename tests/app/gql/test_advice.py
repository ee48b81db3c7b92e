"""What a Neo4j user types by habit, and is refused, gets a message that names the cause."""

import pytest

from densigraph.app.expressions.errors import QueryError


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("RETURN datetime('2026-12-01T10:00:00[Europe/Berlin]')", "zone's name"),
        (
            "UNWIND ['2026-12-01', '2026-12-01T10:00[Europe/Berlin]'] AS t RETURN datetime(t)",
            "zone's name",
        ),
        ("RETURN datetime({year: 2026, timezone: 'Europe/Berlin'})", "A time zone is not"),
        ("MATCH (n:device) WHERE n.name = 1 RETURN n", "all labels, and 'name' is a string"),
        ("UNWIND [1, 2] AS k MERGE (:device {name: k})", "all labels, and 'name' is a string"),
        ("MERGE (:device {name: 1})", "all labels, and 'name' is a string"),
        ("MATCH (n {_id: 'b'}) UNWIND keys(n) AS k RETURN toString(n[k])", r"properties\(n\)"),
        ("MATCH (a) OPTIONAL CALL (a) { RETURN 1 AS x } RETURN x", "OPTIONAL CALL is not"),
        ("MATCH (a) (()-[t]->()-[u]->() WHERE t.km < u.km){1,2} (b) RETURN a", "several edges"),
        ("MATCH (a) SET a:$('Vip')", "A computed label"),
        ("MATCH (a) RETURN a.age IS :: FLOAT", "a value's type"),
        ("MATCH p = shortestPath((a)-[*2..]->(b)) RETURN p", r"ORDER BY length\(p\)"),
        ("CALL gds.wcc.stream('g')", "algo.NAME"),
        ("RETURN gds.util.asNode('a')", "_id: nodeId"),
        ("RETURN apoc.coll.toSet([1])", r"apoc\.\* is not supported"),
        ("RETURN time()", r"Use datetime\(\)"),
    ],
)
def test_a_refusal_names_its_cause(people, text, message):
    with pytest.raises(QueryError, match=message):
        people(text)


def test_a_zones_name_may_follow_its_offset(gql):
    assert gql("RETURN datetime('2026-12-01T10:00:00+01:00[Europe/Berlin]').hour") == [(9,)]
