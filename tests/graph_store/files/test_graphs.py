"""Graph files: real tools' files load, and ours read back here and in networkx."""

import io
import json
import random
from contextlib import suppress

import networkx as nx
import pyarrow as pa
import pytest

from densigraph.graph_store.errors import InvalidData, StoreError, TooLarge
from densigraph.graph_store.files import formatting
from densigraph.graph_store.files.graphs import GRAPH_MEDIA_TYPES, graph_pieces, read_graph
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.tables import read_edges, read_nodes
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

NODES = pa.table(
    {
        "_id": ["007", "7", 'a <"b">\n&é', "alone"],
        "_labels": [["a"], [], ["b", "c"], []],
        "id": [1, 2, 3, None],
        "label": ["x", "y", None, "[1]"],
        "a b": [1.0, 1e-300, None, 0.1 + 0.2],
        "zip": ["1", "2", None, "3"],
        "vector": [[1.0, 2.0], None, [0.1, 3.0], [4.0]],
        "flag": [True, None, False, True],
        "cluster": [0, 0, -1, 1],
    }
)
EDGES = pa.table(
    {
        "_from": ["007", "007", "7"],
        "_to": ["7", "7", 'a <"b">\n&é'],
        "_label": ["knows", None, "knows"],
        "weight": [0.5, None, 2.0],
        "source": ["x", "y", "z"],
    }
)
NETWORKX = {
    "graphml": (nx.read_graphml, lambda graph: "\n".join(nx.generate_graphml(graph))),
    "gml": (nx.read_gml, lambda graph: "\n".join(nx.generate_gml(graph))),
    "gexf": (nx.read_gexf, lambda graph: "\n".join(nx.generate_gexf(graph))),
    "node-link": (
        lambda file: nx.node_link_graph(json.load(file)),
        lambda graph: json.dumps(nx.node_link_data(graph)),
    ),
}


def write_graph(nodes, edges, format):
    return b"".join(graph_pieces(nodes, edges, format))


def stored(nodes, edges):
    transaction = Transaction(Snapshot.empty())
    transaction.add_nodes(nodes)
    transaction.add_edges(edges)
    return transaction.snapshot


@pytest.mark.parametrize("format", GRAPH_MEDIA_TYPES)
def test_a_graph_reads_back(format):
    graph = stored(NODES, EDGES)
    again = stored(*read_graph(write_graph(graph.nodes, graph.edges, format), format))
    assert again.edges.to_pydict() == graph.edges.to_pydict()
    if format != "edge-list":
        assert again.nodes.to_pydict() == graph.nodes.to_pydict()
        assert again.node_types == graph.node_types


@pytest.mark.parametrize("format", GRAPH_MEDIA_TYPES)
def test_an_empty_graph_reads_back(format):
    empty = Snapshot.empty()
    assert (
        stored(*read_graph(write_graph(empty.nodes, empty.edges, format), format)).node_count == 0
    )


@pytest.mark.parametrize("format", GRAPH_MEDIA_TYPES)
def test_floats_read_back_from_a_file_of_many_pieces(format, monkeypatch):
    monkeypatch.setattr(formatting, "_BATCH_BYTES", 100)
    chance = random.Random(2)
    ids = [f"n{at}" for at in range(500)]
    lengths = [chance.uniform(-1, 1) * 10.0 ** chance.randrange(-30, 30) for _ in ids]
    edges = pa.table({"_from": ids, "_to": ids[::-1], "km": lengths})
    assert read_graph(write_graph(pa.table({"_id": ids}), edges, format), format)[1] == edges


@pytest.mark.parametrize("format", NETWORKX)
def test_networkx_reads_ours(format):
    graph = NETWORKX[format][0](io.BytesIO(write_graph(NODES, EDGES, format)))
    assert dict(graph.nodes(data="cluster")) == {"007": 0, "7": 0, 'a <"b">\n&é': -1, "alone": 1}
    assert [weight for *_, weight in graph.edges(data="weight")] == [0.5, None, 2.0]


@pytest.mark.parametrize("format", NETWORKX)
def test_ours_reads_networkx(format):
    graph = nx.MultiGraph([("é", "b", {"weight": 2}), ("é", "b", {"weight": 0.5})])
    graph.add_node("c", size=3)
    nodes, edges = read_graph(NETWORKX[format][1](graph).encode(), format)
    assert nodes.select(["_id", "size"]).to_pydict() == {"_id": [*"ébc"], "size": [None, None, 3]}
    assert edges["weight"].to_pylist() == [2.0, 0.5]
    assert edges["_from"].to_pylist() == ["é", "é"]


def test_defaults_apply():
    nodes, _ = read_graph(
        b'<graphml><key id="k" attr.name="n" attr.type="int"><default>4</default></key><graph>'
        b'<node id="a"/><node id="b"><data key="k">5</data></node></graph></graphml>',
        "graphml",
    )
    assert nodes["n"].to_pylist() == [4, 5]
    _, edges = read_graph(
        b'<gexf><graph><edges><edge source="a" target="b"/><edge source="a" target="c" weight="3"/>'
        b"</edges></graph></gexf>",
        "gexf",
    )
    assert edges["weight"].to_pylist() == [1.0, 3.0]


