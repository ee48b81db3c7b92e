"""A table as the bytes of a file, a piece at a time."""

import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData
from densigraph.graph_store.files import cells, formatting, geojson, names, workbook
from densigraph.graph_store.files.formulas import FORMULA
from densigraph.graph_store.files.tables import MEDIA_TYPES, TableFormat

Parts = Callable[[], Iterable[pa.Table]]
"""Gives one or more tables with one schema, as often as it is called."""

_AHEAD = 2
_FORMATTERS = ThreadPoolExecutor(thread_name_prefix="formatter")


class _Spool(io.RawIOBase):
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
    return write_parts(lambda: [table], format)


def write_parts(parts: Parts, format: TableFormat) -> Iterator[bytes]:
    """One file of several tables with one schema. What it cannot hold is refused at once."""
    _check(parts, format)
    if format == "json":
        return json_array(parts)
    if format == "ndjson":
        return json_lines(parts)
    if format == "geojson":
        features = partial(_features, geojson.place_columns(parts()))
        return _listed(parts, features, b'{"type":"FeatureCollection","features":[', b"]}\n")
    if format == "csv":
        return _delimited(parts, ",", _headings(parts))
    if format == "xlsx":
        return workbook.write_workbook(_headings(parts), _batches(parts))
    return _binary(parts, format)


def check_writable(table: pa.Table, format: TableFormat) -> None:
    """Refuse a table that the format cannot hold. Once this has passed, writing does not fail."""
    write_table(table, format)  # which checks at once, and writes only as its pieces are taken


def _check(parts: Parts, format: TableFormat) -> None:
    if format not in MEDIA_TYPES:
        raise InvalidData(f"A table is written as {', '.join(MEDIA_TYPES)}, not as {format}.")
    if format == "xlsx":
        workbook.check_fits(parts())
    elif format == "parquet":
        try:
            deque(_binary(lambda: [next(iter(parts()))[:0]], format), 0)
        except pa.ArrowException as error:
            raise InvalidData(f"Parquet cannot hold these columns: {error}") from None


def _batches(parts: Parts) -> Iterator[pa.RecordBatch]:
    return (batch for part in parts() for batch in formatting.batches(part))


def _formatted(parts: Parts, as_bytes: Callable[[pa.RecordBatch], bytes]) -> Iterator[bytes]:
    """Each batch as text. All but the first are made ahead, while earlier ones are being sent."""
    batches = _batches(parts)
    yield from map(as_bytes, islice(batches, 1))
    ahead: deque[Future[bytes]] = deque()
    for batch in batches:
        ahead.append(_FORMATTERS.submit(as_bytes, batch))
        if len(ahead) > _AHEAD:
            yield ahead.popleft().result()
    while ahead:
        yield ahead.popleft().result()


def json_array(parts: Parts) -> Iterator[bytes]:
    return _listed(parts, lambda batch: _json_objects(batch, ",", ""), b"[", b"]")


def json_lines(parts: Parts) -> Iterator[bytes]:
    return _formatted(parts, lambda batch: _json_objects(batch, "", "\n"))


def _listed(
    parts: Parts, as_items: Callable[[pa.RecordBatch], bytes], opening: bytes, closing: bytes
) -> Iterator[bytes]:
    """A JSON array, where `as_items` puts a comma before each item."""
    is_open = False
    for items in _formatted(parts, as_items):
        yield items if is_open else opening + items[1:]
        is_open = True
    yield closing if is_open else opening + closing


def _features(place: tuple[str, ...], batch: pa.RecordBatch) -> bytes:
    return formatting.text_bytes(formatting.joined(",\n", *geojson.features(batch, place)))


def _json_objects(batch: pa.RecordBatch, before: str, after: str) -> bytes:
    if not batch.num_columns:
        return f"{before}{{}}{after}".encode() * len(batch)
    objects = formatting.json_objects(batch.schema.names, batch.columns, before, after)
    return formatting.text_bytes(objects)


def write_delimited(
    table: pa.Table, delimiter: str = ",", *, declare: bool = True
) -> Iterator[bytes]:
    """Text that is safe to open in a spreadsheet, and that reads back to the same values."""
    titles = _headings(lambda: [table]) if declare else table.column_names
    return _delimited(lambda: [table], delimiter, titles)


def _delimited(parts: Parts, delimiter: str, titles: list[str]) -> Iterator[bytes]:
    if not titles:
        return
    yield f"{delimiter.join(_cells(pa.array(titles), delimiter).to_pylist())}\n".encode()
    for batch in _batches(parts):
        *first, last = (_cells(column, delimiter) for column in batch.columns)
        cells = [part for column in first for part in (column, delimiter)]
        lines = pc.binary_join_element_wise(*cells, last, "\n", "", null_handling="replace")
        yield formatting.text_bytes(lines)


def _headings(parts: Parts) -> list[str]:
    """The column names. Those of nodes or edges say `zip:string` where text looks like more."""
    headings: list[str] = []
    for part in parts():
        headings = headings or part.column_names
        if not set(names.ID_COLUMNS) & set(part.column_names):
            break
        for at, name in enumerate(part.column_names):
            if headings[at] == name and name not in names.RESERVED:
                headings[at] = _heading(name, part[at])
    return headings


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


def _binary(parts: Parts, format: TableFormat) -> Iterator[bytes]:
    spool, tables = _Spool(), iter(parts())
    first = next(tables)
    schema = first.schema.remove_metadata()
    if format == "parquet":
        from pyarrow import parquet

        writer, size = parquet.ParquetWriter(spool, schema), 1 << 23
    else:
        writer, size = pa.ipc.new_stream(spool, schema), 1 << 22
    tables = chain([first], tables)
    del first
    with writer:
        for table in tables:
            step = max(1, size * len(table) // max(table.nbytes, 1))
            for start in range(0, len(table), step):
                writer.write_table(table.slice(start, step))
                yield spool.take()
    yield spool.take()
