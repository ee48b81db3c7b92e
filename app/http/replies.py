"""What a task gives back, and how it goes on the wire."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from threading import Semaphore
from typing import Any, Protocol

import orjson
import pyarrow as pa
from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send

from densigraph.algorithms.machine import usable_cores
from densigraph.app.http.media import FORMATS
from densigraph.app.service.problems import HttpRefusal
from densigraph.app.service.task import Task
from densigraph.graph_store.files.tables import MEDIA_TYPES, TableFormat
from densigraph.graph_store.files.writers import Parts, write_parts

_WHOLE_BYTES = 1 << 20
TEXT_EXPANSION = 9
"""The memory that formatting takes for each byte of a table: the text, and the steps to it."""
_PIECES_IN_FLIGHT = 3
_SHEET_STEP_CELLS = 5000
_SHEET_WRITERS = Semaphore(2)
"""A spreadsheet is written cell by cell in Python, so more at once would only slow all else."""
_MAKERS = ThreadPoolExecutor(max(usable_cores(), 2), "piece")
"""These make the pieces of all responses, so many readers do not mean many busy threads."""


class Reply(Protocol):
    """An answer that can be sent now, or kept and sent later in any format that it has."""

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""

    @property
    def sending_bytes(self) -> int:
        """The memory that sending it takes besides, however slowly the caller reads."""

    def render(self, accept: str, task: Task) -> Response:
        """The response to an `Accept` header. This may be slow, so it is a task's work."""


def to_json(value: object) -> bytes:
    """JSON in which a number that is not finite is null."""
    return orjson.dumps(
        value, default=BaseModel.model_dump, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z
    )


@dataclass(frozen=True)
class Document:
    """An answer with one form."""

    content: bytes
    status: int = 200
    media_type: str | None = "application/json"
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return len(self.content)

    @property
    def sending_bytes(self) -> int:
        return 0

    def render(self, accept: str = "", task: Task | None = None) -> Response:
        return Response(self.content, self.status, self.headers, self.media_type)


NO_CONTENT = Document(b"", 204, None)


@dataclass(frozen=True)
class Rows:
    """A table. As JSON it is an object of `rows` and the `envelope`; otherwise the rows alone."""

    table: pa.Table
    envelope: Mapping[str, Any] = field(default_factory=dict)
    default: TableFormat = "json"
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return int(self.table.get_total_buffer_size())

    @property
    def sending_bytes(self) -> int:
        names = sum(map(len, self.table.column_names))
        whole = self.table.nbytes + names * self.table.num_rows
        return TEXT_EXPANSION * min(whole, _PIECES_IN_FLIGHT * piece_bytes(self.table.num_columns))

    def render(self, accept: str, task: Task) -> Response:
        format, table = negotiate(accept) or self.default, self.table
        return rows_response(
            task, lambda: [table], table.shape, format, self.envelope, self.headers
        )


@dataclass(frozen=True)
class File:
    """An answer with one form, made a piece at a time from `source_bytes`, `nbytes` its own."""

    pieces: Callable[[], Iterator[bytes]]
    nbytes: int
    source_bytes: int
    media_type: str
    headers: Mapping[str, str]

    @property
    def sending_bytes(self) -> int:
        return TEXT_EXPANSION * min(self.source_bytes, _PIECES_IN_FLIGHT * piece_bytes(1))

    def render(self, accept: str, task: Task) -> Response:
        return _response(self.pieces(), self.media_type, self.headers)


def piece_bytes(columns: int) -> int:
    """How much of a table is formatted at a time: more where there are many columns to pay for."""
    return min(max(1 << 20, columns << 14), 16 << 20)


def rows_response(
    task: Task,
    parts: Parts,
    shape: tuple[int, int],
    format: TableFormat,
    envelope: Mapping[str, Any],
    headers: Mapping[str, str],
) -> Response:
    """The response for a table's parts. As JSON it is an object of `rows` and the `envelope`."""
    rows, columns = shape
    is_long_sheet = format == "xlsx" and rows * columns > _SHEET_STEP_CELLS
    step = _SHEET_STEP_CELLS // columns + 1 if is_long_sheet else rows + 1

    def checked_parts() -> Iterator[pa.Table]:
        """Some formats go through all the rows before their first byte. The task can stop that."""
        for part in parts():
            for start in range(0, max(len(part), 1), step):
                if not task.done.done():
                    task.workers.checkpoint(1.0)
                yield part.slice(start, step) if len(part) > step else part

    with _turn_to_write_a_sheet(task) if is_long_sheet else nullcontext():
        pieces = write_parts(checked_parts, format)
        if format == "json":
            ending = b"," + to_json(envelope)[1:] if envelope else b"}"
            pieces = chain([b'{"rows":'], pieces, [ending])
        headers = {**headers, "X-Row-Count": str(rows), "Vary": "Accept"}
        return _response(pieces, MEDIA_TYPES[format], headers)


@contextmanager
def _turn_to_write_a_sheet(task: Task) -> Iterator[None]:
    while not _SHEET_WRITERS.acquire(timeout=0.1):
        task.checkpoint()
    try:
        yield
    finally:
        _SHEET_WRITERS.release()


class _Stream(StreamingResponse):
    """A response that lets go of its pieces as it ends.

    When a caller hangs up, reference cycles keep a response until the next garbage collection.
    """

    def __init__(self, pieces: Iterator[bytes], media: str, headers: Mapping[str, str]) -> None:
        self._pieces = pieces
        super().__init__(self._made_in_turn(), 200, headers, media)

    async def _made_in_turn(self) -> AsyncIterator[bytes]:
        loop = asyncio.get_running_loop()
        while (piece := await loop.run_in_executor(_MAKERS, next, self._pieces, None)) is not None:
            yield piece

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._pieces = iter(())


def _response(pieces: Iterator[bytes], media: str, headers: Mapping[str, str]) -> Response:
    """A small answer goes whole, which saves a change of thread for each piece.

    The start of a large one is made here too, while a refusal can still be a problem document.
    """
    start: deque[bytes] = deque()
    for piece in pieces:
        start.append(piece)
        if sum(map(len, start)) > _WHOLE_BYTES:
            sent_once = (start.popleft() for _ in range(len(start)))
            return _Stream(chain(sent_once, pieces), media, headers)
    return Response(b"".join(start), 200, headers, media)


@lru_cache(64)
def negotiate(accept: str) -> TableFormat | None:
    """The table format that an `Accept` header likes best, or None if any will do."""
    offers = [
        (_quality(offer), offer.partition(";")[0].strip()) for offer in accept.lower().split(",")
    ]
    for quality, media in sorted(offers, key=lambda offer: (-offer[0], "*" in offer[1])):
        if quality > 0 and (media in FORMATS or media in ("", "*/*", "application/*", "text/*")):
            return "csv" if media == "text/*" else FORMATS.get(media)
    raise HttpRefusal(
        406, f"Accept names no format of rows. Use {', '.join(MEDIA_TYPES.values())}."
    )


def _quality(offer: str) -> float:
    try:
        return float(offer.replace(" ", "").partition(";q=")[2].partition(";")[0])
    except ValueError:
        return 1.0
