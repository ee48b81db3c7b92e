import itertools
import random

import pyarrow as pa
import pytest

from densigraph.app.expressions.errors import QueryError

VALUES = {
    "7 / 2": 3,
    "-7 / 2": -3,
    "7 / 2.0": 3.5,
    "-7 % 2": -1,
    "1 - -1": 2,
    "2 + 3 * 4": 14,
    "2147483647 + 1": 2147483648,
    "-9223372036854775808": -(2**63),
    "0.1 + 0.2": 0.1 + 0.2,
    "1 = 1.0": True,
    "1<-1": False,
    "null = null": None,
    "null + 1": None,
    "NOT null": None,
    "null OR true": True,
    "true XOR true": False,
    "NOT 1 = 2 AND 2 != 3": True,
    "1 IN [1, null]": True,
    "2 IN [1, null]": None,
    "2 NOT IN [1, 1 + 2]": True,
    "2 IN [1, 1 + null]": None,
    "2 IN [1 + 1, null]": True,
    "null IN [1, 1 + null]": None,
    "null IN []": False,
    "1 IN null": None,
    "1 IN [1.0]": True,
    "[1, 2.5]": [1.0, 2.5],
    "[10, 20][0]": 10,
    "[10, 20][-1]": 20,
    "[10, 20][2]": None,
    "[1] || [2.5]": [1.0, 2.5],
    "size([]) + size('héé')": 3,
    "{a: 1, A: 1 + 1, `b c`: ['x']}": {"a": 1, "A": 2, "b c": ["x"]},
    "{a: 1, A: 1 + 1}.A": 2,
    "[{a: 1}, {a: null}]": [{"a": 1}, {"a": None}],
    "'it''s' || \"\\t\\u00e9\\ud83d\\ude00\"": "it's\té😀",
    "'--' + '/* x */'": "--/* x */",
    "'100%' STARTS WITH '1_'": False,
    "upper(left('abc', 2))": "AB",
    "CAST('7' AS INTEGER)": 7,
    "CAST('2.7' AS INT)": 2,
    "CAST(-2.7 AS INTEGER)": -2,
    "CAST(7 AS STRING)": "7",
    "CAST(null AS FLOAT)": None,
    "round(2.5) + round(1.234, 1)": 4.2,
    "coalesce(null, 2, 3.5)": 2.0,
    "CASE 2 WHEN 1 THEN 'a' WHEN 2 THEN 'b' END": "b",
    "CASE WHEN false THEN 1 / 0 ELSE 1 END": 1,
    "datetime('2031-01-01T02:00+02:00') = datetime('2031-01' || '-01')": True,
}


