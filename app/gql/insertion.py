"""INSERT: the patterns' literals make one small table, which is repeated for each of the rows."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.expressions import syntax, values
from densigraph.app.expressions.errors import QueryError
from densigraph.app.expressions.rows import Rows
from densigraph.app.expressions.syntax import Expression, Path, Pattern
from densigraph.app.expressions.values import (
    BOOLEAN,
    DATE,
    DURATION,
    EDGE,
    FLOAT,
    INTEGER,
    NODE,
    NULL,
    STRING,
    TIME,
    Indices,
    describe,
)
from densigraph.app.gql.patterns import path_values, properties_of
from densigraph.app.gql.run import Run, integers
from densigraph.graph_store.files.rows import rows_to_table
from densigraph.graph_store.values import untagged

RESERVED = {"_id", "_labels", "_from", "_to", "_label"}
_STORABLE = (NULL, BOOLEAN, INTEGER, FLOAT, STRING, TIME, DATE)


def storable(array: pa.Array, at: int) -> pa.Array:
    type = array.type.value_type if values.is_list(array.type) else array.type
    if type not in _STORABLE:
        hint = " Store its toString(), or a part such as .days." if type == DURATION else ""
        raise QueryError(
            "A property holds a boolean, number, string or datetime, or a list of these, "
            f"but this is {describe(array.type)}.{hint}",
            at,
        )
    return array


def check_names(properties: Mapping[str, Expression], but: str = "") -> None:
    for name in properties.keys() & RESERVED - {but}:
        raise QueryError(f"{name} cannot be given a value here.", properties[name].start_pos)


def label_names(labels: Expression | None) -> list[str]:
    parts = list(labels.walk()) if labels else []
    for part in parts:
        if part.operator not in ("label", "AND"):
            raise QueryError("Labels are given as :A or :A&B here.", part.start_pos)
    return list(dict.fromkeys(part.detail for part in parts if part.operator == "label"))


def insert(run: Run, paths: list[Path], rows: Rows) -> Rows:
    """Add the paths once for each of the rows, which come back with the new variables."""
    node_patterns, edge_patterns, ends = _new_elements(paths, rows)
    transaction, defined = run.transaction, dict(rows.columns)
    nodes = _Batch(run, node_patterns, rows, NODE)
    if nodes.size:
        table = nodes.literals(lambda labels: {"_labels": labels})
        run.reserve_merges(nodes.size, ["_id", *table.column_names])
        transaction.add_nodes(table.append_column("_id", nodes.ids()))
    defined |= nodes.finish(run.snapshot.node_count)
    run.see_changes()

    if edge_patterns:
        with_nodes = Rows(rows.size, defined)
        edges = _Batch(run, edge_patterns, with_nodes, EDGE)
        sources, targets = (_ends(with_nodes, side) for side in zip(*ends, strict=True))
        if edges.size:
            table = edges.literals(lambda labels: {"_label": labels[0] if labels else None})
            run.reserve_merges(edges.size, ["_from", "_to", *table.column_names])
            transaction.add_edges_between(sources, targets, table)
        if edges.needs_rows(paths):  # counting the edges takes a pass over them
            defined = defined | edges.finish(run.snapshot.edge_count)
        run.counts["edgesCreated"] += edges.size
        run.see_changes()
    run.counts["nodesCreated"] += nodes.size

    made = Rows(rows.size, defined)
    named = {path.variable: path_values(run, path, made) for path in paths if path.variable}
    shown = (name for name in defined if name in rows.columns or not syntax.is_hidden(name))
    return made.only(shown).defining(named)


def _new_elements(
    paths: list[Path], rows: Rows
) -> tuple[list[Pattern], list[Pattern], list[tuple[Pattern, Pattern]]]:
    """The nodes and the edges to make, and each edge's source and target."""
    nodes, edges, ends = [], [], []
    types = {name: rows.type_of(name) for name in rows.columns}
    for path in paths:
        if path.shortest or path.variable in types:
            message = "A new path takes a new name, and no search."
            raise QueryError(message, path.elements[0].at)
        for place, pattern in enumerate(path.elements):
            name, at = pattern.variable, pattern.at
            if pattern.where:
                raise QueryError("A new node or edge takes no WHERE.", pattern.where.start_pos)
            if pattern.direction:
                _check_edge(pattern, name in types)
                left, right = path.elements[place - 1], path.elements[place + 1]
                ends.append((left, right) if pattern.direction == "right" else (right, left))
                edges.append(pattern)
                types[name] = EDGE
            elif name not in types:
                nodes.append(pattern)
                types[name] = NODE
            elif not values.fits(types[name], NODE) or pattern.labels or pattern.properties:
                hint = f"Write ({name}) for that node, or use" if types[name] == NODE else "Use"
                raise QueryError(f"{name} is already defined. {hint} a new name.", at)
    return nodes, edges, ends


def _check_edge(pattern: Pattern, is_defined: bool) -> None:
    if pattern.direction == "any":
        raise QueryError("An inserted edge needs a direction: -[]-> or <-[]-.", pattern.at)
    if pattern.hops:
        raise QueryError("An inserted edge has no length.", pattern.at)
    if is_defined:
        raise QueryError(f"{pattern.variable} is already defined.", pattern.at)
    if len(label_names(pattern.labels)) > 1:
        raise QueryError("An edge has one label.", pattern.at)


