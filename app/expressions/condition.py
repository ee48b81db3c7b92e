"""A test on each node or each edge, as the `where` and `edgeWhere` keys of a procedure give it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pyarrow as pa

from densigraph.app.expressions import calls, elements, values
from densigraph.app.expressions.errors import QueryError
from densigraph.app.expressions.evaluator import Evaluator
from densigraph.app.expressions.limits import Limits
from densigraph.app.expressions.rows import Rows, in_parts
from densigraph.app.expressions.syntax import Expression
from densigraph.app.expressions.values import EDGE, NODE, Indices, Mask
from densigraph.graph_store.snapshot import Snapshot

MAX_CHARACTERS = 1_000_000
_BATCH_ROWS = 1 << 17
_BYTES, _SECONDS = 256 << 20, 120.0
_TYPES = {"n": NODE, "e": EDGE}


@dataclass(frozen=True, eq=False)
class Condition:
    """A parsed test. It never changes, so any thread may use it."""

    text: str
    variable: Literal["n", "e"]
    field: str
    """The key that its errors name."""
    expression: Expression
    properties: frozenset[str]
    """The properties that it reads by name, without `_id`, `_label` and the like."""
    reads_any_property: bool
    """Whether it may read others too, as `keys(n)` and `startNode(e).age` do."""
    reads_clock: bool
    """Whether two runs on one snapshot may differ, through `datetime()` or `rand()`."""

    def evaluate(self, snapshot: Snapshot, rows: Indices | None = None) -> pa.BooleanArray:
        """True, false or null for each of the snapshot's nodes or edges, or for those in `rows`."""
        type = _TYPES[self.variable]
        if rows is None:
            rows = np.arange(elements.count_of(snapshot, type), dtype=type.to_pandas_dtype())
        every = Rows(len(rows), {self.variable: pa.array(rows, type)})
        evaluator = Evaluator(snapshot, {}, Limits(_BYTES, _SECONDS))

        def tested(batch: Rows) -> pa.Array:
            return evaluator.limits.repeated(evaluator.test(self.expression, batch), batch.size)

        try:
            batches = every.batches(_BATCH_ROWS)
            return pa.concat_arrays([part for batch in batches for part in in_parts(batch, tested)])
        except QueryError as error:
            raise error.located(self.text, self.field) from None

    def mask(self, snapshot: Snapshot, rows: Indices | None = None) -> Mask:
        """Where `evaluate` is true."""
        return values.is_true(self.evaluate(snapshot, rows))


@lru_cache(64)
def parse_condition(text: str, variable: Literal["n", "e"], field: str) -> Condition:
    """A test on the node `n` or on the edge `e`. Faulty text is refused, naming `field`.

    >>> parse_condition("n.age > 30 AND n:user", "n", "where").properties
    frozenset({'age'})
    """
    from densigraph.app.expressions.parser import parse_expression  # lark is slow to load

    try:
        if len(text) > MAX_CHARACTERS:
            raise QueryError(f"A test may be {MAX_CHARACTERS:,} characters long.")
        expression = parse_expression(text)
    except QueryError as error:
        raise error.located(text, field) from None
    read = set(_properties_read(expression, variable))
    condition = Condition(
        text,
        variable,
        field,
        expression,
        frozenset(filter(None, read)) - set(elements.BUILT_IN[_TYPES[variable]]),
        reads_any_property=None in read,
        reads_clock=expression.is_random or any(map(calls.reads_clock, expression.walk())),
    )
    condition.evaluate(Snapshot.empty())  # refuses unknown names, and mistakes of type
    return condition


def _properties_read(expression: Expression, variable: str) -> Iterator[str | None]:
    """The name of each property that is read of the variable, and None for any other use of it."""
    operator, operands = expression.operator, expression.operands
    if operator == "variable" and expression.detail == variable:
        yield None
    elif operands and (operands[0].operator, operands[0].detail) == ("variable", variable):
        if operator == "property":
            yield expression.detail
        elif operator != "labeled" and expression.detail not in ("id", "labels", "type"):
            yield None
        operands = operands[1:]
    for operand in operands:
        yield from _properties_read(operand, variable)
