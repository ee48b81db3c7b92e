"""What the commands take a table for: its kind, its ids, and how it joins the files beside it."""

import csv
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from densigraph.app.procedures.registry import PROCEDURES

DBSCAN = ["-p", "dbscan", "--eps", "1", "--min-pts", "2"]


@pytest.fixture
def imported(command):
    """Import files with these texts, and give the nodes and the edges that were stored."""

    def call(files, *options):
        for name, text in files.items():
            Path(name).write_text(text)
        done = command("import", "g", *files, *options, "--data-dir", "data")
        if done.refusal:
            return done.refusal
        for part, flag in (("nodes", []), ("edges", ["--edges"])):
            command("export", "g", f"{part}.out.ndjson", *flag, "--data-dir", "data")
        texts = (Path(f"{part}.out.ndjson").read_text() for part in ("nodes", "edges"))
        return [[present(json.loads(line)) for line in text.splitlines()] for text in texts]

    return call


def present(row):
    return {name: value for name, value in row.items() if value not in (None, [])}


def chosen(command, *arguments):
    done = command("cluster", *arguments, *DBSCAN, "--json")
    assert not done.refusal
    return json.loads(done.stdout)["config"]["nodeProperty"]


@pytest.fixture
def points():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"])


@pytest.mark.parametrize(
    "save",
    [
        lambda frame: frame.sample(frac=1, random_state=0).to_csv("p.csv"),
        lambda frame: frame[frame.a > 1].to_csv("p.csv", quoting=csv.QUOTE_NONNUMERIC),
        lambda frame: frame.sample(5, random_state=0).to_csv("p.csv"),
        lambda frame: frame.sample(frac=0.5, random_state=0).to_parquet("p.parquet"),
    ],
    ids=["shuffled", "filtered, as R quotes it", "a few", "Parquet"],
)
def test_an_index_is_no_coordinate(command, points, save):
    save(points)
    assert chosen(command, next(Path().glob("p.*"))) == ["a", "b"]


@pytest.mark.parametrize("name", ["userid", "customer_no", "no", "Order Number", "kunde"])
@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize(
    "ids", [range(1, 301), range(1000, 1900, 3), range(10**9, 10**10, 3 * 10**7)]
)
def test_ids_are_no_coordinate_whatever_their_name_or_order(command, points, name, place, ids):
    points.insert(place, name, np.random.default_rng(1).permutation(ids))
    points.to_csv("p.csv", index=False)
    assert chosen(command, "p.csv") == ["a", "b"]


def test_whole_measurements_are_not_taken_for_ids(command):
    rng = np.random.default_rng(0)
    columns = {
        "easting": rng.integers(400_000, 500_000, 100),
        "northing": rng.integers(5_400_000, 5_500_000, 100),
        "income": rng.integers(20_000, 90_000, 100),
        "paid": rng.integers(0, 50, 100),
        "NO": rng.random(100),
    }
    pd.DataFrame(columns).to_csv("p.csv", index=False)
    assert chosen(command, "p.csv") == list(columns)


@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out.graphml"])
@pytest.mark.parametrize("procedure", ["hdbscan", "subclu"])
def test_results_that_are_read_again_are_no_coordinates(command, points, procedure, output):
    points.to_csv("p.csv", index=False)
    columns = ",".join(column.name for column in PROCEDURES[procedure].columns[1:])
    options = ["--yield", columns, *DBSCAN[2:] * (procedure == "subclu")]
    assert not command("cluster", "p.csv", "-p", procedure, *options, "-o", output).refusal
    assert chosen(command, output) == ["a", "b"]


@pytest.mark.parametrize("procedure", ["dbscan", "subclu"])
def test_written_results_are_no_coordinates(api, graph, points, procedure):
    api.post(f"{graph}/nodes", json=points.to_dict("records"))
    config = {"nodeProperty": ["a", "b"], "eps": 0.2, "minPts": 4, "db": {"property": "segment"}}
    assert api.post(f"{graph}/algo/{procedure}/write", json=config).status_code == 200
    assert api.get(f"{graph}/distance").json()["config"] == {"nodeProperty": ["a", "b"]}


