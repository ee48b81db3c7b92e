"""Connections: how long one may stall, how large its headers may be, and how many may be idle."""

import asyncio
import resource
from collections.abc import Collection
from contextlib import suppress
from time import monotonic

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEADER_BYTES = 80 << 10
MAX_IDLE_CONNECTIONS = 1024
_OPEN_FILES = 10_240


class Connection(HttpToolsProtocol):
    """uvicorn's protocol, which alone would wait for a request's headers without any limit."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.idle_since = monotonic()
        self._header_bytes, self._in_body = 0, False
        self._unsent, self._unsent_since = 0, 0.0
        self._is_last_request = False

    def data_received(self, data: bytes) -> None:
        self._header_bytes += len(data)
        super().data_received(data)
        if self._in_body:
            self._header_bytes = 0
        elif self._header_bytes > MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"The request's headers are over {MAX_HEADER_BYTES >> 10} KiB.")

    def on_headers_complete(self) -> None:
        self._in_body = True
        super().on_headers_complete()
        # Closing before the body has arrived resets the connection, and loses an early refusal.
        self._is_last_request, self.cycle.keep_alive = not self.cycle.keep_alive, True

    def on_message_complete(self) -> None:
        self._header_bytes, self._in_body = 0, False
        super().on_message_complete()
        if self._is_last_request:
            self.shutdown()  # now if it has been answered, or else after the answer

    def on_response_complete(self) -> None:
        self.idle_since = monotonic()
        super().on_response_complete()

    @property
    def is_idle(self) -> bool:
        """Whether it has no whole request that is being answered."""
        answered = self.cycle is None or self.cycle.response_complete
        return answered and not self.transport.get_write_buffer_size()

    def stalled_seconds(self, now: float) -> float:
        """How long the caller has taken over a request's headers, or has read nothing."""
        if self.is_idle:
            return now - self.idle_since
        unsent = self.transport.get_write_buffer_size()
        if not unsent or unsent != self._unsent:
            self._unsent, self._unsent_since = unsent, now
        return now - self._unsent_since


def close_stalled(connections: Collection[Connection], stall_timeout: float) -> None:
    """Break off the connections that have stalled, and the oldest if too many are idle."""
    now = monotonic()
    stalled = [each for each in connections if each.stalled_seconds(now) > stall_timeout]
    idle = sorted((each for each in connections if each.is_idle), key=lambda each: each.idle_since)
    for connection in stalled + idle[:-MAX_IDLE_CONNECTIONS]:
        connection.transport.abort()


def allow_many_connections() -> None:
    """Raise the limit on open files, which is often too low for the requests that may be open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        wanted = min(hard, _OPEN_FILES) if hard >= 0 else _OPEN_FILES
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
