"""What the process does to keep its resident memory near what it uses."""

import platform
import subprocess
import sys

import pytest

from densigraph.app.service.residence import Residence
from tests.servers import ROOT, environment

SERVE = """
import sys, types
from densigraph.app.cli import main

def run_server(settings):
    import pyarrow
    print(pyarrow.default_memory_pool().backend_name)

sys.modules["densigraph.app.http.server"] = types.SimpleNamespace(run_server=run_server)
sys.argv[1:] = ["serve"]
main()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="other allocators have their own way")
def test_the_server_chooses_arrows_pool_before_arrow_is_loaded():
    command = [sys.executable, "-c", SERVE]
    assert subprocess.check_output(command, env=environment(), cwd=ROOT, text=True) == "system\n"


def test_a_process_that_stays_over_its_limit_seldom_collects_garbage(monkeypatch):
    collections, residence = [], Residence(0)
    monkeypatch.setattr("densigraph.app.service.residence.resident_bytes", lambda: 1 << 40)
    monkeypatch.setattr("gc.collect", lambda: collections.append(True))
    for _ in range(10):
        residence.freed += 1 << 30
        residence.prepare_for(1 << 20)
    assert len(collections) == 1
