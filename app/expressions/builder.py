"""Builds statements as the parser reduces: one method for each of their rules in grammar.lark."""

from typing import Any

from lark import Token, v_args

from densigraph.app.expressions import syntax
from densigraph.app.expressions.errors import QueryError, unsupported
from densigraph.app.expressions.expression_builder import ExpressionBuilder, spanning
from densigraph.app.expressions.syntax import Clause, Command, Expression, Hops, Path, Pattern

MAX_CLAUSES = 100


def _whole(number: Any, default: int | None) -> Any:
    """A bound on the length of a path."""
    if number is None:
        return default
    if not isinstance(number.value, int):
        raise QueryError("The length of a path is a whole number.", number.start_pos)
    return min(number.value, 2**31 - 1)


def _checked(clauses: list[Clause]) -> syntax.Query:
    """The clauses as a query. One that only calls and filters returns what it has."""
    every = list(syntax.flattened(clauses))
    counted = [clause for clause in every if not isinstance(clause, syntax.Change)]
    if len(counted) > MAX_CLAUSES or len(every) > 10 * MAX_CLAUSES:
        raise QueryError(
            f"A statement may have {MAX_CLAUSES} clauses, or {10 * MAX_CLAUSES:,} with its "
            "changes. Use UNWIND, join patterns with commas, or send several statements."
        )
    deleted = False
    for clause in every:
        if deleted and isinstance(clause, syntax.Match | syntax.Merge | syntax.Call):
            raise QueryError(
                "MATCH, MERGE and CALL cannot follow DELETE. Put the DELETE last, or send two "
                "statements."
            )
        if deleted and (pattern := next(syntax.subqueries_in(clause), None)):
            raise QueryError(
                "A pattern cannot follow DELETE, since it would still match what was deleted. "
                "Send two statements.",
                pattern.start_pos,
            )
        deleted |= isinstance(clause, syntax.Delete)
    changes = any(isinstance(clause, syntax.Change) for clause in every)
    calls = [clause for clause in every if isinstance(clause, syntax.Call)]
    if not changes and not syntax.returns(clauses) and not isinstance(every[-1], syntax.Finish):
        if not calls or any(isinstance(clause, syntax.Match) for clause in every[1:]):
            raise QueryError("This statement has no result. End it with RETURN.")
        clauses = [*clauses, syntax.Projection([], star=True, returns=True)]
    return syntax.Query(clauses, changes or any(call.writes for call in calls))


def _returning(value: Expression) -> syntax.Projection:
    return syntax.Projection([syntax.Item(value, "value")], returns=True)


