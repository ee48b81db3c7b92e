"""The store against a model made of plain dicts, through any series of writes and reopenings."""

import copy
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from densigraph.graph_store.errors import InvalidData, NotFound
from densigraph.graph_store.store import Store

IDS = ["7", "007", "a/b", "Xánthi", *"abcdefgh"]
VALUES = [st.integers(-3, 3), st.sampled_from([0.5, 2.0]), st.sampled_from(["", "x"])]

ids = st.sampled_from(IDS)
names = st.sampled_from(["Size", "size"])
labels = st.lists(st.sampled_from("ABC"), max_size=3)


def cells(size):
    """A column of one type, with gaps."""
    return st.one_of([st.lists(kind | st.none(), min_size=size, max_size=size) for kind in VALUES])


def some_rows(members):
    return st.lists(st.integers(0, len(members) - 1), min_size=1, max_size=6)


class Clash(Exception):
    pass


def assign(members, targets, name, values, nulls_remove):
    """The type rule: the values that stay and the new ones have one type, or are numbers."""
    kinds = {type(value) for value in values if value is not None}
    pairs = [(m, v) for m, v in zip(targets, values, strict=True) if nulls_remove or v is not None]
    for member, _ in pairs:
        member.pop(name, None)
    kinds |= {type(member[name]) for member in members if name in member}
    if str in kinds and len(kinds) > 1:
        raise Clash
    for member, value in pairs:
        member.pop(name, None) if value is None else member.update({name: value})
    for member in members:
        if float in kinds and name in member:
            member[name] = float(member[name])


def typed(rows):
    """Rows without their nulls, in a form that tells 2 from 2.0."""
    return [
        {name: repr(value) for name, value in row.items() if value is not None and name != "birth"}
        for row in rows
    ]


