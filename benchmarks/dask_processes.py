"""A real Dask scheduler and workers on loopback, started by the commands in docs/scaling.md."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from distributed import Client

_ROOT = Path(__file__).parents[1]
_PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class DaskProcesses:
    """The workers have one thread and no nanny, so one that is killed stays dead."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._processes = folder, list[subprocess.Popen[bytes]]()
        file = folder / "scheduler.json"
        self.scheduler = self._start(_ROOT, "scheduler", "--port=0", f"--scheduler-file={file}")
        self._until(lambda: file.exists() and file.read_text().endswith("}"), self.scheduler)
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def add_workers(
        self, count: int, *options: str, source: Path = _ROOT
    ) -> list[subprocess.Popen[bytes]]:
        """Start workers on the code in `source`, and wait until they have their kernels."""
        wanted = len(self.client.nthreads()) + count
        usual = "--nthreads=1", "--no-nanny", "--preload=densigraph.app.distributed.worker"
        added = [
            self._start(source, "worker", self.address, *usual, *options) for _ in range(count)
        ]
        self._until(lambda: len(self.client.nthreads()) >= wanted, *added)
        return added

    def remove(self, worker: subprocess.Popen[bytes]) -> None:
        """Kill a worker, and wait until the scheduler knows."""
        left = len(self.client.nthreads()) - 1
        worker.kill()
        self._until(lambda: len(self.client.nthreads()) <= left)

    def close(self) -> None:
        self.client.close()
        for process in self._processes:
            process.kill()
            process.wait()

    def _start(self, source: Path, *arguments: str) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "dask", *arguments, *_PRIVATE]
        if arguments[0] == "worker":
            command.append(f"--local-directory={self._folder}")
        with (self._folder / "dask.log").open("a") as log:
            self._processes.append(subprocess.Popen(command, cwd=source, stderr=log))
        return self._processes[-1]

    def _until(self, is_so: Callable[[], bool], *needed: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + 600
        while not is_so():
            if time.monotonic() > deadline or any(each.poll() is not None for each in needed):
                raise RuntimeError((self._folder / "dask.log").read_text())
            time.sleep(0.05)
