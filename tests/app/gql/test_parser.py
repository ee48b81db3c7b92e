import pytest

from densigraph.app.gql.errors import QueryError
from densigraph.app.gql.parser import parse
from densigraph.app.gql.tokens import split_script


def refusal_of(text, **parameters):
    with pytest.raises(QueryError) as refusal:
        parse(text, parameters)
    return str(refusal.value.located(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MATCH (n)\n  RETRUN n", "line 2, column 3: Expected ',', '-', '<', DELETE, "),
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
        ("MATCH (a)-->(b)\nDETACH DELETE a", "two dashes open a comment"),
        ("MATCH (a)--(b)\nDETACH DELETE a", "two dashes open a comment"),
        ("MATCH (a) -- (b)\nDETACH DELETE a", "two dashes open a comment"),
    ],
)
def test_syntax_errors(text, message):
    assert message in refusal_of(text)


@pytest.mark.parametrize(
    ("text", "feature"),
    [
        ("OPTIONAL MATCH (n) RETURN n", "OPTIONAL"),
        ("MATCH (n) with n RETURN n", "WITH"),
        ("RETURN 1 UNION RETURN 2", "UNION"),
        ("CREATE GRAPH g", "CREATE"),
        ("LET x = 1 RETURN x", "LET"),
        ("MATCH ANY SHORTEST (a)->(b) RETURN a", "ANY"),
        ("MATCH p = (a)->(b) RETURN p", "A path variable"),
        ("MATCH (a)->{1,3}(b) RETURN b", "variable length"),
        ("MATCH (a)-[:r*1..3]-(b) RETURN b", "variable length"),
        ("MATCH (a) WHERE EXISTS { (a)->() } RETURN a", "A subquery"),
        ("MATCH (a) CALL algo.hdbscan() YIELD cluster", "not the first clause"),
        ("MATCH (n) ORDER BY n.age RETURN n", "ORDER BY"),
    ],
)
def test_what_is_outside_the_subset_is_named(text, feature):
    message = refusal_of(text)
    assert feature in message
    assert "outside the subset" in message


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
        "RETURN [" + "$big, " * 200 + "'']",
    ],
    ids=range(8),
)
def test_limits(text):
    message = refusal_of(text, big="x" * 1_000_000)
    assert any(word in message for word in ("deep", "terms", "clauses", "long", "bytes"))


def test_a_script_splits_only_at_real_semicolons():
    script = "// a;\nRETURN ';' /* ; */ ;; RETURN `;`;\n-- ;\nRETURN 'open;"
    spans, rest = split_script(script)
    assert [script[start:end] for start, end in spans] == ["RETURN ';' /* ; */ ", "RETURN `;`"]
    assert script[rest:] == "RETURN 'open;"
    assert split_script("RETURN 1; // done") == ([(0, 8)], None)
