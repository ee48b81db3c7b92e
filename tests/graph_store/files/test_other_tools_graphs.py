"""Graph files as other tools write them: each value comes in as written, or the file is refused."""

import json
from pathlib import Path

import networkx as nx
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densigraph.graph_store.errors import InvalidData, TooLarge
from densigraph.graph_store.files import detection, xml_elements
from densigraph.graph_store.files.graphs import graph_pieces, read_graph
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.tables import notes_of

NETWORKX = {
    "graphml": lambda graph: "\n".join(nx.generate_graphml(graph)),
    "gml": lambda graph: "\n".join(nx.generate_gml(graph)),
    "gexf": lambda graph: "\n".join(nx.generate_gexf(graph)),
    "node-link": lambda graph: json.dumps(nx.node_link_data(graph)),
}


def read(text, format, **options):
    return read_graph(text.encode(), format, ReadOptions(**options))


def ends(edges):
    return [f"{edge['_from']}-{edge['_to']}" for edge in edges.to_pylist()]


def links(ids, pairs, **options):
    nodes, edges = [{"id": id_} for id_ in ids], [{"source": a, "target": b} for a, b in pairs]
    return ends(read(json.dumps({"nodes": nodes, "links": edges}), "node-link", **options)[1])


@pytest.mark.parametrize("ids", [[1, 2, 3], ["1", "2", "3"], ["2", "0", "1"]])
def test_links_that_could_be_ids_or_positions_are_asked_about(ids):
    with pytest.raises(InvalidData, match="`links`"):
        links(ids, [(0, 1), (1, 2)])
    assert links(ids, [(0, 1)], links="positions") == [f"{ids[0]}-{ids[1]}"]
    assert links(ids, [(0, 1)], links="ids") == ["0-1"]


def test_links_that_can_be_read_in_one_way_are():
    assert links("abc", [(0, 2)]) == ["a-c"]
    assert links([1, 2, 3], [(1, 3)]) == ["1-3"]
    assert links([2, 0, 1], [(0, 1)]) == ["0-1"]
    assert links(["0", "1"], [(0, 1)]) == ["0-1"]
    with pytest.raises(InvalidData, match="counted from 0"):
        links("ab", [(1, 2)])
    with pytest.raises(InvalidData, match="not a position"):
        links("ab", [(0, 2)], links="positions")


@pytest.mark.parametrize("format", NETWORKX)
def test_a_property_cannot_take_the_place_of_an_id(format):
    graph = nx.Graph([("a", "b")])
    graph.nodes["a"]["Xid"] = "other"
    nodes, _ = read(NETWORKX[format](graph).replace("Xid", "_id"), format)
    assert nodes.select(["_id", "property._id"]).to_pylist()[0] == {
        "_id": "a",
        "property._id": "other",
    }


@pytest.mark.parametrize("format", NETWORKX)
def test_two_nodes_with_one_id_are_refused(format):
    text = NETWORKX[format](nx.Graph([("a", "b")]))
    with pytest.raises(InvalidData, match="Two nodes"):
        read(
            text.replace("id 1", "id 0") if format == "gml" else text.replace('"b"', '"a"'), format
        )


def gexf_values(kind, *values):
    nodes = "".join(
        f'<node id="{at}"><attvalues><attvalue for="0" value="{value}"/></attvalues></node>'
        for at, value in enumerate(values)
    )
    declared = f'<attributes class="node"><attribute id="0" title="v" type="{kind}"/></attributes>'
    return read(f"<gexf><graph>{declared}<nodes>{nodes}</nodes></graph></gexf>", "gexf")[0]["v"]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("liststring", "101,202", ["101", "202"]),
        ("liststring", "dance|ski, fast", ["dance", "ski, fast"]),
        ("liststring", "a;b", ["a", "b"]),
        ("liststring", "007", ["007"]),
        ("liststring", "[dance, ski]", ["dance", "ski"]),
        ("liststring", r"['a, b', &quot;c\&quot;&quot;, it's]", ["a, b", 'c"', "it's"]),
        ("liststring", "[]", []),
        ("listinteger", "101,202", [101, 202]),
        ("listdouble", "[1, 2.5]", [1.0, 2.5]),
        ("listboolean", "[true, false]", [True, False]),
        ("bigdecimal", "12.50", 12.5),
        ("biginteger", "12", 12),
        ("biginteger", "1" * 30, "1" * 30),
        ("anyURI", "1,5", "1,5"),
    ],
)
def test_gexf_types(kind, text, value):
    assert gexf_values(kind, text).to_pylist() == [value]


