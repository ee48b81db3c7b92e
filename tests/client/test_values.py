"""Values that JSON lacks, and tables whose columns have names."""

from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from densigraph_client import InvalidRequest

DBSCAN = {"eps": 1.5, "min_pts": 2}
NEW = {"note": ["near", "far"], "b": [100.5, 0.5], "a": [0.5, 100.5]}
NOON = datetime(2026, 12, 2, 12, tzinfo=UTC)


@pytest.fixture
def corner(stored):
    """One cluster, where `a` is small and `b` is large."""
    stored.add_nodes([{"a": a, "b": 100, "both": [a, 100]} for a in (0, 1, 2)])
    return stored


def predicted(graph, points, names):
    rows = graph.run("predict", points=points, node_property=names, **DBSCAN).rows
    return [row["cluster"] for row in rows]


@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        pa.table,
        dict,
        lambda columns: pa.table(columns).to_pylist(),
        lambda columns: pd.DataFrame(columns).to_records(index=False),
        lambda columns: list(pd.DataFrame(columns).itertuples()),
        lambda columns: pd.DataFrame(columns).set_index("a"),
    ],
)
def test_named_points_are_matched_by_name(corner, form):
    assert predicted(corner, form(NEW), ["a", "b"]) == [0, -1]
    assert predicted(corner, form(NEW), ["b", "a"]) == [0, -1]


def test_points_with_no_names_are_matched_by_position(corner):
    points = np.array([[0.5, 100.5], [100.5, 0.5]])
    for form in (points, points.tolist(), pd.DataFrame(points)):
        assert predicted(corner, form, ["a", "b"]) == [0, -1]
    for form in (pd.DataFrame(points, columns=["e0", "e1"]), pd.DataFrame({"both": list(points)})):
        assert predicted(corner, form, "both") == [0, -1]


def test_points_that_lack_a_column_are_refused(corner):
    with pytest.raises(ValueError, match="no column 'b'"):
        predicted(corner, pd.DataFrame({"a": [1], "c": [2]}), ["a", "b"])


@pytest.mark.parametrize("gap", [np.nan, np.inf])
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, list])
def test_a_row_with_a_gap_is_skipped(client, form, gap):
    points = form(np.array([[0, 0], [0, 1], [gap, 0]], np.float32))
    stats = client.stats("dbscan", nodes=points, node_property="vector", **DBSCAN).stats
    assert (stats["nodeCount"], stats["skippedCount"]) == (2, 1)


def test_nan_is_no_value_and_an_infinite_setting_is_refused(corner):
    assert corner.query("RETURN $x AS x", x=float("nan")).rows == [{"x": None}]
    with pytest.raises(ValueError, match="cannot carry the number inf"):
        corner.run("dbscan", node_property="a", eps=float("inf"))


@pytest.mark.parametrize(
    "noon",
    [
        NOON,
        NOON.replace(tzinfo=None),
        NOON.astimezone(timezone(timedelta(hours=-5))),
        pd.Timestamp(NOON),
        np.datetime64("2026-12-02T12:00", "ns"),
    ],
)
def test_a_time_is_a_timestamp_wherever_it_is_sent(stored, either_way, noon):
    stored.add_nodes([{"_id": "a", "row": noon, "rows": [noon], "day": date(2026, 12, 2)}])
    stored.update_node("a", {"patch": noon})
    stored.query("MATCH (n) SET n.parameter = $at", at=noon)
    types = dict.fromkeys(["row", "day", "patch", "parameter"], "timestamp")
    assert stored.describe()["nodeProperties"] == types | {"rows": "list<timestamp>"}
    same = "MATCH (n) WHERE n.row = $at AND n.patch = $at AND n.parameter = $at RETURN n._id AS id"
    assert stored.query(same, at=NOON).rows == [{"id": "a"}]


def test_what_is_read_can_be_written_back(stored):
    times = {"at": [NOON, None], "seen": [[NOON, None], []]}
    stored.add_nodes(pa.table({"_id": ["a", "b"], "x": [1.0, 2.0]} | times))
    stored.add_edges(pa.table({"_from": ["a"], "_to": ["b"], "at": [NOON]}))
    stored.write("dbscan", "group", node_property="x", **DBSCAN)
    before = stored.nodes().to_arrow()
    stored.add_nodes(list(stored.nodes()))
    stored.update_node("a", stored.node("a"))
    stored.add_edges(list(stored.edges()))
    assert stored.nodes().to_arrow() == before
    assert stored.edges().to_arrow()["at"].to_pylist() == [NOON, NOON]
    stored.write("dbscan", "group", node_property="x", **DBSCAN)


def test_a_write_replaces_loaded_data_only_if_asked(corner):
    with pytest.raises(InvalidRequest, match="overwrite"):
        corner.write("dbscan", "b", node_property="a", **DBSCAN)
    corner.write("dbscan", "b", overwrite=True, node_property="a", **DBSCAN)
    assert [node["b"] for node in corner.nodes()] == [0, 0, 0]
