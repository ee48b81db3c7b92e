import gzip
import io
import json
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from densigraph.graph_store.files.graphs import GRAPH_MEDIA_TYPES
from densigraph.graph_store.files.tables import MEDIA_TYPES
from densigraph.graph_store.files.writers import write_table
from tests.servers import answered, refused

PEOPLE = [
    {"_id": "A", "_labels": ["user"], "age": 31},
    {"_id": "B", "_labels": ["user", "admin"], "age": 45},
    {"_id": "C", "_labels": [], "age": None},
]
ROADS = [
    {"_from": "A", "_to": "B", "_label": "road", "km": 1.5},
    {"_from": "A", "_to": "C", "_label": "rail", "km": 2.5},
    {"_from": "B", "_to": "C", "_label": "road", "km": 4.0},
]


@pytest.fixture
def town(api, graph):
    answered(api.post(f"{graph}/nodes", json=PEOPLE))
    answered(api.post(f"{graph}/edges", json=ROADS))
    return graph


def rows(api, path, **query):
    return answered(api.get(path, params=query))["rows"]


def test_a_graph_is_created_listed_and_dropped(api):
    assert answered(api.put("/v1/graphs/brief"), 201)["nodeCount"] == 0
    api.post("/v1/graphs/brief/nodes", json=PEOPLE)
    assert answered(api.put("/v1/graphs/brief"), 200)["nodeCount"] == 3
    assert "brief" in [graph["name"] for graph in answered(api.get("/v1/graphs"))["graphs"]]
    assert api.delete("/v1/graphs/brief").status_code == 204
    assert "brief" in refused(api.get("/v1/graphs/brief"), 404)
    assert "PUT" in refused(api.post("/v1/graphs/brief/nodes", json=PEOPLE), 404)
    assert "cannot name a graph" in refused(api.put("/v1/graphs/two words"))


def test_a_graph_is_described(api, town):
    assert answered(api.get(town)) == {
        "name": town.rpartition("/")[2],
        "nodeCount": 3,
        "edgeCount": 3,
        "nodeLabels": {"admin": 1, "user": 2},
        "edgeLabels": {"rail": 1, "road": 2},
        "nodeProperties": {"age": "integer"},
        "edgeProperties": {"km": "float"},
    }


def test_batches_count_what_they_create_and_merge(api, town):
    added = api.post(f"{town}/nodes", json=[{"_id": "A", "age": 32}, {"_id": 7}])
    assert answered(added) == {"created": 1, "merged": 1, "notices": []}
    added = api.post(f"{town}/edges", json=[{"_from": "7", "_to": "new"}])
    assert answered(added) == {"created": 1, "nodesCreated": 1, "notices": []}


def test_a_bad_row_leaves_nothing_of_its_batch(api, town):
    detail = refused(api.post(f"{town}/nodes", json=[{"_id": "D"}, {"_id": "E", "age": "old"}]))
    assert "age" in detail
    assert rows(api, f"{town}/nodes") == PEOPLE


@pytest.mark.parametrize("format", sorted(MEDIA_TYPES.keys() - {"geojson"}))
@pytest.mark.parametrize(("kind", "expected"), [("nodes", PEOPLE), ("edges", ROADS)])
def test_what_is_read_in_a_format_can_be_sent_back(api, town, kind, expected, format):
    media = MEDIA_TYPES[format]
    page = api.get(f"{town}/{kind}", headers={"Accept": media})
    assert page.headers["content-type"].startswith(media)
    body = json.dumps(page.json()["rows"]) if format == "json" else page.content
    api.delete(town)
    api.put(town)
    answered(api.post(f"{town}/{kind}", content=body, headers={"Content-Type": media}))
    assert rows(api, f"{town}/{kind}") == expected


def test_a_users_own_table_is_mapped(api, graph):
    text = gzip.compress(b"Staff list\nbadge;height\n007;1,5\n7;1,75\n")
    query = {"idColumn": "badge", "label": "agent", "format": "csv"}
    assert answered(api.post(f"{graph}/nodes", content=text, params=query))["notices"]
    assert rows(api, f"{graph}/nodes") == [
        {"_id": "007", "_labels": ["agent"], "height": 1.5},
        {"_id": "7", "_labels": ["agent"], "height": 1.75},
    ]
    assert "'idColumn'" in refused(api.post(f"{graph}/nodes?idcol=badge", content=text))


def test_a_body_that_is_spooled_to_disk_arrives_whole(api, graph):
    file = io.BytesIO()
    table = pa.table(
        {"_id": list(map(str, range(12))), "text": [f"{n:x}" * 2**20 for n in range(12)]}
    )
    pq.write_table(table, file, compression="none", use_dictionary=False)
    answered(api.post(f"{graph}/nodes?format=parquet", content=file.getvalue()))
    back = pa.ipc.open_stream(api.get(f"{graph}/nodes?format=arrow").content).read_all()
    assert back["text"].to_pylist() == table["text"].to_pylist()


