"""Reading a graph's nodes or edges a page at a time."""

import pyarrow as pa
from fastapi import Request, Response
from pydantic import Field

from densigraph.app.http.replies import Rows, negotiate
from densigraph.app.http.schemas import Schema, array_of, table_content
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Model
from densigraph.app.schema.validation import unknown
from densigraph.graph_store.files.tables import MEDIA_TYPES, TableFormat

JSON_PAGE_ROWS = 1000


class Page(Model):
    offset: int = Field(0, ge=0, lt=2**63)
    """How many rows to skip."""
    limit: int | None = Field(None, ge=-1)
    """The most rows to return; -1 for all. By default 1,000 as JSON, and all in other formats."""
    label: tuple[str, ...] = ()
    """Only the rows with one of these labels."""
    column: tuple[str, ...] = ()
    """Only these columns, such as `_id` and a property."""
    format: TableFormat | None = None
    """The format, in place of `Accept`."""


def page_content(row: str) -> Schema:
    """The OpenAPI content of a page of rows of that schema."""
    properties = {
        "rows": array_of(row),
        "total": {"type": "integer"},
        "nextOffset": {"type": ["integer", "null"], "description": "Null on the last page."},
    }
    return table_content({"type": "object", "properties": properties, "required": [*properties]})


def page_of(request: Request, table: pa.Table, page: Page) -> Response:
    """The page of a table that a request asks for."""
    for name in page.column:
        if name not in table.column_names:
            raise Refusal(unknown("column", name, table.column_names), field="column")
    format = page.format or negotiate(request.headers.get("accept", "")) or "json"
    limit = page.limit if page.limit is not None else JSON_PAGE_ROWS if format == "json" else -1
    total = table.num_rows
    start = min(page.offset, total)
    stop = total if limit < 0 else min(start + limit, total)
    columns = list(dict.fromkeys(page.column or table.column_names))
    return Rows(
        table.select(columns).slice(start, stop - start),
        {"total": total, "nextOffset": stop if stop < total else None},
        headers={"X-Total-Count": str(total)},
    ).render(MEDIA_TYPES[format])
