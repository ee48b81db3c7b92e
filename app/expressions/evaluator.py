"""Evaluates an expression over a batch of rows, an operator at a time.

Types are checked as it goes, and also for a batch with no rows, so a mistake of type is refused
whatever matches. An operand that can fail is computed only for the rows that need it.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densigraph.app.expressions import (
    calls,
    database,
    elements,
    functions,
    lists,
    loops,
    syntax,
    times,
    values,
)
from densigraph.app.expressions.constants import array_of
from densigraph.app.expressions.errors import OverMemory, QueryError, unknown, unsupported
from densigraph.app.expressions.limits import Limits
from densigraph.app.expressions.lists import Lists
from densigraph.app.expressions.rows import ONE_ROW, Column, Rows, Shared
from densigraph.app.expressions.syntax import Expression
from densigraph.app.expressions.values import (
    BOOLEAN,
    DATE,
    DURATION,
    EDGE,
    NODE,
    NULL,
    STRING,
    TIME,
    Mask,
    describe,
)
from densigraph.graph_store.snapshot import Snapshot

CONSTANTS = ("literal", "parameter")


class Evaluator:
    """What the expressions of one statement share: the graph, the parameters and the clock."""

    def __init__(self, snapshot: Snapshot, parameters: Mapping[str, Any], limits: Limits) -> None:
        self.snapshot: Snapshot = snapshot
        self.parameters, self.limits = parameters, limits
        self._constants: dict[Expression | str, pa.Array] = {}

    @cached_property
    def now(self) -> pa.Array:
        return pa.array([datetime.now(UTC)], TIME)

    def value(self, expression: Expression, rows: Rows) -> pa.Array:
        """Its value in each row, or the single value that it has in all."""
        try:
            return self._evaluated(expression, rows)
        except QueryError as error:
            if error.at is None and not isinstance(error, OverMemory):
                error.at = expression.start_pos
            raise
        except pa.ArrowInvalid as error:
            raise database.bad_value(error, expression.start_pos) from None
        except pa.ArrowCapacityError:
            raise self.limits.exceeded() from None

    def column(self, expression: Expression, rows: Rows) -> pa.Array:
        """Its value in each row."""
        return self.limits.repeated(self.value(expression, rows), rows.size)

    def shared(self, expression: Expression, rows: Rows) -> Column:
        """Like `value`, but what a variable's rows share stays shared."""
        if expression.operator == "variable":
            return self._variable(expression, rows)
        if expression.operator == "property" and expression.operands[0].operator == "variable":
            owner = self._variable(expression.operands[0], rows)
            if isinstance(owner, Shared) and values.is_map(owner.values.type):
                return Shared(self.member(owner.values, expression.detail), owner.indices)
        return self.value(expression, rows)

    def lists(self, expression: Expression, rows: Rows) -> Lists:
        column = Shared.of(self.shared(expression, rows), rows.size)
        try:
            return Lists(column, self.limits)
        except QueryError as error:
            raise QueryError(str(error), expression.start_pos) from None

    def test(self, expression: Expression, rows: Rows) -> pa.Array:
        """The value of a condition: true, false or null."""
        return _as_test(self.value(expression, rows), expression)

    def passes(self, expression: Expression, rows: Rows) -> Mask:
        """The rows in which a condition is true."""
        passed = values.is_true(self.test(expression, rows))
        return passed if len(passed) == rows.size else np.full(rows.size, passed[0])

    def constant(self, expression: Expression) -> Any:
        """The Python value of an expression that reads no variable."""
        if expression.operator == "literal":
            return expression.detail
        if expression.operator != "parameter":
            return self.value(expression, ONE_ROW)[0].as_py()
        if expression.detail not in self.parameters:
            raise unknown("parameter", expression.detail, self.parameters, expression.start_pos)
        return self.parameters[expression.detail]

    def entries(self, map: Expression | None) -> dict[str, Expression] | None:
        """The keys and values of a map that is written out or is a parameter, or else None."""
        if map is None:
            return {}
        if map.operator == "map":
            return dict(zip(map.detail, map.operands, strict=True))
        if map.operator in CONSTANTS and isinstance(constant := self.constant(map), dict):
            return {key: map.literal(value) for key, value in constant.items()}
        return None

    def member(self, owners: pa.Array, name: str) -> pa.Array:
        """A property of nodes or edges, a key of maps, or a part of times."""
        type = owners.type
        if type in (NODE, EDGE):
            return elements.property_of(self.snapshot, owners, name, self.limits)
        if type in (TIME, DATE, DURATION):
            return times.part_of(owners, name)
        if type != NULL and not values.is_map(type):
            raise QueryError(f"This is {describe(type)}, with no properties.")
        if type == NULL or name not in type.names:
            return pa.nulls(len(owners))
        return pc.struct_field(owners, [type.names.index(name)])

    def subquery(self, expression: Expression, rows: Rows) -> pa.Array:
        advice = "SET a property by a statement first, and test that."
        raise unsupported("A pattern or a subquery in this test", expression.start_pos, advice)

    def where_needed(self, expression: Expression, rows: Rows, needed: pa.Array) -> pa.Array:
        """Its value in the rows that need it. In the others it is that too, or null."""
        if not expression.can_fail or needed.true_count == len(needed):
            return self.value(expression, rows)
        wanted = np.broadcast_to(values.is_true(needed), rows.size)
        found = self.column(expression, rows.only(expression.variables).where(wanted))
        return found.take(pa.array(np.cumsum(wanted) - 1, mask=~wanted))

    def _evaluated(self, expression: Expression, rows: Rows) -> pa.Array:
        operator, operands = expression.operator, expression.operands
        match operator:
            case "literal" | "parameter":
                constant = self._constant_array(expression)
                return constant if rows.size else constant[:0]
            case "variable":
                return self._unshared(self._variable(expression, rows))
            case "property":
                return self._property(expression, rows)
            case "labeled":
                return self._labelled(self.value(operands[0], rows), operands[1])
            case "AND" | "OR":
                return self._connective(expression, rows)
            case "=" | "<>" | "<" | "<=" | ">" | ">=":
                left, right = self.compared(operands[0], operands[1], rows)
                return functions.compare(operator, left, right, self.limits)
            case "IN":
                is_one_list = not operands[1].variables and not operands[1].is_random
                among = self.lists(operands[1], rows.slice(0, 1) if is_one_list else rows)
                return among.contain(self.value(operands[0], rows))
            case "case":
                return self._case(expression, rows)
            case "index":
                return self._index(operands[0], operands[1], rows)
            case "function" | "distinct":
                return calls.call(self, expression, rows)
            case "subquery":
                return self.subquery(expression, rows)
            case "let":
                given = (self.shared(operand, rows) for operand in operands[1:])
                columns = dict(zip(expression.detail, given, strict=True))
                return self.value(operands[0], rows.defining(columns))
            case "comprehension" | "quantified" | "reduce":
                return _checked(loops.evaluate(self, expression, rows))
        return self._operation(expression, [self.value(operand, rows) for operand in operands])

    def compared(self, left: Expression, right: Expression, rows: Rows) -> list[pa.Array]:
        """The values of two sides. Text that is written out beside a time is read as a time."""
        arrays = [self.value(left, rows), self.value(right, rows)]
        for place, side in enumerate((left, right)):
            beside_time = arrays[1 - place].type in (TIME, DATE)
            if beside_time and side.operator in CONSTANTS and arrays[place].type == STRING:
                arrays[place] = times.parse_times(arrays[place])
        for side, own, other in zip((left, right), arrays, reversed(arrays), strict=True):
            self.check_comparable(side, own.type, other.type)
        return arrays

    def check_comparable(self, side: Expression, type: pa.DataType, other: pa.DataType) -> None:
        """Name a property in the error, since its type may come from another label's nodes."""
        if side.operator != "property" or type == other:
            return
        name = side.detail
        try:
            values.common([type, other], "compare", None)
        except QueryError as error:
            if type in (self.snapshot.node_types.get(name), self.snapshot.edge_types.get(name)):
                rule = f"A property has one type for all labels, and {name!r} is {describe(type)}."
                raise QueryError(f"{error} {rule}", side.start_pos) from None

    def _constant_array(self, expression: Expression) -> pa.Array:
        key = expression.detail if expression.operator == "parameter" else expression
        if key not in self._constants:
            constant = self.constant(expression)
            self._constants[key] = array_of([constant], self.limits, expression.start_pos)
        return self._constants[key]

    def _variable(self, name: Expression, rows: Rows) -> Column:
        if name.detail not in rows.columns:
            known = (each for each in rows.columns if not syntax.is_hidden(each))
            raise unknown("variable", name.detail, known, name.start_pos)
        return rows.columns[name.detail]

    def _unshared(self, column: Column) -> pa.Array:
        if not isinstance(column, Shared):
            return column
        is_single = len(column.values) == 1 and len(column.indices)
        return column.values if is_single else self.limits.take(*column)

    def _property(self, expression: Expression, rows: Rows) -> pa.Array:
        [owner], name = expression.operands, expression.detail
        if owner.operator in CONSTANTS and (entries := self.entries(owner)) is not None:
            return self.value(entries.get(name, owner.literal(None)), rows)
        held = self.shared(owner, rows)
        if not isinstance(held, Shared):
            return self.member(held, name)
        if len(held.values) > rows.size and not values.is_map(held.values.type):
            return self.member(self._unshared(held), name)
        return self._unshared(Shared(self.member(held.values, name), held.indices))

    def _labelled(self, owners: pa.Array, labels: Expression) -> pa.Array:
        if owners.type == NULL:
            return pa.nulls(len(owners), BOOLEAN)
        if owners.type not in (NODE, EDGE):
            raise QueryError(f"This is {describe(owners.type)}, which has no labels.")
        return elements.has_labels(self.snapshot, owners, labels)

    def _connective(self, expression: Expression, rows: Rows) -> pa.Array:
        is_or = expression.operator == "OR"
        first, *rest = expression.operands
        result = self.test(first, rows)
        for operand in rest:
            if operand.can_fail:
                undecided = (pc.invert(result) if is_or else result).fill_null(True)
                other = _as_test(self.where_needed(operand, rows, undecided), operand)
            else:
                other = self.test(operand, rows)
            result = values.broadcast(pc.or_kleene if is_or else pc.and_kleene, result, other)
            self.limits.checkpoint()
        return result

    def _case(self, case: Expression, rows: Rows) -> pa.Array:
        *branches, otherwise = case.operands
        undecided = pa.array([True] if rows.size else [], BOOLEAN)
        result = pa.nulls(len(undecided))
        tests = [*branches[::2], case.literal(True)]
        for test, outcome in zip(tests, [*branches[1::2], otherwise], strict=True):
            passed = _as_test(self.where_needed(test, rows, undecided), test).fill_null(False)
            chosen = values.broadcast(pc.and_, undecided, passed)
            result = self.either(chosen, self.where_needed(outcome, rows, chosen), result)
            undecided = values.broadcast(pc.and_not, undecided, chosen)
        return result

    def either(self, tests: pa.Array, where_true: pa.Array, where_false: pa.Array) -> pa.Array:
        """One array's value where a test is true, and else the other's."""
        choices = values.unified([where_true, where_false], "mix", None)
        size = values.size_of([tests, *choices])
        if choices[0].type == STRING or values.is_nested(choices[0].type):
            choices = [self.limits.repeated(choice, size) for choice in choices]
        return values.broadcast(pc.if_else, tests, *choices)

    def _index(self, owner: Expression, key: Expression, rows: Rows) -> pa.Array:
        keys = self.value(key, rows)
        if keys.type != STRING:
            return self.lists(owner, rows).item(keys)
        owners, result = self.value(owner, rows), pa.nulls(min(rows.size, 1))
        names = keys.unique().drop_null().to_pylist()
        values.check_keys(names, None)
        for name in names:
            is_named = pc.equal(keys, name).fill_null(False)
            member = self.member(owners, name)
            if not (values.is_nested(member.type) or _agree(member.type, result.type)):
                raise QueryError(
                    f"These keys give both {describe(result.type)} and {describe(member.type)}, "
                    "and a column has one type. Return them as one map, as with properties(n)."
                )
            result = self.either(is_named, member, result)
        return result

    def _operation(self, expression: Expression, operands: list[pa.Array]) -> pa.Array:
        """An operator that needs only the values of its operands."""
        operator, limits = expression.operator, self.limits
        match operator:
            case "IS NULL":
                return operands[0].is_null()
            case "list":
                return _checked(lists.list_of(operands, limits))
            case "map":
                return self._map(dict(zip(expression.detail, operands, strict=True)))
            case "map projection":
                (everything, keys), (owners, *given) = expression.detail, operands
                held = values.fields_of(self.properties(owners)) if everything else {}
                return self._map(held | dict(zip(keys, given, strict=True)), owners)
            case "||" | "+" if any(values.is_list(operand.type) for operand in operands):
                return lists.joined(operands[0], operands[1], limits)
            case "cast":
                if (type := expression.detail) not in functions.CASTS:
                    raise unknown("type", type, functions.CASTS, None)
                return functions.apply(f"CAST AS {type}", functions.CASTS[type], operands, limits)
        name = {"minus": "-", "as id": "_id"}.get(operator, operator)
        return functions.apply(name, functions.OPERATORS[operator], operands, limits)

    def properties(self, owners: pa.Array) -> pa.Array:
        """Nodes, edges or maps as maps."""
        if owners.type in (NODE, EDGE):
            return elements.properties_of(self.snapshot, owners, self.limits)
        if owners.type == NULL:
            return pa.nulls(len(owners), pa.struct([]))
        if not values.is_map(owners.type):
            raise QueryError(f"This is {describe(owners.type)}, with no properties.")
        return owners

    def _map(self, fields: dict[str, pa.Array], owners: pa.Array | None = None) -> pa.Array:
        """A map in each row, or null where its owner is null."""
        values.check_keys(list(fields), None)
        size = values.size_of([*fields.values(), *([] if owners is None else [owners])])
        fields = {key: self.limits.repeated(field, size) for key, field in fields.items()}
        nulls = None if owners is None else values.nulls_of(self.limits.repeated(owners, size))
        maps = values.map_array(fields, size, nulls)
        self.limits.hold(maps.nbytes)
        return _checked(maps)


def _as_test(array: pa.Array, expression: Expression) -> pa.Array:
    if array.type not in (BOOLEAN, NULL):
        message = f"A condition is true or false, but this is {describe(array.type)}."
        raise QueryError(message, expression.start_pos)
    return values.cast(array, BOOLEAN)


def _agree(one: pa.DataType, other: pa.DataType) -> bool:
    return values.fits(one, other) or values.fits(other, one)


def _checked(array: pa.Array) -> pa.Array:
    values.check_nesting(values.nesting(array.type), None)
    return array
