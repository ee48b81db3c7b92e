"""RETURN: columns, groups, order and page."""

from dataclasses import replace

import pyarrow as pa

from densigraph.app.gql.errors import QueryError
from densigraph.app.gql.expressions import Compiler, is_aggregate
from densigraph.app.gql.frame import Frame
from densigraph.app.gql.operators import Form, apply
from densigraph.app.gql.syntax import Expression, Return
from densigraph.app.gql.values import FLOAT, INTEGER, Value

MAX_COLUMNS = 1000


def project(frame: Frame, clause: Return, text: str) -> pa.Table:
    """Ties and unsorted rows keep the frame's order; groups are in the order of their keys."""
    items = _items(frame, clause, text)
    sorts = _written_out([sort.expression for sort in clause.ordering], items)
    keys = _keys(clause, items)
    if keys is None:
        compiler, tail, ties = Compiler(frame), "", frame.order()
    else:
        compiler = _Groups(frame, keys)
        ties = [key.sql for key in compiler.keys.values()]
        tail = f"GROUP BY {', '.join(ties) or '()'}"
    columns = [compiler.value(item) for item in items.values()]
    order = [
        f"{compiler.value(key).sql} {'DESC' if sort.descending else 'ASC'} "
        f"NULLS {'FIRST' if sort.nulls_first else 'LAST'}"
        for key, sort in zip(sorts, clause.ordering, strict=True)
    ]
    if order or ties:
        tail += f" ORDER BY {', '.join(order + ties)}"
    if clause.limit is not None:
        tail += f" LIMIT {clause.limit:d}"
    distinct = clause.distinct and clause.grouping is not None
    arrays = frame.select(columns, f"{tail} OFFSET {clause.skip:d}", distinct)
    return pa.table(arrays, names=list(items))


def _items(frame: Frame, clause: Return, text: str) -> dict[str, Expression]:
    """The columns by name: an alias, or else the expression as it was written."""
    items = {}
    for item, alias in clause.items:
        written = (
            item.detail if item.operator == "variable" else text[item.start_pos : item.end_pos]
        )
        name = written if alias is None else alias
        if name in items:
            raise QueryError(f"Two columns are named {name!r}. Rename one with AS.", item.start_pos)
        items[name] = item
    items = items or {name: Expression("variable", (), name, 0, 0) for name in frame.variables}
    if not 0 < len(items) <= MAX_COLUMNS:
        raise QueryError(f"RETURN gives 1 to {MAX_COLUMNS:,} columns, not {len(items):,}.")
    return items


def _written_out(keys: list[Expression], items: dict[str, Expression]) -> list[Expression]:
    """The keys of GROUP BY or ORDER BY, with each column's name replaced by its expression."""
    returned = {item.meaning for item in items.values()} if keys else set()

    def written_out(key: Expression) -> Expression:
        if key.operator == "variable" and key.detail in items:
            return items[key.detail]
        if is_aggregate(key) or key.meaning in returned:
            return key
        return replace(key, operands=tuple(map(written_out, key.operands)))

    for place, key in enumerate(keys):
        if key.operator == "literal":
            message = "A key is a column's name or an expression, not a position or a string."
            raise QueryError(message, key.start_pos)
        if place == MAX_COLUMNS:
            raise QueryError(f"There may be {MAX_COLUMNS:,} keys.", key.start_pos)
    return list(map(written_out, keys))


def _keys(clause: Return, items: dict[str, Expression]) -> list[Expression] | None:
    """What the rows are grouped by, if they are: by default, the columns with no aggregate."""
    if clause.grouping is not None:
        return _written_out(clause.grouping, items)
    keys = [item for item in items.values() if not any(map(is_aggregate, item.walk()))]
    return keys if clause.distinct or len(keys) < len(items) else None


class _Groups(Compiler):
    """Compiles over groups, where only the keys, what follows from them, and aggregates exist."""

    def __init__(self, frame: Frame, keys: list[Expression]) -> None:
        super().__init__(frame)
        self.rows = Compiler(frame)
        self.keys = {key.meaning: self.rows.value(key) for key in keys}

    def _compile(self, expression: Expression) -> Value:
        if is_aggregate(expression):
            return self._aggregate(expression)
        if self._is_shared(expression):
            shared = self.keys.get(expression.meaning) or self.rows.value(expression)
            return Value(f"first({shared.sql})", shared.type)
        if expression.operator == "variable" or self._reads_element(expression):
            variable = next(part for part in expression.walk() if part.operator == "variable")
            self.frame.variable(variable)
            raise QueryError(
                "This may differ within a group of rows. Return it as a column, name it in "
                "GROUP BY, or put it in an aggregate.",
                expression.start_pos,
            )
        return super()._compile(expression)

    def _is_shared(self, expression: Expression) -> bool:
        """Whether this is a key, or is read from a node or an edge that is one."""
        if expression.meaning in self.keys:
            return True
        return self._reads_element(expression) and expression.operands[0].meaning in self.keys

    def _reads_element(self, expression: Expression) -> bool:
        reads = expression.operator in ("property", "labeled") or (
            expression.operator == "function" and len(expression.operands) == 1
        )
        return reads and expression.operands[0].operator == "variable"

    def _aggregate(self, call: Expression) -> Value:
        name, at = call.detail, call.start_pos
        if len(call.operands) != 1:
            raise QueryError(f"{name} takes one argument.", at)
        operand = self.rows.value(call.operands[0])
        distinct = "DISTINCT " * (call.operator == "distinct")
        match name:
            case "count":
                return Value(f"count({distinct}{operand.sql})", INTEGER)
            case "min" | "max":
                return Value(f"{name}({operand.sql})", operand.type)
            case "sum":
                whole = Form(
                    (INTEGER,), INTEGER, f"CAST(coalesce(sum({distinct}{{}}), 0) AS BIGINT)"
                )
                real = Form((FLOAT,), FLOAT, f"coalesce(sum({distinct}{{}}), 0)")
                return apply(name, [whole, real], [operand], at)
            case "avg":
                forms = [Form((type,), FLOAT, f"avg({distinct}{{}})") for type in (INTEGER, FLOAT)]
                return apply(name, forms, [operand], at)
        order = operand.sql if distinct else ", ".join(self.frame.order()) or operand.sql
        items = f"list({distinct}{operand.sql} ORDER BY {order})"
        present = f"{items} FILTER (WHERE {operand.sql} IS NOT NULL)"
        return Value(f"coalesce({present}, [])", pa.list_(operand.type))
