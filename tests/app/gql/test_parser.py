import pytest

from densigraph.app.expressions.errors import QueryError
from densigraph.app.expressions.parser import parse
from densigraph.app.expressions.tokens import split_script


def refusal_of(text):
    with pytest.raises(QueryError) as refusal:
        parse(text)
    return str(refusal.value.located(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MATCH (n)\n  RETRUN n", "line 2, column 3: Expected a clause such as MATCH or RETURN, "),
        ("RETURN 1 +\n", "line 1, column 11: Expected an expression, but found the end."),
        ("RETURN [1 2]", "column 11: Expected an operator, ',' or ']', but found '2'."),
        ("RETURN 1 AS", "Expected a name or a string, but found the end."),
        ("RETURNx", "found 'RETURNx'"),
        ("RETURN 12ab", "found '12ab'"),
        ("RETURN 'a", "column 8: This ' is never closed."),
        ("RETURN 'C:\\data'", "column 11: \\d is not an escape"),
        ("RETURN '\\ud800'", "surrogate"),
        ("RETURN {a: 1, a: 2}", "'a' twice"),
        ("RETURN 1; RETURN 2", "one statement at a time"),
    ],
)
def test_syntax_errors(text, message):
    assert message in refusal_of(text)


@pytest.mark.parametrize(
    ("text", "feature"),
    [
        ("LOAD CSV WITH HEADERS FROM 'a.csv' AS row RETURN row", "LOAD CSV"),
        ("CREATE VECTOR INDEX near FOR (n:user) ON (n.at)", "This statement about indexes"),
        ("CREATE CONSTRAINT FOR (n:user) REQUIRE n.k IS UNIQUE", "A constraint"),
        ("MATCH (n) CALL (n) { DELETE n } IN TRANSACTIONS", "IN TRANSACTIONS"),
        ("RETURN 1 EXCEPT RETURN 2", "EXCEPT"),
        ("EXPLAIN MATCH (n) RETURN n", "EXPLAIN"),
        ("START TRANSACTION", "START"),
        ("USE g MATCH (n) RETURN n", "USE"),
        ("MATCH (a)~[e]~(b) RETURN e", "An undirected edge"),
        ("MATCH ((a)->(b)){1,3} RETURN a", "between two nodes"),
        ("MATCH SHORTEST 3 (a)->+(b) RETURN a", "SHORTEST with a number above 1"),
        ("SHOW USERS", "This SHOW"),
    ],
)
def test_what_is_not_supported_is_named(text, feature):
    assert f"{feature} is not supported" in refusal_of(text)


@pytest.mark.parametrize(
    "text",
    [
        "RETURN " + "(" * 100_000,
        "RETURN " + "[" * 5000 + "]" * 5000,
        "RETURN " + "NOT " * 5000 + "true",
        "RETURN 1" + " + 1" * 5000,
        "RETURN " + "CASE " * 30 + "x" + " WHEN 1 THEN 1 WHEN 2 THEN 2 END" * 30,
        "MATCH (n) " * 101 + "RETURN 1",
        "RETURN " + " " * 10_000_000,
    ],
    ids=range(7),
)
def test_limits(text):
    message = refusal_of(text)
    assert any(word in message for word in ("deep", "terms", "clauses", "long"))


def test_a_script_splits_only_at_real_semicolons():
    script = "// a;\nRETURN ';' /* ; */ ;; RETURN `;`;\n-- ;\nRETURN 'open;"
    spans, rest = split_script(script)
    assert [script[start:end] for start, end in spans] == ["RETURN ';' /* ; */ ", "RETURN `;`"]
    assert script[rest:] == "RETURN 'open;"
    assert split_script("RETURN 1; // done") == ([(0, 8)], None)