def exported(api, graph, points, names, format="csv"):
    """A file of the points, with the results of HDBSCAN under these names."""
    api.post(f"{graph}/nodes", json=points.to_dict("records"))
    config = {"nodeProperty": ["a", "b"], "minClusterSize": 8, "db": {"property": names}}
    assert api.post(f"{graph}/algo/hdbscan/write", json=config).status_code == 200
    route = "export" if format == "graphml" else "nodes"
    Path(f"g.{format}").write_bytes(api.get(f"{graph}/{route}", params={"format": format}).content)
    return f"g.{format}"


@pytest.mark.parametrize("format", ["csv", "parquet", "graphml"])
def test_exported_scores_are_no_coordinates_under_any_name(command, api, graph, points, format):
    names = {"cluster": "grp", "outlierScore": "risk", "probability": "firm"}
    assert chosen(command, exported(api, graph, points, names, format)) == ["a", "b"]


@pytest.mark.parametrize("result", ["glosh", "coreDistance"])
def test_a_column_that_may_be_an_exported_result_is_asked_about(
    command, api, graph, points, result
):
    file = exported(api, graph, points, {"cluster": "grp", "outlierScore": "risk", result: "r"})
    assert "'r' could be a measurement" in command("cluster", file, *DBSCAN).refusal
    assert chosen(command, file, "--node-property", "a,r") == ["a", "r"]


def test_measurements_beside_labels_or_a_scale_are_kept(command, points):
    points.insert(0, "grp", np.repeat([0, 1, 2, -1], [100, 90, 80, 30]))
    points.insert(2, "mood", np.repeat([-1, 0, 1], [50, 150, 100]))
    points.assign(a=abs(points.a), b=abs(points.b) / 10).to_csv("p.csv", index=False)
    assert chosen(command, "p.csv") == ["a", "mood", "b"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.cites", "10\t20\n10\t31\n20\t31"),
        ("g.csv", "Source,Destination,Weight\n10,20,1\n10,31,2\n20,31,3\n"),
        ("g.csv", "from node,to node\n10,20\n10,31\n20,31\n"),
        ("g.csv", "a,b,0.5\na,c,0.5\nb,c,0.5\n"),
    ],
)
def test_edges_are_known(imported, name, text):
    assert list(map(len, imported({name: text}))) == [3, 3]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.tsv", "10\t20\n10\t31\n20\t31"),
        ("g.txt", "1.1 1.10\n1.1 1.2\n1.10 1.2\n"),
        ("g.csv", "1,2,0.5\n1,3,0.5\n2,3,1.5\n"),
        ("g.csv", "u,v,w\n1,2,5\n1,3,5\n2,3,1\n"),
        ("g.csv", "a,b,weight\n1,2,5\n1,3,5\n2,3,1\n"),
        ("g.csv", "home,away,km\nOslo,Rome,5\nOslo,Bern,5\nRome,Bern,1\n"),
    ],
)
def test_what_may_be_edges_is_asked_about(imported, name, text):
    assert "--as" in imported({name: text})
    assert list(map(len, imported({name: text}, "--as", "edges"))) == [3, 3]


def test_whole_coordinates_with_no_header(command):
    np.savetxt("p.csv", np.random.default_rng(0).integers(0, 10**6, (50, 2)), "%d", ",")
    assert chosen(command, "p.csv") == ["column1", "column2"]
    np.savetxt("p.txt", np.random.default_rng(0).integers(0, 10**6, (50, 2)), "%d")
    assert "--as" in command("cluster", "p.txt").refusal
    assert chosen(command, "p.txt", "--node-property", "column1,column2") == ["column1", "column2"]


@pytest.mark.parametrize("size", [6, 20])
@pytest.mark.parametrize("name", ["m.csv", "m.txt", "m.npy"])
def test_a_matrix_of_distances(command, name, size):
    places = np.append([0, 0, 0.5], 10 + np.arange(size - 3) / 2)
    matrix, ids = abs(places[:, None] - places), [f"n{row}" for row in range(size)]
    pd.DataFrame(matrix, ids, ids).to_csv("m.csv")
    np.savetxt("m.txt", matrix)
    np.save("m.npy", matrix)
    assert "square matrix" in command("cluster", name).refusal
    done = command("cluster", name, "--as", "distances", *DBSCAN, "-o", "-")
    clusters = [row["cluster"] for row in csv.DictReader(io.StringIO(done.stdout))]
    assert [len({*clusters[:3]}), len({*clusters[3:]}), len({*clusters} - {"-1"})] == [1, 1, 2]


