"""Builds expressions as the parser reduces: one method for each of their rules in grammar.lark."""

from functools import reduce
from typing import Any

from lark import Token, Transformer, v_args

from densigraph.app.expressions import syntax
from densigraph.app.expressions.errors import QueryError
from densigraph.app.expressions.syntax import MAX_DEPTH, Expression

_CONSTANTS = {"TRUE": True, "FALSE": False, "NULL": None}


def spanning(operator: str, parts: tuple[Any, ...], detail: object = None) -> Expression:
    """The expression that spans `parts`; those that are expressions are its operands."""
    operands = tuple(part for part in parts if isinstance(part, Expression))
    return Expression(operator, operands, detail, parts[0].start_pos, parts[-1].end_pos)


def _chain(operator: str, left: Expression, right: Expression) -> Expression:
    """`a OR b OR c` as one node, so that a long chain is not a deep one."""
    if left.operator != operator or len(left.operands) == MAX_DEPTH:
        return spanning(operator, (left, right))
    return spanning(operator, (*left.operands, right))


def _loop(body: Expression, *names: Token) -> Expression:
    """An expression in which these variables stand for the items of a list."""
    return body.made("loop", body, detail=tuple(name.value for name in names))


@v_args(inline=True)
class ExpressionBuilder(Transformer[Token, Any]):
    def _all(self, *parts: Any) -> list[Any]:
        return list(parts)

    when = entry = definition = selection = _all

    def label_name(self, name: Any) -> Expression:
        return spanning("label", (name,), name.value)

    def disjunction(self, *parts: Any) -> Expression:
        return _chain("OR", parts[0], parts[-1])

    def conjunction(self, left: Expression, _: Token, right: Expression) -> Expression:
        return _chain("AND", left, right)

    def negation(self, *parts: Any) -> Expression:
        return spanning("NOT", parts)

    def brackets(self, opening: Any, inner: Expression, closing: Any) -> Expression:
        inner.start_pos, inner.end_pos = opening.start_pos, closing.end_pos
        return inner

    def binary(self, *parts: Any) -> Expression:
        return spanning(" ".join(parts[1:-1]).replace("!=", "<>"), parts)

    def comparisons(self, *parts: Any) -> Expression:
        """`a < b < c` is `a < b AND b < c`."""
        tests = [self.binary(*parts[place : place + 3]) for place in range(0, len(parts) - 1, 2)]
        return reduce(lambda left, right: _chain("AND", left, right), tests)

    def not_in(self, *parts: Any) -> Expression:
        return spanning("NOT", (spanning("IN", parts),))

    def is_null(self, *parts: Any) -> Expression:
        test = spanning("IS NULL", parts)
        return test.made("NOT", test) if "NOT" in parts else test

    def is_truth(self, operand: Expression, *words: Any) -> Expression:
        value = operand.made("NOT", operand) if "FALSE" in words else operand
        test = spanning("function", (value, spanning("literal", (words[-1],), False)), "coalesce")
        return test.made("NOT", test) if "NOT" in words else test

    def is_labeled(self, *parts: Any) -> Expression:
        test = spanning("labeled", parts)
        return test.made("NOT", test) if "NOT" in parts else test

    def minus(self, sign: Token, operand: Expression) -> Expression:
        node = spanning("minus", (sign, operand))
        number = operand.operator == "literal" and type(operand.detail) in (int, float)
        return node.literal(-operand.detail) if number else node

    def property(self, owner: Expression, _: Token, name: Any) -> Expression:
        return spanning("property", (owner, name), name.value)

    def index(self, *parts: Any) -> Expression:
        owner, key = parts[0], parts[2]
        if key.operator == "literal" and isinstance(key.detail, str):
            return spanning("property", (owner, parts[-1]), key.detail)
        return spanning("index", parts)

    def slice(self, items: Expression, *parts: Any) -> Expression:
        start, stop = parts[1] or items.literal(0), parts[3] or items.literal(2**62)
        return spanning("function", (items, start, stop, parts[-1]), "a slice")

    def list_of(self, *parts: Any) -> Expression:
        items = parts[1:-1]
        if all(item.operator == "literal" for item in items):
            return spanning("literal", (parts[0], parts[-1]), [item.detail for item in items])
        return spanning("list", parts)

    def map(self, *parts: Any) -> Expression:
        entries: dict[str, Expression] = {}
        for key, value in parts[1:-1:2]:
            if entries.setdefault(key.value, value) is not value:
                raise QueryError(f"This map has {key.value!r} twice.", key.start_pos)
        if all(value.operator == "literal" for value in entries.values()):
            constant = {key: value.detail for key, value in entries.items()}
            return spanning("literal", (parts[0], parts[-1]), constant)
        return spanning("map", (parts[0], *entries.values(), parts[-1]), tuple(entries))

    def map_projection(self, owner: Expression, *parts: Any) -> Expression:
        """Its first operand is the owner. Its detail tells whether it has `.*`, and its keys."""
        entries, everything = {}, False
        for selection in parts[1:-1:2]:
            match selection:
                case [_, Token(type="STAR")]:
                    everything = True
                case [_, name]:
                    entries[name.value] = owner.made("property", owner, detail=name.value)
                case [Expression() as named]:
                    entries[named.detail] = named
                case [[key, value]]:
                    entries[key.value] = value
        operands = (owner, *entries.values(), parts[-1])
        return spanning("map projection", operands, (everything, tuple(entries)))

    def function(self, *parts: Any) -> Expression:
        name = parts[0].value.lower()
        call = spanning("distinct" if parts[2] == "DISTINCT" else "function", parts, name)
        match name, call.operands:
            case "exists", [Expression(operator="subquery") as pattern]:
                return call.made("subquery", detail=pattern.detail)
            case "exists", [value]:
                return call.made("NOT", call.made("IS NULL", value))
            case "size", [
                Expression(operator="subquery", detail=syntax.Subquery("exists")) as test
            ]:
                return call.made("subquery", detail=test.detail._replace(kind="count"))
        return call

    def bare_function(self, *parts: Any) -> Expression:
        name = parts[0].value.lower()
        if "*" in parts and name != "count":
            raise QueryError("Only count takes *.", parts[0].start_pos)
        call = spanning("function", parts, name)
        return call.made("function", call.literal(True), detail=name) if "*" in parts else call

    def dotted_function(self, prefix: Expression, _: Token, name: Any, *parts: Any) -> Expression:
        words = [str(part.detail) for part in prefix.walk()][::-1]
        call = spanning("function", parts, ".".join([*words, name.value]).lower())
        call.start_pos = prefix.start_pos
        return call

    def cast(self, *parts: Any) -> Expression:
        return spanning("cast", parts, parts[-2].value.upper())

    def case(self, opening: Token, subject: Expression | None, *parts: Any) -> Expression:
        """Its operands are conditions and their values in turn, and last the ELSE value."""
        branches = []
        for test, value in (part for part in parts if isinstance(part, list)):
            branches += [spanning("=", (subject, test)) if subject else test, value]
        otherwise = parts[-2] or spanning("literal", (parts[-1],))
        return spanning("case", (opening, *branches, otherwise, parts[-1]))

    def comprehension(self, opening: Token, name: Any, _: Token, *parts: Any) -> Expression:
        """Its operands are the list, the test and the value."""
        items, where, _, value, closing = parts
        item = self.variable(name)
        test, value = _loop(where or item.literal(True), name), _loop(value or item, name)
        return spanning("comprehension", (opening, items, test, value, closing))

    def quantified(self, word: Any, _: Token, name: Token, *parts: Any) -> Expression:
        _, items, where, closing = parts
        operands = (word, items, _loop(where, name), closing)
        return spanning("quantified", operands, word.value.lower())

    def reduce(self, word: Token, *parts: Any) -> Expression:
        """Its operands are the list, the first value and the step."""
        _, (total, first), _, name, _, items, _, step, closing = parts
        return spanning("reduce", (word, items, first, _loop(step, total, name), closing))

    def literal(self, token: Token) -> Expression:
        return spanning("literal", (token,), _CONSTANTS.get(token.type, token.value))

    def parameter(self, token: Token) -> Expression:
        return spanning("parameter", (token,), token.value)

    def variable(self, name: Token) -> Expression:
        return spanning("variable", (name,), name.value)
