from datetime import UTC, datetime, timedelta

import pytest

from densigraph.app.expressions.errors import QueryError

VALUES = {
    "2 ^ 3 ^ 2": 64.0,
    "1 < 2 < 2": False,
    "5--3": 8,
    "5 -- 3": 5,
    "power(-8, 0.5)": None,
    "sign(-2.5) + sign(3)": 0.0,
    "log(2, 8) + cos(pi()) + degrees(atan2(1, 1))": 47.0,
    "'a' + 1 + 2.5": "a12.5",
    "toLower('ÀB') + toUpper('é')": "àbÉ",
    "[toInteger('7.9'), toInteger('x'), toInteger(true), toInteger(-2.7)]": [7, None, 1, -2],
    "[toFloat('1e2'), toFloat('x'), toFloat(2)]": [100.0, None, 2.0],
    "toString(1.0) + toString(true) + toString(date('2031-05-17'))": "1.0true2031-05-17",
    "split('a,b,,c', ',')": ["a", "b", "", "c"],
    "[substring('héllo', 1, 3), substring('hello', 3), substring('a', 9)]": ["éll", "lo", ""],
    "replace('a.b.c', '.', '--')": "a--b--c",
    "['abc' =~ 'b', 'abc' =~ '(?i)A.*', null =~ 'a']": [False, True, None],
    "reverse('ab') + reverse(['c', 'd'])[0]": "bad",
    "[range(1, 3), range(5, 1, -2), range(1, 0)]": [[1, 2, 3], [5, 3, 1], []],
    "[range(0, 4)[1..3], range(0, 4)[-2..], range(0, 4)[..1], [1][3..2]]": [
        [1, 2],
        [3, 4],
        [0],
        [],
    ],
    "[head([1, 2]), last([1, 2]), head([]), size(tail([1, 2]))]": [1, 2, None, 1],
    "[1] + 2 + [3]": [1, 2, 3],
    "[1] + null": None,
    "[null, null, null]": [None] * 3,
    "[{a: null}, null, {a: null}]": [{"a": None}, None, {"a": None}],
    "[x IN range(1, 6) WHERE x % 2 = 0 | x * x]": [4, 16, 36],
    "[x IN [1, 2] | [y IN [10, 20] | x + y]]": [[11, 21], [12, 22]],
    "[x IN [0, 2] WHERE x <> 0 | 4 / x]": [2],
    "[1 IN [1]]": [True],
    "[x IN null | x]": None,
    "[any(x IN [1, null] WHERE x = 1), any(x IN [2, null] WHERE x = 1)]": [True, None],
    "[all(x IN [] WHERE x), all(x IN [2, null] WHERE x = 1)]": [True, False],
    "[none(x IN [2] WHERE x = 1), single(x IN [1, 1] WHERE x = 1)]": [True, False],
    "reduce(sum = 0, x IN [1, 2.5] | sum + x)": 3.5,
    "[[1, 2] = [1, 2], [1] < [1, 0], {a: 1} = {a: 1.0}, [2] IN [[1], [2]]]": [True] * 4,
    "[{a: 1}, {b: 'x'}]": [{"a": 1, "b": None}, {"a": None, "b": "x"}],
    "keys({a: 1, b: 'x'})": ["a", "b"],
    "{a: 1}['a'] + {b: 2}['' + 'b']": 3,
    "nullIf(1, 1)": None,
    "coalesce(1, 1 / 0)": 1,
    "date('2031-01-31') + duration('P1M')": "2031-02-28",
    "date('2031-03-01') - date('2031-02-01')": "P28D",
    "toString(datetime('2031-01-01T00:30+02:00') - duration({hours: 1.5}))": (
        "2030-12-31T21:00:00.000000Z"
    ),
    "datetime({year: 2031, month: 5, day: 17, hour: 9}) = '2031-05-17 09:00'": True,
    "datetime({epochMillis: 1500}).epochSeconds": 1,
    "[t IN [datetime('2031-05-18T09:30:07')] | [t.year, t.dayOfWeek, t.week, t.minute]][0]": [
        *(2031, 7, 20, 30)
    ],
    "date.truncate('month', datetime('2031-05-17T09:30'))": "2031-05-01",
    "[duration('P1Y2M3W4DT5H6M7.5S'), duration('-PT90M'), duration('P0D'), duration('PT10S')]": [
        *("P1Y2M25DT5H6M7.5S", "PT-1H-30M", "PT0S", "PT10S")
    ],
    "duration('P1D') * 1.5 + duration('PT1H') / 2": "P1DT12H30M",
    "duration('PT25H') > duration('P1D')": True,
    "duration.between(date('2031-01-15'), date('2032-03-20'))": "P1Y2M5D",
    "duration.inDays(date('2031-01-15'), date('2032-01-15')).days": 365,
    "duration.inSeconds(date('2031-01-01'), date('2031-01-03')).minutes": 2880,
    "datetime() = datetime() AND date() <= datetime()": True,
}


