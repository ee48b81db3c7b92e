"""Who may call: API keys, and the checks that keep web pages away from a local server."""

from functools import lru_cache
from hashlib import sha256
from hmac import compare_digest
from urllib.parse import urlsplit

from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from densigraph.app.schema.errors import Forbidden
from densigraph.app.schema.settings import Settings, is_loopback
from densigraph.app.service.problems import HttpRefusal

GUARDED = ("/v1", "/metrics")
"""The paths that need a key. The rest are probes and static pages, which hold no data."""
PROBES = ("/healthz", "/readyz")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


class Access:
    """Refuses a request, or notes in its state whether it may write."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._local = is_loopback(settings.host)
        self._allowed = settings.allowed_hosts
        self._write_key, self._read_key = _digest(settings.api_key), _digest(settings.read_api_key)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers, guarded = Headers(scope=scope), scope["path"].startswith(GUARDED)
            if self._local:
                self._check_site(headers, guarded)
            scope.setdefault("state", {})["read_only"] = not guarded or self._read_only(headers)
        await self._app(scope, receive, send)

    def _check_site(self, headers: Headers, guarded: bool) -> None:
        """A foreign Host is DNS rebinding; a foreign Origin is another site's script or form."""
        host, port = _address(f"//{headers.get('host', '')}")
        if host not in self._allowed and not is_loopback(host):
            raise Forbidden(
                f"The Host {host!r} is not this machine. Call localhost, or add the name to "
                "DENSIGRAPH_ALLOWED_HOSTS.",
            )
        is_open = not self._write_key and not self._read_key and not self._allowed
        if is_open and guarded and any(name in headers for name in _PROXY_HEADERS):
            raise Forbidden(
                "The request came through a proxy, and this server has no key. "
                "Set DENSIGRAPH_API_KEY."
            )
        if "origin" in headers:
            origin, origin_port = _address(headers["origin"])
            foreign = origin not in self._allowed and not (
                is_loopback(origin) and origin_port == port
            )
        else:
            foreign = guarded and headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if foreign:
            raise Forbidden("The request has a foreign Origin. Other sites' pages may not call.")

    def _read_only(self, headers: Headers) -> bool:
        if not self._write_key and not self._read_key:
            return False
        scheme, _, key = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise HttpRefusal(401, "This server needs an API key: send Authorization: Bearer KEY.")
        given = sha256(key.strip().encode("latin-1")).digest()
        writes, reads = (
            compare_digest(given, self._write_key),
            compare_digest(given, self._read_key),
        )
        if not writes and not reads:
            raise HttpRefusal(401, "The API key is wrong.")
        return not writes


def _digest(key: SecretStr | None) -> bytes:
    """Digests are all of one length, so that comparing them tells nothing of a key's."""
    return sha256(key.get_secret_value().encode()).digest() if key else b""


@lru_cache(64)
def _address(url: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port
    except ValueError:
        return "", None
