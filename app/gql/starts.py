"""The nodes at which a pattern starts: found by id, joined by value, or read one after another."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import elements, equality, values
from densigraph.app.expressions.errors import BadValue
from densigraph.app.expressions.rows import Rows, in_parts
from densigraph.app.expressions.syntax import Expression
from densigraph.app.expressions.values import NODE, NULL, STRING, Indices
from densigraph.app.gql.run import Batches, Run, integers

BY_ID, BY_VALUE, FILTERED, ALL = range(4)
_FEW, _SAMPLE = 64, 512


class Start(NamedTuple):
    """How the nodes for a variable can be found."""

    variable: str
    rank: int
    """The lower, the fewer nodes it is likely to give."""
    tests: list[Expression]
    """Those that read no other variable."""
    by_id: Expression | None
    """A test `n._id = …` or `n._id IN …`."""
    equalities: list[tuple[Expression, Expression]]
    """Pairs of a value of the node's, and an equal one that can be computed already."""


def start_at(variable: str, tests: list[Expression], unbound: list[str]) -> Start:
    tests = [test for test in tests if not test.is_random]
    own_tests = [test for test in tests if test.variables == {variable}]
    by_id, equalities = None, []
    for test in tests:
        if test.operator not in ("=", "IN"):
            continue
        for own, other in (test.operands, test.operands[::-1])[: 2 if test.operator == "=" else 1]:
            if own.variables != {variable} or not other.variables.isdisjoint(unbound):
                continue
            if _is_id(own) and by_id is None:
                by_id = test if own is test.operands[0] else test.made("=", own, other)
            elif test.operator == "=":
                equalities.append((own, other))
    is_filtered = any(test.operator != "labeled" for test in own_tests)
    rank = BY_ID if by_id else BY_VALUE if equalities else FILTERED if is_filtered else ALL
    return Start(variable, rank, own_tests, by_id, equalities)


def _is_id(side: Expression) -> bool:
    readers = [("property", "_id"), *(("function", f) for f in ("id", "element_id", "elementid"))]
    is_reader = (side.operator, side.detail) in readers and len(side.operands) == 1
    return is_reader and side.operands[0].operator == "variable"


class Nodes:
    """Pairs rows with the nodes that may fit them, in order of insertion.

    It may give too many, since the pattern's tests still follow, but never too few.
    """

    def __init__(self, run: Run, start: Start) -> None:
        self.run, self.start = run, start
        self._has_joined = False

    def share(self) -> float:
        """About what share of the graph's nodes have the labels."""
        snapshot = self.run.snapshot
        sample = np.arange(0, snapshot.node_count, snapshot.node_count // _SAMPLE + 1)
        fit = np.ones(len(sample), np.bool_)
        for test in self.start.tests:
            if test.operator == "labeled" and test.operands[0].operator == "variable":
                fit &= elements.labelled(snapshot, NODE, test.operands[1], sample)
        return float(fit.sum() / max(len(sample), 1))

    def are_few(self) -> bool:
        """Whether a row is likely to get only a few nodes."""
        if self.start.by_id or any(other.variables for _, other in self.start.equalities):
            return True
        return bool(self.start.tests) and len(self._candidates) <= _FEW

    def join(self, rows: Rows) -> Batches:
        for owners, nodes in self._pairs(rows):
            yield rows.take(owners).defining({self.start.variable: pa.array(nodes, NODE)})
        self._has_joined |= rows.size > 0

    def _pairs(self, rows: Rows) -> Iterator[tuple[Indices, Indices]]:
        try:
            if self.start.by_id and (found := self._by_id(self.start.by_id, rows)):
                return self._in_batches(*found)
            if rows.size <= 1 and not self._has_joined and "_candidates" not in vars(self):
                return self._all(rows.size, weight=1 if rows.columns else 0.5)
            if any(other.variables for _, other in self.start.equalities):
                return self._by_value(rows)
        except BadValue:
            pass  # the tests will raise it, if it comes from a row that matches
        nodes = self._candidates
        spread = self.run.spread(np.full(rows.size, len(nodes)))
        return ((owners, nodes[places]) for owners, places in spread)

    def _all(self, size: int, weight: float = 1) -> Iterator[tuple[Indices, Indices]]:
        for start, stop in self.run.ranges(size * self.run.snapshot.node_count, weight):
            yield np.zeros(stop - start, np.int32), np.arange(start, stop, dtype=np.int32)

    def _in_batches(self, owners: Indices, nodes: Indices) -> Iterator[tuple[Indices, Indices]]:
        for start, stop in self.run.ranges(len(owners)):
            yield owners[start:stop], nodes[start:stop]

    def _by_id(self, test: Expression, rows: Rows) -> tuple[Indices, Indices] | None:
        """Pairs of a row and a node, or None if the ids are no strings."""
        wanted = test.operands[1]
        if test.operator == "=":
            owners: Indices = np.arange(rows.size)
            ids = self.run.column(wanted, rows)
        else:
            owners, shared = self.run.lists(wanted, rows).spread()
            ids = self.run.limits.take(*shared)
        if ids.type not in (STRING, NULL):
            return None
        if len(ids) == 1:
            nodes: Indices = np.array([self.run.snapshot.row_of(ids[0].as_py() or "")], np.int32)
        else:
            nodes = self.run.snapshot.rows_of(ids)
        owners, nodes = owners[nodes >= 0], nodes[nodes >= 0]
        if test.operator == "=":
            return owners, nodes
        pairs = np.unique(owners << 32 | nodes)
        return pairs >> 32, pairs.astype(np.int32)

    def _by_value(self, rows: Rows) -> Iterator[tuple[Indices, Indices]]:
        """A hash join. Only the nodes whose values some row seeks are kept."""
        run, nodes = self.run, self._candidates
        run.limits.hold(32 * len(nodes))
        every = Rows(len(nodes), {self.start.variable: pa.array(nodes, NODE)})
        sides = []
        for own, other in self.start.equalities:
            if other.variables:
                wanted, stored = run.column(other, rows), run.column(own, every)
                run.check_comparable(own, stored.type, wanted.type)
                sides.append(values.unified([wanted, stored], "compare", own.start_pos))
        of_rows, of_nodes = zip(*sides, strict=True)
        sought, held = equality.row_codes(of_rows, of_nodes, run.limits)
        return ((owners, nodes[found]) for owners, found in equal_pairs(run, sought, held))

    @cached_property
    def _candidates(self) -> Indices:
        """The nodes that pass the tests which read nothing else."""
        name = self.start.variable

        def passing(rows: Rows) -> Indices:
            for test in self.start.tests:
                try:
                    rows = rows.where(self.run.passes(test, rows))
                except BadValue:
                    continue
            return integers(rows, name)

        every = (nodes for _, nodes in self._all(1))
        batches = (Rows(len(nodes), {name: pa.array(nodes, NODE)}) for nodes in every)
        nodes = np.concatenate([part for batch in batches for part in in_parts(batch, passing)])
        self.run.limits.hold(nodes.nbytes)
        return nodes


def equal_pairs(run: Run, sought: Indices, held: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Batches of the places in two arrays that have the same code, other than -1, in order."""
    places = np.flatnonzero(held >= 0)
    places = places[np.argsort(held[places], kind="stable")]
    codes = held[places]
    starts = codes.searchsorted(sought)
    for owners, steps in run.spread(codes.searchsorted(sought, "right") - starts):
        yield owners, places[starts[owners] + steps]
