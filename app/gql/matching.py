"""MATCH: chooses where a pattern starts, follows its edges from there, and tests as it goes."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import syntax, values
from densigraph.app.expressions.errors import BadValue
from densigraph.app.expressions.rows import Rows, gathered, in_parts
from densigraph.app.expressions.syntax import Expression
from densigraph.app.expressions.values import EDGE, NODE
from densigraph.app.gql import expansion, paths, starts
from densigraph.app.gql.patterns import Link, parts_of, path_values, repeats_no_node
from densigraph.app.gql.plan import Needs
from densigraph.app.gql.run import Batches, Run, integers, numbered, without

ROW = syntax.hidden("row")
"""The row, of those that a MATCH is given, from which each match comes."""
_MANY_STARTS = 0.25
"""From a greater share of the nodes, it is quicker to read all the edges in order."""


def match(run: Run, clause: syntax.Match, batches: Batches, needs: Needs) -> Batches:
    """Each row with each of its matches. No two edges of one MATCH are the same edge."""
    matcher = None
    for batch in batches:
        if matcher is None:
            matcher = Matcher(run, clause, batch, needs)
        elif not batch.size:
            continue
        for rows in matcher.matches(batch):
            yield without(rows, ROW)


class Matcher:
    """The steps that match a pattern. Each defines variables, or drops rows that fail a test."""

    def __init__(self, run: Run, clause: syntax.Match, rows: Rows, needs: Needs) -> None:
        self.run, self.clause, self.needs = run, clause, needs
        self.types, self.links, self.tests = parts_of(run, clause, rows)
        self.given = [name for name in self.types if name in rows.columns]
        self.unbound = [name for name in self.types if name not in rows.columns]
        self.new = list(self.unbound)
        self.in_order = True
        """Whether the steps give the matches in the order that the language defines."""
        self._steps: list[Callable[[Rows], Batches]] = []
        """None may refer to the matcher: the cycle would keep the graph after the statement."""
        self._waiting, self._paths = list(self.tests), list(clause.paths)
        self._tester = _Tester(run, self.tests)
        self._add_tests()
        while self.links or NODE in map(self.types.get, self.unbound):
            self._add_step()
            self._add_tests()
        self._steps.append(partial(self._tester.last, set(self._waiting)))

    def matches(self, rows: Rows, keep_row: bool = False) -> Batches:
        """The matches of a batch. With `keep_row` they have `ROW`."""
        is_endless = not self.needs.all_rows and self._lists_paths()
        sorts = self.needs.order and not is_endless and (self.clause.optional or not self.in_order)
        if sorts or keep_row or self.clause.optional:
            rows = numbered(rows, ROW)
        batches = iter([self._with_given(rows)])
        for step in self._steps:
            batches = _each(step, batches)
        if self.clause.optional:
            batches = self._or_nulls(rows, batches)
        if sorts:
            batches = self._sorted(gathered(batches, self.run.limits))
        named = (name for name in self.new if not syntax.is_hidden(name) or self._is_path(name))
        shown = [*rows.columns, *named]
        return (batch.only(shown) for batch in batches)

    def _is_path(self, name: str) -> bool:
        return bool(self.types[name] == values.PATH)

    def _lists_paths(self) -> bool:
        listed = (path for path in self.clause.paths if path.shortest != "any")
        return any(element.hops for path in listed for element in path.elements)

    def _with_given(self, rows: Rows) -> Rows:
        """The rows in which the pattern's earlier variables are not null, as plain columns."""
        for name in self.given:
            column = values.cast(rows.array(name, self.run.limits), self.types[name])
            rows = rows.defining({name: column})
            if column.null_count:
                rows = rows.where(np.asarray(column.is_valid()))
        return rows

    def _or_nulls(self, rows: Rows, batches: Batches) -> Batches:
        missed = np.ones(rows.size, np.bool_)
        for batch in batches:
            missed[integers(batch, ROW)] = False
            yield batch
        rows = rows.where(missed)
        yield rows.defining({name: pa.nulls(rows.size, self.types[name]) for name in self.new})

    def _sorted(self, rows: Rows) -> Batches:
        """By the given row, then by each node and edge in the order in which they are written."""
        names = [] if self.in_order else [n for n in self.new if self.types[n] in (NODE, EDGE)]
        order = np.lexsort([integers(rows, name) for name in reversed([ROW, *names])])
        return rows.take(order).batches(self.run.most_batch_rows)

    # Choosing the steps

    def _add_step(self) -> None:
        turned = [link.reversed() for link in self.links]
        ready = [link for link in (*self.links, *turned) if link.near not in self.unbound]
        if NODE in map(self.types.get, self.unbound):
            ready = [link for link in ready if link.outer_variables().isdisjoint(self.unbound)]
        if not ready:
            return self._add_start()
        link = min(ready, key=lambda link: (link.hops is not None, link.far in self.unbound))
        if link.hops and link.far in self.unbound and self._is_searched(link):
            end = self._nodes(link.far)
            if end.are_few():  # a search that knows its targets can stop at them, or start there
                return self._start(end)
        self.links.remove(link.reversed() if link.is_reversed else link)
        if not link.hops:
            answered = None if self.clause.optional else self.needs.answered
            self._steps.append(partial(expansion.expand, self.run, link, answered))
        elif self._is_searched(link):
            self._steps.append(partial(paths.search, self.run, link, self._is_read(link)))
        else:
            self._steps.append(partial(paths.trails, self.run, link, self._is_read(link)))
        self.in_order &= link.hops is None
        return self._bind(link.variable, link.far)

    def _add_start(self) -> None:
        for link in self.links:
            if link.variable not in self.unbound:
                return self._add_edges(link)
        choices = [self._nodes(name) for name in self.unbound if self.types[name] == NODE]
        if self.needs.order and not any(link.hops for link in self.links):
            # A mere filter is not worth the sort that starting from a later node would need.
            best = min(choices, key=lambda nodes: min(nodes.start.rank, starts.FILTERED))
        else:
            least = min(nodes.start.rank for nodes in choices)
            best, *rivals = (nodes for nodes in choices if nodes.start.rank == least)
            best = min(best, *rivals, key=starts.Nodes.share) if rivals else best
        if best.start.rank == starts.ALL and not self.needs.order and best.share() > _MANY_STARTS:
            for link in self.links:
                if link.near == best.start.variable and not link.hops and link.direction != "any":
                    return self._add_edges(link)
        return self._start(best)

    def _nodes(self, name: str) -> starts.Nodes:
        return starts.Nodes(self.run, starts.start_at(name, self._waiting, self.unbound))

    def _add_edges(self, link: Link) -> None:
        self.links.remove(link)
        self._steps.append(partial(expansion.from_edges, self.run, link))
        self._bind(link.near, link.variable, link.far)
        # The edges are read in order, and their nodes at random, so their own tests go first.
        self._waiting.sort(key=lambda test: test.variables != {link.variable})
        self.in_order = False

    def _start(self, nodes: starts.Nodes) -> None:
        self._steps.append(nodes.join)
        self._bind(nodes.start.variable)

    def _bind(self, *names: str) -> None:
        for name in names:
            if name in self.unbound:
                earlier = self.unbound[: self.unbound.index(name)]
                self.in_order &= all(map(self._is_path, earlier))
                self.unbound.remove(name)

    def _is_read(self, link: Link) -> bool:
        """Whether anything looks at the edges of a run of them."""
        holders = [path for path in self.clause.paths if link.variable in syntax.names_in(path)]
        if any(path.mode != "TRAIL" or self._is_used(path.variable) for path in holders):
            return True
        return self._is_used(link.variable)

    def _is_used(self, name: str | None) -> bool:
        tests = [*self.tests, *(test for link in self.links for test in link.tests)]
        own = {test for link in self.links if link.variable == name for test in link.tests}
        is_tested = any(name in test.variables for test in tests if test not in own)
        return name is not None and (self.needs.reads(name) or is_tested)

    def _is_searched(self, link: Link) -> bool:
        """Whether one path to each node is enough, so that a breadth-first search serves."""
        assert link.hops
        only_ends = not self.needs.duplicates and not self._is_read(link)
        return link.shortest is not None or (only_ends and link.hops.least <= 1)

    def _add_tests(self) -> None:
        """Add the paths that are complete, and the tests whose variables are all defined."""
        for path in list(self._paths):
            if all(element.variable not in self.unbound for element in path.elements):
                self._paths.remove(path)
                if path.mode != "TRAIL" or self._is_used(path.variable):
                    self._steps.append(partial(_with_path, self.run, path))
                self._bind(path.variable or "")
        is_ready = [
            not test.is_random and test.variables.isdisjoint(self.unbound) for test in self._waiting
        ]
        ready = [test for test, now in zip(self._waiting, is_ready, strict=True) if now]
        self._waiting = [test for test, now in zip(self._waiting, is_ready, strict=True) if not now]
        if ready:
            self._steps.append(partial(self._tester.early, ready))


