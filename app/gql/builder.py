"""Builds the syntax tree as the parser reduces: one method for each rule of grammar.lark."""

from datetime import UTC, datetime
from typing import Any

from lark import Token, Transformer, v_args

from densigraph.app.gql import syntax
from densigraph.app.gql.errors import QueryError
from densigraph.app.gql.syntax import MAX_DEPTH, Expression, Pattern

MAX_CLAUSES = 100
_CONSTANTS = {"TRUE": True, "FALSE": False, "NULL": None}


def _node(operator: str, parts: tuple[Any, ...], detail: object = None) -> Expression:
    """The expression that spans `parts`; those that are expressions are its operands."""
    operands = tuple(part for part in parts if isinstance(part, Expression))
    return Expression(operator, operands, detail, parts[0].start_pos, parts[-1].end_pos)


def _folded(parts: tuple[Any, ...], members: list[Expression], value: object) -> Expression | None:
    """A list or a map as the one literal `value`, if all its members are literals."""
    if any(member.operator != "literal" for member in members):
        return None
    return Expression("literal", (), value, parts[0].start_pos, parts[-1].end_pos)


def _chain(operator: str, left: Expression, right: Expression) -> Expression:
    """`a OR b OR c` as one node, so that a long chain is not a deep one."""
    if left.operator != operator or len(left.operands) == MAX_DEPTH:
        return _node(operator, (left, right))
    return _node(operator, (*left.operands, right))


def _count(literal: Expression) -> int:
    if type(literal.detail) is not int or not 0 <= literal.detail < 2**62:
        raise QueryError("SKIP and LIMIT take a whole number, 0 or more.", literal.start_pos)
    return literal.detail


def _pattern(at: int, name: Any, labels: Any, properties: Any, where: Any) -> Pattern:
    entries = properties.entries() if properties else {}
    if (id_ := entries.get("_id")) and id_.operator == "literal" and type(id_.detail) is int:
        entries["_id"] = id_.literal(str(id_.detail))  # the number 7 is the id '7'
    return Pattern(name and name.value, labels, entries, where, at)


def _checked(query: syntax.Query) -> syntax.Query:
    kinds = list(map(type, query.clauses))
    if len(kinds) > MAX_CLAUSES:
        raise QueryError(
            f"A statement may have {MAX_CLAUSES} clauses. Join patterns with commas in one "
            "INSERT, or send several statements."
        )
    if syntax.Delete in kinds and set(kinds[kinds.index(syntax.Delete) :]) != {syntax.Delete}:
        raise QueryError("Only DELETE and RETURN may follow DELETE.")
    if not (query.result or query.changes) and (syntax.Match in kinds or not query.call):
        raise QueryError("This statement has no result. End it with RETURN.")
    return query


