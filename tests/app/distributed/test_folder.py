import json
import re
import sys
from decimal import Decimal
from pathlib import Path
from threading import Thread

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from benchmarks import shapes
from densigraph.algorithms.dbscan import dbscan
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.workers import Workers
from tests.servers import eventually

XY = "--node-property", "x,y"


def save(table, *names, group=700):
    """The table as the folder `in`, cut evenly into these files, and whole as `in.parquet`."""
    length = -(-len(table) // len(names))
    for at, name in enumerate(names):
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(
            table.slice(at * length, length), Path("in", name), row_group_size=group
        )
    parquet.write_table(table, "in.parquet")


def tied(size=4000):
    x, y = np.random.default_rng(0).integers(0, 80, (2, size))
    x[:600], y[:600] = x[0], y[0]
    return {"x": pa.array(x, pa.int16(), mask=np.arange(size) % 97 == 5), "y": y.astype("f4")}


def labelled(folder="out"):
    return pa.concat_tables(
        parquet.ParquetFile(path).read() for path in sorted(Path(folder).rglob("*.*"))
    )


def check(command, *options, only_for_folder=()):
    """The stats of the folder, whose labels must be those of the single file."""
    options = "-p", "dbscan", "--json", *options
    whole = command("cluster", "in.parquet", *options, "-o", "out.parquet")
    parts = command(
        "cluster", "in", *options, "-o", "out", "--partition-size", 400, *only_for_folder
    )
    assert not whole.refusal and not parts.refusal, (whole, parts)
    expected, found = parquet.read_table("out.parquet"), labelled()
    assert found.column_names == expected.column_names
    assert found.to_pylist() == expected.to_pylist()
    stats, expected = json.loads(parts.stdout), json.loads(whole.stdout)
    assert all(stats[key] == expected[key] for key in expected if key.endswith("Count"))
    assert stats["clusterCount"] > 5 and stats["partitionCount"] > 5
    assert not list(Path().glob(".*"))
    return stats


@pytest.mark.parametrize(
    ("ids", "options"),
    [
        ({}, ()),
        ({"ID": np.random.default_rng(1).permutation(4000)}, ()),
        ({"id": np.arange(4000)[::-1] % 3999}, ()),
        (
            {"name": [f"{'éz'[n % 2]}{n * 7919 % 4000}" for n in range(4000)]},
            ("--id-column", "name"),
        ),
    ],
    ids=["rows", "an id column", "an id that repeats", "a named id"],
)
def test_a_folder_gets_the_labels_of_one_file(command, dask, ids, options):
    save(pa.table(tied() | ids), "a.parquet", "b/c.parquet", "d.parquet")
    Path("in/_SUCCESS").touch()
    far = "--scheduler", dask.address
    stats = check(command, *XY, "--eps", 1, "--min-pts", 4, *options, only_for_folder=far)
    assert (stats["ranOn"], stats["skippedCount"]) == ("dask", 42)


def test_places_are_found_and_clustered_with_no_scheduler(command):
    rng = np.random.default_rng(0)
    latitude = [Decimal(f"{value:.2f}") for value in rng.uniform(89, 90, 3000)]
    table = pa.table(
        {"Lat": latitude, "Lon": rng.uniform(-180, 180, 3000), "cluster": ["a"] * 3000}
    )
    save(table, "1.parquet", "2.parquet", group=10**6)
    assert "ranOn" not in check(command, "--eps", 2500)


def test_vectors_may_be_missing(command):
    vectors = [None if n % 50 == 0 else v for n, v in enumerate(shapes.blobs(3000, 3).tolist())]
    save(pa.table({"v": vectors}), "1.parquet", "2.parquet", group=90)
    assert check(command, "--eps", 1.5, "--metric", "manhattan")["skippedCount"] == 60


def test_killing_a_worker_changes_no_label(command, dask):
    def kill():
        eventually(lambda: list(Path().glob(".out.*/results-*")))
        dask.remove(dask.workers.pop())

    save(pa.table(dict(zip("xy", shapes.blobs(20_000, 2).T, strict=True))), "a.parquet")
    (killer := Thread(target=kill)).start()
    check(command, *XY, "--eps", 0.3, only_for_folder=("--scheduler", dask.address))
    killer.join()
    assert len(dask.workers) == 1
    dask.workers += dask.add_workers(1)


@pytest.mark.skipif(sys.platform != "linux", reason="reads a peak from /proc")
def test_a_folder_of_three_times_the_memory_limit(command, dask, idle_dask):
    """Long rows make it quick. benchmarks/beyond_memory.py does it with coordinates alone."""
    limit, note = 480 << 20, pa.DictionaryArray.from_arrays(np.zeros(200_000, "i4"), ["?" * 7600])
    points = shapes.blobs(len(note), 2)
    Path("in").mkdir()
    table = pa.table({"x": points[:, 0], "y": points[:, 1], "note": note})
    parquet.write_table(table, "in/a.parquet", store_schema=False)  # to be read as plain text
    assert len(note) * len(note[0].as_py()) > 3 * limit
    idle_dask.add_workers(1, f"--memory-limit={limit}")  # `dask` has left the kernels compiled
    options = "-p", "dbscan", "--eps", 0.2, "--scheduler", idle_dask.address
    assert not command("cluster", "in", "-o", "out", *options).refusal
    [status] = idle_dask.client.run(Path("/proc/self/status").read_text).values()
    assert int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) << 10 < limit
    labels = parquet.read_table("out", columns=["cluster"])[0]
    assert np.array_equal(labels, dbscan(PointSpace(points), 0.2, 5, Workers()))


