"""A file's bytes and text, within limits."""

import gzip
import io
import zlib
from pathlib import Path

from densigraph.graph_store.errors import InvalidData, TooLarge

Source = bytes | Path

MAX_EXPANDED_BYTES = 4 << 30
MAX_EXPANSION = 200
"""How many times its own size a compressed file may grow to, once past `ALWAYS_ALLOWED_BYTES`."""
ALWAYS_ALLOWED_BYTES = 256 << 20
MAX_COLUMNS = 10_000
MAX_NESTING = 64


def check_expansion(stored: int, expanded: int) -> None:
    """Refuse `stored` bytes that stand for too many `expanded` ones."""
    limit = min(MAX_EXPANDED_BYTES, max(ALWAYS_ALLOWED_BYTES, stored * MAX_EXPANSION))
    if expanded > limit:
        raise TooLarge(
            f"The file expands to more than {limit >> 20} MiB, the limit for one of its size. "
            "Send it uncompressed, or in parts."
        )


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise TooLarge(
            f"The table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "A vector belongs in one column, as a list."
        )


def content(source: Source) -> bytes:
    """The bytes of a file, unpacked if it is gzipped."""
    data = source.read_bytes() if isinstance(source, Path) else source
    if not data.startswith(b"\x1f\x8b"):
        return data
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while block := stream.read(1 << 22):
                check_expansion(len(data), unpacked.tell() + len(block))
                unpacked.write(block)
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidData(f"The gzip file is damaged or cut short: {error}") from None
    return unpacked.getvalue()


def utf8(data: bytes, encoding: str | None) -> bytes:
    """Text in the named encoding, or in UTF-8, as UTF-8 with no byte-order mark."""
    try:
        as_it_is = not encoding and data.isascii()  # spares a large file two copies
        text = (
            data if as_it_is else data.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
        )
    except LookupError:
        raise InvalidData(f"`encoding`: there is no text encoding named {encoding!r}.") from None
    except ValueError as error:
        raise InvalidData(
            f"The file is not {encoding or 'UTF-8'} text ({error}). "
            "Name its encoding with the `encoding` option, such as cp1252 or utf-16."
        ) from None
    if b"\0" in text:
        raise InvalidData(
            "The file holds NUL characters, so it is not text or not in this encoding. "
            "Check its format, or name its encoding with the `encoding` option, such as utf-16-le."
        )
    return text
