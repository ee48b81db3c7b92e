"""Models over HTTP, in GQL and in the client."""

import doctest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from densigraph.graph_store.files.tables import MEDIA_TYPES
from densigraph.graph_store.files.writers import write_table
from densigraph_client import Client, Problem
from tests.servers import ROOT, answered, densigraph, refused

NODES = [{"_id": f"n{x}", "x": x, "y": 0} for x in (0, 1, 2, 10, 11, 50)]
CONFIG = {"nodeProperty": ["x", "y"], "eps": 1, "minPts": 2}
SAVE = CONFIG | {"model": "m", "db": {"property": "c"}}


@pytest.fixture
def saved(api, graph):
    answered(api.post(f"{graph}/nodes", json=NODES))
    answered(api.post(f"{graph}/algo/dbscan/write", json=SAVE))
    return graph


def test_models_are_listed_described_and_dropped(api, saved):
    answered(api.post(f"{saved}/algo/dbscan/write", json={"model": "m", "db": {"overwrite": True}}))
    [model] = answered(api.get(f"{saved}/models"))["models"]
    assert model == answered(api.get(f"{saved}/models/m"))
    assert (model["procedure"], model["config"], model["fitCount"]) == ("dbscan", CONFIG, 2)
    assert (model["stats"]["clusterCount"], model["changes"]["same"]) == (2, 2)
    report = api.get(f"{saved}/models/m/changes", headers={"Accept": "text/csv"}).text
    assert report.splitlines()[1].replace('"', "").startswith("0,same,3,0,0")
    assert "This graph has 'm'" in refused(api.get(f"{saved}/models/other"), 404)
    assert api.delete(f"{saved}/models/m").status_code == 204
    refused(api.delete(f"{saved}/models/m"), 404)
    refused(api.post(f"{saved}/algo/predict/run", json={"model": "m", "points": [[0, 0]]}), 404)
    refused(api.post(f"{saved}/algo/dbscan/write", json=SAVE | {"model": "a/b"}))
    refused(
        api.post("/v1/algo/predict/run", json={"model": "m", "points": [], "nodes": NODES}), 404
    )
    assert answered(api.get(f"{saved}/nodes/n10"))["c"] == 1


@pytest.mark.parametrize("format", ["csv", "json", "ndjson", "parquet", "arrow", "xlsx"])
def test_a_table_of_any_format_is_labelled(api, saved, format):
    table = pa.table({"y": [0, 0, 0], "_id": ["p", "q", "r"], "x": [10.5, 30, 0.5]})
    headers = {"Content-Type": MEDIA_TYPES[format], "Accept": "application/json"}
    body, path = b"".join(write_table(table, format)), f"{saved}/models/m/predict"
    rows = answered(api.post(path, content=body, headers=headers))["rows"]
    assert [(row["nodeId"], row["cluster"]) for row in rows] == [("p", 1), ("q", -1), ("r", 0)]
    body = b"".join(write_table(table.drop_columns("x"), format))
    assert "no column 'x'" in refused(api.post(path, content=body, headers=headers))


def test_gql_saves_refits_predicts_and_explains(api, saved):
    def rows(query):
        return answered(api.post(f"{saved}/query", json={"query": query}))["rows"]

    rows("INSERT ({_id: 'p', x: 20, y: 0}), ({_id: 'q', x: 21, y: 0})")
    changed = (
        "CALL algo.changes({model: 'm'}) YIELD cluster, change FILTER change <> 'same' RETURN *"
    )
    assert rows(changed) == [{"cluster": 2, "change": "new"}]
    [written] = rows("CALL algo.dbscan.write({model: 'm'}) YIELD changes RETURN changes")
    assert written["changes"]["new"] == 1
    predict = "CALL algo.predict({model: 'm', nodes: [{x: 20.5, y: 0}]}) YIELD cluster RETURN *"
    assert rows(predict) == [{"cluster": 2}]
    explain = (
        "MATCH (n {x: 21}) CALL algo.explain({model: 'm', nodeId: n}) YIELD target RETURN target"
    )
    assert rows(explain) == [{"target": "p"}]


