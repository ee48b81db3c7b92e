"""Adding the rows of a request's body to a graph: all or nothing, within the memory budget."""

import re
from collections.abc import Callable
from contextlib import suppress

import pyarrow as pa
from fastapi import Request, Response
from pydantic import BaseModel

from densigraph.app.http.bodies import JSON_EXPANSION, receive
from densigraph.app.http.calls import respond
from densigraph.app.http.context import engine_of, require_write
from densigraph.app.http.replies import Document, Reply, to_json
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Model, Notice
from densigraph.app.service.task import Task
from densigraph.graph_store.files.binary import unpacked_arrow_size
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.source import content
from densigraph.graph_store.files.tables import TableFormat, notes_of
from densigraph.graph_store.transaction import Transaction

_EXPANSION = {
    "arrow": 2,
    "parquet": 3,
    "csv": 8,
    "edge-list": 8,
    "json": JSON_EXPANSION,
    "ndjson": JSON_EXPANSION,
}
"""The memory that reading takes for each byte read."""
_OTHER_EXPANSION = 24
_STORING_EXPANSION = 4
_STORING_BYTES_A_ROW = 100
_JSON_START = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*[\[{]")
"""A bracket, after any byte-order mark and spaces."""


class BatchOptions(ReadOptions):
    format: TableFormat | None = None
    """The body's format, in place of `Content-Type`."""


class NodesAdded(Model):
    created: int
    merged: int
    """The rows whose `_id` was there already."""


class EdgesAdded(Model):
    created: int
    nodes_created: int
    """The ends that were not yet nodes."""


class Noticed(Model):
    notices: list[Notice]
    """What the reader skipped or assumed."""


def add_nodes(transaction: Transaction, table: pa.Table) -> NodesAdded:
    return NodesAdded.model_construct(**transaction.add_nodes(table)._asdict())


def add_edges(transaction: Transaction, table: pa.Table) -> EdgesAdded:
    return EdgesAdded.model_construct(**transaction.add_edges(table)._asdict())


def _reading_bytes(data: bytes, format: str) -> int:
    """The peak of reading a file. One that packs its columns is judged by what they hold."""
    size = len(data)
    if format == "arrow":
        size += unpacked_arrow_size(data)
    elif format == "parquet":
        from pyarrow import parquet

        with suppress(pa.ArrowException, OSError, ValueError):  # the reader says what is wrong
            file = parquet.read_metadata(pa.BufferReader(data))
            for group in map(file.row_group, range(file.num_row_groups)):
                values = sum(group.column(at).num_values for at in range(group.num_columns))
                size += max(8 * values, group.total_byte_size)
    return size * _EXPANSION.get(format, _OTHER_EXPANSION)


async def upload(
    request: Request,
    name: str,
    format: str,
    read: Callable[[bytes], tuple[pa.Table, ...]],
    add: Callable[..., BaseModel],
) -> Response:
    """Answer a request whose body `read` makes into tables, for `add(transaction, *tables)`."""
    engine, graph = engine_of(request), request.path_params["graph"]
    require_write(request)
    engine.require_graph(graph)
    expansion = _EXPANSION.get(format, _OTHER_EXPANSION)
    body = await receive(request, "max_body_size", expansion)

    def work(task: Task) -> Reply:
        task.workers.phase("reading", 0.0, 0.5)
        unpacked = body.unpacked_size
        engine.budget.check(unpacked, "Unpacking this body")
        with engine.budget.reserve(task, unpacked):
            data = content(body.take())
        needed = _reading_bytes(data, format)
        engine.budget.check(needed, "Reading this body")
        if format == "json" and not _JSON_START.match(data):
            raise Refusal(
                "The body is not a JSON array of rows. For another format, set Content-Type (such "
                "as text/csv) or ?format=, and with curl send it by --data-binary."
            )
        with engine.budget.reserve(task, needed):
            tables = read(data)
        del data
        needed = sum(
            table.nbytes * _STORING_EXPANSION + len(table) * _STORING_BYTES_A_ROW
            for table in tables
        )
        engine.budget.check(needed + engine.snapshot(graph).nbytes, "The graph with these rows")
        with engine.budget.reserve(task, needed), engine.write(graph, task) as transaction:
            task.workers.phase("storing", 0.5, 1.0)
            counts = add(transaction, *tables)
        task.stats = counts.model_dump()
        notes = dict.fromkeys(note for table in tables for note in notes_of(table))
        notices = [Notice(code="file", message=note) for note in notes]
        return Document(to_json(task.stats | {"notices": notices}))

    return await respond(request, work, name, graph)
