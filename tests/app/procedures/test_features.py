"""Text, booleans, gaps and time in the distance, against distances written out pair by pair."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densigraph.app.schema.errors import Refusal
from tests import definitions
from tests.app.procedures.scenes import call, ids_of, snapshot_of

NOON = datetime(2031, 5, 17, 12, tzinfo=UTC)


@settings(max_examples=60)
@given(st.integers(0, 2**32), st.sampled_from(["euclidean", "manhattan"]), st.booleans())
def test_mixed_columns_follow_the_definitions(workers, seed, metric, fills):
    random, size = np.random.default_rng(seed), 41
    values = random.integers([4, 3, 2, 5], size=(size, 4)).astype(float)
    gap = random.random(values.shape) < 0.06
    columns = {
        "x": values[:, 0],
        "plan": np.array(["basic", "plus", "pro"])[values[:, 1].astype(int)],
        "active": values[:, 2] > 0,
    }
    nodes = {name: pa.array(of, mask=gap[:, n]) for n, (name, of) in enumerate(columns.items())}
    times = [NOON + timedelta(seconds=2 * step) for step in values[:, 3]]
    nodes["at"] = pa.array(times, mask=gap[:, 3])
    table = pa.table({"_id": ids_of(range(size))} | nodes).take(random.permutation(size))

    for column, missing in zip(values.T, gap.T, strict=True):
        column[missing] = np.median(column[~missing])
    for column in (1, 2):
        known = values[~gap[:, column], column].astype(int)
        values[gap[:, column], column] = np.bincount(known).argmax()
    values = values if fills else values[~gap.any(axis=1)]
    apart = np.abs(values[:, None] - values)
    apart[..., 1] = apart[..., 1] > 0
    dist = apart.sum(axis=2) if metric == "manhattan" else np.sqrt((apart**2).sum(axis=2))

    config = {"nodeProperty": list(columns), "metric": metric, "time": "at", "timeScale": 0.5}
    config |= {"missing": "median" if fills else "skip"}
    for name, keys, expected in [
        ("dbscan", {"eps": 1, "minPts": 3}, definitions.dbscan(dist, 1, 3)[0]),
        ("hdbscan", {"minClusterSize": 3, "minSamples": 2}, definitions.hdbscan(dist, 3, 2)),
    ]:
        rows = call(snapshot_of(table), name, config | keys, workers=workers).table
        assert rows.sort_by("nodeId")["cluster"].to_pylist() == list(definitions.numbered(expected))


def test_a_transform_leaves_categories_alone():
    snapshot = snapshot_of({"_id": list("abcd"), "x": [0, 0, 0, 900], "plan": list("ppqq")})
    config = {"nodeProperty": ["x", "plan"], "transform": "minmax", "minPts": 2}
    assert call(snapshot, "kDistance", config).table["distance"].to_pylist() == [0, 0, 1, 1]


def test_two_events_at_one_place_are_two_clusters():
    minutes = [0, 1, 2, 600, 601, 602]
    times = [NOON + timedelta(minutes=step) for step in minutes]
    places = {"lat": [0.0] * 6, "lon": [179.9999, -179.9999, 180] * 2}
    snapshot = snapshot_of({"_id": list("abcdef"), "at": times} | places)
    config = {"latitude": "lat", "longitude": "lon", "eps": 100, "minPts": 3}
    assert call(snapshot, "dbscan", config).stats["clusterCount"] == 1
    timed = config | {"time": "at", "timeScale": 0.5}
    assert call(snapshot, "dbscan", timed).table["cluster"].to_pylist() == [0, 0, 0, 1, 1, 1]
    del timed["eps"], timed["minPts"]
    assert call(snapshot, "layout", timed).stats["kind"] == "places"


@pytest.mark.parametrize(
    ("name", "config", "cause"),
    [
        ("hdbscan", {"nodeProperty": "name"}, "2,000 different texts"),
        ("hdbscan", {"nodeProperty": "typo"}, "values such as 'n/a!'"),
        ("hdbscan", {"nodeProperty": ["x", "plan"], "metric": "cosine"}, "not numbers"),
        ("subclu", {"nodeProperty": ["x", "plan"], "eps": 1}, "not numbers"),
        ("hdbscan", {"nodeProperty": "x", "time": "plan"}, "It takes timestamps"),
        ("hdbscan", {"nodeProperty": "x", "timeScale": 2}, "timeScale needs time"),
        ("hdbscan", {"missing": "median"}, "give nodeProperty"),
    ],
)
def test_refusals(name, config, cause):
    ids = ids_of(range(2000))
    typo = ["n/a!", *map(str, range(1999))]
    nodes = {"_id": ids, "name": ids, "x": np.arange(2000), "plan": ["a"] * 2000, "typo": typo}
    with pytest.raises(Refusal, match=cause):
        call(snapshot_of(nodes), name, config)


def test_a_time_beside_other_coordinates_says_what_a_second_counts_as():
    graph = snapshot_of({"_id": list("abc"), "x": [0, 1, 2], "at": [0, 60, 120]})

    def is_told(**config):
        notices = call(graph, "hdbscan", {"time": "at"} | config).notices
        return "timeScaleAssumed" in [notice.code for notice in notices]

    assert is_told(nodeProperty="x")
    assert not is_told(nodeProperty="x", timeScale=1)
    assert not is_told()
