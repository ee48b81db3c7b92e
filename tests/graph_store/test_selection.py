"""Reads cost what they return, and narrow vectors stay narrow."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pyarrow as pa
import pytest

from densigraph.graph_store.batch import MAX_ID_BYTES
from densigraph.graph_store.errors import NotFound, TooLarge
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction
from tests.graph_store.test_store import add


def peak_bytes(read):
    """The most memory that Arrow takes during a read."""
    default = pa.default_memory_pool()
    pool = pa.proxy_memory_pool(default)
    pa.set_memory_pool(pool)
    try:
        read()
    finally:
        pa.set_memory_pool(default)
    _POOLS.append(pool)
    return pool.max_memory()


_POOLS = []  # A pool must outlive what was allocated from it.


def vectors(matrix):
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])


@pytest.mark.parametrize("seed", range(8))
def test_a_selection_equals_that_part_of_the_whole(seed):
    random, writer = np.random.default_rng(seed), Transaction(Snapshot())
    for size in (400, 90, 20, 3):
        ids = random.integers(0, 500, size)
        lists = [[f"t{n}"] * (n % 4) if n % 3 else None for n in ids]
        columns = {"_id": ids, "_labels": lists, "tags": lists, f"only{size}": ids / 2}
        writer.add_nodes(pa.table(columns | {"v": vectors(np.ones((size, 2), "f4"))}), "always")
        writer.add_edges(pa.table({"_from": ids, "_to": ids[::-1], f"w{size}": ids}))
        writer.delete_nodes(random.integers(0, writer.snapshot.node_count, size // 8))
        writer.set_node_properties([0, 5], {"only400": pa.nulls(2)})
    graph = writer.snapshot
    for select, whole in ((graph.select_nodes, graph.nodes), (graph.select_edges, graph.edges)):
        for count in (0, 1, 7, 900):
            rows = random.integers(0, len(whole), count)
            part, chosen = whole.take(rows), select(rows)
            assert chosen.table() == pa.concat_tables(chosen.batches(2000)) == part
            assert chosen.nbytes >= 0.5 * chosen.without_empty().table().nbytes - 100
            held = [n for n in part.column_names if n[0] == "_" or part[n].null_count < count]
            assert chosen.without_empty().names == held
            names = whole.column_names[::-2]
            assert select(rows, names).table() == part.select(names)
        with pytest.raises(NotFound, match="'absent'"):
            select(columns=["absent"])


def test_sparse_properties_stay_sparse():
    writer = Transaction(Snapshot())
    writer.add_nodes(pa.table({"_id": np.arange(50_000)}))
    writer.patch_node("7", {f"p{n}": n for n in range(300)})
    graph = writer.snapshot
    size = graph.nbytes
    assert peak_bytes(lambda: graph.select_nodes([7]).table()) < 1 << 20
    assert peak_bytes(lambda: graph.select_nodes(range(8, 50_000)).table()) < 4 << 20
    assert peak_bytes(lambda: sum(map(len, graph.select_nodes().batches(1 << 20)))) < 4 << 20
    held = pa.total_allocated_bytes()
    assert [graph.node_property(name).null_count for name in graph.node_types] == [49_999] * 300
    assert pa.total_allocated_bytes() - held < 1 << 16
    assert graph.nbytes == size


def test_a_page_of_vectors_costs_the_page_and_a_kept_copy_is_counted():
    writer = Transaction(Snapshot())
    matrix = np.ones((5000, 384), np.float32)
    writer.add_nodes(pa.table({"_labels": ["a", "b"] * 2500, "v": vectors(matrix)}))
    writer.delete_nodes([0])
    graph = writer.snapshot
    rows, size = np.flatnonzero(graph.nodes_labelled(["a"]))[:1], graph.nbytes
    assert peak_bytes(lambda: graph.select_nodes(rows).table()) < 1 << 16
    copy = graph.stored_node_property("v")
    assert graph.nbytes == size + copy.nbytes


@pytest.mark.parametrize(
    "dtype, held, name",
    [
        ("f4", "f4", "float"),
        ("f2", "f4", "float"),
        ("i1", "i1", "integer"),
        ("u1", "u1", "integer"),
    ],
)
def test_narrow_vectors_stay_narrow_and_read_wide(store, dtype, held, name):
    matrix = np.random.default_rng(0).uniform(0, 100, (200, 64)).astype(dtype)
    add(store, v=vectors(matrix))
    add(store, v=[matrix[0].tolist(), None])
    store.evict(1)
    graph = store.snapshot("g")
    assert graph.describe()["nodeProperties"] == {"v": f"list<{name}>"}
    assert graph.nodes["v"].type.value_type.bit_width == 64
    assert graph.node_property("v").to_pylist() == [*matrix.tolist(), matrix[0].tolist(), None]
    assert np.asarray(graph.stored_node_property("v").values).dtype == held
    assert graph.nbytes < 2 * matrix.astype(held).nbytes + 30_000


@pytest.mark.parametrize(
    "dtype, value",
    [("f4", 0.1), ("f4", 2**24 + 1), ("f4", 1e300), ("i1", 128), ("u1", -1), ("i1", 0.5)],
)
@pytest.mark.parametrize("count", [1, 5])
def test_a_value_that_does_not_fit_a_narrow_vector_stays_whole(store, dtype, value, count):
    add(store, v=vectors(np.ones((3, 1), dtype)))
    add(store, v=[[value]] * count)
    add(store, v=vectors(np.ones((1, 1), "i1")))
    store.evict(1)
    assert store.snapshot("g").nodes["v"].to_pylist() == [[1]] * 3 + [[value]] * count + [[1]]


def test_edges_are_added_between_rows():
    writer = Transaction(Snapshot())
    writer.add_nodes(pa.table({"_id": list("abc")}))
    writer.delete_node("a")
    writer.add_edges_between([0, 1], [1, 1], pa.table({"_label": ["x", None], "w": [1, 2]}))
    writer.add_edges_between([1], [0], pa.table({}))
    assert [tuple(edge.values()) for edge in writer.snapshot.edges.to_pylist()] == [
        ("b", "c", "x", 1),
        ("c", "c", None, 2),
        ("c", "b", None, None),
    ]


def test_only_new_ids_have_a_longest_length(store, monkeypatch):
    longest = "é" * (MAX_ID_BYTES // 2)
    add(store, _id=[longest])
    with pytest.raises(TooLarge, match="longer than 8,192 bytes"):
        add(store, _id=["short", longest + "x"])
    with pytest.raises(TooLarge), store.write("g") as writer:
        writer.add_edges(pa.table({"_from": ["short"], "_to": [longest + "x"]}))
    monkeypatch.setattr("densigraph.graph_store.batch.MAX_ID_BYTES", 10)
    store.evict(1)
    add(store, _id=[longest], p=[1])
    assert store.snapshot("g").node(longest)["p"] == 1


def test_readers_that_come_together_share_one_copy_of_a_layered_column():
    transaction = Transaction(Snapshot.empty())
    for ids in (range(15_000), range(15_000, 20_000)):
        vectors = pa.FixedSizeListArray.from_arrays(np.ones(384 * len(ids), np.float32), 384)
        transaction.add_nodes(pa.table({"_id": ids, "v": vectors}))
    snapshot, together = transaction.snapshot, Barrier(8)
    assert len(snapshot.node_columns["v"].layers) == 2

    def read(_):
        together.wait()
        return snapshot.stored_node_property("v")

    with ThreadPoolExecutor(8) as pool:
        copies = list(pool.map(read, range(8)))
    assert all(copy is copies[0] for copy in copies)


@pytest.mark.parametrize("value", [2.0, 0.1])
def test_joining_layers_of_vectors_takes_no_more_than_the_graph_has_room_for(value):
    reserved = []
    writer = Transaction(Snapshot(), reserved.append)
    matrix = np.random.default_rng(0).random((10_000, 384), np.float32)
    writer.add_nodes(pa.table({"_id": range(10_000), "v": vectors(matrix)}))
    before = writer.snapshot.nbytes
    writer.set_node_properties([7, 9000], {"v": pa.array([[value] * 384, None])})
    graph = writer.snapshot
    size, is_widened = graph.nbytes, value == 0.1
    assert sum(reserved) == pytest.approx((size - before) * is_widened, rel=0.01)

    tracemalloc.start()
    in_arrow = peak_bytes(lambda: graph.stored_node_property("v"))
    in_numpy = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert in_arrow + in_numpy < size - before + (6 << 20)
    expected = matrix.astype(np.float64)
    expected[7] = value
    read = graph.node_property("v")
    assert np.flatnonzero(read.is_null()).tolist() == [9000]
    assert np.array_equal(read.flatten(), np.delete(expected, 9000, axis=0).ravel())


@pytest.mark.parametrize("seed", range(5))
def test_vectors_of_any_length_and_width_read_back_as_last_written(seed, monkeypatch):
    monkeypatch.setattr("densigraph.graph_store.column._BLOCK_BYTES", 64)
    random, writer = np.random.default_rng(seed), Transaction(Snapshot())
    writer.add_nodes(pa.table({"_id": range(40), "v": vectors(np.ones((40, 2), np.float32))}))
    expected = [[1.0, 1.0]] * 40
    for _ in range(30):
        rows = random.choice(40, random.integers(1, 12), replace=False)
        kind = random.choice([np.float32, np.float64], p=[0.9, 0.1])
        lists = [random.random(random.integers(4)).astype(kind).tolist() for _ in rows]
        lists = [None if random.random() < 0.2 else each for each in lists]
        array = pa.array([[5.0], *lists], pa.list_(pa.from_numpy_dtype(kind)))[1:]
        writer.set_node_properties(rows, {"v": array})
        for row, each in zip(rows, lists, strict=True):
            expected[row] = each
        assert writer.snapshot.node_property("v").to_pylist() == expected
        some = random.integers(40, size=20)
        read = writer.snapshot.node_property("v", some)
        assert read.to_pylist() == [expected[row] for row in some]
