"""The SQLite file. It holds each column's layers just as memory does, so nothing is replayed."""

import shutil
import sqlite3
import threading
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pyarrow as pa

from densigraph.graph_store import schema
from densigraph.graph_store.encoding import Stream
from densigraph.graph_store.entries import Difference, Place, difference, new_streams, snapshot_of
from densigraph.graph_store.errors import FolderUnusable, NotFound, StorageFull
from densigraph.graph_store.schema import Checksums, Damage, damage_found, pragma
from densigraph.graph_store.snapshot import Snapshot

FILE_NAME = "graphs.sqlite"
CHUNK_BYTES = 1 << 20

_RECEIPTS_KEPT = 1000
_RESERVE_BYTES = 4 << 20
_FULL = "The disk has no room for this write, so none of it was stored. Free some space and retry."
_SETTINGS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA secure_delete = FAST;
PRAGMA journal_size_limit = 33554432;
"""


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn the failures of a disk or a file into the store's errors."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        cause = getattr(error, "sqlite_errorname", "")
        # SQLite reports a quota, or a limit on the size of files, as a failed write.
        if cause in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
            raise StorageFull(_FULL) from error
        raise FolderUnusable(f"{path} cannot be used: {error}.") from error
    except UnicodeDecodeError as error:  # SQLite's message quotes the damaged text.
        raise FolderUnusable(f"{path} is damaged. Restore it from a backup.") from error


def connect(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)


class Database:
    """Writes take turns on one connection. Each load has its own, and waits for nothing."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._checksums: dict[int, Checksums] = {}
        """Those of each graph that has been loaded, as of its last commit."""
        with explained(path):
            self._writer = connect(path, "rwc")
            try:
                schema.create_if_blank(self._writer)
                version = schema.format_of(self._writer, path)
                self._writer.executescript(_SETTINGS)
                if version < schema.FORMAT_VERSION:
                    with self._transaction() as sql:
                        schema.migrate(sql)
            except BaseException:
                self._writer.close()
                raise

    def close(self) -> None:
        with self._lock:
            self._writer.close()

    def graphs(self) -> dict[str, int]:
        with self._lock, explained(self._path):
            return schema.graph_ids(self._writer)

    def create(self, name: str, content: Snapshot, receipt: str | None) -> int:
        """Store a new graph with all its content in one commit, and give its id."""
        everything = difference(Snapshot.empty(), content)
        with self._transaction() as sql:
            graph = sql.execute("INSERT INTO graphs (name) VALUES (?)", (name,)).lastrowid or 0
            schema.record_name(sql, graph, name)
            checksums = _write(sql, graph, content, everything, {}, receipt)
        self._checksums[graph] = checksums
        return graph

    def drop(self, graph: int) -> None:
        with self._transaction() as sql:
            sql.execute("DELETE FROM graphs WHERE id = ?", (graph,))
            sql.execute("DELETE FROM names WHERE id = ?", (graph,))
            sql.execute("DELETE FROM columns WHERE graph = ?", (graph,))
            sql.execute("DELETE FROM chunks WHERE graph = ?", (graph,))
        self._checksums.pop(graph, None)
        self._shrink()

    def save(self, graph: int, after: Snapshot, change: Difference, receipt: str | None) -> None:
        """Store a snapshot by its difference from the graph's last commit."""
        with self._transaction() as sql:
            checksums = _write(sql, graph, after, change, self._checksums[graph], receipt)
        self._checksums[graph] = checksums

    def receipts(self) -> set[str]:
        """The latest receipts, or none if damage has made them unreadable."""
        with self._lock, explained(self._path):
            with suppress(Damage), damage_found():
                return {row[0] for row in self._writer.execute("SELECT receipt FROM receipts")}
            return set()

    def memory_bytes(self, graph: int) -> int:
        """A graph's size in memory when it was last written, or else its size in the file."""
        query = (
            "SELECT CAST(coalesce(memory_bytes, (SELECT sum(length(data)) FROM chunks "
            "WHERE graph = graphs.id), 0) AS INTEGER) FROM graphs WHERE id = ?"
        )
        with explained(self._path), closing(connect(self._path, "ro")) as sql:
            with suppress(Damage), damage_found():  # Loading it will say what is wrong.
                return max(0, int(sql.execute(query, (graph,)).fetchone()[0]))
            return 0

    def load(self, graph: int, name: str, lineage: object) -> Snapshot:
        """Read a graph whole. No stream is decoded until all have matched the checksum."""
        with explained(self._path), closing(connect(self._path, "ro")) as sql:
            sql.execute("BEGIN")
            try:
                with damage_found():
                    streams = _read_streams(sql, graph)
                    checksums = {
                        place: list(map(zlib.crc32, parts)) for place, parts in streams.items()
                    }
                    next_keys = schema.verified_next_keys(sql, graph, checksums)
                    snapshot = snapshot_of(streams, next_keys, lineage)
            except (Damage, pa.ArrowException, StopIteration) as error:
                if isinstance(error, MemoryError):
                    raise
                if graph not in schema.graph_ids(sql).values():
                    raise NotFound(f"The graph {name!r} has been dropped.") from None
                raise FolderUnusable(
                    f"Graph {name!r} is damaged ({error}). Restore it from a backup."
                ) from error
        self._checksums[graph] = checksums
        return snapshot

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        """Commit only what the file has room for, and take that room at once.

        Otherwise a full disk could strand commits in the log. The log could then never be
        emptied, and no write would fit again, not even a drop.
        """
        with self._lock:
            try:
                with explained(self._path), self._writer as sql:
                    sql.execute("BEGIN IMMEDIATE")
                    yield sql
                    size = pragma(sql, "page_count") * pragma(sql, "page_size")
                    growth = size - self._path.stat().st_size
                    if growth > 0 and shutil.disk_usage(self._path).free < growth + _RESERVE_BYTES:
                        raise StorageFull(_FULL)
            except StorageFull:
                self._checkpoint("TRUNCATE")
                raise
            if growth > 0:
                self._checkpoint("PASSIVE")

    def _shrink(self) -> None:
        """Cut the free pages, and what they held, from the file and its log, if there is room."""
        with self._lock, suppress(sqlite3.DatabaseError):
            patience = pragma(self._writer, "busy_timeout")
            try:  # A backup holds the log for long, and no writer should wait for it.
                self._writer.executescript("PRAGMA busy_timeout = 100; PRAGMA incremental_vacuum")
            finally:
                self._checkpoint("TRUNCATE")
                self._writer.execute(f"PRAGMA busy_timeout = {patience}")

    def _checkpoint(self, mode: str) -> None:
        """Move the log into the file. If that fails, the log still holds every commit."""
        with suppress(sqlite3.DatabaseError):
            self._writer.execute(f"PRAGMA wal_checkpoint({mode})").fetchall()


