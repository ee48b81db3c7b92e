"""Compiles an expression over a frame's rows to typed SQL."""

import pyarrow as pa

from densigraph.app.gql import values
from densigraph.app.gql.errors import QueryError, outside_subset, unknown
from densigraph.app.gql.frame import Frame, Variable
from densigraph.app.gql.operators import CASTS, FUNCTIONS, OPERATORS, apply
from densigraph.app.gql.syntax import Expression
from densigraph.app.gql.values import (
    BOOLEAN,
    EDGE,
    FLOAT,
    INTEGER,
    NODE,
    NULL,
    STRING,
    Value,
    common,
    describe,
)

AGGREGATES = ("count", "collect", "collect_list", "sum", "avg", "min", "max")
_OF_ELEMENTS = {"element_id": "_id", "id": "_id", "labels": "_labels", "type": "_label"}
_BUILT_IN = {
    NODE: {"_id": STRING, "_labels": pa.list_(STRING)},
    EDGE: {"_from": STRING, "_to": STRING, "_label": STRING},
}


def is_aggregate(expression: Expression) -> bool:
    return expression.operator in ("function", "distinct") and expression.detail in AGGREGATES


class Compiler:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame

    def value(self, expression: Expression) -> Value:
        value = self._compile(expression)
        self.frame.count_sql(value.sql, expression.start_pos)
        if values.nesting(value.type) > values.MAX_NESTING:
            message = f"Lists and maps may nest {values.MAX_NESTING} deep."
            raise QueryError(message, expression.start_pos)
        return value

    def condition(self, expression: Expression) -> str:
        value = self.value(expression)
        if value.type not in (BOOLEAN, NULL):
            message = f"A condition is true or false, but this is {describe(value.type)}."
            raise QueryError(message, expression.start_pos)
        return value.cast(BOOLEAN)

    def element(self, expression: Expression) -> Variable:
        """The variable that `expression` must be, of a node or an edge."""
        variable = self.frame.variable(expression) if expression.operator == "variable" else None
        if variable is None or variable.type not in (NODE, EDGE):
            raise QueryError("This must be a node's or an edge's variable.", expression.start_pos)
        return variable

    def property(self, element: Variable, name: str) -> Value:
        """Null where it is NaN, and where no node, or no edge, has a property of that name."""
        snapshot, of_node = self.frame.snapshot, element.type == NODE
        types = snapshot.node_types if of_node else snapshot.edge_types
        if name in types:
            column = snapshot.node_property if of_node else snapshot.edge_property
            sql = element.gather(name, lambda: column(name))
            if types[name] == FLOAT:  # DuckDB holds NaN to be greater than every number
                sql = f"nullif({sql}, CAST('NaN' AS DOUBLE))"
            return Value(sql, types[name])
        if of_node and name == "_id":
            return Value(element.gather(name, lambda: snapshot.node_ids), STRING)
        if name in _BUILT_IN[element.type]:
            table = snapshot.nodes if of_node else snapshot.edges
            return Value(element.gather(name, lambda: table[name]), _BUILT_IN[element.type][name])
        return Value("CAST(NULL AS BIGINT)", NULL)

    def labelled(self, element: Variable, labels: Expression) -> str:
        """The condition that `element` fits a label expression."""
        if labels.operator == "label":
            snapshot = self.frame.snapshot
            mask = snapshot.nodes_labelled if element.type == NODE else snapshot.edges_labelled
            return element.gather(("label", labels.detail), lambda: pa.array(mask([labels.detail])))
        tests = [self.labelled(element, operand) for operand in labels.operands]
        joined = f" {labels.operator} ".join(tests)
        return f"(NOT {joined})" if labels.operator == "NOT" else f"({joined})"

    def _compile(self, expression: Expression) -> Value:
        operator, operands = expression.operator, expression.operands
        match operator:
            case "literal":
                return self.frame.bind(expression)
            case "variable":
                return self.frame.variable(expression).value()
            case "property":
                return self._member(operands[0], expression.detail)
            case "labeled":
                return Value(self.labelled(self.element(operands[0]), operands[1]), BOOLEAN)
            case "AND" | "OR":
                return Value(f"({f' {operator} '.join(map(self.condition, operands))})", BOOLEAN)
            case "function" | "distinct":
                return self._function(expression)
            case "case":
                return self._case(expression)
            case "IN":
                return self._membership(*operands)
        return _operation(expression, [self.value(operand) for operand in operands])

    def _member(self, owner: Expression, name: str) -> Value:
        if owner.operator == "variable" and self.frame.variable(owner).type in (NODE, EDGE):
            return self.property(self.frame.variable(owner), name)
        sql, type = self.value(owner)
        if type in (NODE, EDGE):
            raise outside_subset("A property of a computed node or edge", owner.start_pos)
        if type != NULL and not pa.types.is_struct(type):
            raise QueryError(f"This is {describe(type)}, with no properties.", owner.start_pos)
        if type == NULL or name not in type.names:
            return Value("CAST(NULL AS BIGINT)", NULL)
        return Value(f"struct_extract({sql}, 'f{type.names.index(name)}')", type.field(name).type)

    def _function(self, call: Expression) -> Value:
        name, at = call.detail, call.start_pos
        if is_aggregate(call):
            raise QueryError(f"{name} can stand only in RETURN, and in no other aggregate.", at)
        if call.operator == "distinct":
            raise QueryError("Only an aggregate takes DISTINCT.", at)
        if name in _OF_ELEMENTS and len(call.operands) == 1:
            element, column = self.element(call.operands[0]), _OF_ELEMENTS[name]
            if column not in _BUILT_IN[element.type]:
                raise QueryError(f"{name} does not apply to {describe(element.type)}.", at)
            return self.property(element, column)
        operands = [self.value(operand) for operand in call.operands]
        if name == "size" and len(operands) == 1 and pa.types.is_list(operands[0].type):
            return Value(f"len({operands[0].sql})", INTEGER)
        if name == "coalesce" and operands:
            type = common((operand.type for operand in operands), "mix", at)
            return Value(f"coalesce({', '.join(each.cast(type) for each in operands)})", type)
        if name in FUNCTIONS:
            return apply(name, FUNCTIONS[name], operands, at)
        if name in (*_OF_ELEMENTS, "coalesce"):
            raise QueryError(f"{name} has the wrong number of arguments.", at)
        raise unknown("function", name, (*AGGREGATES, *FUNCTIONS, *_OF_ELEMENTS, "coalesce"), at)

    def _case(self, case: Expression) -> Value:
        *branches, otherwise = case.operands
        outcomes = [self.value(outcome) for outcome in (*branches[1::2], otherwise)]
        type = common((outcome.type for outcome in outcomes), "mix", case.start_pos)
        pairs = zip(map(self.condition, branches[::2]), outcomes, strict=False)
        whens = " ".join(f"WHEN {test} THEN {outcome.cast(type)}" for test, outcome in pairs)
        return Value(f"(CASE {whens} ELSE {outcomes[-1].cast(type)} END)", type)

    def _membership(self, left: Expression, right: Expression) -> Value:
        sought, among = self.value(left), self.value(right)
        type = common([sought.type, _item_type(among, right)], "compare", left.start_pos)
        item, items = sought.cast(type), among.cast(pa.list_(type))
        if right.operator == "literal" and right.detail and not type.num_fields:
            return Value(f"({item} IN (SELECT unnest({items})))", BOOLEAN)  # a hash join
        undecided = f"{item} IS NULL OR list_count({items}) < len({items})"
        return Value(
            f"(CASE WHEN len({items}) = 0 THEN false WHEN {undecided} "
            f"THEN nullif(list_contains({items}, {item}) AND {item} IS NOT NULL, false) "
            f"ELSE list_contains({items}, {item}) END)",
            BOOLEAN,
        )


