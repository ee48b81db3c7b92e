"""The tables of the SQLite file, their checksums, and the step from format 1 to format 2."""

import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from densigraph.graph_store.batch import ID, LABELS
from densigraph.graph_store.entries import NODE, UNRECORDED, Place
from densigraph.graph_store.errors import FolderUnusable

FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"DnsG")

Checksums = Mapping[Place, Sequence[int]]
"""The CRC-32 of each stream of each of a graph's entries, in order."""

_FORMAT_1 = f"""
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 1;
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
_FORMAT_2 = (
    "ALTER TABLE graphs ADD COLUMN checksum TEXT",
    "ALTER TABLE graphs ADD COLUMN memory_bytes INTEGER",
    "ALTER TABLE graphs ADD COLUMN name_checksum TEXT",
    "CREATE TABLE names (id INTEGER PRIMARY KEY, name TEXT NOT NULL, name_checksum TEXT NOT NULL)",
    "CREATE TABLE receipts (id INTEGER PRIMARY KEY, receipt TEXT NOT NULL)",
    "PRAGMA user_version = 2",
)
"""What format 2 adds. `names` repeats the list of graphs, so that damage cannot hide one."""


def pragma(sql: sqlite3.Connection, name: str) -> int:
    return int(sql.execute(f"PRAGMA {name}").fetchone()[0])


def create_if_blank(sql: sqlite3.Connection) -> None:
    """Give a new file the tables of format 1. Every file reaches format 2 by `migrate`."""
    is_unclaimed = not pragma(sql, "application_id")
    if is_unclaimed and not sql.execute("SELECT 1 FROM sqlite_master").fetchall():
        sql.executescript(_FORMAT_1)


def format_of(sql: sqlite3.Connection, path: Path) -> int:
    """The file's format, which is one that this release reads."""
    version = pragma(sql, "user_version")
    if pragma(sql, "application_id") != APPLICATION_ID or version < 1:
        raise FolderUnusable(f"{path} is not a Densigraph file, or its header is damaged.")
    if version > FORMAT_VERSION:
        raise FolderUnusable(
            f"{path} has format {version}, and this Densigraph reads up to format "
            f"{FORMAT_VERSION}. Upgrade Densigraph."
        )
    return version


def migrate(sql: sqlite3.Connection) -> None:
    """Take a file from format 1 to format 2, inside the caller's transaction. No chunk changes."""
    for statement in _FORMAT_2:
        sql.execute(statement)
    graphs = sql.execute("SELECT id, name, next_node_key, next_edge_key FROM graphs").fetchall()
    for graph, name, *next_keys in graphs:
        record_name(sql, graph, name)
        try:
            with damage_found():
                checksums = checksums_of(sql, graph)
        except Damage:
            continue  # With no checksum it opens as damaged, and the others open whole.
        for owner, column in list(checksums):
            if owner == NODE and column not in (ID, LABELS):
                row = (graph, len(checksums), UNRECORDED, column)
                sql.execute("INSERT INTO columns VALUES (?, ?, ?, ?)", row)
                checksums[UNRECORDED, column] = []
        record_content(sql, graph, next_keys, checksums)


def record_name(sql: sqlite3.Connection, graph: int, name: str) -> None:
    checksum = _digest(graph, name)
    sql.execute("UPDATE graphs SET name_checksum = ? WHERE id = ?", (checksum, graph))
    sql.execute("INSERT INTO names VALUES (?, ?, ?)", (graph, name, checksum))


def graph_ids(sql: sqlite3.Connection) -> dict[str, int]:
    """Each graph's id by its name, from the rows of either list that match their checksums."""
    ids, failures = {}, []
    for table in ("graphs", "names"):
        try:
            with damage_found():
                query = f"SELECT id, CAST(name AS BLOB), CAST(name_checksum AS BLOB) FROM {table}"
                rows = sql.execute(query).fetchall()
        except Damage as failure:
            failures.append(failure)
            continue
        for graph, name, checksum in rows:
            name = (name or b"").decode(errors="replace")
            if checksum == _digest(graph, name).encode():
                ids[name] = graph
    if len(failures) == 2:
        raise sqlite3.DatabaseError(*failures[0].args)
    return ids


def record_content(
    sql: sqlite3.Connection, graph: int, next_keys: Sequence[int], checksums: Checksums
) -> None:
    sql.execute(
        "UPDATE graphs SET next_node_key = ?, next_edge_key = ?, checksum = ? WHERE id = ?",
        (*next_keys, _digest(graph, *next_keys, list(checksums.items())), graph),
    )


def verified_next_keys(
    sql: sqlite3.Connection, graph: int, checksums: Checksums
) -> tuple[int, int]:
    """The graph's next node key and edge key, if they and its streams are as they were saved."""
    query = "SELECT next_node_key, next_edge_key, checksum FROM graphs WHERE id = ?"
    node_key, edge_key, checksum = sql.execute(query, (graph,)).fetchone() or (0, 0, None)
    if checksum != _digest(graph, node_key, edge_key, list(checksums.items())):
        raise Damage("its checksum does not match")
    return node_key, edge_key


def damaged_graphs(sql: sqlite3.Connection) -> list[str]:
    """The names of the graphs that do not match their checksums."""
    damaged = []
    for name, graph in sorted(graph_ids(sql).items()):
        try:
            with damage_found():
                verified_next_keys(sql, graph, checksums_of(sql, graph))
        except Damage:
            damaged.append(name)
    return damaged


def stream_sizes(sql: sqlite3.Connection, graph: int) -> Iterator[tuple[Place, list[int]]]:
    """Each of a graph's entries, with the size in bytes of each of its streams."""
    places = "SELECT owner, name FROM columns WHERE graph = ? ORDER BY position"
    sizes = (
        "SELECT sum(length(data)) FROM chunks WHERE graph = ? AND owner = ? AND name = ? "
        "GROUP BY layer ORDER BY layer"
    )
    for place in sql.execute(places, (graph,)).fetchall():
        yield place, [size for (size,) in sql.execute(sizes, (graph, *place))]


def chunks_of(sql: sqlite3.Connection, graph: int, place: Place, level: int) -> Iterator[bytes]:
    """The pieces of one stream, in order."""
    query = (
        "SELECT data FROM chunks WHERE graph = ? AND owner = ? AND name = ? AND layer = ? "
        "ORDER BY start"
    )
    return (data for (data,) in sql.execute(query, (graph, *place, level)))


def checksums_of(sql: sqlite3.Connection, graph: int) -> dict[Place, list[int]]:
    """The checksums of a graph's streams as they are now, read in bounded memory."""
    checksums = {}
    for place, sizes in stream_sizes(sql, graph):
        checksums[place] = sums = [0] * len(sizes)
        for level in range(len(sizes)):
            for data in chunks_of(sql, graph, place, level):
                sums[level] = zlib.crc32(data, sums[level])
    return checksums


class Damage(Exception):
    """Part of the file is not as it was written."""


@contextmanager
def damage_found() -> Iterator[None]:
    """Raise `Damage` for whatever reading damaged rows leads to, but not for a failing disk."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        cause = getattr(error, "sqlite_errorname", "")
        if cause.startswith(("SQLITE_IOERR", "SQLITE_FULL", "SQLITE_BUSY", "SQLITE_CANTOPEN")):
            raise
        raise Damage(error) from error
    except (TypeError, ValueError, OverflowError, OSError) as error:  # A cell of another type.
        raise Damage(error) from error


def _digest(*values: object) -> str:
    return sha256(json.dumps(values, separators=(",", ":")).encode()).hexdigest()