def test_nested_nodes_keep_their_own_values(monkeypatch):
    monkeypatch.setattr(xml_elements, "_STEP_BYTES", 16)
    nodes, edges = read(
        '<graphml><graph><node id="a"><data key="k">1</data><graph><node id="b"><data key="k">2'
        '</data></node><edge source="b" target="c"/></graph></node><node id="c"/>'
        "</graph></graphml>",
        "graphml",
    )
    assert {row["_id"]: row["k"] for row in nodes.to_pylist()} == {"a": 1, "b": 2, "c": None}
    assert ends(edges) == ["b-c"]
    nodes, edges = read(
        '<gexf><graph><nodes><node id="a"><nodes><node id="b" label="B"/></nodes></node></nodes>'
        '<edges><edge source="a" target="b" start="3" kind="x"/></edges></graph></gexf>',
        "gexf",
    )
    assert nodes.to_pydict() == {"_id": ["a", "b"], "label": [None, "B"]}
    assert edges.to_pylist() == [{"_from": "a", "_to": "b", "kind": "x", "start": 3}]
    with pytest.raises(TooLarge, match="nested"):
        read(
            "<graphml>" + '<graph><node id="a">' * 40 + "</node></graph>" * 40 + "</graphml>",
            "graphml",
        )


def test_measures_that_graphml_calls_strings_are_numbers():
    graph = nx.MultiDiGraph(
        [(1, 2, {"length": "12.50", "speed": "48.3", "ref": "10", "v": "1.10"})]
    )
    graph.add_node(1, x="-73.98", y="40", zip="10115")
    nodes, edges = read(NETWORKX["graphml"](graph), "graphml")
    assert nodes.to_pylist()[0] == {"_id": "1", "x": -73.98, "y": 40, "zip": "10115"}
    assert edges.to_pylist()[0] == {
        "_from": "1",
        "_to": "2",
        "length": 12.5,
        "speed": 48.3,
        "ref": "10",
        "v": "1.10",
    }
    assert "'x', 'y' as numbers" in notes_of(nodes)[0]


@pytest.mark.parametrize("format", ["graphml", "gexf", "gml"])
def test_our_own_text_stays_text(format):
    nodes = pa.table({"_id": ["a"], "x": ["1.5"], "label": ["2.5"], "weight": ["3"]})
    edges = pa.table({"_from": ["a"], "_to": ["a"], "weight": ["3"], "label": ["1.5"]})
    again = read_graph(b"".join(graph_pieces(nodes, edges, format)), format)
    assert [table.to_pylist() for table in again] == [nodes.to_pylist(), edges.to_pylist()]


def test_two_values_for_one_key_are_refused():
    with pytest.raises(InvalidData, match="'k' has several values on the node 'a'"):
        read(
            '<graphml><node id="a"><data key="k">1</data><data key="k">2</data></node></graphml>',
            "graphml",
        )


@pytest.mark.parametrize("format", ["graphml", "gexf"])
def test_what_xml_cannot_hold_is_refused_before_the_first_byte(format):
    edges = pa.table({"_from": ["a"], "_to": ["a"], "s": ["\x01"]})
    with pytest.raises(InvalidData, match="control character"):
        next(graph_pieces(pa.table({"_id": ["a"]}), edges, format))


def test_gml_lists_comments_and_nesting():
    nodes, _ = read(
        '# a "comment\ngraph [ node [ id 1 v 1 v 2.5 c "#f00 ]" g [ at [ x 1 ] ] big "4294967296" ]'
        ' # another\n node[id 2 v "_networkx_list_start" v 3 big 7 w -INF c "&#233;"]]',
        "gml",
    )
    assert nodes.to_pydict() == {
        "_id": ["1", "2"],
        "v": [[1.0, 2.5], [3.0]],
        "c": ["#f00 ]", "é"],
        "big": [4294967296, 7],
        "w": [None, float("-inf")],
        "g.at.x": [1, None],
    }
    with pytest.raises(InvalidData, match=r"Line 2 .* unexpected '5'"):
        read("graph [\n node [ id 1 5 6 ] ]", "gml")