def test_values_and_their_types(gql):
    found = {text: gql(f"RETURN {text}")[0][0] for text in VALUES}
    assert {text: repr(value) for text, value in found.items()} == {
        text: repr(value) for text, value in VALUES.items()
    }


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("MATCH (n) RETURN n._id", [("a",), ("b",), ("7",), ("d",)]),
        ("match (n:admin|device) return n._id // why", [("b",), ("d",)]),
        ("MATCH (n:user&!admin) RETURN n._id SKIP 1 LIMIT 5;", [("7",)]),
        ("MATCH (n) WHERE n:admin OR n IS NOT LABELED user RETURN id(n)", [("b",), ("d",)]),
        ("MATCH (n {age: 30}) RETURN n.name", [("Ann",), (None,)]),
        ("MATCH (n {nope: 1}) RETURN n", []),
        ("MATCH (n:nope) RETURN count(*), sum(n.age), collect(n.age)", [(0, 0, [])]),
        ("MATCH (n) RETURN max(n.nope), avg(n.nope), collect(n.nope)", [(None, None, [])]),
        ("MATCH (n) WHERE n.age <> 30 RETURN n._id", [("b",)]),
        ("MATCH (n) WHERE 'x' IN n.tags RETURN n._id", [("a",)]),
        ("MATCH (n) WHERE n.zero <> 0 AND 1 / n.zero > 0 RETURN n._id", []),
        ("MATCH (n) WHERE n.born < datetime('2002-01-01') RETURN n._id", [("a",)]),
        ("MATCH (a)-[e:knows]->(b) RETURN a._id, e.km, b._id", [("a", 1, "b"), ("b", 2, "7")]),
        ("MATCH ({_id: 'b'})<-(x) RETURN x._id", [("a",)]),
        ("MATCH ({_id: 'd'})-[e]-(x) RETURN type(e), x._id", [("uses", "a"), ("pings", "d")]),
        ("MATCH (a)->(a) RETURN a._id", [("d",)]),
        ("MATCH (a {_id: 'a'})-()-(c) RETURN c._id", [("7",), ("d",)]),
        ("MATCH ()-[e:uses]->() MATCH (a)<-[e]-() RETURN a._id", [("d",)]),
        ("MATCH (a WHERE a.age < b.age), (b) FILTER b.name IS NULL RETURN a._id", [("b",)]),
        ("MATCH (n) RETURN n.age, count(*)", [(20, 1), (30, 2), (None, 1)]),
        ("MATCH (n) RETURN DISTINCT n.age ORDER BY n.age DESC", [(30,), (20,), (None,)]),
        ("MATCH (n) RETURN n._id ORDER BY n.age DESC NULLS FIRST LIMIT 2", [("d",), ("a",)]),
        ("MATCH (n) RETURN n.age AS n ORDER BY n LIMIT 1", [(20,)]),
        ("MATCH (n:user) RETURN n.age / 10 AS d, count(*) * 2 GROUP BY d", [(2, 2), (3, 4)]),
        ("MATCH (n:user) RETURN n.age, n.age + count(*)", [(20, 21), (30, 32)]),
        ("MATCH (n) RETURN DISTINCT count(*) GROUP BY n.age", [(1,), (2,)]),
        ("MATCH (n) RETURN n.age, min(n._id) ORDER BY count(*) DESC LIMIT 1", [(30, "7")]),
        ("MATCH (n)->() RETURN n.name, count(*) GROUP BY n LIMIT 1", [("Ann", 2)]),
        ("MATCH (n) RETURN collect(n.age), collect(DISTINCT n.age)", [([30, 20, 30], [20, 30])]),
        ("MATCH (n) RETURN count(DISTINCT n.age), sum(DISTINCT n.age)", [(2, 50)]),
        ("MATCH (n:admin) RETURN collect({i: n._id, I: n.age})", [([{"i": "b", "I": 20}],)]),
        ("MATCH (order:admin) RETURN order.limit AS desc ORDER BY desc DESC", [(None,)]),
    ],
)
def test_queries(people, text, rows):
    assert people(text) == rows


def test_columns_are_named_as_written_and_elements_come_whole(people):
    [row] = people.rows('MATCH (n)-[e:uses]->() RETURN e, (n.age+1) *2, collect(n) AS `a"ll`')
    assert list(row) == ["e", "(n.age+1) *2", 'a"ll']
    assert row["e"] == {"_from": "a", "_to": "d", "_label": "uses", "km": None}
    assert [(node["_id"], node["tags"]) for node in row['a"ll']] == [("a", ["x", "y"])]


def test_names_and_values_never_become_sql(gql):
    names = ["Size", "size", 'a"b', "a.b", "c0", "x'; DROP TABLE t0; --", "$p0", "Xánthi"]
    text = "'); SELECT * FROM read_csv('x'); --\\\0"
    gql("INSERT ($all)", all={name: f"{text}{name}" for name in names})
    for name in names:
        query = f"MATCH (t0 {{`{name}`: $v}}) RETURN t0.`{name}` AS `{name}`"
        assert gql.rows(query, v=text + name) == [{name: text + name}]


