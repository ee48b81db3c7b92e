import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest

from densigraph.graph_store.database import FILE_NAME
from densigraph.graph_store.errors import FolderUnusable, InvalidData, NotFound
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.store import Store
from densigraph.graph_store.transaction import Transaction


def add(store, name="g", **columns):
    with store.write(name) as writer:
        writer.add_nodes(pa.table(columns))


def run_sql(folder, statement):
    with closing(sqlite3.connect(folder / FILE_NAME, isolation_level=None)) as sql:
        return sql.execute(statement).fetchall()


def test_graphs_are_created_and_dropped(store, folder):
    assert [store.create(name) for name in ("g", "G", "Xánthi-2.b")] == [False, True, True]
    add(store, p=[1])
    store.drop("g")
    for use in (store.snapshot, store.drop, lambda name: add(store, name, p=[1])):
        with pytest.raises(NotFound, match="'g'"):
            use("g")
    store.close()
    with closing(Store(folder)) as again:
        assert again.names() == ["G", "Xánthi-2.b"]
        assert again.create("g") and again.snapshot("g").node_count == 0


@pytest.mark.parametrize("name", ["", "..", "-g", "a/b", "a b", "g\n", "x" * 129, "\ud800"])
def test_bad_graph_names(store, name):
    with pytest.raises(InvalidData, match="cannot name a graph"):
        store.create(name)


def test_names_read_back_as_written(store):
    columns = {"_id": ["007", "7", "a/b", "Xánthi"]}
    columns |= {name: [name] * 4 for name in ("Size", "size", 'a"b', "a.b", "1", "01", "key")}
    add(store, **columns)
    store.evict(1)
    assert store.snapshot("g").nodes.drop_columns("_labels").to_pydict() == columns


@pytest.mark.parametrize("limit", [2**7, 2**15, 2**31, 2**63])
def test_integers_come_back_whole(store, limit):
    add(store, fits=[-limit, limit - 1, None] * 700, over=[min(limit, 2**62), 0, 0] * 700)
    before = store.snapshot("g").nodes
    store.evict(1)
    assert store.snapshot("g").nodes == before


def test_a_failed_block_stores_nothing(store):
    add(store, p=[1])
    with pytest.raises(InvalidData), store.write("g") as writer:
        writer.add_nodes(pa.table({"p": [2]}))
        writer.add_nodes(pa.table({"p": ["x"]}))
    assert store.snapshot("g").node_count == 1
    store.evict(1)
    assert store.snapshot("g").node_count == 1


def test_a_writer_holds_up_no_reader_and_no_other_graph(store):
    store.create("other")
    with store.write("g") as writer:
        writer.add_nodes(pa.table({"p": [1]}))
        during = store.snapshot("g")
        add(store, "other", p=[1])
    assert (during.node_count, store.snapshot("g").node_count) == (0, 1)


def test_overlapping_writes_and_evictions_lose_nothing(store):
    add(store, _id=["counter"], count=[0])

    def count(_):
        with store.write("g") as writer:
            writer.patch_node("counter", {"count": writer.snapshot.node("counter")["count"] + 1})
        store.evict(1)
        return store.snapshot("g").node("counter")["count"]

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(count, range(100))) == 100


def test_write_back_fails_on_a_graph_made_anew(store):
    add(store, _id=["a"])
    run = store.snapshot("g")
    store.drop("g")
    store.create("g")
    add(store, _id=["a"])
    with pytest.raises(NotFound, match="dropped"), store.write("g") as writer:
        writer.write_back(run, [0], {"cluster": pa.array([0])})
    assert not store.snapshot("g").node_types


def test_graphs_load_on_first_use_and_the_idlest_leaves_first(store, folder):
    store.create("h")
    add(store, "g", p=range(1000))
    add(store, "h", p=range(10))
    store.close()
    with closing(Store(folder)) as again:
        assert again.loaded_bytes == 0
        g, h = again.snapshot("g"), again.snapshot("h")
        assert again.evict(0) == 0
        assert again.evict(1) == g.nbytes > 8000
        assert again.evict(1, keep={"h"}) == 0
        assert again.loaded_bytes == h.nbytes
        assert again.snapshot("g").nodes == g.nodes


