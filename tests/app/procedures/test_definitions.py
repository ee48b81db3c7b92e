"""Every procedure against its definition, under every distance, in a shuffled insertion order."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests import definitions
from tests.app.procedures.scenes import call, ids_of, point_scenes, scenes, snapshot_of
from tests.definitions import NOISE, numbered

sizes, samples, shares = st.integers(2, 6), st.integers(1, 4), st.floats(0, 0.8)
few = settings(max_examples=40)


@st.composite
def selections(draw, scene):
    """As a config, and as the arguments of `Tree.select`."""
    values = (
        draw(st.sampled_from(["eom", "leaf"])),
        scene.radius(draw(shares)) if draw(st.booleans()) else 0.0,
        draw(st.none() | st.integers(6, 20)),
        draw(st.sampled_from([None, True, False])),
    )
    keys = "clusterSelectionMethod clusterSelectionEpsilon maxClusterSize allowSingleCluster"
    return dict(zip(keys.split(), values, strict=True)), values


def floats(values):
    return np.array([np.inf if value is None else value for value in values])


@given(scenes, sizes, samples, st.data())
def test_hdbscan(workers, scene, size, k, data):
    config, selection = data.draw(selections(scene))
    got, stats = scene.columns("hdbscan", workers, minClusterSize=size, minSamples=k, **config)
    tree = definitions.Tree(scene.dist, size, k)
    chosen, core = tree.select(*selection), definitions.core_distances(scene.dist, k)
    labels = tree.labels(chosen)
    assert got["cluster"] == labels.tolist()
    assert_allclose(floats(got["coreDistance"]), core, rtol=1e-7)
    assert_allclose(got["outlierScore"], np.where(labels < 0, 1, 1 - 1 / (core + 1)), atol=1e-9)
    assert_allclose(got["probability"], tree.probabilities(chosen), atol=1e-7)
    assert_allclose(got["glosh"], tree.glosh(), atol=1e-7)
    assert (stats["clusterCount"], stats["noiseCount"]) == (len(chosen), (labels < 0).sum())


@few
@given(scenes, sizes, samples)
def test_hdbscan_assigns_noise_and_still_marks_it(scene, size, k):
    got, _ = scene.columns("hdbscan", minClusterSize=size, minSamples=k, assignNoise=True)
    labels = numbered(definitions.hdbscan(scene.dist, size, k))
    assert got["cluster"] == definitions.assign_noise(scene.dist, labels).tolist()
    assert got["isNoise"] == (labels == NOISE).tolist()


@few
@given(scenes, shares, st.integers(1, 6), st.booleans())
def test_dbscan(workers, scene, share, min_pts, assign):
    eps = scene.radius(share)
    got, stats = scene.columns("dbscan", workers, eps=eps, minPts=min_pts, assignNoise=assign)
    labels, core = definitions.dbscan(scene.dist, eps, min_pts)
    labels = numbered(labels)
    types = np.where(core, "core", np.where(labels == NOISE, "noise", "border")).tolist()
    assert got["pointType"] == types
    assert [stats[f"{kind}Count"] for kind in Counter(types)] == list(Counter(types).values())
    expected = definitions.assign_noise(scene.dist, labels) if assign else labels
    assert got["cluster"] == expected.tolist()


@few
@given(scenes, samples)
def test_mst(scene, k):
    edges = scene.call("mst", minSamples=k).table.to_pydict()
    reach = definitions.mutual_reachability(scene.dist, k)
    source, target = ([scene.ids.index(end) for end in edges[key]] for key in ("source", "target"))
    assert_allclose(edges["weight"], definitions.spanning_forest_weights(reach), rtol=1e-7)
    assert_allclose(edges["weight"], reach[source, target], rtol=1e-7)


@few
@given(scenes, sizes, samples)
def test_condensed_tree(scene, size, k):
    table, stats, _ = scene.call("condensedTree", minClusterSize=size, minSamples=k)
    tree, rows = definitions.Tree(scene.dist, size, k), table.to_pylist()
    order = sorted(tree.branches, key=lambda b: (-b.born_at, -len(b.members), b.members[0]))
    chosen = tree.select()
    labels = tree.labels(chosen)
    expected = [
        {
            "parent": order.index(branch.parent) if branch.parent else None,
            "child": number,
            "nodeId": None,
            "lambda": tree.density(branch.born_at),
            "size": len(branch.members),
            "stability": tree.stability(branch),
            "cluster": labels[branch.members[0]] if branch in chosen else NOISE,
        }
        for number, branch in enumerate(order)
    ]
    for node, node_id in enumerate(scene.ids):
        last = max((n for n, branch in enumerate(order) if node in branch.members), default=None)
        density = 0 if last is None else tree.density(order[last].leaves_at[node])
        values = last, None, node_id, density, 1, None, labels[node]
        expected.append(dict(zip(table.column_names, values, strict=True)))
    assert rows == [pytest.approx(row) for row in expected]
    assert stats["branchCount"] == len(order)


@few
@given(scenes, st.lists(shares, min_size=1, max_size=5), st.integers(1, 6))
def test_eps_sweep_and_k_distance(scene, chosen, min_pts):
    values = sorted({scene.radius(share) for share in chosen})
    rows = scene.call("epsSweep", eps=values[::-1], minPts=min_pts).table.to_pylist()
    for eps, row in zip(values, rows, strict=True):
        labels = definitions.dbscan(scene.dist, eps, min_pts)[0]
        assert row == {"eps": eps, "clusterCount": labels.max() + 1, "noiseCount": sum(labels < 0)}
    curve = scene.call("kDistance", minPts=min_pts).table["distance"].to_pylist()
    core = definitions.core_distances(scene.dist, min_pts - 1)
    assert_allclose(floats(curve), np.sort(core), rtol=1e-7)


@few
@given(scenes, st.integers(1, 6))
def test_automatic_eps_is_the_knee_and_can_be_given_back(scene, min_pts):
    got, stats = scene.columns("dbscan", minPts=min_pts)
    knee = scene.call("kDistance", minPts=min_pts).stats["knee"]
    assert stats["eps"] == pytest.approx(knee, abs=1e-300)
    assert got == scene.columns("dbscan", minPts=min_pts, eps=stats["eps"])[0]
    distances = scene.columns("kDistance", minPts=min_pts)[0]["distance"]
    assert [kind == "core" for kind in got["pointType"]] == [
        distance is not None and distance <= knee for distance in distances
    ]


@few
@given(point_scenes(), sizes, samples, st.booleans(), st.data())
def test_predict_gives_a_fitted_point_its_own_label_and_scores(scene, size, k, assign, data):
    hierarchy = {"minClusterSize": size, "minSamples": k} | data.draw(selections(scene))[0]
    density = {"eps": scene.radius(data.draw(shares)), "minPts": k}
    for name, config in (("hdbscan", hierarchy), ("dbscan", density)):
        fitted, _ = scene.columns(name, assignNoise=assign, **config)
        wanted = {"yield": sorted(fitted.keys() - {"nodeId", "coreDistance", "pointType"})}
        got = scene.call(
            "predict", points=scene.points.tolist(), assignNoise=assign, **config, **wanted
        )
        assert got.table.to_pydict() == {column: fitted[column] for column in wanted["yield"]}


@few
@given(point_scenes(["euclidean", "manhattan"]), sizes, samples, st.data())
def test_predict_places_new_points(scene, size, k, data):
    scene.config["transform"] = []
    points = np.round(
        scene.points[:12] + np.random.default_rng(k).normal(0, 1.5, scene.points[:12].shape)
    )
    dist, to_new = (
        definitions.point_distances(some, scene.points, scene.config["metric"])
        for some in (scene.points, points)
    )
    config, selection = data.draw(selections(scene))
    tree = definitions.Tree(dist, size, k)
    chosen = tree.select(*selection)
    got = scene.call("predict", points=points.tolist(), minClusterSize=size, minSamples=k, **config)
    expected = [definitions.predict(dist, row, k, tree, chosen, selection[1]) for row in to_new]
    assert got.table["cluster"].to_pylist() == expected

    labels, core = definitions.dbscan(dist, 3, k)
    to_cores = np.where(core, to_new, np.inf)
    expected = np.where(to_cores.min(axis=1) <= 3, numbered(labels)[to_cores.argmin(axis=1)], NOISE)
    got = scene.call("predict", points=points.tolist(), eps=3, minPts=k)
    assert got.table["cluster"].to_pylist() == expected.tolist()


@few
@given(scenes, sizes)
def test_silhouette_and_adjusted_rand_index(workers, scene, size):
    classes = scene.config.get("latitude") or ("x1" if scene.points is not None else None)
    stats = scene.call(
        "evaluate", workers, minClusterSize=size, minSamples=1, classProperty=classes
    ).stats
    labels = definitions.hdbscan(scene.dist, size, 1)
    expected = definitions.silhouette(scene.dist, labels) if labels.max() > 0 else None
    assert stats["silhouette"] == pytest.approx(expected, abs=1e-7)
    if classes:
        truth = scene.points[:, int(classes[1])]
        assert stats["adjustedRandIndex"] == pytest.approx(
            definitions.adjusted_rand_index(labels, truth)
        )


@few
@given(point_scenes(["euclidean", "manhattan"], ties=False), sizes)
def test_dbcv(scene, size):
    stats = scene.call("evaluate", minClusterSize=size, minSamples=1).stats
    labels = definitions.hdbscan(scene.dist, size, 1)
    dimensions = scene.points.shape[1]
    expected = definitions.dbcv(scene.dist, labels, dimensions) if labels.max() > 0 else None
    assert stats["dbcv"] == pytest.approx(expected, abs=1e-7)


@few
@given(point_scenes(["euclidean"]), sizes)
def test_cluster_summary(scene, size):
    rows = scene.call("clusterSummary", minClusterSize=size, minSamples=1, properties="x1").table
    labels = numbered(definitions.hdbscan(scene.dist, size, 1))
    core = definitions.core_distances(scene.dist, 1)
    assert rows["cluster"].to_pylist() == sorted(set(labels), key=lambda label: (label < 0, label))
    for row in rows.to_pylist():
        members = np.flatnonzero(labels == row["cluster"])
        values = scene.points[members, 1]
        assert (row["size"], row["property"]) == (len(members), "x1")
        assert (row["mean"], row["median"]) == pytest.approx((values.mean(), np.median(values)))
        extreme = sorted(core[members], reverse=row["cluster"] == NOISE)[:3]
        assert_allclose(core[[scene.ids.index(node) for node in row["exemplars"]]], extreme)


@few
@given(st.integers(0, 2**32), st.sampled_from([1, 1.5, 3]), st.integers(1, 5), st.booleans())
def test_subclu(workers, seed, eps, min_pts, keep):
    random = np.random.default_rng(seed)
    points = random.integers(
        0, random.integers(4, 40), (random.integers(1, 30), random.integers(1, 5))
    )
    order = random.permutation(len(points))
    snapshot = snapshot_of({"_id": ids_of(order), "v": points[order].tolist()})
    config = {"nodeProperty": "v", "eps": eps, "minPts": min_pts, "keepRedundant": keep}
    got = {}
    for row in (
        call(snapshot, "subclu", config, workers=workers).table.sort_by("nodeId").to_pylist()
    ):
        got.setdefault((row["cluster"], tuple(row["subspace"])), []).append(row["nodeId"])

    found = [
        (subspace, ids_of(np.flatnonzero(labels == label)))
        for subspace, labels in definitions.subclu(points, eps, min_pts, keep).items()
        for label in set(labels) - {NOISE}
    ]
    found.sort(key=lambda pair: (-len(pair[1]), pair[1][0]))
    expected = {(number, subspace): members for number, (subspace, members) in enumerate(found)}
    noise = sorted(set(ids_of(order)).difference(*expected.values()))
    assert got == expected | ({(NOISE, ()): noise} if noise else {})