def test_an_adjacency_matrix(imported):
    files = {"m.csv": ",a,b,c\na,0,2,0\nb,0,0,1\nc,0,0,0\n"}
    assert "square matrix" in imported(files)
    assert imported(files, "--as", "adjacency")[1] == [
        {"_from": "a", "_to": "b", "weight": 2},
        {"_from": "b", "_to": "c", "weight": 1},
    ]


@pytest.mark.parametrize("edges", ["source,target\n01,2\n2,3\n", "01,2\n2,3\n"])
@pytest.mark.parametrize(
    "nodes",
    [
        "node_id,x\n01,7\n2,8\n3,9\n",
        "x,name\n7,01\n8,2\n9,3\n",
        ",x,key\n0,7,01\n1,8,2\n2,9,3\n",
        "id,name,x\n1,01,7\n2,2,8\n4,3,9\n",
    ],
)
def test_nodes_join_on_the_column_that_holds_the_ends(imported, nodes, edges):
    stored, _ = imported({"edges.csv": edges, "nodes.csv": nodes})
    assert [(node["_id"], node["x"]) for node in stored] == [("01", 7), ("2", 8), ("3", 9)]


def test_edges_that_come_later_join_nodes_that_had_no_ids(imported, api, graph):
    nodes, edges = "name,x\nal,7\nbo,8\ncy,9\n", "source,target\nal,bo\nbo,cy\n"
    imported({"nodes.csv": nodes})
    stored, links = imported({"edges.csv": edges})
    names = {node["_id"]: node["name"] for node in stored}
    assert [(names[edge["_from"]], names[edge["_to"]]) for edge in links] == [
        ("al", "bo"),
        ("bo", "cy"),
    ]
    for name, text in (("nodes.csv", nodes), ("edges.csv", edges)):
        added = api.post(f"{graph}/files", params={"name": name}, content=text).json()
    assert added["edges"] == {"created": 2, "nodesCreated": 0}


def test_each_table_of_nodes_has_its_own_key(imported):
    files = {"a.csv": "user,x\nu1,1\n", "b.csv": "y,device\n2,d1\n", "e.csv": "from,to\nu1,d1\n"}
    assert imported(files)[0] == [{"_id": "u1", "x": 1}, {"_id": "d1", "y": 2}]


@pytest.mark.parametrize(
    "nodes", ["id,x\n01,7\n02,8\n", "name,x\nal,7\nbo,8\n", "a,b,x\n1,2,0.5\n2,1,0.5\n"]
)
def test_nodes_that_cannot_be_joined_are_refused(imported, nodes):
    assert "`idColumn`" in imported({"e.csv": "from,to\n1,2\n", "n.csv": nodes})


def test_later_edges_that_two_properties_could_join_are_refused(imported):
    imported({"n.csv": "x,a,b\n0.5,1,2\n1.5,2,1\n"})
    assert "'a', 'b' could hold" in imported({"e.csv": "from,to\n1,2\n"})


def test_a_file_does_not_replace_its_siblings_values_unasked(imported):
    files = {"a.csv": "id,x\n1,10\n2,20\n", "b.csv": "id,x\n1,30\n"}
    assert "would replace" in imported(files)
    assert [node["x"] for node in imported(files, "--overwrite")[0]] == [30, 20]
    more = {"a.csv": "id,x\n1,11\n", "c.csv": "id,x,y\n1,11,5\n"}
    assert imported(more)[0][0] == {"_id": "1", "x": 11, "y": 5}


@pytest.mark.parametrize(
    "names",
    [
        ["h1.csv", "a.csv", "b.csv", "h2.csv", "c.csv"],
        ["n_header.csv", "n.csv", "n-2.csv", "e_header.csv", "e.csv"],
    ],
)
def test_neo4j_header_files(imported, names):
    texts = [":ID,x:float,t\n", "a,1,word\n", "b,2,\n", ":START_ID,:END_ID,:TYPE\n", "a,b,KNOWS\n"]
    files = dict(zip(names, texts, strict=True))
    nodes, edges = imported(dict(sorted(files.items())) if "n.csv" in files else files)
    assert sorted(nodes, key=str) == [{"_id": "a", "x": 1, "t": "word"}, {"_id": "b", "x": 2}]
    assert edges == [{"_from": "a", "_to": "b", "_label": "KNOWS"}]


