"""A MATCH taken apart: its nodes, the links between them, and the tests that they must pass."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import lists, syntax, values
from densigraph.app.expressions.errors import QueryError, unsupported
from densigraph.app.expressions.rows import Rows
from densigraph.app.expressions.syntax import Expression, Hops, Path, Pattern
from densigraph.app.expressions.values import EDGE, NODE, PATH, describe
from densigraph.app.gql.run import Run, integers

MAX_ELEMENTS = 100
_OPPOSITE = {"right": "left", "left": "right", "any": "any"}
_ENDS = ("startnode", "endnode")


class Link(NamedTuple):
    """An edge of a pattern, or a run of edges, as it is followed from `near` to `far`."""

    near: str
    variable: str
    far: str
    direction: str
    labels: Expression | None
    hops: Hops | None
    shortest: str | None
    tests: list[Expression]
    """What each edge of a run must pass, besides its labels. In them, `variable` is that edge."""
    is_reversed: bool = False
    """Whether it is followed from right to left."""

    def outer_variables(self) -> frozenset[str]:
        """The variables that its tests read, other than its own edge."""
        return frozenset[str]().union(*(test.variables for test in self.tests)) - {self.variable}

    def reversed(self) -> "Link":
        turned = self._replace(near=self.far, far=self.near, direction=_OPPOSITE[self.direction])
        return turned._replace(is_reversed=not self.is_reversed)


class Parts(NamedTuple):
    types: dict[str, pa.DataType]
    """The type of each variable, in the order in which they are written."""
    links: list[Link]
    tests: list[Expression]


def parts_of(run: Run, clause: syntax.Match, rows: Rows) -> Parts:
    """`rows` has the variables that are defined already."""
    if sum(len(path.elements) for path in clause.paths) > MAX_ELEMENTS:
        raise QueryError(f"A MATCH may have {MAX_ELEMENTS} nodes and edges.")
    parts = Parts({}, [], [])
    for path in clause.paths:
        elements = _checked(path)
        if path.variable is not None:
            _declare(parts, path.variable, PATH, rows, elements[0].at)
        for place, element in enumerate(elements):
            tests = _tests_of(run, element)
            type = NODE if place % 2 == 0 else pa.list_(EDGE) if element.hops else EDGE
            _declare(parts, element.variable, type, rows, element.at)
            if element.hops and clause.where and (path.is_narrowed or not path.shortest):
                tests += _tests_of_each_edge(clause.where, path, element, rows)
            if element.direction:
                near, far = elements[place - 1].variable, elements[place + 1].variable
                link = Link(
                    *(near, element.variable, far, element.direction, element.labels),
                    *(element.hops, path.shortest, tests if element.hops else []),
                )
                parts.links.append(link)
            if not element.hops:
                parts.tests.extend(tests)
    parts.tests[:0] = _different_edges(parts.links)
    parts.tests.extend(clause.where.conjuncts() if clause.where else ())
    return parts


def properties_of(run: Run, pattern: Pattern) -> dict[str, Expression]:
    entries = run.entries(pattern.properties)
    if entries is None:
        raise QueryError("Properties are given as a map, such as {name: 'A'}.", pattern.at)
    return entries


def _checked(path: Path) -> list[Pattern]:
    if not path.shortest:
        return path.elements
    if len(path.elements) != 3:
        advice = "Write one edge between two nodes, as in (a)-[*]-(b)."
        raise unsupported("A shortest path of another shape", path.elements[0].at, advice)
    start, edge, end = path.elements
    if edge.hops and edge.hops.least > 1:
        advice = "Match p = (a)-[*2..6]->(b), and ORDER BY length(p) LIMIT 1."
        raise unsupported("A shortest path with a least length above 1", edge.at, advice)
    return [start, edge._replace(hops=edge.hops or Hops(1, 1)), end]


def _declare(parts: Parts, name: str, type: pa.DataType, rows: Rows, at: int) -> None:
    held = rows.type_of(name) if name in rows.columns else parts.types.get(name)
    if held is not None and type not in (NODE, EDGE):
        raise QueryError(f"{name} is already defined. Use a new name.", at)
    if held is not None and not values.fits(held, type):
        raise QueryError(f"{name} is {describe(held)}, not {describe(type)}.", at)
    parts.types[name] = type


def _tests_of(run: Run, pattern: Pattern) -> list[Expression]:
    element = syntax.variable(pattern.variable, pattern.at)
    tests = []
    if pattern.labels and pattern.direction is None:  # an edge's labels are in its link
        tests.append(element.made("labeled", element, pattern.labels))
    for name, value in properties_of(run, pattern).items():
        is_id = name == "_id" and pattern.direction is None
        wanted = value.made("as id", value) if is_id else value  # the number 7 is the id '7'
        tests.append(value.made("=", value.made("property", element, detail=name), wanted))
    return tests + (pattern.where.conjuncts() if pattern.where else [])


def _tests_of_each_edge(
    where: Expression, path: Path, edge: Pattern, rows: Rows
) -> list[Expression]:
    """Tests such as `all(r IN relationships(p) WHERE …)`, as tests of one edge of the path."""
    tests, element = [], syntax.variable(edge.variable)
    for whole in where.conjuncts():
        if whole.operator != "quantified" or whole.detail not in ("all", "none"):
            continue
        items, loop = whole.operands
        [test] = loop.operands
        if not loop.variables <= rows.columns.keys() or (test.can_fail and not path.shortest):
            continue
        test = test if whole.detail == "all" else test.made("NOT", test)
        members = []
        match items:
            case Expression("variable", _, edge.variable):
                members = [element]
            case Expression("function", [Expression("variable", _, path.variable)], name):
                if name in ("relationships", "edges"):
                    members = [element]
                elif name == "nodes":
                    members = [test.made("function", element, detail=end) for end in _ENDS]
        tests += [test.made("let", test, member, detail=loop.detail) for member in members]
    return tests


def _different_edges(links: list[Link]) -> list[Expression]:
    """The tests that no two edges of a MATCH are the same. A shortest path is sought on its own."""
    tests = []
    for pair in combinations((link for link in links if not link.shortest), 2):
        if _are_apart(*(link.labels for link in pair)):
            continue
        single, other = sorted(pair, key=lambda link: link.hops is not None)
        first, second = syntax.variable(single.variable), syntax.variable(other.variable)
        if single.hops:
            item = syntax.variable(syntax.hidden("item"))
            test = item.made("loop", item.made("IN", item, second), detail=(item.detail,))
            tests.append(first.made("quantified", first, test, detail="none"))
        elif other.hops:
            tests.append(first.made("NOT", first.made("IN", first, second)))
        else:
            tests.append(first.made("<>", first, second))
    return tests


def _are_apart(*labels: Expression | None) -> bool:
    """Whether no edge can fit both label expressions."""
    names = []
    for expression in labels:
        if expression is None or any(part.operator == "NOT" for part in expression.walk()):
            return False
        names.append({part.detail for part in expression.walk() if part.operator == "label"})
    return names[0].isdisjoint(names[1])


def path_values(run: Run, path: Path, rows: Rows) -> pa.Array:
    """The path in each row, whose nodes and edges are all variables of the rows."""
    edges = values.list_array(np.zeros(rows.size, np.int64), pa.array([], EDGE))
    for element in path.elements[1::2]:
        edges = lists.joined(edges, rows.array(element.variable, run.limits), run.limits)
    lengths, flat = values.lengths_of(edges), np.asarray(edges.flatten())
    # Each node is the one before it XOR both ends of the edge between them.
    sources, targets = run.snapshot.edge_ends
    starts = integers(rows, path.elements[0].variable)
    first_edges = values.offsets_of(lengths)[:-1]
    running = np.bitwise_xor.accumulate(np.insert(sources[flat] ^ targets[flat], first_edges, 0))
    first_nodes = first_edges + np.arange(rows.size)
    nodes = running ^ np.repeat(running[first_nodes] ^ starts, lengths + 1)
    fields = {"nodes": values.list_array(lengths + 1, pa.array(nodes, NODE)), "edges": edges}
    return values.map_array(fields, rows.size)


def repeats_no_node(paths: pa.Array, may_close: bool) -> values.Mask:
    """Which paths pass no node twice. If they `may_close`, they may end where they began."""
    nodes = paths.field("nodes")
    lengths, flat = values.lengths_of(nodes), np.asarray(nodes.flatten())
    owners = np.repeat(np.arange(len(paths)), lengths)
    distinct = np.bincount(np.unique(owners << 32 | flat) >> 32, minlength=len(paths))
    offsets = values.offsets_of(lengths)
    is_closed = (lengths > 1) & (flat[offsets[:-1]] == flat[offsets[1:] - 1])
    return np.asarray(distinct + (is_closed & may_close) == lengths)
