"""A first call imports and loads only what it uses. benchmarks/starting.py times it."""

import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

from densigraph.app.cli.files import save, table_pieces
from tests.servers import ROOT, environment

_REPORT = """
import atexit, gc, json, sys

@atexit.register
def report():
    gc.unfreeze()
    kernels = [each for each in gc.get_objects() if type(each).__name__ == "Dispatcher"]
    used = [kernel.__module__ for kernel in kernels if getattr(kernel, "signatures", None)]
    print(json.dumps([list(sys.modules), used]))
"""
COMMAND = "from densigraph.app.cli import main; main()"
THE_COMPILER = {"numba.np.linalg", "numba.cpython.unicode"}
THE_SERVER = {"fastapi", "uvicorn", "duckdb", "lark", "httpx", "distributed"}


def used_by(script, *arguments):
    """The modules that a new process imports, and the folders of the kernels that it loads."""
    command = [sys.executable, "-c", _REPORT + script, *map(str, arguments)]
    for _ in range(2):  # the first may have to compile
        printed = subprocess.check_output(command, cwd=ROOT, env=environment())
        modules, kernels = json.loads(printed.splitlines()[-1])
        if not THE_COMPILER & {*modules}:
            break
    return {*modules}, {module.split(".")[2] for module in kernels}


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_the_command_on_a_table(format, tmp_path):
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    table, output = tmp_path / f"in.{format}", tmp_path / f"out.{format}"
    save(table, table_pieces(pa.table({"x": x, "y": y}), table, format))
    modules, folders = used_by(COMMAND, "cluster", table, "--node-property", "x,y", "-o", output)
    unused = {"pandas", "sklearn", "scipy.sparse", "scipy.linalg", "networkx", "openpyxl", "rich"}
    assert not modules & (unused | THE_COMPILER | THE_SERVER)
    assert "points" in folders
    assert not folders & {"graphs", "embedding", "neighbours"}


def test_the_list_of_commands():
    modules, _ = used_by(COMMAND, "--help")
    assert not modules & {"numpy", "numba", "pyarrow", *THE_SERVER}


def test_the_library():
    fits = "import densigraph as d; X = [[n % 7, n] for n in range(99)]; d.HDBSCAN().fit(X)"
    modules, folders = used_by(f"{fits}; d.DBSCAN(3).fit(X)")
    unused = {"pydantic", "typer", "densigraph.app", "densigraph.graph_store"}
    assert not modules & (unused | THE_COMPILER | THE_SERVER)
    assert "points" in folders
    assert not folders & {"graphs", "embedding", "neighbours"}
