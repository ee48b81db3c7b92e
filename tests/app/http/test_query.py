import json
import re
from pathlib import Path

import httpx
import numpy as np
import pytest

from densigraph.app.procedures.registry import PROCEDURES
from tests.servers import answered, eventually, refused

EXAMPLE = "/v1/graphs/example"
ENDLESS = "MATCH (a), (b), (c), (d) WHERE a.x + b.x + c.x + d.x < 0 RETURN count(*)"
POINTS = {"nodeProperty": ["x", "y"]}
CONFIGS = {
    "dbscan": {"eps": 1, "minPts": 3},
    "subclu": {"eps": 1, "minPts": 3},
    "predict": {"points": [[0, 0], [50, 50]]},
    "evaluate": {"classProperty": "side"},
    "clusterSummary": {"properties": ["x", "side"]},
    "explain": {"nodeId": "3"},
    "changes": {"seedProperty": "side"},
    "kDistance": {"minPts": 3},
    "epsSweep": {"minPts": 3, "eps": [0.5, 1, 2]},
}


def ask(api, graph, query, headers=None, **parameters):
    body = {"query": query, "parameters": parameters}
    return api.post(f"{graph}/query", json=body, headers=headers)


def rows(api, graph, query, **parameters):
    return answered(ask(api, graph, query, **parameters))["rows"]


@pytest.fixture
def blobs(api, graph):
    points = np.random.default_rng(0).normal(size=(40, 2)) * 0.4 + np.repeat([[0], [9]], 20, axis=0)
    nodes = [
        {"_id": i, "x": x, "y": y, "side": i // 20} for i, (x, y) in enumerate(points.tolist())
    ]
    api.post(f"{graph}/nodes", json=nodes).raise_for_status()
    return graph


def test_the_examples_in_the_manual(api, graph):
    page = (Path(__file__).parents[3] / "docs" / "gql.md").read_text()
    examples = re.findall(r"```gql\n(.*?)```\n\n((?:[|>][^\n]*\n)*)", page, re.DOTALL)
    assert len(examples) == page.count("```gql") > 10
    for query, shown in examples:
        response = ask(api, graph, query)
        if shown.startswith(">"):
            assert refused(response) == shown[2:].strip()
        elif shown:
            header, _, *lines = (line[2:-2].split(" | ") for line in shown.splitlines())
            expected = [dict(zip(header, map(json.loads, line), strict=True)) for line in lines]
            assert (answered(response)["columns"], response.json()["rows"]) == (header, expected)
        else:
            assert answered(response)["rows"]


def test_the_example_graph_in_every_mode(api, graph):
    links = rows(api, EXAMPLE, "MATCH ()-[e]->() RETURN e._from AS a, e._to AS b")
    nodes = [f'({name}:user {{_id: "{name}"}})' for name in "ABCDEFGHIJKLMNO"]
    edges = ["({a})-[:connect]->({b})".format(**link) for link in links]
    rows(api, graph, "INSERT " + ",\n".join(nodes + edges))
    config = "{\n  minClusterSize: 3,\n  minSamples: 2\n}"

    run = answered(ask(api, graph, f"CALL algo.hdbscan({config}) YIELD nodeId, outlierScore"))
    assert run["rows"][-2:] == [
        {"nodeId": "N", "outlierScore": 0.5},
        {"nodeId": "O", "outlierScore": pytest.approx(2 / 3)},
    ]
    assert run["notices"]
    grouped = f"""CALL algo.hdbscan.stream({config}) YIELD nodeId, cluster
        RETURN cluster, COLLECT(nodeId) AS members, COUNT(nodeId) AS size GROUP BY cluster"""
    assert rows(api, graph, grouped) == [
        {"cluster": 0, "members": list("ABCDEFGHIJKLMNO"), "size": 15}
    ]
    stats = rows(api, graph, f"CALL algo.hdbscan.stats({config}) YIELD noiseCount, avgOutlierScore")
    assert stats == [{"noiseCount": 0, "avgOutlierScore": pytest.approx(0.51111, abs=1e-5)}]
    write = f"""CALL algo.hdbscan.write({config}, {{db: {{property: "hdb_cluster"}}}})
        YIELD task_id, nodesWritten, computeTimeMs, writeTimeMs"""
    [written] = rows(api, graph, write)
    record = answered(api.get(f"/v1/tasks/{written['task_id']}"))
    assert (written["nodesWritten"], record["status"]) == (15, "completed")
    assert answered(api.get(f"{graph}/nodes/O"))["hdb_cluster"] == 0


@pytest.mark.parametrize("name", PROCEDURES)
def test_gql_and_rest_agree(api, blobs, name):
    config = POINTS | CONFIGS.get(name, {})
    everything = [column.name for column in PROCEDURES[name].columns]
    for call, body in [
        (f"CALL algo.{name}($c)", config),
        (f"CALL algo.{name}.stream($c) RETURN *", config),
        (
            f"CALL algo.{name}($c) YIELD {', '.join(everything)} FILTER true",
            config | {"yield": everything},
        ),
    ]:
        expected = answered(api.post(f"{blobs}/algo/{name}/run", json=body))["rows"]
        assert rows(api, blobs, call, c=config) == expected != []
    for mode in ("stats", "estimate"):
        expected = answered(api.post(f"{blobs}/algo/{name}/{mode}", json=config))
        [found] = rows(api, blobs, f"CALL algo.{name}.{mode}($c) RETURN *", c=config)
        assert found | {"computeTimeMs": 0} == {"notices": []} | expected | {"computeTimeMs": 0}
    described = {row["name"] for row in rows(api, blobs, f"DESCRIBE ALGO {name}")}
    assert described >= {*config, *everything}


def test_rows_stream_as_ndjson(api):
    response = ask(api, EXAMPLE, "MATCH (n) RETURN n LIMIT 2", {"Accept": "application/x-ndjson"})
    assert [json.loads(line)["n"]["_id"] for line in response.text.splitlines()] == ["A", "B"]


def test_a_format_that_cannot_be_given_is_refused_before_any_change(api, graph):
    refused(ask(api, graph, "INSERT ()", {"Accept": "image/png"}), 406)
    assert answered(api.get(graph))["nodeCount"] == 0


@pytest.mark.parametrize(
    ("media_type", "result"),
    [
        ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "n.text"),
        ("application/vnd.apache.parquet", "{}"),
    ],
)
def test_a_result_that_cannot_be_written_undoes_the_change(api, graph, media_type, result):
    rows(api, graph, "INSERT ({balance: 100, text: $text})", text="a\x01")
    change = f"MATCH (n) SET n.balance = n.balance - 10 RETURN {result}"
    status = ask(api, graph, change, {"Accept": media_type}).status_code
    [(balance,)] = (row.values() for row in rows(api, graph, "MATCH (n) RETURN n.balance"))
    assert (status, balance) in [(422, 100), (200, 90)]


