"""Files of every format open whole, and damage is never taken for data."""

import gzip
import os
import signal
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from densigraph.graph_store import database
from densigraph.graph_store.backup import backup
from densigraph.graph_store.database import FILE_NAME
from densigraph.graph_store.errors import FolderUnusable, WouldReplace
from densigraph.graph_store.store import Store
from tests.graph_store.test_store import add, run_sql


def unpack(version, folder):
    packed = Path(__file__).with_name(f"format_{version}.sqlite.gz").read_bytes()
    folder.mkdir(exist_ok=True)
    (folder / FILE_NAME).write_bytes(gzip.decompress(packed))
    return folder


def content(graph):
    """All that a graph holds, in a form that can be compared."""
    models = {
        name: (model.description, {key: array.tolist() for key, array in model.arrays.items()})
        for name, model in graph.models.items()
    }
    next_keys = graph.node_set.next_key, graph.edge_set.next_key
    return graph.nodes, graph.edges, graph.written_properties, graph.unrecorded, models, next_keys


def contents(folder):
    with closing(Store(folder)) as store:
        return {name: content(store.snapshot(name)) for name in store.names()}


def write_results(store, name, values, rows=(1,), graph="g"):
    with store.write(graph) as writer:
        writer.write_back(writer.snapshot, rows, {name: pa.array(values)})


@pytest.mark.parametrize("length", [0, 30, 200])
def test_a_damaged_graph_is_named_and_can_be_dropped(store, folder, length):
    add(store, p=range(100))
    store.evict(1)
    run_sql(folder, f"UPDATE chunks SET data = substr(data, 1, {length})")
    with pytest.raises(FolderUnusable, match="'g' is damaged"):
        store.snapshot("g")
    store.drop("g")


def test_a_file_of_format_1_opens(tmp_path):
    """Every release must pass this with the file as it is. Never write it again."""
    with closing(Store(unpack(1, tmp_path))) as store:
        assert store.names() == ["empty", "g"]
        add(store, _id=["1"])
        graph = store.snapshot("g")
    assert graph.node_ids.to_pylist() == ["0", *map(str, range(2, 1100)), "1"]
    assert graph.node_property("n").to_pylist() == [None, *range(2, 1100), None]
    assert graph.node("5") == {
        "_id": "5",
        "_labels": ["a", "b"],
        "n": 5,
        "flag": True,
        "name": "Xánthi",
        "at": datetime(2020, 1, 2, tzinfo=UTC),
        "vector": [0.5, None],
    }
    assert graph.node("9")["name"] == "nine"
    assert graph.edges.to_pylist() == [
        {"_from": "2", "_to": "3", "_label": "road", "km": 2.5},
        {"_from": "4", "_to": "0", "_label": None, "km": None},
    ]


def test_a_file_of_format_2_opens(tmp_path):
    """Every release must pass this with the file as it is. Never write it again."""
    with closing(Store(unpack(2, tmp_path))) as store:
        assert store.names() == ["empty", "g", "new"]
        old, graph = store.snapshot("g"), store.snapshot("new")
        write_results(store, "group", [5], rows=[0], graph="new")
        with pytest.raises(WouldReplace, match="node 'b'"):
            write_results(store, "group", [5], rows=[1], graph="new")
    assert (old.node_count, old.unrecorded) == (1099, {"n", "flag", "name", "at", "vector"})
    assert graph.nodes.to_pydict() == {
        "_id": ["a", "b", "c"],
        "_labels": [["x"], [], []],
        "small": [[0.5, -2.0], [], [0.1]],
        "bytes": [[-128, 127], [], None],
        "group": [0, 7, -1],
    }
    assert graph.edges.to_pylist() == [{"_from": "a", "_to": "c", "_label": "road", "km": 1.5}]
    assert (graph.written_properties, graph.unrecorded) == ({"group"}, set())
    model = graph.model("rings")
    assert model.description == {"config": {"eps": 0.5}, "nextId": 3}
    assert model.arrays["points"].dtype == np.float32
    assert {name: array.tolist() for name, array in model.arrays.items()} == {
        "points": [[0, 1, 2], [3, 4, 5]],
        "ids": ["a", "b"],
        "none": [],
    }


def test_format_1_takes_results_only_of_a_propertys_own_type(tmp_path):
    with closing(Store(unpack(1, tmp_path))) as store:
        with pytest.raises(WouldReplace, match="'name'"):
            write_results(store, "name", [0] * 1099, rows=range(1099))
        write_results(store, "n", [0])
        add(store, _id=["3"], n=[-5], mine=[1])
    with closing(Store(tmp_path)) as store:
        write_results(store, "n", [0, 0], rows=[1, 3])
        with pytest.raises(WouldReplace, match="such as -5 on node '3'"):
            write_results(store, "n", [0], rows=[2])
        with pytest.raises(WouldReplace, match="loaded"):
            write_results(store, "mine", [0])


def migrate_and_die(folder, statements):
    """Open a folder, and kill this process as its nth SQL statement starts."""
    connect, counter = database.connect, count(1)

    def traced(*arguments):
        connection = connect(*arguments)
        connection.execute("PRAGMA cache_size = 1")  # So that unfinished work reaches the disk.
        connection.set_trace_callback(
            lambda _: next(counter) == statements and os.kill(os.getpid(), signal.SIGKILL)
        )
        return connection

    database.connect = traced
    Store(folder)


