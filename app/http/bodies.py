"""Receiving a request's body, within its limits. It takes no memory until it is admitted."""

import asyncio
import errno
import weakref
from collections.abc import Callable
from tempfile import TemporaryFile
from typing import IO

from fastapi import Request
from starlette.requests import ClientDisconnect

from densigraph.app.http.context import engine_of
from densigraph.app.schema.errors import TooLarge
from densigraph.app.service.budget import readable
from densigraph.app.service.problems import HttpRefusal

_IN_MEMORY_BYTES = 128 << 10


class Body:
    """A body that has arrived. A large one waits on disk until its task has memory for it."""

    def __init__(self, request: Request) -> None:
        self._folder = engine_of(request).settings.data_dir
        self._start = bytearray()
        self._file: IO[bytes] | None = None
        self.size = 0

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if self.size <= _IN_MEMORY_BYTES:
            self._start += chunk
            return
        try:
            if self._file is None:
                self._file = TemporaryFile(dir=self._folder)  # noqa: SIM115
                weakref.finalize(self, self._file.close)
                self._file.write(self._start)
            self._file.write(chunk)
            self._file.flush()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise HttpRefusal(
                507, "The disk has no room for this upload. Nothing changed."
            ) from None

    def read(self) -> bytes:
        """All of its bytes."""
        if self._file is None:
            return bytes(self._start)
        self._file.seek(0)
        return self._file.read()

    def close(self) -> None:
        """Free its room on the disk."""
        if self._file:
            self._file.close()


async def receive(
    request: Request,
    setting: str,
    expansion: int,
    inspect: Callable[[bytes], object] = lambda chunk: None,
) -> Body:
    """The body, refused early if it passes a setting or `expansion` times it passes the budget.

    `inspect` sees each chunk as it arrives, and may refuse it.
    """
    engine = engine_of(request)
    limit: int = getattr(engine.settings, setting)

    def check(size: int) -> None:
        if size > limit:
            name = f"DENSIGRAPH_{setting.upper()}"
            raise TooLarge(f"The body is over {readable(limit)} ({name}). Send it in batches.")
        engine.budget.check(size * expansion, "Reading this body")

    def keep(chunk: bytes) -> None:
        check(body.size + len(chunk))
        inspect(chunk)
        body.add(chunk)

    check(int(request.headers.get("content-length", 0)))
    body, has_more = Body(request), True
    while has_more:
        chunk, has_more = await _next_chunk(request, engine.settings.stall_timeout)
        if body.size + len(chunk) <= _IN_MEMORY_BYTES:
            keep(chunk)
        else:
            await asyncio.to_thread(keep, chunk)
    return body


async def _next_chunk(request: Request, seconds: float) -> tuple[bytes, bool]:
    """The next part of the body, and whether more follows."""
    try:
        async with asyncio.timeout(seconds):
            message = await request.receive()
    except TimeoutError:
        limit = f"{seconds:g} s (DENSIGRAPH_STALL_TIMEOUT)"
        raise HttpRefusal(408, f"No more of the body came for {limit}. Nothing changed.") from None
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return message.get("body", b""), message.get("more_body", False)
