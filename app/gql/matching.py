"""MATCH: each node and edge of a pattern is a table, and the pattern is the join between them."""

from itertools import combinations

import numpy as np
import pyarrow as pa

from densigraph.app.gql.errors import QueryError
from densigraph.app.gql.expressions import Compiler, comparison
from densigraph.app.gql.frame import Frame, Positions, Variable
from densigraph.app.gql.syntax import Expression, Match, Pattern
from densigraph.app.gql.values import EDGE, NODE, describe


def match(frame: Frame, clause: Match) -> None:
    """Join the matches to the frame's rows. No two edges of one MATCH are the same edge."""
    found: list[tuple[Pattern, Variable]] = []
    for path in clause.paths:
        node = _node(frame, path[0])
        found.append((path[0], node))
        for link, to in zip(path[1::2], path[2::2], strict=True):
            edge, node = _step(frame, node, link, to)
            found += [(link, edge), (to, node)]
    edges = [element.value().sql for _, element in found if element.type == EDGE]
    frame.conditions += [f"{one} <> {other}" for one, other in combinations(edges, 2)]

    compiler = Compiler(frame)
    for pattern, element in found:
        if pattern.labels:
            frame.conditions.append(compiler.labelled(element, pattern.labels))
        for name, wanted in pattern.properties.items():
            held = compiler.property(element, name)
            equal = comparison("=", held, compiler.value(wanted), wanted.start_pos)
            (frame.links if name == "_id" else frame.conditions).append(equal.sql)
    for where in filter(None, [*(pattern.where for pattern, _ in found), clause.where]):
        require(frame, where)


def require(frame: Frame, test: Expression) -> None:
    """Keep the rows that pass."""
    if test.operator == "AND":
        for operand in test.operands:
            require(frame, operand)
        return
    sql = Compiler(frame).condition(test)
    is_link = test.operator == "=" and any(_identifies(frame, side) for side in test.operands)
    (frame.links if is_link else frame.conditions).append(sql)


def _identifies(frame: Frame, side: Expression) -> bool:
    if side.operator == "variable":
        return frame.variable(side).type in (NODE, EDGE)
    readers = [("property", "_id"), ("function", "id"), ("function", "element_id")]
    return (side.operator, side.detail) in readers


def bound(frame: Frame, pattern: Pattern, type: pa.DataType) -> Variable | None:
    """What the pattern's variable already stands for, which must be of that type."""
    variable = None if pattern.variable is None else frame.variables.get(pattern.variable)
    if variable and variable.type != type:
        message = f"{pattern.variable} is {describe(variable.type)}, not {describe(type)}."
        raise QueryError(message, pattern.at)
    return variable


def _node(frame: Frame, pattern: Pattern, reached: Positions | None = None) -> Variable:
    """The node's table holds only the one with its literal `_id`, or only those `reached`."""
    if node := bound(frame, pattern, NODE):
        return node
    snapshot = frame.snapshot
    rows: Positions | None = None
    given = pattern.properties.get("_id")
    if given and given.operator == "literal" and isinstance(given.detail, str):
        rows = snapshot.rows_of(pa.array([given.detail]))
        rows = rows[rows >= 0]
    elif reached is not None:
        rows = np.flatnonzero(np.bincount(reached))
    node = Variable(
        NODE, frame.add_source(snapshot.node_count if rows is None else len(rows)), rows
    )
    if pattern.variable is not None:
        frame.variables[pattern.variable] = node
    return node


def _step(frame: Frame, left: Variable, link: Pattern, to: Pattern) -> tuple[Variable, Variable]:
    """Join an edge, and the node on its right, to the node on its left."""
    rows, near, far = _ways(frame, left, link)
    source = frame.add_source(len(near))
    edge = Variable(EDGE, source, rows)
    if earlier := bound(frame, link, EDGE):
        frame.links.append(f"{edge.value().sql} = {earlier.value().sql}")
    elif link.variable is not None:
        frame.variables[link.variable] = edge
    right = _node(frame, to, None if left.rows is None else far)
    frame.links.append(f"{source.column('near', lambda: near)} = {left.value().sql}")
    frame.links.append(f"{source.column('far', lambda: far)} = {right.value().sql}")
    return edge, right


def _ways(
    frame: Frame, left: Variable, link: Pattern
) -> tuple[Positions | None, Positions, Positions]:
    """The edges that may lead on from `left`, None for all, and their near and far ends."""
    near, far = frame.snapshot.edge_ends[:: -1 if link.direction == "left" else 1]
    if left.rows is None and link.direction != "any":
        return None, near, far
    possible = np.full(frame.snapshot.node_count, left.rows is None)
    if left.rows is not None:
        possible[left.rows] = True
    ways = 2 * np.flatnonzero(possible[near])
    if link.direction == "any":  # an odd way goes backwards; a loop goes forwards only
        ways = np.sort(np.append(ways, 2 * np.flatnonzero(possible[far] & (near != far)) + 1))
    frame.limits.check(32 * len(ways))
    rows, backwards = ways // 2, ways % 2 == 1
    near, far = near[rows], far[rows]
    return rows, np.where(backwards, far, near), np.where(backwards, near, far)