@pytest.mark.parametrize("clause", ["RETURN {}", "UNWIND [1, 2] AS row RETURN {}"])
def test_values(gql, clause):
    found = {text: gql(clause.format(text))[-1][0] for text in VALUES}
    assert {text: repr(value) for text, value in found.items()} == {
        text: repr(value) for text, value in VALUES.items()
    }


def test_statistics(gql):
    calls = """stDev(x), stDevP(x), percentileCont(x, 0.5), percentileDisc(x, $share),
               sum(duration({days: x})), avg(duration({days: x}))"""
    [row] = gql(f"UNWIND [1, 2, null, 4, 9] AS x RETURN {calls}", share=0.5)
    assert row == (pytest.approx((38 / 3) ** 0.5), pytest.approx(9.5**0.5), 3, 2, "P16D", "P4D")


def test_what_elements_hold(people):
    columns = "keys(n), properties(n), n {.name, .nope, older: n.age + 1}, n {.*}.score"
    assert people(f"MATCH (n:admin) RETURN {columns}") == [
        (
            ["age", "name", "score"],
            {"age": 20, "name": "bo", "score": 0.5},
            {"name": "bo", "nope": None, "older": 21},
            0.5,
        )
    ]
    ends = "MATCH ()-[e:uses]->() RETURN startNode(e).name, labels(endNode(e)), keys(e)"
    assert people(ends) == [("Ann", ["device"], [])]
    [(path,)] = people("MATCH p = (:admin)-[:knows]->() RETURN p")
    assert [node["_id"] for node in path["nodes"]] == ["b", "7"]
    assert path["edges"] == [{"_from": "b", "_to": "7", "_label": "knows", "km": 2}]


def test_a_datetime_parameter_is_a_datetime(gql):
    now = datetime.now(UTC)
    tagged = [{"$timestamp": (now - timedelta(days=days)).isoformat()} for days in (1, 40)]
    gql("CREATE ({at: $at})", at=tagged[0])
    gql("UNWIND $rows AS row CREATE (n) SET n += row", rows=[{"at": None}, {"at": tagged[1]}])
    gql("CREATE (n) SET n = $row", row={"at": tagged[1], "all": tagged})
    assert gql.snapshot.describe()["nodeProperties"] == {
        "at": "timestamp",
        "all": "list<timestamp>",
    }
    recent = "MATCH (n) WHERE n.at > {} RETURN count(*)".format
    assert gql(recent("datetime() - duration('P30D')")) == [(1,)]
    assert gql(recent("$since"), since=tagged[1]) == [(1,)]
    assert gql(recent("$since"), since=tagged[1]["$timestamp"]) == [(1,)]
    assert gql(recent("$given.since"), given={"since": tagged[1]}) == [(1,)]


@pytest.mark.parametrize("function", ["left", "right", "substring"])
def test_a_negative_length_is_refused(gql, function):
    with pytest.raises(QueryError, match="negative"):
        gql(f"RETURN {function}('abc', -1)")
