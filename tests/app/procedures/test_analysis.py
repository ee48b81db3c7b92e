"""Stored labels, samples, notices, and input at the edge of having an answer."""

import json

import numpy as np
import pytest
from pytest import approx

from densigraph.app.procedures.registry import PROCEDURES
from densigraph.graph_store.snapshot import Snapshot
from tests.app.procedures.scenes import call, ids_of, snapshot_of

STORED = snapshot_of(
    {
        "_id": list("abcdefg"),
        "x": [0, 1, 10, 12, 50, 60, None],
        "pair": [[1, 2], [3, 8], None, None, [5, 5], None, None],
        "label": [70, 70, 3, 3, -2, None, 3],
        "kind": ["p", "p", "q", None, "r", "r", "r"],
    }
)
X = {"nodeProperty": "x", "clusterProperty": "label"}


def rows(answer):
    return [tuple(row.values()) for row in answer.table.to_pylist()]


def codes(answer):
    return [notice.code for notice in answer.notices]


def test_a_summary_keeps_stored_numbers_and_skips_nodes_without_one():
    answer = call(STORED, "clusterSummary", X | {"exemplarCount": 1})
    assert rows(answer) == [
        (3, 2, "x", 11, 11, ["d"]),
        (70, 2, "x", 0.5, 0.5, ["b"]),
        (-1, 1, "x", 50, 50, ["e"]),
    ]
    assert [answer.stats[f"{kind}Count"] for kind in ("node", "skipped", "noise")] == [5, 2, 1]
    assert codes(answer) == ["skippedNodes"] * 2


def test_a_summary_describes_each_position_of_a_vector():
    answer = call(
        STORED, "clusterSummary", X | {"properties": "pair", "yield": ["property", "mean"]}
    )
    assert rows(answer)[:4] == [
        ("pair[0]", None),
        ("pair[1]", None),
        ("pair[0]", 2),
        ("pair[1]", 5),
    ]


def test_stored_labels_against_classes():
    answer = call(STORED, "evaluate", X | {"classProperty": "kind"})
    assert rows(answer) == [(-1, "r", 1), (3, None, 1), (3, "q", 1), (70, "p", 2)]
    assert answer.stats["adjustedRandIndex"] == 1
    assert answer.stats["silhouette"] == approx(np.mean([10 / 11, 9 / 10, 7.5 / 9.5, 9.5 / 11.5]))
    assert "missingClasses" in codes(answer)


def test_no_edges_and_no_coordinates_gives_a_notice_and_no_score():
    answer = call(STORED, "evaluate", {"clusterProperty": "label"})
    assert (answer.stats["silhouette"], codes(answer)[0]) == (None, "noEdges")
    assert codes(call(STORED, "hdbscan", {})) == ["noEdges"]


def test_a_sample_is_declared_and_close():
    label = np.arange(900) % 3
    x = np.random.default_rng(0).normal(6.0 * label)
    snapshot = snapshot_of({"_id": ids_of(range(900)), "x": x, "label": label})
    whole, part = (call(snapshot, "evaluate", X | more) for more in ({}, {"sampleSize": 200}))
    assert (whole.stats["sampled"], codes(whole)) == (False, [])
    assert (part.stats["sampled"], codes(part)) == (True, ["sampled"])
    assert part.stats["silhouette"] == approx(whole.stats["silhouette"], abs=0.03)


def test_a_zero_vector_is_skipped_under_cosine():
    snapshot = snapshot_of({"_id": list("abc"), "v": [[1, 0], [0, 0], [2, 0]]})
    answer = call(snapshot, "dbscan", {"nodeProperty": "v", "metric": "cosine", "minPts": 2})
    assert rows(answer) == [("a", 0, "core"), ("c", 0, "core")]
    assert "'b'" in answer.notices[0].message


def test_a_sweep_with_no_eps_spans_the_knee():
    snapshot = snapshot_of(
        {"_id": ids_of(range(99)), "x": np.random.default_rng(0).normal(size=99)}
    )
    knee = call(snapshot, "kDistance", {"nodeProperty": "x"}).stats["knee"]
    eps = call(snapshot, "epsSweep", {"nodeProperty": "x"}).table["eps"].to_pylist()
    assert (len(eps), eps[-1]) == (40, approx(2 * knee, rel=0.05))