def test_parameters(people):
    query = "MATCH (n $like) WHERE n._id IN $ids RETURN n._id, $like.age LIMIT $most"
    ids = [str(number) for number in range(20_000)]
    assert people(query, like={"age": 30}, ids=ids, most=9) == [("7", 30)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("RETURN '7' = 7", "column 8: Cannot compare a string with an integer"),
        ("MATCH (n WHERE n._id = 7) RETURN n", "Cannot compare a string with an integer"),
        ("RETURN 7 IN ['7']", "Cannot compare"),
        ("RETURN true = 1", "Cannot compare a boolean"),
        ("RETURN [1.5, true]", "mixes a boolean with a float"),
        ("RETURN '1' * 1", "does not apply to a string and an integer"),
        ("MATCH (n) RETURN sum(n.name)", "Here it has a string"),
        ("MATCH (n) WHERE n.age RETURN n", "true or false, but this is an integer"),
        ("RETURN 9223372036854775807 + 1", "overflowed"),
        ("RETURN 9223372036854775808", "64 bits"),
        ("RETURN 1e999", "64 bits"),
        ("MATCH (n) RETURN sum(9223372036854775807)", "out of range"),
        ("MATCH (n) RETURN 1.0 / n.zero", "Division by zero"),
        ("RETURN sqrt(-1)", "no square root"),
        ("RETURN CAST('x' AS INTEGER)", "not a value of the type"),
        ("RETURN datetime('soon' || '!')", "not a time"),
        ("RETURN {a: datetime('infinity' || '')}", "not a time"),
        ("RETURN datetime('2031-05-17 09:30:00 ' || 'PM')", "not a time"),
        ("UNWIND ['2031-05-17', '2031-13-01'] AS t RETURN datetime(t)", "not a time"),
        ("RETURN datetime('9999-01-01') + duration('P2Y')", "outside the years"),
        ("RETURN duration('30 days')", "not a duration"),
        ("RETURN power(0, -1)", "Division by zero"),
        ("RETURN 'a' =~ '('", "cannot be computed"),
        ("MATCH (n) WHERE (n)-->(m) RETURN n", "no variable 'm'"),
        ("MATCH (n) WITH n.age RETURN 1", "needs a name"),
        ("MATCH (n) WITH n.age AS age RETURN n", "no variable 'n'"),
        ("RETURN 1 AS a UNION RETURN 2 AS b", "same columns"),
        ("MATCH (n) CALL { MATCH (n) RETURN count(*) AS c } RETURN c", "Write CALL (n)"),
        ("MATCH (node) RETURN Node", "no variable 'Node'. Did you mean 'node'"),
        ("RETURN $x", "no parameter 'x'"),
        ("RETURN read_csv('x')", "no function 'read_csv'"),
        ("MATCH (n) WHERE count(*) > 1 RETURN n", "only in RETURN"),
        ("MATCH (n) RETURN n.name, count(*) GROUP BY n.age", "column 18: This may differ"),
        ("MATCH (n) RETURN DISTINCT n.age ORDER BY n.name", "This may differ"),
        ("MATCH (n) RETURN n.age, n.age", "Two columns"),
        ("MATCH (n)-[n]->() RETURN n", "n is a node, not an edge"),
        ("MATCH (n) RETURN n.age ORDER BY 1", "not a position"),
        ("INSERT (:``)", "Expected"),
        ("MATCH (n)", "End it with RETURN"),
        ("RETURN 1 LIMIT -1", "whole number"),
        ("RETURN 1 LIMIT 1.5", "whole number"),
    ],
)
def test_refusals(people, text, message):
    with pytest.raises(QueryError) as refusal:
        people(text)
    assert message in str(refusal.value)


@pytest.mark.parametrize("seed", range(4))
def test_paths_are_those_that_brute_force_finds(gql, seed):
    rng = random.Random(seed)
    edges = [(rng.randrange(5), rng.randrange(5)) for _ in range(9)]
    links = [f"(n{one})-[{{k: {k}}}]->(n{other})" for k, (one, other) in enumerate(edges)]
    gql("INSERT " + ", ".join([*(f"(n{i} {{_id: {i}, i: {i}}})" for i in range(5)), *links]))
    forwards = {(one, k, other) for k, (one, other) in enumerate(edges)}
    backwards = {step[::-1] for step in forwards}
    steps = {"-[%s]->": forwards, "<-[%s]-": backwards, "-[%s]-": forwards | backwards}
    for first, second in itertools.product(steps, repeat=2):
        rest = f"{first % 'e'}(b){second % 'f'}(c) RETURN a.i, e.k, b.i, f.k, c.i"
        found = gql(f"MATCH (a){rest}")
        assert gql(f"MATCH (a {{_id: '1'}}){rest}") == [row for row in found if row[0] == 1]
        pairs = itertools.product(steps[first], steps[second])
        assert sorted(found) == sorted(
            (*one, *other[1:]) for one, other in pairs if one[2] == other[0] and one[1] != other[1]
        )


