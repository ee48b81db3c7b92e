import gzip
import json
import platform
import re
import resource
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pyarrow as pa
import pytest

from densigraph.graph_store.files.writers import write_table
from tests.servers import Server, answered, eventually, refused

GATED = "/v1/graphs/example/algo/gated"
LATER = {"Prefer": "respond-async"}
NEVER = {"gate": "/a/file/that/never/exists"}
MIB = 1 << 20


@pytest.fixture(scope="module")
def gated_server(tmp_path_factory):
    server = Server(
        tmp_path_factory.mktemp("gated"),
        module="tests.gated",
        example=True,
        max_tasks=4,
        max_large_runs=1,
        memory_budget="40MiB",
        max_body_size="30MiB",
        max_json_size="1MiB",
        max_result_rows=100,
    )
    yield server
    server.stop()


@pytest.fixture
def api(gated_server):
    yield gated_server.api
    for task in unfinished(gated_server.api):
        gated_server.api.delete(f"/v1/tasks/{task['task_id']}")


def unfinished(api):
    return [task for task in answered(api.get("/v1/tasks"))["tasks"] if not task["finished_at"]]


def start(api, path, config):
    response = api.post(path, json=config, headers=LATER)
    assert response.headers["location"] == f"/v1/tasks/{answered(response, 202)['task_id']}"
    return response.headers["location"]


def reaches(api, task, **state):
    def probe():
        record = answered(api.get(task))
        return state.items() <= record.items() and record

    return eventually(probe)


def test_a_result_is_fetched_later_in_any_format(api, tmp_path):
    task = start(api, f"{GATED}/run", {"gate": str(tmp_path / "gate")})
    reaches(api, task, status="running", phase="waiting", progress=50)
    assert "still running" in refused(api.get(f"{task}/result"), 409)
    (tmp_path / "gate").touch()
    assert reaches(api, task, status="completed", progress=100)["expires_at"]
    assert len(answered(api.get(f"{task}/result"))["rows"]) == 15
    assert api.get(f"{task}/result", headers={"Accept": "text/csv"}).text.startswith("nodeId,")
    assert len(api.get(f"{task}/result?format=ndjson").text.splitlines()) == 15
    assert answered(api.delete(task))["status"] == "completed"
    refused(api.get(f"{task}/result"), 410)


def test_a_bad_call_gets_no_task_and_a_failed_one_keeps_its_problem(api):
    refused(api.post(f"{GATED}/run", json={"limit": "x"}, headers=LATER))
    refused(api.post("/v1/graphs/absent/algo/gated/run", headers=LATER), 404)
    task = start(api, "/v1/graphs/example/algo/hdbscan/run", {"nodeProperty": "absent"})
    error = reaches(api, task, status="failed")["error"]
    assert "absent" in refused(api.get(f"{task}/result")) == error["detail"]


def test_an_upload_can_be_a_task(api, graph_here):
    task = start(api, f"{graph_here}/nodes", [{"_id": "A"}])
    reaches(api, task, status="completed")
    assert answered(api.get(f"{task}/result"))["created"] == 1


@pytest.fixture
def graph_here(api):
    api.put("/v1/graphs/here")
    yield "/v1/graphs/here"
    api.delete("/v1/graphs/here")


def test_cancelling_writes_nothing_and_tells_the_waiting_caller(api):
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(api.post, f"{GATED}/write", json=NEVER | {"db": {"property": "c"}})
        [task] = eventually(lambda: unfinished(api))
        assert answered(api.delete(f"/v1/tasks/{task['task_id']}"))["status"] == "cancelled"
        assert "cancelled" in refused(call.result(), 409)
    assert answered(api.get("/v1/graphs/example"))["nodeProperties"] == {}


def test_hanging_up_stops_the_work(api):
    with pytest.raises(httpx.ReadTimeout):
        api.post(f"{GATED}/write", json=NEVER | {"db": {"property": "c"}}, timeout=0.3)
    eventually(lambda: not unfinished(api))
    assert answered(api.get("/v1/tasks?limit=1"))["tasks"][0]["status"] == "cancelled"
    assert answered(api.get("/v1/graphs/example"))["nodeProperties"] == {}