def _ends(rows: Rows, patterns: tuple[Pattern, ...]) -> Indices:
    ends = np.concatenate([integers(rows, pattern.variable) for pattern in patterns])
    if len(absent := np.flatnonzero(ends < 0)):
        pattern = patterns[absent[0] // rows.size]
        message = f"{pattern.variable} is null in some row, and an edge needs two nodes."
        raise QueryError(f"{message} Filter those rows out first.", pattern.at)
    return ends


class _Batch:
    """New nodes, or new edges: the first pattern's for every row, then the second's, and so on."""

    def __init__(self, run: Run, patterns: list[Pattern], rows: Rows, type: pa.DataType) -> None:
        self.run, self.patterns, self.repeats, self.type = run, patterns, rows.size, type
        self.size = len(patterns) * rows.size
        run.limits.hold(64 * self.size)
        self.constants: list[dict[str, Any]] = []
        self.computed: list[dict[str, pa.Array]] = []
        held = 0
        for pattern in patterns:
            properties = properties_of(run, pattern)
            check_names(properties, but="_id" if type == NODE else "")
            self.constants.append({})
            self.computed.append({})
            for name, value in properties.items():
                if value.operator in ("literal", "parameter"):
                    self.constants[-1][name] = untagged(run.constant(value))
                else:
                    self.computed[-1][name] = array = storable(
                        run.column(value, rows), value.start_pos
                    )
                    run.limits.hold(held := held + array.nbytes)

    def literals(self, labelled: Callable[[list[str]], dict[str, Any]]) -> pa.Table:
        rows = [
            labelled(label_names(pattern.labels))
            | {name: value for name, value in constants.items() if name != "_id"}
            for pattern, constants in zip(self.patterns, self.constants, strict=True)
        ]
        table = rows_to_table(rows)
        if self.repeats == 1:
            return table
        self.run.limits.hold(table.nbytes * self.repeats)
        return table.take(np.repeat(np.arange(len(rows)), self.repeats))

    def ids(self) -> pa.Array:
        """The `_id` of each node: its pattern's literal, its computed one, or null."""
        literals = list(map(_literal_id, self.patterns, self.constants))
        each = np.repeat(np.arange(len(literals)), self.repeats)
        ids = self.run.limits.take(pa.array(literals, STRING), each)
        computed = [columns.pop("_id", None) for columns in self.computed]
        pairs = zip(self.patterns, computed, strict=True)
        if given := [
            _computed_ids(pattern, array) for pattern, array in pairs if array is not None
        ]:
            mask = np.repeat([array is not None for array in computed], self.repeats)
            ids = pc.replace_with_mask(ids, pa.array(mask), pa.concat_arrays(given))
        if ids.null_count < len(ids):
            self._check_new(ids)
        return ids

    def _check_new(self, ids: pa.Array) -> None:
        first = values.numbers(pc.index_in(ids, ids).cast(INTEGER))
        is_repeat = (first != np.arange(len(ids))) & np.asarray(ids.is_valid())
        if len(taken := np.flatnonzero((self.run.snapshot.rows_of(ids) >= 0) | is_repeat)):
            place = int(taken[0])
            raise QueryError(
                f"There is already a node with _id {ids[place].as_py()[:200]!r}. MATCH it to link "
                "to it or to SET its properties, or MERGE it by its _id alone.",
                self.patterns[place // self.repeats].at,
            )

    def needs_rows(self, paths: list[Path]) -> bool:
        """Whether `finish` has anything to do."""
        is_named = any(not syntax.is_hidden(pattern.variable) for pattern in self.patterns)
        return is_named or any(self.computed) or any(path.variable for path in paths)

    def finish(self, first_row: int) -> dict[str, pa.Array]:
        """Store the computed properties, and give each pattern's variable its column."""
        places = np.arange(first_row, first_row + self.size).reshape(
            len(self.patterns), self.repeats
        )
        groups = defaultdict(list)
        for rows, columns in zip(places, self.computed, strict=True):
            for name, array in columns.items():
                groups[name, array.type].append((rows, array))
        for (name, _), parts in groups.items() if self.size else ():
            rows_of_parts, arrays = zip(*parts, strict=True)
            self.run.set_properties(
                self.type, np.concatenate(rows_of_parts), {name: pa.concat_arrays(arrays)}
            )
        elements = pa.array(places.ravel(), self.type)
        return {
            pattern.variable: elements.slice(place * self.repeats, self.repeats)
            for place, pattern in enumerate(self.patterns)
        }


def _literal_id(pattern: Pattern, constants: dict[str, Any]) -> str | None:
    if "_id" not in constants:
        return None
    if type(constants["_id"]) not in (str, int):
        raise _not_an_id(pattern)
    return str(constants["_id"])


def _computed_ids(pattern: Pattern, array: pa.Array) -> pa.Array:
    if array.null_count or array.type not in (STRING, INTEGER):
        raise _not_an_id(pattern)
    return array.cast(STRING)


def _not_an_id(pattern: Pattern) -> QueryError:
    return QueryError("An _id is a string or an integer, and never null.", pattern.at)
