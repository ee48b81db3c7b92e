"""What a task gives back, and how it goes on the wire."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any, Protocol

import orjson
import pyarrow as pa
from fastapi import Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from densigraph.app.http.media import FORMATS
from densigraph.app.service.problems import HttpRefusal
from densigraph.graph_store.files.tables import MEDIA_TYPES, TableFormat
from densigraph.graph_store.files.writers import write_table

_WHOLE_BYTES = 1 << 20
TEXT_EXPANSION = 6
"""The memory that formatting takes for each byte of a table: the text, and the steps to it."""
_PIECES_IN_FLIGHT = 4


class Reply(Protocol):
    """An answer that can be sent now, or kept and sent later in any format that it has."""

    @property
    def nbytes(self) -> int:
        """The memory that it holds."""

    @property
    def sending_bytes(self) -> int:
        """The memory that sending it takes besides, however slowly the caller reads."""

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

    @property
    def sending_bytes(self) -> int:
        return 0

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

    @property
    def sending_bytes(self) -> int:
        names = sum(map(len, self.table.column_names))
        whole = self.table.nbytes + names * self.table.num_rows
        return TEXT_EXPANSION * min(whole, _PIECES_IN_FLIGHT * piece_bytes(self.table.num_columns))

    def render(self, accept: str) -> Response:
        format = negotiate(accept) or self.default
        pieces = write_table(self.table, format)
        return rows_response(pieces, format, self.table.num_rows, self.envelope, self.headers)


@dataclass(frozen=True)
class File:
    """An answer with one form, made from `nbytes` of data a piece at a time."""

    pieces: Callable[[], Iterator[bytes]]
    nbytes: int
    media_type: str
    headers: Mapping[str, str]

    @property
    def sending_bytes(self) -> int:
        return TEXT_EXPANSION * min(self.nbytes, _PIECES_IN_FLIGHT * piece_bytes(1))

    def render(self, accept: str) -> Response:
        return _response(self.pieces(), self.media_type, self.headers)


def piece_bytes(columns: int) -> int:
    """How much of a table is formatted at a time: more where there are many columns to pay for."""
    return min(max(1 << 20, columns << 14), 16 << 20)


def rows_response(
    pieces: Iterator[bytes],
    format: TableFormat,
    count: int,
    envelope: Mapping[str, Any],
    headers: Mapping[str, str],
) -> Response:
    """The response for a table's file. As JSON it is an object of `rows` and the `envelope`."""
    if format == "json":
        ending = b"," + to_json(envelope)[1:] if envelope else b"}"
        pieces = chain([b'{"rows":'], pieces, [ending])
    headers = {**headers, "X-Row-Count": str(count), "Vary": "Accept"}
    return _response(pieces, MEDIA_TYPES[format], headers)


def _response(pieces: Iterator[bytes], media: str, headers: Mapping[str, str]) -> Response:
    """A small answer goes whole, which saves a change of thread for each piece.

    The start of a large one is made here too, while a refusal can still be a problem document.
    """
    start: deque[bytes] = deque()
    for piece in pieces:
        start.append(piece)
        if sum(map(len, start)) > _WHOLE_BYTES:
            sent_once = (start.popleft() for _ in range(len(start)))
            return StreamingResponse(chain(sent_once, pieces), 200, headers, media)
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
