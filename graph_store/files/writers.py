"""A table as the bytes of a file, a piece at a time."""

import io
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.files import cells, formatting, names
from densigraph.graph_store.files.delimited import FORMULA
from densigraph.graph_store.files.tables import TableFormat

_AHEAD = 2
_SPELLERS = ThreadPoolExecutor(thread_name_prefix="speller")


class Spool(io.RawIOBase):
    """A file that hands over what was written to it, and forgets it."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(self._pieces[-1])

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def write_table(table: pa.Table, format: TableFormat) -> Iterator[bytes]:
    """The file, in pieces of a few megabytes. `json` is an array of objects.

    Floats read back exactly; in JSON those that are not finite are null.
    """
    if format == "json":
        return json_array(table)
    if format == "ndjson":
        return _spelled(table, lambda batch: _json_objects(batch, "", "\n"))
    if format == "csv":
        return write_delimited(table)
    if format == "xlsx":
        from densigraph.graph_store.files.workbook import write_workbook

        return write_workbook(table)
    return _binary(table.replace_schema_metadata(), format)


def _spelled(table: pa.Table, spell: Callable[[pa.RecordBatch], bytes]) -> Iterator[bytes]:
    """Each batch as text. All but the first are made ahead, while earlier ones are being sent."""
    batches = formatting.batches(table)
    yield from map(spell, islice(batches, 1))
    ahead: deque[Future[bytes]] = deque()
    for batch in batches:
        ahead.append(_SPELLERS.submit(spell, batch))
        if len(ahead) > _AHEAD:
            yield ahead.popleft().result()
    while ahead:
        yield ahead.popleft().result()


def json_array(table: pa.Table) -> Iterator[bytes]:
    opened = False
    for objects in _spelled(table, lambda batch: _json_objects(batch, ",", "")):
        yield objects if opened else b"[" + objects[1:]
        opened = True
    yield b"]" if opened else b"[]"


def _json_objects(batch: pa.RecordBatch, before: str, after: str) -> bytes:
    if not batch.num_columns:
        return f"{before}{{}}{after}".encode() * len(batch)
    objects = formatting.json_objects(batch.schema.names, batch.columns, before, after)
    return formatting.text_bytes(objects)


def write_delimited(
    table: pa.Table, delimiter: str = ",", *, declare: bool = True
) -> Iterator[bytes]:
    """Text that is safe to open in a spreadsheet, and that reads back to the same values."""
    if not table.num_columns:
        return
    titles = _cells(
        pa.array(headings(table) if declare else table.column_names), delimiter
    ).to_pylist()
    yield f"{delimiter.join(titles)}\n".encode()
    for batch in formatting.batches(table):
        *first, last = (_cells(column, delimiter) for column in batch.columns)
        parts = [part for column in first for part in (column, delimiter)]
        lines = pc.binary_join_element_wise(*parts, last, "\n", "", null_handling="replace")
        yield formatting.text_bytes(lines)


def headings(table: pa.Table) -> list[str]:
    """The column names. Those of nodes or edges say `zip:string` where text looks like more."""
    if not set(names.ID_COLUMNS) & set(table.column_names):
        return list(table.column_names)
    return [
        name if name in names.RESERVED else _heading(name, column)
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]


def _heading(name: str, column: pa.ChunkedArray) -> str:
    misread = names.parse_heading(name) != names.Heading(name)
    if column.type == pa.string() and column.null_count < len(column):
        misread = misread or any(cells.typed(column, mark).type != pa.string() for mark in ".,")
    return f"{name}:{cells.KINDS[column.type]}" if misread and column.type in cells.KINDS else name


def _cells(column: pa.Array, delimiter: str) -> pa.Array:
    text = formatting.as_text(column)
    if not formatting.is_text(column.type) and not pa.types.is_nested(column.type):
        return text
    data = formatting.text_bytes(text)
    if any(start in data for start in b"=+-@\t\r"):
        is_number = pc.match_substring_regex(text, r"^[-+][\d.,]+([eE][-+]?\d+)?$")
        runs = pc.and_not(pc.match_substring_regex(text, f"^{FORMULA}"), is_number)
        text = pc.if_else(runs, formatting.joined("'", text), text)
    # Any delimiter is quoted, since a spreadsheet may cut the line at another one than ours.
    special = '",;|\t\r\n #%\xa0' + delimiter
    if any(mark.encode() in data for mark in special) or pc.any(pc.equal(text, "")).as_py():
        inner = f'[";|\\t\\r\\n\\x{ord(delimiter):02x}]|,(\\D|$)'
        needs = pc.match_substring_regex(text, inner + r"|^[ #%\xa0]|[ \xa0]$|^$")
        quoted = formatting.joined('"', pc.replace_substring(text, '"', '""'), '"')
        text = pc.if_else(needs, quoted, text)
    return text


def _binary(table: pa.Table, format: TableFormat) -> Iterator[bytes]:
    spool = Spool()
    if format == "parquet":
        from pyarrow import parquet

        writer, size = parquet.ParquetWriter(spool, table.schema), 1 << 25
    else:
        writer, size = pa.ipc.new_stream(spool, table.schema), 1 << 22
    step = max(1, size * len(table) // max(table.nbytes, 1))
    with writer:
        for start in range(0, len(table), step):
            writer.write_table(table.slice(start, step))
            yield spool.take()
    yield spool.take()
