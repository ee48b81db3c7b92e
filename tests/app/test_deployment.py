"""The places where people run it: Kubernetes, behind proxies, and with Compose."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
import yaml

from densigraph.app.cli import remote
from densigraph.app.cli.remote import Remote
from densigraph.app.schema import settings
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.settings import load_settings
from tests.servers import ROOT, refused


def test_the_port_that_kubernetes_sets_for_a_service_is_ignored(monkeypatch):
    monkeypatch.setenv("DENSIGRAPH_PORT", "tcp://10.0.0.1:80")
    monkeypatch.setenv("DENSIGRAPH_PORT_80_TCP", "tcp://10.0.0.1:80")
    monkeypatch.setenv("DENSIGRAPH_SERVICE_HOST", "10.0.0.1")
    assert load_settings().port == 8000
    assert load_settings(port=9000).port == 9000
    monkeypatch.setenv("DENSIGRAPH_PORT", "eighty")
    with pytest.raises(Refusal, match="DENSIGRAPH_PORT"):
        load_settings()


@pytest.mark.parametrize(("container", "budget"), [(768, 368), (1000, 600), (4000, 2800)])
def test_the_default_budget_leaves_room_for_the_interpreter(monkeypatch, container, budget):
    monkeypatch.delenv("DENSIGRAPH_MEMORY_BUDGET", raising=False)
    monkeypatch.setattr(settings, "usable_memory", lambda: container * 10**6)
    assert load_settings().memory_budget == budget * 10**6


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"api_key": " "}, "only spaces"), ({"api_key": "k", "read_api_key": "k\n"}, "must differ")],
)
def test_a_key_that_would_guard_nothing_is_refused(keys, cause):
    with pytest.raises(Refusal, match=cause):
        load_settings(**keys)


def test_a_server_with_no_key_is_not_opened_by_a_proxy(api):
    through_a_proxy = {"X-Forwarded-For": "127.0.0.2"}
    assert "DENSIGRAPH_API_KEY" in refused(api.get("/v1/graphs", headers=through_a_proxy), 403)
    assert api.get("/healthz", headers=through_a_proxy).status_code == 200


class Echo(BaseHTTPRequestHandler):
    """Answers with the target of the request, which is a whole URL if it is called as a proxy."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(self.path).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def echo(monkeypatch):
    """The port of a server on loopback, with no proxy in the environment."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.server_port
        server.shutdown()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LOCALHOST"])
@pytest.mark.parametrize(("variable", "scheme"), [("http_proxy", "http"), ("all_proxy", "socks5")])
def test_commands_call_this_machine_directly(echo, monkeypatch, host, variable, scheme):
    monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{echo}")
    assert Remote(f"{host}:{echo}", "g").request("GET").json() == "/v1/graphs/g"


@pytest.fixture
def elsewhere(monkeypatch):
    """Has loopback stand for another machine."""
    monkeypatch.setattr(remote, "_is_this_machine", lambda host: False)


def test_commands_call_other_machines_through_the_proxy(echo, elsewhere, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{echo}")
    url = f"http://127.0.0.1:{echo}"
    assert Remote(url, "g").request("GET").json() == f"{url}/v1/graphs/g"


def test_a_proxy_that_cannot_be_used_is_named(echo, elsewhere, monkeypatch):
    monkeypatch.setenv("all_proxy", f"gopher://127.0.0.1:{echo}")
    with pytest.raises(Refusal, match="proxy that the environment names"):
        Remote(f"127.0.0.1:{echo}", "g")


def test_a_dask_worker_may_use_all_of_its_container():
    worker = yaml.safe_load((ROOT / "docker/compose.dask.yaml").read_text())["services"]["worker"]
    assert f"--memory-limit={worker['mem_limit']}" in worker["command"]
