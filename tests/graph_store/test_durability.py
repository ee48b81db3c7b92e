"""Nothing acknowledged is lost, and nothing is left half written."""

import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

from densigraph.graph_store.backup import backup
from densigraph.graph_store.database import FILE_NAME
from densigraph.graph_store.errors import FolderUnusable, StorageFull
from densigraph.graph_store.store import Store

SIZE = 20_000


def write_round(store):
    """Replace half of the nodes, chain the new ones, and stamp all with the round's number."""
    with store.write("g") as writer:
        graph = writer.snapshot
        number = last_round(graph) + 1
        writer.delete_nodes(np.arange(max(0, graph.node_count - SIZE)))
        ids = np.arange(SIZE) + number * SIZE
        writer.add_edges(pa.table({"_from": ids[:-1], "_to": ids[1:], "km": ids[1:] / 2}))
        rows = np.arange(writer.snapshot.node_count)
        writer.write_back(writer.snapshot, rows, {"round": pa.repeat(number, len(rows))})
    return number


def last_round(graph):
    """The number of the round that the graph shows, which must be whole."""
    if not graph.node_count:
        return 0
    [number] = graph.node_property("round").unique().to_pylist()
    kept = min(number, 2)
    assert (graph.node_count, graph.edge_count) == (kept * SIZE, kept * (SIZE - 1))
    assert graph.edge_property("km")[-1].as_py() == ((number + 1) * SIZE - 1) / 2
    return number


def test_a_killed_writer_leaves_every_acknowledged_write(store, folder):
    store.close()
    for delay in np.random.default_rng(0).uniform(0, 0.1, 4):
        command = [sys.executable, "-m", "tests.graph_store.test_durability", folder]
        root = Path(__file__).parents[2]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=root) as writer:
            try:
                first = writer.stdout.readline()
                with pytest.raises(FolderUnusable, match="Another Densigraph process"):
                    Store(folder)
                time.sleep(delay)
            finally:
                writer.kill()
            acknowledged = int([first, *writer.stdout][-1])
        with closing(Store(folder)) as again:
            assert last_round(again.snapshot("g")) in (acknowledged, acknowledged + 1)


def fails_alone(store):
    with pytest.raises(StorageFull, match="none of it was stored"), store.write("g") as writer:
        writer.add_nodes(pa.table({"x": np.arange(1e6)}))
    assert last_round(store.snapshot("g")) == 1
    store.evict(1)
    assert last_round(store.snapshot("g")) == 1
    with store.write("g") as writer:
        writer.patch_node(str(SIZE), {"small": True})


def test_a_write_that_the_disk_cuts_short_fails_alone(store):
    write_round(store)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (16 << 20, limits[1]))
    try:
        fails_alone(store)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert write_round(store) == 2


def test_a_write_that_would_fill_the_disk_fails_alone(store, monkeypatch):
    write_round(store)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10 << 20))
    fails_alone(store)


def test_a_commit_takes_its_room_in_the_file_at_once(store, folder):
    """Or a disk that fills later would leave it stuck in the log, and block all writes."""
    with store.write("g") as writer:
        writer.add_nodes(pa.table({"x": np.arange(1e5)}))
    assert (folder / FILE_NAME).stat().st_size > 800_000


def test_churn_does_not_grow_the_folder(store, folder):
    def churn(rounds):
        for _ in range(rounds):
            write_round(store)
            with store.write("hub") as writer:  # One delete takes all of these edges.
                writer.add_edges(pa.table({"_from": ["hub"] * SIZE, "_to": range(SIZE)}))
            with store.write("hub") as writer:
                writer.delete_node("hub")
        return store.loaded_bytes

    store.create("hub")
    loaded = churn(5)
    assert churn(60) < 2 * loaded
    assert (folder / FILE_NAME).stat().st_size < 2 * loaded
    assert (folder / f"{FILE_NAME}-wal").stat().st_size < 33 << 20
    store.drop("g")
    store.drop("hub")
    assert sum(file.stat().st_size for file in folder.iterdir()) < 1 << 19


def test_a_backup_beside_a_writer_restores(store, folder, tmp_path):
    write_round(store)
    copies = [tmp_path / "backups" / str(n) for n in range(3)]
    with ThreadPoolExecutor(1) as pool:
        copying = pool.submit(lambda: [backup(folder, copy) for copy in copies])
        while not copying.done():
            write_round(store)
        copying.result()
    for copy in copies:
        assert [file.name for file in copy.iterdir()] == [FILE_NAME]
        with closing(Store(copy)) as restored:
            assert write_round(restored) >= 2


def test_a_backup_overwrites_nothing(store, folder, tmp_path):
    store.close()
    backup(folder, tmp_path / "copy")
    for destination in (folder, tmp_path / "copy"):
        with pytest.raises(FolderUnusable, match="not empty"):
            backup(folder, destination)
    with pytest.raises(FolderUnusable, match="not a data folder"):
        backup(tmp_path / "mistyped", tmp_path / "other")


if __name__ == "__main__":
    victim = Store(Path(sys.argv[1]))
    while True:
        print(write_round(victim), flush=True)
