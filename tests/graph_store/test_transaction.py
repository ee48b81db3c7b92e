import weakref
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from densigraph.graph_store.errors import InvalidData, NotFound, TooLarge
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

DAY = datetime(2020, 1, 2, tzinfo=UTC)


def graph_of(**columns):
    writer = Transaction(Snapshot.empty())
    writer.add_nodes(pa.table(columns))
    return writer


def values(writer, name):
    return writer.snapshot.nodes[name].to_pylist()


@pytest.mark.parametrize(
    "given, name, stored",
    [
        (pa.array([1], pa.uint8()), "integer", 1),
        (pa.array([2**63 - 1]), "integer", 2**63 - 1),
        (pa.array([0.5], pa.float32()), "float", 0.5),
        (pa.array([Decimal("0.3")]), "float", 0.3),
        (pa.array([Decimal(2**60 + 1)]), "integer", 2**60 + 1),
        (pa.array([True]), "bool", True),
        (pa.array(["a"], pa.large_string()), "string", "a"),
        (pa.array(["a"], pa.string_view()), "string", "a"),
        (pa.array(["a"]).dictionary_encode(), "string", "a"),
        (pa.array([date(2020, 1, 2)]), "timestamp", DAY),
        (pa.array([datetime(2020, 1, 2)], pa.timestamp("ns")), "timestamp", DAY),
        (pa.array([DAY], pa.timestamp("s", "Asia/Tokyo")), "timestamp", DAY),
        (pa.array([[9, 9], [1, 2]], pa.list_(pa.float32(), 2))[1:], "list<float>", [1.0, 2.0]),
        (pa.array([[1, None]], pa.large_list(pa.int8())), "list<integer>", [1, None]),
        (pa.array([["a"]], pa.list_view(pa.string())), "list<string>", ["a"]),
        (pa.array([[]], pa.list_(pa.string())), "list<null>", []),
    ],
)
def test_types_are_normalised(given, name, stored):
    writer = graph_of(p=given)
    assert writer.snapshot.describe()["nodeProperties"] == {"p": name}
    assert values(writer, "p") == [stored]


@pytest.mark.parametrize(
    "old, new, both",
    [
        (1, 0.5, "[1.0, 0.5]"),
        (0.5, 2**53, "[0.5, 9007199254740992.0]"),
        ([1], [0.5], "[[1.0], [0.5]]"),
        ([], ["a"], "[[], ['a']]"),
        ([True], [None], "[[True], [None]]"),
    ],
)
def test_types_widen(old, new, both):
    writer = graph_of(p=[old])
    writer.add_nodes(pa.table({"p": [new]}))
    assert repr(values(writer, "p")) == both


@pytest.mark.parametrize(
    "columns, message",
    [
        ({"int": [None, "x"]}, "'int' holds integer values, but row 2 .* string"),
        ({"int": [None, True]}, "'int' holds integer values, but row 2 .* bool"),
        ({"int": [None, [1]]}, "row 2 .* list<integer>"),
        ({"float": [1, 2**53 + 1]}, r"'float' holds floats, but row 2 .* 2\^53"),
        ({"vector": [[1, 2], [-(2**63)]]}, r"'vector' holds floats, but row 2 .* 2\^53"),
        ({"big": [None, 0.5]}, r"Row 2 would turn property 'big' into floats"),
        ({"p": pa.array([2**63], pa.uint64())}, "'p' cannot be stored"),
        ({"p": [None, {"a": 1}]}, r"'p' holds struct.* \(row 2\)"),
        ({"p": [[None, None], None, [[1]]]}, r"'p' holds list.* \(row 3\)"),
        ({"p": [b"x"]}, "'p' holds binary"),
        ({"p": pa.array([b"\xff"]).view(pa.string())}, "'p' cannot be stored"),
        ({"p": pa.array([0, 10**12], pa.timestamp("s"))}, r"years 1 to 9999 \(row 2\)"),
        ({"_id": ["b", ""]}, "_id in row 2 is empty"),
        ({"_id": [1.0, 1.5]}, "_id in row 2 is the float 1.5"),
        ({"_id": [2.0**53]}, "_id in row 1 is the float"),
        ({"_id": [True]}, "_id in row 1 has the type bool"),
        ({"_labels": [[0.5]]}, "A label is a string"),
        ({"_from": ["a"]}, "'_from' cannot be set"),
        ({"": [1]}, "cannot name a property"),
    ],
)
def test_a_refused_batch_names_the_cause_and_changes_nothing(columns, message):
    writer = graph_of(_id=["a"], int=[1], float=[0.5], big=[2**53 + 1], vector=[[0.5]])
    before = writer.snapshot
    with pytest.raises(InvalidData, match=message):
        writer.add_nodes(pa.table(columns))
    assert writer.snapshot is before