class Graph(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.store = Store(self.folder)
        self.store.create("g")
        self.nodes, self.edges, self.births = {}, [], 0
        self.remember()

    def teardown(self):
        self.store.close()
        shutil.rmtree(self.folder)

    def both(self, on_model, on_store):
        """Both accept a change, or both refuse it and stay as they were."""
        before = copy.deepcopy((self.nodes, self.edges))
        try:
            expected = on_model()
        except Clash:
            self.nodes, self.edges = before
            with pytest.raises(InvalidData, match="one type"), self.store.write("g") as writer:
                on_store(writer)
        else:
            with self.store.write("g") as writer:
                assert on_store(writer) == expected

    def node(self, node_id):
        self.births += 1
        return self.nodes.setdefault(node_id, {"_id": node_id, "_labels": [], "birth": self.births})

    def forget(self, gone):
        self.nodes = {key: node for key, node in self.nodes.items() if key not in gone}
        self.edges = [edge for edge in self.edges if not {edge["_from"], edge["_to"]} & gone]

    @rule(rows=st.lists(st.tuples(ids, labels), min_size=1, max_size=8), name=names, data=st.data())
    def add_nodes(self, rows, name, data):
        values = data.draw(cells(len(rows)))

        def on_model():
            count = len(self.nodes)
            targets = [self.node(node_id) for node_id, _ in rows]
            for node, (_, new) in zip(targets, rows, strict=True):
                node["_labels"] = list(dict.fromkeys(node["_labels"] + new))
            assign(self.nodes.values(), targets, name, values, False)
            return len(self.nodes) - count, len(rows) - len(self.nodes) + count

        node_ids, node_labels = map(list, zip(*rows, strict=True))
        table = pa.table({"_id": node_ids, "_labels": node_labels, name: values})
        self.both(on_model, lambda writer: writer.add_nodes(table, replace="always"))

    @rule(
        rows=st.lists(st.tuples(ids, ids, st.sampled_from(["E", None])), min_size=1, max_size=8),
        name=names,
        data=st.data(),
    )
    def add_edges(self, rows, name, data):
        values = data.draw(cells(len(rows)))
        edges = [dict(zip(("_from", "_to", "_label"), row, strict=True)) for row in rows]
        table = pa.Table.from_pylist(edges).append_column(name, pa.array(values))

        def on_model():
            count = len(self.nodes)
            for end in (0, 1):
                for row in rows:
                    self.node(row[end])
            self.edges += edges
            assign(self.edges, edges, name, values, False)
            return len(rows), len(self.nodes) - count

        self.both(on_model, lambda writer: writer.add_edges(table))

    @precondition(lambda self: self.nodes)
    @rule(name=names, data=st.data())
    def set_node_properties(self, name, data):
        rows, nodes = data.draw(some_rows(self.nodes)), list(self.nodes.values())
        values = data.draw(cells(len(rows)))
        self.both(
            lambda: assign(nodes, [nodes[row] for row in rows], name, values, True),
            lambda writer: writer.set_node_properties(rows, {name: pa.array(values)}),
        )

    @precondition(lambda self: self.edges)
    @rule(name=names, data=st.data())
    def set_edge_properties(self, name, data):
        rows = data.draw(some_rows(self.edges))
        values = data.draw(cells(len(rows)))
        self.both(
            lambda: assign(self.edges, [self.edges[row] for row in rows], name, values, True),
            lambda writer: writer.set_edge_properties(rows, {name: pa.array(values)}),
        )

    @precondition(lambda self: self.nodes)
    @rule(name=names, values=cells(1), new=labels, data=st.data())
    def patch_node(self, name, values, new, data):
        node = self.nodes[data.draw(st.sampled_from(list(self.nodes)))]

        def on_model():
            node["_labels"] = list(dict.fromkeys(new))
            assign(self.nodes.values(), [node], name, values, True)

        changes = {name: values[0], "_labels": new}
        self.both(on_model, lambda writer: writer.patch_node(node["_id"], changes))

    @rule(node_id=ids)
    def delete_node(self, node_id):
        with self.store.write("g") as writer:
            if node_id in self.nodes:
                writer.delete_node(node_id)
            else:
                with pytest.raises(NotFound):
                    writer.delete_node(node_id)
        self.forget({node_id})

    @precondition(lambda self: self.nodes)
    @rule(data=st.data())
    def delete_nodes(self, data):
        rows = data.draw(some_rows(self.nodes))
        gone = {list(self.nodes)[row] for row in rows}
        self.both(lambda: self.forget(gone), lambda writer: writer.delete_nodes(rows))

    @precondition(lambda self: self.edges)
    @rule(data=st.data())
    def delete_edges(self, data):
        rows = data.draw(some_rows(self.edges))
        self.edges = [edge for row, edge in enumerate(self.edges) if row not in rows]
        with self.store.write("g") as writer:
            writer.delete_edges(rows)

    @rule()
    def remember(self):
        self.old = self.store.snapshot("g")
        self.old_nodes = copy.deepcopy(list(self.nodes.values()))

    @precondition(lambda self: self.old_nodes)
    @rule(name=names, data=st.data())
    def write_back(self, name, data):
        rows = list(dict.fromkeys(data.draw(some_rows(self.old_nodes))))
        cleared = data.draw(some_rows(self.old_nodes))
        values = data.draw(cells(len(rows)))

        def on_model():
            alive = {node["birth"]: node for node in self.nodes.values()}
            changes = dict.fromkeys(cleared) | dict(zip(rows, values, strict=True))
            targets = {row: alive.get(self.old_nodes[row]["birth"]) for row in changes}
            kept = [row for row in changes if targets[row]]
            new = [changes[row] for row in kept]
            assign(self.nodes.values(), [targets[row] for row in kept], name, new, True)
            return len(set(kept) & set(rows))

        results = {name: pa.array(values)}
        self.both(
            on_model,
            lambda writer: writer.write_back(self.old, rows, results, cleared, overwrite=True),
        )
        assert typed(self.old.nodes.to_pylist()) == typed(self.old_nodes)

    @rule()
    def evict(self):
        self.store.evict(1 << 40)
        assert self.store.loaded_bytes == 0

    @rule()
    def reopen(self):
        self.store.close()
        self.store = Store(self.folder)
        self.remember()

    @invariant()
    def agrees(self):
        graph, nodes, rows = self.store.snapshot("g"), self.nodes.values(), list(self.nodes)
        assert typed(graph.nodes.to_pylist()) == typed(nodes)
        assert typed(graph.edges.to_pylist()) == typed(self.edges)
        assert typed(map(graph.node, rows)) == typed(nodes)
        assert (graph.node_count, graph.edge_count) == (len(nodes), len(self.edges))
        for types, members in ((graph.node_types, nodes), (graph.edge_types, self.edges)):
            assert set(types) == {"Size", "size"} & {name for row in members for name in row}
        assert [rows[row] for row in graph.id_order] == sorted(rows)
        found = [rows.index(node_id) if node_id in rows else -1 for node_id in IDS]
        assert graph.rows_of(pa.array(IDS)).tolist() == list(map(graph.row_of, IDS)) == found
        assert np.array_equal(graph.nodes_labelled("A"), ["A" in n["_labels"] for n in nodes])
        assert np.array_equal(graph.edges_labelled("E"), [e["_label"] == "E" for e in self.edges])


TestGraph = Graph.TestCase
TestGraph.settings = settings(max_examples=40, stateful_step_count=40)


def test_many_layers_against_a_dict(store):
    """Batches of all sizes, so that the paths for large and for sparse columns meet."""
    rng, model = np.random.default_rng(0), {}
    for step in range(120):
        numbers = rng.integers(0, 6000, int(5000 ** rng.random()))
        batch = [f"n{number}" if number % 2 else str(number) for number in numbers]
        with store.write("g") as writer:
            if step % 3 == 2:
                rows = writer.snapshot.rows_of(pa.array(batch))
                writer.delete_nodes(rows[rows >= 0])
                for node_id in batch:
                    model.pop(node_id, None)
            else:
                writer.add_nodes(pa.table({"_id": batch, "at": range(len(batch))}))
                model.update(zip(batch, range(len(batch)), strict=True))
        store.evict(step % 7 == 0)
        assert store.snapshot("g").nodes.select(["_id", "at"]).to_pydict() == {
            "_id": list(model),
            "at": list(model.values()),
        }
        rows = {node_id: row for row, node_id in enumerate(model)}
        for node_id in [*batch[:20], "n1", "0", "", "\ud800"]:
            assert store.snapshot("g").row_of(node_id) == rows.get(node_id, -1)