def test_a_kill_at_any_statement_of_the_migration_loses_nothing(tmp_path):
    expected = contents(unpack(1, tmp_path / "whole"))
    command = [sys.executable, "-m", "tests.graph_store.test_format", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    killed = list(tmp_path.glob("killed-*"))
    assert {run_sql(folder, "PRAGMA user_version")[0][0] for folder in killed} == {1, 2}
    assert len(killed) > 30
    for folder in killed:
        assert contents(folder) == expected


def test_a_backup_of_format_1_restores(tmp_path):
    backup(unpack(1, tmp_path / "old"), tmp_path / "copy")
    assert contents(tmp_path / "copy") == contents(tmp_path / "old")


def flip(folder, place, bit=0):
    data = bytearray((folder / FILE_NAME).read_bytes())
    data[place] ^= 1 << bit
    (folder / FILE_NAME).write_bytes(data)


def test_a_flipped_value_names_its_graph_and_spares_the_others(store, folder, tmp_path):
    store.create("other")
    add(store, x=[1234.5678])
    add(store, "other", x=[1.0])
    store.close()
    flip(folder, (folder / FILE_NAME).read_bytes().index(np.float64(1234.5678).tobytes()) + 6, 4)
    with pytest.raises(FolderUnusable, match="damaged, and so are their copies: 'g'"):
        backup(folder, tmp_path / "copy")
    for place in (folder, tmp_path / "copy"):
        with closing(Store(place)) as again:
            with pytest.raises(FolderUnusable, match="'g' is damaged"):
                add(again, x=[2.0])
            assert again.snapshot("other").node_property("x").to_pylist() == [1.0]


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM graphs WHERE name = 'new'",
        "UPDATE graphs SET next_node_key = 2 WHERE name = 'new'",
        "UPDATE graphs SET next_node_key = 'x' WHERE name = 'new'",
        "DELETE FROM columns WHERE name = 'group'",
        "DELETE FROM columns WHERE owner = 'model'",
        "UPDATE columns SET name = 'groop' WHERE name = 'group'",
        "DELETE FROM chunks WHERE name = 'group' AND layer = 1",
        "UPDATE chunks SET data = 7 WHERE owner = 'model'",
    ],
)
def test_a_lost_or_changed_row_names_its_graph(tmp_path, statement):
    run_sql(unpack(2, tmp_path), statement)
    with closing(Store(tmp_path)) as store:
        with pytest.raises(FolderUnusable, match="'new' is damaged"):
            store.snapshot("new")
        assert store.snapshot("g").node_count == 1099


@pytest.mark.parametrize("table", ["graphs", "names"])
def test_a_damaged_name_is_taken_from_the_other_list(tmp_path, table):
    expected = contents(unpack(2, tmp_path))
    run_sql(tmp_path, f"UPDATE {table} SET name = 'f' WHERE name = 'g'")
    assert contents(tmp_path) == expected


def outcome_of_flip(folder, place, bit, expected):
    """What one flipped bit does: "refused", or the number of graphs that it damages."""
    flip(unpack(2, folder), place, bit)
    try:
        store = Store(folder)
    except FolderUnusable:
        return "refused"
    with closing(store):
        assert store.names() == sorted(expected)
        damaged = 0
        for name in expected:
            try:
                store.bytes_to_load(name)
                assert content(store.snapshot(name)) == expected[name]
            except FolderUnusable as error:
                assert f"{name!r} is damaged" in str(error)
                damaged += 1
        return damaged


def test_no_flipped_bit_changes_a_graph_unnoticed(tmp_path):
    expected, random = contents(unpack(2, tmp_path / "whole")), np.random.default_rng(0)
    used = np.flatnonzero(np.fromfile(tmp_path / "whole" / FILE_NAME, np.uint8))
    outcomes = [
        outcome_of_flip(tmp_path / str(trial), place, random.integers(8), expected)
        for trial, place in enumerate(random.choice(used, 60))
    ]
    assert outcomes.count(1) > 30


def test_no_flipped_bit_in_a_page_s_header_gives_wrong_values(tmp_path):
    """Pages are shared, so such damage may take several graphs. Each must then say so."""
    expected, random = contents(unpack(2, tmp_path / "whole")), np.random.default_rng(0)
    pages = range(16384, (tmp_path / "whole" / FILE_NAME).stat().st_size, 16384)
    places = [page + offset for page in pages for offset in (0, 4, 8, 9)]
    outcomes = [
        outcome_of_flip(tmp_path / str(place), place, random.integers(8), expected)
        for place in places
    ]
    assert {2, 3} & set(outcomes)


def test_a_backup_that_was_cut_short_is_refused(store, folder, tmp_path, monkeypatch):
    add(store, x=[1])
    copy, seen = tmp_path / "copy", []

    def interrupt(*arguments):
        with pytest.raises(FolderUnusable, match="did not finish"):  # As a kill would leave it.
            Store(copy)
        seen.append(True)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("densigraph.graph_store.backup.damaged_graphs", interrupt)
        backup(folder, copy)
    assert seen
    with pytest.raises(FolderUnusable, match="did not finish"):
        Store(copy)
    backup(folder, copy)
    assert contents(copy)["g"] == content(store.snapshot("g"))
    os.truncate(copy / FILE_NAME, (copy / FILE_NAME).stat().st_size // 2)
    with pytest.raises(FolderUnusable):
        contents(copy)


if __name__ == "__main__":
    for statements in count(1):
        target = unpack(1, Path(sys.argv[1], f"killed-{statements}"))
        if not (child := os.fork()):
            migrate_and_die(target, statements)
            os._exit(0)
        if not os.waitpid(child, 0)[1]:
            break
