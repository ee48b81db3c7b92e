"""INSERT: the patterns' literals make one small table, which is repeated for each of the rows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.gql.errors import QueryError
from densigraph.app.gql.expressions import Compiler
from densigraph.app.gql.frame import Frame, Positions, Variable
from densigraph.app.gql.matching import bound
from densigraph.app.gql.syntax import Expression, Insert, Pattern
from densigraph.app.gql.values import (
    BOOLEAN,
    EDGE,
    FLOAT,
    INTEGER,
    NODE,
    NULL,
    STRING,
    TIME,
    Value,
    describe,
)
from densigraph.graph_store.files.rows import rows_to_table
from densigraph.graph_store.ids import fresh_ids

_STORABLE = (NULL, BOOLEAN, INTEGER, FLOAT, STRING, TIME)
_RESERVED = {"_id", "_labels", "_from", "_to", "_label"}


def storable(compiler: Compiler, expression: Expression) -> Value:
    value = compiler.value(expression)
    if (value.type.value_type if pa.types.is_list(value.type) else value.type) not in _STORABLE:
        raise QueryError(
            "A property holds a boolean, number, string or datetime, or a list of these, "
            f"but this is {describe(value.type)}.",
            expression.start_pos,
        )
    return value


def check_names(properties: Mapping[str, Expression], but: str = "") -> None:
    for name in properties.keys() & _RESERVED - {but}:
        raise QueryError(f"{name} cannot be given a value here.", properties[name].start_pos)


def label_names(labels: Expression | None) -> list[str]:
    parts = list(labels.walk()) if labels else []
    for part in parts:
        if part.operator not in ("label", "AND"):
            raise QueryError("Labels are given as :A or :A&B here.", part.start_pos)
    return list(dict.fromkeys(part.detail for part in parts if part.operator == "label"))


def insert(frame: Frame, clause: Insert) -> tuple[int, int]:
    """Add the paths once for each of the frame's rows. Gives the numbers of nodes and edges."""
    plan, transaction = _Plan(frame, clause), frame.transaction
    computed = iter(frame.settle(plan.computed()))
    nodes, edges = (_Batch(frame, patterns, computed) for patterns in (plan.nodes, plan.edges))
    before, repeats = frame.snapshot, frame.sources[0].size
    ids = nodes.ids()
    if len(ids):
        table = nodes.literals(lambda labels: {"_labels": labels}).append_column("_id", ids)
        if transaction.add_nodes(table).created < len(ids):
            taken = np.flatnonzero(before.rows_of(ids) >= 0)
            raise nodes.duplicate(ids, taken)
    if edges.size:
        held = [before.node_ids.take(frame.variables[name].settled) for name in plan.matched]
        ids = pa.concat_arrays([*held, ids])
        table = edges.literals(lambda labels: {"_label": labels[0] if labels else None})
        for name, ends in zip(("_from", "_to"), zip(*plan.ends, strict=True), strict=True):
            places = (np.array(ends)[:, None] + len(held)) * repeats + np.arange(repeats)
            table = table.append_column(name, frame.limits.take(ids, places.ravel()))
        transaction.add_edges(table)
    nodes.finish(NODE, before.node_count, transaction.set_node_properties)
    if plan.edges:  # counting the edges takes a pass over them
        edges.finish(EDGE, before.edge_count, transaction.set_edge_properties)
    return nodes.size, edges.size


class _Plan:
    """The nodes and edges to make. An end is a place in `nodes`, or below 0 one in `matched`."""

    def __init__(self, frame: Frame, clause: Insert) -> None:
        self.frame = frame
        self.nodes: list[Pattern] = []
        self.edges: list[Pattern] = []
        self.ends: list[tuple[int, int]] = []
        self.matched: list[str] = []
        self.places: dict[str, int | None] = {}
        for path in clause.paths:
            places = [self._node(pattern) for pattern in path[::2]]
            for pattern, left, right in zip(path[1::2], places, places[1:], strict=False):
                self._edge(pattern)
                self.ends.append((left, right) if pattern.direction == "right" else (right, left))
        self.matched.reverse()

    def computed(self) -> list[Value]:
        compiler = Compiler(self.frame)
        patterns = (*self.nodes, *self.edges)
        return [storable(compiler, value) for each in patterns for _, value in _computed(each)]

    def _node(self, pattern: Pattern) -> int:
        name = pattern.variable
        if name is not None and name not in self.places and bound(self.frame, pattern, NODE):
            self.matched.append(name)
            self.places[name] = -len(self.matched)
        if name is None or name not in self.places:
            self._declare(pattern, len(self.nodes))
            self.nodes.append(pattern)
            return len(self.nodes) - 1
        place = self.places[name]
        if place is None or pattern.labels or pattern.properties or pattern.where:
            message = f"{name} is already defined. Write ({name}) for that node, or use a new name."
            raise QueryError(message, pattern.at)
        return place

    def _edge(self, pattern: Pattern) -> None:
        if pattern.direction == "any":
            raise QueryError("An inserted edge needs a direction: -[]-> or <-[]-.", pattern.at)
        if pattern.variable in self.places or pattern.variable in self.frame.variables:
            raise QueryError(f"{pattern.variable} is already defined.", pattern.at)
        if len(label_names(pattern.labels)) > 1:
            raise QueryError("An edge has one label.", pattern.at)
        self._declare(pattern, None)
        self.edges.append(pattern)

    def _declare(self, pattern: Pattern, place: int | None) -> None:
        if pattern.where:
            raise QueryError("INSERT takes no WHERE.", pattern.where.start_pos)
        check_names(pattern.properties, but="" if place is None else "_id")
        if pattern.variable is not None:
            self.places[pattern.variable] = place


