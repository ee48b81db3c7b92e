"""Answers that only something between the client and the server would give."""

import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pyarrow as pa
import pytest

from densigraph.graph_store.files.writers import write_table
from densigraph_client import Client, Problem, ShortStream

TABLE = pa.table({"_id": ["A", "B", "C"]})


def graph_answering(status, **response):
    transport = httpx.MockTransport(lambda request: httpx.Response(status, **response))
    return Client(transport=transport).graph("g")


@pytest.mark.parametrize("kept", [0, 12, 30])
def test_lines_that_end_cleanly_but_early_are_short(kept):
    content = b"".join(write_table(TABLE, "ndjson"))[:kept]
    with pytest.raises(ShortStream, match="of its 3 rows"):
        list(graph_answering(200, content=content, headers={"X-Row-Count": "3"}).nodes())


def test_arrow_that_ends_anywhere_before_its_last_row_is_short():
    content = b"".join(write_table(TABLE, "arrow"))
    for kept in range(len(content) - 8):
        graph = graph_answering(200, content=content[:kept], headers={"X-Row-Count": "3"})
        with pytest.raises(ShortStream):
            graph.nodes().to_arrow()


def test_rows_may_arrive_a_byte_at_a_time():
    pieces = (bytes([byte]) for byte in b"".join(write_table(TABLE, "ndjson")))
    graph = graph_answering(200, content=pieces, headers={"X-Row-Count": "3"})
    assert list(graph.nodes()) == TABLE.to_pylist()


def test_an_error_page_is_a_problem():
    with pytest.raises(Problem, match="502 Bad Gateway"):
        graph_answering(502, html="<h1>Sorry</h1>").describe()


class _Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"graphs": []}')

    def log_message(self, *arguments):
        pass


@contextmanager
def recording():
    """A server on loopback that lists no graphs, and keeps the paths that it is asked for."""
    with HTTPServer(("127.0.0.1", 0), _Recorder) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def proxy(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with recording() as server:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.server_port}")
        yield server


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LOCALHOST", "127.1"])
def test_a_call_to_this_machine_skips_the_proxy(proxy, monkeypatch, host):
    monkeypatch.setenv("all_proxy", f"socks5://127.0.0.1:{proxy.server_port}")
    with recording() as server, Client(f"{host}:{server.server_port}", api_key="key") as client:
        assert client.graphs() == []
    assert (server.paths, proxy.paths) == (["/v1/graphs"], [])


def test_a_call_to_another_machine_takes_the_proxy(proxy):
    with Client("http://localhost.invalid") as client:
        assert client.graphs() == []
    assert proxy.paths == ["http://localhost.invalid/v1/graphs"]