def comparison(operator: str, left: Value, right: Value, at: int) -> Value:
    type = common([left.type, right.type], "compare", at)
    return Value(f"({left.cast(type)} {operator} {right.cast(type)})", BOOLEAN)


def _item_type(items: Value, expression: Expression) -> pa.DataType:
    if items.type != NULL and not pa.types.is_list(items.type):
        raise QueryError(f"This must be a list, not {describe(items.type)}.", expression.start_pos)
    return NULL if items.type == NULL else items.type.value_type


def _operation(expression: Expression, operands: list[Value]) -> Value:
    """An operator that needs only the values of its operands."""
    operator, at = expression.operator, expression.start_pos
    types = [operand.type for operand in operands]
    match operator:
        case "=" | "<>" | "<" | "<=" | ">" | ">=":
            return comparison(operator, operands[0], operands[1], at)
        case "IS NULL":
            return Value(f"({operands[0].sql} IS NULL)", BOOLEAN)
        case "list":
            type = common(types, "make a list that mixes", at)
            return Value(f"[{', '.join(each.cast(type) for each in operands)}]", pa.list_(type))
        case "map":
            fields = ", ".join(f"f{place} := {each.sql}" for place, each in enumerate(operands))
            type = values.map_type(dict(zip(expression.detail, types, strict=True)), at)
            return Value(f"struct_pack({fields})", type)
        case "index":
            type = _item_type(operands[0], expression.operands[0])
            if types[1] not in (INTEGER, NULL):
                raise QueryError(f"A list's index is an integer, not {describe(types[1])}.", at)
            place = operands[1].sql  # SQL counts from 1, and also from -1 at the end
            items = operands[0].cast(pa.list_(type))
            return Value(f"list_extract({items}, {place} + CAST({place} >= 0 AS BIGINT))", type)
        case "||" | "+" if any(map(pa.types.is_list, types)):
            type = common(types, "join", at)
            return Value(f"({operands[0].cast(type)} || {operands[1].cast(type)})", type)
        case "cast":
            if expression.detail not in CASTS:
                raise unknown("type", expression.detail, CASTS, at)
            return apply(f"CAST AS {expression.detail}", CASTS[expression.detail], operands, at)
    return apply(operator.replace("minus", "-"), OPERATORS[operator], operands, at)
