"""Excel workbooks, through openpyxl. A sheet is read as the text of its cells, like any table."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime, time, timedelta
from itertools import chain, islice
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData, StoreError, TooLarge
from densigraph.graph_store.files import formatting, names
from densigraph.graph_store.files.allowance import NeedsMemory
from densigraph.graph_store.files.cells import NUMBER, decimal_mark
from densigraph.graph_store.files.delimited import read_delimited
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.sheet import Sheet
from densigraph.graph_store.files.source import check_expansion, check_width

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767

_CREATOR = "Densigraph"
_UNCOMPUTED = re.compile(
    rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*+><f[^<]*+(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_ZERO_PADDED = re.compile("0{3,}")
_UNSAFE = re.compile("[\0-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_ESCAPE = re.compile("_x(00[015][0-9A-F]|FFF[EF])_", re.IGNORECASE)
"""A workbook holds a character that XML cannot as `_x0001_`. openpyxl leaves that to its users."""


def read_workbook(data: bytes, options: ReadOptions, *, edges: bool) -> Sheet:
    import openpyxl  # with defusedxml installed, it refuses entities

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_expansion(len(data), sum(part.file_size for part in archive.infolist()))
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
                book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
                chosen = _chosen(book.worksheets, options.sheet)
                rows = _rows(chosen, len(data))
            _check_formulas(archive.read(chosen._worksheet_path))
    except (StoreError, NeedsMemory):
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        reason = error.__cause__ or error
        raise InvalidData(f"This is not a readable .xlsx workbook: {reason}") from None
    check_expansion(len(data), 4 * max(map(len, rows), default=0) * len(rows))
    is_ours = book.properties.creator == _CREATOR
    decimal = options.decimal or ("." if is_ours else _decimal_mark(rows))
    told = {"delimiter": ",", "quote": '"', "escape": "", "decimal": decimal}
    text = _as_csv(rows, decimal or ".", is_ours=is_ours)
    sheet = read_delimited(text.encode(), options.model_copy(update=told), edges=edges)
    if not options.decimal:
        sheet = sheet._replace(text_columns=_text_columns(rows, sheet.table))
    if options.sheet is None and len(book.worksheets) > 1:
        return sheet._replace(notes=(f"Read only the sheet {chosen.title!r}.", *sheet.notes))
    return sheet


def _chosen(sheets: list[Any], wanted: str | None) -> Any:
    by_title = {sheet.title: sheet for sheet in sheets}
    for sheet in sheets:
        sheet.reset_dimensions()  # writers get them wrong, and rows past them would be lost
    if len(sheets) == 1 and wanted is None:
        return sheets[0]
    if wanted is None:
        tables = [sheet for sheet in sheets if sheet.sheet_state == "visible" and _is_table(sheet)]
        if len(tables) == 1:
            return tables[0]
    elif title := names.find(wanted, list(by_title)):
        return by_title[title]
    raise InvalidData(
        f"The workbook has the sheets {names.listed(list(by_title))}. "
        "Choose one with the `sheet` option."
    )


def _check_formulas(sheet_xml: bytes) -> None:
    """A program may save formulas without their values, which would read as empty cells."""
    if b"><f" in sheet_xml and (cell := _UNCOMPUTED.search(sheet_xml)):
        raise InvalidData(
            f"The formula in cell {cell[1].decode()} has no saved value. "
            "Open the workbook in a spreadsheet and save it again."
        )


def _is_table(sheet: Any) -> bool:
    """Whether two rows have a number or several cells, as notes do not."""
    rows = islice(sheet.iter_rows(values_only=True), 10_000)
    filled = (row for row in rows if len(row) - row.count(None) > 1 or _has_number(row))
    return len(list(islice(filled, 2))) == 2


def _has_number(row: Iterable[Any]) -> bool:
    return any(isinstance(value, int | float) for value in row)


def _values(sheet: Any) -> Iterable[tuple[Any, ...]]:
    """The values in each row. Whole cells are slower, so they are read only if need be."""
    if any(map(_ZERO_PADDED.fullmatch, sheet.parent._number_formats)):
        return (tuple(map(_padded, row)) for row in sheet.iter_rows())
    rows: Iterable[tuple[Any, ...]] = sheet.iter_rows(values_only=True)
    return rows


def _padded(cell: Any) -> Any:
    """The cell's value, or the text `00501` for a 501 that is shown so."""
    if type(cell.value) is int and cell.value >= 0 and _ZERO_PADDED.fullmatch(cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _rows(sheet: Any, stored: int) -> list[list[Any]]:
    rows, size = [], 0
    for values in _values(sheet):
        size += 32 * (len(values) + 1) + sum(len(each) for each in values if type(each) is str)
        check_expansion(stored, size)
        row = list(values)
        while row and row[-1] is None:
            row.pop()
        check_width(len(row))
        rows.append(row)
    return rows


def _decimal_mark(rows: list[list[Any]]) -> str | None:
    """The mark of the numbers that are held as text, where others are true fractions.

    Those are then written with the same mark, so that it cannot be taken for thousands.
    """
    if not any(float in map(type, row) for row in rows):
        return None
    texts = defaultdict(list)
    for row in rows:
        for at, value in enumerate(row, 1):
            if type(value) is str and NUMBER.fullmatch(value.strip()):
                texts[f"column{at}"].append(value)
    return decimal_mark({name: pa.array(cells) for name, cells in texts.items()}, ",")


def _text_columns(rows: list[list[Any]], table: pa.Table) -> frozenset[str]:
    """The columns that are all typed as text, and have a cell like `1.10` that a number would lose.

    A sheet with no true numbers has none, since its writer makes text of everything.
    """
    spelled = [name for name in table.column_names if _has_trailing_zero(table[name])]
    if not spelled or not any(map(_has_number, rows)):
        return frozenset()
    texts = {value for row in rows for value in row if type(value) is str} | {None}
    return frozenset(name for name in spelled if texts.issuperset(table[name].to_pylist()))


def _has_trailing_zero(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.match_substring_regex(column, r"^\d+\.(\d?|\d{3,})0$")).as_py())


