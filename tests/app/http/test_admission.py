"""No caller keeps another out, whether by tasks, by memory or by connections."""

import gzip
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pyarrow as pa
import pytest

from densigraph.app.http.connections import (
    MAX_HEADER_BYTES,
    MAX_IDLE_CONNECTIONS,
    allow_many_connections,
)
from densigraph.graph_store.files.writers import write_table
from tests.app.http.test_tasks import GATED, LATER, MIB, NEVER, reaches, unfinished
from tests.servers import Server, answered, eventually, refused

READER = {"Authorization": "Bearer reader"}
WRITER = {"Authorization": "Bearer writer"}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    server = Server(
        tmp_path_factory.mktemp("keyed"),
        module="tests.gated",
        example=True,
        api_key="writer",
        read_api_key="reader",
        memory_budget="400MiB",
        max_large_runs=8,
    )
    server.api.put("/v1/graphs/g")
    yield server
    server.stop()


@pytest.fixture
def api(keyed):
    yield keyed.api
    cancel_all(keyed.api)


def cancel_all(api):
    with ThreadPoolExecutor(32) as pool:
        while tasks := unfinished(api):
            list(pool.map(api.delete, [f"/v1/tasks/{task['task_id']}" for task in tasks]))


def start(api, config, key=WRITER):
    response = api.post(f"{GATED}/stats", json=config, headers=key | LATER)
    answered(response, 202)
    return response.headers["location"]


def holding(api, mebibytes, key=WRITER):
    task = start(api, NEVER | {"memory": mebibytes * MIB}, key)
    reaches(api, task, phase="waiting")
    return task


def queued(api, mebibytes, key=WRITER):
    task = start(api, NEVER | {"memory": mebibytes * MIB}, key)
    reaches(api, task, status="pending", phase="queued")
    return task


def run(api, statement, graph="g", **options):
    return api.post(f"/v1/graphs/{graph}/query", json={"query": statement}, **options)


@pytest.mark.parametrize("key", [READER, WRITER], ids=["read-only key", "same key"])
def test_a_full_queue_of_runs_keeps_out_neither_writers_nor_stop(api, key):
    tasks = [start(api, NEVER | {"memory": 100 * MIB}, key) for _ in range(128)]
    assert "full" in refused(api.post(f"{GATED}/stats", headers=key), 429)
    answered(api.post("/v1/graphs/g/nodes", json=[{"_id": "A"}]))
    answered(run(api, "MATCH (n {_id: 'A'}) SET n.seen = true"))
    answered(api.post(f"{GATED}/write", json={"db": {"property": "c"}, "memory": 10 * MIB}))
    assert answered(api.get("/v1/graphs/g/nodes/A", headers=key))["seen"]
    [stopped] = answered(run(api, f"STOP '{tasks[-1].rpartition('/')[2]}'", headers=key))["rows"]
    assert stopped["task_id"] in tasks[-1]
    reaches(api, tasks[-1], status="cancelled")


def test_the_read_only_key_leaves_half_of_the_memory_unless_one_run_needs_more(api):
    holding(api, 150, READER)
    queued(api, 100, READER)
    answered(api.post(f"{GATED}/stats", json={"memory": 190 * MIB}))
    cancel_all(api)
    answered(api.post(f"{GATED}/stats", json={"memory": 390 * MIB}, headers=READER))


def test_a_run_that_takes_all_the_memory_lets_small_requests_by(api):
    holding(api, 399)
    answered(api.post("/v1/graphs/g/nodes", json=[{"_id": "B"}]))
    answered(run(api, "INSERT ({_id: 'by GQL'})"))
    assert answered(api.get("/v1/graphs/example/nodes?limit=2"))["total"] == 15


def test_later_work_passes_a_waiting_run_only_if_that_does_not_delay_it(api):
    first = holding(api, 200)
    large = queued(api, 300)
    holding(api, 40)
    late = queued(api, 100)
    api.delete(first)
    reaches(api, large, phase="waiting")
    assert answered(api.get(late))["status"] == "pending"


def test_uploads_that_fit_only_one_at_a_time_all_get_in(api):
    """Each states a size of a few bytes, in its last member."""
    api.put("/v1/graphs/packed")
    rows = f"same,{'x' * 30_000}\n".encode() * 1000
    body = gzip.compress(b"_id,text\n" + rows) + gzip.compress(b"last,y\n")
    with ThreadPoolExecutor(3) as pool:
        path = "/v1/graphs/packed/nodes?format=csv"
        responses = list(pool.map(lambda _: api.post(path, content=body), range(3)))
    assert [sum(answered(each)[key] for key in ("created", "merged")) for each in responses] == [
        1001
    ] * 3
    eventually(lambda: 'use="tasks"} 0.0' in api.get("/metrics").text)


def test_a_large_json_body_waits_for_memory_before_it_is_parsed(api):
    holder = holding(api, 340)
    body = {"query": "RETURN 1 AS one", "parameters": {"unused": [[]] * 400_000}}
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(api.post, "/v1/graphs/g/query", json=body)
        with pytest.raises(TimeoutError):
            call.result(0.5)
        api.delete(holder)
        assert answered(call.result())["rows"] == [{"one": 1}]