def _computed(pattern: Pattern) -> list[tuple[str, Expression]]:
    return [entry for entry in pattern.properties.items() if entry[1].operator != "literal"]


class _Batch:
    """New nodes, or new edges: the first pattern's for every row, then the second's, and so on."""

    def __init__(self, frame: Frame, patterns: list[Pattern], arrays: Iterator[pa.Array]) -> None:
        self.frame, self.patterns = frame, patterns
        self.repeats = frame.sources[0].size
        self.size = len(patterns) * self.repeats
        frame.limits.check(64 * self.size)
        self.places = np.arange(self.size).reshape(len(patterns), self.repeats)
        self.computed = [{name: next(arrays) for name, _ in _computed(each)} for each in patterns]

    def literals(self, labelled: Callable[[list[str]], dict[str, Any]]) -> pa.Table:
        rows = [
            labelled(label_names(pattern.labels))
            | {
                name: value.detail
                for name, value in pattern.properties.items()
                if value.operator == "literal" and name != "_id"
            }
            for pattern in self.patterns
        ]
        return self.frame.limits.take(rows_to_table(rows), self.places.ravel() // self.repeats)

    def ids(self) -> pa.Array:
        """The `_id` of each node: its pattern's literal, its computed one, or a fresh one."""
        literals = [_literal_id(pattern) for pattern in self.patterns]
        ids = pa.array(literals, STRING).take(np.repeat(np.arange(len(literals)), self.repeats))
        computed = [each.pop("_id", None) for each in self.computed]
        given = [
            _computed_ids(array, pattern)
            for array, pattern in zip(computed, self.patterns, strict=True)
            if array is not None
        ]
        if given:
            mask = np.repeat([array is not None for array in computed], self.repeats)
            ids = pc.replace_with_mask(ids, pa.array(mask), pa.concat_arrays(given))
        return pc.coalesce(
            ids, fresh_ids(self.frame.snapshot.node_set.next_key + self.places.ravel())
        )

    def duplicate(self, ids: pa.Array, taken: Positions) -> QueryError:
        """The error for ids of which those at `taken` are in the graph, or else one repeats."""
        if not len(taken):
            taken = np.flatnonzero(pc.index_in(ids, ids).to_numpy() != np.arange(len(ids)))
        place = int(taken[0])
        return QueryError(
            f"There is already a node with _id {ids[place].as_py()!r}. MATCH it to link to it or "
            "to SET its properties.",
            self.patterns[place // self.repeats].at,
        )

    def finish(self, type: pa.DataType, first_row: int, store: Callable[..., object]) -> None:
        """Store the computed properties, and define the variables."""
        groups = defaultdict(list)
        each = zip(self.patterns, self.places + first_row, self.computed, strict=True)
        for pattern, rows, columns in each:
            for name, array in columns.items():
                groups[name, array.type].append((rows, array))
            if pattern.variable is not None:
                self.frame.variables[pattern.variable] = Variable(type, self.frame.sources[0], rows)
        for (name, _), parts in groups.items():
            places, arrays = zip(*parts, strict=True)
            store(np.concatenate(places), {name: pa.concat_arrays(arrays)})


def _literal_id(pattern: Pattern) -> str | None:
    given = pattern.properties.get("_id")
    if given is None or given.operator != "literal":
        return None
    if type(given.detail) not in (str, int):
        raise _not_an_id(pattern)
    return str(given.detail)


def _computed_ids(array: pa.Array, pattern: Pattern) -> pa.Array:
    if array.null_count or (len(array) and array.type not in (STRING, INTEGER)):
        raise _not_an_id(pattern)
    return array.cast(STRING) if len(array) else pa.array([], STRING)


def _not_an_id(pattern: Pattern) -> QueryError:
    return QueryError("An _id is a string or an integer.", pattern.properties["_id"].start_pos)
