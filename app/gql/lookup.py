"""The commonest statement, which returns properties of the node with an id, without a plan.

`MATCH (n:Label {_id: $id}) RETURN n.a, n.b AS b` takes a twentieth of the time this way. It gives
way to the plan wherever there is anything else to do, such as an error to word.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from densigraph.app.expressions import elements, syntax
from densigraph.app.expressions.evaluator import CONSTANTS
from densigraph.app.expressions.syntax import Expression
from densigraph.app.expressions.values import NODE
from densigraph.graph_store.snapshot import Snapshot

_MOST_BYTES = 1 << 16
"""A larger answer needs its place in the memory budget."""


class Lookup(NamedTuple):
    id: Expression
    label: str | None
    properties: list[str]
    names: list[str]

    def table(self, snapshot: Snapshot, parameters: Mapping[str, Any]) -> pa.Table | None:
        """The one row, or None if the node or a property is absent, or is out of the ordinary."""
        id = parameters.get(self.id.detail) if self.id.operator == "parameter" else self.id.detail
        row = snapshot.row_of(id) if type(id) is str else -1
        if row < 0 or (self.label and not elements.with_label(snapshot, NODE, self.label)[row]):
            return None
        arrays = []
        for name in self.properties:
            column = elements.stored_densely(snapshot, NODE, name)
            if column is None:
                return None
            value = column[row].as_py()
            if value != value or (type(value) is str and len(value) > _MOST_BYTES):  # NaN is null
                return None
            arrays.append(pa.concat_arrays([column.slice(row, 1)]))  # a slice would hold it all
        return pa.Table.from_arrays(arrays, self.names)


def lookup_of(query: syntax.Query, text: str) -> Lookup | None:
    """The statement as a look-up, if it is no more than that."""
    match query.clauses:
        case [
            syntax.Match([syntax.Path([node], None, None)], where, False),
            syntax.Projection(items) as result,
        ] if result == syntax.Projection(items, returns=True) and not node.where:
            pass
        case _:
            return None
    id = _id_of(node, where)
    properties = [_property_of(item.expression, node.variable) for item in items]
    names = [alias or text[item.start_pos : item.end_pos] for item, alias in items]
    is_plain = "" not in properties and len(set(names)) == len(names) and "\0" not in "".join(names)
    if id is None or not is_plain or (node.labels and node.labels.operator != "label"):
        return None
    return Lookup(id, node.labels.detail if node.labels else None, properties, names)


def _id_of(node: syntax.Pattern, where: Expression | None) -> Expression | None:
    """The constant in `{_id: …}` or in `WHERE n._id = …`, if that is the only test."""
    match node.properties, where:
        case Expression("map", [id], ("_id",)), None:
            pass
        case Expression("literal", _, {"_id": value, **others}) as written, None if not others:
            id = written.literal(value)
        case None, Expression("=", [own, id]) if _property_of(own, node.variable) == "_id":
            pass
        case _:
            return None
    return id if id.operator in CONSTANTS else None


def _property_of(expression: Expression, variable: str) -> str:
    """The name of the property of a variable that this reads, or else ''."""
    match expression:
        case Expression("property", [Expression("variable", _, owner)], name) if owner == variable:
            return str(name)
    return ""
