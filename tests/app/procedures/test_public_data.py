"""Published analyses of public data, retold over HTTP."""

import numpy as np
import pytest
from pytest import approx

SPENDING = ["Fresh", "Milk", "Grocery", "Frozen", "Detergents_Paper", "Delicassen"]
SCALED = {"nodeProperty": SPENDING, "transform": ["log1p", "standardize"]}


def sizes(graph, **config):
    """Of the clusters, then of the noise."""
    return list(
        dict(graph.rows("clusterSummary", **config, **{"yield": ["cluster", "size"]})).values()
    )


@pytest.fixture
def wholesale(stored, public_data):
    return stored.upload("nodes", (public_data / "points/wholesale_customers.csv").read_bytes())


def test_wholesale_at_the_knee(wholesale):
    assert wholesale.stats("kDistance", minPts=12, **SCALED)["knee"] == approx(1.7758, abs=5e-5)
    chosen = wholesale.stats("dbscan", **SCALED)
    assert (chosen["minPts"], round(chosen["eps"], 2), chosen["clusterCount"]) == (12, 1.78, 1)
    assert "Chose eps 1.775" in chosen["notices"][0]["message"]

    wholesale.call("dbscan", "write", eps=1.78, minPts=12, db={"property": "group"}, **SCALED)
    for clustering in ({"eps": 1.78, "minPts": 12}, {"clusterProperty": "group"}):
        rows = wholesale.call("clusterSummary", **clustering, **SCALED)["rows"]
        assert [(row["cluster"], row["size"]) for row in rows] == [(0, 413)] * 6 + [(-1, 27)] * 6
        assert [row["property"] for row in rows] == SPENDING * 2
        assert [row["median"] for row in rows[:6]] == [8656, 3677, 4754, 1647, 828, 995]
        assert [row["median"] for row in rows[6:]] == [964, 1698, 5091, 774, 334, 110]


def test_wholesale_sweep(wholesale):
    sweep = wholesale.call(
        "epsSweep", minPts=12, eps={"from": 0.6, "to": 2.4, "step": 0.1}, **SCALED
    )
    eps, clusters, noise = zip(*(row.values() for row in sweep["rows"]), strict=True)
    assert list(eps) == [tenths / 10 for tenths in range(6, 25)]
    assert list(clusters) == [0, 1, 2, 2] + [1] * 15
    percent = [100, 96, 79, 62, 41, 32, 24, 18, 15, 12, 10, 8, 6, 4, 4, 3, 2, 2, 2]
    assert [round(100 * count / 440) for count in noise] == percent
    assert [sweep["stats"][f"plateau{part}"] for part in ("From", "To", "ClusterCount")] == [
        1,
        2.4,
        1,
    ]
    assert "has 2, for eps 0.8 to 0.9" in sweep["notices"][0]["message"]


def test_wholesale_cores_follow_the_channel(wholesale):
    judged = wholesale.call("evaluate", eps=0.9, minPts=12, classProperty="Channel", **SCALED)
    table = [tuple(row.values()) for row in judged["rows"]]
    assert table == [
        (-1, "1", 191),
        (-1, "2", 80),
        (0, "1", 88),
        (0, "2", 1),
        (1, "1", 19),
        (1, "2", 61),
    ]
    assert judged["stats"]["silhouette"] == approx(0.4835, abs=5e-5)
    assert not judged["stats"]["sampled"]


def test_wholesale_by_hdbscan_and_unscaled(wholesale):
    assert sizes(wholesale, minClusterSize=12, minSamples=11, **SCALED) == [39, 38, 363]
    notices = wholesale.notices("dbscan", eps=2, minPts=12, nodeProperty=SPENDING)
    assert "440 of 440" in notices["mostlyNoise"]


def test_penguins(stored, public_data):
    stored.upload("nodes", (public_data / "points/penguins.csv").read_bytes())
    measurements = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
    config = {"nodeProperty": measurements, "transform": "standardize", "eps": 0.78, "minPts": 8}
    assert sizes(stored, **config) == [213, 120, 9]
    stats = stored.stats("evaluate", classProperty="species", **config)
    assert stats["skippedCount"] == 2
    assert stats["adjustedRandIndex"] == approx(0.6427, abs=5e-5)


def elki_points(path, width):
    return [tuple(row) for row in np.loadtxt(path, usecols=range(width)).tolist()]


def test_elki_dbscan(stored, public_data):
    stored.points(elki_points(public_data / "points/3clusters-and-noise-2d.csv", 2))
    assert sizes(stored, nodeProperty="v", eps=0.04, minPts=20) == [150, 101, 50, 29]


def test_elki_subclu(stored, public_data):
    stored.points(elki_points(public_data / "points/subspace-simple.csv", 3))
    rows = stored.rows("subclu", nodeProperty="v", eps=0.001, minPts=100)
    found = [(cluster, subspace) for _, cluster, subspace in rows]
    expected = [(0, [2]), (1, [1]), (2, [2]), (-1, [])]
    assert [found.count(cluster) for cluster in expected] == [395, 194, 191, 6]
    assert len(found) == 395 + 194 + 191 + 6


def test_california_roads(stored, public_data):
    stored.upload("edges", b"id from to length\n" + (public_data / "graphs/cal.cedge").read_bytes())
    total = stored.stats("mst", minSamples=10, weight="length")["totalWeight"]
    assert total == approx(1483.038845, abs=1e-6)


def structural(graph, k, classes):
    stats = graph.stats("evaluate", metric="structural", minSamples=k, classProperty=classes)
    noise = round(100 * stats["noiseCount"] / stats["nodeCount"])
    return stats["clusterCount"], noise, round(stats["adjustedRandIndexClustered"], 2)


def test_football(stored, public_data):
    stored.upload(
        "import", (public_data / "graphs/football.gml").read_bytes(), "text/plain", format="gml"
    )
    assert stored.stats("hdbscan")["clusterCount"] == 1
    assert "auto" in stored.notices("hdbscan")["oneCluster"]
    assert structural(stored, 5, "value") == (10, 7, 0.89)


def test_political_books(stored, public_data):
    stored.upload(
        "import", (public_data / "graphs/polbooks.gml").read_bytes(), "text/plain", format="gml"
    )
    assert structural(stored, 2, "value")[1:] == (9, 0.73)


def test_email(stored, public_data):
    (departments,) = public_data.glob("graphs/email-Eu-core?*.txt")
    stored.upload("nodes", b"id department\n" + departments.read_bytes())
    stored.upload("edges", b"from to\n" + (public_data / "graphs/email-Eu-core.txt").read_bytes())
    assert structural(stored, 2, "department")[1:] == (65, 0.86)
    assert "oneCluster" in stored.notices("hdbscan")
    assert "oneCluster" in stored.notices("dbscan", eps=2)