@pytest.mark.parametrize("name", [name for name in PROCEDURES if name != "outline"])
@pytest.mark.parametrize("values", [[], [1], [7] * 9, [0, 5e-324] * 4 + [1e149, -1e149] * 4])
def test_every_number_is_finite_or_null(name, values):
    if name in ("predict", "explain", "changes") and not values:
        values = [0, 0]
    ids = ids_of(range(len(values)))
    edges = {"_from": ids[1:], "_to": ids[:-1], "w": np.abs(np.diff(np.array(values, float)))}
    snapshot = (
        snapshot_of({"_id": ids, "x": np.array(values, float), "id": [3] * len(ids)}, edges)
        if ids
        else Snapshot.empty()
    )
    own = {"subclu": {"eps": 1}, "predict": {"points": [[0], [1e150]]}}.get(name)
    columns = {"yield": [column.name for column in PROCEDURES[name].columns]}
    distances = [
        {"nodeProperty": "x"},
        {"nodeProperty": "x", "transform": ["standardize", "minmax"]},
    ]
    if own is None:
        distances += [{}, {"metric": "structural"}] + [{"weight": "w"}] * (len(values) != 1)
    columns |= {"explain": {"nodeId": "n0000000"}, "changes": {"seedProperty": "id"}}.get(name, {})
    for distance in distances:
        answer = call(snapshot, name, distance | (own or {}) | columns)
        json.dumps([answer.table.to_pylist(), answer.stats], allow_nan=False)
        declared = {
            (c.name, kind) for c in PROCEDURES[name].columns for kind in (c.type, c.other_type)
        }
        assert {(field.name, field.type) for field in answer.table.schema} <= declared


@pytest.mark.parametrize("distance", [{"nodeProperty": "x"}, {"weight": "w"}])
def test_a_sample_of_many_small_clusters_is_close(distance):
    label = np.arange(1500) // 6
    gaps = np.random.default_rng(0).uniform(1, 1.2, 1500) * np.where(np.arange(1500) % 6, 1, 4)
    ids = ids_of(range(1500))
    snapshot = snapshot_of(
        {"_id": ids, "x": np.cumsum(gaps), "label": label},
        {"_from": ids[:-1], "_to": ids[1:], "w": gaps[1:]},
    )
    config = distance | {"clusterProperty": "label"}
    whole, part = (call(snapshot, "evaluate", config | more) for more in ({}, {"sampleSize": 90}))
    assert (whole.stats["sampled"], part.stats["sampled"]) == (False, True)
    assert part.stats["dbcv"] == approx(whole.stats["dbcv"], abs=0.02)


def test_labels_and_classes_as_pandas_has_them():
    gapped = np.array([0, 0, 1, 1, np.nan])
    snapshot = snapshot_of(
        {"_id": list("abcde"), "x": [0, 1, 8, 9, 5], "label": gapped, "kind": np.roll(gapped, 1)}
    )
    answer = call(snapshot, "evaluate", X | {"classProperty": "kind"})
    assert rows(answer) == [(0, None, 1), (0, "0", 1), (1, "0", 1), (1, "1", 1)]


def test_min_samples_picks_the_exemplars_of_stored_labels():
    answer = call(STORED, "clusterSummary", X | {"minSamples": 1, "yield": ["exemplars"]})
    assert rows(answer)[:2] == [(["c", "d"],), (["a", "b"],)]


def test_a_default_min_pts_that_hides_the_topics_is_named():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(10, 64)).repeat(30, axis=0) + random.normal(0, 0.1, (300, 64))
    snapshot = snapshot_of({"_id": ids_of(range(300)), "v": vectors.tolist()})
    advice = call(snapshot, "dbscan", {"nodeProperty": "v"}).notices[-1].message
    assert "minPts 128" in advice
    assert call(snapshot, "dbscan", {"nodeProperty": "v", "minPts": 10}).stats["clusterCount"] == 10