@pytest.mark.parametrize(
    ("accept", "status"),
    [
        ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", 413),
        ("image/png", 406),
    ],
)
def test_a_statement_whose_answer_cannot_be_written_changes_nothing(api, accept, status):
    api.post("/v1/graphs/g/nodes", json=[{"_id": "C", "balance": 100, "note": "x" * 40_000}])
    statement = "MATCH (n {_id: 'C'}) SET n.balance = n.balance - 10 RETURN n.note"
    refused(run(api, statement, headers={"Accept": accept}), status)
    assert answered(api.get("/v1/graphs/g/nodes/C"))["balance"] == 100


def connect(server):
    return socket.create_connection(("127.0.0.1", server.api.base_url.port), 60)


HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


def test_a_connection_with_no_whole_request_is_closed_after_the_stall_timeout(serve):
    server = serve(module="tests.gated", stall_timeout=0.5)
    for sent in (b"", HEALTH[:20], HEALTH + HEALTH[:20]):
        with connect(server) as connection:
            connection.sendall(sent)
            received = b"".join(iter(lambda: connection.recv(1 << 16), b""))
            assert received.count(b"200 OK") == sent.count(HEALTH)


def test_the_oldest_idle_connections_make_way(keyed):
    allow_many_connections()
    connections = [connect(keyed) for _ in range(MAX_IDLE_CONNECTIONS + 1)]
    try:
        assert connections[0].recv(1) == b""
        connections[-1].sendall(HEALTH)
        assert connections[-1].recv(12) == b"HTTP/1.1 200"
    finally:
        for connection in connections:
            connection.close()


@pytest.mark.parametrize(("mebibytes", "status"), [(0, b"422"), (65, b"413")])
def test_a_caller_that_asks_to_close_gets_its_refusal_and_then_the_end(keyed, mebibytes, status):
    head = (
        "POST /v1/graphs/g/query HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer writer\r\n"
        f"Connection: close\r\nContent-Length: {mebibytes * MIB}\r\n\r\n"
    )
    with connect(keyed) as connection:
        connection.sendall(head.encode() + b" " * (mebibytes * MIB))
        received = b"".join(iter(lambda: connection.recv(1 << 16), b""))
    assert received.startswith(b"HTTP/1.1 " + status)


def test_headers_have_a_limit(keyed):
    with connect(keyed) as connection:
        connection.sendall(HEALTH[:-2] + b"X-Long: " + b"x" * MAX_HEADER_BYTES)
        assert connection.recv(12) == b"HTTP/1.1 400"


def reserved(api):
    return float(re.search(r'use="tasks"} (\S+)', api.get("/metrics").text)[1])


def add_table(api, graph, **columns):
    api.put(f"/v1/graphs/{graph}")
    body = b"".join(write_table(pa.table(columns), "arrow"))
    answered(api.post(f"/v1/graphs/{graph}/nodes?format=arrow", content=body))


def test_a_slow_reader_is_broken_off_only_when_another_request_needs_its_memory(serve):
    api = serve(module="tests.gated", stall_timeout=3, example=True, memory_budget="400MiB").api
    add_table(api, "wide", _id=[f"{n:0512}" for n in range(48 << 10)])
    narrow = httpx.HTTPTransport(socket_options=[(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 << 10)])
    with (
        httpx.Client(base_url=api.base_url, transport=narrow) as reader,
        reader.stream("POST", "/v1/graphs/wide/algo/gated/stream") as slow,
        ThreadPoolExecutor(1) as pool,
    ):
        chunks = slow.iter_raw(16 << 10)

        def read_slowly(until):
            while not until():
                next(chunks)
                time.sleep(0.025)

        late = time.monotonic() + 6
        read_slowly(lambda: time.monotonic() > late)
        assert reserved(api) > 24 * MIB
        large = pool.submit(api.post, f"{GATED}/stats", json={"memory": 390 * MIB})
        read_slowly(large.done)
        answered(large.result())
        with pytest.raises(httpx.TransportError):
            list(chunks)


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PATCH", "nodes/0", {"v": [0.5] * 400}),
        ("POST", "nodes", [{"_id": "0", "v": [0.5] * 400}]),
        ("POST", "query", {"query": "MATCH (n {_id: '0'}) SET n.v = [0.5]"}),
        ("POST", "query", {"query": "MATCH (n) WHERE n.rank >= 4000 DELETE n"}),
    ],
)
def test_a_change_that_copies_a_column_waits_for_the_memory(api, method, path, body):
    numbers = pa.FixedSizeListArray.from_arrays(np.arange(4_000_000) << 30, 400)
    add_table(api, "copied", _id=range(10_000), rank=range(10_000), v=numbers)
    holder = holding(api, 345)
    with ThreadPoolExecutor(1) as pool:
        change = pool.submit(api.request, method, f"/v1/graphs/copied/{path}", json=body)
        eventually(lambda: any(task["status"] == "pending" for task in unfinished(api)))
        with pytest.raises(TimeoutError):
            change.result(0.3)
        api.delete(holder)
        answered(change.result())
    api.delete("/v1/graphs/copied")
    eventually(lambda: not reserved(api))