def test_small_writes_leave_the_bulk_alone(store, folder):
    add(store, _id=range(50_000), x=np.arange(50_000.0), _labels=["a"] * 50_000)
    with store.write("g") as writer:
        writer.add_edges(pa.table({"_from": range(49_999), "_to": range(1, 50_000)}))
    bulk = "SELECT rowid, data FROM chunks WHERE layer = 0"
    before = run_sql(folder, bulk)
    for n in range(0, 300, 3):
        with store.write("g") as writer:
            writer.add_edges(pa.table({"_from": [f"new{n}"], "_to": [n]}))
            writer.patch_node(str(n), {"x": -1, "_labels": ["b"]})
            writer.delete_node(str(n + 1))
    assert run_sql(folder, bulk) == before
    assert run_sql(folder, "SELECT max(layer) FROM chunks")[0][0] < 9
    store.evict(1)
    graph = store.snapshot("g")
    assert (graph.node_count, graph.edge_count) == (50_000, 49_899)
    assert graph.node("3") == {"_id": "3", "_labels": ["b"], "x": -1.0}


def test_a_folder_has_one_store(store, folder):
    with pytest.raises(FolderUnusable, match="Another Densigraph process"):
        Store(folder)


@pytest.mark.parametrize(
    "statement, message",
    [("PRAGMA user_version = 3", "format 3.*Upgrade"), ("PRAGMA application_id = 1", "not a Dens")],
)
def test_a_newer_or_foreign_file_is_refused_untouched(store, folder, statement, message):
    store.close()
    run_sql(folder, statement)
    before = (folder / FILE_NAME).read_bytes()
    with pytest.raises(FolderUnusable, match=message):
        Store(folder)
    assert (folder / FILE_NAME).read_bytes() == before


def test_unusable_folders(tmp_path):
    (tmp_path / FILE_NAME).write_text("Some other file. " * 100)
    with pytest.raises(FolderUnusable, match="not a database"):
        Store(tmp_path)
    with pytest.raises(FolderUnusable, match="cannot be the data folder"):
        Store(tmp_path / FILE_NAME)


def test_a_writer_that_gives_up_while_it_waits_changes_nothing(store):
    def give_up():
        raise TimeoutError

    store.create("busy")
    with store.write("busy"):
        with pytest.raises(TimeoutError):
            store.drop("busy", give_up)
        with pytest.raises(TimeoutError), store.write("busy", give_up):
            pass
    with pytest.raises(TimeoutError):
        store.drop("busy", give_up)
    store.drop("busy")


def test_a_dropped_graph_leaves_nothing_in_the_folder(store, folder):
    store.create("kept")
    for size in (3, 20_000):
        add(store, "kept", p=np.arange(10.0 * size))
        add(store, note=["a secret"] * size)
        add(store, "kept", p=[1])
    store.drop("g")
    assert not any(b"a secret" in file.read_bytes() for file in folder.iterdir())


def test_what_only_an_old_snapshot_keeps_is_counted(store):
    add(store, _id=["a"], v=[np.zeros(100_000)])
    size, old = store.loaded_bytes, store.snapshot("g")
    add(store, _id=["a"], v=[np.ones(100_000)])
    assert store.loaded_bytes >= size + 800_000
    del old
    assert (store.loaded_bytes, store.bytes_to_load("g")) == (size, 0)
    store.evict(1)
    assert (store.loaded_bytes, store.bytes_to_load("g")) == (0, size)


def test_only_the_latest_committed_writes_leave_receipts(store, folder, monkeypatch):
    monkeypatch.setattr("densigraph.graph_store.database._RECEIPTS_KEPT", 2)
    for receipt in ("first", "second", None, "third"):
        with store.write("g", receipt=receipt) as writer:
            writer.add_nodes(pa.table({"p": [1]}))
    with pytest.raises(InvalidData), store.write("g", receipt="refused") as writer:
        writer.add_nodes(pa.table({"p": ["x"]}))
    store.close()
    with closing(Store(folder)) as again:
        assert again.receipts() == {"second", "third"}


def test_a_delete_with_no_room_to_compact_leaves_that_to_the_next():
    transaction = Transaction(Snapshot.empty())
    transaction.add_nodes(pa.table({"_id": range(1000), "x": range(1000)}))
    transaction.delete_nodes(range(900))
    transaction.compact(has_room=lambda size: False)
    uncompacted = transaction.snapshot
    assert uncompacted.node_count == 100
    transaction.delete_nodes([0])
    transaction.compact()
    assert transaction.snapshot.nbytes < uncompacted.nbytes - 900 * 8
    assert transaction.snapshot.select_nodes().column("x").to_pylist() == list(range(901, 1000))