def test_pages_cover_the_rows_and_only_json_is_cut_by_default(api, graph):
    api.post(f"{graph}/nodes", json=[{"_id": n} for n in range(2500)])
    seen, offset = [], 0
    while offset is not None:
        page = answered(api.get(f"{graph}/nodes", params={"offset": offset}))
        assert page["total"] == 2500
        assert len(page["rows"]) <= 1000
        seen, offset = seen + [row["_id"] for row in page["rows"]], page["nextOffset"]
    assert seen == list(map(str, range(2500)))
    assert len(api.get(f"{graph}/nodes?format=ndjson").text.splitlines()) == 2500
    assert rows(api, f"{graph}/nodes", offset=9999) == []


def test_pages_are_filtered(api, town):
    assert rows(api, f"{town}/nodes", label="admin", column="_id") == [{"_id": "B"}]
    assert rows(api, f"{town}/edges", label="road", to="C") == ROADS[2:]
    assert rows(api, f"{town}/edges", **{"from": ["A", "absent"]}) == ROADS[:2]
    assert "'age'" in refused(api.get(f"{town}/nodes?column=Age"))


def test_a_node_is_patched_and_deleted_with_its_edges(api, town):
    patched = api.patch(f"{town}/nodes/A", json={"age": None, "city": "Xánthi", "_labels": ["x"]})
    assert answered(patched) == {"_id": "A", "_labels": ["x"], "city": "Xánthi"}
    assert api.delete(f"{town}/nodes/A").status_code == 204
    assert rows(api, f"{town}/edges") == ROADS[2:]
    for method in ("GET", "PATCH", "DELETE"):
        assert "'A'" in refused(api.request(method, f"{town}/nodes/A"), 404)


def test_edges_are_deleted_only_when_chosen(api, town):
    refused(api.delete(f"{town}/edges"))
    assert "'label'" in refused(api.delete(f"{town}/edges?from=A&lable=road"))
    assert answered(api.delete(f"{town}/edges?from=A&label=road")) == {"deleted": 1}
    assert answered(api.delete(f"{town}/edges?from=absent")) == {"deleted": 0}
    assert answered(api.delete(f"{town}/edges?all=true")) == {"deleted": 2}
    assert answered(api.get(town))["nodeCount"] == 3


def test_names_read_back_as_written(api, graph):
    ids = ["007", "7", "a/b", "Xánthi", "a", "a\n", "a/", "/a", "50%", "a%2Fb", "x?y#z", "a b+c"]
    nodes = [
        {"_id": id_, "_labels": [], "Size": at, "size": -at, 'a"b': id_, "a.b": at / 2}
        for at, id_ in enumerate(ids)
    ]
    answered(api.post(f"{graph}/nodes", json=nodes))
    assert rows(api, f"{graph}/nodes") == nodes
    for node in nodes:
        assert answered(api.get(f"{graph}/nodes/{quote(node['_id'], safe='')}")) == node
    assert answered(api.get(f"{graph}/nodes/a/b"))["_id"] == "a/b"


@pytest.mark.parametrize("format", GRAPH_MEDIA_TYPES)
def test_an_export_imports_again(api, graph, format):
    file = api.get("/v1/graphs/example/export", params={"format": format})
    assert "attachment" in file.headers["content-disposition"]
    added = answered(api.post(f"{graph}/import", params={"format": format}, content=file.content))
    assert added["nodes"]["created"] + added["edges"]["nodesCreated"] == 15
    ends = {"column": ["_from", "_to"]}
    assert rows(api, f"{graph}/edges", **ends) == rows(api, "/v1/graphs/example/edges", **ends)


def test_a_transfer_names_its_format(api, graph):
    assert "format" in refused(api.post(f"{graph}/import", content=b"a b"))
    assert "graphml" in refused(api.get(f"{graph}/export?format=dot"))


@pytest.mark.parametrize("format", ["graphml", "gml", "gexf", "node-link", "apoc-json"])
@pytest.mark.parametrize("kind", [pa.float32(), pa.int8(), pa.uint8()], ids=str)
def test_narrow_vectors_are_exported_as_wide_ones_are(api, graph, format, kind):
    def exported(vectors):
        api.delete(graph)
        api.put(graph)
        table = pa.table({"_id": ["A", "B", "C"], "v": vectors, "after": [1, 2, 3]})
        body = b"".join(write_table(table, "arrow"))
        answered(api.post(f"{graph}/nodes?format=arrow", content=body))
        return api.get(f"{graph}/export?format={format}").raise_for_status().text

    is_float = kind == pa.float32()
    narrow = pa.array([[0.1, 2.0] if is_float else [1, 127], None, [3, 4]], pa.list_(kind))
    wide = narrow.cast(pa.list_(pa.float64() if is_float else pa.int64()))
    assert exported(narrow) == exported(wide)