def test_nan_is_no_value(gql):
    with gql.engine.store.write(gql.name) as transaction:
        transaction.add_nodes(pa.table({"_id": list("abc"), "x": [1.0, float("nan"), 9.0]}))
    assert gql("MATCH (n) WHERE n.x > 5 RETURN n._id") == [("c",)]
    assert gql("MATCH (n) WHERE n.x IS NULL RETURN n._id") == [("b",)]
    assert gql("MATCH (n) RETURN count(n.x), avg(n.x), max(n.x)") == [(2, 5, 9)]


def test_a_number_in_a_pattern_is_an_id_as_it_is_in_an_insert(people):
    assert people("MATCH (n {_id: $id}) RETURN n._id", id=7) == [("7",)]


def test_a_truth_test_is_never_null(people):
    tests = "(n.age > 25) IS TRUE, (n.age > 25) IS FALSE, (n.age > 25) IS NOT TRUE"
    assert people(f"MATCH (n) RETURN {tests} SKIP 1") == [
        (False, True, True),
        (True, False, False),
        (False, False, True),
    ]


def test_what_a_call_yields_is_sorted_and_cut(people):
    call = "CALL algo.dbscan({eps: 1}) YIELD nodeId AS id"
    assert people(f"{call} ORDER BY id DESC SKIP 1 LIMIT 2") == [("b",), ("a",)]
    assert people(f"{call} WHERE id <> 'a' LIMIT 1") == [("b",)]
    with pytest.raises(QueryError, match=r"call algo\.evaluate\.stats"):
        people("CALL algo.evaluate() YIELD silhouette")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("MATCH (n) WITH n.age AS age, count(*) AS c WHERE c > 1 RETURN age", [(30,)]),
        ("MATCH (n) RETURN n.age AS age, count(*) AS c NEXT FILTER c > 1 RETURN age", [(30,)]),
        ("MATCH (n) RETURN n.age GROUP BY n.age HAVING count(*) > 1", [(30,)]),
        ("MATCH (n) WITH n.name AS name WHERE n.age < 25 RETURN name", [("bo",)]),
        ("MATCH (n) WITH n ORDER BY n.age LIMIT 2 WHERE n.age > 20 RETURN n._id", [("a",)]),
        ("MATCH (n) ORDER BY n._id SKIP 1 LIMIT 2 RETURN collect(n._id)", [(["a", "b"],)]),
        ("MATCH (n:admin) LET a = n.age, b = a + 1 WITH *, b * 2 AS c RETURN a, c", [(20, 42)]),
        (
            "MATCH (a:admin)--(b) RETURN a {.age, near: collect(b._id)}",
            [({"age": 20, "near": ["a", "7"]},)],
        ),
        (
            "MATCH (n:user) CALL (n) { MATCH (n)->(m) RETURN count(m) AS c } RETURN c",
            [(2,), (1,), (0,)],
        ),
        (
            "MATCH (n) CALL { WITH n MATCH (n)->(m) RETURN m ORDER BY m._id DESC LIMIT 1 } "
            "RETURN m._id",
            [("d",), ("7",), ("d",)],
        ),
        (
            "MATCH (n {age: 30}) CALL () { MATCH (n) RETURN max(n.age) AS most } RETURN most",
            [(30,), (30,)],
        ),
        ("CALL { RETURN 2 AS x UNION RETURN 1 AS x } RETURN collect(x)", [([1, 2],)]),
        (
            "MATCH (a) ((x)-[e]->(y:user) WHERE x.age > y.age)+ (b) RETURN a._id, b._id",
            [("a", "b")],
        ),
        ("MATCH (a) ((x)<-[:knows]-(y)){2} (b) RETURN a._id, b._id", [("7", "a")]),
        ("WITH [1, 2] AS all RETURN size(all), all[0]", [(2, 1)]),
        ("MATCH (n) FOR tag IN n.tags RETURN n._id, tag", [("a", "x"), ("a", "y")]),
        ("MATCH (n:user) WITH collect(n) AS all UNWIND all[1..] AS n RETURN n.age", [(20,), (30,)]),
        ("MATCH (n:user) WITH collect(n) AS ns MATCH (m) WHERE NOT m IN ns RETURN m._id", [("d",)]),
        ("RETURN 2 AS a UNION RETURN 1.5 AS a UNION RETURN 2 AS a", [(1.5,), (2,)]),
        ("RETURN 1 AS a, 2 AS b UNION ALL RETURN 3 AS b, 1 AS a", [(1, 2), (1, 3)]),
        ("OPTIONAL MATCH (n:nope) OPTIONAL MATCH (n)->(m) RETURN n, m.age, n:a", [(None,) * 3]),
        ("MATCH (n) RETURN n._id ORDER BY COUNT { (n)--() } LIMIT 1", [("7",)]),
        ("MATCH (m) WITH m AS n WHERE (n)-[:uses]->() RETURN size((n)-->())", [(2,)]),
        ("MATCH (n) WITH n, count(*) AS c WHERE NOT exists((n)-->()) RETURN n._id", [("7",)]),
        ("MATCH (a {_id: 'a'}), (b:device) RETURN length(shortestPath((a)-[*]-(b)))", [(1,)]),
        ("MATCH (n) RETURN [m IN collect(n) WHERE m:admin|device | m._id]", [(["b", "d"],)]),
        (
            "MATCH (n:admin) CALL db.relationshipTypes() YIELD relationshipType AS t RETURN max(t)",
            [("uses",)],
        ),
    ],
)
def test_chained_clauses(people, text, rows):
    assert people(text) == rows