@pytest.mark.parametrize(
    "changes",
    [
        {"p": [1.5, True]},
        {"p": [2**53 + 1, 0.5]},
        {"p": 2**64},
        {"p": {"a": 1}},
        {"p": {}},
        {"p": "\ud800"},
        {"\ud800": 1},
        {"_id": "b"},
        {"_labels": True},
    ],
)
def test_bad_patches_are_refused(changes):
    with pytest.raises(InvalidData):
        graph_of(_id=["a"]).patch_node("a", changes)


def test_bad_tables_are_refused():
    writer = Transaction(Snapshot.empty())
    with pytest.raises(InvalidData, match="no _to column"):
        writer.add_edges(pa.table({"_from": ["a"]}))
    with pytest.raises(InvalidData, match="row 2 has no _to"):
        writer.add_edges(pa.table({"_from": ["a", "b"], "_to": ["b", None]}))
    with pytest.raises(InvalidData, match="Two columns are named 'p'"):
        writer.add_nodes(pa.table([[1], [2]], names=["p", "p"]))
    with pytest.raises(TooLarge, match="10,000 different properties"):
        writer.add_nodes(pa.table({f"p{n}": [1] for n in range(10_001)}))


def test_a_number_is_the_id_that_spells_it():
    writer = graph_of(_id=["007", "7"])
    assert writer.add_nodes(pa.table({"_id": [7, 8]})) == (1, 1)
    assert writer.add_nodes(pa.table({"_id": [8.0]})) == (0, 1)
    assert writer.add_edges(pa.table({"_from": [7], "_to": ["9"]})) == (1, 1)
    writer.add_nodes(pa.table({"_id": pa.array([2**64 - 1], pa.uint64())}))
    assert values(writer, "_id") == ["007", "7", "8", "9", str(2**64 - 1)]


def test_fresh_ids_keep_their_order_and_meet_no_others():
    writer = graph_of(p=range(12))
    writer.add_nodes(pa.table({"_id": [None, "0", "0", None]}))
    writer.add_nodes(pa.table({"p": [1]}))
    fresh = [node_id for node_id in values(writer, "_id") if node_id != "0"]
    assert fresh == sorted(set(fresh)) and len(fresh) == 15
    assert writer.add_nodes(pa.table({"_id": range(1, 20)})).merged == 0
    assert writer.add_nodes(graph_of(p=range(12)).snapshot.nodes).merged == 0
    assert writer.add_edges(pa.table({"_from": fresh[:1], "_to": fresh[1:2]})).nodes_created == 0


def test_merging():
    writer = graph_of(_id=["a"], _labels=["x"], p=[1], q=[1])
    rows = {"_id": ["a"] * 3, "_labels": [["y", "x"], None, [""]], "p": [2, 3, None]}
    assert writer.add_nodes(pa.table(rows | {"q": [None] * 3})) == (0, 3)
    assert writer.snapshot.node("a") == {"_id": "a", "_labels": ["x", "y"], "p": 3, "q": 1}
    writer.patch_node("a", {"_labels": None, "q": None})
    assert writer.snapshot.node("a") == {"_id": "a", "_labels": [], "p": 3}


