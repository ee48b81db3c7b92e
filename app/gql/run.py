"""What the steps of one statement share."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import syntax, values
from densigraph.app.expressions.errors import OverMemory
from densigraph.app.expressions.evaluator import Evaluator
from densigraph.app.expressions.limits import Limits
from densigraph.app.expressions.rows import Rows, in_parts
from densigraph.app.expressions.syntax import Expression
from densigraph.app.expressions.values import NODE, Indices
from densigraph.app.service.budget import Budget
from densigraph.app.service.task import Task
from densigraph.graph_store.transaction import Transaction, Values

Batches = Iterator[Rows]
"""There is always at least one, perhaps with no rows, so that every step checks its types."""

OUTER_ROW = syntax.hidden("outer row")
"""Within a subquery, the row of the statement around it from which each row comes."""

_FIRST_BATCH_ROWS, _MOST_BATCH_ROWS = 1024, 1 << 17
_MERGES_SHARE = 1 / 4
"""Merges of layers up to this part of a statement's memory need no reservation of their own."""


class TaskLimits(Limits):
    """Limits that also give way when a task is stopped."""

    def __init__(self, bytes: int, seconds: float, task: Task, budget: Budget) -> None:
        super().__init__(bytes, seconds)
        self.task, self._budget = task, budget

    def reserve(self, size: int) -> None:
        self._budget.hold(self.task, self.task.memory.size + size)

    def exceeded(self) -> OverMemory:
        return OverMemory(f"{super().exceeded()} The limit is a fifth of DENSIGRAPH_MEMORY_BUDGET.")

    def checkpoint(self) -> None:
        self.task.workers.checkpoint(0.0)
        super().checkpoint()

    def interruptible(self, interrupt: Callable[[], object]) -> AbstractContextManager[None]:
        return self.task.interruptible(interrupt)


class Run(Evaluator):
    """One attempt at a statement. Its expressions read `snapshot`, which each change renews."""

    def __init__(
        self, text: str, parameters: Mapping[str, Any], transaction: Transaction, limits: Limits
    ) -> None:
        super().__init__(transaction.snapshot, parameters, limits)
        self.text, self.transaction = text, transaction
        self.counts: Counter[str] = Counter()
        self.most_batch_rows = min(max(limits.bytes // 128, _FIRST_BATCH_ROWS), _MOST_BATCH_ROWS)
        self._batch_rows = _FIRST_BATCH_ROWS
        self._first_snapshot = transaction.snapshot
        self._merge_bytes = int(limits.bytes * _MERGES_SHARE)
        self._written: Counter[str] = Counter()

    def reserve_merges(self, count: int, names: Iterable[str]) -> None:
        """Reserve the stored layers that are copied when these columns get `count` more values."""
        self._written.update(dict.fromkeys(names, count))
        needed = self._first_snapshot.merge_bytes(self._written)
        if needed > self._merge_bytes:
            self.limits.reserve(needed - self._merge_bytes)
            self._merge_bytes = needed

    def set_properties(self, type: pa.DataType, rows: Indices, columns: Values) -> None:
        """Give nodes, or edges, their values."""
        self.reserve_merges(len(rows), columns)
        if type == NODE:
            self.transaction.set_node_properties(rows, columns)
        else:
            self.transaction.set_edge_properties(rows, columns)

    def see_changes(self) -> None:
        self.snapshot = self.transaction.snapshot
        self.limits.checkpoint()

    def ranges(self, total: int, weight: float = 1) -> Iterator[tuple[int, int]]:
        """Cut so many rows into batches. The first are small, so that a LIMIT ends work early.

        `weight` is how much a row takes, beside the usual one.
        """
        start = 0
        while True:
            self.limits.checkpoint()
            stop = min(start + max(int(self._batch_rows / weight), 1), total)
            yield start, stop
            if stop == total:
                return
            start, self._batch_rows = stop, min(8 * self._batch_rows, self.most_batch_rows)

    def spread(self, counts: Indices, weight: int = 1) -> Iterator[tuple[Indices, Indices]]:
        """Give row i `counts[i]` new rows. For each batch: their i, and their place in it."""
        offsets = values.offsets_of(counts)
        for start, stop in self.ranges(int(offsets[-1]), weight):
            if stop - start == offsets[-1]:
                owners = np.arange(len(counts)).repeat(counts)
                yield owners, np.arange(stop) - offsets[owners]
                return
            first = int(offsets.searchsorted(start, "right")) - 1
            last = max(int(offsets.searchsorted(stop, "left")), first)
            ends = offsets[first : last + 1].clip(start, stop)
            owners = np.repeat(np.arange(first, last), ends[1:] - ends[:-1])
            yield owners, np.arange(start, stop) - offsets[owners]

    def filtered(self, batches: Batches, condition: Expression) -> Batches:
        for batch in batches:
            yield from in_parts(batch, lambda rows: rows.where(self.passes(condition, rows)))


def prefixed(first: Rows, batches: Batches) -> Batches:
    """A batch that was already taken, and then the rest that have rows."""
    yield first
    yield from (batch for batch in batches if batch.size)


def numbered(rows: Rows, name: str) -> Rows:
    """The rows, each with its number as a variable."""
    return rows.defining({name: pa.array(np.arange(rows.size))})


def integers(rows: Rows, name: str) -> Indices:
    """A variable that holds numbers, nodes or edges, with -1 for null."""
    column = rows.columns[name]
    if isinstance(column, pa.Array):
        return values.numbers(column)
    return values.numbers(column.values)[column.indices]


def without(rows: Rows, *names: str) -> Rows:
    return rows.only(name for name in rows.columns if name not in names)