def test_a_write_back_reaches_only_the_nodes_that_it_ran_on(api, graph_here, tmp_path):
    api.post(f"{graph_here}/nodes", json=[{"_id": id_} for id_ in "ABC"])
    config = {"gate": str(tmp_path / "gate"), "db": {"property": "c"}}
    task = start(api, f"{graph_here}/algo/gated/write", config)
    reaches(api, task, phase="waiting")
    api.delete(f"{graph_here}/nodes/A")
    api.post(f"{graph_here}/nodes", json=[{"_id": "D"}])
    (tmp_path / "gate").touch()
    assert reaches(api, task, status="completed")["stats"]["nodesWritten"] == 2
    nodes = answered(api.get(f"{graph_here}/nodes"))["rows"]
    assert {node["_id"]: node["c"] for node in nodes} == {"B": 0, "C": 0, "D": None}


@pytest.mark.parametrize("sizes", [(17, 17), (30, 15)], ids=["for its turn", "for memory"])
def test_a_run_waits_while_small_calls_go_by(api, sizes):
    first = start(api, f"{GATED}/stats", NEVER | {"memory": sizes[0] * MIB})
    reaches(api, first, phase="waiting")
    second = start(api, f"{GATED}/stats", {"memory": sizes[1] * MIB})
    reaches(api, second, status="pending", phase="queued")
    assert answered(api.post(f"{GATED}/stats"))["nodeCount"] == 15
    assert answered(api.get(second))["status"] == "pending"
    api.delete(first)
    reaches(api, second, status="completed")


def test_a_full_queue_answers_429(api):
    tasks = [start(api, f"{GATED}/stats", NEVER | {"memory": 17 * MIB}) for _ in range(4)]
    response = api.post(f"{GATED}/stats")
    assert "full" in refused(response, 429)
    assert int(response.headers["retry-after"]) > 0
    answered(api.get("/healthz"))
    assert answered(api.delete(tasks[-1]))["status"] == "cancelled"
    answered(api.post(f"{GATED}/stats"))


def test_what_cannot_fit_is_refused_before_it_starts(api, graph_here):
    config = NEVER | {"memory": 41 * MIB}
    assert not answered(api.post(f"{GATED}/estimate", json=config))["fits"]
    assert "DENSIGRAPH_MEMORY_BUDGET" in refused(api.post(f"{GATED}/run", json=config), 413)
    upload = api.post(f"{graph_here}/nodes?format=csv", content=b"x\n" + b"1\n" * 4 * MIB)
    assert "DENSIGRAPH_MEMORY_BUDGET" in refused(upload, 413)


def test_a_packed_upload_is_judged_by_its_content_before_it_is_unpacked(api, graph_here):
    zeros = pa.table({"x": pa.repeat(0.0, 6 * MIB)})
    arrow = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(arrow, zeros.schema, options=options) as writer:
        writer.write(zeros)
    for format, body, stage in [
        ("csv", gzip.compress(b"1\n" * 21 * MIB, 1), "Unpacking"),
        ("parquet", b"".join(write_table(zeros, "parquet")), "Reading"),
        ("arrow", arrow.getvalue().to_pybytes(), "Reading"),
    ]:
        assert len(body) < MIB
        assert stage in refused(api.post(f"{graph_here}/nodes?format={format}", content=body), 413)


@pytest.mark.parametrize("route", ["nodes", "preview"])
def test_a_packed_upload_is_measured_once_and_then_read_or_refused(api, graph_here, route):
    def send(rows):
        packed = gzip.compress(b"x\n" + (b"a" * 1023 + b"\n") * rows)
        if route == "preview":
            return api.post("/v1/preview", files=[("files", ("rows.csv.gz", packed))])
        return api.post(f"{graph_here}/nodes?format=csv", content=packed)

    assert answered(send(3000))["created" if route == "nodes" else "nodeCount"] == 3000
    assert "needs at least" in refused(send(30_000), 413)


def test_sizes_have_limits(api, gated_server, graph_here):
    pieces = (b" " * 2**16 for _ in range(20))
    assert "MAX_JSON_SIZE" in refused(api.post(f"{GATED}/run", content=pieces), 413)
    with socket.create_connection(("127.0.0.1", api.base_url.port)) as client:
        head = f"POST {graph_here}/nodes HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2**40}"
        client.sendall(f"{head}\r\n\r\n".encode())
        assert client.recv(12) == b"HTTP/1.1 413"
    api.post(f"{graph_here}/nodes", json=[{}] * 101)
    assert "stream" in refused(api.post(f"{graph_here}/algo/gated/run"), 413)
    assert api.post(f"{graph_here}/algo/gated/stream").headers["x-row-count"] == "101"