@pytest.mark.parametrize(
    "link",
    [
        *("\n  --", " -- ", "--\n", "\n\n--\n\n", " // to\n --", " -- /* to */ ", " -- // to\n"),
        *("\n-->", "\n -- > ", "\n--{1,1}", "\n--+", "\n--* ", " -- the device\n -->"),
    ],
)
def test_two_dashes_between_nodes_are_an_edge(people, link):
    found = people(f"MATCH (a:user){link}(d:device)\nRETURN DISTINCT a._id")
    assert found == ([("7",), ("a",), ("b",)] if link.strip()[-1] in "+*" else [("a",)])


def test_two_dashes_elsewhere_open_a_comment(people):
    text = "-- (all)\nMATCH (n) -- not (m)\n--------\nRETURN count(*), -- (one)\n 1 --\n--two"
    assert people(text) == [(4, 1)]
    with pytest.raises(QueryError, match="Expected"):
        people("MATCH (a:user)\n--[:uses]->(d)\nDETACH DELETE a")


@pytest.mark.parametrize(
    "text",
    [
        "MATCH (a)-[:knows]->(b) FILTER 60 / coalesce(a.zero, a.age) > 2 RETURN a._id",
        "MATCH (a WHERE 60 / coalesce(a.zero, a.age) > 2)-[:knows]->() RETURN a._id",
        "MATCH (a), (b:admin) WHERE a = b AND 60 / coalesce(a.zero, a.age) > 2 RETURN a._id",
        "MATCH (b:admin), (a)->() WHERE 60 / coalesce(a.zero, a.age) = b.age - 17 RETURN a._id",
        "MATCH (a) WHERE power(a.age - 25, 0.5) IS NULL AND a:user RETURN a._id",
        "MATCH (a:user) WHERE a.name <> 'Ann' AND a.score < sqrt(25 - a.age) RETURN a._id",
    ],
)
def test_a_test_does_not_fail_on_rows_that_never_match(people, text):
    assert people(text) == [("b",)]


@pytest.mark.parametrize(
    "pattern",
    ["(n:user {_id: $id})", "(n:user) WHERE n._id = $id", "(n {_id: 'b'})", "(n:a {_id: $id})"],
)
@pytest.mark.parametrize("id", ["b", "7", "d", "nobody"])
def test_a_look_up_gives_what_a_plan_gives(people, pattern, id):
    people("MATCH (n) SET n.full = 1.5, n.text = n._id")
    for columns in ("n.full, n.text AS t, n._id", "n.full, n.score", "n.nope"):
        text = f"MATCH {pattern} RETURN {columns}"
        assert people.rows(text, id=id) == people.rows(f"{text} LIMIT 9", id=id)
