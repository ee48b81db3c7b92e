"""What the commands that talk to a server share: its address, the key and its refusals."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any
from urllib.parse import quote

import httpx
import typer

from densigraph.app.schema.errors import NotFound, Refusal
from densigraph.app.schema.settings import is_loopback

DEFAULT_URL = "http://127.0.0.1:8000"
Url = Annotated[
    str,
    typer.Option(envvar="DENSIGRAPH_URL", help="The server. Its key is DENSIGRAPH_API_KEY."),
]
_NO_KEEP_ALIVE = httpx.Limits(max_keepalive_connections=0)  # so there is nothing to close


class Remote:
    """One graph on a server."""

    def __init__(self, url: str, graph: str) -> None:
        self.url = url if "://" in url else f"http://{url}"
        self._graph = f"{self.url.rstrip('/')}/v1/graphs/{quote(graph, safe='')}"
        key = os.environ.get("DENSIGRAPH_API_KEY") or os.environ.get("DENSIGRAPH_READ_API_KEY")
        try:
            direct = _is_this_machine(httpx.URL(self.url).host)
            self._client = httpx.Client(
                headers={b"Authorization": f"Bearer {key.strip()}".encode()} if key else {},
                timeout=httpx.Timeout(None, connect=10),
                # With a transport of its own, a client takes no proxy from the environment.
                transport=httpx.HTTPTransport(limits=_NO_KEEP_ALIVE) if direct else None,
                limits=_NO_KEEP_ALIVE,
            )
        except httpx.InvalidURL as error:
            raise Refusal(f"The server's or the proxy's address is not valid: {error}.") from None
        except (ImportError, ValueError) as error:
            raise Refusal(
                f"The proxy that the environment names cannot be used: {error} "
                "Set no_proxy=* to call the server directly."
            ) from None

    @contextmanager
    def stream(self, method: str, path: str = "", **options: Any) -> Iterator[httpx.Response]:
        """The response from the graph's `path`, its body unread. Any failure is a `Refusal`."""
        try:
            with self._client.stream(method, self._graph + path, **options) as response:
                if not response.is_success:
                    raise _refusal(response)
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            hint = "Start one with `densigraph serve`, or name it with --url."
            raise Refusal(f"No server answers at {self.url} ({error}). {hint}") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Refusal(f"The call to {self.url} failed: {type(error).__name__}.") from None

    def request(self, method: str, path: str = "", **options: Any) -> httpx.Response:
        """The same, with the body read."""
        with self.stream(method, path, **options) as response:
            response.read()
        return response


def _is_this_machine(host: str) -> bool:
    """Whether a proxy would take the host for itself, and be given the key for nothing."""
    return is_loopback(host) or host.endswith(".localhost") or host in ("0.0.0.0", "::")


def _refusal(response: httpx.Response) -> Refusal:
    response.read()
    kind = NotFound if response.status_code == 404 else Refusal
    if response.headers.get("content-type") == "application/problem+json":
        return kind(response.json()["detail"])
    return kind(f"The server answered {response.status_code} {response.reason_phrase}.")