@v_args(inline=True)
class Builder(ExpressionBuilder):
    def _all(self, *parts: Any) -> list[Any]:
        return list(parts)

    dotted = arguments = yields = items = grouping = ordering = _all
    paths = elements = detail = action = search = scope = if_absent = if_present = _all

    # Commands

    def show_algos(self) -> Command:
        return Command("show algos")

    def describe_algo(self, name: list[Any]) -> Command:
        subject = ".".join(part.value for part in name)
        return Command("describe algo", spanning("literal", tuple(name), subject))

    def create_index(self, *_: Any) -> Command:
        return Command("create index")

    def show_tasks(self) -> Command:
        return Command("show tasks")

    def stop(self, task: Expression) -> Command:
        return Command("stop", task)

    def show_graphs(self) -> Command:
        return Command("show graphs")

    def create_graph(self, before: Any, name: Expression, after: Any) -> Command:
        return Command("create graph", name, bool(before or after))

    def drop_graph(self, before: Any, name: Expression, after: Any) -> Command:
        return Command("drop graph", name, bool(before or after))

    def show_models(self) -> Command:
        return Command("show models")

    def drop_model(self, before: Any, name: Expression, after: Any) -> Command:
        return Command("drop model", name, bool(before or after))

    # Clauses

    def query(self, *parts: list[Clause]) -> syntax.Query:
        return _checked([clause for part in parts for clause in part])

    def union(self, *parts: Any) -> list[Clause]:
        branches: list[list[Clause]] = list(parts[::3])
        if len(branches) == 1:
            return branches[0]
        at, keeps_all = parts[1].start_pos, {word == "ALL" for word in parts[2::3]}
        if len(keeps_all) > 1:
            raise QueryError("UNION and UNION ALL cannot be mixed.", at)
        if not all(map(syntax.returns, branches)):
            raise QueryError("Each part of a UNION ends with RETURN.", at)
        return [syntax.Union(branches, keeps_all == {False}, at)]

    def branch(self, *parts: Any) -> list[Clause]:
        return [each for part in parts for each in (part if type(part) is list else [part])]

    def call(self, name: list[Any], *parts: Any) -> list[Clause]:
        arguments, yields, where = parts[-3:]
        words = [part.value for part in name]
        call = syntax.Call(words, arguments or [], yields or [], name[0].start_pos)
        return [call, syntax.Filter(where)] if where else [call]

    def nested(self, _: Token, scope: Any, opening: Any, clauses: Any, __: Token) -> syntax.Nested:
        """With no scope in brackets, Cypher's first WITH names the variables."""
        imports: Any = None
        if scope is not None:
            names = [token.value for token in scope if token.type == "NAME"]
            imports = "all" if "*" in scope else names
        else:
            branches = clauses[0].branches if isinstance(clauses[0], syntax.Union) else [clauses]
            firsts = [each[0] for each in branches if isinstance(each[0], syntax.Projection)]
            if firsts := [first for first in firsts if not first.returns]:
                is_all = any(first.star for first in firsts)
                imports = "all" if is_all else list(syntax.names_in(firsts))
        return syntax.Nested(clauses, imports, opening.start_pos)

    def each(self, name: Any, items: Expression, _: Token, clauses: Any) -> syntax.Nested:
        if not all(isinstance(clause, syntax.Change | syntax.Nested) for clause in clauses):
            raise QueryError("FOREACH holds only clauses that change the graph.", name.start_pos)
        return syntax.Nested([syntax.Unwind(name.value, items), *clauses], "all", name.start_pos)

    def yielded(self, column: Any, alias: Any) -> syntax.Yielded:
        return syntax.Yielded(column.value, (alias or column).value, column.start_pos)

    def match(self, paths: list[Path], where: Expression | None) -> syntax.Match:
        return syntax.Match(paths, where)

    def optional_match(self, paths: list[Path], where: Expression | None) -> syntax.Match:
        return syntax.Match(paths, where, optional=True)

    def filter(self, condition: Expression) -> syntax.Filter:
        return syntax.Filter(condition)

    def let(self, *definitions: list[Any]) -> list[Clause]:
        return [syntax.Let(name.value, value) for name, value in definitions]

    def unwind(self, items: Expression, name: Token) -> syntax.Unwind:
        return syntax.Unwind(name.value, items)

    def for_each(self, name: Token, items: Expression) -> syntax.Unwind:
        return syntax.Unwind(name.value, items)

    def insert(self, paths: list[Path]) -> syntax.Insert:
        return syntax.Insert(paths)

    def merge(self, path: Path, *actions: list[Any]) -> syntax.Merge:
        on_create = [changes for _, event, changes in actions if event == "CREATE"]
        on_match = [changes for _, event, changes in actions if event == "MATCH"]
        return syntax.Merge(path, on_create, on_match)

    def set(self, *changes: Any) -> syntax.Set:
        return syntax.Set(list(changes))

    def set_property(self, target: Expression, name: Any, value: Any) -> syntax.SetProperties:
        return syntax.SetProperties(target, value.made("map", value, detail=(name.value,)))

    def replace_properties(self, target: Expression, values: Any) -> syntax.SetProperties:
        return syntax.SetProperties(target, values, replace=True)

    def merge_properties(self, target: Expression, values: Any) -> syntax.SetProperties:
        return syntax.SetProperties(target, values)

    def remove_property(self, target: Expression, name: Any) -> syntax.SetProperties:
        return syntax.SetProperties(target, target.literal({name.value: None}))

    def add_labels(self, target: Expression, labels: Expression) -> syntax.SetLabels:
        return syntax.SetLabels(target, labels, present=True)

    def remove_labels(self, target: Expression, labels: Expression) -> syntax.SetLabels:
        return syntax.SetLabels(target, labels, present=False)

    def delete(self, *targets: Expression) -> syntax.Delete:
        return syntax.Delete(list(targets), detach=False)

    def detach_delete(self, *targets: Expression) -> syntax.Delete:
        return syntax.Delete(list(targets), detach=True)

    def result(self, projection: syntax.Projection) -> syntax.Projection:
        return projection._replace(returns=True)

    def finish(self) -> syntax.Finish:
        return syntax.Finish()

    def with_clause(self, projection: syntax.Projection, where: Any) -> syntax.Projection:
        return projection._replace(where=where)

    def projection(self, quantifier: Any, items: list[Any], *parts: Any) -> syntax.Projection:
        grouping, having, ordering, skip, limit = parts
        star = items[0] is None
        return self.page(ordering, skip, limit)._replace(
            items=items[1:] if star else items,
            star=star,
            distinct=quantifier == "DISTINCT",
            grouping=grouping,
            having=having,
        )

    def page(self, ordering: Any, skip: Any, limit: Any) -> syntax.Projection:
        return syntax.Projection([], True, ordering=tuple(ordering or ()), skip=skip, limit=limit)

    def skip_page(self, skip: Expression, limit: Any) -> syntax.Projection:
        return self.page(None, skip, limit)

    def limit_page(self, limit: Expression) -> syntax.Projection:
        return self.page(None, None, limit)

    def everything(self, _: Token) -> None:
        return None

    def item(self, expression: Expression, alias: Any) -> syntax.Item:
        return syntax.Item(expression, alias and alias.value)

    def sort(self, expression: Expression, *words: Token | None) -> syntax.Sort:
        return syntax.Sort(expression, words[0] in ("DESC", "DESCENDING"), "FIRST" in words)

    # Patterns

    def named_path(self, name: Any, path: Any) -> Path:
        named: Path = path[0] if type(path) is tuple else path
        return named._replace(variable=name and name.value)

    def searched(self, search: Any, mode: Any, elements: list[Pattern]) -> Path:
        path = Path(elements, mode=str(mode or "TRAIL"))
        if not search or search == ["ALL", None]:
            return path
        if search[0] == "SHORTEST" and search[1].value != 1:
            advice = "Use ANY SHORTEST or ALL SHORTEST."
            raise unsupported("SHORTEST with a number above 1", search[1].start_pos, advice)
        return path._replace(shortest="all" if search[0] == "ALL" else "any")

    def shortest_call(self, word: Token, _: Token, elements: Any, end: Token) -> tuple[Path, Token]:
        is_any = word == "SHORTESTPATH"
        return Path(elements, shortest="any" if is_any else "all", is_narrowed=True), end

    def node(self, bracket: Any, name: Any, labels: Any, properties: Any, *parts: Any) -> Any:
        at, (where, closing) = bracket.start_pos, parts
        variable = name.value if name else syntax.hidden("node", at)
        return Pattern(variable, labels, properties, where, at, end=closing.end_pos)

    def edge(self, left: Any, dash: Any, detail: Any, right: Any, repeats: Any) -> Pattern:
        name, labels, hops, properties, where = detail if type(detail) is list else [None] * 5
        at = dash.start_pos
        if hops and repeats:
            raise QueryError("This edge is given a length twice.", at)
        if (hops := hops or repeats) and hops.most is not None and hops.most < hops.least:
            raise QueryError("The least length of this path is above its greatest.", at)
        variable = name.value if name else syntax.hidden("edge", at)
        pattern = Pattern(variable, labels, properties, where, at, "any", hops)
        if bool(left) == bool(right):
            return pattern
        return pattern._replace(direction="left" if left else "right")

    def group(self, left: Pattern, edge: Pattern, right: Pattern, *parts: Any) -> Pattern:
        """`((x)-[e]->(y) WHERE …){1,3}` as an edge whose test reads its two ends."""
        *more, where, repeats = parts
        if more:
            advice = "To compare an edge with the next, name the path and test relationships(p)."
            raise unsupported("A repeated path of several edges", more[0].at, advice)
        if edge.hops or left.properties or right.properties or left.variable == right.variable:
            raise unsupported("This repeated path", edge.at, "Put its tests in its WHERE.")
        tests = [test for test in (edge.where, left.where, right.where, where) if test]
        for node in (left, right):
            if node.labels:
                tests.append(
                    node.labels.made("labeled", syntax.variable(node.variable), node.labels)
                )
        if not tests:
            return edge._replace(hops=repeats)
        test, ends = tests[0].made("AND", *tests), (left.variable, right.variable)
        if not test.variables.isdisjoint(ends):
            if edge.direction == "any":
                raise unsupported("A test of the ends of an edge that goes either way", edge.at)
            functions = ("startnode", "endnode")[:: 1 if edge.direction == "right" else -1]
            element = syntax.variable(edge.variable)
            nodes = (test.made("function", element, detail=name) for name in functions)
            test = test.made("let", test, *nodes, detail=ends)
        return edge._replace(hops=repeats, where=test)

    def hops(self, _: Token, *parts: Any) -> Hops:
        return Hops(_whole(parts[0], 1), _whole(parts[-1], None))

    def repeats(self, *parts: Any) -> Hops:
        if len(parts) == 1:
            return Hops(int(parts[0] == "+"), None)
        return Hops(_whole(parts[1], 0), _whole(parts[-2], None))

    # Patterns within expressions

    def pattern_test(self, opening: Any, elements: list[Pattern]) -> Expression:
        subquery = syntax.Subquery("exists", [syntax.Match([Path(elements)], None)], defines=False)
        return Expression("subquery", (), subquery, opening.start_pos, elements[-1].end)

    def pattern_list(self, opening: Token, path: Path, where: Any, *parts: Any) -> Expression:
        _, value, closing = parts
        subquery = syntax.Subquery("collect", [syntax.Match([path], where), _returning(value)])
        return spanning("subquery", (opening, closing), subquery)

    def shortest_value(self, opening: Any, call: tuple[Path, Token]) -> Expression:
        path, name = call[0], syntax.hidden("path", opening.start_pos)
        match = syntax.Match([path._replace(variable=name)], None)
        subquery = syntax.Subquery("collect", [match, _returning(syntax.variable(name))])
        paths = spanning("subquery", (opening, call[1]), subquery)
        return paths.made("function", paths, detail="head") if path.shortest == "any" else paths

    def subquery(self, word: Any, _: Token, body: Any, closing: Token) -> Expression:
        clauses = body if type(body) is list else [body]
        if any(isinstance(each, syntax.Change | syntax.Call) for each in syntax.flattened(clauses)):
            raise QueryError("A subquery cannot change the graph, or CALL.", word.start_pos)
        return spanning("subquery", (word, closing), syntax.Subquery(word.value.lower(), clauses))
