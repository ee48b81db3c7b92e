"""Reading a graph's nodes or edges a page at a time."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from fastapi import Request, Response
from pydantic import Field

from densigraph.app.http.calls import read
from densigraph.app.http.context import engine_of
from densigraph.app.http.replies import TEXT_EXPANSION, negotiate, piece_bytes, rows_response
from densigraph.app.http.schemas import Schema, array_of, table_content
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Model
from densigraph.app.schema.validation import unknown
from densigraph.app.service.task import Task
from densigraph.graph_store.column import Mask, Rows
from densigraph.graph_store.files.tables import TableFormat
from densigraph.graph_store.selection import Selection
from densigraph.graph_store.snapshot import Snapshot

JSON_PAGE_ROWS = 1000
SCAN_BYTES_A_ROW = 32
"""The memory that it takes to look through a graph's nodes or edges, as a filter does."""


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


async def page_response(
    request: Request,
    graph: str,
    page: Page,
    select: Callable[[Snapshot, Rows, Sequence[str] | None], Selection],
    count: Callable[[Snapshot], int],
    mask: Callable[[Snapshot], Mask] | None,
) -> Response:
    """The page that a request asks for, of the `count` rows that `mask` marks.

    Its rows and columns are picked first, and then built a part at a time as they are sent.
    """
    engine, budget = engine_of(request), engine_of(request).budget
    format = page.format or negotiate(request.headers.get("accept", "")) or "json"
    limit = page.limit if page.limit is not None else JSON_PAGE_ROWS if format == "json" else -1
    columns = list(dict.fromkeys(page.column)) or None

    def pick(snapshot: Snapshot) -> tuple[Selection, int, int]:
        """The page, the number of rows that match, and the offset of the next page."""
        matching = np.flatnonzero(mask(snapshot)) if mask else None
        total = count(snapshot) if matching is None else len(matching)
        start = min(page.offset, total)
        stop = total if limit < 0 else min(start + limit, total)
        rows = np.arange(start, stop) if matching is None else matching[start:stop]
        return select(snapshot, rows.astype(np.int32), columns), total, stop

    def work(task: Task) -> Response:
        snapshot = engine.snapshot(graph, task)
        _check_columns(columns or (), select(snapshot, np.empty(0, np.int32), None).names)
        scanned = count(snapshot) if mask or limit < 0 else min(limit, count(snapshot))
        budget.hold(task, scanned * SCAN_BYTES_A_ROW)
        rows, total, stop = pick(snapshot)
        part_bytes = piece_bytes(len(rows.names))
        keys_bytes = sum(map(len, rows.names)) * len(rows)
        sending = TEXT_EXPANSION * min(rows.nbytes + keys_bytes, part_bytes)
        budget.hold(task, rows.keys.nbytes + min(sending, budget.total // 4))
        parts, shape = partial(rows.batches, part_bytes // 2), (len(rows), len(rows.names))
        envelope = {"total": total, "nextOffset": stop if stop < total else None}
        return rows_response(task, parts, shape, format, envelope, {"X-Total-Count": str(total)})

    return await read(request, work, graph)


def _check_columns(wanted: Sequence[str], known: list[str]) -> None:
    for name in wanted:
        if name not in known:
            raise Refusal(unknown("column", name, known), field="column")
