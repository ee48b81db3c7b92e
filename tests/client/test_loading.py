import gzip
from datetime import UTC, datetime

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from densigraph_client import InvalidRequest, NotFound

COLUMNS = {
    "_id": ["007", "7", "line\u2028\nbreak"],
    "x": [0.1 + 0.2, 1e-300, None],
    "count": [2**53 + 1, 2, 3],
    "note": ["NA", None, "=1+1"],
    "vector": [[1 / 3, 2.0], [3.0, 4.0], [5.0, 6.0]],
}
ROWS = pa.table(COLUMNS).to_pylist()
FORMS = {
    "rows": lambda: ROWS,
    "generator": lambda: iter(ROWS),
    "columns": lambda: COLUMNS,
    "arrays": lambda: COLUMNS | {name: np.array(COLUMNS[name]) for name in ("_id", "vector")},
    "arrow": lambda: pa.table(COLUMNS),
    "pandas": lambda: pd.DataFrame(COLUMNS, index=[5, 3, 9]),
    "indexed pandas": lambda: pd.DataFrame(COLUMNS).set_index("_id"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_stores_the_same_values(stored, either_way, form):
    assert stored.add_nodes(FORMS[form]())["created"] == 3
    assert list(stored.nodes()) == [row | {"_labels": []} for row in ROWS]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_an_array_is_new_nodes_each_time(stored, either_way, order, dtype):
    points = np.random.default_rng(0).normal(0, 99, (50, 3)).astype(dtype, order=order)[::2]
    stored.add_nodes(points)
    stored.add_nodes(points)
    assert [node["vector"] for node in stored.nodes()] == 2 * points.tolist()


def test_an_array_of_edges_may_have_weights(stored, either_way):
    stored.add_edges(np.array([[0, 1]]), label="plain")
    stored.add_edges(np.array([[1, 2, 0.5]]))
    assert [tuple(edge.values()) for edge in stored.edges()] == [
        ("0", "1", "plain", None),
        ("1", "2", None, 0.5),
    ]


def test_a_frame_keeps_its_timestamps_and_categories(stored):
    moment = datetime(2024, 5, 1, 12, tzinfo=UTC)
    stored.add_nodes(pd.DataFrame({"at": [moment], "kind": pd.Categorical(["a"])}))
    frame = stored.nodes(columns=["at", "kind"]).to_pandas()
    assert frame.to_dict("records") == [{"at": moment, "kind": "a"}]


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ("nodes.csv", "pathlib.Path"),
        ({"_id": "AB", "name": "xy"}, "single row in a list"),
        (np.zeros((2, 2, 2)), "shape"),
        ({"a": [1, 2], "b": [1]}, "length|shorter"),
        ([{"a": {1, 2}}], "type set"),
    ],
)
def test_what_is_no_batch_is_refused(stored, either_way, batch, message):
    with pytest.raises((TypeError, ValueError), match=message):
        stored.add_nodes(batch)
    assert stored.describe()["nodeCount"] == 0


def test_a_file_is_read_by_its_suffix(stored, tmp_path):
    path = tmp_path / "Roads.v2.TSV.gz"
    path.write_bytes(gzip.compress(b"a\tb\tkm\nA\tB\t1.5\n"))
    stored.add_edges(path, from_column="a", to_column="b")
    assert list(stored.edges()) == [{"_from": "A", "_to": "B", "_label": None, "km": 1.5}]


def test_a_networkx_graph_keeps_its_attributes(stored):
    graph = nx.MultiDiGraph()
    graph.add_node((0, 1), id="mine", pos=np.array([0.5, 2.0]), _labels=["place"])
    graph.add_node("alone")
    graph.add_edge((0, 1), 2, source="survey", weight=np.float32(1.5))
    graph.add_edge((0, 1), 2, _label="road")
    stored.add_networkx(graph)
    assert [node["_id"] for node in stored.nodes()] == ["(0, 1)", "alone", "2"]
    properties = {"_labels": ["place"], "id": "mine", "pos": [0.5, 2.0]}
    assert stored.node("(0, 1)") == {"_id": "(0, 1)", **properties}
    ends = {"_from": "(0, 1)", "_to": "2"}
    assert list(stored.edges()) == [
        ends | {"_label": None, "source": "survey", "weight": 1.5},
        ends | {"_label": "road", "source": None, "weight": None},
    ]


def test_networkx_nodes_that_would_merge_are_refused(stored):
    with pytest.raises(ValueError, match="same id"):
        stored.add_networkx(nx.Graph([(1, "1")]))


def test_an_export_imports(client, stored, tmp_path):
    example, path = client.graph("example"), tmp_path / "example.graphml"
    path.write_bytes(example.export("graphml"))
    stored.import_file(path, "graphml")
    assert list(stored.edges()) == list(example.edges())


@pytest.mark.parametrize("id", ["..", ".", "a/b", "?x=1#y", "%2F", "é \n"])
def test_any_id_names_its_own_node(stored, id):
    stored.add_nodes([{"_id": id}, {"_id": "other"}])
    assert stored.update_node(id, {"x": np.int64(1)}) == {"_id": id, "_labels": [], "x": 1}
    stored.delete_node(id)
    with pytest.raises(NotFound):
        stored.node(id)
    assert stored.describe()["nodeCount"] == 1


def test_edges_are_deleted_only_as_asked(stored):
    stored.add_edges(np.array([[0, 1], [1, 2], [2, 0]]))
    with pytest.raises(InvalidRequest):
        stored.delete_edges()
    assert stored.delete_edges(source=0) == 1
    assert stored.delete_edges(all=True) == 2


def test_rows_with_no_names_are_read_as_an_array_is(stored, either_way):
    stored.add_nodes([[0.0, 1.0], (2.0, 3.0)])
    stored.add_nodes([np.array([4.0, 5.0])])
    stored.add_nodes([{"vector": np.array([6.0, 7.0], np.float32)}, {"_labels": []}], label="a")
    nodes = list(stored.nodes())
    assert [node["vector"] for node in nodes] == [[0, 1], [2, 3], [4, 5], [6, 7], None]
    assert [node["_labels"] for node in nodes[3:]] == [["a"], ["a"]]
    stored.add_edges([(0, 1), (1, 2, 0.5)])
    stored.add_edges(nx.MultiGraph([(2, 3, {"weight": 7})]).edges)
    assert [(edge["_to"], edge["weight"]) for edge in stored.edges()] == [
        ("1", None),
        ("2", 0.5),
        ("3", 7),
    ]


def test_a_frame_that_arrow_cannot_type_is_judged_by_the_server(stored):
    assert stored.add_nodes(pd.DataFrame({"_id": [1, "a"]}))["created"] == 2
    with pytest.raises(InvalidRequest, match="Row 2: 'x' is a string"):
        stored.add_nodes(pd.DataFrame({"x": [1, "a"]}))


def test_a_config_may_hold_a_frame_or_a_range(stored):
    stored.add_nodes(pd.Series([0.0, 1.0], name="x"))
    config = {"node_property": "x", "min_pts": 2}
    swept = stored.run("epsSweep", eps=range(1, 3), **config)
    assert [row["eps"] for row in swept.rows] == [1, 2]
    found = stored.run("predict", points=pd.DataFrame({"x": [0.5, 9]}), eps=1, **config)
    assert [row["cluster"] for row in found.rows] == [0, -1]
