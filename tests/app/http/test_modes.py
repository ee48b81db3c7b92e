import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from densigraph.app.pipeline.modes import modes_of
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.graph_store.files.tables import MEDIA_TYPES
from tests.servers import answered, refused

HDBSCAN = "/v1/graphs/example/algo/hdbscan"
SMALL = {"minClusterSize": 3, "minSamples": 2}
LINE = [{"_id": f"n{x:02}", "x": x} for x in (50, 0, 1, 2, 3, 20, 21, 22)]
DBSCAN = {"nodeProperty": ["x"], "eps": 1, "minPts": 2}


@pytest.fixture
def line(api, graph):
    answered(api.post(f"{graph}/nodes", json=LINE))
    return graph


def test_run_and_stats_on_the_example(api):
    run = answered(api.post(f"{HDBSCAN}/run", json=SMALL))
    assert run["rows"] == [
        {"nodeId": id_, "cluster": 0, "outlierScore": 2 / 3 if id_ == "O" else 0.5}
        for id_ in "ABCDEFGHIJKLMNO"
    ]
    stats = answered(api.post(f"{HDBSCAN}/stats", json=SMALL))
    assert stats.pop("notices") == run["notices"]
    assert stats.pop("computeTimeMs") >= 0 <= run["stats"].pop("computeTimeMs")
    assert stats == run["stats"]
    assert (stats["nodeCount"], stats["clusterCount"], stats["noiseCount"]) == (15, 1, 0)
    assert stats["avgOutlierScore"] == pytest.approx(0.51111, abs=1e-5)


def test_a_stream_has_the_rows_of_a_run_in_each_format(api):
    rows = answered(api.post(f"{HDBSCAN}/run", json=SMALL))["rows"]

    def stream(accept, format):
        response = api.post(f"{HDBSCAN}/stream", json=SMALL, headers={"Accept": accept})
        assert response.headers["content-type"].startswith(MEDIA_TYPES[format])
        assert response.headers["x-row-count"] == "15"
        return response

    for accept in ("*/*", "application/json", "text/csv;q=0.5, application/x-ndjson"):
        assert [json.loads(line) for line in stream(accept, "ndjson").iter_lines()] == rows
    table = list(csv.DictReader(io.StringIO(stream("*/*, text/csv", "csv").text)))
    assert table == [{name: str(value) for name, value in row.items()} for row in rows]
    arrow = stream(MEDIA_TYPES["arrow"], "arrow")
    assert pa.ipc.open_stream(arrow.content).read_all().to_pylist() == rows


def test_a_streams_notices_are_in_its_task(api):
    response = api.post(f"{HDBSCAN}/stream", json=SMALL)
    [notice] = answered(api.get(f"/v1/tasks/{response.headers['x-task-id']}"))["stats"]["notices"]
    assert response.headers["x-notices"] == notice["code"]


def test_limit_order_and_yield(api, line):
    def ids(**shape):
        config = DBSCAN | {"yield": ["nodeId"]} | shape
        rows = answered(api.post(f"{line}/algo/dbscan/run", json=config))["rows"]
        return [node_id for (node_id,) in map(dict.values, rows)]

    assert ids() == ids(limit=-1) == ids(limit=2**63) == [node["_id"] for node in LINE]
    assert ids(limit=0) == []
    assert ids(order="asc", limit=2) == ["n50", "n00"]
    assert ids(order="desc", limit=4) == ["n20", "n21", "n22", "n00"]


def test_a_procedure_with_no_clusters_is_ordered_by_its_measure(api, line):
    config = {"nodeProperty": ["x"], "minSamples": 1, "order": "desc", "limit": 2}
    rows = answered(api.post(f"{line}/algo/mst/run", json=config))["rows"]
    assert [row["weight"] for row in rows] == [28, 17]


@pytest.mark.parametrize(
    ("db", "stored"),
    [
        ({"property": "c"}, {"c": -1}),
        ({"property": {"cluster": "c", "pointType": "t"}}, {"c": -1, "t": "noise"}),
        ({"pointType": "t"}, {"t": "noise"}),
    ],
)
def test_a_write_stores_columns_and_names_its_task(api, line, db, stored):
    written = answered(api.post(f"{line}/algo/dbscan/write", json=DBSCAN | {"db": db}))
    assert (written["nodesWritten"], written["clusterCount"]) == (8, 2)
    assert answered(api.get(f"{line}/nodes/n50")) == LINE[0] | {"_labels": []} | stored
    task = answered(api.get(f"/v1/tasks/{written['task_id']}"))
    assert (task["status"], task["progress"], task["stats"]) == ("completed", 100, written)


