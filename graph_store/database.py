"""The SQLite file. It holds each column's layers just as memory does, so nothing is replayed."""

import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from densigraph.graph_store.batch import FROM, ID, LABEL, LABELS, TO
from densigraph.graph_store.column import Column, Layer
from densigraph.graph_store.encoding import decode, encode
from densigraph.graph_store.errors import FolderUnusable, NotFound, StorageFull
from densigraph.graph_store.members import EdgeSet, NodeSet
from densigraph.graph_store.snapshot import Snapshot

FILE_NAME = "graphs.sqlite"
FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"DnsG")
CHUNK_BYTES = 1 << 20

_RESERVE_BYTES = 4 << 20
_FULL = "The disk has no room for this write, so none of it was stored. Free some space and retry."
_SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE graphs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    next_node_key INTEGER NOT NULL DEFAULT 0,
    next_edge_key INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE columns (
    graph INTEGER NOT NULL,
    position INTEGER NOT NULL,
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (graph, position)
) WITHOUT ROWID;
CREATE TABLE chunks (
    graph INTEGER NOT NULL,
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    layer INTEGER NOT NULL,
    start INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (graph, owner, name, layer, start)
);
COMMIT;
"""
_SETTINGS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA secure_delete = OFF;
PRAGMA journal_size_limit = 33554432;
"""
_COLUMN = "graph = ? AND owner = ? AND name = ?"

Place = tuple[str, str]
"""A column's owner, "node" or "edge", and its name."""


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


def connect(path: Path, mode: str) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)


def check_format(connection: sqlite3.Connection, path: Path) -> None:
    if _pragma(connection, "application_id") != APPLICATION_ID:
        raise FolderUnusable(f"{path} is not a Densigraph file.")
    if (version := _pragma(connection, "user_version")) > FORMAT_VERSION:
        raise FolderUnusable(
            f"{path} has format {version}, and this Densigraph reads up to format "
            f"{FORMAT_VERSION}. Upgrade Densigraph."
        )


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])


