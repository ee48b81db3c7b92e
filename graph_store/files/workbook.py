"""Excel workbooks. A sheet is read as the text of its cells, like any other table."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from densigraph.graph_store.errors import InvalidData, StoreError, TooLarge
from densigraph.graph_store.files import formatting, names
from densigraph.graph_store.files.delimited import FORMULA, Sheet, read_delimited
from densigraph.graph_store.files.markup import escaped
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.source import check_expansion, check_width
from densigraph.graph_store.files.writers import Spool, headings

MAX_ROWS = 1_048_576
MAX_CELL_LENGTH = 32_767

_UNCOMPUTED = re.compile(
    rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*+><f[^<]*+(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_OFFICE = f"{_SCHEMAS}/officeDocument/2006/relationships"
_MEDIA = "application/vnd.openxmlformats"
_LINK = (
    f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">'
    f'<Relationship Id="r1" Type="{_OFFICE}/{{}}" Target="{{}}"/></Relationships>'
)
_PARTS = {
    "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types">'
    f'<Default Extension="rels" ContentType="{_MEDIA}-package.relationships+xml"/>'
    '<Override PartName="/xl/workbook.xml" '
    f'ContentType="{_MEDIA}-officedocument.spreadsheetml.sheet.main+xml"/>'
    '<Override PartName="/xl/worksheets/sheet1.xml" '
    f'ContentType="{_MEDIA}-officedocument.spreadsheetml.worksheet+xml"/></Types>',
    "_rels/.rels": _LINK.format("officeDocument", "xl/workbook.xml"),
    "xl/_rels/workbook.xml.rels": _LINK.format("worksheet", "worksheets/sheet1.xml"),
    "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_OFFICE}">'
    '<sheets><sheet name="Sheet1" sheetId="1" r:id="r1"/></sheets></workbook>',
}


def read_workbook(data: bytes, options: ReadOptions, *, edges: bool) -> Sheet:
    import openpyxl  # with defusedxml installed, it refuses entities

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_expansion(len(data), sum(part.file_size for part in archive.infolist()))
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
                book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
                chosen = _chosen(book.worksheets, options.sheet)
                rows = _rows(chosen, len(data), options.decimal or ".")
            _check_formulas(archive.read(chosen._worksheet_path))
    except StoreError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        reason = error.__cause__ or error
        raise InvalidData(f"This is not a readable .xlsx workbook: {reason}") from None
    width = max(map(len, rows), default=0)
    check_expansion(len(data), 4 * width * len(rows))
    text = "".join(",".join(row) + "," * (width - len(row)) * bool(row) + "\n" for row in rows)
    options = options.model_copy(update={"delimiter": ","})
    sheet = read_delimited(text.encode(), options, edges=edges)
    if options.sheet is None and len(book.worksheets) > 1:
        return sheet._replace(notes=(f"Read only the sheet {chosen.title!r}.", *sheet.notes))
    return sheet


def _chosen(sheets: list[Any], wanted: str | None) -> Any:
    by_title = {sheet.title: sheet for sheet in sheets}
    for sheet in sheets:
        sheet.reset_dimensions()  # writers get them wrong, and rows past them would be lost
    if wanted is None:
        tables = [sheet for sheet in sheets if sheet.sheet_state == "visible" and _is_table(sheet)]
        if len(tables) == 1 or len(sheets) == 1:
            return (tables or sheets)[0]
    elif title := names.find(wanted, list(by_title)):
        return by_title[title]
    raise InvalidData(
        f"The workbook has the sheets {names.listed(list(by_title))}. "
        "Choose one with the `sheet` option."
    )


def _check_formulas(sheet_xml: bytes) -> None:
    """A program may save formulas without their values, which would read as empty cells."""
    if cell := _UNCOMPUTED.search(sheet_xml):
        raise InvalidData(
            f"The formula in cell {cell[1].decode()} has no saved value. "
            "Open the workbook in a spreadsheet and save it again."
        )


def _is_table(sheet: Any) -> bool:
    rows = sheet.iter_rows(max_row=100, values_only=True)
    return sum(len(row) - row.count(None) > 1 for row in rows) > 1


def _rows(sheet: Any, stored: int, decimal: str) -> list[list[str]]:
    rows, cells = [], 0
    for values in sheet.iter_rows(values_only=True):
        cells += len(values) + 1
        check_expansion(stored, 32 * cells)
        row = [_text(value, decimal) for value in values]
        while row and not row[-1]:
            row.pop()
        check_width(len(row))
        rows.append(row)
    return rows


def _text(value: object, decimal: str) -> str:
    """The value as a cell of CSV."""
    if isinstance(value, float):
        return f'"{value}"'.replace(".", decimal)
    if isinstance(value, str):
        text = re.sub(f"^(?='{FORMULA})", "'", value.strip()).replace('"', '""')
        return text and f'"{text}"'
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    return "" if value is None else str(value)


def write_workbook(table: pa.Table) -> Iterator[bytes]:
    """One sheet. Text is stored as text, so none of it is a formula."""
    if len(table) >= MAX_ROWS:
        raise TooLarge(f"A sheet holds {MAX_ROWS - 1:,} rows, not {len(table):,}. Use CSV.")
    return _workbook(table)


def _workbook(table: pa.Table) -> Iterator[bytes]:
    spool = Spool()
    with zipfile.ZipFile(spool, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, part in _PARTS.items():
            archive.writestr(name, part)
        with archive.open("xl/worksheets/sheet1.xml", "w", force_zip64=table.nbytes > 1e8) as sheet:
            header = formatting.text_bytes(_cells(pa.array(headings(table), pa.string())))
            sheet.write(f"<worksheet {_MAIN}><sheetData><row>".encode() + header + b"</row>")
            for batch in formatting.batches(table):
                rows = formatting.joined("<row>", *map(_cells, batch.columns), "</row>")
                sheet.write(formatting.text_bytes(rows))
                yield spool.take()
            sheet.write(b"</sheetData></worksheet>")
    yield spool.take()


def _cells(column: pa.Array) -> pa.Array:
    text = formatting.as_text(column)
    if (pc.max(pc.utf8_length(text)).as_py() or 0) > MAX_CELL_LENGTH:
        raise TooLarge(f"A sheet's cell holds {MAX_CELL_LENGTH:,} characters. Use CSV or Parquet.")
    cells = formatting.joined(
        '<c t="inlineStr"><is><t xml:space="preserve">', escaped(text), "</t></is></c>"
    )
    if column.type == pa.bool_():
        cells = pc.if_else(column, '<c t="b"><v>1</v></c>', '<c t="b"><v>0</v></c>')
    elif pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        size = pc.abs(column.cast(pa.float64(), safe=False))
        fits = pc.less(size, 1e15 if pa.types.is_integer(column.type) else float("inf"))
        cells = pc.if_else(fits, formatting.joined("<c><v>", text, "</v></c>"), cells)
    return pc.fill_null(cells, "<c/>")