def _as_csv(rows: list[list[Any]], decimal: str, *, is_ours: bool) -> str:
    width = max(map(len, rows), default=0)

    def cell(value: object) -> str:
        if isinstance(value, timedelta):
            value = value.total_seconds()
        if isinstance(value, float):
            return f'"{value}"'.replace(".", decimal)
        if isinstance(value, str):
            return _text_cell(_ESCAPE.sub(lambda code: chr(int(code[1], 16)), value), is_ours)
        if isinstance(value, datetime) and value.time() == time():
            value = value.date()
        if isinstance(value, date | time):
            return value.isoformat()
        return "" if value is None else str(value)

    lines = (",".join(map(cell, row + [None] * (width - len(row)))) if row else "" for row in rows)
    return "\n".join(lines) + "\n"


def _text_cell(text: str, is_ours: bool) -> str:
    """Quoted text is read as it is. Spaces that a person typed are judged as they are in CSV."""
    is_padded = text != text.strip() or not text
    if is_padded and not is_ours and not re.search('[",\r\n#%]', text):
        return text
    return '"' + text.replace('"', '""') + '"'


def check_fits(tables: Iterable[pa.Table]) -> None:
    """Refuse rows that together are more than a sheet holds."""
    row_count = 0
    for table in tables:
        row_count += len(table)
        if row_count >= MAX_ROWS or table.num_columns > MAX_COLUMNS:
            raise TooLarge(
                f"A sheet holds {MAX_ROWS - 1:,} rows and {MAX_COLUMNS:,} columns. Use CSV."
            )
        titles = pa.array(table.column_names, pa.string())
        columns = (column for batch in formatting.batches(table) for column in batch.columns)
        for column in chain([titles], columns):
            if not pa.types.is_primitive(column.type):
                _check_lengths(formatting.as_text(column))


def _check_lengths(cells: pa.Array) -> None:
    longest_escape = len("_x0001_")
    long = cells.filter(pc.greater(pc.binary_length(cells), MAX_CELL_LENGTH // longest_escape))
    if any(len(_escaped(text)) > MAX_CELL_LENGTH for text in long.to_pylist()):
        raise TooLarge(f"A sheet's cell holds {MAX_CELL_LENGTH:,} characters. Use CSV or Parquet.")


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda mark: f"_x{ord(mark[0]):04X}_", text)


def write_workbook(titles: list[str], batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    """One sheet, of rows that `check_fits` has passed."""
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    book.properties.creator = _CREATOR
    sheet = book.create_sheet("Sheet1")
    sheet.append(list(_cells(sheet, pa.array(titles, pa.string()))))
    for batch in batches:
        for row in zip(*(_cells(sheet, column) for column in batch.columns), strict=True):
            sheet.append(row)
    with TemporaryFile() as file:
        book.save(file)
        file.seek(0)
        yield from iter(lambda: file.read(1 << 22), b"")


def _cells(sheet: Any, column: pa.Array) -> Iterator[Any]:
    """Each cell is given its type, or openpyxl would round floats and take `=1` for a formula."""
    from openpyxl.cell import WriteOnlyCell

    if column.type == pa.bool_():
        yield from column.to_pylist()
        return
    is_number = pa.repeat(False, len(column))
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        limit = 1e15 if pa.types.is_integer(column.type) else float("inf")  # Excel has 15 digits
        is_number = pc.less(pc.abs(column.cast(pa.float64(), safe=False)), limit)
    texts = formatting.as_text(column).to_pylist()
    for text, numeric in zip(texts, is_number.to_pylist(), strict=True):
        if text is None:
            yield None
        else:
            cell = WriteOnlyCell(sheet, text if numeric else _escaped(text))
            cell.data_type = "n" if numeric else "s"
            yield cell
