"""Adding the rows of a request's body to a graph: all or nothing, within the memory budget."""

import re
from collections.abc import Callable

import pyarrow as pa
from fastapi import Request, Response
from pydantic import BaseModel

from densigraph.app.http.bodies import Body, receive
from densigraph.app.http.calls import respond
from densigraph.app.http.context import engine_of, require_write
from densigraph.app.http.replies import Document, Reply, to_json
from densigraph.app.schema.errors import Refusal
from densigraph.app.schema.models import Model, Notice
from densigraph.app.service.engine import Engine
from densigraph.app.service.task import Task
from densigraph.graph_store.files import adding
from densigraph.graph_store.files.allowance import NeedsMemory, allowing
from densigraph.graph_store.files.options import ReadOptions
from densigraph.graph_store.files.source import content
from densigraph.graph_store.files.tables import ReadableFormat, notes_of
from densigraph.graph_store.transaction import Transaction

_READING_EXPANSION = {
    "arrow": 4,
    "parquet": 4,
    "npy": 4,
    "csv": 8,
    "edge-list": 8,
    "json": 16,
    "ndjson": 16,
}
"""The memory that reading takes for each byte read."""
_OTHER_READING_EXPANSION = 24
_UNPACKING_EXPANSION = 2
_DECODING_EXPANSION = 3
"""The memory that a reader takes for each byte that it says a file expands to."""
_AMPLE_EXPANSION = 100
"""Reserved if it is free, so that an ordinary compressed file is read only once."""
_LEAST_BYTES = 256 << 10
_STORING_EXPANSION = 4
_STORING_BYTES_A_ROW = 100
_JSON_START = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*[\[{]")
"""A bracket, after any byte-order mark and spaces."""


class BatchOptions(ReadOptions):
    format: ReadableFormat | None = None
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


def add_nodes(transaction: Transaction, table: pa.Table, *, overwrite: bool = False) -> NodesAdded:
    counts = transaction.add_nodes(table, "always" if overwrite else "same label")
    return NodesAdded.model_construct(**counts._asdict())


def add_edges(transaction: Transaction, table: pa.Table) -> EdgesAdded:
    return EdgesAdded.model_construct(**adding.add_edges(transaction, table)._asdict())


def _held_bytes(tables: tuple[pa.Table, ...]) -> int:
    return sum(table.nbytes for table in tables)


async def receive_file(request: Request, format: str) -> Body:
    """A body that is a table or a graph file, not yet read."""
    return await receive(request, "max_body_size", _expansion(format))


def read_tables(
    engine: Engine,
    task: Task,
    body: Body,
    format: str,
    read: Callable[[bytes], tuple[pa.Table, ...]],
    then: Callable[[tuple[pa.Table, ...]], int] = _held_bytes,
) -> tuple[pa.Table, ...]:
    """The tables that `read` makes of a body, admitted as it expands.

    `then` tells what to keep reserved for them. A reading that needs more than is free lets go of
    everything, waits, and starts again, so that two uploads never wait for each other.
    """
    budget, before, expansion = engine.budget, task.memory.size, _expansion(format)
    largest_file = budget.total // expansion

    def require(needed: int) -> None:
        budget.check(needed, "Reading this body")
        if not budget.try_hold(task, before + needed):
            raise NeedsMemory(needed)

    def attempt(reserved: int) -> tuple[pa.Table, ...]:
        try:
            with allowing((reserved - body.size) // _UNPACKING_EXPANSION, largest_file):
                data = content(body.read())
        except NeedsMemory as more:
            budget.check(more.needed * expansion, "Unpacking this body", at_least=True)
            unpacking = body.size + more.needed * _UNPACKING_EXPANSION
            raise NeedsMemory(max(unpacking, more.needed * expansion)) from None
        require(reserved := max(reserved, len(data) * expansion))
        try:
            with allowing(reserved // _DECODING_EXPANSION, largest_file):
                tables = read(data)
        except NeedsMemory as more:
            needed = more.needed * _DECODING_EXPANSION
            budget.check(needed, "Reading this body", at_least=True)
            grown = reserved + min(reserved, (budget.total - reserved) // 4)
            raise NeedsMemory(max(needed, grown)) from None
        del data
        require(then(tables))
        return tables

    needed = body.size * expansion + _LEAST_BYTES
    ample = min(body.size * _AMPLE_EXPANSION, budget.total // 8)
    if ample > needed and budget.try_hold(task, before + ample):
        needed = ample
    while True:
        budget.hold(task, before + needed)
        try:
            tables = attempt(needed)
        except NeedsMemory as more:
            needed = max(needed, more.needed)
        else:
            body.close()
            return tables
        budget.hold(task, before)


def storing_bytes(tables: tuple[pa.Table, ...]) -> int:
    """The memory that adding these tables to a graph takes, with the tables themselves."""
    return sum(
        table.nbytes * _STORING_EXPANSION + len(table) * _STORING_BYTES_A_ROW for table in tables
    )


def decoded_bytes(size: int, format: str) -> int:
    """What a reader must `require` before it reads `size` bytes of a file inside the body."""
    return size * _expansion(format) // _DECODING_EXPANSION


def _expansion(format: str) -> int:
    return _READING_EXPANSION.get(format, _OTHER_READING_EXPANSION)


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
    body = await receive_file(request, format)

    def read_checked(data: bytes) -> tuple[pa.Table, ...]:
        if format == "json" and not _JSON_START.match(data):
            raise Refusal(
                "The body is not a JSON array of rows. For another format, set Content-Type (such "
                "as text/csv) or ?format=, and with curl send it by --data-binary."
            )
        return read(data)

    def work(task: Task) -> Reply:
        task.workers.phase("reading", 0.0, 0.5)
        engine.snapshot(graph, task)

        def needed(tables: tuple[pa.Table, ...]) -> int:
            snapshot = engine.snapshot(graph, task)
            merging = sum(snapshot.write_bytes(len(each), each.column_names) for each in tables)
            total = storing_bytes(tables) + merging
            engine.budget.check(total + snapshot.nbytes, "The graph with these rows")
            return total

        tables = read_tables(engine, task, body, format, read_checked, needed)
        with engine.write(graph, task) as transaction:
            task.workers.phase("storing", 0.5, 1.0)
            stats = add(transaction, *tables).model_dump()
            notes = [note for table in tables for note in notes_of(table)] + transaction.notes
            notices = [Notice(code="file", message=note) for note in dict.fromkeys(notes)]
            answer = Document(to_json(stats | {"notices": notices}))
        task.stats = stats
        return answer

    return await respond(request, work, name, graph, lane="change")
