"""Callers that ask for far more than the memory budget, for `DENSIGRAPH_PRESSURE_SECONDS`."""

import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import cycle, islice
from pathlib import Path
from threading import Event

import httpx
import pytest

from tests.endurance.demands import DEMANDS, load_graphs
from tests.servers import Server, answered

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a peak of memory")

SECONDS = float(os.environ.get("DENSIGRAPH_PRESSURE_SECONDS", "5"))
CLIENTS, WRITERS = 64, 6
MOST_STEPS = 100_000
BUDGET = 512 << 20
MOST_RESIDENT = BUDGET + 400_000_000

PROBE = """
import http.client, select, sys, time
connection, slowest = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=120), 0
while not select.select([sys.stdin], [], [], 0.05)[0]:
    started = time.perf_counter()
    connection.request("GET", "/healthz")
    assert connection.getresponse().read() == b'{"status":"ok"}'
    slowest = max(slowest, time.perf_counter() - started)
print(slowest)
"""
"""Asks for /healthz until its input ends. It is a process, so the clients do not delay it."""


@pytest.fixture(scope="module")
def crowded(server, tmp_path_factory):
    """A server with a small budget. The shared one has compiled the kernels, which takes memory."""
    folder = tmp_path_factory.mktemp("crowded")
    crowded = Server(folder, memory_budget=BUDGET, api_key="writer", read_api_key="reader")
    try:
        load_graphs(crowded.api)
        yield crowded
    finally:
        crowded.stop()


def peak_resident(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])


@pytest.fixture(autouse=True)
def new_peak(crowded):
    Path(f"/proc/{crowded.process.pid}/clear_refs").write_text("5")


def client_of(server):
    api = server.api
    # A plain transport spares each client the loading of certificates.
    transport = httpx.HTTPTransport(verify=False)
    return httpx.Client(base_url=server.url, headers=api.headers, timeout=300, transport=transport)


@pytest.mark.parametrize("name", [name for name, demand in DEMANDS.items() if demand.at_once])
def test_many_of_one_request_are_answered_within_the_budget(crowded, name):
    demand = DEMANDS[name]
    with ThreadPoolExecutor(demand.at_once) as pool:
        responses = list(pool.map(demand.send, [crowded.api] * demand.at_once))
    for response in responses:
        assert response.status_code in demand.statuses, response.text[:500]
    print(f"\n{name}: peak {peak_resident(crowded) / 1e6:.0f} MB resident")
    assert peak_resident(crowded) < MOST_RESIDENT


def demand_in_turn(server, number, stop):
    """Send its own share of the demands and then all in turn, and count the answers."""
    names, answers = list(DEMANDS), Counter()
    own = names[number :: CLIENTS - WRITERS] or [names[number % len(names)]]
    random.Random(number).shuffle(names)
    with client_of(server) as api:
        for step, name in enumerate((*own, *islice(cycle(names), MOST_STEPS)), 1):
            response = DEMANDS[name].send(api)
            allowed = (*DEMANDS[name].statuses, 429)
            assert response.status_code in allowed, (name, response.text[:500])
            answers[name, response.status_code] += 1
            if stop.is_set() and step >= len(own):
                break
    return answers


def write_in_turn(server, number, stop):
    """Add nodes by REST and by GQL, and return the ids of those that were acknowledged."""
    acknowledged = []
    with client_of(server) as api:
        for step in range(MOST_STEPS):
            row = {"id": f"{number}:{step}"}
            if step % 2:
                body = {"query": "INSERT ({_id: $id})", "parameters": row}
                response = api.post("/v1/graphs/ledger/query", json=body)
            else:
                response = api.post("/v1/graphs/ledger/nodes", json=[{"_id": row["id"]}])
            answered(response)
            acknowledged.append(row["id"])
            if stop.wait(0.05):
                break
    return acknowledged


def test_the_budget_holds_against_every_demand_at_once(crowded):
    crowded.api.put("/v1/graphs/ledger").raise_for_status()
    stop, started = Event(), time.monotonic()
    command = [sys.executable, "-c", PROBE, str(crowded.api.base_url.port)]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as probe,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        writers = [pool.submit(write_in_turn, crowded, n, stop) for n in range(WRITERS)]
        others = [pool.submit(demand_in_turn, crowded, n, stop) for n in range(CLIENTS - WRITERS)]
        try:
            wait(writers + others, SECONDS, "FIRST_EXCEPTION")
        finally:
            stop.set()
        wait(writers + others)
        slowest_probe = float(probe.communicate()[0])
    answers = sum((other.result() for other in others), Counter())
    acknowledged = {id_ for writer in writers for id_ in writer.result()}
    statuses = Counter(status for _, status in answers.elements())
    print(
        f"\n{time.monotonic() - started:.0f} s: {len(acknowledged):,} writes, other answers "
        f"{dict(sorted(statuses.items()))}; peak {peak_resident(crowded) / 1e6:.0f} MB resident of "
        f"{MOST_RESIDENT / 1e6:.0f} allowed; slowest /healthz {slowest_probe * 1000:.0f} ms"
    )

    assert {name for name, _ in answers} == set(DEMANDS)
    assert peak_resident(crowded) < MOST_RESIDENT
    assert not re.search(
        r'densigraph_requests_total\{.*status="5', crowded.api.get("/metrics").text
    )
    stored = answered(crowded.api.get("/v1/graphs/ledger/nodes?limit=-1"))["rows"]
    assert {row["_id"] for row in stored} == acknowledged
