"""A path on the server, and the one place where requests are sent."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx

from densigraph_client.errors import ConnectionFailed, problem_of

ARROW = "application/vnd.apache.arrow.stream"


@dataclass(frozen=True)
class Resource:
    http: httpx.Client
    path: str

    def __truediv__(self, name: str | int) -> "Resource":
        """The resource below this one. Whatever the name, even `..`, it stays one segment."""
        segment = quote(str(name), safe="").replace(".", "%2E")
        return Resource(self.http, f"{self.path}/{segment}")

    @contextmanager
    def open(
        self,
        method: str,
        body: Any = None,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Iterator[httpx.Response]:
        """A successful response, its body unread. Parameters that are None are left out."""
        given = {key: value for key, value in (params or {}).items() if value is not None}
        try:
            with self.http.stream(
                method, self.path, content=body, params=given, headers=headers
            ) as response:
                if not response.is_success:
                    raise problem_of(response)
                yield response
        except httpx.RequestError as error:
            server = self.http.base_url.netloc.decode()
            raise ConnectionFailed(f"The call to {server} failed: {error!r}") from error

    def call(
        self,
        method: str,
        body: Any = None,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """The answer's JSON, or None if it is empty."""
        accept = {"Accept": "application/json", **(headers or {})}
        with self.open(method, body, params, accept) as response:
            return response.json() if response.read() else None


def api_keys(options: Mapping[str, Any]) -> dict[str, Any]:
    """Keyword arguments under the API's names: `min_pts` is `minPts`, and `yield_` is `yield`."""
    return {re.sub("_(.?)", lambda m: m[1].upper(), key): value for key, value in options.items()}