def test_idle_graphs_leave_memory_and_come_back(api, graph_here):
    def loaded():
        lines = api.get("/metrics").text.splitlines()
        return float(next(line for line in lines if 'use="graphs"' in line).split()[1])

    api.post(f"{graph_here}/nodes", json=[{"_id": "A", "text": "x" * 2 * MIB}])
    assert loaded() > 2 * MIB
    answered(api.post(f"{GATED}/stats", json={"memory": 39 * MIB}))
    assert loaded() < MIB
    assert len(answered(api.get(f"{graph_here}/nodes/A"))["text"]) == 2 * MIB


def test_a_graph_in_use_stays_in_memory(api, graph_here):
    api.post(f"{graph_here}/nodes", json=[{"_id": "A", "text": "x" * 2 * MIB}])
    user = start(api, f"{graph_here}/algo/gated/stats", NEVER | {"memory": 1})
    reaches(api, user, phase="waiting")
    hungry = start(api, f"{GATED}/stats", {"memory": 39 * MIB})
    reaches(api, hungry, status="pending", phase="queued")
    api.delete(user)
    reaches(api, hungry, status="completed")


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux limits another process")
def test_a_full_disk_fails_that_upload_alone(api, gated_server, graph_here):
    pid, rows = gated_server.process.pid, pa.table({"text": ["x" * MIB] * 6})
    body = b"".join(write_table(rows, "arrow"))
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (MIB, limits[1]))
    try:
        response = api.post(f"{graph_here}/nodes?format=arrow", content=body)
    finally:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    assert "disk" in refused(response, 507)
    assert answered(api.post(f"{graph_here}/nodes?format=arrow", content=body))["created"] == 6
    assert answered(api.get(graph_here))["nodeCount"] == 6


def test_a_fault_of_ours_is_logged_and_not_shown(api, gated_server):
    response = api.post(f"{GATED}/run", json={"crash": True}, headers={"X-Request-Id": "trace-1"})
    assert "secret" not in refused(response, 500)
    [line] = [json.loads(line) for line in gated_server.log.splitlines() if "secret" in line]
    assert line["request_id"] == "trace-1"


def test_timeouts_and_expiry(serve):
    api = serve(module="tests.gated", example=True, task_timeout=0.5, result_ttl=1).api
    response = api.post(f"{GATED}/write", json=NEVER | {"db": {"property": "c"}})
    assert "DENSIGRAPH_TASK_TIMEOUT" in refused(response, 504)
    task = start(api, f"{GATED}/run", {})
    eventually(lambda: api.get(f"{task}/result").status_code == 404)
    assert answered(api.get("/v1/tasks")) == {"tasks": []}
    assert 'use="results"} 0.0' in api.get("/metrics").text


def test_after_a_kill_labels_are_there_and_a_cut_task_has_failed(serve):
    old = serve(module="tests.gated", example=True)
    written = answered(old.api.post(f"{GATED}/write", json={"db": {"property": "c"}}))
    cut = start(old.api, f"{GATED}/write", NEVER | {"db": {"property": "never"}})
    old.process.kill()
    old.process.wait()
    api = serve(data_dir=old.data_dir, ready=False, example=True).api
    assert [node["c"] for node in answered(api.get("/v1/graphs/example/nodes"))["rows"]] == [0] * 15
    assert answered(api.get("/v1/graphs/example"))["edgeCount"] == 23
    assert answered(api.get(f"/v1/tasks/{written['task_id']}/result")) == written
    assert answered(api.get(cut))["status"] == "failed"
    assert "stopped" in refused(api.get(f"{cut}/result"), 503)


def test_a_task_that_committed_just_before_the_server_died_has_completed(serve, tmp_path):
    old = serve(module="tests.gated")
    old.api.put("/v1/graphs/doomed")
    old.api.post("/v1/graphs/doomed/nodes", json=[{"_id": "A"}])
    config = {"gate": str(tmp_path / "gate"), "db": {"property": "c"}}
    task = start(old.api, "/v1/graphs/doomed/algo/gated/write", config)
    (tmp_path / "gate").touch()
    assert old.process.wait(60) == 1
    api = serve(module="tests.gated", data_dir=old.data_dir).api
    assert answered(api.get("/v1/graphs/doomed/nodes/A"))["c"] == 0
    assert answered(api.get(task))["status"] == "completed"


