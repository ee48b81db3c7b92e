"""`python -m tests.gated` is `densigraph` with one more procedure, whose pace a test sets.

`gated` runs until the file named by `gate` exists, and then puts every node in cluster 0.
The server loads no kernels, so it starts quickly.
"""

# ruff: noqa: E402
from densigraph.app.pipeline.allocator import share_one_heap

share_one_heap()  # `serve` would call it only after the imports below

import os
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from densigraph.app.cli import main
from densigraph.app.http import server
from densigraph.app.pipeline.record import Column, NodeValues, Procedure, Result
from densigraph.app.procedures.registry import PROCEDURES
from densigraph.app.schema.models import Config, Model
from densigraph.app.service import engine
from densigraph.app.service.tasks import Tasks


class GatedConfig(Config):
    gate: Path = Path("/")
    memory: int = 0
    crash: bool = False


class GatedStats(Model):
    node_count: int


def compute(config, call):
    waiting = call.workers.phase("waiting", 0.0, 1.0)
    while not config.gate.exists():
        waiting.checkpoint(0.5)
        time.sleep(0.005)
    if config.crash:
        raise RuntimeError("a secret of the server's")
    rows = np.arange(call.snapshot.node_count, dtype=np.int32)
    table = pa.table({"nodeId": call.snapshot.node_ids, "cluster": np.zeros_like(rows)})
    values = NodeValues(rows, {"cluster": table["cluster"].combine_chunks()}, rows[:0])
    return Result(table, GatedStats(nodeCount=len(rows)), [], lambda: values)


def finish_unless_doomed(tasks, task, status, finish=Tasks._finish):
    """Die between a task's work and its record, if it is on the graph `doomed`."""
    if task.graph == "doomed" and task.keep:
        os._exit(1)
    finish(tasks, task, status)


if __name__ == "__main__":
    Tasks._finish = finish_unless_doomed
    PROCEDURES["gated"] = Procedure(
        name="gated",
        summary="Waits for a file.",
        config=GatedConfig,
        columns=(Column("nodeId", pa.string(), ""), Column("cluster", pa.int32(), "")),
        stats=GatedStats,
        compute=compute,
        memory=lambda config, snapshot: config.memory,
        writable=("cluster",),
    )
    engine.warm_up = lambda workers, on_step: None
    server._warm_up_gql = lambda: None
    main()