def test_a_second_write_takes_the_label_from_a_skipped_node(api, line):
    write = {"json": DBSCAN | {"db": {"property": "c"}}}
    answered(api.post(f"{line}/algo/dbscan/write", **write))
    assert answered(api.patch(f"{line}/nodes/n03", json={"x": None}))["c"] == 0
    written = answered(api.post(f"{line}/algo/dbscan/write", **write))
    assert (written["nodesWritten"], written["skippedCount"]) == (7, 1)
    assert "c" not in answered(api.get(f"{line}/nodes/n03"))


def test_a_write_cannot_replace_its_own_input(api, line):
    config = DBSCAN | {"db": {"property": "x"}}
    assert "reads 'x'" in refused(api.post(f"{line}/algo/dbscan/write", json=config))


def test_an_estimate_computes_nothing(api):
    estimate = answered(api.post(f"{HDBSCAN}/estimate"))
    assert (estimate["nodeCount"], estimate["edgeCount"], estimate["fits"]) == (15, 23, True)
    assert 0 < estimate["requiredBytes"] < estimate["budgetBytes"]


def test_one_shot_calls_match_stored_ones_and_store_nothing(api, line):
    graphs = answered(api.get("/v1/graphs"))
    once = answered(api.post("/v1/algo/dbscan/run", json=DBSCAN | {"nodes": LINE}))
    assert once["rows"] == answered(api.post(f"{line}/algo/dbscan/run", json=DBSCAN))["rows"]
    edges = answered(api.get("/v1/graphs/example/edges"))["rows"]
    assert answered(api.post("/v1/algo/hdbscan/stats", json={"edges": edges}))["nodeCount"] == 15
    assert answered(api.get("/v1/graphs")) == graphs
    assert "stores nothing" in refused(api.post("/v1/algo/hdbscan/write", json={"edges": edges}))
    assert "nodes" in refused(api.post("/v1/algo/hdbscan/run", json=SMALL))
    assert "array" in refused(api.post("/v1/algo/hdbscan/run", json={"nodes": "A"}))


def test_discovery_lists_the_registry(api):
    algos = {algo["name"]: algo for algo in answered(api.get("/v1/algos"))["algos"]}
    assert {name: tuple(algo["modes"]) for name, algo in algos.items()} == {
        name: modes_of(procedure) for name, procedure in PROCEDURES.items()
    }
    assert algos["hdbscan"]["config"]["properties"]["minSamples"]["default"] == 5


@pytest.mark.parametrize("size", [5000, 80_000], ids=["whole", "in pieces"])
def test_interleaved_streams_are_whole(api, graph, size):
    text = "id,x\n" + "".join(f"n{x},{x}\n" for x in range(size))
    answered(api.post(f"{graph}/nodes?format=csv", content=text))
    path = f"{graph}/algo/dbscan/stream"
    with (
        api.stream("POST", path, json=DBSCAN) as joined,
        api.stream("POST", path, json=DBSCAN | {"eps": 0.5}) as apart,
    ):
        pairs = list(zip(joined.iter_lines(), apart.iter_lines(), strict=True))
    assert len(pairs) == size == int(joined.headers["x-row-count"])
    assert [(json.loads(a)["cluster"], json.loads(b)["cluster"]) for a, b in pairs] == [
        (0, -1)
    ] * size


def test_overlapping_runs_give_the_answers_of_lone_ones(api, graph):
    points = np.random.default_rng(0).random((2000, 2)).tolist()
    api.post(f"{graph}/nodes", json=[{"_id": at, "v": point} for at, point in enumerate(points)])

    def run(samples):
        config = {"nodeProperty": "v", "minSamples": samples}
        return answered(api.post(f"{graph}/algo/hdbscan/run", json=config))["rows"]

    with ThreadPoolExecutor(8) as clients:
        together = list(clients.map(run, range(1, 9)))
    path = "/v1/algo/hdbscan/run"
    nodes = answered(api.get(f"{graph}/nodes?limit=-1"))["rows"]
    for samples, rows in enumerate(together, 1):
        config = {"nodes": nodes, "nodeProperty": "v", "minSamples": samples}
        assert rows == answered(api.post(path, json=config))["rows"]