APOC_NODES = [
    {"type": "node", "id": "0", "labels": ["A", "B"], "properties": {"id": 9, "at": {"x": 1.5}}},
    {"type": "node", "id": "1"},
]
APOC_EDGE = {"id": "0", "type": "relationship", "label": "PAYS", "properties": {"sum": 3}} | {
    "start": {"id": "0", "labels": ["A", "B"]},
    "end": {"id": "1"},
}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("all.json", "\n".join(map(json.dumps, [*APOC_NODES, APOC_EDGE]))),
        ("all.jsonl", "\n".join(map(json.dumps, [APOC_EDGE, *APOC_NODES]))),
        ("all.json", json.dumps([*APOC_NODES, APOC_EDGE])),
        ("all", json.dumps({"nodes": APOC_NODES, "rels": [APOC_EDGE]}, indent=1)),
    ],
    ids=range(4),
)
def test_apocs_json_is_a_graph(name, text):
    file = detection.parse(Path(name), text.encode(), None, None, ReadOptions(), merge=True)
    assert file.nodes.to_pylist()[0] == {"_id": "0", "_labels": ["A", "B"], "id": 9, "at.x": 1.5}
    assert file.edges.to_pylist() == [{"_from": "0", "_to": "1", "_label": "PAYS", "sum": 3}]


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ('{"id": 1, "nodes": 5}\n{"id": 2, "nodes": 7}', "ndjson"),
        ('{"id": 1, "type": "node", "lat": 1.5}\n{"id": 2, "type": "node"}', "ndjson"),
        ('{"data": [{"nodes": 5}]}', "json"),
        ('{"nodes": [{"id": 1, "type": "node", "labels": ["a"]}], "links": []}', "node-link"),
        ('<?xml version="1.0"?>\n<gexf><graph/></gexf>', "gexf"),
    ],
)
def test_the_format_is_told_by_the_content(text, format):
    assert (
        detection.parse(Path("-"), text.encode(), None, None, ReadOptions(), merge=True).format
        == format
    )


words = st.text("ab1 .,;|\"'#&<>[]\\é", min_size=1, max_size=5)
properties = st.fixed_dictionaries(
    {},
    optional={
        "s": words | st.sampled_from(["007", "NA", "1e5", "true", "1,234", "[1]"]),
        "n": st.integers(-(2**31), 2**31 - 1),
        "f": st.floats(allow_nan=False, allow_infinity=False),
    },
)


@settings(max_examples=25)
@given(st.dictionaries(words, properties, min_size=1, max_size=4), st.data())
@pytest.mark.parametrize("format", NETWORKX)
def test_any_graph_from_networkx_is_read_as_written(format, nodes, data):
    ids = st.sampled_from(list(nodes))
    graph = nx.DiGraph()
    graph.add_node("first", n=1)
    graph.add_nodes_from(nodes.items())
    graph.add_edges_from(data.draw(st.lists(st.tuples(ids, ids, properties), max_size=4)))

    def values(row):
        return {key: row[key] for key in "snf" if row.get(key) is not None}

    node_table, edge_table = read(NETWORKX[format](graph), format)
    assert {row["_id"]: values(row) for row in node_table.to_pylist()} == dict(
        graph.nodes(data=True)
    )
    found = {(row["_from"], row["_to"]): values(row) for row in edge_table.to_pylist()}
    assert found == {(a, b): own for a, b, own in graph.edges(data=True)}


def test_versions_under_a_key_with_no_type_do_not_merge():
    nodes = "".join(f'<node id="{v}"><data key="k">{v}</data></node>' for v in ("1.1", "1.10"))
    text = f'<graphml><key id="k" for="node" attr.name="release"/><graph>{nodes}</graph></graphml>'
    assert read_graph(text.encode(), "graphml")[0]["release"].to_pylist() == ["1.1", "1.10"]
