"""SIGKILL during concurrent writes. `DENSIGRAPH_KILL_ROUNDS` sets how many times."""

import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.endurance.writers import Writer
from tests.servers import answered

ROUNDS = int(os.environ.get("DENSIGRAPH_KILL_ROUNDS", "3"))
MOST_WRITES_A_ROUND = 10_000


def write_until_killed(writer, api):
    with suppress(httpx.TransportError):
        for _ in range(MOST_WRITES_A_ROUND):
            writer.write(api)


def kill_during_writes(server, writers, seconds):
    with ThreadPoolExecutor(len(writers)) as pool:
        writing = [pool.submit(write_until_killed, writer, server.api) for writer in writers]
        time.sleep(seconds)
        assert server.process.poll() is None, server.log
        server.process.kill()
        for future in writing:
            future.result()
    server.stop()


def fate_of_the_write_in_flight(writer, api):
    found = writer.read(api)
    assert found in (writer.held, writer.sent), f"{writer.label} lost a write, or has part of one"
    fate = (
        "no change" if writer.held == writer.sent else "whole" if found == writer.sent else "absent"
    )
    writer.held = writer.sent = found
    return fate


def test_every_acknowledged_write_survives_and_none_is_partial(serve):
    sharing = [Writer("shared", label, 2000) for label in ("a", "b", "c")]
    writers = [*sharing, Writer("own", "d", 2000, alone=True)]
    server, moments, fates = serve(), random.Random(0), Counter()
    answered(server.api.put("/v1/graphs/shared"), 201)
    for _ in range(ROUNDS):
        for writer in writers:
            writer.write(server.api)
        kill_during_writes(server, writers, moments.uniform(0.05, 1.0))
        server = serve(data_dir=server.data_dir)
        fates.update(fate_of_the_write_in_flight(writer, server.api) for writer in writers)
        graph = answered(server.api.get("/v1/graphs/shared"))
        assert graph["nodeCount"] == sum(len(writer.held.nodes) for writer in sharing)
        assert graph["edgeCount"] == sum(len(writer.held.edges) for writer in sharing)
        tasks = answered(server.api.get("/v1/tasks"))["tasks"]
        assert not [task for task in tasks if task["status"] in ("pending", "running")]
    acknowledged = sum(writer.acknowledged for writer in writers)
    print(f"\n{ROUNDS} kills, {acknowledged:,} acknowledged writes; in flight: {dict(fates)}")
