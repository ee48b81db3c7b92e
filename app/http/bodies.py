"""Request bodies: their size, their format, and JSON that is safe to work on."""

import asyncio
import errno
import weakref
from codecs import BOM_UTF8
from collections.abc import AsyncIterator
from tempfile import SpooledTemporaryFile
from typing import Any

import msgspec
import orjson
from fastapi import Request

from densigraph.app.http.context import engine_of
from densigraph.app.schema.errors import Refusal, TooLarge
from densigraph.app.service.budget import readable
from densigraph.app.service.problems import HttpRefusal
from densigraph.graph_store.files.tables import MEDIA_TYPES, TableFormat

MAX_DEPTH = 32
_IN_MEMORY_BYTES = 4 << 20
_QUICK_BYTES = 16 << 10
_MOST_DEFLATED = 1032
"""No gzip file expands more, so a larger claim is damage."""

FORMATS: dict[str, TableFormat] = {media: format for format, media in MEDIA_TYPES.items()} | {
    "application/csv": "csv",
    "application/jsonl": "ndjson",
    "application/jsonlines": "ndjson",
    "application/ndjson": "ndjson",
    "application/parquet": "parquet",
    "application/vnd.apache.arrow.file": "arrow",
    "application/x-parquet": "parquet",
    "text/tab-separated-values": "csv",
}

# What curl and fetch send when they are told nothing. A web page can send these across sites
# too, but its request then has a foreign Origin, or lacks the key.
_UNSTATED = ("", "application/x-www-form-urlencoded", "text/plain")


class Body:
    """A body that has arrived. A large one waits on disk until its task has memory for it."""

    def __init__(self, request: Request) -> None:
        folder = engine_of(request).settings.data_dir
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=str(folder))  # noqa: SIM115
        self._close = weakref.finalize(self, self._file.close)
        self.size = 0

    def add(self, chunks: list[bytes]) -> None:
        try:
            self._file.writelines(chunks)
            self._file.flush()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise HttpRefusal(
                507, "The disk has no room for this upload. Nothing changed."
            ) from None

    @property
    def unpacked_size(self) -> int:
        """Its size, with the size that it states for its content if it is gzipped."""
        self._file.seek(0)
        if self._file.read(2) != b"\x1f\x8b":
            return self.size
        self._file.seek(max(self.size - 4, 0))
        stated = int.from_bytes(self._file.read(), "little")
        return self.size + (stated if stated <= _MOST_DEFLATED * self.size else 0)

    def take(self) -> bytes:
        """The bytes, once."""
        self._file.seek(0)
        data = self._file.read()
        self._close()
        return data


async def receive(request: Request, setting: str, expansion: int) -> Body:
    """The body, refused early if it passes a setting or `expansion` times it passes the budget."""
    engine = engine_of(request)
    limit: int = getattr(engine.settings, setting)

    def check(size: int) -> None:
        if size > limit:
            name = f"DENSIGRAPH_{setting.upper()}"
            raise TooLarge(f"The body is over {readable(limit)} ({name}). Send it in batches.")
        engine.budget.check(size * expansion, "Reading this body")

    check(int(request.headers.get("content-length", 0)))
    body, written = Body(request), 0
    chunks: list[bytes] = []
    stream = request.stream()
    while chunk := await _next_chunk(stream, engine.settings.stall_timeout):
        chunks.append(chunk)
        body.size += len(chunk)
        check(body.size)
        if body.size - written > _IN_MEMORY_BYTES:
            await asyncio.to_thread(body.add, chunks)
            chunks, written = [], body.size
    if written:
        await asyncio.to_thread(body.add, chunks)
    else:
        body.add(chunks)
    return body


async def _next_chunk(stream: AsyncIterator[bytes], seconds: float) -> bytes:
    try:
        async with asyncio.timeout(seconds):
            return await anext(stream, b"")
    except TimeoutError:
        limit = f"{seconds:g} s (DENSIGRAPH_STALL_TIMEOUT)"
        raise HttpRefusal(408, f"No more of the body came for {limit}. Nothing changed.") from None


def table_format(request: Request) -> TableFormat:
    """The format that `Content-Type` names; JSON if it names none."""
    media = _media_type(request)
    if media in _UNSTATED:
        return "json"
    if media not in FORMATS:
        known = ", ".join(MEDIA_TYPES.values())
        raise HttpRefusal(
            415, f"The Content-Type {media[:100]!r} is not a table. Send one of {known}."
        )
    return FORMATS[media]


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


JSON_EXPANSION = 16
"""Parsed JSON takes about this many times the memory of its text."""


async def receive_json(request: Request) -> Body:
    """A body that must be JSON, not yet parsed."""
    body = await receive(request, "max_json_size", JSON_EXPANSION)
    media = _media_type(request)
    if body.size and media not in ("application/json", *_UNSTATED) and not media.endswith("+json"):
        raise HttpRefusal(415, f"The body must be application/json, not {media[:100]!r}.")
    return body


async def json_body(request: Request) -> dict[str, Any]:
    """The body as a JSON object. An empty body is an empty object."""
    body = await receive_json(request)

    def parse() -> dict[str, Any]:
        return _json_object(body.take())

    return parse() if body.size <= _QUICK_BYTES else await asyncio.to_thread(parse)


def json_with_rows(data: bytes, *names: str) -> tuple[dict[str, Any], dict[str, bytes]]:
    """A JSON object, and apart from it the unparsed text of its named arrays.

    Making Python objects of many rows would hold the interpreter lock, and so stall other calls.
    """
    try:
        parts = msgspec.json.decode(_trimmed(data), type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        _json_object(data)  # its refusal shows the text at fault
        raise Refusal(f"The body is not valid JSON: {error}.") from None
    arrays = {name: bytes(parts.pop(name, b"null")) for name in names}
    for name, text in arrays.items():
        if text != b"null" and not text.startswith(b"["):
            raise Refusal(f"{name} must be an array of rows.", field=name)
    given = {name: text for name, text in arrays.items() if text != b"null"}
    return _json_object(msgspec.json.encode(parts)), given


def _trimmed(data: bytes) -> bytes:
    return data.removeprefix(BOM_UTF8).strip() or b"{}"


def _json_object(data: bytes) -> dict[str, Any]:
    """Parse strict JSON, which has no NaN, no infinity and no half of a surrogate pair."""
    try:
        value = orjson.loads(_trimmed(data))
    except orjson.JSONDecodeError as error:
        near = error.doc[max(error.pos - 30, 0) : error.pos + 20]
        raise Refusal(f"The body is not valid JSON: {error}, near {near!r}.") from None
    if not isinstance(value, dict):
        raise Refusal('The body must be a JSON object, as in {"name": value}.')
    return _shallow(value)


def _shallow(value: dict[str, Any]) -> dict[str, Any]:
    """The object, unless it is nested deeper than `MAX_DEPTH`."""
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        members = (parent.values() if isinstance(parent, dict) else parent for parent in level)
        level = [child for group in members for child in group if isinstance(child, dict | list)]
        if not level:
            return value
    raise Refusal(f"The body is nested more than {MAX_DEPTH} levels deep.")
