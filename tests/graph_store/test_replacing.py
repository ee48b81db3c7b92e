"""What may replace a value, against plain dicts."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from densigraph.graph_store.errors import WouldReplace
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction
from densigraph.graph_store.values import differing


@pytest.mark.parametrize("seed", range(4))
def test_a_write_is_refused_just_where_it_would_replace_a_users_value(store, seed):
    random, held = np.random.default_rng(seed), {}  # For each id, its value and who gave it.
    for _ in range(120):
        store.evict(random.random() < 0.2)
        ids = list(dict.fromkeys(map(str, random.integers(0, 8, random.integers(1, 5)))))
        values = [None if random.random() < 0.3 else int(random.integers(2)) for _ in ids]
        action = random.choice(["edit", "delete", "write", "write", "overwrite"])
        with store.write("g") as writer:
            writer.add_nodes(pa.table({"_id": ids}))
            rows, column = writer.snapshot.rows_of(pa.array(ids)), {"p": pa.array(values)}
            authors = {node: author for node, (_, author) in held.items()}
            if action == "delete":
                writer.delete_nodes(rows)
                values = [None] * len(ids)
            elif action == "edit":
                writer.set_node_properties(rows, column)
            else:
                try:
                    writer.write_back(writer.snapshot, rows, column, overwrite=action != "write")
                except WouldReplace:
                    assert action == "write"
                    assert "edit" in map(authors.get, ids) or set(authors.values()) == {"edit"}
                    continue
                assert action == "overwrite" or "edit" not in map(authors.get, ids)
        for node, value in zip(ids, values, strict=True):
            if value is None:
                held.pop(node, None)
            elif action != "edit" or held.get(node, (None,))[0] != value:
                held[node] = value, action
        has_results = any(author != "edit" for _, author in held.values())
        assert store.snapshot("g").written_properties == ({"p"} if has_results else set())


ROWS = st.lists(
    st.tuples(
        st.sampled_from("abc"), st.sets(st.sampled_from("XYZ")), st.sampled_from([None, 1, 2])
    ),
    min_size=1,
    max_size=5,
)


def table_of(rows):
    return pa.Table.from_pylist([{"_id": i, "_labels": sorted(ls), "p": p} for i, ls, p in rows])


@given(ROWS, ROWS, st.sampled_from(["same label", "never"]))
def test_a_merge_is_refused_just_where_another_thing_would_change_a_value(first, second, replace):
    writer = Transaction(Snapshot())
    writer.add_nodes(table_of(first), "always")
    nodes = {node["_id"]: node for node in writer.snapshot.nodes.to_pylist()}
    earliest, clashes = {}, False
    for node_id, labels, value in second:
        node = nodes.get(node_id, {"_labels": []})
        others = [(node["_labels"], node.get("p"), replace == "never")]
        if labels:
            others.append((*earliest.setdefault(node_id, (labels, value)), False))
        for other_labels, other_value, is_fixed in others:
            changes = None not in (value, other_value) and value != other_value
            clashes |= changes and bool(is_fixed or (labels and labels.isdisjoint(other_labels)))
    before = writer.snapshot
    try:
        writer.add_nodes(table_of(second), replace)
    except WouldReplace:
        assert clashes and writer.snapshot is before
    else:
        assert not clashes


NUMBERS = st.sampled_from([None, 1.0, 0.5, float("nan")])
LISTS = st.none() | st.lists(NUMBERS, max_size=2)


@given(st.lists(st.tuples(LISTS, LISTS), min_size=1, max_size=6))
def test_lists_differ_as_their_text_does(pairs):
    one, other = zip(*pairs, strict=True)
    narrow = pa.array([[9], *one], pa.list_(pa.float32()))[1:]
    expected = [repr(left) != repr(right) for left, right in pairs]
    assert differing(narrow, pa.array(other)).tolist() == expected
