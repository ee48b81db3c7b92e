"""`densigraph cluster`, called as the command line calls it."""

import csv
import gzip
import io
import json
import shlex
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow.parquet as pq
import pytest

from densigraph.app.cli import files
from densigraph.app.cli.options import fields_of
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.naming import kebab
from tests.servers import densigraph

TABLE = """Shops, north
code;x;y;opened
007;0,0;0;01/02/2024
010;20,0;5;NA
008;0,5;0;
011;NA;5;3 May
009;1,0;0;
012;20,5;5;
013;21,0;5;
014;90,0;50;
"""
SMALL = ["--min-cluster-size", "3", "--min-samples", "1"]
TRIANGLES = "a b\nb c\nc a\nx y\ny z\nz x\n"


@pytest.fixture
def run(command):
    """The command, in a folder that has shops.csv."""
    Path("shops.csv").write_text(TABLE)
    return partial(command, "cluster")


def rows(text, delimiter=","):
    return list(csv.DictReader(io.StringIO(text), delimiter=delimiter))


def test_the_users_own_table_comes_back_with_labels(run):
    status, _, said = run("shops.csv", *SMALL, "--yield", "cluster,coreDistance")
    assert not status
    assert Path("shops.hdbscan.csv").read_text().splitlines()[:5] == [
        "code;x;y;opened;cluster;coreDistance",
        "007;0,0;0;01/02/2024;0;0,5",
        "010;20,0;5;NA;1;0,5",
        "008;0,5;0;;0;0,5",
        "011;NA;5;3 May;;",
    ]
    assert "Chose --node-property x,y" in said
    assert "Shops, north" in said
    assert "Wrote shops.hdbscan.csv" in said


def test_nothing_of_the_users_is_overwritten(run):
    Path("link.csv").symlink_to("shops.csv")
    assert "never overwritten" in run("shops.csv", "-o", "link.csv")[0]
    assert Path("shops.csv").read_text() == TABLE
    run("shops.csv", *SMALL)
    run("shops.hdbscan.csv", *SMALL, "-o", "again.csv")
    again = rows(Path("again.csv").read_text(), ";")
    assert [row["cluster_2"] for row in again] == [row["cluster"] for row in again]
    assert "Wrote shops.hdbscan-2.csv" in run("shops.csv", *SMALL)[2]


def test_a_failed_write_leaves_what_was_there(tmp_path):
    def pieces():
        yield b"half"
        raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        files.save(tmp_path / "out.csv", pieces())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_other_outputs_are_typed_or_packed(run):
    run("shops.csv", *SMALL, "-o", "out.parquet")
    table = pq.read_table("out.parquet").select(["code", "x", "cluster"])
    assert table.to_pylist()[2:4] == [
        {"code": "008", "x": 0.5, "cluster": 0},
        {"code": "011", "x": None, "cluster": None},
    ]
    run("shops.csv", *SMALL, "-o", "out.tsv.gz")
    assert gzip.decompress(Path("out.tsv.gz").read_bytes()).startswith(b"code\tx\t")


def test_order_and_limit(run):
    _, out, _ = run("shops.csv", *SMALL, "--order", "desc", "--limit", "4", "-o", "-")
    assert [row["code"] for row in rows(out, ";")] == ["010", "012", "013", "007"]


def test_rows_that_share_an_id_stay_apart(run):
    Path("p.csv").write_text("id,x\n1,0\n1,1\n2,2\n2,50\n")
    _, out, _ = run("p.csv", "-p", "dbscan", "--eps", "1", "--minPts", "2", "-o", "-")
    assert [row["cluster"] for row in rows(out)] == ["0", "0", "0", "-1"]


def test_an_edge_list_goes_to_a_graph_file(run):
    Path("g.txt").write_text(TRIANGLES)
    run("g.txt", *SMALL, "-o", "g.gexf")
    clusters = dict(nx.read_gexf("g.gexf").nodes(data="cluster"))
    assert clusters == dict.fromkeys("abc", 0) | dict.fromkeys("xyz", 1)
    _, out, _ = run("g.gexf", "-p", "mst", "--min-samples", "1", "-o", "-")
    assert [row["weight"] for row in rows(out)] == ["1.0"] * 4


def test_subclu_repeats_a_row_for_each_of_its_clusters(run):
    Path("p.csv").write_text("a,b\n0,0\n1,50\n50,1\n")
    _, out, _ = run("p.csv", "-p", "subclu", "--eps", "2", "--min-pts", "2", "-o", "-")
    assert [row["a"] for row in rows(out)] == ["0", "0", "1", "50"]


@pytest.mark.parametrize(
    ("text", "chosen"),
    [
        (
            "Lat,Lon,depth\n1,2,3\n4,5,6\n",
            {"metric": "haversine", "latitude": "Lat", "longitude": "Lon"},
        ),
        ('v,year\n"[1,2]",3\n"[4,5]",6\n', {"nodeProperty": "v"}),
        ("user_id,a,b,class\n1,2,3,0\n4,5,6,1\n", {"nodeProperty": ["a", "b"]}),
        ("a,b\n1,100\n2,900\n", {"nodeProperty": ["a", "b"], "transform": ["standardize"]}),
    ],
)
def test_the_distance_that_is_chosen(run, text, chosen):
    Path("p.csv").write_text(text)
    assert json.loads(run("p.csv", "-p", "hdbscan", "--json")[1])["config"] == chosen


