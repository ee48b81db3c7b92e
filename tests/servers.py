"""Real servers for tests, each a `densigraph serve` process on a free loopback port."""

import os
import re
import subprocess
import sys
import time
import uuid
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parents[1]
_SHARED = ("DENSIGRAPH_CACHE_DIR",)


def environment(**settings):
    """The environment with these settings, and none of the developer's own."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("DENSIGRAPH_") or k in _SHARED}
    return kept | {f"DENSIGRAPH_{name.upper()}": str(value) for name, value in settings.items()}


def densigraph(*arguments, **settings):
    """Run the command to its end."""
    command = [sys.executable, "-m", "densigraph", *map(str, arguments)]
    env = environment(**settings)
    return subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True, timeout=240)


def eventually(probe, seconds=30):
    """The first true value that `probe` returns."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return value


class Server:
    """`api` is a client for `url`, with the key if there is one. `process` can be killed."""

    def __init__(self, folder, *, ready=True, module="densigraph", **settings):
        settings = {"port": 0, "data_dir": folder / "data", "threads": 2} | settings
        self.data_dir, self._log = Path(settings["data_dir"]), folder / "server.log"
        with self._log.open("w") as log:
            command = [sys.executable, "-m", module, "serve"]
            self.process = subprocess.Popen(
                command, env=environment(**settings), cwd=ROOT, stderr=log
            )
        try:
            self.url = "http://127.0.0.1:" + self._logged(r'Listening.*?:(\d+)"')[1]
            if ready:
                self._logged("Ready at")
        except BaseException:
            self.process.kill()
            self.process.wait()
            raise
        key = settings.get("api_key")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.api = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    @property
    def log(self):
        return self._log.read_text()

    def _logged(self, pattern):
        def probe():
            assert self.process.poll() is None, self.log
            return re.search(pattern, self.log)

        return eventually(probe, 600)

    def stop(self):
        """Send SIGTERM, and return the exit status."""
        self.api.close()
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.process.kill()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The server that tests share. It has the graph `example`: read it, but do not change it."""
    server = Server(tmp_path_factory.mktemp("server"), example=True)
    yield server
    server.stop()


@pytest.fixture(scope="session")
def api(server):
    """An httpx client of the shared server."""
    return server.api


@pytest.fixture
def graph(api):
    """The path of a new empty graph on the shared server, such as `/v1/graphs/g1a2b`."""
    path = f"/v1/graphs/g{uuid.uuid4().hex[:12]}"
    api.put(path).raise_for_status()
    yield path
    api.delete(path)


@pytest.fixture
def serve(tmp_path_factory):
    """Start a private `Server`: `serve(api_key="k")`, or `serve(data_dir=old.data_dir)`.

    With `ready=False` it returns as soon as the server listens.
    """
    servers = []

    def start(**settings):
        servers.append(Server(tmp_path_factory.mktemp("server"), **settings))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


def refused(response, status=422):
    """The detail of a response, which must be a problem document of that status."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()["detail"]


def answered(response, status=200):
    """The JSON of a response, which must have that status."""
    assert response.status_code == status, response.text
    return response.json()