class Database:
    """Writes take turns on one connection. Each load has its own, and waits for nothing."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()
        with explained(path):
            self._writer = connect(path, "rwc")
            try:
                if not self._writer.execute("SELECT 1 FROM sqlite_master").fetchall():
                    self._writer.executescript(_SCHEMA)
                check_format(self._writer, path)
                self._writer.executescript(_SETTINGS)
            except BaseException:
                self._writer.close()
                raise

    def close(self) -> None:
        with self._lock:
            self._writer.close()

    def graphs(self) -> dict[str, int]:
        with self._lock, explained(self._path):
            return dict(self._writer.execute("SELECT name, id FROM graphs"))

    def create(self, name: str) -> int:
        with self._transaction() as sql:
            return sql.execute("INSERT INTO graphs (name) VALUES (?)", (name,)).lastrowid or 0

    def drop(self, graph: int) -> None:
        with self._transaction() as sql:
            sql.execute("DELETE FROM graphs WHERE id = ?", (graph,))
            sql.execute("DELETE FROM columns WHERE graph = ?", (graph,))
            sql.execute("DELETE FROM chunks WHERE graph = ?", (graph,))
        self._shrink()

    def save(self, graph: int, before: Snapshot, after: Snapshot) -> None:
        """Store the layers that `after` does not share with `before`, which is stored."""
        old, new = _columns(before), _columns(after)
        with self._transaction() as sql:
            sql.execute(
                "UPDATE graphs SET next_node_key = ?, next_edge_key = ? WHERE id = ?",
                (after.node_set.next_key, after.edge_set.next_key, graph),
            )
            if list(old) != list(new):
                sql.execute("DELETE FROM columns WHERE graph = ?", (graph,))
                rows = [(graph, position, *place) for position, place in enumerate(new)]
                sql.executemany("INSERT INTO columns VALUES (?, ?, ?, ?)", rows)
            for place in old | new:
                if old.get(place) is not new.get(place):
                    stored, layers = (side.get(place, Column()).layers for side in (old, new))
                    _save_layers(sql, (graph, *place), stored, layers)

    def load(self, graph: int, lineage: object) -> Snapshot:
        with explained(self._path), closing(connect(self._path, "ro")) as sql:
            sql.execute("BEGIN")
            found = sql.execute(
                "SELECT name, next_node_key, next_edge_key FROM graphs WHERE id = ?", (graph,)
            ).fetchone()
            if not found:
                raise NotFound("The graph has been dropped.")
            name, next_node_key, next_edge_key = found
            try:
                columns = _load_columns(sql, graph)
            except (pa.ArrowException, OSError) as error:
                raise FolderUnusable(
                    f"Graph {name!r} is damaged ({error}). Restore it from a backup."
                ) from error
        return _snapshot(columns, next_node_key, next_edge_key, lineage)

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
                    size = _pragma(sql, "page_count") * _pragma(sql, "page_size")
                    growth = size - self._path.stat().st_size
                    if growth > 0 and shutil.disk_usage(self._path).free < growth + _RESERVE_BYTES:
                        raise StorageFull(_FULL)
            except StorageFull:
                self._checkpoint("TRUNCATE")
                raise
            if growth > 0:
                self._checkpoint("PASSIVE")

    def _shrink(self) -> None:
        """Give space back if most of the file is free. Later writes reuse it in any case."""
        with self._lock, suppress(sqlite3.OperationalError):
            if 2 * _pragma(self._writer, "freelist_count") > _pragma(self._writer, "page_count"):
                try:
                    self._writer.executescript("PRAGMA incremental_vacuum")
                finally:
                    self._checkpoint("TRUNCATE")

    def _checkpoint(self, mode: str) -> None:
        """Move the log into the file. If that fails, the log still holds every commit."""
        with suppress(sqlite3.OperationalError):
            self._writer.execute(f"PRAGMA wal_checkpoint({mode})").fetchall()


def _save_layers(
    sql: sqlite3.Connection,
    column: tuple[int, str, str],
    stored: tuple[Layer, ...],
    layers: tuple[Layer, ...],
) -> None:
    shared = 0
    while shared < min(len(stored), len(layers)) and stored[shared] is layers[shared]:
        shared += 1
    sql.execute(f"DELETE FROM chunks WHERE {_COLUMN} AND layer >= ?", (*column, shared))
    for level in range(shared, len(layers)):
        stream = memoryview(encode(layers[level]))
        for start in range(0, len(stream), CHUNK_BYTES):
            row = (*column, level, start, stream[start : start + CHUNK_BYTES])
            sql.execute("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", row)


def _load_columns(sql: sqlite3.Connection, graph: int) -> dict[Place, Column]:
    key_range = cache(np.arange)
    places = sql.execute(
        "SELECT owner, name FROM columns WHERE graph = ? ORDER BY position", (graph,)
    )
    return {
        (owner, name): Column([decode(s, key_range) for s in _streams(sql, (graph, owner, name))])
        for owner, name in places.fetchall()
    }


def _streams(sql: sqlite3.Connection, column: tuple[int, str, str]) -> Iterator[pa.Buffer]:
    sizes = f"SELECT layer, sum(length(data)) FROM chunks WHERE {_COLUMN} GROUP BY 1 ORDER BY 1"
    chunks = f"SELECT data FROM chunks WHERE {_COLUMN} AND layer = ? ORDER BY start"
    for level, size in sql.execute(sizes, column).fetchall():
        stream = pa.allocate_buffer(size)
        with pa.FixedSizeBufferWriter(stream) as writer:
            for (data,) in sql.execute(chunks, (*column, level)):
                writer.write(data)
        yield stream


def _columns(graph: Snapshot) -> dict[Place, Column]:
    edges = graph.edge_set
    of_nodes = {ID: edges.nodes.ids, LABELS: graph.node_labels, **graph.node_columns}
    of_edges = {FROM: edges.sources, TO: edges.targets, LABEL: graph.edge_labels}
    owners = {"node": of_nodes, "edge": of_edges | dict(graph.edge_columns)}
    return {
        (owner, name): column
        for owner, columns in owners.items()
        for name, column in columns.items()
        if column.layers
    }


def _snapshot(
    columns: dict[Place, Column], next_node_key: int, next_edge_key: int, lineage: object
) -> Snapshot:
    of_nodes, of_edges = (
        {name: column for (owner, name), column in columns.items() if owner == wanted}
        for wanted in ("node", "edge")
    )
    ids, node_labels = (of_nodes.pop(name, Column()) for name in (ID, LABELS))
    sources, targets, edge_labels = (of_edges.pop(name, Column()) for name in (FROM, TO, LABEL))
    edges = EdgeSet(NodeSet(ids, len(ids.flat()), next_node_key), sources, targets, next_edge_key)
    return Snapshot(edges, node_labels, edge_labels, of_nodes, of_edges, lineage)
