"""A connection to one server."""

import os
import socket
from ipaddress import ip_address
from typing import Any, Self, cast

import httpx

from densigraph_client.answers import TaskRecord
from densigraph_client.graph import Graph
from densigraph_client.modes import Modes
from densigraph_client.resource import Resource
from densigraph_client.task import Task


class Client(Modes):
    """Threads may share one. Its own modes run on `nodes=` and `edges=`, and store nothing."""

    def __init__(self, url: str | None = None, *, api_key: str | None = None, **http: Any) -> None:
        """The defaults are `DENSIGRAPH_URL`, else port 8000 here, and `DENSIGRAPH_API_KEY`.

        `http` goes to `httpx.Client`. Unless it has a `timeout`, a call waits as long as it runs.
        A server on this machine is never reached through a proxy that the environment names.
        """
        url = url or os.environ.get("DENSIGRAPH_URL") or "http://127.0.0.1:8000"
        key = (os.environ.get("DENSIGRAPH_API_KEY", "") if api_key is None else api_key).strip()
        if not key.isprintable():  # httpx would refuse it in a message that shows it
            raise ValueError("The API key has a line break or another control character.")
        http.setdefault("timeout", httpx.Timeout(None, connect=10))
        address = httpx.URL(url if "://" in url else f"http://{url}")
        if _is_this_machine(address.host) and http.get("trust_env", True):
            if address.scheme == "https" and http.get("verify", True) is True:
                http["verify"] = httpx.create_ssl_context()  # It still heeds SSL_CERT_FILE.
            http["trust_env"] = False
        self._http = httpx.Client(base_url=address, **http)
        if key:
            self._http.headers.update({b"Authorization": f"Bearer {key}".encode()})
        self._api = Resource(self._http, "/v1")
        super().__init__(self._api / "algo")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def graphs(self) -> list[str]:
        """The names of the stored graphs."""
        return [graph["name"] for graph in (self._api / "graphs").call("GET")["graphs"]]

    def graph(self, name: str) -> Graph:
        """A graph that exists. This makes no call."""
        return Graph(self._api / "graphs", name)

    def create_graph(self, name: str) -> Graph:
        """Create an empty graph. One that exists is left as it is."""
        (self._api / "graphs" / name).call("PUT")
        return self.graph(name)

    def procedures(self) -> dict[str, dict[str, Any]]:
        """Each procedure's modes, config, columns and stats, by its name."""
        return {algo["name"]: algo for algo in (self._api / "algos").call("GET")["algos"]}

    def tasks(self, limit: int = 100) -> list[TaskRecord]:
        """The unfinished tasks and then the finished ones, each newest first."""
        return cast(list[TaskRecord], self._tasks.call("GET", params={"limit": limit})["tasks"])

    def task(self, id: str) -> Task:
        """A task that was started earlier. This makes no call."""
        return Task(self._tasks, id)


def _is_this_machine(host: str) -> bool:
    """Whether a host is a loopback name or address, or 0.0.0.0, which also leads here."""
    host = host.removesuffix(".")
    if host == "localhost" or host.endswith(".localhost"):
        return True
    try:  # inet_aton also reads the short forms, such as 127.1
        address = ip_address(host if ":" in host else socket.inet_aton(host))
    except (OSError, ValueError):
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified
