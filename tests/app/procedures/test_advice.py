"""The knee, the plateau and the notices do not mislead."""

import numpy as np
import pytest

from tests.app.procedures.scenes import call, ids_of, snapshot_of

V = {"nodeProperty": "v"}


def points(values):
    return snapshot_of({"_id": ids_of(range(len(values))), "v": np.asarray(values).tolist()})


def codes(answer):
    return [notice.code for notice in answer.notices]


@pytest.mark.parametrize("size", [60, 3000])
@pytest.mark.parametrize("far", [8, 100, 1e4, 1e9])
def test_one_far_point_barely_moves_the_knee(size, far):
    near = np.random.default_rng(size).normal(size=(size, 2))
    before, after = (
        call(points(values), "kDistance", V).stats["knee"]
        for values in (near, np.vstack([near, [far, far]]))
    )
    assert after == pytest.approx(before, rel=0.25 if far < 100 else 0)


def test_a_plateau_has_width_and_is_not_nearly_all_noise():
    line = np.concatenate([np.zeros(5), 10.0 * np.arange(1, 996)])[:, None]
    stats = call(points(line), "epsSweep", V | {"eps": [1, 2, 9, 25], "minPts": 4}).stats
    assert (stats["plateauFrom"], stats["plateauClusterCount"]) == (None, None)
    stats = call(points(line), "epsSweep", V | {"eps": [1, 2, 9, 25, 26], "minPts": 4}).stats
    assert (stats["plateauFrom"], stats["plateauTo"]) == (25, 26)


@pytest.mark.parametrize(
    ("name", "config"), [("hdbscan", {"minClusterSize": 50}), ("dbscan", {"eps": 1})]
)
def test_one_cluster_with_nearly_all_nodes_gets_a_notice(name, config):
    values = np.random.default_rng(0).normal(size=(8000, 2))
    values[:100] = values[:100] / 10 + 50
    answer = call(points(values), name, V | config)
    assert (answer.stats["clusterCount"], codes(answer)) == (2, ["oneCluster"])


def test_four_fifths_noise_gets_a_notice():
    line = np.concatenate([np.zeros(21), 10.0 * np.arange(1, 80)])[:, None]
    answer = call(points(line), "dbscan", V | {"eps": 1})
    assert (answer.stats["noiseCount"], codes(answer)) == (79, ["mostlyNoise"])


@pytest.mark.parametrize("name", ["evaluate", "clusterSummary"])
def test_assigned_noise_is_counted_as_dbscan_counts_it(name):
    snapshot = points([[0], [1], [2], [50], [51], [52], [20]])
    config = V | {"eps": 1, "minPts": 2, "assignNoise": True}
    assert call(snapshot, "dbscan", config).stats["noiseCount"] == 1
    assert call(snapshot, name, config).stats["noiseCount"] == 1
