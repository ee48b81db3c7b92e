import json
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.servers import Server, answered, densigraph, eventually, refused

WRITE_KEY, READ_KEY = "write-s3cret", "read-s3cret"
READER = {"Authorization": f"Bearer {READ_KEY}"}
NOBODY = {"Authorization": ""}
EXAMPLE = "/v1/graphs/example"


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    server = Server(
        tmp_path_factory.mktemp("locked"),
        example=True,
        api_key=WRITE_KEY,
        read_api_key=READ_KEY,
        allowed_hosts="Proxy.example, other.example",
        log_level="DEBUG",
    )
    yield server
    server.stop()
    assert "s3cret" not in server.log


def operations(api):
    for path, methods in answered(api.get("/openapi.json"))["paths"].items():
        filled = re.sub(r"{\w+}", "A", path.replace("{graph}", "example"))
        yield from ((method.upper(), filled) for method in methods)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Host": "[broken"},
        {"Origin": "https://other.example"},
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_are_refused(api, graph, headers):
    refused(api.post(f"{graph}/nodes", content='[{"_id": "A"}]', headers=headers), 403)
    assert answered(api.get(graph))["nodeCount"] == 0


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1", "[::1]", "LOCALHOST"])
def test_our_own_pages_may_call(api, name):
    site = f"{name}:{api.base_url.port}"
    answered(api.get("/v1/graphs", headers={"Host": site, "Origin": f"http://{site}"}))


def test_a_proxys_name_can_be_allowed(locked):
    headers = {"Host": "proxy.example", "Origin": "https://proxy.example"}
    answered(locked.api.get("/v1/graphs", headers=headers))


def test_listening_beyond_loopback_demands_a_key(tmp_path):
    ended = densigraph("serve", "--host", "0.0.0.0", "--port", 0, "--data-dir", tmp_path / "data")
    assert ended.returncode == 1
    assert "DENSIGRAPH_API_KEY" in ended.stderr
    assert not (tmp_path / "data").exists()


def test_every_route_but_the_probes_needs_a_key(locked):
    for method, path in operations(locked.api):
        response = locked.api.request(method, path, headers=NOBODY)
        assert response.status_code == (200 if path in ("/healthz", "/readyz") else 401), path
    for wrong in (f"Bearer {WRITE_KEY}x", f"Basic {WRITE_KEY}", "Bearer", "Bearer é".encode()):
        response = locked.api.get("/v1/graphs", headers={"Authorization": wrong})
        refused(response, 401)
        assert response.headers["www-authenticate"] == "Bearer"


def test_the_read_only_key_changes_nothing(locked):
    reads = re.compile(r"/algo/\w+/(?!write)|/query$|/plot/|/tasks/|/predict$|/labelled/|/preview$")
    for method, path in operations(locked.api):
        queries = {
            "import": {"format": "gml"},
            "files": {"name": "a.gml"},
            "events": {"entities": "a,b"},
        }
        query = queries.get(path.split("/")[-1])
        if method != "GET" and not reads.search(path):
            assert "read-only" in refused(
                locked.api.request(method, path, params=query, headers=READER), 403
            )
    answered(locked.api.get(f"{EXAMPLE}/nodes", headers=READER))
    answered(locked.api.post(f"{EXAMPLE}/algo/hdbscan/run", headers=READER))


def test_the_read_only_key_cancels_only_its_own_tasks(locked):
    for starter, status in (({}, 403), (READER, 200)):
        headers = starter | {"Prefer": "respond-async"}
        task = locked.api.post(f"{EXAMPLE}/algo/hdbscan/run", headers=headers).headers["location"]
        assert locked.api.delete(task, headers=READER).status_code == status


def test_the_docs_need_no_key_and_no_other_site(locked):
    page = locked.api.get("/docs", headers=NOBODY).text
    assert "://" not in page
    files = re.findall(r"""(?:href=|src=|url: )["']([^"']+)""", page)
    assert len(files) == 4
    for file in files:
        assert locked.api.get(file, headers=NOBODY).status_code == 200


def test_each_request_is_logged_with_its_id(locked):
    response = locked.api.get(f"{EXAMPLE}/nodes/a%0Ab", headers={"X-Request-Id": "not plain"})
    identity = response.headers["x-request-id"]
    assert re.fullmatch("[0-9a-f]{16}", identity)
    eventually(lambda: identity in locked.log)
    lines = map(json.loads, locked.log.splitlines())
    [line] = [line for line in lines if line.get("request_id") == identity]
    assert (line["method"], line["path"], line["status"]) == ("GET", f"{EXAMPLE}/nodes/a\nb", 404)


def test_metrics_count_by_route_and_hold_no_users_text(locked):
    def counted():
        text = locked.api.get("/metrics", headers=READER).text
        assert "example" not in text
        labels = {"method": "GET", "route": "/v1/graphs/{graph}", "status": "200"}
        families = text_string_to_metric_families(text)
        samples = [sample for family in families for sample in family.samples]
        return sum(s.value for s in samples if s.labels == labels and s.name.endswith("_total"))

    before = counted()
    locked.api.get(EXAMPLE)
    assert counted() == before + 1
