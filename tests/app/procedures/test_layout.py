import numpy as np
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist, pdist

from densigraph.algorithms.workers import Workers
from densigraph.app.pipeline.modes import execute, parse_config
from densigraph.app.procedures.layout import LAYOUT
from densigraph.app.schema.errors import Refusal
from densigraph.app.spaces.cache import Cache
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction


def snapshot_of(nodes=None, edges=None):
    transaction = Transaction(Snapshot.empty())
    if nodes:
        transaction.add_nodes(pa.table(nodes))
    if edges:
        transaction.add_edges(
            pa.table(dict(zip(("_from", "_to"), zip(*edges, strict=True), strict=True)))
        )
    return transaction.snapshot


def vectors(values):
    return snapshot_of({"_id": [f"{row:04}" for row in range(len(values))], "v": list(values)})


def laid_out(snapshot, **config):
    config["yield"] = [column.name for column in LAYOUT.columns]
    table, stats, notices = execute(
        LAYOUT, "run", parse_config(LAYOUT, "run", config), snapshot, Workers(), Cache(0)
    )
    rows = table.to_pydict()
    return np.column_stack([rows["x"], rows["y"]]), rows, stats, [each.message for each in notices]


def test_two_dimensions_are_kept_as_they_are():
    places, _, stats, _ = laid_out(vectors([[1.0, 2.0], [3.0, 5.0]]), nodeProperty="v")
    assert places.tolist() == [[1, 2], [3, 5]]
    assert (stats["xAxis"], stats["yAxis"], stats["aspect"]) == ("v[0]", "v[1]", 1)


@pytest.mark.parametrize("dimensions", [3, 16, 200])
def test_more_dimensions_give_the_principal_components(dimensions):
    values = np.random.default_rng(1).normal(size=(300, dimensions))
    values[:, -2:] *= [4, 9]
    left, singular, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    places, _, stats, _ = laid_out(vectors(values + 1e6), nodeProperty="v", embed=False)
    assert np.abs(places) == pytest.approx(np.abs(left[:, :2] * singular[:2]), abs=1e-3)
    assert f"{singular[0] ** 2 / np.square(singular).sum():.0%}" in stats["xAxis"]


@pytest.mark.parametrize(
    ("dimensions", "keys"), [(40, {}), (12, {"embed": True}), (40, {"maxNodes": 400})]
)
def test_long_vectors_are_drawn_beside_their_neighbours(dimensions, keys):
    random = np.random.default_rng(2)
    group = random.permutation(600) % 12
    values = 9 * np.eye(dimensions)[group] + random.normal(size=(600, dimensions))
    ids = [f"{row:04}" for row in random.permutation(600)]
    snapshot = snapshot_of({"_id": ids, "v": list(values)})
    places, rows, stats, _ = laid_out(snapshot, nodeProperty="v", **keys)
    shown = group[[ids.index(id) for id in rows["nodeId"]]]
    nearest = cdist(places, places).argsort(axis=1)[:, 1]
    assert (shown[nearest] == shown).mean() > 0.97
    assert (stats["xAxis"], stats["yAxis"]) == (None, None)


def test_a_subspace_is_chosen_by_position_or_name():
    snapshot = vectors([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    for subspace in ([2, 0], ["v[2]", "v[0]"]):
        assert laid_out(snapshot, nodeProperty="v", subspace=subspace)[0].tolist() == [
            [3, 1],
            [6, 4],
        ]
    with pytest.raises(Refusal, match="Unknown dimension '3'"):
        laid_out(snapshot, nodeProperty="v", subspace=[3])


def test_places_across_the_date_line_stay_together():
    snapshot = snapshot_of({"_id": ["a", "b"], "lat": [60, 60], "lon": [179, -179]})
    places, _, stats, _ = laid_out(snapshot, latitude="lat", longitude="lon")
    assert places.tolist() == [[179, 60], [181, 60]]
    assert stats["aspect"] == pytest.approx(2)


def test_a_sample_says_so_and_keeps_each_node_with_its_place():
    snapshot = vectors([[float(row), 0.0] for row in range(50)])
    _, rows, stats, notices = laid_out(snapshot, nodeProperty="v", maxNodes=10)
    assert rows["x"] == [int(id) for id in rows["nodeId"]]
    assert (stats["nodeCount"], stats["shownCount"]) == (50, 10)
    assert notices == ["The picture shows a random 10 of the 50 nodes."]


@pytest.mark.parametrize("size", [20, 150], ids=["exact", "grid"])
def test_communities_are_drawn_apart_in_any_order_of_insertion(size):
    random = np.random.default_rng(0)
    edges = [
        (f"{group}-{a}", f"{group}-{b}")
        for group in range(4)
        for a in range(size)
        for b in random.choice(size, 5)
    ] + [("0-0", "1-0"), ("1-1", "2-0")]
    places, rows, _, _ = laid_out(snapshot_of(edges=edges))
    group = np.array([int(id[0]) for id in rows["nodeId"]])
    centres = [places[group == each].mean(axis=0) for each in range(4)]
    assert (cdist(places, centres).argmin(axis=1) == group).all()
    assert pdist(places).min() > 0
    assert (laid_out(snapshot_of(edges=edges[::-1]))[0] == places).all()


def test_nodes_with_the_same_neighbours_do_not_hide_each_other():
    edges = [(f"a{node}", f"d{node // 10}-{each}") for node in range(600) for each in range(3)]
    places, *_ = laid_out(snapshot_of(edges=edges))
    assert pdist(places).min() > np.ptp(places[:, 0]) / 1000


def test_links_are_the_edges_among_the_chosen_nodes():
    nodes = {"_id": list("abcd"), "_labels": [["user"], ["user"], ["device"], ["shop"]]}
    snapshot = snapshot_of(nodes, ["ac", "ca", "cb", "aa", "ad"])
    _, rows, _, _ = laid_out(snapshot, nodeLabels="user", via="device")
    assert (rows["nodeId"], rows["isVia"]) == (["a", "b", "c"], [False, False, True])
    assert rows["links"] == [[2], [2], []]


def test_a_sample_of_a_graph_hangs_together():
    edges = [(f"{node}", f"{node + 1}") for node in range(40)] + [("20", "x")]
    _, rows, _, notices = laid_out(snapshot_of(edges=edges), maxNodes=6, maxEdges=3)
    assert rows["nodeId"] == ["18", "19", "20", "21", "22", "x"]
    assert sum(map(len, rows["links"])) == 3
    assert "6 of 42 nodes" in notices[0] and "3 of 5 edges" in notices[1]


@pytest.mark.parametrize("count", [0, 1, 2, 500])
@pytest.mark.parametrize("dimensions", [0, 1, 2, 3, 20])
def test_equal_or_unlinked_nodes_get_finite_places(count, dimensions):
    snapshot = vectors([[7.0] * (dimensions or 1)] * count) if count else Snapshot.empty()
    places = laid_out(snapshot, **({"nodeProperty": "v"} if dimensions else {}))[0]
    assert len(places) == count and np.isfinite(places).all()
