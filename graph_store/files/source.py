"""A file's bytes and text, within limits."""

import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO

from densigraph.graph_store.errors import InvalidData, TooLarge
from densigraph.graph_store.files import allowance
from densigraph.graph_store.files.names import listed

Source = bytes | Path

MAX_EXPANDED_BYTES = 4 << 30
MAX_EXPANSION = 200
"""How many times its own size a compressed file may grow to, once past `ALWAYS_ALLOWED_BYTES`."""
ALWAYS_ALLOWED_BYTES = 256 << 20
MAX_COLUMNS = 10_000
MAX_NESTING = 64
_BLOCK_BYTES = 256 << 10

_NOT_TEXT = {
    rb"\x89PNG": "a PNG picture, not a table",
    rb"\xff\xd8\xff": "a JPEG picture, not a table",
    rb"GIF8[79]a": "a GIF picture, not a table",
    rb"II\*\0|MM\0\*": "a TIFF picture, not a table",
    rb"RIFF.{4}(WEBP|WAVE|AVI )|.{3}[\0- ]ftyp": "a picture, a sound or a video, not a table",
    rb"%PDF-\d": "a PDF document, not a table",
    rb"(?i:\s*<(!doctype html|html[ >]))": "a web page, not a table",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file itself",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office document. Save it as .xlsx or CSV",
    rb"PK\x03\x04.{26}mimetype": "an OpenDocument file. Save it as .xlsx or CSV",
    rb"PK\x03\x04": "an Office document or a numpy archive. Name its format, such as xlsx",
    rb"PAR1\x15": "Parquet. Name that as its format",
    rb"ARROW1\0|\xff{4}": "Arrow. Name that as its format",
    rb"\x93NUMPY": "a numpy array. End its name with .npy",
    rb"SQLite format 3\0|.{8}DUCK.\0": "a database. Export a table from it as CSV or Parquet",
    rb"\x89HDF|CDF[\1\2]|MATLAB 5": "HDF5, NetCDF or MATLAB data. Save a table as CSV or Parquet",
    rb"\x80[\2-\5]": "a Python pickle, which is never run. Save the table as Parquet",
    rb"RD[AX]\d\n|X\n\0\0": "R data. Save the table with write.csv",
    rb"\0\0\x27\x0a": "a shapefile. Save it as GeoJSON",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\x04\x22\x4d\x18|7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": (
        "an archive of another kind than gzip or zip. Unpack it first"
    ),
}
"""How the files start that people take for tables, and what each of them is."""


def check_expansion(stored: int, expanded: int) -> None:
    """Refuse `stored` bytes that stand for too many `expanded` ones."""
    _check_limit(stored, expanded)
    allowance.require(expanded)


def _check_limit(stored: int, expanded: int) -> None:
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
    """The bytes of a file, unpacked if it is gzipped or alone in a zip archive."""
    data = source.read_bytes() if isinstance(source, Path) else source
    try:
        if data.startswith(b"\x1f\x8b"):
            return _unpacked(gzip.GzipFile(fileobj=io.BytesIO(data)), len(data))
        if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if name := _only_file(archive.namelist()):
                    return _unpacked(archive.open(name), len(data))
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise InvalidData(f"The packed file is damaged or cut short: {error}") from None
    return data


def _only_file(paths: list[str]) -> str | None:
    """The one file of a zip archive, or None if the archive is itself a document, like .xlsx."""
    is_document = {"[Content_Types].xml", "mimetype"} & set(paths)
    if is_document or (paths and all(path.endswith(".npy") for path in paths)):
        return None
    files = [path for path in paths if not re.search(r"(^|/)(\.|__MACOSX/|$)", path)]
    if len(files) != 1:
        raise InvalidData(
            f"This zip archive holds {len(files)} files, not one: {listed(files)}. "
            "Unpack it, and give the files that you want."
        )
    return files[0]


def _unpacked(stream: IO[bytes] | gzip.GzipFile, stored: int) -> bytes:
    """The stream's bytes. If they pass the allowance, the rest are counted and not kept.

    So the caller learns in one try, and with no more memory, what to reserve or to refuse.
    """
    with stream, io.BytesIO() as unpacked:
        try:
            while block := stream.read(_BLOCK_BYTES):
                check_expansion(stored, stream.tell())
                unpacked.write(block)
        except allowance.NeedsMemory:
            unpacked.close()
            while allowance.could_allow(stream.tell()) and stream.read(_BLOCK_BYTES):
                _check_limit(stored, stream.tell())
            raise allowance.NeedsMemory(stream.tell()) from None
        return unpacked.getvalue()


def utf8(data: bytes, encoding: str | None) -> bytes:
    """Text in the named encoding, or in UTF-8, as UTF-8 with no byte-order mark."""
    for start, what in _NOT_TEXT.items():
        if re.match(start, data[:512], re.DOTALL):
            raise InvalidData(f"The file is {what}.")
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
