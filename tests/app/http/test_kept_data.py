"""Nothing that a user gave is replaced, rounded or retyped unasked."""

import io
import json
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.servers import answered, refused

DBSCAN = {"nodeProperty": ["x"], "eps": 1, "minPts": 2}
MIDNIGHT = "2026-12-02T00:00:00.000000Z"
NODES = [
    {"_id": f"{city}{n}", "_labels": [city], "x": x, "name": f"Shop {n}", "rank": n}
    for city in ("Berlin", "Paris")
    for n, x in enumerate((0, 1, 2, 20, 21, 50))
]


@pytest.fixture
def shops(api, graph):
    answered(api.post(f"{graph}/nodes", json=NODES))
    return graph


def write(api, graph, db, procedure="dbscan", **config):
    db = {"property": db} if isinstance(db, str) else db
    return api.post(f"{graph}/algo/{procedure}/write", json=DBSCAN | config | {"db": db})


def values(api, graph, name):
    return [row.get(name) for row in answered(api.get(f"{graph}/nodes"))["rows"]]


def codes(response):
    return [notice["code"] for notice in answered(response)["notices"]]


def post_table(api, path, **columns):
    file = io.BytesIO()
    parquet.write_table(pa.table(columns), file)
    return api.post(path, content=file.getvalue(), params={"format": "parquet"})


@pytest.mark.parametrize("db", ["name", "rank", {"cluster": "new", "pointType": "name"}])
def test_a_write_does_not_replace_a_loaded_property(api, shops, db):
    assert '"overwrite": true' in refused(write(api, shops, db))
    assert answered(api.get(f"{shops}/nodes"))["rows"] == NODES


def test_a_statement_is_held_to_the_same_rule(api, shops):
    call = (
        "CALL algo.dbscan.write({nodeProperty: 'x', eps: 1, minPts: 2, db: {property: 'rank'%s}})"
    )
    assert "overwrite" in refused(api.post(f"{shops}/query", json={"query": call % ""}))
    answered(api.post(f"{shops}/query", json={"query": call % ", overwrite: true"}))
    assert values(api, shops, "rank") == [0, 0, 0, 1, 1, 2] * 2


def test_overwrite_hands_over_only_the_values_that_it_replaced(api, shops):
    answered(write(api, shops, {"property": "rank", "overwrite": True}, nodeLabels="Berlin"))
    answered(write(api, shops, "rank", nodeLabels="Berlin"))
    assert "6 values of 'rank'" in refused(write(api, shops, "rank", nodeLabels="Paris"))
    assert values(api, shops, "rank")[6:] == [0, 1, 2, 3, 4, 5]
    assert "true or false" in refused(write(api, shops, {"property": "rank", "overwrite": "no"}))


@pytest.mark.parametrize(
    "method, route, body",
    [
        ("PATCH", "nodes/Paris0", {"hot": 99}),
        ("POST", "nodes", [{"_id": "Paris0", "hot": 99}]),
        ("POST", "query", {"query": "MATCH (n {_id: 'Paris0'}) SET n.hot = 99"}),
    ],
)
def test_a_users_edit_of_a_result_is_kept(api, shops, method, route, body):
    answered(write(api, shops, "hot"))
    answered(api.request(method, f"{shops}/{route}", json=body))
    assert "such as 99 on node 'Paris0'" in refused(write(api, shops, "hot"))
    answered(write(api, shops, "hot", nodeLabels="Berlin"))
    answered(api.patch(f"{shops}/nodes/Paris0", json={"hot": None}))
    answered(write(api, shops, "hot"))


def test_a_property_that_is_removed_and_loaded_is_the_users(api, shops):
    answered(write(api, shops, "hot"))
    answered(api.post(f"{shops}/query", json={"query": "MATCH (n) REMOVE n.hot"}))
    answered(api.post(f"{shops}/nodes", json=[{"_id": "Paris0", "hot": 0}]))
    assert "loaded" in refused(write(api, shops, "hot"))


def test_results_may_replace_results_of_another_type(api, shops):
    answered(write(api, shops, "hot"))
    answered(write(api, shops, {"pointType": "hot"}))
    assert set(values(api, shops, "hot")) == {"core"}


@pytest.mark.parametrize("procedure", ["dbscan", "subclu"])
def test_the_ids_of_two_runs_do_not_collide(api, shops, procedure):
    def run(city):
        passed_over = "idsPassedOver" in codes(write(api, shops, "hot", procedure, nodeLabels=city))
        stored = values(api, shops, "hot")
        return passed_over, [ids[0] if isinstance(ids, list) else ids for ids in stored]

    assert run("Berlin") == (False, [0, 0, 0, 1, 1, -1] + [None] * 6)
    assert run("Paris") == (True, [0, 0, 0, 1, 1, -1, 2, 2, 2, 3, 3, -1])
    assert run("Berlin") == (False, [0, 0, 0, 1, 1, -1, 2, 2, 2, 3, 3, -1])
    for node in ("Berlin0", "Berlin1", "Berlin2"):
        answered(api.patch(f"{shops}/nodes/{node}", json={"_labels": []}))
    assert run("Berlin") == (True, [0, 0, 0, 1, 1, -1, 2, 2, 2, 3, 3, -1])