def test_the_client_has_it_all(server, saved, tmp_path):
    with Client(server.url) as client:
        graph = client.graph(saved.rpartition("/")[2])
        assert graph.write("dbscan", model="m").stats["changes"]["same"] == 2
        assert graph.models() == [graph.model("m")]
        assert [row["change"] for row in graph.last_changes("m")] == ["same", "same"]
        frame = pd.DataFrame({"y": [0, 0], "x": [10.5, 30]})
        frame.to_csv(tmp_path / "new.csv", index=False)
        np.save(tmp_path / "new.npy", frame[["x", "y"]])
        for rows in (
            frame,
            frame[["x", "y"]].to_numpy(),
            tmp_path / "new.csv",
            tmp_path / "new.npy",
        ):
            found = graph.predict("m", rows, yield_=["cluster"], assign_noise=False)
            assert found.to_arrow().to_pydict() == {"cluster": [1, -1]}
        assert graph.run("predict", model="m", points=frame).rows[0]["cluster"] == 1
        graph.drop_model("m")
        with pytest.raises(Problem, match="no model named"):
            graph.model("m")


def test_refits_at_once_leave_the_model_and_the_labels_in_agreement(api, saved):
    def add_and_refit(place):
        pair = [{"_id": f"n{x}", "x": x, "y": 0} for x in (place, place + 1)]
        answered(api.post(f"{saved}/nodes", json=pair))
        answered(api.post(f"{saved}/algo/dbscan/write", json={"model": "m"}))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_and_refit, range(100, 220, 10)))
    assert answered(api.get(f"{saved}/models/m"))["fitCount"] == 13
    labelled = [
        row for row in answered(api.get(f"{saved}/nodes"))["rows"] if row.get("c") is not None
    ]
    asked = {"model": "m", "nodes": [{"_id": row["_id"]} for row in labelled]}
    found = answered(api.post(f"{saved}/algo/predict/run", json=asked))["rows"]
    assert [row["cluster"] for row in found] == [row["c"] for row in labelled]
    assert [row["c"] for row in labelled[:6]] == [0, 0, 0, 1, 1, -1]
    assert len({row["c"] for row in labelled[6:]}) * 2 == len(labelled[6:])


def run_examples(text, names, server):
    text = text.replace("http://localhost:8000", server.url)
    examples = doctest.DocTestParser().get_doctest(text, names, "models.md", None, 0)
    outcome = doctest.DocTestRunner().run(examples, clear_globs=False)
    examples.globs["client"].close()
    assert outcome.attempted
    assert not outcome.failed
    return examples.globs


def test_the_worked_example_goes_on_after_a_restart_from_a_backup(serve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before, after = (ROOT / "docs/models.md").read_text("utf-8").split("Restart the server")
    server = serve()
    names = run_examples(before, {}, server)
    densigraph("backup", tmp_path / "copy", data_dir=server.data_dir).check_returncode()
    server.stop()
    run_examples(after, names, serve(data_dir=tmp_path / "copy"))


def test_the_read_only_key_may_ask_but_not_refit_or_drop(serve):
    api, graph = serve(api_key="k" * 20, read_api_key="r" * 20).api, "/v1/graphs/g"
    api.put(graph)
    answered(api.post(f"{graph}/nodes", json=NODES))
    answered(api.post(f"{graph}/algo/dbscan/write", json=SAVE))
    api.headers["Authorization"] = "Bearer " + "r" * 20
    for name, keys in (
        ("predict", {"points": [[0, 0]]}),
        ("explain", {"nodeId": "n1"}),
        ("changes", {}),
    ):
        assert answered(api.post(f"{graph}/algo/{name}/run", json={"model": "m"} | keys))["rows"]
    assert api.post(f"{graph}/models/m/predict", json=NODES).headers["x-row-count"] == "6"
    refused(api.post(f"{graph}/algo/dbscan/write", json={"model": "m"}), 403)
    refused(api.delete(f"{graph}/models/m"), 403)


def test_entities_are_refused_for_a_model_of_coordinates(api, saved):
    answer = api.post(f"{saved}/models/m/predict?entities=a,b", json=[{"a": 1, "b": 2}])
    assert "measures between coordinates" in refused(answer)
