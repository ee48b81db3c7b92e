"""What a task gives back, and how it goes on the wire."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any, Protocol

import orjson
import pyarrow as pa
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send

from densigraph.app.http.bodies import FORMATS
from densigraph.app.http.context import engine_of
from densigraph.app.service.problems import HttpRefusal
from densigraph.graph_store.files.tables import MEDIA_TYPES, TableFormat
from densigraph.graph_store.files.writers import write_table

_WHOLE_BYTES = 1 << 20


class Reply(Protocol):
    """An answer that can be sent now, or kept and sent later in any format that it has."""

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""

    def render(self, accept: str) -> Response:
        """The response to an `Accept` header. This may be slow: keep it off the event loop."""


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

    def render(self, accept: str = "") -> Response:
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

    def render(self, accept: str) -> Response:
        format = negotiate(accept) or self.default
        pieces = self._object() if format == "json" else write_table(self.table, format)
        headers = {**self.headers, "X-Row-Count": str(self.table.num_rows), "Vary": "Accept"}
        return _sent(pieces, self.table.nbytes, MEDIA_TYPES[format], headers)

    def _object(self) -> Iterator[bytes]:
        yield b'{"rows":'
        yield from write_table(self.table, "json")
        yield b"," + to_json(self.envelope)[1:] if self.envelope else b"}"


@dataclass(frozen=True)
class File:
    """An answer with one form, made from `nbytes` of data a piece at a time."""

    pieces: Callable[[], Iterator[bytes]]
    nbytes: int
    media_type: str
    headers: Mapping[str, str]

    def render(self, accept: str) -> Response:
        return _sent(self.pieces(), self.nbytes, self.media_type, self.headers)


class Stream(StreamingResponse):
    """A response in pieces, whose `own_bytes` count against the budget while it is sent."""

    own_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with engine_of(Request(scope)).budget.count(self.own_bytes):
            await super().__call__(scope, receive, send)


def _sent(pieces: Iterator[bytes], size: int, media: str, headers: Mapping[str, str]) -> Response:
    """A small answer goes whole, which saves a change of thread for each piece."""
    if size <= _WHOLE_BYTES:
        return Response(b"".join(pieces), 200, headers, media)
    first = next(pieces)  # a refusal comes here, while it can still be a problem document
    return Stream(chain([first], pieces), 200, headers, media)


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
