import doctest
import re
import subprocess
import sys

import pytest

import densigraph_client as dg
from densigraph.app.service.task import TaskRecord
from tests.servers import ROOT, answered

CONFIG = {"minClusterSize": 3, "minSamples": 2}


def test_the_documented_examples_run(server, monkeypatch):
    monkeypatch.setenv("DENSIGRAPH_URL", server.url)
    monkeypatch.setenv("no_proxy", "*")
    text = "\n".join(re.findall(r"```pycon\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.S))
    examples = doctest.DocTestParser().get_doctest(text, {}, "client.md", None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(examples)
    assert failed == 0 < attempted


def test_it_needs_nothing_but_httpx(server):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["densigraph", "numpy", "pandas", "pyarrow", "networkx"]))
from densigraph_client import Client
with Client({server.url!r}, trust_env=False) as client:
    graph = client.create_graph("bare")
    graph.add_edges({{"_from": [1, 2], "_to": [2, 3]}})
    print([row["cluster"] for row in graph.stream("dbscan", eps=1, min_pts=2)])
    graph.drop()
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT / "client")
    assert printed == b"[0, 0, 0]\n"


def test_every_way_to_read_gives_the_rows_of_the_api(client, api):
    rows = answered(api.post("/v1/graphs/example/algo/hdbscan/run", json=CONFIG))["rows"]
    example = client.graph("example")
    task = example.start("hdbscan", "stream", **CONFIG)
    assert example.run("hdbscan", min_cluster_size=3, min_samples=2).rows == rows
    assert task.result().rows == rows
    for stream in (example.stream("hdbscan", **CONFIG), task.stream()):
        assert list(stream) == stream.to_arrow().to_pylist() == rows
        assert stream.notice_codes == [notice["code"] for notice in task.result().notices] != []
    assert client.run("hdbscan", edges=example.edges(), **CONFIG).stats["nodeCount"] == len(rows)
    assert example.run("hdbscan", yield_=["nodeId"], limit=1).rows == [{"nodeId": "A"}]
    assert list(example.stream("hdbscan", limit=0)) == []


def test_the_modes_without_rows_give_stats(client):
    example = client.graph("example")
    task = example.start("hdbscan", "stats", **CONFIG)
    assert task.result().stats["nodeCount"] == example.stats("hdbscan").stats["nodeCount"] == 15
    assert example.estimate("hdbscan").stats["fits"]
    with pytest.raises(TypeError, match="no rows"):
        list(task.stream())


def test_the_typed_answers_have_the_keys_of_the_server(client, stored):
    assert dg.TaskRecord.__annotations__.keys() == TaskRecord.model_fields.keys()
    assert dg.GraphInfo.__annotations__.keys() == stored.describe().keys()
    assert stored.name in client.graphs()
    assert "write" in client.procedures()["hdbscan"]["modes"]


def test_problems_become_exceptions(client):
    with pytest.raises(dg.NotFound, match="absent"):
        list(client.graph("absent").stream("hdbscan"))
    with pytest.raises(dg.InvalidRequest) as caught:
        client.graph("example").run("hdbscan", min_cluster_size=0)
    assert (caught.value.status, caught.value.field) == (422, "minClusterSize")
    task = client.graph("example").start("hdbscan", node_property="height")
    with pytest.raises(dg.InvalidRequest, match="height"):
        task.wait()


def test_keys_tasks_and_a_server_that_goes_away(serve, tmp_path):
    server = serve(module="tests.gated", api_key="secret", max_tasks=1, example=True)
    gate, seen = tmp_path / "gate", []
    with (
        dg.Client(server.url, api_key="wrong", trust_env=False) as stranger,
        pytest.raises(dg.AccessDenied),
    ):
        stranger.graphs()
    with dg.Client(server.url, api_key="secret\n", trust_env=False) as client:
        example = client.graph("example")
        task = example.start("gated", gate=str(gate))
        with pytest.raises(TimeoutError):
            task.wait(0.1, on_progress=seen.append)
        assert {record["status"] for record in seen} <= {"pending", "running"} and seen
        assert client.tasks()[0]["task_id"] == task.id
        with pytest.raises(dg.Busy) as caught:
            example.run("hdbscan")
        assert caught.value.retry_after > 0
        task.cancel()
        with pytest.raises(dg.Conflict):
            task.result()

        example.add_nodes({"text": ["x" * 1000] * 60_000})  # more than the sockets hold
        rows = iter(example.nodes())
        assert next(rows)["_id"] == "A"
        server.process.kill()
        with pytest.raises(dg.ShortStream):
            list(rows)
        with pytest.raises(dg.ConnectionFailed, match=r"127\.0\.0\.1"):
            client.graphs()