@pytest.mark.parametrize(
    ("second", "options", "cause"),
    [
        ({}, XY, "needs --eps"),
        ({}, (*XY, "--eps", 1, "--transform", "minmax"), "cannot take transform"),
        ({}, (*XY, "--eps", 1, "--metric", "cosine"), "takes the metrics"),
        ({}, (*XY, "--eps", 1, "-o", "in/out"), "within the input"),
        ({}, (*XY, "--eps", 1, "-o", "out.csv"), "a folder of Parquet"),
        ({}, (*XY, "--eps", 1, "-o", "."), "never overwritten"),
        ({}, ("--node-property", "x,z", "--eps", 1), "'z'"),
        ({}, (*XY, "--eps", 1, "--id-column", "x"), "'x' has empty or repeated values"),
        ({}, (*XY, "--eps", 1, "--scheduler", "nonsense"), "DASK_SCHEDULER"),
        ({"y": None}, (*XY, "--eps", 1), "b.parquet: `column`: there is no column 'y'"),
        ({"y": ["one"]}, (*XY, "--eps", 1), "b.parquet: nodeProperty: 'y' holds string"),
        ({"x": [91]}, ("--latitude", "x", "--longitude", "y", "--eps", 1), "Row 1 of /"),
        (b"x,y\n1,2\n", (*XY, "--eps", 1), "b.parquet: Parquet"),
    ],
)
def test_what_cannot_be_done_is_named_and_leaves_nothing(command, second, options, cause):
    save(pa.table({"x": [1, 2], "y": [1, 2]}), "a.parquet")
    if isinstance(second, bytes):
        Path("in/b.parquet").write_bytes(second)
    else:
        columns = {name: cells for name, cells in ({"x": [1], "y": [3]} | second).items() if cells}
        parquet.write_table(pa.table(columns), "in/b.parquet")
    assert cause in command("cluster", "in", "-p", "dbscan", *options).refusal
    assert sorted(path.name for path in Path().iterdir()) == ["in", "in.parquet"]


def test_a_single_file_can_use_the_cluster(command, dask, monkeypatch):
    save(pa.table(tied(700)), "a.parquet")
    command("cluster", "in.parquet", *XY, "-o", "here.csv")
    monkeypatch.setenv("DENSIGRAPH_DASK_MIN_SECONDS", "0")
    done = command("cluster", "in.parquet", *XY, "-o", "there.csv", "--scheduler", dask.address)
    assert "dask" in done.stderr and Path("there.csv").read_text() == Path("here.csv").read_text()
