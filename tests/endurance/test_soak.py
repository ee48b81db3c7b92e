"""Many clients reading, writing and clustering at once, for `DENSIGRAPH_SOAK_SECONDS`."""

import json
import os
import re
import statistics
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

import httpx
import numpy as np
import pytest

from tests import definitions
from tests.endurance.writers import Writer
from tests.servers import answered, eventually

SECONDS = float(os.environ.get("DENSIGRAPH_SOAK_SECONDS", "6"))
CLIENTS = 32
MOST_STEPS = 1_000_000
MEMORY_SAMPLES = 50
WARM_UP_SECONDS = 30
"""Threads, allocators and the graphs take this long to reach their size."""

POINTS = np.random.default_rng(0).normal(size=(300, 2)) + 6 * (np.arange(300) % 3)[:, None]
NODES = [{"_id": row, "at": point} for row, point in enumerate(POINTS.tolist())]
HDBSCAN = "/v1/graphs/points/algo/hdbscan"


@pytest.fixture(scope="module")
def right_labels():
    distances = np.linalg.norm(POINTS[:, None] - POINTS, axis=2)
    return {k: definitions.hdbscan(distances, 5, k) for k in (2, 5, 9, 20)}


class Client:
    """Each step checks its answer: against its own writes, or against the definitions."""

    def __init__(self, api, writer, right_labels):
        self._api, self._writer, self._right_labels = api, writer, right_labels
        self._random = writer.random

    def work(self, stop):
        """Take steps until `stop` is set, and return how many."""
        weights = {self._write: 8, self._read: 4, self._cluster_own: 3, self._cluster_points: 5}
        for steps in range(MOST_STEPS):
            if stop.is_set():
                return steps
            self._random.choices([*weights], weights.values())[0]()
        return MOST_STEPS

    def _write(self):
        self._writer.write(self._api)

    def _read(self):
        assert self._writer.read(self._api) == self._writer.held

    def _cluster_own(self):
        if self._writer.held and self._writer.held.nodes:
            config, clusters = self._writer.clustering()
            answer = answered(self._api.post(f"{self._writer.path}/algo/dbscan/run", json=config))
            assert {row["nodeId"]: row["cluster"] for row in answer["rows"]} == clusters

    def _cluster_points(self):
        k = self._random.choice([*self._right_labels])
        call = self._random.choice([self._stream, self._task, self._one_shot, self._query])
        rows = call({"nodeProperty": "at", "minSamples": k})
        assert [row["nodeId"] for row in rows] == [str(node["_id"]) for node in NODES]
        labels, right = np.array([row["cluster"] for row in rows]), self._right_labels[k]
        assert definitions.same_partition(labels, right)
        assert ((labels < 0) == (right < 0)).all()

    def _stream(self, config):
        response = self._api.post(f"{HDBSCAN}/stream", json=config).raise_for_status()
        return [json.loads(line) for line in response.iter_lines()]

    def _task(self, config):
        later = {"Prefer": "respond-async"}
        task = answered(self._api.post(f"{HDBSCAN}/run", json=config, headers=later), 202)
        path = f"/v1/tasks/{task['task_id']}"
        eventually(lambda: answered(self._api.get(path))["finished_at"])
        rows = answered(self._api.get(f"{path}/result"))["rows"]
        answered(self._api.delete(path))
        return rows

    def _one_shot(self, config):
        body = config | {"nodes": NODES}
        return answered(self._api.post("/v1/algo/hdbscan/run", json=body))["rows"]

    def _query(self, config):
        query = "CALL algo.hdbscan({nodeProperty: $nodeProperty, minSamples: $minSamples})"
        body = {"query": f"{query} YIELD nodeId, cluster", "parameters": config}
        return answered(self._api.post("/v1/graphs/points/query", json=body))["rows"]


def metric(api, pattern):
    """The sum of the series whose name and labels match."""
    values = re.findall(rf"^{pattern} (\S+)$", api.get("/metrics").text, re.MULTILINE)
    return sum(map(float, values))


def run_client(url, number, right_labels, stop):
    """Half of the clients crowd into four graphs, and the others have one each."""
    alone = number % 2 == 1
    writer = Writer(f"g{number if alone else number % 8}", f"w{number}", 300, alone=alone)
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as api:
        if not alone:
            api.put(writer.path).raise_for_status()
        return Client(api, writer, right_labels).work(stop)


def test_mixed_clients_see_right_answers_and_memory_stays_level(serve, right_labels):
    server, stop, resident_mb = serve(), Event(), []
    answered(server.api.put("/v1/graphs/points"), 201)
    answered(server.api.post("/v1/graphs/points/nodes", json=NODES))
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [
            pool.submit(run_client, server.url, number, right_labels, stop)
            for number in range(CLIENTS)
        ]
        try:
            for _ in range(MEMORY_SAMPLES):
                if wait(clients, SECONDS / MEMORY_SAMPLES, "FIRST_EXCEPTION").done:
                    break
                resident_mb.append(metric(server.api, "process_resident_memory_bytes") / 1e6)
        finally:
            stop.set()
    steps = [client.result() for client in clients]
    fifths = [round(statistics.median(part)) for part in np.array_split(resident_mb, 5)]
    requests = metric(server.api, r"densigraph_requests_total\{.*\}")
    print(f"\n{sum(steps):,} steps, {requests:,.0f} requests; MB resident by fifths: {fifths}")

    assert min(steps) > 0
    assert metric(server.api, r'densigraph_requests_total\{.*status="5.*\}') == 0
    assert metric(server.api, r'densigraph_memory_bytes\{use="(?:tasks|results)"\}') == 0
    if SECONDS >= 5 * WARM_UP_SECONDS:
        assert fifths[-1] <= 1.1 * fifths[1]