def test_faulty_requests(api):
    assert "nope" in refused(ask(api, "/v1/graphs/nope", "RETURN 1"), 404)
    assert "Did you mean 'query'" in refused(api.post(f"{EXAMPLE}/query", json={"querry": ""}))
    assert "no task" in refused(ask(api, EXAMPLE, "STOP 'nothing'"), 404)


@pytest.mark.parametrize("end", ["stop", "hang up"])
def test_a_running_query_can_be_ended(api, graph, end):
    api.post(f"{graph}/nodes", json=[{"x": x} for x in range(2000)])
    if end == "stop":
        task = answered(ask(api, graph, ENDLESS, {"Prefer": "respond-async"}), 202)["task_id"]
        assert rows(api, graph, "SHOW TASKS")[0]["task_id"] == task
        assert rows(api, graph, "STOP $id", id=task)[0]["status"] == "cancelled"
    else:
        with pytest.raises(httpx.ReadTimeout):
            api.post(f"{graph}/query", json={"query": ENDLESS}, timeout=0.5)

    def statuses():
        tasks = rows(api, EXAMPLE, "SHOW TASKS")
        return {task["status"] for task in tasks if graph.endswith(f"/{task['graph']}")}

    eventually(lambda: statuses() - {"completed"} == {"cancelled"})


def test_a_condition_is_judged_only_on_the_rows_that_match(api, graph):
    def rows(statement):
        return answered(api.post(f"{graph}/query", json={"query": statement}))["rows"]

    rows("INSERT ({_id: 'a', total: 9, tx: 3, age: 1})-[:pays]->({_id: 'b', total: 1, tx: 0})")
    paying = "MATCH (a)-[:pays]->(b) FILTER a.total / a.tx > 1 RETURN a._id AS id"
    assert rows(paying) == [{"id": "a"}]
    assert rows("MATCH (n) WHERE power(n.age - 3, 0.5) > 100 RETURN n") == []
