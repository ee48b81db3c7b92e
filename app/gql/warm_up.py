"""Loads all that a first statement would wait for: the grammar, DuckDB and the kernels."""

from densigraph.app.expressions import syntax
from densigraph.app.expressions.limits import Limits
from densigraph.app.expressions.parser import parse
from densigraph.app.expressions.rows import ONE_ROW, gathered
from densigraph.app.gql.plan import Needs, plan
from densigraph.app.gql.steps import Steps
from densigraph.graph_store.snapshot import Snapshot
from densigraph.graph_store.transaction import Transaction

_TEXT = """
INSERT (a {count: 1})-[:r]->(b)-[:r]->(a)
MATCH p = shortestPath((a)-[*]->(c))
SET a.count = a.count * 2
RETURN length(p), count(*)
"""


def warm_up() -> None:
    statement, limits = parse(_TEXT), Limits(8 << 20, seconds=3600)
    assert isinstance(statement, syntax.Query)
    run = Steps(_TEXT, {}, Transaction(Snapshot.empty()), limits)
    gathered(run.rows(plan(statement.clauses, Needs()), iter([ONE_ROW])), limits)
