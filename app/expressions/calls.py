"""Finds each function by its name, and holds those of lists, maps, elements and the clock."""

from collections.abc import Callable
from typing import TYPE_CHECKING
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.expressions import elements, functions, lists, times, values
from densigraph.app.expressions.errors import QueryError, unknown, unsupported
from densigraph.app.expressions.lists import Lists
from densigraph.app.expressions.rows import Rows, Shared
from densigraph.app.expressions.syntax import AGGREGATES, RANDOM, Expression
from densigraph.app.expressions.values import EDGE, NODE, NULL, PATH, STRING, describe

if TYPE_CHECKING:
    from densigraph.app.expressions.evaluator import Evaluator

SYNONYMS = {
    **dict.fromkeys(("char_length", "character_length", "cardinality"), "size"),
    **dict.fromkeys(("element_id", "elementid"), "id"),
    **dict.fromkeys(("localdatetime", "zoned_datetime", "local_datetime"), "datetime"),
    "ceiling": "ceil",
    "toupper": "upper",
    "tolower": "lower",
    "path_length": "length",
    "edges": "relationships",
    "tointegerornull": "tointeger",
    "tofloatornull": "tofloat",
}
CLOCK: dict[str, Callable[[pa.Array], pa.Array]] = {
    "datetime": lambda now: now,
    "date": times.to_date,
    "timestamp": lambda now: times.part_of(now, "epochMillis"),
}
"""What these functions give, of the time now, when they have no argument."""

_OF_LISTS: dict[str, Callable[[Lists], pa.Array]] = {
    "size": Lists.sizes,
    "length": Lists.sizes,
    "isempty": lambda held: pc.equal(held.sizes(), 0),
    "head": lambda held: held.item(pa.array([0])),
    "last": lambda held: held.item(pa.array([-1])),
    "tail": lambda held: held.slice(pa.array([1]), pa.array([2**62])),
    "reverse": Lists.reversed,
}
_OF_ELEMENTS: dict[str, tuple[pa.DataType, Callable[["Evaluator", pa.Array], pa.Array]]] = {
    "id": (NODE, lambda graph, nodes: graph.member(nodes, "_id")),
    "labels": (NODE, lambda graph, nodes: graph.member(nodes, "_labels")),
    "type": (EDGE, lambda graph, edges: graph.member(edges, "_label")),
    "startnode": (EDGE, lambda graph, edges: elements.end_of(graph.snapshot, edges, 0)),
    "endnode": (EDGE, lambda graph, edges: elements.end_of(graph.snapshot, edges, 1)),
    "nodes": (PATH, lambda graph, paths: graph.member(paths, "nodes")),
    "relationships": (PATH, lambda graph, paths: graph.member(paths, "edges")),
}
_OTHERS = ("coalesce", "nullif", "range", "keys", "properties", "timestamp", "exists", *RANDOM)
NAMES = (*AGGREGATES, *functions.FUNCTIONS, *SYNONYMS, *_OF_LISTS, *_OF_ELEMENTS, *_OTHERS)
_UNSUPPORTED = {
    "apoc": "The Expressions section of the GQL manual lists the functions.",
    "gds": "A procedure yields ids, so MATCH (n {_id: nodeId}) finds the node.",
    "point": "Keep coordinates as numbers, and compute with haversin() or sqrt().",
    **dict.fromkeys(("time", "localtime"), "Use datetime(), and its parts such as .hour."),
}
"""Advice for Neo4j's functions, by the first part of their name."""


def reads_clock(part: Expression) -> bool:
    is_bare_call = part.operator == "function" and not part.operands
    return is_bare_call and SYNONYMS.get(part.detail, part.detail) in CLOCK


def call(evaluator: "Evaluator", expression: Expression, rows: Rows) -> pa.Array:
    written, arguments, limits = expression.detail, expression.operands, evaluator.limits
    name = SYNONYMS.get(written, written)
    if expression.is_aggregate:
        raise QueryError(f"{name} can stand only in RETURN or WITH, and in no other aggregate.")
    if expression.operator == "distinct":
        raise QueryError("Only an aggregate takes DISTINCT.")
    if name == "coalesce" and arguments:
        return _coalesced(evaluator, arguments, rows)
    if name == "a slice":
        ends = (evaluator.value(end, rows) for end in arguments[1:])
        return evaluator.lists(arguments[0], rows).slice(*ends)
    if advice := _UNSUPPORTED.get(family := name.partition(".")[0]):
        raise unsupported(f"{family}()" if family == name else f"{family}.*", None, advice)
    if name not in NAMES:
        raise unknown("function", name, dict.fromkeys(NAMES), None)
    if name in _OF_LISTS and len(arguments) == 1:
        return _of_list(evaluator, name, Shared.of(evaluator.shared(arguments[0], rows), rows.size))

    operands = [evaluator.value(argument, rows) for argument in arguments]
    match name, operands:
        case _, [] if name in CLOCK:
            return CLOCK[name](evaluator.now)[: rows.size]
        case "rand", []:
            return pa.array(np.random.default_rng().random(rows.size))
        case "randomuuid", []:
            return pa.array([str(uuid4()) for _ in range(rows.size)], STRING)
        case "range", _:
            return lists.ranges(operands, limits)
        case "nullif", [value, other]:
            equal = functions.compare("=", value, other, limits).fill_null(False)
            return evaluator.either(equal, pa.nulls(len(equal)), value)
        case "properties", [owners]:
            return evaluator.properties(owners)
        case "keys", [owners]:
            return _keys(evaluator.properties(owners))
        case _, [owners] if name in _OF_ELEMENTS:
            type, read = _OF_ELEMENTS[name]
            if not values.fits(owners.type, type):
                is_id = (name, owners.type) == ("id", EDGE)
                hint = " Edges have no ids; compare them as they are, as in e < f." if is_id else ""
                raise QueryError(f"{written} does not apply to {describe(owners.type)}.{hint}")
            return read(evaluator, values.cast(owners, type))
        case _, [maps] if name in functions.FROM_MAPS and values.is_map(maps.type):
            return functions.FROM_MAPS[name](maps)
    if name not in functions.FUNCTIONS:
        raise QueryError(f"{written} has the wrong number of arguments.")
    return functions.apply(written, functions.FUNCTIONS[name], operands, limits)


def _of_list(evaluator: "Evaluator", name: str, column: Shared) -> pa.Array:
    """A function of lists. Some take strings too, and `length` takes paths."""
    held, limits = column.values, evaluator.limits
    of_text = functions.FUNCTIONS.get("size" if name == "length" else name)
    if of_text and not values.is_nested(held.type) and held.type != NULL:
        return functions.apply(name, of_text, [limits.take(*column)], limits)
    if name == "length" and held.type == PATH:
        column = Shared(evaluator.member(held, "edges"), column.indices)
    return _OF_LISTS[name](Lists(column, limits))


def _coalesced(evaluator: "Evaluator", arguments: tuple[Expression, ...], rows: Rows) -> pa.Array:
    result = evaluator.value(arguments[0], rows)
    for argument in arguments[1:]:
        missing = result.is_null()
        result = evaluator.either(missing, evaluator.where_needed(argument, rows, missing), result)
    return result


def _keys(maps: pa.Array) -> pa.Array:
    """For each map, the keys whose values are not null."""
    present = np.zeros((len(maps), maps.type.num_fields), np.bool_)
    for place, field in enumerate(maps.flatten()):
        present[:, place] = np.asarray(field.is_valid())
    names = pa.array(maps.type.names, STRING).take(np.nonzero(present)[1])
    return values.list_array(present.sum(axis=1), names, values.nulls_of(maps))
