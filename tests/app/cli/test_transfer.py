"""`densigraph import` and `export`, with and without a server."""

import uuid
from pathlib import Path

import networkx as nx
import pytest

from densigraph.graph_store.store import Store


@pytest.fixture(params=["folder", "held folder", "url"])
def place(request, tmp_path):
    if request.param == "folder":
        return "--data-dir", tmp_path / "data"
    server = request.getfixturevalue("server")
    return ("--url", server.url) if request.param == "url" else ("--data-dir", server.data_dir)


def test_files_go_in_and_come_out(command, place, tmp_path):
    graph = f"g{uuid.uuid4().hex}"
    (tmp_path / "edges.csv").write_text("Source,Target,Weight\n007,b,0.5\n")
    (tmp_path / "nodes.csv").write_text('Id,v\n007,"[0.1, 2]"\n')
    nx.write_gml(nx.Graph([("b", "c")]), tmp_path / "more.gml")
    paths = [tmp_path / name for name in ("edges.csv", "nodes.csv", "more.gml")]
    assert "Added 3 nodes and 2 edges" in command("import", graph, *paths, *place).stderr
    assert command("export", graph, "-", *place).stdout == '_id,v\n007,"[0.1,2.0]"\nb,\nc,\n'
    command("export", graph, tmp_path / "out.graphml", *place)
    edges = nx.read_graphml(tmp_path / "out.graphml").edges(data="Weight")
    assert sorted(edges) == [("007", "b", 0.5), ("b", "c", None)]


def test_one_bad_file_stops_the_whole_import(command, tmp_path, server):
    (tmp_path / "a.csv").write_text("_id,x\na,1\n")
    (tmp_path / "b.csv").write_text("_id,x\nb,word\n")
    for place in [("--data-dir", tmp_path / "data"), ("--url", server.url)]:
        done = command("import", "clash", tmp_path / "a.csv", tmp_path / "b.csv", *place)
        assert "b.csv" in done.refusal
    assert server.api.get("/v1/graphs/clash").status_code == 404
    store = Store(tmp_path / "data")
    assert store.names() == []
    store.close()


def test_a_failed_export_leaves_no_file(command, tmp_path, server):
    done = command("export", "absent", tmp_path / "out.gexf", "--url", server.url)
    assert "no graph named 'absent'" in done.refusal
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["graphs.sqlite", "graphs.sqlite-wal", "tasks.sqlite", "lock"])
def test_no_output_replaces_a_file_of_the_data_folder(command, name):
    Path("p.csv").write_text("id,x\na,1\nb,2\n")
    command("import", "g", "p.csv", "--data-dir", "data")
    Path("link.csv").symlink_to(f"data/{name}")
    for target in (f"data/{name}", "link.csv"):
        done = command("export", "g", target, "--format", "csv", "--data-dir", "data")
        assert "belongs to a data folder" in done.refusal
    assert "belongs to a data folder" in command("cluster", "p.csv", "-o", "link.csv").refusal
    for _ in range(2):
        assert not command("export", "g", "data/g.csv", "--data-dir", "data").refusal
    assert Path("data/g.csv").read_text().splitlines() == ["_id,x", "a,1", "b,2"]


def test_a_file_on_standard_input_is_not_overwritten(command, monkeypatch):
    Path("p.csv").write_text("x\n1\n2\n")
    with Path("p.csv").open() as redirected:
        monkeypatch.setattr("sys.stdin", redirected)
        assert "is an input" in command("cluster", "-", "-o", "p.csv").refusal
