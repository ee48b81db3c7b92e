"""Small inputs with known answers, over HTTP: worked examples, and faults that other tools had."""

import io
import math
import random

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx

from tests.servers import refused

V = {"nodeProperty": "v"}


def hdbscan(size, k, **more):
    return {"minClusterSize": size, "minSamples": k, **more}


def arrow(**columns):
    table, sink = pa.table(columns), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue(), "application/vnd.apache.arrow.stream"


def test_the_fifteen_node_example(example):
    assert example.column("hdbscan", **hdbscan(3, 2)) == [0] * 15
    assert example.column("hdbscan", "outlierScore", **hdbscan(3, 2)) == approx(
        [0.5] * 14 + [2 / 3]
    )
    assert example.stats("hdbscan", **hdbscan(3, 2))["avgOutlierScore"] == approx(0.51111, abs=1e-5)


def test_core_distances_and_mutual_reachability_by_hops(stored):
    stored.edges("FA AB BC BG CG CD DE")
    assert stored.column("hdbscan", "coreDistance", **hdbscan(3, 3)) == [2, 1, 1, 2, 3, 3, 2]
    assert stored.column("hdbscan", **hdbscan(3, 3)) == [0] * 7
    assert [weight for _, _, weight in stored.rows("mst", minSamples=3)] == [1, 2, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("points", "eps", "types"),
    [
        ([(1, 1), (1.5, 1), (2, 1.2), (1.3, 1.6), (2.9, 1.4), (5, 4)], 1, "ccccbn"),
        ([0, 0.4, 0.9, 1.3, 3, 3.3, 7], 0.6, "bccbnnn"),
    ],
)
def test_core_border_and_noise(stored, points, eps, types):
    found = stored.points(points).column("dbscan", "pointType", eps=eps, minPts=3, **V)
    assert "".join(kind[0] for kind in found) == types


def test_two_chains_appear_and_fuse(stored):
    stored.points([(x, y) for y in (0, 5) for x in range(3)] + [(10, 10)])
    labels = [stored.column("dbscan", eps=eps, minPts=2, **V) for eps in (0.5, 1.5, 5)]
    assert labels == [[-1] * 7, [0, 0, 0, 1, 1, 1, -1], [0] * 6 + [-1]]


