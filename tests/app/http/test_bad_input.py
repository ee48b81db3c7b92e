import pytest

from tests.servers import answered, refused

EXAMPLE = "/v1/graphs/example"
DEEP = b"[" * 100_000 + b"]" * 100_000


@pytest.mark.parametrize("eps", ["NaN", "Infinity", "1e999", "0", "-1", '"NaN"', "[]", "1" * 400])
def test_bad_numbers_are_refused(api, eps):
    assert "eps" in refused(api.post(f"{EXAMPLE}/algo/dbscan/run", content=f'{{"eps": {eps}}}'))


@pytest.mark.parametrize(
    ("config", "field", "words"),
    [
        ({"minClustersize": 3}, "minClustersize", "'minClusterSize'"),
        ({"min_samples": 3}, "min_samples", "'minSamples'"),
        ({"minSamples": 10**12}, "minSamples", "at most 10000"),
        ({"minSamples": True, "assignNoise": True}, "minSamples", "a number"),
        ({"limit": -2}, "limit", "-1"),
        ({"order": "up"}, "order", "'asc'"),
        ({"yield": ["nodeid"]}, "yield", "'nodeId'"),
        ({"db": {"property": "p"}}, "db", "write mode"),
    ],
)
def test_a_bad_config_names_the_field_and_the_fix(api, config, field, words):
    response = api.post(f"{EXAMPLE}/algo/hdbscan/run", json=config)
    assert words in refused(response)
    assert response.json()["field"] == field


@pytest.mark.parametrize(
    "db",
    [
        None,
        {},
        "p",
        {"property": ""},
        {"property": "_id"},
        {"property": {}},
        {"proprety": "p"},
        {"property": {"nodeId": "p"}},
        {"cluster": "p", "outlierScore": "p"},
    ],
)
def test_a_bad_place_to_write_is_refused(api, graph, db):
    response = api.post(f"{graph}/algo/hdbscan/write", json={} if db is None else {"db": db})
    refused(response)
    assert response.json()["field"] == "db"


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "{graph}/algo/hdbscan/run"),
        ("POST", "/v1/algo/hdbscan/run"),
        ("POST", "{graph}/nodes"),
        ("POST", "{graph}/edges"),
        ("POST", "{graph}/import?format=node-link"),
        ("PATCH", "{graph}/nodes/A"),
    ],
)
@pytest.mark.parametrize(
    "body",
    [
        DEEP,
        b'{"nodes": %s, "x": %s}' % ((b"[" * 500 + b"]" * 500,) * 2),
        b'{"nodes": %s}' % (b"[" * 1000 + b"]" * 1000),
        rb'{"nodeProperty": "\ud800"}',
        rb'[{"_id": "\ud800", "_from": "\ud800", "_to": "A"}]',
        b'{"a": "\xff"}',
        b'{"a": ',
        b"7",
    ],
    ids=[
        "deep",
        "nested",
        "nested rows",
        "surrogate",
        "surrogate id",
        "not UTF-8",
        "cut",
        "number",
    ],
)
def test_broken_json_is_refused(api, graph, method, path, body):
    api.post(f"{graph}/nodes", json=[{"_id": "A"}])
    refused(api.request(method, path.format(graph=graph), content=body))


@pytest.mark.parametrize(
    "media", [None, "application/x-www-form-urlencoded", "Application/JSON; charset=utf-8"]
)
def test_json_needs_no_content_type(api, graph, media):
    headers = {"Content-Type": media} if media else {}
    answered(api.post(f"{graph}/nodes", content='[{"_id": "A"}]', headers=headers))
    call = api.post(f"{EXAMPLE}/algo/hdbscan/run", content='{"limit": 2}', headers=headers)
    assert len(answered(call)["rows"]) == 2


def test_an_empty_body_is_the_default_config(api):
    path = f"{EXAMPLE}/algo/hdbscan/run"
    assert answered(api.post(path))["rows"] == answered(api.post(path, json={}))["rows"]


def test_wrong_media_types_are_refused(api, graph):
    xml = {"content": "<a/>", "headers": {"Content-Type": "application/xml"}}
    assert "text/csv" in refused(api.post(f"{graph}/nodes", **xml), 415)
    assert "application/json" in refused(api.post(f"{graph}/algo/hdbscan/run", **xml), 415)
    assert "Content-Type" in refused(api.post(f"{graph}/nodes", content="id,x\na,1\n"))
    refused(api.post(f"{graph}/algo/hdbscan/stream", headers={"Accept": "image/png"}), 406)


def test_wrong_addresses_are_problems_too(api):
    assert "'hdbscan'" in refused(api.post(f"{EXAMPLE}/algo/HDBscan/run"), 404)
    assert "'stats'" in refused(api.post(f"{EXAMPLE}/algo/hdbscan/stat"), 404)
    assert "mst" in refused(api.post(f"{EXAMPLE}/algo/mst/write"), 404)
    assert "body" in refused(api.post(f"{EXAMPLE}/algo/hdbscan/run?minSamples=2"))
    refused(api.post("/v1/graphs/absent/algo/hdbscan/run"), 404)
    refused(api.get("/v1/nothing"), 404)
    refused(api.get("/v1/tasks/absent"), 404)
    wrong_method = api.post(EXAMPLE)
    refused(wrong_method, 405)
    assert set(wrong_method.headers["allow"].split(", ")) == {"GET", "PUT", "DELETE"}