@pytest.mark.parametrize(
    "rows, params",
    [
        ([{"_id": "Paris0", "name": "A till"}], {"label": "Device"}),
        ([{"_id": "Paris0", "_labels": ["Device"], "rank": 7.5}], {}),
        (
            [{"_id": 1, "_labels": "Account", "p": [1]}, {"_id": 1, "_labels": "Device", "p": [2]}],
            {},
        ),
    ],
)
def test_different_things_with_one_id_do_not_replace_each_other(api, shops, rows, params):
    detail = refused(api.post(f"{shops}/nodes", json=rows, params=params))
    assert "Device" in detail and "idPrefix" in detail and "overwrite" in detail
    assert answered(api.get(f"{shops}/nodes"))["rows"] == NODES
    answered(api.post(f"{shops}/nodes", json=rows, params=params | {"overwrite": True}))


@pytest.mark.parametrize(
    "row",
    [
        {"name": "New"},
        {"_labels": ["Paris", "Vip"], "name": "New"},
        {"_labels": ["Vip"], "name": "Shop 0", "rank": 0.0, "x": None, "since": 2020},
    ],
)
def test_an_update_of_the_same_thing_merges(api, shops, row):
    assert answered(api.post(f"{shops}/nodes", json=[{"_id": "Paris0"} | row]))["merged"] == 1
    assert answered(api.get(f"{shops}/nodes/Paris0"))["name"] == row["name"]


@pytest.mark.parametrize(
    "text, stored",
    [
        ("2026-12-02T00:00:00Z", MIDNIGHT),
        ("2026-12-02T01:30:00+01:30", MIDNIGHT),
        ("2026-12-01 19:00:00-0500", MIDNIGHT),
        ("2026-12-02 00:00", MIDNIGHT),
        ("2026-12-02", MIDNIGHT),
        ("9999-12-31T23:59:59.999999999Z", "9999-12-31T23:59:59.999999Z"),
    ],
)
def test_iso_text_given_to_a_timestamp_property_is_a_timestamp(api, graph, text, stored):
    answered(post_table(api, f"{graph}/nodes", _id=["a"], at=pa.array([0], pa.timestamp("s"))))
    answered(api.patch(f"{graph}/nodes/a", json={"at": text}))
    answered(api.post(f"{graph}/nodes", json=[{"at": text}, {"at": "2026-01-01T00:00:00Z"}]))
    assert values(api, graph, "at")[:2] == [stored, stored]
    assert answered(api.get(graph))["nodeProperties"] == {"at": "timestamp"}
    detail = refused(api.post(f"{graph}/nodes", json=[{"at": text}, {"at": None}, {"at": "soon"}]))
    assert "row 3 gives it text that is not a time" in detail


def test_timestamps_join_times_that_were_stored_as_text(api, graph):
    answered(api.post(f"{graph}/nodes", json=[{"at": "2026-12-02 00:00:00", "note": "soon"}]))
    epoch = pa.array([0], pa.timestamp("s"))
    assert "one type" in refused(post_table(api, f"{graph}/nodes", note=epoch))
    answered(post_table(api, f"{graph}/nodes", at=epoch))
    assert values(api, graph, "at") == [MIDNIGHT, "1970-01-01T00:00:00.000000Z"]


BIG = 2**53 + 1


@pytest.mark.parametrize(
    "first, second", [(BIG, 1.5), (1.5, BIG), (-BIG, 1.5), ([BIG], [1.5]), ([1.5], [0, BIG])]
)
def test_a_big_integer_is_never_rounded_to_join_floats(api, graph, first, second):
    answered(api.post(f"{graph}/nodes", json=[{"_id": "a", "p": first}, {"_id": "b"}]))
    assert "2^53" in refused(api.post(f"{graph}/nodes", json=[{"p": second}]))
    assert "2^53" in refused(api.patch(f"{graph}/nodes/b", json={"p": second}))
    statement = {"query": f"MATCH (n {{_id: 'b'}}) SET n.p = {json.dumps(second)}"}
    assert "2^53" in refused(api.post(f"{graph}/query", json=statement))
    assert values(api, graph, "p") == [first, None]


@pytest.mark.parametrize("value", [[BIG, 1.5], [1.5, BIG], 2**63, 2**64 + 1, [-(2**63) - 1]])
def test_a_patch_rounds_no_integer(api, shops, value):
    refused(api.patch(f"{shops}/nodes/Paris0", json={"p": value}))


def test_a_big_decimal_keeps_its_digits_or_is_refused(api, graph):
    whole, mixed = ([Decimal(f"{BIG}.00"), Decimal(other)] for other in ("2.00", "1.50"))
    assert "2^53 (row 1)" in refused(post_table(api, f"{graph}/nodes", p=mixed))
    answered(post_table(api, f"{graph}/nodes", p=whole))
    assert values(api, graph, "p") == [BIG, 2]


@pytest.mark.parametrize("accept", ["text/csv", "image/png", "application/x-ndjson"])
def test_a_write_that_is_refused_for_its_format_stores_nothing(api, shops, accept):
    body = DBSCAN | {"db": {"property": "hot"}}
    response = api.post(f"{shops}/algo/dbscan/write", json=body, headers={"Accept": accept})
    assert response.is_success == (values(api, shops, "hot")[0] is not None)