@pytest.mark.parametrize("options", [[], ["--embed"], ["--embed", '{"seed": 3}'], ["--no-embed"]])
def test_auto_is_the_default_and_prints_options_that_repeat_it(run, options):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(120, 4)) + np.repeat(20 * np.eye(4)[:3], 40, axis=0)
    np.savetxt("p.csv", points, delimiter=",", header='a,"b,c",it\'s,d e', comments="")
    done = run(*options, "p.csv", "--json")
    stats = json.loads(done.stdout)
    assert (stats["clusterCount"], stats["config"]["nodeProperty"][1]) == (3, "b,c")
    assert bool(stats["config"]["embed"]) == ("--embed" in options)  # these clusters are plain
    [line] = (line for line in done.stderr.splitlines() if line.startswith("Chose -p hdbscan"))
    assert (
        run("p.csv", *shlex.split(line)[1:], "-o", "-").stdout == Path("p.hdbscan.csv").read_text()
    )


def test_an_option_that_tunes_hdbscan_gets_hdbscan(run):
    assert "\nauto\n" in run("shops.csv", "--limit", "3").stderr
    assert "\nhdbscan\n" in run("shops.csv", "--min-samples", "1").stderr


def test_known_classes_are_not_coordinates(run):
    Path("p.csv").write_text("x,kind\n0,1\n1,1\n9,2\n10,2\n")
    options = "-p evaluate --algorithm dbscan --eps 1 --min-pts 2 --class-property kind --json"
    stats = json.loads(run("p.csv", *options.split())[1])
    assert (stats["config"]["nodeProperty"], stats["clusterCount"]) == (["x"], 2)


def test_algorithm_alone_names_the_procedure(run):
    assert "coreCount" in json.loads(run("shops.csv", "--algorithm", "dbscan", "--json")[1])


def test_a_numpy_matrix(run):
    np.save("p.npy", np.array([[0, 0], [1, 0], [2, 0], [50, 50], [51, 50], [52, 50]]))
    assert json.loads(run("p.npy", *SMALL, "--json")[1])["clusterCount"] == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["shops.csv", "--eps", "1"], "--procedure dbscan"),
        (["shops.csv", "-p", "hdbscn"], "'hdbscan'"),
        (["shops.csv", "--min-samples", "many"], "minSamples"),
        (["shops.csv", "--node-property", "x,why"], "why"),
        (["shops.csv", "-o", "out.doc"], "format"),
        (["shops.csv", "-o", "no/out.csv"], "cannot be written"),
        (["absent.csv"], "absent.csv"),
        (["dirty.csv"], "row 3 has 'about 3'"),
    ],
)
def test_refusals_name_the_cause_and_write_nothing(run, arguments, cause):
    Path("dirty.csv").write_text("x,y\n1,1\n2,2\n3,about 3\n")
    assert cause in run(*arguments)[0]
    assert {path.name for path in Path().iterdir()} == {"shops.csv", "dirty.csv"}


def test_help_has_each_option_of_each_procedure(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "250")
    shown = run("--help")[1]
    for procedure in PROCEDURES.values():
        assert all(f"--{kebab(key)}" in shown for key in fields_of(procedure.config))


def test_the_command_agrees_with_the_api(api, graph, tmp_path):
    points = np.random.default_rng(0).integers(0, 40, (300, 2))
    text = "x,y\n" + "".join(f"{x},{y}\n" for x, y in points)
    api.post(f"{graph}/nodes", content=text, headers={"Content-Type": "text/csv"})
    served = api.post(f"{graph}/algo/hdbscan/run", json={"nodeProperty": ["x", "y"]}).json()["rows"]
    (tmp_path / "p.csv").write_text(text)
    done = densigraph("cluster", tmp_path / "p.csv", "--node-property", "X,Y", "-o", "-")
    assert [(int(row["cluster"]), float(row["outlierScore"])) for row in rows(done.stdout)] == [
        (row["cluster"], row["outlierScore"]) for row in served
    ]


def test_wholesale_customers(run, public_data):
    columns = "Fresh,Milk,Grocery,Frozen,Detergents_Paper,Delicassen"
    options = f"-p dbscan --eps 1.78 --min-pts 12 --node-property {columns} --json"
    file = public_data / "points/wholesale_customers.csv"
    stats = json.loads(run(file, *options.split(), "--transform", "log1p,standardize")[1])
    assert (stats["clusterCount"], stats["noiseCount"]) == (1, 27)


@pytest.mark.parametrize(
    ("header", "chosen"),
    [
        ("No,CustomerID,valid,paid", "--node-property valid,paid"),
        ("userId,ZipCode,grid,y", "--node-property grid,y"),
        ("trip,fare,pickup_lat,pickupLng", "--latitude pickup_lat --longitude pickupLng"),
        ("start_lat,start_lon,Latitude,Longitude", "--latitude Latitude --longitude Longitude"),
        ("start_lat,start_lon,end_lat,end_lon", "Choose with --latitude and --longitude"),
    ],
)
def test_names_say_what_is_a_measurement(run, header, chosen):
    lines = [f"{row},{row % 5},{row % 3},{row % 4}" for row in range(12)]
    Path("t.csv").write_text("\n".join([header, *lines]))
    done = run("t.csv")
    assert chosen in f"{done.refusal} {done.stderr}"