@v_args(inline=True)
class Builder(Transformer[Token, syntax.Statement]):
    def _all(self, *parts: Any) -> list[Any]:
        return list(parts)

    procedure = arguments = yields = items = grouping = ordering = _all
    paths = path = detail = when = entry = _all

    def show_algos(self) -> syntax.Command:
        return syntax.Command("show algos")

    def describe_algo(self, name: list[Any]) -> syntax.Command:
        subject = ".".join(part.value for part in name)
        return syntax.Command("describe algo", subject, name[0].start_pos)

    def show_tasks(self) -> syntax.Command:
        return syntax.Command("show tasks")

    def stop(self, task: Any) -> syntax.Command:
        return syntax.Command("stop", str(task.value), task.start_pos)

    def query(self, *parts: Any) -> syntax.Query:
        clauses, call = list(filter(None, parts)), None
        if type(clauses[0]) is list:
            call, *filters = clauses[0]
            clauses[:1] = filters
        result = clauses.pop() if isinstance(parts[-1], syntax.Return) else None
        return _checked(syntax.Query(call, clauses, result))

    def call(self, name: list[Any], arguments: Any, yields: Any, where: Any) -> list[Any]:
        parts = [part.value for part in name]
        call = syntax.Call(parts, arguments or [], yields or [], name[0].start_pos)
        return [call, syntax.Filter(where)] if where else [call]

    def yielded(self, column: Any, alias: Any) -> syntax.Yielded:
        return syntax.Yielded(column.value, (alias or column).value, column.start_pos)

    def match(self, paths: list[syntax.Path], where: Expression | None) -> syntax.Match:
        return syntax.Match(paths, where)

    def filter(self, condition: Expression) -> syntax.Filter:
        return syntax.Filter(condition)

    def insert(self, paths: list[syntax.Path]) -> syntax.Insert:
        return syntax.Insert(paths)

    def set(self, *changes: Any) -> syntax.Set:
        return syntax.Set(list(changes))

    def set_property(self, variable: Expression, name: Any, value: Any) -> syntax.SetProperties:
        return syntax.SetProperties(variable, {name.value: value})

    def replace_properties(self, variable: Expression, values: Any) -> syntax.SetProperties:
        return syntax.SetProperties(variable, values.entries(), replace=True)

    def merge_properties(self, variable: Expression, values: Any) -> syntax.SetProperties:
        return syntax.SetProperties(variable, values.entries())

    def remove_property(self, variable: Expression, name: Any) -> syntax.SetProperties:
        return syntax.SetProperties(variable, {name.value: variable.literal(None)})

    def add_labels(self, variable: Expression, labels: Expression) -> syntax.SetLabels:
        return syntax.SetLabels(variable, labels, present=True)

    def remove_labels(self, variable: Expression, labels: Expression) -> syntax.SetLabels:
        return syntax.SetLabels(variable, labels, present=False)

    def delete(self, *variables: Expression) -> syntax.Delete:
        return syntax.Delete(list(variables), detach=False)

    def detach_delete(self, *variables: Expression) -> syntax.Delete:
        return syntax.Delete(list(variables), detach=True)

    def result(self, quantifier: Any, items: Any, grouping: Any, *page: Any) -> syntax.Return:
        ordering, skip, limit = page
        return syntax.Return(
            items,
            distinct=quantifier == "DISTINCT",
            grouping=grouping,
            ordering=tuple(ordering or ()),
            skip=_count(skip) if skip else 0,
            limit=_count(limit) if limit else None,
        )

    def page(self, *parts: Any) -> syntax.Return | None:
        """ORDER BY, SKIP or LIMIT straight after a CALL stands for a `RETURN *` with them."""
        return self.result(None, [], None, *parts) if any(parts) else None

    def item(self, expression: Expression, alias: Any) -> syntax.Item:
        return syntax.Item(expression, alias and alias.value)

    def sort(self, expression: Expression, *words: Token | None) -> syntax.Sort:
        return syntax.Sort(expression, words[0] in ("DESC", "DESCENDING"), "FIRST" in words)

    def node(self, bracket: Any, *parts: Any) -> Pattern:
        return _pattern(bracket.start_pos, *parts[:-1])

    def edge(self, left: Any, dash: Any, detail: Any, right: Any) -> Pattern:
        pattern = _pattern(dash.start_pos, *(detail or [None] * 4))
        if bool(left) == bool(right):
            return pattern._replace(direction="any")
        return pattern._replace(direction="left" if left else "right")

    def label_name(self, name: Any) -> Expression:
        return _node("label", (name,), name.value)

    def disjunction(self, left: Expression, _: Token, right: Expression) -> Expression:
        return _chain("OR", left, right)

    def conjunction(self, left: Expression, _: Token, right: Expression) -> Expression:
        return _chain("AND", left, right)

    def negation(self, *parts: Any) -> Expression:
        return _node("NOT", parts)

    def brackets(self, opening: Any, inner: Expression, closing: Any) -> Expression:
        inner.start_pos, inner.end_pos = opening.start_pos, closing.end_pos
        return inner

    def binary(self, *parts: Any) -> Expression:
        return _node(" ".join(parts[1:-1]).replace("!=", "<>"), parts)

    def not_in(self, *parts: Any) -> Expression:
        return _node("NOT", (_node("IN", parts),))

    def is_null(self, *parts: Any) -> Expression:
        test = _node("IS NULL", parts)
        return _node("NOT", (test,)) if "NOT" in parts else test

    def is_truth(self, operand: Expression, *words: Any) -> Expression:
        value = _node("NOT", (operand,)) if "FALSE" in words else operand
        test = _node("function", (value, _node("literal", (words[-1],), False)), "coalesce")
        return _node("NOT", (test,)) if "NOT" in words else test

    def is_labeled(self, *parts: Any) -> Expression:
        test = _node("labeled", parts)
        return _node("NOT", (test,)) if "NOT" in parts else test

    def minus(self, sign: Token, operand: Expression) -> Expression:
        node = _node("minus", (sign, operand))
        number = operand.operator == "literal" and type(operand.detail) in (int, float)
        return node.literal(-operand.detail) if number else node

    def property(self, owner: Expression, _: Token, name: Any) -> Expression:
        node = _node("property", (owner, name), name.value)
        if owner.operator == "literal" and isinstance(owner.detail, dict):
            return node.literal(owner.detail.get(name.value))
        return node

    def index(self, *parts: Any) -> Expression:
        return _node("index", parts)

    def list_of(self, *parts: Any) -> Expression:
        items = list(parts[1:-1])
        return _folded(parts, items, [item.detail for item in items]) or _node("list", parts)

    def map(self, *parts: Any) -> Expression:
        entries: dict[str, Expression] = {}
        for key, value in parts[1:-1:2]:
            if entries.setdefault(key.value, value) is not value:
                raise QueryError(f"This map has {key.value!r} twice.", key.start_pos)
        values = list(entries.values())
        folded = _folded(parts, values, {key: value.detail for key, value in entries.items()})
        return folded or _node("map", (parts[0], *values, parts[-1]), tuple(entries))

    def function(self, *parts: Any) -> Expression:
        name = parts[0].value.lower()
        node = _node("distinct" if parts[2] == "DISTINCT" else "function", parts, name)
        written = [(operand.operator, type(operand.detail)) for operand in node.operands]
        if name != "datetime" or written != [("literal", str)]:
            return node
        try:
            moment = datetime.fromisoformat(node.operands[0].detail)
            return node.literal(moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC))
        except (ValueError, OverflowError):
            raise QueryError("Write a time as 2031-05-17T09:30:00Z.", node.start_pos) from None

    def bare_function(self, *parts: Any) -> Expression:
        name = parts[0].value.lower()
        if "*" in parts and name != "count":
            raise QueryError("Only count takes *.", parts[0].start_pos)
        node = _node("function", parts, name)
        node.operands = (node.literal(True),) if "*" in parts else ()
        return node

    def cast(self, *parts: Any) -> Expression:
        return _node("cast", parts, parts[-2].value.upper())

    def case(self, opening: Token, subject: Expression | None, *parts: Any) -> Expression:
        """Its operands are conditions and their values in turn, and last the ELSE value."""
        branches = []
        for test, value in (part for part in parts if isinstance(part, list)):
            branches += [_node("=", (subject, test)) if subject else test, value]
        otherwise = parts[-2] or _node("literal", (parts[-1],))
        return _node("case", (opening, *branches, otherwise, parts[-1]))

    def literal(self, token: Token) -> Expression:
        return _node("literal", (token,), _CONSTANTS.get(token.type, token.value))

    def variable(self, name: Token) -> Expression:
        return _node("variable", (name,), name.value)