def test_sigterm_drains_and_exits_despite_a_stalled_reader(serve, tmp_path):
    server = serve(module="tests.gated", example=True, shutdown_grace=1)
    api = server.api
    api.put("/v1/graphs/wide")
    api.post("/v1/graphs/wide/nodes", json=[{"text": "x" * MIB}] * 40)
    with ThreadPoolExecutor(2) as threads, api.stream("GET", "/v1/graphs/wide/nodes") as stalled:
        endless = threads.submit(api.post, f"{GATED}/stats", json=NEVER)
        brief = threads.submit(api.post, f"{GATED}/stats", json={"gate": str(tmp_path / "gate")})
        eventually(lambda: len(unfinished(api)) == 2)
        server.process.terminate()
        eventually(lambda: "Draining" in server.log)
        (tmp_path / "gate").touch()
        answered(brief.result())
        assert "shut down" in refused(endless.result(), 503)
        assert server.process.wait(20) == 0
        with pytest.raises(httpx.TransportError):
            stalled.read()
    assert "Traceback" not in server.log


@pytest.fixture
def wide(serve):
    """A client of an impatient server, whose graph `wide` has 24 MiB of ids."""
    api = serve(module="tests.gated", stall_timeout=1, memory_budget="400MiB").api
    api.put("/v1/graphs/wide")
    ids = pa.table({"_id": [f"{n:0512}" for n in range(48 << 10)]})
    body = b"".join(write_table(ids, "arrow"))
    answered(api.post("/v1/graphs/wide/nodes?format=arrow", content=body))
    return api


def test_a_stalled_reader_is_counted_and_then_cut_off_like_a_stalled_sender(wide):
    def reserved():
        return float(re.search(r'use="tasks"} (\S+)', wide.get("/metrics").text)[1])

    with (
        socket.create_connection(("127.0.0.1", wide.base_url.port), 30) as sender,
        wide.stream("POST", "/v1/graphs/wide/algo/gated/stream") as stalled,
    ):
        head = "POST /v1/graphs/wide/nodes HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9"
        sender.sendall(f"{head}\r\n\r\n[{{}}".encode())
        assert reserved() > 24 * MIB
        eventually(lambda: not reserved())
        with pytest.raises(httpx.TransportError):
            stalled.read()
        assert sender.recv(12) == b"HTTP/1.1 408"


def test_waiting_results_leave_room_for_other_work(wide):
    export, tasks = "/v1/graphs/wide/export?format=edge-list", []
    while (response := wide.get(export, headers=LATER)).status_code == 202 and len(tasks) < 20:
        tasks.append(response.headers["location"])
        reaches(wide, tasks[-1], status="completed")
    assert "Delete the tasks" in refused(response, 429)
    answered(wide.post("/v1/graphs/wide/nodes", json=[{"_id": "A"}]))
    wide.delete(tasks[0])
    answered(wide.get(export, headers=LATER), 202)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators have their own way")
def test_the_memory_of_a_dropped_graph_goes_back_to_the_system(serve):
    api = serve(module="tests.gated").api

    def resident_after_loading(count):
        api.put("/v1/graphs/brief")
        edges = pa.table({"_from": pa.arange(0, count), "_to": pa.arange(1, count + 1)})
        body = b"".join(write_table(edges, "csv"))
        answered(api.post("/v1/graphs/brief/edges?format=csv", content=body))
        api.delete("/v1/graphs/brief")
        return resident()

    def resident():
        return float(
            re.search(r"\nprocess_resident_memory_bytes (\S+)", api.get("/metrics").text)[1]
        )

    before, after = resident_after_loading(50_000), resident_after_loading(1_000_000)
    eventually(lambda: resident() < (before + after) / 2)


def test_a_write_fails_if_its_graph_is_dropped_and_made_anew(api, graph_here, tmp_path):
    api.post(f"{graph_here}/nodes", json=[{"_id": "A"}])
    config = {"gate": str(tmp_path / "gate"), "db": {"property": "c"}}
    task = start(api, f"{graph_here}/algo/gated/write", config)
    reaches(api, task, phase="waiting")
    api.delete(graph_here)
    api.put(graph_here)
    api.post(f"{graph_here}/nodes", json=[{"_id": "A"}])
    (tmp_path / "gate").touch()
    assert "dropped" in reaches(api, task, status="failed")["error"]["detail"]
    assert answered(api.get(graph_here))["nodeProperties"] == {}