APOC = """"_id","_labels","name","since","_start","_end","_type","since"
"0",":Account:Vip","Al","1",,,,
"1",":Device","","",,,,
,,,,"0","1","USES","2.5"
"""


def test_apoc_csv_is_a_graph(imported, command, server, graph):
    assert imported({"all.csv": APOC}) == [
        [
            {"_id": "0", "_labels": ["Account", "Vip"], "name": "Al", "since": 1},
            {"_id": "1", "_labels": ["Device"]},
        ],
        [{"_from": "0", "_to": "1", "_label": "USES", "since": 2.5}],
    ]
    done = command("import", graph.rpartition("/")[2], "all.csv", "--url", server.url)
    assert "Added 2 nodes and 1 edges" in done.stderr
    answer = server.api.post(f"{graph}/nodes?format=csv", content=APOC)
    assert "/files" in answer.json()["detail"]


def test_a_zip_of_one_table(command, points):
    with zipfile.ZipFile("p.zip", "w") as archive:
        archive.writestr("points.csv", points.to_csv(index=False))
    assert chosen(command, "p.zip") == ["a", "b"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"nodeLabels": "shop"}, ["a", "b", "people", "at"]),
        ({"where": "n.a < 100", "nodeWeight": "people"}, ["a", "b", "at"]),
        ({"nodeLabels": "shop", "time": "at"}, ["a", "b", "people"]),
    ],
)
def test_coordinates_are_chosen_among_the_nodes_of_the_run(api, graph, points, given, expected):
    shops = points.assign(people=2, at=points.a + 1, _labels="shop").to_dict("records")
    api.post(f"{graph}/nodes", json=[*shops, {"_id": "u", "lat": 1, "lon": 2, "v": [1, 2]}])
    api.post(f"{graph}/edges", json=[{"_from": "u", "_to": "w"}])
    stats = api.post(f"{graph}/algo/auto/stats", json=given | {"embed": False}).json()
    assert stats["config"]["nodeProperty"] == expected


def test_nodes_may_have_a_source_and_a_target(imported, command, points):
    assert imported({"n.csv": "_id,source,target\na,web,1\n"}) == [
        [{"_id": "a", "source": "web", "target": 1}],
        [],
    ]
    points.assign(source="web", target=points.index % 2).to_csv("p.csv", index=False)
    assert "--as" in command("cluster", "p.csv").refusal
    assert chosen(command, "p.csv", "--node-property", "a,b") == ["a", "b"]


def test_results_and_codes_under_other_names_are_no_coordinates(command, points):
    numbers = points.index % 5
    named = dict.fromkeys(["cluster_x", "labels", "user", "Kundennummer", "PLZ"], numbers)
    points.assign(**named, hot=numbers - 1, outlierScore_y=0.5).to_csv("p.csv", index=False)
    assert chosen(command, "p.csv") == ["a", "b"]


def test_rows_with_one_id_do_not_share_a_result_unasked(command):
    Path("p.csv").write_text("_id,a,b\np,1,1\np,50,50\nq,1,2\n")
    assert "repeated" in command("cluster", "p.csv", *DBSCAN).refusal


def test_events_with_one_key_must_agree(imported):
    options = ["--entities", "payer,payee", "--key", "txn"]
    text = "txn,payer,payee,memo\nta,al,bo,rent\nta,al,bo,"
    assert "other values" in imported({"e.csv": text + "food\n"}, *options)
    assert len(imported({"e.csv": text + "rent\n"}, *options)[1]) == 1


def test_a_first_row_whose_words_recur_is_asked_about(imported):
    files = {"g.csv": "al,bo\nal,cy\nbo,cy\n"}
    assert "`header`" in imported(files)
    assert list(map(len, imported(files, "--as", "edges"))) == [3, 3]


@pytest.mark.parametrize("code", ["10.0.0.{}", "192.168.100.{}", "1.2.{}", "+4930123456{}"])
def test_codes_with_digits_are_no_damaged_numbers(command, points, code):
    points.assign(c=["unknown", *map(code.format, range(299))]).to_csv("p.csv", index=False)
    assert chosen(command, "p.csv") == ["a", "b"]