def _write(
    sql: sqlite3.Connection,
    graph: int,
    after: Snapshot,
    change: Difference,
    stored: Checksums,
    receipt: str | None,
) -> Checksums:
    """Write what differs between two snapshots, and give the checksums that follow `stored`."""
    if list(stored) == change.places:
        checksums = dict(stored)
    else:
        checksums = {place: stored.get(place, []) for place in change.places}
        sql.execute("DELETE FROM columns WHERE graph = ?", (graph,))
        rows = [(graph, position, *place) for position, place in enumerate(change.places)]
        sql.executemany("INSERT INTO columns VALUES (?, ?, ?, ?)", rows)
    for place, (old, new) in change.changed.items():
        kept, streams = new_streams(old, new)
        added = _replace_streams(sql, (graph, *place), kept, streams)
        if new is not None:
            checksums[place] = [*checksums[place][:kept], *added]
    next_keys = after.node_set.next_key, after.edge_set.next_key
    schema.record_content(sql, graph, next_keys, checksums)
    sql.execute("UPDATE graphs SET memory_bytes = ? WHERE id = ?", (after.nbytes, graph))
    if receipt is not None:
        row = sql.execute("INSERT INTO receipts (receipt) VALUES (?)", (receipt,)).lastrowid
        sql.execute("DELETE FROM receipts WHERE id <= ? - ?", (row, _RECEIPTS_KEPT))
    return checksums


def _replace_streams(
    sql: sqlite3.Connection, entry: tuple[int, str, str], kept: int, streams: Iterator[Stream]
) -> list[int]:
    """Put streams in place of all but the first `kept` of an entry, and give their checksums."""
    sql.execute(
        "DELETE FROM chunks WHERE graph = ? AND owner = ? AND name = ? AND layer >= ?",
        (*entry, kept),
    )
    checksums = []
    for level, stream in enumerate(streams, kept):
        start = checksum = 0
        for chunk in _chunks(stream):
            sql.execute(
                "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", (*entry, level, start, chunk)
            )
            start, checksum = start + len(chunk), zlib.crc32(chunk, checksum)
        checksums.append(checksum)
    return checksums


def _chunks(stream: Stream) -> Iterator[bytes | memoryview]:
    """A stream as one or more chunks. Small pieces are joined, and large ones are not copied."""
    small = b""
    for piece in stream:
        if len(piece) < CHUNK_BYTES:
            small += piece
        if small and max(len(piece), len(small)) >= CHUNK_BYTES:
            yield small
            small = b""
        if len(piece) >= CHUNK_BYTES:
            yield from (piece[at : at + CHUNK_BYTES] for at in range(0, len(piece), CHUNK_BYTES))
    yield small


def _read_streams(sql: sqlite3.Connection, graph: int) -> dict[Place, Sequence[pa.Buffer]]:
    file_size = pragma(sql, "page_count") * pragma(sql, "page_size")
    streams: dict[Place, Sequence[pa.Buffer]] = {}
    for place, sizes in schema.stream_sizes(sql, graph):
        if sum(sizes) > file_size:
            raise Damage("it claims to be larger than its file")
        streams[place] = buffers = [pa.allocate_buffer(size) for size in sizes]
        for level, buffer in enumerate(buffers):
            with pa.FixedSizeBufferWriter(buffer) as writer:
                for data in schema.chunks_of(sql, graph, place, level):
                    writer.write(data)
                if writer.tell() < buffer.size:
                    raise Damage("part of it is missing")
    return streams