def test_subclu_by_example(stored):
    rows = [(2, 10, 2), (1, 20, 1), (9, 30, 9), (8, 40, 9)]
    stored.points(rows).nodes(
        [{"_id": f"{n:03}", **dict(zip("abc", row, strict=True))} for n, row in enumerate(rows)]
    )
    for names, subspace in (("v", [0, 2]), (["a", "b", "c"], ["a", "c"])):
        found = stored.rows("subclu", nodeProperty=names, eps=3, minPts=2)
        assert found == [(f"{n:03}", n // 2, subspace) for n in range(4)]


def test_subclu_keeps_a_cluster_whose_border_a_parent_gave_away(stored):
    stored.points([(x, 0 if 0 < x < 9 else 100) for x in (0, 1, 2, 3, 6, 9, 10, 11, 12, 500)])
    rows = stored.rows("subclu", eps=3, minPts=4, **V)
    both = [(int(node), cluster) for node, cluster, subspace in rows if subspace == [0, 1]]
    assert both == [(node, (node - 1) // 4) for node in range(1, 9)]


def test_subclu_writes_lists_and_stops_at_its_cap(stored, api):
    stored.points([(0, 0), (1, 50), (50, 1), (99, 99)])
    config = {"eps": 2, "minPts": 2, **V}
    assert stored.call("subclu", "write", db={"property": "in"}, **config)["nodesWritten"] == 4
    written = [api.get(f"{stored.path}/nodes/{n:03}").json()["in"] for n in range(4)]
    assert written == [[0, 1], [0], [1], [-1]]
    assert stored.stats("subclu", maxCandidates=3, **config)["candidateCount"] == 3
    assert "maxCandidates" in stored.refusal("subclu", maxCandidates=2, **config)


def test_ties_give_one_answer_in_any_order(fresh):
    for seed in range(10):
        graph = fresh().points([0, 1, 2, 5, 8, 9, 10], random.Random(seed).sample(range(7), 7))
        assert graph.column("hdbscan", **hdbscan(3, 1), **V) == [0, 0, 0, -1, 1, 1, 1]


def test_tied_edges_of_the_spanning_tree_are_the_same_in_any_order(fresh):
    points = [(place % 9, place // 9) for place in range(81)]
    trees = [
        fresh().points(points, random.Random(seed).sample(range(81), 81)).rows("mst", **V)
        for seed in range(3)
    ]
    assert len(trees[0]) == 80
    assert trees[0] == trees[1] == trees[2]


def test_a_node_between_two_cliques_is_noise(stored):
    stored.edges("AB AC AD BC BD CD DM MW WX WY WZ XY XZ YZ")
    assert stored.column("hdbscan", **hdbscan(4, 3)) == [0] * 4 + [-1] + [1] * 4


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("order", [range(9), range(8, -1, -1)])
def test_a_contested_border_joins_the_core_with_the_smaller_id(stored, sign, order):
    stored.points([0, 1, 2, 3, 6, 9, 10, 11, 12][::sign], order)
    assert stored.column("dbscan", eps=3, minPts=4, **V) == [0] * 5 + [1] * 4


def test_duplicates(fresh):
    graph = fresh().points([0] * 4 + [9] * 4 + [30])
    assert graph.column("hdbscan", **hdbscan(3, 2), **V) == [0] * 4 + [1] * 4 + [-1]
    for score in ("outlierScore", "probability", "glosh", "coreDistance"):
        assert all(map(math.isfinite, graph.column("hdbscan", score, **hdbscan(3, 2), **V)))
    assert fresh().points([7] * 6).column("hdbscan", **hdbscan(3, 2), **V) == [0] * 6


def test_a_million_equal_points(stored):
    stats = stored.upload("nodes", *arrow(v=np.full(10**6, 7.0))).stats(
        "hdbscan", **hdbscan(3, 2), **V
    )
    assert (stats["nodeCount"], stats["clusterCount"], stats["noiseCount"]) == (10**6, 1, 0)


def test_min_samples_counts_other_nodes(fresh):
    points = fresh().points([0, 1, 3, 7]).column("hdbscan", "coreDistance", minSamples=2, **V)
    path = fresh().edges("AB BC CD", [1, 2, 4])
    assert (
        points == path.column("hdbscan", "coreDistance", minSamples=2, weight="w") == [3, 2, 3, 6]
    )
    triples = fresh().points([0, 1, 2, 20, 21, 22])
    assert triples.column("hdbscan", **hdbscan(3, 1), **V) == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("count", [0, 1, 4])
@pytest.mark.parametrize("distance", [{}, V])
def test_too_few_nodes(stored, count, distance):
    stored.points(range(count))
    assert stored.column("hdbscan", **distance) == [-1] * count
    assert ("tooFewNodes" in stored.notices("hdbscan", **distance)) == (count > 0)


@pytest.mark.parametrize("extra", ["", "AA BB BC CB GF"])
def test_disconnected(stored, extra):
    stored.nodes([{"_id": "A"}]).edges(f"BC CD DB EF FG GE {extra}")
    assert stored.column("hdbscan", **hdbscan(3, 2)) == [-1, 0, 0, 0, 1, 1, 1]
    assert not stored.notices("hdbscan", **hdbscan(3, 2))


def test_low_degree(stored):
    stored.edges("AB BC CD DE")
    assert stored.column("hdbscan", "coreDistance", minSamples=3) == [3, 2, 2, 2, 3]


@pytest.mark.parametrize("weight", [None, -1])
def test_a_bad_weight_is_refused_by_its_edge(stored, weight):
    assert "from 'B' to 'C'" in stored.edges("AB BC", [1, weight]).refusal("hdbscan", weight="w")


@pytest.mark.parametrize("width", [1, 64])
def test_large_offsets(stored, width):
    stored.points([(1e9 + x, *[0] * (width - 1)) for x in (0, 1, 5, 6)])
    assert stored.column("dbscan", eps=1.5, minPts=2, **V) == [0, 0, 1, 1]


@pytest.mark.parametrize("width", [2, 3, 9, 64])
def test_eps_is_inside(stored, width):
    stored.points([(0,) * width, (3, 4, *[0] * (width - 2))])
    below = math.nextafter(5, 0)
    assert stored.column("dbscan", eps=5, minPts=2, **V) == [0, 0]
    assert stored.column("dbscan", eps=below, minPts=2, **V) == [-1, -1]
    assert stored.rows("epsSweep", eps=[below, 5], minPts=2, **V) == [(below, 0, 2), (5, 1, 0)]


@pytest.mark.parametrize(
    ("selection", "labels"),
    [
        ({"clusterSelectionEpsilon": 0}, [0, 0, 0, 1, 1, 1, 2, 2, 2]),
        ({"clusterSelectionEpsilon": 4}, [0] * 6 + [1] * 3),
        ({"clusterSelectionEpsilon": 100, "allowSingleCluster": True}, [0] * 9),
    ],
)
def test_selection_epsilon(stored, selection, labels):
    values, config = [0, 1, 2, 5, 6, 7, 50, 51, 52], hdbscan(3, 1, **selection, **V)
    assert stored.points(values).column("hdbscan", **config) == labels
    points = [[x] for x in values] + [[x + 0.1] for x in values] + [[1000]]
    assert [row[1] for row in stored.rows("predict", points=points, **config)] == [
        *labels,
        *labels,
        -1,
    ]


def test_size_cap(stored):
    stored.points([0, 1, 2, 3.5, 4.5, 5.5, 50, 51, 52])
    assert stored.stats("hdbscan", **hdbscan(3, 1), **V)["clusterCount"] == 2
    assert stored.stats("hdbscan", **hdbscan(3, 1, maxClusterSize=4), **V)["clusterCount"] == 3


def test_glosh(stored):
    stored.points([0, 1, 2, 10, 10.5, 11, 40])
    assert stored.column("hdbscan", "glosh", **hdbscan(3, 1), **V)[-1] == approx(1 - 0.5 / 29)


def test_the_globe(stored):
    places = [(80, 0), (80, 1), (0, 179.99), (0, -179.99)]
    stored.nodes([{"_id": n, "lat": lat, "lon": lon} for n, (lat, lon) in enumerate(places)])
    globe = {"metric": "haversine", "latitude": "lat", "longitude": "lon"}
    metres = stored.column("hdbscan", "coreDistance", minSamples=1, **globe)
    assert metres == approx([19_310, 19_310, 2_220, 2_220], abs=5)
    assert "'9' has 91" in stored.nodes([{"_id": 9, "lat": 91, "lon": 0}]).refusal(
        "hdbscan", **globe
    )


def test_a_deep_tree(stored):
    steps = np.column_stack([np.arange(1.0, 100_001), np.ones(100_000)])
    stored.upload("nodes", *arrow(v=steps.cumsum()))
    stats = stored.stats("hdbscan", **hdbscan(2, 1, clusterSelectionMethod="leaf"), **V)
    assert (stats["clusterCount"], stats["noiseCount"]) == (100_000, 0)


def test_wide_eps(fresh):
    x, y = np.random.default_rng(0).random((2, 300_000))
    square = (
        fresh().upload("nodes", *arrow(x=x, y=y)).stats("dbscan", eps=2, nodeProperty=["x", "y"])
    )
    leaves = np.arange(1, 300_001)
    star = fresh().upload("edges", *arrow(_from=0 * leaves, _to=leaves)).stats("dbscan", eps=2)
    for stats in (square, star):
        assert (stats["clusterCount"], stats["noiseCount"]) == (1, 0)
        assert [notice["code"] for notice in stats["notices"]] == ["oneCluster"]


@pytest.mark.parametrize("eps", ["NaN", "1e999", "0", "-1"])
def test_bad_numbers(example, api, eps):
    headers = {"Content-Type": "application/json"}
    refused(
        api.post(f"{example.path}/algo/dbscan/run", content=f'{{"eps": {eps}}}', headers=headers)
    )
