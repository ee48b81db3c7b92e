"""Named graphs in a data folder."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Set
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from densigraph.graph_store.backup import refuse_unfinished
from densigraph.graph_store.batch import check_title
from densigraph.graph_store.database import FILE_NAME, Database, connect, explained
from densigraph.graph_store.entries import difference
from densigraph.graph_store.errors import FolderUnusable, NotFound, StorageFull
from densigraph.graph_store.properties import Reserve
from densigraph.graph_store.retired import Retired
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

Waiting = Callable[[], object]
"""Called while a writer waits for its turn, and when it gets it. It raises to give up."""


@dataclass
class _Graph:
    id: int
    name: str
    snapshot: Snapshot | None = None
    last_used: float = 0.0
    lineage: object = field(default_factory=object)
    writing: threading.Lock = field(default_factory=threading.Lock)
    loading: threading.Lock = field(default_factory=threading.Lock)


class Store:
    """Safe for many threads. A graph has one writer at a time, and its readers never wait."""

    def __init__(self, folder: Path) -> None:
        with ExitStack() as stack:
            refuse_unfinished(folder)
            stack.enter_context(_held(folder))
            self._database = stack.enter_context(closing(Database(folder / FILE_NAME)))
            self._graphs = {name: _Graph(id, name) for name, id in self._database.graphs().items()}
            self._retired = Retired()
            self._creating = threading.Lock()
            self._open = stack.pop_all()

    def close(self) -> None:
        self._open.close()

    def names(self) -> list[str]:
        return sorted(self._graphs.copy())

    def create(
        self, name: str, content: Snapshot | None = None, receipt: str | None = None
    ) -> bool:
        """Make a graph, unless there is one of this name. Say whether it is new.

        It is empty, or appears with the whole of `content`, which no other graph may share.
        """
        check_title(name, "graph")
        with self._creating:
            if name in self._graphs:
                return False
            first = content or Snapshot.empty()
            id = self._database.create(name, first, receipt)
            self._graphs[name] = _Graph(id, name, content, time.monotonic(), first.lineage)
            return True

    def drop(self, name: str, waiting: Waiting = lambda: None) -> None:
        with self._writing(name, waiting) as graph, self._creating:
            self._database.drop(graph.id)
            del self._graphs[name]
            self._unload(graph)

    def snapshot(self, name: str) -> Snapshot:
        """The graph as of its last commit. It is read from disk on first use."""
        return self._loaded(self._graph(name))

    @contextmanager
    def write(
        self,
        name: str,
        waiting: Waiting = lambda: None,
        receipt: str | None = None,
        reserve: Reserve = lambda size: None,
    ) -> Iterator[Transaction]:
        """A transaction that is on disk when the block ends, or nowhere if it raises.

        If it changes the graph, its `receipt` is stored in the same commit.
        """
        with self._writing(name, waiting) as graph:
            before = self._loaded(graph)
            transaction = Transaction(before, reserve)
            yield transaction
            transaction.compact()
            if (after := transaction.snapshot) is not before:
                change = difference(before, after)
                try:
                    self._database.save(graph.id, after, change, receipt)
                except StorageFull:
                    raise
                except BaseException:
                    self._unload(graph)  # Only the file knows whether it has the write.
                    raise
                graph.snapshot = after
                self._retired.add(change)

    def receipts(self) -> set[str]:
        """The receipts of the last 1,000 writes that had one. They outlast a crash."""
        return self._database.receipts()

    @property
    def loaded_bytes(self) -> int:
        """The memory of the loaded graphs, and of what callers still hold of older snapshots."""
        snapshots = [graph.snapshot for graph in self._graphs.copy().values()]
        return sum(snapshot.nbytes for snapshot in snapshots if snapshot) + self._retired.nbytes

    def size(self, name: str) -> int:
        """About how many bytes a graph takes in memory, whether or not it is loaded."""
        graph = self._graph(name)
        snapshot = graph.snapshot
        return snapshot.nbytes if snapshot else self._database.memory_bytes(graph.id)

    def bytes_to_load(self, name: str) -> int:
        """About how much memory `snapshot` would add: none, for a graph that is loaded."""
        graph = self._graph(name)
        return 0 if graph.snapshot else self._database.memory_bytes(graph.id)

    def evict(self, bytes_wanted: int, keep: Set[str | None] = frozenset()) -> int:
        """Unload graphs, least recently used first, and return their size in bytes.

        The graphs named in `keep` and those being written stay. A caller's snapshot stays whole.
        """
        freed = 0
        for name, graph in sorted(self._graphs.copy().items(), key=lambda item: item[1].last_used):
            if freed < bytes_wanted and name not in keep and graph.writing.acquire(blocking=False):
                freed += self._unload(graph)
                graph.writing.release()
        return freed

    def _unload(self, graph: _Graph) -> int:
        """Let go of a graph's snapshot, and give its size in bytes."""
        snapshot, graph.snapshot = graph.snapshot, None
        if not snapshot:
            return 0
        self._retired.add(difference(snapshot, Snapshot.empty()))
        return snapshot.nbytes

    def _graph(self, name: str) -> _Graph:
        if graph := self._graphs.get(name):
            return graph
        raise NotFound(f"There is no graph named {name!r}.")

    def _loaded(self, graph: _Graph) -> Snapshot:
        graph.last_used = time.monotonic()
        if snapshot := graph.snapshot:
            return snapshot
        with graph.loading:
            if not (snapshot := graph.snapshot):
                snapshot = graph.snapshot = self._database.load(graph.id, graph.name, graph.lineage)
            return snapshot

    @contextmanager
    def _writing(self, name: str, waiting: Waiting) -> Iterator[_Graph]:
        graph = self._graph(name)
        while not graph.writing.acquire(timeout=0.1):
            waiting()
        try:
            waiting()
            if self._graphs.get(name) is not graph:
                raise NotFound(f"The graph {name!r} has been dropped.")
            yield graph
        finally:
            graph.writing.release()


@contextmanager
def _held(folder: Path) -> Iterator[None]:
    """Hold the folder by a lock that the system frees however the process ends."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise FolderUnusable(f"{folder} cannot be the data folder: {error.strerror}.") from error
    with explained(folder):
        lock = connect(folder / "lock", "rwc")
    with closing(lock):
        with explained(folder):
            try:
                lock.executescript(
                    "PRAGMA busy_timeout = 0; PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE"
                )
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY":
                    raise
                raise FolderUnusable(
                    f"Another Densigraph process is using {folder}. "
                    "Stop it, or choose another data folder."
                ) from error
        yield