def test_a_property_can_be_the_id():
    text = b'graph [ node [ id 1 label "a" k "x" ] node [ id 2 label "b" k "y" ] '
    text += b"edge [ source 2 target 1 ] ]"
    for column, ends in [(None, "ba"), ("id", "21"), ("k", "yx")]:
        _, edges = read_graph(text, "gml", ReadOptions(idColumn=column))
        assert edges.to_pylist() == [{"_from": ends[0], "_to": ends[1]}]


@pytest.mark.parametrize(("format", "root"), [("graphml", "graphml"), ("gexf", "gexf")])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_entities_are_not_expanded(format, root, encoding):
    text = f'<!DOCTYPE {root} [<!ENTITY a "b">]><{root}><graph><node id="&a;"/></graph></{root}>'
    with pytest.raises(InvalidData, match="entities"):
        read_graph(text.encode(encoding), format)


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("graphml", "<graphml>" + "<a>" * 10**5),
        ("gml", "a [ " * 10**5),
        ("node-link", '{"nodes": ' + "[" * 10**5),
    ],
    ids=range(3),
)
def test_deep_nesting_is_refused(format, text):
    with pytest.raises((TooLarge, InvalidData), match=r"nested|recursion"):
        read_graph(text.encode(), format)


@pytest.mark.parametrize("format", GRAPH_MEDIA_TYPES)
def test_a_damaged_file_is_read_or_refused_cleanly(format):
    whole, chance, refused = write_graph(NODES, EDGES, format), random.Random(1), 0
    for _ in range(200):
        data = bytearray(whole)
        at = chance.randrange(len(data))
        data[at : at + chance.choice([0, 1, 2, 9])] = chance.choice([b"", b'"', b"\n", b"[", b"7"])
        refused += 1
        with suppress(StoreError):
            stored(*read_graph(bytes(data), format))
            refused -= 1
    assert refused


@pytest.mark.parametrize(
    ("name", "node_count", "edge_count"),
    [
        ("formats/gephi_quakers.graphml", 96, 162),
        ("formats/igraph_got.graphml", 126, 549),
        ("formats/yed_created_edges.graphml", 5, 3),
        ("formats/apoc_movies_from_docs.graphml", 8, 7),
        ("formats/les_miserables.gexf", 77, 254),
        ("formats/lesmis.gml", 77, 254),
        ("formats/germany50.gml", 50, 88),
        ("formats/germany50_edges.json", 50, 88),
        ("formats/miserables_links.json", 77, 254),
        ("formats/CA-GrQc.txt", 5242, 28980),
        ("graphs/football.gml", 115, 613),
        ("graphs/polbooks.gml", 105, 441),
        ("graphs/email-Eu-core.txt", 1005, 25571),
        ("graphs/cal.cedge", 21048, 21693),
        ("graphs/facebook_edges.csv", 22470, 171002),
    ],
)
def test_public_graphs(public_data, name, node_count, edge_count):
    suffix = name.rpartition(".")[2]
    format = suffix if suffix in NETWORKX else {"json": "node-link"}.get(suffix, "edge-list")
    graph = stored(*read_graph(public_data / name, format))
    assert (graph.node_count, graph.edge_count) == (node_count, edge_count)


@pytest.mark.parametrize(
    ("node_files", "edge_file", "counts"),
    [
        (["formats/got-nodes.csv"], "formats/got-edges.csv", (107, 352)),
        (
            ["formats/neo4j/actors.csv", "formats/neo4j/movies.csv"],
            "formats/neo4j/roles.csv",
            (6, 9),
        ),
        (["graphs/facebook_target.csv"], "graphs/facebook_edges.csv", (22470, 171002)),
    ],
)
def test_public_tables_of_nodes_and_edges(public_data, node_files, edge_file, counts):
    transaction = Transaction(Snapshot.empty())
    for name in node_files:
        transaction.add_nodes(read_nodes(public_data / name, "csv"))
    assert transaction.add_edges(read_edges(public_data / edge_file, "csv")).nodes_created == 0
    assert (transaction.snapshot.node_count, transaction.snapshot.edge_count) == counts


@pytest.mark.parametrize(
    ("name", "rows", "numeric"),
    [
        ("wholesale_customers.csv", 440, 8),
        ("penguins.csv", 344, 5),
        ("earthquakes-23k.csv", 23412, 3),
        ("shuttle.csv.gz", 58000, 10),
        ("optdigits.csv.gz", 5620, 65),
        ("subspace-simple.csv", 600, 3),
        ("3clusters-and-noise-2d.csv", 330, 2),
    ],
)
def test_public_points(public_data, name, rows, numeric):
    table = read_nodes(public_data / "points" / name, "csv")
    assert (len(table), sum(type_ != pa.string() for type_ in table.schema.types)) == (
        rows,
        numeric,
    )


def test_a_nan_in_gml_is_no_value():
    graph, nan = nx.Graph(), float("nan")
    graph.add_node("a", alone=nan, x=nan, town=nan, word="NAN")
    graph.add_node("b", x=1.5, town="Zoë", word="b")
    nodes, _ = read_graph("\n".join(nx.generate_gml(graph)).encode(), "gml", ReadOptions())
    assert nodes.select(["alone", "x", "town", "word"]).to_pydict() == {
        "alone": [None, None],
        "x": [None, 1.5],
        "town": [None, "Zoë"],
        "word": ["NAN", "b"],
    }
