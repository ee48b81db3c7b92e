from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from densigraph.app.expressions.condition import parse_condition
from densigraph.app.schema.errors import Refusal
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction


@pytest.fixture(scope="module")
def snapshot():
    transaction = Transaction(Snapshot.empty())
    nodes = {"_id": list("abc"), "_labels": ["user", "user", "device"], "age": [31, 20, None]}
    transaction.add_nodes(pa.table(nodes | {"name": ["Ann", "bo", None], "tx": [2, 0, None]}))
    times = [datetime.now(UTC) - timedelta(days=days) for days in (1, 45)]
    transaction.add_edges(pa.table({"_from": ["a", "b"], "_to": ["c", "c"], "at": times}))
    return transaction.snapshot


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n.age > 30", [True, False, None]),
        ("n:device OR n.age IN [20, 21]", [False, True, True]),
        ("n.tx <> 0 AND n.age / n.tx > 1", [True, False, None]),
        ("toLower(n.name) STARTS WITH 'a'", [True, False, None]),
        ("n.nope = 1", [None, None, None]),
        ("true", [True, True, True]),
    ],
)
def test_a_test_is_true_false_or_null_for_each_node(snapshot, text, expected):
    condition = parse_condition(text, "n", "where")
    assert condition.evaluate(snapshot).to_pylist() == expected
    assert condition.mask(snapshot).tolist() == [each is True for each in expected]
    assert condition.evaluate(snapshot, np.array([2, 0])).to_pylist() == expected[::-2]


def test_it_tells_what_it_reads(snapshot):
    recent = parse_condition("e.at > datetime() - duration('P30D')", "e", "edgeWhere")
    assert recent.mask(snapshot).tolist() == [True, False]
    assert (recent.properties, recent.reads_clock) == ({"at"}, True)
    plain = parse_condition("n._id <> 'a' AND n:user AND n.age > size(n.name)", "n", "where")
    assert plain.properties == {"age", "name"}
    assert not plain.reads_clock
    assert not plain.reads_any_property
    assert parse_condition("startNode(e).age > 1", "e", "edgeWhere").reads_any_property


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("n.age >", "column 8: Expected an expression"),
        ("age > 3", "no variable 'age'"),
        ("n.age + 1", "true or false, but this is an integer"),
        ("n.name > 3", "Cannot compare a string with an integer"),
        ("n.age / n.tx > 1", "Division by zero"),
        ("(n)--()", "A pattern or a subquery"),
        ("n.age > $least", "no parameter 'least'"),
    ],
)
def test_a_faulty_test_is_refused_by_its_key(snapshot, text, message):
    with pytest.raises(Refusal, match=message) as refusal:
        parse_condition(text, "n", "where").mask(snapshot)
    assert refusal.value.field == "where"