def test_a_property_goes_with_its_last_value():
    writer = graph_of(_id=range(3000), p=[1, *[None] * 2999], q=range(3000))
    writer.add_edges(pa.table({"_from": [0], "_to": [1], "km": [1]}))
    writer.delete_nodes([0])
    assert list(writer.snapshot.node_types) == ["q"] and not writer.snapshot.edge_types
    with pytest.raises(NotFound, match="'p'"):
        writer.snapshot.node_property("p")
    writer.patch_node("1", {"p": "text"})
    writer.set_node_properties(np.arange(2998), {"q": pa.nulls(2998)})
    with pytest.raises(InvalidData, match="'q' holds integer"):
        writer.patch_node("1", {"q": "text"})


def test_write_back_follows_nodes_not_rows_or_ids():
    writer = graph_of(_id=["a", "b", "c", "d"])
    run = writer.snapshot
    writer.delete_nodes([0, 1])
    writer.add_nodes(pa.table({"_id": ["b", "new"]}))
    assert writer.write_back(run, [3, 2, 1, 0], {"c": pa.array([3, 2, 1, 0])}) == 2
    assert values(writer, "c") == [2, 3, None, None]
    assert writer.write_back(writer.snapshot, [1], {"c": pa.array([[7]])}, cleared=[0]) == 1
    assert values(writer, "c") == [None, [7], None, None]


def test_a_write_back_keeps_what_was_worked_out():
    writer = graph_of(_id=["b", "a"], x=[1.0, None])
    writer.add_edges(pa.table({"_from": ["a"], "_to": ["b"], "km": [1]}))
    old = writer.snapshot
    x, order, ends = old.node_property("x"), old.id_order, old.edge_ends
    writer.write_back(old, [0, 1], {"cluster": pa.array([0, 0])})
    new = writer.snapshot
    assert new.node_property("x") is x and new.id_order is order and new.edge_ends[0] is ends[0]
    assert new.fingerprint(["x"], ["km"]) == old.fingerprint(["x"], ["km"])
    assert new.fingerprint(["cluster"]) != old.fingerprint(["cluster"])
    gone = weakref.ref(old)
    del old
    assert gone() is None


@pytest.mark.parametrize(
    "change",
    [
        lambda writer: writer.patch_node("a", {"x": 2}),
        lambda writer: writer.patch_node("a", {"_labels": ["L"]}),
        lambda writer: writer.add_nodes(pa.table({"_id": ["c"]})),
        lambda writer: writer.add_edges(pa.table({"_from": ["a"], "_to": ["a"]})),
        lambda writer: writer.set_edge_properties([0], {"km": pa.array([2])}),
        lambda writer: writer.delete_edges([0]),
        lambda writer: writer.delete_node("b"),
    ],
)
def test_the_fingerprint_sees_each_change(change):
    writer = graph_of(_id=["a", "b"], x=[1, 1])
    writer.add_edges(pa.table({"_from": ["a"], "_to": ["b"], "km": [1]}))
    before = writer.snapshot.fingerprint(["x"], ["km"])
    change(writer)
    assert writer.snapshot.fingerprint(["x"], ["km"]) != before


def test_vectors_are_not_copied():
    numbers = np.random.default_rng(0).random(40)
    graph = graph_of(v=pa.FixedSizeListArray.from_arrays(numbers, 4)).snapshot
    assert np.shares_memory(graph.node_property("v").flatten().to_numpy(), numbers)


def test_describe():
    writer = graph_of(_id=["a", "b"], _labels=[["x", "y"], ["x"]], age=[1, None])
    writer.add_edges(pa.table({"_from": ["a"] * 2, "_to": ["c"] * 2, "_label": ["k", ""]}))
    assert writer.snapshot.describe() == {
        "nodeCount": 3,
        "edgeCount": 2,
        "nodeLabels": {"x": 2, "y": 1},
        "edgeLabels": {"k": 1},
        "nodeProperties": {"age": "integer"},
        "edgeProperties": {},
    }