class _Tester:
    """Applies the tests of a pattern, each as early as it can be."""

    def __init__(self, run: Run, tests: list[Expression]) -> None:
        self._run, self._tests = run, tests
        self._put_off: set[Expression] = set()

    def early(self, tests: list[Expression], rows: Rows) -> Batches:
        """The rows that pass tests whose variables are all defined."""
        return in_parts(rows, partial(self._passing, tests))

    def _passing(self, tests: list[Expression], rows: Rows) -> Rows:
        """A test that fails on a row, which may never match, is put off until the rest is done."""
        for test in tests:
            if test not in self._put_off:
                try:
                    rows = rows.where(self._run.passes(test, rows))
                except BadValue:
                    self._put_off.add(test)
        return rows

    def last(self, waiting: set[Expression], rows: Rows) -> Batches:
        """The matches that pass the tests which are still waiting, or were put off."""
        batches = iter([rows])
        for test in self._tests if waiting or self._put_off else ():
            if test in waiting or test in self._put_off:
                batches = iter(list(self._run.filtered(batches, test)))
        return batches


def _with_path(run: Run, path: syntax.Path, rows: Rows) -> Batches:
    found = path_values(run, path, rows)
    rows = rows.defining({path.variable: found} if path.variable else {})
    if path.mode != "TRAIL":
        rows = rows.where(repeats_no_node(found, may_close=path.mode == "SIMPLE"))
    yield rows


def _each(step: Callable[[Rows], Batches], batches: Batches) -> Batches:
    """A step over all the batches. Only the first may have no rows."""
    for place, batch in enumerate(batches):
        if batch.size or not place:
            yield from step(batch)
