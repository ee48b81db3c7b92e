"""Task records on disk, so that a task's id still answers after a restart."""

import logging
import sqlite3
import time
from pathlib import Path
from threading import Lock

log = logging.getLogger("densigraph")


class Journal:
    """Records by id, as JSON. A commit outlives a killed process, but waits for no fsync.

    The journal holds no user data, so a failure to write it is logged and fails no task.
    """

    def __init__(self, path: Path) -> None:
        self._lock = Lock()
        self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._database.executescript(
            """
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            CREATE TABLE IF NOT EXISTS tasks (id TEXT PRIMARY KEY, expires REAL, record TEXT);
            CREATE INDEX IF NOT EXISTS tasks_by_expiry ON tasks (expires);
            """
        )

    def save(self, task_id: str, record: str, expires: float | None) -> None:
        """Store a record, with no expiry while its task is unfinished. A finished one is final."""
        self._run(
            """INSERT INTO tasks VALUES (?1, ?2, ?3)
               ON CONFLICT (id) DO UPDATE SET expires = ?2, record = ?3 WHERE expires IS NULL""",
            task_id,
            expires,
            record,
        )

    def load(self, task_id: str) -> str | None:
        """The record of that id, unless it has expired."""
        sql = "SELECT record FROM tasks WHERE id = ? AND expires > ?"
        return next(iter(self._run(sql, task_id, time.time())), None)

    def unfinished(self) -> list[str]:
        """The records that have no end."""
        return self._run("SELECT record FROM tasks WHERE expires IS NULL")

    def latest(self, count: int) -> list[str]:
        """The finished records that have longest to live."""
        sql = "SELECT record FROM tasks WHERE expires > ? ORDER BY expires DESC LIMIT ?"
        return self._run(sql, time.time(), count)

    def prune(self) -> None:
        """Forget the expired records."""
        self._run("DELETE FROM tasks WHERE expires <= ?", time.time())

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _run(self, sql: str, *values: object) -> list[str]:
        try:
            with self._lock:
                return [record for (record,) in self._database.execute(sql, values)]
        except sqlite3.Error as error:
            log.warning("The task journal failed: %s", error)
            return []
