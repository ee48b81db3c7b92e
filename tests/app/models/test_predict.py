"""`predict` and `explain` from saved models, against the definitions."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densigraph.app.models import new_points
from densigraph.app.schema.errors import NotFound, Refusal
from tests import definitions
from tests.app.procedures.scenes import point_scenes, scenes

SCORES = ["cluster", "outlierScore", "probability", "glosh", "isNoise"]


def algorithms(scene):
    hdbscan = st.fixed_dictionaries(
        {"minClusterSize": st.integers(2, 5), "minSamples": st.integers(1, 4)},
        optional={"borderRatio": st.just(2), "assignNoise": st.just(True), "embed": st.just(True)},
    )
    dbscan = st.fixed_dictionaries(
        {"eps": st.floats(0, 1).map(scene.radius), "minPts": st.integers(1, 5)},
        optional={"assignNoise": st.just(True)},
    )
    return st.tuples(st.just("hdbscan"), hdbscan) | st.tuples(st.just("dbscan"), dbscan)


@settings(max_examples=60)
@given(scenes, st.data())
def test_a_node_of_the_fit_gets_what_it_had_whatever_happens_to_the_graph(new_graph, scene, data):
    name, config = data.draw(algorithms(scene))
    graph, wanted = new_graph(scene.snapshot), SCORES if name == "hdbscan" else ["cluster"]
    fitted = graph.call(name, **scene.config, **config, **{"yield": ["nodeId", *wanted]})
    expected = fitted.table.sort_by("nodeId").select(wanted).to_pylist()
    graph.save(name, **scene.config, **config)
    graph.delete(scene.ids)
    graph.restart()
    asked = [{"nodes": [{"_id": node} for node in scene.ids]}]
    if scene.points is not None:
        asked.append({"points": scene.points.tolist()})
    for rows in asked:
        found = graph.rows("predict", model="m", **rows, **{"yield": wanted})
        assert found == [pytest.approx(row) for row in expected]


@settings(max_examples=25)
@given(point_scenes(), st.data())
def test_a_restored_model_predicts_as_the_fit_does(new_graph, scene, data):
    name, config = data.draw(algorithms(scene))
    graph, keys = new_graph(scene.snapshot), {"yield": SCORES}
    keys["points"] = (
        scene.points * np.random.default_rng(0).uniform(0.9, 1, scene.points.shape)
    ).tolist()
    expected = graph.rows("predict", **scene.config, **config, **keys)
    graph.save(name, **scene.config, **config)
    graph.restart()
    assert graph.rows("predict", model="m", **keys) == expected


@settings(max_examples=60)
@given(scenes, st.data())
def test_explain_gives_a_chain_with_the_shortest_longest_link(new_graph, scene, data):
    name, config = data.draw(algorithms(scene))
    config = {key: config[key] for key in config if key not in ("embed", "assignNoise")}
    graph = new_graph(scene.snapshot)
    graph.save(name, **scene.config, **config)
    labels = np.array([graph.labels()[node] for node in scene.ids])
    core = definitions.core_distances(scene.dist, config.get("minSamples") or config["minPts"] - 1)
    bottleneck = np.maximum(np.maximum(scene.dist, core), core[:, None])
    for middle in range(len(core)):
        bottleneck = np.minimum(bottleneck, np.maximum(bottleneck[:, [middle]], bottleneck[middle]))

    for row in data.draw(st.sets(st.sampled_from(range(len(labels))), min_size=1, max_size=4)):
        table, stats, _ = graph.call("explain", model="m", nodeId=scene.ids[row])
        links = [
            (scene.ids.index(of["source"]), scene.ids.index(of["target"]))
            for of in table.to_pylist()
        ]
        assert stats["cluster"] == labels[row]
        assert table["distance"].to_pylist() == pytest.approx(
            [scene.dist[of] for of in links], abs=1e-6
        )
        assert all(one[1] == other[0] for one, other in pairwise([(None, row), *links]))
        if labels[row] < 0:
            assert len(links) == np.isfinite(scene.dist[row, labels >= 0]).any()
            assert not links or stats["nearestCluster"] == labels[links[0][1]]
            if links and name == "dbscan":
                nearest_core = scene.dist[row, core <= config["eps"]].min()
                assert stats["missedBy"] == pytest.approx(nearest_core - config["eps"], abs=1e-6)
            continue
        densest = scene.ids.index(stats["densestNode"])
        assert all(labels[target] == labels[row] for _, target in links)
        if "borderRatio" not in config:
            assert core[densest] == pytest.approx(core[labels == labels[row]].min())
        if row != densest:
            assert links[-1][1] == densest
            chain = links[1:] if core[row] > config.get("eps", np.inf) else links  # past a border
            if chain and "borderRatio" not in config:
                longest = max(max(scene.dist[link], *core[list(link)]) for link in chain)
                assert longest == pytest.approx(bottleneck[chain[0][0], densest], abs=1e-6)


def shops(local):
    """Two kinds of shop, which differ in every kind of feature."""
    return local.add(
        [
            {
                "_id": f"{kind}{n}",
                "size": base + n / 10,
                "kind": kind,
                "open": kind == "a",
                "v": [base, n / 10],
                "at": {"$timestamp": f"2031-05-{10 + base}T00:00:0{n}Z"},
            }
            for kind, base in (("a", 0), ("b", 9))
            for n in range(6 + base // 9)
        ]
    )


def test_rows_are_matched_by_name_and_encoded_as_in_the_fit(local):
    features = {"nodeProperty": ["size", "kind", "open", "v"], "transform": "minmax"}
    shops(local).save("dbscan", eps=0.6, minPts=3, **features)
    local.restart()
    rows = [
        {"v": [9, 0.25], "open": False, "kind": "b", "size": 9.2, "other": "ignored"},
        {"_id": "new", "size": 0.1, "kind": "a", "open": True, "v": [0, 0.1]},
        {"size": 0.1, "kind": "never seen", "open": True, "v": [0, 0.1]},
        {"size": None, "kind": "a", "open": True, "v": [0, 0.1]},
        {"_id": "b3"},
    ]
    table, stats, notices = local.call("predict", model="m", nodes=rows)
    assert table["cluster"].to_pylist() == [0, 1, -1, None, 0]
    assert table["nodeId"].to_pylist() == [None, "new", None, None, "b3"]
    assert (stats["noiseCount"], [notice.code for notice in notices]) == (1, ["skippedNodes"])


def test_times_may_be_text_and_gaps_are_filled_as_in_the_fit(local):
    shops(local).save("dbscan", eps=20, minPts=3, nodeProperty="size", time="at", missing="median")
    times = ["2031-05-10T00:00:03Z", "2031-05-19T02:00:03+02:00", "2031-05-15"]
    table, _, notices = local.call("predict", model="m", nodes=[{"at": at} for at in times])
    assert table["cluster"].to_pylist() == [1, 0, -1]
    assert [notice.code for notice in notices] == ["filledColumn"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "Give what to label"),
        ({"nodes": [{"Size": 1, "v": [0, 0]}]}, "no column 'size'.*Did you mean 'Size'"),
        ({"nodes": [{"_id": "unknown"}]}, "no column 'size'.*not in the fit"),
        ({"nodes": [{"size": 1, "v": [0, 0, 0]}]}, "have 3 numbers, and those of the model have 2"),
        ({"nodes": [{"size": "large", "v": [0, 0]}]}, "holds string values, not numbers"),
        ({"nodes": [{"size": 1, "v": 0}]}, "fitted on lists of 2"),
        ({"points": [[1, 2]]}, "has 2 coordinates, and the nodes have 3"),
        ({"edges": [{"_from": "x", "_to": "a1"}]}, "between coordinates"),
        ({"points": [], "minClusterSize": 4}, "fitted with minClusterSize 3, not 4"),
        ({"points": [], "nodeProperty": ["v", "size"]}, "fitted with nodeProperty"),
        ({"points": [], "metric": "cosine"}, "fitted with metric 'euclidean', not 'cosine'"),
        ({"points": [], "eps": 1}, "fitted with no eps"),
    ],
)
def test_input_that_does_not_suit_the_model_is_refused(local, keys, message):
    shops(local).save(nodeProperty=["size", "v"], minClusterSize=3)
    with pytest.raises(Refusal, match=message):
        local.call("predict", model="m", **keys)


def test_keys_that_repeat_the_models_are_welcome(local):
    shops(local).save("auto", nodeProperty=["size"])
    same = {"nodeProperty": "size", "metric": "euclidean", "maxClusterSize": None}
    assert local.rows("predict", model="m", points=[[0.2]], **same)[0]["cluster"] == 1


def test_explain_refuses_a_node_that_was_not_in_the_fit(local):
    shops(local).save(nodeProperty="size", minSamples=2)
    local.add([{"_id": "late", "size": 0}])
    with pytest.raises(NotFound, match=r"'late' is not among those that were clustered. Refit"):
        local.call("explain", model="m", nodeId="late")


def test_embedded_vectors_are_labelled_by_their_topic_after_a_restart(local):
    random = np.random.default_rng(0)
    topic = np.arange(390) % 3
    vectors = 3 * random.normal(size=(3, 60))[topic] + random.normal(size=(390, 60))
    local.add([{"_id": f"{n:03}", "v": vector} for n, vector in enumerate(vectors[:360].tolist())])
    assert local.save("auto").stats["exact"] is False
    new = [*vectors[360:].tolist(), (10 * random.normal(size=60)).tolist()]
    before = local.rows("predict", model="m", points=new)
    local.restart()
    assert local.rows("predict", model="m", nodes=[{"v": vector} for vector in new]) == before
    of_topic = [local.labels()[f"{n:03}"] for n in range(3)]
    assert sorted(of_topic) == [0, 1, 2]
    assert [row["cluster"] for row in before] == [*of_topic * 10, -1]
    links = local.rows("explain", model="m", nodeId="007")
    assert {int(link["target"]) % 3 for link in links} == {1}


@pytest.mark.parametrize("name", ["hdbscan", "dbscan", "auto"])
def test_a_model_of_an_empty_graph_can_be_refitted_and_no_rows_get_no_answers(local, name):
    local.save(name, nodeProperty="size")
    local.restart()
    with pytest.raises(Refusal, match="no nodes to place"):
        local.call("predict", model="m", points=[[0]])
    shops(local).call(name, "write", model="m")
    assert len(local.labels()) == 13
    for key in ("points", "nodes"):
        assert local.rows("predict", model="m", **{key: []}) == []
    local.add(edges=[{"_from": "a0", "_to": "a1"}]).save(
        name, nodeProperty=None, metric="structural"
    )
    assert local.rows("predict", model="m", edges=[]) == []


def test_a_summary_is_of_the_fit_whatever_has_happened_to_the_graph(local):
    shops(local).save("dbscan", nodeProperty="size", eps=0.1, transform="minmax", minPts=2)
    before = local.rows("clusterSummary", model="m")
    assert [(row["size"], row["median"]) for row in before] == [(7, 9.3), (6, 0.25)]
    local.delete(local.snapshot.node_ids.to_pylist())
    local.add([{"_id": "a0", "size": "now text"}]).restart()
    assert local.rows("clusterSummary", model="m") == before


def test_a_model_is_counted_in_the_graph_and_its_indexes_once_in_the_cache(local):
    before = shops(local).snapshot.nbytes
    local.save(nodeProperty="size")
    assert local.snapshot.nbytes > before + local.snapshot.model("m").nbytes
    local.restart()
    keys = {"model": "m", "points": [[0]]}
    cold = local.call("predict", "estimate", **keys).stats["requiredBytes"]
    local.call("predict", **keys)
    warm = local.call("predict", "estimate", **keys).stats["requiredBytes"]
    assert cold - warm == local.runner.cache.nbytes > 0


@pytest.mark.parametrize("embed", [False, True])
def test_rows_are_scored_in_batches_as_they_are_at_once(local, monkeypatch, embed):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(160, 5)) + 9 * random.integers(3, size=(160, 1))
    local.add([{"_id": f"n{at}", "v": vector} for at, vector in enumerate(vectors[:90].tolist())])
    local.save(nodeProperty="v", embed=embed)
    new = vectors[90:].tolist()
    nodes = [{"_id": "n3"}, *({"v": vector} for vector in new), {"_id": "other", "v": None}]
    asked = [{"points": new, "yield": SCORES}, {"nodes": nodes, "yield": SCORES}]
    at_once = [local.rows("predict", model="m", **rows) for rows in asked]
    assert len({row["cluster"] for row in at_once[0]}) > 2
    monkeypatch.setattr(new_points, "NUMBERS_AT_ONCE", 40)
    assert [local.rows("predict", model="m", **rows) for rows in asked] == at_once
    nodes[20] = {"v": [1.0, 2.0]}
    with pytest.raises(Refusal, match=r"nodes\[20\] has 2"):
        local.rows("predict", model="m", nodes=nodes)
